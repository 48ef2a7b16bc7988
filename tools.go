package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"math"
	"os"
	"reflect"
	"slices"
	"strconv"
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
	}
	screens := []*tool{
		define("send-keys", types, sendKeys, "-t dev 'print(1)' --enter",
			"Type into whatever a pane runs (a REPL, an editor, a prompt) or interrupt it with C-c, and return what it printed in response. For shell commands use execute-command."),
		define("watch-pane", reads, watchPane, "-t dev --follow",
			"Read only what a pane has printed since a cursor, as when following a log. With no cursor, returns the screen and a cursor.").withFollow(),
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
	t.agentIn = agentFinder(t)
	return &app{opts, t, newTracker(t), teams{opts, t}, toolTable()}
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
	stream     io.Writer // if set, gets a command's output as it comes
	interrupts <-chan struct{}
	remark     func(...string)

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
// is what --json prints. It may also be a printer and a finisher (see cli_output.go).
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

const maxText = 1 << 20

// arguments are a call's, as they came.
type arguments map[string]json.RawMessage

// A param is one field of a tool's arguments struct, described by its tags:
//
//	json   its name
//	arg    any of: required; target (-t on the command line); positional (there, though
//	       optional); blank (any text at all, even if empty)
//	help   its description
//	enum   the strings allowed, with commas between
//	range  the least and greatest number allowed, with a comma between
//
// A field is a string, bool, int, float64, []string or map[string]string, or a
// pointer to one where absent differs from zero.
type param struct {
	name, help                          string
	required, target, positional, blank bool
	enum                                []string
	least, most                         float64
	kind                                reflect.Kind
	index                               []int
}

func paramsOf(args reflect.Type) (params []param) {
	for _, f := range reflect.VisibleFields(args) {
		if f.Anonymous || f.Tag.Get("json") == "" {
			continue
		}
		is := func(word string) bool { return slices.Contains(strings.Split(f.Tag.Get("arg"), ","), word) }
		p := param{
			name: f.Tag.Get("json"), help: f.Tag.Get("help"), kind: f.Type.Kind(), index: f.Index,
			required: is("required"), target: is("target"), positional: is("positional"), blank: is("blank"),
			least: math.MinInt32, most: math.MaxInt32,
		}
		if p.kind == reflect.Pointer {
			p.kind = f.Type.Elem().Kind()
		}
		if enum := f.Tag.Get("enum"); enum != "" {
			p.enum = strings.Split(enum, ",")
		}
		if p.kind == reflect.Float64 { // always seconds
			p.least, p.most = 0, 3600
		}
		if limits := f.Tag.Get("range"); limits != "" {
			fmt.Sscanf(limits, "%f,%f", &p.least, &p.most)
		}
		params = append(params, p)
	}
	return params
}

// jsonType is the parameter's type in JSON Schema.
func (p param) jsonType() string {
	switch p.kind {
	case reflect.Bool:
		return "boolean"
	case reflect.Int:
		return "integer"
	case reflect.Float64:
		return "number"
	case reflect.Slice:
		return "array"
	case reflect.Map:
		return "object"
	}
	return "string"
}

// A schema keeps to the part of JSON Schema that every host passes on. Limits and
// defaults go in descriptions, since some strip them.
type schema struct {
	Type        string            `json:"type"`
	Description string            `json:"description,omitzero"`
	Enum        []string          `json:"enum,omitzero"`
	Items       *schema           `json:"items,omitzero"`
	Values      *schema           `json:"additionalProperties,omitzero"`
	Properties  map[string]schema `json:"properties,omitzero"`
	Required    []string          `json:"required,omitzero"`
}

func (t *tool) schema() schema {
	s := schema{Type: "object", Properties: map[string]schema{}}
	for _, p := range t.params() {
		property := schema{Type: p.jsonType(), Description: p.help, Enum: p.enum}
		switch p.kind {
		case reflect.Slice:
			property.Items = &schema{Type: "string"}
		case reflect.Map:
			property.Values = &schema{Type: "string"}
		}
		s.Properties[p.name] = property
		if p.required {
			s.Required = append(s.Required, p.name)
		}
	}
	return s
}

// decode checks given, and returns the tool's arguments struct.
func (t *tool) decode(given arguments) (any, error) {
	params := t.params()
	var names []string
	for _, p := range params {
		names = append(names, p.name)
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("unknown argument %s; %s takes %s", quoted(name), t.name, cmp.Or(strings.Join(names, ", "), "none"))
		}
	}
	args := reflect.New(t.args).Elem()
	for _, p := range params {
		raw := given[p.name]
		if raw == nil || string(raw) == "null" {
			if p.required {
				return nil, fmt.Errorf("%s needs the argument %s", t.name, p.name)
			}
			continue
		}
		value, err := p.decode(raw)
		if err != nil {
			return nil, fmt.Errorf("%s %w", p.name, err)
		}
		into := args.FieldByIndex(p.index)
		if into.Kind() == reflect.Pointer {
			into.Set(reflect.New(into.Type().Elem()))
			into = into.Elem()
		}
		into.Set(reflect.ValueOf(value).Convert(into.Type()))
	}
	return args.Interface(), nil
}

// decode reads one value. Models often quote numbers and booleans, or do not
// quote a text that looks like one, so both ways count.
func (p param) decode(raw json.RawMessage) (any, error) {
	text, scalar := scalarText(raw)
	wrong := func(want string) error { return fmt.Errorf("must be %s, not %s", want, clipTo(string(raw), 60)) }
	switch p.kind {
	case reflect.Bool:
		if text != "true" && text != "false" {
			return nil, wrong("true or false")
		}
		return text == "true", nil
	case reflect.Int, reflect.Float64:
		n, err := strconv.ParseFloat(text, 64)
		if err != nil || !(p.least <= n && n <= p.most) || p.kind == reflect.Int && n != math.Trunc(n) {
			what := map[reflect.Kind]string{reflect.Int: "a whole number", reflect.Float64: "a number of seconds"}[p.kind]
			return nil, wrong(fmt.Sprintf("%s from %.0f to %.0f", what, p.least, p.most))
		}
		return n, nil
	case reflect.Slice:
		var raws []json.RawMessage
		if json.Unmarshal(raw, &raws) != nil {
			return nil, wrong("an array of strings")
		}
		items := make([]string, len(raws))
		for i, item := range raws {
			if items[i], scalar = scalarText(item); !scalar {
				return nil, wrong("an array of strings")
			}
		}
		return items, checkSize(len(raw))
	case reflect.Map:
		var raws map[string]json.RawMessage
		if json.Unmarshal(raw, &raws) != nil {
			return nil, wrong("an object of strings")
		}
		items := map[string]string{}
		for key, item := range raws {
			if items[key], scalar = scalarText(item); !scalar {
				return nil, wrong("an object of strings")
			}
		}
		return items, checkSize(len(raw))
	}
	switch {
	case !scalar:
		return nil, wrong("a string")
	case p.enum != nil && !slices.Contains(p.enum, text):
		return nil, wrong("one of " + strings.Join(p.enum, ", "))
	case text == "" && p.required && !p.target && !p.blank:
		return nil, fmt.Errorf("must not be empty")
	case strings.Contains(text, "\x00") && !p.blank:
		return nil, fmt.Errorf("must not hold a NUL character")
	}
	return text, checkSize(len(text))
}

func checkSize(n int) error {
	if n > maxText {
		return fmt.Errorf("is %d bytes, over the limit of 1 MiB; put it in a file", n)
	}
	return nil
}

// scalarText returns the text of a JSON string, number or boolean.
func scalarText(raw json.RawMessage) (text string, ok bool) {
	if bytes.HasPrefix(raw, []byte(`"`)) {
		err := json.Unmarshal(raw, &text)
		return text, err == nil
	}
	return string(raw), len(raw) > 0 && !bytes.ContainsAny(raw[:1], "[{n")
}
