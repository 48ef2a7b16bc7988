package main

// This file has the tools that list, make, arrange and kill sessions, windows and
// panes. Each checks its arguments, resolves its target, asks the tmux layer, and
// replies with the record of what it touched.

import (
	"fmt"
	"slices"
	"strings"
)

type listSessionsArgs struct {
	Detail bool `json:"detail" help:"Include all windows and panes"`
}

func listSessions(c *call, a listSessionsArgs) (reply, error) {
	sessions, err := c.tmux.sessions()
	if err != nil || !a.Detail {
		return recordOf(sessions), err
	}
	windows, err := c.tmux.allWindows()
	if err != nil {
		return nil, err
	}
	panes, err := c.tmux.panes("-a")
	c.tmux.addPrograms(panes)
	type link struct{ session, window string }
	inWindow := map[link][]pane{}
	for _, p := range panes {
		inWindow[link{p.sessionID, p.WindowID}] = append(inWindow[link{p.sessionID, p.WindowID}], p)
	}
	inSession := map[string][]window{}
	for _, w := range windows {
		w.PaneList = inWindow[link{w.SessionID, w.ID}]
		inSession[w.SessionID] = append(inSession[w.SessionID], w)
	}
	for i, s := range sessions {
		sessions[i].WindowList = inSession[s.ID]
	}
	return recordOf(sessions), err
}

type findSessionArgs struct {
	Name string `json:"name" arg:"required" help:"Its whole name"`
}

func findSession(c *call, a findSessionArgs) (reply, error) {
	sessions, err := c.tmux.sessions()
	for _, same := range nameRules {
		if at := slices.IndexFunc(sessions, func(s session) bool { return same(s.Name, a.Name) }); at >= 0 {
			return recordOf(sessions[at]), nil
		}
	}
	return message{"Session not found: " + clipTo(a.Name, 200), true}, err
}

type sessionArg struct {
	SessionID string `json:"sessionId" arg:"target,required" help:"$1 or a name"`
}

type windowArg struct {
	WindowID string `json:"windowId" arg:"target,required" help:"@2 or session:window"`
}

type paneArg struct {
	PaneID string `json:"paneId" arg:"target,required" help:"%3 or session:window.pane"`
}

// readArg is the pane of a tool that only reads, which tmux.paneToRead resolves.
type readArg struct {
	PaneID *string `json:"paneId" arg:"target" help:"Default: the user's pane"`
}

// header returns the value of a reply's Pane header, which only a caller who named no pane needs.
func (a readArg) header(p pane) string {
	if a.PaneID != nil {
		return ""
	}
	return p.ID
}

func listWindows(c *call, a sessionArg) (reply, error) {
	p, err := c.tmux.pane(a.SessionID)
	if err != nil {
		return nil, err
	}
	windows, err := c.tmux.windowsBeside(p)
	return recordOf(windows), err
}

type listPanesArgs struct {
	WindowID *string `json:"windowId" arg:"target" help:"A window or session. Default: all panes"`
}

func listPanes(c *call, a listPanesArgs) (reply, error) {
	t, err := c.tmux.resolveOrAll(a.WindowID)
	if err == nil && t.kind == paneKind {
		t, err = c.tmux.resolve(t.pane().WindowID)
	}
	c.tmux.addPrograms(t.panes)
	return recordOf(t.panes), err
}

// describe returns the record, after words, of what an ID names.
func (a *app) describe(words, id string) (reply, error) {
	found, err := a.tmux.resolve(id)
	if err != nil {
		return nil, err
	}
	switch found.kind {
	case sessionKind:
		s, err := a.tmux.session(id)
		return record[session]{words, s}, err
	case windowKind:
		w, err := a.tmux.window(found.pane())
		return record[window]{words, w}, err
	}
	a.tmux.addPrograms(found.panes)
	return record[pane]{words, found.pane()}, nil
}

// startArgs say what a new pane runs.
type startArgs struct {
	Directory string `json:"directory" help:"Where it starts"`
	Command   string `json:"command" help:"Run this, not a shell. No rc file is read. The pane stays when it ends"`
}

// check returns the directory to start in, and the program, which is nil for a shell.
func (a startArgs) check() (dir string, argv []string, err error) {
	dir, err = directory(a.Directory)
	if err != nil {
		return "", nil, err
	}
	argv, err = commandArgv(a.Command)
	return dir, argv, err
}

// checkSessionName also keeps a session from being made, or renamed, out of sight.
func (a *app) checkSessionName(id, name string) error {
	if !a.tmux.inScope(id, name) {
		return fmt.Errorf("a session named %s would be outside the scope, which is %s", quoted(name), someOf(a.opts.scope))
	}
	return checkTmuxName(name)
}

type createSessionArgs struct {
	Name string `json:"name" arg:"required" help:"One that no session has"`
	startArgs
}

func createSession(c *call, a createSessionArgs) (reply, error) {
	if err := c.checkSessionName("", a.Name); err != nil {
		return nil, err
	}
	dir, argv, err := a.check()
	if err != nil {
		return nil, err
	}
	p, err := c.tmux.newSession(a.Name, nil, dir, argv...)
	if err == errDuplicateSession {
		return nil, fmt.Errorf("the session %s already exists; use it, or choose another name", quoted(a.Name))
	} else if err != nil {
		return nil, err
	}
	s, err := c.tmux.session(p.sessionID)
	s.PaneID = p.ID
	return record[session]{"Session created: ", s}, err
}

type createWindowArgs struct {
	sessionArg
	Name string `json:"name" arg:"required" help:"Shown in the status line"`
	startArgs
}

func createWindow(c *call, a createWindowArgs) (reply, error) {
	in, err := c.tmux.pane(a.SessionID)
	if err != nil {
		return nil, err
	}
	if err := checkTmuxName(a.Name); err != nil {
		return nil, err
	}
	dir, argv, err := a.check()
	if err != nil {
		return nil, err
	}
	p, err := c.tmux.newWindow(in, a.Name, dir, argv...)
	if err != nil {
		return nil, err
	}
	w, err := c.tmux.window(p)
	w.PaneID = p.ID
	return record[window]{"Window created: ", w}, err
}

type directionArg struct {
	Direction string `json:"direction" enum:"horizontal,vertical" help:"horizontal is side by side. Default vertical"`
}

func (d directionArg) sideBySide() bool { return d.Direction == "horizontal" }

type splitArgs struct {
	paneArg
	directionArg
	Size int `json:"size" range:"1,99" help:"Percent, 1 to 99"`
	startArgs
}

func splitPane(c *call, a splitArgs) (reply, error) {
	old, err := c.tmux.pane(a.PaneID)
	if err != nil {
		return nil, err
	}
	if _, err := directory(old.Directory); err == nil && a.Directory == "" {
		a.Directory = old.Directory
	}
	dir, argv, err := a.check()
	if err != nil {
		return nil, err
	}
	p, err := c.tmux.split(old, a.sideBySide(), a.Size, dir, argv...)
	if err != nil {
		return nil, err
	}
	return c.describe("Pane split successfully. New pane: ", p.ID)
}

func killSession(c *call, a sessionArg) (reply, error) { return c.kill(a.SessionID, sessionKind) }
func killWindow(c *call, a windowArg) (reply, error)   { return c.kill(a.WindowID, windowKind) }
func killPane(c *call, a paneArg) (reply, error)       { return c.kill(a.PaneID, paneKind) }

func (c *call) kill(name string, k targetKind) (reply, error) {
	t, err := c.tmux.targetToKill(name, k)
	if err != nil {
		return nil, err
	}
	if err := c.tmux.kill(t); err != nil {
		return nil, err
	}
	return message{Message: strings.ToUpper(k.String()[:1]) + k.String()[1:] + " " + t.id() + " has been killed"}, nil
}

type layoutArgs struct {
	windowArg
	Layout string `json:"layout" arg:"required" help:"even-horizontal, even-vertical, main-horizontal, main-vertical, tiled, or a tmux layout string"`
}

func selectLayout(c *call, a layoutArgs) (reply, error) {
	p, err := c.tmux.pane(a.WindowID)
	if err != nil {
		return nil, err
	}
	if err := c.tmux.selectLayout(p, a.Layout); err != nil {
		return nil, err
	}
	return listPanes(c, listPanesArgs{&p.WindowID})
}

type resizeArgs struct {
	paneArg
	Width  int   `json:"width" range:"1,10000" help:"Columns"`
	Height int   `json:"height" range:"1,10000" help:"Rows"`
	Zoom   *bool `json:"zoom" help:"Fill the window, or stop doing so"`
}

func resizePane(c *call, a resizeArgs) (reply, error) {
	sized := a.Width != 0 || a.Height != 0
	if !sized && a.Zoom == nil {
		return nil, usagef("resize-pane needs width, height or zoom")
	}
	p, err := c.tmux.pane(a.PaneID)
	if err != nil {
		return nil, err
	}
	if sized {
		if err := c.tmux.resize(p, a.Width, a.Height); err != nil {
			return nil, err
		}
	}
	if a.Zoom != nil {
		if err := c.tmux.zoom(p, *a.Zoom); err != nil {
			return nil, err
		}
	}
	return c.describe("", p.ID)
}

type moveArgs struct {
	paneArg
	To *string `json:"to" help:"The pane to go beside. Default: a new window"`
	directionArg
	Swap bool `json:"swap" help:"Trade places with to"`
}

func movePane(c *call, a moveArgs) (reply, error) {
	if a.To == nil && a.Swap {
		return nil, usagef("swap needs to, the pane to trade places with")
	}
	p, err := c.tmux.pane(a.PaneID)
	if err != nil {
		return nil, err
	}
	var to pane
	if a.To != nil {
		if to, err = c.tmux.pane(*a.To); err != nil {
			return nil, err
		}
	}
	switch {
	case a.To == nil:
		err = c.tmux.breakOut(p)
	case to.ID == p.ID:
		err = usagef("paneId and to are both pane %s; name two panes", p.ID)
	case a.Swap:
		err = c.tmux.swap(p, to)
	default:
		err = c.tmux.join(p, to, a.sideBySide())
	}
	if err != nil {
		return nil, err
	}
	return c.describe("", p.ID)
}

type targetArg struct {
	Target string `json:"target" arg:"target,required" help:"A session, window or pane"`
}

type renameArgs struct {
	targetArg
	Name string `json:"name" arg:"required" help:"The new name or title"`
}

func rename(c *call, a renameArgs) (reply, error) {
	t, err := c.tmux.resolve(a.Target)
	if err != nil {
		return nil, err
	}
	if t.kind == sessionKind {
		err = c.checkSessionName(t.id(), a.Name)
	} else {
		err = checkTmuxName(a.Name)
	}
	if err != nil {
		return nil, err
	}
	if err := c.tmux.rename(t, a.Name); err != nil {
		return nil, err
	}
	return c.describe("", t.id())
}

func focus(c *call, a targetArg) (reply, error) {
	p, err := c.tmux.pane(a.Target)
	if err != nil {
		return nil, err
	}
	attached, err := c.tmux.show(p)
	if err != nil {
		return nil, err
	}
	if !attached {
		return message{Message: fmt.Sprintf("Selected %s (%s), but nobody is attached; tmux-mcp attach %[1]s shows it", p.ID, p.Target)}, nil
	}
	return message{Message: fmt.Sprintf("Showing %s (%s)", p.ID, p.Target)}, nil
}
