package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
)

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
		var run *turn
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
