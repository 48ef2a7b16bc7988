package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A prompt is what a pane is doing, as far as typing a command goes.
type prompt struct {
	ready       bool   // a shell is waiting for a command
	shell       shell  // the one in the foreground, if any
	program     string // the name of what is in the foreground
	pid         int
	cooked      bool   // the kernel edits the line, as for dash
	erase       string // the key that erases a character
	view        *view
	left, right string // the caret's line, on each side of the caret
}

// relays pass a terminal through to a shell elsewhere. Others are known by their prompt.
var relays = []string{"ssh", "autossh", "sshpass", "et", "tsh", "docker", "podman", "nerdctl", "kubectl", "oc", "lxc", "incus",
	"machinectl", "sudo", "su", "doas", "run0", "script", "telnet", "adb"}

var (
	// shellPrompt is a line that only a shell is likely to show.
	shellPrompt = lazyRegexp(`(?:^|[^-=('\d]|[a-z]-?[\d.]+)[$#%] +$|@.*[$#%] *$|^[$#%]$|[❯➜»λ✗] +$|^➜ |[@~/].*> $`)
	// asking is a line that a shell's own read is likely to show.
	asking = lazyRegexp(`[:?] *$|^read> $`)
	// readCommand is a command that has the shell read a line.
	readCommand = lazyRegexp(`\b(read|vared|select) `)
	// ranSomething is a line that shows a command after a prompt.
	ranSomething = lazyRegexp(`[$#%>❯➜»λ] +\S`)
)

// inspect finds what p is doing. Unless always is set, it reads the screen only
// if the terminal's state allows for a prompt.
func (tr *tracker) inspect(p pane, t tty, always bool) (at prompt, err error) {
	root, _ := processInfo(p.pid)
	args := processArgs(root.foreground)
	mode, modeErr := t.mode()
	if len(args) > 1 && filepath.Base(args[0]) == "busybox" {
		args = args[1:]
	}
	at.pid, at.cooked, at.erase = root.foreground, mode.cooked, mode.erase
	if len(args) > 0 {
		at.program = filepath.Base(strings.TrimPrefix(args[0], "-"))
		if interactive(args) {
			at.shell = shellNamed(args[0])
		}
	}
	// A line editor turns off more than a shell's read does.
	editing := !mode.cooked && !mode.echo && (at.shell != bash || !mode.crToNL) && (at.shell != zsh || !mode.quoteKey)
	reader, known := t.hasReader()
	reading := mode.cooked && mode.echo && (reader || !known) && (at.shell == posix || slices.Contains(args, "--noediting"))
	if mode.relayed && at.shell == "" {
		at.shell = unknown
	}
	possible := at.shell != "" && (editing || reading)
	if !possible && !always && modeErr == nil {
		return at, nil
	}
	if err := at.read(tr.tmux, p); err != nil {
		return at, err
	}
	switch known := tr.recall(p).prompt; {
	case !possible || at.view.dead():
	case at.shell == unknown:
		at.ready = !at.view.fullScreen && (shellPrompt().MatchString(at.left) || slices.Contains(relays, at.program) && at.left == known && known != "")
	default:
		at.ready = (at.left != "" || !reading) && (at.left == known && known != "" || !at.isRead(known))
	}
	return at, nil
}

// isRead reports whether the line is a question of the shell's read, for which
// the terminal is set just as for a prompt. What tells is a command above it,
// after a prompt of another kind.
func (at prompt) isRead(known string) bool {
	unlike := func(prompt string) bool {
		return prompt != "" && !strings.Contains(at.left, head(prompt, 2)) && !strings.Contains(at.left, "@")
	}
	above := at.view.lines[:at.view.caretLine()]
	if yesNo().MatchString(at.left[max(0, len(at.left)-16):]) {
		return true
	}
	if asking().MatchString(at.left) && unlike(known) { // a main prompt that ends so may just have changed
		return !asking().MatchString(known) || len(above) > 0 && readCommand().MatchString(above[len(above)-1].text)
	}
	for _, l := range slices.Backward(above) {
		if ranSomething().MatchString(l.text) {
			return unlike(l.text) && (asking().MatchString(at.left) || readCommand().MatchString(l.text) && !shellPrompt().MatchString(at.left))
		}
	}
	return false
}

// promptDepth is how many rows above the screen a prompt and the stub can reach.
const promptDepth = 16

// read looks at the screen again.
func (at *prompt) read(t *tmux, p pane) (err error) {
	if at.view, err = t.look(p, promptDepth); err == nil {
		at.left, at.right = at.view.aroundCaret()
		at.left = tail(at.left, 256) // it may follow any amount of output
	}
	return err
}

// interactive reports whether a shell with these arguments takes its commands from the terminal.
func interactive(args []string) bool {
	for i := 1; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "-s":
			return true
		case slices.Contains([]string{"--rcfile", "--init-file", "-o", "+o", "-O", "+O", "-C", "--init-command", "--features"}, arg):
			i++
		case arg == "--command", !strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "+"),
			!strings.HasPrefix(arg, "--") && strings.Contains(arg, "c"):
			return false
		}
	}
	return true
}

// awaitPrompt waits for as long as it is likely that a prompt is coming. It
// calls slow if there is none for half a second.
func (tr *tracker) awaitPrompt(ctx context.Context, p pane, t tty, slow func()) (at prompt, err error) {
	began, ended := time.Now(), tr.recall(p).ended
	repaint := sync.OnceFunc(func() { syscall.Kill(at.pid, syscall.SIGWINCH) })
	dismiss := sync.OnceFunc(func() {
		up, _ := at.view.stubPlace(stub(at.shell, marks{}), 0)
		tr.tmux.paste(p, dismissStub(up))
	})
	_, err = poll(ctx, forever, func() (bool, error) {
		if at, err = tr.inspect(p, t, true); err != nil {
			return false, err
		}
		waited, patience := time.Since(began), 300*time.Millisecond
		reader, _ := t.hasReader()
		switch {
		case at.ready && t.hasInput(): // so the screen is out of date
			if at.ready = false; waited < echoLimit {
				return false, nil
			}
			return false, at.refusal(p, "has keys that its shell has yet to read", "Try again, or use another pane")
		case at.ready && at.shell == fish && at.left == "" && waited > patience/3:
			// Other output has pushed the prompt up, and fish would go on editing where it was.
			repaint()
			return waited > 2*patience, nil
		case at.ready:
			return at.left != "" || waited > patience, nil // a line editor starts before its prompt is drawn
		case at.view.fullScreen || at.view.dead():
			patience = 0
		case at.left == "" && at.hasStubWaiting(): // a process of ours was killed just after its Enter
			if patience = 2 * time.Second; waited > settleTime {
				dismiss()
			}
		case t.age(p.pid) < time.Minute && ended.IsZero() && starting(p, t, at):
			patience = forever
		case time.Since(ended) < 3*time.Second && at.left == "":
			patience = 3 * time.Second // the prompt may run slow programs
		case at.shell != "" && at.left == "", at.shell == posix && !reader: // sh draws its prompt before it reads
			patience = 2 * time.Second
		}
		if waited < patience {
			if waited > 500*time.Millisecond {
				slow()
			}
			return false, nil
		}
		if again, _ := tr.inspect(p, t, false); again.ready { // the prompt came in the middle of the first look
			return false, nil
		}
		return false, at.refusal(p, "is not at a shell prompt: it is running "+at.describe(p),
			"Use send-keys to type into it, or use another pane")
	})
	if ctx.Err() != nil && at.view != nil && !at.ready {
		err = at.refusal(p, "did not reach a shell prompt in time: it is running "+at.describe(p), "Try again, with a longer timeout")
	}
	return at, err
}

// starting reports whether the pane's own shell has yet to show its first prompt.
func starting(p pane, t tty, at prompt) bool {
	args := processArgs(p.pid)
	if reader, _ := t.hasReader(); len(args) == 0 || reader && at.left != "" { // the rc file may be asking something
		return len(args) == 0
	}
	if shellNamed(args[0]) != "" && !interactive(args) { // what counts is the last program of its script
		script := args[len(args)-1]
		last := strings.Fields(script[strings.LastIndexAny(script, ";&")+1:])
		args = slices.DeleteFunc(last, func(word string) bool { return word == "exec" })
	}
	if len(args) == 0 {
		return false
	}
	name := filepath.Base(args[0])
	return (shellNamed(name) != "" && interactive(args) || strings.HasPrefix(name, "tmux") || slices.Contains(relays, name) && at.left == "") &&
		!slices.ContainsFunc(at.view.lines, func(l line) bool { return ranSomething().MatchString(l.text) })
}

func (at prompt) describe(p pane) string {
	if at.program == "" || at.shell != "" && at.shell != unknown {
		return "a command in " + clipTo(p.Command, 60)
	}
	return clipTo(at.program, 60)
}

// A refusal says why a pane is not fit for a command, and shows its screen.
type refusal struct{ error }

func (at prompt) refusal(p pane, why, next string) error {
	return refusal{fmt.Errorf("pane %s %s, so the command was not run. %s.\n%s", p.ID, why, next, report(tail(joinLines(at.view.screen()), 3000)))}
}

// What the screen alone tells of text that someone has typed and not yet run.

var (
	zshContinuation = lazyRegexp(`^((for|foreach|while|until|repeat|select|if|then|else|elif|case|function|cursh|subsh|cmdsubst|mathsubst|math|cond|array|always|[db]?quote|heredocd?|braceparam|pipe|errpipe|cmdand|cmdor) ?)+> $`)
	firstPrompt     = lazyRegexp(`^.*?[$#%>❯➜»λ]\s*|^\S+ `)
)

// continuing reports whether the prompt asks for more of a command that someone
// began. known is the pane's main prompt, if that has been seen.
func (at prompt) continuing(known string) bool {
	if zshContinuation().MatchString(at.left) {
		return true
	}
	usual := at.left == "> "
	if at.shell == fish || !usual && (at.left == known && known != "" || shellPrompt().MatchString(at.left)) {
		return false
	}
	// Gather the lines that have this prompt, and the one that they may continue.
	v, first := at.view, at.view.caretLine()
	var code string
	for first > 0 && at.left != "" && strings.HasPrefix(v.lines[first-1].text+" ", at.left) {
		first--
		code = strings.TrimPrefix(v.lines[first].text+" ", at.left)[:max(0, len(v.lines[first].text)-len(at.left))] + "\n" + code
	}
	if code = strings.TrimSuffix(code, "\n"); strings.HasSuffix(code, "^C") {
		return false
	}
	if unfinished(code) { // the main prompt may look the same
		return true
	}
	if first == 0 || at.left == known && known != "" {
		return first == 0 && v.lines[0].row > 0 && at.left != known
	}
	opening := v.lines[first-1].text
	if usual && (ranSomething().MatchString(opening) || known != "" && strings.HasPrefix(opening, known)) {
		return true
	}
	begun, found := strings.CutPrefix(opening, known)
	if known == "" || !found {
		begun = opening[len(firstPrompt().FindString(opening)):]
		found = usual || ranSomething().MatchString(opening)
	}
	return found && unfinished(strings.TrimSuffix(begun+"\n"+code, "\n"))
}

// showsText reports whether the caret's line plainly has text typed on it. Any
// key could disturb that, as by taking back the slash of a completion.
func (at prompt) showsText(known paneMemory) bool {
	if !strings.HasSuffix(at.left, " ") && !strings.ContainsAny(tail(at.left, 1), "$#%>") && at.left != known.prompt && ranSomething().MatchString(at.left) {
		return true
	}
	rightPrompt := strings.HasPrefix(at.right, " ") && at.view.width-at.view.caretX-textWidth(at.right) <= 4
	leftOver := at.cooked || strings.HasSuffix(known.lastLine, at.right) // a progress line that the prompt was drawn over
	return at.right != "" && !rightPrompt && !leftOver
}

// hasTextBeforeStub reports whether anything stands between the prompt and the stub.
func (at prompt) hasTextBeforeStub(prompt, stub string) bool {
	for _, l := range slices.Backward(at.view.lines[:at.view.caretLine()+1]) {
		rest, prompted := strings.CutPrefix(l.text, prompt)
		if typed, _, found := strings.Cut(rest, head(stub, 16)); found || prompted {
			// Without echoe, our own letters and the keys that erase them still show.
			return found && prompted && prompt != "" && strings.Trim(typed, `li ^?H\/`) != ""
		}
	}
	return false
}

// textToCaret returns the last lines before the caret, and its own up to it.
func (v *view) textToCaret() string {
	left, _ := v.aroundCaret()
	i := v.caretLine()
	return joinLines(v.lines[max(0, i-promptDepth):i]) + "\n" + left
}

// hasTextAfterStub reports whether the line that was entered at the prompt was seems
// to go on past the stub. At the margin, whatever is printed next joins it.
func (at prompt) hasTextAfterStub(was prompt, stub string) bool {
	rest, found := strings.CutPrefix(at.view.lines[max(0, at.view.caretLine()-1)].text, was.left+stub)
	return found && was.lacksAhead(rest) && (was.view.caretX+len(stub))%was.view.width != 0
}

// lacksAhead reports whether text could be typed, rather than left over past the caret.
func (at prompt) lacksAhead(text string) bool {
	ahead := at.right + "\n" + joinLines(at.view.lines[at.view.caretLine()+1:])
	return !strings.HasPrefix(text, " ") && !strings.Contains(ahead, strings.TrimRight(text, " "))
}

// endsInStub reports whether the stub is the last thing before the caret.
func (at prompt) endsInStub(stub string) bool {
	return strings.HasSuffix(withoutSpaces(at.view.textToCaret()), withoutSpaces(stub))
}

// hasStubWaiting reports whether any shell's stub is the last thing that was entered.
func (at prompt) hasStubWaiting() bool {
	return slices.ContainsFunc([]shell{bash, fish, unknown}, func(s shell) bool { return at.endsInStub(stub(s, marks{})) })
}
