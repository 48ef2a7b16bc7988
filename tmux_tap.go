package main

// A tap reads what a pane prints for the life of one command, and finds the
// shell's marks in it. It uses pipe-pane, which gives the exact bytes. A pane has
// only one pipe, so where the person is logging it, the tap reads the screen instead.

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// A mark is how the shell reports a step: open, a value, and shut.
type mark struct{ open, shut string }

// marks are those of one command. They are escape sequences that tmux ignores,
// or, where only the screen can be read, concealed text.
type marks struct {
	id       string
	onScreen bool
}

const markCode = "7777;"

// printed returns what the shell prints around a mark's name and value.
func (m marks) printed() (open, shut string) {
	if m.onScreen {
		return "\x1b[8m<" + markCode, ">\x1b[28m\n"
	}
	return "\x1b]" + markCode, "\a"
}

// mark returns a mark as the tap sees it.
func (m marks) mark(name string) mark {
	if m.onScreen {
		return mark{"<" + markCode + name, ">\n"}
	}
	return mark{"\x1b]" + markCode + name, "\a"}
}

// ready says that the stub is waiting for its payload, and refusal that it got someone's keys instead.
func (m marks) ready() mark   { return mark{m.mark("R").open, ";"} }
func (m marks) refusal() mark { return m.mark("X") }

// start has a value only if the line was abandoned before it ran. end has the exit status.
func (m marks) start() mark { return m.mark(m.id + "S") }
func (m marks) end() mark   { return m.mark(m.id + "E") }

// A source gives what a pane prints.
type source interface {
	// read returns more, or os.ErrDeadlineExceeded, or io.EOF if no more can be had.
	read(deadline time.Time) ([]byte, error)
	// unsettled returns output that read has not given yet, and what was lost.
	unsettled() (preview, gap string)
	// interrupt begins to close the source, which ends any read. It and fullScreen are safe from any goroutine.
	interrupt()
	fullScreen() bool
	close()
}

// A tap finds marks in a source.
type tap struct {
	source
	held []byte // read, and not yet passed on
}

// until passes output to sink, if any, up to the next m, and returns m's value.
func (t *tap) until(m mark, deadline time.Time, sink func([]byte)) (value string, err error) {
	_, value, err = t.seek([]mark{m}, deadline, sink)
	return value, err
}

// seek is until for the first of some marks, which it returns too.
func (t *tap) seek(wanted []mark, deadline time.Time, sink func([]byte)) (found mark, value string, err error) {
	for {
		plain := len(t.held) // how much is no part of a mark
		for _, m := range wanted {
			if at := markStart(t.held, m.open); at < plain || at == plain && bytes.HasPrefix(t.held[at:], []byte(m.open)) {
				plain, found = at, m
			}
		}
		if sink != nil && plain > 0 {
			sink(t.held[:plain])
		}
		t.held = t.held[plain:]
		if rest, begun := bytes.CutPrefix(t.held, []byte(found.open)); begun && len(t.held) > 0 {
			if value, rest, whole := bytes.Cut(rest, []byte(found.shut)); whole {
				t.held = rest
				return found, string(value), nil
			}
		}
		if time.Now().After(deadline) {
			return mark{}, "", os.ErrDeadlineExceeded
		}
		t.held = bytes.Clone(t.held) // the source reuses its buffer
		data, err := t.read(deadline)
		if err != nil {
			return mark{}, "", err
		}
		if len(t.held) == 0 {
			t.held = data
		} else {
			t.held = append(t.held, data...)
		}
	}
}

// markStart returns where open begins in data, even if only its start has come, or else len(data).
func markStart(data []byte, open string) int {
	if at := bytes.Index(data, []byte(open)); at >= 0 {
		return at
	}
	partial := min(len(open)-1, len(data))
	for !bytes.HasSuffix(data, []byte(open[:partial])) {
		partial--
	}
	return len(data) - partial
}

// A command can clear its start mark off the screen before the tap has seen it.
// So from holdOutput on nothing is given until the mark, and from expectStart on,
// which says that the shell has taken the command, the mark is made up if it is late.

func (t *tap) holdOutput() {
	if screen, ok := t.source.(*screenSource); ok {
		screen.holding = true
	}
}

func (t *tap) expectStart() {
	if screen, ok := t.source.(*screenSource); ok && !screen.ready {
		screen.ready, screen.due = true, time.Now()
	}
}

// openTap reads a pane through pipe-pane, unless the person has their own pipe there.
func (t *tmux) openTap(p pane, id string) (*tap, marks, error) {
	pipe, err := t.preparePipe(p, id)
	if err != nil {
		return nil, marks{}, err
	}
	said, err := t.run(cmd{"if-shell", "-F", "-t", p.ID, "#{||:#{pane_pipe}," + p.goneFormat() + "}",
		encode(cmd{"display-message", "-p", "taken"}), encode(pipe.opening)})
	if err == nil && !strings.Contains(said[0], "taken") {
		pipe.opening = nil
		return &tap{source: pipe}, marks{id, false}, nil
	}
	pipe.close()
	if err != nil {
		return nil, marks{}, err
	}
	return t.openScreenTap(p, id)
}

// prepareTap is openTap for a pane that has just been seen as v. A pipe opens only
// with the first keys that pressIfUntouched sends, so that it and the shell start side by side.
func (t *tmux) prepareTap(p pane, id string, v *view) (*tap, marks, error) {
	if v.piped {
		return t.openScreenTap(p, id)
	}
	pipe, err := t.preparePipe(p, id)
	return &tap{source: pipe}, marks{id, false}, err
}

func (t *tmux) openScreenTap(p pane, id string) (*tap, marks, error) {
	f, err := t.follow(p, nil)
	if err != nil {
		return nil, marks{}, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	m := marks{id, true}
	return &tap{source: &screenSource{follower: f, clock: newWatcher(p.tty), marks: m, ctx: ctx, cancel: cancel}}, m, nil
}

// unopenedPipe returns the tap's pipe if tmux has yet to be told of it, or else nil.
func (t *tap) unopenedPipe() *pipeSource {
	if t == nil {
		return nil
	}
	if pipe, ok := t.source.(*pipeSource); ok && pipe.opening != nil {
		return pipe
	}
	return nil
}

// A pipeSource gives a pane's raw output.
type pipeSource struct {
	out      *os.File
	lifeline *os.File // the pipe ends when this closes, even by our death
	standIn  *os.File // stands in for the writer of out, until that has come
	opening  cmd      // what opens it, until that has been run
	paths    []string
	buf      *[64 << 10]byte
	ended    func() (bool, error) // asks tmux

	ending    atomic.Bool // we have told it to end
	takenOver bool        // it ended untold, so any pipe on the pane is another's
}

// pipeLinger is how long a pipe of ours may take to end.
const pipeLinger = 2 * time.Second

var pipeBuffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// pipeScript is what tmux runs as the pipe. No format tells whose a pipe is, so
// we never close one through tmux: this ends itself.
const pipeScript = `
	# Opening a FIFO for both ways first keeps the real open from blocking.
	exec 3<&0 4<>%[1]s >%[1]s 4<>%[2]s <%[2]s 4<&-
	LC_ALL=C cat <&3 3<&- &
	exec >&- 3<&-
	read x
	kill $!
`

// preparePipe makes our end of a pipe.
func (t *tmux) preparePipe(p pane, id string) (_ *pipeSource, err error) {
	dir, err := t.dir.path()
	if err != nil {
		return nil, err
	}
	out, life := filepath.Join(dir, id+".out"), filepath.Join(dir, id+".life")
	s := &pipeSource{paths: []string{out, life}}
	if err = syscall.Mkfifo(out, 0o600); err == nil {
		err = syscall.Mkfifo(life, 0o600)
	}
	open := func(path string, mode int) *os.File {
		fd, failure := syscall.Open(path, mode|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
		err = cmp.Or(err, failure)
		return os.NewFile(uintptr(fd), path) // os.Open would give a FIFO no deadlines on macOS
	}
	s.out, s.standIn, s.lifeline = open(out, syscall.O_RDONLY), open(out, syscall.O_WRONLY), open(life, syscall.O_RDWR)

	script := strings.ReplaceAll(literal(fmt.Sprintf(withoutComments(pipeScript), shellQuote(out), shellQuote(life))), "%", "%%")
	if err != nil {
		s.release()
		return nil, err
	}
	s.opening = cmd{"pipe-pane", "-IO", "-t", p.ID, script} // with -I, tmux notices the pipe's end at once
	s.buf = pipeBuffers.Get().(*[64 << 10]byte)
	s.ended = func() (bool, error) {
		said, err := t.run(cmd{"display-message", "-p", "-t", p.ID, "#{pane_pipe}"})
		return err == nil && said[0] != "1\n", err
	}
	return s, nil
}

func (s *pipeSource) read(deadline time.Time) ([]byte, error) {
	s.out.SetReadDeadline(deadline)
	n, err := s.out.Read(s.buf[:])
	if n > 0 && s.paths != nil {
		s.unlink()
	}
	if err == io.EOF && !s.ending.Load() {
		s.takenOver = true
	}
	return s.buf[:n], err
}

func (s *pipeSource) unlink() {
	s.standIn.Close()
	for _, path := range s.paths {
		os.Remove(path)
	}
	s.paths = nil
}

func (s *pipeSource) release() {
	s.unlink()
	s.lifeline.Close()
	s.out.Close()
}

// close waits until tmux says that the pipe has ended. Were the next command to see it
// still there, it would take it for the person's own, and read the screen instead.
func (s *pipeSource) close() {
	s.interrupt()
	s.standIn.Close()
	// On macOS the end of a FIFO wakes nobody, but a fresh read sees it.
	for began := time.Now(); time.Since(began) < pipeLinger; {
		if _, err := s.read(time.Now().Add(2 * time.Millisecond)); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
	}
	if wasOpened := s.opening == nil; wasOpened && !s.takenOver {
		poll(context.Background(), pipeLinger, s.ended)
	}
	s.release()
	pipeBuffers.Put(s.buf)
}

func (s *pipeSource) interrupt() {
	s.ending.Store(true)
	s.lifeline.Close()
}

func (s *pipeSource) fullScreen() bool            { return false } // the transcript sees that
func (s *pipeSource) unsettled() (string, string) { return "", "" }

// startMarkDelay is how long after the screen is redrawn the start mark may still come. After that it counts as cleared away.
const startMarkDelay = 500 * time.Millisecond

// A screenSource gives a pane's lines, as they leave the screen or are followed by a mark.
type screenSource struct {
	*follower
	clock          *watcher
	marks          marks
	text           string // read, and not yet given
	ready, started bool   // the start mark is due; it has been given
	hidStart       bool   // it was made up, and the real one is still to come
	holding        bool
	due            time.Time // when the shell took the command, or the screen first changed after the stub's ready mark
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
		s.alternate.Store(s.view.fullScreen)
		if s.view.fullScreen {
			s.live = nil
			if s.ready && !s.started { // the program hides the start mark
				s.started, s.hidStart = true, true
				return []byte(s.marks.start().open + s.marks.start().shut), nil
			}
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
			s.clock.noteChange()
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
	case s.hidStart && strings.Contains(s.text, start.open):
		_, s.text, _ = strings.Cut(s.text, start.open+start.shut)
		s.hidStart, s.gap = false, ""
	case s.started:
	case strings.Contains(s.text, start.open):
		s.started, s.gap = true, "" // showing the command redrew the prompt's line
	case s.holding && !s.ready:
		return ""
	case !s.ready:
		s.ready, s.gap = strings.Contains(s.text, s.marks.ready().open), ""
	case s.gap == "" && !s.holding:
	case s.due.IsZero():
		s.due = time.Now()
		return ""
	case time.Since(s.due) < startMarkDelay:
		return ""
	default:
		if s.holding && s.gap == gapLost { // the follower has kept the prompt's line from before the clear
			_, s.text, _ = strings.Cut(s.text, "\n")
		}
		s.started, s.hidStart, s.gap, s.text = true, true, gapLost, start.open+start.shut+s.text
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
