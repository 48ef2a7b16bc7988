package main

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A job is one command, from its start until its result is forgotten.
type job struct {
	id, title string
	pane      pane
	untracked bool // it was only typed
	done      chan struct{}
	size      atomic.Int64 // of the output kept

	// What tracking it needs, which its own goroutine owns.
	tty     tty
	tap     *tap
	marks   marks
	at      prompt // where it was typed
	leaves  *int   // it ends or replaces the shell, with this status
	started time.Time
	stream  io.Writer // is given the output as it settles
	abandon atomic.Bool

	mu       sync.Mutex // guards the rest
	out      transcript
	preview  string // more output, which is still on the screen of a logged pane
	code     *int
	note     string
	gap      string
	lastSeen time.Time     // when output last came
	asking   bool          // the terminal then awaited input, and a whole read since has found no more
	news     chan struct{} // if not nil, is closed when more does
}

func newJob(command string) *job {
	first, _, _ := strings.Cut(strings.TrimSpace(command), "\n")
	return &job{id: randomID(8), title: strings.Clone(shownAs(clipTo(first, 80))), done: make(chan struct{})}
}

const (
	noteSubshell = "It ran in a subshell, since its exit, exec or set -e would have ended the pane's shell, so its cd and exports did not last."
	noteReplaced = "An exit or set -e ended the pane's shell, so a new one took its place, with only the directory and the exported variables."
	noteNested   = "It opened another shell, where later commands ran, so its exit code is unknown."
	noteNoEnd    = "The shell came back to its prompt without reporting an exit code."
	noteNoShell  = "The pane's shell ended, or the pane closed, before the command did."
	gapPipeTaken = "the rest of the output was lost, because pipe-pane was started or stopped on the pane"
)

// track reads the command's output until it ends, and then calls release.
func (j *job) track(tr *tracker, release func()) {
	code, note := j.readToEnd(tr)
	tap, tty := j.tap, j.tty
	tap.interrupt()
	j.mu.Lock()
	j.out.write([]byte(j.preview))
	rest := j.out.finish()
	j.preview, j.code = "", code
	if note != "" {
		j.note = note
	}
	j.size.Store(int64(cap(j.out.text)))
	last := strings.TrimRight(j.lastLine(), " ")
	j.tty, j.tap, j.at.view = -1, nil, nil
	j.mu.Unlock()
	if j.stream != nil {
		j.stream.Write(rest)
	}
	tr.remember(j.pane, func(m *paneMemory) {
		if m.pending, m.ended, m.lastLine = nil, time.Now(), last; code != nil {
			m.status = *code
		}
	})
	release()
	close(j.done)
	tap.close() // the result need not wait for this, but the next command must
	tty.close()
	tr.trim()
}

// readToEnd waits for the shell's end mark, and watches for the ways in which
// that never comes.
func (j *job) readToEnd(tr *tracker) (code *int, note string) {
	record := func(data []byte) { j.record(tr, data) }
	for round, atPrompt, asked := 1, false, false; ; round++ {
		began := time.Now()
		status, err := j.tap.until(j.marks.end(), began.Add(250*time.Millisecond), record)
		j.mu.Lock()
		preview, gap := j.tap.unsettled()
		if err == nil {
			preview = "" // what follows the end mark is the next prompt
		}
		if j.gap = gap; preview != j.preview {
			j.preview = preview
			j.noticeOutput()
		}
		silent := time.Since(j.lastSeen)
		// The shell's next prompt awaits input too, and can do so before the end mark has reached us.
		j.asking = asked && j.lastSeen.Before(began)
		asked = err != nil && j.tty.awaitsInput(j.lastLine())
		j.mu.Unlock()
		switch {
		case err == nil && strings.HasSuffix(status, replacedShell):
			return exitCode(status), noteReplaced
		case err == nil:
			return exitCode(status), ""
		case j.abandon.Load():
			return nil, noteNested
		case j.leaves != nil:
			return j.leaves, ""
		case !alive(j.at.pid) || j.tty.hungUp():
			return j.lastStatus(tr), noteNoShell
		case !errors.Is(err, os.ErrDeadlineExceeded):
			return j.awaitPromptBlind(tr)
		case atPrompt: // the shell was replaced, or lost the hook that reports an interrupt
			return nil, noteNoEnd
		case silent > time.Second && round%4 == 0:
			now, _ := tr.inspect(j.pane, j.tty, false)
			atPrompt = now.ready && now.pid == j.at.pid && now.left == j.at.left && now.left != ""
		}
	}
}

// awaitPromptBlind waits for the end of a command whose output we can no longer read.
func (j *job) awaitPromptBlind(tr *tracker) (code *int, note string) {
	poll(context.Background(), forever, func() (bool, error) {
		now, err := tr.inspect(j.pane, j.tty, false)
		if errors.As(err, new(notFound)) || !alive(j.at.pid) {
			code, note = j.lastStatus(tr), noteNoShell
			return true, nil
		}
		j.mu.Lock()
		defer j.mu.Unlock()
		j.gap, note = gapPipeTaken, noteNoEnd
		return now.ready || j.abandon.Load(), nil
	})
	return code, note
}

// lastStatus returns the exit status of a pane that remains after its death.
func (j *job) lastStatus(tr *tracker) (code *int) {
	poll(context.Background(), 200*time.Millisecond, func() (bool, error) {
		v, err := tr.tmux.look(j.pane, 0)
		if err == nil {
			code = exitCode(v.death)
		}
		return code != nil, err
	})
	return code
}

func (j *job) record(tr *tracker, data []byte) {
	j.mu.Lock()
	j.out.write(data)
	j.preview = "" // it may be among data now
	settled := j.out.takeSettled()
	j.noticeOutput()
	size := int64(cap(j.out.text))
	j.mu.Unlock()
	if j.stream != nil {
		j.stream.Write(settled) // outside the lock, as it may block; only this goroutine changes the text
	}
	if j.size.Swap(size)>>20 != size>>20 {
		tr.trim()
	}
}

// noticeOutput wakes those who wait for output. j.mu must be held.
func (j *job) noticeOutput() {
	j.lastSeen, j.asking = time.Now(), false
	if j.news != nil {
		close(j.news)
		j.news = nil
	}
}

// awaitUnderWay comes before Ctrl-C or Ctrl-Z, which a shell drops while it starts a program.
func (j *job) awaitUnderWay(ctx context.Context) { sleep(ctx, settleTime-time.Since(j.started)) }

// letGo stops tracking, and leaves the command running.
func (j *job) letGo() {
	j.abandon.Store(true)
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.tap != nil {
		j.tap.interrupt()
	}
}

// wantsInput reports whether the command is waiting for someone to type, judging
// by what it has done since a time. j.mu must be held.
func (j *job) wantsInput(since time.Time) bool {
	if time.Since(since) < inputDelay || j.tty < 0 {
		return false
	}
	silent := time.Since(j.lastSeen)
	if j.fullScreen() { // it may have yet to draw, or never stop
		return silent >= settleTime || time.Since(since) >= 3*inputDelay
	}
	return j.asking && silent >= inputDelay && j.tty.awaitsInput(j.lastLine())
}

func (j *job) fullScreen() bool { return j.out.alternate || j.tap != nil && j.tap.fullScreen() }

// text returns the output so far. It is good only while j.mu is held.
func (j *job) text() []byte { return append(j.out.all(), j.preview...) }

// lastLine returns the end of the output's unfinished line.
func (j *job) lastLine() string {
	text := j.text()
	return string(text[max(lineStart(text, len(text)), len(text)-1000):])
}
