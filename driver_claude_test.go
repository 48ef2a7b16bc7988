package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// A claudeRig runs the real Claude Code from npm against the mock, in a home that it trusts.
type claudeRig struct {
	*agentRig
	api *mockAPI
}

func newClaudeRig(t testing.TB) claudeRig {
	npm := os.Getenv("TMUX_MCP_TEST_NPM")
	program := filepath.Join(npm, "node_modules/.bin/claude")
	if _, err := os.Stat(program); npm == "" || err != nil {
		missing(t, "Claude Code in $TMUX_MCP_TEST_NPM")
	}
	api := newMockAPI(t)
	r := newRig(t)
	bin := filepath.Dir(r.write("bin/.keep", ""))
	os.Symlink(program, bin+"/claude")
	for _, name := range []string{"tmux", "node"} {
		if path, err := exec.LookPath(name); err == nil {
			os.Symlink(path, filepath.Join(bin, name))
		}
	}
	r.write(".bashrc", "PS1='$ '\n")
	r.env = append(r.env, "PATH="+bin+":/usr/bin:/bin", "ANTHROPIC_API_KEY=dummy", "ANTHROPIC_BASE_URL="+api.url,
		"CLAUDE_CODE_MAX_RETRIES=1", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "HTTPS_PROXY="+api.url)
	rig := claudeRig{agentRigOn(r), api}
	rig.trust(r.home)
	return rig
}

// trust has Claude Code trust one directory, and ask nothing else as it starts.
func (r claudeRig) trust(dir string) {
	r.rig.write(".claude.json", string(compactJSON(obj{
		"hasCompletedOnboarding": true,
		"customApiKeyResponses":  obj{"approved": []string{"dummy"}},
		"projects":               obj{dir: obj{"hasTrustDialogAccepted": true}},
	})))
}

const askingClaude = "claude --permission-mode manual"

func (r claudeRig) claude(name string, more ...obj) agent {
	r.t.Helper()
	g := r.create(with(obj{"name": name, "command": askingClaude}, more...))
	if g.Status != agentIdle {
		r.t.Fatalf("want an idle agent, got %+v", g)
	}
	return g
}

// hold starts a turn in which the model says nothing until the gate is opened.
func (r claudeRig) hold(name, gate string) (id string) {
	r.t.Helper()
	id = r.add("HOLD "+gate+" ;; SAY at last", obj{"agent": name})
	eventually(r.t, "the model to be asked", func() bool { return len(r.api.asked("HOLD "+gate)) > 0 })
	return id
}

func useTool(name string, args obj) string { return fmt.Sprintf("TOOL %s %s", name, compactJSON(args)) }

func TestClaudeHundredTurns(t *testing.T) {
	r := newClaudeRig(t)
	for i := range 4 {
		r.claude(fmt.Sprint("a", i))
	}
	for i := range 100 {
		r.add(fmt.Sprintf(`SAY answer %d\nof 100.`, i), obj{"agent": fmt.Sprint("a", i%4)})
	}
	r.drain()
	for i, k := range r.history() {
		equal(t, "response", k.Response+k.Error, fmt.Sprintf("answer %d\nof 100.", i))
		equal(t, "times asked", len(r.api.asked(k.Prompt)), 1)
	}
	equal(t, "turns", len(r.api.asked("SAY answer")), 100)
}

func TestClaudePromptsStayText(t *testing.T) {
	r := newClaudeRig(t)
	g := r.claude("a", obj{"role": "poet", "instructions": "Rhyme $(always)."})
	long := strings.Repeat("a line of sixty characters, with 日本語 in it, and then more\n", 1000) + "the end"
	for _, prompt := range []string{"!touch ran", "/exit", "exit", `ends with \`, "a smile :smi", long} {
		r.answers("a", prompt, "ok")
		if asked := r.api.asked("]\n" + prompt); len(asked) != 1 {
			t.Errorf("the model got %s %d times", quoted(prompt), len(asked))
		}
	}
	r.answers("a", "out of the paste \x1b[201~\r!touch ran\r\nSAY safe", "safe")
	matches(t, r.api.asked("/exit")[0].System.String(), `(?s)poet.*Rhyme \$\(always\)\.`)
	equal(t, "a long response", r.get(r.send("a", "BIG 200000").ID).Response, strings.Repeat("x", 200000))

	r.types(g.PaneID, "my own draft")
	r.sees(g.PaneID, "my own draft")
	r.answers("a", "SAY apart", "apart")
	r.sees(g.PaneID, "❯.my own draft")
	r.types(g.PaneID, "\x15")
	eventually(t, "an empty box", func() bool { return !strings.Contains(r.screen(g.PaneID), "my own draft") })
	r.types(g.PaneID, "!")
	r.sees(g.PaneID, `(?m)^!\pZ*$`)
	r.answers("a", "SAY not in shell mode", "not in shell mode")
	r.types(g.PaneID, "!")
	r.sees(g.PaneID, `(?m)^!\pZ*$`)
	r.types(g.PaneID, "touch ran ")
	r.sees(g.PaneID, `(?m)^!.touch ran\s+─`)
	r.answers("a", "SAY one", "one")
	r.answers("a", "SAY two", "two")
	if _, err := os.Stat(r.home + "/ran"); err == nil || len(r.api.asked("my own draft")) > 0 {
		t.Error("a prompt was run as a command, or joined to a draft")
	}
}

func TestClaudeTurnEndings(t *testing.T) {
	r := newClaudeRig(t)
	again := r.rig.write("again.sh", "#!/bin/sh\ngrep -q 'message\":\"first try' && echo 'SAY second try' >&2 && exit 2; exit 0\n")
	settings := obj{"hooks": obj{"Stop": []obj{{"hooks": []obj{{"type": "command", "command": again}}}}}}
	g := r.claude("a", obj{"command": askingClaude + " --allowedTools 'Bash(sleep:*)' --settings " + shellQuote(string(compactJSON(settings)))})

	silent := r.hold("a", "silence")
	equal(t, "in a silence", r.tasks("wait-for-tasks", obj{"timeout": 2 * endPatience.Seconds()})[0].Status, taskProcessing)
	r.becomes("a", agentBusy)
	r.api.open("silence")
	equal(t, "after it", r.reaches(silent, taskCompleted).Response, "at last")

	k := r.send("a", "FAIL 400")
	matches(t, k.Status+" "+k.Error, "^failed .*400")
	escaped := r.hold("a", "escape")
	r.types(g.PaneID, "\x1b")
	matches(t, r.becomes("a", agentBlocked).Detail, "interrupted")
	r.call("cancel-task", obj{"id": escaped})
	r.answers("a", "SAY after Escape", "after Escape")
	r.call("cancel-task", obj{"id": r.hold("a", "cancel")})
	r.answers("a", "SAY after cancel-task", "after cancel-task")
	equal(t, "interrupted prompts are not sent again", len(r.api.asked("HOLD escape"))+len(r.api.asked("HOLD cancel")), 2)

	r.answers("a", "SAY first try", "second try")
	k = r.send("a", useTool("Bash", obj{"command": "sleep 1", "run_in_background": true})+" ;; SAY only started")
	equal(t, "once the shell has ended", r.reaches(k.ID, taskCompleted).Response, "ok")
}

func TestClaudeDialogs(t *testing.T) {
	r := newClaudeRig(t)
	boss := r.claude("boss", obj{"supervisor": true})
	told := func(text string) {
		t.Helper()
		eventually(t, "the supervisor's model to hear "+text, func() bool { return len(r.api.asked(text)) > 0 })
	}
	g := r.create(obj{"name": "worker", "command": askingClaude, "directory": r.temp})
	matches(t, g.Status+" "+g.Detail, "(?s)^blocked .*trust")
	k := r.send("worker", useTool("Bash", obj{"command": "touch made"})+" ;; SAY done")
	equal(t, "behind the dialog", k.Status, taskPending)
	told("worker is blocked")
	eventually(t, "the person to choose yes", func() bool {
		if strings.Contains(r.screen(g.PaneID), "❯ Yes") {
			return true
		}
		r.types(g.PaneID, "\x1b[B")
		r.call("wait-for-text", obj{"paneId": g.PaneID, "pattern": "❯ Yes", "timeout": 1})
		return false
	})
	r.types(g.PaneID, "\r")

	eventually(t, "the next dialog", func() bool { return strings.Contains(r.becomes("worker", agentBlocked).Detail, "touch made") })
	next := r.send("worker", "SAY next")
	if _, err := os.Stat(r.temp + "/made"); err == nil || next.Status != taskPending {
		t.Fatalf("the dialog was answered: %+v", next)
	}
	eventually(t, "the person to approve", func() bool { // a new dialog ignores keys
		r.types(g.PaneID, "\r")
		_, err := os.Stat(r.temp + "/made")
		return err == nil
	})
	equal(t, "response", r.reaches(k.ID, taskCompleted).Response, "done")
	r.reaches(next.ID, taskCompleted)

	r.send("worker", "FAIL 400")
	told("worker failed a task")
	var program int
	fmt.Sscan(r.finish(r.command("pgrep", "-P", fmt.Sprint(r.runnerOf(g)), "claude")).Stdout, &program)
	if program == 0 {
		t.Fatal("the runner is not Claude Code's parent")
	}
	syscall.Kill(program, syscall.SIGKILL)
	told("worker died")

	r.call("wait-for-tasks", nil)
	k = r.send("boss", useTool("mcp__tmux__execute-command", obj{"command": "true"}))
	matches(t, k.Note, "blocked.*mcp__tmux__execute-command")
	r.call("cancel-task", obj{"id": k.ID})
	r.becomes(boss.Name, agentIdle)
	equal(t, "the user's settings", r.read(".claude/settings.json")+r.read(".claude/settings.local.json"), "")
}

func TestClaudeKeepsTasksWhileThePersonLooksAround(t *testing.T) {
	r := newClaudeRig(t)
	pane := r.claude("a").PaneID
	r.answers("a", "SAY first", "first")
	for _, c := range []struct{ open, shows, shut string }{{"\x0f", "(?i)transcript", "\x0f"}, {"\x12", "(?i)search prompts", "\x03"}} {
		r.types(pane, c.open)
		r.sees(pane, c.shows)
		id := r.add("SAY later")
		r.becomes("a", agentBlocked)
		equal(t, "meanwhile", r.get(id).Status, taskPending)
		r.types(pane, c.shut)
		equal(t, "afterwards", r.reaches(id, taskCompleted).Response, "later")
	}
	r.types(pane, "\x1a")
	r.call("wait-for-text", obj{"paneId": pane, "quiet": 0.3})
	r.answers("a", "SAY resumed", "resumed")
}

func TestClaudeTeam(t *testing.T) {
	r := newClaudeRig(t)
	r.claude("researcher", obj{"role": "research"})
	r.claude("coder", obj{"role": "code"})
	r.claude("lead", obj{"supervisor": true})
	r.call("subscribe", obj{"agent": "coder", "topic": "findings"})

	r.answers("researcher", useTool("mcp__tmux__publish", obj{"topic": "findings", "message": "SAY fixed the leak"})+" ;; SAY published", "published")
	r.call("wait-for-tasks", nil)
	k := r.history("--topic", "findings")[0]
	equal(t, "message", []string{k.From, k.Agent, k.Response}, []string{"researcher", "coder", "fixed the leak"})

	go func() {
		eventually(t, "the lead to wait", func() bool {
			state, _ := filepath.Glob(r.teamDir("*") + "/team.json")
			data, _ := os.ReadFile(state[0])
			return strings.Contains(string(data), "waitingFor")
		})
		r.api.open("tests")
	}()
	k = r.send("lead", `TOOL mcp__tmux__add-task {"skill":"code","prompt":"HOLD tests \u003b; SAY tests pass"} ;; TOOL mcp__tmux__wait-for-tasks {}`)
	matches(t, k.Response, `^RESULT \[{[^{]*"agent":"coder","from":"lead".*"response":"tests pass"`)

	first := r.add("SAY the facts", obj{"skill": "research"})
	r.reaches(r.add("write it up", obj{"skill": "code", "after": []string{first}}), taskCompleted)
	prompt, _ := r.api.asked("write it up")[0].turn()
	matches(t, prompt, "(?s)write it up.*researcher.*the facts")
}

func TestClaudeResumes(t *testing.T) {
	r := newClaudeRig(t)
	r.claude("a", obj{"instructions": "Be brief."})
	r.claude("never-prompted")
	r.answers("a", "SAY remember the walrus", "remember the walrus")
	running := r.hold("a", "forever")
	waiting := r.add("SAY carried on", obj{"agent": "a"})
	r.restart()
	for _, g := range decode[[]agent](t, r.call("load-state", nil).text) {
		lacks(t, g.Status+" "+g.Detail, "^(dead|blocked)")
	}
	r.reaches(running, taskFailed)
	r.reaches(waiting, taskCompleted)
	matches(t, fmt.Sprint(r.api.asked("carried on")[0].Messages), "remember the walrus")

	r.call("save-state", obj{"path": "a.json", "agent": "a"})
	r.call("kill-agent", obj{"agent": "a"})
	r.call("load-state", obj{"path": r.rig.write("a.json", strings.Replace(r.read("a.json"), "Be brief.", "Be thorough.", 1))})
	r.answers("a", "SAY edited", "edited")
	asked := r.api.asked("SAY edited")[0]
	matches(t, fmt.Sprint(asked.System, asked.Messages), "(?s)Be thorough.*walrus")
}

func TestClaudeWithoutItsStatusFile(t *testing.T) {
	r := newClaudeRig(t)
	r.rig.write(".claude/sessions", "a file, so that none can be made here")
	g := r.claude("a")
	r.answers("a", "SAY by hooks alone", "by hooks alone")
	k := r.send("a", useTool("Bash", obj{"command": "touch made"}))
	matches(t, k.Note, "blocked.*touch made")
	r.types(g.PaneID, "\x1b")
	eventually(t, "the interruption", func() bool { return strings.Contains(r.becomes("a", agentBlocked).Detail, "interrupted") })
	r.call("cancel-task", obj{"id": k.ID})
	r.answers("a", "SAY again", "again")
}

func TestClaudeAsClient(t *testing.T) {
	r := newClaudeRig(t)
	pane := r.shell("bash")
	config := obj{"mcpServers": obj{"tmux": obj{"command": product, "args": []string{"-S", r.socket}, "alwaysLoad": true}}}
	out := r.finish(r.command(r.home+"/bin/claude", "--permission-mode", "manual", "--mcp-config", string(compactJSON(config)),
		"--allowedTools", "mcp__tmux__execute-command", "-p", "--",
		useTool("mcp__tmux__execute-command", obj{"paneId": pane, "command": "echo $((6 * 7))-$TMUX_PANE; (exit 3)"})))
	matches(t, out.Stdout+out.Stderr, `(?s)^RESULT Status: error\nExit code: 3\n.*--- Output ---\n42-`+pane)
	offered := r.api.asked("execute-command")[0].Tools
	for _, tool := range toolTable() {
		if !slices.Contains(offered, struct{ Name string }{"mcp__tmux__" + tool.name}) {
			t.Errorf("the model was not offered %s", tool.name)
		}
	}
}

// BenchmarkClaudeTurn is a whole turn with a model that answers at once, so most of it is Claude Code's.
func BenchmarkClaudeTurn(b *testing.B) {
	r := newClaudeRig(b)
	r.claude("a")
	r.answers("a", "SAY warm", "warm")
	for b.Loop() {
		r.answers("a", "SAY hello", "hello")
	}
}
