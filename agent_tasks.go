package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	taskPending    = "pending"
	taskProcessing = "processing"
	taskCompleted  = "completed"
	taskFailed     = "failed"
	taskCancelled  = "cancelled"
)

// A task is what a reply says of one.
type task struct {
	ID         string    `json:"id"`
	Agent      string    `json:"agent"`
	From       string    `json:"from"`
	Prompt     string    `json:"prompt"`
	Topic      string    `json:"topic"`
	Priority   int       `json:"priority"`
	Status     string    `json:"status"`
	Response   string    `json:"response"`
	Error      string    `json:"error"`
	CreatedAt  time.Time `json:"createdAt,omitzero"`
	StartedAt  time.Time `json:"startedAt,omitzero"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
	Note       string    `json:"note,omitzero"` // what holds it up, or what the reply left out
}

func (k *task) addNote(note string) { k.Note = strings.TrimPrefix(k.Note+"; "+note, "; ") }

// A taskRecord is a task as it is stored.
type taskRecord struct {
	task
	Skill    string   `json:"skill,omitzero"`
	Command  string   `json:"command,omitzero"` // only an agent started with this may take it
	After    []string `json:"after,omitempty"`
	Root     string   `json:"root,omitzero"`     // the outside task that led to it
	Begotten int      `json:"begotten,omitzero"` // how many have it as their root
}

// An ending is how a task finished.
type ending struct{ status, response, problem string }

func (k *task) finished() bool { return k.Status != taskPending && k.Status != taskProcessing }

func (k *taskRecord) root() string { return cmp.Or(k.Root, k.ID) }

func (k *taskRecord) check() error {
	if !slices.Contains([]string{taskPending, taskProcessing, taskCompleted, taskFailed, taskCancelled}, k.Status) {
		return fmt.Errorf("the task %s has the unknown status %s", clip(k.ID), clip(k.Status))
	}
	for _, at := range []time.Time{k.CreatedAt, k.StartedAt, k.FinishedAt} {
		if _, err := at.MarshalJSON(); err != nil {
			return fmt.Errorf("the task %s has a time out of range", clip(k.ID))
		}
	}
	return checkNamed("task ID", k.ID)
}

// suits reports whether g may take the task.
func (k *taskRecord) suits(g *agentRecord) bool {
	return (k.Agent == g.Name || k.Agent == "" && g.hasSkill(k.Skill)) && (k.Command == "" || k.Command == g.Command)
}

// task returns the task with that ID, or nil. This is where a pending task comes
// to fail with one that it waits for, so that finishing a task need not search the queue.
func (t *team) task(id string) *taskRecord {
	if k, ok := t.seen[id]; ok || !isName(id) {
		return k
	}
	k := t.read(id)
	if t.seen[id] = k; k != nil {
		t.checkAfter(k)
	}
	return k
}

func (t *team) checkAfter(k *taskRecord) {
	for _, id := range k.After {
		if k.Status != taskPending {
			return
		}
		if before := t.task(id); before == nil {
			t.finish(k, ending{status: taskFailed, problem: "it comes after the task " + clip(id) + ", which is gone"})
		} else if before.finished() && before.Status != taskCompleted {
			t.finish(k, ending{status: taskFailed, problem: fmt.Sprintf("it comes after the task %s, which ended as %s", id, before.Status)})
		}
	}
}

// tasks is task for IDs that a caller gave.
func (t *team) tasks(ids ...string) (tasks []*taskRecord, err error) {
	for _, id := range ids {
		k := t.task(id)
		if k == nil {
			return nil, fmt.Errorf("the task %s was not found in the team %s; list-tasks shows its tasks", clip(id), t.name)
		}
		tasks = append(tasks, k)
	}
	return tasks, nil
}

// inStage returns the task if it is in that stage, and clears up what a crash left there if not.
func (t *team) inStage(id, stage string) *taskRecord {
	k := t.task(id)
	if k != nil && k.Status != stage {
		t.put(k)
		return nil
	}
	return k
}

// inProgress returns the tasks that agents are working on.
func (t *team) inProgress() (tasks []*taskRecord) {
	for _, id := range t.ids(taskProcessing) {
		if k := t.inStage(id, taskProcessing); k != nil {
			tasks = append(tasks, k)
		}
	}
	return tasks
}

// current returns the task that an agent is working on, or nil.
func (t *team) current(name string) *taskRecord {
	for _, k := range t.inProgress() {
		if k.Agent == name {
			return k
		}
	}
	return nil
}

// queue returns the pending tasks, oldest first. They are copies without their
// prompts, which a store keeps so that a runner reads each file once.
func (t *team) queue() (tasks []*taskRecord) {
	queued := map[string]*taskRecord{}
	for _, id := range t.ids(taskPending) {
		k := t.queued[id]
		if k == nil || t.seen[id] != nil || k.After != nil && !slices.ContainsFunc(k.After, func(id string) bool { return queued[id] != nil }) {
			if k = t.inStage(id, taskPending); k == nil {
				continue
			}
			brief := *k
			brief.Prompt, k = "", &brief
		}
		queued[id], tasks = k, append(tasks, k)
	}
	t.queued = queued
	return tasks
}

// next returns the task that an idle agent is to take, or nil.
func (t *team) next(g *agentRecord) *taskRecord {
	tasks := slices.DeleteFunc(t.queue(), func(k *taskRecord) bool { return !k.suits(g) })
	slices.SortStableFunc(tasks, func(a, b *taskRecord) int { return cmp.Compare(b.Priority, a.Priority) })
	unmet := func(id string) bool {
		return t.queued[id] != nil || t.task(id) == nil || t.task(id).Status != taskCompleted
	}
	for _, k := range tasks {
		if slices.ContainsFunc(k.After, unmet) {
			continue
		}
		if k := t.inStage(k.ID, taskPending); k != nil && k.suits(g) {
			return k
		}
	}
	return nil
}

func stamp() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

// enqueue gives a task its ID, which is its time of creation: IDs sort by age,
// need no counter, and stay distinct when teams are merged.
func (t *team) enqueue(k *taskRecord) {
	k.Status, k.CreatedAt = taskPending, stamp()
	for k.ID == "" || t.task(k.ID) != nil {
		t.lastID = max(t.lastID+1, k.CreatedAt.UnixMicro())
		k.ID = strconv.FormatInt(t.lastID, 36)
	}
	t.put(k)
	t.checkAfter(k)
}

var errOtherCommand = errors.New("only a supervisor can give tasks to an agent that was started with another command; ask one, or the user")

// canTask reports whether g is another agent, to which the caller may give tasks.
func (t *team) canTask(g *agentRecord) bool {
	sender := t.member(t.self)
	return sender == nil || sender != g && (sender.Supervisor || sender.Command == g.Command)
}

func checkTopic(topic string) error {
	if len(topic) > 200 {
		return usagef("topic is over the limit of 200 bytes")
	}
	return nil
}

// add queues a task from the caller.
func (t *team) add(k *taskRecord) (err error) {
	if strings.TrimSpace(k.Prompt) == "" {
		return usagef("the prompt must not be blank")
	}
	_, err = t.tasks(k.After...)
	if err := cmp.Or(err, checkTopic(k.Topic)); err != nil {
		return err
	}
	var to, sender *agentRecord
	if k.Agent != "" {
		if to, err = t.agent(k.Agent); err != nil {
			return err
		}
		if !to.hasSkill(k.Skill) {
			return fmt.Errorf("the agent %s lacks the skill %s; give agent or skill, not both", to.Name, clip(k.Skill))
		}
	}
	if k.From = cmp.Or(t.self, fromOutside); t.self == "" {
		t.enqueue(k)
		return nil
	}
	if sender, err = t.agent(t.self); err != nil {
		return err
	}
	if !sender.Supervisor { // or it could have its work done with permissions that it lacks
		k.Command = sender.Command
		skilled := func(g *agentRecord) bool { return g.hasSkill(k.Skill) }
		if to != nil && !k.suits(to) || to == nil && len(t.liveAgents(skilled)) > 0 && len(t.liveAgents(k.suits)) == 0 {
			return errOtherCommand
		}
	}
	root := sender.Root
	if cause := t.current(sender.Name); cause != nil {
		root = cause.root()
	}
	if err := t.charge(root, k); err != nil {
		return err
	}
	if t.enqueue(k); k.Root == "" { // a person prompted it in its pane, so the first task stands for that prompt
		k.Begotten, sender.Root, t.agentsChanged = 1, k.ID, true
	}
	return nil
}

// give queues a copy of k for each agent named, and returns their IDs.
func (t *team) give(k task, names ...string) (ids []string, err error) {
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
	return ids, nil
}

// charge counts k against the outside task that led to it.
func (t *team) charge(rootID string, k *taskRecord) error {
	root := t.task(rootID)
	if root == nil {
		return nil
	}
	if root.Begotten >= maxBegotten {
		return fmt.Errorf("one outside task begets at most %d, which is the limit, so nothing was queued; finish with what you have", maxBegotten)
	}
	root.Begotten++
	k.Root = root.ID
	t.put(root)
	return nil
}

func (t *team) finish(k *taskRecord, e ending) {
	k.Status, k.Response, k.Error, k.FinishedAt = e.status, e.response, e.problem, stamp()
	t.put(k)
}

// cancel ends a task that is unfinished. If it is running, its runner will interrupt it.
func (t *team) cancel(k *taskRecord, why string) {
	if k == nil || k.finished() {
		return
	}
	if g := t.member(k.Agent); k.Status == taskProcessing && g != nil && g.live() {
		t.setCondition(g, condition{Status: agentBusy})
	}
	t.finish(k, ending{status: taskCancelled, problem: why})
}
