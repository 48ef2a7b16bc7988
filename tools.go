package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"reflect"
	"slices"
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
}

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
	return group("tmux",
		define("list-sessions", reads, listSessions, "--detail",
			"List tmux sessions."),
		define("find-session", reads, findSession, "dev",
			"Find a session by its exact name."),
		define("list-windows", reads, listWindows, "-t dev",
			"List a session's windows."),
		define("list-panes", reads, listPanes, "-t dev",
			"List panes, with what each runs and where."),
		define("capture-pane", reads, capturePane, "-t dev --lines 50",
			"Read a pane's last lines. For only what is new use watch-pane; to search use find-text."),
		define("create-session", starts, createSession, "dev --directory ~/src",
			"Create a detached session. Returns its paneId."),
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
		define("execute-command", types, executeCommand, "-t dev:1.0 'make test'",
			"Run a shell command in a pane's own shell and wait for its exact output and exit code. cd and exports last. "+
				"Returns pending, still running, on timeout, waitFor or a wait for input; go on with get-command-result or send-keys."),
		define("get-command-result", reads, getCommandResult, "",
			"Wait for a pending command, or page through or filter a command's output."),
		define("send-keys", types, sendKeys, "-t dev 'print(1)' --enter",
			"Type into whatever a pane runs (a REPL, an editor, a prompt) or interrupt it with C-c, and return what it printed in response. For shell commands use execute-command."),
		define("watch-pane", reads, watchPane, "-t dev --follow",
			"Read only what a pane has printed since a cursor, as when following a log. With no cursor, returns the screen and a cursor."),
		define("wait-for-text", reads, waitForText, "-t dev Done --timeout 5",
			"Wait for a pattern to appear in a pane or to leave it, or for the pane to go quiet."),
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
	)
}

// An app is the state of this process, which all of its calls share.
type app struct {
	opts      *options
	tmux      *tmux
	tracker   *tracker
	tools     []*tool
	turns     turns
	ancestors func() []int
	typing    sync.RWMutex // shared by calls that have left text at a prompt
}

// newApp has no side effects: a client may start the server only to ask what it is.
func newApp(opts *options) *app {
	if opts.debug {
		log.SetOutput(os.Stderr)
	}
	t := newTmux(opts)
	return &app{opts: opts, tmux: t, tracker: newTracker(t), tools: toolTable(), ancestors: sync.OnceValue(ancestors)}
}

// close waits for cancelled calls to tidy their prompts, and removes what this
// process made. A tmux that hangs must not keep it from exiting.
func (a *app) close() {
	closed := make(chan struct{})
	go func() {
		a.typing.Lock()
		a.tracker.close()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(800 * time.Millisecond):
	}
	a.tmux.close()
}

// offers says why the flags withhold a tool, if they do.
func (a *app) offers(t *tool) error {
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
		return nil, usagef("unknown tool %s; tools/list and tmux-mcp help name them all", clip(name))
	}
	return a.tools[at], a.offers(a.tools[at])
}

// invoke calls a tool with its arguments struct, for a front end written in Go.
func (a *app) invoke(ctx context.Context, name string, args any) (reply, error) {
	return a.invokeFor(ctx, false, name, args)
}

// invokeFor is invoke for a person, if so, whose replies are not capped.
func (a *app) invokeFor(ctx context.Context, person bool, name string, args any) (reply, error) {
	t, err := a.tool(name)
	if err != nil {
		return nil, err
	}
	c := a.newCall(ctx, t)
	defer c.arrival.leave()
	c.person = person
	return t.run(c, args)
}

// A call is one use of a tool.
type call struct {
	*app
	ctx     context.Context
	arrival *turn // for a tool that types: its place among such calls

	// For a person on the command line, replies are whole and waits have no
	// default limit. A command's output goes to stream, if set, as it comes.
	person     bool
	stream     io.Writer
	interrupts <-chan struct{}
}

// newCall must be called in order of arrival. t is nil for work that is no tool.
func (a *app) newCall(ctx context.Context, t *tool) *call {
	c := &call{app: a, ctx: ctx}
	if t != nil && t.effect == types && t.group == "tmux" {
		c.arrival = a.turns.join("arrival")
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
	} else if c.person && seconds > 0 {
		return forever
	}
	return duration(seconds)
}

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }
