package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
)

const (
	previewPause    = 30 * time.Millisecond  // between frames of a busy pane
	previewPatience = 100 * time.Millisecond // for which the last pane stays up, so that the next does not blink in
	previewHistory  = 2000                   // lines that can be scrolled back to
)

// A subject is what the preview is of.
type subject struct {
	paneID  string
	pid     int
	dead    bool
	history bool     // a still of the scrollback, not the live screen
	line    int      // a still around this line,
	found   *results // with these matches marked
}

// A preview is the right side, when that shows a pane.
type preview struct {
	wanted subject
	stop   context.CancelFunc

	subject // what is on show, which can lag
	pane    pane
	lines   []glyphs
	match   int // which of them has subject.line
	err     error
}

// followPane points the preview at the selection.
func (u *tui) followPane() {
	e, v := u.menu.selected(), &u.preview
	if u.typingInto != "" && u.typingInto != e.pane.ID {
		u.typingInto, u.notice = "", notice{"The pane has closed, so keys no longer go to it", alertStyle}
	}
	if u.showsTasks() {
		e = entry{}
	}
	p := e.pane
	if p.ID == v.pane.ID {
		v.pane = p
	}
	want := subject{p.ID, p.pid, p.Dead, u.scroll > 0 && e.line == 0, e.line, u.results}
	if want == v.wanted {
		return
	}
	if v.stop != nil {
		v.stop()
	}
	ctx, stop := context.WithCancel(u.ctx)
	v.wanted, v.stop = want, stop
	show := func(lines []glyphs, match int, err error) {
		v.subject, v.pane, v.lines, v.match, v.err = want, p, lines, match, err
	}
	if p.ID == "" || p.Self { // a picture of itself would never settle
		show(nil, 0, nil)
		return
	}
	time.AfterFunc(previewPatience, func() {
		u.post(ctx, func() {
			if v.paneID != want.paneID {
				show(nil, 0, nil)
			}
		})
	})
	u.spawn(func() {
		w := newWatcher(p.tty)
		defer w.close()
		keepReading(ctx, u, func() (string, error) { return u.capture(ctx, want) }, func(changed bool) error {
			if want.history || want.line > 0 {
				return context.Canceled
			}
			if changed {
				w.stir()
			}
			sleep(ctx, previewPause)
			return w.pause(ctx, forever)
		}, func(text string, err error) {
			if err != nil { // it has most likely closed
				u.refresh()
			}
			if want.line > 0 {
				lines, match := want.found.around(text, want.line)
				show(lines, match, err)
			} else {
				show(parseCapture(text), 0, err)
			}
		})
	})
}

func (u *tui) capture(ctx context.Context, of subject) (string, error) {
	lines := 0
	switch {
	case of.line > 0:
		lines = math.MaxInt32
	case of.history || of.dead: // tmux scrolls a pane when it dies
		lines = previewHistory
	}
	r, err := fetch[excerpt](ctx, u, "capture-pane", captureArgs{paneArg{of.paneID}, &lines, of.line == 0})
	return r.Output, err
}

func (u *tui) drawPreview(c canvas) {
	v := &u.preview
	p, border := v.pane, faintStyle
	note := faintStyle.of(fmt.Sprintf("%s %d×%d", p.ID, p.Width, p.Height))
	switch {
	case p.ID == "":
		u.panel(c, border, nil, nil)
		return
	case u.typingInto != "":
		border, note = alertStyle, alertStyle.bold().of("typing")
	case v.line > 0:
		note = faintStyle.of(fmt.Sprint("line ", v.line))
	case v.history:
		note = alertStyle.of("scrolled back")
	case p.Dead:
		note = u.doing(p)
	}
	title := boldStyle.of(p.Target).add(faintStyle, strings.TrimRight(" "+tilde(p.Directory), " "))
	if len(title)+len(note)+9 > c.width() {
		title = title.fit(max(c.width()-len(note)-9, textWidth(p.Target)+2))
	}
	c = u.panel(c, border, title, note).padded()
	switch {
	case p.Self:
		c.centre("You are here", "This is the pane that the TUI runs in.")
	case errors.As(v.err, new(notFound)):
		c.centre("", "The pane has closed.")
	case v.err != nil:
		c.put(0, 0, badStyle.paragraphs(v.err.Error(), c.width())...)
	default:
		var rows []glyphs
		var match int
		for i, l := range v.lines {
			if i == v.match {
				match = len(rows)
			}
			if len(l) > p.Width || v.line > 0 && i == v.match { // the rest may be a layout, which wrapping would wreck
				rows = append(rows, l.wrap(c.width())...)
			} else {
				rows = append(rows, l)
			}
		}
		centred := 0 // how far back the match is in the middle
		if v.line > 0 {
			centred = clamp(len(rows)-match-(len(c)+1)/2, len(rows)-len(c))
		}
		back := centred + u.scroll
		if c.tail(rows, &back); v.subject == v.wanted {
			u.scroll = back - centred
			u.followPane() // there may have been nothing to scroll back to
		}
	}
}
