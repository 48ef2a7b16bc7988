package main

// The TUI's live picture of the selected pane.

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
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

// A preview is a pane, as it is shown beside the list.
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
	if u.showsTasks() && !u.showsAll() {
		e = entry{}
	}
	p := e.pane
	if p.ID == v.pane.ID {
		v.pane = p
	}
	scrolledBack := u.scroll > 0 && e.line == 0 && !u.showsTasks()
	want := subject{p.ID, p.pid, p.Dead, scrolledBack, e.line, u.results}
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
		u.keepCapturing(ctx, p, want, func(text string, err error) {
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

// keepCapturing posts a pane's text to take: once for a still, and otherwise at each change.
func (u *tui) keepCapturing(ctx context.Context, p pane, of subject, take func(string, error)) {
	w := u.app.tmux.watch(p)
	defer w.close()
	read := func() (string, error) { return u.capture(ctx, of) }
	pause := func(changed bool) error {
		if of.history || of.line > 0 {
			return context.Canceled
		}
		if changed {
			w.noteChange()
		}
		sleep(ctx, previewPause)
		return w.pause(ctx, forever)
	}
	keepReading(ctx, u, read, pause, take)
}

func (u *tui) capture(ctx context.Context, of subject) (string, error) {
	lines := 0
	switch {
	case of.line > 0:
		lines = math.MaxInt32
	case of.history || of.dead: // tmux scrolls a pane when it dies
		lines = previewHistory
	}
	r, err := fetch[excerpt](ctx, u, "capture-pane", captureOf(of.paneID, &lines, of.line == 0))
	return r.Output, err
}

// drawScreen shows the preview.
func (u *tui) drawScreen(c canvas) {
	v, scroll := &u.preview, u.scrollable(c, false)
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
	title := boldStyle.of(p.Target)
	if g := u.agentIn(p); g.Name != "" && u.menu == &u.roster {
		title = boldStyle.of(g.Name).add(faintStyle, " · "+p.Target)
	}
	title = title.add(faintStyle, strings.TrimRight(" "+tilde(p.Directory), " "))
	if len(title)+len(note)+aroundBoth > c.width() {
		title = title.fit(max(c.width()-len(note)-aroundBoth, textWidth(p.Target)+2))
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
		u.drawPaneText(c, scroll)
	}
}

func (u *tui) drawPaneText(c canvas, scroll *int) {
	v := &u.preview
	state := u.stateOf(entry{pane: v.pane, agent: u.agentIn(v.pane)})
	var rows []glyphs
	var matchRow int
	for i, l := range v.lines {
		if i == v.match {
			matchRow = len(rows)
		}
		// Other lines may be part of a layout, which wrapping would wreck, and are cut.
		wrappedByPane, isMatch := len(l) > v.pane.Width, v.line > 0 && i == v.match
		switch {
		case state != stateNone: // it may show a command that is waiting for approval
			rows = append(rows, l.wrapWords(c.width())...)
		case wrappedByPane || isMatch:
			rows = append(rows, l.wrap(c.width())...)
		default:
			rows = append(rows, l)
		}
	}
	if state != stateNone && len(rows) > len(c) { // such programs leave most of a tall screen empty
		rows = slices.CompactFunc(rows, func(a, b glyphs) bool { return v.line == 0 && a.blank() && b.blank() })
	}
	centred := 0 // how far back the match is in the middle
	if v.line > 0 {
		centred = clamp(len(rows)-matchRow-(len(c)+1)/2, len(rows)-len(c))
	}
	back := centred + *scroll
	c.tail(rows, &back)
	if above := len(rows) - len(c) - back; above > 0 && state == stateBlocked {
		top := c.part(0, 0, c.width(), 1)
		top.clear()
		top.put(0, 0, alertStyle.bold().of("↑ "+counted(above+1, "more row")+" above"))
	}
	if v.subject == v.wanted {
		*scroll = back - centred
		u.followPane() // there may have been nothing to scroll back to
	}
}

// wrapWords is wrap for a program's screen. It drops the rows that would hold
// only the rest of a border, a rule or padding.
func (g glyphs) wrapWords(width int) []glyphs {
	isFiller := func(r rune) bool { return r == ' ' || '─' <= r && r <= '╿' }
	rows := g.wrap(width)
	rest := slices.DeleteFunc(rows[1:], func(row glyphs) bool { return strings.TrimFunc(row.String(), isFiller) == "" })
	return rows[:1+len(rest)]
}
