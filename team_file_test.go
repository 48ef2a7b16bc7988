package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestTeamFileThatAPersonWrites(t *testing.T) {
	r := newShopRig(t)
	shell := `"command": "` + plainBash + `", "ready": "^ready> $"`
	path := r.rig.write("shop/teams/day.json", byteOrderMark+`{"agents": [ // two of them`+"\r\n"+`
		{"name": "coder", `+shell+`, "worktree": true, "setup": "echo setup >>~/ran", "prompt": "echo prompt >>~/ran"},
		{"name": "reader", `+shell+`, "directory": "../src", "topics": ["news"], "metadata": {"k": "1", "K": "2"}},
	]}`)
	agents := decode[[]agent](t, r.call("load-state", obj{"path": path}).text)
	equal(t, "agents", []string{agents[0].Branch, agents[1].Directory, agents[1].Topics[0]}, []string{"coder", r.shop + "/src", "news"})
	r.drain()
	r.call("load-state", obj{"path": path})
	r.call("kill-agent", obj{"agent": "coder"})
	r.call("load-state", obj{"path": path})
	r.answers("coder", "pwd; cat ~/ran", agents[0].Directory+"\nsetup\nprompt")
	r.refuses("save-state", obj{"path": path}, "left alone")

	for content, want := range map[string]string{
		`{"agents": []}`:                                                                    `no "agents"`,
		`{"agents": [{"role": "x"}]}`:                                                       `number 1 has no "name"`,
		`{"agents": [{"name": "x", "promt": "x"}]}`:                                         `unknown field "promt"`,
		`{"agents": [{"name": "x"}, {"name": "x"}]}`:                                        "x comes twice",
		`{"agents": [{"name": "x", "kind": "clod"}]}`:                                       `"clod" is unknown`,
		"{\"agents\": [{\"name\": \"x\"}],\n\"Agents\": []}":                                `"Agents" comes twice in one object, at line 2`,
		`{"agents": [{"name": "x", "worktree": "yes"}]}`:                                    "worktree cannot be a JSON string",
		`{"agents": [{"name": "x", "team": "a"}, {"name": "y", "team": "b"}]}`:              "a file is for one",
		`{"agents": [{"name": "x", "worktree": true}, {"name": "main", "worktree": true}]}`: "branch main already exists",
	} {
		r.changesNothing("load-state", obj{"path": r.rig.write("bad.json", content)}, want)
	}
}

func TestTeamFileThatIsMendedAndLoadedAgain(t *testing.T) {
	r := newShopRig(t)
	for _, try := range []string{"wrong", "right"} {
		g := obj{"name": "w", "command": plainBash, "ready": "^ready> $", "worktree": true, "setup": "test right = " + try, "prompt": "echo " + try}
		r.call("load-state", obj{"path": r.rig.write("shop/team.json", string(compactJSON(obj{"agents": []obj{g}})))})
	}
	done := r.tasks("wait-for-tasks", nil)
	equal(t, "responses", []any{len(done), done[0].Response}, []any{1, "right"})
}

func TestTeamFileDefaults(t *testing.T) {
	var file savedTeam
	equal(t, "error", parseState([]byte(`{"agents": [{"name": "coder"}, {"name": "x", "command": "./claude_notes.sh"}]}`), &file), nil)
	equal(t, "agents", file.Agents[0].Kind+" "+file.Agents[0].Command+" "+file.Agents[1].Kind, "claude claude other")
}

func TestEditedTimes(t *testing.T) {
	for _, text := range []string{"2026-01-02 03:04:05Z", "2026-01-02t03:04:05z", "2026-01-02 04:04:05+01:00"} {
		var file taskFile
		err := parseState(fmt.Appendf(nil, `{"version":1,"id":"x","status":"failed","prompt":%q,"createdAt":%[1]q}`, text), &file)
		equal(t, text, []any{err, file.CreatedAt.UTC().Format(time.RFC3339), file.Prompt}, []any{nil, "2026-01-02T03:04:05Z", text})
	}
}

func TestSavedTeamInAnotherClone(t *testing.T) {
	r := newShopRig(t)
	there := r.worker("w", "echo unmerged >x")
	r.bash("plain", obj{"directory": "src"})
	r.bash("killed")
	r.call("kill-agent", obj{"agent": "killed"})
	r.call("save-state", obj{"path": "~/saved.json"})
	r.call("save-state", obj{"path": "team.json"})
	r.sh(r.home, "git clone -q shop full; cd shop; git add team.json; git commit -qm team; git clone -q --depth 1 file://$PWD ../shallow")
	for clone, path := range map[string]string{"full": "~/saved.json", "shallow": "team.json"} {
		root := r.home + "/" + clone
		agents := decode[[]agent](t, r.serveIn(root).call("load-state", obj{"path": path}).text)
		slices.SortFunc(agents, func(a, b agent) int { return strings.Compare(a.Name, b.Name) })
		equal(t, clone, []any{agents[0].Status, agents[1].Directory, projectOf(agents[2].Directory), *agents[2].Added}, []any{agentDead, root + "/src", root, 0})
	}
	os.RemoveAll(r.teamDir(there.Team))
	equal(t, "in its own clone", decode[[]agent](t, r.call("load-state", obj{"path": "team.json"}).text)[1].Directory, there.Directory)
}

// copyVersion1 copies what the first release wrote, with its project moved into the rig's home.
func (r *agentRig) copyVersion1(name, to string) {
	filepath.WalkDir("testdata/version1/"+name, func(path string, e fs.DirEntry, _ error) error {
		if data, err := os.ReadFile(path); err == nil {
			r.rig.write(to+strings.TrimPrefix(path, "testdata/version1/"+name), strings.ReplaceAll(string(data), "/home/you/shop", r.home))
		}
		return nil
	})
}

func TestFirstReleasesFilesOpenWhole(t *testing.T) {
	for _, from := range []string{"state", "saved file"} {
		t.Run(from, func(t *testing.T) {
			r := newAgentRig(t)
			r.host = r.serve("--scope", "shop")
			r.copyVersion1("saved.json", "saved.json")
			args, goneStatus := obj{"path": "saved.json"}, agentIdle // a saved file did not say who was killed
			if from == "state" {
				r.copyVersion1("shop", ".local/state/tmux-mcp/teams/shop")
				args, goneStatus = nil, agentDead
			}
			agents := decode[[]agent](t, r.call("load-state", args).text)
			coder, gone := agents[0], agents[2]
			equal(t, "agents", []any{coder.Kind, coder.Role, coder.Metadata["lang"], coder.Topics, gone.Status, gone.Unread},
				[]any{kindOther, "code", "go", []string{"findings"}, goneStatus, false})
			old := decode[savedTeam](t, r.read("saved.json")).Tasks
			equal(t, "the pending task", r.reaches(old[7].ID, taskCompleted).Response, "standing")
			equal(t, "what a wait returns", statuses(r.tasks("wait-for-tasks", nil)), []string{taskFailed, taskCompleted})
			r.call("save-state", obj{"path": "again.json"})
			equal(t, "the history", string(compactJSON(decode[savedTeam](t, r.read("again.json")).Tasks[:6])), string(compactJSON(old[:6])))
			equal(t, "what one task led to", old[1].Descendants, 1)
		})
	}
}

func TestAgentFromBeforeAnUpgrade(t *testing.T) {
	r := newAgentRig(t)
	r.host = r.serve("--scope", "shop")
	r.copyVersion1("shop", ".local/state/tmux-mcp/teams/shop")
	run, err := (&store{dir: r.teamDir("shop")}).holdRun(decode[teamFile](t, r.read(".local/state/tmux-mcp/teams/shop/team.json")).Agents[1].Run)
	if err != nil {
		t.Fatal(err)
	}
	defer run.Close()
	matches(t, r.send("lead", "echo after all").Note, "earlier tmux-mcp.*restart-agent")
	r.call("restart-agent", nil)
	r.answers("lead", "echo back", "back")
}
