package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"time"
)

// A commandLine is a parsed use of a tool from the shell.
type commandLine struct {
	args         arguments
	json, follow bool
}

// runTool is the command-line front end.
func runTool(opts *options, name string, words []string) error {
	t, err := subcommand(name)
	if err != nil {
		return err
	}
	line, err := parseCommandLine(t, opts, words)
	if err != nil {
		return usagef("%w; see tmux-mcp help %s", err, name)
	}
	a := newApp(opts)
	defer a.close()
	failure := exitStatus(exitFailure)
	if a.tmux.pool.expected = 5; name == "execute-command" {
		a.tmux.pool.expected = 20
		failure = exitNotRun // 1 would pass for the command's own
	}
	if t, err = a.tool(name); err != nil {
		return fail(err, failure)
	}

	ctx, stop := untilSignal()
	defer stop()
	c := a.newCall(ctx, t)
	c.whole, c.shell = true, &shellUser{remark: remark}
	if !line.json {
		c.shell.stream = stdout{stop}
	}
	c.ctx, c.shell.interrupts = interruptible(ctx)
	var answer reply
	if line.follow {
		err = follow(c, t, line, stdout{stop})
	} else {
		answer, err = t.call(c, line.args)
	}
	switch {
	case errors.Is(err, context.Canceled):
		return exitStatus(130)
	case err != nil:
		return fail(err, failure)
	}
	return show(answer, line.json)
}

func subcommand(name string) (*tool, error) {
	if name == "get-command-result" {
		return nil, usagef("get-command-result is for MCP clients only, as results live in one process; execute-command waits for its own")
	}
	return (&app{opts: &options{group: "all"}, tools: toolTable()}).tool(name)
}

// interruptible returns a channel that offers each Ctrl-C to a call that can pass
// it on, and a context that ends on one that nobody is waiting for.
func interruptible(parent context.Context) (context.Context, <-chan struct{}) {
	ctx, cancel := context.WithCancel(parent)
	signals, interrupts := make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(signals, os.Interrupt)
	go func() {
		defer cancel()
		for range signals {
			select {
			case interrupts <- struct{}{}:
			case <-time.After(100 * time.Millisecond):
				return
			}
		}
	}()
	return ctx, interrupts
}

// follow is watch-pane over and over, until the pane dies or the timeout passes.
func follow(c *call, t *tool, line commandLine, out io.Writer) error {
	decoded, err := t.decode(line.args)
	if err != nil {
		return usageError{err}
	}
	args := decoded.(watchArgs)
	if args.Timeout != nil {
		var cancel context.CancelFunc
		c.ctx, cancel = context.WithTimeout(c.ctx, duration(*args.Timeout))
		defer cancel()
	}
	var open string // the unfinished last line, which comes again
	defer func() {
		if open != "" {
			fmt.Println()
		}
	}()
	hour := 3600.0
	for args.Timeout = nil; ; args.Timeout = &hour {
		answer, err := watchPane(c, args)
		if errors.Is(err, context.DeadlineExceeded) {
			return nil
		} else if err != nil {
			return err
		}
		r := answer.(*reading)
		if line.json {
			fmt.Fprintf(out, "%s\n", compactJSON(r))
		} else if r.Status == "changed" {
			open = r.printAfter(out, open)
		}
		if r.Status == "dead" {
			return errors.New("the pane is dead")
		}
		args.PaneID, args.Cursor = r.paneID, r.Cursor
	}
}

// attach hands the terminal to tmux.
func attach(opts *options, words []string) error {
	fs := opts.flags()
	name := fs.String("t", "", "")
	rest, err := parseSubcommand(fs, words, 1)
	if err != nil {
		return err
	}
	a := newApp(opts)
	defer a.close()
	return a.attach(cmp.Or(append(rest, *name)...))
}

// attach shows a target, or the session used last, in this terminal. Inside
// tmux it switches the client instead, and returns.
func (a *app) attach(name string) error {
	if name == "" {
		sessions, err := a.tmux.sessions()
		if len(sessions) == 0 {
			return cmp.Or(err, errors.New("there is no session to attach to; create-session makes one"))
		}
		name = slices.MaxFunc(sessions, func(a, b session) int { return a.activity - b.activity }).ID
	}
	t, err := a.tmux.resolve(name)
	if err != nil {
		return err
	}
	all, err := list[pane](a.tmux, "list-panes", "-a") // the scope does not change where we are
	if err != nil {
		return err
	}
	if slices.ContainsFunc(all, a.tmux.isSelf) {
		_, err := a.invoke(context.Background(), "focus", targetArg{name})
		return err
	}
	if !isTerminal(os.Stdin) {
		return errors.New("attach needs a terminal")
	}
	p := t.pane()
	return a.tmux.attach(p.sessionID+":"+p.WindowID+"."+p.ID, a.opts.readOnly)
}
