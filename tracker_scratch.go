package main

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"
)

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
