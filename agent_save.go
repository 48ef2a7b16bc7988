package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

const savedFormat = "tmux-mcp-team"

// A savedTeam is the file that save-state writes.
type savedTeam struct {
	Format  string        `json:"format"`
	Version int           `json:"version"`
	Team    string        `json:"team,omitzero"` // unless it was the project's own
	Agents  []agentSpec   `json:"agents"`
	Tasks   []*taskRecord `json:"tasks"`
}

func (f *savedTeam) check() error {
	if f.Format != savedFormat {
		return fmt.Errorf(`its "format" is not %q`, savedFormat)
	}
	var agents []*agentRecord
	for _, spec := range f.Agents {
		agents = append(agents, &agentRecord{agentSpec: spec, condition: condition{Status: agentDead}})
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
	return checkAgents(agents)
}

// export copies the team, or one agent with its tasks and those that they come after.
func (t *team) export(only string) (savedTeam, error) {
	file := savedTeam{Format: savedFormat, Version: stateVersion, Agents: []agentSpec{}, Tasks: []*taskRecord{}}
	for _, g := range t.agents {
		if only == "" || g.Name == only {
			file.Agents = append(file.Agents, g.agentSpec)
		}
	}
	needed := map[string]bool{}
	for _, id := range slices.Backward(t.ids(taskStages...)) {
		k := t.task(id)
		if k == nil || only != "" && k.Agent != only && !needed[id] {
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
	if real, err := filepath.EvalSymlinks(path); err == nil {
		path = real
	}
	if info, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) && (err != nil || !info.Mode().IsRegular() || !isEarlierSave(path)) {
		return fmt.Errorf("%s already exists and is not a file from this version's save-state, so it was left alone; give another path", clipTo(path, 200))
	}
	if err := writeFiles(filepath.Join(filepath.Dir(path), ".tmux-mcp-"+randomID(8)), []newFile{{path, f}}); err != nil {
		return fmt.Errorf("cannot write %s: %w; give a path in a directory that exists and has room", clipTo(path, 200), bareError(err))
	}
	return nil
}

func isEarlierSave(path string) bool {
	var old struct {
		Format  string `json:"format"`
		Version int    `json:"version"`
	}
	data, err := os.ReadFile(path)
	if err == nil && len(data) == 0 { // as mktemp leaves it
		return true
	}
	err = json.Unmarshal(bytes.TrimPrefix(data, []byte(byteOrderMark)), &old)
	return err == nil && old.Format == savedFormat && old.Version <= stateVersion
}

func readSavedTeam(path string) (file savedTeam, err error) {
	if path, err = absPath(path); err != nil {
		return file, err
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return file, fmt.Errorf("cannot read %s: %w; give a file that save-state wrote", clipTo(path, 200), cmp.Or(bareError(err), errors.New("not a regular file")))
	}
	if err := readState(path, &file); err != nil {
		return file, err
	}
	for i, g := range file.Agents { // a person may have written ~ or a relative path
		file.Agents[i].Directory, _ = absPath(g.Directory)
	}
	return file, nil
}

// absorb adds a file's tasks, and returns its agents that are to be started. What
// the team knows of a task is newer than the file, so none is delivered twice.
func (t *team) absorb(file savedTeam) (specs []agentSpec) {
	isLive := func(name string) bool { return t.member(name) != nil && t.member(name).live() }
	for _, saved := range file.Tasks {
		k := *saved
		if t.task(k.ID) != nil || isLive(k.Agent) && !k.finished() {
			continue
		}
		if t.put(&k); k.Status == taskProcessing {
			t.finish(&k, ending{status: taskFailed, problem: "it was running when the team was saved"})
		}
	}
	for _, spec := range file.Agents {
		if old := t.member(spec.Name); old != nil { // it may have been saved before its first prompt
			spec.Conversation = cmp.Or(spec.Conversation, old.Conversation)
		}
		if !isLive(spec.Name) {
			specs = append(specs, spec)
		}
	}
	return specs
}
