package main

// The TUI's view of panes: the tree of sessions and windows, and what can be done to them.

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// reveal selects a pane in the tree, now or once it is listed.
func (u *tui) reveal(paneID string) {
	u.wanted, u.scroll = paneID, 0
	u.growTree()
}

func panesOf(sessions []session) (panes []pane) {
	for _, s := range sessions {
		for _, w := range s.WindowList {
			panes = append(panes, w.PaneList...)
		}
	}
	return distinct(panes)
}

// growTree makes the entries of the tree. A window of one pane is a single entry.
func (u *tui) growTree() {
	var entries []entry
	leaf := func(e entry, p pane) {
		e.key, e.pane, e.agent, e.right, e.tag = p.sessionID+p.ID, p, u.agentIn(p), u.doing(p), p.ID
		e.isPane = true
		entries = append(entries, e)
	}
	branch := func(e entry, panes []pane) (open bool) {
		if len(panes) == 0 { // it came or went during the listing
			return false
		}
		if slices.ContainsFunc(panes, func(p pane) bool { return p.ID == u.wanted }) {
			delete(u.folded, e.key)
		}
		if u.folded[e.key] {
			e.right = faintStyle.of("▸ " + counted(len(panes), "pane"))
		}
		e.pane = target{idKind(e.id), panes}.pane()
		entries = append(entries, e)
		return !u.folded[e.key]
	}
	for _, s := range u.sessions {
		e := entry{key: s.ID, id: s.ID, name: s.Name, left: accentStyle.bold().of(s.Name)}
		if s.Attached {
			e.right = faintStyle.of("attached")
		}
		if !branch(e, panesOf([]session{s})) {
			continue
		}
		for _, w := range s.WindowList {
			e := entry{key: s.ID + w.ID, parent: s.ID, id: w.ID, name: w.Name,
				left: faintStyle.of(fmt.Sprintf(" %d ", w.Index)).add(plainStyle, w.Name)}
			if len(w.PaneList) == 1 {
				leaf(e, w.PaneList[0])
			} else if branch(e, w.PaneList) {
				for i, p := range w.PaneList {
					twig := "   ├ "
					if i == len(w.PaneList)-1 {
						twig = "   └ "
					}
					label := cmp.Or(titleOf(p), filepath.Base(tilde(p.Directory)))
					leaf(entry{parent: e.key, id: p.ID, name: titleOf(p), left: faintStyle.of(twig+p.index+" ").add(plainStyle, label)}, p)
				}
			}
		}
	}
	first := len(u.tree.entries) == 0
	u.tree.fill(entries)
	if first { // our own pane has nothing to show
		u.tree.choose(func(e entry) bool { return e.isPane && !e.pane.Self })
	}
	if u.tree.choose(func(e entry) bool { return e.isPane && e.pane.ID == u.wanted }) {
		u.wanted = ""
	}
}

// doing says what a pane runs.
func (u *tui) doing(p pane) glyphs {
	switch state := u.stateOf(entry{pane: p, agent: u.agentIn(p)}); {
	case state != stateNone:
		return state.badge(state.word)
	case p.ExitCode != nil && *p.ExitCode == 0:
		return faintStyle.of("exit 0")
	case p.ExitCode != nil:
		return badStyle.of("exit " + number(p.ExitCode))
	case p.Dead:
		return badStyle.of("dead")
	case shellNamed(p.Command) != "":
		return plainStyle.of(p.Command)
	}
	return goodStyle.of(p.Command)
}

// fold closes the selected entry, or else goes to the one above it.
func (u *tui) fold(e entry) {
	if e.isPane || u.folded[e.key] {
		u.tree.choose(func(above entry) bool { return above.key == e.parent })
		return
	}
	u.folded[e.key] = true
	u.growTree()
}

func (u *tui) unfold(e entry) {
	if u.folded[e.key] {
		delete(u.folded, e.key)
		u.growTree()
	} else if !e.isPane {
		u.tree.move(1)
	}
}

var hostname = sync.OnceValues(os.Hostname)

// titleOf returns a pane's title, unless it is tmux's default.
func titleOf(p pane) string {
	if host, _ := hostname(); p.Title == host {
		return ""
	}
	return p.Title
}

// tilde shortens a path under the home directory.
func tilde(path string) string {
	home, _ := os.UserHomeDir()
	if len(home) > 1 && strings.HasPrefix(path+"/", home+"/") {
		return "~" + path[len(home):]
	}
	return path
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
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
		longWait := time.Hour.Seconds() // the most that the tool takes; the wait is then repeated
		act(u, "get-command-result", resultArgs{CommandID: r.Result, Timeout: &longWait, From: -1}, func(r *commandResult) {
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
		isText := func(word string) bool { return len([]rune(word)) == 1 || !isKeyName(word) }
		if len(words) > 0 && !slices.ContainsFunc(words, isText) {
			u.sendKeys(e.pane.ID, "", words...)
		} else {
			u.sendKeys(e.pane.ID, line, "Enter")
		}
	})
	u.dialog.hint, u.dialog.optional = "text, or key names such as C-c or Up Enter", true
}

// sendKeys sends in the order of its calls.
func (u *tui) sendKeys(paneID, text string, keys ...string) {
	ticket := u.keys.join("")
	u.scroll = 0
	u.spawn(func() {
		defer ticket.leave()
		if ticket.wait(u.ctx) != nil {
			return
		}
		if _, err := u.app.invoke(u.ctx, "send-keys", sendKeysArgs{paneArg: paneArg{paneID}, Text: text, Keys: keys, Timeout: new(float64)}); err != nil {
			u.post(u.ctx, func() { u.complain(err) })
		}
	})
}

func (u *tui) typeInto(e entry) { u.typingInto, u.scroll = e.pane.ID, 0 }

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

// jump takes the person to a pane. It asks tmux from the loop, because the
// terminal can be lent out only while readKeys is waiting for this key to be done.
func (u *tui) jump(e entry) {
	u.markRead(e.agent)
	place, err := u.app.tmux.ourPlace()
	switch {
	case err != nil:
		u.complain(err)
	case place == outsideTmux:
		u.lendTerminal(e.pane.ID)
	case place == inPopup: // which would cover the pane
		act(u, "focus", targetArg{e.pane.ID}, func(reply) { u.quit() })
	default:
		u.do("focus", targetArg{e.pane.ID}, "")
	}
}

// lendTerminal runs our own attach command, and returns when the person detaches.
func (u *tui) lendTerminal(paneID string) {
	self, err := os.Executable()
	if err != nil {
		u.complain(err)
		return
	}
	const stderrPatience = time.Second // a server that attach has started may keep its stderr open
	var said strings.Builder
	attach := exec.CommandContext(u.ctx, self, append(u.app.opts.args(), "attach", paneID)...)
	attach.Stdin, attach.Stdout, attach.Stderr = os.Stdin, os.Stdout, &said
	attach.Cancel = func() error { return attach.Process.Signal(syscall.SIGTERM) } // so that tmux restores the terminal
	attach.WaitDelay = stderrPatience
	u.console.leave()
	err = attach.Run()
	u.console.enter()
	u.refresh()
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		u.complain(errors.New(cmp.Or(strings.TrimPrefix(said.String(), "Error: "), err.Error())))
	}
}
