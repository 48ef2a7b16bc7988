package main

import (
	"cmp"
	"context"
	"errors"
	"os"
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
func (t typist) begin(command, dir string, keyboard *turn) (err error) {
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
func (t typist) takePrompt(keyboard *turn) (_ *turn, err error) {
	for ; ; keyboard = nil {
		if keyboard == nil {
			keyboard = t.turns.join("keys" + t.pane.ID)
		}
		if err := keyboard.wait(t.ctx); err != nil {
			return keyboard, err
		}
		sleep(t.ctx, settleTime-time.Since(t.recall(t.pane).typed)) // for the shell to act on keys just sent
		if t.at, err = t.awaitPrompt(t.ctx, t.pane, t.tty, keyboard.leave); err != nil || keyboard.isHeld() {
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
			squash(now.left+now.right) != squash(at.left+at.right) && strings.Contains(now.left+now.right, letter)
	}
	empty := func(now prompt) bool {
		// If other output has moved the caret to the margin, zsh's step back does not show, but what it stepped over does.
		return typed(now) && (at.left != "" || now.right == "") && now.view.caretX%at.view.width == (at.view.caretX+1)%at.view.width &&
			strings.HasSuffix(squash(now.view.textToCaret()), squash(tail(at.left, 4)+letter))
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
