package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"
)

// Keys, as a terminal sends them.
const (
	keyLeft  = "\x1b[D"
	keyRight = "\x1b[C"
	keyHome  = "\x1b[H"
	keyEnd   = "\x1b[F"
)

// echoLimit is how long a shell may take to answer a key.
const echoLimit = 5 * time.Second

// A typist gets one command started at a pane's prompt.
type typist struct {
	*tracker
	*job
	ctx context.Context // when it ends, the command must not start any more
}

// errMoved says that the prompt changed by itself, so a probe proved nothing.
var errMoved = errors.New("the prompt keeps changing, so the command was not run; try again")

// begin returns once the command has started. If it fails, the command never
// will, and the prompt is as it was. keyboard is as for launch.
func (t typist) begin(command, dir string, keyboard *ticket) (err error) {
	defer func() { keyboard.leave() }()
	for tries := 0; tries == 0 || err == errMoved && tries < 5; tries++ {
		if keyboard, err = t.takePrompt(keyboard); err != nil {
			return err
		}
		if dir != "" && t.at.shell == unknown {
			return t.at.refusal(t.pane, "is logged in elsewhere", "Give its paneId to run a command there")
		}
		if t.tap == nil { // early, so that its processes start while we type
			if t.tap, t.marks, err = t.tmux.openTap(t.pane, t.id); err != nil {
				t.tap = nil
				return err
			}
		}
		t.typing.RLock()
		var first string
		if first, err = t.clearWay(); err == nil {
			err = t.handOver(first, command, dir)
		}
		t.typing.RUnlock()
	}
	return err
}

// takePrompt waits for the pane's keyboard and its prompt. If the prompt is slow to
// come, it lets keys pass meanwhile, since they may be what it is waiting for.
func (t typist) takePrompt(keyboard *ticket) (_ *ticket, err error) {
	for ; ; keyboard = nil {
		if keyboard == nil {
			keyboard = t.queues.join("keys" + t.pane.ID)
		}
		if err := keyboard.wait(t.ctx); err != nil {
			return keyboard, err
		}
		sleep(t.ctx, settleTime-time.Since(t.recall(t.pane).typed)) // for the shell to act on keys just sent
		if t.at, err = t.awaitPrompt(t.ctx, t.pane, t.tty, keyboard.leave); err != nil || keyboard.isFirst() {
			return keyboard, err
		}
	}
}

func (t typist) send(keys string) error { return t.tmux.paste(t.pane, keys) }

// await looks at the pane until ok is satisfied or limit has passed. It does not
// heed t.ctx, because text is at the prompt that must be seen to be taken back.
func (t typist) await(limit time.Duration, ok func(prompt) bool) (now prompt, satisfied bool, err error) {
	satisfied, err = poll(context.Background(), limit, func() (bool, error) {
		err := now.read(t.tmux, t.pane)
		return err == nil && ok(now), err
	})
	return now, satisfied, err
}

// clearWay makes sure that the line is empty, and returns the keys to send before the stub.
func (t typist) clearWay() (first string, err error) {
	at, known := t.at, t.recall(t.pane)
	stale := stub(at.shell, t.marks)
	switch {
	case at.endsInStub(stale): // a process of ours was killed just before its Enter
		t.send(strings.Repeat(at.erase, len(stale)))
		_, _, err := t.await(echoLimit, func(now prompt) bool { return !strings.Contains(now.left, "eval") })
		return "", cmp.Or(err, errMoved)
	case at.showsText(known) || at.continuing(known.prompt) || t.kernelHoldsText():
		return "", t.halfTyped()
	case at.left == "" || at.left != known.prompt:
		return at.erase, t.probe()
	}
	// The prompt is one that was found empty. These keys cancel out, or leave vi's command mode.
	return "l" + at.erase + "i" + at.erase, nil
}

func (t typist) halfTyped() error {
	return t.at.refusal(t.pane, "has text typed at its prompt", "The text is still there: finish it or clear it (send-keys C-c), or use another pane")
}

// kernelHoldsText reports whether a shell with no line editor has text in its line. If
// that was typed while a command ran, it is not after the prompt, and may not show at all.
func (t typist) kernelHoldsText() bool {
	if mode, _ := t.tty.mode(); !mode.reprints || t.marks.onScreen {
		return false
	}
	screen, err := os.OpenFile(t.pane.tty, os.O_WRONLY|syscall.O_NOCTTY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer screen.Close()
	// The kernel's answer falls in an escape sequence, so only the tap sees it.
	hide := "\x1b]" + markCode + "L"
	screen.WriteString(hide)
	t.send("\x12l" + t.at.erase)
	deadline := time.Now().Add(echoLimit)
	echo, _ := t.tap.until(mark{hide, "l\b"}, deadline, nil)
	screen.WriteString("\a")
	since, _ := t.tap.until(mark{"", "\a"}, deadline, nil)
	text := echo[strings.LastIndex(echo, "\n")+1:] + strings.TrimPrefix(since, " \b")
	if !strings.HasSuffix(t.at.left, text) {
		screen.WriteString(text) // as a line editor would show it
	}
	return text != ""
}

// probe finds out whether the line is empty, since a prompt can look like anything.
// It steps back and types l: only on an empty line does the caret end up one cell
// on. Then the l is still there; otherwise the line is put back as it was.
func (t typist) probe() error {
	at, p := t.at, t.pane
	// Each of these is silent in its shell. l is harmless in vi's command mode.
	back, letter, forth := keyLeft, "l", keyRight
	switch last, _ := utf8.DecodeLastRuneInString(at.left); {
	case at.cooked:
		if back, forth = at.erase, string(last); last == 'l' {
			letter = "h"
		}
	case at.shell == bash:
		back, forth = keyHome, keyEnd
	}
	typed := func(now prompt) bool {
		return strings.Count(now.view.textToCaret()+now.right, letter) != strings.Count(at.view.textToCaret()+at.right, letter) ||
			withoutSpaces(now.left+now.right) != withoutSpaces(at.left+at.right) && strings.Contains(now.left+now.right, letter)
	}
	empty := func(now prompt) bool {
		// If other output has moved the caret to the margin, zsh's step back does not show, but what it stepped over does.
		return typed(now) && (at.left != "" || now.right == "") && now.view.caretX%at.view.width == (at.view.caretX+1)%at.view.width &&
			strings.HasSuffix(withoutSpaces(now.view.textToCaret()), withoutSpaces(tail(at.left, 4)+letter))
	}
	if err := t.send(back + letter); err != nil {
		return err
	}
	now, answered, err := t.await(300*time.Millisecond, typed)
	if err == nil && !answered {
		if !at.cooked {
			// vi's command mode. If the shell is only slow, these keys cancel out.
			t.send(at.erase + "i" + at.erase + back + letter)
		}
		now, answered, err = t.await(echoLimit, typed)
	}
	if err == nil && answered && !empty(now) {
		now, _, err = t.await(100*time.Millisecond, empty) // it may be redrawing still
	}
	switch {
	case err != nil:
		return err
	case empty(now):
		t.remember(p, func(m *paneMemory) { m.prompt = at.left })
		return nil
	case !answered:
		t.send(at.erase)
		return at.refusal(p, "does not answer keys as a shell prompt does", "Use send-keys to type into it")
	case strings.HasSuffix(now.left, "^[[D"+letter): // a far shell with no line editor
		if err := t.takeBack(strings.Repeat(at.erase, len(keyLeft+letter))); err != nil {
			return err
		}
		t.at.cooked = true
		return t.probe()
	}
	return cmp.Or(t.takeBack(at.erase+forth), t.halfTyped())
}

// takeBack sends keys that undo ours, and waits for the line to be as it was.
func (t typist) takeBack(keys string) error {
	if err := t.send(keys); err != nil {
		return err
	}
	if _, same, err := t.await(time.Second, func(now prompt) bool { return now.left == t.at.left }); !same {
		return cmp.Or(err, errMoved)
	}
	return nil
}

// Once the line is known to be empty: the stub, Enter, and the script. Someone may
// type between any two of these, and then the command gives way to their keys.

// typeStub types first and then line, and takes that back unless it is safe to enter.
func (t typist) typeStub(first, line string) error {
	at, p, keys := t.at, t.pane, line
	if at.shell == zsh || at.shell == fish { // as a paste, widgets and abbreviations leave it alone
		keys = " " + pasteStart + line[1:] + pasteEnd
	}
	if err := t.send(first + keys); err != nil {
		return err
	}
	now, echoed, err := t.awaitEcho(line)
	var forth string
	switch {
	case err != nil:
	case !at.cooked && at.shell != bash && now.endsInStub(line) && at.lacksAhead(now.right):
		// The probe stepped back over a key that had yet to show, and so took their text for the prompt.
		t.remember(p, func(m *paneMemory) { m.prompt = "" })
		err, forth = errMoved, keyRight
	case t.overtaken(now, line):
		err = errMoved
	case !echoed:
		err = now.refusal(p, "did not echo what was typed, as a shell prompt would", "Use send-keys to type into it")
	}
	if err = cmp.Or(err, t.ctx.Err()); err != nil {
		if mode, _ := t.tty.mode(); mode.cooked { // a paste's brackets are text to the kernel
			line = keys
		}
		t.takeBack(strings.Repeat(at.erase, len(line)) + forth)
		return err
	}
	return nil
}

// handOver types first and the stub, and feeds that the command.
func (t typist) handOver(first, command, dir string) error {
	at, p := t.at, t.pane
	line := stub(at.shell, t.marks)
	if err := t.typeStub(first, line); err != nil {
		return err
	}
	if err := t.send("\r"); err != nil {
		return err
	}
	value, err := t.awaitMark(t.marks.ready(), tmuxTimeout)
	if err == errStubEnded {
		return t.notTaken()
	}
	now, _, lookErr := t.await(0, func(prompt) bool { return true })
	if lookErr != nil {
		return lookErr
	}
	up, col := now.view.stubPlace(line, at.view.caretX)
	if err != nil {
		t.send("\n") // all that the stub waits for
		return now.refusal(p, "did not answer as a shell does, though a line was entered there", "Use send-keys to type into it")
	}
	if t.ctx.Err() != nil {
		t.send(dismissStub(up))
		return t.ctx.Err()
	}
	if now.hasTextAfterStub(at, line) && !t.recall(p).decorated {
		return t.deliver(reportExtraText(t.marks, up), nil)
	}

	l := script{shell: at.shell, marks: t.marks, command: command, dir: dir, up: up, col: col, when: time.Now().Unix() - 1}
	l.previous, _ = strconv.Atoi(value)
	if at.shell == unknown {
		l.previous = t.recall(p).status
		if l.shell = cmp.Or(shellNamed(value), posix); value == "" {
			l.shell = fish
		}
	}
	t.leaves = leavesShell(command, l.previous)
	l.leaves = t.leaves != nil
	if l.contain = !l.leaves && couldEndShell(command, l.shell); l.contain && (l.shell != fish || l.execs()) {
		t.note = noteSubshell
	}
	l.calls = invocations(command, l.shell)
	l.words, l.hidden = possibleFunctions(l.calls)
	l.lean = (at.shell == bash || at.shell == zsh) && !l.hidden && !l.contain && !l.leaves && !t.marks.onScreen && len(command) < 10_000
	return t.deliver(l.payload(), func() string { l.lean = false; return l.payload() })
}

// overtaken reports whether someone's keys came between our look at the prompt and
// the stub. Enter would then run their text, or go to the program that they started.
func (t typist) overtaken(now prompt, stub string) bool {
	root, _ := processInfo(t.pane.pid)
	return root.foreground != t.at.pid || now.hasTextBeforeStub(t.at.left, stub)
}

// deliver sends a payload, and then guarded's if the shell asks for that. The command
// will start, so the call must not return before it has.
func (t typist) deliver(payload string, guarded func() string) error {
	if err := t.send(payload); err != nil {
		return err
	}
	value, err := t.awaitMark(t.marks.start(), tmuxTimeout+time.Duration(len(payload))*20*time.Microsecond)
	theirs, gaveWay := strings.CutPrefix(value, refusedScript)
	switch {
	case err == errStubEnded:
	case err != nil:
		t.send("\x03")
	case gaveWay:
		t.remember(t.pane, func(m *paneMemory) { m.decorated = m.decorated || theirs == "" })
		return cmp.Or(t.send(theirs), errMoved)
	case value == wantsGuard:
		return t.deliver(guarded(), nil)
	case value == "":
		return nil
	}
	return t.notTaken()
}

func (t typist) notTaken() error {
	return fmt.Errorf("the shell in pane %s did not take the command, perhaps because someone typed meanwhile; look with capture-pane before trying again", t.pane.ID)
}

var errStubEnded = errors.New("the shell is back at its prompt")

// awaitMark waits for a mark, but not on a shell that has left the stub, as after someone's Enter or Ctrl-C.
func (t typist) awaitMark(m mark, limit time.Duration) (value string, err error) {
	for began, atPrompt := time.Now(), false; ; {
		value, err = t.tap.until(m, time.Now().Add(inputDelay), nil)
		if !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(began) > limit {
			return value, err
		}
		if atPrompt { // and a whole read since has not found the mark
			return "", errStubEnded
		}
		now, _ := t.inspect(t.pane, t.tty, false)
		// A mark on the screen may have been cleared, and takes longer to make up.
		atPrompt = !t.marks.onScreen && now.ready && now.left != "" && !t.tty.hasInput() && !now.endsInStub(stub(t.at.shell, t.marks))
	}
}

// awaitEcho waits for line to show at the prompt, with none of our letters left before it.
func (t typist) awaitEcho(line string) (now prompt, echoed bool, err error) {
	at, want, began := t.at, withoutSpaces(line), time.Now()
	return t.await(echoLimit, func(now prompt) bool {
		text := withoutSpaces(now.view.textToCaret() + now.right)
		text = text[max(0, len(text)-len(want)-now.view.width):]
		if strings.Contains(text, want) {
			before, _, _ := strings.Cut(text, want)
			return !strings.ContainsAny(tail(before, 1), "li") || tail(before, 1) == tail(withoutSpaces(at.left), 1)
		}
		// A line editor garbles a long line in a tiny pane, or after output that left its line unfinished.
		pieces := 0
		for piece := range slices.Chunk([]byte(want), 5) {
			pieces += min(1, strings.Count(text, string(piece)))
		}
		return pieces >= 3 && time.Since(began) > 100*time.Millisecond
	})
}

// stubPlace finds where the stub begins: how many rows above the caret, and in
// which column. The prompt may have been redrawn since the caret stood in column
// was. If the stub is not to be seen, up is 0.
func (v *view) stubPlace(stub string, was int) (up, col int) {
	var text []byte
	var cells []int // of each byte, counted from the top of the history
	i := v.caretLine()
	for _, l := range v.lines[max(0, i-promptDepth) : i+1] {
		cell := 0
		for _, r := range l.text {
			if r != ' ' {
				text, cells = append(text, byte(min(r, utf8.RuneSelf))), append(cells, l.row*v.width+cell)
			}
			cell = advance(cell, r, v.width)
		}
	}
	at := strings.LastIndex(string(text), withoutSpaces(stub)[:7])
	if at < 0 {
		return 0, 0
	}
	row, col := cells[at]/v.width, max(0, cells[at]%v.width-1)
	if row < v.history {
		return v.caretY, 0
	}
	if col-was < 3 && was-col < 3 { // tmux may measure a prompt's symbols otherwise than we do
		col = was
	}
	return v.history + v.caretY - row, col
}
