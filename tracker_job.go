package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"os"
	"regexp"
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

// A page says which part of a command's output is wanted.
type page struct {
	from, lines int // from is 1-based, or negative from the end; 0 is not given
	column      int // the first byte of the first line, from 1
	pattern     *regexp.Regexp
	size        int // the most bytes to return
}

// An output is a command's text, less any lines dropped from its middle.
type output struct {
	text              []byte
	dropAt, dropLines int
}

// countLines counts an unfinished last line too.
func countLines(text []byte) int {
	n := bytes.Count(text, []byte("\n"))
	if len(text) > 0 && text[len(text)-1] != '\n' {
		n++
	}
	return n
}

// seek returns the offset and number of line n, or of the next line that is kept.
func (o output) seek(n int) (offset, number int) {
	number = 1
	if o.dropAt > 0 {
		if before := bytes.Count(o.text[:o.dropAt], []byte("\n")); n > before+1 || n == before+1 && o.text[o.dropAt-1] == '\n' {
			offset, number = o.dropAt, before+o.dropLines+1
		}
	}
	for size := 1 << 16; number < n && offset < len(o.text); {
		block := o.text[offset:min(len(o.text), offset+size)]
		if count := bytes.Count(block, []byte("\n")); number+count < n || size == 1 {
			offset, number = offset+len(block), number+count
		} else {
			size /= 16
		}
	}
	return offset, number
}

// from yields the lines from number n, with their numbers and line ends.
func (o output) from(n int) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		offset, number := o.seek(n)
		for l := range bytes.Lines(o.text[offset:]) {
			if !yield(number, l) {
				return
			}
			if number++; offset < o.dropAt && o.dropAt <= offset+len(l) {
				number += o.dropLines
			}
			offset += len(l)
		}
	}
}

func (o output) lines() int { return countLines(o.text) + o.dropLines }

// read returns a page and, if some of it did not fit, how to get that.
func (o output) read(p page) (text, cut string) {
	if p.from == 0 && p.lines == 0 && p.column == 0 && p.pattern == nil {
		return o.ends(p.size)
	}
	if p.from < 0 {
		p.from += o.lines() + 1
	}
	p.from = max(p.from, 1)
	if p.lines == 0 {
		p.lines = math.MaxInt
	}
	var b strings.Builder
	var matches func(string) bool
	if p.pattern != nil {
		matches = matcher(p.pattern)
	}
	next := 0
	for number, l := range o.from(p.from) {
		if p.pattern == nil && next != 0 && number != next {
			return b.String(), fmt.Sprintf("lines %d to %d were not kept; go on with from=%d", next, number-1, number)
		}
		next = number + 1
		if p.pattern != nil {
			text := strings.TrimSuffix(string(l), "\n")
			if !matches(text) {
				continue
			}
			l = fmt.Appendf(nil, "%d: %s\n", number, around(text, p.pattern))
		} else if b.Len() == 0 {
			l = l[min(max(p.column-1, 0), len(l)):]
		}
		switch {
		case p.lines == 0 && p.pattern == nil:
			return b.String(), ""
		case b.Len() == 0 && len(l) > p.size:
			part := head(string(l[:p.size+1]), p.size)
			return part, fmt.Sprintf("line %d is too long for one reply; go on with from=%[1]d column=%d", number, max(p.column, 1)+len(part))
		case p.lines == 0 || b.Len()+len(l) > p.size:
			return b.String(), fmt.Sprintf("the rest was left out; go on with from=%d", number)
		}
		b.Write(l)
		p.lines--
	}
	return b.String(), ""
}

// ends returns all the text or, if that is over size, its start and its end,
// which is where a failure usually shows.
func (o output) ends(size int) (text, cut string) {
	if len(o.text) <= size {
		return string(o.text), ""
	}
	start := head(string(o.text[:size]), size/4)
	if at := strings.LastIndexByte(start, '\n'); at >= 0 {
		start = start[:at+1]
	}
	end := tail(string(o.text[len(o.text)-size:]), size-len(start)-200)
	first := strings.Count(start, "\n") + 1
	last := o.lines() - countLines([]byte(end))
	if o.text[len(o.text)-len(end)-1] != '\n' {
		last++
	}
	cut = fmt.Sprintf("lines %d to %d were left out; get-command-result gives them with from=%[1]d and lines, or with pattern", first, last)
	if !strings.HasSuffix(start, "\n") {
		start += "\n"
	}
	return start + "[" + cut + "]\n" + end, ""
}

func (j *job) output() output { return output{j.text(), j.out.drop.at, j.out.drop.lines} }

// match looks for re in the output from line from. scanned is how much has been
// seen for good, or -1. j.mu must be held.
func (j *job) match(re *regexp.Regexp, from int, scanned *int) (string, bool) {
	o := j.output()
	start := min(max(*scanned-j.out.drop.bytes, o.dropAt), len(o.text))
	if *scanned < 0 {
		if from < 0 {
			from += o.lines() + 1
		}
		start, _ = o.seek(from)
	}
	*scanned = max(start, j.out.above(j.out.height)) + j.out.drop.bytes
	matches := matcher(re)
	for l := range bytes.Lines(o.text[start:]) {
		if text := strings.TrimSuffix(string(l), "\n"); matches(text) {
			return clipTo(re.FindString(text), 500), true
		}
	}
	return "", false
}
