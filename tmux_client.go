package main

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
	"sync"
	"syscall"
	"time"
)

// Starting tmux costs several times what a small script does, so one client sources
// many pipes in turn. It is a plain client, never attached and never in control
// mode, so the person's sessions do not see it. It ends when its pipes close.
const (
	scriptsPerClient = 32
	clientIdle       = 12 * time.Second // a waiting client keeps an empty server alive
)

var errNoTmux = errors.New("tmux is not installed, or not on the PATH; install tmux 3.2a or later")

// A client is a tmux process that waits for scripts.
type client struct {
	process        *os.Process
	scripts        []*os.File // a pipe for each script to come
	stdout, stderr *os.File
}

// startClient starts tmux with the arguments first, to source each of paths in
// turn. The path "-" is its stdin, and any other leads to the next of its fds from 3.
func (t *tmux) startClient(first, paths []string) (_ *client, err error) {
	c, process := new(client), t.command(first...)
	process.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of reach of signals to our group
	var theirs []*os.File
	pipe := func() (r, w *os.File) {
		if err == nil {
			r, w, err = os.Pipe()
		}
		return r, w
	}
	for _, path := range paths {
		r, w := pipe()
		theirs, c.scripts = append(theirs, r), append(c.scripts, w)
		process.Args = append(process.Args, "source-file", path, ";")
		if path == "-" {
			process.Stdin = r
		} else {
			process.ExtraFiles = append(process.ExtraFiles, r)
		}
	}
	process.Args = process.Args[:len(process.Args)-1]
	var stdout, stderr *os.File
	c.stdout, stdout = pipe()
	c.stderr, stderr = pipe()
	process.Stdout, process.Stderr = stdout, stderr
	if err == nil {
		err = process.Start()
	}
	closeAll(append(theirs, stdout, stderr))
	if err != nil {
		c.retire()
		if errors.Is(err, exec.ErrNotFound) {
			return nil, errNoTmux
		}
		return nil, fmt.Errorf("cannot start tmux: %w", err)
	}
	c.process = process.Process
	go process.Wait()
	return c, nil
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
	turn    chan struct{} // a lock that can time out; guards the rest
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
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-time.After(time.Until(deadline)):
		return nil, errNotResponding
	}
	c, err := t.pooledClient()
	if err != nil {
		return nil, notRun{err}
	}
	out, err := t.exchange(c, cmds, deadline)
	switch {
	case err != nil || c.scripts == nil:
		p.empty()
	case len(c.scripts) == 0:
		c.retire()
		if p.current, p.expected = nil, 0; p.next != nil {
			p.current, p.next = <-p.next, nil
		}
	case len(c.scripts) <= scriptsPerClient/2 && p.next == nil && p.expected == 0:
		next, paths := make(chan *client, 1), p.paths
		p.next = next
		go func() {
			c, _ := t.startClient(nil, paths) // a failure comes again when it is needed
			next <- c
		}()
	}
	if p.idle == nil {
		p.idle = time.AfterFunc(clientIdle, p.close)
	}
	p.idle.Reset(clientIdle)
	return out, err
}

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
	// A call is waiting for this one, and a small client starts sooner.
	p.current, err = t.startClient(nil, p.paths[:cmp.Or(p.expected, 4)])
	return p.current, err
}

func (p *clientPool) empty() {
	p.current.retire()
	if p.next != nil {
		(<-p.next).retire()
	}
	p.current, p.next = nil, nil
}

// close retires the clients, unless one is in use.
func (p *clientPool) close() {
	select {
	case p.turn <- struct{}{}:
		p.empty()
		<-p.turn
	default:
	}
}

// A privateDir holds this process's links and FIFOs. It is made on first use,
// inside a directory that the user's processes share, where each clears away
// what killed ones left.
type privateDir struct {
	mu   sync.Mutex // guards the rest
	dir  string
	lock *os.File // the directory, locked for as long as we live

	restored *os.File // an earlier one, likewise
}

func sharedName() string { return "tmux-mcp-" + strconv.Itoa(os.Getuid()) }

func (d *privateDir) path() (string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, err := os.Stat(d.dir); err == nil { // cleaners of /tmp remove old directories
		return d.dir, nil
	}
	shared, err := filepath.Abs(filepath.Join(os.TempDir(), sharedName()))
	// Another process may remove either directory before ours is locked.
	for tries := 0; tries < 20; tries++ {
		if err = d.make(shared); err == nil {
			return d.dir, nil
		}
	}
	return "", fmt.Errorf("cannot make a temporary directory: %w; set TMPDIR to one that you can write", err)
}

func (d *privateDir) make(shared string) error {
	if err := os.Mkdir(shared, 0o700); os.IsExist(err) {
		var s syscall.Stat_t
		if syscall.Lstat(shared, &s) == nil && (int(s.Uid) != os.Getuid() || s.Mode&0o077 != 0) {
			shared = filepath.Dir(shared) // someone else could swap what is in it
		} else {
			sweep(shared)
		}
	}
	dir, err := os.MkdirTemp(shared, "tmux-mcp")
	if err != nil {
		return err
	}
	d.lock.Close()
	if d.lock, err = lockDir(dir); err == nil {
		d.dir = dir
		_, err = os.Stat(dir)
	}
	return err
}

// restore makes sure of a directory that path gave, for one whose name others have been told.
func (d *privateDir) restore(dir string) (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	d.restored, err = lockDir(dir)
	return err
}

func lockDir(dir string) (*os.File, error) {
	f, err := os.Open(dir)
	if err == nil && syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == syscall.EWOULDBLOCK {
		f.Close()
		return nil, syscall.EWOULDBLOCK
	}
	return f, err
}

// sweep removes the directories in shared that nobody has locked.
func sweep(shared string) {
	entries, _ := os.ReadDir(shared)
	for _, e := range entries {
		if lock, err := lockDir(filepath.Join(shared, e.Name())); err == nil {
			os.RemoveAll(lock.Name())
			lock.Close()
		}
	}
}

func (d *privateDir) remove() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.dir != "" {
		os.RemoveAll(d.dir)
		if shared := filepath.Dir(d.dir); filepath.Base(shared) == sharedName() {
			os.Remove(shared) // if it is empty
		}
	}
}
