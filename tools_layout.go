package main

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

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
		return nil, usagef("unknown layout %s; use %s, or a string as #{window_layout} gives it", clip(a.Layout), strings.Join(names, ", "))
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

// A viewer is a tmux client that a person has attached.
type viewer struct {
	name, sessionID string
	activity        int
}

func (v *viewer) fields() []field {
	return []field{{"client_name", &v.name}, {"session_id", &v.sessionID}, {"client_activity", &v.activity}}
}

func focus(c *call, a targetArg) (reply, error) {
	t, err := c.tmux.resolve(a.Target)
	if err != nil {
		return nil, err
	}
	p := t.pane()
	cmds := []cmd{{"select-window", "-t", p.sessionID + ":" + p.WindowID}, {"select-pane", "-t", p.ID}}
	viewers, err := list[viewer](c.tmux, "list-clients")
	if err != nil {
		return nil, err
	}
	if len(viewers) > 0 {
		// The person is at the client that was used last.
		v := slices.MaxFunc(viewers, func(a, b viewer) int { return a.activity - b.activity })
		if !slices.ContainsFunc(viewers, func(o viewer) bool { return o.sessionID == p.sessionID && o.activity == v.activity }) {
			cmds = append(cmds, cmd{"switch-client", "-c", v.name, "-t", p.sessionID})
		}
	}
	if _, err := c.tmux.run(cmds...); err != nil {
		return nil, err
	}
	if len(viewers) == 0 {
		return message{Message: fmt.Sprintf("Selected %s (%s), but nobody is attached; tmux-mcp attach %[1]s shows it", p.ID, p.Target)}, nil
	}
	return message{Message: fmt.Sprintf("Showing %s (%s)", p.ID, p.Target)}, nil
}
