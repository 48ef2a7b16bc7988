package main

// This file drives Gemini CLI. Hooks say when a turn begins and ends, but the one
// at the end looks the same after an API error, and none follows Escape. So the
// transcript gives each turn's outcome, and the title and screen say when it rests.

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// pasteGuard outlasts the 40 ms after a paste in which Gemini CLI takes Enter for
	// a newline. If it is too short on a busy machine, Enter is pressed again.
	pasteGuard = 60 * time.Millisecond
	// enterPatience is the least time that an Enter has to empty the input box before it is pressed again.
	enterPatience = 500 * time.Millisecond
	// nudgePatience is how long Gemini CLI has to ask again, as it does a few times,
	// when the model says nothing after a tool. After that the empty response stands.
	nudgePatience = 5 * time.Second
	// resumePatience is how long a resumed conversation has to appear. By then, an input
	// box that shows is the one that comes after it, and not the one that is about to go.
	resumePatience = 5 * time.Second
)

func geminiProgram() program {
	const batch = "it must be interactive; leave that out"
	return program{
		kind: kindGemini, name: "Gemini CLI", npm: "@google/gemini-cli", oldest: "0.72.0",
		slowStart: 70 * time.Second,
		env:       []string{"GEMINI_*", "GOOGLE_*"},
		secrets:   []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"},
		flags: flagSyntax{
			switches: []string{"-d", "--debug", "-y", "--yolo", "--skip-trust", "--screen-reader"},
			refused: map[string]string{"-p": batch, "--prompt": batch, "--acp": batch, "--experimental-acp": batch,
				"-s": geminiSandboxed, "--sandbox": geminiSandboxed},
			once:     []string{"-i", "--prompt-interactive", "-r", "--resume", "--session-id"},
			moving:   []string{"-w", "--worktree"},
			cosmetic: []string{"-m", "--model", "-d", "--debug", "--screen-reader"},
		},
		newDriver: func(term terminal) driver {
			return &gemini{term: term, dialogs: dialogs{term: term, dialogIn: geminiDialogIn}}
		},
	}
}

const geminiSandboxed = "its hooks could not reach us from inside the sandbox; leave that out"

// A gemini drives one Gemini CLI process.
type gemini struct {
	term       terminal
	dialogs    dialogs
	transcript transcriptReader

	session string    // empty until it has started
	resumed time.Time // when it began to load a conversation, if it did
	ready   bool      // it has shown its input box
	doing   activity  // at the last look
	turn    geminiTurn
}

// A geminiTurn is what is known of the last turn.
type geminiTurn struct {
	running  bool
	began    time.Time
	seenBusy bool            // until then, a title that says Ready is from before the turn
	nudgeDue time.Time       // until when it may go on, though it has ended
	messages map[string]bool // the model's messages so far; each is written several times
	last     geminiRecord    // the newest of those
	problem  string          // from the API
	notice   string          // what Gemini CLI itself has said since the model last did
	rejected bool            // a hook of the user's has turned the answer down, and its reason comes as the next prompt
	answered string          // the key of the last question of a form that we have answered
	retries  retryWatch
}

func (g *gemini) launch(plan launchPlan) (launchChanges, error) {
	users, assignment := plan.takeVariable(geminiHomeEnv)
	home, err := newGeminiHome(users, plan.runDir)
	if err != nil {
		return launchChanges{}, err
	}
	if err := home.build(plan); err != nil {
		return launchChanges{}, err
	}
	changes := home.changes(plan.arguments)
	changes.omit = append(changes.omit, assignment...)
	// Claude Code and Codex trust the worktrees of a repository that they trust. Gemini CLI goes by the path alone.
	if w := plan.spec.Checkout; w != nil && home.trusts(w.Origin) {
		changes.args = append(changes.args, "--skip-trust")
	}
	if was := plan.spec.Conversation; canResume(was) {
		changes.args, changes.resumed = append(changes.args, "--resume", was.ID), true
	}
	return changes, nil
}

// A geminiHook is what a hook is told, as far as we use it.
type geminiHook struct {
	Name       string          `json:"hook_event_name"`
	Time       time.Time       `json:"timestamp"`
	Session    string          `json:"session_id"`
	Transcript string          `json:"transcript_path"`
	Directory  string          `json:"cwd"`
	Source     string          `json:"source"`
	Prompt     string          `json:"prompt"`
	Tool       string          `json:"tool_name"`
	Input      json.RawMessage `json:"tool_input"`
	MCP        struct {
		Server string `json:"server_name"`
		Tool   string `json:"tool_name"`
	} `json:"mcp_context"`
	Details struct{ Type, Title, Command, FilePath, Prompt string } `json:"details"`
}

func (g *gemini) hear(m hookMessage) {
	var e geminiHook
	json.Unmarshal(m.Payload, &e) // a field of a new type spoils no other
	g.readTranscript(e.Time)
	if g.turn.running && g.doing != resting && e.Session != g.session {
		return // the model has run another Gemini CLI, which has inherited our hooks
	}
	switch e.Name {
	case "SessionStart":
		g.session = e.Session
		switch e.Source {
		case "clear":
			g.term.report(conversationCleared{})
		case "resume":
			g.resumed = time.Now()
		}
	case "BeforeAgent":
		g.beginTurn(e)
	case "AfterAgent":
		g.endTurn(g.turn.outcome())
		if len(g.turn.messages) > 1 && g.turn.hasAnswered() && strings.TrimSpace(g.turn.last.Content) == "" {
			g.turn.nudgeDue = time.Now().Add(nudgePatience)
		}
	case "BeforeTool":
		g.expectTool(e)
	case "Notification":
		g.expectPermission(e)
	}
}

func (g *gemini) beginTurn(e geminiHook) {
	rejected := g.turn.rejected
	nudged := !g.turn.nudgeDue.IsZero() && strings.HasPrefix(e.Prompt, "[System: ")
	g.session, g.doing = e.Session, working
	g.turn = geminiTurn{running: true, began: e.Time, messages: map[string]bool{}}
	lasting, err := filepath.EvalSymlinks(e.Transcript) // it names the file by way of this run's home
	if err != nil {
		lasting = e.Transcript
	}
	g.transcript.follow(lasting, g.term.wake)
	g.term.report(conversationKnown{e.Session, lasting, e.Directory})
	g.term.report(promptAccepted{text: e.Prompt, automatic: rejected || nudged})
}

func (g *gemini) endTurn(how event) {
	if g.turn.running {
		g.turn.running = false
		g.dialogs.endTurn()
		g.term.report(how)
	}
}

// outcome says how a turn has ended that was not interrupted.
func (t *geminiTurn) outcome() event {
	switch {
	case t.problem != "":
		return geminiFailure(t.problem)
	case !t.hasAnswered():
		return turnFailed{problem: "Gemini CLI ended the turn before the model had answered: " + cmp.Or(t.notice, "it may have found it in a loop; look at its pane")}
	}
	return turnEnded{response: t.last.Content}
}

func (t *geminiTurn) hasAnswered() bool { return t.last.ID != "" && len(t.last.Calls) == 0 }

// mayRest reports whether a title that says Ready can be believed.
func (t *geminiTurn) mayRest() bool {
	if t.running { // Escape can stop a tool, and a hook can refuse a prompt, with no word of an end
		return t.seenBusy || t.notice != "" || t.problem != ""
	}
	return time.Now().After(t.nudgeDue)
}

var (
	geminiBadKey      = lazyRegexp(`(?i)api key not valid|API_KEY_INVALID|unauthenticated|invalid_grant`)
	geminiUnreachable = lazyRegexp(`(?i)fetch failed|ECONN|ETIMEDOUT|ENOTFOUND|EAI_AGAIN|socket hang up|high demand|overloaded`)
)

// geminiFailure reads an error as the transcript has it, such as [API Error: {"error":{"code":400,...}}].
func geminiFailure(text string) turnFailed {
	e := apiErrorIn(strings.TrimSuffix(strings.TrimPrefix(text, "[API Error: "), "]"))
	failure := turnFailed{problem: "API error: " + e.Message}
	status, _ := strconv.Atoi(string(e.Code))
	switch {
	case geminiBadKey().MatchString(text): // its status is 400
		failure.hold = holdLogin
	case status != 0:
		failure.hold = holdOfStatus(status)
	case rateLimited().MatchString(text):
		failure.hold = holdLimit
	case geminiUnreachable().MatchString(text):
		failure.hold = holdOutage
	}
	return failure
}

// expectTool notes a call that may need a dialog, while its input is known.
func (g *gemini) expectTool(e geminiHook) {
	if e.Tool == "ask_user" {
		g.dialogs.expectForm(formIn(e.Input))
		return
	}
	mark := e.MCP.Tool + " (" + e.MCP.Server + " MCP Server)"
	g.dialogs.expect(dialogRequest{questionAsked: permissionTo("use the tool "+e.Tool, inPlainWords(e.Input)), mark: mark, detail: string(e.Input)})
}

func (g *gemini) expectPermission(e geminiHook) {
	switch d := e.Details; d.Type {
	case "exec":
		g.dialogs.expect(dialogRequest{questionAsked: permissionTo("run this command", d.Command), mark: d.Command})
	case "edit":
		g.dialogs.expect(dialogRequest{questionAsked: permissionTo("edit this file", d.FilePath), mark: filepath.Base(d.FilePath)})
	case "info":
		g.dialogs.expect(dialogRequest{questionAsked: permissionTo("do this", d.Title+": "+d.Prompt), mark: d.Prompt})
	}
}

// A geminiRecord is a line of the transcript, as far as we use it.
type geminiRecord struct {
	ID      string                                          `json:"id"`
	Time    time.Time                                       `json:"timestamp"`
	Type    string                                          `json:"type"`
	Content string                                          `json:"content"`
	Calls   []struct{}                                      `json:"toolCalls"`
	Tokens  struct{ Input, Cached, Output, Thoughts int64 } `json:"tokens"`
}

// readTranscript takes in what was written in the last turn, up to a time.
func (g *gemini) readTranscript(until time.Time) {
	g.transcript.read(func(line []byte) (taken bool) {
		var r geminiRecord
		json.Unmarshal(line, &r) // a prompt's content is no string
		if r.Time.After(until) {
			return false
		}
		if !r.Time.Before(g.turn.began) {
			g.noteRecord(r)
		}
		return true
	})
}

func (g *gemini) noteRecord(r geminiRecord) {
	t := &g.turn
	switch r.Type {
	case "gemini":
		if !t.messages[r.ID] {
			t.messages[r.ID], t.last, g.dialogs.refused = true, geminiRecord{ID: r.ID}, false
			t.notice = ""
			g.term.report(progressed{})
		}
		if r.ID != t.last.ID {
			return
		}
		if r.Tokens != t.last.Tokens {
			g.term.report(tokensUsed{r.Tokens.Input, r.Tokens.Cached, r.Tokens.Output + r.Tokens.Thoughts})
		}
		t.last = r
	case "error":
		t.problem = r.Content
	case "info", "warning":
		t.notice = cmp.Or(t.notice, r.Content)
		t.rejected = t.rejected || !t.running && strings.HasPrefix(r.Content, "Agent execution blocked")
		if r.Content == "Request cancelled." {
			g.endTurn(turnInterrupted{refused: g.dialogs.refused})
		}
	}
}

var (
	// geminiDialog is the box that ends the screen. Boxes within it do not begin at the margin.
	geminiDialog = lazyRegexp(`(?m)^(?: ?╭.*\n)?(?: ?│.*\n)+ ?╰─+╯\z`)
	// geminiEmptyBox is the input box with nothing but its hint in it: the usual one, or one of its Vim mode.
	geminiEmptyBox = lazyRegexp(`(?m)^[ │]*(?:[>*] +)?(?:Type your message or |Press '(?:Esc|i)' for [A-Z]+ mode).*(?:\n.*){0,4}\z`)
	// geminiRetry is the end of the line above the input box. In a narrow pane, a hint covers its start.
	geminiRetry   = lazyRegexp(`(Cooling down\.\.\. Retrying in|\(Attempt \d+/\d+\)|, we're still on it\.).*(?:\n.*){1,10}\z`)
	geminiMessage = lazyRegexp(`(?m)^(?:✦| >) \S`)
	geminiLogin   = lazyRegexp(`How would you like to authenticate|Enter Gemini API Key|Waiting for auth`)
)

func geminiDialogIn(screen string) string { return geminiDialog().FindString(screen) }

func geminiRetryIn(screen string) string {
	m := geminiRetry().FindStringSubmatch(screen)
	switch {
	case m == nil:
		return ""
	case strings.HasPrefix(m[1], "Cooling down"):
		return "Rate limit reached"
	}
	return "Gemini CLI is repeating a request"
}

func (g *gemini) sighting() agentSighting {
	return agentSighting{interactive: true, title: g.term.title(), screen: withoutBlankLines(g.term.lines(false))}
}

func (g *gemini) look() sight {
	if g.ready && g.term.wakeSuspended() {
		return sight{activity: working}
	}
	seen := g.sighting()
	status, _ := seen.judge(kindGemini)
	g.turn.seenBusy = g.turn.seenBusy || status == agentBusy || status == agentBlocked
	if g.turn.running && status != agentBusy {
		g.readTranscript(time.Now())
	}
	g.ready = g.ready || g.hasStarted(seen.screen)
	dialog := geminiDialogIn(seen.screen)
	if geminiLogin().MatchString(dialog) {
		return geminiProgram().notLoggedIn("run gemini to sign in, and then restart-agent")
	}
	g.doing = g.judge(status)
	if g.doing == inDialog {
		g.confirmForm(dialog)
		return g.dialogs.follow(seen.screen)
	}
	g.dialogs.close()
	switch g.doing {
	case working:
		g.turn.retries.check(g.term, geminiRetryIn)
	case stuck:
		return sight{stuck, g.term.screen(1000)}
	case booting:
		return sight{booting, "it has not run our first hook, or shows no empty input box: " + g.term.screen(500)}
	}
	return sight{activity: g.doing}
}

// judge says what Gemini CLI is doing, given the status that its title and screen show.
func (g *gemini) judge(shown string) activity {
	ofTurn := g.turn.running || g.doing == inDialog // a dialog stays on the screen a moment after Escape has ended its turn
	switch {
	case shown == agentBlocked && ofTurn:
		return inDialog
	case shown == agentBlocked:
		return stuck
	case shown == agentBusy, shown == agentUnknown && g.turn.running, !g.turn.mayRest():
		return working
	case !g.ready:
		return booting
	}
	return resting
}

// hasStarted reports whether the input box is there to stay. While a conversation loads, it drops a paste.
func (g *gemini) hasStarted(screen string) bool {
	loaded := time.Since(g.resumed) > resumePatience || geminiMessage().MatchString(screen)
	return g.session != "" && loaded && geminiEmptyBox().MatchString(screen)
}

func (g *gemini) showsEmptyBox() bool {
	return geminiEmptyBox().MatchString(withoutBlankLines(g.term.lines(false)))
}

func (g *gemini) obstacle() string { return inputBoxObstacle(g.term, g.showsEmptyBox) }

// send pastes the prompt, and presses Enter until it has left the input box. An
// Enter that comes too soon only adds a newline, which is trimmed.
func (g *gemini) send(ctx context.Context, p agentPrompt) error {
	if err := g.term.paste(p.asPaste()); err != nil {
		return err
	}
	pasted, err := poll(ctx, acceptPatience, func() (bool, error) { return !g.showsEmptyBox(), nil })
	if !pasted {
		return cmp.Or(err, errors.New("its input box did not show the prompt"))
	}
	for began := time.Now(); time.Since(began) < acceptPatience; {
		time.Sleep(pasteGuard)
		if g.hasTakenPrompt() {
			return nil
		}
		if taken, err := g.pressEnter(); taken || err != nil {
			return err
		}
	}
	return errors.New("its input box did not take Enter; the prompt is still there")
}

// pressEnter reports whether one Enter submits the prompt. It says no only once the screen
// has answered the key, since a stalled program could submit once for each Enter that waited.
// It heeds no context: a cancelled task is better interrupted than left in the box.
func (g *gemini) pressEnter() (taken bool, err error) {
	before, pressed := g.term.lines(false), time.Now()
	if err := g.term.paste("\r"); err != nil {
		return false, err
	}
	poll(context.Background(), acceptPatience, func() (bool, error) {
		answered := time.Since(pressed) > enterPatience && !slices.Equal(g.term.lines(false), before)
		taken = g.hasTakenPrompt()
		return taken || answered, nil
	})
	return taken, nil
}

// hasTakenPrompt reports whether an Enter could now do anything but submit the prompt.
func (g *gemini) hasTakenPrompt() bool {
	seen := g.sighting()
	status, _ := seen.judge(kindGemini)
	return status == agentBusy || status == agentBlocked || geminiEmptyBox().MatchString(seen.screen)
}

func (g *gemini) answer(ctx context.Context, q questionAsked, answer string) error {
	if q.permission {
		return g.dialogs.permit(ctx, q, answer)
	}
	request, _, err := g.dialogs.find(ctx, q)
	if err != nil {
		return err
	}
	if err := g.enterAnswer(ctx, request, answer); err != nil {
		return err
	}
	if request.several { // Enter only ticks an option
		if err := g.dialogs.press(ctx, q, "\r", redrawn); err != nil {
			return err
		}
		if err := g.dialogs.moveTo(ctx, q, "Done"); err != nil {
			return err
		}
		time.Sleep(pasteGuard)
	}
	g.turn.answered = q.key
	return g.dialogs.submit(ctx, q)
}

// confirmForm submits a form at its last page, which lists the answers, if ours was the last of them.
func (g *gemini) confirmForm(dialog string) {
	complete := strings.Contains(dialog, "Review your answers:") && !strings.Contains(dialog, "□") // a box marks a question with no answer
	if complete && g.turn.answered != "" && g.turn.answered == g.dialogs.open {
		g.turn.answered = ""
		time.Sleep(pasteGuard)
		g.term.paste("\r")
	}
}

// enterAnswer highlights an option, or types text in the field that follows the options.
func (g *gemini) enterAnswer(ctx context.Context, r dialogRequest, answer string) error {
	row := slices.Index(r.options, answer) + 1
	isText := row == 0
	if isText {
		row = len(r.options) + 1
	}
	if isText && r.several && len(r.options) > 1 {
		row++ // past "All of the above"
	}
	if len(r.options) > 0 {
		if err := g.dialogs.moveTo(ctx, r.questionAsked, strconv.Itoa(row)); err != nil {
			return err
		}
	}
	if isText {
		if err := g.dialogs.write(ctx, r.questionAsked, answer); err != nil {
			return err
		}
	}
	time.Sleep(pasteGuard)
	return nil
}

func (g *gemini) interrupt(context.Context) {
	if g.turn.running { // else only its title is behind
		g.dialogs.escape()
	}
}
