package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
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
	queues  queues       // "arrival" for all that type, and for each pane "run"+ID and "keys"+ID
	typing  sync.RWMutex // shared by calls that have text at a prompt, or a pane not yet listed

	listChanged func() // is called when a result is added or forgotten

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
	tr := &tracker{tmux: t, listChanged: func() {}, scratch: scratchPool{tmux: t}, jobs: map[string]*job{}, memory: map[paneKey]paneMemory{}}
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
	tr.listChanged()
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

// cancelled tells a call that was given up from one that ran out of time.
func cancelled(ctx context.Context) bool { return ctx.Err() == context.Canceled }

func (tr *tracker) startInScratch(ctx context.Context, j *job, command, dir string) error {
	dir, err := directory(dir)
	if err != nil {
		return err
	}
	for {
		p, fresh, err := tr.takeScratch(ctx, dir)
		if err != nil {
			return err
		}
		j.pane = p.pane
		if err = tr.launch(ctx, j, command, dir, nil, func() { tr.scratch.release(p) }); err == nil {
			return nil
		}
		// Unless time ran out, someone has closed it, used it or broken its shell, so it stays busy and is not tried again.
		if cancelled(ctx) || err == context.DeadlineExceeded {
			tr.scratch.release(p)
		}
		if fresh || !errors.As(err, new(refusal)) && !errors.As(err, new(notFound)) || ctx.Err() != nil {
			return err
		}
	}
}

// startInPane starts j in its turn, which it returns for the caller to leave.
func (tr *tracker) startInPane(ctx context.Context, j *job, command, name string, arrival *ticket) (run *ticket, err error) {
	if j.pane, err = tr.tmux.paneToType(name); err != nil {
		return nil, err
	}
	// Keys that come after a command that can start at once are meant for it.
	var keyboard *ticket
	err = arrival.pass(ctx, func() {
		if run = tr.queues.join("run" + j.pane.ID); run.hasCome() && !tr.isPending(j.pane) {
			keyboard = tr.queues.join("keys" + j.pane.ID)
		}
	})
	defer keyboard.leave()
	if err != nil {
		return nil, err
	}
	if run.wait(ctx) != nil {
		if other := tr.recall(j.pane).pending; other != nil && !cancelled(ctx) {
			return run, other.stillRunning()
		}
		return run, ctx.Err()
	}
	if other := tr.recall(j.pane).pending; other != nil && !tr.makesWay(other) {
		return run, other.stillRunning()
	}
	return run, tr.launch(ctx, j, command, "", keyboard, func() {})
}

func (j *job) stillRunning() error {
	return fmt.Errorf("pane %s is still running command %s (%s), so this one was not run; wait with get-command-result, stop it with send-keys C-c, or use another pane",
		j.pane.ID, j.id, j.title)
}

// makesWay reports whether a pending command ends just now, or has opened a
// shell of its own, as ssh does, in which later commands can run.
func (tr *tracker) makesWay(j *job) bool {
	select {
	case <-j.done:
		return true
	case <-time.After(200 * time.Millisecond):
	}
	t, err := openTTY(j.pane.tty)
	if err != nil {
		return false
	}
	defer t.close()
	at, _ := tr.inspect(j.pane, t, false)
	// In the same process, only an exec brings a prompt, and the shell's own read could pass for one.
	sameShell := at.pid == j.at.pid && at.shell == j.at.shell && at.shell != unknown
	if !at.ready || !shellPrompt().MatchString(at.left) || sameShell && !strings.ContainsAny(at.left, "@~❯➜") {
		return false
	}
	j.letGo()
	<-j.done
	return true
}

// launch starts j in its pane, and tracks it until it ends, when it calls release.
// keyboard is the call's place in the pane's queue for keys, if it has one yet.
func (tr *tracker) launch(ctx context.Context, j *job, command, dir string, keyboard *ticket, release func()) (err error) {
	if j.tty, err = openTTY(j.pane.tty); err != nil {
		return notFound(fmt.Sprintf("cannot reach the terminal of pane %s, which may have closed: %v", j.pane.ID, err))
	}
	defer func() {
		if err != nil {
			if j.tap != nil {
				j.tap.close()
				j.tap = nil
			}
			j.tty.close()
		}
	}()
	// Keys that came later wait for the command to start, but not for another
	// process, nor for a shell that is slow to show its prompt.
	lock := func() (bool, error) { return j.tty.tryLock(), nil }
	if locked, _ := poll(ctx, 100*time.Millisecond, lock); !locked { // our own last command may hold it for a moment
		keyboard.leave()
		keyboard = nil
		if _, err := poll(ctx, forever, lock); cancelled(ctx) {
			return ctx.Err()
		} else if err != nil {
			return fmt.Errorf("another tmux-mcp process is running a command in pane %s, so this one was not run; wait, or use another pane", j.pane.ID)
		}
	}
	if err := (typist{tr, j, ctx}).begin(command, dir, keyboard); err != nil {
		return err
	}
	j.out.width, j.out.height = j.at.view.width, j.at.view.height
	j.started, j.lastSeen = time.Now(), time.Now()
	tr.remember(j.pane, func(m *paneMemory) { m.pending, m.entered = j, head(command, 4096) })
	tr.add(j)
	go j.track(tr, release)
	return nil
}

const (
	scratchSession  = "tmux-mcp"
	maxScratchPanes = 64
)

// A scratchPool holds the panes that this process opened for commands with no paneId.
type scratchPool struct {
	tmux *tmux

	mu      sync.Mutex // guards the rest
	panes   []*scratchPane
	opening int
}

type scratchPane struct {
	pane
	busy    bool
	helpers []string // the shell's children before any command, which are no jobs
}

// owns reports whether p is a scratch pane, which no scope hides.
func (s *scratchPool) owns(p pane) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.panes, func(own *scratchPane) bool { return own.key() == p.key() })
}

// takeScratch returns a scratch pane, now marked busy, and whether it is a new one.
func (tr *tracker) takeScratch(ctx context.Context, dir string) (p *scratchPane, fresh bool, err error) {
	_, err = poll(ctx, forever, func() (room bool, _ error) {
		p, room = tr.scratch.reserve(tr.isPending)
		return room, nil
	})
	if err != nil {
		return nil, false, fmt.Errorf("all %d scratch panes are busy, which is the limit, so the command was not run; wait for one, or give a paneId: %w", maxScratchPanes, err)
	}
	if fresh = p == nil; fresh {
		p, err = tr.openScratch(ctx, dir)
	}
	return p, fresh, err
}

// reserve takes an idle pane, or else, if there is room, the right to open one.
func (s *scratchPool) reserve(pending func(pane) bool) (idle *scratchPane, room bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.panes = slices.DeleteFunc(s.panes, func(p *scratchPane) bool { return !alive(p.pid) })
	for _, p := range s.panes {
		if !p.busy && !pending(p.pane) {
			p.busy = true
			return p, true
		}
	}
	if room = len(s.panes)+s.opening < maxScratchPanes; room {
		s.opening++
	}
	return nil, room
}

func (s *scratchPool) release(p *scratchPane) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p.busy = false
}

func (tr *tracker) openScratch(ctx context.Context, dir string) (*scratchPane, error) {
	s := &tr.scratch
	tr.typing.RLock() // so that the pane is on the list before the list is closed
	made, err := tr.tmux.spawnIn(scratchSession, "scratch", dir)
	if err == nil {
		made, err = tr.withKnownShell(made)
	}
	p := &scratchPane{pane: made, busy: true}
	s.mu.Lock()
	if s.opening--; err == nil {
		s.panes = append(s.panes, p)
	}
	s.mu.Unlock()
	tr.typing.RUnlock()
	if err != nil {
		return nil, err
	}
	t, err := openTTY(p.tty)
	if err == nil {
		_, err = tr.awaitPrompt(ctx, p.pane, t, func() {})
		t.close()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	p.helpers, p.busy = children(p.pid), err == nil
	return p, err
}

// withKnownShell restarts a new pane with bash or sh, if the person's shell is one
// that we cannot drive.
func (tr *tracker) withKnownShell(p pane) (pane, error) {
	out, err := tr.tmux.run(cmd{"display-message", "-p", "-t", p.ID, "#{default-shell}"})
	if err != nil || shellNamed(strings.TrimSpace(out[0])) != "" {
		return p, err
	}
	known, err := exec.LookPath("bash")
	if err != nil {
		known = "/bin/sh"
	}
	return tr.tmux.respawn(p, cmd{"--", known, "-l"})
}

// close kills the panes in which nothing runs, unless someone is looking at them.
func (s *scratchPool) close(pending func(pane) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	idle := func(p *scratchPane) bool {
		return !slices.ContainsFunc(children(p.pid), func(pid string) bool { return !slices.Contains(p.helpers, pid) })
	}
	panes := slices.DeleteFunc(slices.Clone(s.panes), func(p *scratchPane) bool { return pending(p.pane) })
	// A shell that is drawing its prompt has children for a moment.
	poll(context.Background(), 300*time.Millisecond, func() (bool, error) {
		panes = slices.DeleteFunc(panes, func(p *scratchPane) bool {
			if !idle(p) {
				return false
			}
			keep := fmt.Sprintf("#{||:#{session_attached},#{!=:#{pane_pid},%d}}", p.pid)
			s.tmux.run(cmd{"if-shell", "-F", "-t", p.ID, keep, "", encode(cmd{"kill-pane", "-t", p.ID})})
			return true
		})
		return len(panes) == 0, nil
	})
}
