package main

import (
	"errors"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// This file has the tmux commands that teams need: finding and placing the panes
// of agents, and getting the person's attention.

// A runnerPane is a pane that was started to hold a runner.
type runnerPane struct {
	id, command            string
	sessionID, sessionName string
	pid                    int
	dead                   bool
	watched                bool // an attached client shows it
}

func (p *runnerPane) fields() []field {
	return []field{{"pane_id", &p.id}, {"pane_start_command", &p.command}, {"session_id", &p.sessionID},
		{"session_name", &p.sessionName}, {"pane_pid", &p.pid}, {"pane_dead", &p.dead}}
}

// An audience is an attached client, as far as telling it something needs.
type audience struct {
	name, tty   string
	paneID      string // the one that it shows
	flags       string
	control     bool // a program in control mode reads its terminal, and would choke on a bell
	displayTime int  // in milliseconds; 0 keeps a message until a key is pressed
}

const notifyOption = "@tmux-mcp-notify"

func (a *audience) fields() []field {
	return []field{{"client_name", &a.name}, {"client_tty", &a.tty}, {"pane_id", &a.paneID}, {"client_flags", &a.flags},
		{"client_control_mode", &a.control}, {"display-time", &a.displayTime}}
}

// runnerPanes finds agents' panes by the run in their start commands. No pane ID
// is stored, so none can be taken for that of a later tmux server.
func (t *tmux) runnerPanes() (byRun map[string]runnerPane, clients []audience, err error) {
	out, err := t.query(
		cmd{"list-clients", "-F", t.format(new(audience).fields())},
		cmd{"list-panes", "-a", "-F", t.format(new(runnerPane).fields())})
	if errors.Is(err, errNoServer) || errors.Is(err, errLostServer) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	byRun, clients = map[string]runnerPane{}, scan[audience](t, out[0])
	for _, p := range scan[runnerPane](t, out[1]) {
		if _, rest, ok := strings.Cut(p.command, " agent-process run "); ok && t.inScope(p.sessionID, p.sessionName) {
			p.watched = anyShows(clients, p.id)
			run, _, _ := strings.Cut(rest, " ")
			byRun[run] = p
		}
	}
	return byRun, clients, nil
}

// isWatched reports whether an attached client shows a pane.
func (t *tmux) isWatched(paneID string) bool {
	clients, _ := list[audience](t, "list-clients")
	return anyShows(clients, paneID)
}

func anyShows(clients []audience, paneID string) bool {
	return slices.ContainsFunc(clients, func(a audience) bool { return a.paneID == paneID && a.inView() })
}

// inView is false if the person has suspended the client, or its terminal has said that
// they have gone to another program, which it does with tmux's focus-events on.
func (a audience) inView() bool {
	flags := strings.Split(a.flags, ",")
	return slices.Contains(flags, "focused") && !slices.Contains(flags, "suspended")
}

// spawnBeside runs argv beside the panes of the session's window with that name.
// ok is false if there is no such window, or no room in it.
func (t *tmux) spawnBeside(session, window, dir string, argv ...string) (_ pane, ok bool) {
	panes, _ := t.panes("-s", "-t", "="+session+":")
	at := slices.IndexFunc(panes, func(p pane) bool { return storedAs(p.windowName, window) })
	if at < 0 {
		return pane{}, false
	}
	roomiest := panes[at]
	for _, p := range panes {
		if p.WindowID == roomiest.WindowID && p.Width*p.Height > roomiest.Width*roomiest.Height {
			roomiest = p
		}
	}
	sideBySide := roomiest.Width > 3*roomiest.Height // cells are taller than they are wide
	p, err := t.split(roomiest, sideBySide, 0, dir, argv...)
	return p, err == nil
}

// killRunnerPane closes an agent's pane, if it is still there.
func (t *tmux) killRunnerPane(id string) {
	if g, err := t.targetToKill(id, paneKind); err == nil {
		t.kill(g)
	}
}

// notifySetting returns the notify option as it is for a pane, or with no ID for the current one.
func (t *tmux) notifySetting(paneID string) (string, error) {
	out, err := t.expand(paneID, t.format(new(notifyValue).fields()))
	if found := scan[notifyValue](t, out); len(found) > 0 {
		return found[0].text, nil
	}
	return "", err
}

type notifyValue struct{ text string }

func (v *notifyValue) fields() []field { return []field{{notifyOption, &v.text}} }

// shortestMessage is how long a message stays at least. tmux's default is too short
// to read one that comes unasked.
const shortestMessage = 3 * time.Second

// alert gives a client a bell and a one-line message.
func (t *tmux) alert(a audience, text string) {
	if !a.control {
		if fd, err := syscall.Open(a.tty, syscall.O_WRONLY|syscall.O_NOCTTY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0); err == nil {
			syscall.Write(fd, []byte("\a"))
			syscall.Close(fd)
		}
	}
	display := cmd{"display-message", "-c", a.name}
	if t.version.Load() < 303 { // its -c takes no value, by mistake
		display = cmd{"display-message", "-t", a.name}
	}
	if t.version.Load() >= 306 {
		display = append(display, "-C") // the panes go on being drawn meanwhile
	}
	if least := int(shortestMessage.Milliseconds()); 0 < a.displayTime && a.displayTime < least {
		display = append(display, "-d", strconv.Itoa(least))
	}
	// A message goes through strftime, is expanded as a format, and may then hold styles.
	text = strings.NewReplacer("%", "%%", "#[", "# [").Replace(text)
	if _, err := t.run(append(display, literal(text))); err != nil {
		log.Printf("cannot tell the client %s: %v", a.name, err)
	}
}

// runDetached has the tmux server run a shell command with arguments, and does not
// wait for it. Nothing that it prints, nor its failure, is shown over a pane.
func (t *tmux) runDetached(command string, args ...string) error {
	words := []string{"/bin/sh", "-c", shellQuote(command), "sh"}
	for _, arg := range args {
		words = append(words, shellQuote(arg))
	}
	_, err := t.run(cmd{"run-shell", "-b", literal(strings.Join(words, " ") + " </dev/null >/dev/null 2>&1 || true")})
	return err
}

// These are the tmux commands that only an agent's runner needs.

// ownPane returns the pane that this process was started in.
func (t *tmux) ownPane() (pane, error) {
	return only[pane](t, os.Getenv("TMUX_PANE"), "list-panes", "-a")
}

// paneTitle returns the title that a pane's program has set, or nothing if tmux does not say.
func (t *tmux) paneTitle(p pane) string {
	said, err := t.run(cmd{"display-message", "-p", "-t", p.ID, "#{pane_title}"})
	if err != nil {
		return ""
	}
	return strings.TrimSuffix(said[0], "\n")
}
