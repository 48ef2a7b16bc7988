package main

import (
	"slices"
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
	scratch scratchPool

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
	prompt   string    // its prompt, when that was last found empty
	lastLine string    // the unfinished line that the last command left
	status   int       // of the last command
	ended    time.Time // when that ended
}

func newTracker(t *tmux) *tracker {
	return &tracker{scratch: scratchPool{tmux: t}, jobs: map[string]*job{}, memory: map[paneKey]paneMemory{}}
}

func commandURI(id string) string { return "tmux://command/" + id + "/result" }

func (t *tracker) add(j *job) {
	t.mu.Lock()
	t.jobs[j.id], t.order = j, append(t.order, j)
	t.mu.Unlock()
	t.trim()
}

// trim forgets the oldest finished commands until the rest are within the limits.
func (t *tracker) trim() {
	t.mu.Lock()
	defer t.mu.Unlock()
	var size int64
	for _, j := range t.order {
		size += j.size.Load()
	}
	t.order = slices.DeleteFunc(t.order, func(j *job) bool {
		if size <= maxKeptBytes && len(t.jobs) <= maxKeptJobs || !isClosed(j.done) {
			return false
		}
		size -= j.size.Load()
		delete(t.jobs, j.id)
		return true
	})
}

func (t *tracker) get(id string) (*job, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if j := t.jobs[id]; j != nil {
		return j, nil
	}
	return nil, notFound("Command not found: " + clipTo(id, 60) + ". A result lasts until this server exits, or until newer ones crowd it out")
}

func (t *tracker) all() []*job {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.order)
}

func (t *tracker) recall(p pane) paneMemory {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.memory[p.key()]
}

func (t *tracker) isPending(p pane) bool { return t.recall(p).pending != nil }

func (t *tracker) remember(p pane, change func(*paneMemory)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	m, known := t.memory[p.key()]
	if !known && len(t.memory)%256 == 255 {
		for key, m := range t.memory {
			if m.pending == nil && !alive(key.pid) {
				delete(t.memory, key)
			}
		}
	}
	change(&m)
	t.memory[p.key()] = m
}

// close lets go of the commands that still run, and closes idle scratch panes.
func (t *tracker) close() {
	t.scratch.close(t.isPending)
	for _, j := range t.all() {
		j.letGo()
	}
}
