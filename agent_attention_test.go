package main

import (
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// A noticeRig has a person at a pane of their own, and a notify command that logs what it is given.
type noticeRig struct {
	*agentRig
	person *person
	own    string
}

func newNoticeRig(t testing.TB) *noticeRig {
	r := &noticeRig{agentRig: newAgentRig(t)}
	r.own = r.start("cat")
	r.person = r.attach(r.own)
	r.tmux("set-option", "-g", notifyOption, `printf '%s|%s|%s\n' "$1" "$2" "$3" >>~/told; echo noise; false`)
	r.person.terminal("pipe-pane", "cat >"+r.home+"/terminal")
	return r
}

// told waits for the nth notice, and checks that it is the last and has rung once.
func (r *noticeRig) told(n int, pattern string) {
	r.t.Helper()
	eventually(r.t, "a notice of "+pattern, func() bool { return strings.Count(r.read("told"), "\n") >= n && r.bells() >= n })
	notices := strings.Split(strings.TrimSpace(r.read("told")), "\n")
	equal(r.t, "notices and bells", []int{len(notices), r.bells()}, []int{n, n})
	matches(r.t, notices[n-1], pattern)
}

func (r *noticeRig) bells() int { return strings.Count(r.read("terminal"), "\a") }

// finishes runs a task for which no call waits.
func (r *noticeRig) finishes(name, prompt string) {
	r.t.Helper()
	r.add(prompt, obj{"agent": name})
	eventually(r.t, "the task to finish", func() bool { return r.history("--agent", name, "--last", "1")[0].finished() })
}

func (r *noticeRig) goesTo(paneID string) {
	r.tmux("select-window", "-t", paneID, ";", "switch-client", "-t", paneID)
}

func TestPersonIsTold(t *testing.T) {
	r := newNoticeRig(t)
	g := r.bash("a")
	r.answers("a", "echo a call waits", "a call waits")
	equal(t, "unread after a wait", r.becomes("a", agentIdle).Unread, false)

	_, release := r.occupy("a")
	const text = `100%d #{pane_id} #(touch ran) $(touch ran) it's \n`
	last := r.add("echo "+shellQuote(text), obj{"agent": "a"})
	release()
	r.told(1, "^"+regexp.QuoteMeta("a|completed|"+text)+"$")
	eventually(t, "the message", func() bool { return strings.Contains(r.read("terminal"), "a has finished: "+text) })
	equal(t, "the person's pane is in a mode", r.show(r.own, "#{pane_in_mode}"), "0")
	r.serve("--read-only").call("wait-for-tasks", obj{"ids": []string{last}})
	equal(t, "unread", r.becomes("a", agentIdle).Unread, true)
	equal(t, "results that no wait had returned", len(r.tasks("wait-for-tasks", nil)), 2)
	equal(t, "unread once given", r.becomes("a", agentIdle).Unread, false)

	r.add("read -p 'Name: ' x", obj{"agent": "a"})
	r.told(2, `^a\|blocked\|`)
	r.goesTo(g.PaneID)
	r.person.presses("Ann\r")
	eventually(t, "the task to finish", func() bool { return r.history("--last", "1")[0].finished() })
	equal(t, "unread under the person's eyes", r.becomes("a", agentIdle).Unread, false)
	r.answers("a", "true", "") // by now the runner has decided not to tell
	r.goesTo(r.own)

	r.tmux("set-option", "-p", "-t", g.PaneID, notifyOption, "off")
	r.finishes("a", "true")
	r.answers("a", "true", "")
	r.call("kill-agent", obj{"agent": "a"})
	r.call("restart-agent", obj{"agent": "a"})
	r.call("restart-agent", obj{"agent": "a"})
	syscall.Kill(r.runnerOf(r.becomes("a", agentIdle)), syscall.SIGKILL)
	r.becomes("a", agentDead)
	r.told(3, `^a\|dead\|its runner is gone`)
}

func TestATerminalInTheBackgroundIsTold(t *testing.T) {
	r := newNoticeRig(t)
	r.goesTo(r.bash("a").PaneID)
	const focusOut = "\x1b[O"
	r.person.presses(focusOut)
	eventually(t, "tmux to know", func() bool { return !strings.Contains(r.tmux("list-clients", "-F", "#{client_flags}"), "focused") })
	r.add("true")
	r.told(1, "completed")
	equal(t, "unread", r.becomes("a", agentIdle).Unread, true)
}

func TestAVisitMarksAnAgentRead(t *testing.T) {
	r := newNoticeRig(t)
	g := r.bash("a")
	r.add("true")
	r.told(1, "completed")
	r.goesTo(g.PaneID)
	eventually(t, "the runner to notice", func() bool { marks, _ := os.ReadDir(r.teamDir(g.Team) + "/unread"); return len(marks) == 0 })
	r.goesTo(r.own)
	equal(t, "unread", r.becomes("a", agentIdle).Unread, false)
	equal(t, "what a wait still returns", statuses(r.tasks("wait-for-tasks", nil)), []string{taskCompleted})
}

func TestStatusAndNextInNeed(t *testing.T) {
	r := newNoticeRig(t)
	status := func(want string) {
		t.Helper()
		equal(t, "status", strings.TrimSpace(r.cli("status").Stdout), want)
	}
	status("")
	panes := map[string]string{}
	for _, name := range []string{"done", "late", "early", "busy"} {
		panes[name] = r.bash(name, obj{"team": "shop"}).PaneID
	}
	status("○4")
	give := func(name, prompt, status string) {
		t.Helper()
		r.add(prompt, obj{"agent": name, "team": "shop"})
		r.becomes(name, status)
	}
	r.add("true", obj{"agent": "done", "team": "shop"})
	r.told(1, "completed")
	give("early", "read -p 'Name: ' x", agentBlocked)
	give("late", "read -p 'Name: ' x", agentBlocked)
	give("busy", "sleep 1000", agentBusy)
	status("▲2 ✓1 ●1")
	for _, name := range []string{"early", "late", "done"} {
		r.tmux("run-shell", "-t", r.own, product+" -S "+r.socket+" attach --next")
		equal(t, "the pane of "+name, r.tmux("list-clients", "-F", "#{pane_id}"), panes[name])
		if name != "done" {
			r.person.presses("\r")
			r.becomes(name, agentIdle)
		}
	}
	r.goesTo(r.own)
	status("●1")
	r.tmux("run-shell", "-t", r.own, product+" -S "+r.socket+" attach --next 2>"+r.home+"/said || true")
	matches(t, r.read("said"), "no agent needs you")
	for name := range panes {
		r.call("kill-agent", obj{"agent": name, "team": "shop"})
	}
	status("")
}

func TestAgentNameIsATarget(t *testing.T) {
	r := newAgentRig(t)
	r.bash("a")
	r.answers("a", "echo of the project", "of the project")
	for _, team := range []string{"one", "two"} {
		r.bash("a", obj{"team": team})
		r.bash("b", obj{"team": team, "instructions": "echo in " + team})
	}
	matches(t, r.call("capture-pane", obj{"paneId": "a"}).text, "of the project")
	r.refuses("capture-pane", obj{"paneId": "b"}, "ambiguous.*one/b, two/b")
	matches(t, r.call("capture-pane", obj{"paneId": "two/b"}).text, "in two")
	matches(t, r.serve("--scope", "one").call("capture-pane", obj{"paneId": "b"}).text, "in one")
	r.call("kill-agent", obj{"agent": "a"})
	r.refuses("capture-pane", obj{"paneId": "a"}, "is dead, and has no pane")
	r.sees(r.start("-s", "a", "echo a session; cat"), "a session")
	matches(t, r.call("capture-pane", obj{"paneId": "a"}).text, "a session")
}

func TestWhatAnAgentNeeds(t *testing.T) {
	for name, c := range map[string]struct {
		agent agent
		hold  hold
		need  agentNeed
		visit int // its rank, or -1 for none
	}{
		"asking":          {agent{Status: agentBlocked}, holdPermission, needsAnswer, 0},
		"rate limited":    {agent{Status: agentBlocked}, holdLimit, needsAnswer, 2},
		"finished":        {agent{Status: agentIdle, Unread: true, LastStatus: taskCompleted}, "", needsReading, 1},
		"failed":          {agent{Status: agentIdle, Unread: true, LastStatus: taskFailed}, "", needsRepair, 1},
		"failed and seen": {agent{Status: agentIdle, LastStatus: taskFailed}, "", needsNothing, -1},
		"dead":            {agent{Status: agentDead}, "", needsRepair, 2},
		"busy":            {agent{Status: agentBusy}, "", needsTime, -1},
		"on to the next":  {agent{Status: agentBusy, Unread: true}, "", needsTime, -1},
		"unknown":         {agent{Status: agentUnknown}, "", needsNothing, -1},
	} {
		c.agent.PaneID = "%1"
		visit, needed := visitRank(rosterEntry{agent: c.agent, record: &agentRecord{agentTurn: agentTurn{Hold: c.hold}}})
		if !needed {
			visit = -1
		}
		equal(t, name, []int{int(needOf(c.agent)), visit}, []int{int(c.need), c.visit})
	}
}
