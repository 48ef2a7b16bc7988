package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"
)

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

func createAgent(c *call, a createAgentArgs) (reply, error) {
	s, err := c.openTeam(a.Team)
	if err != nil {
		return nil, err
	}
	spec := agentSpec{Name: a.Name, Role: a.Role, Instructions: a.Instructions, Metadata: a.Metadata, Window: a.Window,
		Command: cmp.Or(a.Command, "claude"), Ready: a.Ready, Supervisor: a.Supervisor}
	if spec.Directory, err = directory(a.Directory); err != nil {
		return nil, err
	}
	if err := cmp.Or(spec.check(), spec.checkStart()); err != nil {
		return nil, err
	}
	if err := c.startAgents(s, func(*team) ([]agentSpec, error) { return []agentSpec{spec}, nil }); err != nil {
		return nil, err
	}
	r, err := c.oneAgent(s, a.Name)
	r.exit = failedIf(r.anyDead())
	return r, err
}

func (c *call) oneAgent(s *store, name string) (agentReply, error) {
	agents, err := c.roster(s, name)
	if err == nil && len(agents) == 0 {
		err = fmt.Errorf("the agent %s has just been taken off the team", name)
	}
	return c.fitAgents(agentReply{agents: agents, single: true}), err
}

func listAgents(c *call, a listAgentsArgs) (_ reply, err error) {
	names := []string{a.Team}
	if a.Team == "" {
		if names, err = c.teamNames(); err != nil {
			return nil, err
		}
	}
	all := []agent{}
	for _, name := range names {
		s, err := c.openTeam(name)
		if err != nil {
			return nil, err
		}
		agents, err := c.roster(s)
		if err != nil {
			return nil, err
		}
		all = append(all, agents...)
	}
	return c.fitAgents(agentReply{agents: all}), nil
}

// updateTeam is update for a tool's team argument.
func (c *call) updateTeam(a teamArg, change func(*team) error) (*store, error) {
	s, err := c.openTeam(a.Team)
	if err != nil {
		return nil, err
	}
	return s, s.update(c.ctx, change)
}

func killAgent(c *call, a killAgentArgs) (reply, error) {
	panes, err := c.runnerPanes()
	if err != nil {
		return nil, err
	}
	var killed []agent
	var own target
	_, err = c.updateTeam(a.teamArg, func(t *team) error {
		g, err := t.agent(a.Agent)
		if err != nil {
			return err
		}
		if g.Name == t.self {
			return fmt.Errorf("%s is the agent that this client runs in, so it cannot be killed from here", g.Name)
		}
		if p, ok := panes[g.Run]; ok && p.dead != g.live() { // a live pane of a dead agent is that of a copy of this state
			if own, err = c.targetToKill(p.id, paneKind); err != nil && !errors.As(err, new(notFound)) {
				return err
			}
		}
		t.dismiss(g)
		killed = t.describe(g)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if own.panes != nil {
		c.tmux.run(cmd{"kill-pane", "-t", own.id()})
		c.keepZoom(own.pane())
		poll(c.ctx, 3*time.Second, func() (bool, error) { return own.pane().Dead || len(processArgs(own.pane().pid)) == 0, nil }) // tmux may leave a zombie
	}
	return c.fitAgents(agentReply{agents: killed, single: true}), nil
}

// giveTasks queues a copy of k for each agent named, and waits for them.
func (c *call) giveTasks(in teamArg, k task, timeout *float64, to func(*team) ([]string, error)) (taskReply, error) {
	s, err := c.openTeam(in.Team)
	if err != nil {
		return taskReply{}, err
	}
	return c.awaitTasks(s, timeout, s.update, func(t *team) (ids []string, err error) {
		names, err := to(t)
		for i, name := range names {
			g, err := t.agent(name)
			if err != nil {
				return nil, err
			}
			if !g.live() {
				return nil, fmt.Errorf("the agent %s is dead (%s); load-state restarts it", name, clipTo(g.Detail, 300))
			}
			if slices.Contains(names[:i], name) {
				continue
			}
			k.Agent = name
			added := &taskRecord{task: k}
			if err := t.add(added); err != nil {
				return nil, err
			}
			ids = append(ids, added.ID)
		}
		return ids, err
	})
}

func sendPrompt(c *call, a sendPromptArgs) (reply, error) {
	r, err := c.giveTasks(a.teamArg, task{Prompt: a.Prompt, Topic: a.Topic}, a.Timeout, func(*team) ([]string, error) { return []string{a.Agent}, nil })
	r.single = true
	return c.fitTasks(r, replyCap, false), err
}

func broadcast(c *call, a broadcastArgs) (reply, error) {
	r, err := c.giveTasks(a.teamArg, task{Prompt: a.Prompt}, a.Timeout, func(t *team) (names []string, err error) {
		if len(a.Agents) > 0 {
			return a.Agents, nil
		}
		for _, g := range t.liveAgents(t.canTask) {
			names = append(names, g.Name)
		}
		if names == nil {
			err = fmt.Errorf("the team %s has no agent to broadcast to; create-agent makes one, and load-state restarts dead ones", t.name)
		}
		return names, err
	})
	return c.fitTasks(r, replyCap, false), err
}

func addTask(c *call, a addTaskArgs) (reply, error) {
	r := taskReply{single: true}
	_, err := c.updateTeam(a.teamArg, func(t *team) error {
		k := &taskRecord{task: task{Prompt: a.Prompt, Agent: a.Agent, Priority: a.Priority}, Skill: a.Skill, After: a.After}
		err := t.add(k)
		r.tasks = t.explain(k)
		return err
	})
	return c.fitTasks(r, replyCap, false), err
}

func waitForTasks(c *call, a waitTasksArgs) (reply, error) {
	s, err := c.openTeam(a.Team)
	if err != nil {
		return nil, err
	}
	r, err := c.awaitTasks(s, a.Timeout, s.view, func(t *team) (ids []string, _ error) {
		tasks, err := t.tasks(a.IDs...)
		if len(a.IDs) == 0 {
			known := map[string]bool{}
			tasks = slices.DeleteFunc(append(t.inProgress(), t.queue()...), func(k *taskRecord) bool { return t.needsCaller(k, false, known) })
			slices.SortFunc(tasks, func(a, b *taskRecord) int { return compareIDs(a.ID, b.ID) })
		}
		for _, k := range tasks {
			if k.Agent != t.self || k.Status != taskProcessing {
				ids = append(ids, k.ID)
			}
		}
		return ids, err
	})
	return c.fitTasks(r, replyCap, len(a.IDs) == 0), err
}

func listTasks(c *call, a listTasksArgs) (reply, error) {
	s, err := c.openTeam(a.Team)
	if err != nil {
		return nil, err
	}
	size := replyCap
	if a.Last > 0 {
		size = longReplyCap
	}
	most := cmp.Or(a.Last, 1<<31-1)
	if !c.person && len(a.IDs) == 0 {
		most = min(most, size/100) // more than a reply can hold, so the rest need not be read
	}
	access := s.view
	if a.Agent+a.Status+a.Topic != "" || most > size/100 {
		access = s.survey
	}
	var r taskReply
	err = access(c.ctx, func(t *team) error {
		ids := slices.Compact(slices.SortedFunc(slices.Values(a.IDs), compareIDs))
		if _, err := t.tasks(ids...); err != nil {
			return err
		}
		if len(ids) == 0 && (a.Status == taskPending || a.Status == taskProcessing) {
			ids = t.ids(a.Status)
		} else if len(ids) == 0 {
			ids = t.ids(taskStages...)
		}
		is := func(wanted, value string) bool { return wanted == "" || wanted == value }
		var found []*taskRecord
		for i := len(ids) - 1; i >= 0 && len(found) < most; i-- {
			if k := t.task(ids[i]); k != nil && is(a.Agent, k.Agent) && is(a.Status, k.Status) && is(a.Topic, k.Topic) {
				found = append(found, k)
			}
		}
		slices.Reverse(found)
		r.tasks = t.explain(found...)
		if _, err := t.agent(a.Agent); a.Agent != "" && found == nil { // one that has left may still have a history
			return err
		}
		return nil
	})
	if len(a.IDs) == 1 {
		r.whole, r.prompts = true, true
		return r, err
	}
	return c.fitTasks(r, size, len(a.IDs) == 0), err
}

func cancelTask(c *call, a cancelTaskArgs) (reply, error) {
	r := taskReply{single: true}
	_, err := c.updateTeam(a.teamArg, func(t *team) error {
		tasks, err := t.tasks(a.ID)
		if err == nil {
			t.cancel(tasks[0], "cancelled by "+cmp.Or(t.self, fromOutside))
			r.tasks = t.explain(tasks...)
		}
		return err
	})
	return c.fitTasks(r, replyCap, false), err
}

func subscribe(c *call, a subscribeArgs) (reply, error) {
	s, err := c.updateTeam(a.teamArg, func(t *team) error {
		g, err := t.agent(a.Agent)
		switch {
		case err != nil:
			return err
		case t.self != "" && t.self != g.Name:
			return fmt.Errorf("an agent can subscribe only itself, and you are %s", t.self)
		case a.Remove:
			g.Topics = slices.DeleteFunc(g.Topics, func(topic string) bool { return topic == a.Topic })
		case !slices.Contains(g.Topics, a.Topic):
			g.Topics = append(g.Topics, a.Topic)
		}
		t.agentsChanged = true
		return checkTopic(a.Topic)
	})
	if err != nil {
		return nil, err
	}
	return c.oneAgent(s, a.Agent)
}

func publish(c *call, a publishArgs) (reply, error) {
	var r taskReply
	_, err := c.updateTeam(a.teamArg, func(t *team) error {
		var added []*taskRecord
		var barred []string
		for _, g := range t.agents {
			if !slices.Contains(g.Topics, a.Topic) || g.Name == t.self || g.Detail == whenKilled {
				continue
			}
			if !t.canTask(g) {
				barred = append(barred, g.Name)
				continue
			}
			added = append(added, &taskRecord{task: task{Agent: g.Name, Prompt: a.Message, Topic: a.Topic}})
			if err := t.add(added[len(added)-1]); err != nil {
				return err
			}
		}
		if r.tasks = t.explain(added...); barred == nil {
			return nil
		}
		missed := fmt.Errorf("it was not sent to %s: %w", someOf(barred), errOtherCommand)
		if added == nil {
			return missed
		}
		r.tasks[0].addNote(missed.Error())
		return nil
	})
	return c.fitTasks(r, replyCap, false), err
}

func saveState(c *call, a saveStateArgs) (reply, error) {
	s, err := c.openTeam(a.Team)
	if err != nil {
		return nil, err
	}
	path, err := absPath(a.Path)
	if err != nil {
		return nil, err
	}
	var file savedTeam
	if err := s.survey(c.ctx, func(t *team) (err error) { file, err = t.export(a.Agent); return err }); err != nil {
		return nil, err
	}
	if s.name != projectTeam() {
		file.Team = s.name
	}
	return recordOf(saved{path, s.name, len(file.Agents), len(file.Tasks)}), file.write(path)
}

func loadState(c *call, a loadStateArgs) (_ reply, err error) {
	var file savedTeam
	if a.Path != "" {
		if file, err = readSavedTeam(a.Path); err != nil {
			return nil, err
		}
	}
	if own, _ := c.identity(); own == "" {
		a.Team = cmp.Or(a.Team, file.Team)
	}
	s, err := c.openTeam(a.Team)
	if err != nil {
		return nil, err
	}
	if _, err := c.roster(s); err != nil { // which waits for those that are just dying
		return nil, err
	}
	// An agent that was still dying passes for live, so there is another round for any such.
	var r agentReply
	tried := map[string]bool{}
	missed := func(g agent) bool { return g.Status == agentDead && !tried[g.Name] }
	for round := 0; round == 0 || round < 3 && slices.ContainsFunc(r.agents, missed); round++ {
		var names []string
		var specs []agentSpec
		err = c.startAgents(s, func(t *team) ([]agentSpec, error) {
			if a.Path == "" {
				file.Agents = nil
				for _, g := range t.agents {
					file.Agents = append(file.Agents, g.agentSpec)
				}
			}
			names = []string{}
			for _, g := range file.Agents {
				names = append(names, g.Name)
			}
			specs = slices.DeleteFunc(t.absorb(file), func(g agentSpec) bool { return tried[g.Name] })
			return specs, nil
		})
		if err == nil {
			r.agents, err = c.roster(s, names...)
		}
		if err != nil {
			return nil, err
		}
		for _, g := range specs {
			tried[g.Name] = true
		}
	}
	r.exit = failedIf(r.anyDead())
	return c.fitAgents(r), nil
}
