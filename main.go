// Command tmux-mcp lets an assistant, a script or a person work in tmux. It is
// an MCP server, a command line and a TUI over one table of tools.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"runtime/debug"
)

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
	showVersion := fs.Bool("version", false, "")
	allowJoined(fs, args)
	err := fs.Parse(withoutBareShellType(args))
	switch {
	case errors.Is(err, flag.ErrHelp):
		return help(nil)
	case err != nil:
		return usagef("%v; see tmux-mcp --help", err)
	case *showVersion:
		fmt.Println("tmux-mcp", version())
		return nil
	case fs.NArg() == 0:
		return serveMCP(opts)
	}
	name, args := fs.Arg(0), fs.Args()[1:]
	switch name {
	case "help":
		err = help(args)
	case "attach":
		err = attach(opts, args)
	case "register":
		err = register(opts, args)
	case "tui":
		err = runTUI(opts, args)
	case "agent-process":
		err = agentProcess(opts, args)
	default:
		err = runTool(opts, name, args)
	}
	if errors.Is(err, flag.ErrHelp) {
		return help([]string{name})
	}
	return err
}
