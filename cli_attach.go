package main

// The subcommands that tell a person who needs them, and take them to a pane.

import (
	"context"
	"errors"
	"os"
	"slices"
)

func printStatus(c *cli, _ struct{}) error {
	a := newApp(c.opts)
	defer a.close()
	a.tmux.expect(scriptsOfATool)
	line, err := a.teams.statusLine(context.Background())
	printLines(c.out, line)
	return err
}

type attachArgs struct {
	Target *string `json:"target" arg:"target,positional" help:"A session, window, pane or agent"`
	Next   bool    `json:"next" help:"Go to the agent that has needed someone longest"`
}

func attach(c *cli, args attachArgs) error {
	a := newApp(c.opts)
	defer a.close()
	switch {
	case args.Next && args.Target != nil:
		return usagef("--next finds its own target, so give none")
	case args.Target != nil:
		return a.attach(*args.Target)
	case args.Next:
		return a.attachNext()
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

func (a *app) attachNext() error {
	place, err := a.tmux.ourPlace()
	if err != nil {
		return err
	}
	if place == outsideTmux && !isTerminal(os.Stdin) {
		a.opts.readOnly = true // the attach will fail, so the agent must not be marked as read
	}
	paneID, err := a.teams.nextInNeed(context.Background())
	if err != nil {
		return err
	}
	return a.attach(paneID)
}

// attach replaces this process with a tmux client that shows a target. Inside
// tmux it switches the client instead, and returns.
func (a *app) attach(name string) error {
	t, err := a.tmux.resolve(name)
	if err != nil {
		return err
	}
	place, err := a.tmux.ourPlace()
	if err != nil {
		return err
	}
	if place != outsideTmux {
		_, err := a.invoke(context.Background(), "focus", targetArg{name})
		return err
	}
	if !isTerminal(os.Stdin) {
		return errors.New("attach needs a terminal")
	}
	p := t.pane()
	return a.tmux.attach(p.sessionID+":"+p.WindowID+"."+p.ID, a.opts.readOnly)
}
