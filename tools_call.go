package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"time"
)

// An app is the state of this process, which all of its calls share.
type app struct {
	opts    *options
	tmux    *tmux
	tracker *tracker
	teams   teams
	tools   []*tool
}

// newApp has no side effects: a client may start the server only to ask what it is.
func newApp(opts *options) *app {
	if opts.debug {
		log.SetOutput(os.Stderr)
	}
	t := newTmux(opts)
	return &app{opts, t, newTracker(t), teams{opts, t}, toolTable()}
}

// close removes what this process made. A tmux that hangs must not keep it from exiting.
func (a *app) close() {
	closed := make(chan struct{})
	go func() {
		a.tracker.close()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(800 * time.Millisecond):
	}
	a.tmux.close()
}

// withheld says why the flags withhold a tool, if they do.
func (a *app) withheld(t *tool) error {
	switch {
	case a.opts.group != "all" && a.opts.group != t.group:
		return fmt.Errorf("%s is not offered with --tools %s", t.name, a.opts.group)
	case a.opts.readOnly && t.effect != reads:
		return fmt.Errorf("%s is not offered with --read-only", t.name)
	}
	return nil
}

// tool is the only way to a tool that can be called.
func (a *app) tool(name string) (*tool, error) {
	at := slices.IndexFunc(a.tools, func(t *tool) bool { return t.name == name })
	if at < 0 {
		return nil, usagef("unknown tool %s; tools/list and tmux-mcp help name them all", clip(name))
	}
	return a.tools[at], a.withheld(a.tools[at])
}

// invoke calls a tool with its arguments struct, for a front end written in Go.
func (a *app) invoke(ctx context.Context, name string, args any) (reply, error) {
	t, err := a.tool(name)
	if err != nil {
		return nil, err
	}
	c := a.newCall(ctx, t)
	defer c.arrival.leave()
	c.whole = true
	return t.run(c, args)
}

// A call is one use of a tool.
type call struct {
	*app
	ctx   context.Context
	whole bool // its reply is for a person, so is not capped

	// Until its target is resolved, nobody knows which pane a call is for. So one that
	// types has a place among all such calls, which it keeps until it has one for its pane.
	arrival *turn

	// On the command line, waits have no default limit and go on past a question.
	shell *shellUser
}

// A shellUser is a person or a script on the command line.
type shellUser struct {
	stream     io.Writer // if set, gets a command's output as it comes
	interrupts <-chan struct{}
	remark     func(...string)
}

// newCall must be called in order of arrival. t is nil for work that is no tool.
func (a *app) newCall(ctx context.Context, t *tool) *call {
	c := &call{app: a, ctx: ctx}
	if t != nil && t.effect == types && t.group == "tmux" {
		c.arrival = a.tracker.turns.join("arrival")
	}
	return c
}

// call checks the arguments and runs the tool.
func (t *tool) call(c *call, given arguments) (reply, error) {
	args, err := t.decode(given)
	if err != nil {
		return nil, usageError{err}
	}
	return t.run(c, args)
}

// limit returns how long to wait, given a timeout argument and its default.
func (c *call) limit(timeout *float64, seconds float64) time.Duration {
	if timeout != nil {
		seconds = *timeout
	} else if c.shell != nil && seconds > 0 {
		return forever
	}
	return duration(seconds)
}
