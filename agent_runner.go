package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// startPatience is how long a program may take to start before it counts as blocked.
const startPatience = 20 * time.Second

// A driver speaks to one kind of program.
type driver interface {
	// setUp returns the arguments to add to the agent's command.
	setUp() ([]string, error)
	// condition says how the program is between tasks. Unless sure is set, an
	// earlier answer will do if nothing seems to have happened.
	condition(sure bool) condition
	// turn delivers a task, given those that it comes after, and waits for its end.
	// If ctx ends with errInterrupt, it stops the program's work.
	turn(ctx context.Context, k task, after []task) ending
}

var (
	errInterrupt = errors.New("the task was cancelled")
	errDismissed = errors.New("this run of the agent is over; load-state starts another")
	errHungUp    = errors.New("its pane was closed, or the tmux server ended")
)

// A runner lives in an agent's pane. It is the program's parent, and the only
// process to deliver the agent's tasks.
type runner struct {
	teams
	store    *store
	run      string
	spec     agentSpec
	pane     pane
	tty      tty
	detached bool // from the terminal
	driver   driver
	process  *os.Process // the program
	began    time.Time
	life     context.Context // ends with the agent, and has the reason as its cause
	die      context.CancelCauseFunc

	ownChanges, anyChanges <-chan struct{} // in the state; nil where there are no events
	dependent              bool            // it has a task that comes after another's, so any change matters
	synced                 time.Time       // when it last saw the state

	wake         chan struct{}                   // the driver has news
	exited       atomic.Bool                     // the program has
	output       atomic.Int64                    // when the program last wrote, in Unix nanoseconds
	conversation atomic.Pointer[conversationRef] // set by the driver
	asking       atomic.Value                    // a string: see ask
}

// agentProcess runs one of the processes that an agent needs beside it.
func agentProcess(opts *options, words []string) error {
	switch {
	case len(words) == 3 && words[0] == "run" && isName(words[1]) && filepath.Base(words[2]) == words[1]:
		return runAgent(opts, words[1], words[2])
	case len(words) == 2 && words[0] == "hook":
		return claudeHook(words[1])
	}
	return usagef("agent-process is for tmux-mcp's own use; create-agent starts an agent")
}

func runAgent(opts *options, run, handover string) error {
	// $TMUX is PATH,PID,SESSION. The agent's server must find this tmux whatever its host passes on.
	if parts := strings.Split(os.Getenv("TMUX"), ","); len(parts) >= 3 && filepath.IsAbs(parts[0]) {
		opts.socketName, opts.socketPath = "", strings.Join(parts[:len(parts)-2], ",")
	}
	r := &runner{teams: teams{opts, newTmux(opts)}, run: run, began: time.Now(), wake: make(chan struct{}, 1)}
	r.life, r.die = context.WithCancelCause(context.Background())
	r.leaveTerminal()
	defer r.tmux.close()
	var err error
	if r.store, err = r.open(""); err != nil {
		return err
	}
	hold, err := r.store.holdRun(run)
	if err != nil {
		return err
	}
	defer hold.Close()
	defer os.Remove(hold.Name())
	env, _ := os.ReadFile(handover)
	os.Remove(handover)
	for entry := range strings.SplitSeq(string(env), "\x00") {
		if name, value, ok := strings.Cut(entry, "="); ok {
			os.Setenv(name, value)
		}
	}

	stop, err := r.startProgram()
	if err == nil {
		r.work()
		err = context.Cause(r.life)
	}
	alone := false
	if err == errHungUp {
		panes, _ := r.runnerPanes()
		alone = len(panes) == 0
	}
	r.change(func(t *team, g *agentRecord) {
		t.silent = alone // supervisors are ending too
		t.markDead(g, err.Error())
	})
	if stop != nil {
		return stop()
	}
	return err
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
		if now := r.conversation.Load(); now != nil && *now != g.Conversation {
			g.Conversation, t.agentsChanged = *now, true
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

// work takes tasks until the agent dies. While the state cannot be read or saved,
// it holds on to what it has and tries again.
func (r *runner) work() {
	var stopOwn, stopAny func()
	r.ownChanges, stopOwn = watchWrites(r.store.path("runs", r.run))
	r.anyChanges, stopAny = watchWrites(r.store.path("lock"))
	defer stopOwn()
	defer stopAny()
	var recorded condition
	for due := true; r.life.Err() == nil; {
		now := r.driver.condition(false)
		if due || now != recorded {
			var k *taskRecord
			var after []task
			if k, after, recorded = r.claim(now); k != nil {
				r.perform(k, after)
				due = true
				continue
			}
		}
		switch now.Status {
		case agentStarting:
			due = r.pause(20 * time.Millisecond)
		case agentIdle:
			due = r.pause(time.Second)
		default:
			due = r.pause(200 * time.Millisecond)
		}
	}
}

// pause waits at most limit, and reports whether the state is due another look.
// Some looks come unasked: for edits, and for deaths that nobody announces.
func (r *runner) pause(limit time.Duration) (due bool) {
	recheck := 5 * time.Second
	if r.ownChanges == nil {
		recheck = 100 * time.Millisecond
	} else if r.spec.Supervisor {
		recheck = time.Second
	}
	var others <-chan struct{}
	if r.dependent {
		others = r.anyChanges
	}
	select {
	case <-r.life.Done():
	case <-r.ownChanges:
	case <-others:
	case <-r.wake:
	case <-time.After(min(limit, recheck)):
		return time.Since(r.synced) >= recheck
	}
	return true
}

// claim records the agent's condition, and takes its next task if it is idle. That
// is on disk before anything is typed, so no task is delivered twice.
func (r *runner) claim(now condition) (k *taskRecord, after []task, recorded condition) {
	r.dependent = false
	err := r.change(func(t *team, g *agentRecord) {
		if lost := t.current(g.Name); lost != nil {
			t.finish(lost, ending{status: taskFailed, problem: "its agent was not working on it"})
		}
		if now.Status == agentIdle && r.life.Err() == nil && !r.exited.Load() && !r.tty.hungUp() {
			if k = t.next(g); k != nil {
				now = r.driver.condition(true)
			} else {
				r.dependent = slices.ContainsFunc(slices.Collect(maps.Values(t.queued)), func(k *taskRecord) bool { return k.suits(g) })
			}
		}
		if now.Status == agentBusy && g.Status == agentIdle { // a person has given it something new
			g.Root = ""
		}
		if t.setCondition(g, now); k == nil || now.Status != agentIdle {
			k = nil
			return
		}
		for _, id := range k.After {
			after = append(after, t.task(id).task)
		}
		k.Status, k.Agent, k.StartedAt = taskProcessing, g.Name, stamp()
		t.put(k)
	})
	if err != nil {
		return nil, nil, condition{}
	}
	return k, after, now
}

// perform runs a turn, and meanwhile passes news between it and the state.
func (r *runner) perform(k *taskRecord, after []task) {
	turn, interrupt := context.WithCancelCause(r.life)
	defer interrupt(nil)
	var result atomic.Pointer[ending]
	go func() {
		e := r.driver.turn(turn, k.task, after)
		r.ask("")
		if e.status == taskFailed && sleep(turn, 200*time.Millisecond) != nil {
			e = ending{} // the agent's death is the better reason
		}
		result.Store(&e)
		signalOnce(r.wake)
	}()
	for {
		if !r.pause(time.Second) {
			continue
		}
		e := result.Load()
		question, _ := r.asking.Load().(string)
		if r.life.Err() != nil && (e == nil || e.status == "") {
			return
		}
		err := r.change(func(t *team, g *agentRecord) {
			now := condition{Status: agentIdle}
			switch k := t.task(k.ID); {
			case k == nil || k.finished():
				interrupt(errInterrupt)
				now.Status = agentBusy
			case e != nil && e.status != "":
				if t.finish(k, *e); e.status == taskFailed {
					t.tellSupervisors(g, k, "failed a task: "+e.problem)
				}
			case question != "":
				now = condition{agentBlocked, question}
			}
			if e != nil && g.WaitingFor != nil {
				g.WaitingFor, t.agentsChanged = nil, true
			}
			t.setCondition(g, now)
		})
		if e != nil && err == nil || r.life.Err() != nil {
			return
		}
	}
}

// ask says what the program is blocked on during a turn, or with "" that it is not.
func (r *runner) ask(question string) {
	if r.asking.Swap(question) != question {
		signalOnce(r.wake)
	}
}

// typable returns text without what a terminal would take for keys.
func typable(text string) string {
	return harmless(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text))
}

// leaveTerminal lets the program have the terminal for its own, where the system
// allows: a process in the background of its own terminal cannot ask whether anyone
// is reading it. That sends our group SIGHUP, which is fatal to the Go runtime if
// it meets a fork, so this comes before anything is started.
func (r *runner) leaveTerminal() {
	signal.Ignore(syscall.SIGHUP)
	r.detached = ioctl(0, syscall.TIOCNOTTY, nil) == nil
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGQUIT, syscall.SIGPIPE)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		if <-signals == syscall.SIGHUP && !r.detached {
			r.die(errHungUp)
		}
		r.die(errors.New("its runner was told to end"))
	}()
}

// startProgram returns a func that ends the program and gives its exit status.
func (r *runner) startProgram() (stop func() exitStatus, err error) {
	if err := r.change(func(_ *team, g *agentRecord) { r.spec = g.agentSpec }); err != nil {
		return nil, err
	}
	r.pane, err = only[pane](r.tmux, os.Getenv("TMUX_PANE"), "list-panes", "-a")
	if err != nil {
		return nil, err
	}
	if r.tty, err = openTTY(r.pane.tty); err != nil {
		return nil, err
	}
	r.driver = &repl{runner: r}
	if r.spec.isClaude() {
		r.driver = &claude{runner: r}
	}
	args, err := r.driver.setUp()
	if err != nil {
		return nil, err
	}
	script := "trap : INT\n" + strings.TrimSpace(r.spec.Command) // Ctrl-C is for the program, not its shell
	if splitCommand(r.spec.Command).simple {
		script = "exec env " + strings.TrimSpace(r.spec.Command)
	}
	if args != nil {
		script += ` "$@"`
	}
	program := exec.Command("/bin/sh", append([]string{"-c", script, "sh"}, args...)...)
	program.Stdin, program.Stdout, program.Stderr = os.Stdin, os.Stdout, os.Stderr
	program.Env = append(os.Environ(), agentEnv+"="+r.store.path(r.spec.Name))

	if r.detached {
		program.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	}
	if err := program.Start(); err != nil {
		return nil, err
	}
	r.process = program.Process
	go r.watchTerminal()
	ended := make(chan struct{})
	var status exitStatus
	go func() {
		program.Wait()
		how := program.ProcessState.Sys().(syscall.WaitStatus)
		if status = exitStatus(how.ExitStatus()); how.Signaled() {
			status = exitStatus(128 + how.Signal())
		}
		r.exited.Store(true)
		close(ended)
		r.die(r.causeOfDeath(how))
	}()
	return func() exitStatus {
		for _, sig := range []syscall.Signal{syscall.SIGHUP, syscall.SIGKILL} {
			syscall.Kill(-program.Process.Pid, sig)
			program.Process.Signal(sig)
			select {
			case <-ended:
				return status
			case <-time.After(2 * time.Second):
			}
		}
		return exitFailure
	}, nil
}

func (r *runner) causeOfDeath(how syscall.WaitStatus) error {
	sleep(r.life, 20*time.Millisecond) // for tmux to draw its last words
	switch {
	case r.tty.hungUp():
		return errHungUp
	case how.Signaled():
		return fmt.Errorf("its program was ended by signal %d (%[1]v)", how.Signal())
	}
	return errors.New(strings.TrimSuffix(fmt.Sprintf("its program exited with status %d: %s", how.ExitStatus(), r.screen(500)), ": "))
}

// watchTerminal notes when the program writes, and ends the agent with its pane.
func (r *runner) watchTerminal() {
	writes, stop := watchWrites(r.pane.tty)
	defer stop()
	for r.life.Err() == nil {
		select {
		case <-writes:
		case <-time.After(time.Second):
			if writes != nil && !r.tty.hungUp() {
				continue
			}
		}
		if r.tty.hungUp() {
			r.die(errHungUp)
		}
		r.output.Store(time.Now().UnixNano())
		sleep(r.life, floodPause)
	}
}

// silence returns how long ago the program last wrote, if this system can tell.
func (r *runner) silence() time.Duration { return time.Since(time.Unix(0, r.output.Load())) }

// screen returns the end of the words on the screen, without boxes and blank lines.
func (r *runner) screen(size int) string {
	lines, _ := r.tmux.lastLines(r.pane.ID, 0, false)
	var kept []string
	for _, l := range lines {
		if l = strings.TrimFunc(l, func(r rune) bool { return r == ' ' || '─' <= r && r <= '▟' }); l != "" {
			kept = append(kept, l)
		}
	}
	return tail(strings.Join(kept, "\n"), size)
}
