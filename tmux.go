package main

// This file is the only way to the tmux server. Commands go to it as a script, in
// which every argument is escaped, and a random mark after each command's output
// tells the answers apart. tmux_client.go has the processes that carry scripts.

import (
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// tmuxTimeout is how long one script may take. After it, the call fails with errNotResponding.
	tmuxTimeout = 10 * time.Second
	// serverExitTime is how long a server that is exiting may go on hanging up on new
	// clients. One that does so for longer is taken to be unable to talk to ours.
	serverExitTime = 500 * time.Millisecond
	// reconnectPause is the time between tries to reach such a server.
	reconnectPause = 10 * time.Millisecond

	oldestTmux = 302 // versions are 100*major + minor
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
	debug   bool     // scripts are logged
	version atomic.Int32
	dir     privateDir
	pool    clientPool
	sweep   paneSweep

	scope     []string // the sessions that can be seen, or nil for all
	ancestors func() []int

	// What the layers above know of panes.
	own       func(pane) bool                         // this process made it for itself, so no scope hides it
	agentPane func(name string) (string, error)       // the pane ID of the agent with that name, or "" if there is no such agent
	agentIn   func(p pane, job foreground) *paneAgent // the agent that runs in p, or nil
}

func newTmux(opts *options) *tmux {
	t := &tmux{
		mark: randomID(12), debug: opts.debug, scope: opts.scope, ancestors: sync.OnceValue(ancestors),
		own:       func(pane) bool { return false },
		agentPane: func(string) (string, error) { return "", nil },
		agentIn:   func(pane, foreground) *paneAgent { return nil },
	}
	t.pool.lock = make(chan struct{}, 1)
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
	if wasNotRun(err) && !errors.Is(err, errNoServer) {
		return t.runAlone(cmds, deadline, false)
	}
	return out, err
}

// create is run for commands that make sessions, windows or panes. It starts the
// server if need be, and has its own client because the person's hooks may block.
func (t *tmux) create(cmds ...cmd) ([]string, error) {
	return t.runAlone(cmds, time.Now().Add(tmuxTimeout), true)
}

// runAlone runs cmds on a client of their own, which may start the server. It waits
// out a server that is exiting, and explains a client that cannot run scripts at all.
func (t *tmux) runAlone(cmds []cmd, deadline time.Time, startServer bool) ([]string, error) {
	for began := time.Now(); ; time.Sleep(reconnectPause) {
		process := t.command()
		if startServer {
			process = t.serverCommand("start-server", ";")
		}
		c, err := startClient(process, []string{"-"})
		if err != nil {
			return nil, err
		}
		out, err := t.exchange(c, cmds, deadline)
		c.retire()
		if !wasNotRun(err) {
			return out, err
		}
		exiting := errors.Is(err, errLostServer) || startServer && errors.Is(err, errNoServer)
		if !exiting || time.Since(began) > serverExitTime {
			return nil, t.blameClient(err)
		}
	}
}

// blameClient explains err, with which a new client failed before it ran anything,
// if the client's version is the cause.
func (t *tmux) blameClient(err error) error {
	if errors.Is(err, errNoServer) {
		return err
	}
	ask := t.command("-V")
	said, askErr := ask.Output()
	if askErr != nil {
		return err
	}
	version := strings.TrimPrefix(strings.TrimSpace(string(said)), "tmux ")
	if tooOld := checkVersion(version); tooOld != nil {
		return tooOld
	}
	if errors.Is(err, errLostServer) {
		return fmt.Errorf("the tmux server hangs up on this tmux client (%s, version %s), as it does when the client is older than the server; "+
			"put the tmux that started the server first on the PATH, or restart the server", ask.Path, version)
	}
	return err
}

// notRun wraps an error that came before any command ran, so a retry is safe.
type notRun struct{ error }

func (e notRun) Unwrap() error { return e.error }

func wasNotRun(err error) bool { return errors.As(err, new(notRun)) }

// isGone reports whether err says that a target, or its whole server, does not exist.
func isGone(err error) bool { return errors.As(err, new(notFound)) || errors.Is(err, errNoServer) }

// script returns cmds as a script that prints t.mark after each one's output. Its
// last line is the mark, a dot, the version, and what a waiting client needs to know.
func (t *tmux) script(cmds []cmd) string {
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
	return "%if " + supported + "\n" + encode(line...) + "\n%endif\n" + encode(mark(".#{version} #{session_id} "+witnessFormat)) + "\n"
}

// exchange sends cmds to a client as one script, and splits up the answer.
func (t *tmux) exchange(c *client, cmds []cmd, deadline time.Time) ([]string, error) {
	if t.debug {
		log.Printf("tmux %.300q", cmds)
	}
	answer, err := c.ask(t.script(cmds), t.mark+".", deadline)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		c.process.Kill() // so that the script cannot run after its call has failed
		return nil, errNotResponding
	case answer == "":
		return nil, notRun{tmuxError(c.lastWords(deadline))}
	}
	out := strings.Split(answer, t.mark+"\n")
	_, last, _ := strings.Cut(out[len(out)-1], t.mark+".")
	version, rest, _ := strings.Cut(strings.TrimSpace(last), " ")
	session, pid, _ := strings.Cut(rest, " ")
	if version != "" {
		t.version.Store(tmuxVersion(version))
		if err := checkVersion(version); err != nil {
			return nil, err
		}
	}
	if err != nil || len(out) != len(cmds)+1 {
		return nil, tmuxError(c.lastWords(deadline))
	}
	c.witness, _ = strconv.Atoi(pid)
	if session == "" {
		c.retire() // with no session left, a waiting client is all that keeps the server alive
	}
	return out[:len(cmds)], nil
}

// tmuxError makes an error of what a client wrote to stderr.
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

// tmuxVersion turns "3.2a" into 302, and "next-3.8" into 308.
func tmuxVersion(version string) int32 {
	major, rest, _ := strings.Cut(strings.TrimPrefix(version, "next-"), ".")
	minor := rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789"))]
	high, err := strconv.Atoi(major)
	if err != nil {
		return 9900 // a development build, or OpenBSD's own
	}
	low, _ := strconv.Atoi(minor)
	return int32(100*high + low)
}

func checkVersion(version string) error {
	if tmuxVersion(version) < oldestTmux {
		return fmt.Errorf("tmux %s is too old: tmux-mcp needs tmux 3.2a or later", version)
	}
	return nil
}

// attach replaces this process with a tmux client that shows target.
func (t *tmux) attach(target string, readOnly bool) error {
	c := t.serverCommand("attach-session", "-t", target)
	if readOnly {
		c.Args = append(c.Args, "-r")
	}
	if c.Err != nil {
		return errNoTmux
	}
	t.close()
	return syscall.Exec(c.Path, c.Args, c.Environ())
}

// encode writes commands as one line of a tmux script.
func encode(cmds ...cmd) string {
	size := 0
	for _, command := range cmds {
		for _, arg := range command {
			size += len(arg) + len(`"" ; `)
		}
	}
	var b strings.Builder
	b.Grow(size)
	for i, command := range cmds {
		if i > 0 {
			b.WriteString("; ")
		}
		for _, arg := range command {
			b.WriteByte('"')
			for _, c := range []byte(arg) {
				if c < ' ' || c > '}' || c == '"' || c == '\\' || c == '$' {
					b.Write([]byte{'\\', '0' + c>>6, '0' + c>>3&7, '0' + c&7})
				} else {
					b.WriteByte(c)
				}
			}
			b.WriteString(`" `)
		}
	}
	return b.String()
}

// literal protects text in an argument that tmux expands as a format.
func literal(text string) string {
	var b strings.Builder
	for i := 0; i < len(text); {
		hashes := len(text[i:]) - len(strings.TrimLeft(text[i:], "#"))
		end := i + max(hashes, 1)
		b.WriteString(text[i:end])
		if hashes > 0 && !strings.HasPrefix(text[end:], "[") { // tmux leaves #[ and ##[ alone
			b.WriteString(text[i:end])
		}
		i = end
	}
	return b.String()
}
