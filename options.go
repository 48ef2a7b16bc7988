package main

// The flags that every front end shares, and how to pass them on.

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"strconv"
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

// flags returns a flag set that fills o, with o's present values as defaults. A
// flag that withholds tools cannot be undone by a later one, so that a wrapper
// which begins with it and adds its caller's words keeps its promise.
func (o *options) flags() *flag.FlagSet {
	fs := flag.NewFlagSet("tmux-mcp", flag.ContinueOnError)
	fs.SetOutput(io.Discard)
	fs.StringVar(&o.socketName, "L", o.socketName, "The name of tmux's socket")
	fs.StringVar(&o.socketPath, "S", o.socketPath, "The path of tmux's socket")
	fs.Func("tools", "Which tools to offer", o.setGroup)
	fs.BoolFunc("read-only", "Offer only the tools that read", o.setReadOnly)
	fs.Func("scope", "See only this session", o.addScope)
	fs.StringVar(&o.state, "state", o.state, "Where agents are saved")
	fs.BoolVar(&o.debug, "debug", o.debug, "Log to stderr")
	// Those with no description are not advertised.
	fs.Func("as-agent", "", o.setAgent)
	fs.String("shell-type", "", "") // the shell is detected for every command
	fs.String("s", "", "")
	return fs
}

var toolGroups = []string{"tmux", "agents", "all"}

func (o *options) setGroup(group string) error {
	switch {
	case !slices.Contains(toolGroups, group):
		return errors.New("use tmux, agents or all")
	case o.group == "all":
		o.group = group
	case group != "all" && group != o.group:
		return fmt.Errorf("an earlier --tools %s withholds them", o.group)
	}
	return nil
}

func (o *options) setReadOnly(value string) error {
	on, err := strconv.ParseBool(value)
	if err != nil {
		return errors.New("use true or false")
	}
	o.readOnly = o.readOnly || on
	return nil
}

func (o *options) addScope(session string) error {
	if session == "" {
		return errors.New("name a session")
	}
	o.scope = append(o.scope, session)
	return nil
}

func (o *options) setAgent(agent string) error {
	if o.agent != "" && agent != o.agent {
		return fmt.Errorf("this is already the agent %s", o.agent)
	}
	o.agent = agent
	return nil
}

// args returns the flags that give another process of ours the same tmux, tools and state.
func (o *options) args() (args []string) {
	addPath := func(flag, path string) {
		if path == "" {
			return
		}
		if abs, err := absPath(path); err == nil { // it may start in another directory
			path = abs
		}
		args = append(args, flag, path)
	}
	if o.socketName != "" {
		args = append(args, "-L", o.socketName)
	}
	addPath("-S", o.socketPath)
	addPath("--state", o.state)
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

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
