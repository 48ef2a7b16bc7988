package main

// This file runs the tmux clients that carry scripts. Starting tmux costs several
// times what a small script does, so one client sources many pipes in turn, and
// waits between them. It is a plain client, never attached and never in control
// mode, so the person's sessions do not see it. It ends when its pipes close.

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	scriptsPerClient   = 32
	scriptsFirstClient = 4 // a call is waiting for that one, and a small client starts sooner

	// A waiting client keeps an empty server alive, so an idle pool checks this often
	// that the server still has a reason of its own to live.
	idleCheck = time.Second
)

var errNoTmux = errors.New("tmux is not installed, or not on the PATH; install tmux 3.2a or later")

// A client is a tmux process that waits for scripts.
type client struct {
	process        *os.Process
	scripts        []*os.File // a pipe for each script to come
	stdout, stderr *os.File

	// witness is the process of some pane, as of the last script. While it has its
	// terminal, the server is not empty. It is 0 if the server is set to exit even so.
	witness int
}

// startClient starts process, a tmux, to source each of paths in turn. The path "-"
// is its stdin, and any other leads to the next of its fds from 3.
func startClient(process *exec.Cmd, paths []string) (*client, error) {
	if errors.Is(process.Err, exec.ErrNotFound) {
		return nil, errNoTmux
	}
	readers, writers, err := pipes(len(paths) + 2)
	if err != nil {
		return nil, fmt.Errorf("cannot start tmux: %w", err)
	}
	c := &client{stdout: readers[0], stderr: readers[1], scripts: writers[2:]}
	process.Stdout, process.Stderr = writers[0], writers[1]
	process.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of reach of signals to our group
	for i, path := range paths {
		if i > 0 {
			process.Args = append(process.Args, ";")
		}
		process.Args = append(process.Args, "source-file", path)
		if path == "-" {
			process.Stdin = readers[2+i]
		} else {
			process.ExtraFiles = append(process.ExtraFiles, readers[2+i])
		}
	}
	err = process.Start()
	closeAll(readers[2:])
	closeAll(writers[:2])
	if err != nil {
		c.retire()
		return nil, fmt.Errorf("cannot start tmux: %w", err)
	}
	c.process = process.Process
	go process.Wait()
	return c, nil
}

// pipes makes n pipes, or none.
func pipes(n int) (readers, writers []*os.File, err error) {
	for range n {
		r, w, err := os.Pipe()
		if err != nil {
			closeAll(append(readers, writers...))
			return nil, nil, err
		}
		readers, writers = append(readers, r), append(writers, w)
	}
	return readers, writers, nil
}

// ask sends a script, and reads the answer up to a last line that begins with end.
func (c *client) ask(script, end string, deadline time.Time) (string, error) {
	w := c.scripts[0]
	c.scripts = c.scripts[1:]
	w.SetWriteDeadline(deadline)
	_, err := w.WriteString(script)
	w.Close()
	if err != nil {
		return "", err
	}
	c.stdout.SetReadDeadline(deadline)
	var answer bytes.Buffer
	for {
		answer.Grow(4096)
		room := answer.AvailableBuffer()
		n, err := c.stdout.Read(room[:cap(room)])
		answer.Write(room[:n])
		tail := answer.Bytes()[max(0, answer.Len()-64):]
		if err != nil || bytes.HasSuffix(tail, []byte("\n")) && bytes.Contains(tail, []byte(end)) {
			return answer.String(), err
		}
	}
}

// lastWords retires the client and returns the first thing that it complained
// of. Only its end shows that all of stderr has come.
func (c *client) lastWords(deadline time.Time) string {
	closeAll(c.scripts)
	c.stderr.SetReadDeadline(deadline)
	said, _ := io.ReadAll(c.stderr)
	c.retire()
	first, _, _ := strings.Cut(string(said), "\n")
	return first
}

// retire lets the client run out. Killing it would leak memory in the server.
func (c *client) retire() {
	if c != nil {
		closeAll(append(c.scripts, c.stdout, c.stderr))
		c.scripts = nil
	}
}

func closeAll(files []*os.File) {
	for _, f := range files {
		f.Close()
	}
}

// A clientPool holds the client in use, and the next one, started ahead of time.
type clientPool struct {
	lock    chan struct{} // one that can time out; guards the rest
	current *client
	next    chan *client
	paths   []string
	idle    *time.Timer

	// expected, if set, is how many scripts a short-lived process is likely to
	// send. A full-sized client would cost more than all of them.
	expected int
}

// expect tells a short-lived process's first client how many scripts are likely to come.
func (t *tmux) expect(scripts int) { t.pool.expected = scripts }

func (t *tmux) runPooled(cmds []cmd, deadline time.Time) ([]string, error) {
	p := &t.pool
	if !p.tryLock() {
		select {
		case p.lock <- struct{}{}:
		case <-time.After(time.Until(deadline)):
			return nil, errNotResponding
		}
	}
	defer p.unlock()
	if p.idle == nil {
		p.idle = time.AfterFunc(idleCheck, t.checkIdle)
	}
	defer p.idle.Reset(idleCheck)
	return t.usePool(cmds, deadline)
}

// usePool runs cmds on the current client, and sees to it that another follows.
func (t *tmux) usePool(cmds []cmd, deadline time.Time) ([]string, error) {
	p := &t.pool
	c, err := t.pooledClient()
	if err != nil {
		return nil, notRun{err}
	}
	out, err := t.exchange(c, cmds, deadline)
	retired := c.scripts == nil
	switch {
	case err != nil || retired:
		p.empty()
	case len(c.scripts) == 0:
		c.retire()
		p.current, p.expected = p.takeNext(), 0
		if p.current != nil {
			p.current.witness = c.witness
		}
	case len(c.scripts) <= scriptsPerClient/2 && p.next == nil && p.expected == 0:
		next, paths := make(chan *client, 1), p.paths
		p.next = next
		go func() {
			c, _ := startClient(t.command(), paths) // a failure comes again when it is needed
			next <- c
		}()
	}
	return out, err
}

// pooledClient returns the current client, which it starts if there is none.
func (t *tmux) pooledClient() (c *client, err error) {
	p := &t.pool
	if p.current != nil {
		return p.current, nil
	}
	dir, err := t.dir.path()
	if err != nil {
		return nil, err
	}
	if p.paths != nil && filepath.Dir(p.paths[0]) != dir {
		p.paths = nil
	}
	// The server globs each path before the client opens it, so /dev/fd/N, which
	// only the client has, must hide behind a link.
	for len(p.paths) < cmp.Or(p.expected, scriptsPerClient) {
		fd := strconv.Itoa(3 + len(p.paths))
		if err := os.Symlink("/dev/fd/"+fd, filepath.Join(dir, fd)); err != nil {
			return nil, err
		}
		p.paths = append(p.paths, filepath.Join(dir, fd))
	}
	p.current, err = startClient(t.command(), p.paths[:cmp.Or(p.expected, scriptsFirstClient)])
	return p.current, err
}

// checkIdle retires the waiting clients, unless the server would live without them.
func (t *tmux) checkIdle() {
	p := &t.pool
	if !p.tryLock() {
		return // the call that has the lock sets the timer again
	}
	defer p.unlock()
	if p.current == nil {
		return
	}
	if !hasTerminal(p.current.witness) && !t.findWitness() {
		p.empty()
		return
	}
	p.idle.Reset(idleCheck)
}

// witnessFormat gives a pane's process, if that shows the server to have a reason to live.
const witnessFormat = "#{?exit-unattached,,#{pane_pid}}"

// findWitness asks tmux for another witness, and reports whether there is one.
func (t *tmux) findWitness() bool {
	out, err := t.usePool([]cmd{{"list-panes", "-a", "-F", witnessFormat}}, time.Now().Add(tmuxTimeout))
	c := t.pool.current
	if err != nil || c == nil {
		return false
	}
	for pid := range strings.FieldsSeq(out[0]) {
		c.witness, _ = strconv.Atoi(pid)
		if hasTerminal(c.witness) {
			return true
		}
	}
	return false
}

// hasTerminal reports whether a process lives, and tmux has not closed its pane.
func hasTerminal(pid int) bool {
	info, err := processInfo(pid)
	return pid > 0 && err == nil && info.foreground > 0
}

func (p *clientPool) tryLock() bool {
	select {
	case p.lock <- struct{}{}:
		return true
	default:
		return false
	}
}

func (p *clientPool) unlock() { <-p.lock }

// takeNext returns the client that was started ahead of time, or nil.
func (p *clientPool) takeNext() *client {
	if p.next == nil {
		return nil
	}
	next := <-p.next
	p.next = nil
	return next
}

func (p *clientPool) empty() {
	p.current.retire()
	p.current = nil
	p.takeNext().retire()
}

// close retires the clients, unless one is in use.
func (p *clientPool) close() {
	if p.tryLock() {
		p.empty()
		p.unlock()
	}
}
