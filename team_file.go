package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// This file has the team file: what save-state writes, or a person does, and what
// load-state reads. A person's file needs only the agents' names. A saved one
// also has their conversations, the tasks, and enough about the project to know
// when it is being loaded in another clone.

const savedFormat = "tmux-mcp-team"

// A savedTeam is a team file.
type savedTeam struct {
	Format  string        `json:"format"` // empty in a file that a person wrote
	Version int           `json:"version"`
	Team    string        `json:"team,omitzero"` // unless it was the project's own
	Project savedProject  `json:"project,omitzero"`
	Agents  []newAgent    `json:"agents"`
	Tasks   []*taskRecord `json:"tasks"`
}

// A newAgent is an agent as create-agent or a team file asks for it.
type newAgent struct {
	agentSpec
	Prompt string `json:"prompt,omitzero"` // its first task
	Team   string `json:"team,omitzero"`
	Killed bool   `json:"killed,omitzero"` // it was saved so, and is not to be started
}

// A savedProject is the git repository in which a team was saved.
type savedProject struct {
	Directory   string `json:"directory"`
	FirstCommit string `json:"firstCommit,omitzero"`
	File        string `json:"file,omitzero"` // where the file was within it, if it was
}

func (f *savedTeam) version() int { return cmp.Or(f.Version, stateVersion) }

func (f *savedTeam) check() error {
	if f.Format != savedFormat && f.Format != "" {
		return fmt.Errorf(`its "format" is not %q`, savedFormat)
	}
	if f.Format == "" && len(f.Agents) == 0 {
		return fmt.Errorf(`it has no "agents", and its "format" is not %q`, savedFormat)
	}
	if err := f.checkAgents(); err != nil {
		return err
	}
	ids := map[string]bool{}
	for _, k := range f.Tasks {
		if k == nil || ids[k.ID] {
			return errors.New("a task is null, or comes twice")
		}
		if err := k.check(); err != nil {
			return err
		}
		ids[k.ID] = true
	}
	return nil
}

// checkAgents also fills in what each agent leaves to the defaults, but for its directory.
func (f *savedTeam) checkAgents() error {
	// The first release saved no kinds.
	firstRelease := f.Format != "" && !slices.ContainsFunc(f.Agents, func(g newAgent) bool { return g.Kind != "" || g.Command == "" })
	var records []*agentRecord
	for i := range f.Agents {
		g := &f.Agents[i]
		if g.Name == "" {
			return fmt.Errorf(`agent number %d has no "name"`, i+1)
		}
		f.Team = cmp.Or(f.Team, g.Team)
		if g.Team != "" && g.Team != f.Team {
			return fmt.Errorf("it names the teams %s and %s, and a file is for one", quoted(f.Team), quoted(g.Team))
		}
		if firstRelease {
			g.upgrade()
		}
		if err := g.chooseProgram(); err != nil {
			return fmt.Errorf("the agent %s: %v", quoted(g.Name), err)
		}
		for _, topic := range g.Topics {
			if err := checkTopic(topic); err != nil {
				return err
			}
		}
		record := &agentRecord{agentSpec: g.agentSpec, condition: condition{Status: agentDead}}
		record.Directory = cmp.Or(g.Directory, ".")
		records = append(records, record)
	}
	return checkAgents(records)
}

// export copies the team, or one agent with its tasks and those that they come after.
func (t *team) export(only string) (savedTeam, error) {
	file := savedTeam{Format: savedFormat, Version: stateVersion, Agents: []newAgent{}, Tasks: []*taskRecord{}}
	for _, g := range t.agents {
		if only == "" || g.Name == only {
			// One that is saved by name is wanted, even if it was killed.
			file.Agents = append(file.Agents, newAgent{agentSpec: g.agentSpec, Killed: g.Killed && only == ""})
		}
	}
	needed := map[string]bool{}
	for _, id := range slices.Backward(t.ids(taskStages...)) {
		k := t.task(id)
		if !t.canSee(k) || only != "" && k.Agent != only && !needed[id] {
			continue
		}
		file.Tasks = append(file.Tasks, k)
		for _, id := range k.After {
			needed[id] = needed[id] || !k.finished()
		}
	}
	slices.Reverse(file.Tasks)
	if _, err := t.agent(only); only != "" && err != nil {
		return file, err
	}
	if len(file.Agents)+len(file.Tasks) == 0 { // it could replace a file that has some
		return file, fmt.Errorf("the team %s has no agents or tasks to save; list-agents shows other teams", t.name)
	}
	return file, nil
}

// write replaces nothing but an earlier save.
func (f savedTeam) write(path string) error {
	path = resolveExisting(path)
	if !isReplaceable(path) {
		return fmt.Errorf("%s already exists and is not a file from this version's save-state, so it was left alone; give another path", clipTo(path, 200))
	}
	temp := filepath.Join(filepath.Dir(path), ".tmux-mcp-"+randomID(8))
	if err := writeFiles(temp, []newFile{{path, f}}); err != nil {
		return fmt.Errorf("cannot write %s: %w; give a path in a directory that exists and has room", clipTo(path, 200), bareError(err))
	}
	flushDrive(path)
	return nil
}

// isReplaceable reports whether path is free, or holds an empty file or an earlier save.
func isReplaceable(path string) bool {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() {
		return errors.Is(err, fs.ErrNotExist)
	}
	if info.Size() == 0 { // as mktemp leaves it
		return true
	}
	var old struct {
		Format  string `json:"format"`
		Version int    `json:"version"`
	}
	data, _ := os.ReadFile(path)
	err = json.Unmarshal(bytes.TrimPrefix(data, []byte(byteOrderMark)), &old)
	return err == nil && old.Format == savedFormat && old.Version <= stateVersion
}

// describeProject finds the repository in which the file's agents work, for a file that is
// about to be saved at path. Of several, it is the project here, or else the first.
func (f savedTeam) describeProject(ctx context.Context, here, path string) savedProject {
	var root string
	for _, g := range f.Agents {
		around := checkoutAround(resolveExisting(g.origin()))
		if around != "" && repositoryOf(around) == repositoryOf(here) {
			root = here
		}
		root = cmp.Or(root, around)
	}
	if root == "" {
		return savedProject{}
	}
	inside, _ := within(root, resolveExisting(path))
	return savedProject{root, firstCommit(ctx, root), inside}
}

// origin returns the directory that the agent was asked to work in.
func (g *agentSpec) origin() string {
	if g.Checkout != nil {
		return g.Checkout.Origin
	}
	return g.Directory
}

// readSavedTeam returns a team file with its directories made absolute. here is
// the root of the project in which it is being loaded.
func readSavedTeam(ctx context.Context, path, here string) (file savedTeam, err error) {
	if path, err = absPath(path); err != nil {
		return file, err
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return file, fmt.Errorf("cannot read %s: %w; give a team file, such as save-state writes", clipTo(path, 200), cmp.Or(bareError(err), errors.New("not a regular file")))
	}
	if err := readState(path, &file); err != nil {
		return file, err
	}
	dir := resolveExisting(filepath.Dir(path))
	clone := file.Project.cloneAt(ctx, here, filepath.Join(dir, filepath.Base(path)))
	for i := range file.Agents {
		g := &file.Agents[i]
		if g.Directory, err = directoryFrom(dir, g.Directory); err != nil {
			return file, err
		}
		if clone != "" {
			g.moveTo(clone, file.Project.Directory)
		}
	}
	return file, nil
}

// directoryFrom resolves an agent's directory as a file in dir gives it. The default
// is the root of the repository that holds the file, or else the working directory.
func directoryFrom(dir, given string) (string, error) {
	fromHome := given == "~" || strings.HasPrefix(given, "~/")
	if given == "" {
		return directory(checkoutAround(dir))
	}
	if !fromHome && !filepath.IsAbs(given) {
		given = filepath.Join(dir, given)
	}
	return absPath(given)
}

// cloneAt returns the other clone of the project in which the file at path is being
// loaded, or "" if there is none. That is the project here, or else the file's.
func (p savedProject) cloneAt(ctx context.Context, here, path string) string {
	if p.Directory == "" {
		return ""
	}
	for _, root := range []string{here, checkoutAround(filepath.Dir(path))} {
		if !isCheckout(root) {
			continue
		}
		if repositoryOf(root) == repositoryOf(p.Directory) {
			return ""
		}
		samePlace := p.File != "" && path == filepath.Join(root, p.File) // a shallow clone lacks the first commit
		if samePlace || hasCommit(ctx, root, p.FirstCommit) {
			return root
		}
	}
	return ""
}

// moveTo has an agent that was saved in the project at from start afresh in its clone.
func (g *agentSpec) moveTo(clone, from string) {
	g.Directory = g.origin()
	dir := resolveExisting(g.Directory)
	if root := checkoutAround(dir); root != "" && repositoryOf(root) == repositoryOf(from) {
		from = root // it may be another worktree of the project
	}
	if inside, ok := within(from, dir); ok {
		g.Directory = filepath.Join(clone, inside)
	}
	g.Conversation, g.Checkout = conversationRef{}, nil
}

// absorbTasks adds a file's tasks. What the team knows of a task is newer than the
// file, so none is delivered twice.
func (t *team) absorbTasks(saved []*taskRecord) {
	for _, record := range saved {
		k := *record
		g := t.member(k.Agent)
		forLiveAgent := g != nil && g.live() && !k.finished()
		if forLiveAgent || t.task(k.ID) != nil {
			continue
		}
		if k.Status == taskProcessing {
			k.Status = taskPending // no agent of this team has run it
			t.finish(&k, ending{status: taskFailed, problem: "it was running when the team was saved"})
		}
		t.put(&k)
	}
}
