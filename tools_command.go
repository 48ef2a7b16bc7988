package main

// The handlers of the tools that run commands, and that read the commands which ran in a pane.

import (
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
		define("capture-commands", reads, captureCommands, "--last 3",
			"Give the last commands run in a pane, by the user or you, with exit code and output. "+
				"Start here for \"why did that fail?\" (no arguments) and \"tell me when it ends\" (timeout)."),
	}
}

type executeArgs struct {
	Command   string   `json:"command" arg:"required,blank" help:"Any shell code, of any number of lines"`
	PaneID    *string  `json:"paneId" arg:"target" help:"A pane at a shell prompt. Default: a scratch pane, hidden from the user and reused"`
	Directory string   `json:"directory" help:"Where it starts, in a scratch pane only"`
	Timeout   *float64 `json:"timeout" help:"Seconds to wait; nothing is killed. Default 30"`
	WaitFor   string   `json:"waitFor" help:"Go regexp: return once the output matches, as for a server"`
	RawMode   bool     `json:"rawMode" help:"Only type it and Enter, as send-keys does"`
	NoEnter   bool     `json:"noEnter" help:"rawMode without Enter"`
}

// leastStartLimit is the time that a command gets to start, however short the wait for its end. It covers a pause in a person's typing.
const leastStartLimit = 3 * time.Second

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
	startLimit := max(limit, leastStartLimit)
	if limit == 0 {
		startLimit = tmuxTimeout
	}
	ctx, cancel := context.WithTimeout(c.ctx, startLimit)
	defer cancel()
	j := newJob(a.Command)
	if c.shell != nil && c.shell.stream != nil {
		j.streamTo(c.shell.stream, isTerminal(os.Stdout))
	}
	if a.PaneID == nil {
		c.arrival.leave()
		err = c.tracker.startInScratch(ctx, j, a.Command, a.Directory)
	} else {
		var place *ticket
		place, err = c.tracker.startInPane(ctx, j, a.Command, *a.PaneID, c.arrival)
		defer place.leave() // the next command waits for this call, and no longer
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
	r := answer.(*reading)
	r.CommandID = c.tracker.addTyped(a.Command, r.paneID)
	return r, nil
}

type resultArgs struct {
	CommandID string   `json:"commandId" arg:"required" help:"The ID in the Result line"`
	Timeout   *float64 `json:"timeout" help:"Seconds to wait for its end. Default 0"`
	WaitFor   string   `json:"waitFor" help:"Go regexp: return once the output matches; asked again, it waits for a new match"`
	From      int      `json:"from" help:"First line, from 1; negative counts from the end. Lines + 1 gives only what is new"`
	Lines     int      `json:"lines" range:"1,2147483647" help:"How many"`
	Column    int      `json:"column" range:"1,2147483647" help:"First byte, in a very long line"`
	Pattern   string   `json:"pattern" help:"Go regexp: keep only the lines that match"`
}

func getCommandResult(c *call, a resultArgs) (reply, error) {
	waitFor, err := compile("waitFor", a.WaitFor)
	if err != nil {
		return nil, err
	}
	pattern, err := compile("pattern", a.Pattern)
	if err != nil {
		return nil, err
	}
	j, err := c.tracker.get(commandID(a.CommandID))
	if err != nil {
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

// inputCheck is how often a wait asks whether its command has begun to wait for input.
const inputCheck = 125 * time.Millisecond

// awaitResult waits up to limit for j to end, to print waitFor or to want input.
func (c *call) awaitResult(j *job, limit time.Duration, waitFor *regexp.Regexp, p page) (reply, error) {
	deadline, tick := time.After(limit), time.Tick(inputCheck)
	r := &commandResult{Command: j.title, Pane: j.pane.ID, Result: commandURI(j.id)}
	var interrupts <-chan struct{}
	if c.shell != nil {
		interrupts = c.shell.takeInterrupts()
	}
	interrupt := func() {
		j.awaitUnderWay(context.Background())
		c.tmux.paste(j.pane, "\x03")
	}
	watch := j.watch(waitFor, p.from)
	for wanted := false; ; {
		done := isClosed(j.done) // before the glance, so that it has all the output
		g := watch.glance()
		r.Match = g.match
		c.progress(g.lastLine)
		// On the command line a question is for the person, and the wait goes on.
		if g.wantsInput && !wanted && c.shell != nil {
			c.shell.remark(strings.TrimSpace(fmt.Sprintf("the command is waiting for input in pane %s (tmux-mcp attach %[1]s): %s", j.pane.ID, g.lastLine)))
		}
		wanted = g.wantsInput
		if done || g.matched || r.timedOut || g.wantsInput && c.shell == nil {
			return c.describeResult(j, r, p), nil
		}
		select {
		case <-j.done:
		case <-g.news:
		case <-tick:
		case <-deadline:
			r.timedOut = true
		case <-interrupts:
			interrupt()
		case <-c.ctx.Done():
			if len(interrupts) > 0 { // it came during the handover
				interrupt()
			}
			return nil, c.ctx.Err()
		}
	}
}

// statusOf returns the Status of a command that has ended, or not, with that exit code, if it is known.
func statusOf(done bool, code *int) string {
	switch {
	case !done:
		return "pending"
	case code != nil && *code == 0:
		return "completed"
	}
	return "error"
}

// describeResult fills in r as j stands now.
func (c *call) describeResult(j *job, r *commandResult, p page) *commandResult {
	isDefaultPage := p == page{}
	switch {
	case c.whole:
		p.size = math.MaxInt
	case p.lines > 0:
		p.size = longReplyCap
	default:
		p.size = replyCap
	}
	s := j.status(p)
	r.Status, r.Output, r.Cut, r.Gap, r.Note = statusOf(s.done, s.code), s.output, s.cut, s.gap, s.note
	if !s.done || !s.whole {
		r.Lines = &s.lines
	}
	switch {
	case s.done:
		r.ExitCode = s.code
	case c.shell != nil:
		r.Note = "Command still executing in pane " + j.pane.ID
	case s.fullScreen:
		r.Note = "Command still executing, and waiting for input in a full-screen program, whose screen is shown; use send-keys."
		if v, err := c.tmux.look(j.pane, 0); err == nil && isDefaultPage {
			r.Output = c.lastOf(joinLines(v.screen()), replyCap, "capture-pane has them")
		}
	case s.wantsInput:
		r.Note = "Command still executing, and waiting for input; answer with send-keys."
	default:
		r.Note = "Command still executing; get-command-result waits for it."
	}
	return r
}

type captureCommandsArgs struct {
	readArg
	Last    int      `json:"last" range:"1,100" help:"How many. Default 1"`
	Timeout *float64 `json:"timeout" help:"Seconds to wait for a running one to end. Default 0"`
}

// A capturedCommand is one entry in the reply of capture-commands.
type capturedCommand struct {
	Status    string   `json:"status"`
	ExitCode  *int     `json:"exitCode,omitzero"`
	Command   string   `json:"command,omitzero"`
	Directory string   `json:"directory,omitzero"`
	Duration  *float64 `json:"duration,omitzero"` // in seconds
	Pane      string   `json:"pane"`
	Gap       string   `json:"gap,omitzero"`
	Note      string   `json:"note,omitzero"`
	Output    string   `json:"output"`
}

type capturedCommands struct {
	commands []capturedCommand
	timedOut bool
}

func (r capturedCommands) MarshalJSON() ([]byte, error) { return compactJSON(r.commands), nil }

func (r capturedCommands) text() string {
	oneLine := func(text string) string { return strings.ReplaceAll(harmless(clipTo(text, 1000)), "\n", `\n`) }
	var all []string
	for _, k := range r.commands {
		var duration string
		if k.Duration != nil {
			duration = fmt.Sprintf("%.1fs", *k.Duration)
		}
		all = append(all, report(k.Output, "Status", k.Status, "Exit code", number(k.ExitCode), "Command", oneLine(k.Command),
			"Directory", oneLine(k.Directory), "Duration", duration, "Pane", k.Pane, "Gap", k.Gap, "Note", k.Note))
	}
	for i := range len(all) - 1 { // an empty line comes between two
		all[i] = strings.TrimSuffix(all[i], "\n") + "\n"
	}
	return strings.Join(all, "\n")
}

func (r capturedCommands) status() exitStatus {
	if r.timedOut {
		return exitTimeout
	}
	return 0
}

func captureCommands(c *call, a captureCommandsArgs) (reply, error) {
	p, err := c.tmux.paneToRead(a.PaneID)
	if err != nil {
		return nil, err
	}
	limit := c.limit(a.Timeout, 0)
	h, err := c.tracker.history(c.ctx, p, max(a.Last, 1), limit, c.progress)
	if err != nil {
		return nil, err
	}
	r := capturedCommands{timedOut: h.running && limit > 0}
	if len(h.commands) == 0 {
		r.commands = []capturedCommand{c.screenInstead(p, h)}
		return r, nil
	}
	const leastRoom = 400
	room := max(replyCap/len(h.commands), leastRoom)
	if c.whole {
		room = math.MaxInt
	}
	for _, k := range h.commands {
		seconds := k.duration.Round(time.Millisecond).Seconds()
		entry := capturedCommand{Status: statusOf(k.code != nil, k.code), ExitCode: k.code, Command: k.text, Directory: k.directory, Duration: &seconds,
			Pane: p.ID, Gap: k.gap, Output: output{text: []byte(k.output)}.ends(room, "capture-pane and find-text have them")}
		switch k.visibility {
		case textHidden:
			entry.Note = "It was kept out of the shell's history, so its text and output are not given."
		case textRepeatedOrHidden:
			entry.Note = "It repeats the command before or was kept out of the history, and the scrollback no longer tells which, so its text and output are not given."
		}
		r.commands = append(r.commands, entry)
	}
	return r, nil
}

// screenInstead is the reply for a pane that has no recorded commands.
func (c *call) screenInstead(p pane, h history) capturedCommand {
	k := capturedCommand{Status: "unknown", Pane: p.ID, Output: c.lastOf(h.screen, replyCap, "capture-pane has them")}
	if h.running {
		k.Status = "pending"
	}
	const unrecorded = "This pane does not record its commands, so this is its screen, with no exit code. "
	switch {
	case h.isRecorded:
		k.Note = "No command has run in this shell yet, so this is its screen."
	case h.shell == "":
		k.Note = unrecorded + "Only bash, zsh and fish can, with a line in the rc file such as: " + bash.initLine()
	default:
		k.Note = unrecorded + "To record them, add to the shell's rc file: " + h.shell.initLine()
	}
	return k
}
