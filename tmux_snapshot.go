package main

// This file says what a person would see in a pane that its text does not show: the
// selected item of a menu, that they have scrolled away from the end, or why a
// command was not found. It also makes the snapshot that capture-pane replies with.

import (
	"fmt"
	"log"
	"path/filepath"
	"strings"
)

// menuSigns are what tells a menu that is drawn among other output from coloured
// output, such as a test's PASS badge.
type menuSigns struct {
	repainted, redrawn bool // since the cursor, lines that were on the screen have changed their styles, or their text
	caretHidden        bool
	textBelow          bool // there is text below the caret
	afterPrompt        bool // the caret follows what looks like a prompt
	midLine            bool // the caret follows any text
	mode               ttyMode
	shell              bool // an interactive shell is in the foreground
}

func (s menuSigns) isMenu() (menu bool, reason string) {
	switch {
	case s.repainted:
		return true, "only styles changed"
	case s.textBelow:
		return true, "it is drawn below the caret"
	case s.shell && s.midLine, s.mode.relayed && s.afterPrompt:
		return false, "a shell is at its prompt"
	case s.redrawn:
		return true, "it was drawn again in place"
	case s.mode.cooked:
		return false, "the program does not take single keys"
	case s.mode.relayed:
		return s.caretHidden, "behind a relay, only a hidden caret tells"
	}
	return true, "the program takes single keys"
}

// interactiveShell is the command line of a shell that runs no script.
var interactiveShell = lazyRegexp(`^-?(?:ba|da|z|k|fi|a|tc)?sh(?: -(?:[il]+|-[\w-]+))*$`)

// observe adds what the system says of p's terminal and program.
func (s menuSigns) observe(p pane) menuSigns {
	s.mode.cooked = true
	if terminal, err := openTTY(p.tty); err == nil {
		s.mode, _ = terminal.mode()
		terminal.close()
	}
	if s.mode.cooked { // so no shell is at its prompt, and the usual case costs less
		return s
	}
	if argv := foregroundOf(p).argv; len(argv) > 0 {
		argv[0] = filepath.Base(argv[0])
		s.shell = interactiveShell().MatchString(strings.Join(argv, " "))
	}
	return s
}

// selected returns the highlighted text, if v shows a menu or a full-screen program.
// v must come from lookClosely.
func (v *view) selected(p pane, signs menuSigns) string {
	if v.dead() {
		return ""
	}
	byColour := v.caretHidden || signs.repainted // editors show their caret
	if v.fullScreen {
		return describeHighlights(highlights(v.styled, byColour))
	}
	caret := v.caretLine()
	found := inlineHighlights(v.styled, max(0, v.styledAt(caret)), byColour)
	if found == nil {
		return ""
	}
	left, _ := v.aroundCaret()
	signs.caretHidden, signs.textBelow = v.caretHidden, len(withoutBlankTail(v.lines)) > caret+1
	signs.midLine, signs.afterPrompt = left != "", endsInPrompt(left) || ranSomething().MatchString(left)
	menu, reason := signs.observe(p).isMenu()
	log.Printf("pane %s shows a menu: %v, as %s", p.ID, menu, reason)
	if !menu {
		return ""
	}
	return describeHighlights(found)
}

func describeHighlights(found []highlight) string {
	var texts []string
	for _, h := range found {
		texts = append(texts, clipTo(h.text, 200))
	}
	return clipTo(strings.Join(texts, " | "), 600)
}

// commandNotFound is a shell's exit code for that.
const commandNotFound = 127

// note returns what a reader of v's text should also know, or "".
func (v *view) note() string {
	if code := exitCode(v.death); code != nil && *code == commandNotFound {
		return "A command was not found. A pane's command runs without the shell's rc file, so without what that adds to PATH (nvm, pyenv); " +
			"make a pane with no command, and use execute-command there."
	}
	if v.scrolledUp > 0 {
		return fmt.Sprintf("The pane is scrolled up %d lines in copy mode, so the user sees earlier text; capture-pane with lines %d reaches it.",
			v.scrolledUp, v.scrolledUp+v.height)
	}
	return ""
}

// A snapshot is the end of a pane's text, with what the text does not show.
type snapshot struct {
	lines          []string
	selected, note string
}

// defaultLines is how many lines a snapshot has, unless a full-screen program is running.
const defaultLines = 200

// snapshot reads a pane's last n lines. With 0 it reads the screen, and with nil the default.
func (t *tmux) snapshot(paneID string, n *int, colors bool) (snapshot, error) {
	count := defaultLines
	if n != nil {
		count = *n
	}
	if lines, ok, err := t.plainLines(paneID, count, colors); ok || err != nil {
		return snapshot{lines: lines}, err
	}
	v, lines, err := t.tail(paneID, count, colors)
	if err == nil && n == nil && v.fullScreen {
		v, lines, err = t.tail(paneID, 0, colors)
	}
	if err != nil {
		return snapshot{}, err
	}
	s := snapshot{lines: lines, note: v.note()}
	if colors || v.dead() {
		return s, nil
	}
	p := pane{ID: paneID, pid: v.pid, tty: v.tty}
	v, err = t.lookClosely(p, 0)
	if err != nil {
		return snapshot{}, err
	}
	s.selected = v.selected(p, menuSigns{})
	s.lines = withoutSuggestion(lines, v)
	return s, nil
}

// A glance is the least that shows a pane to be plain text and no more.
type glance struct {
	history, caretX, pid int
	tty                  string
	special              bool // it is dead, full-screen or in copy mode, or hides its caret
}

func (g *glance) fields() []field {
	return []field{
		{"history_size", &g.history}, {"cursor_x", &g.caretX}, {"pane_pid", &g.pid}, {"pane_tty", &g.tty},
		{"!=:#{pane_dead}#{alternate_on}#{pane_in_mode}#{cursor_flag},0001", &g.special},
	}
}

// plainLines is lastLines for the usual pane, of which there is nothing more to say. It
// asks tmux as little as it can, since this is the commonest read. For any other pane, ok is false.
func (t *tmux) plainLines(paneID string, n int, colors bool) (lines []string, ok bool, err error) {
	out, err := t.run(textCapture(paneID, n, colors), cmd{"display-message", "-p", "-t", paneID, t.format(new(glance).fields())})
	if err != nil {
		return nil, false, err
	}
	glances := scan[glance](t, out[1])
	if len(glances) != 1 || glances[0].special {
		return nil, false, nil
	}
	g := glances[0]
	lines, enough := lastN(splitCapture(out[0]), n, n >= g.history)
	if !enough || colors || len(lines) == 0 {
		return lines, enough, nil
	}
	if mayEndInSuggestion(lines, g.caretX) {
		return nil, false, nil
	}
	menu, _ := menuSigns{midLine: g.caretX > 0}.observe(pane{pid: g.pid, tty: g.tty}).isMenu()
	return lines, !menu, nil
}

// mayEndInSuggestion reports whether a pane's lines can have text after the caret, which is in column caretX.
func mayEndInSuggestion(lines []string, caretX int) bool {
	if len(lines) == 0 || caretX == 0 {
		return false
	}
	return textWidth(lines[len(lines)-1]) > caretX
}

// withoutSuggestion returns lines as v, a closer look, has them. If the pane has
// changed in between, they stay as they are.
func withoutSuggestion(lines []string, v *view) []string {
	var shown []string
	for _, l := range v.styled {
		shown = append(shown, l.String())
	}
	shown, typed := splitCapture(strings.Join(shown, "\n")), v.screen()
	first := len(lines) - len(shown) // where the screen begins in lines, which may be before they do
	for i := v.caretLine(); i < len(shown); i++ {
		at := first + i
		if at < 0 || !strings.HasSuffix(lines[at], shown[i]) {
			continue
		}
		lines[at] = strings.TrimSuffix(lines[at], shown[i])
		if i < len(typed) {
			lines[at] += typed[i].text
		}
	}
	for len(lines) > 0 && lines[len(lines)-1] == "" {
		lines = lines[:len(lines)-1]
	}
	return lines
}
