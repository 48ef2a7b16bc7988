package main

// Before a line is entered in a shell that has no helper, this file makes sure that
// nothing is typed there. A prompt can look like anything, so the line editor, or
// the kernel where there is none, is asked with keys that leave the line as it is.

import (
	"context"
	"fmt"
	"log"
	"strings"
	"time"
)

// Keys, as a terminal sends them.
const (
	keyLeft    = "\x1b[D"
	keyRight   = "\x1b[C"
	keyHome    = "\x1b[H"
	keyEnd     = "\x1b[F"
	keyReprint = "\x12" // Ctrl-R, at which the kernel shows the line so far
)

// viModeDelay is how long the probe's letter may take before we try leaving vi's command mode.
const viModeDelay = 300 * time.Millisecond

// checkEmpty makes sure that nothing is typed at the prompt, which can look like anything.
func (h *handover) checkEmpty(m paneMemory) error {
	isKnown := h.at.left != "" && h.at.left == m.prompt
	var err error
	switch {
	case h.at.mode.cooked || isKnown && m.farCooked:
		err = h.probeKernel()
	case isKnown:
		return nil
	case h.job.marks.onScreen:
		err = h.probeByScreen()
	default:
		err = h.probeEditor()
	}
	if err == nil {
		h.remember(h.job.pane, func(m *paneMemory) { m.prompt, m.farCooked = h.at.left, h.at.shell == unknown && h.at.mode.cooked })
	}
	return err
}

// steps returns keys that move the caret back and forth, and are silent on an empty line.
func (h *handover) steps() (back, forth string) {
	if h.at.shell == bash {
		return keyHome, keyEnd
	}
	return keyLeft, keyRight
}

// insertMode returns keys that cancel out, except that on an empty line they leave vi's command mode.
func (h *handover) insertMode() string {
	return probeLetter + h.at.mode.erase + "i" + h.at.mode.erase
}

// probeEditor asks a line editor whether there is anything before its caret.
func (h *handover) probeEditor() error {
	back, forth := h.steps()
	// With one letter, fish would erase it before it had drawn it.
	probe := back + probeLetter + probeLetter + h.at.mode.erase + h.at.mode.erase + forth
	var printed string
	listen := func(limit time.Duration) probeResult {
		deadline := time.Now().Add(limit)
		for judgeProbe(printed) == probeUnanswered {
			data, err := h.job.tap.read(deadline)
			if err != nil {
				break
			}
			printed += string(data)
		}
		log.Printf("the probe printed %.200q", printed)
		return judgeProbe(printed)
	}
	if err := h.press(keyPress{keys: probe}); err != nil {
		return err
	}
	result, sent := listen(viModeDelay), 1
	if result == probeUnanswered { // in vi's command mode, the probe only moves
		if err := h.press(keyPress{keys: "i" + h.at.mode.erase + probe}); err != nil {
			return err
		}
		result, sent = listen(echoLimit), 2
	}
	switch result {
	case probeEmpty:
		return h.awaitSameLine()
	case probeText:
		h.awaitSameLine()
		if h.doubts++; h.doubts == 1 { // a prompt that is drawn again just then looks the same
			return errAgain
		}
		return h.at.hasText(h.job.pane)
	case probeCooked:
		return h.probeFarKernel(sent * len(back+forth))
	case probeUnclear:
		return errAgain
	}
	if h.at.shell != unknown && !h.job.tty.hasInput() { // it reads and shows nothing, as after stty -echo
		return nil
	}
	return h.at.refusal(h.job.pane, "does not answer keys as a shell prompt does", "Use send-keys to type into it")
}

// awaitSameLine waits for the probe's letters to have gone again.
func (h *handover) awaitSameLine() error {
	now, _, err := h.await(viModeDelay, func(now prompt) bool { return now.left == h.at.left || h.at.left == "" && now.left != probeLetter })
	h.at.view = now.view
	return err
}

// probeByScreen is probeEditor for a pane that is being logged, where only the screen can be seen.
func (h *handover) probeByScreen() error {
	back, forth := h.steps()
	if err := h.press(keyPress{keys: back}); err != nil {
		return err
	}
	poll(context.Background(), echoLimit, func() (bool, error) { return !h.job.tty.hasInput(), nil })
	now, moved, err := h.await(viModeDelay, func(now prompt) bool { return now.left != h.at.left })
	switch {
	case err != nil || !moved:
		return err
	case strings.HasSuffix(now.left, "^[[D"):
		return h.probeFarKernel(len(back))
	}
	if err := h.tmux.paste(h.job.pane, forth); err != nil {
		return err
	}
	if now.right == "" { // it was other output that moved the caret
		return errAgain
	}
	return h.at.hasText(h.job.pane)
}

// probeFarKernel erases the bytes of a probe that a far shell with no line editor took for text, and asks its kernel instead.
func (h *handover) probeFarKernel(bytes int) error {
	if err := h.tmux.paste(h.job.pane, strings.Repeat(h.at.mode.erase, bytes)); err != nil {
		return err
	}
	h.await(echoLimit, func(now prompt) bool { return !strings.Contains(now.left, "^[") })
	return h.probeKernel()
}

// probeKernel asks for the line of a shell that has no line editor. Text that was
// typed while a command ran is in that line, though it is not after the prompt.
func (h *handover) probeKernel() error {
	h.at.mode.cooked = true
	if !h.at.mode.reprints && h.at.shell != unknown {
		return nil // the terminal has been told not to, which leaves what the screen showed
	}
	if err := h.press(keyPress{keys: keyReprint}); err != nil {
		return err
	}
	now, answered, err := h.await(echoLimit, func(now prompt) bool {
		hasMoved := now.view.history+now.view.caretY != h.at.view.history+h.at.view.caretY || now.left != h.at.left
		hasAnswer := hasMoved && strings.Contains(now.view.aboveCaret(), "^R")
		return hasAnswer || now.view.isBeingTypedIn(h.at.looked)
	})
	switch {
	case err != nil:
		return err
	case now.view.isBeingTypedIn(h.at.looked):
		return errAgain
	case !answered:
		return h.at.refusal(h.job.pane, "does not answer keys as a shell prompt does", "Use send-keys to type into it")
	case strings.TrimSpace(now.left) != "":
		return now.hasText(h.job.pane)
	}
	// Nothing is typed, so the caret goes back to the prompt.
	return h.draw(fmt.Sprintf("\x1b[%dA\x1b[%dG\x1b[K", 1+(h.at.view.caretX+1)/h.at.view.width, h.at.view.caretX%h.at.view.width+1))
}
