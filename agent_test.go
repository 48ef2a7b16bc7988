package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// An agentRig has a server, and a state directory of its own under the home.
type agentRig struct {
	*rig
	*host
	t testing.TB
}

func newAgentRig(t testing.TB) *agentRig { return agentRigOn(newRig(t)) }

func agentRigOn(r *rig) *agentRig {
	r.t.Cleanup(func() { // runners write to the state as they end
		pids := strings.Fields(r.tryTmux("list-panes", "-a", "-F", "#{?pane_dead,,#{pane_pid}}"))
		if r.t.Failed() {
			return
		}
		r.tryTmux("kill-server")
		for _, pid := range pids {
			n, _ := strconv.Atoi(pid)
			eventually(r.t, "a runner to end", func() bool { return len(processArgs(n)) == 0 })
		}
	})
	return &agentRig{r, r.serve(), r.t}
}

func with(args obj, more ...obj) obj {
	for _, m := range more {
		for key, value := range m {
			args[key] = value
		}
	}
	return args
}

const plainBash = "PS1='ready> ' bash --norc"

// bash makes an agent of a shell.
func (r *agentRig) bash(name string, more ...obj) agent {
	r.t.Helper()
	g := r.create(with(obj{"name": name, "command": plainBash, "ready": "^ready> $"}, more...))
	if g.Status != agentIdle {
		r.t.Fatalf("want an idle agent, got %+v", g)
	}
	return g
}

func (r *agentRig) create(args obj) agent {
	r.t.Helper()
	return decode[agent](r.t, r.call("create-agent", args).text)
}

func (r *agentRig) task(tool string, args obj) task {
	r.t.Helper()
	return decode[task](r.t, r.call(tool, args).text)
}

func (r *agentRig) tasks(tool string, args obj) []task {
	r.t.Helper()
	return decode[[]task](r.t, r.call(tool, args).text)
}

func (r *agentRig) send(name, prompt string) task {
	r.t.Helper()
	return r.task("send-prompt", obj{"agent": name, "prompt": prompt, "timeout": patience.Seconds()})
}

// answers checks a task's response.
func (r *agentRig) answers(name, prompt, want string) {
	r.t.Helper()
	k := r.send(name, prompt)
	equal(r.t, quoted(prompt), [3]string{k.Status, k.Response, k.Error}, [3]string{taskCompleted, want, ""})
}

func (r *agentRig) add(prompt string, more ...obj) string {
	r.t.Helper()
	return r.task("add-task", with(obj{"prompt": prompt}, more...)).ID
}

func (r *agentRig) get(id string) task {
	r.t.Helper()
	return r.tasks("list-tasks", obj{"ids": []string{id}})[0]
}

// reaches waits for a task to have a status.
func (r *agentRig) reaches(id, status string) (k task) {
	r.t.Helper()
	eventually(r.t, "a task to be "+status, func() bool { k = r.get(id); return k.Status == status || k.finished() })
	if k.Status != status {
		r.t.Fatalf("want a task that is %s, got %+v", status, k)
	}
	return k
}

// becomes waits for an agent to have a status.
func (r *agentRig) becomes(name, status string) (g agent) {
	r.t.Helper()
	eventually(r.t, name+" to be "+status, func() bool {
		all := decode[[]agent](r.t, r.call("list-agents", nil).text)
		g = all[slices.IndexFunc(all, func(g agent) bool { return g.Name == name })]
		return g.Status == status
	})
	return g
}

// drain waits for every task, for as long as some keep finishing.
func (r *agentRig) drain() {
	r.t.Helper()
	for left := -1; left != 0; {
		r.call("wait-for-tasks", obj{"timeout": patience.Seconds()})
		before := left
		if left = len(slices.DeleteFunc(r.history(), func(k task) bool { return k.finished() })); left == before {
			r.t.Fatalf("%d tasks do not finish", left)
		}
	}
}

// history is every task, uncapped.
func (r *agentRig) history(flags ...string) []task {
	r.t.Helper()
	out := r.cli(append([]string{"list-tasks", "--json"}, flags...)...)
	equal(r.t, "list-tasks' complaints", out.Stderr, "")
	return decode[[]task](r.t, out.Stdout)
}

// occupy keeps a shell busy until the func is called.
func (r *agentRig) occupy(name string) (id string, release func()) {
	r.t.Helper()
	gate := "gate" + randomID(6)
	id = r.add("echo in > ~/"+gate+".in; until [ -e ~/"+gate+" -o ! -d ~ ]; do sleep 0.02; done; echo released", obj{"agent": name})
	eventually(r.t, name+" to be at work", func() bool { return r.read(gate+".in") != "" })
	return id, func() { r.rig.write(gate, "") }
}

// as starts the server that an agent would be given.
func (r *agentRig) as(g agent) *agentRig {
	return &agentRig{r.rig, r.serve("--as-agent", g.Team+"/"+g.Name), r.t}
}

func (r *agentRig) runnerOf(g agent) int {
	pid, err := strconv.Atoi(r.show(g.PaneID, "#{pane_pid}"))
	if err != nil {
		r.t.Fatal(err)
	}
	return pid
}

func (r *agentRig) teamDir(team string) string {
	return filepath.Join(r.home, ".local/state/tmux-mcp/teams", team)
}

func statuses(tasks []task) (all []string) {
	for _, k := range tasks {
		all = append(all, k.Status)
	}
	return all
}

func TestAgentLife(t *testing.T) {
	r := newAgentRig(t)
	equal(t, "no agents", r.call("list-agents", nil).text, "[]")
	equal(t, "no tasks", r.call("wait-for-tasks", nil).text+r.call("list-tasks", nil).text, "[][]")
	dir := filepath.Dir(r.rig.write("a #{b} $c;/file", ""))
	const window = "w #{pane_id} #(touch ran); $x"
	g := r.bash("one", obj{"role": "coder", "metadata": obj{"lang": "go"}, "directory": dir, "window": window, "instructions": "x=standing"})
	equal(t, "agent", g, agent{Name: "one", Team: g.Team, Role: "coder", Metadata: map[string]string{"lang": "go"}, Status: agentIdle, PaneID: g.PaneID, Topics: []string{},
		Kind: "other", Directory: dir, Since: g.Since})
	equal(t, "session", r.show(g.PaneID, "#{session_name}"), g.Team)
	r.answers("one", "pwd; echo $x", dir+"\nstanding")
	two := r.bash("two", obj{"window": window})
	equal(t, "a shared window", r.show(two.PaneID, "#{window_id}"), r.show(g.PaneID, "#{window_id}"))
	r.refuses("create-agent", obj{"name": "one", "command": "sh", "ready": "x"}, "already exists")

	running, _ := r.occupy("one")
	waiting := r.add("true", obj{"agent": "one"})
	equal(t, "pending", r.becomes("one", agentBusy).Pending, 1)
	runner := r.runnerOf(g)
	equal(t, "killed", decode[agent](t, r.call("kill-agent", obj{"agent": "one"}).text).Status, agentDead)
	equal(t, "its tasks", []string{r.get(running).Status, r.get(waiting).Status}, []string{taskCancelled, taskCancelled})
	equal(t, "panes", r.tmux("list-panes", "-a", "-F", "#{pane_id}"), two.PaneID)
	eventually(t, "the runner to end", func() bool { return len(processArgs(runner)) == 0 })
	r.refuses("send-prompt", obj{"agent": "one", "prompt": "x"}, "dead.*load-state")
	r.call("kill-agent", obj{"agent": "one"})
	lacks(t, r.call("list-agents", nil).text, `"one"`)
	equal(t, "history", len(r.history("--agent", "one")), 3)

	k := r.send("two", "echo last words; exit 3")
	equal(t, "status", k.Status, taskFailed)
	matches(t, r.becomes("two", agentDead).Detail, `(?s)status 3.*last words`)
	r.bash("two")
	equal(t, "the dead pane is gone", r.tmux("list-panes", "-a", "-F", "#{pane_dead}"), "0")

	filepath.WalkDir(filepath.Join(r.home, ".local/state/tmux-mcp"), func(path string, e fs.DirEntry, _ error) error {
		info, _ := e.Info()
		equal(t, path, info.Mode().Perm(), map[bool]fs.FileMode{true: 0o700, false: 0o600}[e.IsDir()])
		return nil
	})
}

func TestAgentBadInput(t *testing.T) {
	r := newAgentRig(t)
	for _, name := range []string{"../x", "a/b", ".", "-x", "a b", "a\nb", "#{x}", strings.Repeat("x", 5000)} {
		r.refuses("create-agent", obj{"name": name, "command": "sh", "ready": "x"}, "not a valid agent name")
		r.refuses("add-task", obj{"team": name, "prompt": "x"}, "not a valid team name")
		r.refuses("cancel-task", obj{"id": name}, "not found")
	}
	r.refuses("create-agent", obj{"name": "a", "command": "no-such-program -x"}, `"no-such-program" was not found`)
	r.refuses("create-agent", obj{"name": "a", "command": "sh"}, "needs ready")
	r.refuses("create-agent", obj{"name": "a", "command": "sh", "ready": "("}, "not a Go regular expression")
	r.refuses("create-agent", obj{"name": "a", "command": "sh", "ready": "x", "directory": "nowhere"}, "directory")
	r.refuses("create-agent", obj{"name": "a", "command": r.rig.write("bin/claude", "") + " -p"}, "interactive")
	r.refuses("add-task", obj{"prompt": " \n"}, "blank")
	r.refuses("add-task", obj{"prompt": "x", "after": []string{"nope"}}, `"nope" was not found`)
	r.refuses("broadcast", obj{"prompt": "x"}, "no agent")
	r.refuses("save-state", obj{"path": "x.json"}, "no agents or tasks")
	r.refuses("load-state", obj{"path": "x.json"}, "no such file")
	equal(t, "nothing to load or publish", r.call("load-state", nil).text+r.call("publish", obj{"topic": "t", "message": "m"}).text, "[][]")
	if _, err := os.Stat(filepath.Join(r.home, ".local/state")); err == nil {
		t.Error("refused calls made the state directory")
	}

	r.bash("réal")
	for tool, args := range map[string]obj{
		"send-prompt": {"prompt": "x"}, "add-task": {"prompt": "x"}, "kill-agent": {}, "subscribe": {"topic": "t"}, "list-tasks": {}, "save-state": {"path": "x"},
	} {
		r.refuses(tool, with(args, obj{"agent": "ré"}), `"ré" was not found.*réal`)
	}
	r.refuses("broadcast", obj{"prompt": "x", "agents": []string{"réal", "nobody"}}, "not found")
	equal(t, "tasks", r.history(), []task{})
	g := r.create(obj{"name": "broken", "command": "echo no luck; exit 7", "ready": "x>"})
	matches(t, g.Status+" "+g.Detail, `^dead .*status 7: no luck`)
	g = r.create(obj{"name": "misread", "command": plainBash, "ready": "never"})
	matches(t, g.Status+" "+g.Detail, `^blocked .*"never".*ready>`)
}

func TestAgentResponses(t *testing.T) {
	r := newAgentRig(t)
	g := r.bash("sh")
	long := strings.Repeat("0123456789", 70)
	check := func() {
		for prompt, want := range map[string]string{
			"true":                                      "",
			"printf unfinished":                         "unfinished",
			"echo " + long:                              long,
			"echo 'echo x'":                             "echo x",
			"echo a; sleep 0.2\necho b\n":               "a\nb",
			"cat <<E\r\none\r\ntwo\r\nE":                "one\ntwo",
			"echo '\x1b[2J\x03日本語 #{x} $y'":             "[2J日本語 #{x} $y",
			`printf 'ready> '; sleep 0.3; echo not yet`: "ready> not yet",
		} {
			r.answers("sh", prompt, want)
		}
	}
	check()
	r.answers("sh", "echo 'a\tb'", "a\tb")
	r.send("sh", "(until [ -e go ]; do sleep 0.02; done; echo from behind) &")
	r.rig.write("go", "")
	r.sees(g.PaneID, "ready> from behind")
	matches(t, r.send("sh", "echo no prompt in sight").Response, "^no prompt in sight")
	k := r.send("sh", "seq 50000")
	matches(t, k.Note, "left out.*list-tasks")
	if size := len(compactJSON(k)); size > replyCap || size < replyCap/2 {
		t.Errorf("the reply has %d bytes", size)
	}
	equal(t, "lines", strings.Count(r.get(k.ID).Response, "\n"), 49999)

	r.tmux("pipe-pane", "-t", g.PaneID, "cat > "+r.home+"/log")
	r.tmux("copy-mode", "-t", g.PaneID)
	check()
	equal(t, "the person's log and copy mode", r.show(g.PaneID, "#{pane_pipe}#{pane_in_mode}"), "11")
}

func TestAgentOtherPrograms(t *testing.T) {
	r := newAgentRig(t)
	r.create(obj{"name": "py", "command": need(t, "python3") + " -q", "ready": ">>> "})
	r.answers("py", "6 * 7", "42")
	r.answers("py", "def f():\n    return 'x'\n\nprint(f())", "x")
	for name, loop := range map[string][2]string{
		"lines":  {`while printf '> '; read l; do sleep 0.05; echo "$l"; done`, "^> $"},
		"silent": {`stty -echo; while printf '> '; read l; do echo "$l"; done`, "^>"},
		"banner": {`while echo READY; read l; do echo "$l"; done`, "READY"},
	} {
		r.create(obj{"name": name, "command": loop[0], "ready": loop[1]})
		r.answers(name, "same", "same")
		r.answers(name, "one\ntwo", "one\ntwo")
	}
	long := strings.Repeat("日本語 x", 6000) // far more than a terminal takes as one line
	equal(t, "a long line", r.get(r.send("lines", long).ID).Response, long)
}

func TestAgentProgramsWithHabits(t *testing.T) {
	r := newAgentRig(t)
	python := func(name, ready, code string) {
		t.Helper()
		equal(t, name, r.create(obj{"name": name, "ready": ready, "command": need(t, "python3") + " " + r.rig.write(name+".py", code)}).Status, agentIdle)
	}
	python("listener", "> $", `
import queue, sys, threading, time
print("Usage: ask <question>", flush=True)
time.sleep(.3)
lines = queue.Queue()
threading.Thread(target=lambda: [lines.put(l) for l in sys.stdin], daemon=True).start()
while True:
    print("> ", end="", flush=True)
    l = lines.get()
    time.sleep(.2)
    print("got", l, end="")`)
	r.answers("listener", "a\nb", "got a\ngot b")
	r.answers("listener", "c", "got c")

	python("counter", `In \[\d+\]: $`, "for n in range(9): print(input(f'In [{n}]: '), end='')")
	r.answers("counter", "abc", "abc")

	r.create(obj{"name": "py", "ready": ">>> $", "command": need(t, "python3") + " -q"})
	for _, loop := range []string{"for i in range(2):\n    print(i)\n", "for i in range(2):\n    print(i)", "for i in range(2): print(i)"} {
		r.answers("py", loop, "0\n1")
	}

	r.rig.write("rc", `PS1='\W$ '`)
	r.create(obj{"name": "moving", "ready": `\$ $`, "command": "bash --rcfile rc"})
	for _, turn := range [][2]string{
		{`PS1="(venv) $PS1"`, ""}, {"echo hi", "hi"}, {"cd /usr && printf ok", "ok"}, {"printf again", "again"}, {`PS1='top\n$ '; echo hi`, "hi"},
		{`PS1='$ '; python3 -c 'import os, time, tty; tty.setraw(0); os.read(0, 99); time.sleep(.1)'; stty sane` + "\necho swallowed", ""},
	} {
		r.answers("moving", turn[0], turn[1])
	}

	r.bash("sh")
	r.call("cancel-task", obj{"id": r.send("sh", "seq 3 | less").ID})
	matches(t, r.becomes("sh", agentBlocked).Detail, "END")
}

func TestAgentQueue(t *testing.T) {
	r := newAgentRig(t)
	r.bash("a", obj{"role": "coder"})
	r.bash("b", obj{"metadata": obj{"speaks": "french"}})
	_, release := r.occupy("a")
	for i, priority := range []int{0, 5, -1, 5, 0} {
		r.add(fmt.Sprintf("echo %d >> order", i), obj{"skill": "coder", "priority": priority})
	}
	equal(t, "by metadata", r.reaches(r.add("true", obj{"skill": "french"}), taskCompleted).Agent, "b")
	equal(t, "to any idle one", r.reaches(r.add("true"), taskCompleted).Agent, "b")
	equal(t, "a timeout", statuses(r.tasks("wait-for-tasks", obj{"timeout": 0.05}))[:2], []string{taskProcessing, taskPending})

	first := r.add(`echo "it's \$(touch ran)"; echo touch ran`, obj{"agent": "a", "priority": -9})
	second := r.add("history 1", obj{"agent": "b", "after": []string{first}})
	doomed := r.add("echo doomed >> order", obj{"agent": "a"})
	chain := r.add("echo chain >> order", obj{"after": []string{r.add("true", obj{"after": []string{doomed, first}})}})
	equal(t, "cancelled", r.task("cancel-task", obj{"id": doomed}).Status, taskCancelled)
	r.reaches(chain, taskFailed)

	r.stop() // queues move with no client
	release()
	eventually(t, "the queue to move", func() bool { return len(r.read("order")) == 10 })
	r.host = r.serve()
	k := r.reaches(second, taskCompleted)
	equal(t, "order", r.read("order"), "1\n3\n0\n4\n2\n")
	matches(t, k.Response, first+`.*\$\(touch ran\)\\ntouch ran`)
	if _, err := os.Stat(r.home + "/ran"); err == nil {
		t.Error("a response was run as a command")
	}
	if k.StartedAt.Before(r.get(first).FinishedAt) || k.FinishedAt.Before(k.StartedAt) || k.CreatedAt.IsZero() {
		t.Errorf("times are out of order in %+v", k)
	}
	equal(t, "cancelling a finished task", r.task("cancel-task", obj{"id": second}), k)

	running, _ := r.occupy("a")
	r.call("cancel-task", obj{"id": running})
	r.answers("a", "echo next", "next")
	equal(t, "last", statuses(r.tasks("list-tasks", obj{"agent": "a", "last": 2})), []string{taskCancelled, taskCompleted})

	running = r.add(`sh -c 'trap "exit 0" INT; echo in >trapped; while :; do sleep 0.01; done'; sleep 1000`, obj{"agent": "a"})
	eventually(t, "the trap", func() bool { return r.read("trapped") != "" })
	r.call("cancel-task", obj{"id": running})
	r.answers("a", "echo the next job too", "the next job too")

	// Each can finish only while the other runs.
	both := r.tasks("broadcast", obj{"prompt": `touch here.$$; until [ $(ls here.* | wc -l) = 2 ]; do sleep 0.02; done`})
	equal(t, "broadcast", statuses(both), []string{taskCompleted, taskCompleted})
}

func TestAgentBlocksAndIsSupervised(t *testing.T) {
	r := newAgentRig(t)
	g := r.bash("worker")
	r.bash("boss", obj{"supervisor": true})
	told := func(pattern string) {
		t.Helper()
		eventually(t, "the supervisor to hear "+pattern, func() bool {
			return slices.ContainsFunc(r.history("--agent", "boss"), func(k task) bool {
				return k.Status == taskCompleted && k.Response == "" && strings.Contains(k.Prompt, pattern)
			})
		})
	}
	k := r.send("worker", `read -p 'Your name: ' x; echo "hi $x"`)
	matches(t, k.Status+" "+k.Note, "^processing .*blocked.*Your name")
	told("worker is blocked")
	queued := r.send("worker", "echo queued")
	equal(t, "a wait behind it ends too", queued.Status, taskPending)
	r.types(g.PaneID, "Ann\r")
	matches(t, r.tasks("wait-for-tasks", obj{"ids": []string{k.ID, queued.ID}})[0].Response, "hi Ann$")
	k = r.send("worker", "cat")
	matches(t, k.Note, "waits for input")
	r.call("cancel-task", obj{"id": k.ID})
	r.answers("worker", "echo free", "free")

	r.types(g.PaneID, "echo half")
	r.sees(g.PaneID, "echo half")
	held := r.add("echo mine", obj{"agent": "worker"})
	r.becomes("worker", agentBlocked)
	r.types(g.PaneID, " typed\r")
	equal(t, "after the person's own command", r.reaches(held, taskCompleted).Response, "mine")

	running, _ := r.occupy("worker")
	syscall.Kill(r.runnerOf(g), syscall.SIGKILL)
	told("worker died")
	r.reaches(running, taskFailed)
}

func TestAgentsAmongThemselves(t *testing.T) {
	r := newAgentRig(t)
	a, b := r.as(r.bash("a")), r.as(r.bash("b"))
	boss := r.as(r.bash("boss", obj{"supervisor": true}))
	other := r.as(r.bash("other", obj{"command": plainBash + " --noprofile", "role": "rare"}))

	a.refuses("list-tasks", obj{"team": "elsewhere"}, "no other")
	a.refuses("subscribe", obj{"agent": "b", "topic": "news"}, "only itself")
	a.refuses("kill-agent", obj{"agent": "a"}, "cannot be killed")
	a.refuses("add-task", obj{"agent": "other", "prompt": "true"}, "supervisor")
	a.refuses("add-task", obj{"skill": "rare", "prompt": "true"}, "supervisor")
	boss.answers("other", "echo yes", "yes")

	for _, name := range []string{"a", "b", "b", "boss"} {
		r.call("subscribe", obj{"agent": name, "topic": "news"})
	}
	r.call("subscribe", obj{"agent": "boss", "topic": "news", "remove": true})
	other.call("subscribe", obj{"agent": "other", "topic": "news"})
	sent := a.tasks("publish", obj{"topic": "news", "message": "echo heard"})
	equal(t, "published", len(sent), 1)
	matches(t, sent[0].Note, "not sent to other")
	k := r.reaches(sent[0].ID, taskCompleted)
	equal(t, "message", []string{k.Agent, k.From, k.Topic, k.Response}, []string{"b", "a", "news", "heard"})
	r.call("subscribe", obj{"agent": "other", "topic": "news"})
	equal(t, "published, now that the user has subscribed it", len(a.tasks("publish", obj{"topic": "news", "message": "true"})), 2)
	r.send("a", product+" add-task true --agent b")
	equal(t, "sender on the command line", r.history("--last", "1")[0].From, "a")
	r.call("wait-for-tasks", nil)

	own, releaseA := r.occupy("a")
	equal(t, "its own task", a.call("wait-for-tasks", nil).text+a.call("wait-for-tasks", obj{"ids": []string{own}}).text, "[][]")
	a.refuses("send-prompt", obj{"agent": "a", "prompt": "true"}, "circular")
	a.refuses("wait-for-tasks", obj{"ids": []string{a.add("true", obj{"agent": "b", "after": []string{own}})}}, "circular")
	_, releaseB := r.occupy("b")
	waiting := a.beginCall("send-prompt", obj{"agent": "b", "prompt": "echo for a"})
	eventually(t, "a to wait", func() bool { return r.history("--last", "1")[0].Prompt == "echo for a" })
	b.refuses("send-prompt", obj{"agent": "a", "prompt": "true"}, "circular")
	releaseB()
	equal(t, "response", decode[task](t, waiting.wait().text).Response, "for a")

	for range maxDescendants - 2 {
		a.add("true", obj{"skill": "none has it"})
	}
	a.refuses("add-task", obj{"prompt": "true"}, "at most 50")
	releaseA()
	r.reaches(own, taskCompleted)

	third := r.as(r.as(a.bash("second")).bash("third"))
	third.refuses("create-agent", obj{"name": "fourth", "command": "sh", "ready": "x"}, "3 levels")
}

func TestTeamSizeIsCapped(t *testing.T) {
	team := new(store).blank()
	for i := range maxAgents + 1 {
		_, err := team.enrol(agentSpec{Name: fmt.Sprint("a", i), Command: "sh", Directory: "/"}, "")
		equal(t, fmt.Sprint("agent ", i, " is refused"), err != nil, i == maxAgents)
	}
}

func TestAgentTeamsAndGuards(t *testing.T) {
	r := newAgentRig(t)
	r.rig.write("one/app/.git/HEAD", "")
	teamIn := func(dir string) string {
		c := r.product("create-agent", "a"+randomID(4), "--command", plainBash, "--ready", "ready>", "--json")
		c.Dir = filepath.Dir(r.rig.write(dir+"/file", ""))
		return decode[agent](t, r.finish(c).Stdout).Team
	}
	if top, below, other := teamIn("one/app"), teamIn("one/app/src"), teamIn("two/app"); top != below || top == other {
		t.Errorf("the teams are %s, %s and %s", top, below, other)
	}
	r.bash("in", obj{"team": "inside"})
	equal(t, "every team", len(decode[[]agent](t, r.call("list-agents", nil).text)), 4)

	scoped := r.serve("--scope", "inside")
	equal(t, "in scope", len(decode[[]agent](t, scoped.call("list-agents", nil).text)), 1)
	matches(t, scoped.call("send-prompt", obj{"agent": "in", "prompt": "true"}).text, "completed")
	r.call("save-state", obj{"team": "inside", "path": "team.json"})
	for tool, args := range map[string]obj{"list-agents": {}, "list-tasks": {}, "add-task": {"prompt": "x"}, "kill-agent": {"agent": "in"},
		"load-state": {"path": "team.json"}, "create-agent": {"name": "x", "command": "sh", "ready": "x"}} {
		scoped.refuses(tool, with(args, obj{"team": "outside"}), "outside the scope")
	}
	var offered []string
	for _, tool := range decode[result](t, string(r.serve("--read-only", "--tools", "agents").request("tools/list", nil).Result)).Tools {
		offered = append(offered, tool.Name)
	}
	equal(t, "read-only", offered, []string{"list-agents", "diff-agent", "wait-for-tasks", "list-tasks"})
	if size := len(r.serve("--tools", "agents").request("tools/list", nil).Result); size > 10_000 {
		t.Errorf("the agent tools take %d bytes", size)
	}
	k := r.task("send-prompt", obj{"team": "inside", "agent": "in", "prompt": "env -u " + agentEnv + " " + product + " kill-agent in --team inside"})
	matches(t, k.Response, "this client runs in")
}

func TestAgentCommandLine(t *testing.T) {
	r := newAgentRig(t)
	matches(t, r.cli("create-agent", "sh", "--command", plainBash, "--ready", "ready> $", "--metadata", "k=v").Stdout, `(?s)^NAME .*\nsh .* idle .*k=v\n$`)
	equal(t, "send-prompt", r.cli("send-prompt", "sh", "seq 2"), outcome{Stdout: "1\n2\n"})
	matches(t, r.cli("broadcast", "echo hi").Stdout, `^== \w+ sh: completed ==\nhi\n$`)
	if n := len(r.cli("send-prompt", "sh", "seq 9000").Stdout); n < 4*replyCap {
		t.Errorf("the output was cut to %d bytes", n)
	}
	equal(t, "a timeout", r.cli("send-prompt", "sh", "sleep 100", "--timeout", "0.1").Status, exitTimeout)
	id := r.history("--last", "1")[0].ID
	equal(t, "cancel-task", r.cli("cancel-task", id).Status, 0)
	out := r.cli("wait-for-tasks", "--ids", id)
	matches(t, fmt.Sprint(out.Status, " ", out.Stderr), "^1 .*cancelled")
	matches(t, r.cli("list-tasks", "--status", "cancelled").Stdout, `(?s)^ID .*\n`+id+` +sh +user +cancelled .*sleep 100`)
	equal(t, "a dead agent", r.cli("create-agent", "x", "--command", "false", "--ready", "x").Status, exitFailure)
	equal(t, "bad usage", r.cli("create-agent", "../x").Status, exitUsage)
}

func TestAgentsOutliveGoRun(t *testing.T) {
	r := newAgentRig(t)
	binary, err := os.ReadFile(product)
	if err != nil {
		t.Fatal(err)
	}
	temporary := r.rig.write("go-build1/exe/tmux-mcp", string(binary))
	var said []byte
	eventually(t, "the copy to run", func() bool { // it is busy while a child of another test holds it open
		c := r.command(temporary, "-S", r.socket, "create-agent", "a", "--command", plainBash, "--ready", "ready>", "--json")
		said, _ = c.Output()
		return c.ProcessState != nil
	})
	os.Remove(temporary)
	if _, err := os.Stat(processArgs(r.runnerOf(decode[agent](t, string(said))))[0]); err != nil {
		t.Errorf("the runner's executable, which hooks run too: %v", err)
	}
}

func TestEveryTaskRunsOnce(t *testing.T) {
	r := newAgentRig(t)
	for i := range 4 {
		r.bash(fmt.Sprint("a", i))
	}
	var adders sync.WaitGroup
	for p := range 10 {
		h := r.serve()
		adders.Go(func() {
			for i := range 100 {
				if a := h.beginCall("add-task", obj{"prompt": fmt.Sprintf("echo %d >> ran; echo $_", 1000+100*p+i)}).wait(); a.isError {
					t.Error(a.text)
				}
			}
		})
	}
	adders.Wait()
	r.drain()
	ran, tasks := strings.Fields(r.read("ran")), r.history()
	equal(t, "runs, distinct runs and tasks", []int{len(ran), len(slices.Compact(slices.Sorted(slices.Values(ran)))), len(tasks)}, []int{1000, 1000, 1000})
	for _, k := range tasks {
		equal(t, k.Prompt, "echo "+k.Response+" >> ran; echo $_", k.Prompt)
	}
	capped := r.call("list-tasks", nil).text
	shown := decode[[]task](t, capped)
	matches(t, shown[0].Note, "left out")
	equal(t, "capped, and the newest kept", []any{len(capped) <= replyCap, shown[len(shown)-1].ID}, []any{true, tasks[999].ID})
}

func TestAgentsSurviveSIGKILL(t *testing.T) {
	r := newAgentRig(t)
	g := r.bash("a")
	var acknowledged []string
	for round := range 12 {
		h := r.serve()
		var calls []pendingCall
		for i := range 15 {
			calls = append(calls, h.beginCall("add-task", obj{"prompt": fmt.Sprintf("echo %d.%d >> ran", round, i)}))
		}
		acknowledged = append(acknowledged, decode[task](t, calls[round].wait().text).ID)
		time.Sleep(time.Duration(round) * 300 * time.Microsecond) // to strike at another moment each time
		h.process.Process.Kill()
		syscall.Kill(r.runnerOf(g), syscall.SIGKILL)
		<-h.exited
		for _, c := range calls {
			if len(c.answer) > 0 {
				acknowledged = append(acknowledged, decode[task](t, decode[result](t, string((<-c.answer).Result)).Content[0].Text).ID)
			}
		}
		r.becomes("a", agentDead) // a process in the middle of a sync outlives its SIGKILL
		g = decode[[]agent](t, r.call("load-state", nil).text)[0]
	}
	r.call("wait-for-tasks", nil)
	ran := strings.Fields(r.read("ran"))
	equal(t, "none ran twice", len(slices.Compact(slices.Sorted(slices.Values(ran)))), len(ran))
	for _, id := range acknowledged {
		if k := r.get(id); k.Status != taskFailed && !slices.Contains(ran, strings.Fields(k.Prompt)[1]) {
			t.Errorf("lost: %+v", k)
		}
	}
}

func TestWaitReturnsWhatNoWaitHas(t *testing.T) {
	r := newAgentRig(t)
	a := r.as(r.bash("a", obj{"role": "coder"}))
	r.bash("doomed")
	r.reaches(r.add("exit 1", obj{"agent": "doomed"}), taskFailed)
	equal(t, "an agent's wait", a.call("wait-for-tasks", nil).text, "[]")
	r.add("sleep 0.1", obj{"agent": "a"})
	out := r.cli("wait-for-tasks")
	matches(t, fmt.Sprint(out.Status, " ", out.Stdout), `^1 == \w+ doomed: failed ==\n== \w+ a: completed ==\n$`)
	equal(t, "the next wait", r.cli("wait-for-tasks"), outcome{})

	r.add("true", obj{"skill": "cod"})
	out = r.cli("wait-for-tasks")
	matches(t, fmt.Sprint(out.Status, " ", out.Stderr), `^1 .*none has the skill "cod" \(the team has coder\)`)
	path := filepath.Join(r.teamDir(r.becomes("a", agentIdle).Team), "pending", r.history("--last", "1")[0].ID+".json")
	r.answers("a", "true", "") // so that its runner has read the queue
	data, _ := os.ReadFile(path)
	os.WriteFile(path, bytes.Replace(data, []byte(`"cod"`), []byte(`"coder"`), 1), 0o600)
	eventually(t, "the edited task to run", func() bool { return len(r.history("--status", "pending")) == 0 })
}

func TestRestartAndRetry(t *testing.T) {
	r := newAgentRig(t)
	r.bash("a")
	r.bash("killed")
	r.bash("boss", obj{"supervisor": true, "command": plainBash + " -i"})
	r.call("kill-agent", obj{"agent": "killed"})
	after := func(text string, ids ...string) string {
		return r.add("echo "+text+" >>ran", obj{"agent": "a", "after": append([]string{}, ids...)})
	}
	first, release := r.occupy("a")
	other := after("other")
	second := after("second", first)
	third := after("third", second)
	both := after("both", third, other)
	r.call("cancel-task", obj{"id": other})
	r.restart()
	r.becomes("a", agentDead)
	r.becomes("boss", agentDead)
	back := decode[[]agent](t, r.call("restart-agent", nil).text)
	equal(t, "restarted", []string{back[0].Name, back[1].Name, back[1].Status}, []string{"a", "boss", agentIdle})
	r.call("load-state", nil)
	r.becomes("killed", agentDead)

	release()
	r.refuses("add-task", obj{"retry": third}, "comes after the task "+second+".*retry that one first")
	r.refuses("add-task", obj{"retry": first, "prompt": "x"}, "not both")
	again := r.task("add-task", obj{"retry": first})
	matches(t, again.Note, `queued again as \w+, \w+$`)
	r.refuses("add-task", obj{"retry": first}, "already been retried, as "+again.ID)
	r.refuses("add-task", obj{"retry": again.ID}, "only a failed or cancelled one")
	r.add("", obj{"retry": other, "priority": -1})
	equal(t, "exit status", r.cli("wait-for-tasks").Status, 0)
	equal(t, "order", r.read("ran"), "second\nthird\nother\nboth\n")
	equal(t, "the old ones", []string{r.get(first).Status, r.get(both).Status}, []string{taskFailed, taskFailed})

	os.Remove(r.home + "/ran")
	running, _ := r.occupy("a")
	waiting := after("waited")
	old := r.runnerOf(r.becomes("a", agentBusy))
	r.call("restart-agent", obj{"agent": "a"})
	equal(t, "the old runner is there", len(processArgs(old)) > 0, false)
	r.reaches(waiting, taskCompleted)
	matches(t, r.get(running).Error, "restarted")
	equal(t, "notices of what the person did", r.history("--agent", "boss"), []task{})
}

func TestProgressSaysWhatATaskIsDoing(t *testing.T) {
	r := newAgentRig(t)
	r.bash("a")
	wait := r.begin("tools/call", obj{"name": "send-prompt", "arguments": obj{"agent": "a", "prompt": "sleep 1000"}, "_meta": obj{"progressToken": 1}})
	eventually(t, "a message", func() bool {
		return strings.Contains(r.notified("notifications/progress"), "a is working on: sleep 1000")
	})
	wait.cancel()
}

func TestWhoMayTaskWhom(t *testing.T) {
	sender := &agentRecord{agentSpec: agentSpec{Name: "sender", Kind: kindClaude, Command: "claude --model opus -w one"}}
	team := (&store{self: "sender"}).blank()
	team.agents = []*agentRecord{sender}
	for spec, want := range map[[2]string]bool{
		{kindClaude, "claude"}:                                true,
		{kindClaude, "claude --model=haiku --worktree two"}:   true,
		{kindClaude, "claude --dangerously-skip-permissions"}: false,
		{kindOther, sender.Command}:                           false,
	} {
		equal(t, spec[1], team.canTask(&agentRecord{agentSpec: agentSpec{Kind: spec[0], Command: spec[1]}}), want)
	}
}

func TestTeamsThatDifferOnlyInCase(t *testing.T) {
	r := newAgentRig(t)
	r.add("true", obj{"team": "Shop"})
	if macLimits {
		r.refuses("list-tasks", obj{"team": "shop"}, "differs only in case from the team Shop")
	} else {
		equal(t, "the other team's tasks", r.tasks("list-tasks", obj{"team": "shop"}), []task{})
	}
}

func TestStoppedTmuxDoesNotHoldUpTheQueue(t *testing.T) {
	r := newAgentRig(t)
	g := r.bash("a")
	server, _ := strconv.Atoi(r.show(g.PaneID, "#{pid}"))
	syscall.Kill(server, syscall.SIGSTOP)
	defer syscall.Kill(server, syscall.SIGCONT)
	began := time.Now()
	for range 20 { // the first sets the runner asking tmux
		r.add("true", obj{"agent": "a"})
	}
	if waited := time.Since(began); waited > tmuxTimeout/2 {
		t.Errorf("add-task waited %v for tmux", waited)
	}
}

func TestWhenAWaitEnds(t *testing.T) {
	const long = time.Minute
	for name, c := range map[string]struct {
		seen           waitSight
		waited, needed time.Duration
		ends           bool
	}{
		"all finished":                   {waitSight{}, 0, 0, true},
		"one at work":                    {waitSight{moving: true}, long, 0, false},
		"perhaps just answered":          {waitSight{needsSomeone: true}, 0, 0, false},
		"blocked":                        {waitSight{needsSomeone: true}, long, 0, true},
		"one just blocked, one at work":  {waitSight{moving: true, needsSomeone: true}, long, 0, false},
		"one long blocked, one at work":  {waitSight{moving: true, needsSomeone: true}, long, long, true},
		"its agent may be on its way":    {waitSight{needsAgent: true}, 0, 0, false},
		"no agent":                       {waitSight{needsAgent: true}, long, 0, true},
		"one with no agent, one at work": {waitSight{moving: true, needsAgent: true}, long, 0, false},
	} {
		equal(t, name, c.seen.endsWait(c.waited, c.needed), c.ends)
	}
}
