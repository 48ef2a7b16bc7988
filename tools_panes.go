package main

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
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
	windows, err := list[window](c.tmux, "list-windows", "-a")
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
	Name string `json:"name" arg:"required"`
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
	windows, err := list[window](c.tmux, "list-windows", "-t", p.sessionID)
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
	switch idKind(id) {
	case sessionKind:
		s, err := only[session](a.tmux, id, "list-sessions")
		return record[session]{words, s}, err
	case windowKind:
		w, err := only[window](a.tmux, id, "list-windows", "-a")
		return record[window]{words, w}, err
	}
	found, err := a.tmux.resolve(id)
	if err != nil {
		return nil, err
	}
	a.tmux.addPrograms(found.panes)
	return record[pane]{words, found.pane()}, nil
}

// startArgs say what a new pane runs.
type startArgs struct {
	Directory string `json:"directory" help:"Where it starts"`
	Command   string `json:"command" help:"Run this, not a shell"`
}

// start is spawn for a tool's arguments.
func (a *app) start(create cmd, args startArgs) (pane, error) {
	dir, err := directory(args.Directory)
	if err != nil {
		return pane{}, err
	}
	if args.Command == "" {
		return a.tmux.spawn(create, dir)
	}
	if len(args.Command) > 100_000 { // it becomes one argument of the shell, which Linux limits to 128 KiB
		return pane{}, usagef("command is over the limit of 100,000 bytes for a new pane; use execute-command")
	}
	return a.tmux.spawn(create, dir, "/bin/sh", "-c", withoutComments(holdScript), args.Command)
}

// holdScript runs a new pane's command, $0, as tmux would. tmux stops reading a
// pane once its process has ended, and so can lose a command's last words.
const holdScript = `
	# As a job, the command is what tmux reports the pane to be running. In a script,
	# bash 3, which is macOS's sh, would wait for ever on one that had stopped.
	case $BASH_VERSION in 3.*) ;; *) set -m;; esac
	trap : INT QUIT
	"$SHELL" -c "$0"
	code=$?
	while [ $code -gt 128 ] && jobs %% >/dev/null 2>&1; do
		fg >/dev/null 2>&1 # after Ctrl-Z
		code=$?
	done
	# tmux answers this question once it has read all that came before.
	{ stty -icanon -echo min 0 time 20 && printf '\033[5n' && dd count=1 of=/dev/null; } 2>/dev/null
	exit $code
`

// checkSessionName also keeps a session from being made, or renamed, out of sight.
func (a *app) checkSessionName(id, name string) error {
	if !a.tmux.inScope(id, name) {
		return fmt.Errorf("a session named %s would be outside the scope, which is %s", quoted(name), someOf(a.opts.scope))
	}
	return checkTmuxName(name)
}

type createSessionArgs struct {
	Name string `json:"name" arg:"required"`
	startArgs
}

func createSession(c *call, a createSessionArgs) (reply, error) {
	if err := c.checkSessionName("", a.Name); err != nil {
		return nil, err
	}
	p, err := c.start(cmd{"new-session", "-s", literal(a.Name)}, a.startArgs)
	if err != nil {
		if strings.Contains(err.Error(), "duplicate session") {
			err = fmt.Errorf("the session %s already exists; use it, or choose another name", quoted(a.Name))
		}
		return nil, err
	}
	s, err := only[session](c.tmux, p.sessionID, "list-sessions")
	s.PaneID = p.ID
	return record[session]{"Session created: ", s}, err
}

type createWindowArgs struct {
	sessionArg
	Name string `json:"name" arg:"required"`
	startArgs
}

func createWindow(c *call, a createWindowArgs) (reply, error) {
	in, err := c.tmux.pane(a.SessionID)
	if err := cmp.Or(err, checkTmuxName(a.Name)); err != nil {
		return nil, err
	}
	p, err := c.start(cmd{"new-window", "-t", in.sessionID + ":", "-n", literal(a.Name)}, a.startArgs)
	if err != nil {
		return nil, err
	}
	w, err := only[window](c.tmux, p.WindowID, "list-windows", "-t", p.sessionID)
	w.PaneID = p.ID
	return record[window]{"Window created: ", w}, err
}

type directionArg struct {
	Direction string `json:"direction" enum:"horizontal,vertical" help:"horizontal is side by side. Default vertical"`
}

func (d directionArg) flag() string {
	if d.Direction == "horizontal" {
		return "-h"
	}
	return "-v"
}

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
	split := cmd{"split-window", "-t", old.ID, a.flag()}
	if a.Size != 0 {
		split = append(split, "-l", fmt.Sprint(a.Size, "%"))
	}
	if _, err := directory(old.Directory); err == nil && a.Directory == "" {
		a.Directory = old.Directory
	}
	p, err := c.start(split, a.startArgs)
	c.tmux.keepZoom(old)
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
	if _, err := c.tmux.run(cmd{"kill-" + k.String(), "-t", t.id()}); err != nil {
		return nil, err
	}
	if k == paneKind && !t.pane().Active {
		c.tmux.keepZoom(t.pane())
	}
	return message{Message: strings.ToUpper(k.String()[:1]) + k.String()[1:] + " " + t.id() + " has been killed"}, nil
}

var layoutNames = []string{"even-horizontal", "even-vertical", "main-horizontal", "main-vertical", "tiled"}

type layoutArgs struct {
	windowArg
	Layout string `json:"layout" arg:"required" help:"even-horizontal, even-vertical, main-horizontal, main-vertical, tiled, or a tmux layout string"`
}

func selectLayout(c *call, a layoutArgs) (reply, error) {
	p, err := c.tmux.pane(a.WindowID)
	if err != nil {
		return nil, err
	}
	names := layoutNames
	if c.tmux.version.Load() >= 305 {
		names = slices.Concat(names, []string{"main-horizontal-mirrored", "main-vertical-mirrored"})
	}
	if !slices.Contains(names, a.Layout) && !isLayoutString(a.Layout) {
		return nil, usagef("unknown layout %s; use %s, or a string as #{window_layout} gives it", quoted(a.Layout), strings.Join(names, ", "))
	}
	_, err = c.tmux.run(cmd{"select-layout", "-t", p.WindowID, a.Layout})
	c.tmux.keepZoom(p)
	if err != nil {
		return nil, err
	}
	return listPanes(c, listPanesArgs{&p.WindowID})
}

// isLayoutString checks the checksum and the grammar, as a malformed layout can crash tmux.
func isLayoutString(layout string) bool {
	given, cells, _ := strings.Cut(layout, ",")
	var sum uint16
	for _, c := range []byte(cells) {
		sum = bits.RotateLeft16(sum, -1) + uint16(c)
	}
	if given != fmt.Sprintf("%04x", sum) || len(cells) > 8192 || strings.Contains(cells, "c") {
		return false
	}
	for shorter := layoutCell().ReplaceAllString(cells, "c$1"); shorter != cells; shorter = layoutSplit().ReplaceAllString(cells, "c") {
		cells = shorter
	}
	return cells == "c"
}

var (
	layoutCell  = lazyRegexp(`\d+x\d+,\d+,\d+(?:(?:,\d+)?([]},]|$)|\b)`)
	layoutSplit = lazyRegexp(`c\{c(,c)+\}|c\[c(,c)+\]`)
)

type resizeArgs struct {
	paneArg
	Width  int   `json:"width" range:"1,10000" help:"Columns"`
	Height int   `json:"height" range:"1,10000" help:"Rows"`
	Zoom   *bool `json:"zoom" help:"Fill the window, or stop doing so"`
}

func resizePane(c *call, a resizeArgs) (reply, error) {
	if a.Width == 0 && a.Height == 0 && a.Zoom == nil {
		return nil, usagef("resize-pane needs width, height or zoom")
	}
	p, err := c.tmux.pane(a.PaneID)
	if err != nil {
		return nil, err
	}
	var cmds []cmd
	if a.Width != 0 {
		cmds = append(cmds, cmd{"resize-pane", "-t", p.ID, "-x", strconv.Itoa(a.Width)})
	}
	if a.Height != 0 {
		cmds = append(cmds, cmd{"resize-pane", "-t", p.ID, "-y", strconv.Itoa(a.Height)})
	}
	switch {
	case a.Zoom != nil && *a.Zoom && !p.Active:
		cmds = append(cmds, setZoom(p.ID, false), setZoom(p.ID, true)) // another pane may be the zoomed one
	case a.Zoom != nil:
		cmds = append(cmds, setZoom(p.ID, *a.Zoom))
	case p.inZoomedWindow():
		cmds = append(cmds, setZoom(p.WindowID, true))
	}
	if _, err := c.tmux.run(cmds...); err != nil {
		return nil, err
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
	p, err := c.tmux.pane(a.PaneID)
	var to pane
	if err == nil && a.To != nil {
		to, err = c.tmux.pane(*a.To)
	}
	var move cmd
	switch {
	case err != nil:
		return nil, err
	case a.To == nil && a.Swap:
		return nil, usagef("swap needs to, the pane to trade places with")
	case a.To == nil:
		apart := cmd{"break-pane", "-d", "-s", p.ID, "-t", p.sessionID + ":"}
		if c.tmux.version.Load() == 307 { // its first releases crash with no name
			apart = append(apart, "-n", literal(cmp.Or(p.Command, "pane")))
		}
		move = cmd{"if-shell", "-F", "-t", p.ID, "#{!=:#{window_panes},1}", encode(apart)}
	case to.ID == p.ID:
		return nil, usagef("paneId and to are both pane %s; name two panes", p.ID)
	case a.Swap && to.Active: // within a window, only the source keeps the focus
		move = cmd{"swap-pane", "-d", "-s", to.ID, "-t", p.ID}
	case a.Swap:
		move = cmd{"swap-pane", "-d", "-s", p.ID, "-t", to.ID}
	default:
		move = cmd{"join-pane", "-d", a.flag(), "-s", p.ID, "-t", to.ID}
	}
	cmds := []cmd{move}
	if p.Active && p.WindowID == to.WindowID {
		cmds = append(cmds, cmd{"select-pane", "-t", p.ID}) // it has not left the window, so it keeps the focus
	}
	_, err = c.tmux.run(cmds...)
	if c.tmux.keepZoom(to); !p.Active || err != nil {
		c.tmux.keepZoom(p)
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
	Name string `json:"name" arg:"required"`
}

func rename(c *call, a renameArgs) (reply, error) {
	t, err := c.tmux.resolve(a.Target)
	if err := cmp.Or(err, checkTmuxName(a.Name)); err != nil {
		return nil, err
	}
	change := cmd{"rename-" + t.kind.String(), "-t", t.id(), "--", literal(a.Name)}
	switch t.kind {
	case paneKind:
		change = cmd{"select-pane", "-t", t.id(), "-T", literal(a.Name)}
	case sessionKind:
		if err := c.checkSessionName(t.id(), a.Name); err != nil {
			return nil, err
		}
	}
	if _, err := c.tmux.run(change); err != nil {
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
