package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"strings"
)

// options are the flags that every front end shares.
type options struct {
	socketName string
	socketPath string
	group      string
	readOnly   bool
	scope      []string
	state      string
	agent      string // TEAM/NAME, in the server that an agent is given
	debug      bool
}

// flags returns a flag set that fills o, with o's present values as defaults.
func (o *options) flags() *flag.FlagSet {
	fs := flag.NewFlagSet("tmux-mcp", flag.ContinueOnError)
	fs.SetOutput(io.Discard)
	fs.StringVar(&o.socketName, "L", o.socketName, "")
	fs.StringVar(&o.socketPath, "S", o.socketPath, "")
	fs.String("shell-type", "", "") // the shell is detected for every command
	fs.String("s", "", "")
	fs.Func("tools", "", func(group string) error {
		if !slices.Contains([]string{"tmux", "agents", "all"}, group) {
			return errors.New("use tmux, agents or all")
		}
		o.group = group
		return nil
	})
	fs.BoolVar(&o.readOnly, "read-only", o.readOnly, "")
	fs.Func("scope", "", func(session string) error {
		if session == "" {
			return errors.New("name a session")
		}
		o.scope = append(o.scope, session)
		return nil
	})
	fs.StringVar(&o.state, "state", o.state, "")
	fs.StringVar(&o.agent, "as-agent", o.agent, "")
	fs.BoolVar(&o.debug, "debug", o.debug, "")
	return fs
}

// args returns the flags that give another process of ours the same tmux, tools and state.
func (o *options) args() (args []string) {
	for _, f := range [][2]string{{"-L", o.socketName}, {"-S", o.socketPath}, {"--state", o.state}} {
		if f[1] != "" && f[0] != "-L" {
			f[1], _ = absPath(f[1]) // it may start in another directory
		}
		if f[1] != "" {
			args = append(args, f[:]...)
		}
	}
	if o.group != "all" {
		args = append(args, "--tools", o.group)
	}
	if o.readOnly {
		args = append(args, "--read-only")
	}
	for _, session := range o.scope {
		args = append(args, "--scope", session)
	}
	return args
}

// withoutBareShellType drops a leading --shell-type that has no value, which would
// otherwise be an error, or swallow the next flag.
func withoutBareShellType(args []string) []string {
	isFlag := func(i int) bool { return i == len(args) || strings.HasPrefix(args[i], "-") }
	for i := 0; i < len(args) && (isFlag(i) || i > 0 && isFlag(i-1)); i++ {
		if (args[i] == "--shell-type" || args[i] == "-s") && isFlag(i+1) {
			return slices.Delete(args, i, i+1)
		}
	}
	return args
}

// allowJoined lets fs take -t%3 among words for -t %3, and likewise -L and -S, as tmux
// does. Beside a plain -t, a word like -test is more likely text, and stays an error.
func allowJoined(fs *flag.FlagSet, words []string) {
	for _, word := range words {
		if len(word) < 3 || !slices.Contains([]string{"-t", "-L", "-S"}, word[:2]) || strings.Contains(word, "=") || slices.Contains(words, word[:2]) {
			continue
		}
		if letter := fs.Lookup(word[1:2]); letter != nil && fs.Lookup(word[1:]) == nil {
			fs.BoolFunc(word[1:], "", func(string) error { return letter.Value.Set(word[2:]) })
		}
	}
}

// parseAnywhere is fs.Parse, but with flags also after the other words, which it returns.
func parseAnywhere(fs *flag.FlagSet, words []string) (rest []string, err error) {
	allowJoined(fs, words)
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

// parseSubcommand is parseAnywhere for one of our own subcommands, which takes at most some words.
func parseSubcommand(fs *flag.FlagSet, words []string, most int) ([]string, error) {
	rest, err := parseAnywhere(fs, words)
	if len(rest) > most {
		err = fmt.Errorf("unexpected argument %s", quoted(rest[most]))
	}
	if err != nil {
		return nil, usagef("%w; see tmux-mcp --help", err)
	}
	return rest, nil
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
