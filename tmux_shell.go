package main

// The tmux commands that running a command needs: typing only while the person
// is not, and closing a scratch pane only while nobody is looking.

import (
	"fmt"
	"strings"
	"time"
)

// typingPause is how many ticks of tmux's clock, which counts whole seconds, must
// follow a person's last key before we type: so between one and two seconds.
const typingPause = 2

// isBeingTypedIn reports whether a person has pressed a key in the pane just now.
func (v *view) isBeingTypedIn(now time.Time) bool {
	return v.watched && int64(v.sessionActivity) > now.Unix()-typingPause
}

// typedFormat is true if, since shortly before the time looked, a key has come
// from a client whose keys now go to p. It covers every session, as a window can be in several.
func typedFormat(p pane, looked time.Time) string {
	reaches := fmt.Sprintf("#{||:#{==:#{pane_id},%s},#{&&:#{pane_synchronized},#{P:#{?#{==:#{pane_id},%[1]s},1,}}}}", p.ID)
	recent := fmt.Sprintf("#{&&:#{session_attached},#{e|>:#{session_activity},%d}}", looked.Unix()-typingPause)
	return "#{S:#{?#{&&:" + reaches + "," + recent + "},1,}}"
}

// A keyPress is keys that may go to a pane only while it is as we saw it.
type keyPress struct {
	keys    string
	pasted  string // follows keys, as a bracketed paste if the program takes those
	enter   string // follows that
	looked  time.Time
	toShell bool  // tmux must report that the pane is running a shell
	tap     *tap  // if its pipe has yet to open, that opens with the keys
	caret   *view // if set, the caret must be where it is there
}

// pressIfUntouched sends k, unless a person's key has come first. tmux has one
// thread, and checks and sends in one step, so ours come before theirs or not at all.
func (t *tmux) pressIfUntouched(p pane, k keyPress) (sent bool, err error) {
	condition := "#{?" + typedFormat(p, k.looked) + ",0,1}"
	if k.toShell {
		condition = "#{&&:" + condition + ",#{m/r:^((ba|z|fi|da|a)?sh|busybox),#{pane_current_command}}}"
	}
	if k.caret != nil {
		condition = fmt.Sprintf("#{&&:%s,#{==:#{cursor_x},%d}}", condition, k.caret.caretX)
	}
	terms := pasteTerms{condition: condition}
	pipe := k.tap.unopenedPipe()
	if pipe != nil {
		terms.first, terms.firstIf = pipe.opening, "#{?pane_pipe,0,1}"
		pipe.opening = nil
	}
	paste := func(text string, flags ...string) {
		buffer := "tmux-mcp-" + randomID(8)
		send := append(cmd{"paste-buffer", "-d", "-r", "-b", buffer, "-t", p.ID}, flags...)
		if t.version.Load() >= 307 {
			send = append(send, "-S") // or control characters would be escaped
		}
		terms.after = append(terms.after, cmd{"set-buffer", "-b", buffer, "--", text}, send)
	}
	if k.pasted != "" {
		paste(k.pasted, "-p")
	}
	if k.enter != "" {
		paste(k.enter)
	}
	return t.pasteIf(p, k.keys, terms)
}

// socketPath returns where the server listens.
func (t *tmux) socketPath() (string, error) { return t.expand("", "#{socket_path}") }

// useKnownShell restarts a new pane with fallback, if the person's shell is not one that isKnown accepts.
func (t *tmux) useKnownShell(p pane, isKnown func(path string) bool, fallback string) (pane, error) {
	path, err := t.expand(p.ID, "#{default-shell}")
	if err != nil || isKnown(strings.TrimSpace(path)) {
		return p, err
	}
	return t.respawn(p, cmd{"--", fallback, "-l"})
}

// killUnwatched kills a pane of ours, unless someone is attached to its session.
func (t *tmux) killUnwatched(p pane) (killed bool) {
	keep := fmt.Sprintf("#{||:#{session_attached},#{!=:#{pane_pid},%d}}", p.pid)
	out, err := t.run(cmd{"if-shell", "-F", "-t", p.ID, keep, encode(cmd{"display-message", "-p", "kept"}), encode(cmd{"kill-pane", "-t", p.ID})})
	return err != nil || !strings.Contains(out[0], "kept") // with its last pane, the server goes
}

// captureColours returns a pane's lines from depth rows above its screen, with wrapping undone and colours kept.
func (t *tmux) captureColours(p pane, depth int) (*view, string, error) {
	v, out, err := t.capture(p.ID, captureCmd(p.ID, depth, "-Je"))
	if err != nil {
		return nil, "", err
	}
	return v, out[0], nil
}

// keepsUnderlineColours reports whether a capture has them, which it does from tmux 3.3.
func (t *tmux) keepsUnderlineColours() bool { return t.version.Load() >= 303 }
