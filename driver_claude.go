package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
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

var preApproved = []string{"list-agents", "list-tasks", "add-task", "wait-for-tasks", "subscribe", "publish"}

// isClaude allows for a wrapper, such as npx @anthropic-ai/claude-code, if there is no ready.
func (g *agentSpec) isClaude() bool {
	words := splitCommand(g.Command).words
	return len(words) > 0 && filepath.Base(words[0]) == "claude" ||
		g.Ready == "" && slices.ContainsFunc(words, func(w string) bool { return strings.Contains(filepath.Base(w), "claude") })
}

func checkClaudeFlags(words []string) error {
	for _, word := range words {
		switch name, _, _ := strings.Cut(word, "="); name {
		case "-p", "--print", "--bare", "--safe-mode":
			return usagef("an agent cannot run claude with %s, as it must be interactive and have hooks; leave that out", name)
		case "--append-system-prompt", "--append-system-prompt-file":
			return usagef("an agent cannot run claude with %s; put that text in instructions", name)
		}
	}
	return nil
}

var perSession = lazyRegexp(`^CLAUDE_(PID|PROJECT_DIR|EFFORT|ENV_FILE|CODE_(SESSION|MESSAGING|CHILD|ENTRYPOINT|EXECPATH|STARTER|PERSONS|SSE_PORT|SIMPLE|SAFE_MODE))`)

// claudeEnv returns the user's settings for Claude Code in our environment,
// without what belongs to a session of it that started us.
func claudeEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return !strings.HasPrefix(entry, "ANTHROPIC_") && !strings.HasPrefix(entry, "CLAUDE_") || perSession().MatchString(entry)
	})
}

func (c *claude) setUp() ([]string, error) {
	dir, err := c.tmux.dir.path()
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	c.fifo, c.events = filepath.Join(dir, "hooks"), make(chan hookEvent, 1024)
	settings, err := c.settings(self)
	if err != nil {
		return nil, err
	}
	type server struct {
		Command    string            `json:"command"`
		Args       []string          `json:"args"`
		Env        map[string]string `json:"env"`
		AlwaysLoad bool              `json:"alwaysLoad"`
	}
	ours := server{self, append(c.opts.args(), "--as-agent", c.opts.agent), map[string]string{hooksEnv: c.fifo}, true}
	args := []string{"--allowedTools"}
	for _, name := range preApproved {
		args = append(args, "mcp__"+claudeServer+"__"+name)
	}
	for _, f := range [][3]string{
		{"--settings", "settings.json", string(settings)},
		{"--mcp-config", "mcp.json", string(compactJSON(map[string]map[string]server{"mcpServers": {claudeServer: ours}}))},
		{"--append-system-prompt-file", "role.md", c.briefing()},
	} {
		args = append(args, f[0], filepath.Join(dir, f[1]))
		err = cmp.Or(err, os.WriteFile(filepath.Join(dir, f[1]), []byte(f[2]), 0o600))
	}
	if was := c.spec.Conversation; isName(was.ID) {
		if _, err := os.Stat(was.Transcript); err == nil { // with the snapshot on, edited instructions would be ignored
			args = append(args, "--resume", was.ID, "--system-prompt-snapshot", "off")
		}
	}
	return args, cmp.Or(err, c.listen())
}

// settings adds our hooks to any --settings in the command, of which only the last would count.
func (c *claude) settings(self string) ([]byte, error) {
	all, hooks := map[string]json.RawMessage{}, map[string][]json.RawMessage{}
	words := splitCommand(c.spec.Command).words
	for i, word := range words {
		value, ok := strings.CutPrefix(word, "--settings=")
		if word == "--settings" && i+1 < len(words) {
			value, ok = words[i+1], true
		}
		if !ok {
			continue
		}
		data, err := []byte(value), error(nil)
		if !strings.HasPrefix(strings.TrimSpace(value), "{") {
			path, _ := absPath(os.ExpandEnv(value))
			data, err = os.ReadFile(path)
		}
		if err = cmp.Or(err, json.Unmarshal(bytes.TrimPrefix(data, []byte(byteOrderMark)), &all)); err == nil && all["hooks"] != nil {
			err = json.Unmarshal(all["hooks"], &hooks)
		}
		if err != nil || all == nil || hooks == nil {
			return nil, fmt.Errorf("cannot read the --settings in its command: %w", cmp.Or(err, errors.New("null is no object")))
		}
	}
	hook := fmt.Appendf(nil, `{"hooks":[{"type":"command","command":%s,"args":%s}]}`, compactJSON(self), compactJSON([]string{"agent-process", "hook", c.fifo}))
	for _, event := range []string{"SessionStart", "UserPromptSubmit", "PermissionRequest", "Stop", "StopFailure"} {
		hooks[event] = append(hooks[event], hook)
	}
	all["hooks"] = compactJSON(hooks)
	return compactJSON(all), nil
}

func (c *claude) briefing() string {
	text := fmt.Sprintf("You are %s, an agent in the team %s. Tasks come as messages that begin with [task ID from SENDER], "+
		"and the last message of your turn is the sender's response, so make it complete in itself. "+
		"The %s server's list-agents, add-task, wait-for-tasks, list-tasks, subscribe and publish reach the rest of the team.",
		c.spec.Name, c.store.name, claudeServer)
	if c.spec.Supervisor {
		text += " You are a supervisor: " + fromUs + " sends you a task when another agent blocks, fails a task or dies."
	}
	if c.spec.Role != "" {
		text += "\n\nYour role: " + c.spec.Role
	}
	return text + "\n\n" + c.spec.Instructions
}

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
		c.conversation.Store(&conversationRef{ID: e.Session, Transcript: e.Transcript})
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

// A claudeTurn is a task that has been typed.
type claudeTurn struct {
	header   string
	promptID string
	accepted bool
	stop     *hookEvent
	older    []backgroundWork // was running before it began
	lingered time.Time        // when its own background work last showed
}

// unfinished returns the background work that the turn has left.
func (t *claudeTurn) unfinished() []backgroundWork {
	if t.stop == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(t.stop.Background), func(w backgroundWork) bool { return slices.Contains(t.older, w) })
}

// claudePrompt begins with a header, which marks the prompt as ours and keeps a
// leading ! or / from being a command.
func claudePrompt(k task, after []task) (header, text string) {
	header = "[task " + k.ID + " from " + k.From
	if k.Topic != "" {
		header += ", topic " + quoted(k.Topic)
	}
	text = header + "]\n" + k.Prompt
	for _, before := range after {
		text += fmt.Sprintf("\n\n[response of %s to the earlier task %s]\n%s", before.Agent, before.ID, before.Response)
	}
	return "[task " + k.ID + " ", typable(text)
}

func (c *claude) turn(ctx context.Context, k task, after []task) ending {
	header, text := claudePrompt(k, after)
	t := &claudeTurn{header: header, older: c.background}
	c.current = t
	defer func() { c.current = nil }()
	// The space keeps a final \ or completion from swallowing the Enter.
	err := cmp.Or(c.listen(), c.emptyInputBox(ctx), ctx.Err())
	if err == nil {
		err = c.tmux.paste(c.pane, pasteStart+strings.ReplaceAll(text, "\n", "\r")+" "+pasteEnd+"\r")
	}
	if err != nil {
		return ending{status: taskFailed, problem: "it was not delivered: " + err.Error()}
	}
	lastActive := time.Now()
	for step := time.Millisecond; ; step = min(2*step, 200*time.Millisecond) {
		now := c.reported()
		if c.ask(now.Detail); now.Status != agentIdle {
			lastActive = time.Now()
		} else if e, over := c.ending(t, time.Since(lastActive)); over {
			return e
		}
		select {
		case e := <-c.events:
			c.hear(e)
			step = time.Millisecond / 2
		case <-time.After(step):
		case <-ctx.Done():
			if context.Cause(ctx) == errInterrupt {
				c.interrupt(t)
			}
			return ending{}
		}
	}
}

// ending says how a turn ended, if it has, now that Claude Code has been idle for a time.
func (c *claude) ending(t *claudeTurn, idle time.Duration) (e ending, over bool) {
	work := t.unfinished()
	switch {
	case !t.accepted:
		c.leftOver = idle > acceptPatience
		return ending{status: taskFailed, problem: "Claude Code did not take the prompt within 30 s; look at its pane"}, c.leftOver
	case t.stop == nil:
		c.leftOver = true
		return ending{status: taskCancelled, problem: "the turn was interrupted in its pane, or a hook refused the prompt"}, true
	case t.stop.Name == "StopFailure":
		return ending{status: taskFailed, problem: cmp.Or(t.stop.Message, "API error") + " (" + t.stop.Error + ")"}, true
	case len(work) > 0: // its end starts another turn, unless a person has stopped it
		onlyShells := !slices.ContainsFunc(work, func(w backgroundWork) bool { return w.Type != "shell" })
		if c.status().Status != "idle" || !onlyShells || idle < hookLag {
			t.lingered = time.Now()
		}
		if time.Since(t.lingered) < 2*hookLag {
			return e, false
		}
	}
	return ending{status: taskCompleted, response: t.stop.Message}, true
}

// interrupt presses Escape, only while there is a turn to stop: twice at rest opens a dialog.
func (c *claude) interrupt(t *claudeTurn) {
	poll(c.life, 5*time.Second, func() (bool, error) {
		s := c.status().Status
		return t.stop != nil || t.accepted && s != "idle" && s != "shell", nil
	})
	if c.reported().Status != agentIdle {
		c.tmux.paste(c.pane, "\x1b")
		c.leftOver = true
		if c.status().Status == "" { // before the first token, nothing else would tell
			sleep(c.life, hookLag)
			c.working = time.Time{}
		}
		poll(c.life, 2*time.Second, func() (bool, error) { return c.reported().Status != agentBlocked, nil })
	}
}

var (
	inputBox      = lazyRegexp(`(?s)^(?:.*\n)?───[^\n]*\n([❯!].*?)\n───[^\n]*(?:\n|$)`)
	historySearch = lazyRegexp(`search prompts:|no matching prompt:`)
	hintText      = lazyRegexp(`(\x1b\[7m.\x1b\[0;2m|\x1b\[2m)(\x1b\[\d9m)*[^\x1b\n]*|\x1b\[[\d;:]*m`)
)

// readInputBox returns the text in the input box, and whether that has the keyboard.
func (c *claude) readInputBox() (text string, found bool) {
	lines, _ := c.tmux.lastLines(c.pane.ID, 0, true)
	screen := strings.Join(lines, "\n")
	m := inputBox().FindStringSubmatch(hintText().ReplaceAllString(screen, ""))
	if m == nil || historySearch().MatchString(tail(screen, 600)) {
		return "", false
	}
	c.sawBox = true
	return strings.Join(strings.Fields(strings.TrimPrefix(m[1], "❯")), " "), true
}

// emptyInputBox keeps a prompt from joining text that is in the box, where after
// a ! it would run as a command. Ctrl-S sets a person's draft aside until the turn
// is over, but in an empty box it would bring one back.
func (c *claude) emptyInputBox(ctx context.Context) error {
	defer func() { c.leftOver = false }()
	read := func() string { text, _ := c.readInputBox(); return text }
	for range 4 {
		box, keys := read(), "\x13"
		switch {
		case box == "":
			return nil
		case box == "!":
			keys = "\x7f"
		case c.leftOver && (strings.HasPrefix(box, "[task ") || strings.HasPrefix(box, "[Pasted text")):
			keys = strings.Repeat("\x15", 16)
		}
		if err := c.tmux.paste(c.pane, keys); err != nil {
			return err
		}
		poll(ctx, time.Second, func() (bool, error) { return read() != box, nil })
	}
	return errors.New("the input box holds text that could not be set aside; clear it in its pane")
}
