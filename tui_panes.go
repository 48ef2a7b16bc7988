package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
	"unicode"
)

// reveal selects a pane in the tree, now or once it is listed.
func (u *tui) reveal(paneID string) {
	u.wanted, u.scroll = paneID, 0
	u.growTree()
}

func panesOf(sessions []session) (panes []pane) {
	for _, s := range sessions {
		for _, w := range s.WindowList {
			panes = append(panes, w.PaneList...)
		}
	}
	return distinct(panes)
}

// growTree makes the entries of the tree. A window of one pane is a single entry.
func (u *tui) growTree() {
	var entries []entry
	leaf := func(e entry, p pane) {
		e.key, e.pane, e.agent, e.right, e.tag = p.sessionID+p.ID, p, u.agentIn(p), u.doing(p), p.ID
		e.isPane = true
		entries = append(entries, e)
	}
	branch := func(e entry, panes []pane) (open bool) {
		if len(panes) == 0 { // it came or went during the listing
			return false
		}
		if slices.ContainsFunc(panes, func(p pane) bool { return p.ID == u.wanted }) {
			delete(u.folded, e.key)
		}
		if u.folded[e.key] {
			e.right = faintStyle.of("▸ " + counted(len(panes), "pane"))
		}
		e.pane = target{idKind(e.id), panes}.pane()
		entries = append(entries, e)
		return !u.folded[e.key]
	}
	for _, s := range u.sessions {
		e := entry{key: s.ID, id: s.ID, name: s.Name, left: accentStyle.bold().of(s.Name)}
		if s.Attached {
			e.right = faintStyle.of("attached")
		}
		if !branch(e, panesOf([]session{s})) {
			continue
		}
		for _, w := range s.WindowList {
			e := entry{key: s.ID + w.ID, parent: s.ID, id: w.ID, name: w.Name,
				left: faintStyle.of(fmt.Sprintf(" %d ", w.Index)).add(plainStyle, w.Name)}
			if len(w.PaneList) == 1 {
				leaf(e, w.PaneList[0])
			} else if branch(e, w.PaneList) {
				for i, p := range w.PaneList {
					twig := "   ├ "
					if i == len(w.PaneList)-1 {
						twig = "   └ "
					}
					label := cmp.Or(titleOf(p), filepath.Base(tilde(p.Directory)))
					leaf(entry{parent: e.key, id: p.ID, name: titleOf(p), left: faintStyle.of(twig+p.index+" ").add(plainStyle, label)}, p)
				}
			}
		}
	}
	first := len(u.tree.entries) == 0
	u.tree.fill(entries)
	if first { // our own pane has nothing to show
		u.tree.choose(func(e entry) bool { return e.isPane && !e.pane.Self })
	}
	if u.tree.choose(func(e entry) bool { return e.isPane && e.pane.ID == u.wanted }) {
		u.wanted = ""
	}
}

// doing says what a pane runs.
func (u *tui) doing(p pane) glyphs {
	switch a := u.agentIn(p); {
	case a.Name != "":
		return badge(a.Status, a.Status)
	case p.ExitCode != nil && *p.ExitCode == 0:
		return faintStyle.of("exit 0")
	case p.ExitCode != nil:
		return badStyle.of("exit " + number(p.ExitCode))
	case p.Dead:
		return badStyle.of("dead")
	case shellNamed(p.Command) != "":
		return plainStyle.of(p.Command)
	}
	return goodStyle.of(p.Command)
}

// fold closes the selected entry, or else goes to the one above it.
func (u *tui) fold(e entry) {
	if e.isPane || u.folded[e.key] {
		u.tree.choose(func(above entry) bool { return above.key == e.parent })
		return
	}
	u.folded[e.key] = true
	u.growTree()
}

func (u *tui) unfold(e entry) {
	if u.folded[e.key] {
		delete(u.folded, e.key)
		u.growTree()
	} else if !e.isPane {
		u.tree.move(1)
	}
}

var hostname = sync.OnceValues(os.Hostname)

// titleOf returns a pane's title, unless it is tmux's default.
func titleOf(p pane) string {
	if host, _ := hostname(); p.Title == host {
		return ""
	}
	return p.Title
}

// tilde shortens a path under the home directory.
func tilde(path string) string {
	home, _ := os.UserHomeDir()
	if rest, ok := strings.CutPrefix(path, home); ok && len(home) > 1 && (rest == "" || rest[0] == '/') {
		return "~" + rest
	}
	return path
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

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
				w.noteChange()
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
	r, err := fetch[excerpt](ctx, u, "capture-pane", captureOf(of.paneID, &lines, of.line == 0))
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

const (
	matchesPerPane = 100 // the latest are listed
	matchContext   = 200 // lines on each side of one that can be scrolled to
)

// results are the outcome of a search.
type results struct {
	menu
	pattern string
	re      *regexp.Regexp
	count   int
}

func (u *tui) askSearch(entry) {
	u.ask("Search", "", u.search)
	u.dialog.hint = "a regular expression, for every pane"
}

// search looks in the names and the scrollback of every pane. It ignores case
// unless the pattern has a capital.
func (u *tui) search(pattern string) {
	re, err := compile("the pattern", pattern)
	if err != nil {
		u.complain(err)
		return
	}
	if !strings.ContainsFunc(pattern, unicode.IsUpper) {
		re = regexp.MustCompile("(?i)" + pattern)
	}
	u.notice = notice{"Searching for " + pattern + "…", accentStyle}
	u.searches++
	number := u.searches
	u.spawn(func() {
		s, err := fetch[*search](u.ctx, u, "find-text", findArgs{Pattern: re.String()})
		u.post(u.ctx, func() {
			switch {
			case number != u.searches:
			case err != nil:
				u.complain(err)
			default:
				u.present(&results{pattern: pattern, re: re}, s.hits)
			}
		})
	})
}

// present lists hits under their panes, with the panes whose names match.
func (u *tui) present(r *results, hits []hit) {
	inPane := map[string][]hit{}
	for _, h := range hits {
		inPane[h.PaneID] = append(inPane[h.PaneID], h)
	}
	for _, p := range panesOf(u.sessions) {
		hits := inPane[p.ID]
		heading := entry{id: p.ID, pane: p, right: u.doing(p), tag: p.ID, left: r.mark(accentStyle.bold(), p.Target).add(plainStyle, " ")}
		heading.left = append(heading.left, r.mark(plainStyle, p.windowName)...)
		if slices.ContainsFunc([]string{p.Target, p.windowName, p.Command, titleOf(p)}, r.re.MatchString) {
			heading.key = p.ID
			r.count++
		} else if hits == nil || p.Self { // our own screen shows the pattern
			continue
		}
		r.entries = append(r.entries, heading)
		if p.Self {
			continue
		}
		r.count += len(hits)
		if extra := len(hits) - matchesPerPane; extra > 0 {
			r.entries, hits = append(r.entries, entry{left: faintStyle.of(fmt.Sprintf("      and %d earlier", extra))}), hits[extra:]
		}
		for _, h := range hits {
			text := h.Text
			if m := r.re.FindStringIndex(text); m != nil && m[0] > 20 {
				text = "…" + tail(text[:m[0]], 12) + text[m[0]:]
			}
			r.entries = append(r.entries, entry{key: h.String(), id: p.ID, pane: p, line: h.Line,
				left: append(faintStyle.of(fmt.Sprintf("%5d ", h.Line)), r.mark(plainStyle, clipTo(strings.TrimSpace(text), 150))...)})
		}
	}
	if r.count == 0 {
		u.notice = notice{"No matches for " + r.pattern, alertStyle}
		return
	}
	r.move(0)
	u.notice, u.results = notice{}, r
	u.switchTo(&r.menu)
}

// mark makes a line of text in which the matches stand out.
func (r *results) mark(s style, text string) (g glyphs) {
	done := 0
	for _, m := range r.re.FindAllStringIndex(text, -1) {
		g, done = g.add(s, text[done:m[0]]).add(alertStyle.inverse(), text[m[0]:m[1]]), m[1]
	}
	return g.add(s, text[done:])
}

// around returns the lines of text that are near one, and its place among them.
func (r *results) around(text string, line int) (lines []glyphs, at int) {
	all := strings.Split(text, "\n")
	first := clamp(line-1-matchContext, len(all))
	for i, text := range all[first:min(line+matchContext, len(all))] {
		s := faintStyle
		if first+i == line-1 {
			s, at = boldStyle, i
		}
		lines = append(lines, r.mark(s, text))
	}
	return lines, at
}

// leaveResults goes back to the tree, at the pane of the selected match.
func (u *tui) leaveResults(e entry) {
	u.reveal(e.pane.ID)
	u.switchTo(&u.tree)
}

// A notice is a message that shows above the bottom line.
type notice struct {
	text  string
	style style
}

func (u *tui) complain(err error) {
	cause, _, _ := strings.Cut(err.Error(), "\n") // a screen may follow, which the preview has
	u.notice = notice{"Error: " + cause, badStyle}
}

// act calls a tool beside the loop, then reports its error or passes on its reply.
func act[R reply](u *tui, tool string, args any, then func(R)) {
	u.spawn(func() {
		answer, err := u.app.invoke(u.ctx, tool, args)
		u.post(u.ctx, func() {
			if u.refresh(); err != nil {
				u.complain(err)
			} else {
				then(answer.(R))
			}
		})
	})
}

// do is act for a tool of whose reply only success matters.
func (u *tui) do(tool string, args any, done string) {
	act(u, tool, args, func(reply) { u.notice = notice{done, goodStyle} })
}

func (u *tui) runCommand(e entry) {
	u.ask("Run in "+e.pane.Target, "", func(command string) {
		// Waiting apart from the start leaves the pane's queue, so a second command is refused, not held.
		act(u, "execute-command", executeArgs{Command: command, PaneID: &e.pane.ID, Timeout: new(float64)}, func(r *commandResult) {
			u.notice = notice{"Running " + r.Command + " in " + e.pane.Target, accentStyle}
			u.awaitCommand(r, e.pane)
		})
	})
}

func (u *tui) awaitCommand(r *commandResult, p pane) {
	said := fmt.Sprintf("%s in %s: ", r.Command, p.Target)
	switch {
	case r.Status == "pending":
		limit := 3600.0
		act(u, "get-command-result", resultArgs{CommandID: r.Result, Timeout: &limit, From: -1}, func(r *commandResult) {
			if r.Status == "pending" && !r.timedOut {
				u.notice = notice{said + "waiting for input", alertStyle}
			} else {
				u.awaitCommand(r, p)
			}
		})
	case r.Status == "completed":
		u.notice = notice{said + "exit 0", goodStyle}
	case r.ExitCode != nil:
		u.notice = notice{said + "exit " + number(r.ExitCode), badStyle}
	default:
		u.notice = notice{said + r.Note, badStyle}
	}
}

// sendLine sends a line of key names as those keys, and any other as text and Enter.
func (u *tui) sendLine(e entry) {
	u.ask("Send to "+e.pane.Target, "", func(line string) {
		words := strings.Fields(line)
		if len(words) > 0 && !slices.ContainsFunc(words, func(w string) bool { return len([]rune(w)) == 1 || !isKeyName(w) }) {
			u.sendKeys(e.pane.ID, "", words...)
		} else {
			u.sendKeys(e.pane.ID, line, "Enter")
		}
	})
	u.dialog.hint, u.dialog.optional = "text, or key names such as C-c or Up Enter", true
}

// sendKeys sends in the order of its calls.
func (u *tui) sendKeys(paneID, text string, keys ...string) {
	ticket := u.keys.join("")
	u.scroll = 0
	u.spawn(func() {
		defer ticket.leave()
		if ticket.wait(u.ctx) != nil {
			return
		}
		if _, err := u.app.invoke(u.ctx, "send-keys", sendKeysArgs{paneArg: paneArg{paneID}, Text: text, Keys: keys, Timeout: new(float64)}); err != nil {
			u.post(u.ctx, func() { u.complain(err) })
		}
	})
}

// passKey gives a key to the pane that is being typed into.
func (u *tui) passKey(k keypress) {
	switch {
	case k.name == "C-]":
		u.typingInto = ""
	case k.text != "":
		u.sendKeys(u.typingInto, k.text)
	case k.name != "":
		u.sendKeys(u.typingInto, "", k.name)
	}
}

func (u *tui) newSession(entry) {
	u.ask("New session", "", func(name string) {
		act(u, "create-session", createSessionArgs{Name: name}, func(r record[session]) { u.reveal(r.value.PaneID) })
	})
}

func (u *tui) newWindow(e entry) {
	u.ask("New window in "+e.pane.sessionName, "", func(name string) {
		args := createWindowArgs{sessionArg: sessionArg{e.pane.sessionID}, Name: name}
		args.Directory, _ = directory(e.pane.Directory) // it may have been removed
		act(u, "create-window", args, func(r record[window]) { u.reveal(r.value.PaneID) })
	})
}

func (u *tui) split(direction string) func(entry) {
	return func(e entry) {
		act(u, "split-pane", splitArgs{paneArg: paneArg{e.pane.ID}, directionArg: directionArg{direction}}, func(r record[pane]) { u.reveal(r.value.ID) })
	}
}

func (u *tui) rename(e entry) {
	u.ask("Rename "+e.describe(), e.name, func(name string) { u.do("rename", renameArgs{targetArg{e.id}, name}, "") })
}

func (u *tui) kill(e entry) {
	k := idKind(e.id)
	var args any = paneArg{e.id}
	switch k {
	case sessionKind:
		args = sessionArg{e.id}
	case windowKind:
		args = windowArg{e.id}
	}
	u.confirm("Kill "+e.describe(), func() { u.do("kill-"+k.String(), args, "Killed "+e.describe()) })
}

func (e entry) describe() string {
	switch p := e.pane; idKind(e.id) {
	case sessionKind:
		return "session " + e.name
	case windowKind:
		return "window " + p.sessionName + ":" + e.name
	}
	return "pane " + e.pane.Target
}

// jump switches the person's client to a pane. From outside tmux it lends the
// terminal to our own attach command, and is back when they detach.
func (u *tui) jump(e entry) {
	if slices.ContainsFunc(panesOf(u.sessions), func(p pane) bool { return p.Self }) {
		u.do("focus", targetArg{e.pane.ID}, "")
		return
	}
	self, err := os.Executable()
	if err != nil {
		u.complain(err)
		return
	}
	var said strings.Builder
	attach := exec.CommandContext(u.ctx, self, append(u.app.opts.args(), "attach", e.pane.ID)...)
	attach.Stdin, attach.Stdout, attach.Stderr = os.Stdin, os.Stdout, &said
	attach.Cancel = func() error { return attach.Process.Signal(syscall.SIGTERM) } // so that tmux restores the terminal
	attach.WaitDelay = time.Second
	u.console.leave()
	err = attach.Run()
	u.console.enter()
	if u.refresh(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		u.complain(errors.New(cmp.Or(strings.TrimPrefix(said.String(), "Error: "), err.Error())))
	}
}
