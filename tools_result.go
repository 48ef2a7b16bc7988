package main

import (
	"bytes"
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
