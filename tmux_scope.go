package main

// This file has the rules of --scope. A session outside it cannot be seen, apart
// from this process's own scratch panes, which share one session with those of
// other processes. Nor can anything that such a session holds be changed.

import (
	"fmt"
	"slices"
)

// inScope reports whether --scope lets a session be seen.
func (t *tmux) inScope(id, name string) bool {
	return t.scope == nil || slices.ContainsFunc(t.scope, func(s string) bool { return s == id || sameName(name, s) })
}

// hides reports whether the scope hides p, as p's session holds it.
func (t *tmux) hides(p pane) bool { return !t.inScope(p.sessionID, p.sessionName) && !t.own(p) }

// checkSession refuses to change the session that holds p if that is hidden, though p is not.
func (t *tmux) checkSession(p pane) error {
	if !t.inScope(p.sessionID, p.sessionName) {
		return fmt.Errorf("the session of pane %s is outside the scope, and other processes use it too, so it cannot be changed; name a pane", p.ID)
	}
	return nil
}

// checkUnshared refuses to change the window of any of panes if a hidden session
// has it too, or if it holds a hidden pane.
func (t *tmux) checkUnshared(panes ...pane) error {
	if t.scope == nil {
		return nil
	}
	for _, p := range panes {
		linked, err := list[pane](t, "list-panes", "-a", "-f", idFilter(p.WindowID))
		if err != nil {
			return err
		}
		if slices.ContainsFunc(linked, t.hides) {
			return fmt.Errorf("window %s is shared with a session outside the scope, so it cannot be changed; use another window", p.WindowID)
		}
	}
	return nil
}

// checkChange refuses to rename or kill g if that would reach outside the scope. To
// kill a session is safe even if it shares windows, since they live on in the other.
func (t *tmux) checkChange(g target) error {
	if g.kind == sessionKind {
		return t.checkSession(g.pane())
	}
	return t.checkUnshared(g.pane())
}

// allWindows lists the windows of every session in the scope.
func (t *tmux) allWindows() ([]window, error) {
	all, err := list[window](t, "list-windows", "-a")
	return slices.DeleteFunc(all, func(w window) bool { return !t.inScope(w.SessionID, w.sessionName) }), err
}

// windowsBeside lists the windows that can be seen in the session that holds p.
func (t *tmux) windowsBeside(p pane) ([]window, error) {
	windows, err := list[window](t, "list-windows", "-t", p.sessionID)
	if err != nil || t.inScope(p.sessionID, p.sessionName) {
		return windows, err
	}
	own, err := t.panes("-s", "-t", p.sessionID)
	return slices.DeleteFunc(windows, func(w window) bool {
		return !slices.ContainsFunc(own, func(p pane) bool { return p.WindowID == w.ID })
	}), err
}
