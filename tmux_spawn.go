package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

// spawn runs create, a tmux command that makes a pane, and returns that pane. It
// runs argv in dir, or with no argv a shell.
func (t *tmux) spawn(create cmd, dir string, argv ...string) (pane, error) {
	where := cmd{"-c", literal(dir)}
	create = append(append(create, "-d", "-P", "-F", t.format(new(pane).fields())), where...)
	if create[0] == "new-session" && os.Getenv("SSH_AUTH_SOCK")+os.Getenv("DISPLAY") == "" {
		create = append(create, "-E") // or tmux would take from the session what our thin environment lacks
	}
	if argv != nil {
		// The pane must be told to remain before its command can end, so something else holds it until then.
		create = append(create, "--", "sleep", "10")
	}
	cmds := []cmd{create}
	if create[0] == "new-session" { // with no target, these mean the newest session
		cmds = append(cmds, cmd{"if-shell", "-F", "#{m/r:^(1|on|keep),#{destroy-unattached}}", "set-option destroy-unattached off"})
	}
	out, err := t.create(cmds...)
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

// spawnIn is spawn in a new window of the session with that exact name, which it
// makes if need be. Other processes may be making or closing it too.
func (t *tmux) spawnIn(session, window, dir string, argv ...string) (p pane, err error) {
	for range 10 {
		p, err = t.spawn(cmd{"new-session", "-s", literal(session), "-n", literal(window), "-x", "200", "-y", "50"}, dir, argv...)
		if err == nil || !strings.Contains(err.Error(), "duplicate session") {
			break
		}
		p, err = t.spawn(cmd{"new-window", "-t", "=" + session + ":", "-n", literal(window)}, dir, argv...)
		if !errors.As(err, new(notFound)) && !errors.Is(err, errNoServer) {
			break
		}
	}
	return p, err
}

// checkTmuxName refuses a name that would clog the status line.
func checkTmuxName(name string) error {
	if len(name) > 1000 {
		return usagef("name is over the limit of 1,000 bytes")
	}
	return nil
}

// keepZoom zooms again each window that was zoomed when its pane was resolved.
// tmux unzooms for any change of layout, even one that fails.
func (t *tmux) keepZoom(panes ...pane) {
	for _, p := range panes {
		if p.inZoomedWindow() {
			t.run(setZoom(p.WindowID, true))
		}
	}
}

// setZoom exists because tmux can only toggle.
func setZoom(id string, on bool) cmd {
	differs := "#{window_zoomed_flag}"
	if on {
		differs = "#{?window_zoomed_flag,0,1}"
	}
	return cmd{"if-shell", "-F", "-t", id, differs, encode(cmd{"resize-pane", "-Z", "-t", id})}
}
