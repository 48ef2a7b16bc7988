package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A notice is a message that shows above the bottom line.
type notice struct {
	text  string
	style style
}

func (u *tui) complain(err error) {
	cause, _, _ := strings.Cut(err.Error(), "\n") // a screen may follow, which the preview has
	u.notice = notice{"Error: " + cause, badStyle}
}

// act calls a tool beside the loop, then reports its error or passes on its reply.
func act[R reply](u *tui, tool string, args any, then func(R)) {
	u.spawn(func() {
		answer, err := u.app.invoke(u.ctx, tool, args)
		u.post(u.ctx, func() {
			if u.refresh(); err != nil {
				u.complain(err)
			} else {
				then(answer.(R))
			}
		})
	})
}

// do is act for a tool of whose reply only success matters.
func (u *tui) do(tool string, args any, done string) {
	act(u, tool, args, func(reply) { u.notice = notice{done, goodStyle} })
}

func (u *tui) runCommand(e entry) {
	u.ask("Run in "+e.pane.Target, "", func(command string) {
		// Waiting apart from the start leaves the pane's queue, so a second command is refused, not held.
		act(u, "execute-command", executeArgs{Command: command, PaneID: &e.pane.ID, Timeout: new(float64)}, func(r *commandResult) {
			u.notice = notice{"Running " + r.Command + " in " + e.pane.Target, accentStyle}
			u.awaitCommand(r, e.pane)
		})
	})
}

func (u *tui) awaitCommand(r *commandResult, p pane) {
	said := fmt.Sprintf("%s in %s: ", r.Command, p.Target)
	switch {
	case r.Status == "pending":
		limit := 3600.0
		act(u, "get-command-result", resultArgs{CommandID: r.Result, Timeout: &limit, From: -1}, func(r *commandResult) {
			if r.Status == "pending" && !r.timedOut {
				u.notice = notice{said + "waiting for input", alertStyle}
			} else {
				u.awaitCommand(r, p)
			}
		})
	case r.Status == "completed":
		u.notice = notice{said + "exit 0", goodStyle}
	case r.ExitCode != nil:
		u.notice = notice{said + "exit " + number(r.ExitCode), badStyle}
	default:
		u.notice = notice{said + r.Note, badStyle}
	}
}

// sendLine sends a line of key names as those keys, and any other as text and Enter.
func (u *tui) sendLine(e entry) {
	u.ask("Send to "+e.pane.Target, "", func(line string) {
		words := strings.Fields(line)
		if len(words) > 0 && !slices.ContainsFunc(words, func(w string) bool { return len([]rune(w)) == 1 || !isKeyName(w) }) {
			u.sendKeys(e.pane.ID, "", words...)
		} else {
			u.sendKeys(e.pane.ID, line, "Enter")
		}
	})
	u.dialog.hint, u.dialog.optional = "text, or key names such as C-c or Up Enter", true
}

// sendKeys sends in the order of its calls.
func (u *tui) sendKeys(paneID, text string, keys ...string) {
	turn := u.keys.join("")
	u.scroll = 0
	u.spawn(func() {
		defer turn.leave()
		if turn.wait(u.ctx) != nil {
			return
		}
		if _, err := u.app.invoke(u.ctx, "send-keys", sendKeysArgs{paneArg: paneArg{paneID}, Text: text, Keys: keys, Timeout: new(float64)}); err != nil {
			u.post(u.ctx, func() { u.complain(err) })
		}
	})
}

// passKey gives a key to the pane that is being typed into.
func (u *tui) passKey(k keypress) {
	switch {
	case k.name == "C-]":
		u.typingInto = ""
	case k.text != "":
		u.sendKeys(u.typingInto, k.text)
	case k.name != "":
		u.sendKeys(u.typingInto, "", k.name)
	}
}

func (u *tui) newSession(entry) {
	u.ask("New session", "", func(name string) {
		act(u, "create-session", createSessionArgs{Name: name}, func(r record[session]) { u.reveal(r.value.PaneID) })
	})
}

func (u *tui) newWindow(e entry) {
	u.ask("New window in "+e.pane.sessionName, "", func(name string) {
		args := createWindowArgs{sessionArg: sessionArg{e.pane.sessionID}, Name: name}
		args.Directory, _ = directory(e.pane.Directory) // it may have been removed
		act(u, "create-window", args, func(r record[window]) { u.reveal(r.value.PaneID) })
	})
}

func (u *tui) split(direction string) func(entry) {
	return func(e entry) {
		act(u, "split-pane", splitArgs{paneArg: paneArg{e.pane.ID}, directionArg: directionArg{direction}}, func(r record[pane]) { u.reveal(r.value.ID) })
	}
}

func (u *tui) rename(e entry) {
	u.ask("Rename "+e.describe(), e.name, func(name string) { u.do("rename", renameArgs{targetArg{e.id}, name}, "") })
}

func (u *tui) kill(e entry) {
	k := idKind(e.id)
	var args any = paneArg{e.id}
	switch k {
	case sessionKind:
		args = sessionArg{e.id}
	case windowKind:
		args = windowArg{e.id}
	}
	u.confirm("Kill "+e.describe(), func() { u.do("kill-"+k.String(), args, "Killed "+e.describe()) })
}

func (e entry) describe() string {
	switch p := e.pane; idKind(e.id) {
	case sessionKind:
		return "session " + e.name
	case windowKind:
		return "window " + p.sessionName + ":" + e.name
	}
	return "pane " + e.pane.Target
}

// jump switches the person's client to a pane. From outside tmux it lends the
// terminal to our own attach command, and is back when they detach.
func (u *tui) jump(e entry) {
	if slices.ContainsFunc(panesOf(u.sessions), func(p pane) bool { return p.Self }) {
		u.do("focus", targetArg{e.pane.ID}, "")
		return
	}
	self, err := os.Executable()
	if err != nil {
		u.complain(err)
		return
	}
	var said strings.Builder
	attach := exec.CommandContext(u.ctx, self, append(u.app.opts.args(), "attach", e.pane.ID)...)
	attach.Stdin, attach.Stdout, attach.Stderr = os.Stdin, os.Stdout, &said
	attach.Cancel = func() error { return attach.Process.Signal(syscall.SIGTERM) } // so that tmux restores the terminal
	attach.WaitDelay = time.Second
	u.console.leave()
	err = attach.Run()
	u.console.enter()
	if u.refresh(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		u.complain(errors.New(cmp.Or(strings.TrimPrefix(said.String(), "Error: "), err.Error())))
	}
}
