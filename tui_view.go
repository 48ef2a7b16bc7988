package main

// The layout of a frame of the TUI: tabs at the top, keys at the bottom, and between
// them a list with the selected entry beside or below it.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Sizes of the screen at which the layout changes.
const (
	boxedHeight  = 10  // with fewer rows, the borders go
	splitWidth   = 40  // with fewer columns, only the list shows
	besideAgents = 130 // with fewer, an agent shows below the roster, whose rows need the width
	stackHeight  = 16  // and with fewer rows as well, only the roster shows
	allHeight    = 30  // with this many rows beside besideAgents columns, its screen and its conversation both show
	namedWidth   = 76  // with fewer columns, the program's name goes
)

// draw lays out a frame.
func (u *tui) draw(c canvas) (caret *glyph) {
	u.regions = nil
	width, foot := c.width(), len(c)-1
	u.drawTabs(c.part(0, 0, width, 1))
	keys := c.part(1, foot, width-2, 1)
	if u.dialog != nil && foot > 0 {
		foot--
		caret = u.dialog.draw(c.part(1, foot, width-2, 1))
	}
	said := u.notice
	if said.text == "" && u.trouble != nil {
		said = notice{"Error: " + escaped(u.trouble.Error()), badStyle}
	}
	rows := firstRows(said.style.paragraphs(said.text, width-2), max(2, len(c)/4), width-2)
	foot -= len(rows)
	c.put(1, foot, rows...)

	body := c.part(0, 1, width, foot-1)
	if u.overlay != nil {
		inOverlay := u.overlay.draw(u, body)
		caret = cmp.Or(caret, inOverlay)
	} else {
		u.drawBody(body)
	}
	u.drawKeys(keys) // last, as an overlay's keys can depend on what it has shown
	return caret
}

func (u *tui) drawBody(c canvas) {
	width, height := c.width(), len(u.console.canvas)
	left := u.listWidth()
	switch {
	case len(u.menu.entries) == 0:
		u.panel(c, faintStyle, nil, nil).padded().centre(u.emptiness())
	case u.zoomed || u.typingInto != "":
		u.drawSelected(c)
	case u.showsAll():
		u.drawScreen(c.part(left, 0, width-left, len(c)))
		u.drawRosterAbove(c.part(0, 0, left, len(c)), u.drawConversation)
	case left < width:
		u.drawList(c.part(0, 0, left, len(c)))
		if height < boxedHeight {
			c.put(left, 0, slices.Repeat([]glyphs{faintStyle.of("│")}, len(c))...)
			left++
		}
		u.drawSelected(c.part(left, 0, width-left, len(c)))
	case u.menu == &u.roster && u.agentScreen: // half of the rows would cut a dialog
		u.drawSelected(c)
	case u.menu == &u.roster && height >= stackHeight:
		u.drawRosterAbove(c, u.drawSelected)
	default:
		u.drawList(c)
	}
}

// showsAll reports whether there is room for the roster, an agent's conversation and its screen at once.
func (u *tui) showsAll() bool {
	screen := u.console.canvas
	hasRoom := screen.width() >= besideAgents && len(screen) >= allHeight
	return u.menu == &u.roster && !u.zoomed && hasRoom
}

func (u *tui) drawRosterAbove(c canvas, drawBelow func(canvas)) {
	const borders = 2
	top := min(len(u.roster.entries)+borders, len(c)/2)
	u.drawList(c.part(0, 0, c.width(), top))
	drawBelow(c.part(0, top, c.width(), len(c)))
}

// listWidth returns how many columns the list that is on show takes.
func (u *tui) listWidth() int {
	switch screen := u.console.canvas.width(); {
	case screen < splitWidth:
		return screen
	case u.menu == &u.roster:
		return u.rosterWidth()
	case u.menu == &u.tree:
		return min(max(screen*3/8, 20), 46)
	default:
		return screen / 2
	}
}

func (u *tui) rosterWidth() int {
	screen := u.console.canvas.width()
	if screen < besideAgents {
		return screen
	}
	return min(screen/2, 90)
}

// panel is box, on a screen with room for borders.
func (u *tui) panel(c canvas, border style, title, note glyphs) canvas {
	if len(u.console.canvas) < boxedHeight {
		return c
	}
	return c.box(border, title, note)
}

func (u *tui) drawList(c canvas) {
	title, note := "Sessions", counted(len(panesOf(u.sessions)), "pane")
	if u.menu == &u.roster {
		title, note = "Agents", u.rosterTotals()
	} else if u.menu != &u.tree {
		title, note = "/"+u.results.pattern, fmt.Sprint(u.results.count, " found")
	}
	u.regions = append(u.regions, u.menu.draw(u.panel(c, faintStyle, boldStyle.of(title), faintStyle.of(note))))
	inside := max(0, len(c)-2)
	if hidden := len(u.menu.entries) - u.menu.top - inside; hidden > 0 {
		u.footnote(c, faintStyle.of(fmt.Sprint("↓ ", hidden, " more")))
	}
}

// footnote writes in the bottom border of the panel that fills c, if it has one.
func (u *tui) footnote(c canvas, note glyphs) {
	if len(note) > 0 && len(u.console.canvas) >= boxedHeight && len(note)+aroundTitle <= c.width() {
		space := plainStyle.of(" ")
		c.put(c.width()-len(note)-4, len(c)-1, slices.Concat(space, note, space))
	}
}

func (u *tui) drawSelected(c canvas) {
	if u.showsTasks() {
		u.drawConversation(c)
	} else {
		u.drawScreen(c)
	}
}

// scrollable lets the wheel scroll c, which is an agent's conversation or else a pane.
// It returns how many rows back c is. Where both show, only one can be scrolled at a time.
func (u *tui) scrollable(c canvas, isConversation bool) (back *int) {
	u.regions = append(u.regions, region{canvas: c, wheel: func(by int) {
		if u.showsTasks() != isConversation {
			u.agentScreen, u.scroll = !isConversation, 0
		}
		u.scroll -= by * wheelRows
	}})
	if u.showsTasks() != isConversation {
		return new(int)
	}
	return &u.scroll
}

// emptiness explains a menu with no entries.
func (u *tui) emptiness() (title, text string) {
	switch {
	case u.trouble != nil:
		return "Nothing to show", "Still trying."
	case u.sessions == nil && u.agents == nil:
		return "", "" // the first listing is on its way
	case u.menu == &u.roster && u.withheld("create-agent") == nil:
		return "No agents", "Press n to make one.\nThose that you start by hand in a pane show here too."
	case u.menu == &u.roster:
		return "No agents", "They show here as soon as they start."
	case u.app.opts.scope != nil:
		return "No sessions in scope", "Waiting for " + someOf(u.app.opts.scope) + "."
	}
	return "No sessions", "No tmux server is running, or it is empty.\nSessions show here as soon as they start."
}

func (u *tui) drawTabs(c canvas) {
	var tabs, state glyphs
	if c.width() >= namedWidth {
		tabs = boldStyle.of(" tmux-mcp ")
	}
	tab := func(name, tool string, current bool, open func(entry)) {
		start := len(tabs)
		if current {
			tabs = tabs.add(plainStyle, " ").add(accentStyle.inverse(), " "+name+" ")
		} else if u.withheld(tool) == nil && c.width() >= splitWidth {
			tabs = tabs.add(faintStyle, "  "+name+" ")
			u.regions = append(u.regions, region{canvas: c.part(start, 0, len(tabs)-start, 1), click: func(int) {
				u.overlay = nil
				open(entry{})
			}})
		}
	}
	tab("Panes", "list-sessions", u.menu != &u.roster, func(entry) { u.switchTo(&u.tree) })
	tab("Agents", "list-agents", u.menu == &u.roster, u.showAgents)

	counts := map[agentState]int{}
	for _, e := range u.roster.entries {
		if s := u.stateOf(e); s == stateBusy || u.wantsPerson(e) {
			counts[s]++
		}
	}
	for _, withWords := range []bool{true, false} {
		state = nil
		for _, s := range []agentState{stateBlocked, stateDead, stateFailed, stateDone, stateBusy} {
			text := fmt.Sprint(counts[s])
			if withWords {
				text += " " + s.word
			}
			if counts[s] > 0 {
				state = append(state, s.badge(text)...).add(plainStyle, "  ")
			}
		}
		if u.app.opts.scope != nil {
			state = state.add(faintStyle, "scope: "+strings.Join(u.app.opts.scope, ", ")+"  ")
		}
		if u.app.opts.readOnly {
			state = state.add(alertStyle, "read-only  ")
		}
		if len(tabs)+len(state) <= c.width() {
			break
		}
	}
	c.ends(0, tabs, state[:max(0, len(state)-1)])
}

// A keyHint is a key and what it does, for the bottom line.
type keyHint struct{ label, word string }

// drawKeys fills the bottom line with as many of the keys that apply as fit.
func (u *tui) drawKeys(c canvas) {
	var hints []keyHint
	var right glyphs
	switch {
	case u.typingInto != "":
		hints = []keyHint{{"ctrl-]", "stop typing"}, {"other keys", "go to the pane"}}
	case u.dialog != nil:
		hints = u.dialog.hints()
	case u.overlay != nil:
		hints = u.overlay.hints(u)
	default:
		right = layOutHints([]keyHint{{"?", "help"}, {"q", "quit"}}, c.width())
		for _, b := range u.bindings() {
			if b.word != "" && b.applies && u.withheld(b.tool) == nil {
				hints = append(hints, keyHint{b.label, b.word})
			}
		}
	}
	const gap = 2
	c.ends(0, layOutHints(hints, c.width()-len(right)-min(len(right), gap)), right)
}

func layOutHints(hints []keyHint, width int) (line glyphs) {
	for _, hint := range hints {
		g := accentStyle.bold().of(hint.label).add(plainStyle, " "+hint.word)
		if len(line) > 0 {
			g = append(plainStyle.of("  "), g...)
		}
		if len(line)+len(g) <= width {
			line = append(line, g...)
		}
	}
	return line
}

// A helpPage lists the keys by the group of their tool, in two columns if they fit.
type helpPage struct{ scroller }

func (h *helpPage) draw(u *tui, c canvas) *glyph {
	const columnWidth = 38
	c = u.panel(c, faintStyle, boldStyle.of("Help"), nil).padded()
	columns := [][]glyphs{
		append(u.helpSection("Getting around", ""), u.helpSection("Panes", "tmux")...),
		append(u.helpSection("Agents", "agents"), signLegend()...),
	}
	if c.width() < 2*columnWidth {
		columns = [][]glyphs{slices.Concat(columns...), nil}
	}
	height := max(len(columns[0]), len(columns[1])) - 1 // the last row is blank
	h.place(u, c, height)
	for i, rows := range columns {
		c.put(max(0, c.width()/2-columnWidth)+i*columnWidth, max(0, len(c)-height)/2, rows[min(h.top, len(rows)):]...)
	}
	return nil
}

// helpSection lists the keys whose tool is of a group. Those with no tool have no group.
func (u *tui) helpSection(title, group string) (rows []glyphs) {
	for _, b := range u.bindings() {
		var its string
		if t, _ := u.app.tool(b.tool); t != nil {
			its = t.group
		}
		if b.about != "" && its == group && u.withheld(b.tool) == nil {
			rows = append(rows, accentStyle.bold().of(fmt.Sprintf("%5s  ", b.label)).add(plainStyle, b.about))
		}
	}
	if rows == nil {
		return nil
	}
	return slices.Concat([]glyphs{boldStyle.of(title)}, rows, []glyphs{nil})
}

func signLegend() (rows []glyphs) {
	for three := range slices.Chunk([]agentState{stateBlocked, stateBusy, stateStarting, stateDone, stateFailed, stateIdle, stateDead, stateKilled, stateUnknown}, 3) {
		row := plainStyle.of("  ")
		for _, s := range three {
			row = append(row, s.style.of(s.sign+" ").add(plainStyle, s.word).pad(12)...)
		}
		rows = append(rows, row)
	}
	return append(rows, nil)
}

func (h *helpPage) press(u *tui, k keypress) {
	if k.name == "q" {
		u.quit()
	} else if !h.scroller.press(k) {
		u.overlay = nil
	}
}

func (h *helpPage) hints(*tui) []keyHint {
	return []keyHint{{"esc", "back"}, {"j/k", "scroll"}, {"q", "quit"}}
}
