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

// teams are those in the state, as this process may see them.
type teams struct {
	opts *options
	tmux *tmux
}

func (ts teams) dir() (string, error) {
	dir, err := absPath(cmp.Or(ts.opts.state, "~/.local/state/tmux-mcp"))
	if err != nil {
		return "", fmt.Errorf("cannot find the state: %w; give --state", err)
	}
	return filepath.Join(dir, "teams"), nil
}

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
	dir, err := ts.dir()
	if err := cmp.Or(checkNamed("team name", name), err); err != nil {
		return nil, err
	}
	if own == "" && !ts.seesTeam(name) {
		return nil, fmt.Errorf("the team %s is outside the scope, which is %s; give one of those as team", name, someOf(ts.opts.scope))
	}
	return &store{name: name, dir: filepath.Join(dir, name), self: self, readOnly: ts.opts.readOnly}, nil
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
	name := projectTeam()
	if at := slices.IndexFunc(ts.opts.scope, isName); at >= 0 && !ts.seesTeam(name) {
		return ts.opts.scope[at]
	}
	return name
}

// projectTeam names a team after the git root, or else the working directory.
func projectTeam() string {
	root, _ := projectDir()
	base := strings.Join(strings.FieldsFunc(head(filepath.Base(root), 40), notInName), "-")
	sum := sha256.Sum256([]byte(root)) // two projects may share a name
	return fmt.Sprintf("%s-%x", cmp.Or(strings.TrimLeft(base, "-"), "team"), sum[:3])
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

// A runnerPane is a pane that was started to hold a runner.
type runnerPane struct {
	id, command            string
	sessionID, sessionName string
	dead                   bool
}

func (p *runnerPane) fields() []field {
	return []field{{"pane_id", &p.id}, {"pane_start_command", &p.command}, {"session_id", &p.sessionID}, {"session_name", &p.sessionName}, {"pane_dead", &p.dead}}
}

// runnerPanes finds agents' panes by the run in their start commands. No pane ID
// is stored, so none can be taken for that of a later tmux server.
func (ts teams) runnerPanes() (map[string]runnerPane, error) {
	all, err := list[runnerPane](ts.tmux, "list-panes", "-a")
	if errors.Is(err, errLostServer) {
		err = nil
	}
	byRun := map[string]runnerPane{}
	for _, p := range all {
		if _, rest, ok := strings.Cut(p.command, " agent-process run "); ok && ts.tmux.inScope(p.sessionID, p.sessionName) {
			run, _, _ := strings.Cut(rest, " ")
			byRun[run] = p
		}
	}
	return byRun, err
}

// roster describes a team's agents, or those named.
func (ts teams) roster(ctx context.Context, s *store, names ...string) (agents []agent, err error) {
	// A runner whose pane has just closed takes a moment to say so.
	_, err = poll(ctx, time.Second, func() (settled bool, err error) {
		var records []*agentRecord
		err = s.view(ctx, func(t *team) error {
			records = slices.DeleteFunc(slices.Clone(t.agents), func(g *agentRecord) bool { return names != nil && !slices.Contains(names, g.Name) })
			agents = t.describe(records...)
			return nil
		})
		if err != nil || len(records) == 0 {
			return true, err
		}
		panes, err := ts.runnerPanes()
		settled = true
		for i, g := range records {
			p, ok := panes[g.Run]
			agents[i].PaneID = p.id
			if (!ok || p.dead) && g.live() && g.Status != agentStarting && g.Socket == strings.Join(ts.tmux.socket, " ") {
				settled = false
			}
		}
		return settled, err
	})
	return agents, err
}

// describe is roster without the panes.
func (t *team) describe(records ...*agentRecord) []agent {
	pending, busy := map[string]int{}, map[string]bool{}
	for _, k := range t.queue() {
		pending[k.Agent]++
	}
	for _, k := range t.inProgress() {
		busy[k.Agent] = true
	}
	agents := []agent{}
	for _, g := range records {
		shown := agent{Name: g.Name, Team: t.name, Role: g.Role, Metadata: g.Metadata, Status: g.Status, Detail: g.Detail,
			Topics: append([]string{}, g.Topics...), Pending: pending[g.Name]}
		if g.Metadata == nil {
			shown.Metadata = map[string]string{}
		}
		if g.Status == agentIdle && busy[g.Name] {
			shown.Status = agentBusy
		}
		agents = append(agents, shown)
	}
	return agents
}
