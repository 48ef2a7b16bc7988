package main

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
)

type captureArgs struct {
	paneArg
	Lines  *int `json:"lines" range:"0,2147483647" help:"Default 200; 0 is the screen"`
	Colors bool `json:"colors" help:"Keep colour escapes"`
}

// captureOf returns the arguments that capture a pane's last lines, or with nil the default number.
func captureOf(paneID string, lines *int, colors bool) captureArgs {
	return captureArgs{paneArg{paneID}, lines, colors}
}

func capturePane(c *call, a captureArgs) (reply, error) {
	n := 200
	if a.Lines != nil {
		n = *a.Lines
	}
	var lines []string
	err := c.tmux.withPaneID(a.PaneID, func(id string) (err error) {
		lines, err = c.tmux.lastLines(id, n, a.Colors)
		return err
	})
	return excerpt{c.lastOf(strings.Join(lines, "\n"), longReplyCap, "find-text searches them")}, err
}

type findArgs struct {
	Pattern string  `json:"pattern" arg:"required" help:"Go regexp; (?i) ignores case"`
	Target  *string `json:"target" arg:"target" help:"A session, window or pane. Default: all"`
	Context int     `json:"context" range:"0,1000" help:"Lines around each match"`
	Extract bool    `json:"extract" help:"Give only the match, or its groups"`
}

// A hit is a matching line, or one beside it.
type hit struct {
	PaneID  string `json:"paneId"`
	Target  string `json:"target"`
	Line    int    `json:"line"`
	Text    string `json:"text"`
	Context bool   `json:"context,omitzero"`
}

func (h hit) String() string {
	if h.Context { // as grep does
		return fmt.Sprintf("%s %s-%d- %s", h.PaneID, h.Target, h.Line, h.Text)
	}
	return fmt.Sprintf("%s %s:%d: %s", h.PaneID, h.Target, h.Line, h.Text)
}

// A search is the reply of find-text.
type search struct {
	hits    []hit
	size    int
	leftOut []string // for each pane with matches that did not fit, how many
}

func (s *search) MarshalJSON() ([]byte, error) { return compactJSON(s.hits), nil }

func (s *search) text() string {
	var lines []string
	for _, h := range s.hits {
		lines = append(lines, h.String())
	}
	if s.leftOut != nil {
		lines = append(lines, fmt.Sprintf("[more matches left out: %s; narrow the pattern or the target]", someOf(s.leftOut)))
	}
	return cmp.Or(strings.Join(lines, "\n"), "No matches")
}

func findText(c *call, a findArgs) (reply, error) {
	re, err := compile("pattern", a.Pattern)
	if err != nil {
		return nil, err
	}
	t, err := c.tmux.resolveOrAll(a.Target)
	if err != nil {
		return nil, err
	}
	// tmux captures the next pane while we search this one.
	type captured struct {
		pane
		lines []string
	}
	captures := make(chan captured)
	go func() {
		defer close(captures)
		for _, p := range t.panes {
			lines, failure := c.tmux.scrollback(p)
			if errors.As(failure, new(notFound)) { // it closed meanwhile
				continue
			}
			if err = cmp.Or(failure, c.ctx.Err()); err != nil {
				return
			}
			captures <- captured{p, lines}
		}
	}()
	s := &search{hits: []hit{}}
	for p := range captures {
		s.add(c, p.pane, p.lines, re, a)
	}
	return s, cmp.Or(err, c.ctx.Err())
}

// add searches one pane's lines.
func (s *search) add(c *call, p pane, lines []string, re *regexp.Regexp, a findArgs) {
	full := func() bool { return !c.whole && s.size > replyCap-600 }
	keep := func(i int, text string, context bool) bool {
		if !c.whole {
			text = around(text, re)
		}
		h := hit{p.ID, p.Target, i + 1, strings.Clone(text), context}
		if s.size += len(h.String()) + 1; !full() {
			s.hits = append(s.hits, h)
		}
		return !full()
	}
	matches := matcher(re)
	next, trailing, missed := 0, 0, 0 // the first line not yet kept, and the end of the last match's context
	for i, text := range lines {
		switch {
		case i%1024 == 0 && c.ctx.Err() != nil:
			return
		case !matches(text):
			if i < trailing {
				keep(i, text, true)
				next = i + 1
			}
		case full():
			missed++
		case a.Extract:
			for _, m := range re.FindAllStringSubmatch(text, -1) {
				if m[0] != "" && !keep(i, strings.Join(m[min(1, len(m)-1):], "\t"), false) {
					missed++
				}
			}
		default:
			for j := max(next, i-a.Context); j < i; j++ {
				keep(j, lines[j], true)
			}
			if !keep(i, text, false) {
				missed++
			}
			next, trailing = i+1, i+1+a.Context
		}
	}
	if missed > 0 {
		s.leftOut = append(s.leftOut, fmt.Sprintf("%d in %s", missed, p.ID))
	}
}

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
	return &wait{follower: f, clock: c.tmux.watch(p), screenOnly: at == nil}, err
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
		if shown := w.view.screen(); len(shown) > 0 {
			c.progress(clipTo(shown[len(shown)-1].text, 200))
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
			w.clock.noteChange()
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

// after returns the arguments that go on from r, in the same pane.
func (a watchArgs) after(r *reading) watchArgs {
	a.PaneID, a.Cursor = r.paneID, r.Cursor
	return a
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

type sendKeysArgs struct {
	paneArg
	Text    string   `json:"text" arg:"positional,blank" help:"Typed as it is, first"`
	Keys    []string `json:"keys" help:"Then tmux key names: C-c, Escape, Up, Enter..."`
	Enter   bool     `json:"enter" help:"Then Enter"`
	WaitFor string   `json:"waitFor" help:"Go regexp to wait for in the response"`
	Timeout *float64 `json:"timeout" help:"Seconds for waitFor. Default 30; 0 returns at once"`
}

// settleLimit is the longest wait for a response that no waitFor describes.
const settleLimit = 500 * time.Millisecond

func sendKeys(c *call, a sendKeysArgs) (reply, error) {
	re, err := compile("waitFor", a.WaitFor)
	if err != nil {
		return nil, err
	}
	if a.Enter {
		a.Keys = append(slices.Clip(a.Keys), "Enter")
	}
	if a.Text == "" && len(a.Keys) == 0 {
		return nil, usagef("there is nothing to send; give text, keys or enter")
	}
	if _, err := keystrokes(a.Text, a.Keys, false); err != nil {
		return nil, err
	}
	p, err := c.tmux.paneToType(a.PaneID)
	if err != nil {
		return nil, err
	}
	w, err := c.typeInto(p, a.Text, a.Keys)
	if err != nil {
		return nil, err
	}
	limit := c.limit(a.Timeout, 30)
	if re != nil {
		return w.until(c, limit, "timeout", func() (string, time.Duration) {
			if w.changed && w.matches(re) {
				return "matched", 0
			}
			return "", forever
		})
	}
	r, err := w.until(c, min(limit, settleLimit), "unchanged", func() (string, time.Duration) {
		if !w.changed || w.view.caretX == 0 && !w.view.fullScreen {
			return "", forever
		}
		if w.clock.quiet() < settleTime {
			return "", settleTime - w.clock.quiet()
		}
		return "changed", 0
	})
	if w.timedOut = false; w.changed && w.Status == "unchanged" { // not settling is no failure
		w.Status = "changed"
	}
	return r, err
}

// typeInto types in the pane's turn, and returns a wait for the response.
func (c *call) typeInto(p pane, text string, keys []string) (*wait, error) {
	var keyboard *ticket
	err := c.arrival.pass(c.ctx, func() { keyboard = c.tracker.queues.join("keys" + p.ID) })
	defer keyboard.leave()
	if err != nil {
		return nil, err
	}
	if err := keyboard.wait(c.ctx); err != nil {
		return nil, err
	}
	mode := c.awaitProgram(p)
	for l := range typedLines(text) {
		if mode.cooked && len(l) > maxCookedLine { // the terminal would silently cut it short
			return nil, fmt.Errorf("the program in pane %s reads whole lines, which the terminal limits to %d bytes, so nothing was sent; send shorter lines", p.ID, maxCookedLine)
		}
	}
	w, err := c.newWait(p, "")
	if err != nil {
		return nil, err
	}
	strokes, _ := keystrokes(text, keys, w.view.appCursor)
	left, _ := w.view.aroundCaret()
	atPrompt := !w.view.fullScreen && (endsInPrompt(left) || ranSomething().MatchString(left))
	if w.screenOnly = false; mode.echo || !mode.cooked { // or else it is a password
		w.echo = newEcho(text)
		w.echo.at, w.echo.anywhere = withoutSpaces(left), w.view.fullScreen
		w.echo.edited = atPrompt && !mode.cooked && editsAndEnters(strokes)
	}
	for _, s := range strokes {
		if err := cmp.Or(sleep(c.ctx, s.pause), c.ctx.Err()); err != nil {
			return nil, err
		}
		if j := c.tracker.recall(p).pending; j != nil && strings.ContainsAny(s.data, "\x03\x1a") {
			j.awaitUnderWay(c.ctx)
		}
		if s.data == "\r" && len(strokes) == 2 && atPrompt && len(w.echo.typed) == 1 {
			w.entered, _ = poll(c.ctx, settleTime, func() (bool, error) { err := w.next(); return w.changed, err })
		}
		if err := c.tmux.paste(p, s.data); err != nil {
			return nil, err
		}
	}
	w.clock.noteChange() // the response has yet to come, however long ago the echo did
	c.tracker.remember(p, func(m *paneMemory) {
		if m.typed = time.Now(); w.echo.typed != nil && slices.Contains(keys, "Enter") {
			m.entered = head(text, 4096)
		}
	})
	return w, nil
}

// awaitProgram gives a brand-new pane a moment to start its program, and returns
// the mode of its terminal.
func (c *call) awaitProgram(p pane) (mode ttyMode) {
	t, err := openTTY(p.tty)
	if err != nil {
		return mode // tmux can still type there
	}
	defer t.close()
	poll(c.ctx, time.Second-t.age(p.pid), func() (bool, error) {
		mode, _ = t.mode()
		if reader, _ := t.hasReader(); !mode.cooked || reader || t.age(p.pid) > time.Second {
			return true, nil
		}
		v, _, err := c.tmux.capture(p.ID)
		return err == nil && v.caretX+v.caretY+v.history > 0, err
	})
	return mode
}

// A keystroke is bytes to write after a pause.
type keystroke struct {
	pause time.Duration
	data  string
}

// editsAndEnters reports whether a key such as Up or Tab comes before the first Enter.
func editsAndEnters(strokes []keystroke) bool {
	var b strings.Builder
	for _, s := range strokes {
		b.WriteString(s.data)
	}
	all := b.String()
	end := strings.IndexAny(all, "\r\n")
	return end > 0 && strings.ContainsFunc(all[:end], unicode.IsControl)
}

// keystrokes leaves pauses where a program would otherwise take Enter for part
// of a paste, or Escape for the start of another key.
func keystrokes(text string, keys []string, appCursor bool) ([]keystroke, error) {
	strokes := []keystroke{{0, text}}
	var run strings.Builder
	var pause time.Duration
	if text != "" {
		pause = 5 * time.Millisecond
	}
	for i, key := range keys {
		data, err := keyBytes(key, appCursor)
		if err != nil {
			return nil, err
		}
		if run.WriteString(data); data == "\x1b" || i == len(keys)-1 {
			strokes = append(strokes, keystroke{pause, run.String()})
			run.Reset()
			pause = 60 * time.Millisecond
		}
	}
	return strokes, nil
}
