package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"strings"
	"time"
)

func commandTools() []*tool {
	return []*tool{
		define("execute-command", types, executeCommand, "-t dev:1.0 'make test'",
			"Run a shell command as if typed in a pane, and wait for its exact output and exit code. cd and exports last. "+
				"Returns pending, still running, on timeout, waitFor or a wait for input; go on with get-command-result or send-keys.").withOwnExit(),
		define("get-command-result", reads, getCommandResult, "",
			"Wait for a pending execute-command, or page through or filter its output.").onlyInMCP(),
	}
}

// shellInit returns the code for a shell's rc file.
func shellInit(name string) (string, error) {
	return "", usagef("shell-init does not know %s", quoted(name))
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
	if c.shell != nil && c.shell.stream != nil {
		j.stream, j.out.eager = c.shell.stream, isTerminal(os.Stdout)
	}
	if a.PaneID == nil {
		c.arrival.leave()
		err = c.tracker.startInScratch(ctx, j, a.Command, a.Directory)
	} else {
		var run *ticket
		run, err = c.tracker.startInPane(ctx, j, a.Command, *a.PaneID, c.arrival)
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
	j, err3 := c.tracker.get(commandID(a.CommandID))
	if err := cmp.Or(err1, err2, err3); err != nil {
		return nil, err
	}
	if j.untracked {
		return message{Message: fmt.Sprintf("Command %s was only typed (rawMode or noEnter), so it is not tracked; read pane %s with watch-pane or capture-pane.", j.id, j.pane.ID)}, nil
	}
	return c.awaitResult(j, c.limit(a.Timeout, 0), waitFor, page{from: a.From, lines: a.Lines, column: a.Column, pattern: pattern})
}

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

// awaitResult waits up to limit for j to end, to print waitFor or to want input.
func (c *call) awaitResult(j *job, limit time.Duration, waitFor *regexp.Regexp, p page) (reply, error) {
	began := time.Now()
	deadline, tick := time.After(limit), time.Tick(100*time.Millisecond)
	r := &commandResult{Status: "pending", Command: j.title, Pane: j.pane.ID, Result: commandURI(j.id)}
	var interrupts <-chan struct{}
	if c.shell != nil {
		interrupts = c.shell.interrupts
	}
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
		if wants && c.shell != nil && !told {
			c.shell.remark(strings.TrimSpace(fmt.Sprintf("the command is waiting for input in pane %s (tmux-mcp attach %[1]s): %s", j.pane.ID, last)))
		}
		if told = wants; matched || wants && c.shell == nil || r.timedOut || isClosed(j.done) {
			return c.describeResult(j, r, p)
		}
		select {
		case <-j.done:
		case <-news:
		case <-tick:
		case <-deadline:
			r.timedOut = true
		case <-interrupts:
			j.awaitUnderWay(c.ctx)
			c.tmux.paste(j.pane, "\x03")
		case <-c.ctx.Done():
			return nil, c.ctx.Err()
		}
	}
}

// describeResult fills in r as j stands now.
func (c *call) describeResult(j *job, r *commandResult, p page) (reply, error) {
	if p.size = replyCap; c.whole {
		p.size = math.MaxInt
	} else if p.lines > 0 {
		p.size = longReplyCap
	}
	done := isClosed(j.done)
	j.mu.Lock()
	o := j.output()
	if j.stream == nil {
		r.Output, r.Cut = o.read(p)
	}
	lines := o.lines()
	r.Gap, r.Note = j.gap, j.note
	if d := j.out.drop; d.bytes > 0 && j.stream == nil {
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

	if !done || !whole && j.stream == nil {
		r.Lines = &lines
	}
	switch {
	case done && code != nil && *code == 0:
		r.Status, r.ExitCode = "completed", code
	case done:
		r.Status, r.ExitCode = "error", code
	case c.shell != nil:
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
