package main

// A job is one command, from its start until its result is forgotten. Its own
// goroutine feeds the tap into a transcript until the end mark comes, and watches
// for the ways in which that never does. Callers see it only through status.

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

type job struct {
	id, title string
	pane      pane
	untracked bool          // it was only typed
	unlisted  bool          // it is a step of ours, and no caller's
	done      chan struct{} // is closed once it has a result
	freed     chan struct{} // and then once the pane can have another command
	size      atomic.Int64  // of the output kept
	collected atomic.Bool   // a caller has been given its result

	// What tracking it needs, which its own goroutine owns.
	tty     tty
	tap     *tap
	marks   marks
	at      prompt // where it was typed
	image   string // of that shell
	plan    plan
	started time.Time
	stream  io.Writer // is given the output as it settles
	abandon atomic.Bool

	mu       sync.Mutex // guards the rest
	out      transcript
	preview  string // more output, which is still on the screen of a logged pane
	code     *int
	note     string
	gap      string
	lastSeen time.Time      // when output last came
	asking   bool           // the terminal then awaited input, and a whole read since has found no more
	news     chan struct{}  // if not nil, is closed when more output comes
	answered map[string]int // for each pattern that a wait has matched, how many lines there were
}

func newJob(command string) *job {
	first, _, _ := strings.Cut(strings.TrimSpace(command), "\n")
	title := strings.Clone(shownAs(clipTo(first, 80)))
	return &job{id: randomID(8), title: title, done: make(chan struct{}), freed: make(chan struct{})}
}

// streamTo has the output written to w as it settles. A terminal is given unfinished lines too.
func (j *job) streamTo(w io.Writer, isTerminal bool) { j.stream, j.out.eager = w, isTerminal }

func (j *job) prepareTap(t *tmux, v *view) error {
	opened, marks, err := t.prepareTap(j.pane, j.id, v)
	if err == nil {
		j.tap, j.marks = opened, marks
	}
	return err
}

// closeTap is for a job that has not started.
func (j *job) closeTap() {
	if j.tap != nil {
		j.tap.close()
		j.tap = nil
	}
}

const (
	noteSubshell = "It ran in a subshell, since its exit, exec or set -e would have ended the pane's shell, so its cd and exports did not last."
	noteReplaced = "An exit or set -e ended the pane's shell, so a new one took its place, with only the directory and the exported variables."
	noteNested   = "It opened another shell, where later commands ran, so its exit code is unknown."
	noteNoEnd    = "The shell came back to its prompt without reporting an exit code."
	noteNoShell  = "The pane's shell ended, or the pane closed, before the command did."
	gapPipeTaken = "the rest of the output was lost, because pipe-pane was started or stopped on the pane"
)

// What can follow the status in an end mark.
const (
	endOfShell = "/new"  // the shell was started anew
	endLate    = "/late" // the command removed the hook, so the mark follows the start of the next prompt
)

// track reads the command's output until it ends. It calls release when it has
// ended, and unlock when the pane's pipe is free too.
func (j *job) track(tr *tracker, release, unlock func()) {
	code, note := j.readToEnd(tr)
	tap, terminal := j.tap, j.tty
	tap.interrupt()

	j.mu.Lock()
	j.out.write([]byte(j.preview))
	rest := j.out.finish()
	j.preview, j.code = "", code
	if note != "" {
		j.note = note
	}
	j.size.Store(int64(len(j.out.text)))
	last := strings.TrimRight(j.lastLine(), " ")
	j.tty, j.tap, j.at.view, j.plan = -1, nil, nil, plan{}
	j.mu.Unlock()

	if j.stream != nil {
		j.stream.Write(rest)
	}
	tr.remember(j.pane, func(m *paneMemory) {
		m.pending, m.last, m.ended, m.lastLine = nil, j.freed, time.Now(), last
		if code != nil {
			m.status = *code
		}
	})
	release()
	close(j.done)
	tap.close() // the result need not wait for this, but the next command must
	terminal.close()
	unlock()
	close(j.freed)
	tr.trim()
}

const (
	// endCheck is how often a silent command's terminal is looked at.
	endCheck = 250 * time.Millisecond
	// lostEndDelay is how long a command must be silent before its screen is searched for a prompt.
	lostEndDelay = time.Second
)

// readToEnd waits for the shell's end mark.
func (j *job) readToEnd(tr *tracker) (code *int, note string) {
	var asked, atPrompt bool // as of the last check
	var pokedAt string
	limit := endCheck
	if j.plan.leavesWith != nil {
		limit = settleTime // for its last words, or for the shell to refuse
	}
	for round := 1; ; round++ {
		began := time.Now()
		status, err := j.tap.until(j.marks.end(), began.Add(limit), func(data []byte) { j.record(tr, data) })
		var silent time.Duration
		asked, silent = j.check(began, err == nil, asked)
		switch {
		case err == nil:
			return j.ending(status)
		case j.abandon.Load():
			return nil, noteNested
		case j.plan.leavesWith != nil:
			j.dropPrompt()
			return j.plan.leavesWith, ""
		case !alive(j.at.pid) || j.tty.hungUp():
			return j.lastStatus(tr), noteNoShell
		case !errors.Is(err, os.ErrDeadlineExceeded):
			return j.awaitPromptBlind(tr)
		case atPrompt: // and a whole read since has found no mark
			return nil, noteNoEnd
		case j.hasHelper() && j.at.shell == bash && silent > endCheck/2:
			pokedAt = j.pokeHelper(tr, pokedAt)
		case silent > lostEndDelay && round%4 == 0 && !j.hasHelper():
			now, ready, _ := tr.isAtPrompt(j.pane, j.tty)
			atPrompt = ready && now.pid == j.at.pid && now.left == j.at.left && now.left != ""
		}
	}
}

// hasHelper reports whether the helper took the command, and is still there: an exec would have replaced it.
func (j *job) hasHelper() bool {
	return j.at.helper == helperLoaded && processImage(j.at.pid) == j.image
}

// check follows a read that began at a time. asked says whether the terminal awaited input at the last check.
func (j *job) check(began time.Time, ended, asked bool) (asks bool, silent time.Duration) {
	j.mu.Lock()
	defer j.mu.Unlock()
	preview, gap := j.tap.unsettled()
	if ended {
		preview = "" // what follows the end mark is the next prompt
	}
	j.gap = gap
	if preview != j.preview {
		j.preview = preview
		j.noticeOutput()
	}
	// The shell's next prompt awaits input too, and can do so before the end mark has reached us.
	j.asking = asked && j.lastSeen.Before(began)
	return !ended && j.awaitsInput(), time.Since(j.lastSeen)
}

var loopWord = lazyRegexp(`\b(while|until|for|repeat)\b`)

// ending reads the value of the end mark.
func (j *job) ending(status string) (code *int, note string) {
	code = exitCode(status)
	switch {
	case strings.HasSuffix(status, endOfShell):
		return code, noteReplaced
	case strings.HasSuffix(status, endLate):
		j.dropPrompt()
	case status == "0" && j.wasLoopInterrupted():
		*code = 128 + int(syscall.SIGINT)
	}
	return code, ""
}

// wasLoopInterrupted reports whether Ctrl-C ended a loop of builtins, for which zsh and fish give the status 0.
func (j *job) wasLoopInterrupted() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.plan.shell != bash && bytes.HasSuffix(j.text(), []byte("^C")) && loopWord().MatchString(j.plan.command)
}

// dropPrompt takes from the output a last line that is the next prompt.
func (j *job) dropPrompt() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.preview = j.preview[:strings.LastIndexByte(j.preview, '\n')+1]
	j.out.write([]byte("\r\x1b[K"))
}

// pokeHelper has bash's helper report the end of a command that removed its hook.
// It does so once for each line that looks like a prompt, and returns that line.
func (j *job) pokeHelper(tr *tracker, pokedAt string) string {
	now, ready, _ := tr.isAtPrompt(j.pane, j.tty)
	looksLikePrompt := now.left == j.at.left || isShellPrompt(now.left)
	if !ready || now.pid != j.at.pid || !looksLikePrompt || "at "+now.left == pokedAt {
		return pokedAt
	}
	sent, _ := tr.tmux.pressIfUntouched(j.pane, keyPress{keys: bash.helperKey(), looked: now.looked, caret: now.view})
	if !sent {
		return pokedAt
	}
	return "at " + now.left
}

// awaitPromptBlind waits for the end of a command whose output we can no longer read.
func (j *job) awaitPromptBlind(tr *tracker) (code *int, note string) {
	poll(context.Background(), forever, func() (bool, error) {
		_, ready, err := tr.isAtPrompt(j.pane, j.tty)
		if errors.As(err, new(notFound)) || !alive(j.at.pid) {
			code, note = j.lastStatus(tr), noteNoShell
			return true, nil
		}
		j.mu.Lock()
		defer j.mu.Unlock()
		j.gap, note = gapPipeTaken, noteNoEnd
		return ready || j.abandon.Load(), nil
	})
	return code, note
}

// deathDelay is how long tmux may take to learn a dead pane's exit status. After that the result has none.
const deathDelay = 500 * time.Millisecond

// lastStatus returns the exit status of a pane that remains after its death.
func (j *job) lastStatus(tr *tracker) (code *int) {
	poll(context.Background(), deathDelay, func() (bool, error) {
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
	if j.stream != nil {
		settled = bytes.Clone(settled) // the tracker may trim the text while it is written
	}
	j.noticeOutput()
	size := int64(len(j.out.text))
	j.mu.Unlock()
	if j.stream != nil {
		j.stream.Write(settled) // outside the lock, as it may block
	}
	const megabyte = 20 // bits
	if j.size.Swap(size)>>megabyte != size>>megabyte {
		tr.trim()
	}
}

// shrink drops the middle of the output, so that at most limit bytes are kept.
func (j *job) shrink(limit int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.out.shrink(limit)
	j.size.Store(int64(len(j.out.text)))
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

// awaitsInput reports whether the terminal is waiting for someone to type. j.mu must be held.
func (j *job) awaitsInput() bool {
	last := j.lastLine()
	mode, _ := j.tty.mode()
	switch {
	case mode.relayed && isShellPrompt(withoutRightPrompt(last)): // it has logged in somewhere
		return true
	case !mode.cooked && !mode.relayed && endsInMenu(j.lastLines()):
		return true
	}
	return j.tty.awaitsInput(last)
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
	return j.asking && silent >= inputDelay && j.awaitsInput()
}

func (j *job) fullScreen() bool { return j.out.alternate || j.tap != nil && j.tap.fullScreen() }

// text returns the output so far. It is good only while j.mu is held.
func (j *job) text() []byte { return append(j.out.all(), j.preview...) }

func (j *job) output() output { return output{j.text(), j.out.drop.at, j.out.drop.lines} }

// lastLines returns about the last screenful of the output.
func (j *job) lastLines() string {
	text := j.text()
	return string(text[max(0, len(text)-1000):])
}

// lastLine returns the end of the output's unfinished line.
func (j *job) lastLine() string {
	text := j.lastLines()
	return text[strings.LastIndexByte(text, '\n')+1:]
}

// A jobWatch is one caller's wait on a job.
type jobWatch struct {
	job     *job
	began   time.Time
	waitFor *regexp.Regexp
	from    int // the first line that waitFor may match, or 0 to leave that to the job
	scanned int // how many bytes it has been tried on for good, or -1
}

func (j *job) watch(waitFor *regexp.Regexp, from int) *jobWatch {
	return &jobWatch{job: j, began: time.Now(), waitFor: waitFor, from: from, scanned: -1}
}

// A jobGlance is what a wait sees of a job at one look.
type jobGlance struct {
	match      string
	matched    bool
	wantsInput bool
	lastLine   string        // the last that has any text
	news       chan struct{} // is closed when there may be a match
}

func (w *jobWatch) glance() (g jobGlance) {
	j := w.job
	j.mu.Lock()
	defer j.mu.Unlock()
	if w.waitFor != nil {
		g.match, g.matched = w.match()
		if j.news == nil {
			j.news = make(chan struct{})
		}
		g.news = j.news
	}
	g.wantsInput = j.wantsInput(w.began)
	text := strings.TrimRight(j.lastLines(), " \n")
	g.lastLine = text[strings.LastIndexByte(text, '\n')+1:]
	return g
}

// match looks for the pattern in the output. What an earlier wait for the same
// pattern has seen does not count, so that a server's restart can be waited for.
func (w *jobWatch) match() (string, bool) {
	j, pattern := w.job, w.waitFor.String()
	o := j.output()
	start := min(max(w.scanned-j.out.drop.bytes, o.dropAt), len(o.text))
	if w.scanned < 0 {
		if w.from == 0 {
			w.from = j.answered[pattern] + 1
		} else if w.from < 0 {
			w.from += o.lines() + 1
		}
		start, _ = o.seek(w.from)
	}
	w.scanned = max(start, j.out.above(j.out.height)) + j.out.drop.bytes
	matches := matcher(w.waitFor)
	for l := range bytes.Lines(o.text[start:]) {
		if text := strings.TrimSuffix(string(l), "\n"); matches(text) {
			if j.answered == nil {
				j.answered = map[string]int{}
			}
			j.answered[pattern] = o.lines()
			return clipTo(w.waitFor.FindString(text), 500), true
		}
	}
	return "", false
}

// A jobStatus is a job as it stands, with one page of its output.
type jobStatus struct {
	done       bool
	code       *int
	output     string
	cut        string // how to get what did not fit
	lines      int    // how many are finished
	whole      bool   // output is all that was kept
	gap, note  string
	wantsInput bool
	fullScreen bool
}

func (j *job) status(p page) jobStatus {
	s := jobStatus{done: isClosed(j.done)}
	j.mu.Lock()
	defer j.mu.Unlock()
	o := j.output()
	s.code, s.gap, s.note, s.lines = j.code, cmp.Or(j.gap, j.out.gap()), j.note, o.lines()
	s.wantsInput, s.fullScreen = j.wantsInput(time.Time{}), j.fullScreen()
	if !s.done && j.lastLine() != "" {
		s.lines-- // an unfinished line must come again
	}
	if s.done {
		j.collected.Store(true)
	}
	if j.stream != nil {
		s.whole = true
		return s
	}
	s.output, s.cut = o.read(p)
	s.whole = len(s.output) == len(o.text)
	if d := j.out.drop; d.bytes > 0 {
		first := bytes.Count(o.text[:d.at], []byte("\n")) + 1
		s.gap = fmt.Sprintf("%d bytes, lines %d to %d, were dropped: the limit is 16 MiB for one command, and 64 MiB for all", d.bytes, first, max(first, first+d.lines-1))
	}
	return s
}
