package main

import "errors"

func agentTools() []*tool {
	return group("agents",
		define("create-agent", starts, createAgent, "researcher --role research --instructions 'Cite your sources.'",
			"Start a long-running agent, Claude Code by default, in a tmux window. Returns once it is idle, blocked or dead."),
		define("list-agents", reads, listAgents, "",
			"List agents with their status: starting, idle, busy, blocked or dead. With no team, those of every team."),
		define("kill-agent", destroys, killAgent, "researcher",
			"Stop an agent and cancel its unfinished tasks. Its history stays. Killing it again takes it off the team."),
		define("send-prompt", types, sendPrompt, "researcher 'Summarise NOTES.md'",
			"Give an agent a task and wait for its response. If it comes back unfinished, go on with wait-for-tasks."),
		define("broadcast", types, broadcast, "'Report your progress'",
			"Give several agents the same task, side by side, and wait for their responses."),
		define("add-task", types, addTask, "'Fix the failing test' --skill coder --priority 1",
			"Queue a task and return at once. With no agent, the first idle one that has the skill takes it."),
		define("wait-for-tasks", reads, waitForTasks, "--timeout 600",
			"Wait for tasks to finish and return their responses. A blocked agent ends the wait."),
		define("list-tasks", reads, listTasks, "--agent coder --last 5",
			"List the queue and the history, oldest first. One ID in ids gives that task whole."),
		define("cancel-task", destroys, cancelTask, "hq3k9x2f0a",
			"Cancel a task. A running one is interrupted."),
		define("subscribe", changes, subscribe, "coder findings",
			"Have an agent get each message published to a topic, as a task."),
		define("publish", types, publish, "findings 'The leak is in cache.go'",
			"Queue a message for every subscriber of a topic but the sender."),
		define("save-state", changes, saveState, "team.json",
			"Write a team, or one agent, with its tasks to a JSON file."),
		define("load-state", starts, loadState, "team.json",
			"Restart the agents in a saved file, or with no path the team's dead ones, with their conversations."),
	)
}

type teamArg struct {
	Team string `json:"team" help:"Default: this project's"`
}

type agentArg struct {
	Agent string `json:"agent" arg:"required"`
}

type promptArg struct {
	Prompt string `json:"prompt" arg:"required"`
}

type taskTimeoutArg struct {
	Timeout *float64 `json:"timeout" help:"Seconds. Default 50"`
}

type createAgentArgs struct {
	Name         string            `json:"name" arg:"required"`
	Role         string            `json:"role" help:"What it does, such as coder. Counts as a skill"`
	Instructions string            `json:"instructions" help:"Its standing prompt"`
	Metadata     map[string]string `json:"metadata" help:"Each value counts as a skill"`
	Window       string            `json:"window" help:"Its window's name. Default: its own"`
	Directory    string            `json:"directory" help:"Where it works"`
	Command      string            `json:"command" help:"Default claude. May carry flags"`
	Ready        string            `json:"ready" help:"For any other command: a Go regexp for its prompt"`
	Supervisor   bool              `json:"supervisor" help:"Tell it when another agent blocks, fails a task or dies"`
	teamArg
}

type listAgentsArgs struct {
	Team string `json:"team" help:"Default: every team"`
}

type killAgentArgs struct {
	agentArg
	teamArg
}

type sendPromptArgs struct {
	agentArg
	promptArg
	Topic string `json:"topic" help:"A label for list-tasks"`
	taskTimeoutArg
	teamArg
}

type broadcastArgs struct {
	promptArg
	Agents []string `json:"agents" help:"Default: all that are alive"`
	taskTimeoutArg
	teamArg
}

type addTaskArgs struct {
	promptArg
	Agent    string   `json:"agent"`
	Skill    string   `json:"skill" help:"A role or a metadata value"`
	Priority int      `json:"priority" help:"Highest first. Default 0"`
	After    []string `json:"after" help:"Task IDs: wait for these and get their responses"`
	teamArg
}

type waitTasksArgs struct {
	IDs []string `json:"ids" help:"Default: all that are unfinished"`
	taskTimeoutArg
	teamArg
}

type listTasksArgs struct {
	IDs    []string `json:"ids"`
	Agent  string   `json:"agent"`
	Status string   `json:"status" enum:"pending,processing,completed,failed,cancelled"`
	Topic  string   `json:"topic"`
	Last   int      `json:"last" range:"1,2147483647" help:"Only the newest N"`
	teamArg
}

type cancelTaskArgs struct {
	ID string `json:"id" arg:"required"`
	teamArg
}

type subscribeArgs struct {
	agentArg
	Topic  string `json:"topic" arg:"required"`
	Remove bool   `json:"remove" help:"Unsubscribe"`
	teamArg
}

type publishArgs struct {
	Topic   string `json:"topic" arg:"required"`
	Message string `json:"message" arg:"required"`
	teamArg
}

type saveStateArgs struct {
	Path  string `json:"path" arg:"required"`
	Agent string `json:"agent" help:"Only this one"`
	teamArg
}

type loadStateArgs struct {
	Path string `json:"path" arg:"positional" help:"A file from save-state"`
	teamArg
}

var errNoAgents = errors.New("agents are not built yet")

func createAgent(*call, createAgentArgs) (reply, error) { return nil, errNoAgents }
func listAgents(*call, listAgentsArgs) (reply, error)   { return agentReply{agents: []agent{}}, nil }
func killAgent(*call, killAgentArgs) (reply, error)     { return nil, errNoAgents }
func sendPrompt(*call, sendPromptArgs) (reply, error)   { return nil, errNoAgents }
func broadcast(*call, broadcastArgs) (reply, error)     { return nil, errNoAgents }
func addTask(*call, addTaskArgs) (reply, error)         { return nil, errNoAgents }
func waitForTasks(*call, waitTasksArgs) (reply, error)  { return nil, errNoAgents }
func listTasks(*call, listTasksArgs) (reply, error)     { return taskReply{tasks: []task{}}, nil }
func cancelTask(*call, cancelTaskArgs) (reply, error)   { return nil, errNoAgents }
func subscribe(*call, subscribeArgs) (reply, error)     { return nil, errNoAgents }
func publish(*call, publishArgs) (reply, error)         { return nil, errNoAgents }
func saveState(*call, saveStateArgs) (reply, error)     { return nil, errNoAgents }
func loadState(*call, loadStateArgs) (reply, error)     { return nil, errNoAgents }

// agentProcess runs one of the processes that an agent needs beside it.
func agentProcess(opts *options, words []string) error { return errNoAgents }
