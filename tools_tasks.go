package main

import (
	"cmp"
	"fmt"
	"slices"
)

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
	promptArg
	Agent    string   `json:"agent"`
	Skill    string   `json:"skill" help:"A role or a metadata value"`
	Priority int      `json:"priority" help:"Highest first. Default 0"`
	After    []string `json:"after" help:"Task IDs: wait for these and get their responses"`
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
