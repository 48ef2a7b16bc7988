// Command tmux-mcp lets an assistant, a script or a person work in tmux. It is
// an MCP server, a command line and a TUI over one table of tools.
//
// # The path of one command
//
// A request for execute-command arrives as JSON-RPC (mcp.go), as words (cli.go) or
// as keys (tui.go). Each front end finds the tool's row in the table (tools.go),
// which checks the arguments and calls the handler (tools_command.go).
//
// The handler resolves its target to a pane (tmux_target.go) and gives the command
// to the tracker (tracker.go). The tracker waits for the pane's turn, and checks
// that a shell is at its prompt (prompt.go). It writes the command to a request
// file and presses one private key, on which the shell's own line editor takes the
// command as if it had been typed (shell/). Dash, ash and shells behind ssh have no
// such editor within reach, so there it types a short stub instead.
//
// Hooks in the shell print a mark before the command's output and another, with
// the exit code, after it. Meanwhile pipe-pane carries all that the pane prints
// (tmux_tap.go) into a transcript (transcript.go), whose text is the reply.
//
// # Glossary
//
//	tool        a row of the table: an MCP tool, and so also a subcommand
//	call        one use of a tool
//	target      a session, window or pane, as a caller names it
//	self        the pane that our client runs in, which is never typed into or killed
//	scratch     a hidden pane of our own, for a command that names none
//	job         one command, from its start until its result is forgotten
//	mark        an invisible escape sequence that a shell prints for us
//	tap         a pane's output, as pipe-pane delivers it
//	transcript  that output as text, with redrawn lines settled
//	reading     what a pane has printed since a cursor
//	cursor      a place in a pane's scrollback that any process can resume from
//	caret       the terminal's own cursor
//	agent       a long-running program in a pane, which takes tasks from its team's queue
//	runner      our process in an agent's pane, which hands it tasks through a driver
//	turn        an agent's work on one prompt
//
// docs/architecture.md has the layers, and how to add to them.
package main

import (
	"errors"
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

	c := &cli{opts: &options{group: "all"}, out: newStdout(), failure: exitFailure}
	err := c.dispatch(os.Args[1:])
	if lost := c.out.lost(); lost != nil {
		err = lost
	}
	var status exitStatus
	if err != nil && !errors.As(err, &status) {
		status = fail(err, c.failure)
	}
	os.Exit(int(status))
}
