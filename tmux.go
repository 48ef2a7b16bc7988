package main

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	tmuxTimeout = 10 * time.Second
	oldestTmux  = 302 // versions are 100*major + minor
)

var (
	errNoServer      = errors.New("no tmux server is running; create-session starts one")
	errNotResponding = errors.New("tmux is not responding (no answer in 10 s); check that its server is not stopped")
	errLostServer    = errors.New("the tmux server went away during the call; list what is left and try again")
)

// A cmd is one tmux command and its arguments, which reach tmux exactly.
type cmd []string

// tmux is the only way to the tmux server.
type tmux struct {
	socket  []string // -L or -S, if any
	mark    string   // ends each command's output, and cannot occur in it
	version atomic.Int32
	dir     privateDir
	pool    clientPool

	scope     []string        // the sessions that can be seen, or nil for all
	own       func(pane) bool // this process made it for itself, so no scope hides it
	ancestors func() []int
}

func newTmux(opts *options) *tmux {
	t := &tmux{mark: randomID(12), scope: opts.scope, own: func(pane) bool { return false }, ancestors: sync.OnceValue(ancestors)}
	t.pool.turn = make(chan struct{}, 1)
	if opts.socketPath != "" {
		t.socket = []string{"-S", opts.socketPath}
	} else if opts.socketName != "" {
		t.socket = []string{"-L", opts.socketName}
	}
	return t
}

func (t *tmux) close() {
	t.pool.close()
	t.dir.remove()
}

// run runs cmds in order, with no change to any pane in between, and returns
// what each printed. It stops at the first that fails.
func (t *tmux) run(cmds ...cmd) ([]string, error) {
	deadline := time.Now().Add(tmuxTimeout)
	out, err := t.runPooled(cmds, deadline)
	if errors.As(err, new(notRun)) && !errors.Is(err, errNoServer) {
		return t.runAlone(cmds, deadline)
	}
	return out, err
}

// create is run for commands that make sessions, windows or panes. It starts the
// server if need be, and has its own client because the person's hooks may block.
func (t *tmux) create(cmds ...cmd) ([]string, error) {
	deadline := time.Now().Add(tmuxTimeout)
	for tries := 0; ; tries++ {
		out, err := t.runAlone(cmds, deadline, "start-server", ";")
		if tries == 20 || !errors.As(err, new(notRun)) || !errors.Is(err, errNoServer) && !errors.Is(err, errLostServer) {
			return out, err
		}
		time.Sleep(10 * time.Millisecond) // we met a server on its way out
	}
}

// runAlone runs cmds on a client of their own.
func (t *tmux) runAlone(cmds []cmd, deadline time.Time, first ...string) ([]string, error) {
	c, err := t.startClient(first, []string{"-"})
	if err != nil {
		return nil, err
	}
	defer c.retire()
	out, err := t.exchange(c, cmds, deadline)
	if errors.As(err, new(notRun)) && !errors.Is(err, errNoServer) {
		// A tmux too old for our scripts cannot say so through one.
		if said, e := t.command("-V").Output(); e == nil {
			err = errors.Join(t.checkVersion(strings.TrimPrefix(strings.TrimSpace(string(said)), "tmux ")), err)
		}
	}
	return out, err
}

// notRun wraps an error that came before any command ran, so a retry is safe.
type notRun struct{ error }

func (e notRun) Unwrap() error { return e.error }

// exchange sends cmds to a client as one script, and splits up the answer.
func (t *tmux) exchange(c *client, cmds []cmd, deadline time.Time) ([]string, error) {
	mark := func(text string) cmd { return cmd{"display-message", "-p", t.mark + text} }
	var line []cmd
	for _, command := range cmds {
		line = append(line, command, mark(""))
	}
	supported := "1"
	if t.version.Load() < oldestTmux { // 3.1 alone is too old, and yet would run the script
		supported = `"#{?#{m:3.1[!0-9]*,#{version}.},0,1}"`
	}
	// The %if also makes a script that was cut short a syntax error. A failure skips
	// the rest of its line, so the last mark has a line of its own.
	script := "%if " + supported + "\n" + encode(line...) + "\n%endif\n" + encode(mark(".#{version} #{session_id}")) + "\n"
	log.Printf("tmux %.300q", cmds)
	answer, err := c.ask(script, t.mark+".", deadline)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		c.process.Kill() // so that the script cannot run after its call has failed
		return nil, errNotResponding
	case answer == "":
		return nil, notRun{tmuxError(c.lastWords(deadline))}
	}
	out := strings.Split(answer, t.mark+"\n")
	_, last, _ := strings.Cut(out[len(out)-1], t.mark+".")
	version, session, _ := strings.Cut(last, " ")
	if err != nil || len(out) != len(cmds)+1 {
		return nil, cmp.Or(t.checkVersion(version), tmuxError(c.lastWords(deadline)))
	}
	if !strings.HasPrefix(session, "$") {
		c.retire() // with no session left, a waiting client is all that keeps the server alive
	}
	return out[:len(cmds)], t.checkVersion(version)
}

func tmuxError(stderr string) error {
	has := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(stderr, p) })
	}
	switch {
	case has("no server running", "no current target"), has("error connecting to") && has("No such file", "Connection refused"):
		return errNoServer
	case stderr == "", has("server exited", "lost server"):
		return errLostServer
	case has("can't find pane", "can't find window", "can't find session"):
		return notFound("tmux: " + clipTo(stderr, 300))
	}
	return errors.New("tmux: " + clipTo(stderr, 300))
}

func (t *tmux) checkVersion(version string) error {
	var major, minor int32
	if _, err := fmt.Sscanf(strings.TrimPrefix(version, "next-"), "%d.%d", &major, &minor); err != nil {
		if version == "" {
			return nil
		}
		major = 99 // a development build, or OpenBSD's own
	}
	t.version.Store(100*major + minor)
	if t.version.Load() < oldestTmux {
		return fmt.Errorf("tmux %s is too old: tmux-mcp needs tmux 3.2a or later", version)
	}
	return nil
}

// query is run for commands that only read, the last of which prints records.
// tmux can miss the end of a pane's program, and then has no exit status for it
// until another child ends, so query gives it one.
func (t *tmux) query(cmds ...cmd) ([]string, error) {
	out, err := t.run(cmds...)
	if err == nil && strings.Contains(out[len(out)-1], t.separator()+"//"+t.separator()) {
		t.runAlone([]cmd{{"if-shell", "true", ""}}, time.Now().Add(tmuxTimeout))
		return t.run(cmds...)
	}
	return out, err
}

// list runs one of tmux's list commands. With no server, lists are empty.
func list[T any, P fielded[T]](t *tmux, command ...string) ([]T, error) {
	out, err := t.query(append(command, "-F", t.format(P(new(T)).fields())))
	if err != nil {
		if errors.Is(err, errNoServer) {
			err = nil
		}
		return []T{}, err
	}
	return scan[T, P](t, out[0]), nil
}

// command prepares a tmux client. A server that it starts inherits its
// environment, so that has a locale and nothing of the host's own session.
func (t *tmux) command(args ...string) *exec.Cmd {
	c := exec.Command("tmux", slices.Concat([]string{"-u"}, t.socket, args)...)
	c.Env = slices.DeleteFunc(os.Environ(), hostOnly)
	if os.Getenv("LANG")+os.Getenv("LC_ALL")+os.Getenv("LC_CTYPE") == "" {
		if runtime.GOOS == "darwin" {
			c.Env = append(c.Env, "LANG=en_US.UTF-8")
		} else {
			c.Env = append(c.Env, "LANG=C.UTF-8")
		}
	}
	return c
}

// hostOnly reports whether an environment entry belongs to the session of the
// program that started us.
func hostOnly(entry string) bool {
	name, _, _ := strings.Cut(entry, "=")
	return name == "TMUX_PANE" || name == "CLAUDECODE" || name == "CLAUDE_PID" || name == "CLAUDE_PROJECT_DIR" ||
		strings.HasPrefix(name, "CLAUDE_CODE_")
}

// attach replaces this process with a tmux client that shows target.
func (t *tmux) attach(target string, readOnly bool) error {
	c := t.command("attach-session", "-t", target)
	if readOnly {
		c.Args = append(c.Args, "-r")
	}
	if c.Err != nil {
		return errNoTmux
	}
	t.close()
	return syscall.Exec(c.Path, c.Args, c.Env)
}
