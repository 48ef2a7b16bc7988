package main

import (
	"reflect"
	"sync"
)

// An effect is the most that a tool can do. It gives the MCP annotations, and
// --read-only offers only the first.
type effect int

const (
	reads    effect = iota
	changes         // rearranges, and loses nothing
	starts          // makes a pane, which can run a program
	types           // types into a program, which can do anything
	destroys        // ends programs
)

// A tool is one row of the table from which MCP, the command line, the TUI and
// the reference are all derived.
type tool struct {
	name    string
	group   string
	effect  effect
	about   string
	example string       // its arguments on a command line
	args    reflect.Type // a struct, tagged as tools_schema.go describes
	params  func() []param
	run     func(c *call, args any) (reply, error)
}

func define[A any](name string, e effect, handler func(*call, A) (reply, error), example, about string) *tool {
	return &tool{name: name, effect: e, about: about, example: example, args: reflect.TypeFor[A](),
		params: sync.OnceValue(func() []param { return paramsOf(reflect.TypeFor[A]()) }),
		run:    func(c *call, args any) (reply, error) { return handler(c, args.(A)) }}
}

func group(name string, tools ...*tool) []*tool {
	for _, t := range tools {
		t.group = name
	}
	return tools
}

func toolTable() []*tool { return append(tmuxTools(), agentTools()...) }

func tmuxTools() []*tool {
	return group("tmux",
		define("list-sessions", reads, listSessions, "--detail",
			"List tmux sessions."),
		define("find-session", reads, findSession, "dev",
			"Find a session by its exact name."),
		define("list-windows", reads, listWindows, "-t dev",
			"List a session's windows."),
		define("list-panes", reads, listPanes, "-t dev",
			"List panes, with what each runs and where."),
		define("capture-pane", reads, capturePane, "-t dev --lines 50",
			"Read a pane's last lines. For only what is new use watch-pane; to search use find-text."),
		define("create-session", starts, createSession, "dev --directory ~/src",
			"Create a detached session. Returns its paneId."),
		define("create-window", starts, createWindow, "-t dev logs --command 'tail -f app.log'",
			"Create a window without taking the focus. Returns its paneId."),
		define("split-pane", starts, splitPane, "-t dev --direction horizontal --size 30",
			"Split a pane without taking the focus. Returns the new pane."),
		define("kill-session", destroys, killSession, "-t dev",
			"Kill a session and all that runs in it."),
		define("kill-window", destroys, killWindow, "-t dev:logs",
			"Kill a window and all that runs in it."),
		define("kill-pane", destroys, killPane, "-t dev:1.2",
			"Kill a pane and what runs in it."),
		define("execute-command", types, executeCommand, "-t dev:1.0 'make test'",
			"Run a shell command in a pane's own shell and wait for its exact output and exit code. cd and exports last. "+
				"Returns pending, still running, on timeout, waitFor or a wait for input; go on with get-command-result or send-keys."),
		define("get-command-result", reads, getCommandResult, "",
			"Wait for a pending command, or page through or filter a command's output."),
		define("send-keys", types, sendKeys, "-t dev 'print(1)' --enter",
			"Type into whatever a pane runs (a REPL, an editor, a prompt) or interrupt it with C-c, and return what it printed in response. For shell commands use execute-command."),
		define("watch-pane", reads, watchPane, "-t dev --follow",
			"Read only what a pane has printed since a cursor, as when following a log. With no cursor, returns the screen and a cursor."),
		define("wait-for-text", reads, waitForText, "-t dev Done --timeout 5",
			"Wait for a pattern to appear in a pane or to leave it, or for the pane to go quiet."),
		define("find-text", reads, findText, "'panic:|FAIL' --context 2",
			"Search the scrollback of every pane at once, like grep. Use it to find an error, a URL or a pane."),
		define("select-layout", changes, selectLayout, "-t dev:1 tiled",
			"Arrange a window's panes."),
		define("resize-pane", changes, resizePane, "-t dev:1.0 --width 100",
			"Resize, zoom or unzoom a pane."),
		define("move-pane", changes, movePane, "-t dev:1.1 --to dev:2.0",
			"Move a pane beside another, swap the two, or give it a window of its own."),
		define("rename", changes, rename, "-t dev:1 build",
			"Rename a session or window, or set a pane's title."),
		define("focus", changes, focus, "-t dev:logs",
			"Show a session, window or pane to the user. Only when they ask: it moves their view."),
	)
}

func agentTools() []*tool {
	return group("agents",
		define("create-agent", starts, inTeam(createAgent), "researcher --role research --instructions 'Cite your sources.'",
			"Start a long-running agent, Claude Code by default, in a tmux window. Returns once it is idle, blocked or dead."),
		define("list-agents", reads, listAgents, "",
			"List agents with their status: starting, idle, busy, blocked or dead. With no team, those of every team."),
		define("kill-agent", destroys, inTeam(killAgent), "researcher",
			"Stop an agent and cancel its unfinished tasks. Its history stays. Killing it again takes it off the team."),
		define("send-prompt", types, inTeam(sendPrompt), "researcher 'Summarise NOTES.md'",
			"Give an agent a task and wait for its response. If it comes back unfinished, go on with wait-for-tasks."),
		define("broadcast", types, inTeam(broadcast), "'Report your progress'",
			"Give several agents the same task, side by side, and wait for their responses."),
		define("add-task", types, inTeam(addTask), "'Fix the failing test' --skill coder --priority 1",
			"Queue a task and return at once. With no agent, the first idle one that has the skill takes it."),
		define("wait-for-tasks", reads, inTeam(waitForTasks), "--timeout 600",
			"Wait for tasks to finish and return their responses. A blocked agent ends the wait."),
		define("list-tasks", reads, inTeam(listTasks), "--agent coder --last 5",
			"List the queue and the history, oldest first. One ID in ids gives that task whole."),
		define("cancel-task", destroys, inTeam(cancelTask), "hq3k9x2f0a",
			"Cancel a task. A running one is interrupted."),
		define("subscribe", changes, inTeam(subscribe), "coder findings",
			"Have an agent get each message published to a topic, as a task."),
		define("publish", types, inTeam(publish), "findings 'The leak is in cache.go'",
			"Queue a message for every subscriber of a topic but the sender."),
		define("save-state", changes, inTeam(saveState), "team.json",
			"Write a team, or one agent, with its tasks to a JSON file."),
		define("load-state", starts, loadState, "team.json",
			"Restart the agents in a saved file, or with no path the team's dead ones, with their conversations."),
	)
}
