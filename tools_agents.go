package main

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
)

// This file has the rows of the agent tools, and the handlers of those that are
// about agents. Those about tasks are in tools_tasks.go.

func agentTools() []*tool {
	return group("agents",
		define("create-agent", starts, inTeam(createAgent), "auth --worktree --prompt 'Add a login page'",
			"Start a long-running agent, Claude Code by default, in a tmux window. Returns once it has started."),
		define("list-agents", reads, listAgents, "",
			"List agents with their status (starting, idle, busy, blocked or dead) and any question."),
		define("kill-agent", destroys, inTeam(killAgent), "auth",
			"Stop an agent and cancel its unfinished tasks. Killing it again takes it off the team. Unmerged work stays."),
		define("restart-agent", destroys, inTeam(restartAgent), "auth",
			"Restart an agent with its conversation. A task that it is running fails."),
		define("answer-agent", types, inTeam(answerAgent), "auth q4k2 allow",
			"Answer a blocked agent's question, as the user has decided."),
		define("diff-agent", reads, inTeam(diffAgent), "auth --path src",
			"Show what an agent has changed in its worktree, committed or not."),
		define("merge-agent", destroys, inTeam(mergeAgent), "auth --message 'Add a login page'",
			"Commit an agent's work and merge it into its base, then end it and remove its worktree. On a conflict nothing changes."),
		define("send-prompt", types, inTeam(sendPrompt), "researcher 'Summarise NOTES.md'",
			"Give an agent a task and wait for its response. If it comes back unfinished, go on with wait-for-tasks."),
		define("broadcast", types, inTeam(broadcast), "'Report your progress'",
			"Give several agents the same task, and wait for their responses."),
		define("add-task", types, inTeam(addTask), "'Fix the failing test' --skill coder --priority 1",
			"Queue a task and return at once."),
		define("wait-for-tasks", reads, inTeam(waitForTasks), "--timeout 600",
			"Wait for tasks to finish and return their responses. A blocked agent ends the wait."),
		define("list-tasks", reads, inTeam(listTasks), "--agent coder --last 5",
			"List the queue and the history, oldest first."),
		define("cancel-task", destroys, inTeam(cancelTask), "hq3k9x2f0a",
			"Cancel a task. A running one is interrupted."),
		define("subscribe", changes, inTeam(subscribe), "coder findings",
			"Have an agent get each message published to a topic, as a task."),
		define("publish", types, inTeam(publish), "findings 'The leak is in cache.go'",
			"Queue a message for every subscriber of a topic but the sender."),
		define("save-state", changes, inTeam(saveState), "team.json",
			"Write a team, or one agent, with its tasks to a JSON file."),
		define("load-state", starts, loadState, "team.json",
			"Start the agents of a team file, or with no path those that died, with their conversations."),
	)
}

type teamArg struct {
	Team string `json:"team" help:"Default: project's"`
}

func (a teamArg) team() string { return a.Team }

// inTeam makes a handler of one that works in the team that its arguments name.
func inTeam[A interface{ team() string }](handler func(*call, *store, A) (reply, error)) func(*call, A) (reply, error) {
	return func(c *call, a A) (reply, error) {
		s, err := c.teams.open(a.team())
		if err != nil {
			return nil, err
		}
		return handler(c, s, a)
	}
}

type agentArg struct {
	Agent string `json:"agent" arg:"required" help:"Its name"`
}

type createAgentArgs struct {
	Name         string            `json:"name" arg:"required" help:"Letters, digits, _ and -"`
	Role         string            `json:"role" help:"What it does, such as coder. Counts as a skill"`
	Instructions string            `json:"instructions" help:"Its standing prompt"`
	Metadata     map[string]string `json:"metadata" help:"Each value counts as a skill"`
	Window       string            `json:"window" help:"Its window's name. Default: its own"`
	Directory    string            `json:"directory" help:"Where it works"`
	Kind         string            `json:"kind" enum:"claude,codex,gemini,opencode,other" help:"Default: by command, or claude"`
	Command      string            `json:"command" help:"Default: kind. May carry flags"`
	Ready        string            `json:"ready" help:"For any other command: a Go regexp for its prompt"`
	Supervisor   bool              `json:"supervisor" help:"Tell it when another agent blocks, fails a task or dies"`
	Prompt       string            `json:"prompt" help:"Its first task"`
	Worktree     bool              `json:"worktree" help:"Give it a git worktree, on a new branch of its name"`
	Base         string            `json:"base" help:"The worktree's base branch. Default: the current one"`
	Setup        string            `json:"setup" help:"Shell command to run once in the new worktree"`
	teamArg
}

// startSeconds is how long an assistant waits for agents to start. Those that take longer are returned as starting.
const startSeconds = 45

func (c *call) startPlan() startPlan {
	return startPlan{limit: c.limit(nil, startSeconds), progress: c.progress}
}

func createAgent(c *call, s *store, a createAgentArgs) (reply, error) {
	g := newAgent{Prompt: a.Prompt, agentSpec: agentSpec{
		Name: a.Name, Role: a.Role, Instructions: a.Instructions, Metadata: a.Metadata, Window: a.Window, Kind: a.Kind,
		Command: a.Command, Ready: a.Ready, Supervisor: a.Supervisor, Worktree: a.Worktree, Base: a.Base, Setup: a.Setup}}
	var err error
	if g.Directory, err = directory(a.Directory); err != nil {
		return nil, err
	}
	if err := g.chooseProgram(); err != nil {
		return nil, err
	}
	if err := g.check(); err != nil {
		return nil, err
	}
	if err := g.checkStart(); err != nil {
		return nil, err
	}
	if err := c.teams.create(c.ctx, s, g, c.startPlan()); err != nil {
		return nil, err
	}
	r, err := c.oneAgent(s, a.Name)
	r.exit = failedIf(r.anyDied())
	return r, err
}

// agentsReply makes a reply of some agents, with their counts of changed lines.
func (c *call) agentsReply(all []rosterEntry) agentReply {
	polling := c.whole && c.shell == nil // as the TUI is
	c.teams.counts.fill(c.ctx, all, polling)
	r := agentReply{agents: []agent{}}
	for _, g := range all {
		r.agents = append(r.agents, g.agent)
	}
	return c.fitAgents(r)
}

func (c *call) oneAgent(s *store, name string) (agentReply, error) {
	found, err := c.teams.roster(c.ctx, s, name)
	if err == nil && len(found) == 0 {
		err = fmt.Errorf("the agent %s has just been taken off the team", name)
	}
	r := c.agentsReply(found)
	r.single = true
	return r, err
}

type listAgentsArgs struct {
	Team string `json:"team" help:"Default: every team"`
}

func listAgents(c *call, a listAgentsArgs) (_ reply, err error) {
	stores := make([]*store, 1)
	if a.Team == "" {
		stores, err = c.teams.openAll()
	} else {
		stores[0], err = c.teams.open(a.Team)
	}
	if err != nil {
		return nil, err
	}
	var all []rosterEntry
	for _, s := range stores {
		members, err := c.teams.roster(c.ctx, s)
		if err != nil {
			return nil, err
		}
		all = append(all, members...)
	}
	return c.agentsReply(all), nil
}

type killAgentArgs struct {
	agentArg
	teamArg
}

func killAgent(c *call, s *store, a killAgentArgs) (reply, error) {
	killed, err := c.teams.kill(c.ctx, s, a.Agent)
	return c.fitAgents(agentReply{agents: []agent{killed}, single: true}), err
}

type restartAgentArgs struct {
	Agent *string `json:"agent" arg:"positional" help:"Default: all that died and were not killed"`
	Fresh bool    `json:"fresh" help:"Start a new conversation"`
	teamArg
}

func restartAgent(c *call, s *store, a restartAgentArgs) (reply, error) {
	var name string
	if a.Agent != nil {
		name = *a.Agent
		if name == "" { // as a script's unset variable gives
			return nil, usagef("agent must not be empty; leave it out to restart all that died")
		}
	}
	names, err := c.teams.restart(c.ctx, s, name, a.Fresh, c.startPlan())
	if err != nil {
		return nil, err
	}
	found, err := c.teams.roster(c.ctx, s, append([]string{}, names...)...)
	r := c.agentsReply(found)
	r.single, r.exit = name != "" && len(found) == 1, failedIf(r.anyDied())
	return r, err
}

type answerAgentArgs struct {
	agentArg
	Question string `json:"question" arg:"required" help:"The question's id"`
	Answer   string `json:"answer" arg:"required" help:"allow or deny for a permission; otherwise an option, or text"`
	teamArg
}

func answerAgent(c *call, s *store, a answerAgentArgs) (reply, error) {
	if err := s.answerQuestion(c.ctx, a.Agent, a.Question, a.Answer); err != nil {
		return nil, err
	}
	return c.oneAgent(s, a.Agent)
}

type diffAgentArgs struct {
	agentArg
	Path string `json:"path" help:"Only this file or directory of the worktree"`
	teamArg
}

func diffAgent(c *call, s *store, a diffAgentArgs) (reply, error) {
	g, err := s.record(c.ctx, a.Agent)
	if err != nil {
		return nil, err
	}
	w, err := worktreeOf(g)
	if err != nil {
		return nil, err
	}
	path, ok := within(w.Path, filepath.Join(w.Path, a.Path))
	if filepath.IsAbs(a.Path) {
		path, ok = within(w.Path, resolveExisting(a.Path))
	}
	if !ok {
		return nil, usagef("the path %s is outside the worktree; give one from its root, %s", quoted(a.Path), w.Path)
	}
	d, err := w.diff(c.ctx, path, true)
	if err != nil {
		return nil, fmt.Errorf("cannot show what the agent %s has changed: %w", g.Name, err)
	}
	r := diffReply{Branch: w.Branch, Base: w.baseName(), Directory: w.Path, worktreeDiff: d, Summary: d.summary(), Note: w.caveat(c.ctx)}
	if len(d.Files) == 0 && !pathExists(filepath.Join(w.Path, path)) {
		r.Note = "the worktree has no " + quoted(path) + "; a path is from its root"
	}
	return c.fitDiff(r, a.Path != ""), nil
}

type mergeAgentArgs struct {
	agentArg
	Message string `json:"message" help:"For the commit"`
	Keep    bool   `json:"keep" help:"Keep the agent, its worktree and its branch"`
	teamArg
}

func mergeAgent(c *call, s *store, a mergeAgentArgs) (reply, error) {
	account, err := c.teams.merge(c.ctx, s, a.Agent, strings.TrimSpace(a.Message), a.Keep)
	return message{Message: account}, err
}

type subscribeArgs struct {
	agentArg
	Topic  string `json:"topic" arg:"required" help:"Any name"`
	Remove bool   `json:"remove" help:"Unsubscribe"`
	teamArg
}

func subscribe(c *call, s *store, a subscribeArgs) (reply, error) {
	err := s.update(c.ctx, func(t *team) error {
		g, err := t.agent(a.Agent)
		if err != nil {
			return err
		}
		return t.subscribe(g, a.Topic, a.Remove)
	})
	if err != nil {
		return nil, err
	}
	return c.oneAgent(s, a.Agent)
}

type saveStateArgs struct {
	Path  string `json:"path" arg:"required" help:"A new file, or an earlier save"`
	Agent string `json:"agent" help:"Only this one"`
	teamArg
}

// saved is the reply of save-state.
type saved struct {
	Path   string `json:"path"`
	Team   string `json:"team"`
	Agents int    `json:"agents"`
	Tasks  int    `json:"tasks"`
}

func saveState(c *call, s *store, a saveStateArgs) (reply, error) {
	path, err := absPath(a.Path)
	if err != nil {
		return nil, err
	}
	var file savedTeam
	err = s.survey(c.ctx, func(t *team) (err error) {
		file, err = t.export(a.Agent)
		return err
	})
	if err != nil {
		return nil, err
	}
	if s.name != c.teams.projectTeam {
		file.Team = s.name
	}
	file.Project = file.describeProject(c.ctx, c.teams.project, path)
	return recordOf(saved{path, s.name, len(file.Agents), len(file.Tasks)}), file.write(path)
}

type loadStateArgs struct {
	Path string `json:"path" arg:"positional" help:"From save-state, or JSON with agents: a list of create-agent's arguments"`
	teamArg
}

func loadState(c *call, a loadStateArgs) (_ reply, err error) {
	var file savedTeam
	if a.Path != "" {
		if file, err = readSavedTeam(c.ctx, a.Path, c.teams.project); err != nil {
			return nil, err
		}
	}
	if own, _ := c.teams.identity(); own == "" {
		a.Team = cmp.Or(a.Team, file.Team)
	}
	s, err := c.teams.open(a.Team)
	if err != nil {
		return nil, err
	}
	var names []string // nil stands for all
	if a.Path == "" {
		_, err = c.teams.restart(c.ctx, s, "", false, c.startPlan())
	} else {
		names = []string{}
		for _, g := range file.Agents {
			names = append(names, g.Name)
		}
		err = c.teams.load(c.ctx, s, file, c.startPlan())
	}
	if err != nil {
		return nil, err
	}
	found, err := c.teams.roster(c.ctx, s, names...)
	r := c.agentsReply(found)
	r.exit = failedIf(r.anyDied())
	return r, err
}
