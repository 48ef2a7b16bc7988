package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// A hookEvent is what a hook is told, as far as we use it.
type hookEvent struct {
	Name       string           `json:"hook_event_name"`
	Session    string           `json:"session_id"`
	Transcript string           `json:"transcript_path"`
	Source     string           `json:"source"`
	PromptID   string           `json:"prompt_id"`
	Prompt     string           `json:"prompt"`
	Message    string           `json:"last_assistant_message"`
	Error      string           `json:"error"`
	Tool       string           `json:"tool_name"`
	Input      json.RawMessage  `json:"tool_input"`
	Background []backgroundWork `json:"background_tasks"`

	StatusFile string `json:"status_file"` // ours
}

type backgroundWork struct {
	ID   string `json:"id"`
	Type string `json:"type"`
}

// toolsListed is our own event: the agent's server has been asked for its tools.
const toolsListed = "ToolsListed"

// claudeHook passes an event to the runner. It prints nothing and never fails,
// since Claude Code would take either for a decision.
func claudeHook(fifo string) error {
	var e hookEvent
	json.NewDecoder(os.Stdin).Decode(&e) // a field of a new type spoils no other
	home, _ := os.UserHomeDir()
	config := cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), filepath.Join(home, ".claude"))
	e.StatusFile = filepath.Join(config, "sessions", os.Getenv("CLAUDE_PID")+".json")
	tellRunner(fifo, e)
	return nil
}

// announceTools lets an agent's first task wait until the agent has our tools.
func (ts teams) announceTools() {
	if ts.opts.agent != "" {
		tellRunner(os.Getenv(hooksEnv), hookEvent{Name: toolsListed})
	}
}

func tellRunner(fifo string, e hookEvent) {
	fd, err := syscall.Open(fifo, syscall.O_WRONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	f := os.NewFile(uintptr(fd), fifo)
	defer f.Close()
	if lock, err := os.OpenFile(fifo+".lock", os.O_RDONLY|os.O_CREATE, 0o600); err == nil && takeLock(context.Background(), lock) == nil {
		defer unlock(lock) // long writes could mix
	}
	fmt.Fprintf(f, "\n%s\n", compactJSON(e)) // the first newline ends what a killed hook left
}

// listen makes the FIFO and reads it, unless it is there: cleaners of /tmp remove old files.
func (c *claude) listen() error {
	if _, err := os.Stat(c.fifo); err == nil {
		return nil
	}
	if err := cmp.Or(c.tmux.dir.restore(filepath.Dir(c.fifo)), syscall.Mkfifo(c.fifo, 0o600)); err != nil {
		return err
	}
	f, err := os.OpenFile(c.fifo, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	go func() {
		for r := bufio.NewReader(f); ; {
			l, err := r.ReadBytes('\n')
			if err != nil {
				return
			}
			if e := new(hookEvent); json.Unmarshal(l, e) == nil {
				c.events <- *e
				signalOnce(c.wake)
			}
		}
	}()
	return nil
}

func (c *claude) hear(e hookEvent) {
	t := cmp.Or(c.current, new(claudeTurn))
	c.statusFile, c.transcript = cmp.Or(e.StatusFile, c.statusFile), cmp.Or(e.Transcript, c.transcript)
	switch e.Name {
	case toolsListed:
		c.hasTools = true
	case "SessionStart":
		if c.started.IsZero() {
			c.started = time.Now()
		}
		if e.Source == "clear" { // one that was never prompted cannot be resumed
			c.conversation.Store(new(conversationRef))
		}
	case "UserPromptSubmit":
		c.working, c.request = time.Now(), ""
		c.conversation.Store(&conversationRef{e.Session, e.Transcript})
		signalOnce(c.wake)
		first := !t.accepted && t.header != "" && strings.Contains(e.Prompt, t.header)
		if first || len(t.unfinished()) > 0 && strings.HasPrefix(e.Prompt, "<task-notification>") {
			t.accepted, t.promptID, t.stop = true, e.PromptID, nil
			if e.PromptID == c.lastPrompt { // it met a turn that had just begun, and may get one of its own after that
				t.promptID = ""
			}
		}
		c.lastPrompt = e.PromptID
	case "PermissionRequest":
		c.request = "it asks to use " + e.Tool + ": " + clipTo(string(e.Input), 1000)
	case "Stop", "StopFailure":
		c.working, c.request = time.Time{}, ""
		if e.Name == "Stop" {
			c.background = e.Background
		}
		if t.accepted && (e.PromptID == t.promptID || t.promptID == "") { // another hook can make it go on, and stop again
			t.stop = &e
		}
	}
}
