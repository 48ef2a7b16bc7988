package main

// This file changes what exists: it splits, arranges, moves, renames and kills.
// Every change first asks the scope, keeps the person's focus and zoom, and stays
// clear of the commands that crash some version of tmux.

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// setZoom exists because tmux can only toggle.
func setZoom(id string, on bool) cmd {
	differs := "#{window_zoomed_flag}"
	if on {
		differs = "#{?window_zoomed_flag,0,1}"
	}
	return cmd{"if-shell", "-F", "-t", id, differs, encode(cmd{"resize-pane", "-Z", "-t", id})}
}

// keepZoom zooms again each window that was zoomed when its pane was resolved.
// tmux unzooms for any change of layout, even one that fails.
func (t *tmux) keepZoom(panes ...pane) {
	for _, p := range panes {
		if p.inZoomedWindow() {
			t.run(setZoom(p.WindowID, true))
		}
	}
}

// floatingSince is the first version with floating panes.
const floatingSince = 307

// A tiling is what tmux says of one pane's place in its window.
type tiling struct {
	paneID   string
	floating bool
	layout   string // the window's
}

func (l *tiling) fields() []field {
	return []field{{"pane_id", &l.paneID}, {"pane_floating_flag", &l.floating}, {"window_layout", &l.layout}}
}

// isTiled reports whether the pane has an ordinary cell in the layout. select-layout
// leaves a floating pane with no cell at all, and then tmux no longer calls it floating.
func (l tiling) isTiled() bool {
	for _, cell := range paneCell().FindAllStringSubmatch(l.layout, -1) {
		if "%"+cell[1] == l.paneID {
			return !l.floating
		}
	}
	return false
}

var paneCell = lazyRegexp(`\d+x\d+,-?\d+,-?\d+,(\d+)\b`)

// checkTiled refuses to rearrange the window of any of panes if it has a floating
// pane: tmux's layout commands lose track of those, and then crash. It unzooms the
// windows, since tmux calls no pane floating in a zoomed one.
func (t *tmux) checkTiled(panes ...pane) error {
	if t.version.Load() < floatingSince {
		return nil
	}
	for _, p := range panes {
		out, err := t.run(setZoom(p.WindowID, false), cmd{"list-panes", "-t", p.WindowID, "-F", t.format(new(tiling).fields())})
		if err != nil {
			return err
		}
		for _, l := range scan[tiling](t, out[1]) {
			if !l.isTiled() {
				return fmt.Errorf("window %s has a floating pane, %s, and rearranging such a window can crash tmux, so nothing was changed; "+
					"use another window, or wait until that pane has closed", p.WindowID, l.paneID)
			}
		}
	}
	return nil
}

// checkRearrange says why the windows of panes must not be rearranged, if there is a
// reason. It may unzoom them, as the change itself would.
func (t *tmux) checkRearrange(panes ...pane) error {
	if err := t.checkUnshared(panes...); err != nil {
		return err
	}
	return t.checkTiled(panes...)
}

// splitFlag returns the flag that puts a pane beside another, or else below it.
func splitFlag(sideBySide bool) string {
	if sideBySide {
		return "-h"
	}
	return "-v"
}

// split gives a new pane percent of p's space, or with 0 half.
func (t *tmux) split(p pane, sideBySide bool, percent int, dir string, argv ...string) (pane, error) {
	defer t.keepZoom(p)
	if err := t.checkRearrange(p); err != nil {
		return pane{}, err
	}
	split := cmd{"split-window", "-t", p.ID, splitFlag(sideBySide)}
	if percent != 0 {
		split = append(split, "-l", fmt.Sprint(percent, "%"))
	}
	return t.spawn(split, dir, argv...)
}

// selectLayout arranges the window that holds p.
func (t *tmux) selectLayout(p pane, layout string) error {
	names := []string{"even-horizontal", "even-vertical", "main-horizontal", "main-vertical", "tiled"}
	if t.version.Load() >= 305 {
		names = append(names, "main-horizontal-mirrored", "main-vertical-mirrored")
	}
	if !slices.Contains(names, layout) && !isLayoutString(layout) {
		return usagef("unknown layout %s; use %s, or a string as #{window_layout} gives it", quoted(layout), strings.Join(names, ", "))
	}
	defer t.keepZoom(p)
	if err := t.checkRearrange(p); err != nil {
		return err
	}
	_, err := t.run(cmd{"select-layout", "-t", p.WindowID, layout})
	return err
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

// resize sets those of p's width and height that are not 0.
func (t *tmux) resize(p pane, width, height int) error {
	defer t.keepZoom(p)
	if err := t.checkRearrange(p); err != nil {
		return err
	}
	resize := cmd{"resize-pane", "-t", p.ID}
	if width != 0 {
		resize = append(resize, "-x", strconv.Itoa(width))
	}
	if height != 0 {
		resize = append(resize, "-y", strconv.Itoa(height))
	}
	_, err := t.run(setZoom(p.ID, false), resize) // after 3.7, resizing in a zoomed window crashes tmux
	return err
}

// zoom makes p fill its window, or with on false makes no pane do so.
func (t *tmux) zoom(p pane, on bool) error {
	if err := t.checkUnshared(p); err != nil {
		return err
	}
	cmds := []cmd{setZoom(p.ID, on)}
	if on && !p.Active { // another pane may be the zoomed one
		cmds = []cmd{setZoom(p.ID, false), setZoom(p.ID, true)}
	}
	_, err := t.run(cmds...)
	return err
}

// breakOut gives p a window of its own, unless it has one.
func (t *tmux) breakOut(p pane) error {
	if err := t.checkSession(p); err != nil {
		return err
	}
	apart := cmd{"break-pane", "-d", "-s", p.ID, "-t", p.sessionID + ":"}
	if t.version.Load() == 307 { // its first releases crash with no name
		apart = append(apart, "-n", literal(cmp.Or(p.Command, "pane")))
	}
	return t.move(cmd{"if-shell", "-F", "-t", p.ID, "#{!=:#{window_panes},1}", encode(apart)}, p)
}

// join moves p beside to, or else below it.
func (t *tmux) join(p, to pane, sideBySide bool) error {
	return t.move(cmd{"join-pane", "-d", splitFlag(sideBySide), "-s", p.ID, "-t", to.ID}, p, to)
}

// swap makes p and to trade places.
func (t *tmux) swap(p, to pane) error {
	source, destination := p, to
	if to.Active { // within a window, only the source keeps the focus
		source, destination = to, p
	}
	return t.move(cmd{"swap-pane", "-d", "-s", source.ID, "-t", destination.ID}, p, to)
}

// move runs a command that moves p, to a new window or to the place of another pane.
func (t *tmux) move(command cmd, p pane, to ...pane) error {
	cmds := []cmd{command}
	staysInWindow := len(to) > 0 && to[0].WindowID == p.WindowID
	if p.Active && staysInWindow {
		cmds = append(cmds, cmd{"select-pane", "-t", p.ID})
	}
	err := t.checkRearrange(append(to, p)...)
	if err == nil {
		_, err = t.run(cmds...)
	}
	t.keepZoom(to...)
	if zoomedPaneLeft := p.Active && err == nil; !zoomedPaneLeft {
		t.keepZoom(p)
	}
	return err
}

// rename names a session or a window, or sets a pane's title.
func (t *tmux) rename(g target, name string) error {
	if err := t.checkChange(g); err != nil {
		return err
	}
	change := cmd{"rename-" + g.kind.String(), "-t", g.id(), "--", literal(name)}
	if g.kind == paneKind {
		change = cmd{"select-pane", "-t", g.id(), "-T", literal(name)}
	}
	_, err := t.run(change)
	return err
}

// kill kills what targetToKill returned.
func (t *tmux) kill(g target) error {
	if _, err := t.run(cmd{"kill-" + g.kind.String(), "-t", g.id()}); err != nil {
		return err
	}
	if g.kind == paneKind && !g.pane().Active {
		t.keepZoom(g.pane())
	}
	return nil
}
