package main

// This file turns the IDs and names that callers give into panes. It matches names
// itself, exactly, and hands tmux only IDs. The guards stand here too, where every
// tool must pass: the scope, and the pane that this process runs in.

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// nameRules are tried in turn: a name that tmux altered counts only if none matches as it stands.
var nameRules = []func(stored, given string) bool{storedAs, sameName}

// sameName reports whether tmux may have stored the name given as stored: it
// turns . and : into _ in session names, and escapes some characters.
func sameName(stored, given string) bool {
	return storedAs(stored, given) || storedAs(stored, strings.NewReplacer(".", "_", ":", "_").Replace(given))
}

func storedAs(stored, given string) bool {
	if stored == given || !strings.Contains(stored, `\`) {
		return stored == given
	}
	escaped := strings.NewReplacer(`\\`, `\\`, `\$`, `$`, `"`, `\"`).Replace(stored)
	plain, err := strconv.Unquote(`"` + escaped + `"`)
	return err == nil && plain == given
}

// sessions and panes are how everything else learns of tmux's contents, so the
// scope is enforced here.
func (t *tmux) sessions() ([]session, error) {
	all, err := list[session](t, "list-sessions")
	return slices.DeleteFunc(all, func(s session) bool { return !t.inScope(s.ID, s.Name) }), err
}

// panes runs list-panes with args. A pane comes once for each session that holds it.
func (t *tmux) panes(args ...string) ([]pane, error) {
	out, err := t.query(
		cmd{"list-clients", "-F", t.format(new(viewer).fields())},
		slices.Concat(cmd{"list-panes"}, args, cmd{"-F", t.format(new(pane).fields())}))
	if errors.Is(err, errNoServer) {
		return []pane{}, nil
	} else if err != nil {
		return nil, err
	}
	person := t.personAmong(scan[viewer](t, out[0]))
	all := slices.DeleteFunc(scan[pane](t, out[1]), func(p pane) bool { return t.hides(p) })
	for i := range all {
		p := &all[i]
		p.Target, p.Window = p.sessionName+":"+p.windowIndex+"."+p.index, p.windowName
		p.Dead, p.ExitCode = p.death != "", exitCode(p.death)
		p.Self = t.isSelf(*p)
		p.Focused, p.Previous = p.ID == person.paneID, p.ID == person.previous()
	}
	return all, nil
}

// isSelf reports whether this process, or its client, runs in p. Hosts drop
// TMUX_PANE, so ancestry tells.
func (t *tmux) isSelf(p pane) bool { return p.death == "" && slices.Contains(t.ancestors(), p.pid) }

// allPanes lists every pane once.
func (t *tmux) allPanes() ([]pane, error) {
	all, err := t.panes("-a")
	return distinct(all), err
}

func distinct(panes []pane) []pane {
	seen := make(map[string]bool, len(panes))
	return slices.DeleteFunc(panes, func(p pane) bool {
		again := seen[p.ID]
		seen[p.ID] = true
		return again
	})
}

// A targetKind is also the first character of its IDs.
type targetKind byte

const (
	sessionKind targetKind = '$'
	windowKind  targetKind = '@'
	paneKind    targetKind = '%'
)

func (k targetKind) String() string {
	switch k {
	case sessionKind:
		return "session"
	case windowKind:
		return "window"
	}
	return "pane"
}

// idKind returns the kind of an ID, or 0 for anything else.
func idKind(name string) targetKind {
	if len(name) < 2 || !strings.Contains("$@%", name[:1]) || strings.Trim(name[1:], "0123456789") != "" {
		return 0
	}
	return targetKind(name[0])
}

// idFilter is a format that is true of the session, window or pane with that ID.
func idFilter(id string) string { return "#{==:#{" + idKind(id).String() + "_id}," + id + "}" }

// A target is a session, a window or a pane, with the panes that it holds.
type target struct {
	kind  targetKind
	panes []pane
}

// pane returns the target's active pane.
func (g target) pane() pane {
	at := slices.IndexFunc(g.panes, func(p pane) bool { return p.Active && (g.kind != sessionKind || p.inActiveWindow()) })
	return g.panes[max(at, 0)]
}

func (g target) id() string { return g.panes[0].id(g.kind) }

// id returns the ID of p, its window or its session.
func (p *pane) id(k targetKind) string {
	switch k {
	case sessionKind:
		return p.sessionID
	case windowKind:
		return p.WindowID
	}
	return p.ID
}

// resolve finds what an ID or a name means. tmux is never handed a name, because
// it would match prefixes and patterns.
func (t *tmux) resolve(name string) (target, error) {
	found, err := t.candidates(name)
	switch {
	case err != nil:
		return target{}, err
	case len(found) == 0:
		return target{}, t.noSuchTarget(name)
	case len(found) > 1:
		var ids []string
		for _, g := range found {
			ids = append(ids, g.id()+" ("+g.pane().Target+")")
		}
		return target{}, fmt.Errorf("the target %s is ambiguous; use one of %s", quoted(name), someOf(ids))
	}
	return found[0], nil
}

func (t *tmux) candidates(name string) (found []target, err error) {
	if k := idKind(name); k != 0 {
		panes, err := t.panesOf(k, name)
		if len(panes) > 0 {
			found = []target{{k, distinct(panes)}}
		}
		return found, err
	}
	sessions, err := t.sessions()
	if err != nil {
		return nil, err
	}
	matches := matchSessions(sessions, name)
	if matches == nil && name != "" {
		id, err := t.agentPane(name)
		if id == "" || err != nil {
			return nil, err
		}
		return t.candidates(id)
	}
	for _, m := range matches {
		panes, err := t.panes("-s", "-t", m.id)
		if err != nil {
			return nil, err
		}
		found = append(found, matchWithin(panes, m.rest)...)
	}
	return found, nil
}

// panesOf lists the panes within an ID.
func (t *tmux) panesOf(k targetKind, id string) ([]pane, error) {
	args := []string{"-t", id}
	if t.scope != nil { // tmux might pick a hidden session that shares the window
		args = []string{"-a", "-f", idFilter(id)}
	} else if k == sessionKind {
		args = append(args, "-s")
	}
	panes, err := t.panes(args...)
	if errors.As(err, new(notFound)) {
		return nil, nil
	}
	return slices.DeleteFunc(panes, func(p pane) bool { return p.id(k) != id }), err
}

type sessionMatch struct{ id, rest string }

// matchSessions finds the sessions that name can begin with.
func matchSessions(sessions []session, name string) (matches []sessionMatch) {
	for _, same := range nameRules {
		for end := 1; end <= min(len(name), 1024); end++ {
			if end < len(name) && name[end] != ':' {
				continue
			}
			for _, s := range sessions {
				if s.ID == name[:end] || same(s.Name, name[:end]) {
					matches = append(matches, sessionMatch{s.ID, strings.TrimPrefix(name[end:], ":")})
				}
			}
		}
		if matches != nil {
			break
		}
	}
	return matches
}

// matchWithin finds "", WINDOW or WINDOW.PANE among one session's panes. As in
// tmux, a window's index comes before another's name.
func matchWithin(panes []pane, name string) (found []target) {
	if name == "" && len(panes) > 0 {
		return []target{{sessionKind, panes}}
	}
	byIndex := func(p pane, window string) bool { return p.windowIndex == window }
	byName := func(p pane, window string) bool { return storedAs(p.windowName, window) }
	for _, is := range []func(pane, string) bool{byIndex, byName} {
		for _, p := range panes {
			if window, ok := strings.CutSuffix(name, "."+p.index); ok && is(p, window) {
				found = append(found, target{paneKind, []pane{p}})
			}
			if !is(p, name) {
				continue
			}
			at := slices.IndexFunc(found, func(g target) bool { return g.id() == p.WindowID })
			if at < 0 {
				at, found = len(found), append(found, target{kind: windowKind})
			}
			found[at].panes = append(found[at].panes, p)
		}
		if found != nil {
			break
		}
	}
	return found
}

// noSuchTarget lists what does exist, beginning with the session named, if any.
func (t *tmux) noSuchTarget(name string) error {
	panes, err := t.allPanes()
	if err != nil {
		return err
	}
	if len(panes) == 0 {
		return notFound(fmt.Sprintf("the target %s was not found: there are no sessions; create-session makes one", quoted(name)))
	}
	var near, far []string
	for _, p := range panes {
		entry := fmt.Sprintf("%s (%s %s %s, window %s)", clipTo(p.Target, 60), p.sessionID, p.WindowID, p.ID, quoted(p.windowName))
		if strings.HasPrefix(name, p.sessionName+":") {
			near = append(near, entry)
		} else {
			far = append(far, entry)
		}
	}
	return notFound(fmt.Sprintf("the target %s was not found; names match exactly. There are: %s", quoted(name), someOf(append(near, far...))))
}

// pane resolves a pane to read or arrange.
func (t *tmux) pane(name string) (pane, error) {
	g, err := t.resolve(name)
	if err != nil {
		return pane{}, err
	}
	return g.pane(), nil
}

// paneToType resolves a pane that is about to be typed into.
func (t *tmux) paneToType(name string) (pane, error) {
	p, err := t.pane(name)
	switch {
	case p.Self:
		err = fmt.Errorf("pane %s is the one that this client runs in, so it cannot be typed into; use another pane", p.ID)
	case p.Dead:
		err = fmt.Errorf("pane %s is dead: its command has ended; read it with capture-pane, or kill it", p.ID)
	}
	return p, err
}

// targetToKill resolves a target that is about to be killed.
func (t *tmux) targetToKill(name string, want targetKind) (target, error) {
	g, err := t.resolve(name)
	if err != nil {
		return g, err
	}
	if g.kind != want {
		return g, fmt.Errorf("%s is a %s, not a %s; name a %[3]s, or use kill-%[2]s", quoted(name), g.kind, want)
	}
	if at := slices.IndexFunc(g.panes, func(p pane) bool { return p.Self }); at >= 0 {
		return g, fmt.Errorf("pane %s is the one that this client runs in, so %s %s cannot be killed", g.panes[at].ID, g.kind, g.id())
	}
	return g, t.checkChange(g)
}

// withPaneID calls read with the ID of a pane. A pane ID that no scope can hide
// needs no resolving, unless it proves to be wrong.
func (t *tmux) withPaneID(name string, read func(id string) error) error {
	zeroPadded := strings.HasPrefix(name, "%0") && name != "%0"
	if idKind(name) == paneKind && t.scope == nil && !zeroPadded {
		if err := read(name); !isGone(err) {
			return err
		}
	}
	p, err := t.pane(name)
	if err != nil {
		return err
	}
	return read(p.ID)
}

// resolveOrAll resolves a target that, if absent, stands for every pane.
func (t *tmux) resolveOrAll(name *string) (target, error) {
	if name != nil {
		return t.resolve(*name)
	}
	panes, err := t.allPanes()
	return target{panes: panes}, err
}
