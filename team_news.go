package main

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// This file keeps track of who knows what. A finished task is unread until
// someone has seen its result, and unreturned until a wait has given it. A change
// to the team may also be news for the person, which the store passes on once
// the change is saved and the lock is free.

// A taskMark is an empty file, named by its path within the team's directory, so that
// finding the marked tasks reads no history.
type taskMark struct{ dir, name string }

const (
	unreadDir     = "unread"
	unreturnedDir = "unreturned"
	waitsDir      = "waits"
)

func unreadMark(k task) taskMark        { return taskMark{unreadDir, k.ID + "." + k.Agent} }
func unreturnedMark(id string) taskMark { return taskMark{unreturnedDir, id} }

// marked returns the names of the marks in a directory, with those not yet saved.
func (t *team) marked(dir string) []string {
	names := slices.DeleteFunc(t.names(dir), func(name string) bool {
		_, changed := t.marks[taskMark{dir, name}]
		return changed
	})
	for m, set := range t.marks {
		if set && m.dir == dir {
			names = append(names, m.name)
		}
	}
	return names
}

// markRead records that someone has been given a task's result.
func (t *team) markRead(k task) {
	if k.finished() && isName(k.Agent) {
		t.marks[unreadMark(k)] = false
	}
}

// markReturned records that a wait has given a task's result.
func (t *team) markReturned(k task) {
	if k.finished() {
		t.markRead(k)
		t.marks[unreturnedMark(k.ID)] = false
	}
}

// markAgentRead records that the person has looked at an agent.
func (t *team) markAgentRead(agent string) {
	for _, name := range t.marked(unreadDir) {
		if strings.HasSuffix(name, "."+agent) {
			t.marks[taskMark{unreadDir, name}] = false
		}
	}
}

// unreadAgents returns the names of the agents that have an unread result.
func (t *team) unreadAgents() map[string]bool {
	agents := map[string]bool{}
	for _, name := range t.marked(unreadDir) {
		_, agent, _ := strings.Cut(name, ".")
		agents[agent] = true
	}
	return agents
}

// unreturned returns the finished tasks that no wait has given.
func (t *team) unreturned() (tasks []*taskRecord) {
	for _, id := range t.marked(unreturnedDir) {
		if k := t.task(id); k == nil { // someone has shortened the history
			t.marks[unreturnedMark(id)] = false
		} else if k.finished() {
			tasks = append(tasks, k)
		}
	}
	return tasks
}

// setMarks makes the new marks, and returns their paths. They come before the
// results that they mark, so that a crash leaves no result unmarked.
func (t *team) setMarks() (made []string, err error) {
	for m, set := range t.marks {
		if !set {
			continue
		}
		f, err := t.createIn(m.dir, m.name, os.O_RDONLY)
		if err != nil {
			return made, err
		}
		f.Close()
		made = append(made, f.Name())
	}
	return made, nil
}

func (t *team) clearMarks() {
	for m, set := range t.marks {
		if !set {
			syscall.Unlink(t.path(m.dir, m.name))
		}
	}
}

// A news is something that the person should hear about an agent.
type news struct {
	agent, run string
	task       string // the one that it concerns, if any
	status     string // agentBlocked, agentDead, taskFailed, taskCompleted, or agentBusy if a task lingers
	detail     string
}

// tellPerson has the person told of what has happened to g, in the course of a task if any.
func (t *team) tellPerson(g *agentRecord, during *taskRecord, status, detail string) {
	n := news{agent: g.Name, run: g.Run, status: status, detail: detail}
	if during != nil {
		n.task = during.ID
	}
	t.news = append(t.news, n)
}

// tellLingering has the person told that a task has an answer, but does not finish.
func (t *team) tellLingering(g *agentRecord, k *taskRecord) {
	t.tellPerson(g, k, agentBusy, k.Interim)
}

// gatherNews returns the news of a change that has been made, less what a waiting call will deliver.
func (t *team) gatherNews() []news {
	for _, k := range t.results {
		g := t.member(k.Agent)
		switch {
		case g == nil || !g.live() || g.Status == agentStarting: // it died or was restarted, which is the better news
		case k.Status == taskFailed:
			t.tellPerson(g, k, taskFailed, k.Error)
		case !slices.ContainsFunc(t.queue(), func(next *taskRecord) bool { return next.suits(g) }):
			t.tellPerson(g, k, taskCompleted, k.Response)
		}
	}
	if len(t.news) == 0 {
		return nil
	}
	waits := t.openWaits()
	return slices.DeleteFunc(t.news, func(n news) bool {
		return slices.ContainsFunc(waits, func(w waitNote) bool {
			// An agent that waits cannot answer for the person, and may not tell them.
			delivers := w.Agent == "" || n.status != agentBlocked
			return delivers && slices.Contains(w.Tasks, n.task)
		})
	})
}

// A waitNote tells other processes that a call is waiting. Its file counts only
// while it is locked, so a call that was killed hides no news.
type waitNote struct {
	Agent string   `json:"agent,omitzero"` // the caller, if it is one
	Tasks []string `json:"tasks"`
}

// noteWait returns a func that ends the note, and may be called twice. If the note
// cannot be written, the worst that follows is a needless bell.
func (t *team) noteWait(ids []string) (end func()) {
	f, err := t.createIn(waitsDir, randomID(16), os.O_WRONLY)
	if err != nil {
		return func() {}
	}
	syscall.Flock(int(f.Fd()), syscall.LOCK_SH)
	f.Write(compactJSON(waitNote{t.self, ids}))
	return sync.OnceFunc(func() {
		os.Remove(f.Name())
		unlock(f)
	})
}

// openWaits reads the notes of the calls that are waiting, and removes the others.
func (t *team) openWaits() (waits []waitNote) {
	for _, name := range t.names(waitsDir) {
		path := t.path(waitsDir, name)
		if !isLocked(path) {
			os.Remove(path)
			continue
		}
		var w waitNote
		data, _ := os.ReadFile(path)
		if json.Unmarshal(data, &w) == nil {
			waits = append(waits, w)
		}
	}
	return waits
}
