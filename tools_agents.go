package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"
	"time"
)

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

type teamArg struct {
	Team string `json:"team" help:"Default: this project's"`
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
	Agent string `json:"agent" arg:"required"`
}

type createAgentArgs struct {
	Name         string            `json:"name" arg:"required"`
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

func createAgent(c *call, s *store, a createAgentArgs) (reply, error) {
	spec := agentSpec{Name: a.Name, Role: a.Role, Instructions: a.Instructions, Metadata: a.Metadata, Window: a.Window,
		Command: cmp.Or(a.Command, "claude"), Ready: a.Ready, Supervisor: a.Supervisor}
	spec.Kind = cmp.Or(a.Kind, spec.kindFromCommand())
	var err error
	if spec.Directory, err = directory(a.Directory); err != nil {
		return nil, err
	}
	if err := cmp.Or(spec.check(), spec.checkStart()); err != nil {
		return nil, err
	}
	if err := c.teams.start(c.ctx, s, func(*team) ([]agentSpec, error) { return []agentSpec{spec}, nil }); err != nil {
		return nil, err
	}
	r, err := c.oneAgent(s, a.Name)
	r.exit = failedIf(r.anyDead())
	return r, err
}

func (c *call) oneAgent(s *store, name string) (agentReply, error) {
	agents, err := c.teams.roster(c.ctx, s, name)
	if err == nil && len(agents) == 0 {
		err = fmt.Errorf("the agent %s has just been taken off the team", name)
	}
	return c.fitAgents(agentReply{agents: agents, single: true}), err
}

type listAgentsArgs struct {
	Team string `json:"team" help:"Default: every team"`
}

func listAgents(c *call, a listAgentsArgs) (_ reply, err error) {
	names := []string{a.Team}
	if a.Team == "" {
		if names, err = c.teams.names(); err != nil {
			return nil, err
		}
	}
	all := []agent{}
	for _, name := range names {
		s, err := c.teams.open(name)
		if err != nil {
			return nil, err
		}
		agents, err := c.teams.roster(c.ctx, s)
		if err != nil {
			return nil, err
		}
		all = append(all, agents...)
	}
	return c.fitAgents(agentReply{agents: all}), nil
}

type killAgentArgs struct {
	agentArg
	teamArg
}

func killAgent(c *call, s *store, a killAgentArgs) (reply, error) {
	panes, err := c.teams.runnerPanes()
	if err != nil {
		return nil, err
	}
	var killed []agent
	var own target
	err = s.update(c.ctx, func(t *team) error {
		g, err := t.agent(a.Agent)
		if err != nil {
			return err
		}
		if g.Name == t.self {
			return fmt.Errorf("%s is the agent that this client runs in, so it cannot be killed from here", g.Name)
		}
		if p, ok := panes[g.Run]; ok && p.dead != g.live() { // a live pane of a dead agent is that of a copy of this state
			if own, err = c.tmux.targetToKill(p.id, paneKind); err != nil && !errors.As(err, new(notFound)) {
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
		c.tmux.keepZoom(own.pane())
		poll(c.ctx, 3*time.Second, func() (bool, error) { return own.pane().Dead || len(processArgs(own.pane().pid)) == 0, nil }) // tmux may leave a zombie
	}
	return c.fitAgents(agentReply{agents: killed, single: true}), nil
}

type restartAgentArgs struct {
	Agent string `json:"agent" arg:"positional" help:"Default: all that died and were not killed"`
	Fresh bool   `json:"fresh" help:"Start a new conversation"`
	teamArg
}

type answerAgentArgs struct {
	agentArg
	Question string `json:"question" arg:"required" help:"The question's id"`
	Answer   string `json:"answer" arg:"required" help:"allow or deny for a permission; otherwise an option, or text"`
	teamArg
}

type diffAgentArgs struct {
	agentArg
	Path string `json:"path" help:"Only this file or directory"`
	teamArg
}

type mergeAgentArgs struct {
	agentArg
	Message string `json:"message" help:"For the commit of its uncommitted work"`
	Keep    bool   `json:"keep" help:"Keep the agent, its worktree and its branch"`
	teamArg
}

type subscribeArgs struct {
	agentArg
	Topic  string `json:"topic" arg:"required"`
	Remove bool   `json:"remove" help:"Unsubscribe"`
	teamArg
}

func subscribe(c *call, s *store, a subscribeArgs) (reply, error) {
	err := s.update(c.ctx, func(t *team) error {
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

type saveStateArgs struct {
	Path  string `json:"path" arg:"required"`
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
	if err := s.survey(c.ctx, func(t *team) (err error) { file, err = t.export(a.Agent); return err }); err != nil {
		return nil, err
	}
	if s.name != projectTeam() {
		file.Team = s.name
	}
	return recordOf(saved{path, s.name, len(file.Agents), len(file.Tasks)}), file.write(path)
}

type loadStateArgs struct {
	Path string `json:"path" arg:"positional" help:"A file from save-state"`
	teamArg
}

func loadState(c *call, a loadStateArgs) (_ reply, err error) {
	var file savedTeam
	if a.Path != "" {
		if file, err = readSavedTeam(a.Path); err != nil {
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
	if _, err := c.teams.roster(c.ctx, s); err != nil { // which waits for those that are just dying
		return nil, err
	}
	// An agent that was still dying passes for live, so there is another round for any such.
	var r agentReply
	tried := map[string]bool{}
	missed := func(g agent) bool { return g.Status == agentDead && !tried[g.Name] }
	for round := 0; round == 0 || round < 3 && slices.ContainsFunc(r.agents, missed); round++ {
		var names []string
		var specs []agentSpec
		err = c.teams.start(c.ctx, s, func(t *team) ([]agentSpec, error) {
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
			r.agents, err = c.teams.roster(c.ctx, s, names...)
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

type promptArg struct {
	Prompt string `json:"prompt" arg:"required"`
}

type taskTimeoutArg struct {
	Timeout *float64 `json:"timeout" help:"Seconds. Default 50"`
}

// awaitTasks is the store's, with a reply made of it.
func (c *call) awaitTasks(s *store, timeout taskTimeoutArg, by access, begin func(*team) ([]string, error)) (taskReply, error) {
	tasks, timedOut, err := s.awaitTasks(c.ctx, c.limit(timeout.Timeout, 50), by, begin)
	r := taskReply{tasks: tasks, responses: true}
	if slices.ContainsFunc(tasks, func(k task) bool { return k.Status != taskCompleted }) {
		if r.exit = exitFailure; timedOut {
			r.exit = exitTimeout
		}
	}
	return r, err
}

type sendPromptArgs struct {
	agentArg
	promptArg
	Topic string `json:"topic" help:"A label for list-tasks"`
	taskTimeoutArg
	teamArg
}

func sendPrompt(c *call, s *store, a sendPromptArgs) (reply, error) {
	r, err := c.awaitTasks(s, a.taskTimeoutArg, s.update, func(t *team) ([]string, error) {
		return t.give(task{Prompt: a.Prompt, Topic: a.Topic}, a.Agent)
	})
	r.single = true
	return c.fitTasks(r, replyCap, false), err
}

type broadcastArgs struct {
	promptArg
	Agents []string `json:"agents" help:"Default: all that are alive"`
	taskTimeoutArg
	teamArg
}

func broadcast(c *call, s *store, a broadcastArgs) (reply, error) {
	r, err := c.awaitTasks(s, a.taskTimeoutArg, s.update, func(t *team) ([]string, error) {
		names := a.Agents
		if len(names) == 0 {
			names = namesOf(t.liveAgents(t.canTask))
		}
		if len(names) == 0 {
			return nil, fmt.Errorf("the team %s has no agent to broadcast to; create-agent makes one, and load-state restarts dead ones", t.name)
		}
		return t.give(task{Prompt: a.Prompt}, names...)
	})
	return c.fitTasks(r, replyCap, false), err
}

type addTaskArgs struct {
	Prompt   string   `json:"prompt" arg:"positional" help:"The task"`
	Agent    string   `json:"agent"`
	Skill    string   `json:"skill" help:"A role or a metadata value"`
	Priority int      `json:"priority" help:"Highest first. Default 0"`
	After    []string `json:"after" help:"Task IDs: wait for these and get their responses"`
	Retry    string   `json:"retry" help:"In place of prompt: a failed or cancelled task to queue again, with those that failed behind it"`
	teamArg
}

func addTask(c *call, s *store, a addTaskArgs) (reply, error) {
	r := taskReply{single: true}
	err := s.update(c.ctx, func(t *team) error {
		k := &taskRecord{task: task{Prompt: a.Prompt, Agent: a.Agent, Priority: a.Priority}, Skill: a.Skill, After: a.After}
		err := t.add(k)
		r.tasks = t.explain(k)
		return err
	})
	return c.fitTasks(r, replyCap, false), err
}

type waitTasksArgs struct {
	IDs []string `json:"ids" help:"Default: all that are unfinished"`
	taskTimeoutArg
	teamArg
}

func waitForTasks(c *call, s *store, a waitTasksArgs) (reply, error) {
	r, err := c.awaitTasks(s, a.taskTimeoutArg, s.view, func(t *team) (ids []string, _ error) {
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

type listTasksArgs struct {
	IDs    []string `json:"ids"`
	Agent  string   `json:"agent"`
	Status string   `json:"status" enum:"pending,processing,completed,failed,cancelled"`
	Topic  string   `json:"topic"`
	Last   int      `json:"last" range:"1,2147483647" help:"Only the newest N"`
	teamArg
}

func listTasks(c *call, s *store, a listTasksArgs) (reply, error) {
	size := replyCap
	if a.Last > 0 {
		size = longReplyCap
	}
	most := cmp.Or(a.Last, 1<<31-1)
	if !c.whole && len(a.IDs) == 0 {
		most = min(most, size/100) // more than a reply can hold, so the rest need not be read
	}
	by := s.view
	if a.Agent+a.Status+a.Topic != "" || most > size/100 {
		by = s.survey
	}
	var r taskReply
	err := by(c.ctx, func(t *team) error {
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
		r.responses, r.prompts = true, true
		return r, err
	}
	return c.fitTasks(r, size, len(a.IDs) == 0), err
}

type cancelTaskArgs struct {
	ID string `json:"id" arg:"required"`
	teamArg
}

func cancelTask(c *call, s *store, a cancelTaskArgs) (reply, error) {
	r := taskReply{single: true}
	err := s.update(c.ctx, func(t *team) error {
		tasks, err := t.tasks(a.ID)
		if err == nil {
			t.cancel(tasks[0], "cancelled by "+cmp.Or(t.self, fromOutside))
			r.tasks = t.explain(tasks...)
		}
		return err
	})
	return c.fitTasks(r, replyCap, false), err
}

type publishArgs struct {
	Topic   string `json:"topic" arg:"required"`
	Message string `json:"message" arg:"required"`
	teamArg
}

func publish(c *call, s *store, a publishArgs) (reply, error) {
	var r taskReply
	err := s.update(c.ctx, func(t *team) error {
		var added []*taskRecord
		var barred []string
		for _, g := range t.agents {
			if !slices.Contains(g.Topics, a.Topic) || g.Name == t.self || g.Killed {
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

// An agentReply is the reply of every tool that returns agents.
type agentReply struct {
	agents []agent
	single bool // it is one record, not an array
	exit   exitStatus
}

// A taskReply is the reply of every tool that returns tasks.
type taskReply struct {
	tasks     []task
	single    bool
	responses bool // a person is shown those, not a table,
	prompts   bool // and the prompts too
	exit      exitStatus
}

func oneOrAll[T any](records []T, single bool) []byte {
	if single {
		return compactJSON(records[0])
	}
	return compactJSON(records)
}

func (r agentReply) text() string                 { return string(oneOrAll(r.agents, r.single)) }
func (r agentReply) MarshalJSON() ([]byte, error) { return oneOrAll(r.agents, r.single), nil }
func (r agentReply) status() exitStatus           { return r.exit }

func (r taskReply) text() string                 { return string(oneOrAll(r.tasks, r.single)) }
func (r taskReply) MarshalJSON() ([]byte, error) { return oneOrAll(r.tasks, r.single), nil }
func (r taskReply) status() exitStatus           { return r.exit }

func (r agentReply) anyDead() bool {
	return slices.ContainsFunc(r.agents, func(g agent) bool { return g.Status == agentDead })
}

// leastText is how much of each text a reply keeps, however many records it has.
const leastText = 80

// fitRecords cuts the texts in records to the greatest length at which their JSON
// takes at most size bytes. cut returns a record with its texts cut to n.
func fitRecords[T any](records []T, size int, cut func(record T, n int) T) []T {
	cutAll := func(n int) []T {
		shorter := make([]T, len(records))
		for i, r := range records {
			shorter[i] = cut(r, n)
		}
		return shorter
	}
	over := func(n int) bool { return len(compactJSON(cutAll(n))) > size }
	if !over(size) {
		return cutAll(size)
	}
	return cutAll(leastText + sort.Search(size-leastText, func(n int) bool { return over(leastText + n + 1) }))
}

// fitTasks caps a reply for an assistant. Tasks that it did not name may be left out, oldest first.
func (c *call) fitTasks(r taskReply, size int, mayDrop bool) taskReply {
	if c.whole {
		return r
	}
	const dropped = "earlier tasks were left out: list-tasks finds them by agent, status, topic or ids, or with last"
	size -= len(dropped) + len(`,"note":""`)
	first := len(r.tasks)
	for room := size - 1; first > 0; first-- {
		if room -= len(compactJSON(r.tasks[first-1].cut(leastText))) + 1; room < 0 && mayDrop {
			break
		}
	}
	if r.tasks = fitRecords(r.tasks[first:], size, task.cut); first > 0 && len(r.tasks) > 0 {
		r.tasks[0].addNote(dropped)
	}
	return r
}

// cut keeps about n bytes of a task's texts. The prompt goes first, since the caller knows what it asked.
func (k task) cut(n int) task {
	var lost []string
	shorten := func(name string, text *string, room int) {
		if kept := head(*text, room); len(*text) > len(kept)+leastText {
			lost = append(lost, fmt.Sprintf("%d bytes of %s", len(*text)-len(kept), name))
			*text = kept + "…"
		}
	}
	shorten("prompt", &k.Prompt, max(leastText, n-len(k.Response)))
	shorten("response", &k.Response, n)
	shorten("error", &k.Error, n)
	if lost != nil {
		k.addNote(strings.Join(lost, ", ") + " left out: list-tasks with only this ID in ids gives it whole")
	}
	return k
}

// fitAgents caps a reply for an assistant.
func (c *call) fitAgents(r agentReply) agentReply {
	if c.whole {
		return r
	}
	r.agents = fitRecords(r.agents, replyCap, func(g agent, n int) agent {
		cut := func(text string) string {
			if len(text) <= n+leastText {
				return text
			}
			return head(text, n) + "… [the rest left out: the command line shows it]"
		}
		g.Role, g.Detail, g.Metadata = cut(g.Role), cut(g.Detail), maps.Clone(g.Metadata)
		for key, value := range g.Metadata {
			g.Metadata[key] = cut(value)
		}
		return g
	})
	return r
}
