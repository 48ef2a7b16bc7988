package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// notFound says that a target, command or resource does not exist.
type notFound string

func (e notFound) Error() string { return string(e) }

// inScope reports whether --scope lets a session be seen.
func (a *app) inScope(id, name string) bool {
	return a.opts.scope == nil || slices.ContainsFunc(a.opts.scope, func(s string) bool { return s == id || sameName(name, s) })
}

// sameName reports whether tmux may have stored the name given as stored: it
// turns . and : into _ in session names, and escapes some characters.
func sameName(stored, given string) bool {
	return storedAs(stored, given) || storedAs(stored, strings.NewReplacer(".", "_", ":", "_").Replace(given))
}

func storedAs(stored, given string) bool {
	if stored == given || !strings.Contains(stored, `\`) {
		return stored == given
	}
	quoted := strings.NewReplacer(`\\`, `\\`, `\$`, `$`, `"`, `\"`).Replace(stored)
	plain, err := strconv.Unquote(`"` + quoted + `"`)
	return err == nil && plain == given
}

// sessions and panes are how everything else learns of tmux's contents, so the
// scope is enforced here.
func (a *app) sessions() ([]session, error) {
	all, err := list[session](a.tmux, "list-sessions")
	return slices.DeleteFunc(all, func(s session) bool { return !a.inScope(s.ID, s.Name) }), err
}

// panes runs list-panes with args. A pane comes once for each session that holds it.
func (a *app) panes(args ...string) ([]pane, error) {
	all, err := list[pane](a.tmux, append(cmd{"list-panes"}, args...)...)
	all = slices.DeleteFunc(all, func(p pane) bool { return !a.inScope(p.sessionID, p.sessionName) && !a.tracker.scratch.owns(p) })
	for i := range all {
		p := &all[i]
		p.Target = p.sessionName + ":" + p.windowIndex + "." + p.index
		p.Dead, p.ExitCode = p.death != "", exitCode(p.death)
		p.Self = a.isSelf(*p)
	}
	return all, err
}

// isSelf reports whether this process, or its client, runs in p. Hosts drop
// TMUX_PANE, so ancestry tells.
func (a *app) isSelf(p pane) bool { return p.death == "" && slices.Contains(a.ancestors(), p.pid) }

// allPanes lists every pane once.
func (a *app) allPanes() ([]pane, error) {
	all, err := a.panes("-a")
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

// A kind of target is also the first character of its IDs.
type kind byte

const (
	sessionKind kind = '$'
	windowKind  kind = '@'
	paneKind    kind = '%'
)

func (k kind) String() string {
	switch k {
	case sessionKind:
		return "session"
	case windowKind:
		return "window"
	}
	return "pane"
}

// idKind returns the kind of an ID, or 0 for anything else.
func idKind(name string) kind {
	if len(name) < 2 || !strings.Contains("$@%", name[:1]) || strings.Trim(name[1:], "0123456789") != "" {
		return 0
	}
	return kind(name[0])
}

// idFilter is a format that is true of the session, window or pane with that ID.
func idFilter(id string) string { return "#{==:#{" + idKind(id).String() + "_id}," + id + "}" }

// A target is a session, a window or a pane, with the panes that it holds.
type target struct {
	kind  kind
	panes []pane
}

// pane returns the target's active pane.
func (t target) pane() pane {
	at := slices.IndexFunc(t.panes, func(p pane) bool { return p.Active && (t.kind != sessionKind || p.inActiveWindow()) })
	return t.panes[max(at, 0)]
}

func (t target) id() string { return t.panes[0].id(t.kind) }

// id returns the ID of p, its window or its session.
func (p *pane) id(k kind) string {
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
func (a *app) resolve(name string) (target, error) {
	found, err := a.candidates(name)
	switch {
	case err != nil:
		return target{}, err
	case len(found) == 0:
		return target{}, a.noSuchTarget(name)
	case len(found) > 1:
		var ids []string
		for _, t := range found {
			ids = append(ids, t.id()+" ("+t.pane().Target+")")
		}
		return target{}, fmt.Errorf("the target %s is ambiguous; use one of %s", clip(name), someOf(ids))
	}
	return found[0], nil
}

func (a *app) candidates(name string) (found []target, err error) {
	if k := idKind(name); k != 0 {
		panes, err := a.panesOf(k, name)
		if len(panes) > 0 {
			found = []target{{k, distinct(panes)}}
		}
		return found, err
	}
	sessions, err := a.sessions()
	for _, m := range matchSessions(sessions, name) {
		panes, err := a.panes("-s", "-t", m.id)
		if err != nil {
			return nil, err
		}
		found = append(found, matchWithin(panes, m.rest)...)
	}
	return found, err
}

// panesOf lists the panes within an ID.
func (a *app) panesOf(k kind, id string) ([]pane, error) {
	args := []string{"-t", id}
	if a.opts.scope != nil { // tmux might pick a hidden session that shares the window
		args = []string{"-a", "-f", idFilter(id)}
	} else if k == sessionKind {
		args = append(args, "-s")
	}
	panes, err := a.panes(args...)
	if errors.As(err, new(notFound)) {
		return nil, nil
	}
	return slices.DeleteFunc(panes, func(p pane) bool { return p.id(k) != id }), err
}

type sessionMatch struct{ id, rest string }

// matchSessions finds the sessions that name can begin with. A name that tmux
// altered counts only if none matches as it stands.
func matchSessions(sessions []session, name string) (matches []sessionMatch) {
	for _, same := range []func(stored, given string) bool{storedAs, sameName} {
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
			at := slices.IndexFunc(found, func(t target) bool { return t.id() == p.WindowID })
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
func (a *app) noSuchTarget(name string) error {
	panes, err := a.allPanes()
	if err != nil {
		return err
	}
	if len(panes) == 0 {
		return notFound(fmt.Sprintf("the target %s was not found: there are no sessions; create-session makes one", clip(name)))
	}
	var near, far []string
	for _, p := range panes {
		entry := fmt.Sprintf("%s (%s %s %s, window %s)", clipTo(p.Target, 60), p.sessionID, p.WindowID, p.ID, clip(p.windowName))
		if strings.HasPrefix(name, p.sessionName+":") {
			near = append(near, entry)
		} else {
			far = append(far, entry)
		}
	}
	return notFound(fmt.Sprintf("the target %s was not found; names match exactly. There are: %s", clip(name), someOf(append(near, far...))))
}

// pane resolves a pane to read or arrange.
func (a *app) pane(name string) (pane, error) {
	t, err := a.resolve(name)
	if err != nil {
		return pane{}, err
	}
	return t.pane(), nil
}

// paneToType resolves a pane that is about to be typed into.
func (a *app) paneToType(name string) (pane, error) {
	p, err := a.pane(name)
	switch {
	case p.Self:
		err = fmt.Errorf("pane %s is the one that this client runs in, so it cannot be typed into; use another pane", p.ID)
	case p.Dead:
		err = fmt.Errorf("pane %s is dead: its command has ended; read it with capture-pane, or kill it", p.ID)
	}
	return p, err
}

// targetToKill resolves a target that is about to be killed.
func (a *app) targetToKill(name string, want kind) (target, error) {
	t, err := a.resolve(name)
	if err != nil {
		return t, err
	}
	if t.kind != want {
		return t, fmt.Errorf("%s is a %s, not a %s; name a %[3]s, or use kill-%[2]s", clip(name), t.kind, want)
	}
	if at := slices.IndexFunc(t.panes, func(p pane) bool { return p.Self }); at >= 0 {
		return t, fmt.Errorf("pane %s is the one that this client runs in, so %s %s cannot be killed", t.panes[at].ID, t.kind, t.id())
	}
	return t, nil
}

// withPaneID calls read with the ID of a pane. A pane ID that no scope can hide
// needs no resolving, unless it proves to be wrong.
func (a *app) withPaneID(name string, read func(id string) error) error {
	if idKind(name) == paneKind && a.opts.scope == nil && (name[1] != '0' || name == "%0") {
		if err := read(name); !errors.As(err, new(notFound)) && !errors.Is(err, errNoServer) {
			return err
		}
	}
	p, err := a.pane(name)
	if err != nil {
		return err
	}
	return read(p.ID)
}
