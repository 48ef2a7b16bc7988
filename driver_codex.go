package main

// This file drives Codex. Flags add our hooks and server for one process, so no
// file of the user's is touched. A hook says that a prompt was taken, and names
// the transcript. Only the transcript tells how every turn ends, since no hook
// follows an API error. The pane's title says whether Codex is in a dialog.

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// firstHookPatience is how long Codex may rest after its first prompt with no hook run. After that its hooks are taken to be off.
const firstHookPatience = 10 * time.Second

func codexProgram() program {
	const elsewhere = "its turns would run on another server, out of reach of our hooks; leave that out"
	return program{
		kind: kindCodex, name: "Codex", npm: "@openai/codex", oldest: "0.177.4",
		env: []string{"OPENAI_*", "AZURE_OPENAI_*", "CODEX_HOME", "CODEX_SQLITE_HOME", "CODEX_API_KEY", "CODEX_ACCESS_TOKEN",
			"CODEX_CA_CERTIFICATE", "CODEX_OSS_*"},
		secrets: []string{"OPENAI_API_KEY", "AZURE_OPENAI_API_KEY", "CODEX_API_KEY", "CODEX_ACCESS_TOKEN"},
		flags: flagSyntax{
			switches: []string{"--oss", "--search", "--no-alt-screen", "--no-daemon", "--strict-config", "--worktree", "--last", "--all",
				"--approve-for-me", "--yolo", "--dangerously-bypass-approvals-and-sandbox", "--dangerously-bypass-hook-trust"},
			lists:    []string{"-i", "--image"},
			refused:  map[string]string{"--remote": elsewhere, "--cloud": elsewhere},
			once:     []string{"-i", "--image", "--last", "--all"},
			moving:   []string{"--worktree", "-C", "--cd"},
			cosmetic: []string{"-m", "--model", "--no-alt-screen", "--no-daemon"},
		},
		newDriver: func(term terminal) driver {
			return &codex{term: term, dialogs: dialogs{term: term, dialogIn: codexDialogIn}}
		},
	}
}

// A codex drives one Codex process.
type codex struct {
	term       terminal
	dialogs    dialogs
	transcript transcriptReader
	tools      toolsWait

	thread     string    // the start of the conversation's ID, as the title last gave it
	turn       string    // the one that is running
	unheard    time.Time // when the first prompt was sent, until a hook tells of it
	hasHooks   bool
	modelAsked bool // the turn's prompt has got past the user's hooks
	retries    retryWatch
}

// A codexEvent is a hook's name in the settings, and in the record of trusted hooks.
type codexEvent struct{ name, trustName string }

// codexEvents are the hooks that we add.
var codexEvents = []codexEvent{{"SessionStart", "session_start"}, {"UserPromptSubmit", "user_prompt_submit"}, {"PermissionRequest", "permission_request"}}

func (c *codex) launch(plan launchPlan) (launchChanges, error) {
	if err := checkCodexSettings(plan.arguments); err != nil {
		return launchChanges{}, err
	}
	// The setting developer_instructions would replace the user's, and is ignored on resuming.
	briefing := filepath.Join(plan.runDir, "briefing.json")
	output := fmt.Appendf(nil, `{"hookSpecificOutput":{"hookEventName":"SessionStart","additionalContext":%s}}`, compactJSON(plan.briefing))
	if err := os.WriteFile(briefing, output, 0o600); err != nil {
		return launchChanges{}, err
	}
	changes := launchChanges{omit: withFlags(plan.arguments, "--no-daemon")}
	if was := plan.spec.Conversation; canResume(was) {
		changes.args, changes.resumed = []string{"resume", was.ID}, true
	}
	changes.args = append(changes.args, "--no-daemon")
	settings := append(codexHooks(shellLine(plan.hook), "cat "+shellQuote(briefing)),
		codexServer(plan.server), `tui.terminal_title=["run-state","activity","thread-id"]`)
	for _, setting := range settings {
		changes.args = append(changes.args, "-c", setting)
	}
	return changes, nil
}

// checkCodexSettings refuses a -c in the user's command that one of ours would silently replace.
func checkCodexSettings(arguments []argument) error {
	for _, a := range withFlags(arguments, "-c", "--config") {
		key, _, _ := strings.Cut(strings.Join(a.values, ""), "=")
		key = strings.TrimSpace(key)
		isOurs := func(event codexEvent) bool { return key == "hooks."+event.name }
		if key == "hooks" || key == "hooks.state" || slices.ContainsFunc(codexEvents, isOurs) {
			return fmt.Errorf("an agent cannot run codex with -c %s, which it needs for its own hooks; put yours in config.toml", key)
		}
	}
	return nil
}

// codexHooks returns the settings that add our hooks, and that trust those and no others.
func codexHooks(report, brief string) (settings []string) {
	const timeout = 600 // seconds, as by default; it is part of what is trusted
	var trusted []string
	for _, event := range codexEvents {
		command, moreJSON, moreTOML := report, "", ""
		if event.name == "SessionStart" { // with a limit of 0, a long briefing is not cut
			command, moreJSON, moreTOML = brief, `"additionalContextLimit":0,`, ",additionalContextLimit=0"
		}
		settings = append(settings, fmt.Sprintf(`hooks.%s=[{hooks=[{type="command",command=%s,timeout=%d%s}]}]`, event.name, compactJSON(command), timeout, moreTOML))
		// Codex hashes exactly this text, with its keys in order.
		identity := fmt.Appendf(nil, `{"event_name":"%s","hooks":[{%s"async":false,"command":%s,"timeout":%d,"type":"command"}]}`, event.trustName, moreJSON, compactJSON(command), timeout)
		trusted = append(trusted, fmt.Sprintf(`"/<session-flags>/config.toml:%s:0:0"={trusted_hash="sha256:%x"}`, event.trustName, sha256.Sum256(identity)))
	}
	return append(settings, "hooks.state={"+strings.Join(trusted, ",")+"}")
}

// codexServer returns the setting that adds our server. JSON's strings and arrays are TOML's too.
func codexServer(server mcpServer) string {
	var env, tools []string
	for name, value := range server.Env {
		env = append(env, fmt.Sprintf("%s=%s", compactJSON(name), compactJSON(value)))
	}
	// Codex gives a server few variables unless they are named, and ours needs the rest to start other agents.
	inherited := []string{}
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); server.Env[name] == "" {
			inherited = append(inherited, name)
		}
	}
	for _, name := range preApproved {
		tools = append(tools, name+`={approval_mode="approve"}`)
	}
	return fmt.Sprintf(`mcp_servers.%s={command=%s,args=%s,env={%s},env_vars=%s,tools={%s},tool_timeout_sec=%.0f,omit_tools_from=["deferred"]}`,
		serverName, compactJSON(server.Command), compactJSON(server.Args), strings.Join(env, ","), compactJSON(inherited),
		strings.Join(tools, ","), longestCall.Seconds())
}

// A codexHook is what a hook is told, as far as we use it.
type codexHook struct {
	Name       string          `json:"hook_event_name"`
	Session    string          `json:"session_id"`
	Transcript string          `json:"transcript_path"`
	Directory  string          `json:"cwd"`
	Turn       string          `json:"turn_id"`
	Subagent   string          `json:"agent_id"`
	Prompt     string          `json:"prompt"`
	Tool       string          `json:"tool_name"`
	Input      json.RawMessage `json:"tool_input"`
}

func (c *codex) hear(m hookMessage) {
	c.tools.hear(m)
	var e codexHook
	json.Unmarshal(m.Payload, &e) // if a field has changed its type, the others are still read
	switch {
	case e.Name == "PermissionRequest":
		c.dialogs.expect(codexPermission(e.Tool, e.Input))
	case e.Name == "UserPromptSubmit" && e.Subagent == "":
		c.readTranscript() // to the end of any turn before
		c.followThread(e.Session)
		c.unheard, c.hasHooks = time.Time{}, true
		c.transcript.follow(e.Transcript, c.term.wake)
		if e.Turn != c.turn { // else a person has added to the running turn
			c.turn, c.modelAsked = e.Turn, false
		}
		c.term.report(conversationKnown{e.Session, e.Transcript, e.Directory})
		c.term.report(promptAccepted{turn: e.Turn, text: e.Prompt})
	}
}

// followThread notes the conversation's ID, or the start of it. No hook runs at /clear, but the ID changes.
func (c *codex) followThread(id string) {
	same := strings.HasPrefix(id, c.thread) || strings.HasPrefix(c.thread, id)
	if !same {
		c.term.report(conversationCleared{})
	}
	c.thread = id
}

var patchedFile = lazyRegexp(`(?m)^\*\*\* (?:\w+ File|Move to): (.+)$`)

// codexPermission words a request, and says how its dialog is known.
func codexPermission(tool string, input json.RawMessage) dialogRequest {
	var in struct{ Command string }
	json.Unmarshal(input, &in)
	var files []string
	for _, m := range patchedFile().FindAllStringSubmatch(in.Command, -1) {
		files = append(files, m[1])
	}
	r := dialogRequest{questionAsked: permissionTo("use the tool "+tool, inPlainWords(input))}
	switch parts := strings.SplitN(tool, "__", 3); {
	case tool == "Bash":
		r.questionAsked, r.mark = permissionTo("run this command", in.Command), "$ "+in.Command
	case tool == "apply_patch" && files != nil:
		r.questionAsked, r.mark = permissionTo("edit these files", strings.Join(files, ", ")), filepath.Base(slices.Min(files))
	case len(parts) == 3 && parts[0] == "mcp":
		r.mark = parts[1] + ` MCP server to run tool "` + parts[2]
	}
	return r
}

// A codexRecord is a line of the transcript, as far as we use it.
type codexRecord struct {
	Type    string `json:"type"`
	Payload struct {
		Type      string                `json:"type"`
		Turn      string                `json:"turn_id"`
		Item      struct{ Type string } `json:"item"`
		Response  string                `json:"last_agent_message"`
		Error     *codexError           `json:"error"`
		Tool      string                `json:"name"`
		Arguments string                `json:"arguments"`
		Usage     struct {
			Input  int64 `json:"input_tokens"`
			Cached int64 `json:"cached_input_tokens"`
			Output int64 `json:"output_tokens"`
		} `json:"usage"`
	} `json:"payload"`
}

type codexError struct {
	Message string          `json:"message"`
	Info    json.RawMessage `json:"codex_error_info"` // a name, or an object with the name as its key
}

// readTranscript reports what has happened in the running turn. It reads no
// further than that turn's end, since the next one's hook may not have been heard.
func (c *codex) readTranscript() {
	c.transcript.read(func(line []byte) (taken bool) {
		if c.turn == "" {
			return false
		}
		if bytes.Contains(line, []byte(c.turn)) {
			var r codexRecord
			json.Unmarshal(line, &r)
			c.noteRecord(r)
		}
		return true
	})
}

func (c *codex) noteRecord(r codexRecord) {
	p := r.Payload
	switch {
	case p.Type == "function_call" && p.Tool == "request_user_input":
		c.dialogs.expectForm(formIn([]byte(p.Arguments)))
	case p.Turn != c.turn: // it only mentions the turn
	case p.Item.Type == "UserMessage":
		c.modelAsked = true
	case r.Type == "token_usage_record":
		c.dialogs.refused = false
		c.term.report(tokensUsed(p.Usage))
		c.term.report(progressed{})
	case p.Type == "turn_aborted": // Escape, or a permission that was refused
		c.endTurn(turnInterrupted{refused: c.dialogs.refused})
	case p.Type != "task_complete": // the cases below are the ways in which a turn completes
	case p.Error != nil:
		c.endTurn(turnFailed{c.turn, "API error: " + apiErrorIn(p.Error.Message).Message, p.Error.hold()})
	case !c.modelAsked:
		c.endTurn(turnFailed{turn: c.turn, problem: "one of your Codex hooks refused the prompt"})
	default:
		c.endTurn(turnEnded{turn: c.turn, response: p.Response})
	}
}

func (c *codex) endTurn(how event) {
	c.dialogs.endTurn()
	c.term.report(how)
	c.turn, c.retries = "", retryWatch{}
}

var codexStatus = lazyRegexp(`"http_status_code":(\d+)`)

// hold says whether the error is one that a later try, or a login, may cure.
func (e *codexError) hold() hold {
	if m := codexStatus().FindSubmatch(e.Info); m != nil {
		status, _ := strconv.Atoi(string(m[1]))
		return holdOfStatus(status)
	}
	switch name := string(e.Info); {
	case strings.Contains(name, "usage_limit"), strings.Contains(name, "rate_limit"):
		return holdLimit
	case strings.Contains(name, "unauthorized"), strings.HasPrefix(e.Message, "Missing environment variable"):
		return holdLogin
	case strings.Contains(name, "server"), strings.Contains(name, "connect"), strings.Contains(name, "failed_attempts"),
		strings.HasPrefix(e.Message, "stream disconnected"):
		return holdOutage
	}
	return ""
}

var (
	// codexTitle is what our setting gives, such as "Ready | 01a2d6b3-0604...". Until it is set, Codex is starting.
	codexTitle = lazyRegexp(`^(.+) ([0-9a-f]{8}-[0-9a-f-]+)(?:\.\.\.)?$`)
	// codexRetry is the line above the input box while a request is repeated, and the reason below it.
	codexRetry = lazyRegexp(`(?m)^. (Reconnecting\.\.\.)[^\n]*esc to interrupt\)(?:\n +└ (.*))?(?:\n.*){1,12}\z`)
	// codexDialog is the end of the screen from the last line that can begin a dialog. In a narrow pane its list of keys wraps.
	codexDialog = lazyRegexp(`(?s)\A(?:.*\n)?(  (?:Would you like to|Do you want to|Field \d+/|Question \d+/).*enter to (?:confirm|submit)[^\n]*(?:\n  [^\n]*){0,2})\z`)
	// codexEmptyBox is the input box with nothing but its hint, which is dim, in it.
	codexEmptyBox = lazyRegexp(`(?m)^(?:\x1b\[[\d;:]*m)*›(?:\x1b\[[\d;:]*m| )*\x1b\[(?:0;)?2m(?:\x1b\[[\d;:]*m)*\pL.*(?:\n.*){0,4}\z`)
)

func codexDialogIn(screen string) string {
	m := codexDialog().FindStringSubmatch(screen)
	if m == nil || strings.Contains(m[1], "\n› Ask Codex") {
		return ""
	}
	return m[1]
}

func (c *codex) look() sight {
	if c.thread != "" && c.term.wakeSuspended() {
		return sight{activity: working}
	}
	c.readTranscript()
	title := codexTitle().FindStringSubmatch(c.term.title())
	if title == nil {
		return c.lookWithoutTitle()
	}
	state, thread := title[1], title[2]
	if strings.Contains(state, "Action Required") {
		if now, waits := c.lookAtDialog(); waits {
			return now
		}
	}
	c.dialogs.close()
	switch {
	case c.turn != "":
		c.retries.check(c.term, codexRetryIn)
		return sight{activity: working}
	case c.thread == "" && (!strings.HasPrefix(state, "Ready") || !c.tools.over()):
		return sight{activity: booting}
	case strings.HasPrefix(state, "Ready") && !c.unheard.IsZero() && time.Since(c.unheard) > firstHookPatience:
		return sight{stuck, "no hook has reported its prompt, so its turns cannot be followed; see that features.hooks is on in Codex's settings, and then restart-agent"}
	case strings.HasPrefix(state, "Ready"), strings.Contains(state, "Action Required"):
		c.followThread(thread)
		return sight{activity: resting}
	}
	return sight{activity: working} // at something with no prompt, such as /compact
}

// lookWithoutTitle tells a slow start from the dialogs that come before the first conversation.
func (c *codex) lookWithoutTitle() sight {
	seen := agentSighting{interactive: true, screen: withoutBlankLines(c.term.lines(false))}
	switch status, _ := seen.judge(kindCodex); {
	case strings.Contains(seen.screen, "Sign in with ChatGPT"):
		return codexProgram().notLoggedIn("run codex login, and then restart-agent")
	case status == agentBlocked, strings.Contains(seen.screen, "\n› 1. "):
		return sight{stuck, c.term.screen(1000)}
	case c.turn != "":
		return sight{activity: working}
	}
	return sight{booting, c.term.screen(500)}
}

// lookAtDialog is for when the title asks for action. It does that too for a
// question that leaves the input box free, and that Codex does not wait for.
func (c *codex) lookAtDialog() (now sight, waits bool) {
	if c.showsEmptyBox() {
		return sight{}, false
	}
	c.readTranscript() // it has a form's questions
	return c.dialogs.follow(withoutBlankLines(c.term.lines(false))), true
}

func codexRetryIn(screen string) string {
	m := codexRetry().FindStringSubmatch(screen)
	if m == nil {
		return ""
	}
	return strings.TrimSpace(m[1] + " " + m[2])
}

func (c *codex) showsEmptyBox() bool {
	screen := strings.Join(c.term.lines(true), "\n")
	return codexEmptyBox().MatchString(screen) && !strings.Contains(tail(screen, 300), "reverse-i-search")
}

func (c *codex) obstacle() string { return inputBoxObstacle(c.term, c.showsEmptyBox) }

func (c *codex) send(_ context.Context, p agentPrompt) error {
	if !c.hasHooks {
		c.unheard = time.Now()
	}
	return c.term.paste(p.asPaste() + "\r")
}

func (c *codex) answer(ctx context.Context, q questionAsked, answer string) error {
	if q.permission {
		return c.dialogs.permit(ctx, q, answer)
	}
	at := slices.Index(q.options, answer)
	isText := at < 0
	if isText {
		at = len(q.options) // "None of the above", which takes a note
	}
	if err := c.dialogs.moveTo(ctx, q, strconv.Itoa(at+1)); err != nil {
		return err
	}
	if isText {
		if err := c.dialogs.write(ctx, q, answer); err != nil {
			return err
		}
	}
	return c.dialogs.submit(ctx, q)
}

func (c *codex) interrupt(context.Context) {
	if c.turn != "" { // otherwise the turn has ended, and only the title says that it runs
		c.dialogs.escape()
	}
}
