package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"reflect"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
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
	if errors.Is(err, flag.ErrHelp) {
		return help([]string{name})
	}
	if err != nil {
		return usagef("%v; see tmux-mcp help %s", err, name)
	}
	a := newApp(opts)
	defer a.close()
	failure := exitStatus(exitFailure)
	if a.tmux.pool.firstSize = 5; name == "execute-command" {
		a.tmux.pool.firstSize = 20
		failure = exitNotRun // 1 would pass for the command's own
	}
	if t, err = a.tool(name); err != nil {
		return fail(err, failure)
	}

	ctx, stop := untilSignal()
	defer stop()
	c := a.newCall(ctx, t)
	c.person = true
	if !line.json {
		c.stream = os.Stdout
	}
	c.ctx, c.interrupts = interruptible(ctx)
	var answer reply
	if line.follow {
		err = follow(c, t, line)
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
			offer, done := context.WithTimeout(ctx, settleTime)
			select {
			case interrupts <- struct{}{}:
				done()
			case <-offer.Done():
				done()
				return
			}
		}
	}()
	return ctx, interrupts
}

// flagName is how the command line spells a parameter.
func (p param) flagName() string {
	if p.target {
		return "t"
	}
	var b strings.Builder
	for _, r := range p.name {
		if unicode.IsUpper(r) {
			b.WriteByte('-')
		}
		b.WriteRune(unicode.ToLower(r))
	}
	return b.String()
}

func (p param) isPositional() bool { return !p.target && (p.required || p.positional) }

// parseCommandLine turns words into the arguments that an MCP client would send.
func parseCommandLine(t *tool, opts *options, words []string) (line commandLine, err error) {
	fs := opts.flags()
	fs.BoolVar(&line.json, "json", false, "")
	if t.name == "watch-pane" {
		fs.BoolVar(&line.follow, "follow", false, "")
	}
	params := t.params()
	values := map[string][]string{}
	for _, p := range params {
		set := func(value string) error {
			values[p.name] = append(values[p.name], value)
			return nil
		}
		if p.kind == reflect.Bool {
			fs.BoolFunc(p.flagName(), "", set)
		} else {
			fs.Func(p.flagName(), "", set)
		}
	}
	rest, err := parseAnywhere(fs, words)
	if err != nil {
		return line, err
	}
	line.args = arguments{}
	for _, p := range params {
		given := values[p.name]
		if p.isPositional() && given == nil && len(rest) > 0 {
			given, rest = rest[:1], rest[1:]
		}
		if given == nil && p.required {
			return line, fmt.Errorf("%s needs %s", t.name, p.usage())
		}
		if given != nil {
			if line.args[p.name], err = p.encode(given); err != nil {
				return line, err
			}
		}
	}
	if len(rest) > 0 {
		return line, fmt.Errorf("unexpected argument %s (quote a text that has spaces)", clip(rest[0]))
	}
	return line, nil
}

// parseAnywhere is fs.Parse, but with flags also after the other words, which it returns.
func parseAnywhere(fs *flag.FlagSet, words []string) (rest []string, err error) {
	for len(words) > 0 {
		if err := fs.Parse(words); err != nil {
			return nil, err
		}
		if used := len(words) - fs.NArg(); fs.NArg() == 0 || used > 0 && words[used-1] == "--" {
			return append(rest, fs.Args()...), nil
		}
		rest, words = append(rest, fs.Arg(0)), fs.Args()[1:]
	}
	return rest, nil
}

// encode turns the values given for a parameter into JSON.
func (p param) encode(given []string) ([]byte, error) {
	switch p.kind {
	case reflect.Slice:
		return compactJSON(given), nil
	case reflect.Map:
		pairs := map[string]string{}
		for _, pair := range given {
			key, value, ok := strings.Cut(pair, "=")
			if !ok {
				return nil, fmt.Errorf("--%s takes KEY=VALUE, not %s", p.flagName(), clip(pair))
			}
			pairs[key] = value
		}
		return compactJSON(pairs), nil
	}
	text := given[len(given)-1]
	if text == "-" && p.kind == reflect.String && !p.target {
		input, err := io.ReadAll(io.LimitReader(os.Stdin, maxText+2))
		if err != nil {
			return nil, err
		}
		if text = strings.TrimSuffix(string(input), "\n"); len(text) > maxText {
			return nil, fmt.Errorf("%s is over the limit of 1 MiB", p.name)
		}
	}
	if !utf8.ValidString(text) { // JSON would quietly replace the bytes
		return nil, fmt.Errorf("%s is not valid UTF-8", p.name)
	}
	return compactJSON(text), nil
}

// follow is watch-pane over and over, until the pane dies or the timeout passes.
func follow(c *call, t *tool, line commandLine) error {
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
	for args.Timeout = nil; ; args.Timeout = &[]float64{3600}[0] {
		answer, err := watchPane(c, args)
		if errors.Is(err, context.DeadlineExceeded) {
			return nil
		} else if err != nil {
			return err
		}
		r := answer.(*reading)
		if line.json {
			show(r, true)
		} else if r.Status == "changed" {
			open = r.printAfter(open)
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
	rest, err := parseAnywhere(fs, words)
	if errors.Is(err, flag.ErrHelp) {
		return help(nil)
	}
	if err != nil || len(rest) > 1 {
		return usagef("usage: tmux-mcp attach [TARGET]")
	}
	a := newApp(opts)
	defer a.close()
	return a.attach(cmp.Or(append(rest, *name)...))
}

// attach shows a target, or the session used last, in this terminal. Inside
// tmux it switches the client instead, and returns.
func (a *app) attach(name string) error {
	if name == "" {
		sessions, err := a.sessions()
		if len(sessions) == 0 {
			return cmp.Or(err, errors.New("there is no session to attach to; create-session makes one"))
		}
		name = slices.MaxFunc(sessions, func(a, b session) int { return a.activity - b.activity }).ID
	}
	t, err := a.resolve(name)
	if err != nil {
		return err
	}
	all, err := list[pane](a.tmux, "list-panes", "-a") // the scope does not change where we are
	if err != nil {
		return err
	}
	if slices.ContainsFunc(all, a.isSelf) {
		_, err := a.invoke(context.Background(), "focus", targetArg{name})
		return err
	}
	if !isTerminal(os.Stdin) {
		return errors.New("attach needs a terminal")
	}
	p := t.pane()
	return a.tmux.attach(p.sessionID+":"+p.WindowID+"."+p.ID, a.opts.readOnly)
}
