package main

import (
	"math"
	"slices"
	"strings"
	"time"
)

// A binding is one row of the table from which the keys, the bottom line and the
// help all come.
type binding struct {
	keys    string // tmux's names for them
	label   string // how they are shown
	word    string // for the bottom line, if they belong there
	about   string // for the help, if they belong there
	tool    string // what it calls, which the flags may withhold
	applies bool
	do      func(entry)
}

// bindings are in the order of the bottom line. A key's first that applies is used.
func (u *tui) bindings() []binding {
	e := u.menu.selected()
	inTree, inAgents := u.menu == &u.tree, u.menu == &u.roster
	onAny, onPane, onAgent := e.key != "", e.pane.ID != "", e.agent.Name != ""
	hasBoth := u.app.opts.group == "all"
	page := max(1, len(u.console.canvas)/2)
	move := func(by int) func(entry) { return func(entry) { u.menu.move(by) } }
	scroll := func(by int) func(entry) { return func(entry) { u.scroll += by } }
	return []binding{
		{"j Down C-n", "j/k", "move", "move down, up (or ↓ ↑)", "", onAny, move(1)},
		{"k Up C-p", "", "", "", "", true, move(-1)},
		{"g Home", "g/G", "", "go to the first, the last", "", true, move(-math.MaxInt32)},
		{"G End", "", "", "", "", true, move(math.MaxInt32)},
		{"h Left", "h/l", "", "fold, unfold (or ← →)", "", inTree && onAny, u.fold},
		{"l Right", "", "", "", "", inTree && onAny, u.unfold},
		{"PageUp C-u K", "K/J", "", "scroll (or PgUp PgDn)", "", true, scroll(page)},
		{"PageDown C-d J", "", "", "", "", true, scroll(-page)},
		{"Escape", "esc", "back", "back", "", u.zoomed || u.scroll != 0, func(entry) { u.zoomed, u.scroll = false, 0 }},
		{"Escape", "esc", "back", "", "", !inTree && !inAgents, u.leaveResults},
		{"/", "/", "search", "search every pane", "find-text", len(u.sessions) > 0 && !inAgents, u.askSearch},
		{"Tab BTab a 2", "tab", "agents", "panes or agents", "", hasBoth && !inAgents, u.showAgents},
		{"Tab BTab Escape 1", "tab", "panes", "", "", hasBoth && inAgents, func(entry) { u.switchTo(&u.tree) }},
		{"p", "p", "prompt", "prompt the agent", "send-prompt", onAgent, u.promptAgent},
		{"b", "b", "broadcast", "broadcast to its team", "broadcast", onAgent, u.broadcast},
		{"Enter", "enter", "jump", "jump to the pane", "focus", onPane, u.jump},
		{"r", "r", "run", "run a command", "execute-command", onPane && !onAgent, u.runCommand},
		{"s", "s", "send", "send keys: text or key names", "send-keys", onPane, u.sendLine},
		{"i", "i", "type", "type into the pane, live", "send-keys", onPane && !e.pane.Self, func(e entry) { u.typingInto, u.scroll = e.pane.ID, 0 }},
		{"v", "v", "screen", "its screen or its conversation", "list-tasks", inAgents && onPane, func(entry) { u.agentScreen, u.scroll = !u.agentScreen, 0 }},
		{"x", "x", "kill", "kill, after confirming", "kill-pane", onAny && !inAgents, u.kill},
		{"x", "x", "kill", "kill it, after confirming", "kill-agent", inAgents && onAgent, u.killAgent},
		{"c", "c", "cancel", "cancel its running task", "cancel-task", u.runningTask() != "", u.cancelTask},
		{"n", "n", "new", "create a window", "create-window", inTree && onAny, u.newWindow},
		{"n", "n", "new agent", "create an agent", "create-agent", inAgents, u.newAgent},
		{"N n", "N", "new session", "create a session", "create-session", inTree, u.newSession},
		{"| %", "|", "split", "split side by side", "split-pane", inTree && onAny, u.split("horizontal")},
		{`- "`, "-", "", "split top and bottom", "split-pane", inTree && onAny, u.split("vertical")},
		{"R ,", "R", "rename", "rename", "rename", inTree && onAny, u.rename},
		{"z Space", "z", "zoom", "zoom the right side", "", onAny, func(entry) { u.zoomed = !u.zoomed }},
		{"/", "", "", "", "find-text", len(u.sessions) > 0, u.askSearch},
		{"?", "?", "", "this help", "", true, func(entry) { u.helping, u.helpTop = true, 0 }},
		{"q", "q", "", "quit (or Ctrl-C)", "", true, func(entry) { u.quit() }},
	}
}

func (u *tui) press(k keypress) {
	if time.Since(u.listed) > listPause {
		// Someone is looking, so the listing should be fresh, but the key's preview comes first.
		u.listed = time.Now()
		time.AfterFunc(previewPatience, func() { u.post(u.ctx, u.refresh) })
	}
	u.notice = notice{}
	switch {
	case u.typingInto != "":
		u.passKey(k)
	case k.name == "C-c":
		u.quit()
	case k.name == "C-z":
		u.suspend(u.console.job())
	case k.name == "C-l":
		u.console.resize()
	case u.dialog != nil:
		u.answer(k)
	case u.helping && (k.name == "j" || k.name == "Down"):
		u.helpTop++
	case u.helping && (k.name == "k" || k.name == "Up"):
		u.helpTop--
	case u.helping && k.name != "q":
		u.helping = false
	default:
		u.obey(k.name)
	}
}

func (u *tui) obey(key string) {
	for _, b := range u.bindings() {
		if !b.applies || !slices.Contains(strings.Fields(b.keys), key) {
			continue
		}
		if err := u.withheld(b.tool); err != nil {
			u.complain(err)
			return
		}
		e := u.menu.selected()
		if b.do(e); u.menu.selected().key != e.key {
			u.scroll = 0
		}
		return
	}
}

func (u *tui) switchTo(m *menu) { u.menu, u.scroll, u.zoomed = m, 0, false }
