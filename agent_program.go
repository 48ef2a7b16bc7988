package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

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
