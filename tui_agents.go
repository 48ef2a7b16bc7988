package main

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
)

const (
	tasksPause = 750 * time.Millisecond
	tasksShown = 100 // of one agent's history
)

// A conversation is the right side, when that shows an agent.
type conversation struct {
	key  string // of the agent's entry
	stop context.CancelFunc
	workload
	err error
}

// A workload is an agent's tasks, in the order that it took them or will.
type workload struct{ tasks, queue []task }

// growRoster makes the entries of the agents view.
func (u *tui) growRoster() {
	var entries []entry
	panes, width := panesOf(u.sessions), leftWidth(u.console.canvas.width())-7
	for i, a := range u.agents {
		if i == 0 || a.Team != u.agents[i-1].Team {
			entries = append(entries, entry{left: accentStyle.bold().of(a.Team)})
		}
		e := entry{key: a.Team + "/" + a.Name, agent: a, left: plainStyle.of(" " + a.Name), right: badge(a.Status, a.Status)}
		if a.Pending > 0 {
			e.right = append(faintStyle.of(fmt.Sprintf("+%d ", a.Pending)), e.right...)
		}
		if at := slices.IndexFunc(panes, func(p pane) bool { return p.ID == a.PaneID }); at >= 0 {
			e.pane = panes[at]
		}
		entries = append(entries, e)
		if a.Status == agentBlocked {
			for _, row := range firstRows(alertStyle.paragraphs(gist(a.Detail), width), 3, width) {
				entries = append(entries, entry{left: append(plainStyle.of("   "), row...)})
			}
		}
	}
	u.roster.fill(entries)
}

// showAgents opens the agents view, at one that needs the person if there is any.
func (u *tui) showAgents(entry) {
	u.switchTo(&u.roster)
	u.roster.choose(func(e entry) bool { return e.agent.Status == agentBlocked })
}

// gist picks the question out of what a blocked agent asks, which may be a whole screen.
func gist(detail string) string {
	for _, l := range slices.Backward(strings.Split(detail, "\n")) {
		if strings.Contains(l, "?") {
			return strings.TrimSpace(l)
		}
	}
	return strings.Join(strings.Fields(detail), " ")
}

// agentIn returns the agent that a pane holds, or the zero one.
func (u *tui) agentIn(p pane) agent {
	if at := slices.IndexFunc(u.agents, func(a agent) bool { return a.PaneID == p.ID }); at >= 0 {
		return u.agents[at]
	}
	return agent{}
}

// badge shows text as befits an agent's status. Each has a sign of its own, for
// a screen with no colours.
func badge(status, text string) glyphs {
	switch status {
	case agentBlocked:
		return alertStyle.inverse().of(" ▲ " + text + " ")
	case agentBusy:
		return accentStyle.of("● " + text)
	case agentIdle:
		return goodStyle.of("○ " + text)
	case agentDead:
		return badStyle.of("× " + text)
	}
	return faintStyle.of("◌ " + text)
}

// showsTasks reports whether the right side is a conversation, not a pane.
func (u *tui) showsTasks() bool {
	return u.menu == &u.roster && (!u.agentScreen && u.typingInto == "" || u.roster.selected().pane.ID == "")
}

// followAgent keeps the conversation that of the selected agent.
func (u *tui) followAgent() {
	var e entry
	if u.menu == &u.roster {
		e = u.roster.selected()
	}
	v := &u.conversation
	if e.key == v.key {
		return
	}
	if v.stop != nil {
		v.stop()
	}
	ctx, stop := context.WithCancel(u.ctx)
	if *v = (conversation{key: e.key, stop: stop}); e.key == "" {
		return
	}
	u.spawn(func() {
		keepReading(ctx, u, u.taskReader(ctx, e.agent), func(bool) error { return sleep(ctx, tasksPause) }, func(w workload, err error) {
			v.workload, v.err = w, err
			u.refresh() // its status has changed with its tasks
		})
	})
}

// taskReader returns a function that reads an agent's tasks. The history, which
// is long, is read again only when the queue, the running or the newest task has changed.
func (u *tui) taskReader(ctx context.Context, a agent) func() (workload, error) {
	var last workload
	var signs []task
	return func() (_ workload, failure error) {
		list := func(args listTasksArgs) []task {
			args.Team = a.Team
			r, err := fetch[taskReply](ctx, u, "list-tasks", args)
			failure = cmp.Or(failure, err)
			return r.tasks
		}
		queue := list(listTasksArgs{Status: taskPending})
		now := slices.Concat(queue, list(listTasksArgs{Status: taskProcessing}), list(listTasksArgs{Agent: a.Name, Last: 1}))
		if failure != nil || reflect.DeepEqual(now, signs) {
			return last, failure
		}
		begun := list(listTasksArgs{Agent: a.Name, Last: tasksShown + len(queue)})
		if failure != nil {
			return last, failure
		}
		begun = slices.DeleteFunc(begun, func(t task) bool { return t.Status == taskPending })
		slices.SortStableFunc(begun, func(a, b task) int { return cmp.Or(a.StartedAt, a.CreatedAt).Compare(cmp.Or(b.StartedAt, b.CreatedAt)) })
		queue = slices.DeleteFunc(queue, func(t task) bool { return t.Agent != a.Name && t.Agent != "" })
		slices.SortStableFunc(queue, func(a, b task) int { return cmp.Compare(b.Priority, a.Priority) })
		last, signs = workload{begun, queue}, now
		return last, nil
	}
}

// runningTask returns the ID of the task that the selected agent is on, if any.
func (u *tui) runningTask() string {
	for _, t := range u.conversation.tasks {
		if t.Status == taskProcessing && u.conversation.key == u.menu.selected().key {
			return t.ID
		}
	}
	return ""
}

// drawAgent shows what an agent asks, then its conversation, then its queue.
func (u *tui) drawAgent(c canvas) {
	a, v := u.roster.selected().agent, &u.conversation
	border, detail := faintStyle, a.Detail
	if a.Status == agentBlocked {
		border = alertStyle
	}
	title := boldStyle.of(a.Name)
	if a.Role != "" {
		title = title.add(faintStyle, " · "+a.Role)
	}
	c = u.panel(c, border, title, badge(a.Status, a.Status)).padded()
	width := c.width()
	rule := func(label string) glyphs {
		return faintStyle.of(label + strings.Repeat("─", max(0, width-len(label))))
	}
	if v.err != nil {
		detail = "Error: " + v.err.Error()
	}
	if detail != "" {
		s := badStyle
		if a.Status == agentBlocked {
			s = boldStyle
		}
		rows := append(firstRows(s.paragraphs(detail, width), max(1, len(c)*2/3), width), rule(""))
		c.put(0, 0, rows...)
		c = c.part(0, len(rows), width, len(c))
	}
	if shown := min(len(v.queue), max(1, len(c)/3)); shown > 0 {
		y := max(0, len(c)-shown-1)
		c.put(0, y, rule(fmt.Sprintf("Queue: %d ", len(v.queue))))
		for i, t := range v.queue[:shown] {
			var note string
			if t.Agent == "" {
				note = "unassigned"
			} else if t.Priority != 0 {
				note = fmt.Sprint("priority ", t.Priority)
			}
			c.ends(y+1+i, faintStyle.of(fmt.Sprint(i+1, " ")).add(plainStyle, clipTo(t.Prompt, 2*width)), faintStyle.of(note))
		}
		c = c.part(0, 0, width, y)
	}
	var rows []glyphs // only as many as can be seen
	for _, t := range slices.Backward(v.tasks) {
		if len(rows) > len(c)+u.scroll {
			break
		}
		rows = slices.Concat([]glyphs{nil}, turnRows(t, width), rows)
	}
	if rows == nil {
		c.centre("", "No conversation yet")
		rows = []glyphs{nil}
	}
	c.tail(rows[1:], &u.scroll)
}

// turnRows lays out a prompt and what came of it.
func turnRows(t task, width int) (rows []glyphs) {
	heading := t.CreatedAt.Local().Format("15:04")
	if t.From != fromOutside {
		heading += " from " + t.From
	}
	if t.Topic != "" {
		heading += " on " + t.Topic
	}
	if took := t.FinishedAt.Sub(t.StartedAt).Round(time.Second); took > 0 && !t.StartedAt.IsZero() {
		heading += " · " + took.String()
	}
	rows = append(rows, faintStyle.of(heading))
	for _, row := range boldStyle.paragraphs(clipTo(t.Prompt, longReplyCap), width-2) {
		rows = append(rows, append(accentStyle.of("▌ "), row...))
	}
	rows = append(rows, plainStyle.paragraphs(clipTo(t.Response, longReplyCap), width)...)
	switch t.Status {
	case taskProcessing:
		rows = append(rows, accentStyle.of("● processing"))
	case taskFailed, taskCancelled:
		rows = append(rows, badStyle.paragraphs(strings.TrimSuffix("× "+t.Status+": "+t.Error, ": "), width)...)
	}
	return rows
}

func (u *tui) promptAgent(e entry) {
	u.ask("Prompt "+e.agent.Name, "", func(prompt string) {
		u.do("send-prompt", sendPromptArgs{agentArg: agentArg{e.agent.Name}, promptArg: promptArg{prompt},
			taskTimeoutArg: taskTimeoutArg{new(float64)}, teamArg: teamArg{e.agent.Team}}, "Sent to "+e.agent.Name)
	})
}

func (u *tui) broadcast(e entry) {
	u.ask("Broadcast to "+e.agent.Team, "", func(prompt string) {
		args := broadcastArgs{promptArg: promptArg{prompt}, taskTimeoutArg: taskTimeoutArg{new(float64)}, teamArg: teamArg{e.agent.Team}}
		act(u, "broadcast", args, func(r taskReply) { u.notice = notice{"Sent to " + counted(len(r.tasks), "agent"), goodStyle} })
	})
}

func (u *tui) cancelTask(e entry) {
	args := cancelTaskArgs{u.runningTask(), teamArg{e.agent.Team}}
	u.confirm("Interrupt the task of "+e.agent.Name, func() { u.do("cancel-task", args, "") })
}

func (u *tui) killAgent(e entry) {
	u.confirm("Kill agent "+e.agent.Name, func() {
		u.do("kill-agent", killAgentArgs{agentArg{e.agent.Name}, teamArg{e.agent.Team}}, "Killed agent "+e.agent.Name)
	})
}

// newAgent adds to the selected agent's team, or with none to this project's.
func (u *tui) newAgent(e entry) {
	args := createAgentArgs{teamArg: teamArg{e.agent.Team}}
	create := func(ready string) {
		args.Ready, u.notice = ready, notice{"Starting " + args.Name + "…", accentStyle}
		u.do("create-agent", args, "Started "+args.Name)
	}
	u.ask("New agent", "", func(name string) {
		u.ask("Its command", "claude", func(command string) {
			if args.Name, args.Command = name, command; command == "claude" {
				create("")
				return
			}
			u.ask("Its prompt", "", create)
			u.dialog.hint, u.dialog.optional = "a pattern; nothing for Claude Code", true
		})
	})
}
