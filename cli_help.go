package main

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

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
