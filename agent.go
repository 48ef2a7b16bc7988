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
			Topics: append([]string{}, g.Topics...), Pending: pending[g.Name],
			Kind: g.Kind, Directory: g.Directory, Since: g.Since, Tokens: g.Tokens, Question: g.Question, Killed: g.Killed}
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

// A commandWords is an agent's command, taken apart as far as we need.
type commandWords struct {
	words  []string // the program and its arguments
	simple bool     // it is one command, which can replace its shell
}

var assignment = lazyRegexp(`^\w+=`)

func splitCommand(command string) commandWords {
	commands := simpleCommands(command, posix)
	if len(commands) == 0 {
		return commandWords{}
	}
	words := commands[len(commands)-1]
	for len(words) > 1 && (words[0] == "env" || words[0] == "exec" || assignment().MatchString(words[0])) {
		words = words[1:]
	}
	return commandWords{words, len(commands) == 1 && commands[0][0] != "exec" && !strings.ContainsAny(strings.TrimSpace(command)[:1], "({$`#")}
}

// start starts those that choose returns, and waits until none is still starting.
func (ts teams) start(ctx context.Context, s *store, choose func(*team) ([]agentSpec, error)) error {
	var started []agentRecord
	var oldRuns []string
	holds := map[string]*os.File{} // each run counts as alive from before its runner is
	defer func() {
		for _, f := range holds {
			f.Close()
		}
	}()
	err := s.update(ctx, func(t *team) error {
		specs, err := choose(t)
		started = nil
		for i := 0; err == nil && i < len(specs); i++ {
			if old := t.member(specs[i].Name); old != nil {
				oldRuns = append(oldRuns, old.Run)
			}
			var g *agentRecord
			if g, err = t.enrol(specs[i], strings.Join(ts.tmux.socket, " ")); err == nil {
				started = append(started, *g)
			}
		}
		for i := 0; err == nil && t.held && i < len(started); i++ {
			holds[started[i].Run], err = s.holdRun(started[i].Run)
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, g := range started {
		if problem := ts.startRunner(s, g); problem != nil {
			err = cmp.Or(err, s.update(context.Background(), func(t *team) error {
				if now := t.member(g.Name); now != nil && now.Run == g.Run && now.live() {
					t.markDead(now, "it could not start: "+problem.Error())
				}
				return nil
			}))
		}
		holds[g.Run].Close()
	}
	ts.clearAway(oldRuns)
	if err != nil {
		return err
	}
	_, err = s.watch(ctx, 2*startPatience, func(t *team) (bool, error) {
		return !slices.ContainsFunc(started, func(g agentRecord) bool {
			now := t.member(g.Name)
			return now != nil && now.Status == agentStarting
		}), nil
	})
	return err
}

// clearAway kills the dead panes of runs that are over. A runner outlasts its
// agent by a moment, and one that stays is that of a copy of this state.
func (ts teams) clearAway(runs []string) {
	if len(runs) == 0 {
		return
	}
	poll(context.Background(), 3*time.Second, func() (done bool, err error) {
		panes, err := ts.runnerPanes()
		runs = slices.DeleteFunc(runs, func(run string) bool {
			p, ok := panes[run]
			if p.dead {
				ts.tmux.run(cmd{"kill-pane", "-t", p.id})
			}
			return !ok || p.dead
		})
		return len(runs) == 0, err
	})
}

// startRunner returns once the agent's runner holds its run.
func (ts teams) startRunner(s *store, g agentRecord) error {
	if err := g.checkStart(); err != nil {
		return err
	}
	opts := *ts.opts
	opts.state = filepath.Dir(filepath.Dir(s.dir))
	self, err := lastingExecutable(opts.state)
	if err != nil {
		return err
	}
	dir, err := ts.tmux.dir.path()
	if err != nil {
		return err
	}
	// A pane has the tmux server's environment, not ours. Secrets must be in no
	// argument and not in the state, so they go by a file that the runner removes.
	handover := filepath.Join(dir, g.Run)
	defer os.Remove(handover)
	if err := os.WriteFile(handover, []byte(strings.Join(claudeEnv(), "\x00")), 0o600); err != nil {
		return err
	}
	argv := slices.Concat([]string{self}, opts.args(), []string{"--as-agent", s.name + "/" + g.Name, "agent-process", "run", g.Run, handover})
	p, err := ts.spawnAgent(s.name, g, argv)
	if err != nil {
		return err
	}
	taken, _ := poll(context.Background(), startPatience, func() (bool, error) {
		_, err := os.Stat(handover)
		return err != nil || !alive(p.pid), nil
	})
	if !taken {
		return errors.New("its runner did not start in time")
	}
	return nil
}

// spawnAgent puts an agent in a new window, or beside those in the window that it names.
func (ts teams) spawnAgent(session string, g agentRecord, argv []string) (pane, error) {
	if g.Window != "" {
		panes, _ := ts.tmux.panes("-s", "-t", "="+session+":")
		if at := slices.IndexFunc(panes, func(p pane) bool { return storedAs(p.windowName, g.Window) }); at >= 0 {
			roomiest := slices.MaxFunc(slices.DeleteFunc(slices.Clone(panes), func(p pane) bool { return p.WindowID != panes[at].WindowID }),
				func(a, b pane) int { return a.Width*a.Height - b.Width*b.Height })
			side := map[bool]string{true: "-h", false: "-v"}[roomiest.Width > 3*roomiest.Height]
			defer ts.tmux.keepZoom(roomiest)
			if p, err := ts.tmux.spawn(cmd{"split-window", "-t", roomiest.ID, side}, g.Directory, argv...); err == nil {
				return p, nil
			}
		}
	}
	return ts.tmux.spawnIn(session, cmp.Or(g.Window, g.Name), g.Directory, argv...)
}

// lastingExecutable returns this program's path. go run removes what it built, so
// that is first copied into the state.
func lastingExecutable(state string) (string, error) {
	path, lasts, err := executable()
	if err != nil || lasts {
		return path, err
	}
	program, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(program)
	kept := filepath.Join(state, "bin", fmt.Sprintf("tmux-mcp-%x", sum[:6]))
	if _, err := os.Stat(kept); err == nil {
		return kept, nil
	}
	temp := kept + "." + randomID(8)
	defer os.Remove(temp)
	if err := cmp.Or(os.MkdirAll(filepath.Dir(kept), 0o700), os.WriteFile(temp, program, 0o700), syncPath(temp)); err != nil {
		return "", err
	}
	return kept, os.Rename(temp, kept)
}
