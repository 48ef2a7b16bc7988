package main

// This file finds the person: which attached client they are at, which pane it
// shows, and which they came from. It only reads, apart from show, which moves
// their view when they have asked for that.

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A viewer is a tmux client that a person has attached.
type viewer struct {
	name, sessionID string
	activity        int  // when it last had a key, in whole seconds
	control         bool // it is a program in control mode, which has no keys of its own

	paneID string // the pane that it shows
	pid    int    // of that pane
	// The panes that last-pane, last-window and switch-client -l would show, if any.
	lastPane, lastWindow, lastSession string
}

func (v *viewer) fields() []field {
	return []field{
		{"client_name", &v.name}, {"session_id", &v.sessionID}, {"client_activity", &v.activity},
		{"client_control_mode", &v.control}, {"pane_id", &v.paneID}, {"?pane_dead,,#{pane_pid}", &v.pid},
		{"P:#{?pane_last,#{pane_id},}", &v.lastPane},
		{"W:#{?window_last_flag,#{pane_id},}", &v.lastWindow},
		{"S:#{?#{==:#{session_name},#{client_last_session}},#{pane_id},}", &v.lastSession},
	}
}

// previous returns the pane that the person came from, or "".
func (v viewer) previous() string {
	for _, id := range []string{v.lastPane, v.lastWindow, v.lastSession} {
		if id != "" && id != v.paneID { // a linked window can be both the last and the current one
			return id
		}
	}
	return ""
}

// latestViewers returns the clients that had a key in the latest second. One in
// control mode counts only if there is no other kind.
func latestViewers(all []viewer) []viewer {
	latest := slices.DeleteFunc(slices.Clone(all), func(v viewer) bool { return v.control })
	if len(latest) == 0 {
		latest = slices.Clone(all)
	}
	newest := 0
	for _, v := range latest {
		newest = max(newest, v.activity)
	}
	return slices.DeleteFunc(latest, func(v viewer) bool { return v.activity < newest })
}

// personAmong returns the client that last had a key, or the zero viewer if there is none.
func (t *tmux) personAmong(all []viewer) viewer {
	latest := latestViewers(all)
	if len(latest) == 0 {
		return viewer{}
	}
	if len(latest) == 1 {
		return latest[0]
	}
	// tmux prints times in seconds, but picks its own default client by the microsecond.
	// It does that when a script's client starts to wait, so this needs a new client.
	out, err := t.runAlone([]cmd{{"display-message", "-p", "#{client_name}"}}, time.Now().Add(tmuxTimeout), false)
	picked := strings.TrimSpace(strings.Join(out, ""))
	at := slices.IndexFunc(latest, func(v viewer) bool { return v.name == picked })
	if err != nil || at < 0 {
		return latest[len(latest)-1] // the one that attached last
	}
	return latest[at]
}

// person returns the client that last had a key, or the zero viewer if nobody is attached.
func (t *tmux) person() (viewer, error) {
	all, err := list[viewer](t, "list-clients")
	return t.personAmong(all), err
}

// personsPane returns the pane that the person is looking at. If this process
// runs there, they are talking to us, and mean the pane that they came from.
func (t *tmux) personsPane() (pane, error) {
	person, err := t.person()
	if err != nil {
		return pane{}, err
	}
	id, why := person.paneID, "nobody is attached to tmux"
	if slices.Contains(t.ancestors(), person.pid) {
		id, why = person.previous(), "the user is in this client's own pane, and came from no other"
	}
	if id != "" {
		shown, err := t.panesOf(paneKind, id)
		if err != nil {
			return pane{}, err
		}
		if len(shown) > 0 {
			return shown[0], nil
		}
		why = "the user's pane is outside the scope, or has just closed"
	}
	panes, err := t.allPanes()
	if err != nil {
		return pane{}, err
	}
	if len(panes) == 0 {
		return pane{}, notFound(why + ", and there are no panes to read; create-session makes one")
	}
	return pane{}, fmt.Errorf("%s, so give a paneId. There are: %s", why, someOf(paneEntries(panes)))
}

// paneEntries describes panes for an error that asks for one of them.
func paneEntries(panes []pane) (entries []string) {
	for _, p := range panes {
		entries = append(entries, fmt.Sprintf("%s (%s, %s)", p.ID, clipTo(p.Target, 60), quoted(cmp.Or(p.Command, "dead"))))
	}
	return entries
}

// paneToRead resolves a pane that, if absent, is the person's.
func (t *tmux) paneToRead(name *string) (pane, error) {
	if name == nil {
		return t.personsPane()
	}
	return t.pane(*name)
}

// show selects p, and brings the person to its session. It reports whether anyone is attached.
func (t *tmux) show(p pane) (attached bool, err error) {
	if !p.Active { // a window has one active pane, in every session that shares it
		if err := t.checkUnshared(p); err != nil {
			return false, err
		}
	}
	person, err := t.person()
	if err != nil {
		return false, err
	}
	cmds := []cmd{{"select-window", "-t", p.sessionID + ":" + p.WindowID}, {"select-pane", "-t", p.ID}}
	attached = person.name != ""
	if attached && person.sessionID != p.sessionID {
		cmds = append(cmds, cmd{"switch-client", "-c", person.name, "-t", p.sessionID})
	}
	_, err = t.run(cmds...)
	return attached, err
}

type ourPlace int

const (
	outsideTmux ourPlace = iota
	inPane
	inPopup // or under a key binding's run-shell: the server started us, but in no pane
)

// ourPlace goes by ancestry, since $TMUX may be missing or name another server.
func (t *tmux) ourPlace() (ourPlace, error) {
	pid, err := t.expand("", "#{pid}")
	if errors.Is(err, errNoServer) {
		return outsideTmux, nil
	}
	if err != nil {
		return outsideTmux, err
	}
	if server, _ := strconv.Atoi(pid); !slices.Contains(t.ancestors(), server) {
		return outsideTmux, nil
	}
	all, err := list[pane](t, "list-panes", "-a") // the scope does not change where we are
	if slices.ContainsFunc(all, t.isSelf) {
		return inPane, err
	}
	return inPopup, err
}
