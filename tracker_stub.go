package main

// The handover to a shell that has no helper: the stub is entered, says that it is
// ready, and is sent its payload. shell.go has what each of those holds. The
// person's keys can come in between, and then the stub reports them and we type them again.

import (
	"cmp"
	"errors"
	"io"
	"os"
	"strconv"
	"strings"
	"time"
)

// enterStub enters the stub, and feeds it the command.
func (h *handover) enterStub(m paneMemory) error {
	j := h.job
	line := stub(h.at.shell, j.marks)
	if err := h.enter(line); err != nil {
		return err
	}
	value, _, err := h.awaitStub(j.marks.ready(), line, tmuxTimeout)
	now := h.at
	if lookErr := now.readScreen(h.tmux, j.pane); lookErr != nil {
		return lookErr
	}
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) && err != io.EOF {
		return err
	}
	if err != nil {
		return now.refusal(j.pane, "did not answer as a shell does, though a line was entered there", "Use send-keys to type into it")
	}
	if h.ctx.Err() != nil {
		h.dismissStub(line)
		return h.ctx.Err()
	}

	family, previous := h.at.shell, m.status
	if family == unknown {
		family = farShell(value)
	} else {
		previous, _ = strconv.Atoi(value)
	}
	j.plan = newPlan(family, h.command, previous)
	payload := family.payload(j.plan.script(j.marks, now.view.overStub(line, h.at.view.caretX), previous), j.marks)
	if sent, err := h.tmux.pressIfUntouched(j.pane, keyPress{keys: payload, looked: h.at.looked}); !sent {
		h.dismissStub(line)
		return cmp.Or(err, errAgain)
	}
	const perByte = 20 * time.Microsecond
	_, printed, err := h.awaitStub(j.marks.start(), line, tmuxTimeout+time.Duration(len(payload))*perByte)
	if errors.Is(err, os.ErrDeadlineExceeded) || err == io.EOF {
		return h.unconfirmed()
	}
	// With no line editor, nothing else would show keys whose echo was hidden with the payload's.
	if theirs := typedBehind(printed); theirs != "" && h.at.mode.cooked {
		h.draw(theirs)
	}
	return err
}

// farShell returns the family of a shell from the $0 that its stub reported.
func farShell(arg0 string) shell {
	if arg0 == "" {
		return fish
	}
	if family := shellNamed(arg0); family != "" {
		return family
	}
	return posix
}

// awaitStub waits for one of the stub's marks, and returns its value and what was
// printed before it. It gives errAgain if the stub has ended instead, because
// someone's keys came before the payload.
func (h *handover) awaitStub(want mark, line string, limit time.Duration) (value, printed string, err error) {
	j := h.job
	keep := func(data []byte) { printed = tail(printed+string(data), 4096) }
	for began := time.Now(); ; {
		found, value, err := j.tap.seek([]mark{want, j.marks.refusal()}, time.Now().Add(inputDelay), keep)
		switch {
		case err == nil && found == want:
			return value, printed, nil
		case err == nil:
			h.giveBack(value, line)
			return "", "", errAgain
		case strings.Contains(printed, "^C"):
			h.showInterrupt(printed, line)
			return "", "", h.interrupted()
		case !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(began) > limit:
			return "", "", err
		}
	}
}

// showInterrupt follows the person's Ctrl-C, which ends the stub with its escape
// sequence still open. That has hidden the next prompt, so it is drawn again.
func (h *handover) showInterrupt(printed, line string) {
	hidden, _, isShown := strings.Cut(printed[strings.LastIndex(printed, "^C"):], "\x1b")
	if !isShown { // any other sequence would have ended ours
		h.draw("\a" + strings.ReplaceAll(hidden, "\r", ""))
	}
	h.giveBack("", line)
}

// typedBehind returns the echo of the keys that followed the payload, from what was printed before the start mark.
func typedBehind(printed string) string {
	_, after, _ := strings.Cut(printed, "\n#.\r\n")
	echo, _, _ := strings.Cut(strings.ReplaceAll(after, "\x1b]_", ""), "\a")
	return strings.ReplaceAll(echo, "\r", "")
}

// dismissStub ends a stub that is not to have its payload, and gives back what someone has typed into it.
func (h *handover) dismissStub(line string) {
	j := h.job
	var printed string
	theirs, err := j.tap.until(j.marks.refusal(), time.Now().Add(settleTime), func(data []byte) { printed += string(data) })
	if err != nil && strings.Contains(printed, "^C") {
		h.showInterrupt(printed, line)
		return
	}
	if err != nil { // their Enter has not ended it
		h.tmux.paste(j.pane, dismissal(j.marks))
		theirs, _ = j.tap.until(j.marks.refusal(), time.Now().Add(echoLimit), nil)
	}
	h.giveBack(theirs, line)
}

// giveBack takes the stub off the screen, and types what it swallowed of someone's keys.
func (h *handover) giveBack(theirs, line string) {
	h.tmux.paste(h.job.pane, theirs)
	if now, _, err := h.await(settleTime, func(now prompt) bool { return now.left != "" }); err == nil {
		h.unshow(line, now)
	}
}
