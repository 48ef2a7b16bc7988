package main

import (
	"fmt"
	"slices"
	"strings"
)

// Below these sizes, the borders go, and then the right side.
const (
	boxedHeight = 10
	splitWidth  = 40
)

// draw lays out a frame, and returns where the cursor is.
func (u *tui) draw(c canvas) (x, y int) {
	width, foot := c.width(), len(c)-1
	x, y = -1, -1
	u.drawTabs(c.part(0, 0, width, 1))
	u.drawKeys(c.part(1, foot, width-2, 1))
	if u.dialog != nil && foot > 0 {
		foot--
		x, y = 1+u.dialog.draw(c.part(1, foot, width-2, 1)), foot
	}
	said := u.notice
	if said.text == "" && u.trouble != nil {
		said = notice{"Error: " + u.trouble.Error(), badStyle}
	}
	rows := said.style.paragraphs(said.text, width-2)
	rows = firstRows(rows, max(2, len(c)/4), width-2)
	foot -= len(rows)
	c.put(1, foot, rows...)

	body := c.part(0, 1, width, foot-1)
	left := leftWidth(width)
	if u.results != nil && u.menu == &u.results.menu {
		left = width / 2
	}
	switch {
	case u.helping:
		u.drawHelp(body)
	case len(u.menu.entries) == 0:
		u.panel(body, faintStyle, nil, nil).padded().centre(u.emptiness())
	case u.zoomed || u.typingInto != "":
		u.drawRight(body)
	case width < splitWidth:
		u.drawLeft(body)
	default:
		u.drawLeft(body.part(0, 0, left, len(body)))
		if len(c) < boxedHeight {
			body.put(left, 0, slices.Repeat([]glyphs{faintStyle.of("│")}, len(body))...)
			left++
		}
		u.drawRight(body.part(left, 0, width-left, len(body)))
	}
	return x, y
}

func leftWidth(screen int) int {
	if screen < splitWidth {
		return screen
	}
	return min(max(screen*3/8, 20), 46)
}

// panel is box, on a screen with room for borders.
func (u *tui) panel(c canvas, border style, title, note glyphs) canvas {
	if len(u.console.canvas) < boxedHeight {
		return c
	}
	return c.box(border, title, note)
}

func (u *tui) drawLeft(c canvas) {
	title, note := "Sessions", counted(len(panesOf(u.sessions)), "pane")
	if u.menu == &u.roster {
		title, note = "Teams", counted(len(u.agents), "agent")
	} else if u.menu != &u.tree {
		title, note = "/"+u.results.pattern, fmt.Sprint(u.results.count, " found")
	}
	u.menu.draw(u.panel(c, faintStyle, boldStyle.of(title), faintStyle.of(note)))
}

func (u *tui) drawRight(c canvas) {
	if u.showsTasks() {
		u.drawAgent(c)
	} else {
		u.drawPreview(c)
	}
}

// emptiness explains a menu with no entries.
func (u *tui) emptiness() (title, text string) {
	switch {
	case u.menu == &u.roster:
		return "No agents", "They show here once create-agent starts them."
	case u.trouble != nil:
		return "Nothing to show", "Still trying."
	case u.sessions == nil:
		return "", "" // the first listing is on its way
	case u.app.opts.scope != nil:
		return "No sessions in scope", "Waiting for " + someOf(u.app.opts.scope) + "."
	}
	return "No sessions", "No tmux server is running, or it is empty.\nSessions show here as soon as they start."
}

func (u *tui) drawTabs(c canvas) {
	var tabs, state glyphs
	if c.width() >= 60 {
		tabs = boldStyle.of(" tmux-mcp ")
	}
	tab := func(name, tool string, current bool) {
		if current {
			tabs = tabs.add(plainStyle, " ").add(accentStyle.inverse(), " "+name+" ")
		} else if u.withheld(tool) == nil && c.width() >= splitWidth {
			tabs = tabs.add(faintStyle, "  "+name+" ")
		}
	}
	tab("Panes", "list-sessions", u.menu != &u.roster)
	tab("Agents", "list-agents", u.menu == &u.roster)
	for _, status := range []string{agentBlocked, agentBusy} {
		if n := len(slices.DeleteFunc(slices.Clone(u.agents), func(a agent) bool { return a.Status != status })); n > 0 {
			state = append(state, badge(status, fmt.Sprint(n, " ", status))...).add(plainStyle, "  ")
		}
	}
	if u.app.opts.scope != nil {
		state = state.add(faintStyle, "scope: "+strings.Join(u.app.opts.scope, ", ")+"  ")
	}
	if u.app.opts.readOnly {
		state = state.add(alertStyle, "read-only  ")
	}
	c.ends(0, tabs, state[:max(0, len(state)-1)])
}

// drawKeys fills the bottom line with as many of the keys that apply as fit.
func (u *tui) drawKeys(c canvas) {
	var left, right glyphs
	hint := func(to *glyphs, label, word string) {
		g := accentStyle.bold().of(label).add(plainStyle, " "+word)
		if len(*to) > 0 {
			g = append(plainStyle.of("  "), g...)
		}
		if len(left)+len(right)+len(g)+min(len(right), 2) <= c.width() {
			*to = append(*to, g...)
		}
	}
	switch {
	case u.typingInto != "":
		hint(&left, "ctrl-]", "stop typing")
		hint(&left, "other keys", "go to the pane")
	case u.dialog != nil && u.dialog.yesOrNo:
		hint(&left, "y", "yes")
		hint(&left, "n", "no")
	case u.dialog != nil:
		hint(&left, "enter", "ok")
		hint(&left, "esc", "cancel")
		hint(&left, "ctrl-u", "clear")
	case u.helping:
		hint(&right, "q", "quit")
		hint(&left, "esc", "back")
		hint(&left, "j/k", "scroll")
	default:
		hint(&right, "?", "help")
		hint(&right, "q", "quit")
		for _, b := range u.bindings() {
			if b.word != "" && b.applies && u.withheld(b.tool) == nil {
				hint(&left, b.label, b.word)
			}
		}
	}
	c.ends(0, left, right)
}

// drawHelp lists the keys by the group of their tool, in two columns if they fit.
func (u *tui) drawHelp(c canvas) {
	section := func(title, group string) (rows []glyphs) {
		for _, b := range u.bindings() {
			if t, err := u.app.tool(b.tool); b.about != "" && (t == nil && group == "" || err == nil && t.group == group) {
				rows = append(rows, accentStyle.bold().of(fmt.Sprintf("%5s  ", b.label)).add(plainStyle, b.about))
			}
		}
		if rows == nil {
			return nil
		}
		return slices.Concat([]glyphs{boldStyle.of(title)}, rows, []glyphs{nil})
	}
	const columnWidth = 38
	c = u.panel(c, faintStyle, boldStyle.of("Help"), nil).padded()
	columns := [][]glyphs{append(section("Getting around", ""), section("Agents", "agents")...), section("Panes", "tmux")}
	if c.width() < 2*columnWidth {
		columns = [][]glyphs{slices.Concat(columns...), nil}
	}
	height := max(len(columns[0]), len(columns[1])) - 1
	u.helpTop = clamp(u.helpTop, height-len(c))
	for i, rows := range columns {
		c.put(max(0, c.width()/2-columnWidth)+i*columnWidth, max(0, len(c)-height)/2, rows[min(u.helpTop, len(rows)):]...)
	}
}
