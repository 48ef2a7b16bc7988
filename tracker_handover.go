package main

// The handover gets one command started at a pane's prompt.
//
// With the helper, it is one key. Without, the line is first found to be empty
// (tracker_probe.go), and then one line is entered: the one that loads the helper,
// or the stub (tracker_stub.go).
//
// Every write of ours is whole in itself, and goes only if no key of the person's has
// come since we looked. When one has, we wait for them and begin again.

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"syscall"
	"time"
)

const (
	// echoLimit is how long a shell may take to answer a key. After that, the pane is refused.
	echoLimit = 5 * time.Second
	// answerLimit is how long the helper may take over a key that it has read. After that, the request is withdrawn.
	answerLimit = 2 * time.Second
	// answerCheck is how often we look for the helper's answer. Only a refusal is delayed by it.
	answerCheck = 10 * time.Millisecond
	// mostAttempts is how many times a handover begins again for a reason other than the person's keys.
	mostAttempts = 20
)

// A handover is one call's attempts to start its job.
type handover struct {
	*tracker
	job      *job
	ctx      context.Context // when it ends, the command must not start any more
	command  string
	accept   func(prompt) error // may refuse the prompt that is found
	keyboard *keyboard          // the call's place in the pane's queue for keys, if it has one yet

	at     prompt
	loads  int // how many times the helper's loading has been entered
	silent int // how many times its key has had no answer
	doubts int // how many times the probe has found text
}

// errAgain says that nothing of ours is left at the prompt, and that the handover should begin again.
var errAgain = errors.New("the prompt keeps changing, so the command was not run; try again")

// run returns once the command has started. If it fails, the command never will.
func (h *handover) run() error {
	defer func() { h.keyboard.release() }()
	for attempts := 1; ; attempts++ {
		if err := h.takePrompt(); err != nil {
			return err
		}
		image := processImage(h.at.pid)
		err := h.attempt()
		if err == nil {
			h.job.at, h.job.image = h.at, image
			return nil
		}
		h.job.closeTap()
		if err != errAgain || attempts == mostAttempts {
			return err
		}
		if attempts > 3 {
			sleep(h.ctx, settleTime) // they may be typing from a session that the snapshot does not cover
		}
	}
}

// takePrompt waits for the pane's keyboard and its prompt. If the prompt is slow to
// come, it lets keys pass meanwhile, since they may be what it is waiting for.
func (h *handover) takePrompt() error {
	for {
		if h.keyboard == nil {
			h.keyboard = h.joinKeyboard(h.job.pane)
		}
		if err := h.keyboard.wait(h.ctx); err != nil {
			return err
		}
		h.awaitEarlierKeys(h.ctx, h.job.pane)
		var err error
		if h.at, err = h.awaitPrompt(h.ctx, h.job.pane, h.job.tty, h.keyboard.release); err != nil {
			return err
		}
		if h.keyboard.isHeld() {
			return h.accept(h.at)
		}
		h.keyboard = nil
	}
}

func (h *handover) attempt() error {
	h.typing.RLock()
	defer h.typing.RUnlock()
	if err := h.ctx.Err(); err != nil {
		return err
	}
	p, memory := h.job.pane, h.recall(h.job.pane)
	if h.at.helper == helperLoaded && !h.isDisturbable(memory) {
		return h.askHelper()
	}
	if h.at.helper == helperLoaded || h.at.showsText(memory) {
		return h.at.hasText(p)
	}
	if err := h.job.prepareTap(h.tmux, h.at.view); err != nil {
		return err
	}
	if err := h.checkEmpty(memory); err != nil {
		return err
	}
	if h.at.helper == helperAbsent {
		return h.loadHelper()
	}
	return h.enterStub(memory)
}

// isDisturbable reports whether even the helper's key could spoil something that a person has begun.
func (h *handover) isDisturbable(m paneMemory) bool {
	hasCompleted := h.at.shell == zsh && h.at.isMidWord(m.prompt) && strings.HasSuffix(h.at.left, "/")
	return hasCompleted || h.at.isSearching()
}

// press sends keys, unless the pane has been touched since we looked.
func (h *handover) press(k keyPress) error {
	k.tap, k.looked, k.toShell = h.job.tap, h.at.looked, h.at.shell != unknown && !h.at.wrapped
	sent, err := h.tmux.pressIfUntouched(h.job.pane, k)
	if err == nil && !sent {
		log.Printf("pane %s changed, or someone typed, so our keys were held back", h.job.pane.ID)
		return errAgain
	}
	return err
}

// await looks at the screen until ok is satisfied or limit has passed. It does not heed h.ctx, as it follows keys of ours.
func (h *handover) await(limit time.Duration, ok func(prompt) bool) (now prompt, satisfied bool, err error) {
	now = h.at
	satisfied, err = poll(context.Background(), limit, func() (bool, error) {
		err := now.readScreen(h.tmux, h.job.pane)
		return err == nil && ok(now), err
	})
	return now, satisfied, err
}

// askHelper offers the command to the helper.
func (h *handover) askHelper() error {
	j, dir := h.job, h.shellRoot().of(h.at.pid)
	if err := j.prepareTap(h.tmux, h.at.view); err != nil {
		return err
	}
	j.plan = newPlan(h.at.shell, h.command, h.recall(j.pane).status)
	if h.at.shell == bash {
		dir.write("row", h.at.caretRow())
	}
	j.tap.holdOutput()
	defer dir.forget()
	if err := dir.offer(j.plan.request(j.marks)); err != nil {
		return err
	}
	if err := h.press(keyPress{keys: h.at.shell.helperKey()}); err != nil {
		if dir.withdraw() {
			return err
		}
	}
	return h.awaitHelper(dir)
}

// awaitHelper waits for the start mark, or for the helper's reason why there will be none.
func (h *handover) awaitHelper(dir shellDir) error {
	j := h.job
	pressed := time.Now()
	for {
		value, err := j.tap.until(j.marks.start(), time.Now().Add(answerCheck), nil)
		if err == nil && value == "" {
			return nil
		}
		if err == nil {
			return h.interrupted()
		}
		answer, waited := dir.answer(), time.Since(pressed)
		hasFailed := !errors.Is(err, os.ErrDeadlineExceeded) || !alive(h.at.pid)
		switch answer {
		case answerTaken:
			j.tap.expectStart()
			if hasFailed && j.plan.leavesWith != nil {
				return nil // it has closed the pane already
			}
			if hasFailed || waited > tmuxTimeout {
				return h.unconfirmed()
			}
		case answerTyped:
			h.at.readScreen(h.tmux, j.pane)
			return h.at.hasText(j.pane)
		case answerReading:
			return h.at.notAtPrompt(j.pane, "the helper says that the shell is in its read")
		case answerLost:
			dir.setHelper(helperAbsent)
			return errAgain
		default:
			isOverdue := waited > answerLimit && !j.tty.hasInput() || waited > echoLimit
			if (isOverdue || hasFailed || h.ctx.Err() != nil) && dir.withdraw() {
				return h.unanswered(dir)
			}
		}
	}
}

// unanswered decides what follows a key that had no answer. Once, the person's
// Ctrl-C may have discarded it. Twice, its binding has gone.
func (h *handover) unanswered(dir shellDir) error {
	if err := h.ctx.Err(); err != nil {
		return err
	}
	if h.silent++; h.silent == 2 {
		dir.setHelper(helperAbsent)
	}
	return errAgain
}

func (h *handover) interrupted() error {
	return fmt.Errorf("the command was interrupted, or rejected by the shell, before it ran in pane %s; look with capture-pane before trying again", h.job.pane.ID)
}

func (h *handover) unconfirmed() error {
	return fmt.Errorf("the shell in pane %s did not confirm that the command had started; look with capture-pane before trying again", h.job.pane.ID)
}

// draw writes to the pane's terminal, as its programs do.
func (h *handover) draw(text string) error {
	screen, err := os.OpenFile(h.job.pane.tty, os.O_WRONLY|syscall.O_NOCTTY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer screen.Close()
	_, err = screen.WriteString(text)
	return err
}

// enter types a line at the empty prompt, and Enter, in one write. The leading
// space keeps it out of most histories, and as a paste no binding rewrites it.
func (h *handover) enter(line string) error {
	k := keyPress{keys: h.insertMode() + " ", pasted: line, enter: "\r"}
	switch {
	case h.at.mode.cooked:
		k.keys, k.enter = " ", "\n"
	case h.at.shell == fish && h.at.helper == helperAbsent: // a Ctrl-C could leave fish in the middle of a paste
		k.keys, k.pasted = k.keys+line, ""
	}
	if h.at.left != "" && !h.at.mode.cooked {
		k.caret = h.at.view
	}
	return h.press(k)
}

// loadHelper enters the line that loads the helper, and then takes that line off the screen.
func (h *handover) loadHelper() error {
	dir := h.shellRoot().of(h.at.pid)
	h.shellRoot().sweep()
	if err := dir.make(); err != nil {
		return err
	}
	if err := dir.write("load", h.at.shell.loader(dir, false)); err != nil {
		return fmt.Errorf("cannot give the shell its helper: %w", err)
	}
	line := h.at.shell.loadingLine(dir.file("load"))
	defer h.lowerPrompt()()
	if err := h.enter(line); err != nil {
		return err
	}
	defer dir.write("load", "") // zsh may have the line in its history, and then it does nothing
	h.job.closeTap()

	// The person's Ctrl-C can discard the line, and then the prompt comes back with no helper.
	entered := time.Now()
	var loaded time.Time
	var now prompt
	_, err := poll(context.Background(), tmuxTimeout, func() (bool, error) {
		var err error
		if now, err = h.observe(h.job.pane, h.job.tty); err != nil || !now.takesLine() || now.unread {
			return false, err
		}
		if now.helper == helperAbsent {
			return time.Since(entered) > answerLimit, nil
		}
		if loaded.IsZero() {
			loaded = time.Now()
		}
		waited := time.Since(loaded)
		if _, rows := now.view.rowsToDelete(line); rows == 0 { // tmux has yet to read it, or the shell shows no typing
			return waited > glancePatience, nil
		}
		return now.left != "" || h.at.left == "" || waited > shellPatience, nil
	})
	if err != nil {
		return err
	}
	if h.loads++; now.helper == helperAbsent && h.loads == 2 {
		dir.setHelper(helperUnfit)
	}
	h.unshow(line, now)
	return errAgain
}

// lowerPrompt moves a prompt at the top of the screen down a row, and returns a func that
// moves it back. A transient prompt erases itself, and tmux would save what is erased
// from the top left corner to the history, our line with it.
func (h *handover) lowerPrompt() (raise func()) {
	const tallestPrompt = 4
	before := h.at.view
	if h.at.shell == bash || before.caretY >= tallestPrompt || before.height < 4*tallestPrompt {
		return func() {}
	}
	h.draw("\x1b7\x1b[H\x1b[L\x1b8\x1b[B")
	return func() {
		if now, err := h.tmux.look(h.job.pane, 0); err == nil && now.history == before.history && now.caretY > 0 {
			h.draw("\x1b7\x1b[H\x1b[M\x1b8\x1b[A")
		}
	}
}

// unshow takes a line that we entered off the screen, now that the next prompt is there.
func (h *handover) unshow(line string, now prompt) {
	top, count := now.view.rowsToDelete(line)
	if count == 0 {
		return
	}
	// Output with no final newline shares its row with the old prompt, so there the new prompt goes instead.
	if sharesRow := len(h.at.left) > len(now.left) && strings.HasSuffix(h.at.left, now.left); sharesRow && now.left != "" {
		if s, _ := now.view.findTyped(line); s.firstRow >= now.view.history {
			h.draw(fmt.Sprintf("\x1b[%d;%dH\x1b[J", s.firstRow-now.view.history+1, h.at.view.caretX+1))
		}
		return
	}
	h.draw(fmt.Sprintf("\x1b7\x1b[%d;1H\x1b[%dM\x1b8\x1b[%[2]dA", top+1, count))
}
