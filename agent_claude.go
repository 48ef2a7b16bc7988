package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"os"
	"syscall"
	"time"
)

// Claude Code's hooks say when a turn begins and ends. No hook tells of Escape or of
// a dialog's end, so its status file does.

const (
	claudeServer = "tmux"           // as register names it, so that ours takes that one's place
	hooksEnv     = "TMUX_MCP_HOOKS" // the FIFO that leads to the runner

	// hookLag is how long a turn that seems over is given to say how it ended.
	hookLag = 1500 * time.Millisecond
	// acceptPatience is how long an idle Claude Code is given to take a prompt.
	acceptPatience = 30 * time.Second
)

// A claude drives Claude Code.
type claude struct {
	*runner
	fifo   string
	events chan hookEvent

	started    time.Time // when its session did
	hasTools   bool
	statusFile string
	transcript string
	lastPrompt string    // its ID
	working    time.Time // when a turn that has not stopped last showed life
	request    string    // the permission that it last asked for
	background []backgroundWork
	dialog     string    // the screen before the session starts,
	read       time.Time // and when that was
	current    *claudeTurn
	sawBox     bool
	boxHidden  bool // at the last look
	leftOver   bool // an interrupted prompt of ours may be back in the input box
}

type claudeStatus struct {
	Status     string `json:"status"`
	WaitingFor string `json:"waitingFor"`
}

// status reads the status file, having heard every event that came before it.
func (c *claude) status() (s claudeStatus) {
	if data, err := os.ReadFile(c.statusFile); err == nil && json.Unmarshal(data, &s) != nil {
		s.Status = "busy" // it is being written
	}
	if len(c.events) == 0 {
		return s
	}
	c.hear(<-c.events)
	return c.status()
}

var claudeDialog = lazyRegexp(`(?i)enter to (confirm|continue|select)|esc to (cancel|exit)|❯ +\d\.`)

func (c *claude) condition(sure bool) condition {
	now := c.reported()
	if sure && now.Status == agentIdle && !c.takesPrompts() {
		return condition{agentBlocked, "its input box is hidden: " + c.screen(500)}
	}
	return now
}

// takesPrompts reports whether the input box is showing. The status file says idle
// in the transcript view and the history search too. If no box was ever found,
// then this version draws it otherwise, and nothing can be told.
func (c *claude) takesPrompts() bool {
	limit := inputDelay // it may be in the middle of a redraw
	if c.boxHidden {
		limit = 0
	}
	shows, _ := poll(c.life, limit, func() (bool, error) {
		_, found := c.readInputBox()
		return found || !c.sawBox, nil
	})
	c.boxHidden = !shows
	return shows
}

// reported is the condition that the hooks and the status file give.
func (c *claude) reported() condition {
	s := c.status()
	switch mode, _ := c.tty.mode(); {
	case c.started.IsZero():
		return c.beforeSession()
	case mode.cooked && s.Status != "": // Ctrl-Z has suspended it, and there is no shell for fg
		c.process.Signal(syscall.SIGCONT)
		return condition{Status: agentBusy}
	case s.Status == "waiting":
		c.stillWorking()
		if c.request == "" {
			return condition{agentBlocked, cmp.Or(s.WaitingFor, "input needed") + ": " + c.screen(1000)}
		}
		return condition{agentBlocked, cmp.Or(s.WaitingFor, "input needed") + ": " + c.request}
	case s.Status == "" && time.Since(c.started) < hookLag, !c.hasTools && time.Since(c.started) < 5*time.Second:
		return condition{Status: agentStarting}
	case s.Status == "":
		return c.withoutStatusFile()
	case s.Status != "idle" && s.Status != "shell":
		c.stillWorking()
		return condition{Status: agentBusy}
	case time.Since(c.working) < hookLag:
		return condition{Status: agentBusy}
	}
	c.working, c.request = time.Time{}, ""
	return condition{Status: agentIdle}
}

func (c *claude) stillWorking() {
	if !c.working.IsZero() {
		c.working = time.Now()
	}
}

// beforeSession tells a slow start from the dialogs that come before any hook.
func (c *claude) beforeSession() condition {
	if time.Since(c.read) > 200*time.Millisecond {
		c.dialog, c.read = c.screen(1000), time.Now()
	}
	switch {
	case claudeDialog().MatchString(c.dialog):
		return condition{agentBlocked, c.dialog}
	case time.Since(c.began) > startPatience:
		return condition{agentBlocked, "no hook has reported its start; see that disableAllHooks is off. Its screen: " + c.dialog}
	}
	return condition{Status: agentStarting}
}

// withoutStatusFile does with less, since that file is no documented interface.
func (c *claude) withoutStatusFile() condition {
	switch {
	case c.working.IsZero():
	case c.request != "" && claudeDialog().MatchString(c.screen(500)):
		return condition{agentBlocked, c.request}
	case time.Since(c.working) < hookLag || !c.wasInterrupted():
		return condition{Status: agentBusy}
	}
	c.working = time.Time{}
	return condition{Status: agentIdle}
}

// wasInterrupted reports whether the transcript's last message says so.
func (c *claude) wasInterrupted() bool {
	f, err := os.Open(c.transcript)
	if err != nil {
		return false
	}
	defer f.Close()
	f.Seek(-16<<10, io.SeekEnd)
	end, _ := io.ReadAll(f)
	last := end[max(0, bytes.LastIndex(end, []byte(`"role":"`))):]
	return bytes.Contains(last, []byte(`"text":"[Request interrupted by user`))
}
