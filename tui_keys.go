package main

// What each key and the mouse do in the TUI.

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
	applies bool   // to what is selected now
	do      func(entry)
}

// bindings returns the table, in the order of the bottom line. A key may have
// several rows, and the first that applies to the selection is used.
func (u *tui) bindings() []binding {
	e := u.menu.selected()
	inTree, inAgents := u.menu == &u.tree, u.menu == &u.roster
	onAny, onPane, onAgent := e.key != "", e.pane.ID != "", e.agent.Name != ""
	onRosterAgent := inAgents && onAgent // its conversation is being read, so its tasks are known
	alive := onAgent && e.agent.Status != agentDead
	blocked := onPane && u.stateOf(e) == stateBlocked
	hasBranch := e.agent.Branch != ""
	hasBothViews := u.app.opts.group == "all"
	canGoBack := u.zoomed || u.scroll != 0 || inAgents && u.agentScreen
	goBack := func(entry) { u.zoomed, u.scroll, u.agentScreen = false, 0, false }
	page := max(1, len(u.console.canvas)/2)
	move := func(by int) func(entry) { return func(entry) { u.menu.move(by) } }
	scroll := func(by int) func(entry) { return func(entry) { u.scroll += by } }
	return []binding{
		// keys, label, word, about, tool, applies, do
		{"Escape", "esc", "back", "", "", canGoBack, goBack},
		{"Escape", "esc", "back", "", "", !inTree && !inAgents, u.leaveResults},
		{"a", "a", "answer", "answer its question", "answer-agent", e.agent.Question != nil, u.answerAgent},
		{"a", "a", "answer", "", "send-keys", blocked && e.agent.Question == nil, u.typeInto},
		{"w", "w", "next", "go to the next that wants you", "list-agents", u.nextWaiting() != "", u.goToNextWaiting},
		{"R", "R", "restart", "", "restart-agent", onRosterAgent && !alive, u.restartAgent},
		{"t", "t", "retry", "try a failed task again", "add-task", onRosterAgent && len(u.conversation.retryable()) > 0, u.retryTask},
		{"d", "d", "diff", "see its diff", "diff-agent", hasBranch, u.showDiff},
		{"m", "m", "merge", "merge its branch", "merge-agent", hasBranch, u.mergeAgent},
		{"p", "p", "prompt", "prompt it", "send-prompt", onAgent, u.promptAgent},
		{"c", "c", "cancel", "cancel a running or queued task", "cancel-task", onRosterAgent && len(u.conversation.cancellable()) > 0, u.cancelTask},
		{"n", "n", "new", "make an agent", "create-agent", inAgents, u.newAgent},

		{"j Down C-n", "j/k", "move", "move down, up (or ↓ ↑)", "", onAny && !inAgents, move(1)},
		{"j Down C-n", "", "", "", "", true, move(1)},
		{"k Up C-p", "", "", "", "", true, move(-1)},
		{"g Home", "g/G", "", "go to the first, the last", "", true, move(-math.MaxInt32)},
		{"G End", "", "", "", "", true, move(math.MaxInt32)},
		{"h Left", "h/l", "", "fold, unfold (or ← →)", "", inTree && onAny, u.fold},
		{"l Right", "", "", "", "", inTree && onAny, u.unfold},
		{"PageUp C-u K", "K/J", "", "scroll (or PgUp PgDn)", "", true, scroll(page)},
		{"PageDown C-d J", "", "", "", "", true, scroll(-page)},
		{"/", "/", "search", "search every pane", "find-text", len(u.sessions) > 0 && !inAgents, u.askSearch},
		{"Tab BTab 2", "tab", "agents", "panes or agents", "", hasBothViews && !inAgents, u.showAgents},
		{"Enter", "enter", "jump", "jump to the pane", "focus", onPane, u.jump},
		{"Tab BTab Escape 1", "tab", "panes", "", "", hasBothViews && inAgents, func(entry) { u.switchTo(&u.tree) }},
		{"v", "v", "screen", "its screen or its conversation", "list-tasks", inAgents && onPane, func(entry) { u.agentScreen, u.scroll = !u.agentScreen, 0 }},
		{"r", "r", "run", "run a command", "execute-command", onPane && !onAgent && e.pane.Agent == nil, u.runCommand},
		{"s", "s", "send", "send keys: text or key names", "send-keys", onPane, u.sendLine},
		{"i", "i", "type", "type into the pane, live", "send-keys", onPane && !e.pane.Self, u.typeInto},
		{"b", "b", "broadcast", "broadcast to its team", "broadcast", onAgent, u.broadcast},
		{"R", "R", "restart", "restart it", "restart-agent", onRosterAgent && alive, u.restartAgent},
		{"x", "x", "kill", "kill it, after confirming", "kill-agent", onRosterAgent, u.killAgent},
		{"x", "x", "kill", "kill, after confirming", "kill-pane", onAny && !onRosterAgent, u.kill},
		{"n", "n", "new", "create a window", "create-window", inTree && onAny, u.newWindow},
		{"N n", "N", "new session", "create a session", "create-session", inTree, u.newSession},
		{"A", "A", "new agent", "make one in a pane's directory", "create-agent", !inAgents, u.newAgent},
		{"| %", "| -", "split", "split beside, below", "split-pane", inTree && onAny, u.split("horizontal")},
		{`- "`, "", "", "", "split-pane", inTree && onAny, u.split("vertical")},
		{"R ,", "R", "rename", "rename", "rename", inTree && onAny, u.rename},
		{"z Space", "z", "zoom", "zoom in on the selection", "", onAny, func(entry) { u.zoomed = !u.zoomed }},
		{"/", "", "", "", "find-text", len(u.sessions) > 0, u.askSearch},
		{"?", "", "", "", "", true, func(entry) { u.overlay = new(helpPage) }},
		{"q", "q", "", "quit (or Ctrl-C)", "", true, func(entry) { u.quit() }},
	}
}

// press gives a key to whatever has the keyboard.
func (u *tui) press(k keypress) {
	if k.mouse == mouseOther {
		return
	}
	if time.Since(u.listed) > listPause {
		// Someone is looking, so the listing should be fresh, but the key's preview comes first.
		u.listed = time.Now()
		time.AfterFunc(previewPatience, func() { u.post(u.ctx, u.refresh) })
	}
	u.noticeReading()
	u.notice = notice{}
	selected := u.menu.selected().key
	switch {
	case k.mouse != mouseNone:
		u.point(k)
	case u.typingInto != "":
		u.passKey(k)
	case k.name == "C-c":
		u.quit()
	case k.name == "C-z":
		u.suspend(u.console.job())
	case k.name == "C-l":
		u.console.resize()
	case u.dialog != nil:
		u.answerDialog(k)
	case u.overlay != nil:
		u.overlay.press(u, k)
	default:
		u.obey(k.name)
	}
	if u.menu.selected().key != selected {
		u.scroll = 0
	}
}

// obey does what a key is bound to, unless the flags withhold the tool that it calls.
func (u *tui) obey(key string) {
	u.followAgent() // an earlier key of this frame may have moved the selection
	for _, b := range u.bindings() {
		if !b.applies || !slices.Contains(strings.Fields(b.keys), key) {
			continue
		}
		if err := u.withheld(b.tool); err != nil {
			u.complain(err)
		} else {
			b.do(u.menu.selected())
		}
		return
	}
}

// A region is a part of the screen where the mouse does something.
type region struct {
	canvas
	click func(row int) // may be nil
	wheel func(by int)  // by is 1 for down and -1 for up; may be nil
}

// wheelRows is how far one notch of the wheel scrolls text.
const wheelRows = 3

// point gives a click or a turn of the wheel to the region that it is in.
func (u *tui) point(k keypress) {
	cell := u.console.canvas.cell(k.x, k.y)
	for _, r := range u.regions {
		_, row, inside := r.find(cell)
		isTyping := u.dialog != nil || u.typingInto != ""
		switch {
		case !inside:
		case k.mouse == mouseClick && r.click != nil && !isTyping:
			r.click(row)
		case k.mouse == mouseWheelUp && r.wheel != nil:
			r.wheel(-1)
		case k.mouse == mouseWheelDown && r.wheel != nil:
			r.wheel(1)
		}
	}
}
