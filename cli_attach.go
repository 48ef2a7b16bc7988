package main

// The subcommands that take a person to a pane.

import (
	"context"
	"errors"
	"os"
	"slices"
)

type attachArgs struct {
	Target *string `json:"target" arg:"target,positional" help:"A session, window, pane or agent"`
}

func attach(c *cli, args attachArgs) error {
	a := newApp(c.opts)
	defer a.close()
	if args.Target != nil {
		return a.attach(*args.Target)
	}
	sessions, err := a.tmux.sessions()
	if err != nil {
		return err
	}
	if len(sessions) == 0 {
		return errors.New("there is no session to attach to; create-session makes one")
	}
	return a.attach(slices.MaxFunc(sessions, func(a, b session) int { return a.activity - b.activity }).ID)
}

// attach replaces this process with a tmux client that shows a target. Inside
// tmux it switches the client instead, and returns.
func (a *app) attach(name string) error {
	t, err := a.tmux.resolve(name)
	if err != nil {
		return err
	}
	inside, err := a.tmux.runsUs()
	if err != nil {
		return err
	}
	if inside {
		_, err := a.invoke(context.Background(), "focus", targetArg{name})
		return err
	}
	if !isTerminal(os.Stdin) {
		return errors.New("attach needs a terminal")
	}
	p := t.pane()
	return a.tmux.attach(p.sessionID+":"+p.WindowID+"."+p.ID, a.opts.readOnly)
}
