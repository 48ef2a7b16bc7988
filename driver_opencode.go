package main

// This file drives OpenCode, which has plugins in place of hooks. Ours, in
// driver_opencode.js, reports through the hook command, and keeps one such command
// waiting for our next order. Prompts and answers go through OpenCode's own API,
// so they cannot meet a person's draft or the wrong dialog.

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

//go:embed driver_opencode.js
var opencodePlugin []byte

const opencodeConfigEnv = "OPENCODE_CONFIG_CONTENT"

func opencodeProgram() program {
	// It works with any provider, and takes each one's key from the environment.
	providers := []string{"ANTHROPIC_*", "OPENAI_*", "GEMINI_API_KEY", "GOOGLE_*", "AZURE_*", "AWS_*", "OPENROUTER_API_KEY", "GROQ_API_KEY",
		"MISTRAL_API_KEY", "DEEPSEEK_API_KEY", "XAI_API_KEY"}
	return program{
		kind: kindOpenCode, name: "OpenCode", npm: "opencode-ai", oldest: "1.19.5",
		slowStart: 70 * time.Second,
		env:       append(providers, "OPENCODE_*"),
		secrets:   []string{"OPENCODE_API_KEY", "OPENCODE_AUTH_CONTENT"},
		flags: flagSyntax{
			switches: []string{"--print-logs", "--pure", "--mdns", "-c", "--continue", "--fork", "--auto", "--mini", "--no-replay"},
			refused: map[string]string{
				"--pure": "it needs our plugin; leave that out",
				"--mini": "it needs the full interface; leave that out",
				"--fork": "the new conversation's ID would be unknown; fork it first, and give --session",
			},
			once:     []string{"--prompt", "-c", "--continue", "-s", "--session"},
			cosmetic: []string{"-m", "--model", "--log-level"},
		},
		newDriver: func(term terminal) driver { return &opencode{term: term} },
	}
}

// An opencode drives one OpenCode process.
type opencode struct {
	term  terminal
	tools toolsWait

	listener *hookMessage    // the hook that waits for an order
	orders   []opencodeOrder // that wait for a listener
	loaded   bool            // the plugin has been heard from
	ready    bool

	session   string // empty until the conversation has begun
	latest    bool   // the command asks for the last conversation, whichever that is
	inSession bool   // the title has named it
	running   bool
	requests  []*opencodeRequest
}

// An opencodePlan is what the plugin is told at the start.
type opencodePlan struct {
	Name        string            `json:"name"`
	Hook        []string          `json:"hook"`
	Briefing    string            `json:"briefing"` // a path
	ServerName  string            `json:"serverName"`
	Server      opencodeServer    `json:"server"`
	PreApproved []string          `json:"preApproved"`
	UsersEnv    map[string]string `json:"usersEnv"` // what we have changed, as it was
	// Only OpenCode's own screen knows these flags, and our prompts go past that.
	Agent string        `json:"agent,omitzero"`
	Model opencodeModel `json:"model,omitzero"`
}

type opencodeServer struct {
	Type        string            `json:"type"`
	Command     []string          `json:"command"`
	Environment map[string]string `json:"environment"`
	Timeout     int64             `json:"timeout"`
}

type opencodeModel struct {
	Provider string `json:"providerID"`
	Model    string `json:"modelID"`
}

func (o *opencode) launch(plan launchPlan) (launchChanges, error) {
	users, assignment := plan.takeVariable(opencodeConfigEnv)
	plugin := filepath.Join(plan.runDir, "tmux-mcp.mjs")
	config, err := withPlugin(users, plugin)
	if err != nil {
		return launchChanges{}, err
	}
	told := opencodePlan{Name: plan.spec.Name, Hook: plan.hook, Briefing: filepath.Join(plan.runDir, "briefing.md"), ServerName: serverName,
		PreApproved: preApproved, UsersEnv: map[string]string{opencodeConfigEnv: users}, Agent: plan.valueOf("--agent")}
	told.Model.Provider, told.Model.Model, _ = strings.Cut(plan.valueOf("-m", "--model"), "/")
	told.Server = opencodeServer{"local", append([]string{plan.server.Command}, plan.server.Args...), maps.Clone(told.UsersEnv), longestCall.Milliseconds()}
	maps.Copy(told.Server.Environment, plan.server.Env)
	err = writePrivateFiles(map[string][]byte{plugin: opencodePlugin, told.Briefing: []byte(plan.briefing), filepath.Join(plan.runDir, "plan.json"): compactJSON(told)})

	changes := launchChanges{omit: assignment, env: []string{opencodeConfigEnv + "=" + config}}
	o.session, o.latest = plan.valueOf("-s", "--session"), len(withFlags(plan.arguments, "-c", "--continue")) > 0
	if was := plan.spec.Conversation; isName(was.ID) {
		o.session, changes.args, changes.resumed = was.ID, []string{"--session", was.ID}, true
	}
	return changes, err
}

// withPlugin adds the plugin at path to the settings that the user has in the environment, if any.
func withPlugin(users, path string) (string, error) {
	var all map[string]json.RawMessage
	var known struct{ Plugin []json.RawMessage }
	if err := decodeSettings([]byte(users), &all, &known); err != nil {
		return "", fmt.Errorf("cannot read %s: %w", opencodeConfigEnv, err)
	}
	return string(compactJSON(withMember(all, "plugin", compactJSON(append(known.Plugin, compactJSON(path)))))), nil
}

// An opencodeOrder is for the plugin to carry out.
type opencodeOrder struct {
	Type    string     `json:"type"` // prompt, permit, answer or interrupt
	Session string     `json:"session,omitzero"`
	Latest  bool       `json:"latest,omitzero"`
	Text    string     `json:"text,omitzero"`
	ID      string     `json:"id,omitzero"`
	Allow   bool       `json:"allow,omitzero"`
	Answers [][]string `json:"answers,omitzero"`
}

func (o *opencode) order(next opencodeOrder) {
	o.orders = append(o.orders, next)
	o.passOrder()
}

// passOrder gives the first order to the hook that waits, if there are both. The plugin then starts another.
func (o *opencode) passOrder() {
	if o.listener == nil || len(o.orders) == 0 {
		return
	}
	if o.listener.reply(string(compactJSON(o.orders[0]))) == nil {
		o.orders = o.orders[1:]
	}
	o.listener = nil
}

// An opencodeEvent is what the plugin reports. Its type says which fields it has.
type opencodeEvent struct {
	Type       string          `json:"type"`
	Session    string          `json:"session"`
	Directory  string          `json:"directory"`
	Text       string          `json:"text"`
	Error      *opencodeError  `json:"error"`
	ID         string          `json:"id"`
	Permission string          `json:"permission"`
	Patterns   []string        `json:"patterns"`
	Input      json.RawMessage `json:"input"`
	Questions  []formQuestion  `json:"questions"`
	Tokens     struct {
		Input, Output, Reasoning int64
		Cache                    struct{ Read, Write int64 }
	} `json:"tokens"`
}

type opencodeError struct {
	Name      string `json:"name"`
	Message   string `json:"message"`
	Status    int    `json:"status"`
	Retryable bool   `json:"retryable"`
}

func (e *opencodeError) failure() turnFailed {
	failure := turnFailed{problem: "API error: " + cmp.Or(e.Message, e.Name), hold: holdOfStatus(e.Status)}
	switch {
	case e.Name == "ProviderAuthError":
		failure.hold = holdLogin
	case e.Status == 0 && e.Retryable:
		failure.hold = holdOutage
	}
	return failure
}

func (o *opencode) hear(m hookMessage) {
	o.tools.hear(m)
	var events []opencodeEvent
	json.Unmarshal(m.Payload, &events) // a field of a new type spoils no other
	for _, e := range events {
		o.hearEvent(e)
	}
	if m.ReplyTo == "" {
		return
	}
	if o.listener != nil { // it has timed out
		o.listener.reply("")
	}
	o.listener, o.loaded = &m, true
	o.passOrder()
}

func (o *opencode) hearEvent(e opencodeEvent) {
	switch e.Type {
	case "prompt":
		if o.session != "" && o.session != e.Session {
			o.forgetSession()
		}
		o.session, o.running = e.Session, true
		o.term.report(conversationKnown{id: e.Session, directory: e.Directory})
		o.term.report(promptAccepted{text: e.Text})
	case "undelivered": // as when a person has deleted the conversation
		o.forgetSession()
		o.term.report(promptAccepted{text: e.Text})
		o.endTurn(turnFailed{problem: "OpenCode refused the prompt: " + e.Error.Message})
	case "retrying":
		o.term.report(retrying{e.Text, holdOfRetry(e.Text)})
	case "progressed":
		o.term.report(progressed{})
	case "usage":
		t := e.Tokens
		o.term.report(tokensUsed{t.Input + t.Cache.Read + t.Cache.Write, t.Cache.Read, t.Output + t.Reasoning})
		o.term.report(progressed{})
	case "permission", "question":
		r := &opencodeRequest{opencodeEvent: e}
		o.requests = append(o.requests, r)
		o.term.report(r.next())
	case "closed":
		o.closeRequests(func(r *opencodeRequest) bool { return r.ID == e.ID })
	case "interrupted":
		o.endTurn(turnInterrupted{})
	case "ended":
		if e.Error != nil {
			o.endTurn(e.Error.failure())
		} else {
			o.endTurn(turnEnded{response: e.Text})
		}
	}
}

func (o *opencode) endTurn(how event) {
	o.running = false
	o.closeRequests(func(*opencodeRequest) bool { return true })
	o.term.report(how)
}

func (o *opencode) forgetSession() {
	o.session, o.latest, o.inSession = "", false, false
	o.term.report(conversationCleared{})
}

func (o *opencode) look() sight {
	switch {
	case o.ready && o.term.wakeSuspended():
		return sight{activity: working}
	case len(o.requests) > 0:
		return sight{activity: inDialog}
	case o.running:
		return sight{activity: working}
	case !o.ready:
		return o.lookAtStart()
	}
	// No event tells of /new, but the title goes back to the program's name.
	switch title := o.term.title(); {
	case strings.HasPrefix(title, "OC | "):
		o.inSession = true
	case title == "OpenCode" && o.inSession:
		o.forgetSession()
	}
	return sight{activity: resting}
}

// lookAtStart waits for the screen, which comes seconds after the plugin, and would miss a prompt sent before.
func (o *opencode) lookAtStart() sight {
	seen := agentSighting{interactive: true, screen: withoutBlankLines(o.term.lines(false))}
	switch status, _ := seen.judge(kindOpenCode); {
	case strings.Contains(seen.screen, "Connect a provider"), strings.Contains(seen.screen, "No provider selected"):
		return opencodeProgram().notLoggedIn("run opencode auth login, and then restart-agent")
	case !o.loaded:
		return sight{booting, "it has not loaded our plugin. Before that it installs @opencode-ai/plugin from npm, which takes over a minute with no network"}
	case status != agentIdle || !o.tools.over():
		return sight{booting, o.term.screen(500)}
	}
	o.ready = true
	return sight{activity: resting}
}

func (o *opencode) obstacle() string { return "" }

func (o *opencode) send(_ context.Context, p agentPrompt) error {
	o.order(opencodeOrder{Type: "prompt", Session: o.session, Latest: o.latest, Text: p.text})
	return nil
}

func (o *opencode) interrupt(context.Context) {
	o.order(opencodeOrder{Type: "interrupt", Session: o.session})
}

// An opencodeRequest is an open dialog: a permission, or a form whose questions are offered one at a time.
type opencodeRequest struct {
	opencodeEvent
	answers [][]string
}

func (r *opencodeRequest) key() string { return fmt.Sprint(r.ID, " ", len(r.answers)) }

// next returns the question that is to be answered next.
func (r *opencodeRequest) next() (q questionAsked) {
	var in struct{ Command, FilePath string }
	json.Unmarshal(r.Input, &in)
	switch {
	case len(r.Questions) > 0:
		q = askingFor(r.Questions, len(r.answers))
	case r.Permission == "bash":
		q = permissionTo("run this command", cmp.Or(in.Command, strings.Join(r.Patterns, "; ")))
	case r.Permission == "edit", r.Permission == "read":
		q = permissionTo(r.Permission+" this file", cmp.Or(in.FilePath, strings.Join(r.Patterns, ", ")))
	case r.Permission == "external_directory":
		q = permissionTo("work outside its directory, in "+strings.Join(r.Patterns, ", "), inPlainWords(r.Input))
	default:
		q = permissionTo("use the tool "+r.Permission, inPlainWords(r.Input))
	}
	q.key = r.key()
	return q
}

func (o *opencode) closeRequests(gone func(*opencodeRequest) bool) {
	for _, r := range o.requests {
		if gone(r) {
			o.term.report(questionClosed{r.key()})
		}
	}
	o.requests = slices.DeleteFunc(o.requests, gone)
}

func (o *opencode) answer(_ context.Context, q questionAsked, answer string) error {
	at := slices.IndexFunc(o.requests, func(r *opencodeRequest) bool { return r.key() == q.key })
	if at < 0 {
		return errAnsweredInPane
	}
	r := o.requests[at]
	if q.permission {
		o.order(opencodeOrder{Type: "permit", ID: r.ID, Allow: answer == answerAllow})
		return nil
	}
	r.answers = append(r.answers, []string{answer})
	if len(r.answers) < len(r.Questions) {
		o.term.report(r.next())
		return nil
	}
	o.order(opencodeOrder{Type: "answer", ID: r.ID, Answers: r.answers})
	return nil
}
