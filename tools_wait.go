package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A reading is the reply of a tool that watches a pane.
type reading struct {
	Status    string   `json:"status"`
	Match     string   `json:"match,omitzero"`
	Groups    []string `json:"groups,omitzero"`
	ExitCode  *int     `json:"exitCode,omitzero"`
	Gap       string   `json:"gap,omitzero"`
	Caret     string   `json:"caret,omitzero"`
	Cursor    string   `json:"cursor"`
	CommandID string   `json:"commandId,omitzero"`
	Output    string   `json:"output"`

	paneID   string
	lineEnds int  // how many follow Output
	timedOut bool // though Status does not say so
}

func (r *reading) text() string {
	var groups string
	if r.Groups != nil {
		groups = string(compactJSON(r.Groups))
	}
	return report(r.Output, "Status", r.Status, "Match", r.Match, "Groups", groups, "Exit code", number(r.ExitCode),
		"Gap", r.Gap, "Caret", r.Caret, "Cursor", r.Cursor, "Command ID", r.CommandID)
}

// A wait follows a pane until something happens, and makes a reading of it.
type wait struct {
	*follower
	reading
	clock      *watcher
	screenOnly bool            // the output is the screen, not what is new
	scrolled   strings.Builder // the new lines that have left the screen
	echo       echo            // what has yet to be echoed after those
	unsent     bool            // this call typed nothing, but others may have
}

// newWait starts at a cursor, or with none shows the screen and starts at its end.
func (c *call) newWait(p pane, from string) (*wait, error) {
	var at *cursor
	if from != "" {
		parsed, err := parseCursor(from, p)
		if err != nil {
			return nil, err
		}
		at = &parsed
	}
	f, err := c.tmux.follow(p, at)
	return &wait{follower: f, clock: newWatcher(p.tty), screenOnly: at == nil}, err
}

// waitAt is newWait for a target.
func (c *call) waitAt(name, from string) (*wait, error) {
	p, err := c.tmux.pane(name)
	if err != nil {
		return nil, err
	}
	return c.newWait(p, from)
}

// until looks at the pane until status returns one, or else for limit, and then
// the status is otherwise. status also says how soon it must be asked again.
func (w *wait) until(c *call, limit time.Duration, otherwise string, status func() (string, time.Duration)) (*reading, error) {
	defer w.clock.close()
	for began := time.Now(); ; {
		w.keep()
		var again time.Duration
		left := limit - time.Since(began)
		switch w.Status, again = status(); {
		case w.Status != "":
		case w.view.dead():
			w.Status = "dead"
		case left <= 0:
			w.Status, w.timedOut = otherwise, limit > 0
		}
		if w.Status != "" {
			return w.finish(c), nil
		}
		if err := w.clock.pause(c.ctx, min(left, again)); err != nil {
			return nil, err
		}
		before := w.view.end()
		if err := w.next(); errors.As(err, new(notFound)) {
			w.Status = "dead"
			return w.finish(c), nil
		} else if err != nil {
			return nil, err
		}
		if w.view.end() != before || len(w.passed) > 0 {
			w.clock.stir()
		}
	}
}

// keep stores the lines that have left the screen.
func (w *wait) keep() {
	if w.screenOnly || len(w.passed) == 0 {
		return
	}
	w.scrolled.WriteString(joinLines(w.passed) + "\n")
	if w.scrolled.Len() > 8<<20 {
		kept := tail(w.scrolled.String(), 4<<20)
		w.scrolled.Reset()
		w.scrolled.WriteString(kept)
		w.gap = "there was too much output to keep it all"
	}
}

func (w *wait) finish(c *call) *reading {
	r, v := &w.reading, w.view
	r.paneID, r.Cursor, r.ExitCode = v.paneID, w.cursor().String(), exitCode(v.death)
	switch {
	case w.screenOnly || v.fullScreen && w.changed:
		r.Output = joinLines(v.screen())
	case w.changed:
		r.Output, r.Gap = strings.TrimRight(w.scrolled.String()+joinLines(w.live), "\n"), w.gap
	}
	if r.lineEnds = v.caretLine() - len(withoutBlankTail(v.lines)) + 1; v.fullScreen {
		r.lineEnds = 1
	}
	if w.screenOnly && w.gap == gapLost && r.Status == "timeout" {
		r.Gap = w.gap
	}
	if v.fullScreen {
		r.Caret = fmt.Sprintf("%d,%d", v.caretY+1, v.caretX+1)
	}
	r.Output = c.lastOf(r.Output, replyCap, "capture-pane and find-text have them")
	return r
}

// matches looks for re in what is new at this look, leaving out the echo.
func (w *wait) matches(re *regexp.Regexp) bool {
	old, caret := w.old, w.view.lines[w.view.caretLine()].row
	w.echo.edited = w.echo.edited && w.gap == "" // after a redraw, the first line is another
	scan := func(lines []line, e *echo) bool {
		for _, l := range lines {
			shown := old
			old = max(0, old-len(l.text)-1)
			shown = max(shown, e.end(l.text, l.row == caret || textWidth(l.text) >= w.view.width-2))
			m := l.match(re, shown)
			if m == nil || w.unsent && l.row != caret && printCommand().MatchString(l.text[:min(len(l.text), strings.LastIndex(l.text+" ", m[0]))]) {
				continue
			}
			w.Match = clipTo(m[0], 500)
			for _, group := range m[1:] {
				w.Groups = append(w.Groups, clipTo(group, 500))
			}
			return true
		}
		return false
	}
	if scan(w.passed, &w.echo) {
		return true
	}
	again := w.echo // the live lines come again at the next look
	return scan(w.live, &again)
}

// shows reports whether re is on the screen, other than in an echo.
func (w *wait) shows(re *regexp.Regexp) bool {
	e := w.echo
	return slices.ContainsFunc(w.view.screen(), func(l line) bool { return l.match(re, e.end(l.text, false)) != nil })
}

// match is matchAfter, where a prompt's pattern may end in its space.
func (l line) match(re *regexp.Regexp, shown int) []string {
	m := matchAfter(re, l.text, shown)
	if m == nil && l.spaced && shown < len(l.text) {
		m = matchAfter(re, l.text+" ", shown)
	}
	return m
}

// matchAfter returns the first match, with its groups, that reaches beyond the
// first shown bytes of text.
func matchAfter(re *regexp.Regexp, text string, shown int) []string {
	if shown == 0 {
		return re.FindStringSubmatch(text)
	}
	// A match must add something to what was shown, more than white space.
	at := slices.IndexFunc(re.FindAllStringIndex(text, -1), func(m []int) bool { return m[1] > shown && strings.TrimSpace(text[shown:m[1]]) != "" })
	if at < 0 {
		return nil
	}
	return re.FindAllStringSubmatch(text, at+1)[at]
}

type cursorArg struct {
	Cursor string `json:"cursor" help:"From an earlier reply: only what came after it counts"`
}

type watchArgs struct {
	paneArg
	cursorArg
	Timeout *float64 `json:"timeout" help:"Seconds to wait for anything new. Default 0"`
}

func watchPane(c *call, a watchArgs) (reply, error) {
	w, err := c.waitAt(a.PaneID, a.Cursor)
	if err != nil {
		return nil, err
	}
	limit := c.limit(a.Timeout, 0)
	return w.until(c, limit, "unchanged", func() (string, time.Duration) {
		if w.changed || w.screenOnly && limit == 0 {
			return "changed", 0
		}
		return "", forever
	})
}

type waitArgs struct {
	paneArg
	Pattern string  `json:"pattern" arg:"positional" help:"Go regexp, matched line by line"`
	Gone    bool    `json:"gone" help:"Wait for it to leave the screen"`
	Quiet   float64 `json:"quiet" help:"Wait for this many seconds without output"`
	cursorArg
	Timeout *float64 `json:"timeout" help:"Seconds. Default 30"`
}

func waitForText(c *call, a waitArgs) (reply, error) {
	re, err := compile("pattern", a.Pattern)
	switch {
	case err != nil:
		return nil, err
	case re == nil && a.Gone:
		return nil, usagef("gone needs a pattern")
	case re == nil && a.Quiet == 0:
		return nil, usagef("wait-for-text needs a pattern, or quiet; watch-pane waits for any output")
	}
	w, err := c.waitAt(a.PaneID, a.Cursor)
	if err != nil {
		return nil, err
	}
	if w.screenOnly { // what is on the screen counts too
		w.at = w.view.place(w.view.topLine())
		w.take(w.view, w.view.topLine())
	}
	// What an earlier call entered at a prompt is not output either.
	w.echo = newEcho(c.tracker.recall(w.pane).entered)
	w.echo.at, w.unsent = "\n", true // which no line begins with
	return w.until(c, c.limit(a.Timeout, 30), "timeout", func() (string, time.Duration) {
		switch {
		case re != nil && !a.Gone && w.matches(re):
			return "matched", 0
		case a.Gone && !w.shows(re):
			return "gone", 0
		case a.Quiet == 0:
			return "", forever
		case w.clock.quiet() >= duration(a.Quiet):
			return "quiet", 0
		}
		return "", duration(a.Quiet) - w.clock.quiet()
	})
}
