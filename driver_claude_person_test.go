package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// These tests have a person, or the API, get in the way of a real Claude Code.

// blocked waits until an agent is blocked with a detail that has text in it.
func (r claudeRig) blocked(name, text string) (g agent) {
	r.t.Helper()
	eventually(r.t, name+" to be blocked by "+text, func() bool {
		g = r.becomes(name, agentBlocked)
		return strings.Contains(g.Detail, text)
	})
	return g
}

// says has a person enter a prompt in a pane.
func (r claudeRig) says(pane, prompt string) {
	r.t.Helper()
	r.types(pane, pasteStart+prompt+" "+pasteEnd+"\r")
}

// chooses has a person read a dialog, and press a key in it.
func (r claudeRig) chooses(pane, key string) {
	r.t.Helper()
	r.sees(pane, "(?i)esc to cancel")
	time.Sleep(dialogDeafness) // nothing shows when it begins to take keys
	r.types(pane, key)
}

func (r claudeRig) answer(g agent, answer string) {
	r.t.Helper()
	r.call("answer-agent", obj{"agent": g.Name, "question": g.Question.ID, "answer": answer})
}

func (r claudeRig) exists(name string) bool {
	_, err := os.Stat(filepath.Join(r.home, name))
	return err == nil
}

func runBash(command string) string { return useTool("Bash", obj{"command": command}) }

// requestTokens are what the mock says that each request uses.
func requestTokens(requests int64) tokens {
	return tokens{130 * requests, 100 * requests, 5 * requests}
}

func TestClaudePersonStepsIn(t *testing.T) {
	r := newClaudeRig(t)
	pane := r.claude("a").PaneID
	first := r.add(runBash("touch wrong") + " ;; SAY not reached")
	second := r.add("SAY second", obj{"after": []string{first}})
	r.blocked("a", "touch wrong")
	r.chooses(pane, "4")
	equal(t, "its question after a No", r.blocked("a", "interrupted").Question, nil)
	equal(t, "meanwhile", statuses(r.history()), []string{taskProcessing, taskPending})
	r.says(pane, "SAY corrected")
	k := r.reaches(first, taskCompleted)
	equal(t, "the task", []any{k.Response, k.Tokens}, []any{"corrected", requestTokens(2)})
	r.reaches(second, taskCompleted)

	r.says(pane, "HOLD own ;; SAY for the person")
	eventually(t, "the person's turn", func() bool { return len(r.history()) == 3 })
	equal(t, "a default wait", slices.Contains(statuses(r.tasks("wait-for-tasks", nil)), taskProcessing), false)
	r.says(pane, "SAY and this")
	r.sees(pane, "SAY and this")
	r.api.open("own")
	eventually(t, "the turn that was typed meanwhile", func() bool { return len(r.history()) == 4 })
	r.becomes("a", agentIdle)
	var turns []string
	for _, k := range r.history()[2:] {
		turns = append(turns, fmt.Sprint(k.From, ": ", k.Prompt, ": ", k.Status, ": ", k.Response))
	}
	equal(t, "turns", turns, []string{"user: HOLD own ;; SAY for the person: completed: for the person", "user: SAY and this: completed: and this"})
	equal(t, "the agent's tokens", r.becomes("a", agentIdle).Tokens, requestTokens(5))

	for _, giveUp := range []string{"/clear", "/exit"} {
		id := r.add(runBash("touch wrong"), obj{"agent": "a"})
		r.blocked("a", "touch wrong")
		r.chooses(pane, "\x1b")
		r.blocked("a", "interrupted")
		r.says(pane, giveUp)
		r.reaches(id, taskCancelled)
	}
	equal(t, "the refused command ran", r.exists("wrong"), false)
}

func TestClaudeHoldsItsQueue(t *testing.T) {
	r := newClaudeRig(t)
	pane := r.claude("a").PaneID
	r.bash("boss", obj{"supervisor": true})
	r.api.limited.Store(429)
	first, second := r.add("SAY first", obj{"agent": "a"}), r.add("SAY second", obj{"agent": "a"})
	r.blocked("a", "rate limit")
	r.api.limited.Store(500)
	r.blocked("a", "API is failing")
	equal(t, "meanwhile", statuses(r.history("--agent", "a")), []string{taskProcessing, taskPending})
	r.api.limited.Store(0)
	r.reaches(first, taskCompleted)
	equal(t, "the next", r.reaches(second, taskCompleted).Response, "second")
	equal(t, "times sent", strings.Count(fmt.Sprint(r.api.asked("SAY second")[0].Messages), "SAY first"), 1)
	equal(t, "notices", len(r.history("--agent", "boss")), 1)

	k := r.send("a", "FAIL 401")
	matches(t, k.Status+" "+k.Note, "^processing .*not logged in")
	r.says(pane, "SAY logged in")
	equal(t, "after the login", r.reaches(k.ID, taskCompleted).Response, "logged in")
}

func TestClaudeQuestions(t *testing.T) {
	r := newClaudeRig(t)
	g := r.claude("a")
	pane := g.PaneID
	long := "touch allowed # " + strings.Repeat("and so on ", 1500) + "&& the end"
	id := r.add(runBash(long) + " ;; " + useTool("Write", obj{"file_path": r.home + "/denied", "content": "x"}))
	asked := r.blocked("a", "touch allowed")
	equal(t, "question", *asked.Question, agentQuestion{asked.Question.ID, "Allow it to run this command? " + long, []string{"allow", "deny"}})
	r.refuses("answer-agent", obj{"agent": "a", "question": "other", "answer": "allow"}, "nothing was sent")
	r.refuses("answer-agent", obj{"agent": "a", "question": asked.Question.ID, "answer": "maybe"}, "allow or deny")
	equal(t, "an agent's answer is refused", r.as(g).beginCall("answer-agent", obj{"agent": "a", "question": asked.Question.ID, "answer": "allow"}).wait().isError, true)
	r.answer(asked, "allow")
	next := r.blocked("a", "write this file? "+r.home+"/denied")
	r.refuses("answer-agent", obj{"agent": "a", "question": asked.Question.ID, "answer": "allow"}, "nothing was sent")
	r.answer(next, "deny")
	matches(t, r.reaches(id, taskCompleted).Response, "refused")
	equal(t, "files", []bool{r.exists("allowed"), r.exists("denied")}, []bool{true, false})

	id = r.add(runBash("touch in-pane") + " ;; HOLD approved ;; SAY done")
	asked = r.blocked("a", "touch in-pane")
	r.chooses(pane, "1")
	eventually(t, "the command to run", func() bool { return r.exists("in-pane") })
	r.refuses("answer-agent", obj{"agent": "a", "question": asked.Question.ID, "answer": "deny"}, "in (its|the agent's) pane")
	r.api.open("approved")
	r.reaches(id, taskCompleted)

	ask := func(text string) obj {
		return obj{"question": text, "header": "h", "multiSelect": false, "options": []obj{{"label": "Red", "description": "warm"}, {"label": "Blue", "description": "cold"}}}
	}
	id = r.add(useTool(askUserQuestion, obj{"questions": []obj{ask("Walls?"), ask("Door?")}}))
	asked = r.blocked("a", "Walls?")
	equal(t, "options", asked.Question.Options, []string{"Red", "Blue"})
	r.answer(asked, "blue")
	r.answer(r.blocked("a", "Door?"), "bare oak")
	matches(t, r.reaches(id, taskCompleted).Response, `(?s)Walls\?.*Blue.*Door\?.*bare oak`)
}

func TestClaudeBackgroundWork(t *testing.T) {
	r := newClaudeRig(t)
	r.claude("a", obj{"command": askingClaude + " --allowedTools 'Bash(sleep:*)'"})
	k := r.send("a", useTool("Bash", obj{"command": "sleep 1000", "run_in_background": true})+" ;; SAY Which port?")
	matches(t, k.Status+" "+k.Response+" "+k.Note, `^processing Which port\? .*background`)
	queued := r.add("SAY queued")
	equal(t, "a queued task", r.tasks("wait-for-tasks", obj{"ids": []string{queued}})[0].Status, taskPending)
	r.answers("a", "SAY on 80", "on 80")
	k = r.get(k.ID)
	equal(t, "the first task", []string{k.Status, k.Response, k.Note}, []string{taskCompleted, "Which port?", ""})
	r.reaches(queued, taskCompleted)

	id := r.add(useTool("Agent", obj{"description": "d", "prompt": "HOLD sub", "run_in_background": true}) + " ;; SAY delegated")
	eventually(t, "the answer so far", func() bool { return r.get(id).Response == "delegated" })
	equal(t, "with a subagent at work", r.get(id).Status, taskProcessing)
	r.api.open("sub")
	k = r.reaches(id, taskCompleted)
	equal(t, "after it", []any{k.Response, k.Tokens}, []any{"ok", requestTokens(4)})

	id = r.add(useTool("CronCreate", obj{"cron": time.Now().Add(72 * time.Hour).Format("4 15 2 1 *"), "recurring": false, "prompt": "wake up"}) + " ;; SAY later")
	eventually(t, "the answer so far", func() bool { return r.get(id).Response == "later" })
	equal(t, "before a wake-up", r.tasks("wait-for-tasks", obj{"ids": []string{id}, "timeout": 0.5})[0].Status, taskProcessing)
	r.call("cancel-task", obj{"id": id})
	r.answers("a", "SAY free", "free")
}

func TestClaudeSubagentsAsk(t *testing.T) {
	r := newClaudeRig(t)
	pane := r.claude("a").PaneID
	delegate := func(script string) string {
		return useTool("Agent", obj{"description": "d", "prompt": script, "run_in_background": true}) + " ;; "
	}
	id := r.add(delegate(runBash("touch one")) + delegate(runBash("touch one two")) + delegate(runBash("touch three")) + "SAY delegated")
	made := map[string]bool{}
	last := ""
	for _, answer := range []string{"deny", "in the pane", "allow"} {
		var g agent
		eventually(t, "the next question", func() bool {
			g = r.becomes("a", agentBlocked)
			return g.Question != nil && g.Question.ID != last
		})
		last = g.Question.ID
		_, command, _ := strings.Cut(g.Question.Text, "? ")
		r.sees(pane, command+`\s*\n\s*╌`)
		if answer == "in the pane" {
			r.chooses(pane, "1")
		} else {
			r.answer(g, answer)
		}
		for _, file := range strings.Fields(command)[1:] {
			made[file] = made[file] || answer != "deny"
		}
	}
	r.reaches(id, taskCompleted)
	for file, want := range made {
		equal(t, file, r.exists(file), want)
	}

	id = r.add(delegate("HOLD forever") + "SAY delegated")
	eventually(t, "the answer so far", func() bool { return r.get(id).Response == "delegated" })
	r.call("cancel-task", obj{"id": id})
	r.answers("a", "SAY free", "free")
}

func (r claudeRig) git(args ...string) string {
	r.t.Helper()
	out := r.finish(r.command("git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...))
	if out.Status != 0 {
		r.t.Fatalf("git %q: %s", args, out.Stderr)
	}
	return strings.TrimSpace(out.Stdout)
}

// repository makes a project that Claude Code trusts.
func (r claudeRig) repository() string {
	dir := filepath.Dir(r.rig.write("shop/README", "a shop\n"))
	r.rig.write(".gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
	r.git("-C", dir, "init", "-b", "main")
	r.git("-C", dir, "add", ".")
	r.git("-C", dir, "commit", "-m", "Begin")
	r.trust(dir)
	return dir
}

func TestClaudeRestartsWhereItWas(t *testing.T) {
	r := newClaudeRig(t)
	shop := r.repository()
	flags := map[string]string{"entered": "", "named": " -w", "prompted": " 'SAY from the command'", "continued": " --continue", "lost": ""}
	where := func(name, words string) string { return r.send(name, words+name+". "+runBash("pwd")).Response }
	was := map[string]string{}
	for _, name := range []string{"entered", "named", "prompted", "lost", "continued"} {
		if name == "continued" { // it takes over the newest conversation
			r.call("kill-agent", obj{"agent": "lost"})
			r.call("restart-agent", obj{"agent": "lost", "fresh": true})
		}
		r.create(obj{"name": name, "directory": shop, "command": askingClaude + flags[name]})
		if name == "entered" {
			r.answers(name, useTool("EnterWorktree", obj{"name": "w"})+" ;; SAY in", "in")
		}
		was[name] = where(name, "I am ")
	}
	matches(t, was["entered"]+was["named"], "worktrees/w.*worktrees/")
	r.answers("lost", "SAY soon forgotten", "soon forgotten")
	r.restart()
	transcripts, _ := filepath.Glob(r.home + "/.claude/projects/*/*.jsonl")
	for _, path := range transcripts {
		if data, _ := os.ReadFile(path); strings.Contains(string(data), "soon forgotten") {
			os.Remove(path)
		}
	}
	r.call("load-state", nil)

	matches(t, r.becomes("lost", agentIdle).Detail, "conversation .* not found")
	delete(was, "lost")
	for name, dir := range was {
		equal(t, name+"'s directory", where(name, "Once more, "), dir)
		matches(t, fmt.Sprint(r.api.asked("Once more, " + name)[0].Messages), "I am "+name)
	}
	r.call("restart-agent", obj{"agent": "named", "fresh": true})
	equal(t, "the directory of a new conversation", where("named", "Afresh, "), was["named"])
	equal(t, "runs of the command's prompt", len(r.api.asked("SAY from the command")), 1)
}

func TestAgentsGetOnlyTheirOwnSecrets(t *testing.T) {
	r := newClaudeRig(t)
	r.tmux("new-session", "-d") // the server has the key too
	r.env = append(r.env, "AWS_PROFILE=work", "NODE_EXTRA_CA_CERTS=/dev/null")
	r.host = r.serve()
	r.bash("sh")
	r.answers("sh", "echo $ANTHROPIC_API_KEY/$AWS_PROFILE", "/")
	r.bash("asks", obj{"command": "ANTHROPIC_API_KEY=$ANTHROPIC_API_KEY " + plainBash})
	r.answers("asks", "echo $ANTHROPIC_API_KEY", "dummy")
	r.claude("a", obj{"command": askingClaude + " --allowedTools 'Bash(printenv:*)'"})
	r.answers("a", runBash("printenv AWS_PROFILE NODE_EXTRA_CA_CERTS CLAUDE_CODE_DISABLE_AGENT_VIEW"), "RESULT work\n/dev/null\n1")
}

func TestClaudeForScreenReaders(t *testing.T) {
	r := newClaudeRig(t)
	pane := r.claude("a", obj{"command": askingClaude + " --ax-screen-reader"}).PaneID
	r.types(pane, "my own draft")
	r.sees(pane, "my own draft")
	r.answers("a", "SAY apart", "apart")
	equal(t, "times that the draft was sent", len(r.api.asked("my own draft")), 0)
	r.sees(pane, `(?s)apart.*\$\pZ+my own draft`)
}

func TestKilledClaudeStopsWriting(t *testing.T) {
	r := newClaudeRig(t)
	loop := r.rig.write("loop", "#!/bin/sh\necho $$ > $1\nwhile :; do sleep 0.05; done\n")
	g := r.claude("a", obj{"command": askingClaude + " --allowedTools Bash"})
	r.types(g.PaneID, "\x1b[D") // which would move the session to a process of its own
	r.send("a", useTool("Bash", obj{"command": loop + " behind", "run_in_background": true}))
	r.beginCall("send-prompt", obj{"agent": "a", "prompt": runBash(loop + " front"), "timeout": 0})
	pids := make([]int, 2)
	eventually(t, "both loops", func() bool {
		n, _ := fmt.Sscan(r.read("behind")+r.read("front"), &pids[0], &pids[1])
		return n == 2
	})
	r.call("kill-agent", obj{"agent": "a"})
	eventually(t, "both to end", func() bool { return len(processArgs(pids[0]))+len(processArgs(pids[1])) == 0 })
}

// TestAWholeDay is the example that docs/agents.md opens with.
func TestAWholeDay(t *testing.T) {
	r := newClaudeRig(t)
	shop := r.repository()
	write := func(name string) string { return runBash("touch " + name) }
	start := func(name, prompt string) (agent, string) {
		g := r.create(obj{"name": name, "directory": shop, "worktree": true, "command": askingClaude, "prompt": prompt})
		return g, r.history("--agent", name)[0].ID
	}
	auth, login := start("auth", write("wrong.go")+" ;; SAY not reached")
	_, search := start("search", write("search.go")+" ;; SAY added search")
	r.claude("reviewer", obj{"directory": shop})
	review := r.add("HOLD review ;; SAY both look good", obj{"agent": "reviewer", "after": []string{login, search}})

	// One permission is refused in the pane and corrected, and another is allowed from afar.
	r.blocked("auth", "touch wrong.go")
	r.chooses(auth.PaneID, "4")
	r.blocked("auth", "interrupted")
	r.says(auth.PaneID, write("login.go")+" ;; SAY added login")
	r.blocked("auth", "touch login.go")
	r.chooses(auth.PaneID, "1")
	equal(t, "the corrected task", r.reaches(login, taskCompleted).Response, "added login")

	// The rate limit comes in the middle of a turn.
	r.api.limited.Store(429)
	r.answer(r.blocked("search", "touch search.go"), "allow")
	r.blocked("search", "rate limit")
	r.api.limited.Store(0)
	r.reaches(search, taskCompleted)

	// The machine goes down during the review.
	eventually(t, "the review to begin", func() bool { return len(r.api.asked("HOLD review")) == 1 })
	told, _ := r.api.asked("HOLD review")[0].turn()
	matches(t, told, `(?s)branch auth.*added login.*branch search`)
	r.restart()
	r.reaches(review, taskFailed)
	r.call("restart-agent", nil)
	r.api.open("review")
	again := r.task("add-task", obj{"retry": review}).ID
	equal(t, "the review", r.reaches(again, taskCompleted).Response, "both look good")
	r.answers("auth", "SAY still here", "still here")
	matches(t, fmt.Sprint(r.api.asked("still here")[0].Messages), "added login")

	for _, name := range []string{"auth", "search"} {
		r.call("merge-agent", obj{"agent": name})
	}
	equal(t, "files", r.git("-C", shop, "ls-files"), "README\nlogin.go\nsearch.go")
	equal(t, "what is left over", r.git("-C", shop, "status", "--short")+r.git("-C", shop, "branch"), "* main")
	equal(t, "tasks", statuses(r.history()), []string{taskCompleted, taskCompleted, taskFailed, taskCompleted, taskCompleted})
	for _, id := range []string{login, search, review, again} {
		equal(t, "times that a task was sent", len(r.api.asked(header(id)+fromOutside+"]")), 1)
	}
}
