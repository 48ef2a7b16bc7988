package main

// This file types a caller's text and keys into whatever a pane runs. It looks first,
// refuses what would arrive cut short or as something else, and sends the rest with
// the pauses that programs need. It returns a wait that knows the echo to expect.

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const (
	// enterPause comes between text and keys. Without it, some programs take Enter for part of a paste.
	enterPause = 5 * time.Millisecond
	// escapePause follows Escape. Without it, a program takes Escape for the start of the next key.
	escapePause = 60 * time.Millisecond
	// startTime is how long a new pane's program may take to set up its terminal. After it, keys go as they are.
	startTime = time.Second
)

// An input is what a caller wants typed: text, and then named keys.
type input struct {
	text  string
	keys  []string
	paste *bool // whether the text goes as a bracketed paste; nil leaves it to pasteByDefault
}

// check refuses an input that no pane could take.
func (in input) check() error {
	if in.text == "" && len(in.keys) == 0 {
		return usagef("there is nothing to send; give text, keys or enter")
	}
	if in.paste != nil && *in.paste && strings.Contains(in.text, pasteEnd) {
		return usagef("text holds the sequence that ends a paste, so the rest would be taken for keys; remove it, or set paste to false")
	}
	for _, name := range in.keys {
		if _, err := keyNamed(name); err != nil {
			return err
		}
	}
	return nil
}

// pasteByDefault reports whether text is indented lines, to which a REPL that is
// typed into would add indentation of its own.
func pasteByDefault(text string) bool {
	isKey := func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }
	indented := strings.Contains(text, "\n ") || strings.Contains(text, "\n\t")
	return indented && !strings.ContainsFunc(text, isKey)
}

// A keystroke is bytes to write after a pause.
type keystroke struct {
	pause  time.Duration
	data   string
	pasted bool
}

// keystrokes returns what to send for in, to a program with these modes.
func (in input) keystrokes(modes keyModes, fullScreen bool) ([]keystroke, error) {
	text := keystroke{data: in.text, pasted: !fullScreen && pasteByDefault(in.text)}
	if in.paste != nil {
		text.pasted = *in.paste
	}
	pastedUnasked := text.pasted && in.paste == nil
	body, endsInNewline := strings.CutSuffix(in.text, "\n")
	if endsInNewline && pastedUnasked && len(in.keys) == 0 {
		// The caller means the last newline to enter the text, which in a paste it would not.
		return []keystroke{{data: body, pasted: true}, {pause: enterPause, data: "\n"}}, nil
	}
	var strokes []keystroke
	var next keystroke
	if in.text != "" {
		strokes, next.pause = append(strokes, text), enterPause
	}
	var run strings.Builder
	for i, name := range in.keys {
		data, err := keyBytes(name, modes)
		if err != nil {
			return nil, err
		}
		run.WriteString(data)
		if data == "\x1b" || i == len(in.keys)-1 {
			next.data = run.String()
			strokes, next = append(strokes, next), keystroke{pause: escapePause}
			run.Reset()
		}
	}
	return strokes, nil
}

func joinStrokes(strokes []keystroke) string {
	var b strings.Builder
	for _, s := range strokes {
		b.WriteString(s.data)
	}
	return b.String()
}

// editsAndEnters reports whether a key such as Up or Tab comes before the first Enter.
func editsAndEnters(keys string) bool {
	end := strings.IndexAny(keys, "\r\n")
	return end > 0 && strings.ContainsFunc(keys[:end], unicode.IsControl)
}

// A keyState is what tmux knows that bears on typing into a pane.
type keyState struct {
	keyModes
	unfinished string // the value of unfinishedOption
}

func (s *keyState) fields() []field {
	return []field{
		{"keypad_cursor_flag", &s.appCursor}, {"?#{m:Ext*,#{pane_key_mode}},#{extended-keys-format},", &s.extended},
		{unfinishedOption, &s.unfinished},
	}
}

// typeInto types in into p, and returns a wait for the response. It calls prepare
// before each write. The caller must hold the pane's keyboard.
func (t *tmux) typeInto(ctx context.Context, p pane, in input, prepare func(keys string), progress func(string)) (*wait, error) {
	mode := t.awaitProgram(ctx, p)
	state, err := display[keyState](t, p.ID)
	if err != nil {
		return nil, err
	}
	w, err := t.newWait(p, "", progress)
	if err != nil {
		return nil, err
	}
	strokes, err := in.keystrokes(state.keyModes, w.view.fullScreen)
	if err != nil {
		return nil, err
	}
	w.keys, w.screenOnly = joinStrokes(strokes), false
	left, _ := w.view.aroundCaret()
	if err := t.countCookedLine(p, mode, state.unfinished, left, w.keys); err != nil {
		return nil, err
	}
	atPrompt := !w.view.fullScreen && (endsInPrompt(left) || ranSomething().MatchString(left))
	if isPassword := mode.cooked && !mode.echo; !isPassword {
		w.echo = newEcho(in.text)
		w.echo.at, w.echo.anywhere = withoutSpaces(left), w.view.fullScreen
		w.echo.edited = atPrompt && !mode.cooked && editsAndEnters(w.keys)
	}
	textThenEnter := len(strokes) == 2 && strokes[1].data == "\r"
	entersCommand := atPrompt && len(w.echo.typed) == 1 && textThenEnter
	for i, s := range strokes {
		if err := sleep(ctx, s.pause); err != nil {
			return nil, err
		}
		prepare(s.data)
		if entersCommand && i == 1 {
			w.awaitEcho(ctx)
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if err := t.send(p, s, mode); err != nil {
			return nil, err
		}
	}
	w.clock.noteChange() // the response has yet to come, however long ago the echo did
	return w, nil
}

// awaitEcho sees a command's echo before its Enter is sent, so that a command which
// clears the screen and draws the same again still counts as a change.
func (w *wait) awaitEcho(ctx context.Context) {
	w.entered, _ = poll(ctx, settleTime, func() (bool, error) {
		err := w.next()
		return w.changed, err
	})
}

// send writes one keystroke.
func (t *tmux) send(p pane, s keystroke, mode ttyMode) error {
	terms := pasteTerms{bracketed: s.pasted}
	if s.pasted && !mode.cooked { // only a line editor needs the brackets, which tmux drops in copy mode
		terms.condition = "#{?pane_in_mode,0,1}"
	}
	sent, err := t.pasteIf(p, s.data, terms)
	if err == nil && !sent {
		return fmt.Errorf("pane %s is in copy mode, where tmux cannot tell whether its program takes pastes, so nothing was sent; "+
			"try again once the user has left it, or set paste to false to type the text", p.ID)
	}
	return err
}

// awaitProgram gives a brand-new pane a moment to start its program, and returns
// the mode of its terminal.
func (t *tmux) awaitProgram(ctx context.Context, p pane) (mode ttyMode) {
	terminal, err := openTTY(p.tty)
	if err != nil {
		return mode // tmux can still type there
	}
	defer terminal.close()
	poll(ctx, startTime-terminal.age(p.pid), func() (bool, error) {
		mode, _ = terminal.mode()
		reader, _ := terminal.hasReader()
		if !mode.cooked || reader || terminal.age(p.pid) > startTime {
			return true, nil
		}
		v, _, err := t.capture(p.ID)
		hasPrinted := err == nil && v.caretX+v.caretY+v.history > 0
		return hasPrinted, err
	})
	return mode
}

// Where the kernel edits the line, it silently drops what is typed past a limit, and
// does not say how much it holds. The screen shows that, unless echo is off or has yet
// to come. So while we have left a long line unfinished, this option of the pane
// holds the pid of the program that is reading it, and its length.
const (
	unfinishedOption = "@tmux-mcp-unfinished"
	longLine         = 256
)

// countCookedLine refuses keys that would take a line past the terminal's limit, and
// otherwise records how long they leave it. left is what the screen shows of the line.
func (t *tmux) countCookedLine(p pane, mode ttyMode, recorded, left, keys string) error {
	var reader, length int
	if mode.cooked {
		reader = foregroundOf(p).pid
		if count, same := strings.CutPrefix(recorded, strconv.Itoa(reader)+" "); same {
			length, _ = strconv.Atoi(count)
		}
		shown := length
		if mode.echo {
			shown = max(length, len(left))
		}
		if _, fits := cookedLength(shown, keys); !fits {
			return fmt.Errorf("the program in pane %s reads whole lines, which the terminal limits to %d bytes, and up to %d are typed already, "+
				"so nothing was sent; send shorter lines, or first Enter or C-u", p.ID, maxCookedLine, shown)
		}
		length, _ = cookedLength(length, keys)
	}
	var err error
	if length >= longLine {
		_, err = t.run(cmd{"set-option", "-p", "-t", p.ID, unfinishedOption, fmt.Sprint(reader, length)})
	} else if recorded != "" {
		_, err = t.run(cmd{"set-option", "-pu", "-t", p.ID, unfinishedOption})
	}
	return err
}

// cookedLength returns how long a line of length bytes is after keys, and whether all of them fit.
func cookedLength(length int, keys string) (after int, fits bool) {
	for _, c := range []byte(keys) {
		switch c {
		case '\r', '\n', 'C' & 0x1f, 'D' & 0x1f, 'U' & 0x1f, 'Z' & 0x1f, '\\' & 0x1f: // these send or discard the line
			length = 0
		case 0x7f:
			length = max(0, length-1)
		default:
			length++
			if length > maxCookedLine {
				return length, false
			}
		}
	}
	return length, true
}
