package main

import (
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"
)

// This file has the replies of the agent tools, and cuts them to what an assistant should be given.

// An agentReply is the reply of every tool that returns agents.
type agentReply struct {
	agents []agent
	single bool // it is one record, not an array
	exit   exitStatus
}

// A taskReply is the reply of every tool that returns tasks.
type taskReply struct {
	tasks     []task
	single    bool
	responses bool // a person is shown those, not a table,
	prompts   bool // and the prompts too
	exit      exitStatus
}

func oneOrAll[T any](records []T, single bool) []byte {
	if single {
		return compactJSON(records[0])
	}
	return compactJSON(records)
}

func (r agentReply) text() string                 { return string(oneOrAll(r.agents, r.single)) }
func (r agentReply) MarshalJSON() ([]byte, error) { return oneOrAll(r.agents, r.single), nil }
func (r agentReply) status() exitStatus           { return r.exit }

func (r taskReply) text() string                 { return string(oneOrAll(r.tasks, r.single)) }
func (r taskReply) MarshalJSON() ([]byte, error) { return oneOrAll(r.tasks, r.single), nil }
func (r taskReply) status() exitStatus           { return r.exit }

// anyDied reports whether an agent is dead that was not killed.
func (r agentReply) anyDied() bool {
	return slices.ContainsFunc(r.agents, func(g agent) bool { return g.Status == agentDead && !g.Killed })
}

// leastText is how much of each text a reply keeps, however many records it has.
const leastText = 80

// fitRecords cuts the texts in records to the greatest length at which their JSON
// takes at most size bytes. cut returns a record with its texts cut to n.
func fitRecords[T any](records []T, size int, cut func(record T, n int) T) []T {
	cutAll := func(n int) []T {
		shorter := make([]T, len(records))
		for i, r := range records {
			shorter[i] = cut(r, n)
		}
		return shorter
	}
	over := func(n int) bool { return len(compactJSON(cutAll(n))) > size }
	if !over(size) {
		return cutAll(size)
	}
	return cutAll(leastText + sort.Search(size-leastText, func(n int) bool { return over(leastText + n + 1) }))
}

// fitTasks caps a reply for an assistant. Tasks that it did not name may be left out, oldest first.
func (c *call) fitTasks(r taskReply, size int, mayDrop bool) taskReply {
	if c.whole {
		return r
	}
	const dropped = "earlier tasks were left out: list-tasks finds them by agent, status, topic or ids, or with last"
	size -= len(dropped) + len(`,"note":""`)
	first := 0
	if mayDrop {
		first = firstThatFits(r.tasks, size)
	}
	r.tasks = fitRecords(r.tasks[first:], size, task.cut)
	if first > 0 && len(r.tasks) > 0 {
		r.tasks[0].addNote(dropped)
	}
	return r
}

// firstThatFits returns the index from which tasks, cut as short as they can be, take at most size bytes.
func firstThatFits(tasks []task, size int) int {
	room := size - len("[")
	for i, k := range slices.Backward(tasks) {
		room -= len(compactJSON(k.cut(leastText))) + len(",")
		if room < 0 {
			return i + 1
		}
	}
	return 0
}

// cut keeps about n bytes of a task's texts. The prompt goes first, since the caller knows what it asked.
func (k task) cut(n int) task {
	var lost []string
	shorten := func(name string, text *string, room int) {
		if kept := head(*text, room); len(*text) > len(kept)+leastText {
			lost = append(lost, fmt.Sprintf("%d bytes of %s", len(*text)-len(kept), name))
			*text = kept + "…"
		}
	}
	shorten("prompt", &k.Prompt, max(leastText, n-len(k.Response)))
	shorten("response", &k.Response, n)
	shorten("error", &k.Error, n)
	if lost != nil {
		k.addNote(strings.Join(lost, ", ") + " left out: list-tasks with only this ID in ids gives it whole")
	}
	return k
}

// fitAgents caps a reply for an assistant. A question is never cut.
func (c *call) fitAgents(r agentReply) agentReply {
	if c.whole {
		return r
	}
	r.agents = fitRecords(r.agents, replyCap, func(g agent, n int) agent {
		cut := func(text string) string {
			if len(text) <= n+leastText {
				return text
			}
			return head(text, n) + "… [the rest left out: the command line shows it]"
		}
		g.Role, g.Detail, g.Metadata = cut(g.Role), cut(g.Detail), maps.Clone(g.Metadata)
		for key, value := range g.Metadata {
			g.Metadata[key] = cut(value)
		}
		return g
	})
	return r
}

// A diffReply is the reply of diff-agent.
type diffReply struct {
	Branch    string `json:"branch"`
	Base      string `json:"base"`
	Directory string `json:"directory"`
	worktreeDiff
	Summary string `json:"-"` // a line for each file
	Note    string `json:"note,omitzero"`
}

func (r diffReply) text() string {
	return report(r.output(), "Branch", r.Branch, "Base", r.Base, "Directory", r.Directory, "Changed", r.totals(), "Note", r.Note)
}

func (r diffReply) output() string {
	if len(r.Files) == 0 {
		return "No changes"
	}
	return r.Summary + "\n" + harmless(r.Patch)
}

// fitDiff caps a reply for an assistant. One that is narrowed by path may be longer.
func (c *call) fitDiff(r diffReply, narrowed bool) diffReply {
	size := replyCap
	if narrowed {
		size = longReplyCap
	}
	size -= len(r.Directory) + len(r.Base) + len(r.Note) + 500 // the headers
	if c.whole || len(r.Summary)+len(r.Patch) <= size {
		return r
	}
	firstLines := func(text string, n int) (kept string, lost int) {
		if len(text) <= n {
			return text, 0
		}
		kept = head(text, n)
		if end := strings.LastIndexByte(kept, '\n'); end > n/2 {
			kept = kept[:end+1]
		}
		return kept, strings.Count(strings.TrimSuffix(text[len(kept):], "\n"), "\n") + 1
	}
	var files, lines int
	r.Summary, files = firstLines(r.Summary, max(size/2, size-len(r.Patch)))
	r.Patch, lines = firstLines(r.Patch, size-len(r.Summary))
	lost := fmt.Sprintf("the last %d lines of the diff are left out; give path for one file or directory, or read the files", lines)
	if files > 0 {
		lost = fmt.Sprintf("%d files of the summary and ", files) + lost
	}
	r.Note = joinNotes(r.Note, lost)
	return r
}
