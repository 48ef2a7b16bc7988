package main

// The handover to a shell that has no helper: the stub is entered, says that it is
// ready, and is sent its payload. shell.go has what each of those holds. The
// person's keys can come in between, and then the stub reports them and we type them again.

import (
	"cmp"
	"errors"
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
	value, err := h.awaitStub(j.marks.ready(), line, tmuxTimeout)
	now := h.at
	if lookErr := now.readScreen(h.tmux, j.pane); lookErr != nil {
		return lookErr
	}
	if err == errAgain {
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
	value, err = h.awaitStub(j.marks.start(), line, tmuxTimeout+time.Duration(len(payload))*perByte)
	if err != nil && err != errAgain {
		return h.unconfirmed()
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

// awaitStub waits for one of the stub's marks. It gives errAgain if the stub has
// ended instead, because someone's keys came before the payload.
func (h *handover) awaitStub(want mark, line string, limit time.Duration) (string, error) {
	j := h.job
	for began := time.Now(); ; {
		found, value, err := j.tap.untilAny(time.Now().Add(inputDelay), want, j.marks.refusal())
		switch {
		case err == nil && found == want:
			return value, nil
		case err == nil:
			h.giveBack(value, line)
			return "", errAgain
		case !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(began) > limit:
			return "", err
		}
		// The person's Ctrl-C ends the stub with no mark.
		now, ready, _ := h.isAtPrompt(j.pane, j.tty)
		if ready && now.left != "" && !j.marks.onScreen && strings.HasSuffix(now.view.aboveCaret(), "^C") {
			return "", errAgain
		}
	}
}

// dismissStub ends a stub that is not to have its payload, and gives back what someone has typed into it.
func (h *handover) dismissStub(line string) {
	j := h.job
	var echoed string
	theirs, err := j.tap.until(j.marks.refusal(), time.Now().Add(settleTime), func(data []byte) { echoed += string(data) })
	if err == nil { // their Enter has ended it
		h.giveBack(theirs+"\n", line)
		return
	}
	if strings.Contains(echoed, "^C") {
		h.draw("\a") // which ends the sequence that hid the echo
		return
	}
	if h.tmux.paste(j.pane, "\n") != nil {
		return
	}
	if theirs, err = j.tap.until(j.marks.refusal(), time.Now().Add(echoLimit), nil); err == nil {
		h.giveBack(theirs, line)
	}
}

// giveBack takes the stub off the screen, and types what it swallowed of someone's keys.
func (h *handover) giveBack(theirs, line string) {
	now, _, err := h.await(settleTime, func(now prompt) bool { return now.left != "" })
	if err == nil {
		h.unshow(line, now)
	}
	h.tmux.paste(h.job.pane, theirs)
}
