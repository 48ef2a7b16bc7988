package main

// The list from which the person selects: the tree, the agents, search results or tasks.

import (
	"fmt"
	"slices"
)

// An entry is a row of a menu.
type entry struct {
	key         string // tells it apart across listings; without one it cannot be selected
	parent      string // the key of the entry that it is under
	left, right glyphs
	tag         string // follows right, if there is room to spare

	id     string // the session, window or pane that it stands for
	name   string
	isPane bool // a leaf of the tree
	pane   pane // what it shows, and where keys and commands go
	agent  agent
	line   int  // of a match, in that pane
	task   task // in a picker
}

// A menu is entries, one of them selected.
type menu struct {
	entries []entry
	at, top int
}

// selected returns the zero entry if there is none.
func (m *menu) selected() entry {
	if m.at >= len(m.entries) {
		return entry{}
	}
	return m.entries[m.at]
}

// fill replaces the entries. The selection stays put, or else nearby.
func (m *menu) fill(entries []entry) {
	key := m.selected().key
	m.entries = entries
	if !m.choose(func(e entry) bool { return e.key == key }) {
		m.move(0)
	}
}

// choose selects the first entry that is wanted, if there is one.
func (m *menu) choose(wanted func(entry) bool) bool {
	at := slices.IndexFunc(m.entries, func(e entry) bool { return e.key != "" && wanted(e) })
	if at >= 0 {
		m.at = at
	}
	return at >= 0
}

// move goes by some rows, and on to the nearest that can be selected.
func (m *menu) move(by int) {
	m.at = clamp(m.at+by, len(m.entries)-1)
	onward := 1
	if by < 0 {
		onward = -1
	}
	for _, step := range []int{onward, -onward} {
		for at := m.at; 0 <= at && at < len(m.entries); at += step {
			if m.entries[at].key != "" {
				m.at = at
				return
			}
		}
	}
}

// scrollToSelection keeps the selection in sight, with some rows around it.
func (m *menu) scrollToSelection(height int) {
	below := min(2, (height-1)/2)
	above := max(below, min(1, height-1)) // a row above may be its heading
	m.top = min(m.top, m.at-above)
	m.top = max(m.top, m.at+below+1-height)
	m.top = clamp(m.top, len(m.entries)-height)
}

// draw returns the region in which the mouse works the menu.
func (m *menu) draw(c canvas) region {
	const leastForTag = 22 // columns
	m.scrollToSelection(len(c))
	rows := c.padded()
	for y, e := range m.entries[m.top:min(m.top+len(c), len(m.entries))] {
		tag := faintStyle.of(fmt.Sprintf(" %3s", e.tag))
		if e.tag != "" && rows.width() > max(len(e.left)+len(e.right)+len(tag), leastForTag) {
			e.right = slices.Concat(e.right, tag)
		}
		rows.ends(y, e.left, e.right)
		if m.top+y != m.at {
			continue
		}
		c.put(0, y, plainStyle.of("›"))
		for x, g := range c[y] {
			if g.style != g.inverse() { // badges and matches still stand out
				c[y][x].style = accentStyle.inverse()
			}
		}
	}
	return region{canvas: c, wheel: m.move, click: func(row int) {
		if at := m.top + row; at < len(m.entries) && m.entries[at].key != "" {
			m.at = at
		}
	}}
}
