package main

// This file has the tools that read a pane, wait on it and type into it. The work is
// done in the tmux layer: tmux_snapshot.go, tmux_wait.go and tmux_typing.go.

import (
	"slices"
	"strings"
)

type captureArgs struct {
	readArg
	Lines  *int `json:"lines" range:"0,2147483647" help:"Default 200, or a full-screen program's screen; 0 is the screen"`
	Colors bool `json:"colors" help:"Keep colour escapes"`

	textOnly bool // the reply has no headers
}

// captureOf returns the arguments that capture only the text of a pane's last lines, or with nil of the default number.
func captureOf(paneID string, lines *int, colors bool) captureArgs {
	return captureArgs{readArg{&paneID}, lines, colors, true}
}

// An excerpt is a reply of terminal text. It has headers only if there is more to say.
type excerpt struct {
	Pane     string `json:"pane,omitzero"`
	Selected string `json:"selected,omitzero"`
	Note     string `json:"note,omitzero"`
	Output   string `json:"output"`
}

func (e excerpt) text() string {
	switch {
	case e.Pane+e.Selected+e.Note != "":
		return report(e.Output, "Pane", e.Pane, "Selected", e.Selected, "Note", e.Note)
	case e.Output == "":
		return "No content captured"
	}
	return e.Output
}

func capturePane(c *call, a captureArgs) (reply, error) {
	var e excerpt
	if a.PaneID == nil {
		p, err := c.tmux.personsPane()
		if err != nil {
			return nil, err
		}
		e.Pane, a.PaneID = p.ID, &p.ID
	}
	var s snapshot
	err := c.tmux.withPaneID(*a.PaneID, func(id string) (err error) {
		s, err = c.tmux.snapshot(id, a.Lines, a.Colors)
		return err
	})
	e.Output = c.lastOf(strings.Join(s.lines, "\n"), longReplyCap, "find-text searches them")
	if !a.textOnly {
		e.Selected, e.Note = s.selected, s.note
	}
	return e, err
}

func (r *reading) text() string {
	var groups string
	if r.Groups != nil {
		groups = string(compactJSON(r.Groups))
	}
	return report(r.Output, "Status", r.Status, "Pane", r.Pane, "Match", r.Match, "Groups", groups, "Exit code", number(r.ExitCode),
		"Gap", r.Gap, "Caret", r.Caret, "Selected", r.Selected, "Note", r.Note, "Cursor", r.Cursor, "Command ID", r.CommandID)
}

// replyWith makes the reply of a wait's result. paneHeader is for a caller who named no pane.
func (c *call) replyWith(r *reading, err error, paneHeader string) (reply, error) {
	if err != nil {
		return nil, err
	}
	r.Pane, r.Output = paneHeader, c.lastOf(r.Output, replyCap, "capture-pane and find-text have them")
	return r, nil
}

// A placeArg says which pane to watch, and from where.
type placeArg struct {
	readArg
	Cursor string `json:"cursor" help:"From an earlier reply: only what came after it counts"`
}

// startWait begins a wait at a. A cursor with no paneId stays with its own pane, wherever the person has gone since.
func (c *call) startWait(a placeArg) (*wait, error) {
	if id, ok := cursorPane(a.Cursor); ok && a.PaneID == nil {
		a.PaneID = &id
	}
	p, err := c.tmux.paneToRead(a.PaneID)
	if err != nil {
		return nil, err
	}
	return c.tmux.newWait(p, a.Cursor, c.progress)
}

type watchArgs struct {
	placeArg
	Timeout *float64 `json:"timeout" help:"Seconds to wait for anything new. Default 0"`
}

// after returns the arguments that go on from r, in the same pane.
func (a watchArgs) after(r *reading) watchArgs {
	a.PaneID, a.Cursor = &r.paneID, r.Cursor
	return a
}

func watchPane(c *call, a watchArgs) (reply, error) {
	w, err := c.startWait(a.placeArg)
	if err != nil {
		return nil, err
	}
	r, err := w.forChange(c.ctx, c.limit(a.Timeout, 0))
	return c.replyWith(r, err, a.header(w.pane))
}

type waitArgs struct {
	placeArg
	Pattern string   `json:"pattern" arg:"positional" help:"Go regexp, matched line by line"`
	Gone    bool     `json:"gone" help:"Wait for it to leave the screen"`
	Quiet   float64  `json:"quiet" help:"Wait for this many seconds without output"`
	Timeout *float64 `json:"timeout" help:"Seconds. Default 30"`
}

func waitForText(c *call, a waitArgs) (reply, error) {
	re, err := compile("pattern", a.Pattern)
	switch {
	case err != nil:
		return nil, err
	case re == nil && a.Gone:
		return nil, usagef("gone needs a pattern")
	case re == nil && a.Quiet == 0:
		return nil, usagef("wait-for-text needs a pattern, or quiet; watch-pane waits for any output")
	}
	w, err := c.startWait(a.placeArg)
	if err != nil {
		return nil, err
	}
	goal := textGoal{pattern: re, gone: a.Gone, quiet: duration(a.Quiet), entered: c.tracker.lastEntered(w.pane)}
	r, err := w.forText(c.ctx, c.limit(a.Timeout, 30), goal)
	return c.replyWith(r, err, a.header(w.pane))
}

type sendKeysArgs struct {
	paneArg
	Text    string   `json:"text" arg:"positional,blank" help:"Typed as it is, first"`
	Keys    []string `json:"keys" help:"Then tmux key names: C-c, Escape, Up, Enter..."`
	Enter   bool     `json:"enter" help:"Then Enter"`
	Paste   *bool    `json:"paste" help:"Send text as one paste. Default: for indented lines, outside full-screen programs"`
	WaitFor string   `json:"waitFor" help:"Go regexp to wait for in the response, such as the next prompt"`
	Timeout *float64 `json:"timeout" help:"Seconds for waitFor. Default 30; 0 returns at once"`
}

func sendKeys(c *call, a sendKeysArgs) (reply, error) {
	re, err := compile("waitFor", a.WaitFor)
	if err != nil {
		return nil, err
	}
	in := input{text: a.Text, keys: a.Keys, paste: a.Paste}
	if a.Enter {
		in.keys = append(slices.Clip(in.keys), "Enter")
	}
	if err := in.check(); err != nil {
		return nil, err
	}
	p, err := c.tmux.paneToType(a.PaneID)
	if err != nil {
		return nil, err
	}
	w, err := c.typeInTurn(p, in)
	if err != nil {
		return nil, err
	}
	var r *reading
	if limit := c.limit(a.Timeout, 30); re != nil {
		r, err = w.forAnswer(c.ctx, limit, re)
	} else {
		r, err = w.forPrompt(c.ctx, limit)
	}
	return c.replyWith(r, err, "")
}

// typeInTurn types once the pane's keyboard is this call's, and returns a wait for the response.
func (c *call) typeInTurn(p pane, in input) (*wait, error) {
	keyboard, err := c.tracker.takeKeyboard(c.ctx, p, c.arrival)
	if err != nil {
		return nil, err
	}
	defer keyboard.release()
	prepare := func(keys string) { keyboard.prepareFor(c.ctx, keys) }
	w, err := c.tmux.typeInto(c.ctx, p, in, prepare, c.progress)
	if err != nil {
		return nil, err
	}
	var entered string
	if echoed := w.echo.typed != nil; echoed && slices.Contains(in.keys, "Enter") {
		entered = in.text
	}
	keyboard.noteTyped(entered)
	return w, nil
}
