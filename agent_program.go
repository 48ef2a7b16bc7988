package main

import (
	"context"
	"errors"
	"fmt"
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

// This file starts an agent's program as the runner's child, watches it and ends
// it. It also has the checks that come before a start, and the terminal that a
// driver is given.

const (
	// stopPatience is how long a program has to obey one signal before it gets the next.
	stopPatience = 2 * time.Second
	// versionPatience is how long --version may take. After that the version is taken to be good.
	versionPatience = 15 * time.Second
	// lastWordsDelay lets tmux draw what a program printed as it ended. If that is
	// not enough, the agent's detail lacks some of it.
	lastWordsDelay = 20 * time.Millisecond
)

// checkStart finds what would keep an agent from starting.
func (g *agentSpec) checkStart() error {
	if _, err := compile("ready", g.Ready); err != nil {
		return err
	}
	if _, err := directory(g.Directory); err != nil {
		return err
	}
	p, c := programOf(g.Kind), parseCommand(g.Command)
	if c.isMissing(g.Directory) {
		advice := "install it"
		if p.kind != kindOther {
			advice = fmt.Sprintf("install %s %s or later with npm install -g %s", p.name, p.oldest, p.npm)
		}
		return fmt.Errorf("the program %s was not found, or cannot be run; %s, or give its full path in command", quoted(c.words[0].text), advice)
	}
	for _, a := range c.arguments(p) {
		if why, refused := p.flags.refused[a.flag]; refused {
			return usagef("an agent cannot run %s with %s: %s", p.kind, a.flag, why)
		}
	}
	if p.kind == kindOther && g.Ready == "" {
		return usagef("this command needs ready, a pattern for its prompt, such as '>>> $'; or kind, if it is a wrapper for a coding agent")
	}
	return nil
}

// isMissing reports whether the command's program is known not to exist. Where the shell must find it, we cannot know.
func (c agentCommand) isMissing(dir string) bool {
	if !c.simple || strings.Contains(c.line, "PATH=") {
		return false
	}
	path := c.words[0].text
	if strings.ContainsAny(path, "$`~*?") || strings.HasPrefix(path, "-") {
		return false
	}
	if strings.Contains(path, "/") && !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	_, err := exec.LookPath(path)
	return err != nil && !errors.Is(err, exec.ErrDot)
}

// leaveTerminal lets the program have the terminal for its own, where the system
// allows: a process in the background of its own terminal cannot ask whether anyone
// is reading it. That sends our group SIGHUP, which is fatal to the Go runtime if
// it meets a fork, so this comes before anything is started.
func leaveTerminal(die context.CancelCauseFunc) (detached bool) {
	signal.Ignore(syscall.SIGHUP)
	detached = !macLimits && ioctl(0, syscall.TIOCNOTTY, nil) == nil
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGQUIT, syscall.SIGPIPE)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		if <-signals == syscall.SIGHUP && !detached {
			die(errHungUp)
		}
		die(errors.New("its runner was told to end"))
	}()
	return detached
}

// A child is the agent's program, in the runner's pane. It is its driver's terminal.
type child struct {
	*inbox
	tmux    *tmux
	pane    pane
	tty     tty
	process *os.Process
	written atomic.Int64 // when it last wrote, in Unix nanoseconds

	versionChecked chan struct{}
	ended          chan struct{}
	how            syscall.WaitStatus // once it has ended
}

// startProgram starts the agent's program, with its driver.
func (r *runner) startProgram(detached bool) error {
	err := r.change(func(_ *team, g *agentRecord) { r.spec = g.agentSpec })
	if err != nil {
		return err
	}
	if err := r.store.runSetup(r.ctx, r.run, r.spec); err != nil {
		return err
	}
	c := &child{inbox: r.inbox, tmux: r.tmux, versionChecked: make(chan struct{}), ended: make(chan struct{})}
	c.pane, err = r.tmux.ownPane()
	if err != nil {
		return err
	}
	c.tty, err = openTTY(c.pane.tty)
	if err != nil {
		return err
	}
	p := programOf(r.spec.Kind)
	r.driver = p.newDriver(c)
	command, err := r.prepare(p)
	if err != nil {
		return err
	}
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	if detached {
		command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	}
	if err := command.Start(); err != nil {
		return err
	}
	c.process, r.child = command.Process, c
	r.turns.readyBy = time.Now().Add(startPatience + p.slowStart)
	go c.watchTerminal(r.ctx, r.die)
	go func() {
		if err := r.vetVersion(p, command); err != nil {
			r.die(err)
		}
		close(c.versionChecked)
		c.wake()
	}()
	go func() {
		command.Wait()
		c.how = command.ProcessState.Sys().(syscall.WaitStatus)
		close(c.ended)
		<-c.versionChecked // an old version is the better reason
		r.die(c.causeOfDeath(r.ctx))
	}()
	return nil
}

// prepare has the driver set up for its program, and returns the command that runs that.
func (r *runner) prepare(p program) (*exec.Cmd, error) {
	c := parseCommand(r.spec.Command)
	plan, err := r.plan(c.arguments(p))
	if err != nil {
		return nil, err
	}
	changes, err := r.driver.launch(plan)
	if err != nil {
		return nil, err
	}
	omit, dir := r.placeConversation(p.flags, plan.arguments, changes, c.simple)
	script := c.underShell(c.line)
	if p.kind != kindOther {
		script = c.script(plan.arguments, append(omit, changes.omit...))
	}
	command := exec.Command("/bin/sh", append([]string{"-c", script, "sh"}, changes.args...)...)
	command.Dir = dir
	command.Env = slices.Concat(p.withoutOthersSecrets(command.Environ(), c.line), changes.env, []string{agentEnv + "=" + r.store.path(r.spec.Name)})
	return command, nil
}

// placeConversation works out how a restart gets back to where the agent was: which
// arguments to leave out, and the directory to start in if that is not the agent's
// own. What cannot be brought back goes into the agent's detail. Only a simple
// command can be moved, since any other may change directory by a relative path.
func (r *runner) placeConversation(flags flagSyntax, args []argument, changes launchChanges, simple bool) (omit []argument, dir string) {
	now := r.spec.Conversation
	if now.Launched || now.ID != "" {
		omit = flags.onlyOnce(args)
	}
	if now.ID != "" && !changes.resumed {
		r.addNotice("its conversation " + now.ID + " was not found, so it has begun a new one")
		now.ID, now.Transcript = "", ""
	}
	_, err := directory(now.Directory)
	gone := now.Directory != "" && err != nil
	if gone {
		r.addNotice("the directory that it worked in, " + now.Directory + ", is gone")
		now.Directory = ""
	}
	if simple && !changes.findsDirectory {
		dir = now.Directory
	}
	if dir != "" || changes.resumed && !gone {
		omit = append(omit, withFlags(args, flags.moving...)...)
	}
	r.turns.conversation = now
	return omit, dir
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func (r *runner) addNotice(text string) { r.notice = strings.TrimPrefix(r.notice+"; "+text, "; ") }

func (r *runner) plan(arguments []argument) (launchPlan, error) {
	dir, err := r.tmux.dir.path()
	if err != nil {
		return launchPlan{}, err
	}
	self, err := os.Executable()
	if err != nil {
		return launchPlan{}, err
	}
	r.hooks = &hookListener{path: filepath.Join(dir, "hooks"), wake: r.inbox.wake}
	return launchPlan{
		spec:      r.spec,
		arguments: arguments,
		briefing:  briefing(r.spec, r.store.name),
		runDir:    dir,
		homeDir:   r.store.path("homes", r.spec.Name),
		server:    mcpServer{self, append(r.opts.args(), "--as-agent", r.opts.agent), map[string]string{hooksEnv: r.hooks.path}},
		hook:      []string{self, "agent-process", "hook", r.hooks.path},
	}, r.listen()
}

// listen sees to it that hooks can reach us. Cleaners of /tmp remove old files, so it is called before each prompt.
func (r *runner) listen() error {
	if _, err := os.Stat(r.hooks.path); err == nil {
		return nil
	}
	if err := r.tmux.dir.restore(filepath.Dir(r.hooks.path)); err != nil {
		return err
	}
	return r.hooks.listen()
}

func briefing(g agentSpec, team string) string {
	text := fmt.Sprintf("You are %s, an agent in the team %s. Tasks come as messages that begin with [task ID from SENDER], "+
		"and the last message of your turn is the sender's response, so make it complete in itself. "+
		"The %s server's list-agents, add-task, wait-for-tasks, list-tasks, subscribe and publish reach the rest of the team.",
		g.Name, team, serverName)
	if g.Supervisor {
		text += " You are a supervisor: " + fromUs + " sends you a task when another agent blocks, fails a task or dies."
	}
	if g.Role != "" {
		text += "\n\nYour role: " + g.Role
	}
	return text + "\n\n" + g.Instructions
}

// vetVersion asks the program, beside its start, whether it is too old. A wrapper or
// a launcher is not asked, since it might install, log in or work a second time.
func (r *runner) vetVersion(p program, started *exec.Cmd) error {
	c := parseCommand(r.spec.Command)
	at, found := c.find(p)
	if !found || at > 0 || !c.simple {
		return nil
	}
	ctx, cancel := context.WithTimeout(r.ctx, versionPatience)
	defer cancel()
	ask := exec.CommandContext(ctx, "/bin/sh", "-c", c.underShell(c.line[:c.words[at].end]+" --version"))
	ask.Env, ask.Dir, ask.WaitDelay = started.Env, started.Dir, stopPatience
	said, _ := ask.Output()
	return p.checkVersion(string(said))
}

func (c *child) vetted() bool { return isClosed(c.versionChecked) }

func (c *child) isRunning() bool { return !isClosed(c.ended) && !c.tty.hungUp() }

func (c *child) exitedCleanly() bool { return isClosed(c.ended) && c.how.ExitStatus() == 0 }

func (c *child) causeOfDeath(ctx context.Context) error {
	sleep(ctx, lastWordsDelay)
	switch {
	case c.tty.hungUp():
		return errHungUp
	case c.how.Signaled():
		return fmt.Errorf("its program was ended by signal %d (%[1]v)", c.how.Signal())
	}
	return errors.New(strings.TrimSuffix(fmt.Sprintf("its program exited with status %d: %s", c.how.ExitStatus(), c.screen(500)), ": "))
}

// stop ends the program, and returns its exit status.
func (c *child) stop() exitStatus {
	for _, sig := range []syscall.Signal{syscall.SIGHUP, syscall.SIGKILL} {
		syscall.Kill(-c.process.Pid, sig)
		c.process.Signal(sig)
		select {
		case <-time.After(stopPatience):
		case <-c.ended:
			if c.how.Signaled() {
				return exitStatus(128 + c.how.Signal())
			}
			return exitStatus(c.how.ExitStatus())
		}
	}
	return exitFailure
}

// watchTerminal notes when the program writes, and ends the agent with its pane.
// Where the system does not tell of writes, one is assumed every second.
func (c *child) watchTerminal(ctx context.Context, die context.CancelCauseFunc) {
	writes, stop := watchWrites(c.pane.tty)
	defer stop()
	for ctx.Err() == nil {
		wrote := true
		select {
		case <-writes:
		case <-time.After(idlePause):
			wrote = writes == nil
		}
		if c.tty.hungUp() {
			die(errHungUp)
		}
		if wrote {
			c.written.Store(time.Now().UnixNano())
			sleep(ctx, floodPause)
		}
	}
}

func (c *child) paste(keys string) error { return c.tmux.paste(c.pane, keys) }

func (c *child) title() string { return c.tmux.paneTitle(c.pane) }

func (c *child) lines(colors bool) []string {
	lines, _ := c.tmux.lastLines(c.pane.ID, 0, colors)
	return lines
}

func (c *child) screen(size int) string {
	var kept []string
	for _, l := range c.lines(false) {
		l = strings.TrimFunc(l, func(r rune) bool { return r == ' ' || '─' <= r && r <= '▟' })
		if l != "" {
			kept = append(kept, l)
		}
	}
	return tail(strings.Join(kept, "\n"), size)
}

// wakeSuspended is for full-screen programs, which hand back a cooked terminal before they stop.
func (c *child) wakeSuspended() bool {
	mode, _ := c.tty.mode()
	if mode.cooked {
		syscall.Kill(-c.process.Pid, syscall.SIGCONT)
		c.process.Signal(syscall.SIGCONT)
	}
	return mode.cooked
}

func (c *child) device() device {
	return device{c.tmux, c.pane, c.tty,
		func() time.Time { return time.Unix(0, c.written.Load()) },
		func() int {
			p, _ := processInfo(c.process.Pid)
			return p.foreground
		}}
}
