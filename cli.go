package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"reflect"
	"slices"
	"strings"
	"time"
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
		return line, fmt.Errorf("%w (a text that begins with - goes last, after --)", err)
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
		return line, fmt.Errorf("unexpected argument %s (quote a text that has spaces)", quoted(rest[0]))
	}
	return line, nil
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
				return nil, fmt.Errorf("--%s takes KEY=VALUE, not %s", p.flagName(), quoted(pair))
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

const usage = `tmux-mcp lets an assistant, a script or a person work in tmux.

Usage:
  tmux-mcp [flags]                the MCP server, on stdin and stdout
  tmux-mcp [flags] TOOL [args]    any tool, from the shell; --json prints its record
  tmux-mcp tui                    watch and steer panes and agents
  tmux-mcp attach [TARGET]        hand this terminal to tmux
  tmux-mcp register [--client claude|codex|gemini] [--name N] [--global] [--force] [--print] [flags]
                                  add this server, with those flags, to a client
  tmux-mcp help [TOOL]

Flags:
  -L NAME, -S PATH          the tmux socket, as in tmux
  --tools tmux|agents|all   which tools to offer (default all)
  --read-only               offer only the tools that read
  --scope SESSION           see only this session; may be repeated
  --state DIR               where agents are saved (default ~/.local/state/tmux-mcp)
  --shell-type T, -s T      accepted and not needed: the shell is detected
  --debug                   log to stderr
  --version, --help

A target (-t) is an ID (%3, @2, $1) or an exact name (dev, dev:logs, dev:1.2).
A text argument of - is read from stdin.
Exit status: 0; 1 failure; 2 bad usage; 124 timeout. execute-command exits with
the command's own code, or 125 if it could not run it.

Tools:
`

// help prints the usage, or that of the tool named.
func help(words []string) error {
	if len(words) == 0 || words[0] == "tui" || words[0] == "attach" || words[0] == "register" {
		var table [][]string
		for _, t := range toolTable() {
			if _, err := subcommand(t.name); err == nil {
				first, _, _ := strings.Cut(t.about, ". ")
				table = append(table, []string{"  " + t.name, clipTo(strings.TrimSuffix(first, "."), 90)})
			}
		}
		fmt.Print(usage, alignColumns(table))
		return nil
	}
	t, err := subcommand(words[0])
	if err != nil {
		return err
	}
	var table [][]string
	for _, p := range t.params() {
		table = append(table, []string{"  " + p.usage(), p.help})
	}
	if t.name == "watch-pane" {
		table = append(table, []string{"  --follow", "Keep printing what is new, like tail -f"})
	}
	table = append(table, []string{"  --json", "Print the record"})
	fmt.Printf("Usage: %s\n\n%s\n\n%s\n", t.synopsis(), t.about, alignColumns(table))
	if t.waitsByDefault() {
		fmt.Print("On the command line, there is no time limit unless --timeout gives one.\n\n")
	}
	fmt.Printf("Example:\n  %s\n", t.exampleLine())
	return nil
}

func (t *tool) waitsByDefault() bool {
	return slices.ContainsFunc(t.params(), func(p param) bool { return p.name == "timeout" && !strings.Contains(p.help, "Default 0") })
}

func (t *tool) exampleLine() string { return strings.TrimSpace("tmux-mcp " + t.name + " " + t.example) }

func (t *tool) synopsis() string {
	words := []string{"tmux-mcp", t.name}
	for _, p := range t.params() {
		if p.required {
			words = append(words, p.usage())
		} else if p.target || p.positional {
			words = append(words, "["+p.usage()+"]")
		}
	}
	return strings.Join(append(words, "[flags]"), " ")
}

// usage shows how a parameter is given on the command line.
func (p param) usage() string {
	flag := "--" + p.flagName()
	switch {
	case p.target:
		return "-t TARGET"
	case p.isPositional():
		return strings.ToUpper(p.name)
	case p.enum != nil:
		return flag + " " + strings.Join(p.enum, "|")
	}
	return flag + map[reflect.Kind]string{
		reflect.String: " TEXT", reflect.Int: " N", reflect.Float64: " SECONDS", reflect.Slice: " ITEM ...", reflect.Map: " KEY=VALUE ...",
	}[p.kind]
}
