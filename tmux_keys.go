package main

// This file sends bytes to a pane, and knows which bytes each named key sends. It
// pastes them from a buffer, and never uses send-keys, which copy mode would swallow
// and synchronize-panes would repeat in other panes.

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// paste writes data to the terminal of p.
func (t *tmux) paste(p pane, data string) error {
	if data == "" {
		return nil
	}
	_, err := t.pasteIf(p, data, pasteTerms{})
	return err
}

// pasteTerms are what tmux checks and does in the same step as a paste, so that
// no key and no output can come in between.
type pasteTerms struct {
	condition string // a format that must be true of the pane, if any
	after     []cmd  // run only if the paste is

	// first runs before the condition is checked, since the person's hooks may follow it.
	// If its own condition is false, nothing runs.
	first     cmd
	firstIf   string
	bracketed bool // it is marked as a paste, if the program has asked for that
}

// pasteIf writes data, which must not be empty, to the terminal of p if terms.condition
// is true there. It reports whether it did.
func (t *tmux) pasteIf(p pane, data string, terms pasteTerms) (sent bool, err error) {
	buffer := "tmux-mcp-" + randomID(8)
	fill := cmd{"set-buffer", "-b", buffer, "--", data}
	if len(data) > longestArgument || strings.Contains(data, "\x00") {
		dir, err := t.dir.path()
		if err != nil {
			return false, err
		}
		file := filepath.Join(dir, buffer)
		defer os.Remove(file)
		if err := os.WriteFile(file, []byte(data), 0o600); err != nil {
			return false, err
		}
		fill = cmd{"load-buffer", "-b", buffer, literal(file)}
	}
	paste := cmd{"paste-buffer", "-d", "-r", "-b", buffer, "-t", p.ID}
	if t.version.Load() >= 307 {
		paste = append(paste, "-S") // or control characters would be escaped
	}
	if terms.bracketed {
		paste = append(paste, "-p")
	}
	// Pasting into a dead pane crashes tmux before 3.4, so tmux itself must check.
	closed := "#{||:#{pane_input_off}," + p.goneFormat() + "}"
	// withheld is 1 if the pane is closed or the condition is false. giveUp then prints which.
	withheld := func(condition string) string {
		return fmt.Sprintf("#{?%s,1,#{?%s,0,1}}", closed, cmp.Or(condition, "#{l:1}"))
	}
	giveUp := encode(cmd{"delete-buffer", "-b", buffer}, cmd{"display-message", "-p", "-t", p.ID, "held:" + closed})
	send := cmd{"if-shell", "-F", "-t", p.ID, withheld(terms.condition), giveUp, encode(slices.Concat([]cmd{paste}, terms.after)...)}
	if terms.first != nil {
		send = cmd{"if-shell", "-F", "-t", p.ID, withheld(terms.firstIf), giveUp, encode(terms.first, send)}
	}
	exists := cmd{"has-session", "-t", p.ID} // fails if the pane has gone, before there is a buffer to leave behind
	out, err := t.run(exists, fill, send)
	if err != nil {
		return false, err
	}
	if strings.Contains(out[2], "held:1") {
		return false, fmt.Errorf("pane %s takes no input: its program has ended, or its input is off (select-pane -e turns it on)", p.ID)
	}
	return !strings.Contains(out[2], "held:0"), nil
}

// longestArgument is the most data that goes in a script, since tmux logs every argument.
const longestArgument = 32 << 10

// goneFormat is true in a pane that no longer runs the program that p ran.
func (p *pane) goneFormat() string {
	return fmt.Sprintf("#{||:#{pane_dead},#{!=:#{pane_pid},%d}}", p.pid)
}

const (
	pasteStart = "\x1b[200~"
	pasteEnd   = "\x1b[201~"
	keyNames   = "Enter, Escape, Tab, BTab, Space, BSpace, Up, Down, Left, Right, Home, End, PageUp, PageDown, Insert, Delete, F1 to F12, or one character, after any of C-, M- and S-"
)

// A namedKey is a key's name, and the bytes that it sends.
type namedKey struct{ name, sends string }

// namedKeys gives what each key sends, as tmux would send it. keyNames lists them
// for errors, and the TUI reads its keyboard by them.
var namedKeys = []namedKey{
	{"Enter", "\r"}, {"Escape", "\x1b"}, {"Tab", "\t"}, {"BTab", "\x1b[Z"}, {"Space", " "}, {"BSpace", "\x7f"},
	{"Up", "\x1b[A"}, {"Down", "\x1b[B"}, {"Right", "\x1b[C"}, {"Left", "\x1b[D"},
	{"Home", "\x1b[1~"}, {"End", "\x1b[4~"}, {"Insert", "\x1b[2~"}, {"IC", "\x1b[2~"}, {"Delete", "\x1b[3~"}, {"DC", "\x1b[3~"},
	{"PageUp", "\x1b[5~"}, {"PgUp", "\x1b[5~"}, {"PPage", "\x1b[5~"}, {"PageDown", "\x1b[6~"}, {"PgDn", "\x1b[6~"}, {"NPage", "\x1b[6~"},
	{"F1", "\x1bOP"}, {"F2", "\x1bOQ"}, {"F3", "\x1bOR"}, {"F4", "\x1bOS"}, {"F5", "\x1b[15~"}, {"F6", "\x1b[17~"},
	{"F7", "\x1b[18~"}, {"F8", "\x1b[19~"}, {"F9", "\x1b[20~"}, {"F10", "\x1b[21~"}, {"F11", "\x1b[23~"}, {"F12", "\x1b[24~"},
	{"KPEnter", "\r"},
}

// Modifiers, as the bits that xterm gives them.
const (
	shiftKey = 1 << iota
	metaKey
	controlKey
)

// keyModes are the choices of a pane's program that change what keys send.
type keyModes struct {
	appCursor bool   // cursor keys are in application mode
	extended  string // "xterm" or "csi-u" if it takes extended keys, which tmux reports from 3.5 on
}

// A key is what a name says: the bytes of the plain key, and the modifiers held with it.
type key struct {
	plain string
	mods  int
}

// isKeyName reports whether text names a key in the usual letter case, so that a
// word such as "end" stays text.
func isKeyName(text string) bool {
	_, ok := parseKeyName(text, func(a, b string) bool { return a == b })
	return ok && !strings.HasPrefix(text, "^")
}

// keyNamed reads a key's name, in any letter case.
func keyNamed(name string) (key, error) {
	k, ok := parseKeyName(name, strings.EqualFold)
	if !ok {
		return k, usagef("unknown key %s, so nothing was sent. Keys are %s (as in C-c); other text goes in text", quoted(name), keyNames)
	}
	return k, nil
}

func parseKeyName(name string, same func(a, b string) bool) (k key, ok bool) {
	if len(name) == 2 && name[0] == '^' {
		name = "C-" + name[1:]
	}
	for len(name) > 2 && name[1] == '-' {
		switch {
		case same(name[:1], "S"):
			k.mods |= shiftKey
		case same(name[:1], "M"):
			k.mods |= metaKey
		case same(name[:1], "C"):
			k.mods |= controlKey
		default:
			return k, false
		}
		name = name[2:]
	}
	if r, size := utf8.DecodeRuneInString(name); size == len(name) && r != utf8.RuneError {
		k.plain = name
	}
	for _, named := range namedKeys {
		if same(named.name, name) {
			k.plain = named.sends
		}
	}
	return k, k.plain != ""
}

// keyBytes returns what a key sends. It is an error if the program would get another key.
func keyBytes(name string, modes keyModes) (string, error) {
	k, err := keyNamed(name)
	if err != nil {
		return "", err
	}
	if k.plain == "\t" && k.mods&shiftKey != 0 {
		k = key{"\x1b[Z", k.mods &^ shiftKey}
	}
	if len(k.plain) > 2 && k.plain[0] == '\x1b' {
		return modifySequence(k.plain, k.mods, modes.appCursor), nil
	}
	if sent, ok := modifyCharacter(k.plain, k.mods); ok {
		return sent, nil
	}
	code, _ := utf8.DecodeRuneInString(k.plain)
	switch modes.extended {
	case "xterm":
		return fmt.Sprintf("\x1b[27;%d;%d~", k.mods+1, code), nil
	case "csi-u":
		return fmt.Sprintf("\x1b[%d;%du", code, k.mods+1), nil
	}
	return "", fmt.Errorf("%s would arrive as another key, so nothing was sent: it needs a program that takes extended keys, "+
		"and tmux 3.5 or later with extended-keys on. For a new line in a prompt, try M-Enter or C-j", quoted(name))
}

// modifySequence returns what xterm sends, with modifiers, for a key whose plain form is an escape sequence.
func modifySequence(sent string, mods int, appCursor bool) string {
	number, final := sent[2:len(sent)-1], sent[len(sent)-1]
	isArrow := 'A' <= final && final <= 'D'
	switch {
	case mods == 0 && appCursor && isArrow:
		return "\x1bO" + string(final)
	case mods == 0:
		return sent
	case number == "1": // Home
		final = 'H'
	case number == "4": // End
		final = 'F'
	}
	if final != '~' {
		number = "1"
	}
	return fmt.Sprintf("\x1b[%s;%d%c", number, mods+1, final)
}

// modifyCharacter returns what a plain terminal sends for a character with modifiers,
// or false if a plain terminal has no way to send those modifiers.
func modifyCharacter(sent string, mods int) (string, bool) {
	r, _ := utf8.DecodeRuneInString(sent)
	if mods&shiftKey != 0 {
		if !unicode.IsLetter(r) || mods&controlKey != 0 {
			return "", false
		}
		sent = strings.ToUpper(sent)
	}
	if mods&controlKey != 0 {
		switch c := unicode.ToUpper(rune(sent[0])); {
		case c == ' ' || '@' <= c && c <= '_':
			sent = string(c & 0x1f)
		case c == '?':
			sent = "\x7f"
		case c == '/' || c == '-':
			sent = "\x1f"
		case c == '\x7f':
			sent = "\b"
		default:
			return "", false
		}
	}
	if mods&metaKey != 0 {
		sent = "\x1b" + sent
	}
	return sent, true
}
