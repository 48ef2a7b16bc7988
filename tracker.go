package main

import (
	"slices"
	"strings"
	"sync"
	"time"
)

// How much is kept of finished commands.
const (
	maxKeptBytes = 64 << 20
	maxKeptJobs  = 1000
)

// The tracker holds this process's commands and their results.
type tracker struct {
	tmux    *tmux
	scratch scratchPool
	turns   turns        // "arrival" for all that type, and for each pane "run"+ID and "keys"+ID
	typing  sync.RWMutex // shared by calls that have text at a prompt, or a pane not yet listed

	mu     sync.Mutex // guards the rest
	jobs   map[string]*job
	order  []*job // oldest first
	memory map[paneKey]paneMemory
}

// A paneKey tells a pane from a later one with the same ID.
type paneKey struct {
	id  string
	pid int
}

func (p *pane) key() paneKey { return paneKey{p.ID, p.pid} }

// paneMemory is what earlier calls learned of a pane.
type paneMemory struct {
	pending  *job
	entered  string    // the last text entered there
	typed    time.Time // when keys were last sent there
	prompt   string    // its prompt, when that was last found empty
	lastLine string    // the unfinished line that the last command left
	status   int       // of the last command
	ended    time.Time // when that ended

	decorated bool // its shell prints right after an entered line, which looks like typing
}

func newTracker(t *tmux) *tracker {
	tr := &tracker{tmux: t, scratch: scratchPool{tmux: t}, jobs: map[string]*job{}, memory: map[paneKey]paneMemory{}}
	t.own = tr.scratch.owns
	return tr
}

func commandURI(id string) string { return "tmux://command/" + id + "/result" }

// commandID takes an ID or its URI.
func commandID(uri string) string {
	return strings.TrimSuffix(strings.TrimPrefix(uri, "tmux://command/"), "/result")
}

func (tr *tracker) add(j *job) {
	tr.mu.Lock()
	tr.jobs[j.id], tr.order = j, append(tr.order, j)
	tr.mu.Unlock()
	tr.trim()
}

// trim forgets the oldest finished commands until the rest are within the limits.
func (tr *tracker) trim() {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	var size int64
	for _, j := range tr.order {
		size += j.size.Load()
	}
	tr.order = slices.DeleteFunc(tr.order, func(j *job) bool {
		if size <= maxKeptBytes && len(tr.jobs) <= maxKeptJobs || !isClosed(j.done) {
			return false
		}
		size -= j.size.Load()
		delete(tr.jobs, j.id)
		return true
	})
}

func (tr *tracker) get(id string) (*job, error) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if j := tr.jobs[id]; j != nil {
		return j, nil
	}
	return nil, notFound("Command not found: " + clipTo(id, 60) + ". A result lasts until this server exits, or until newer ones crowd it out")
}

func (tr *tracker) all() []*job {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return slices.Clone(tr.order)
}

func (tr *tracker) recall(p pane) paneMemory {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.memory[p.key()]
}

func (tr *tracker) isPending(p pane) bool { return tr.recall(p).pending != nil }

func (tr *tracker) remember(p pane, change func(*paneMemory)) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	m, known := tr.memory[p.key()]
	if !known && len(tr.memory)%256 == 255 {
		for key, m := range tr.memory {
			if m.pending == nil && !alive(key.pid) {
				delete(tr.memory, key)
			}
		}
	}
	change(&m)
	tr.memory[p.key()] = m
}

// close waits for cancelled calls to tidy their prompts, closes idle scratch
// panes, and lets go of the commands that still run.
func (tr *tracker) close() {
	tr.typing.Lock()
	tr.scratch.close(tr.isPending)
	for _, j := range tr.all() {
		if j.letGo(); j.stream != nil {
			<-j.done // which writes what had not settled
		}
	}
}
