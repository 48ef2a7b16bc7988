package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// A runner is the process in an agent's pane: the parent of its program, and the
// only process that delivers its tasks. This file has its one loop. Each round
// observes the program through its driver, has agent_turn.go judge that, records
// the verdict in the team's state, and acts on what it finds there: a task to
// deliver, one that was cancelled, or an answer to pass on.

var (
	errDismissed = errors.New("this run of the agent is over; restart-agent starts another")
	errHungUp    = errors.New("its pane was closed, or the tmux server ended")
)

// The pauses between looks at the program. They are short after an event, since
// more tends to follow, and grow up to a limit.
const (
	shortestPause = time.Millisecond
	bootingPause  = 20 * time.Millisecond
	busyPause     = 200 * time.Millisecond
	idlePause     = time.Second
)

// How often the state is read unasked: for edits, and for deaths that nobody announces.
const (
	recheck           = 5 * time.Second
	supervisorRecheck = time.Second
	unwatchedRecheck  = 100 * time.Millisecond // where files give no events
)

type runner struct {
	teams
	store *store
	run   string
	spec  agentSpec
	ctx   context.Context // ends with the agent, and has the reason as its cause
	die   context.CancelCauseFunc

	child  *child
	driver driver
	hooks  *hookListener
	inbox  *inbox
	turns  turns

	obstacle string  // what the driver found in the way of the next prompt
	notice   string  // the agent's detail until its first task
	recorded verdict // the last that was stored
	synced   time.Time

	ownChanges, anyChanges <-chan struct{} // in the state; nil where there are no events
	dependent              bool            // it has a task that comes after another's, so any change matters
}

// An inbox holds a driver's events until the loop takes them.
type inbox struct {
	woken chan struct{}

	mu     sync.Mutex // guards events
	events []event
}

func (b *inbox) wake() { signalOnce(b.woken) }

func (b *inbox) report(e event) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.events = append(b.events, e)
	b.wake()
}

func (b *inbox) take() (events []event) {
	b.mu.Lock()
	defer b.mu.Unlock()
	events, b.events = b.events, nil
	return events
}

// agentProcess runs one of the processes that an agent needs beside it.
func agentProcess(opts *options, words []string) error {
	switch {
	case len(words) == 3 && words[0] == "run":
		run, envFile := words[1], words[2]
		if isName(run) && filepath.Base(envFile) == run { // the file is named after its run
			return runAgent(opts, run, envFile)
		}
	case len(words) >= 2 && words[0] == "hook":
		runHook(words[1], words[2:])
		return nil
	}
	return usagef("agent-process is for tmux-mcp's own use; create-agent starts an agent")
}

// runAgent is the whole life of a runner. envFile holds the environment for its program.
func runAgent(opts *options, run, envFile string) error {
	// $TMUX is PATH,PID,SESSION. The agent's server must find this tmux whatever its host passes on.
	if parts := strings.Split(os.Getenv("TMUX"), ","); len(parts) >= 3 && filepath.IsAbs(parts[0]) {
		opts.socketName, opts.socketPath = "", strings.Join(parts[:len(parts)-2], ",")
	}
	r := &runner{teams: teams{opts: opts, tmux: newTmux(opts)}, run: run, inbox: &inbox{woken: make(chan struct{}, 1)}}
	r.ctx, r.die = context.WithCancelCause(context.Background())
	detached := leaveTerminal(r.die)
	defer r.tmux.close()
	var err error
	r.store, err = r.open("")
	if err != nil {
		return err
	}
	lock, err := r.store.holdRun(run)
	if err != nil {
		return err
	}
	defer lock.Close()
	defer os.Remove(lock.Name())
	takeEnvironment(envFile)
	if opts.debug {
		r.logToFile()
	}

	err = r.startProgram(detached)
	if err != nil {
		r.recordDeath(err)
		return err
	}
	r.work()
	r.recordDeath(context.Cause(r.ctx))
	return r.child.stop()
}

// takeEnvironment sets the variables in a file, and removes it, which tells its writer that we have started.
func takeEnvironment(path string) {
	env, _ := os.ReadFile(path)
	os.Remove(path)
	for entry := range strings.SplitSeq(string(env), "\x00") {
		if name, value, ok := strings.Cut(entry, "="); ok {
			os.Setenv(name, value)
		}
	}
}

// logToFile keeps --debug out of the pane, which is the program's.
func (r *runner) logToFile() {
	f, err := os.OpenFile(r.store.path(r.store.self+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err == nil {
		log.SetOutput(f)
	}
}

// work is the loop, which ends with the agent. While the state cannot be read or
// saved, it holds on to what it has and tries again.
func (r *runner) work() {
	var stopOwn, stopAny func()
	r.ownChanges, stopOwn = watchWrites(r.store.path("runs", r.run))
	r.anyChanges, stopAny = watchWrites(r.store.path("lock"))
	defer stopOwn()
	defer stopAny()
	for stateChanged := true; r.ctx.Err() == nil; stateChanged = r.pause() {
		r.observe()
		if r.obstacle != "" {
			r.checkWay()
		}
		if stateChanged || r.turns.hasUnstored() || r.judge() != r.recorded {
			r.act(r.record())
		}
		r.nudge()
	}
}

// observe brings r.turns up to date. It looks until no event has come meanwhile,
// so that the sight is no older than the events, and no event is older than the
// sight and still unheard.
func (r *runner) observe() {
	r.hear()
	seen := r.driver.look()
	for r.hear() {
		seen = r.driver.look()
	}
	if !r.child.vetted() {
		seen = sight{activity: booting, detail: "it has not said which version it is"}
	}
	r.turns.see(seen, time.Now())
}

// hear passes on what hooks and the driver have reported, and says whether there was anything.
func (r *runner) hear() bool {
	messages := r.hooks.take()
	for _, m := range messages {
		r.driver.hear(m)
	}
	events := r.inbox.take()
	for _, e := range events {
		log.Printf("event: %T%s", e, clipTo(fmt.Sprintf("%+v", e), 300))
		r.turns.hear(e, time.Now())
	}
	if len(events) > 0 && sameFile(r.turns.conversation.Directory, r.spec.Directory) {
		r.turns.conversation.Directory = "" // it has not moved
	}
	return len(messages)+len(events) > 0
}

// checkWay asks the driver whether a prompt can be sent now, and reports whether it can.
func (r *runner) checkWay() bool {
	r.obstacle = r.driver.obstacle()
	r.observe()
	if r.turns.sight.activity != resting {
		r.obstacle = ""
		return false
	}
	return r.obstacle == "" && r.child.isRunning()
}

// judge is the verdict of r.turns, with what only the runner knows.
func (r *runner) judge() verdict {
	v := r.turns.judge(time.Now())
	switch {
	case v.Status != agentBlocked && r.obstacle != "":
		return blockedBy(holdInterrupted, r.obstacle)
	case v.hold == holdLogin:
		v.Detail += ". The oldest version known to work is " + programOf(r.spec.Kind).oldest
	case v.Status == agentIdle:
		v.Detail = r.notice
	}
	return v
}

// orders are what a runner has found in the state.
type orders struct {
	taskWaits bool
	answer    *givenAnswer
}

// record stores the verdict and the turns' news, and returns what is to be done.
func (r *runner) record() (o orders) {
	v := r.judge()
	var current *taskRecord
	err := r.change(func(t *team, g *agentRecord) {
		current = t.recordTurns(g, &r.turns)
		o, r.dependent = orders{}, false
		cancelled := r.turns.current != nil && (current == nil || current.finished())
		if cancelled {
			t.recordVerdict(g, nil, having(agentBusy, "its task has been cancelled"), &r.turns)
			return
		}
		if g.Answer != nil && !g.Answer.Handled {
			o.answer = g.Answer
		}
		if r.turns.current == nil && r.turns.sight.activity == resting {
			o.taskWaits = t.next(g) != nil
			r.dependent = !o.taskWaits && t.hasQueued(g)
		}
		t.recordVerdict(g, current, v, &r.turns)
	})
	if err != nil {
		log.Printf("cannot record its status: %v", err)
		return orders{}
	}
	if v != r.recorded {
		log.Printf("status %s: %s", v.Status, v.reason)
	}
	r.recorded = v
	r.turns.stored(current)
	if !o.taskWaits && !r.turns.dueContinuing(time.Now()) {
		r.obstacle = "" // nothing is to be sent, so nothing is in the way
	}
	if r.judge() != v {
		r.inbox.wake()
	}
	return o
}

// act passes on an answer, and delivers a task if nothing is in the way.
func (r *runner) act(o orders) {
	if o.answer != nil {
		r.passAnswer(*o.answer)
	}
	if !o.taskWaits || r.obstacle != "" {
		return
	}
	if r.checkWay() && r.turns.current == nil && !r.turns.hasUnstored() {
		r.deliver()
	} else {
		r.synced = time.Time{} // so that the next round finds the task again
	}
	if r.child.isRunning() {
		r.inbox.wake()
	}
}

// deliver takes the agent's next task, and sends it. That is on disk before
// anything is typed, so no task is delivered twice.
func (r *runner) deliver() {
	var prompt agentPrompt
	err := r.change(func(t *team, g *agentRecord) {
		prompt = agentPrompt{}
		if k := t.next(g); k != nil {
			t.recordVerdict(g, nil, having(agentIdle, "it takes a task"), &r.turns)
			t.begin(k, g)
			prompt = promptFor(k.task, t.earlier(k))
		}
	})
	if err != nil {
		sleep(r.ctx, busyPause) // the disk may be full
		return
	}
	if prompt.text == "" {
		return
	}
	r.notice = ""
	r.send(prompt)
	r.recorded = r.judge() // having a task says as much
}

func (r *runner) send(p agentPrompt) {
	r.turns.sent(p.task.ID, time.Now())
	err := r.listen()
	if err == nil {
		err = r.driver.send(r.ctx, p)
	}
	if err != nil && r.child.isRunning() { // or else its death is the better reason
		r.turns.finish(ending{status: taskFailed, problem: "it was not delivered: " + err.Error()})
	}
}

// nudge interrupts a cancelled turn, or continues a held one, when that is due.
func (r *runner) nudge() {
	if r.turns.dueInterrupting(time.Now()) {
		r.driver.interrupt(r.ctx)
		r.turns.current.nudged = time.Now()
		r.inbox.wake()
	}
	if !r.turns.dueContinuing(time.Now()) || !r.checkWay() {
		return
	}
	if r.turns.dueContinuing(time.Now()) { // checking the way may have brought news of a person
		r.send(r.turns.current.continuation())
	}
}

// passAnswer gives the driver an answer if its question is still the one showing, and stores what came of it.
func (r *runner) passAnswer(a givenAnswer) {
	r.observe()
	problem := errAnsweredInPane
	if q := r.turns.question(); q != nil && q.id == a.Question {
		problem = r.driver.answer(r.ctx, q.questionAsked, a.Text)
		if problem == nil {
			r.turns.hear(questionClosed{q.key}, time.Now())
		}
	}
	a.Handled = true
	if problem != nil {
		a.Problem = problem.Error()
	}
	r.observe()
	r.change(func(t *team, g *agentRecord) {
		g.Answer, t.agentsChanged = &a, true
		t.recordVerdict(g, t.current(g.Name), r.judge(), &r.turns)
	})
	r.inbox.wake()
}

// change updates the agent's record, unless this run of it is over.
func (r *runner) change(f func(*team, *agentRecord)) error {
	err := r.store.update(context.Background(), func(t *team) error {
		g := t.member(r.store.self)
		if g == nil && len(t.agents) == 0 {
			return errors.New("the team's state is missing") // as for a moment when an editor saves it
		}
		if g == nil || g.Run != r.run || !g.live() {
			return errDismissed
		}
		f(t, g)
		return nil
	})
	r.synced = time.Time{}
	switch err {
	case nil:
		r.synced = time.Now()
	case errDismissed:
		r.die(err)
	}
	return err
}

// pause waits until the program is due another look, and reports whether the state is too.
func (r *runner) pause() (stateChanged bool) {
	limit := busyPause
	switch r.recorded.Status {
	case agentStarting:
		limit = bootingPause
	case agentIdle:
		limit = idlePause
	}
	stale := recheck
	if r.ownChanges == nil {
		stale = unwatchedRecheck
	} else if r.spec.Supervisor {
		stale = supervisorRecheck
	}
	var others <-chan struct{}
	if r.dependent {
		others = r.anyChanges
	}
	quiet := time.Since(r.turns.sightSince)
	if r.recorded.Status == agentIdle {
		quiet = forever
	}
	select {
	case <-r.ownChanges:
		return true
	case <-others:
		return true
	case <-r.ctx.Done():
	case <-r.inbox.woken:
	case <-time.After(min(max(quiet/8, shortestPause), limit, stale)):
	}
	return time.Since(r.synced) >= stale
}

// recordDeath stores what the program has left to say, and that the agent is dead.
func (r *runner) recordDeath(cause error) {
	alone := false
	if cause == errHungUp {
		panes, _, _ := r.tmux.runnerPanes()
		alone = len(panes) == 0
	}
	if r.child != nil {
		r.hear()
		r.turns.programEnded(r.child.exitedCleanly() && cause != errHungUp)
	}
	r.change(func(t *team, g *agentRecord) {
		t.silent = alone // supervisors are ending too
		if r.child != nil {
			t.recordTurns(g, &r.turns)
		}
		t.markDead(g, cause.Error())
	})
}
