package main

// Scratch panes run the commands that name no pane. They are this process's own,
// in a session of their own, and are used again as long as nothing that an earlier
// command left behind could mislead the next.

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"
)

const (
	scratchSession  = "tmux-mcp"
	maxScratchPanes = 64

	// promptWork is how long the programs that draw a prompt may outlast it. One that lasts longer is a job.
	promptWork = 300 * time.Millisecond
)

type scratchPool struct {
	tmux *tmux

	mu      sync.Mutex // guards the rest, and each pane's busy
	panes   []*scratchPane
	opening int
}

type scratchPane struct {
	pane
	busy bool

	// What the call that has made it busy may read and change.
	used     bool  // a command has started in it
	shellPID int   // which a wrapper makes differ from the pane's
	helpers  []int // the shell's processes before any command, which are no jobs
	jobs     []int // those that have been found to be
	hadJob   bool  // its shell may have a job's end to announce
}

// owns reports whether p is a scratch pane, which no scope hides.
func (s *scratchPool) owns(p pane) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.panes, func(own *scratchPane) bool { return own.key() == p.key() })
}

// startInScratch starts j in the first scratch pane that is fit for it, or in a new one.
func (tr *tracker) startInScratch(ctx context.Context, j *job, command, dir string) error {
	dir, err := directory(dir)
	if err != nil {
		return err
	}
	var unfit []*scratchPane
	for {
		p, err := tr.takeScratch(ctx, dir, unfit)
		if err != nil {
			return err
		}
		wasUsed := p.used
		if err = tr.startIn(ctx, p, j, command, dir); err == nil {
			return nil
		}
		tr.scratch.release(p)
		// If a new shell is unfit, as when its rc file asks something, another would be too.
		isUnfit := errors.As(err, new(refusal)) || errors.As(err, new(notFound))
		if !wasUsed || !isUnfit || ctx.Err() != nil {
			return err
		}
		unfit = append(unfit, p)
	}
}

// errElsewhere says that a scratch pane's shell must first change its directory.
var errElsewhere = errors.New("the shell is in another directory")

var startsJob = lazyRegexp(`(?m)(^|[^&>|])&($|[^&>])`)

// startIn starts j in p. A cd is a command of its own, so that the prompt's hooks,
// such as direnv's, see it. That also takes the shell's word that an old job has ended.
func (tr *tracker) startIn(ctx context.Context, p *scratchPane, j *job, command, dir string) error {
	var family shell
	moved := false
	accept := func(at prompt) error {
		if err := p.checkClean(ctx, at); err != nil {
			return err
		}
		family = at.shell
		if !moved && (p.hadJob || !isWorkingIn(at.pid, dir)) {
			return errElsewhere
		}
		p.used, p.hadJob = true, startsJob().MatchString(command)
		return nil
	}
	start := func(j *job, command string, release func()) error {
		j.pane = p.pane
		return tr.launch(&handover{tracker: tr, job: j, ctx: ctx, command: command, accept: accept}, release)
	}
	release := func() { tr.scratch.release(p) }
	if err := start(j, command, release); err != errElsewhere {
		return err
	}

	moved = true
	cd := " builtin cd " + family.quote(dir) // past any function named cd
	if family == posix {
		cd = " command cd " + family.quote(dir)
	}
	move := newJob(cd)
	move.unlisted = true
	if err := start(move, cd, func() {}); err != nil {
		return err
	}
	select {
	case <-move.done:
	case <-ctx.Done():
		return ctx.Err()
	}
	if s := move.status(page{size: 1000}); s.code == nil || *s.code != 0 {
		return fmt.Errorf("the scratch pane could not change to %s, so the command was not run: %s", dir, s.output)
	}
	return start(j, command, release)
}

// isWorkingIn reports whether a process's directory is dir, and not one that had its name before.
func isWorkingIn(pid int, dir string) bool {
	var wanted syscall.Stat_t
	device, inode := workingDirectory(pid)
	return syscall.Stat(dir, &wanted) == nil && uint64(wanted.Dev) == device && wanted.Ino == inode
}

// checkClean refuses a pane in which an earlier command has left something that would get into the next one's result.
func (p *scratchPane) checkClean(ctx context.Context, at prompt) error {
	if at.shell == unknown {
		return at.refusal(p.pane, "is logged in elsewhere", "Give its paneId to run a command there")
	}
	if p.shellPID == 0 {
		p.shellPID, p.helpers = at.pid, sessionMembers(at.pid)
		return nil
	}
	terminal := openFile(at.pid, 0)
	printsHere := func(pid, fd int) bool { return openFile(pid, fd) == terminal }
	if !printsHere(at.pid, 1) || !printsHere(at.pid, 2) {
		return at.refusal(p.pane, "has had its output redirected", "Use another pane")
	}
	var writers []int
	poll(ctx, promptWork, func() (bool, error) {
		writers = slices.DeleteFunc(sessionMembers(at.pid), func(pid int) bool {
			return pid == p.shellPID || slices.Contains(p.helpers, pid) || !printsHere(pid, 1) && !printsHere(pid, 2)
		})
		return len(writers) == 0 || slices.Contains(p.jobs, writers[0]), nil
	})
	p.jobs = writers
	if len(writers) > 0 {
		p.hadJob = true
		return at.refusal(p.pane, "has a background job that can print there", "Use another pane")
	}
	return nil
}

// takeScratch returns a scratch pane that is not among unfit, now marked busy.
func (tr *tracker) takeScratch(ctx context.Context, dir string, unfit []*scratchPane) (*scratchPane, error) {
	var idle *scratchPane
	_, err := poll(ctx, forever, func() (room bool, _ error) {
		idle, room = tr.scratch.reserve(func(p *scratchPane) bool { return !tr.isPending(p.pane) && !slices.Contains(unfit, p) })
		return room, nil
	})
	if err != nil {
		return nil, fmt.Errorf("all %d scratch panes are busy, which is the limit, so the command was not run; wait for one, or give a paneId: %w", maxScratchPanes, err)
	}
	if idle != nil {
		return idle, nil
	}
	return tr.openScratch(dir)
}

// reserve takes an idle pane that fits, or else, if there is room, the right to open one.
func (s *scratchPool) reserve(fits func(*scratchPane) bool) (idle *scratchPane, room bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.panes = slices.DeleteFunc(s.panes, func(p *scratchPane) bool { return !alive(p.pid) })
	for at, p := range slices.Backward(s.panes) { // the last that was used has the last command's variables
		if !p.busy && fits(p) {
			p.busy = true
			s.panes = append(slices.Delete(s.panes, at, at+1), p)
			return p, true
		}
	}
	room = len(s.panes)+s.opening < maxScratchPanes
	if room {
		s.opening++
	}
	return nil, room
}

func (s *scratchPool) release(p *scratchPane) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p.busy = false
}

func (tr *tracker) openScratch(dir string) (*scratchPane, error) {
	tr.typing.RLock() // so that the pane is on the list before the list is closed
	defer tr.typing.RUnlock()
	made, err := tr.tmux.spawnIn(scratchSession, "scratch", dir)
	if err == nil {
		made, err = tr.tmux.useKnownShell(made, func(path string) bool { return shellNamed(path) != "" }, fallbackShell())
	}
	s := &tr.scratch
	s.mu.Lock()
	defer s.mu.Unlock()
	s.opening--
	if err != nil {
		return nil, err
	}
	p := &scratchPane{pane: made, busy: true}
	s.panes = append(s.panes, p)
	return p, nil
}

// fallbackShell is for scratch panes where the person's shell is one that we cannot drive.
func fallbackShell() string {
	if path, err := exec.LookPath("bash"); err == nil {
		return path
	}
	return "/bin/sh"
}

// isIdle reports whether nothing but its shell runs in p.
func (p *scratchPane) isIdle() bool {
	return !p.used || !slices.ContainsFunc(children(p.shellPID), func(child string) bool {
		pid, _ := strconv.Atoi(child)
		return !slices.Contains(p.helpers, pid)
	})
}

// close kills the panes in which nothing runs, unless someone is looking at them.
func (s *scratchPool) close(pending func(pane) bool, root func() shellRoot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	panes := slices.DeleteFunc(slices.Clone(s.panes), func(p *scratchPane) bool { return pending(p.pane) })
	poll(context.Background(), promptWork, func() (bool, error) {
		panes = slices.DeleteFunc(panes, func(p *scratchPane) bool {
			if !p.isIdle() {
				return false
			}
			dirs := []shellDir{root().of(p.pid), root().of(p.shellPID)}
			if s.tmux.killUnwatched(p.pane) {
				os.RemoveAll(dirs[0].path)
				os.RemoveAll(dirs[1].path)
			}
			return true
		})
		return len(panes) == 0, nil
	})
}
