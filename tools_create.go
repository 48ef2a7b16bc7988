package main

import (
	"cmp"
	"fmt"
	"strings"
)

// startArgs say what a new pane runs.
type startArgs struct {
	Directory string `json:"directory" help:"Where it starts"`
	Command   string `json:"command" help:"Run this, not a shell"`
}

// start is spawn for a tool's arguments.
func (a *app) start(create cmd, args startArgs) (pane, error) {
	dir, err := directory(args.Directory)
	if err != nil {
		return pane{}, err
	}
	if args.Command == "" {
		return a.tmux.spawn(create, dir)
	}
	if len(args.Command) > 100_000 { // it becomes one argument of the shell, which Linux limits to 128 KiB
		return pane{}, usagef("command is over the limit of 100,000 bytes for a new pane; use execute-command")
	}
	return a.tmux.spawn(create, dir, "/bin/sh", "-c", squeeze(holdScript), args.Command)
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

// checkSessionName also keeps a session from being made, or renamed, out of sight.
func (a *app) checkSessionName(id, name string) error {
	if !a.tmux.inScope(id, name) {
		return fmt.Errorf("a session named %s would be outside the scope, which is %s", clip(name), someOf(a.opts.scope))
	}
	return checkTmuxName(name)
}

type createSessionArgs struct {
	Name string `json:"name" arg:"required"`
	startArgs
}

func createSession(c *call, a createSessionArgs) (reply, error) {
	if err := c.checkSessionName("", a.Name); err != nil {
		return nil, err
	}
	p, err := c.start(cmd{"new-session", "-s", literal(a.Name)}, a.startArgs)
	if err != nil {
		if strings.Contains(err.Error(), "duplicate session") {
			err = fmt.Errorf("the session %s already exists; use it, or choose another name", clip(a.Name))
		}
		return nil, err
	}
	s, err := only[session](c.tmux, p.sessionID, "list-sessions")
	s.PaneID = p.ID
	return record[session]{"Session created: ", s}, err
}

type createWindowArgs struct {
	sessionArg
	Name string `json:"name" arg:"required"`
	startArgs
}

func createWindow(c *call, a createWindowArgs) (reply, error) {
	in, err := c.tmux.pane(a.SessionID)
	if err := cmp.Or(err, checkTmuxName(a.Name)); err != nil {
		return nil, err
	}
	p, err := c.start(cmd{"new-window", "-t", in.sessionID + ":", "-n", literal(a.Name)}, a.startArgs)
	if err != nil {
		return nil, err
	}
	w, err := only[window](c.tmux, p.WindowID, "list-windows", "-t", p.sessionID)
	w.PaneID = p.ID
	return record[window]{"Window created: ", w}, err
}

type directionArg struct {
	Direction string `json:"direction" enum:"horizontal,vertical" help:"horizontal is side by side. Default vertical"`
}

func (d directionArg) flag() string {
	if d.Direction == "horizontal" {
		return "-h"
	}
	return "-v"
}

type splitArgs struct {
	paneArg
	directionArg
	Size int `json:"size" range:"1,99" help:"Percent, 1 to 99"`
	startArgs
}

func splitPane(c *call, a splitArgs) (reply, error) {
	old, err := c.tmux.pane(a.PaneID)
	if err != nil {
		return nil, err
	}
	split := cmd{"split-window", "-t", old.ID, a.flag()}
	if a.Size != 0 {
		split = append(split, "-l", fmt.Sprint(a.Size, "%"))
	}
	if _, err := directory(old.Directory); err == nil && a.Directory == "" {
		a.Directory = old.Directory
	}
	p, err := c.start(split, a.startArgs)
	c.tmux.keepZoom(old)
	if err != nil {
		return nil, err
	}
	return c.describe("Pane split successfully. New pane: ", p.ID)
}

func killSession(c *call, a sessionArg) (reply, error) { return c.kill(a.SessionID, sessionKind) }
func killWindow(c *call, a windowArg) (reply, error)   { return c.kill(a.WindowID, windowKind) }
func killPane(c *call, a paneArg) (reply, error)       { return c.kill(a.PaneID, paneKind) }

func (c *call) kill(name string, k kind) (reply, error) {
	t, err := c.tmux.targetToKill(name, k)
	if err != nil {
		return nil, err
	}
	if _, err := c.tmux.run(cmd{"kill-" + k.String(), "-t", t.id()}); err != nil {
		return nil, err
	}
	if k == paneKind && !t.pane().Active {
		c.tmux.keepZoom(t.pane())
	}
	return message{Message: strings.ToUpper(k.String()[:1]) + k.String()[1:] + " " + t.id() + " has been killed"}, nil
}
