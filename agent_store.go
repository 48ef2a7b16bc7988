package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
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
