package main

// The TUI's view of agents. The roster has a row for each, which says who needs the
// person, who has finished, what each is doing and what it has changed and cost. The
// selected one's conversation is beside it. tui_steer.go has what can be done to them.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// An agentState is an agent's status as a person thinks of it, where idle is too little to know.
type agentState struct {
	sign, word string // the sign tells them apart on a screen with no colours
	style      style
}

var (
	stateNone     = agentState{} // it is no agent
	stateBlocked  = agentState{"▲", "blocked", alertStyle}
	stateBusy     = agentState{"●", "busy", accentStyle}
	stateStarting = agentState{"◌", "starting", faintStyle}
	stateDone     = agentState{"✓", "done", goodStyle}
	stateFailed   = agentState{"✗", "failed", badStyle}
	stateIdle     = agentState{"○", "idle", plainStyle}
	stateDead     = agentState{"■", "dead", badStyle}
	stateKilled   = agentState{"□", "killed", faintStyle}
	stateUnknown  = agentState{"?", "unknown", faintStyle}
)

func stateOfAgent(g agent) agentState {
	switch {
	case g.Status == agentBlocked:
		return stateBlocked
	case g.Status == agentBusy:
		return stateBusy
	case g.Status == agentStarting:
		return stateStarting
	case g.Status == agentDead && g.Killed:
		return stateKilled
	case g.Status == agentDead:
		return stateDead
	case g.Status != agentIdle:
		return stateUnknown
	case g.LastStatus == taskCompleted:
		return stateDone
	case g.LastStatus == taskFailed:
		return stateFailed
	}
	return stateIdle
}

// stateOf returns that of the agent in an entry, ours or started by hand.
func (u *tui) stateOf(e entry) agentState {
	if e.agent.Name != "" {
		return stateOfAgent(e.agent)
	}
	if e.pane.Agent != nil {
		return stateOfAgent(agent{Status: e.pane.Agent.Status})
	}
	return stateNone
}

// sinceOf returns when the agent in an entry took its status, or zero.
func (u *tui) sinceOf(e entry) time.Time {
	if at := slices.IndexFunc(u.found, func(g foundAgent) bool { return g.paneID == e.pane.ID }); at >= 0 {
		return u.found[at].since
	}
	return e.agent.Since
}

func (u *tui) wantsPerson(e entry) bool {
	state := u.stateOf(e)
	unreadResult := e.agent.Unread && (state == stateDone || state == stateFailed)
	return state == stateBlocked || state == stateDead || unreadResult
}

func (s agentState) badge(text string) glyphs {
	if s == stateBlocked {
		return s.style.inverse().of(" " + s.sign + " " + text + " ")
	}
	return s.style.of(s.sign + " " + text)
}

// agentIn returns the agent that a pane holds, or the zero one.
func (u *tui) agentIn(p pane) agent {
	if at := slices.IndexFunc(u.agents, func(a agent) bool { return a.PaneID == p.ID }); at >= 0 {
		return u.agents[at]
	}
	return agent{}
}

func rosterKey(team, name string) string { return team + "/" + name }

// growRoster makes the entries of the agents view.
func (u *tui) growRoster() {
	panes := panesOf(u.sessions)
	var entries []entry
	for i, g := range u.agents {
		if i == 0 || g.Team != u.agents[i-1].Team {
			entries = append(entries, entry{left: accentStyle.bold().of(g.Team)})
		}
		e := entry{key: rosterKey(g.Team, g.Name), name: g.Name, agent: g}
		if at := slices.IndexFunc(panes, func(p pane) bool { return p.ID == g.PaneID }); at >= 0 {
			e.pane = panes[at]
		}
		entries = append(entries, e)
	}
	for i, p := range slices.DeleteFunc(panes, func(p pane) bool { return p.Agent == nil }) {
		if i == 0 {
			entries = append(entries, entry{left: accentStyle.bold().of("Started by hand")})
		}
		entries = append(entries, entry{key: p.ID, id: p.ID, name: p.Agent.Kind, pane: p})
	}
	u.layOutRoster(entries)

	first := len(u.roster.entries) == 0
	u.roster.fill(entries)
	if first {
		u.selectInRoster(u.firstWaiting())
	}
	if u.selectInRoster(u.expected) {
		u.expected = ""
	}
}

func (u *tui) selectInRoster(key string) bool {
	return u.roster.choose(func(e entry) bool { return e.key == key })
}

// layOutRoster writes each agent's row, as in "auth ● 4m +120 −8 Add login…", with the columns lined up.
func (u *tui) layOutRoster(entries []entry) {
	const widthForCost = 60 // on a narrower roster, the task matters more
	rows := map[int][]glyphs{}
	var widths [4]int
	for i, e := range entries {
		if e.key == "" {
			continue
		}
		state, name := u.stateOf(e), plainStyle
		if u.wantsPerson(e) {
			name = state.style.bold()
		}
		rows[i] = []glyphs{
			name.of(e.name).fit(max(8, u.rosterWidth()/4)),
			state.style.bold().of(state.sign),
			faintStyle.of(shortAge(u.sinceOf(e))),
			changeOf(e.agent),
		}
		for column, cell := range rows[i] {
			widths[column] = max(widths[column], len(cell))
		}
	}
	for i, cells := range rows {
		e := &entries[i]
		for column, cell := range cells {
			if widths[column] > 0 {
				e.left = append(e.left.add(plainStyle, " "), cell.pad(widths[column])...)
			}
		}
		e.left = append(e.left.add(plainStyle, " "), headlineOf(*e)...)
		if e.agent.Pending > 0 {
			e.right = faintStyle.of(fmt.Sprintf("%d queued", e.agent.Pending))
		}
		if cost := e.agent.Tokens.Input + e.agent.Tokens.Output; cost > 0 && u.rosterWidth() >= widthForCost {
			e.right = e.right.add(faintStyle, fmt.Sprintf(" %4s tok", shortCount(cost)))
		}
	}
}

// changeOf says how many lines an agent's branch has added and removed.
func changeOf(g agent) glyphs {
	if g.Added == nil || g.Removed == nil {
		return nil
	}
	if *g.Added+*g.Removed == 0 {
		return faintStyle.of("+0 −0")
	}
	return goodStyle.of(fmt.Sprint("+", *g.Added)).add(badStyle, fmt.Sprint(" −", *g.Removed))
}

// headlineOf says in one line what an agent asks, or else what it is working on.
func headlineOf(e entry) glyphs {
	oneLine := func(text string) string { return strings.Join(strings.Fields(clipTo(text, 300)), " ") }
	switch g := e.agent; {
	case g.Name == "":
		return plainStyle.of(e.pane.Target+" ").add(faintStyle, strings.TrimSpace(tilde(e.pane.Directory)+"  "+titleOf(e.pane)))
	case g.Question != nil:
		return alertStyle.of(oneLine(g.Question.Text))
	case g.Status == agentBlocked:
		return alertStyle.of(oneLine(gist(g.Detail)))
	case g.Status == agentDead && !g.Killed:
		return badStyle.of(oneLine(g.Detail))
	case g.Status == agentBusy || g.Unread:
		return plainStyle.of(oneLine(g.LastPrompt))
	default:
		return faintStyle.of(oneLine(g.LastPrompt))
	}
}

// gist picks the question out of what a blocked agent asks, which may be a whole screen.
func gist(detail string) string {
	for _, l := range slices.Backward(strings.Split(detail, "\n")) {
		if strings.Contains(l, "?") {
			return strings.TrimSpace(l)
		}
	}
	return detail
}

// shortAge says how long ago a time was, in its largest unit, or nothing if it is zero.
func shortAge(t time.Time) string {
	const day = 24 * time.Hour
	switch age := max(0, time.Since(t)); {
	case t.IsZero():
		return ""
	case age < time.Minute:
		return fmt.Sprintf("%2ds", age/time.Second)
	case age < time.Hour:
		return fmt.Sprintf("%2dm", age/time.Minute)
	case age < 2*day:
		return fmt.Sprintf("%2dh", age/time.Hour)
	default:
		return fmt.Sprintf("%2dd", age/day)
	}
}

// shortCount writes n in at most four characters, such as 950, 1.2k or 34M.
func shortCount(n int64) string {
	value, units := float64(n), []string{"", "k", "M", "G", "T"}
	for value >= 999.5 && len(units) > 1 {
		value, units = value/1000, units[1:]
	}
	if value < 9.95 && units[0] != "" {
		return fmt.Sprintf("%.1f%s", value, units[0])
	}
	return fmt.Sprintf("%.0f%s", value, units[0])
}

func describeTokens(t tokens) string {
	if t == (tokens{}) {
		return ""
	}
	return fmt.Sprintf("%s tokens in (%s cached), %s out", shortCount(t.Input), shortCount(t.Cached), shortCount(t.Output))
}

// dotted joins the parts that are not empty.
func dotted(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " · ")
}

func (u *tui) rosterTotals() string {
	var total tokens
	for _, g := range u.agents {
		total = total.plus(g.Tokens)
	}
	return dotted(counted(len(u.agents)+len(u.found), "agent"), describeTokens(total))
}

// waiting returns the keys of the agents that want the person. The blocked come
// first, and within each kind the one that has waited longest.
func (u *tui) waiting() (keys []string) {
	entries := slices.DeleteFunc(slices.Clone(u.roster.entries), func(e entry) bool { return !u.wantsPerson(e) })
	order := []agentState{stateBlocked, stateFailed, stateDone, stateDead}
	slices.SortStableFunc(entries, func(a, b entry) int {
		return cmp.Or(slices.Index(order, u.stateOf(a))-slices.Index(order, u.stateOf(b)), u.sinceOf(a).Compare(u.sinceOf(b)))
	})
	for _, e := range entries {
		keys = append(keys, e.key)
	}
	return keys
}

func (u *tui) firstWaiting() string { return cmp.Or(u.waiting()...) }

// nextWaiting returns the one that comes after the selected agent, or "" if there is no other.
func (u *tui) nextWaiting() string {
	keys := u.waiting()
	at := slices.Index(keys, u.menu.selected().key)
	return cmp.Or(slices.Concat(keys[at+1:], keys[:max(at, 0)])...)
}

func (u *tui) goToNextWaiting(entry) {
	u.selectInRoster(u.nextWaiting())
	u.menu = &u.roster
}

// showAgents opens the agents view, at one that wants the person if there is any.
func (u *tui) showAgents(entry) {
	u.switchTo(&u.roster)
	u.growRoster() // its times have stood still
	u.selectInRoster(u.firstWaiting())
}
