package main

// The tracker starts this process's commands, one at a time in each pane, and keeps their
// results. tracker_handover.go gets a command to the shell, and tracker_job.go follows it.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// How much is kept of commands' output.
const (
	maxKeptBytes = 64 << 20
	maxKeptJobs  = 1000
	leastKept    = 64 << 10 // of one command, however many there are
)

type tracker struct {
	tmux    *tmux
	scratch scratchPool
	queues  queues       // "arrival" for all that type, and for each pane "run"+ID and "keys"+ID
	typing  sync.RWMutex // shared by calls that are in a handover, or have a pane not yet listed

	lastPane    atomic.Pointer[pane]
	listChanged func() // is called when a result is added or forgotten

	mu     sync.Mutex // guards the rest
	jobs   map[string]*job
	order  []*job // oldest first
	memory map[paneKey]paneMemory
	root   shellRoot
}

// A paneKey tells a pane from a later one with the same ID.
type paneKey struct {
	id  string
	pid int
}

func (p *pane) key() paneKey { return paneKey{p.ID, p.pid} }

// paneMemory is what earlier calls learned of a pane.
type paneMemory struct {
	pending   *job
	entered   string    // the last text entered there
	typed     time.Time // when keys were last sent there
	prompt    string    // its prompt, when that was last found empty
	farCooked bool      // that prompt is of a shell behind ssh that has no line editor

	// Of the last command:
	last     chan struct{} // is closed once it has let go of the pane
	lastLine string        // the unfinished line that it left
	status   int
	ended    time.Time
}

func newTracker(t *tmux) *tracker {
	tr := &tracker{tmux: t, listChanged: func() {}, scratch: scratchPool{tmux: t}, jobs: map[string]*job{}, memory: map[paneKey]paneMemory{}}
	t.own = tr.scratch.owns
	return tr
}

// shellRoot returns where the shells of this tmux server have their directories.
func (tr *tracker) shellRoot() shellRoot {
	tr.mu.Lock()
	root := tr.root
	tr.mu.Unlock()
	if root != "" {
		return root
	}
	socket, err := tr.tmux.socketPath()
	root = shellRootBeside(socket)
	if err == nil {
		tr.mu.Lock()
		tr.root = root
		tr.mu.Unlock()
	}
	return root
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
	tr.listChanged()
	tr.trim()
}

// addTyped gives an ID to a command that was only typed in a pane.
func (tr *tracker) addTyped(command, paneID string) string {
	j := newJob(command)
	j.untracked, j.pane.ID = true, paneID
	j.collected.Store(true)
	close(j.done)
	tr.add(j)
	return j.id
}

// trim keeps the results within the limits. It first forgets the oldest that have
// been collected, but never the newest, and then drops the middles of the longest.
func (tr *tracker) trim() {
	tr.mu.Lock()
	var size int64
	for _, j := range tr.order {
		size += j.size.Load()
	}
	before := len(tr.order)
	if size > maxKeptBytes || before > maxKeptJobs {
		newest := tr.order[before-1]
		tr.order = slices.DeleteFunc(tr.order, func(j *job) bool {
			isWithin := size <= maxKeptBytes && len(tr.jobs) <= maxKeptJobs
			if isWithin || j == newest || !j.collected.Load() {
				return false
			}
			size -= j.size.Load()
			delete(tr.jobs, j.id)
			return true
		})
	}
	forgot := len(tr.order) < before
	var long []*job
	if size > maxKeptBytes {
		long = slices.Clone(tr.order)
	}
	tr.mu.Unlock()

	for size > maxKeptBytes {
		longest := slices.MaxFunc(long, func(a, b *job) int { return int(a.size.Load() - b.size.Load()) })
		was := longest.size.Load()
		longest.shrink(max(leastKept, int(was/2)))
		freed := was - longest.size.Load()
		if freed <= 0 {
			break
		}
		size -= freed
	}
	if forgot {
		tr.listChanged()
	}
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
	const sweepEvery = 256 // new panes
	tr.mu.Lock()
	defer tr.mu.Unlock()
	m, known := tr.memory[p.key()]
	if !known && (len(tr.memory)+1)%sweepEvery == 0 {
		for key, m := range tr.memory {
			if m.pending == nil && !alive(key.pid) {
				delete(tr.memory, key)
			}
		}
	}
	change(&m)
	tr.memory[p.key()] = m
}

// close waits for handovers to tidy their prompts, closes idle scratch panes, and
// lets go of the commands that still run.
func (tr *tracker) close() {
	tr.typing.Lock()
	tr.scratch.close(tr.isPending, tr.shellRoot)
	for _, j := range tr.all() {
		j.letGo()
	}
	for _, j := range tr.all() {
		if !j.untracked {
			<-j.freed // by when what had not settled is written, and the pipe has ended
		}
	}
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if tr.root != "" {
		tr.root.sweep()
	}
}

// cancelled tells a call that was given up from one that ran out of time.
func cancelled(ctx context.Context) bool { return ctx.Err() == context.Canceled }

// startInPane starts j once earlier calls for the pane have returned, and returns its place in the pane's queue for the caller to leave.
func (tr *tracker) startInPane(ctx context.Context, j *job, command, name string, arrival *ticket) (place *ticket, err error) {
	if j.pane, err = tr.paneToRunIn(name); err != nil {
		return nil, err
	}
	h := &handover{tracker: tr, job: j, ctx: ctx, command: command, accept: func(prompt) error { return nil }}
	defer func() { h.keyboard.release() }()
	err = arrival.pass(ctx, func() {
		place = tr.queues.join("run" + j.pane.ID)
		// Keys that come after a command that can start at once are meant for it.
		if place.hasCome() && !tr.isPending(j.pane) {
			h.keyboard = tr.joinKeyboard(j.pane)
		}
	})
	if err != nil {
		return nil, err
	}
	err = place.wait(ctx)
	other := tr.recall(j.pane).pending
	switch {
	case err != nil && (other == nil || cancelled(ctx)):
		return place, err
	case err != nil, other != nil && !tr.makesWay(other):
		return place, fmt.Errorf("pane %s is still running command %s (%s), so this one was not run; wait with get-command-result, stop it with send-keys C-c, or use another pane",
			j.pane.ID, other.id, other.title)
	}
	return place, tr.launch(h, func() {})
}

// paneToRunIn resolves the target of a command. The ID of the pane that had the last one
// needs no call to tmux while its process lives, since the handover's first look checks that.
func (tr *tracker) paneToRunIn(name string) (pane, error) {
	last := tr.lastPane.Load()
	isSame := last != nil && last.ID == name && hasTerminal(last.pid)
	if isSame && tr.tmux.scope == nil { // under a scope, it may have been moved out of sight
		return *last, nil
	}
	p, err := tr.tmux.paneToType(name)
	if err == nil {
		tr.lastPane.Store(&p)
	}
	return p, err
}

// endingDelay is how long a pending command is given to end before the next is refused.
const endingDelay = 200 * time.Millisecond

// makesWay reports whether a pending command ends just now, or has opened a
// shell of its own, as ssh does, in which later commands can run. In that case it stops tracking it.
func (tr *tracker) makesWay(j *job) bool {
	select {
	case <-j.done:
		return true
	case <-time.After(endingDelay):
	}
	t, err := openTTY(j.pane.tty)
	if err != nil {
		return false
	}
	defer t.close()
	at, ready, _ := tr.isAtPrompt(j.pane, t)
	if !ready {
		return false
	}
	isSameShell := at.pid == j.at.pid && processImage(at.pid) == j.image
	// Behind ssh no process can be seen, and the shell's own read could pass for a plain prompt.
	isFarLogin := at.shell == unknown && isRichPrompt(at.left)
	if isSameShell && !isFarLogin {
		return false
	}
	j.letGo()
	<-j.done
	return true
}

// launch starts a handover's job, and tracks it until it ends, when it calls release.
func (tr *tracker) launch(h *handover, release func()) error {
	j := h.job
	var err error
	if j.tty, err = openTTY(j.pane.tty); err != nil {
		return notFound(fmt.Sprintf("cannot reach the terminal of pane %s, which may have closed: %v", j.pane.ID, err))
	}
	unlock, err := tr.lockPane(h)
	if err != nil {
		j.tty.close()
		return err
	}
	if err := h.run(); err != nil {
		unlock()
		j.tty.close()
		return err
	}
	if j.plan.losesState() {
		j.note = noteSubshell
	}
	j.out.width, j.out.height = j.at.view.width, j.at.view.height
	j.started, j.lastSeen = time.Now(), time.Now()
	shown := h.command
	if j.at.helper == helperLoaded {
		shown, _ = j.plan.typedLines()
	}
	tr.remember(j.pane, func(m *paneMemory) { m.pending, m.entered = j, head(shown, rememberedText) })
	if !j.unlisted {
		tr.add(j)
	}
	go j.track(tr, release, unlock)
	return nil
}

// lockPane waits until no process has a command in the pane.
func (tr *tracker) lockPane(h *handover) (unlock func(), err error) {
	p := h.job.pane
	if last := tr.recall(p).last; last != nil {
		<-last
	}
	dir := tr.shellRoot().of(p.pid)
	_, err = poll(h.ctx, forever, func() (bool, error) {
		if unlock, err = dir.tryLock(); unlock == nil {
			// Keys that came later wait for our command to start, but not for another process's to end.
			h.keyboard.release()
			h.keyboard = nil
		}
		return unlock != nil, err
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("another tmux-mcp process is running a command in pane %s, so this one was not run; wait, or use another pane", p.ID)
	}
	return unlock, err
}
