package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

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
	at, want, began := t.at, squash(line), time.Now()
	return t.await(echoLimit, func(now prompt) bool {
		text := squash(now.view.textToCaret() + now.right)
		text = text[max(0, len(text)-len(want)-now.view.width):]
		if strings.Contains(text, want) {
			before, _, _ := strings.Cut(text, want)
			return !strings.ContainsAny(tail(before, 1), "li") || tail(before, 1) == tail(squash(at.left), 1)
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
	at := strings.LastIndex(string(text), squash(stub)[:7])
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
