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
	"strconv"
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

	scope     []string // the sessions that can be seen, or nil for all
	ancestors func() []int

	// What the layers above know of panes.
	own       func(pane) bool                         // this process made it for itself, so no scope hides it
	agentPane func(name string) (string, error)       // the pane ID of the agent with that name, or "" if there is no such agent
	agentIn   func(p pane, job foreground) *paneAgent // the agent that runs in p, or nil
}

func newTmux(opts *options) *tmux {
	t := &tmux{
		mark: randomID(12), scope: opts.scope, ancestors: sync.OnceValue(ancestors),
		own:       func(pane) bool { return false },
		agentPane: func(string) (string, error) { return "", nil },
		agentIn:   func(pane, foreground) *paneAgent { return nil },
	}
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

// encode writes commands as one line of a tmux script.
func encode(cmds ...cmd) string {
	var b strings.Builder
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

// A field ties a tmux format to the *string, *int or *bool that receives it.
type field struct {
	format string
	into   any
}

// fielded is a pointer to a record that tmux can fill.
type fielded[T any] interface {
	*T
	fields() []field
}

// separator ends each field. It is random, since names and paths can hold any byte.
func (t *tmux) separator() string { return t.mark[:7] }

// format returns a tmux format for fields, which scan reads back.
func (t *tmux) format(fields []field) string {
	var b strings.Builder
	separator := t.separator()
	b.WriteString(separator + "<")
	for _, f := range fields {
		b.WriteString("#{" + f.format + "}" + separator)
	}
	return b.String()
}

// scan reads every record in out.
func scan[T any, P fielded[T]](t *tmux, out string) []T {
	if t.version.Load() == 304 { // this release alone prints $name as \$name
		out = strings.ReplaceAll(out, `\$`, `$`)
	}
	separator := t.separator()
	rows := strings.Split(out, "\n"+separator+"<")
	records := make([]T, 0, len(rows))
	for i, row := range rows {
		row, found := strings.CutPrefix(row, separator+"<")
		if i == 0 && !found {
			continue
		}
		var r T
		for _, f := range P(&r).fields() {
			var value string
			value, row, _ = strings.Cut(row, separator)
			switch into := f.into.(type) {
			case *string:
				*into = value
			case *int:
				*into, _ = strconv.Atoi(value)
			case *bool:
				*into = value != "" && value != "0"
			}
		}
		records = append(records, r)
	}
	return records
}

type session struct {
	ID         string   `json:"id"`
	Name       string   `json:"name"`
	Attached   bool     `json:"attached"`
	Windows    int      `json:"windows"`
	PaneID     string   `json:"paneId,omitzero"`
	WindowList []window `json:"windowList,omitzero"`

	activity int
}

func (s *session) fields() []field {
	return []field{
		{"session_id", &s.ID}, {"session_name", &s.Name}, {"session_attached", &s.Attached},
		{"session_windows", &s.Windows}, {"session_activity", &s.activity},
	}
}

type window struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Active    bool   `json:"active"`
	SessionID string `json:"sessionId"`
	Index     int    `json:"index"`
	Panes     int    `json:"panes"`
	PaneID    string `json:"paneId,omitzero"`
	PaneList  []pane `json:"paneList,omitzero"`
}

func (w *window) fields() []field {
	return []field{
		{"window_id", &w.ID}, {"window_name", &w.Name}, {"window_active", &w.Active},
		{"session_id", &w.SessionID}, {"window_index", &w.Index}, {"window_panes", &w.Panes},
	}
}

type pane struct {
	ID        string `json:"id"`
	WindowID  string `json:"windowId"`
	Active    bool   `json:"active"`
	Title     string `json:"title"`
	Target    string `json:"target"`
	Window    string `json:"window"`
	Command   string `json:"command"`
	Args      string `json:"args,omitzero"`
	Directory string `json:"directory"`
	Width     int    `json:"width"`
	Height    int    `json:"height"`
	Dead      bool   `json:"dead,omitzero"`
	ExitCode  *int   `json:"exitCode,omitzero"`
	Self      bool   `json:"self,omitzero"`
	Focused   bool   `json:"focused,omitzero"`
	Previous  bool   `json:"previous,omitzero"`
	Floating  bool   `json:"floating,omitzero"`
	CopyMode  bool   `json:"copyMode,omitzero"`

	Agent *paneAgent `json:"agent,omitzero"`

	sessionID, sessionName string
	windowName, flags      string
	windowIndex, index     string
	pid                    int
	tty, death             string
}

// deathFormat is empty while a pane lives, then "STATUS/SIGNAL/" with one of the two.
const deathFormat = "?pane_dead,#{pane_dead_status}/#{pane_dead_signal}/,"

func (p *pane) fields() []field {
	return []field{
		{"pane_id", &p.ID}, {"window_id", &p.WindowID}, {"pane_active", &p.Active}, {"pane_title", &p.Title},
		{"pane_current_command", &p.Command}, {"pane_current_path", &p.Directory},
		{"pane_width", &p.Width}, {"pane_height", &p.Height}, {deathFormat, &p.death},
		{"session_id", &p.sessionID}, {"session_name", &p.sessionName},
		{"window_name", &p.windowName}, {"window_flags", &p.flags}, {"window_index", &p.windowIndex},
		{"pane_index", &p.index}, {"pane_pid", &p.pid}, {"pane_tty", &p.tty},
		{"pane_floating_flag", &p.Floating}, {"==:#{pane_mode},copy-mode", &p.CopyMode},
	}
}

func (p *pane) inActiveWindow() bool { return strings.Contains(p.flags, "*") }
func (p *pane) inZoomedWindow() bool { return strings.Contains(p.flags, "Z") }

// exitCode reads a value of deathFormat.
func exitCode(death string) *int {
	status, signal, _ := strings.Cut(death, "/")
	if n, err := strconv.Atoi(status); err == nil {
		return &n
	}
	if n, err := strconv.Atoi(strings.TrimSuffix(signal, "/")); err == nil {
		n += 128
		return &n
	}
	return nil
}

// spawn runs create, a tmux command that makes a pane, and returns that pane. It
// runs argv in dir, or with no argv a shell.
func (t *tmux) spawn(create cmd, dir string, argv ...string) (pane, error) {
	where := cmd{"-c", literal(dir)}
	create = append(append(create, "-d", "-P", "-F", t.format(new(pane).fields())), where...)
	if create[0] == "new-session" && os.Getenv("SSH_AUTH_SOCK")+os.Getenv("DISPLAY") == "" {
		create = append(create, "-E") // or tmux would take from the session what our thin environment lacks
	}
	if argv != nil {
		// The pane must be told to remain before its command can end, so something else holds it until then.
		create = append(create, "--", "sleep", "10")
	}
	cmds := []cmd{create}
	if create[0] == "new-session" { // with no target, these mean the newest session
		cmds = append(cmds, cmd{"if-shell", "-F", "#{m/r:^(1|on|keep),#{destroy-unattached}}", "set-option destroy-unattached off"})
	}
	out, err := t.create(cmds...)
	if err != nil {
		return pane{}, err
	}
	made := scan[pane](t, out[0])
	if len(made) == 0 {
		return pane{}, errLostServer
	}
	p := made[0]
	if argv == nil {
		return p, nil
	}
	return t.respawn(p, slices.Concat(where, cmd{"--"}, argv), cmd{"set-option", "-p", "-t", p.ID, "remain-on-exit", "on"})
}

// respawn runs first, then respawn-pane with args, on a pane that we have just made.
func (t *tmux) respawn(p pane, args cmd, first ...cmd) (pane, error) {
	out, err := t.run(append(first, append(cmd{"respawn-pane", "-k", "-t", p.ID}, args...),
		cmd{"display-message", "-p", "-t", p.ID, "#{pane_pid} #{pane_tty}"})...)
	if err != nil {
		t.run(cmd{"kill-pane", "-t", p.ID})
		return p, err
	}
	fmt.Sscan(out[len(out)-1], &p.pid, &p.tty)
	return p, nil
}

// spawnIn is spawn in a new window of the session with that exact name, which it
// makes if need be. Other processes may be making or closing it too.
func (t *tmux) spawnIn(session, window, dir string, argv ...string) (p pane, err error) {
	for range 10 {
		p, err = t.spawn(cmd{"new-session", "-s", literal(session), "-n", literal(window), "-x", "200", "-y", "50"}, dir, argv...)
		if err == nil || !strings.Contains(err.Error(), "duplicate session") {
			break
		}
		p, err = t.spawn(cmd{"new-window", "-t", "=" + session + ":", "-n", literal(window)}, dir, argv...)
		if !errors.As(err, new(notFound)) && !errors.Is(err, errNoServer) {
			break
		}
	}
	return p, err
}

// checkTmuxName refuses a name that would clog the status line.
func checkTmuxName(name string) error {
	if len(name) > 1000 {
		return usagef("name is over the limit of 1,000 bytes")
	}
	return nil
}

// keepZoom zooms again each window that was zoomed when its pane was resolved.
// tmux unzooms for any change of layout, even one that fails.
func (t *tmux) keepZoom(panes ...pane) {
	for _, p := range panes {
		if p.inZoomedWindow() {
			t.run(setZoom(p.WindowID, true))
		}
	}
}

// setZoom exists because tmux can only toggle.
func setZoom(id string, on bool) cmd {
	differs := "#{window_zoomed_flag}"
	if on {
		differs = "#{?window_zoomed_flag,0,1}"
	}
	return cmd{"if-shell", "-F", "-t", id, differs, encode(cmd{"resize-pane", "-Z", "-t", id})}
}
