package main

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestTUISteersAgents(t *testing.T) {
	r := newAgentRig(t)
	r.bash("ann", obj{"role": "coder"})
	r.bash("bob")
	d := r.tui()
	d.shows(`ann +○ idle`)
	d.press("Tab")
	d.shows(`› ann ○`, `bob ○`, "ann · coder", "No conversation yet")
	d.press("b", "echo $((6*7))", "Enter")
	d.shows("Sent to 2 agents", `▌ echo \$\(\(6\*7\)\)`, `│ 42 `, `bob ✓ +\d+s echo`)

	d.press("j", "p", `read -p "Drop the $((1+1)) tables? " a; echo "got $a"`, "Enter")
	d.shows("▲ 1 blocked", `bob ▲ +\d+s .*Drop the 2 tables\?`, "a answer")
	for _, prompt := range []string{"sleep 600", "echo unwanted"} {
		d.press("p", prompt, "Enter")
		d.shows(`\d ` + prompt)
	}
	d.shows("Queue: 2", "2 queued")
	d.press("c")
	d.shows("Cancel which task")
	d.click("echo unwanted")
	d.press("Enter")
	d.shows("Queue: 1", `Cancelled "echo unwanted"`)
	d.press("a")
	d.shows("bob asks", "Answer:")
	d.press("yes", "Enter")
	d.shows("got yes", `bob ●`, `▌ sleep 600\s.*\n.*● processing`)
	d.press("c", "y")
	d.shows(`▌ sleep 600\s.*\n(.*\n)*.*✗ cancelled`, `bob ○`)
	d.press("t")
	d.shows("Retry which task")
	d.click("echo unwanted")
	d.press("Enter")
	d.shows(`│ unwanted `)
	d.press("x", "y")
	d.shows(`bob □`, "R restart")
	d.press("R")
	d.shows("Restarted bob", `bob ✓`)

	only := r.tui("--tools", "agents", "--read-only")
	lacks(t, only.shows("ann · coder", `│ 42 `), "Panes|prompt")
}

func TestTUIGoesToWhoeverWantsThePerson(t *testing.T) {
	r := newAgentRig(t)
	for _, name := range []string{"ann", "bob", "cat"} {
		r.bash(name)
	}
	r.add("echo finished", obj{"agent": "ann"})
	r.add("read -p 'Sure? ' x", obj{"agent": "cat"})
	r.becomes("cat", agentBlocked)
	d := r.tui("--agents")
	d.shows(`› cat ▲`, "▲ 1 blocked", "✓ 1 done", `bob ○`)
	d.press("w")
	d.shows(`› ann ✓`, `│ finished `)
	d.loses("1 done") // it has now been seen
	d.press("w")
	lacks(t, d.shows(`› cat ▲`), "w next")
}

func TestTUITakesAnAgentFromItsWorktreeToAMerge(t *testing.T) {
	r := newAgentRig(t)
	r.rig.write(".gitconfig", "[user]\nname = test\nemail = test@example.invalid\n")
	r.rig.write("shop/old.txt", "one\n")
	equal(t, "git", r.finish(r.command("sh", "-c", "cd shop && git init -q && git add . && git commit -q -m start")), outcome{})
	r.runs(r.start("-c", r.home+"/shop", "cat"), "cat")
	d := r.tui() // which itself runs in the home
	d.shows("~/shop")
	d.press("A")
	d.shows(`Directory +~/shop`, `\[x\]`)
	d.press("no good", "Enter", "seq 3 >new.txt; rm old.txt", "Enter", plainBash, "Enter", "^ready> $", "Enter", "Enter", "Enter")
	d.shows("Error: ", `Prompt +seq 3`) // the form keeps what was typed
	d.click("Name")
	d.press("C-u", "auth", "Enter", "Enter", "Enter", "Enter", "Enter", "Enter")
	d.shows(`shop-\w+`, `› auth ✓ +\d+s \+3 −1 seq 3`)
	d.press("d")
	d.shows("auth since", `│ \+3 `, `│ -one `)
	d.tmux("resize-window", "-x", "100", "-y", "10")
	d.shows(`1–6 of`)
	d.press("]", "]")
	d.shows(`─╮\n│ diff --git a/old.txt`)
	d.press("m")
	d.shows(`Merge auth \(\+3 −1\)`)
	d.press("y")
	eventually(t, "the merge", func() bool { return r.read("shop/new.txt") == "1\n2\n3\n" })
	d.shows(`(?i)merged`)
}

func TestTUIShowsAllThatIsBeingApproved(t *testing.T) {
	r := newClaudeRig(t)
	r.claude("a")
	d := r.tui("--agents")
	d.tmux("resize-window", "-x", "120", "-y", "24")
	wide := "touch made && echo " + strings.Repeat("word ", 24) + "&& rm -rf build"
	r.add(useTool("Bash", obj{"command": wide}), obj{"agent": "a"})
	lacks(t, d.shows("▲ 1 blocked", "a answer", `rm -rf build`), `(?m)^│› a ▲.*\{"`)
	d.press("v")
	d.shows(`Do you want`, `rm -rf build`)
	d.press("v", "a")
	d.shows("a asks", "y allow once", `rm -rf build`)
	d.press("y")
	d.shows(`a ✓`, `\d tok`)
	if _, err := os.Stat(r.home + "/made"); err != nil {
		t.Error(err)
	}

	long := "touch tall\n" + strings.Repeat("echo filler\n", 30) + "echo the end"
	r.add(useTool("Bash", obj{"command": long}), obj{"agent": "a"})
	d.shows(`more rows: a shows it all`)
	d.press("a")
	d.shows("a asks", "touch tall")
	d.press("y")
	d.shows("There is more to read")
	d.press("G")
	d.shows("echo the end", "y allow once")
	d.press("n")
	d.shows("Answered a: deny")
	equal(t, "files made", fmt.Sprint(r.finish(r.command("test", "-e", "tall")).Status), "1")
}

func TestTUIAnswersAChoiceAndShowsTypedTurns(t *testing.T) {
	r := newClaudeRig(t)
	g := r.claude("a")
	d := r.tui("--agents")
	d.tmux("resize-window", "-x", "200", "-y", "50")
	options := []obj{{"label": "Postgres", "description": "big"}, {"label": "SQLite", "description": "small"}}
	r.add(useTool("AskUserQuestion", obj{"questions": []obj{{"question": "Which database?", "header": "DB", "options": options, "multiSelect": false}}}))
	d.shows(`a ▲ .*Which database\?`, "a · claude", `a · \S+:0\.0`) // its conversation and its screen
	d.press("a")
	d.shows("2  SQLite", "1-2 choose")
	d.press("2")
	d.shows("Answered a: SQLite", `a ✓`)

	r.types(g.PaneID, "SAY typed here")
	r.sees(g.PaneID, "SAY typed here")
	r.types(g.PaneID, "\r")
	d.shows(`(?m)^│ ▌ SAY typed here .*\n│ typed here `)
}

func TestTUIListsAgentsStartedByHand(t *testing.T) {
	r := newClaudeRig(t)
	r.start("-s", "mine", "claude")
	d := r.tui("--agents")
	d.shows("Started by hand", `› claude ○ .*mine:0\.0`, "Claude Code")
}

func TestTUIGoesToTheNextThatWaits(t *testing.T) {
	r := newAgentRig(t)
	for _, name := range []string{"one", "idle", "two"} {
		r.bash(name)
	}
	for _, name := range []string{"one", "two"} {
		r.add("read -p 'Name: ' x", obj{"agent": name})
		r.becomes(name, agentBlocked)
	}
	d := r.tui("--agents")
	d.shows(`› one +▲`, `two +▲`)
	d.press("w")
	d.shows(`› two +▲`)
	d.press("w")
	d.shows(`› one +▲`)
}
