// Command tmux-mcp lets an assistant, a script or a person work in tmux. It is
// an MCP server, a command line and a TUI over one table of tools.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
)

// Exit statuses. The last two follow timeout(1).
const (
	exitFailure = 1
	exitUsage   = 2
	exitTimeout = 124
	exitNotRun  = 125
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
	version    bool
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
	fs.BoolVar(&o.version, "version", o.version, "")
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

func main() {
	log.SetFlags(log.Lmicroseconds)
	log.SetOutput(io.Discard)
	// Kept output may reach 64 MiB; without this the collector would let the heap double.
	debug.SetMemoryLimit(76 << 20)

	err := run(os.Args[1:])
	var status exitStatus
	if errors.As(err, &status) {
		os.Exit(int(status))
	}
	if err != nil {
		os.Exit(int(fail(err, exitFailure)))
	}
}

// run picks a front end.
func run(args []string) error {
	opts := &options{group: "all"}
	fs := opts.flags()
	err := fs.Parse(withoutBareShellType(args))
	switch {
	case errors.Is(err, flag.ErrHelp):
		return help(nil)
	case err != nil:
		return usagef("%v; see tmux-mcp --help", err)
	case opts.version:
		fmt.Println("tmux-mcp", version())
		return nil
	case fs.NArg() == 0:
		return serveMCP(opts)
	}
	name, args := fs.Arg(0), fs.Args()[1:]
	switch name {
	case "help":
		return help(args)
	case "attach":
		return attach(opts, args)
	case "register":
		return register(opts, args)
	case "tui":
		return runTUI(opts, args)
	case "agent-process":
		return agentProcess(opts, args)
	}
	return runTool(opts, name, args)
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

// untilSignal returns a context that ends when the process is asked to stop. From
// then on a broken pipe is an error and not death, so that we can tidy up.
func untilSignal(more ...os.Signal) (context.Context, context.CancelFunc) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // if ignored, it would be for children too
	return signal.NotifyContext(context.Background(), append(more, syscall.SIGTERM, syscall.SIGHUP)...)
}

// A stdout calls gone when nobody reads it any more.
type stdout struct{ gone func() }

func (s stdout) Write(data []byte) (int, error) {
	n, err := os.Stdout.Write(data)
	if err != nil {
		s.gone()
	}
	return n, err
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

// An exitStatus ends the process with that status and no further message.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// A usageError is a mistake in the arguments, found before anything was done.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// fail reports err to the person, and returns status unless err is bad usage.
func fail(err error, status exitStatus) exitStatus {
	fmt.Fprintln(os.Stderr, "Error:", err)
	if errors.As(err, new(usageError)) {
		return exitUsage
	}
	return status
}
