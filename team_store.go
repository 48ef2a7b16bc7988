package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// This file keeps a team on disk, as a directory that any number of processes
// share. All reading and changing happens under one flock, and a change is
// saved whole or not at all. docs/state.md describes the files.

// stateVersion is the version of every file.
const stateVersion = 1

// lockTimeout is how long a call waits for a lock before it gives up with an error.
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
	tell      func(*store, []news) // if set, is given the news of each change, with the lock free

	awaitingVisit sync.Mutex // held by the one goroutine of a runner that looks out for the person

	parsedText []byte         // team.json as it was last read,
	parsed     []*agentRecord // and its agents, which are never changed

	queued   map[string]*taskRecord // pending tasks already read, without their prompts
	readFrom map[string]fs.FileInfo // the files that they were read from,
	checked  time.Time              // and when those were last compared with the disk
}

func (s *store) path(parts ...string) string { return filepath.Join(s.dir, filepath.Join(parts...)) }

// A teamFile is team.json.
type teamFile struct {
	Version int            `json:"version"`
	Agents  []*agentRecord `json:"agents"`
}

func (f *teamFile) version() int { return f.Version }
func (f *teamFile) check() error { return checkAgents(f.Agents) }

// A taskFile is STAGE/ID.json.
type taskFile struct {
	Version int `json:"version"`
	taskRecord
}

func (f *taskFile) version() int { return f.Version }

// A team is a store's contents while its lock is held.
type team struct {
	*store
	agents        []*agentRecord
	agentsChanged bool
	seen          map[string]*taskRecord
	unsaved       map[string]*taskRecord
	marks         map[taskMark]bool // to be set or cleared
	results       []*taskRecord     // the tasks that agents have just completed or failed
	news          []news
	endedRuns     []string
	saved         bool // commit has written files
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
		if err := change(trial); err != nil || !trial.changed() {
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
		if s.readOnly {
			return nil
		}
		if err := t.commit(); err != nil {
			log.Printf("team %s: %v", s.name, err)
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
			finishedOnDisk := k != nil && k.finished() && ahead.unsaved[id] == nil
			if finishedOnDisk && t.seen[id] == nil {
				t.seen[id] = k
			}
		}
		return look(t)
	})
}

func (s *store) blank() *team {
	return &team{store: s, seen: map[string]*taskRecord{}, unsaved: map[string]*taskRecord{}, marks: map[taskMark]bool{}}
}

func (t *team) changed() bool { return t.agentsChanged || len(t.unsaved) > 0 }

func (s *store) create() error {
	for _, dir := range append([]string{"runs"}, taskStages...) {
		if err := os.MkdirAll(s.path(dir), 0o700); err != nil {
			return err
		}
	}
	syncPath(filepath.Dir(s.dir))
	return nil
}

// createIn makes a file in one of the team's directories, and that directory if it is missing.
func (s *store) createIn(dir, name string, flag int) (*os.File, error) {
	f, err := os.OpenFile(s.path(dir, name), flag|os.O_CREATE, 0o600)
	if errors.Is(err, fs.ErrNotExist) {
		os.MkdirAll(s.path(dir), 0o700)
		f, err = os.OpenFile(s.path(dir, name), flag|os.O_CREATE, 0o600)
	}
	return f, err
}

// locked does some work under the team's lock, and then what is too slow to do there.
func (s *store) locked(ctx context.Context, work func(*team) error) error {
	f, err := os.OpenFile(s.path("lock"), os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return fmt.Errorf("cannot open the state: %w; check --state", err)
	}
	if err := takeLock(ctx, f); err != nil {
		return err
	}
	t := s.blank()
	if err = t.load(); err == nil {
		err = work(t)
	}
	unlock(f)
	if !t.saved {
		if t.changed() {
			s.queued = nil // it may hold tasks that are not on disk
		}
		return err
	}
	if len(t.news) > 0 && s.tell != nil {
		s.tell(s, t.news)
	}
	flushDrive(s.dir)
	return err
}

// load reads the agents, once the lock is held. Runners and waits look at a team
// far more often than its agents change, so the same text is parsed only once.
func (t *team) load() error {
	path := t.path("team.json")
	text, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		t.parsedText, t.parsed = nil, nil
	case err != nil:
		return err
	case t.parsedText == nil || !bytes.Equal(text, t.parsedText):
		var file teamFile
		if err := parseFile(path, slices.Clone(text), &file); err != nil {
			return err
		}
		t.parsedText, t.parsed = text, file.Agents
	}
	t.held = true
	for _, stored := range t.parsed {
		g := stored.clone()
		g.upgrade()
		t.agents = append(t.agents, g)
	}
	t.noticeDeaths()
	return nil
}

// takeLock locks f, or closes it.
func takeLock(ctx context.Context, f *os.File) error { return lockWithin(ctx, f, lockTimeout) }

func lockWithin(ctx context.Context, f *os.File, limit time.Duration) error {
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
	case <-time.After(limit):
		err = fmt.Errorf("another process has held %s for %.0f s; resume or end it", f.Name(), limit.Seconds())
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
	f, err := s.createIn("runs", run, os.O_RDONLY)
	if err != nil {
		return nil, s.saveError(err)
	}
	return f, syscall.Flock(int(f.Fd()), syscall.LOCK_SH)
}

// running reports whether any process holds a run. Unlike a process or pane ID, a lock is never reused.
func (t *team) running(run string) bool { return run != "" && isLocked(t.path("runs", run)) }

// pauseOf names a lock beside a run's own. While it is held, the agent takes no task.
func pauseOf(run string) string { return run + ".paused" }

// pause keeps an agent from taking tasks until resume is called, or this process ends.
func (t *team) pause(g *agentRecord) (resume func(), err error) {
	run := g.Run
	if t.running(pauseOf(run)) {
		return nil, fmt.Errorf("the agent %s is being merged by another call; wait for that", g.Name)
	}
	f, err := t.holdRun(pauseOf(run))
	if err != nil {
		return nil, err
	}
	return func() {
		os.Remove(f.Name())
		unlock(f)
		ring(t.path("runs", run))
	}, nil
}

func isLocked(path string) bool {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	defer syscall.Close(fd)
	defer syscall.Flock(fd, syscall.LOCK_UN)
	return syscall.Flock(fd, syscall.LOCK_EX|syscall.LOCK_NB) != nil
}

// names lists one of the team's directories, which may be missing.
func (t *team) names(dir string) (names []string) {
	f, err := os.Open(t.path(dir))
	if err == nil {
		names, err = f.Readdirnames(0)
		f.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.err = cmp.Or(t.err, err)
	}
	return names
}

// ids lists the tasks in some stages, oldest first.
func (t *team) ids(stages ...string) (ids []string) {
	for _, stage := range stages {
		for _, name := range t.names(stage) {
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
		if stage == taskPending {
			t.noteSource(id, path)
		}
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

// noteSource remembers the file from which a pending task is about to be read.
func (s *store) noteSource(id, path string) {
	if s.readFrom == nil {
		s.readFrom, s.checked = map[string]fs.FileInfo{}, time.Now()
	}
	s.readFrom[id], _ = os.Stat(path)
}

// editPatience is how often the files of pending tasks are checked for edits. A
// check at every look would make a long queue slow, and an edit is seen this much later.
const editPatience = time.Second

// forgetEdited drops from s.queued the tasks whose files have changed since they were read.
func (s *store) forgetEdited() {
	if time.Since(s.checked) < editPatience {
		return
	}
	unchanged := map[string]fs.FileInfo{}
	for id := range s.queued {
		was := s.readFrom[id]
		now, _ := os.Stat(s.path(taskPending, id+".json"))
		if os.SameFile(was, now) && was.ModTime().Equal(now.ModTime()) && was.Size() == now.Size() {
			unchanged[id] = was
		} else {
			delete(s.queued, id)
		}
	}
	s.readFrom, s.checked = unchanged, time.Now()
}

// put has a task saved.
func (t *team) put(k *taskRecord) {
	t.seen[k.ID], t.unsaved[k.ID] = k, k
	delete(t.queued, k.ID)
}

// commit saves what has changed.
func (t *team) commit() error {
	if !t.changed() && len(t.news) == 0 {
		t.clearMarks()
		return nil
	}
	t.blockOutdated()
	t.news = t.gatherNews()
	marks, err := t.setMarks()
	if err == nil {
		err = t.writeChanges()
	}
	if err != nil {
		for _, path := range marks {
			os.Remove(path)
		}
		return t.saveError(err)
	}
	for id, k := range t.unsaved {
		for _, stage := range taskStages {
			if stage != stageOf(k.Status) {
				syscall.Unlink(t.path(stage, id+".json"))
			}
		}
	}
	t.clearMarks()
	t.saved = true
	t.announce()
	return nil
}

func (t *team) writeChanges() error {
	var files []newFile
	// A task must not be there before those that it comes after.
	for _, id := range slices.SortedFunc(maps.Keys(t.unsaved), compareIDs) {
		k := t.unsaved[id]
		files = append(files, newFile{t.path(stageOf(k.Status), id+".json"), taskFile{stateVersion, *k}})
	}
	if t.agentsChanged {
		files = append(files, newFile{t.path("team.json"), teamFile{stateVersion, t.agents}})
	}
	err := writeFiles(t.path(".new"), files)
	if errors.Is(err, fs.ErrNotExist) && t.create() == nil { // people clear the history by removing its directory
		err = writeFiles(t.path(".new"), files)
	}
	return err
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
	if f, err := os.OpenFile(path, os.O_WRONLY|os.O_TRUNC, 0); err == nil {
		f.Close()
		os.Chtimes(path, time.Now(), time.Now()) // which is what kqueue reports of an empty file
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

// syncPath hands a file or a directory to the drive. On macOS, File.Sync would also
// wait for the drive to empty its cache, which is too slow to do for each file.
func syncPath(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	if runtime.GOOS == "darwin" {
		return syscall.Fsync(int(f.Fd()))
	}
	return f.Sync()
}

// flushDrive finishes what syncPath leaves undone on macOS, once for a whole change.
func flushDrive(path string) {
	if runtime.GOOS != "darwin" {
		return
	}
	if f, err := os.Open(path); err == nil {
		f.Sync()
		f.Close()
	}
}
