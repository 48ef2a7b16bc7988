package main

import (
	"slices"
)

type listSessionsArgs struct {
	Detail bool `json:"detail" help:"Include all windows and panes"`
}

func listSessions(c *call, a listSessionsArgs) (reply, error) {
	sessions, err := c.tmux.sessions()
	if err != nil || !a.Detail {
		return recordOf(sessions), err
	}
	windows, err := list[window](c.tmux, "list-windows", "-a")
	if err != nil {
		return nil, err
	}
	panes, err := c.tmux.panes("-a")
	type link struct{ session, window string }
	inWindow := map[link][]pane{}
	for _, p := range panes {
		inWindow[link{p.sessionID, p.WindowID}] = append(inWindow[link{p.sessionID, p.WindowID}], p)
	}
	inSession := map[string][]window{}
	for _, w := range windows {
		w.PaneList = inWindow[link{w.SessionID, w.ID}]
		inSession[w.SessionID] = append(inSession[w.SessionID], w)
	}
	for i, s := range sessions {
		sessions[i].WindowList = inSession[s.ID]
	}
	return recordOf(sessions), err
}

type findSessionArgs struct {
	Name string `json:"name" arg:"required"`
}

func findSession(c *call, a findSessionArgs) (reply, error) {
	sessions, err := c.tmux.sessions()
	for _, same := range nameRules {
		if at := slices.IndexFunc(sessions, func(s session) bool { return same(s.Name, a.Name) }); at >= 0 {
			return recordOf(sessions[at]), nil
		}
	}
	return message{"Session not found: " + clipTo(a.Name, 200), true}, err
}

type sessionArg struct {
	SessionID string `json:"sessionId" arg:"target,required" help:"$1 or a name"`
}

type windowArg struct {
	WindowID string `json:"windowId" arg:"target,required" help:"@2 or session:window"`
}

type paneArg struct {
	PaneID string `json:"paneId" arg:"target,required" help:"%3 or session:window.pane"`
}

func listWindows(c *call, a sessionArg) (reply, error) {
	p, err := c.tmux.pane(a.SessionID)
	if err != nil {
		return nil, err
	}
	windows, err := list[window](c.tmux, "list-windows", "-t", p.sessionID)
	return recordOf(windows), err
}

type listPanesArgs struct {
	WindowID *string `json:"windowId" arg:"target" help:"A window or session. Default: all panes"`
}

func listPanes(c *call, a listPanesArgs) (reply, error) {
	t, err := c.tmux.resolveOrAll(a.WindowID)
	if err == nil && t.kind == paneKind {
		t, err = c.tmux.resolve(t.pane().WindowID)
	}
	return recordOf(t.panes), err
}

// describe returns the record, after words, of what an ID names.
func (a *app) describe(words, id string) (reply, error) {
	switch idKind(id) {
	case sessionKind:
		s, err := only[session](a.tmux, id, "list-sessions")
		return record[session]{words, s}, err
	case windowKind:
		w, err := only[window](a.tmux, id, "list-windows", "-a")
		return record[window]{words, w}, err
	}
	p, err := a.tmux.pane(id)
	return record[pane]{words, p}, err
}
