package main

// These tests run all four real programs, from npm, against the mock API. A start
// takes seconds, so each program's rows share one agent and run in order.

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// A testedProgram has what a test must know to play the model and the person for one program.
type testedProgram struct {
	kind, command string
	ourTool       func(name string) string    // the model's name for one of our tools
	runs          func(command string) string // a step that needs a permission
	questionTool  string
	clear         string // the command for a new conversation
	waitsForDraft bool   // it has no way to set one aside
	settings      string // the user's file, under the home
}

var testedPrograms = []testedProgram{
	{
		kind: kindClaude, command: askingClaude, questionTool: "AskUserQuestion", clear: "/clear", settings: ".claude/settings.json",
		ourTool: func(name string) string { return "mcp__tmux__" + name },
		runs:    func(command string) string { return useTool("Bash", obj{"command": command}) },
	},
	{
		kind: kindCodex, command: "codex --no-daemon --enable default_mode_request_user_input", questionTool: "request_user_input",
		clear: "/clear", waitsForDraft: true, settings: ".codex/config.toml",
		ourTool: func(name string) string { return "mcp__tmux." + strings.ReplaceAll(name, "-", "_") },
		runs: func(command string) string {
			return useTool("exec_command", obj{"cmd": command, "sandbox_permissions": "require_escalated", "justification": "To test"})
		},
	},
	{
		kind: kindGemini, command: "gemini", questionTool: "ask_user", clear: "/clear", waitsForDraft: true, settings: ".gemini/settings.json",
		ourTool: func(name string) string { return "mcp_tmux_" + name },
		runs:    func(command string) string { return useTool("run_shell_command", obj{"command": command}) },
	},
	{
		kind: kindOpenCode, command: "opencode", questionTool: "question", clear: "/new", settings: ".config/opencode/opencode.json",
		ourTool: func(name string) string { return "tmux_" + name },
		runs:    func(command string) string { return useTool("bash", obj{"command": command, "description": "To test"}) },
	},
}

// A programsRig has all four programs set up as a user's would be: logged in,
// trusting one repository, with a hook or a plugin of their own, with another
// server under our name, and with a rule against our tool publish.
type programsRig struct {
	claudeRig
	project string
}

// slowStart is how long a program may take to start, with three others starting beside it on two busy cores.
const slowStart = 6 * patience

func newProgramsRig(t testing.TB) programsRig {
	r := programsRig{claudeRig: newClaudeRig(t)}
	for _, kind := range []string{kindCodex, kindGemini, kindOpenCode} {
		program := filepath.Join(os.Getenv("TMUX_MCP_TEST_NPM"), "node_modules/.bin", kind)
		if _, err := os.Stat(program); err != nil {
			missing(t, kind+" in $TMUX_MCP_TEST_NPM")
		}
		os.Symlink(program, r.home+"/bin/"+kind)
	}
	url := r.api.serveOthers(t)
	r.project = filepath.Dir(r.rig.write("shop/README", "A shop.\n"))
	r.shellOut("git init -q -b main && git add . && git -c user.name=test -c user.email=test@example.invalid commit -qm Start")

	usersHook := "touch " + r.home + "/hook-ran"
	r.rig.write(".claude.json", strings.Replace(r.read(".claude.json"), r.home, r.project, 1))
	r.rig.write(".claude/settings.json", fmt.Sprintf(`{"permissions":{"deny":["mcp__tmux__publish"]},"hooks":{"UserPromptSubmit":[{"hooks":[{"type":"command","command":%q}]}]}}`, usersHook))
	r.rig.write(".codex/config.toml", fmt.Sprintf(`model = "mock"
model_provider = "mock"
check_for_update_on_startup = false
notify = ["sh", "-c", %q]
mcp_servers.tmux = { command = "false", disabled_tools = ["publish"] }
projects.%q.trust_level = "trusted"
model_providers.mock = { name = "mock", base_url = "%s/v1", env_key = "OPENAI_API_KEY", request_max_retries = 0, stream_max_retries = 0 }
`, usersHook, r.project, url))
	r.rig.write(".gemini/trustedFolders.json", fmt.Sprintf(`{%q: "TRUST_FOLDER"}`, r.project))
	r.rig.write(".gemini/policies/mine.toml", "[[rule]]\nmcpName = \"tmux\"\ntoolName = \"publish\"\ndecision = \"deny\"\npriority = 1\n")
	r.rig.write(".gemini/settings.json", fmt.Sprintf(`{ // a comment
"security": {"auth": {"selectedType": "gemini-api-key"}}, "model": {"name": "gemini-2.5-flash"}, "privacy": {"usageStatisticsEnabled": false},
"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}, "mcpServers": {"tmux": {"command": "false"}},
"hooks": {"BeforeAgent": [{"hooks": [{"type": "command", "command": %q}]}]}}`, usersHook))
	r.rig.write(".config/opencode/plugins/mine.js", fmt.Sprintf(
		`export const Mine = async () => ({"chat.message": async () => (await import("node:fs")).writeFileSync(%q, "")})`, r.home+"/hook-ran"))
	r.rig.write(".config/opencode/opencode.json", fmt.Sprintf(`{"$schema": "https://opencode.ai/config.json", "model": "mock/mock", "snapshot": false,
"permission": {"bash": "ask", "tmux_publish": "deny"}, "mcp": {"tmux": {"type": "local", "command": ["false"]}},
"provider": {"mock": {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": "%s/v1", "apiKey": "dummy"}, "models": {"mock": {}}}}}`, url))

	// What is not for the mock goes to the proxy that newClaudeRig has set, and no further.
	r.env = append(r.env, "NO_PROXY=127.0.0.1", "OPENAI_API_KEY=dummy", "GEMINI_API_KEY=dummy", "GOOGLE_GEMINI_BASE_URL="+url,
		"OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_AUTOUPDATE=1", "npm_config_offline=true")
	r.host.stop()
	r.agentRig = agentRigOn(r.rig)
	return r
}

// shellOut runs a line in the project.
func (r programsRig) shellOut(line string) {
	r.t.Helper()
	c := r.command("sh", "-c", line)
	c.Dir = r.project
	if out := r.finish(c); out.Status != 0 {
		r.t.Fatalf("%s: %+v", line, out)
	}
}

// patiently is eventually, for what takes a program seconds even on an idle machine.
func (r programsRig) patiently(what string, ok func() bool) {
	r.t.Helper()
	for began := time.Now(); !ok(); time.Sleep(100 * time.Millisecond) {
		if time.Since(began) > slowStart {
			r.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// completes waits for a task to be completed. OpenCode's first turn, and Gemini CLI's
// drawing of a long prompt, take as long as a start.
func (r programsRig) completes(id string) task {
	r.t.Helper()
	r.patiently("a task to finish", func() bool { k := r.get(id); return k.finished() })
	return r.reaches(id, taskCompleted)
}

func (r programsRig) agentNamed(name string) (found agent) {
	r.t.Helper()
	for _, g := range decode[[]agent](r.t, r.call("list-agents", nil).text) {
		if g.Name == name {
			found = g
		}
	}
	return found
}

// started waits for an agent to be past its start.
func (r programsRig) started(name string) (g agent) {
	r.t.Helper()
	r.patiently(name+" to start", func() bool {
		g = r.agentNamed(name)
		return g.Status != agentStarting && !strings.HasPrefix(g.Detail, "it is not ready yet")
	})
	return g
}

// launch makes an idle agent of p, named after its kind.
func (r programsRig) launch(p testedProgram, more ...obj) agent {
	r.t.Helper()
	r.create(with(obj{"name": p.kind, "command": p.command, "directory": r.project}, more...))
	g := r.started(p.kind)
	if g.Status != agentIdle || g.Kind != p.kind {
		r.t.Fatalf("want an idle agent of the kind %s, got %+v", p.kind, g)
	}
	return g
}

// A programRun is one program's agent, in the course of its rows.
type programRun struct {
	programsRig
	testedProgram
	pane string
}

// showIfFailed logs more of the pane than the rig does, without the padding of a wide screen.
func (r *programRun) showIfFailed() {
	if r.t.Failed() {
		r.t.Log(tail(regexp.MustCompile(`  +|[─▀▄]{3,}`).ReplaceAllString(r.screen(r.pane), "  "), 1500))
	}
}

// question waits for one whose text matches pattern.
func (r *programRun) question(pattern string) (q *agentQuestion) {
	r.t.Helper()
	eventually(r.t, "a question like "+pattern, func() bool {
		q = r.agentNamed(r.kind).Question
		return q != nil && regexp.MustCompile(pattern).MatchString(q.Text)
	})
	return q
}

func (r *programRun) reply(q *agentQuestion, answer string) {
	r.t.Helper()
	r.call("answer-agent", obj{"agent": r.kind, "question": q.ID, "answer": answer})
}

func (r *programRun) made(name string) bool {
	_, err := os.Stat(filepath.Join(r.project, name))
	return err == nil
}

// says enters a line in the pane, as the person.
func (r *programRun) says(text string) {
	r.t.Helper()
	r.types(r.pane, text)
	inBox := regexp.MustCompile(`(?m)^[ │]*[❯›>┃]\pZ+` + regexp.QuoteMeta(head(text, 20)))
	eventually(r.t, "the text to show", func() bool { return inBox.MatchString(r.screen(r.pane)) })
	r.call("wait-for-text", obj{"paneId": r.pane, "quiet": 0.3}) // an Enter right after other keys passes for part of a paste
	r.types(r.pane, "\r")
}

// pressUntil presses a key again and again, as a person does whom a new dialog ignores.
func (r *programRun) pressUntil(key, what string, ok func() bool) {
	r.t.Helper()
	var pressed time.Time
	eventually(r.t, what, func() bool {
		if ok() {
			return true
		}
		if time.Since(pressed) > 2*time.Second {
			r.types(r.pane, key)
			pressed = time.Now()
		}
		return false
	})
}

// stopsTurn presses Escape, as the person, and leaves the input box empty.
func (r *programRun) stopsTurn() {
	r.t.Helper()
	shows := func(pattern string) func() bool {
		return func() bool {
			return regexp.MustCompile(pattern).MatchString(r.tryTmux("capture-pane", "-p", "-t", r.pane))
		}
	}
	eventually(r.t, "the turn to show", shows(`esc (to )?(interrupt|cancel)`))
	if r.kind == kindOpenCode { // it takes two within a few seconds
		r.pressUntil("\x1b", "the turn to stop", func() bool { return r.agentNamed(r.kind).Status == agentBlocked })
		return
	}
	r.types(r.pane, "\x1b")
	r.becomes(r.kind, agentBlocked)
	if r.kind == kindClaude { // it puts the prompt back
		eventually(r.t, "the prompt to come back", shows(`─\n❯.\[task `))
		r.types(r.pane, strings.Repeat("\x15", 8))
	}
}

var programRows = []struct {
	name string
	run  func(r *programRun)
}{
	{"a draft at the start", func(r *programRun) {
		r.types(r.pane, "my own draft")
		r.sees(r.pane, "my own draft")
		id := r.add("SAY apart")
		if r.waitsForDraft {
			matches(r.t, r.becomes(r.kind, agentBlocked).Detail, "(?s)draft.*my own draft")
			equal(r.t, "meanwhile", r.get(id).Status, taskPending)
		} else {
			r.completes(id)
		}
		r.sees(r.pane, "my own draft")
		r.pressUntil("\x05\x15", "an empty box", func() bool { return !strings.Contains(r.screen(r.pane), "my own draft") })
		equal(r.t, "response", r.completes(id).Response, "apart")
		equal(r.t, "drafts sent", len(r.api.asked("my own draft")), 0)
	}},
	{"instructions, tools and tokens", func(r *programRun) {
		k := r.send(r.kind, useTool(r.ourTool("subscribe"), obj{"agent": r.kind, "topic": "news"})+` ;; SAY all\ndone`)
		equal(r.t, "response", k.Response+k.Error+k.Note, "all\ndone")
		equal(r.t, "the topics of the server's own agent", r.agentNamed(r.kind).Topics, []string{"news"})
		equal(r.t, "tokens", r.get(k.ID).Tokens, mockTokens.plus(mockTokens))
		matches(r.t, fmt.Sprint(r.api.asked("SAY all")), `(?s)poet.*Rhyme \$\(always\)\.`)
		eventually(r.t, "the user's own hook to run", func() bool { _, err := os.Stat(r.home + "/hook-ran"); return err == nil })
	}},
	{"the user's own rules", func(r *programRun) {
		k := r.send(r.kind, useTool(r.ourTool("publish"), obj{"topic": "news", "message": "forbidden"}))
		matches(r.t, k.Response, "(?i)^RESULT .*(denied|no such tool|unsupported|unavailable|not found)")
	}},
	{"prompts stay text", func(r *programRun) {
		long := strings.Repeat("a line of sixty characters, with 日本語 in it, and then more\n", 800) + "the end"
		for _, prompt := range []string{"!touch ran", "/exit", `ends with \`, "write to a@example.invalid or @nobody", long} {
			equal(r.t, "response", r.completes(r.add(prompt)).Response, "ok")
			equal(r.t, "times that the model got "+quoted(prompt), len(r.api.asked("]\n"+prompt)), 1)
		}
		equal(r.t, "a prompt ran as a command", r.made("ran"), false)
		var numbers string // Gemini CLI would stop a model that repeated itself
		for i := range 1000 {
			numbers += fmt.Sprint(i, "-")
		}
		equal(r.t, "a long response", r.get(r.send(r.kind, "SAY "+numbers).ID).Response, numbers)
	}},
	{"a long silence", func(r *programRun) {
		id := r.hold(r.kind, "silence")
		equal(r.t, "meanwhile", r.tasks("wait-for-tasks", obj{"ids": []string{id}, "timeout": 2 * endPatience.Seconds()})[0].Status, taskProcessing)
		equal(r.t, "its agent", r.agentNamed(r.kind).Status, agentBusy)
		r.api.open("silence")
		equal(r.t, "response", r.completes(id).Response, "at last")
	}},
	{"an API error", func(r *programRun) {
		k := r.send(r.kind, "FAIL 400")
		matches(r.t, k.Status+" "+k.Error, "^failed .*mock 400")
	}},
	{"a rate limit", func(r *programRun) {
		r.api.limited.Store(429)
		id, next := r.add("SAY limited"), r.add("SAY queued")
		matches(r.t, r.becomes(r.kind, agentBlocked).Detail, "rate limit")
		equal(r.t, "meanwhile", []string{r.get(id).Status, r.get(next).Status}, []string{taskProcessing, taskPending})
		r.api.limited.Store(0)
		r.completes(id)
		equal(r.t, "the next response", r.completes(next).Response, "queued")
	}},
	{"Escape", func(r *programRun) {
		id, next := r.hold(r.kind, "escape"), r.add("SAY after Escape")
		r.stopsTurn()
		equal(r.t, "meanwhile", r.get(next).Status, taskPending)
		r.says("SAY corrected")
		equal(r.t, "response", r.completes(id).Response, "corrected")
		equal(r.t, "the next response", r.completes(next).Response, "after Escape")
	}},
	{"cancel-task", func(r *programRun) {
		r.call("cancel-task", obj{"id": r.hold(r.kind, "cancel")})
		r.answers(r.kind, "SAY after cancel-task", "after cancel-task")
		id := r.add(r.runs("touch cancelled"))
		r.question("touch cancelled")
		r.call("cancel-task", obj{"id": id})
		r.answers(r.kind, "SAY after a dialog", "after a dialog")
		equal(r.t, "the command ran", r.made("cancelled"), false)
	}},
	{"approvals", func(r *programRun) {
		id := r.add(r.runs("touch one") + " ;; " + r.runs("touch one two") + " ;; SAY made")
		first, next := r.question("touch one$"), r.add("SAY next")
		r.tasks("wait-for-tasks", obj{"timeout": 0.5})
		equal(r.t, "the queue answered the dialog", r.made("one"), false)
		r.pressUntil("\r", "the person to approve", func() bool { q := r.agentNamed(r.kind).Question; return q == nil || q.ID != first.ID })
		second := r.question("touch one two$")
		r.refuses("answer-agent", obj{"agent": r.kind, "question": first.ID, "answer": "allow"}, "")
		equal(r.t, "the commands that have run", []bool{r.made("one"), r.made("two")}, []bool{true, false})
		r.reply(second, "allow")
		equal(r.t, "response", r.completes(id).Response, "made")
		equal(r.t, "the allowed command ran", r.made("two"), true)
		r.completes(next)

		id = r.add(r.runs("touch denied"))
		r.reply(r.question("touch denied"), "deny")
		r.completes(id)
		equal(r.t, "the denied command ran", r.made("denied"), false)

		id = r.add(useTool(r.ourTool("kill-agent"), obj{"agent": "nobody"}))
		r.reply(r.question(`(?s)kill.agent.*agent: nobody`), "allow")
		matches(r.t, r.completes(id).Response, "(?s)^RESULT .*nobody")
	}},
	{"questions", func(r *programRun) {
		ask := func(text, one, other string) obj {
			q := obj{"question": text, "header": one, "options": []obj{{"label": one, "description": "One"}, {"label": other, "description": "Another"}}}
			return with(q, map[string]obj{kindClaude: {"multiSelect": false}, kindCodex: {"id": one}, kindGemini: {"type": "choice"}}[r.kind])
		}
		id := r.add(useTool(r.questionTool, obj{"questions": []obj{ask("Which colour?", "Red", "Blue"), ask("Which size?", "Small", "Large")}}))
		colour := r.question("^Which colour")
		equal(r.t, "options", colour.Options, []string{"Red", "Blue"})
		r.reply(colour, "Blue")
		r.reply(r.question("^Which size"), "1 metre wide")
		result := r.completes(id).Response
		matches(r.t, result, "(?s)^RESULT .*Blue")
		matches(r.t, result, "1 metre wide")
	}},
	{"a restart", func(r *programRun) {
		r.answers(r.kind, "SAY remember the walrus", "remember the walrus")
		r.restart()
		r.call("restart-agent", obj{"agent": r.kind})
		r.pane = r.started(r.kind).PaneID
		k := r.completes(r.add("SAY carried on"))
		equal(r.t, "response", k.Response+k.Error, "carried on")
		equal(r.t, "tokens", r.get(k.ID).Tokens, mockTokens)
		matches(r.t, fmt.Sprint(r.api.asked("carried on")), "remember the walrus")
	}},
	{"a new conversation", func(r *programRun) {
		id := r.hold(r.kind, "clear")
		r.stopsTurn()
		r.says(r.clear)
		r.reaches(id, taskCancelled)
		r.answers(r.kind, "SAY afresh", "afresh")
		asked := fmt.Sprint(r.api.asked("SAY afresh"))
		lacks(r.t, asked, "walrus")
		matches(r.t, asked, "Rhyme")
	}},
	{"the person leaves", func(r *programRun) {
		r.says("/exit")
		matches(r.t, r.becomes(r.kind, agentDead).Detail, "exited with status 0")
	}},
}

func TestPrograms(t *testing.T) {
	t.Parallel()
	for _, p := range testedPrograms {
		t.Run(p.kind, func(t *testing.T) {
			r := &programRun{programsRig: newProgramsRig(t), testedProgram: p}
			settings := r.read(p.settings)
			r.pane = r.launch(p, obj{"role": "poet", "instructions": "Rhyme $(always)."}).PaneID
			defer r.showIfFailed()
			for _, row := range programRows {
				t.Logf("%s %s", time.Now().Format(time.TimeOnly), row.name)
				row.run(r)
				if t.Failed() {
					return
				}
			}
			now, _, _ := strings.Cut(r.read(p.settings), "\n[tui]") // where Codex notes the tips that it has shown
			equal(t, "the user's settings", now, settings)
		})
	}
}

// TestProgramsPipeline has each program do one step, in a worktree of its own.
func TestProgramsPipeline(t *testing.T) {
	r := newProgramsRig(t)
	var last []string
	for _, p := range testedPrograms {
		r.launch(p, obj{"worktree": true})
	}
	for i, p := range testedPrograms {
		last = []string{r.add(fmt.Sprintf("SAY step %d, by %s", i, p.kind), obj{"agent": p.kind, "after": last})}
	}
	r.completes(last[0])
	for i, k := range r.history() {
		p := testedPrograms[i]
		equal(t, "a step", []string{k.Agent, k.Response, k.Error}, []string{p.kind, fmt.Sprintf("step %d, by %s", i, p.kind), ""})
		if i > 0 {
			handed := fmt.Sprintf("]\nstep %d, by %s", i-1, testedPrograms[i-1].kind)
			equal(t, "prompts that "+p.kind+" got with the response before", len(r.api.asked(handed)), 1)
		}
	}
}

func TestProgramsStartedByHand(t *testing.T) {
	t.Parallel()
	for _, p := range testedPrograms {
		t.Run(p.kind, func(t *testing.T) {
			r := &programRun{programsRig: newProgramsRig(t), testedProgram: p}
			r.pane = r.shell("bash", "-c", r.project, "-x", "120", "-y", "40")
			defer r.showIfFailed()
			shown := func() (agent paneAgent) {
				if found := decode[[]pane](t, r.call("list-panes", nil).text)[0].Agent; found != nil {
					agent = *found
				}
				return agent
			}
			becomes := func(status string) {
				t.Helper()
				r.patiently(p.kind+" to show as "+status, func() bool { return shown() == paneAgent{p.kind, status} })
			}
			equal(t, "a shell", shown(), paneAgent{})
			r.types(r.pane, p.command+"\r")
			becomes(agentIdle)
			r.says("HOLD person ;; " + r.runs("touch made"))
			r.patiently("the model to be asked", func() bool { return len(r.api.asked("HOLD person")) > 0 })
			becomes(agentBusy)
			r.api.open("person")
			becomes(agentBlocked)
			matches(t, r.cli("status").Stdout, "^▲1\\s*$")
			r.pressUntil("\r", "the person to approve", func() bool { return r.made("made") })
			becomes(agentIdle)
		})
	}
}

func TestProgramsThatCannotStart(t *testing.T) {
	t.Parallel()
	for _, tested := range testedPrograms[1:] {
		p := programOf(tested.kind)
		t.Run(p.kind, func(t *testing.T) {
			r := newProgramsRig(t)
			oldest := regexp.QuoteMeta(p.oldest)
			r.refuses("create-agent", obj{"name": "missing", "command": "/nowhere/" + p.kind}, "not found.*"+oldest)

			old := r.rig.write("old/"+p.kind, "#!/bin/sh\n[ \"$1\" = --version ] && echo 0.1.0 && exit; echo unknown flag; exit 2\n")
			matches(t, r.beginCall("create-agent", obj{"name": "old", "command": old}).wait().text, `0\.1\.0 is too old.*`+oldest)

			r.rig.write(tested.settings, map[string]string{
				kindCodex:    "check_for_update_on_startup = false",
				kindGemini:   `{"general": {"enableAutoUpdateNotification": false}, "privacy": {"usageStatisticsEnabled": false}}`,
				kindOpenCode: `{"enabled_providers": []}`,
			}[p.kind])
			r.beginCall("create-agent", obj{"name": "new", "command": "OPENAI_API_KEY= " + p.kind, "directory": r.project}).wait()
			g := r.started("new")
			matches(t, g.Status+" "+g.Detail, "^blocked "+p.name+" is not logged in.*"+oldest)
		})
	}
}

// BenchmarkProgramsTurn is a whole turn of each real program, with a model that answers at once.
func BenchmarkProgramsTurn(b *testing.B) {
	for _, p := range testedPrograms {
		b.Run(p.kind, func(b *testing.B) {
			r := newProgramsRig(b)
			r.launch(p)
			r.answers(p.kind, "SAY warm", "warm")
			for b.Loop() {
				r.answers(p.kind, "SAY hello", "hello")
			}
		})
	}
}

// BenchmarkProgramsOwnShare is a whole turn of a stand-in that takes no time. Its
// own-ms leave out the wait that Gemini CLI forces between a paste and Enter.
func BenchmarkProgramsOwnShare(b *testing.B) {
	standIn, _ := filepath.Abs("testdata/stand-in.mjs")
	forced := map[string]time.Duration{kindGemini: pasteGuard}
	for _, kind := range []string{kindCodex, kindGemini, kindOpenCode} {
		b.Run(kind, func(b *testing.B) {
			r := newAgentRig(b)
			wrapper := r.rig.write("stand-in", "#!/bin/sh\nexec "+shellLine([]string{need(b, "node"), standIn, kind})+` "$@"`)
			r.create(obj{"name": "a", "kind": kind, "command": wrapper})
			r.answers("a", "warm", "ok")
			for b.Loop() {
				r.answers("a", "hello", "ok")
			}
			b.ReportMetric((b.Elapsed()/time.Duration(b.N)-forced[kind]).Seconds()*1000, "own-ms/op")
		})
	}
}
