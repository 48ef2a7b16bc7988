package main

// This file has the table of tools, and what every tool works with: the app that is
// this process's state, the call that is one use of a tool, and the kinds of reply.
// The handlers are in the other tools_ files.

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
)

// An effect is the most that a tool can do. It gives the MCP annotations, and
// --read-only offers only the first.
type effect int

const (
	reads    effect = iota
	changes         // rearranges, and loses nothing
	starts          // makes a pane, which can run a program
	types           // types into a program, which can do anything
	destroys        // ends programs
)

// A tool is one row of the table from which MCP, the command line, the TUI and
// the reference are all derived.
type tool struct {
	name    string
	group   string
	effect  effect
	about   string
	example string       // its arguments on a command line
	args    reflect.Type // a struct, tagged as tools_schema.go describes
	params  func() []param
	run     func(c *call, args any) (reply, error)

	// How it differs on the command line.
	mcpOnly bool // it has no subcommand
	follows bool // it takes --follow
	ownExit bool // the process exits with a command's own code, so a failure of ours is 125
}

func (t *tool) onlyInMCP() *tool   { t.mcpOnly = true; return t }
func (t *tool) withFollow() *tool  { t.follows = true; return t }
func (t *tool) withOwnExit() *tool { t.ownExit = true; return t }

func define[A any](name string, e effect, handler func(*call, A) (reply, error), example, about string) *tool {
	return &tool{name: name, effect: e, about: about, example: example, args: reflect.TypeFor[A](),
		params: sync.OnceValue(func() []param { return paramsOf(reflect.TypeFor[A]()) }),
		run:    func(c *call, args any) (reply, error) { return handler(c, args.(A)) }}
}

func group(name string, tools ...*tool) []*tool {
	for _, t := range tools {
		t.group = name
	}
	return tools
}

func toolTable() []*tool { return append(tmuxTools(), agentTools()...) }

func tmuxTools() []*tool {
	panes := []*tool{
		define("list-sessions", reads, listSessions, "--detail",
			"List tmux sessions. attached means that someone has it open."),
		define("find-session", reads, findSession, "dev",
			"Find a session by its exact name."),
		define("list-windows", reads, listWindows, "-t dev",
			"List a session's windows."),
		define("list-panes", reads, listPanes, "-t dev",
			"List panes, with what each runs and where. focused is the pane that the user is in, and previous the one before; active is only each window's current pane. self is your own."),
		define("capture-pane", reads, capturePane, "-t dev --lines 50",
			"Read a pane's last lines; with no paneId, see what the user sees. For one command's output and exit code use capture-commands; for only what is new, watch-pane; to search, find-text."),
		define("create-session", starts, createSession, "dev --directory ~/src",
			"Create a detached session, which the user does not see. Returns its paneId."),
		define("create-window", starts, createWindow, "-t dev logs --command 'tail -f app.log'",
			"Create a window without taking the focus. Returns its paneId."),
		define("split-pane", starts, splitPane, "-t dev --direction horizontal --size 30",
			"Split a pane without taking the focus. Returns the new pane."),
		define("kill-session", destroys, killSession, "-t dev",
			"Kill a session and all that runs in it."),
		define("kill-window", destroys, killWindow, "-t dev:logs",
			"Kill a window and all that runs in it."),
		define("kill-pane", destroys, killPane, "-t dev:1.2",
			"Kill a pane and what runs in it."),
	}
	screens := []*tool{
		define("send-keys", types, sendKeys, "-t dev 'print(1)' --enter",
			"Type into whatever a pane runs (a REPL, an editor, a menu, a prompt) or interrupt it with C-c, and return what it printed in response. "+
				"With no waitFor it answers within half a second, with a Note if the program is still working. For shell commands use execute-command."),
		define("watch-pane", reads, watchPane, "-t dev --follow",
			"Read only what a pane has printed since a cursor, as when following a log. With no cursor, returns the screen and a cursor.").withFollow(),
		define("wait-for-text", reads, waitForText, "-t dev Done --timeout 5",
			"Wait for a pattern to appear in a pane or to leave it, or for the pane to go quiet. Text already on the screen matches at once, unless you pass a cursor. To wait for a command to end, use capture-commands."),
		define("find-text", reads, findText, "'panic:|FAIL' --context 2",
			"Search the scrollback of every pane at once, like grep. Use it to find an error, a URL or a pane."),
		define("select-layout", changes, selectLayout, "-t dev:1 tiled",
			"Arrange a window's panes."),
		define("resize-pane", changes, resizePane, "-t dev:1.0 --width 100",
			"Resize, zoom or unzoom a pane."),
		define("move-pane", changes, movePane, "-t dev:1.1 --to dev:2.0",
			"Move a pane beside another, swap the two, or give it a window of its own."),
		define("rename", changes, rename, "-t dev:1 build",
			"Rename a session or window, or set a pane's title."),
		define("focus", changes, focus, "-t dev:logs",
			"Show a session, window or pane to the user. Only when they ask: it moves their view."),
	}
	return group("tmux", slices.Concat(panes, commandTools(), screens)...)
}

// An app is the state of this process, which all of its calls share.
type app struct {
	opts    *options
	tmux    *tmux
	tracker *tracker
	teams   teams
	tools   []*tool
}

// newApp has no side effects: a client may start the server only to ask what it is.
func newApp(opts *options) *app {
	if opts.debug {
		log.SetOutput(os.Stderr)
	}
	t := newTmux(opts)
	ts := newTeams(opts, t)
	t.agentIn, t.agentPane = agentFinder(t), ts.paneOfAgent
	return &app{opts, t, newTracker(t), ts, toolTable()}
}

// close removes what this process made. A tmux that hangs must not keep it from exiting.
func (a *app) close() {
	closed := make(chan struct{})
	go func() {
		a.tracker.close()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(800 * time.Millisecond):
	}
	a.tmux.close()
}

// withheld says why the flags withhold a tool, if they do.
func (a *app) withheld(t *tool) error {
	switch {
	case a.opts.group != "all" && a.opts.group != t.group:
		return fmt.Errorf("%s is not offered with --tools %s", t.name, a.opts.group)
	case a.opts.readOnly && t.effect != reads:
		return fmt.Errorf("%s is not offered with --read-only", t.name)
	}
	return nil
}

// tool is the only way to a tool that can be called.
func (a *app) tool(name string) (*tool, error) {
	at := slices.IndexFunc(a.tools, func(t *tool) bool { return t.name == name })
	if at < 0 {
		return nil, usagef("unknown tool %s; tools/list and tmux-mcp help name them all", quoted(name))
	}
	return a.tools[at], a.withheld(a.tools[at])
}

// invoke calls a tool with its arguments struct, for a front end written in Go.
func (a *app) invoke(ctx context.Context, name string, args any) (reply, error) {
	t, err := a.tool(name)
	if err != nil {
		return nil, err
	}
	c := a.newCall(ctx, t)
	defer c.arrival.leave()
	c.whole = true
	return t.run(c, args)
}

// A call is one use of a tool.
type call struct {
	*app
	ctx   context.Context
	whole bool // its reply is for a person, so is not capped

	// Until its target is resolved, nobody knows which pane a call is for. So one that
	// types has a place among all such calls, which it keeps until it has one for its pane.
	arrival *ticket

	// On the command line, waits have no default limit and go on past a question.
	shell *shellUser

	// progress is told what a wait has last seen, such as a line of output. It is never
	// nil, may be called often and with the same message, and must not block.
	progress func(message string)
}

// A shellUser is a person or a script on the command line.
type shellUser struct {
	stream io.Writer // if set, gets a command's output as it comes
	remark func(...string)

	// From a call of takeInterrupts on, Ctrl-C comes on the channel, and does not end the context.
	takeInterrupts func() <-chan struct{}
}

// newCall must be called in order of arrival. t is nil for work that is no tool.
func (a *app) newCall(ctx context.Context, t *tool) *call {
	c := &call{app: a, ctx: ctx, progress: func(string) {}}
	if t != nil && t.effect == types && t.group == "tmux" {
		c.arrival = a.tracker.queues.join("arrival")
	}
	return c
}

// call checks the arguments and runs the tool.
func (t *tool) call(c *call, given arguments) (reply, error) {
	args, err := t.decode(given)
	if err != nil {
		return nil, usageError{err}
	}
	return t.run(c, args)
}

// limit returns how long to wait, given a timeout argument and its default.
func (c *call) limit(timeout *float64, seconds float64) time.Duration {
	if timeout != nil {
		seconds = *timeout
	} else if c.shell != nil && seconds > 0 {
		return forever
	}
	return duration(seconds)
}

// How much terminal text one reply holds.
const (
	replyCap     = 10_000
	longReplyCap = 40_000
)

// A reply is what a tool returns. text is what an assistant reads, and its JSON
// is what --json prints. It may also be a printer and a finisher (see cli_print.go).
type reply interface{ text() string }

// A record is a reply of JSON, after some words.
type record[T any] struct {
	words string
	value T
}

func recordOf[T any](value T) record[T] { return record[T]{value: value} }

func (r record[T]) text() string                 { return r.words + string(compactJSON(r.value)) }
func (r record[T]) MarshalJSON() ([]byte, error) { return compactJSON(r.value), nil }

// A message is a reply of words. If failed, the command line exits with 1.
type message struct {
	Message string `json:"message"`
	failed  bool
}

func (m message) text() string { return m.Message }

// number formats a header's value that may be absent.
func number(n *int) string {
	if n == nil {
		return ""
	}
	return fmt.Sprint(*n)
}

// lastOf caps text at size bytes for an assistant. It keeps the end, under a line
// that says what was left out and how to get it.
func (c *call) lastOf(text string, size int, how string) string {
	if c.whole || len(text) <= size {
		return text
	}
	kept := tail(text, size-len(how)-64)
	cut := text[:len(text)-len(kept)]
	return fmt.Sprintf("[%d earlier lines (%d bytes) left out; %s]\n%s", strings.Count(cut, "\n"), len(cut), how, kept)
}
