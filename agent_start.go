package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// This file starts and stops agents. Creating, restarting and loading are all
// one procedure: enrol the agents in the state, with a worktree for each that
// needs one, and then give each a pane that holds its runner.

// exitPatience is how long a runner has to end once it has been told to, which covers
// the signals that it sends its program. After that we go on without waiting.
const exitPatience = 5 * time.Second

// A startPlan says which agents to start, and how long to wait for them.
type startPlan struct {
	// choose runs under the team's lock, perhaps several times. It may end live
	// agents, in order to start them again.
	choose   func(*team) ([]newAgent, error)
	limit    time.Duration
	progress func(message string)
}

// An enrolment is the outcome of a start's change to the state.
type enrolment struct {
	started  []agentRecord
	oldRuns  []string            // of the agents that they replace
	liveRuns []string            // those of oldRuns that were alive until now
	holds    map[string]*os.File // each new run counts as alive from before its runner is
}

// A needsWorktrees undoes an enrolment that cannot be finished before git has run,
// which is too slow to do under the team's lock.
type needsWorktrees []agentSpec

func (needsWorktrees) Error() string { return "the team changed while worktrees were made; try again" }

// start starts the agents of a plan, and waits until none is still starting.
func (ts teams) start(ctx context.Context, s *store, plan startPlan) error {
	e := enrolment{holds: map[string]*os.File{}}
	defer func() {
		for _, f := range e.holds {
			f.Close()
		}
	}()
	made := map[string]*worktree{}
	enrol := func(t *team) error { return e.enrol(t, plan, made, ts.socket()) }
	err := s.update(ctx, enrol)
	if missing := (needsWorktrees{}); errors.As(err, &missing) {
		if err = s.addWorktrees(ctx, missing, made); err == nil {
			err = s.update(ctx, enrol)
		}
	}
	if err != nil {
		for _, w := range made {
			w.discardUnused()
		}
		return err
	}

	ts.stopRunners(e.liveRuns) // or two programs would have one conversation
	for _, g := range e.started {
		if problem := ts.startRunner(s, g); problem != nil {
			err = errors.Join(err, s.recordFailedStart(g, problem))
		}
		e.holds[g.Run].Close()
	}
	ts.clearAway(e.oldRuns)
	if err != nil {
		return err
	}
	_, err = s.watch(ctx, plan.limit, func(t *team) (bool, error) {
		for _, g := range e.started {
			if now := t.member(g.Name); now != nil && now.Status == agentStarting {
				plan.progress(strings.TrimSuffix(g.Name+" is starting: "+now.Detail, ": "))
				return false, nil
			}
		}
		return true, nil
	})
	return err
}

// enrol records the agents of a plan as starting. made has the worktrees that are ready for them.
func (e *enrolment) enrol(t *team, plan startPlan, made map[string]*worktree, socket string) error {
	e.started, e.oldRuns, e.liveRuns = nil, nil, nil
	wasLive := namesOf(t.liveAgents(everyAgent))
	wanted, err := plan.choose(t)
	if err != nil {
		return err
	}
	var missing needsWorktrees
	for _, want := range wanted {
		if old := t.member(want.Name); old != nil {
			e.oldRuns = append(e.oldRuns, old.Run)
			if slices.Contains(wasLive, old.Name) {
				e.liveRuns = append(e.liveRuns, old.Run)
			}
		}
		if w := made[want.Name]; w != nil {
			want.Checkout, want.Directory = w, w.directory()
		}
		if want.Worktree && want.Checkout == nil {
			missing = append(missing, want.agentSpec)
		}
		g, err := t.enrol(want.agentSpec, socket)
		if err != nil {
			return err
		}
		if want.Prompt != "" {
			if err := t.addFirst(g, want.Prompt); err != nil {
				return err
			}
		}
		e.started = append(e.started, *g)
	}
	if missing != nil {
		return missing
	}
	if !t.held { // this is a trial, which must make no file
		return nil
	}
	for _, g := range e.started {
		if e.holds[g.Run], err = t.holdRun(g.Run); err != nil {
			return err
		}
	}
	return nil
}

func (s *store) recordFailedStart(g agentRecord, problem error) error {
	return s.update(context.Background(), func(t *team) error {
		if now := t.member(g.Name); now != nil && now.Run == g.Run && now.live() {
			t.markDead(now, "it could not start: "+problem.Error())
		}
		return nil
	})
}

// create starts a new agent. A dead one of that name leaves it only its pending tasks and its worktree.
func (ts teams) create(ctx context.Context, s *store, want newAgent, plan startPlan) error {
	plan.choose = func(t *team) ([]newAgent, error) {
		if err := t.checkRoom(want.agentSpec); err != nil {
			return nil, err
		}
		g := want
		err := g.inheritWorktree(t.member(g.Name))
		return []newAgent{g}, err
	}
	return ts.start(ctx, s, plan)
}

// restart starts one agent again, or with no name those that died, and returns their names.
func (ts teams) restart(ctx context.Context, s *store, name string, fresh bool, plan startPlan) (names []string, err error) {
	if err := ts.awaitDying(ctx, s); err != nil {
		return nil, err
	}
	plan.choose = func(t *team) (wanted []newAgent, err error) {
		chosen := slices.DeleteFunc(slices.Clone(t.agents), func(g *agentRecord) bool {
			stopped := !g.live() || g.Outdated && g.Name != t.self
			return !stopped || g.Killed
		})
		if name != "" {
			g, err := t.agentToEnd(name)
			if err != nil {
				return nil, err
			}
			if err := g.checkRestart(); err != nil {
				return nil, fmt.Errorf("the agent %s was not restarted: %w", name, err)
			}
			chosen = []*agentRecord{g}
		}
		names = namesOf(chosen)
		for _, g := range chosen {
			if g.live() {
				t.endRun(g, "it was restarted")
			}
			want := newAgent{agentSpec: g.agentSpec}
			if fresh {
				want.Conversation.ID, want.Conversation.Transcript = "", ""
			}
			wanted = append(wanted, want)
		}
		return wanted, nil
	}
	err = ts.start(ctx, s, plan)
	return names, err
}

// checkRestart finds what would keep an agent that has been enrolled from starting.
func (g *agentSpec) checkRestart() error {
	if g.Checkout != nil {
		if err := g.Checkout.checkPresent(); err != nil {
			return err
		}
	}
	return g.checkStart()
}

// load adds a team file's tasks, and starts those of its agents that are not alive.
func (ts teams) load(ctx context.Context, s *store, file savedTeam, plan startPlan) error {
	if err := ts.awaitDying(ctx, s); err != nil {
		return err
	}
	for i := range file.Agents {
		if g := &file.Agents[i]; g.Checkout != nil && g.Checkout.isGone(ctx) { // it has been merged since the save
			g.Directory, g.Checkout, g.Conversation = g.Checkout.Origin, nil, conversationRef{}
		}
	}
	plan.choose = func(t *team) (wanted []newAgent, err error) {
		t.absorbTasks(file.Tasks)
		for _, want := range file.Agents {
			old := t.member(want.Name)
			if t.self != "" { // the user has not asked for these
				want.OwnTopics = want.Topics
			}
			if want.Killed && old == nil {
				t.agents = append(t.agents, &agentRecord{agentSpec: want.agentSpec, condition: condition{agentDead, whenKilled}, Killed: true})
				t.agentsChanged = true
			}
			if want.Killed || old != nil && old.live() {
				continue
			}
			if old != nil && t.unsentFirst(old.Name) == nil {
				want.Prompt = "" // it has had that
			}
			if err := want.resume(old); err != nil {
				return nil, err
			}
			wanted = append(wanted, want)
		}
		return wanted, nil
	}
	return ts.start(ctx, s, plan)
}

// resume has an agent from a file carry on from the team's dead one of that name, if any.
func (g *newAgent) resume(old *agentRecord) error {
	if old == nil {
		return nil
	}
	if err := g.inheritWorktree(old); err != nil {
		return err
	}
	sameWork := g.Kind == old.Kind && g.Directory == old.Directory
	if sameWork && g.Conversation.ID == "" { // the file is a person's, or from before its first prompt
		g.Conversation = old.Conversation
	}
	return nil
}

// kill ends an agent, or takes one that has already been killed off the team.
func (ts teams) kill(ctx context.Context, s *store, name string) (agent, error) {
	before, err := s.record(ctx, name)
	if err != nil {
		return agent{}, err
	}
	w, why := before.Checkout, whenKilled
	if w != nil {
		why += fmt.Sprintf("; its worktree %s and branch %s stay", w.Path, w.Branch)
	}
	killed, err := ts.end(ctx, s, before, func(t *team, g *agentRecord) error {
		t.kill(g, why)
		return nil
	})
	if err != nil {
		return agent{}, err
	}
	if before.Killed {
		removed, err := ts.dismiss(ctx, s, before, true)
		if w != nil {
			killed.Detail = whenKilled + "; " + cmp.Or(removed.kept, "its worktree and branch held no unmerged work, and were removed") + removed.trashed
		}
		return killed, err
	}
	if w != nil {
		if work := w.unsavedWork(ctx); work != "" {
			killed.Detail = whenKilled + "; " + w.keptFor(work)
		}
	}
	return killed, nil
}

// dismiss takes an agent that has ended off the team, and removes its worktree. If that
// has to stay, the agent leaves only if evenIfKept.
func (ts teams) dismiss(ctx context.Context, s *store, ended agentRecord, evenIfKept bool) (removed removal, err error) {
	w := ended.Checkout
	if w != nil {
		removed = ts.removeWorktree(ctx, w)
	}
	kept := removed.kept
	leaves := kept == "" || evenIfKept
	err = s.update(context.WithoutCancel(ctx), func(t *team) error {
		if w != nil && kept == "" {
			t.moveOffBranch(w)
		}
		g := t.member(ended.Name)
		switch {
		case g == nil || g.Run != ended.Run:
			leaves = false
		case leaves:
			t.remove(g)
		default:
			g.Detail, t.agentsChanged = g.Detail+"; "+kept, true
		}
		return nil
	})
	if leaves && err == nil {
		os.RemoveAll(s.path("homes", ended.Name))
	}
	return removed, err
}

// end has change record the end of an agent, and then closes its pane. It returns the agent as change left it.
func (ts teams) end(ctx context.Context, s *store, before agentRecord, change func(*team, *agentRecord) error) (ended agent, err error) {
	panes, _, err := ts.tmux.runnerPanes()
	if err != nil {
		return agent{}, err
	}
	p, hasPane := panes[before.Run]
	if hasPane && !p.dead && !before.live() { // that is the pane of a copy of this state
		hasPane = false
	}
	if hasPane && before.Name != s.self {
		if _, err := ts.tmux.targetToKill(p.id, paneKind); err != nil && !errors.As(err, new(notFound)) {
			return agent{}, err
		}
	}
	err = s.update(ctx, func(t *team) error {
		g, err := t.agentToEnd(before.Name)
		if err != nil {
			return err
		}
		if g.Run != before.Run {
			return fmt.Errorf("the agent %s has just been restarted; try again", g.Name)
		}
		if err := change(t, g); err != nil {
			return err
		}
		ended = t.describe(g)[0]
		return nil
	})
	if err != nil {
		return agent{}, err
	}
	if hasPane {
		ts.tmux.killRunnerPane(p.id)
		awaitExit(p)
	}
	return ended, nil
}

// awaitExit waits for a pane's runner to end. tmux may leave it a zombie, which has no arguments.
func awaitExit(p runnerPane) {
	poll(context.Background(), exitPatience, func() (bool, error) { return p.dead || len(processArgs(p.pid)) == 0, nil })
}

// stopRunners ends the runners of runs that are over. Their panes stay, so that a session does not close with its last.
func (ts teams) stopRunners(runs []string) {
	if len(runs) == 0 {
		return
	}
	panes, _, _ := ts.tmux.runnerPanes()
	for _, run := range runs {
		// A runner sees for itself that its run is over, unless it cannot read the state.
		if p, ok := panes[run]; ok && !p.dead && slices.Contains(processArgs(p.pid), run) {
			syscall.Kill(p.pid, syscall.SIGTERM)
			awaitExit(p)
		}
	}
}

// clearAway kills the dead panes of runs that are over. A runner outlasts its
// agent by a moment, and one that stays is that of a copy of this state.
func (ts teams) clearAway(runs []string) {
	if len(runs) == 0 {
		return
	}
	poll(context.Background(), exitPatience, func() (done bool, err error) {
		panes, _, err := ts.tmux.runnerPanes()
		runs = slices.DeleteFunc(runs, func(run string) bool {
			p, ok := panes[run]
			if p.dead {
				ts.tmux.killRunnerPane(p.id)
			}
			return !ok || p.dead
		})
		return len(runs) == 0, err
	})
}

// startRunner returns once the agent's runner holds its run.
func (ts teams) startRunner(s *store, g agentRecord) error {
	if err := g.checkRestart(); err != nil {
		return err
	}
	opts := *ts.opts
	opts.state = s.stateDir()
	self, err := lastingExecutable(opts.state)
	if err != nil {
		return err
	}
	dir, err := ts.tmux.dir.path()
	if err != nil {
		return err
	}
	// A pane has the tmux server's environment, not ours. Secrets must be in no
	// argument and not in the state, so they go by a file that the runner removes.
	envFile := filepath.Join(dir, g.Run)
	defer os.Remove(envFile)
	if err := os.WriteFile(envFile, []byte(strings.Join(programOf(g.Kind).environment(), "\x00")), 0o600); err != nil {
		return err
	}
	argv := append([]string{self}, opts.args()...)
	if opts.debug {
		argv = append(argv, "--debug")
	}
	argv = append(argv, "--as-agent", s.name+"/"+g.Name, "agent-process", "run", g.Run, envFile)
	p, err := ts.spawnAgent(s.name, g, argv)
	if err != nil {
		return err
	}
	taken, _ := poll(context.Background(), startPatience, func() (bool, error) {
		_, err := os.Stat(envFile)
		return err != nil || !alive(p.pid), nil
	})
	if !taken {
		return errors.New("its runner did not start in time")
	}
	return nil
}

// spawnAgent puts an agent in a new window, or beside those in the window that it names.
func (ts teams) spawnAgent(session string, g agentRecord, argv []string) (pane, error) {
	if g.Window != "" {
		if p, ok := ts.tmux.spawnBeside(session, g.Window, g.Directory, argv...); ok {
			return p, nil
		}
	}
	return ts.tmux.spawnIn(session, cmp.Or(g.Window, g.Name), g.Directory, argv...)
}

// lastingExecutable returns this program's path. go run removes what it built, so
// that is first copied into the state.
func lastingExecutable(state string) (string, error) {
	path, lasts, err := executable()
	if err != nil || lasts {
		return path, err
	}
	program, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(program)
	kept := filepath.Join(state, "bin", fmt.Sprintf("tmux-mcp-%x", sum[:6]))
	if _, err := os.Stat(kept); err == nil {
		return kept, nil
	}
	if err := os.MkdirAll(filepath.Dir(kept), 0o700); err != nil {
		return "", err
	}
	temp := kept + "." + randomID(8)
	defer os.Remove(temp)
	if err := os.WriteFile(temp, program, 0o700); err != nil {
		return "", err
	}
	if err := syncPath(temp); err != nil {
		return "", err
	}
	return kept, os.Rename(temp, kept)
}
