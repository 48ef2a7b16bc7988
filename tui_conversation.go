package main

// The TUI's picture of the selected agent: what it asks, its turns so far, and its queue.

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
	tasksPause = 750 * time.Millisecond // between looks at the selected agent's tasks
	tasksShown = 100                    // of its history
	// glanceTime is how long a result must be on the screen to count as seen.
	// Moving over an agent more quickly leaves it unread.
	glanceTime = 500 * time.Millisecond
)

// A conversation is an agent, as it is shown beside the roster.
type conversation struct {
	key  string // of the agent's entry
	stop context.CancelFunc
	workload
	loaded bool
	err    error

	unreadSince time.Time // when it was first drawn with a result that is unread
}

// A workload is an agent's tasks, in the order that it took them or will.
type workload struct{ tasks, queue []task }

// cancellable returns the running task and then the queued ones.
func (w workload) cancellable() []task {
	running := slices.DeleteFunc(slices.Clone(w.tasks), func(t task) bool { return t.Status != taskProcessing })
	return append(running, w.queue...)
}

// retryable returns the failed and cancelled tasks that have not been given again, newest first.
func (w workload) retryable() (tasks []task) {
	later := map[string]bool{} // by prompt
	for _, t := range slices.Backward(slices.Concat(w.tasks, w.queue)) {
		if (t.Status == taskFailed || t.Status == taskCancelled) && !later[t.Prompt] {
			tasks = append(tasks, t)
		}
		later[t.Prompt] = true
	}
	return tasks
}

// showsTasks reports whether the selection is shown as a conversation, not as a
// pane. Where both show, it says which of them scrolls.
func (u *tui) showsTasks() bool {
	e := u.menu.selected()
	wantsScreen := u.agentScreen || u.typingInto != ""
	showsScreen := wantsScreen && e.pane.ID != ""
	return u.menu == &u.roster && e.agent.Name != "" && !showsScreen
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
	*v = conversation{key: e.key, stop: stop}
	if e.agent.Name == "" {
		return
	}
	u.spawn(func() {
		keepReading(ctx, u, u.taskReader(ctx, e.agent), func(bool) error { return sleep(ctx, tasksPause) }, func(w workload, err error) {
			v.workload, v.err, v.loaded = w, err, true
			u.refresh() // its status has changed with its tasks
		})
	})
}

// taskReader returns a function that reads an agent's tasks. The history, which
// is long, is read again only when the queue, the running or the newest task has changed.
func (u *tui) taskReader(ctx context.Context, a agent) func() (workload, error) {
	var last workload
	var signs []task // the tasks that were read along with last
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

// noticeReading marks the selected agent's results as read, if they are on the
// screen now or will be after this key. It is called only for keys, since a TUI
// that has been left open is not being read.
func (u *tui) noticeReading() {
	markIfSeen := func() {
		v, e := &u.conversation, u.roster.selected()
		seen := !v.unreadSince.IsZero() && time.Since(v.unreadSince) >= glanceTime
		if seen && v.key == e.key {
			v.unreadSince = time.Time{}
			u.markRead(e.agent)
		}
	}
	markIfSeen()
	time.AfterFunc(2*glanceTime, func() { u.post(u.ctx, markIfSeen) })
}

func (u *tui) markRead(g agent) {
	if !g.Unread || u.app.opts.readOnly {
		return
	}
	u.saving.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), tmuxTimeout) // the key may have been q
		defer cancel()
		if err := u.app.teams.markRead(ctx, g.Team, g.Name); err != nil {
			u.post(u.ctx, func() { u.complain(err) })
		}
		signalOnce(u.relist)
	})
}

// drawConversation shows what the selected agent asks, then its turns, then its queue.
func (u *tui) drawConversation(c canvas) {
	g, v, scroll := u.roster.selected().agent, &u.conversation, u.scrollable(c, true)
	if g.Name == "" {
		u.panel(c, faintStyle, nil, nil).padded().centre("", "It was started by hand, so it has no tasks.")
		return
	}
	if !g.Unread {
		v.unreadSince = time.Time{}
	} else if v.loaded && v.unreadSince.IsZero() {
		v.unreadSince = time.Now()
	}
	c = u.agentPanel(c, g)
	top := v.heading(g, c.width(), len(c))
	c.put(0, 0, top...)
	c = v.drawQueue(c.part(0, len(top), c.width(), len(c)))

	var rows []glyphs // only as many as can be seen
	for _, t := range slices.Backward(v.tasks) {
		if len(rows) > len(c)+*scroll {
			break
		}
		rows = slices.Concat([]glyphs{nil}, turnRows(t, g, c.width()), rows)
	}
	if rows != nil {
		c.tail(rows[1:], scroll)
	} else if v.loaded {
		c.centre("", "No conversation yet")
	}
}

// agentPanel draws a border that describes g, and returns what is inside it.
func (u *tui) agentPanel(c canvas, g agent) canvas {
	state, border := stateOfAgent(g), faintStyle
	if state == stateBlocked {
		border = alertStyle
	}
	place := tilde(g.Directory)
	if g.Branch != "" {
		place = "branch " + g.Branch
	}
	note := state.badge(strings.TrimSpace(state.word + " " + strings.TrimSpace(shortAge(g.Since))))
	title := boldStyle.of(g.Name).add(faintStyle, " · "+dotted(g.Role, g.Kind, place))
	inside := u.panel(c, border, title.fit(max(c.width()-len(note)-aroundBoth, len(g.Name))), note)
	u.footnote(c, faintStyle.of(describeTokens(g.Tokens)))
	return inside.padded()
}

// heading lays out what stands above the turns. What the agent asks may take all
// the room, and if that is too little it says how to see the rest.
func (v *conversation) heading(g agent, width, height int) (rows []glyphs) {
	text, s, seeAll := g.Detail, &badStyle, "z zooms in"
	switch {
	case v.err != nil:
		text = "Error: " + v.err.Error()
	case g.Question != nil:
		text, s, seeAll = g.Question.Text, &boldStyle, "a shows it all"
	case g.Status == agentBlocked:
		s, seeAll = &boldStyle, "a shows its screen"
	case g.Status != agentDead || g.Killed:
		s = &faintStyle
	}
	all := exactRows(text, width, func(string) *style { return s })
	for _, row := range all[:min(len(all), height)] {
		rows = append(rows, row.glyphs())
	}
	switch {
	case len(rows) == 0:
		return nil
	case len(all) > height:
		return append(rows[:height-1], alertStyle.bold().of("… "+counted(len(all)-height+1, "more row")+": "+seeAll))
	}
	return append(rows, rule("", width))
}

// rule draws a line across, after a label.
func rule(label string, width int) glyphs {
	return faintStyle.of(label + strings.Repeat("─", max(0, width-len(label))))
}

// drawQueue uses the foot of c, and returns the rest.
func (w workload) drawQueue(c canvas) (rest canvas) {
	shown := min(len(w.queue), max(1, len(c)/3), len(c)-1)
	if shown <= 0 {
		return c
	}
	y := len(c) - shown - 1
	c.put(0, y, rule(fmt.Sprintf("Queue: %d ", len(w.queue)), c.width()))
	for i, t := range w.queue[:shown] {
		var note string
		if t.Agent == "" {
			note = "unassigned"
		} else if t.Priority != 0 {
			note = fmt.Sprint("priority ", t.Priority)
		}
		c.ends(y+1+i, faintStyle.of(fmt.Sprint(i+1, " ")).add(plainStyle, clipTo(t.Prompt, 2*c.width())), faintStyle.of(note))
	}
	return c.part(0, 0, c.width(), y)
}

// turnRows lays out a prompt and what came of it.
func turnRows(t task, g agent, width int) (rows []glyphs) {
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
	rows = append(rows, faintStyle.of(dotted(heading, describeTokens(t.Tokens))))
	for _, row := range boldStyle.paragraphs(clipTo(t.Prompt, longReplyCap), width-2) {
		rows = append(rows, append(accentStyle.of("▌ "), row...))
	}
	rows = append(rows, plainStyle.paragraphs(clipTo(t.Response, longReplyCap), width)...)
	switch {
	case t.Status == taskProcessing && g.Status == agentBlocked: // its note would repeat the heading
		rows = append(rows, alertStyle.of(stateBlocked.sign+" waiting"))
	case t.Status == taskProcessing:
		rows = append(rows, accentStyle.paragraphs(dotted(stateBusy.sign+" processing", t.Note), width)...)
	case t.Status == taskFailed || t.Status == taskCancelled:
		rows = append(rows, badStyle.paragraphs(strings.TrimSuffix(stateFailed.sign+" "+t.Status+": "+t.Error, ": "), width)...)
	}
	return rows
}
