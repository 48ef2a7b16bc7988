package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// This file finds teams, and describes their agents. It is where the state, which
// knows no tmux and no git, is put together with what those two say.

// teams are those in the state, as this process may see them.
type teams struct {
	opts *options
	tmux *tmux

	// These are found at the start, since the directory may be deleted later.
	project     string // the root of the checkout that we began in, or else that directory
	projectTeam string

	counts *lineCounts
}

func newTeams(opts *options, t *tmux) teams {
	project := cmp.Or(checkoutAround(startDir), startDir)
	return teams{opts, t, project, teamOfProject(repositoryOf(project)), new(lineCounts)}
}

// projectOf returns the main checkout of the repository that holds dir, or else dir.
func projectOf(dir string) string {
	dir = resolveExisting(dir)
	return repositoryOf(cmp.Or(checkoutAround(dir), dir))
}

// teamOf returns the team of the project that holds dir.
func teamOf(dir string) string { return teamOfProject(projectOf(dir)) }

// teamOfProject names a team after a directory.
func teamOfProject(root string) string {
	base := strings.Join(strings.FieldsFunc(head(filepath.Base(root), 40), notInName), "-")
	sum := sha256.Sum256([]byte(root)) // two projects may share a name
	return fmt.Sprintf("%s-%x", cmp.Or(strings.TrimLeft(base, "-"), "team"), sum[:3])
}

func (ts teams) dir() (string, error) {
	dir, err := absPath(cmp.Or(ts.opts.state, "~/.local/state/tmux-mcp"))
	if err != nil {
		return "", fmt.Errorf("cannot find the state: %w; give --state", err)
	}
	return filepath.Join(dir, "teams"), nil
}

// stateDir is the directory that holds all teams, and their worktrees.
func (s *store) stateDir() string { return filepath.Dir(filepath.Dir(s.dir)) }

// identity returns the agent that this process works for, if any.
func (ts teams) identity() (team, name string) {
	if team, name, ok := strings.Cut(ts.opts.agent, "/"); ok {
		return team, name
	}
	teamDir, name := filepath.Split(os.Getenv(agentEnv))
	if dir, _ := ts.dir(); name != "" && dir == filepath.Dir(filepath.Clean(teamDir)) {
		return filepath.Base(teamDir), name
	}
	return "", ""
}

// open is the only way to a team, so the scope is enforced here.
func (ts teams) open(name string) (*store, error) {
	own, self := ts.identity()
	if own != "" && name != "" && name != own {
		return nil, fmt.Errorf("you are the agent %s of the team %s, and can work in no other; leave team out", self, own)
	}
	if name = cmp.Or(name, own); name == "" {
		name = ts.defaultTeam()
	}
	if err := checkNamed("team name", name); err != nil {
		return nil, err
	}
	dir, err := ts.dir()
	if err != nil {
		return nil, err
	}
	if own == "" && !ts.seesTeam(name) {
		return nil, fmt.Errorf("the team %s is outside the scope, which is %s; give one of those as team", name, someOf(ts.opts.scope))
	}
	if other := sameButForCase(dir, name); other != "" {
		return nil, fmt.Errorf("the team %s differs only in case from the team %s, and this system cannot keep the two apart; use that name, or another", name, other)
	}
	return &store{name: name, dir: filepath.Join(dir, name), self: self, readOnly: ts.opts.readOnly, tell: ts.tell}, nil
}

// sameButForCase returns the entry of dir that macOS would take for name, if that is another.
func sameButForCase(dir, name string) (other string) {
	if !macLimits {
		return ""
	}
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if e.Name() == name {
			return ""
		}
		if strings.EqualFold(e.Name(), name) {
			other = e.Name()
		}
	}
	return other
}

func (ts teams) seesTeam(name string) bool {
	if ts.tmux.inScope("", name) {
		return true
	}
	sessions, _ := ts.tmux.sessions() // the scope may give its ID
	return slices.ContainsFunc(sessions, func(s session) bool { return s.Name == name })
}

// defaultTeam is the project's, unless the scope hides that and names another.
func (ts teams) defaultTeam() string {
	if at := slices.IndexFunc(ts.opts.scope, isName); at >= 0 && !ts.seesTeam(ts.projectTeam) {
		return ts.opts.scope[at]
	}
	return ts.projectTeam
}

// names lists the teams that can be seen.
func (ts teams) names() (names []string, err error) {
	if own, _ := ts.identity(); own != "" {
		return []string{own}, nil
	}
	dir, err := ts.dir()
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the state: %w; check --state", err)
	}
	for _, e := range entries {
		if !e.Type().IsRegular() && isName(e.Name()) && ts.seesTeam(e.Name()) {
			names = append(names, e.Name())
		}
	}
	return names, nil
}

// openAll opens the teams that can be seen.
func (ts teams) openAll() (stores []*store, err error) {
	names, err := ts.names()
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		s, err := ts.open(name)
		if err != nil {
			return nil, err
		}
		stores = append(stores, s)
	}
	return stores, nil
}

// A rosterEntry is an agent as a reply shows it, with what it was made from.
type rosterEntry struct {
	agent
	store  *store
	record *agentRecord
}

// list describes a team's agents, or those named, from the state alone.
func (s *store) list(ctx context.Context, withPending bool, names ...string) (all []rosterEntry, err error) {
	err = s.view(ctx, func(t *team) error {
		records := slices.DeleteFunc(slices.Clone(t.agents), func(g *agentRecord) bool { return names != nil && !slices.Contains(names, g.Name) })
		pending := map[string]int{}
		if withPending {
			for _, k := range t.queue() {
				pending[k.Agent]++
			}
		}
		for i, g := range t.describe(records...) {
			g.Pending = pending[g.Name]
			all = append(all, rosterEntry{g, s, records[i]})
		}
		return nil
	})
	return all, err
}

// listAll is list for every team that can be seen.
func (ts teams) listAll(ctx context.Context) (all []rosterEntry, err error) {
	stores, err := ts.openAll()
	if err != nil {
		return nil, err
	}
	for _, s := range stores {
		members, err := s.list(ctx, false)
		if err != nil {
			return nil, err
		}
		all = append(all, members...)
	}
	return all, nil
}

// locate fills in the panes of some agents. One that the person is looking at has been read.
// It reports whether each live agent of this tmux server has a live pane.
func (ts teams) locate(ctx context.Context, all []rosterEntry) (consistent bool, err error) {
	if len(all) == 0 {
		return true, nil
	}
	panes, _, err := ts.tmux.runnerPanes()
	consistent = true
	for i := range all {
		g := &all[i]
		p, found := panes[g.record.Run]
		g.PaneID = p.id
		if g.Unread && p.watched {
			g.Unread = false
			g.store.markAgentRead(ctx, g.Name)
		}
		// One that is starting is about to have a pane, or has lost it like any other.
		runsHere := g.Status != agentDead && g.record.Socket == ts.socket()
		if runsHere && (!found || p.dead) {
			consistent = false
		}
	}
	return consistent, err
}

func (ts teams) socket() string { return strings.Join(ts.tmux.socket, " ") }

// deathLag is how long a runner whose pane has closed may take to record its death.
// After that its agent is listed as alive, with no pane.
const deathLag = time.Second

// roster describes a team's agents, or those named, with their panes.
func (ts teams) roster(ctx context.Context, s *store, names ...string) ([]rosterEntry, error) {
	return ts.settledRoster(ctx, s, deathLag, names)
}

// awaitDying lets agents whose panes have closed record their deaths, so that a restart does not pass them over.
func (ts teams) awaitDying(ctx context.Context, s *store) error {
	_, err := ts.settledRoster(ctx, s, exitPatience, nil)
	return err
}

func (ts teams) settledRoster(ctx context.Context, s *store, limit time.Duration, names []string) (all []rosterEntry, err error) {
	_, err = poll(ctx, limit, func() (consistent bool, err error) {
		if all, err = s.list(ctx, true, names...); err != nil {
			return false, err
		}
		return ts.locate(ctx, all)
	})
	return all, err
}

// paneOfAgent makes NAME or TEAM/NAME a target. A bare name is looked for in the
// default team, and then in the others. It returns "" if there is no such agent, or
// its team cannot be read: the target may be no agent's name at all.
func (ts teams) paneOfAgent(target string) (string, error) {
	team, name, qualified := strings.Cut(target, "/")
	if !qualified {
		team, name = "", target
	}
	if !isName(name) {
		return "", nil
	}
	ctx := context.Background()
	var found []rosterEntry
	if s, err := ts.open(team); err == nil {
		found, _ = s.list(ctx, false, name)
	}
	if found == nil && !qualified {
		stores, _ := ts.openAll()
		for _, s := range stores {
			more, _ := s.list(ctx, false, name)
			found = append(found, more...)
		}
	}
	if _, err := ts.locate(ctx, found); err != nil || found == nil {
		return "", err
	}
	var paneIDs, names []string
	for _, g := range found {
		if g.PaneID != "" {
			paneIDs, names = append(paneIDs, g.PaneID), append(names, g.Team+"/"+g.Name)
		}
	}
	switch len(paneIDs) {
	case 0:
		return "", notFound(fmt.Sprintf("the agent %s is %s, and has no pane on this tmux server; restart-agent starts it here", name, found[0].Status))
	case 1:
		return paneIDs[0], nil
	}
	return "", fmt.Errorf("the target %s is ambiguous; use one of %s", quoted(target), someOf(names))
}
