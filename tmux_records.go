package main

// This file reads tmux's sessions, windows and panes into records, which are also
// what tools reply with. A record lists its fields, each with the tmux format that
// fills it, and one pair of functions writes the formats and reads the answers.

import (
	"errors"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A field ties a tmux format to the *string, *int or *bool that receives it.
type field struct {
	format string
	into   any
}

// fielded is a pointer to a record that tmux can fill. A new field of a record goes
// in its struct and, if tmux has a format for it, in its fields method.
type fielded[T any] interface {
	*T
	fields() []field
}

// separator ends each field. It is random, since names and paths can hold any byte.
func (t *tmux) separator() string { return t.mark[:7] }

// format returns a tmux format for fields, which scan reads back.
func (t *tmux) format(fields []field) string {
	var b strings.Builder
	b.Grow(32 * len(fields))
	separator := t.separator()
	b.WriteString(separator + "<")
	for _, f := range fields {
		b.WriteString("#{")
		b.WriteString(f.format)
		b.WriteString("}" + separator)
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

// query runs commands that only read, the last of which prints records. tmux can
// miss the end of a pane's program, and then has no exit status for it until another
// of its children ends. If a record shows that, query has tmux run true, and asks again.
func (t *tmux) query(cmds ...cmd) ([]string, error) {
	out, err := t.run(cmds...)
	if err != nil {
		return nil, err
	}
	deadWithNoStatus := t.separator() + "//" + t.separator()
	if !strings.Contains(out[len(out)-1], deadWithNoStatus) {
		return out, nil
	}
	t.runAlone([]cmd{{"if-shell", "true", ""}}, time.Now().Add(tmuxTimeout), false)
	return t.run(cmds...)
}

// list runs one of tmux's list commands. With no server, lists are empty.
func list[T any, P fielded[T]](t *tmux, command ...string) ([]T, error) {
	out, err := t.query(append(command, "-F", t.format(P(new(T)).fields())))
	if errors.Is(err, errNoServer) {
		return []T{}, nil
	} else if err != nil {
		return []T{}, err
	}
	return scan[T, P](t, out[0]), nil
}

// expand returns the value of a format for a target's ID. If id is empty, tmux picks the target.
func (t *tmux) expand(id, format string) (string, error) {
	display := cmd{"display-message", "-p"}
	if id != "" {
		display = append(display, "-t", id)
	}
	out, err := t.run(append(display, format))
	if err != nil {
		return "", err
	}
	return strings.TrimSuffix(out[0], "\n"), nil
}

// only returns the record with that ID from a list command.
func only[T any, P fielded[T]](t *tmux, id string, command ...string) (found T, err error) {
	all, err := list[T, P](t, append(command, "-f", idFilter(id))...)
	if err == nil && len(all) == 0 {
		err = notFound(id + " has gone")
	}
	if err != nil {
		return found, err
	}
	return all[0], nil
}

// display returns a record of the pane with that ID.
func display[T any, P fielded[T]](t *tmux, paneID string) (found T, err error) {
	out, err := t.expand(paneID, t.format(P(&found).fields()))
	if records := scan[T, P](t, out); len(records) > 0 {
		found = records[0]
	}
	return found, err
}

// session returns the record of a session's ID.
func (t *tmux) session(id string) (session, error) { return only[session](t, id, "list-sessions") }

// window returns the record of the window that holds p, in p's session.
func (t *tmux) window(p pane) (window, error) {
	return only[window](t, p.WindowID, "list-windows", "-t", p.sessionID)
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

	sessionName string
}

func (w *window) fields() []field {
	return []field{
		{"window_id", &w.ID}, {"window_name", &w.Name}, {"window_active", &w.Active},
		{"session_id", &w.SessionID}, {"window_index", &w.Index}, {"window_panes", &w.Panes}, {"session_name", &w.sessionName},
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
	windowName, flags      string // flags are the window's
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
	signal = strings.TrimSuffix(signal, "/")
	n, err := strconv.Atoi(signal)
	if err != nil { // macOS and the BSDs give a name
		n = int(signals[strings.ToLower(signal)])
	}
	if n == 0 {
		return nil
	}
	n += 128
	return &n
}

// signals are those that can end a process, by the names that tmux gives them.
var signals = map[string]syscall.Signal{
	"hup": syscall.SIGHUP, "int": syscall.SIGINT, "quit": syscall.SIGQUIT, "ill": syscall.SIGILL, "trap": syscall.SIGTRAP,
	"abrt": syscall.SIGABRT, "fpe": syscall.SIGFPE, "kill": syscall.SIGKILL, "bus": syscall.SIGBUS, "segv": syscall.SIGSEGV,
	"sys": syscall.SIGSYS, "pipe": syscall.SIGPIPE, "alrm": syscall.SIGALRM, "term": syscall.SIGTERM, "xcpu": syscall.SIGXCPU,
	"xfsz": syscall.SIGXFSZ, "vtalrm": syscall.SIGVTALRM, "prof": syscall.SIGPROF, "usr1": syscall.SIGUSR1, "usr2": syscall.SIGUSR2,
}
