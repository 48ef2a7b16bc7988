package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// This file has the handlers of the tools that queue tasks, wait for them and list them.

type promptArg struct {
	Prompt string `json:"prompt" arg:"required" help:"The task"`
}

type taskTimeoutArg struct {
	Timeout *float64 `json:"timeout" help:"Seconds. Default 50"`
}

// taskWaitSeconds is how long an assistant waits for tasks by default. Those that take longer are returned unfinished.
const taskWaitSeconds = 50

// awaitTasks is the store's, with a reply made of it. Tasks that the caller did not
// name may be left out of that, and then count as not yet returned.
func (c *call) awaitTasks(s *store, timeout taskTimeoutArg, w taskWait, mayDrop bool) (taskReply, error) {
	w.limit, w.progress = c.limit(timeout.Timeout, taskWaitSeconds), c.progress
	tasks, timedOut, err := s.awaitTasks(c.ctx, w)
	if err != nil {
		return taskReply{}, err
	}
	r := taskReply{tasks: tasks, responses: true}
	if slices.ContainsFunc(tasks, func(k task) bool { return k.Status != taskCompleted }) {
		r.exit = exitFailure
		if timedOut {
			r.exit = exitTimeout
		}
	}
	r = c.fitTasks(r, replyCap, mayDrop)
	if slices.ContainsFunc(r.tasks, func(k task) bool { return k.finished() }) {
		s.view(c.ctx, func(t *team) error { // if this fails, a later wait gives them again
			for _, k := range r.tasks {
				if t.isFor(k) {
					t.markReturned(k)
				}
			}
			return nil
		})
	}
	return r, nil
}

type sendPromptArgs struct {
	agentArg
	promptArg
	Topic string `json:"topic" help:"A label for list-tasks"`
	taskTimeoutArg
	teamArg
}

func sendPrompt(c *call, s *store, a sendPromptArgs) (reply, error) {
	choose := func(t *team) ([]string, error) {
		t.endLingering(a.Agent)
		return t.give(task{Prompt: a.Prompt, Topic: a.Topic}, a.Agent)
	}
	r, err := c.awaitTasks(s, a.taskTimeoutArg, taskWait{by: s.update, choose: choose}, false)
	r.single = true
	return r, err
}

type broadcastArgs struct {
	promptArg
	Agents []string `json:"agents" help:"Default: all that are alive"`
	taskTimeoutArg
	teamArg
}

func broadcast(c *call, s *store, a broadcastArgs) (reply, error) {
	choose := func(t *team) ([]string, error) {
		names := a.Agents
		if len(names) == 0 {
			names = namesOf(t.liveAgents(t.canTask))
		}
		if len(names) == 0 {
			return nil, fmt.Errorf("the team %s has no agent to broadcast to; create-agent makes one, and restart-agent restarts dead ones", t.name)
		}
		return t.give(task{Prompt: a.Prompt}, names...)
	}
	return c.awaitTasks(s, a.taskTimeoutArg, taskWait{by: s.update, choose: choose}, false)
}

type addTaskArgs struct {
	Prompt   string   `json:"prompt" arg:"positional" help:"The task"`
	Agent    string   `json:"agent" help:"Default: the first idle one that has the skill"`
	Skill    string   `json:"skill" help:"A role or a metadata value"`
	Priority int      `json:"priority" help:"Highest first. Default 0"`
	After    []string `json:"after" help:"Task IDs: wait for these and get their responses"`
	Retry    string   `json:"retry" help:"In place of prompt: a failed or cancelled task to queue again, with those that failed behind it"`
	teamArg
}

func addTask(c *call, s *store, a addTaskArgs) (reply, error) {
	if a.Prompt == "" && a.Retry == "" {
		return nil, usagef("add-task needs the argument prompt, which must not be empty, or else retry")
	}
	if a.Prompt != "" && a.Retry != "" {
		return nil, usagef("give prompt or retry, not both")
	}
	r := taskReply{single: true}
	err := s.update(c.ctx, func(t *team) (err error) {
		added := []*taskRecord{{task: task{Prompt: a.Prompt}}}
		if a.Retry == "" {
			a.apply(added[0])
			err = t.add(added[0])
		} else {
			added, err = t.retry(a.Retry, a.apply)
		}
		if err != nil {
			return err
		}
		r.tasks = t.explain(added[0])
		var behind []string
		for _, k := range added[1:] {
			behind = append(behind, k.ID)
		}
		if behind != nil {
			r.tasks[0].addNote("those that failed behind it are queued again as " + someOf(behind))
		}
		return nil
	})
	return c.fitTasks(r, replyCap, false), err
}

// apply sets in a task what the arguments give, and leaves the rest.
func (a addTaskArgs) apply(k *taskRecord) {
	if a.Agent != "" || a.Skill != "" {
		k.Agent, k.Skill, k.Kind, k.Command = a.Agent, a.Skill, "", ""
	}
	k.Priority = cmp.Or(a.Priority, k.Priority)
	k.After = append(k.After, a.After...)
}

type waitTasksArgs struct {
	IDs []string `json:"ids" help:"Default: all that are unfinished, or that no wait has returned"`
	taskTimeoutArg
	teamArg
}

func waitForTasks(c *call, s *store, a waitTasksArgs) (reply, error) {
	choose := func(t *team) (ids []string, _ error) {
		tasks, err := t.tasks(a.IDs...)
		if len(a.IDs) == 0 {
			tasks = t.outstanding()
		}
		for _, k := range tasks {
			if callersOwn := k.Agent == t.self && k.Status == taskProcessing; !callersOwn {
				ids = append(ids, k.ID)
			}
		}
		return ids, err
	}
	return c.awaitTasks(s, a.taskTimeoutArg, taskWait{by: s.view, choose: choose}, len(a.IDs) == 0)
}

type listTasksArgs struct {
	IDs    []string `json:"ids" help:"Only these. A single one is given whole"`
	Agent  string   `json:"agent" help:"Only its tasks"`
	Status string   `json:"status" enum:"pending,processing,completed,failed,cancelled" help:"Only those with it"`
	Topic  string   `json:"topic" help:"Only those with it"`
	Last   int      `json:"last" range:"1,2147483647" help:"Only the newest N"`
	teamArg
}

// shortestTask is fewer bytes than any task takes in a reply.
const shortestTask = 100

func listTasks(c *call, s *store, a listTasksArgs) (reply, error) {
	size := replyCap
	if a.Last > 0 {
		size = longReplyCap
	}
	mostThatFit := size / shortestTask
	most := cmp.Or(a.Last, math.MaxInt)
	if !c.whole && len(a.IDs) == 0 {
		most = min(most, mostThatFit) // the rest need not be read
	}
	by := s.view
	if filtered := a.Agent+a.Status+a.Topic != ""; filtered || most > mostThatFit {
		by = s.survey
	}
	var r taskReply
	err := by(c.ctx, func(t *team) error {
		found, err := a.find(t, most)
		r.tasks = t.explain(found...)
		for _, k := range r.tasks {
			if len(a.IDs) > 0 && t.isFor(k) { // a look at the whole list reads no one result
				t.markRead(k)
			}
		}
		return err
	})
	if len(a.IDs) == 1 {
		r.responses, r.prompts = true, true
		return r, err
	}
	return c.fitTasks(r, size, len(a.IDs) == 0), err
}

// find returns the newest tasks that pass the filters, oldest first.
func (a listTasksArgs) find(t *team, most int) (found []*taskRecord, err error) {
	ids := slices.Compact(slices.SortedFunc(slices.Values(a.IDs), compareIDs))
	if _, err := t.tasks(ids...); err != nil {
		return nil, err
	}
	if len(ids) == 0 {
		stages := taskStages
		if a.Status == taskPending || a.Status == taskProcessing {
			stages = []string{a.Status}
		}
		ids = t.ids(stages...)
	}
	for i := len(ids) - 1; i >= 0 && len(found) < most; i-- {
		if k := t.task(ids[i]); t.canSee(k) && a.passes(k) {
			found = append(found, k)
		}
	}
	slices.Reverse(found)
	if a.Agent != "" && found == nil { // only now, as one that has left the team may still have a history
		_, err = t.agent(a.Agent)
	}
	return found, err
}

func (a listTasksArgs) passes(k *taskRecord) bool {
	is := func(wanted, value string) bool { return wanted == "" || wanted == value }
	return is(a.Agent, k.Agent) && is(a.Status, k.Status) && is(a.Topic, k.Topic)
}

type cancelTaskArgs struct {
	ID string `json:"id" arg:"required" help:"The task's"`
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
	Topic   string `json:"topic" arg:"required" help:"As given to subscribe"`
	Message string `json:"message" arg:"required" help:"Each subscriber's task"`
	teamArg
}

func publish(c *call, s *store, a publishArgs) (reply, error) {
	var r taskReply
	err := s.update(c.ctx, func(t *team) error {
		added, barred, err := t.publish(a.Topic, a.Message)
		r.tasks = t.explain(added...)
		if err != nil || barred == nil {
			return err
		}
		missed := fmt.Errorf("it was not sent to %s, whom the user has not subscribed: %w", someOf(barred), errOtherCommand)
		if added == nil {
			return missed
		}
		r.tasks[0].addNote(missed.Error())
		return nil
	})
	return c.fitTasks(r, replyCap, false), err
}
