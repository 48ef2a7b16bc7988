package main

// This file takes the snapshot that prompt.go judges, and waits for a prompt.

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// relays pass a terminal through to a shell that we cannot see. A program that is
// not among them is never taken for a shell, whatever its prompt looks like.
var relays = []string{
	"ssh", "autossh", "sshpass", "dbclient", "et", "tsh", "telnet", "gcloud", "session-manager-plugin", "flyctl", "fly", "tailscale",
	"docker", "docker-compose", "podman", "nerdctl", "container", "kubectl", "oc", "lxc", "lxc-attach", "incus", "machinectl", "systemd-nspawn",
	"multipass", "limactl", "orb", "toolbox", "distrobox", "adb", "socat", "picocom",
	"sudo", "su", "doas", "run0", "runuser", "script",
}

// A keyTaker is the program that gets the keys typed in a pane.
type keyTaker struct {
	pid      int
	args     []string
	terminal string // if it is not the pane's, but one that a wrapper such as script has made
	relayed  bool   // the keys go on to somewhere that we cannot see
	unlisted bool   // the wrapper is none that we know
}

func programName(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return filepath.Base(strings.TrimPrefix(args[0], "-"))
}

func foregroundArgs(pid int) []string {
	args := processArgs(pid)
	if programName(args) == "busybox" && len(args) > 1 {
		return args[1:]
	}
	return args
}

// descendants returns a process's children, theirs, and so on for a few levels.
func descendants(pid int) (all []int) {
	const levels = 4
	parents := []int{pid}
	for range levels {
		var next []int
		for _, parent := range parents {
			for _, child := range children(parent) {
				id, _ := strconv.Atoi(child)
				next = append(next, id)
			}
		}
		all, parents = append(all, next...), next
	}
	return all
}

// findKeyTaker finds what gets the keys in the pane whose first process is root, and whose terminal has that mode.
func findKeyTaker(root int, mode ttyMode) keyTaker {
	info, _ := processInfo(root)
	f := keyTaker{pid: info.foreground, args: foregroundArgs(info.foreground)}
	isShell := shellNamed(programName(f.args)) != "" && interactive(f.args)
	if isShell || !mode.relayed {
		return f
	}
	family := append([]int{f.pid}, descendants(f.pid)...)
	f.relayed = slices.ContainsFunc(family, func(pid int) bool { return slices.Contains(relays, programName(processArgs(pid))) })
	for _, pid := range family {
		inner, _ := processInfo(pid)
		if inner.foreground <= 0 || inner.foreground == f.pid {
			continue
		}
		path := openFile(pid, 0)
		terminal, err := openTTY(path)
		if err != nil {
			break // it is another user's
		}
		innerMode, err := terminal.mode()
		terminal.close()
		if err != nil {
			break
		}
		within := findKeyTaker(pid, innerMode)
		within.unlisted = within.unlisted || !f.relayed
		if within.terminal == "" {
			within.terminal = path
		}
		return within
	}
	return f
}

// observeTerminal is the part of a snapshot that asks nothing of tmux. t is the pane's terminal.
func (tr *tracker) observeTerminal(p pane, t tty) (at prompt, f keyTaker) {
	at.looked = time.Now()
	at.mode, _ = t.mode()
	f = findKeyTaker(p.pid, at.mode)
	at.wrapped = f.terminal != ""
	if f.terminal != "" {
		if inner, err := openTTY(f.terminal); err == nil {
			defer inner.close()
			t = inner
			at.mode, _ = t.mode()
		}
	}
	at.pid, at.program, at.helper = f.pid, programName(f.args), helperUnfit
	if f.relayed {
		at.shell = unknown
	} else if interactive(f.args) {
		at.shell = shellNamed(at.program)
	}
	reader, known := t.hasReader()
	at.hasReader, at.mayBeRead, at.unread = reader, reader || !known, t.hasInput()
	at.noEditor = at.shell == posix || slices.Contains(f.args, "--noediting")
	if at.shell.takesHelper() && !at.noEditor {
		at.helper = tr.shellRoot().of(at.pid).helper()
	}
	return at, f
}

// promptDepth is how many rows above the screen a prompt and a line of ours can reach.
const promptDepth = 16

// observe takes a snapshot of p, whose terminal is t.
func (tr *tracker) observe(p pane, t tty) (prompt, error) {
	at, f := tr.observeTerminal(p, t)
	if err := at.readScreen(tr.tmux, p); err != nil {
		return at, err
	}
	// A full-screen program, or one that we do not know, may have a shell of its own that does not get our keys.
	if f.terminal != "" && (at.view.fullScreen || f.unlisted && !isShellPrompt(at.left)) {
		at.shell = ""
	}
	if at.helper != helperLoaded {
		at.familiar = append(userAndHost(), "@", "~", filepath.Base(p.Directory))
	}
	if !at.takesLine() || at.shell == unknown {
		at.startingUp = t.age(p.pid) < time.Minute && isStartingUp(processArgs(p.pid), at)
		at.runningHook = isRunningHook(at)
	}
	return at, nil
}

var userAndHost = sync.OnceValue(func() (words []string) {
	if name := os.Getenv("USER"); name != "" {
		words = append(words, name)
	}
	if host, err := os.Hostname(); err == nil {
		short, _, _ := strings.Cut(host, ".")
		words = append(words, short)
	}
	return slices.Clip(words)
})

// readScreen brings the snapshot's screen up to date.
func (at *prompt) readScreen(t *tmux, p pane) error {
	v, err := t.look(p, promptDepth)
	if err != nil {
		return err
	}
	at.view = v
	at.left, at.right = v.aroundCaret()
	at.left = tail(at.left, 256) // it may follow any amount of output
	return nil
}

// isStartingUp reports whether the pane's first program, with those arguments, has yet to show its first prompt.
func isStartingUp(args []string, at prompt) bool {
	if len(args) == 0 { // it is between fork and exec
		return true
	}
	rcFileAsks := at.hasReader && at.left != ""
	if rcFileAsks || slices.ContainsFunc(at.view.lines, func(l line) bool { return ranSomething().MatchString(l.text) }) {
		return false
	}
	if shellNamed(args[0]) != "" && !interactive(args) { // what counts is the last program of its script
		script := args[len(args)-1]
		last := strings.Fields(script[strings.LastIndexAny(script, ";&")+1:])
		args = slices.DeleteFunc(last, func(word string) bool { return word == "exec" })
	}
	name := programName(args)
	isShell := shellNamed(name) != "" && interactive(args)
	isConnecting := slices.Contains(relays, name) && at.left == ""
	return isShell || isConnecting || strings.HasPrefix(name, "tmux")
}

var zshStartupFile = lazyRegexp(`/\.?z(shrc|profile|shenv|login)$`)

// isRunningHook reports whether a shell is waiting for a program of its rc file or
// its prompt. Only zsh gives those the foreground, but it keeps the file open meanwhile.
func isRunningHook(at prompt) bool {
	if at.shell != "" && at.shell != unknown {
		return at.left == "" && len(children(at.pid)) > 0
	}
	info, _ := processInfo(at.pid)
	const firstPrivateFD = 10
	for fd := firstPrivateFD; fd < firstPrivateFD+5; fd++ {
		if zshStartupFile().MatchString(openFile(info.parent, fd)) {
			return true
		}
	}
	return false
}

// isAtPrompt looks once.
func (tr *tracker) isAtPrompt(p pane, t tty) (at prompt, ready bool, err error) {
	at, _ = tr.observeTerminal(p, t)
	if !at.takesLine() && !t.hungUp() {
		return at, false, nil
	}
	if at, err = tr.observe(p, t); err != nil {
		return at, false, err
	}
	return at, at.whyNotReady(tr.recall(p).prompt) == "", nil
}

const (
	// quickPrompt is how long a shell is given to come back to its prompt before we ask tmux why it has not.
	quickPrompt = 20 * time.Millisecond
	// keysMayPass is how long a command waits for a prompt before it lets send-keys go first.
	keysMayPass = 500 * time.Millisecond
)

// awaitPrompt waits for a prompt at which nobody is typing, for as long as one is
// likely to come. It calls slow once keysMayPass has passed.
func (tr *tracker) awaitPrompt(ctx context.Context, p pane, t tty, slow func()) (at prompt, err error) {
	began := time.Now()
	memory := tr.recall(p)
	for time.Since(memory.ended) < quickPrompt {
		if at, _ := tr.observeTerminal(p, t); at.takesLine() {
			break
		}
		time.Sleep(100 * time.Microsecond)
	}
	var why string
	var waitingSince time.Time // since when nobody has typed
	_, err = poll(ctx, forever, func() (bool, error) {
		if time.Since(began) > keysMayPass {
			slow()
		}
		if at, err = tr.observe(p, t); err != nil {
			return false, err
		}
		why = at.whyNotReady(memory.prompt)
		if at.view.isBeingTypedIn(time.Now()) && at.takesLine() {
			why, waitingSince = whyTyping, time.Time{}
			return false, nil
		}
		if waitingSince.IsZero() {
			waitingSince = time.Now()
		}
		waited := time.Since(waitingSince)
		if why == "" {
			// A line editor starts before its prompt is drawn.
			return at.helper == helperLoaded || at.left != "" || waited > glancePatience, nil
		}
		if waited < at.patience(memory) {
			return false, nil
		}
		if _, ready, _ := tr.isAtPrompt(p, t); ready { // the prompt came in the middle of the first look
			return false, nil
		}
		return false, at.notAtPrompt(p, why)
	})
	switch {
	case ctx.Err() != context.DeadlineExceeded || err == nil || at.view == nil:
	case why == whyTyping:
		err = at.refusal(p, "is being typed in", "Try again, or use another pane")
	case why != "" && at.unread:
		err = at.notAtPrompt(p, why)
	case why != "":
		err = at.refusal(p, "did not reach a shell prompt in time: it is running "+at.describe(p), "Try again, with a longer timeout")
	}
	return at, err
}

const whyTyping = "a person is typing"

func (at prompt) describe(p pane) string {
	if at.program == "" || at.shell != "" && at.shell != unknown {
		return "a command in " + clipTo(cmp.Or(at.program, p.Command), 60)
	}
	return clipTo(at.program, 60)
}

// A refusal says why a pane is not fit for a command, and shows its screen.
type refusal struct{ error }

func (at prompt) refusal(p pane, what, next string) error {
	log.Printf("pane %s refused: it %s", p.ID, what)
	return refusal{fmt.Errorf("pane %s %s, so the command was not run. %s.\n%s", p.ID, what, next, report(tail(joinLines(at.view.screen()), 3000)))}
}

func (at prompt) notAtPrompt(p pane, why string) error {
	log.Printf("pane %s is not ready: %s", p.ID, why)
	if at.takesLine() && at.unread {
		return at.refusal(p, "has keys that its shell has yet to read", "Try again, or use another pane")
	}
	return at.refusal(p, "is not at a shell prompt: it is running "+at.describe(p), "Use send-keys to type into it, or use another pane")
}

func (at prompt) hasText(p pane) error {
	return at.refusal(p, "has text typed at its prompt", "The text is still there: finish it or clear it (send-keys C-c), or use another pane")
}
