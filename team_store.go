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
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"
)

// stateVersion is the version of every file that docs/agents.md describes.
const stateVersion = 1

const lockTimeout = 30 * time.Second

// A task is a file in the directory of its stage, so no work on the queue reads
// the history. It moves by being written to the next and only then removed: after
// a crash it may be in two, and the later one counts.
var taskStages = []string{"finished", "processing", "pending"}

func stageOf(status string) string {
	if status == taskPending || status == taskProcessing {
		return status
	}
	return "finished"
}

// A store is one team's directory. It is for one goroutine.
type store struct {
	name, dir string
	self      string // the agent that is calling, if any
	readOnly  bool
	queued    map[string]*taskRecord // pending tasks already read, without their prompts
}

func (s *store) path(parts ...string) string { return filepath.Join(s.dir, filepath.Join(parts...)) }

// A teamFile is team.json.
type teamFile struct {
	Version int            `json:"version"`
	Agents  []*agentRecord `json:"agents"`
}

// A taskFile is STAGE/ID.json.
type taskFile struct {
	Version int `json:"version"`
	taskRecord
}

// A team is a store's contents while its lock is held.
type team struct {
	*store
	agents        []*agentRecord
	agentsChanged bool
	seen          map[string]*taskRecord
	unsaved       map[string]*taskRecord
	endedRuns     []string
	held          bool // false in a trial, which is not saved
	silent        bool // no supervisor is to be told
	lastID        int64
	err           error // the first failure to read, which undoes everything
}

// An access is update, view or survey.
type access func(context.Context, func(*team) error) error

// update changes the team, and returns once the change is on disk. If change
// fails, or the disk is full, nothing is changed. change may be called twice.
func (s *store) update(ctx context.Context, change func(*team) error) error {
	if _, err := os.Stat(s.dir); errors.Is(err, fs.ErrNotExist) {
		trial := s.blank() // so that a refusal leaves no directory behind
		if err := change(trial); err != nil || !trial.agentsChanged && len(trial.unsaved) == 0 {
			return err
		}
		if err := s.create(); err != nil {
			return s.saveError(err)
		}
	}
	return s.locked(ctx, func(t *team) error {
		if err := change(t); err != nil || t.err != nil {
			return cmp.Or(t.err, err)
		}
		return t.commit()
	})
}

// view reads the team. What it comes upon or changes, such as a death, is saved if that can be.
func (s *store) view(ctx context.Context, look func(*team) error) error {
	if _, err := os.Stat(s.dir); errors.Is(err, fs.ErrNotExist) {
		return look(s.blank())
	}
	return s.locked(ctx, func(t *team) error {
		if err := look(t); err != nil || t.err != nil {
			return cmp.Or(t.err, err)
		}
		if s.readOnly || t.commit() != nil {
			s.queued = nil
		}
		return nil
	})
}

// survey is view for a look that may read the whole history. Finished tasks stay
// as they are, so a first look reads them without keeping the runners from the lock.
func (s *store) survey(ctx context.Context, look func(*team) error) error {
	ahead := s.blank()
	look(ahead)
	return s.view(ctx, func(t *team) error {
		for id, k := range ahead.seen {
			if k != nil && k.finished() && ahead.unsaved[id] == nil && t.seen[id] == nil {
				t.seen[id] = k
			}
		}
		return look(t)
	})
}

func (s *store) blank() *team {
	return &team{store: s, seen: map[string]*taskRecord{}, unsaved: map[string]*taskRecord{}}
}

func (s *store) create() error {
	for _, dir := range append([]string{"runs"}, taskStages...) {
		if err := os.MkdirAll(s.path(dir), 0o700); err != nil {
			return err
		}
	}
	syncPath(filepath.Dir(s.dir))
	return nil
}

func (s *store) locked(ctx context.Context, work func(*team) error) error {
	f, err := os.OpenFile(s.path("lock"), os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return fmt.Errorf("cannot open the state: %w; check --state", err)
	}
	if err := takeLock(ctx, f); err != nil {
		return err
	}
	defer unlock(f)
	var file teamFile
	if err := readState(s.path("team.json"), &file); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	t := s.blank()
	t.agents, t.held = file.Agents, true
	for _, g := range t.agents {
		g.upgrade()
	}
	t.noticeDeaths()
	return work(t)
}

// takeLock locks f, or closes it.
func takeLock(ctx context.Context, f *os.File) error {
	if syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
		return nil
	}
	taken := make(chan error, 1)
	go func() { taken <- syscall.Flock(int(f.Fd()), syscall.LOCK_EX) }()
	var err error
	select {
	case err := <-taken:
		if err != nil {
			f.Close()
		}
		return os.NewSyscallError("flock", err)
	case <-ctx.Done():
		err = ctx.Err()
	case <-time.After(lockTimeout):
		err = fmt.Errorf("another process has held %s for 30 s; resume or end it", f.Name())
	}
	go func() { <-taken; unlock(f) }()
	return err
}

// unlock does not leave it to Close, because a child that is just being started shares the lock.
func unlock(f *os.File) {
	syscall.Flock(int(f.Fd()), syscall.LOCK_UN)
	f.Close()
}

// holdRun marks a run of an agent as alive until the file is closed or this process ends.
func (s *store) holdRun(run string) (*os.File, error) {
	os.MkdirAll(s.path("runs"), 0o700)
	f, err := os.OpenFile(s.path("runs", run), os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, s.saveError(err)
	}
	return f, syscall.Flock(int(f.Fd()), syscall.LOCK_SH)
}

// running reports whether any process holds a run. Unlike a process or pane ID, a lock is never reused.
func (t *team) running(run string) bool {
	if run == "" {
		return false
	}
	f, err := os.Open(t.path("runs", run))
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	defer unlock(f)
	return syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil
}

// ids lists the tasks in some stages, oldest first.
func (t *team) ids(stages ...string) (ids []string) {
	for _, stage := range stages {
		var names []string
		dir, err := os.Open(t.path(stage))
		if err == nil {
			names, err = dir.Readdirnames(0)
			dir.Close()
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			t.err = cmp.Or(t.err, err)
		}
		for _, name := range names {
			if id, ok := strings.CutSuffix(name, ".json"); ok && isName(id) { // editors leave other files
				ids = append(ids, id)
			}
		}
	}
	for id, k := range t.unsaved {
		if slices.Contains(stages, stageOf(k.Status)) {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, compareIDs)
	return slices.Compact(ids)
}

func compareIDs(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }

// read returns a task from its file, or nil.
func (t *team) read(id string) *taskRecord {
	for _, stage := range taskStages {
		var file taskFile
		path := t.path(stage, id+".json")
		err := readState(path, &file)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil && file.ID != id {
			err = fmt.Errorf("%s holds the task %s; give the file that name, or move it away", path, file.ID)
		}
		if err != nil {
			t.err = cmp.Or(t.err, err)
			return nil
		}
		if stageOf(file.Status) != stage { // someone has edited it
			t.put(&file.taskRecord)
		}
		return &file.taskRecord
	}
	return nil
}

// put has a task saved.
func (t *team) put(k *taskRecord) {
	t.seen[k.ID], t.unsaved[k.ID] = k, k
	delete(t.queued, k.ID)
}

func (t *team) commit() error {
	var files []newFile
	for id, k := range t.unsaved {
		files = append(files, newFile{t.path(stageOf(k.Status), id+".json"), taskFile{stateVersion, *k}})
	}
	// A task must not be there before those that it comes after.
	slices.SortFunc(files, func(a, b newFile) int { return compareIDs(filepath.Base(a.path), filepath.Base(b.path)) })
	if t.agentsChanged {
		files = append(files, newFile{t.path("team.json"), teamFile{stateVersion, t.agents}})
	}
	if files == nil {
		return nil
	}
	err := writeFiles(t.path(".new"), files)
	if errors.Is(err, fs.ErrNotExist) && t.create() == nil { // people clear the history by removing its directory
		err = writeFiles(t.path(".new"), files)
	}
	if err != nil {
		return t.saveError(err)
	}
	for id, k := range t.unsaved {
		for _, stage := range taskStages {
			if stage != stageOf(k.Status) {
				syscall.Unlink(t.path(stage, id+".json"))
			}
		}
	}
	t.announce()
	return nil
}

// announce wakes the runners that a change concerns, which watch their runs, and
// all who wait, which watch the lock.
func (t *team) announce() {
	for _, g := range t.liveAgents(everyAgent) {
		for _, k := range t.unsaved {
			if k.suits(g) && k.Status != taskProcessing {
				ring(t.path("runs", g.Run))
				break
			}
		}
	}
	for _, run := range t.endedRuns {
		ring(t.path("runs", run))
		syscall.Unlink(t.path("runs", run))
	}
	ring(t.path("lock"))
}

// ring makes an event for watchWrites, with no need for room on the disk.
func ring(path string) {
	if f, err := os.OpenFile(path, os.O_WRONLY, 0); err == nil {
		f.Close()
	}
}

func (s *store) saveError(err error) error {
	return fmt.Errorf("cannot save the state in %s, so nothing was changed: %w; free some space there, or check --state", s.dir, bareError(err))
}

// bareError drops the name of a temporary file from an error.
func bareError(err error) error { return cmp.Or(errors.Unwrap(err), err) }

type newFile struct {
	path    string
	content any
}

// writeFiles replaces files atomically and durably. All are written, under names
// that begin with temp, before the first is moved into place, so a full disk changes none.
func writeFiles(temp string, files []newFile) (err error) {
	bulk := len(files) > 200 && runtime.GOOS == "linux" // one sync of everything is quicker, and there it waits
	defer func() {
		for i := 0; err != nil && i < len(files); i++ {
			os.Remove(fmt.Sprint(temp, i))
		}
	}()
	for i, file := range files {
		var text bytes.Buffer
		json.Indent(&text, compactJSON(file.content), "", "  ")
		err := os.WriteFile(fmt.Sprint(temp, i), append(text.Bytes(), '\n'), 0o600)
		if err == nil && !bulk {
			err = syncPath(fmt.Sprint(temp, i))
		}
		if err != nil {
			return err
		}
	}
	if bulk {
		syscall.Sync()
	}
	dirs := map[string]bool{}
	for i, file := range files {
		if err := os.Rename(fmt.Sprint(temp, i), file.path); err != nil {
			return err
		}
		dirs[filepath.Dir(file.path)] = true
	}
	for dir := range dirs {
		syncPath(dir) // not every file system can
	}
	return nil
}

func syncPath(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}

// A stateFile is the contents of a file, which can say what is wrong with them.
type stateFile interface{ check() error }

func (f *teamFile) check() error { return checkAgents(f.Agents) }

func readState(path string, into stateFile) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := parseState(data, into); err != nil {
		return fmt.Errorf("cannot use %s: %w. The file was left as it is", path, err)
	}
	return nil
}

const byteOrderMark = "\xef\xbb\xbf"

// parseState is strict, because what it passed over would be lost at the next save.
func parseState(data []byte, into stateFile) error {
	data = bytes.TrimPrefix(data, []byte(byteOrderMark))
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return errors.New("it is damaged, or its encoding is not UTF-8; save it as UTF-8, or move it away")
	}
	var header struct {
		Version *int `json:"version"`
	}
	err := json.Unmarshal(data, &header)
	switch {
	case err != nil:
	case header.Version == nil || *header.Version < 1:
		return errors.New(`it has no "version", so it is damaged or not from tmux-mcp; repair it, or move it away`)
	case *header.Version > stateVersion:
		return fmt.Errorf("it has version %d, which is newer than this tmux-mcp reads (%d); upgrade tmux-mcp", *header.Version, stateVersion)
	default:
		d := json.NewDecoder(bytes.NewReader(data))
		d.DisallowUnknownFields()
		if err = d.Decode(into); err == nil {
			err = into.check()
		}
	}
	if err == nil {
		return nil
	}
	what := strings.TrimPrefix(err.Error(), "json: ")
	if bad := new(json.SyntaxError); errors.As(err, &bad) {
		what = fmt.Sprintf("not valid JSON at line %d: %s", 1+bytes.Count(data[:bad.Offset], []byte("\n")), what)
	} else if bad := new(json.UnmarshalTypeError); errors.As(err, &bad) {
		what = fmt.Sprintf("%s cannot be a JSON %s", cmp.Or(strings.Replace(bad.Field, ".task.", ".", 1), "the whole"), bad.Value)
	} else if bad := new(time.ParseError); errors.As(err, &bad) {
		what = quoted(bad.Value) + " is not a time like 2026-01-02T15:04:05Z"
	}
	return fmt.Errorf("it is damaged (%s); repair it, or move it away", clipTo(what, 300))
}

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
