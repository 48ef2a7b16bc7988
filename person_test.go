package main

import (
	"fmt"
	"strings"
)

// A person has a terminal attached to the rig's tmux. The terminal is a pane of
// a second tmux server, so their keys are real ones, which move tmux's clocks.
type person struct {
	r      *rig
	socket string
}

// attach seats a person, 100 by 30, at the session that holds target.
func (r *rig) attach(target string) *person {
	r.t.Helper()
	r.count++
	p := &person{r, fmt.Sprint(r.socket, "-person", r.count)}
	before := r.tryTmux("list-clients", "-F", "#{client_name}")
	p.terminal("-f", "/dev/null", "new-session", "-d", "-x", "100", "-y", "30", "--",
		"env", "-u", "TMUX", "tmux", "-u", "-S", r.socket, "attach-session", "-t", target)
	r.t.Cleanup(func() { r.command("tmux", "-S", p.socket, "kill-server").Run() })
	eventually(r.t, "a client to attach", func() bool { return len(r.tryTmux("list-clients", "-F", "#{client_name}")) > len(before) })
	return p
}

// terminal runs a command of the tmux server that plays the person's terminal.
func (p *person) terminal(args ...string) string {
	p.r.t.Helper()
	out, err := p.r.command("tmux", append([]string{"-u", "-S", p.socket}, args...)...).CombinedOutput()
	if err != nil {
		p.r.t.Fatalf("the person's terminal, %q: %v: %s", args, err, out)
	}
	return strings.TrimSuffix(string(out), "\n")
}

// presses sends bytes from the person's keyboard.
func (p *person) presses(keys string) {
	p.r.t.Helper()
	args := []string{"send-keys", "-H"}
	for _, c := range []byte(keys) {
		args = append(args, fmt.Sprintf("%x", c))
	}
	p.terminal(args...)
}

// screen returns what the person sees, with the status line and any popup.
func (p *person) screen() string { return p.terminal("capture-pane", "-p") }
