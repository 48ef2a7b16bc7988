package main

// This file waits on a pane: for any change, for a pattern, for quiet, or for the
// response to keys. Each wait is a loop of a look and a pause, and ends in a reading.
// tmux_follow.go says what is new at each look, and tmux_echo.go what counts as a match.

import (
	"context"
	"errors"
	"fmt"
	"log"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A reading is what a wait saw, and the reply of a tool that watches a pane.
type reading struct {
	Status    string   `json:"status"`
	Pane      string   `json:"pane,omitzero"`
	Match     string   `json:"match,omitzero"`
	Groups    []string `json:"groups,omitzero"`
	ExitCode  *int     `json:"exitCode,omitzero"`
	Gap       string   `json:"gap,omitzero"`
	Caret     string   `json:"caret,omitzero"`
	Selected  string   `json:"selected,omitzero"`
	Note      string   `json:"note,omitzero"`
	Cursor    string   `json:"cursor"`
	CommandID string   `json:"commandId,omitzero"`
	Output    string   `json:"output"`

	paneID   string
	lineEnds int  // how many follow Output
	timedOut bool // though Status does not say so
}

func (r *reading) addNote(note string) { r.Note = strings.TrimSpace(r.Note + " " + note) }

// A wait follows a pane until something happens.
type wait struct {
	*follower
	clock      *watcher
	progress   func(lastLine string)
	screenOnly bool            // the output is the screen, not what is new
	scrolled   strings.Builder // the new lines that have left the screen
	echo       echo            // what has yet to be echoed after those
	keys       string          // what this call sent, if anything
	match      []string        // with its groups
}

// A ruling is a wait's status once it has one, and until then how soon to judge again if nothing changes.
type ruling struct {
	status string
	again  time.Duration
}

var undecided = ruling{again: forever}

// newWait starts at a cursor, or with none shows the screen and starts at its end.
func (t *tmux) newWait(p pane, from string, progress func(string)) (*wait, error) {
	var at *cursor
	if from != "" {
		parsed, err := parseCursor(from, p)
		if err != nil {
			return nil, err
		}
		at = &parsed
	}
	f, err := t.follow(p, at)
	return &wait{follower: f, clock: t.watch(p), progress: progress, screenOnly: at == nil}, err
}

// forChange waits for anything new.
func (w *wait) forChange(ctx context.Context, limit time.Duration) (*reading, error) {
	return w.until(ctx, limit, "unchanged", func() ruling {
		firstSight := w.screenOnly && limit == 0
		if w.changed || w.repainted || firstSight {
			return ruling{status: "changed"}
		}
		return undecided
	})
}

// A textGoal is what forText waits for: the pattern, if any, or else the quiet, if any.
type textGoal struct {
	pattern *regexp.Regexp
	gone    bool // the pattern must leave the screen, not come
	quiet   time.Duration
	entered string // what an earlier call entered at a prompt, which is no output
}

// forText waits for a goal. With no cursor, text that is on the screen already counts.
func (w *wait) forText(ctx context.Context, limit time.Duration, goal textGoal) (*reading, error) {
	if w.screenOnly {
		w.includeScreen()
	}
	w.echo = newEcho(goal.entered)
	w.echo.at = "\n" // no line begins so, and the caret's place at the time is not known
	comes := goal.pattern != nil && !goal.gone
	r, err := w.until(ctx, limit, "timeout", func() ruling {
		switch {
		case comes && w.matches(goal.pattern):
			return ruling{status: "matched"}
		case goal.gone && !w.shows(goal.pattern):
			return ruling{status: "gone"}
		case goal.quiet == 0:
			return undecided
		}
		return w.onceQuiet(goal.quiet, "quiet")
	})
	if err == nil && comes && r.Status == "timeout" {
		r.addNote(w.earlierMatch(goal.pattern))
	}
	return r, err
}

// onceQuiet gives status if the pane has been silent for d.
func (w *wait) onceQuiet(d time.Duration, status string) ruling {
	if left := d - w.clock.quiet(); left > 0 {
		return ruling{again: left}
	}
	return ruling{status: status}
}

// forAnswer waits for a pattern in the response to keys.
func (w *wait) forAnswer(ctx context.Context, limit time.Duration, pattern *regexp.Regexp) (*reading, error) {
	r, err := w.until(ctx, limit, "timeout", func() ruling {
		if (w.changed || w.repainted) && w.matches(pattern) {
			return ruling{status: "matched"}
		}
		return undecided
	})
	if err == nil && r.Status == "timeout" && limit > 0 {
		r.addNote(w.earlierMatch(pattern))
		if r.Selected == "" && w.isWorking() {
			r.addNote(noteWorking)
		}
	}
	return r, err
}

// settleLimit is the longest wait for a response that no pattern describes. If the
// program is still working then, the reading says so.
const settleLimit = 500 * time.Millisecond

const noteWorking = "The program is still working, and has not asked for more input; before typing more, use wait-for-text with this cursor."

// forPrompt waits, briefly, until the response to keys has ended in a prompt or a screen that stands still.
func (w *wait) forPrompt(ctx context.Context, limit time.Duration) (*reading, error) {
	r, err := w.until(ctx, min(limit, settleLimit), "unchanged", func() ruling {
		mayBePrompt := w.changed && (w.view.caretX > 0 || w.view.fullScreen)
		drawn := w.repainted || mayBePrompt
		if !drawn {
			return undecided
		}
		settled := w.onceQuiet(settleTime, "changed")
		if settled.status != "" && !w.repainted && w.isWorking() {
			return undecided
		}
		return settled
	})
	if err != nil || r.Status != "unchanged" {
		return r, err
	}
	r.timedOut = false // not settling is no failure
	if w.changed || w.repainted {
		r.Status = "changed"
	}
	if limit > 0 && r.Selected == "" && w.isWorking() {
		r.addNote(noteWorking)
	}
	return r, nil
}

// isWorking reports whether the pane's program is busy, and so not ready for more keys.
func (w *wait) isWorking() bool {
	if w.view.fullScreen {
		return false // nothing tells, and its screen is all there to see
	}
	terminal, err := openTTY(w.pane.tty)
	if err != nil {
		return false
	}
	defer terminal.close()
	left, _ := w.view.aroundCaret()
	if terminal.awaitsInput(left) || readsAsQuestion(left) {
		return false
	}
	if mode, _ := terminal.mode(); mode.relayed { // the screen is all that tells
		entered, prompted := strings.ContainsAny(w.keys, "\r\n"), strings.HasSuffix(left, " ")
		return entered && !prompted
	}
	return true
}

// until looks at the pane until judge gives a status, or else for limit, and then
// the status is otherwise.
func (w *wait) until(ctx context.Context, limit time.Duration, otherwise string, judge func() ruling) (*reading, error) {
	defer w.clock.close()
	for began := time.Now(); ; {
		w.keep()
		left, v := limit-time.Since(began), judge()
		switch {
		case v.status != "":
			return w.reading(v.status), nil
		case w.view.dead():
			return w.reading("dead"), nil
		case left <= 0:
			r := w.reading(otherwise)
			r.timedOut = limit > 0
			return r, nil
		}
		if shown := w.view.screen(); len(shown) > 0 {
			w.progress(clipTo(shown[len(shown)-1].text, 200))
		}
		if err := w.clock.pause(ctx, min(left, v.again)); err != nil {
			return nil, err
		}
		before := w.view
		if err := w.next(); errors.As(err, new(notFound)) {
			return w.reading("dead"), nil
		} else if err != nil {
			return nil, err
		}
		if len(w.passed) > 0 || w.view.end() != before.end() {
			w.clock.noteChange()
		}
	}
}

// maxScrolled is the most output that a wait keeps. Past it, the older half goes.
const maxScrolled = 8 << 20

// keep stores the lines that have left the screen.
func (w *wait) keep() {
	if w.screenOnly || len(w.passed) == 0 {
		return
	}
	w.scrolled.WriteString(joinLines(w.passed) + "\n")
	if w.scrolled.Len() > maxScrolled {
		kept := tail(w.scrolled.String(), maxScrolled/2)
		w.scrolled.Reset()
		w.scrolled.WriteString(kept)
		w.gap = "there was too much output to keep it all"
	}
}

// reading describes the latest look.
func (w *wait) reading(status string) *reading {
	v := w.view
	log.Printf("pane %s: %s; changed %v, repainted %v, gap %q", v.paneID, status, w.changed, w.repainted, w.gap)
	r := &reading{Status: status, Cursor: w.cursor().String(), ExitCode: exitCode(v.death), paneID: v.paneID}
	r.Selected, r.Note = w.selected(), v.note()
	for i, text := range w.match {
		if i == 0 {
			r.Match = clipTo(text, 500)
		} else {
			r.Groups = append(r.Groups, clipTo(text, 500))
		}
	}
	switch {
	case w.screenOnly, v.fullScreen && w.changed, w.repainted && !w.changed:
		r.Output = joinLines(v.screen())
	case w.changed:
		r.Output, r.Gap = strings.TrimRight(w.scrolled.String()+joinLines(w.live), "\n"), w.gap
	}
	if w.screenOnly && w.gap == gapLost && status == "timeout" { // the pattern may have been in what was lost
		r.Gap = w.gap
	}
	r.lineEnds = v.caretLine() - len(withoutBlankTail(v.lines)) + 1
	if v.fullScreen {
		r.Caret, r.lineEnds = fmt.Sprintf("%d,%d", v.caretY+1, v.caretX+1), 1
	}
	return r
}

// selected returns what is highlighted at the latest look, if that shows a menu.
func (w *wait) selected() string {
	return w.view.selected(w.pane, menuSigns{repainted: w.repainted, redrawn: w.gap == gapRedrawn})
}

// matches looks for re in what is new at this look, leaving out the echo.
func (w *wait) matches(re *regexp.Regexp) bool {
	w.echo.edited = w.echo.edited && w.gap == "" // after a redraw, the first line is another
	h := hunt{pattern: re, view: w.view, old: w.old, echo: w.echo, others: w.keys == ""}
	w.match = h.in(w.passed)
	w.echo = h.echo // only so far, since the live lines come again at the next look
	if w.match == nil {
		w.match = h.in(w.live)
	}
	if w.match == nil && w.repainted {
		w.match = re.FindStringSubmatch(w.selected())
	}
	return w.match != nil
}

// shows reports whether re is on the screen, other than in an echo.
func (w *wait) shows(re *regexp.Regexp) bool {
	e := w.echo
	return slices.ContainsFunc(w.view.screen(), func(l line) bool { return l.match(re, e.end(l.text, false)) != nil })
}

// earlierMatch returns a note with the last line of the scrollback that re matches, if
// there is one: a wait that began too late would otherwise time out for no clear reason.
func (w *wait) earlierMatch(re *regexp.Regexp) string {
	lines, _ := w.tmux.scrollback(w.pane) // with no lines, there is no note
	matches := matcher(re)
	for i, text := range slices.Backward(lines) {
		if matches(text) && !w.echo.isOn(text) && !isPrintArgument(text, re.FindString(text)) {
			return fmt.Sprintf("The pattern is in the scrollback from before this wait, %d lines from the end: %s", len(lines)-i, clipTo(around(text, re), 500))
		}
	}
	return ""
}
