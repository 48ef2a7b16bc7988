package main

import (
	"context"
	"os"
	"strings"
	"sync/atomic"
	"time"
)

// A screenSource gives a pane's lines, as they leave the screen or are followed by a mark.
type screenSource struct {
	*follower
	clock          *watcher
	marks          marks
	text           string // read, and not yet given
	ready, started bool
	redrawn        time.Time // when the screen first changed after the ready mark
	alternate      atomic.Bool
	ctx            context.Context
	cancel         context.CancelFunc
}

func (s *screenSource) read(deadline time.Time) ([]byte, error) {
	for ; time.Now().Before(deadline); s.clock.pause(s.ctx, time.Until(deadline)) {
		if err := s.ctx.Err(); err != nil {
			break
		}
		if err := s.next(); err == errNotResponding {
			break // it may yet, and the scrollback keeps the output
		} else if err != nil {
			return nil, err
		}
		if s.alternate.Store(s.view.fullScreen); s.view.fullScreen {
			s.live = nil
			continue
		}
		lines := s.passed
		for i := len(s.live) - 1; i >= 0; i-- {
			_, rest, marked := strings.Cut(s.live[i].text, "<"+markCode)
			next := s.view.lineAt(s.live[i].row) + 1
			halfWritten := next-1 == s.view.caretLine() && !strings.Contains(rest, ">")
			if marked && !halfWritten && next < len(s.view.lines) {
				lines, s.live = append(lines[:len(lines):len(lines)], s.live[:i+1]...), s.live[i+1:]
				s.at = s.view.place(next)
				break
			}
		}
		if len(lines) > 0 {
			s.text += joinLines(lines) + "\n"
			s.clock.stir()
		}
		if text := s.release(); text != "" {
			return []byte(text), nil
		}
	}
	return nil, os.ErrDeadlineExceeded
}

// release returns the text that is ready. The start mark may have been cleared or
// scrolled away unseen, so a moment after the stub has gone, one is made up.
func (s *screenSource) release() (text string) {
	switch start := s.marks.start(); {
	case s.started:
	case strings.Contains(s.text, start.open):
		s.started, s.gap = true, "" // showing the command redrew the prompt's line
	case !s.ready:
		s.ready, s.gap = strings.Contains(s.text, s.marks.ready().open), ""
	case s.gap == "":
	case s.redrawn.IsZero():
		s.redrawn = time.Now()
		return ""
	case time.Since(s.redrawn) < 200*time.Millisecond:
		return ""
	default:
		s.started, s.gap, s.text = true, gapLost, start.open+start.shut+s.text
	}
	text, s.text = s.text, ""
	return text
}

func (s *screenSource) unsettled() (preview, gap string) {
	if s.gap != "" {
		gap = "the pane is being logged with pipe-pane, so its output is read from the scrollback, and " + s.gap
	}
	if len(s.live) == 0 {
		return "", gap
	}
	if preview = joinLines(s.live); s.live[len(s.live)-1].row < s.view.lines[s.view.caretLine()].row {
		preview += "\n"
	}
	return preview, gap
}

func (s *screenSource) interrupt()       { s.cancel() }
func (s *screenSource) fullScreen() bool { return s.alternate.Load() }

func (s *screenSource) close() {
	s.cancel()
	s.clock.close()
}
