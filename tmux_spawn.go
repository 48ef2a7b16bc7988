package main

// This file makes sessions, windows and panes. None of them takes the focus. A
// pane that is given a command stays when the command ends, so that its output
// and exit code can be read.

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

// errDuplicateSession says that a new session's name is taken.
var errDuplicateSession = errors.New("duplicate session")

// checkTmuxName refuses a name that would clog the status line.
func checkTmuxName(name string) error {
	if len(name) > 1000 {
		return usagef("name is over the limit of 1,000 bytes")
	}
	return nil
}

// plainName is a session name that every tmux stores as it is, and cannot take for an ID.
var plainName = lazyRegexp(`^\w[\w -]*$`)

// newSession makes a session, with more flags for new-session, and returns its pane.
func (t *tmux) newSession(name string, flags cmd, dir string, argv ...string) (pane, error) {
	// Under destroy-unattached, the session would go when the next client leaves, so the
	// same script must turn that off. It can aim at the session only by a plain name.
	first := name
	if !plainName().MatchString(name) {
		first = "tmux-mcp-" + randomID(8)
	}
	target := "=" + first + ":"
	keep := encode(cmd{"set-option", "-q", "-t", target, "destroy-unattached", "off"})
	then := []cmd{{"if-shell", "-F", "-t", target, "#{m/r:^(1|on|keep),#{destroy-unattached}}", keep}}
	if first != name {
		then = append(then, cmd{"rename-session", "-t", target, "--", literal(name)})
	}
	create := append(cmd{"new-session", "-s", first}, flags...)
	if os.Getenv("SSH_AUTH_SOCK")+os.Getenv("DISPLAY") == "" {
		create = append(create, "-E") // or tmux would take from the session what our thin environment lacks
	}
	p, err := t.spawnThen(create, then, dir, argv)
	if err != nil && first != name {
		t.run(cmd{"kill-session", "-t", target})
	}
	if err != nil && strings.Contains(err.Error(), errDuplicateSession.Error()) {
		err = errDuplicateSession
	}
	return p, err
}

// newWindow makes a window in the session that holds p, and returns its pane.
func (t *tmux) newWindow(p pane, name, dir string, argv ...string) (pane, error) {
	if err := t.checkSession(p); err != nil {
		return pane{}, err
	}
	return t.spawn(cmd{"new-window", "-t", p.sessionID + ":", "-n", literal(name)}, dir, argv...)
}

// spawnIn makes a window in the session with that exact name, which it makes if
// need be. Other processes may be making or closing that session too.
func (t *tmux) spawnIn(session, window, dir string, argv ...string) (p pane, err error) {
	for range 10 {
		p, err = t.newSession(session, cmd{"-n", literal(window), "-x", "200", "-y", "50"}, dir, argv...)
		if err != errDuplicateSession {
			break
		}
		p, err = t.spawn(cmd{"new-window", "-t", "=" + session + ":", "-n", literal(window)}, dir, argv...)
		if !isGone(err) {
			break
		}
	}
	return p, err
}

// spawn runs create, a tmux command that makes a pane, and returns that pane. It
// runs argv in dir, or with no argv a shell.
func (t *tmux) spawn(create cmd, dir string, argv ...string) (pane, error) {
	return t.spawnThen(create, nil, dir, argv)
}

// spawnThen is spawn, with commands to follow create in the same script.
func (t *tmux) spawnThen(create cmd, then []cmd, dir string, argv []string) (pane, error) {
	where := cmd{"-c", literal(dir)}
	create = slices.Concat(create, cmd{"-d", "-P", "-F", t.format(new(pane).fields())}, where)
	if argv != nil {
		// The pane must be told to remain before its command can end, so something else holds it until then.
		create = append(create, "--", "sleep", "10")
	}
	out, err := t.create(append([]cmd{create}, then...)...)
	if err != nil {
		return pane{}, err
	}
	made := scan[pane](t, out[0])
	if len(made) == 0 {
		return pane{}, errLostServer
	}
	p := made[0]
	if argv == nil {
		return p, nil
	}
	return t.respawn(p, slices.Concat(where, cmd{"--"}, argv), cmd{"set-option", "-p", "-t", p.ID, "remain-on-exit", "on"})
}

// respawn runs first, then respawn-pane with args, on a pane that we have just made.
func (t *tmux) respawn(p pane, args cmd, first ...cmd) (pane, error) {
	out, err := t.run(append(first, append(cmd{"respawn-pane", "-k", "-t", p.ID}, args...),
		cmd{"display-message", "-p", "-t", p.ID, "#{pane_pid} #{pane_tty}"})...)
	if err != nil {
		t.run(cmd{"kill-pane", "-t", p.ID})
		return p, err
	}
	fmt.Sscan(out[len(out)-1], &p.pid, &p.tty)
	return p, nil
}

// commandArgv returns what a new pane runs for a shell command, or nil for none.
func commandArgv(command string) ([]string, error) {
	if command == "" {
		return nil, nil
	}
	if len(command) > 100_000 { // it becomes one argument of the shell, which Linux limits to 128 KiB
		return nil, usagef("command is over the limit of 100,000 bytes for a new pane; use execute-command")
	}
	return []string{"/bin/sh", "-c", withoutComments(holdScript), command}, nil
}

// holdScript runs a new pane's command, $0, as tmux would. tmux stops reading a
// pane once its process has ended, and so can lose a command's last words.
const holdScript = `
	# As a job, the command is what tmux reports the pane to be running. In a script,
	# bash 3, which is macOS's sh, would wait for ever on one that had stopped.
	case $BASH_VERSION in 3.*) ;; *) set -m;; esac
	trap : INT QUIT
	"$SHELL" -c "$0"
	code=$?
	while [ $code -gt 128 ] && jobs %% >/dev/null 2>&1; do
		fg >/dev/null 2>&1 # after Ctrl-Z
		code=$?
	done
	# tmux answers this question once it has read all that came before.
	{ stty -icanon -echo min 0 time 20 && printf '\033[5n' && dd count=1 of=/dev/null; } 2>/dev/null
	exit $code
`
