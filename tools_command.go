package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"
)

// A commandResult is the reply of execute-command and get-command-result.
type commandResult struct {
	Status   string `json:"status"`
	ExitCode *int   `json:"exitCode,omitzero"`
	Command  string `json:"command"`
	Pane     string `json:"pane"`
	Result   string `json:"-"`
	Lines    *int   `json:"lines,omitzero"`
	Match    string `json:"match,omitzero"`
	Gap      string `json:"gap,omitzero"`
	Cut      string `json:"cut,omitzero"`
	Note     string `json:"note,omitzero"`
	Output   string `json:"output"`

	timedOut bool
}

func (r *commandResult) text() string {
	return report(r.Output, "Status", r.Status, "Exit code", number(r.ExitCode), "Command", r.Command, "Pane", r.Pane, "Result", r.Result,
		"Lines", number(r.Lines), "Match", r.Match, "Gap", r.Gap, "Cut", r.Cut, "Note", r.Note)
}

type executeArgs struct {
	Command   string   `json:"command" arg:"required,blank" help:"Any shell code, of any number of lines"`
	PaneID    *string  `json:"paneId" arg:"target" help:"A pane at a shell prompt. Default: a scratch pane"`
	Directory string   `json:"directory" help:"Where it starts, in a scratch pane only"`
	Timeout   *float64 `json:"timeout" help:"Seconds to wait; nothing is killed. Default 30"`
	WaitFor   string   `json:"waitFor" help:"Go regexp: return once the output matches, as for a server"`
	RawMode   bool     `json:"rawMode" help:"Only type it and Enter, as send-keys does"`
	NoEnter   bool     `json:"noEnter" help:"rawMode without Enter"`
}

func executeCommand(c *call, a executeArgs) (reply, error) {
	began := time.Now()
	re, err := compile("waitFor", a.WaitFor)
	switch {
	case err != nil:
		return nil, err
	case a.PaneID != nil && a.Directory != "":
		return nil, usagef("directory is only for scratch panes; with paneId, begin the command with cd")
	case a.RawMode || a.NoEnter:
		return typeCommand(c, a)
	case strings.TrimSpace(a.Command) == "":
		return nil, usagef("command is empty; send-keys can press Enter")
	case strings.Contains(a.Command, "\x00"):
		return nil, usagef("command holds a NUL character, which no shell takes")
	}
	limit := c.limit(a.Timeout, 30)
	// However short the wait for its end, a command gets time to start.
	startLimit := max(limit, time.Second)
	if limit == 0 {
		startLimit = tmuxTimeout
	}
	ctx, cancel := context.WithTimeout(c.ctx, startLimit)
	defer cancel()
	j := newJob(a.Command)
	j.stream = c.stream
	if a.PaneID == nil {
		err = c.startInScratch(ctx, j, a.Command, a.Directory)
	} else {
		var run *turn
		run, err = c.startInPane(ctx, j, a.Command, *a.PaneID)
		defer run.leave() // the next command waits for this call, and no longer
	}
	if err == context.DeadlineExceeded {
		err = errors.New("the timeout passed before the command could start, so it was not run and never will be; try a longer timeout or another pane")
	}
	if err != nil {
		return nil, err
	}
	return c.awaitResult(j, limit-time.Since(began), re, page{})
}

func newJob(command string) *job {
	first, _, _ := strings.Cut(strings.TrimSpace(command), "\n")
	return &job{id: randomID(8), title: strings.Clone(shownAs(clipTo(first, 80))), done: make(chan struct{})}
}

// typeCommand is execute-command for a program that is no shell.
func typeCommand(c *call, a executeArgs) (reply, error) {
	if a.PaneID == nil {
		return nil, usagef("rawMode and noEnter need a paneId to type into")
	}
	keys := sendKeysArgs{paneArg: paneArg{*a.PaneID}, Text: a.Command, Enter: !a.NoEnter, WaitFor: a.WaitFor, Timeout: a.Timeout}
	if isKeyName(a.Command) && len(a.Command) > 1 {
		keys.Text, keys.Keys = "", []string{a.Command}
	}
	answer, err := sendKeys(c, keys)
	if err != nil {
		return nil, err
	}
	r, j := answer.(*reading), newJob(a.Command)
	j.untracked, j.pane.ID, r.CommandID = true, r.paneID, j.id
	close(j.done)
	c.tracker.add(j)
	return r, nil
}

func (c *call) startInScratch(ctx context.Context, j *job, command, dir string) error {
	c.arrival.leave()
	dir, err := directory(dir)
	if err != nil {
		return err
	}
	for {
		p, fresh, err := c.takeScratch(ctx, dir)
		if err != nil {
			return err
		}
		j.pane = p.pane
		release := func() { c.tracker.scratch.release(p) }
		if err = c.launch(ctx, j, command, dir, nil, release); err == nil {
			return nil
		}
		defer release() // not before, or it would be taken again
		// Someone may have closed an old pane, or used it.
		if fresh || !errors.As(err, new(refusal)) && !errors.As(err, new(notFound)) || ctx.Err() != nil {
			return err
		}
	}
}

// startInPane starts j in its turn, which it returns for the caller to leave.
func (c *call) startInPane(ctx context.Context, j *job, command, name string) (run *turn, err error) {
	if j.pane, err = c.paneToType(name); err != nil {
		return nil, err
	}
	// Keys that come after a command that can start at once are meant for it.
	var keyboard *turn
	err = c.inOrder(func() {
		if run = c.turns.join("run" + j.pane.ID); run.hasCome() && !c.tracker.isPending(j.pane) {
			keyboard = c.turns.join("keys" + j.pane.ID)
		}
	})
	defer keyboard.leave()
	if err != nil {
		return nil, err
	}
	if run.wait(ctx) != nil {
		if other := c.tracker.recall(j.pane).pending; other != nil && c.ctx.Err() == nil {
			return run, other.stillRunning()
		}
		return run, cmp.Or(c.ctx.Err(), context.DeadlineExceeded)
	}
	if other := c.tracker.recall(j.pane).pending; other != nil && !c.makesWay(other) {
		return run, other.stillRunning()
	}
	return run, c.launch(ctx, j, command, "", keyboard, func() {})
}

func (j *job) stillRunning() error {
	return fmt.Errorf("pane %s is still running command %s (%s), so this one was not run; wait with get-command-result, stop it with send-keys C-c, or use another pane",
		j.pane.ID, j.id, j.title)
}

// makesWay reports whether a pending command ends just now, or has opened a
// shell of its own, as ssh does, in which later commands can run.
func (c *call) makesWay(j *job) bool {
	select {
	case <-j.done:
		return true
	case <-time.After(200 * time.Millisecond):
	}
	t, err := openTTY(j.pane.tty)
	if err != nil {
		return false
	}
	defer t.close()
	if at, _ := c.inspect(j.pane, t, false); !at.ready || !shellPrompt().MatchString(at.left) {
		return false
	}
	j.letGo()
	<-j.done
	return true
}

// launch starts j in its pane, and tracks it until it ends, when it calls release.
// keyboard is the call's place in the pane's queue for keys, if it has one yet.
func (c *call) launch(ctx context.Context, j *job, command, dir string, keyboard *turn, release func()) (err error) {
	defer keyboard.leave()
	if j.tty, err = openTTY(j.pane.tty); err != nil {
		return notFound(fmt.Sprintf("cannot reach the terminal of pane %s, which may have closed: %v", j.pane.ID, err))
	}
	defer func() {
		if err != nil {
			if j.tap != nil {
				j.tap.close()
				j.tap = nil
			}
			j.tty.close()
		}
	}()
	if !j.tty.tryLock() {
		keyboard.leave()
		keyboard = nil
		if _, err := poll(ctx, forever, func() (bool, error) { return j.tty.tryLock(), nil }); err != nil {
			return cmp.Or(c.ctx.Err(), fmt.Errorf("another tmux-mcp process is running a command in pane %s, so this one was not run; wait, or use another pane", j.pane.ID))
		}
	}
	if keyboard == nil {
		keyboard = c.turns.join("keys" + j.pane.ID)
		defer keyboard.leave()
	}
	if err := keyboard.wait(ctx); err != nil {
		return err
	}
	if err := (typist{c.app, j, ctx}).begin(command, dir); err != nil {
		return err
	}
	j.out.width, j.out.height, j.lastSeen = j.at.view.width, j.at.view.height, time.Now()
	c.tracker.remember(j.pane, func(m *paneMemory) { m.pending, m.entered = j, head(command, 4096) })
	c.tracker.add(j)
	go j.track(c.app, release)
	return nil
}

type resultArgs struct {
	CommandID string   `json:"commandId" arg:"required" help:"The ID in the Result line"`
	Timeout   *float64 `json:"timeout" help:"Seconds to wait for its end. Default 0"`
	WaitFor   string   `json:"waitFor" help:"Go regexp: return once the output matches"`
	From      int      `json:"from" help:"First line, from 1; negative counts from the end. Lines + 1 gives only what is new"`
	Lines     int      `json:"lines" range:"1,2147483647" help:"How many"`
	Column    int      `json:"column" range:"1,2147483647" help:"First byte, in a very long line"`
	Pattern   string   `json:"pattern" help:"Go regexp: keep only the lines that match"`
}

func getCommandResult(c *call, a resultArgs) (reply, error) {
	waitFor, err1 := compile("waitFor", a.WaitFor)
	pattern, err2 := compile("pattern", a.Pattern)
	j, err3 := c.tracker.get(strings.TrimSuffix(strings.TrimPrefix(a.CommandID, "tmux://command/"), "/result"))
	if err := cmp.Or(err1, err2, err3); err != nil {
		return nil, err
	}
	if j.untracked {
		return message{Message: fmt.Sprintf("Command %s was only typed (rawMode or noEnter), so it is not tracked; read pane %s with watch-pane or capture-pane.", j.id, j.pane.ID)}, nil
	}
	return c.awaitResult(j, c.limit(a.Timeout, 0), waitFor, page{from: a.From, lines: a.Lines, column: a.Column, pattern: pattern})
}

// awaitResult waits up to limit for j to end, to print waitFor or to want input.
func (c *call) awaitResult(j *job, limit time.Duration, waitFor *regexp.Regexp, p page) (reply, error) {
	began := time.Now()
	deadline, tick := time.NewTimer(limit), time.NewTicker(100*time.Millisecond)
	defer deadline.Stop()
	defer tick.Stop()
	r := &commandResult{Status: "pending", Command: j.title, Pane: j.pane.ID, Result: commandURI(j.id)}
	scanned, told := -1, false
	for matched := false; ; {
		var news chan struct{}
		j.mu.Lock()
		if waitFor != nil {
			r.Match, matched = j.match(waitFor, p.from, &scanned)
			if j.news == nil {
				j.news = make(chan struct{})
			}
			news = j.news
		}
		wants, last := j.wantsInput(began), ""
		if wants {
			last = j.lastLine()
		}
		j.mu.Unlock()
		if wants && c.person && !told {
			remark(strings.TrimSpace(fmt.Sprintf("the command is waiting for input in pane %s (tmux-mcp attach %[1]s): %s", j.pane.ID, last)))
		}
		if told = wants; matched || wants && !c.person || r.timedOut || isClosed(j.done) {
			return c.describeResult(j, r, p)
		}
		select {
		case <-j.done:
		case <-news:
		case <-tick.C:
		case <-deadline.C:
			r.timedOut = true
		case <-c.interrupts:
			c.tmux.paste(j.pane, "\x03")
		case <-c.ctx.Done():
			return nil, c.ctx.Err()
		}
	}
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
	*scanned = max(start, j.out.settled()) + j.out.drop.bytes
	matches := matcher(re)
	for l := range bytes.Lines(o.text[start:]) {
		if text := strings.TrimSuffix(string(l), "\n"); matches(text) {
			return clipTo(re.FindString(text), 500), true
		}
	}
	return "", false
}

// describeResult fills in r as j stands now.
func (c *call) describeResult(j *job, r *commandResult, p page) (reply, error) {
	if p.size = replyCap; c.person {
		p.size = math.MaxInt
	} else if p.lines > 0 {
		p.size = longReplyCap
	}
	done := isClosed(j.done)
	j.mu.Lock()
	o := j.output()
	if c.stream == nil {
		r.Output, r.Cut = o.read(p)
	}
	lines := o.lines()
	r.Gap, r.Note = j.gap, j.note
	if d := j.out.drop; d.bytes > 0 && c.stream == nil {
		first := bytes.Count(o.text[:d.at], []byte("\n")) + 1
		r.Gap = fmt.Sprintf("%d bytes, lines %d to %d, were dropped: the limit for one command is 16 MiB", d.bytes, first, max(first, first+d.lines-1))
	}
	wants, fullScreen := j.wantsInput(time.Time{}), j.fullScreen()
	if !done && j.lastLine() != "" {
		lines-- // an unfinished line must come again
	}
	whole := len(r.Output) == len(o.text)
	code := j.code
	j.mu.Unlock()

	if !done || !whole && c.stream == nil {
		r.Lines = &lines
	}
	switch {
	case done && code != nil && *code == 0:
		r.Status, r.ExitCode = "completed", code
	case done:
		r.Status, r.ExitCode = "error", code
	case c.person:
		r.Note = "Command still executing in pane " + j.pane.ID
	case fullScreen:
		r.Note = "Command still executing, and waiting for input in a full-screen program, whose screen is shown; use send-keys."
		if v, err := c.tmux.look(j.pane, 0); err == nil && p == (page{size: p.size}) {
			r.Output = c.lastOf(joinLines(v.screen()), replyCap, "capture-pane has them")
		}
	case wants:
		r.Note = "Command still executing, and waiting for input; answer with send-keys."
	default:
		r.Note = "Command still executing; get-command-result waits for it."
	}
	return r, nil
}
