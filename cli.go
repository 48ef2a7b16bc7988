package main

// The command line. Each tool is a subcommand, and so is each row of ownCommands.
// Both kinds describe their arguments with a tagged struct, from which come the
// parser (cli_args.go), the help (cli_help.go) and completion (cli_complete.go).

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"sync/atomic"
	"time"
)

// A cli is one run of the command line.
type cli struct {
	opts    *options
	out     *stdout
	failure exitStatus // the status to exit with after an error
}

// A cliCommand is a subcommand.
type cliCommand struct {
	*tool       // its name, description and parameters
	prints bool // it prints a tool's reply, so takes --json
	run    func(c *cli, line commandLine) error

	// If set, this parameter gets all the words after the flags, as one shell command.
	gathers string
}

// ownCommands are the subcommands that are not in the table of tools.
func ownCommands() []cliCommand {
	return []cliCommand{
		own("tui", runTUI, "--agents",
			"Watch and steer panes and agents."),
		own("attach", attach, "dev:logs",
			"Show a target in this terminal. Inside tmux it switches your client. With no target, it is the session used last."),
		own("status", printStatus, "",
			"Print one short line about the agents, for tmux's status-right. ▲ counts those that need you, ✓ those with a result that you have not seen, and ● those that are busy."),
		own("register", register, "--client codex --tools tmux",
			"Add this server to an MCP client. The entry gets the server's flags that are given here."),
		own("shell-init", printShellInit, "zsh",
			"Print code for a shell's rc file, which lets capture-commands read your own commands."),
		own("completion", printCompletion, "bash",
			"Print code that completes tools, flags, targets, agents and tasks."),
		own("help", help, "send-keys",
			"Describe a subcommand."),
	}
}

// own makes a subcommand of a handler, as define makes a tool.
func own[A any](name string, handler func(*cli, A) error, example, about string) cliCommand {
	t := define[A](name, reads, nil, example, about)
	return cliCommand{tool: t, run: func(c *cli, line commandLine) error {
		args, err := t.decode(line.args)
		if err != nil {
			return usagef("%w; see tmux-mcp help %s", err, name)
		}
		return handler(c, args.(A))
	}}
}

// toolCommands are the tools, with shorter forms of two of them first.
func toolCommands() []cliCommand {
	var all []cliCommand
	for _, t := range toolTable() {
		if !t.mcpOnly {
			all = append(all, cliCommand{tool: t, prints: true, run: func(c *cli, line commandLine) error { return c.runTool(t, line) }})
		}
	}
	alias := func(name, of, example, about string) cliCommand {
		command, _ := commandNamed(all, of)
		renamed := *command.tool
		renamed.name, renamed.example, renamed.about = name, example, about
		command.tool = &renamed
		return command
	}
	run := alias("run", "execute-command", "-t dev git commit -m 'Fix it'",
		"Run a command given as words. It is execute-command with each word quoted, so flags go before the words.")
	run.gathers = "command"
	ls := alias("ls", "list-panes", "-t dev", "List panes. It is list-panes.")
	return append([]cliCommand{run, ls}, all...)
}

func allCommands() []cliCommand { return append(ownCommands(), toolCommands()...) }

func commandNamed(commands []cliCommand, name string) (cliCommand, bool) {
	at := slices.IndexFunc(commands, func(c cliCommand) bool { return c.name == name })
	if at < 0 {
		return cliCommand{}, false
	}
	return commands[at], true
}

// subcommand finds the one with that name.
func subcommand(name string) (cliCommand, error) {
	if command, ok := commandNamed(ownCommands(), name); ok { // first, as each new shell runs two of these
		return command, nil
	}
	if command, ok := commandNamed(toolCommands(), name); ok {
		return command, nil
	}
	if slices.ContainsFunc(toolTable(), func(t *tool) bool { return t.name == name }) {
		return cliCommand{}, usagef("%s is for MCP clients only, as results live in one process; execute-command waits for its own", name)
	}
	var names []string
	for _, command := range allCommands() {
		names = append(names, command.name)
	}
	return cliCommand{}, usagef("unknown tool %s%s; tmux-mcp help names them all", quoted(name), didYouMean(name, names))
}

// dispatch runs the subcommand that args name, or with none the MCP server.
func (c *cli) dispatch(args []string) error {
	fs := c.opts.flags()
	showVersion := fs.Bool("version", false, "Print the version")
	allowJoined(fs, args)
	err := fs.Parse(withoutBareShellType(args))
	switch {
	case errors.Is(err, flag.ErrHelp):
		return help(c, helpArgs{})
	case err != nil:
		return usagef("%w; see tmux-mcp --help", explainFlagError(fs, err))
	case *showVersion:
		fmt.Fprintln(c.out, "tmux-mcp", version())
		return nil
	case fs.NArg() == 0:
		return serveMCP(c)
	}
	name, words := fs.Arg(0), fs.Args()[1:]
	switch name { // these two are for our own use, and read their words themselves
	case "agent-process":
		return agentProcess(c.opts, words)
	case "complete-line":
		return completeLine(c, words)
	}
	command, err := subcommand(name)
	if err != nil {
		return err
	}
	line, err := parseCommandLine(command, c.opts, words)
	if errors.Is(err, flag.ErrHelp) {
		return help(c, helpArgs{name})
	}
	if err != nil {
		return usagef("%w; see tmux-mcp help %s", err, name)
	}
	return command.run(c, line)
}

func printShellInit(c *cli, args shellArg) error {
	code, err := shellInit(args.Shell)
	fmt.Fprint(c.out, code)
	return err
}

// About how many scripts tmux gets from one run. A run that needs more starts another client.
const (
	scriptsOfATool    = 5
	scriptsOfACommand = 20
)

// runTool calls a tool and prints its reply.
func (c *cli) runTool(t *tool, line commandLine) error {
	a := newApp(c.opts)
	defer a.close()
	a.tmux.expect(scriptsOfATool)
	if t.ownExit {
		a.tmux.expect(scriptsOfACommand)
		c.failure = exitNotRun // 1 would pass for the command's own
	}
	if err := a.withheld(t); err != nil {
		return err
	}

	ctx, stop := untilSignal()
	defer stop()
	context.AfterFunc(c.out.failed, stop)
	call := a.newCall(ctx, t)
	call.whole = true
	call.shell = &shellUser{remark: remark, takeInterrupts: routeInterrupts(stop)}
	if !line.json {
		call.shell.stream = c.out
	}
	var answer reply
	var err error
	if line.follow {
		err = follow(call, t, line, c.out)
	} else {
		answer, err = t.call(call, line.args)
	}
	switch {
	case err == nil:
		return show(c.out, answer, line.json)
	case c.out.failed.Err() != nil:
		return exitStatus(exitBrokenPipe)
	case errors.Is(err, context.Canceled):
		return exitStatus(exitInterrupted)
	}
	return err
}

// routeInterrupts has Ctrl-C call cancel, until a call takes the interrupts in
// order to pass them on to its command. One that came earlier is still on the
// channel, as the command may have been starting just then.
func routeInterrupts(cancel func()) (take func() <-chan struct{}) {
	var taken atomic.Bool
	signals, interrupts := make(chan os.Signal, 1), make(chan struct{}, 1)
	signal.Notify(signals, os.Interrupt)
	go func() {
		for range signals {
			signalOnce(interrupts)
			if !taken.Load() {
				cancel()
			}
		}
	}()
	return func() <-chan struct{} {
		taken.Store(true)
		return interrupts
	}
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
			fmt.Fprintln(out)
		}
	}()
	longWait := time.Hour.Seconds()
	args.Timeout = nil // the first reading is the screen as it stands
	for {
		answer, err := watchPane(c, args)
		if errors.Is(err, context.DeadlineExceeded) {
			return nil
		}
		if err != nil {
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
		args = args.after(r)
		args.Timeout = &longWait
	}
}
