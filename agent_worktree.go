package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
)

// This file ties agents to their worktrees: where one is made, when it is used
// again, its setup, its counts of changed lines, and what a merge does to its agent.

// addWorktrees makes a worktree for each agent, and puts it in made.
func (s *store) addWorktrees(ctx context.Context, agents []agentSpec, made map[string]*worktree) error {
	for _, g := range agents {
		if _, err := directory(g.Directory); err != nil {
			return err
		}
		w, err := addWorktree(ctx, g.Directory, filepath.Join(s.stateDir(), "worktrees", s.name, g.Name), g.Name, g.Base)
		if err != nil {
			return fmt.Errorf("the agent %s was not made: %w", g.Name, err)
		}
		made[g.Name] = w
	}
	return nil
}

// inheritWorktree gives an agent the worktree of the dead one that it replaces, if
// that has one. Without its record, nothing could merge the work there.
func (g *agentSpec) inheritWorktree(old *agentRecord) error {
	if old == nil || old.Checkout == nil || !isCheckout(old.Checkout.Path) {
		return nil
	}
	w := old.Checkout
	sameRepository := projectOf(g.Directory) == w.Repository
	sameBase := g.Base == "" || g.Base == old.Base || g.Base == w.baseName()
	if !g.Worktree || !sameRepository || !sameBase {
		return fmt.Errorf("the agent %s already exists, dead, with the worktree %s from %s; restart-agent or merge-agent it, or kill-agent it until it leaves the team",
			g.Name, w.Path, w.baseName())
	}
	g.Checkout, g.Directory = w, old.Directory
	return nil
}

// setupLinger is how long a process that setup has left running may keep the agent from starting.
const setupLinger = 200 * time.Millisecond

// runSetup is called by a runner before it starts its program. It runs the agent's
// setup with its output in the pane, unless that has already succeeded.
func (s *store) runSetup(ctx context.Context, run string, spec agentSpec) error {
	if spec.Setup == "" || spec.Checkout == nil || spec.Checkout.Prepared {
		return nil
	}
	record := func(detail string, prepared bool) error {
		return s.update(ctx, func(t *team) error {
			g := t.member(spec.Name)
			if g == nil || g.Run != run || !g.live() || g.Checkout == nil {
				return errDismissed
			}
			g.Detail, g.Checkout.Prepared, t.agentsChanged = detail, prepared, true
			return nil
		})
	}
	if err := record("its setup is running", false); err != nil {
		return err
	}
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go awaitHangUp(running, stop)
	var output setupOutput
	setup := exec.CommandContext(running, "/bin/sh", "-c", spec.Setup)
	setup.Dir, setup.Stdout, setup.Stderr = spec.Directory, &output, &output
	setup.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	setup.Cancel = func() error { return syscall.Kill(-setup.Process.Pid, syscall.SIGKILL) }
	setup.WaitDelay = setupLinger
	ended := make(chan error, 1)
	go func() {
		ended <- setup.Run()
		stop(errSetupEnded)
	}()
	killed, _ := s.watch(running, forever, func(t *team) (bool, error) {
		g := t.member(spec.Name)
		return g == nil || g.Run != run || !g.live(), nil
	})
	if killed {
		stop(errDismissed)
	}
	if err := <-ended; err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		if cause := context.Cause(running); cause != errSetupEnded {
			return cause
		}
		said := cmp.Or(strings.TrimSpace(harmless(output.last)), "it printed nothing")
		return fmt.Errorf("its setup failed (%v), and restart-agent runs it again: %s", err, said)
	}
	return record("", true)
}

var errSetupEnded = errors.New("its setup has ended")

// awaitHangUp calls stop if the runner's pane closes. The runner has left its
// terminal to the program that it will start, so it gets no signal for that.
func awaitHangUp(ctx context.Context, stop context.CancelCauseFunc) {
	for ctx.Err() == nil {
		if tty(syscall.Stdin).hungUp() {
			stop(errHungUp)
		}
		sleep(ctx, busyPause)
	}
}

// A setupOutput shows what is written to it in the pane, and keeps the end.
type setupOutput struct{ last string }

func (o *setupOutput) Write(data []byte) (int, error) {
	os.Stdout.Write(data)
	o.last = tail(o.last+string(data), 500)
	return len(data), nil
}

// worktreeOf returns an agent's worktree, or an error if it has none.
func worktreeOf(g agentRecord) (*worktree, error) {
	if g.Checkout == nil {
		return nil, fmt.Errorf("the agent %s has no worktree, so its changes in %s cannot be told from others'; use git there, or create-agent with worktree", g.Name, g.Directory)
	}
	return g.Checkout, nil
}

// countPatience is how long a listing waits for git. The agents whose lines have
// not been counted by then are listed without them.
const countPatience = 5 * time.Second

// lineCounts remembers the changed lines of worktrees, for a caller that lists agents over and over.
type lineCounts struct {
	mu     sync.Mutex // guards byPath
	byPath map[string]lineCount
}

type lineCount struct {
	added, removed int
	since          time.Time // the agent's, so that a finished task is counted at once
	until          time.Time
}

// A count is used again for recountFactor times as long as it took, so that
// counting takes a small share of a core, and for at least recountPause.
const (
	recountFactor = 100
	recountPause  = 2 * time.Second
)

// fill sets Added and Removed for the agents that have worktrees. With mayReuse a recent count will do.
func (c *lineCounts) fill(ctx context.Context, all []rosterEntry, mayReuse bool) {
	ctx, cancel := context.WithTimeout(ctx, countPatience)
	defer cancel()
	var counting sync.WaitGroup
	slots := make(chan struct{}, runtime.NumCPU())
	for i := range all {
		if g := &all[i]; g.record.Checkout != nil {
			slots <- struct{}{}
			counting.Go(func() {
				defer func() { <-slots }()
				if count, ok := c.count(ctx, g, mayReuse); ok {
					g.Added, g.Removed = &count.added, &count.removed
				}
			})
		}
	}
	counting.Wait()
}

func (c *lineCounts) count(ctx context.Context, g *rosterEntry, mayReuse bool) (_ lineCount, ok bool) {
	w, began := g.record.Checkout, time.Now()
	c.mu.Lock()
	known := c.byPath[w.Path]
	c.mu.Unlock()
	if mayReuse && began.Before(known.until) && known.since.Equal(g.Since) {
		return known, true
	}
	d, err := w.diff(ctx, "", false)
	if err != nil {
		log.Printf("cannot count the lines of %s: %v", g.Name, err)
		return lineCount{}, false
	}
	count := lineCount{d.Added, d.Removed, g.Since, began.Add(max(recountPause, recountFactor*time.Since(began)))}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byPath == nil {
		c.byPath = map[string]lineCount{}
	}
	c.byPath[w.Path] = count
	return count, true
}

// checkAtRest says why an agent's work cannot be taken as finished, if it cannot.
func (t *team) checkAtRest(g *agentRecord) error {
	var unfinished []string
	for _, k := range append(t.inProgress(), t.queue()...) {
		if k.Agent == g.Name {
			unfinished = append(unfinished, k.ID)
		}
	}
	if status := t.describe(g)[0].Status; status != agentIdle && status != agentDead {
		return fmt.Errorf("it is %s; wait for it, answer it or cancel-task, and then try again", status)
	}
	if unfinished != nil {
		return fmt.Errorf("it has unfinished tasks (%s); wait-for-tasks, or cancel-task", someOf(unfinished))
	}
	return nil
}

// merge merges an agent's work into its base and then, unless keep, ends the agent
// and removes its worktree. It returns an account of what was done.
func (ts teams) merge(ctx context.Context, s *store, name, message string, keep bool) (string, error) {
	notMerged := func(err error) error {
		return fmt.Errorf("the agent %s was not merged, and nothing has changed: %w", name, err)
	}
	var g agentRecord
	var resume func()
	err := s.view(ctx, func(t *team) error {
		found, err := t.agent(name)
		if err != nil {
			return err
		}
		g = *found
		if _, err := worktreeOf(g); err != nil {
			return err
		}
		if err := t.checkAtRest(found); err != nil {
			return notMerged(err)
		}
		resume, err = t.pause(found)
		return err
	})
	if resume != nil {
		defer resume()
	}
	if err != nil {
		return "", err
	}
	w := g.Checkout
	result, err := w.merge(ctx, message)
	if err != nil {
		return "", notMerged(err)
	}
	account := fmt.Sprintf("The branch %s had nothing that %s lacks.", w.Branch, w.baseName())
	if result.commit != "" {
		account = fmt.Sprintf("Merged %s into %s, now at %.10s: %s.", w.Branch, w.baseName(), result.commit, result.diff.totals())
	}
	ctx = context.WithoutCancel(ctx) // the merge is done, and the rest should be too
	if keep {
		s.markAgentRead(ctx, name)
		return account + " The agent, its worktree and its branch were kept.", nil
	}
	return account + " " + ts.retire(ctx, s, g), nil
}

// retire ends an agent whose work has been merged, and says what became of it.
func (ts teams) retire(ctx context.Context, s *store, before agentRecord) string {
	_, err := ts.end(ctx, s, before, func(t *team, g *agentRecord) error {
		if err := t.checkAtRest(g); err != nil { // it has been given more during the merge
			return err
		}
		t.kill(g, "merged by merge-agent")
		return nil
	})
	if err != nil {
		return fmt.Sprintf("The agent and its worktree %s were kept: %v.", before.Checkout.Path, err)
	}
	removed, err := ts.dismiss(ctx, s, before, false)
	if err != nil {
		log.Printf("cannot record the end of %s: %v", before.Name, err)
	}
	if removed.kept != "" {
		return "The agent was ended, but " + removed.kept + removed.trashed + "."
	}
	return "The agent was ended, and its worktree and branch were removed" + removed.trashed + "."
}

// removeWorktree removes a worktree and its branch, or says why they stay.
func (ts teams) removeWorktree(ctx context.Context, w *worktree) removal {
	users, err := ts.agentsWorkingIn(ctx, w.Path)
	if err != nil {
		return removal{kept: w.keptFor(unchecked(err))}
	}
	if users != nil {
		return removal{kept: w.keptFor("the directory of the agent " + someOf(users))}
	}
	return w.removeIfSaved(ctx)
}

// agentsWorkingIn names the live agents, of any team, that work in dir or below it.
func (ts teams) agentsWorkingIn(ctx context.Context, dir string) (names []string, err error) {
	all, err := ts.listAll(ctx)
	for _, g := range all {
		if _, inside := within(dir, resolveExisting(g.Directory)); inside && g.Status != agentDead {
			names = append(names, g.Name)
		}
	}
	return names, err
}

// moveOffBranch gives the agents that began from a branch which has been merged and removed its base as theirs.
func (t *team) moveOffBranch(gone *worktree) {
	for _, g := range t.agents {
		if w := g.Checkout; w != nil && w.Repository == gone.Repository && w.Base == gone.ref() {
			w.Base, t.agentsChanged = gone.Base, true
		}
	}
}
