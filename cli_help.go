package main

// The command line's help, written from the table of subcommands.

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

const usage = `tmux-mcp lets an assistant, a script or a person work in tmux.

Usage:
  tmux-mcp [flags]                    the MCP server, on stdin and stdout
  tmux-mcp [flags] SUBCOMMAND [args]  tmux-mcp help SUBCOMMAND describes one

Flags:
  -L NAME, -S PATH          the tmux socket, as in tmux
  --tools tmux|agents|all   which tools to offer (default all)
  --read-only               offer only the tools that read
  --scope SESSION           see only this session; may be repeated
  --state DIR               where agents are saved (default ~/.local/state/tmux-mcp)
  --shell-type T, -s T      accepted and not needed: the shell is detected
  --debug                   log to stderr
  --version, --help

A target (-t) is an ID (%%3, @2, $1), an exact name (dev, dev:logs, dev:1.2) or an agent.
A text argument of - is read from stdin.
Exit status: 0; 1 failure; 2 bad usage; 124 timeout. run and execute-command exit
with the command's own code, or 125 if they could not run it.

Subcommands:
%s
Tools, for which --json prints the record:
%s`

type helpArgs struct {
	Subcommand string `json:"subcommand" arg:"positional" help:"Default: list them all"`
}

func help(c *cli, args helpArgs) error {
	if args.Subcommand == "" {
		fmt.Fprintf(c.out, usage, summarize(ownCommands()), summarize(toolCommands()))
		return nil
	}
	command, err := subcommand(args.Subcommand)
	if err != nil {
		return err
	}
	var table [][]string
	for _, p := range command.params() {
		if p.name == command.gathers {
			table = append(table, []string{"  WORD...", "A program and its arguments"})
		} else {
			table = append(table, []string{"  " + p.usage(), p.help})
		}
	}
	if command.follows {
		table = append(table, []string{"  --follow", aboutFollow})
	}
	if command.prints {
		table = append(table, []string{"  --json", aboutJSON})
	}
	fmt.Fprintf(c.out, "Usage: %s\n\n%s\n\n", command.synopsis(), command.about)
	if table != nil {
		fmt.Fprintln(c.out, alignColumns(table))
	}
	if command.waitsByDefault() {
		fmt.Fprint(c.out, "On the command line, there is no time limit unless --timeout gives one.\n\n")
	}
	fmt.Fprintf(c.out, "Example:\n  %s\n", command.exampleLine())
	return nil
}

// summarize gives each command a line.
func summarize(commands []cliCommand) string {
	var table [][]string
	for _, command := range commands {
		table = append(table, []string{"  " + command.name, command.summary()})
	}
	return alignColumns(table)
}

// summary is the first sentence of a tool's description.
func (t *tool) summary() string {
	first, _, _ := strings.Cut(t.about, ". ")
	return clipTo(strings.TrimSuffix(first, "."), 90)
}

func (t *tool) waitsByDefault() bool {
	return slices.ContainsFunc(t.params(), func(p param) bool { return p.name == "timeout" && !strings.Contains(p.help, "Default 0") })
}

func (t *tool) exampleLine() string { return strings.TrimSpace("tmux-mcp " + t.name + " " + t.example) }

func (command cliCommand) synopsis() string {
	words, last := []string{"tmux-mcp", command.name}, "[flags]"
	for _, p := range command.params() {
		switch {
		case p.name == command.gathers:
			last += " WORD..."
		case p.required:
			words = append(words, p.usage())
		case p.target || p.positional:
			words = append(words, "["+p.usage()+"]")
		}
	}
	return strings.Join(append(words, last), " ")
}

// usage shows how a parameter is given on the command line.
func (p param) usage() string {
	flag := "--" + p.flagName()
	switch {
	case p.isPositional() && p.enum != nil:
		return strings.Join(p.enum, "|")
	case p.isPositional():
		return strings.ToUpper(p.name)
	case p.target:
		return "-t TARGET"
	case p.enum != nil:
		return flag + " " + strings.Join(p.enum, "|")
	}
	return flag + map[reflect.Kind]string{
		reflect.String: " TEXT", reflect.Int: " N", reflect.Float64: " SECONDS", reflect.Slice: " ITEM ...", reflect.Map: " KEY=VALUE ...",
	}[p.kind]
}
