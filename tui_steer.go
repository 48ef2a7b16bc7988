package main

// What a person can do to an agent from the TUI. Each is one call of a tool.

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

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

func (u *tui) killAgent(e entry) {
	u.confirm("Kill agent "+e.agent.Name, func() {
		u.do("kill-agent", killAgentArgs{agentArg{e.agent.Name}, teamArg{e.agent.Team}}, "Killed agent "+e.agent.Name)
	})
}

func (u *tui) restartAgent(e entry) {
	g := e.agent
	restart := func() {
		u.notice = notice{"Restarting " + g.Name + "…", accentStyle}
		act(u, "restart-agent", restartAgentArgs{Agent: &g.Name, teamArg: teamArg{g.Team}}, func(r agentReply) { u.reportStart("Restarted", r) })
	}
	if g.Status == agentDead {
		restart()
	} else {
		u.confirm("Stop "+g.Name+" and start it again", restart)
	}
}

// reportStart says how the start of the one agent in r went.
func (u *tui) reportStart(verb string, r agentReply) {
	for _, g := range r.agents {
		u.notice = notice{verb + " " + g.Name, goodStyle}
		if g.Status == agentDead {
			u.notice = notice{g.Name + " did not start: " + g.Detail, badStyle}
		}
	}
}

// pickTask has the person choose one of tasks, which is not empty, or with only one confirm it.
func (u *tui) pickTask(verb string, tasks []task, done func(task)) {
	if len(tasks) == 1 {
		u.confirm(verb+" "+quoted(tasks[0].Prompt), func() { done(tasks[0]) })
		return
	}
	p := &picker{title: verb + " which task?", verb: strings.ToLower(verb) + " it", done: func(e entry) { done(e.task) }}
	for _, t := range tasks {
		p.entries = append(p.entries, entry{key: t.ID, task: t, left: plainStyle.of(clipTo(t.Prompt, 300)), right: faintStyle.of(t.Status)})
	}
	u.overlay = p
}

func (u *tui) cancelTask(e entry) {
	u.pickTask("Cancel", u.conversation.cancellable(), func(t task) {
		act(u, "cancel-task", cancelTaskArgs{t.ID, teamArg{e.agent.Team}}, func(r taskReply) {
			u.notice = notice{"Cancelled " + quoted(t.Prompt), goodStyle}
			if status := r.tasks[0].Status; status == taskCompleted || status == taskFailed {
				u.notice = notice{"The task had already " + status, alertStyle}
			}
		})
	})
}

func (u *tui) retryTask(e entry) {
	u.pickTask("Retry", u.conversation.retryable(), func(t task) {
		u.do("add-task", addTaskArgs{Retry: t.ID, teamArg: teamArg{e.agent.Team}}, "Queued "+quoted(t.Prompt)+" again")
	})
}

func (u *tui) mergeAgent(e entry) {
	g := e.agent
	u.confirm(fmt.Sprintf("Merge %s (%s), end it and remove its worktree", g.Name, changeOf(g)), func() {
		u.notice = notice{"Merging " + g.Name + "…", accentStyle}
		u.overlay = nil
		act(u, "merge-agent", mergeAgentArgs{agentArg: agentArg{g.Name}, teamArg: teamArg{g.Team}}, func(r reply) { u.notice = notice{r.text(), goodStyle} })
	})
}

// A diffPage shows what an agent's branch has changed.
type diffPage struct {
	textPage
	of    entry
	title glyphs
}

func (u *tui) showDiff(e entry) {
	g := e.agent
	page := &diffPage{textPage: textPage{styleOf: diffStyle}, of: e, title: boldStyle.of(g.Name).add(faintStyle, " · reading its diff…")}
	u.overlay = page
	u.markRead(g)
	u.spawn(func() {
		diff, err := fetch[diffReply](u.ctx, u, "diff-agent", diffAgentArgs{agentArg: agentArg{g.Name}, teamArg: teamArg{g.Team}})
		u.post(u.ctx, func() {
			if err != nil {
				u.complain(err)
				u.closeOverlay(page)
				return
			}
			page.of.agent.Added, page.of.agent.Removed = &diff.Added, &diff.Removed
			page.title = append(boldStyle.of(diff.Branch).add(faintStyle, " since "+diff.Base+" "), changeOf(page.of.agent)...)
			text := cmp.Or(strings.TrimSuffix(diff.Summary, "\n"), "Nothing has changed.") + "\n\n" + diff.Patch
			page.textPage = textPage{text: text, styleOf: diffStyle}
		})
	})
}

// closeOverlay closes o, unless the person has already left it.
func (u *tui) closeOverlay(o overlay) {
	if u.overlay == o {
		u.overlay = nil
	}
}

var patchHeader = lazyRegexp(`^(index [0-9a-f]+\.\.|(---|\+\+\+) ("?[ab]/|/dev/null)|(new|deleted) file mode )`)

func diffStyle(line string) *style {
	switch {
	case strings.HasPrefix(line, "diff --git "):
		return &boldStyle
	case strings.HasPrefix(line, "@@"):
		return &accentStyle
	case patchHeader().MatchString(line):
		return &faintStyle
	case strings.HasPrefix(line, "+"):
		return &goodStyle
	case strings.HasPrefix(line, "-"):
		return &badStyle
	}
	return &plainStyle
}

func (p *diffPage) draw(u *tui, c canvas) *glyph {
	p.textPage.draw(u, c, faintStyle, p.title)
	return nil
}

func (p *diffPage) press(u *tui, k keypress) {
	switch k.name {
	case "Escape", "q", "d":
		u.overlay = nil
	case "]", "n":
		p.goToFile(1)
	case "[", "N":
		p.goToFile(-1)
	case "m":
		if u.withheld("merge-agent") == nil {
			u.mergeAgent(p.of)
		}
	default:
		p.scroller.press(k)
	}
}

// goToFile scrolls to the start of the next file, or with a step of -1 the previous one.
func (p *diffPage) goToFile(step int) {
	for at := clamp(p.top, len(p.rows)) + step; 0 <= at && at < len(p.rows); at += step {
		if row := p.rows[at]; !row.continues && strings.HasPrefix(row.text, "diff --git ") {
			p.top = at
			return
		}
	}
}

func (p *diffPage) hints(u *tui) []keyHint {
	hints := []keyHint{{"esc", "back"}, {"j/k", "scroll"}, {"space", "page"}, {"] [", "next or previous file"}}
	if u.withheld("merge-agent") == nil {
		hints = append(hints, keyHint{"m", "merge"})
	}
	return hints
}

// A questionPage shows one question whole, and answers that one and no later one.
type questionPage struct {
	textPage
	agent   agent
	endSeen bool // its last row has been on the screen
}

func (u *tui) answerAgent(e entry) {
	q := e.agent.Question
	text := q.Text
	if !isPermission(q) {
		text += "\n"
		for i, option := range q.Options {
			text += fmt.Sprintf("\n%d  %s", i+1, option)
		}
	}
	page := &questionPage{textPage: textPage{text: text, styleOf: func(string) *style { return &boldStyle }}, agent: e.agent}
	u.overlay = page
	if len(q.Options) == 0 {
		page.askForText(u)
	}
}

func (p *questionPage) askForText(u *tui) { u.ask("Answer", "", func(text string) { p.send(u, text) }) }

func isPermission(q *agentQuestion) bool {
	return slices.Equal(q.Options, []string{answerAllow, answerDeny})
}

func (p *questionPage) draw(u *tui, c canvas) *glyph {
	p.textPage.draw(u, c, alertStyle, boldStyle.of(p.agent.Name+" asks"))
	if p.height > 0 && p.top+p.height >= len(p.rows) {
		p.endSeen = true
	}
	return nil
}

func (p *questionPage) press(u *tui, k keypress) {
	q := p.agent.Question
	permission := isPermission(q)
	number, _ := strconv.Atoi(k.name)
	switch {
	case k.name == "Escape" || k.name == "q":
		u.overlay = nil
	case permission && k.name == "y" && !p.endSeen:
		u.notice = notice{"There is more to read before you allow it: Space scrolls down", alertStyle}
	case permission && k.name == "y":
		p.send(u, answerAllow)
	case permission && k.name == "n":
		p.send(u, answerDeny)
	case !permission && 1 <= number && number <= len(q.Options):
		p.send(u, q.Options[number-1])
	case !permission && k.name == "t":
		p.askForText(u)
	default:
		p.scroller.press(k)
	}
}

func (p *questionPage) send(u *tui, answer string) {
	g := p.agent
	u.overlay = nil
	args := answerAgentArgs{agentArg: agentArg{g.Name}, Question: g.Question.ID, Answer: answer, teamArg: teamArg{g.Team}}
	u.do("answer-agent", args, "Answered "+g.Name+": "+clipTo(answer, 60))
}

func (p *questionPage) hints(*tui) (hints []keyHint) {
	q := p.agent.Question
	switch {
	case isPermission(q) && p.endSeen:
		hints = []keyHint{{"y", "allow once"}, {"n", "deny"}}
	case isPermission(q):
		hints = []keyHint{{"space", "read on"}, {"n", "deny"}}
	case len(q.Options) > 0:
		hints = []keyHint{{fmt.Sprint("1-", min(len(q.Options), 9)), "choose"}, {"t", "type an answer"}}
	default:
		hints = []keyHint{{"t", "type an answer"}}
	}
	return append(hints, keyHint{"esc", "back"}, keyHint{"j/k", "scroll"})
}

// newAgent opens the form for an agent, in the project of what is selected.
func (u *tui) newAgent(e entry) {
	start := u.directoryFor(e)
	text := func(label, value, hint string) *formField {
		field := &formField{label: label, lineEditor: editorOf(value)}
		field.hint = hint
		return field
	}
	name := text("Name", "", "also its branch, if it has a worktree")
	prompt := text("Prompt", "", "its first task; may be left empty")
	command := text("Command", "", "claude; or codex, gemini, opencode or any REPL, with flags")
	ready := text("Ready", "", "a regular expression for that program's prompt")
	ready.hidden = func() bool { return kindOfCommand(cmp.Or(command.String(), kindClaude)) != kindOther }
	dir := text("Directory", tilde(start), "")
	worktree := text("Worktree", "", "a git worktree of its own, on a new branch")
	worktree.isBox, worktree.ticked = true, checkoutAround(start) != ""

	f := &form{title: "New agent", fields: []*formField{name, prompt, command, ready, dir, worktree}}
	f.submit = func() {
		args := createAgentArgs{Name: strings.TrimSpace(name.String()), Prompt: prompt.String(), Command: command.String(), Worktree: worktree.ticked}
		if !ready.hidden() {
			args.Ready = ready.String()
		}
		var err error
		if args.Directory, err = directory(dir.String()); err != nil {
			u.complain(err)
			return
		}
		args.Team = u.teamFor(args.Directory, e, args.Directory == start)
		u.createAgent(f, args)
	}
	u.overlay = f
}

// directoryFor returns where a new agent starts by default: in the project of the
// selected agent, else in the selected pane's directory, else in that of the person's pane.
func (u *tui) directoryFor(e entry) string {
	switch {
	case e.agent.Branch != "":
		return projectOf(e.agent.Directory)
	case e.agent.Name != "":
		return e.agent.Directory
	case e.pane.Directory != "":
		return e.pane.Directory
	}
	panes := panesOf(u.sessions)
	if at := slices.IndexFunc(panes, func(p pane) bool { return p.Focused }); at >= 0 && !panes[at].Self {
		return panes[at].Directory // as under a popup
	}
	return startDir
}

// teamFor returns the team of a new agent in dir. Beside the selected agent it is that one's.
func (u *tui) teamFor(dir string, selected entry, beside bool) string {
	if beside && selected.agent.Name != "" {
		return selected.agent.Team
	}
	if team := teamOf(dir); u.app.opts.scope == nil || slices.Contains(u.app.opts.scope, team) {
		return team
	}
	return "" // the scope's own
}

// createAgent keeps the form open until the agent has started, so that an error loses nothing that was typed.
func (u *tui) createAgent(f *form, args createAgentArgs) {
	f.sending = true
	u.notice = notice{"Starting " + args.Name + "…", accentStyle}
	u.spawn(func() {
		answer, err := u.app.invoke(u.ctx, "create-agent", args)
		u.post(u.ctx, func() {
			f.sending = false
			if err != nil {
				u.complain(err)
				return
			}
			r := answer.(agentReply)
			u.reportStart("Started", r)
			if u.overlay == overlay(f) { // and else the person has gone on to something else
				u.overlay, u.expected = nil, rosterKey(r.agents[0].Team, args.Name)
				u.switchTo(&u.roster)
				u.growRoster()
			}
			u.refresh()
		})
	})
}
