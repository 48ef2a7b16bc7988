package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// This is the driver of Claude Code. Its hooks say when a turn begins and ends, and
// what it asks. No hook tells of Escape or of a dialog's end, so its status file
// does. Tokens are only in its transcript.

const (
	// statusFilePatience is how long after its session starts the status file may be
	// missing. After that we do without, since it is no documented interface.
	statusFilePatience = 1500 * time.Millisecond
	// toolsPatience is how long the first task waits for our server to connect. After
	// that the model is told that it is still connecting.
	toolsPatience = 5 * time.Second
	// notificationPatience is how long after a background shell has ended Claude Code has
	// to begin the turn about it. After that a person is taken to have stopped the shell.
	notificationPatience = 3 * time.Second
	// redrawPatience is how long the input box has to show a change before we look again or give up.
	redrawPatience = time.Second
	// returnPatience is how long after an interruption the prompt may take to come back
	// into the input box. After that a person is taken to have cleared it away.
	returnPatience = 3 * time.Second
	// screenInterval is the least time between readings of the screen while it is polled.
	screenInterval = 200 * time.Millisecond
)

func claudeProgram() program {
	const interactive = "it must be interactive and have hooks; leave that out"
	const instructions = "put that text in instructions"
	return program{
		kind: kindClaude, name: "Claude Code", npm: "@anthropic-ai/claude-code", oldest: "2.1.300",
		env: []string{"ANTHROPIC_*", "CLAUDE_*", "AWS_*", "GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT",
			"CLOUD_ML_REGION", "VERTEX_REGION_*", "AZURE_CLIENT_*", "AZURE_TENANT_ID", "API_TIMEOUT_MS", "MAX_THINKING_TOKENS",
			"MAX_MCP_OUTPUT_TOKENS", "MCP_TIMEOUT", "MCP_TOOL_TIMEOUT", "BASH_*_TIMEOUT_MS", "DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY",
			"DISABLE_ERROR_REPORTING", "DISABLE_PROMPT_CACHING*"},
		secrets: []string{"ANTHROPIC_*KEY", "ANTHROPIC_*TOKEN", "ANTHROPIC_CUSTOM_HEADERS", "CLAUDE_CODE_OAUTH_*", "AWS_BEARER_TOKEN_BEDROCK"},
		flags: flagSyntax{
			switches: strings.Fields(`--allow-account-switch --allow-dangerously-skip-permissions --ax-screen-reader --brief --chrome --no-chrome -c --continue
				--dangerously-skip-permissions --disable-slash-commands --exclude-dynamic-system-prompt-sections --fork-session --ide
				--restricted --strict-mcp-config --verbose`),
			lists: strings.Fields(`--add-dir --allowedTools --allowed-tools --betas --disallowedTools --disallowed-tools --file --mcp-config --tools`),
			refused: map[string]string{
				"-p": interactive, "--print": interactive, "--bare": interactive, "--safe-mode": interactive,
				"--bg": interactive, "--background": interactive, "--cloud": interactive, "--desktop": interactive,
				"--append-system-prompt": instructions, "--append-system-prompt-file": instructions,
				"--tmux": "it already has a pane; leave that out",
			},
			once:     strings.Fields(`-c --continue -r --resume --session-id --fork-session --from-pr --teleport`),
			moving:   []string{"-w", "--worktree"},
			cosmetic: []string{"--model", "--fallback-model", "--effort", "-n", "--name"},
		},
		newDriver: func(term terminal) driver {
			return &claude{term: term, transcript: claudeTranscript{since: time.Now(), counted: map[string]tokens{}}}
		},
	}
}

// A claude drives Claude Code.
type claude struct {
	term       terminal
	started    time.Time // when its first session did
	hasTools   bool
	statusFile string
	resumable  bool // its conversation has had a prompt
	transcript claudeTranscript
	requests   []*claudeRequest

	inTurn     bool      // a prompt has come, and no end
	escaped    bool      // our last try at stopping the turn was Escape
	promptID   string    // of the last prompt
	stopped    time.Time // when the last Stop came
	lastStop   claudeEvent
	olderWork  []claudeWork // was in the background before the task began
	lastActive time.Time    // when its status was last anything but idle

	screen     string
	screenRead time.Time
	boxHidden  bool // at the last look
	unanswered bool // a prompt of ours got no end, so it may be back in the input box
}

func (c *claude) launch(plan launchPlan) (launchChanges, error) {
	given := withFlags(plan.arguments, "--settings")
	settings, err := claudeSettings(given, plan.hook)
	if err != nil {
		return launchChanges{}, fmt.Errorf("cannot read the --settings in its command: %w", err)
	}
	type server struct {
		mcpServer
		AlwaysLoad bool `json:"alwaysLoad"`
	}
	servers := compactJSON(map[string]map[string]server{"mcpServers": {serverName: {plan.server, true}}})

	// The agent view would move the session to a process that outlives the pane.
	changes := launchChanges{args: []string{"--allowedTools"}, omit: given, env: []string{"CLAUDE_CODE_DISABLE_AGENT_VIEW=1"}}
	for _, name := range preApproved {
		changes.args = append(changes.args, "mcp__"+serverName+"__"+name)
	}
	settingsFile, serversFile, roleFile := filepath.Join(plan.runDir, "settings.json"), filepath.Join(plan.runDir, "mcp.json"), filepath.Join(plan.runDir, "role.md")
	changes.args = append(changes.args, "--settings", settingsFile, "--mcp-config", serversFile, "--append-system-prompt-file", roleFile)
	if was := plan.spec.Conversation; claudeCanResume(was) {
		// With the snapshot on, edited instructions would be ignored.
		changes.args = append(changes.args, "--resume", was.ID, "--system-prompt-snapshot", "off")
		changes.resumed, changes.findsDirectory = true, true
	}
	return changes, writePrivateFiles(map[string][]byte{settingsFile: settings, serversFile: servers, roleFile: []byte(plan.briefing)})
}

// claudeCanResume reports whether a conversation's transcript is there. Entering a worktree moves it to another project.
func claudeCanResume(was conversationRef) bool {
	if !isName(was.ID) {
		return false
	}
	projects := filepath.Dir(filepath.Dir(was.Transcript))
	entries, _ := os.ReadDir(projects)
	return slices.ContainsFunc(entries, func(project os.DirEntry) bool {
		_, err := os.Stat(filepath.Join(projects, project.Name(), filepath.Base(was.Transcript)))
		return err == nil
	})
}

// claudeSettings adds our hooks to the last of the command's --settings, which is the only one that counts.
func claudeSettings(given []argument, hook []string) ([]byte, error) {
	all, hooks := map[string]json.RawMessage{}, map[string][]json.RawMessage{}
	if len(given) > 0 {
		data, err := inlineOrFile(strings.Join(given[len(given)-1].values, ""))
		if err != nil {
			return nil, err
		}
		if err := decodeSettings(data, &all); err != nil {
			return nil, err
		}
		if all["hooks"] != nil {
			if err := json.Unmarshal(all["hooks"], &hooks); err != nil {
				return nil, err
			}
		}
		if all == nil || hooks == nil {
			return nil, errors.New("null is no object")
		}
	}
	add := func(event string, seconds int, words ...string) {
		args := slices.Concat(hook[1:], []string{"CLAUDE_PID", "CLAUDE_CONFIG_DIR", "HOME"}, words)
		hooks[event] = append(hooks[event],
			fmt.Appendf(nil, `{"hooks":[{"type":"command","command":%s,"args":%s,"timeout":%d}]}`, compactJSON(hook[0]), compactJSON(args), seconds))
	}
	for _, event := range []string{"SessionStart", "UserPromptSubmit", "PostToolUse", "PostToolUseFailure", "Stop", "StopFailure"} {
		add(event, 60)
	}
	const week = 7 * 24 * 60 * 60 // after which a question can be answered only in the pane
	add("PermissionRequest", week, hookWaits)
	all["hooks"] = compactJSON(hooks)
	return compactJSON(all), nil
}

// inlineOrFile returns the JSON that a flag's value is, or names.
func inlineOrFile(value string) ([]byte, error) {
	if strings.HasPrefix(strings.TrimSpace(value), "{") {
		return []byte(value), nil
	}
	path, err := absPath(os.ExpandEnv(value))
	if err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// A claudeEvent is what a hook is told, as far as we use it.
type claudeEvent struct {
	Name       string          `json:"hook_event_name"`
	Session    string          `json:"session_id"`
	Transcript string          `json:"transcript_path"`
	Directory  string          `json:"cwd"`
	Subagent   string          `json:"agent_id"`
	Source     string          `json:"source"`
	PromptID   string          `json:"prompt_id"`
	Prompt     string          `json:"prompt"`
	Message    string          `json:"last_assistant_message"`
	Error      string          `json:"error"`
	Tool       string          `json:"tool_name"`
	Input      json.RawMessage `json:"tool_input"`
	Background []claudeWork    `json:"background_tasks"`
	WakeUps    []claudeWork    `json:"session_crons"`
}

// A claudeWork is a background task, or a wake-up that a turn has scheduled.
type claudeWork struct {
	ID        string `json:"id"`
	Type      string `json:"type"`
	Recurring bool   `json:"recurring"`
	Prompt    string `json:"prompt"`
}

func (c *claude) hear(m hookMessage) {
	if m.ToolsListed {
		c.hasTools = true
		return
	}
	var e claudeEvent
	json.Unmarshal(m.Payload, &e) // a field of a new type spoils no other
	config := cmp.Or(m.Env["CLAUDE_CONFIG_DIR"], filepath.Join(m.Env["HOME"], ".claude"))
	c.statusFile = filepath.Join(config, "sessions", m.Env["CLAUDE_PID"]+".json")
	switch e.Name {
	case "SessionStart":
		c.hearSession(e)
	case "UserPromptSubmit":
		c.hearPrompt(e)
	case "PermissionRequest":
		c.hearRequest(m, e)
		c.term.report(progressed{})
	case "PostToolUse", "PostToolUseFailure":
		c.closeRequests(func(r *claudeRequest) bool { return r.isFor(e) })
		c.term.report(progressed{})
	case "Stop":
		c.inTurn, c.unanswered, c.lastStop, c.stopped = false, false, e, time.Now()
		c.transcript.expectEnd()
		c.term.report(turnEnded{e.PromptID, e.Message, claudeLeftover(e, c.olderWork)})
	case "StopFailure":
		if e.Subagent != "" { // its parent is told, and goes on
			return
		}
		c.inTurn, c.unanswered = false, false
		c.transcript.expectEnd()
		c.term.report(turnFailed{e.PromptID, cmp.Or(e.Message, "API error") + " (" + e.Error + ")", claudeHold(e.Error, e.Message)})
	}
	if e.Subagent == "" && e.Session != "" {
		c.followConversation(e)
	}
}

func (c *claude) hearSession(e claudeEvent) {
	first := c.started.IsZero()
	if first {
		c.started = time.Now()
	}
	if e.Source == "clear" || e.Source == "resume" && !first {
		c.inTurn, c.resumable, c.lastStop = false, false, claudeEvent{}
		c.term.report(conversationCleared{})
	}
	if e.Source == "resume" {
		_, err := os.Stat(e.Transcript) // it is wrong if the conversation has moved
		c.resumable = err == nil
	}
}

func (c *claude) hearPrompt(e claudeEvent) {
	automatic := strings.HasPrefix(e.Prompt, "<task-notification>") ||
		slices.ContainsFunc(c.lastStop.WakeUps, func(w claudeWork) bool { return w.isWokenBy(e.Prompt) })
	if !automatic {
		c.olderWork = slices.Concat(c.lastStop.Background, c.lastStop.WakeUps)
	}
	c.transcript.endsDue = max(0, c.transcript.endsDue) // one may have shown after we gave up on it
	c.inTurn, c.escaped, c.resumable, c.promptID = true, false, true, e.PromptID
	c.term.report(promptAccepted{e.PromptID, e.Prompt, automatic})
}

// isWokenBy allows for the hooks giving only the start of a wake-up's prompt.
func (w claudeWork) isWokenBy(prompt string) bool {
	return w.Prompt != "" && strings.Contains(prompt, head(strings.TrimSpace(w.Prompt), 200))
}

// followConversation keeps up with the transcript, which moves when Claude Code enters a worktree.
func (c *claude) followConversation(e claudeEvent) {
	c.transcript.follow(e.Session, e.Transcript, c.term.wake)
	directory := claudeProject(e.Directory, e.Transcript)
	switch {
	case c.resumable:
		c.term.report(conversationKnown{e.Session, e.Transcript, directory})
	case e.Source == "startup":
		c.term.report(conversationKnown{directory: directory})
	}
}

var notAlphanumeric = lazyRegexp(`[^a-zA-Z0-9]`)

// claudeProject returns the directory that a conversation belongs to, or nothing
// if it cannot tell. A hook's cwd follows every cd, but the transcript's directory
// is named after the project.
func claudeProject(cwd, transcript string) string {
	project := filepath.Base(filepath.Dir(transcript))
	for dir := cwd; len(dir) > 1; dir = filepath.Dir(dir) {
		if notAlphanumeric().ReplaceAllString(dir, "-") == project {
			return dir
		}
	}
	return ""
}

// claudeLeftover says what a turn has left running, besides the older work.
func claudeLeftover(stop claudeEvent, older []claudeWork) (left leftover) {
	for _, w := range slices.Concat(stop.Background, stop.WakeUps) {
		switch {
		case slices.ContainsFunc(older, func(o claudeWork) bool { return o.ID == w.ID }):
		case w.Type == "shell" || w.Type == "monitor" || w.Recurring:
			left = leftoverShell
		default:
			return leftoverWork
		}
	}
	return left
}

var claudeUnreachable = lazyRegexp(`(?i)API Error: 5\d\d|unable to connect|connection (error|refused|closed|lost)|timed out|overloaded`)

// claudeHold says what holds a turn that has failed, or nothing if the request was at fault.
func claudeHold(code, message string) hold {
	switch {
	case code == "rate_limit" || code == "billing_error":
		return holdLimit
	case code == "authentication_failed" || code == "cloud_credential_error" || strings.HasPrefix(code, "oauth_"):
		return holdLogin
	case code == "server_error" || code == "overloaded":
		return holdOutage
	case code == "unknown" && !strings.Contains(message, "API Error: 4") && claudeUnreachable().MatchString(message):
		return holdOutage
	}
	return ""
}

// A claudeStatus is what the status file says. Status is idle, shell, busy or waiting, or empty if there is no file.
type claudeStatus struct {
	Status     string `json:"status"`
	WaitingFor string `json:"waitingFor"`
}

func claudeStatusOf(path string) (s claudeStatus) {
	data, err := os.ReadFile(path)
	if err == nil && json.Unmarshal(data, &s) != nil {
		s.Status = "busy" // it is being written
	}
	return s
}

// A claudeSnapshot is all that a sight of Claude Code is judged by.
type claudeSnapshot struct {
	claudeStatus
	inSession        time.Duration // zero before its first hook
	hasTools         bool
	suspended        bool
	inTurn           bool
	transcriptBehind bool
	screen           string // only where the status file does not say enough
}

var claudeDialog = lazyRegexp(`(?i)enter to (confirm|continue|select)|esc to (cancel|exit)|❯ +\d\.`)

func (s claudeSnapshot) judge() sight {
	showsDialog := claudeDialog().MatchString(s.screen)
	busy := s.inTurn // by the hooks, unless there is a status file to ask
	if s.Status != "" {
		busy = s.Status != "idle" && s.Status != "shell"
	}
	switch {
	case s.inSession == 0 && strings.Contains(s.screen, "Select login method"):
		return claudeProgram().notLoggedIn("log in, in its pane")
	case s.inSession == 0 && showsDialog:
		return sight{stuck, "it needs an answer in its pane before it starts: " + s.screen}
	case s.inSession == 0:
		return sight{booting, "no hook has reported its start; see that disableAllHooks is off. Its screen: " + s.screen}
	case s.suspended:
		return sight{activity: working}
	case s.Status == "waiting", s.Status == "" && s.inTurn && showsDialog:
		return sight{inDialog, s.screen}
	case s.Status == "" && s.inSession < statusFilePatience, !s.hasTools && s.inSession < toolsPatience:
		return sight{activity: booting}
	case busy, s.transcriptBehind:
		return sight{activity: working}
	}
	return sight{activity: resting}
}

func (c *claude) look() sight {
	c.readTranscript()
	s := claudeSnapshot{claudeStatus: claudeStatusOf(c.statusFile), hasTools: c.hasTools, inTurn: c.inTurn}
	s.transcriptBehind = c.transcript.isBehind()
	if !c.started.IsZero() {
		s.inSession = time.Since(c.started) + 1
	}
	s.suspended = s.Status != "" && c.term.wakeSuspended()
	unreportedDialog := s.Status == "waiting" && !slices.ContainsFunc(c.requests, (*claudeRequest).isOpen)
	turnWithNoStatus := s.Status == "" && c.inTurn
	if s.inSession == 0 || unreportedDialog || turnWithNoStatus {
		s.screen = c.recentScreen()
	}
	seen := s.judge()
	c.followRequests(seen.activity)
	if s.Status != "idle" {
		c.lastActive = time.Now()
	}
	c.noticeStoppedShells()
	return seen
}

func (c *claude) readTranscript() {
	used, interrupted := c.transcript.read()
	if c.inTurn || c.transcript.isBehind() || len(c.lastStop.Background) > 0 {
		used = used.plus(c.transcript.readSubagents())
	}
	if used != (tokens{}) {
		c.term.report(tokensUsed(used))
		c.term.report(progressed{})
	}
	if c.inTurn && interrupted != "" && interrupted == c.promptID {
		c.inTurn, c.unanswered = false, false
		c.term.report(turnInterrupted{})
	}
}

// noticeStoppedShells ends a turn again if its background work has gone with no word, as when a person stops it.
func (c *claude) noticeStoppedShells() {
	if c.inTurn || len(c.lastStop.Background) == 0 || min(time.Since(c.lastActive), time.Since(c.stopped)) < notificationPatience {
		return
	}
	if slices.ContainsFunc(c.lastStop.Background, func(w claudeWork) bool { return w.Type != "shell" }) {
		return // the status file may not show it
	}
	c.lastStop.Background = nil
	c.term.report(turnEnded{c.lastStop.PromptID, c.lastStop.Message, claudeLeftover(c.lastStop, c.olderWork)})
}

func (c *claude) recentScreen() string {
	if time.Since(c.screenRead) > screenInterval {
		c.screen, c.screenRead = c.term.screen(1000), time.Now()
	}
	return c.screen
}

// obstacle looks for the input box, since the status file says idle in the
// transcript view and the history search too.
func (c *claude) obstacle() string {
	limit := redrawPatience
	if c.boxHidden {
		limit = 0
	}
	_, shows := c.readInputBox(context.Background(), limit)
	c.boxHidden = !shows
	if shows {
		return ""
	}
	return "its input box is hidden, so its tasks wait until you go back to that: " + c.term.screen(500)
}

func (c *claude) send(ctx context.Context, p agentPrompt) error {
	c.awaitReturnedPrompt(ctx)
	if err := c.emptyInputBox(ctx); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	c.unanswered = true
	return c.term.paste(p.asPaste() + "\r")
}

// interrupt stops the turn, or else the subagents that keep Claude Code busy after
// it. Escape is pressed only when there is something for it to stop: twice at rest
// it would open a dialog, or clear a draft.
func (c *claude) interrupt(ctx context.Context) {
	const escape, stopSubagents = "\x1b", "\x18\x0b" // Ctrl-X Ctrl-K, which asks to be pressed again
	status := claudeStatusOf(c.statusFile).Status
	switch {
	case status == "idle" || status == "shell":
	case status == "": // before the first token, nothing else would tell that it has stopped
		c.term.paste(escape)
		sleep(ctx, redrawPatience)
		c.inTurn = false
	case status == "waiting" || c.inTurn && !c.escaped:
		c.escaped = status != "waiting"
		c.term.paste(escape)
	default:
		c.escaped = false
		c.term.paste(stopSubagents)
		poll(ctx, redrawPatience, func() (bool, error) { return strings.Contains(c.term.screen(500), "again"), nil })
		c.term.paste(stopSubagents)
	}
}

var (
	framedBox     = lazyRegexp(`(?s)^(?:.*\n)?───[^\n]*\n([❯!].*?)\n───[^\n]*(?:\n|$)`)
	spokenBox     = lazyRegexp(`(?s)^(?:.*\n)?\$(\x{a0}.*|)$`) // in the mode for screen readers
	historySearch = lazyRegexp(`search prompts:|no matching prompt:`)
	hintText      = lazyRegexp(`(\x1b\[7m.\x1b\[0;2m|\x1b\[2m)(\x1b\[\d9m)*[^\x1b\n]*|\x1b\[[\d;:]*m`)
)

// claudeInputBox returns the text in the input box of a screen with colours, and whether that box has the keyboard.
func claudeInputBox(screen string) (text string, found bool) {
	plain := hintText().ReplaceAllString(screen, "")
	m := framedBox().FindStringSubmatch(plain)
	if m == nil {
		m = spokenBox().FindStringSubmatch(strings.TrimRight(plain, " \n"))
	}
	if m == nil || historySearch().MatchString(tail(screen, 600)) {
		return "", false
	}
	return strings.Join(strings.Fields(strings.TrimPrefix(m[1], "❯")), " "), true
}

// readInputBox waits up to limit for the box, which may be in the middle of a redraw.
func (c *claude) readInputBox(ctx context.Context, limit time.Duration) (text string, found bool) {
	poll(ctx, limit, func() (bool, error) {
		text, found = claudeInputBox(strings.Join(c.term.lines(true), "\n"))
		return found, nil
	})
	return text, found
}

// awaitReturnedPrompt waits for the sign of how an interrupted turn has ended. If the
// model had begun to answer, the transcript says so. If not, Claude Code puts the
// prompt back in the input box, which it may do after its status says idle.
func (c *claude) awaitReturnedPrompt(ctx context.Context) {
	poll(ctx, returnPatience, func() (bool, error) {
		c.readTranscript()
		if !c.inTurn {
			return true, nil
		}
		box, _ := c.readInputBox(ctx, 0)
		return box != "", nil
	})
	c.inTurn = false
}

// emptyInputBox keeps a prompt from joining text that is in the box, where after
// a ! it would run as a command. Ctrl-S sets a person's draft aside until the turn
// is over, but in an empty box it would bring one back.
func (c *claude) emptyInputBox(ctx context.Context) error {
	const stash, backspace, clearLine = "\x13", "\x7f", "\x15"
	for range 4 {
		box, found := c.readInputBox(ctx, redrawPatience)
		keys := stash
		switch {
		case !found:
			return errors.New("its input box was hidden just then")
		case box == "":
			return nil
		case box == "!":
			keys = backspace
		case c.unanswered && (strings.HasPrefix(box, "[task ") || strings.HasPrefix(box, "[Pasted text")):
			keys = strings.Repeat(clearLine, 16)
		}
		if err := c.term.paste(keys); err != nil {
			return err
		}
		poll(ctx, redrawPatience, func() (bool, error) {
			now, found := c.readInputBox(ctx, 0)
			return found && now != box, nil
		})
	}
	return errors.New("the input box holds text that could not be set aside; clear it in its pane")
}
