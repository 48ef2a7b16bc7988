package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// reveal selects a pane in the tree, now or once it is listed.
func (u *tui) reveal(paneID string) {
	u.wanted, u.scroll = paneID, 0
	u.growTree()
}

func panesOf(sessions []session) (panes []pane) {
	for _, s := range sessions {
		for _, w := range s.WindowList {
			panes = append(panes, w.PaneList...)
		}
	}
	return distinct(panes)
}

// growTree makes the entries of the tree. A window of one pane is a single entry.
func (u *tui) growTree() {
	var entries []entry
	leaf := func(e entry, p pane) {
		e.key, e.pane, e.agent, e.right, e.tag = p.sessionID+p.ID, p, u.agentIn(p), u.doing(p), p.ID
		e.isPane = true
		entries = append(entries, e)
	}
	branch := func(e entry, panes []pane) (open bool) {
		if len(panes) == 0 { // it came or went during the listing
			return false
		}
		if slices.ContainsFunc(panes, func(p pane) bool { return p.ID == u.wanted }) {
			delete(u.folded, e.key)
		}
		if u.folded[e.key] {
			e.right = faintStyle.of("▸ " + counted(len(panes), "pane"))
		}
		e.pane = target{idKind(e.id), panes}.pane()
		entries = append(entries, e)
		return !u.folded[e.key]
	}
	for _, s := range u.sessions {
		e := entry{key: s.ID, id: s.ID, name: s.Name, left: accentStyle.bold().of(s.Name)}
		if s.Attached {
			e.right = faintStyle.of("attached")
		}
		if !branch(e, panesOf([]session{s})) {
			continue
		}
		for _, w := range s.WindowList {
			e := entry{key: s.ID + w.ID, parent: s.ID, id: w.ID, name: w.Name,
				left: faintStyle.of(fmt.Sprintf(" %d ", w.Index)).add(plainStyle, w.Name)}
			if len(w.PaneList) == 1 {
				leaf(e, w.PaneList[0])
			} else if branch(e, w.PaneList) {
				for i, p := range w.PaneList {
					twig := "   ├ "
					if i == len(w.PaneList)-1 {
						twig = "   └ "
					}
					label := cmp.Or(titleOf(p), filepath.Base(tilde(p.Directory)))
					leaf(entry{parent: e.key, id: p.ID, name: titleOf(p), left: faintStyle.of(twig+p.index+" ").add(plainStyle, label)}, p)
				}
			}
		}
	}
	first := len(u.tree.entries) == 0
	u.tree.fill(entries)
	if first { // our own pane has nothing to show
		u.tree.choose(func(e entry) bool { return e.isPane && !e.pane.Self })
	}
	if u.tree.choose(func(e entry) bool { return e.isPane && e.pane.ID == u.wanted }) {
		u.wanted = ""
	}
}

// doing says what a pane runs.
func (u *tui) doing(p pane) glyphs {
	switch a := u.agentIn(p); {
	case a.Name != "":
		return badge(a.Status, a.Status)
	case p.ExitCode != nil && *p.ExitCode == 0:
		return faintStyle.of("exit 0")
	case p.ExitCode != nil:
		return badStyle.of("exit " + number(p.ExitCode))
	case p.Dead:
		return badStyle.of("dead")
	case shellNamed(p.Command) != "":
		return plainStyle.of(p.Command)
	}
	return goodStyle.of(p.Command)
}

// fold closes the selected entry, or else goes to the one above it.
func (u *tui) fold(e entry) {
	if e.isPane || u.folded[e.key] {
		u.tree.choose(func(above entry) bool { return above.key == e.parent })
		return
	}
	u.folded[e.key] = true
	u.growTree()
}

func (u *tui) unfold(e entry) {
	if u.folded[e.key] {
		delete(u.folded, e.key)
		u.growTree()
	} else if !e.isPane {
		u.tree.move(1)
	}
}

var hostname = sync.OnceValues(os.Hostname)

// titleOf returns a pane's title, unless it is tmux's default.
func titleOf(p pane) string {
	if host, _ := hostname(); p.Title == host {
		return ""
	}
	return p.Title
}

// tilde shortens a path under the home directory.
func tilde(path string) string {
	home, _ := os.UserHomeDir()
	if rest, ok := strings.CutPrefix(path, home); ok && len(home) > 1 && (rest == "" || rest[0] == '/') {
		return "~" + rest
	}
	return path
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
