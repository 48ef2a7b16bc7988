package main

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestAgentsComeBack(t *testing.T) {
	r := newAgentRig(t)
	old := r.bash("a", obj{"role": "coder"})
	r.call("subscribe", obj{"agent": "a", "topic": "news"})
	running, _ := r.occupy("a")
	waiting := r.add("echo carried on", obj{"agent": "a"})
	r.restart()
	g := r.becomes("a", agentDead)
	var stranger string
	eventually(t, "a new server", func() bool {
		stranger = r.tryTmux("new-session", "-d", "-P", "-F", "#{pane_id}", "-s", g.Team, "cat")
		return stranger != ""
	})
	equal(t, "a reused pane ID", stranger, old.PaneID)
	equal(t, "its pane", r.becomes("a", agentDead).PaneID, "")
	matches(t, r.tasks("wait-for-tasks", nil)[1].Note, "dead until load-state")

	g = decode[[]agent](t, r.call("load-state", nil).text)[0]
	equal(t, "restored", []string{g.Role, g.Topics[0]}, []string{"coder", "news"})
	r.reaches(running, taskFailed)
	equal(t, "response", r.reaches(waiting, taskCompleted).Response, "carried on")
	equal(t, "a live one is left alone", decode[[]agent](t, r.call("load-state", nil).text)[0].PaneID, g.PaneID)
	r.call("kill-agent", obj{"agent": "a"})
	equal(t, "the stranger", r.tmux("list-panes", "-a", "-F", "#{pane_id}")+r.screen(stranger), stranger)
}

func TestSaveAndLoad(t *testing.T) {
	r := newAgentRig(t)
	g := r.bash("a", obj{"instructions": "x=1"})
	r.bash("b")
	r.answers("b", "echo done", "done")
	running, release := r.occupy("a")
	waiting := r.add("echo $x >> ran", obj{"agent": "a"})
	r.call("save-state", obj{"path": "~/team.json"})
	r.call("save-state", obj{"path": "team.json"})
	matches(t, r.call("save-state", obj{"path": "b.json", "agent": "b"}).text, `"agents":1,"tasks":1`)

	syscall.Mkfifo(r.home+"/fifo", 0o600)
	os.Symlink(r.rig.write("notes.json", `{"version":1}`), r.home+"/link")
	for _, path := range []string{"notes.json", "link", "fifo", ".", r.teamDir(g.Team) + "/team.json"} {
		r.refuses("save-state", obj{"path": path}, "left alone")
	}
	equal(t, "the other file", r.read("notes.json"), `{"version":1}`)
	r.refuses("save-state", obj{"path": "no/where.json"}, "no such file")
	r.refuses("load-state", obj{"path": "fifo"}, "not a regular file")
	r.refuses("load-state", obj{"path": "notes.json"}, "format")

	release()
	r.reaches(waiting, taskCompleted)
	r.call("kill-agent", obj{"agent": "a"})
	r.call("load-state", obj{"path": "team.json"})
	r.answers("a", "cat ran", "1") // an old file delivers nothing again

	edited := byteOrderMark + strings.NewReplacer("\n", "\r\n", "x=1", "x=2").Replace(r.read("team.json"))
	elsewhere := &agentRig{r.rig, r.serve("--state", "other"), t}
	equal(t, "agents", len(decode[[]agent](t, elsewhere.call("load-state", obj{"path": r.rig.write("edited.json", edited)}).text)), 2)
	elsewhere.reaches(running, taskFailed)
	elsewhere.reaches(waiting, taskCompleted)
	equal(t, "runs", r.read("ran"), "1\n2\n")
	matches(t, r.call("load-state", obj{"path": "b.json", "team": "copy"}).text, `^\[{"name":"b","team":"copy"[^[]*\[\],"pending":0,[^[]*\]$`)
}

func TestDamagedState(t *testing.T) {
	r := newAgentRig(t)
	g := r.bash("a")
	running, release := r.occupy("a")
	waiting := r.add("echo later", obj{"agent": "a"})
	for _, name := range []string{"pending/" + waiting + ".json", "team.json"} {
		path := filepath.Join(r.teamDir(g.Team), name)
		data, _ := os.ReadFile(path)
		good := string(data)
		for bad, want := range map[string]string{
			"":                 "damaged",
			good[:len(good)/2]: "not valid JSON at line",
			"\xff\xfe{\x00":    "UTF-8",
			"[]":               "damaged",
			"{“version”: 1}":   "line 1: it has U.201C",
			strings.Replace(good, `"version": 1`, `"version": 2`, 1):   "version 2.*newer",
			strings.Replace(good, `"version": 1`, `"version": "1"`, 1): "version cannot be",
			strings.Replace(good, `"status"`, `"staus"`, 1):            "staus",
		} {
			os.WriteFile(path, []byte(bad), 0o600)
			r.refuses("list-tasks", nil, name+".*"+want)
			r.refuses("kill-agent", obj{"agent": "a"}, name)
			now, _ := os.ReadFile(path)
			equal(t, "the file", string(now), bad)
		}
		if name == "team.json" { // the turn ends while nothing can be saved
			release()
			r.sees(g.PaneID, "(?m)^released")
		}
		os.WriteFile(path, []byte(byteOrderMark+strings.NewReplacer("\n", "\r\n", "  ", "\t", "later", "edited").Replace(good)), 0o600)
	}
	equal(t, "responses", []string{r.reaches(running, taskCompleted).Response, r.reaches(waiting, taskCompleted).Response}, []string{"released", "edited"})

	// A crash between writing a task's next stage and removing its last leaves both.
	done := r.send("a", "echo once >> ran")
	done.Status = taskPending
	os.WriteFile(filepath.Join(r.teamDir(g.Team), "pending", done.ID+".json"), compactJSON(taskFile{1, taskRecord{task: done}}), 0o600)
	r.answers("a", "cat ran", "once")
	os.RemoveAll(filepath.Join(r.teamDir(g.Team), "finished"))
	r.answers("a", "echo cleared", "cleared")
	equal(t, "history", len(r.history()), 1)
}

func TestFullDisk(t *testing.T) {
	r := newAgentRig(t)
	g := r.bash("a")
	r.bash("b")
	r.call("save-state", obj{"path": "team.json"})
	before := r.read("team.json")
	running, release := r.occupy("a")
	for _, args := range [][]string{
		{"add-task", "x"}, {"broadcast", "x"}, {"cancel-task", running}, {"kill-agent", "a"}, {"subscribe", "a", "t"},
		{"create-agent", "c", "--command", "sh", "--ready", "x"}, {"save-state", "team.json"}, {"list-agents"},
	} {
		out := r.finish(r.command("sh", append([]string{"-c", `ulimit -f 0; exec "$@"`, "sh", product, "-S", r.socket}, args...)...))
		if args[0] == "list-agents" {
			matches(t, out.Stdout, `(?s)\na .* busy .*\nb .* idle [^\n]*\n$`)
		} else {
			equal(t, "status", out.Status, 1)
			matches(t, out.Stderr, `(?m)^Error: cannot (save|write).*file too large.*(space|room)`)
		}
	}
	equal(t, "the earlier save", r.read("team.json"), before)
	equal(t, "tasks", statuses(r.history()), []string{taskProcessing})
	left, _ := filepath.Glob(r.teamDir(g.Team) + "/.new*")
	equal(t, "files left behind", left, nil)

	limit := func(size string) {
		equal(t, "prlimit", r.finish(r.command(need(t, "prlimit"), "--pid", strconv.Itoa(r.runnerOf(g)), "--fsize="+size+":")), outcome{})
	}
	limit("0")
	release()
	r.sees(g.PaneID, "(?m)^released")
	equal(t, "while the runner cannot save", r.tasks("wait-for-tasks", obj{"timeout": 0.3})[0].Status, taskProcessing)
	limit("unlimited")
	equal(t, "response", r.reaches(running, taskCompleted).Response, "released")
}

// FuzzParseState checks that whatever is accepted names no path outside the state, and can be saved and read again.
func FuzzParseState(f *testing.F) {
	const spec = `"name":"a","directory":"/","command":"sh","ready":"\\$ $","metadata":{"k":"v"},"topics":["t"]`
	const one = `"id":"x1","prompt":"p","status":"pending","createdAt":"2026-01-02T03:04:05Z","after":["x1"]`
	for _, seed := range []string{
		`{"version":1,"agents":[{` + spec + `,"status":"idle","run":"r"}]}`,
		byteOrderMark + `{"version":1,` + "\r\n" + one + "}\r\n",
		`{"format":"tmux-mcp-team","version":1,"agents":[{` + spec + `}],"tasks":[{` + one + `}]}`,
		`{"format":"tmux-mcp-team","version":1,"agents":[null],"tasks":[null]}`,
		`{"version":1,"agents":[null]}`, `{"version":1,"id":"../x","status":"pending"}`,
		`{"version":1,"id":"x","status":"failed","createdAt":"2026-01-02T03:04:05+24:00"}`,
		`{"version":1,"agents":[{"name":"a","directory":"/","command":"s\u0000h","status":"dead"}]}`,
		`{"version":1}{}`, `{"version":9}`, `null`, `{`, ``, "\xff\xfe{\x00",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var team teamFile
		var task taskFile
		var saved savedTeam
		var names []string
		for file, again := range map[stateFile]stateFile{&team: new(teamFile), &task: new(taskFile), &saved: new(savedTeam)} {
			if parseState(data, file) != nil {
				continue
			}
			if err := parseState(compactJSON(file), again); err != nil {
				t.Fatalf("cannot read it back: %v", err)
			}
			equal(t, "read back", string(compactJSON(again)), string(compactJSON(file)))
			switch file {
			case &team:
				for _, g := range team.Agents {
					names = append(names, g.Name, g.Run+"x")
					c := parseCommand(g.Command)
					equal(t, "only a command with words can replace its shell", c.simple && len(c.words) == 0, false)
				}
			case &task:
				names = append(names, task.ID)
			case &saved:
				for _, k := range saved.Tasks {
					names = append(names, k.ID)
				}
			}
		}
		for _, name := range names {
			if !filepath.IsLocal(name) || filepath.Base(name) != name {
				t.Errorf("accepted the name %q", name)
			}
		}
	})
}
