package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// This file has a team's tasks: how one is queued and who may queue it, which an
// agent takes next, how it finishes, and how a failed one is tried again.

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
	Tokens     tokens    `json:"tokens"`
	Note       string    `json:"note,omitzero"` // what holds it up, or what the reply left out
}

func (k *task) addNote(note string) { k.Note = joinNotes(k.Note, note) }

// joinNotes makes one note of two, either of which may be empty.
func joinNotes(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + "; " + second
}

func (k *task) finished() bool { return k.Status != taskPending && k.Status != taskProcessing }

// A taskBrief is as much of a task as a row of a list can show.
type taskBrief struct {
	Prompt string `json:"prompt"`
	Status string `json:"status"`
}

func (k *task) brief() taskBrief { return taskBrief{clipTo(k.Prompt, 200), k.Status} }

// A taskRecord is a task as it is stored.
type taskRecord struct {
	task
	taskTurn
	Skill       string   `json:"skill,omitzero"`
	Unaddressed bool     `json:"unaddressed,omitzero"` // it named no agent, so Agent is the one that took it
	First       bool     `json:"first,omitzero"`       // it came with its agent, and goes before any other
	Kind        string   `json:"kind,omitzero"`
	Command     string   `json:"command,omitzero"` // with Kind, the permissions that an agent must have to take it
	After       []string `json:"after,omitempty"`
	RetriedAs   string   `json:"retriedAs,omitzero"`
	Root        string   `json:"root,omitzero"`     // the outside task that led to it
	Descendants int      `json:"begotten,omitzero"` // how many have it as their root
}

// An ending is how a task finished.
type ending struct{ status, response, problem string }

func (k *taskRecord) root() string { return cmp.Or(k.Root, k.ID) }

// rank orders an agent's queue, highest first.
func (k *taskRecord) rank() int {
	if k.First {
		return math.MaxInt
	}
	return k.Priority
}

func (k *taskRecord) check() error {
	if !slices.Contains([]string{taskPending, taskProcessing, taskCompleted, taskFailed, taskCancelled}, k.Status) {
		return fmt.Errorf("the task %s has the unknown status %s", quoted(k.ID), quoted(k.Status))
	}
	for _, at := range []time.Time{k.CreatedAt, k.StartedAt, k.FinishedAt} {
		if _, err := at.MarshalJSON(); err != nil {
			return fmt.Errorf("the task %s has a time out of range", quoted(k.ID))
		}
	}
	return checkNamed("task ID", k.ID)
}

// suits reports whether g may take the task.
func (k *taskRecord) suits(g *agentRecord) bool {
	addressed := k.Agent == g.Name || k.Agent == "" && g.hasSkill(k.Skill)
	return addressed && (k.Command == "" || g.hasPermissionsOf(k.Kind, k.Command))
}

// hasPermissionsOf reports whether the agent can do just what one started with
// command can. A task from before agents had kinds gives no kind.
func (g *agentSpec) hasPermissionsOf(kind, command string) bool {
	if kind != "" && kind != g.Kind {
		return false
	}
	return command == g.Command || permissionsOf(g.Kind, command) == permissionsOf(g.Kind, g.Command)
}

// task returns the task with that ID, or nil. This is where a pending task comes
// to fail with one that it waits for, so that finishing a task need not search the queue.
func (t *team) task(id string) *taskRecord {
	if k, ok := t.seen[id]; ok || !isName(id) {
		return k
	}
	k := t.read(id)
	t.seen[id] = k
	if k != nil {
		t.checkAfter(k)
	}
	return k
}

// checkAfter fails a pending task that comes after one which can no longer complete.
func (t *team) checkAfter(k *taskRecord) {
	for _, id := range k.After {
		if k.Status != taskPending {
			return
		}
		if before := t.task(id); before == nil {
			t.finish(k, ending{status: taskFailed, problem: "it comes after the task " + quoted(id) + ", which is gone"})
		} else if before.finished() && before.Status != taskCompleted {
			t.finish(k, ending{status: taskFailed, problem: fmt.Sprintf("it comes after the task %s, which ended as %s", id, before.Status)})
		}
	}
}

// canSee reports whether the caller may know of a task. What a person types in
// one agent's pane is not for the others.
func (t *team) canSee(k *taskRecord) bool {
	return k != nil && (!k.InPane || t.self == "" || t.self == k.Agent)
}

// tasks is task for IDs that a caller gave.
func (t *team) tasks(ids ...string) (tasks []*taskRecord, err error) {
	for _, id := range ids {
		k := t.task(id)
		if !t.canSee(k) {
			return nil, fmt.Errorf("the task %s was not found in the team %s; list-tasks shows its tasks", quoted(id), t.name)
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
	t.forgetEdited()
	queued := map[string]*taskRecord{}
	isQueued := func(id string) bool { return queued[id] != nil }
	for _, id := range t.ids(taskPending) {
		k := t.queued[id]
		outOfDate := k == nil || t.seen[id] != nil
		// Once none of those that it waits for is pending, one may have failed it.
		if outOfDate || k.After != nil && !slices.ContainsFunc(k.After, isQueued) {
			if k = t.inStage(id, taskPending); k == nil {
				continue
			}
			brief := *k
			brief.Prompt = ""
			k = &brief
		}
		queued[id] = k
		tasks = append(tasks, k)
	}
	t.queued = queued
	return tasks
}

// next returns the task that an idle agent is to take, or nil.
func (t *team) next(g *agentRecord) *taskRecord {
	tasks := slices.DeleteFunc(t.queue(), func(k *taskRecord) bool { return !k.suits(g) })
	if g.Checkout != nil && t.running(pauseOf(g.Run)) {
		return nil
	}
	slices.SortStableFunc(tasks, func(a, b *taskRecord) int { return cmp.Compare(b.rank(), a.rank()) })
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

// begin records that an agent has taken a task.
func (t *team) begin(k *taskRecord, g *agentRecord) {
	k.Unaddressed = k.Agent == ""
	k.Status, k.Agent, k.StartedAt = taskProcessing, g.Name, stamp()
	t.put(k)
}

// earlier returns the tasks that k comes after, for its prompt, so they count as
// read. The Note of each says where its work is, if that is in a worktree.
func (t *team) earlier(k *taskRecord) (tasks []task) {
	for _, id := range k.After {
		before := t.task(id).task
		if g := t.member(before.Agent); g != nil && g.Checkout != nil {
			before.Note = fmt.Sprintf("the work of %s is on the branch %s, in the worktree %s, where some may be uncommitted; diff-agent shows all of it",
				g.Name, g.Checkout.Branch, g.Checkout.Path)
		}
		t.markRead(before)
		tasks = append(tasks, before)
	}
	return tasks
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

var errOtherCommand = errors.New("only a supervisor can give tasks to an agent of another kind or command; ask one, or the user")

// canTask reports whether g is another agent, to which the caller may give tasks.
func (t *team) canTask(g *agentRecord) bool {
	sender := t.member(t.self)
	if sender == nil {
		return true
	}
	return sender != g && (sender.Supervisor || g.hasPermissionsOf(sender.Kind, sender.Command))
}

func checkTopic(topic string) error {
	if len(topic) > 200 {
		return usagef("topic is over the limit of 200 bytes")
	}
	return nil
}

// add queues a task from the caller.
func (t *team) add(k *taskRecord) error {
	if err := t.checkNew(k); err != nil {
		return err
	}
	if err := t.limitToSender(k); err != nil {
		return err
	}
	return t.addFromCaller(k)
}

// addFirst queues the prompt that an agent is created with. If a dead one of that
// name never got as far as its own, the new prompt takes that one's place.
func (t *team) addFirst(g *agentRecord, prompt string) error {
	first := &taskRecord{task: task{Agent: g.Name, Prompt: prompt}, First: true}
	old := t.unsentFirst(g.Name)
	if old == nil {
		return t.add(first)
	}
	if err := t.checkNew(first); err != nil {
		return err
	}
	old.Prompt = prompt
	t.put(old)
	return t.limitToSender(old)
}

// unsentFirst returns the prompt that an agent was created with, if that is still in the queue.
func (t *team) unsentFirst(agent string) *taskRecord {
	for _, k := range t.queue() {
		if k.First && k.Agent == agent {
			return t.task(k.ID)
		}
	}
	return nil
}

func (t *team) checkNew(k *taskRecord) error {
	if strings.TrimSpace(k.Prompt) == "" {
		return usagef("the prompt must not be blank")
	}
	if err := checkTopic(k.Topic); err != nil {
		return err
	}
	if _, err := t.tasks(k.After...); err != nil || k.Agent == "" {
		return err
	}
	to, err := t.agent(k.Agent)
	if err == nil && !to.hasSkill(k.Skill) {
		err = fmt.Errorf("the agent %s lacks the skill %s; give agent or skill, not both", to.Name, quoted(k.Skill))
	}
	return err
}

// limitToSender keeps an agent from having its work done with permissions that it lacks.
func (t *team) limitToSender(k *taskRecord) error {
	sender := t.member(t.self)
	if sender == nil || sender.Supervisor {
		return nil
	}
	k.Kind, k.Command = sender.Kind, sender.Command
	if k.Agent != "" {
		if !k.suits(t.member(k.Agent)) {
			return errOtherCommand
		}
		return nil
	}
	skilled := t.liveAgents(func(g *agentRecord) bool { return g.hasSkill(k.Skill) })
	if len(skilled) > 0 && !slices.ContainsFunc(skilled, k.suits) {
		return errOtherCommand
	}
	return nil
}

// addFromCaller queues a task that has been checked. One from an agent counts
// against the outside task that the agent is working for.
func (t *team) addFromCaller(k *taskRecord) error {
	k.From = cmp.Or(t.self, fromOutside)
	if t.self == "" {
		t.enqueue(k)
		return nil
	}
	sender, err := t.agent(t.self)
	if err != nil {
		return err
	}
	root := sender.Root
	if cause := t.current(sender.Name); cause != nil {
		root = cause.root()
	}
	if err := t.charge(root, k); err != nil {
		return err
	}
	t.enqueue(k)
	if k.Root == "" { // no task led to it, so it is the root of whatever else the sender queues
		k.Descendants, sender.Root, t.agentsChanged = 1, k.ID, true
	}
	return nil
}

// charge counts k against the outside task that led to it.
func (t *team) charge(rootID string, k *taskRecord) error {
	root := t.task(rootID)
	if root == nil {
		return nil
	}
	if root.Descendants >= maxDescendants {
		return fmt.Errorf("one outside task leads to at most %d, which is the limit, so nothing was queued; finish with what you have", maxDescendants)
	}
	root.Descendants++
	k.Root = root.ID
	t.put(root)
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
			return nil, fmt.Errorf("the agent %s is dead (%s); %s restarts it", name, clipTo(g.Detail, 300), g.restartedBy())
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

// publish queues a message for a topic's subscribers, and names those that the caller may not reach.
func (t *team) publish(topic, text string) (added []*taskRecord, barred []string, err error) {
	for _, g := range t.agents {
		if !slices.Contains(g.Topics, topic) || g.Name == t.self || g.Killed {
			continue
		}
		k := &taskRecord{task: task{Agent: g.Name, Prompt: text, Topic: topic}}
		if err := t.checkNew(k); err != nil {
			return nil, nil, err
		}
		if !g.subscribedByUser(topic) && t.limitToSender(k) != nil {
			barred = append(barred, g.Name)
			continue
		}
		if err := t.addFromCaller(k); err != nil {
			return nil, nil, err
		}
		added = append(added, k)
	}
	return added, barred, nil
}

// finish ends a task. Whether that is news is decided when the change is saved.
func (t *team) finish(k *taskRecord, e ending) {
	wasRunning := k.Status == taskProcessing
	k.Status, k.Response, k.Error, k.FinishedAt = e.status, e.response, e.problem, stamp()
	t.put(k)
	if !k.InPane {
		t.marks[unreturnedMark(k.ID)] = true
	}
	g := t.member(k.Agent)
	if g == nil || !wasRunning {
		return
	}
	g.Latest, g.Since, t.agentsChanged = k.brief(), k.FinishedAt, true
	if k.Status != taskCancelled {
		t.marks[unreadMark(k.task)] = true
		t.results = append(t.results, k)
	}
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

// retry queues a task like one that failed or was cancelled, and one like each that
// failed behind it. adjust may change the first. The new tasks are returned in order.
func (t *team) retry(id string, adjust func(*taskRecord)) (added []*taskRecord, err error) {
	found, err := t.tasks(id)
	if err != nil {
		return nil, err
	}
	old := found[0]
	// Reading the later tasks fails those that wait for old, and must come before it has a successor.
	behind := t.failedUnstarted(id)
	first, err := t.successorOf(old)
	if err != nil {
		return nil, err
	}
	adjust(first)
	if err := t.replace(old, first); err != nil {
		return nil, err
	}
	added = append(added, first)
	retried := map[string]bool{id: true}
	for _, old := range behind {
		if !slices.ContainsFunc(old.After, func(id string) bool { return retried[id] }) {
			continue
		}
		k, err := t.successorOf(old)
		if err != nil { // it has been retried, or also waits for another that failed
			continue
		}
		if err := t.replace(old, k); err != nil {
			return nil, fmt.Errorf("the task %s, which failed behind it, cannot be queued again: %w", old.ID, err)
		}
		retried[old.ID] = true
		added = append(added, k)
	}
	return added, nil
}

// failedUnstarted returns the tasks newer than id that failed without being delivered.
func (t *team) failedUnstarted(id string) (tasks []*taskRecord) {
	for _, later := range t.ids(taskStages...) {
		if compareIDs(later, id) <= 0 {
			continue
		}
		if k := t.task(later); k != nil && k.Status == taskFailed && k.StartedAt.IsZero() {
			tasks = append(tasks, k)
		}
	}
	return tasks
}

// successorOf returns a task like old that is not queued yet, or why old cannot be retried.
func (t *team) successorOf(old *taskRecord) (*taskRecord, error) {
	switch {
	case old.Status != taskFailed && old.Status != taskCancelled:
		return nil, fmt.Errorf("the task %s is %s, and only a failed or cancelled one can be retried; give prompt to add another", old.ID, old.Status)
	case old.RetriedAs != "":
		return nil, fmt.Errorf("the task %s has already been retried, as %s; wait for that one, or retry it", old.ID, old.RetriedAs)
	case old.InPane:
		return nil, fmt.Errorf("the task %s was typed in its agent's pane, so it cannot be retried; give prompt", old.ID)
	}
	k := &taskRecord{task: task{Agent: old.Agent, Prompt: old.Prompt, Topic: old.Topic, Priority: old.Priority},
		Skill: old.Skill, Kind: old.Kind, Command: old.Command}
	if old.Unaddressed {
		k.Agent = ""
	}
	for _, id := range old.After {
		before := t.latestTry(id)
		if before == nil {
			return nil, fmt.Errorf("the task %s comes after the task %s, which is gone; give prompt to add another", old.ID, quoted(id))
		}
		if before.finished() && before.Status != taskCompleted {
			return nil, fmt.Errorf("the task %s comes after the task %s, which ended as %s; retry that one first", old.ID, before.ID, before.Status)
		}
		k.After = append(k.After, before.ID)
	}
	return k, nil
}

// latestTry returns the task with that ID or, if it has been retried, its last successor.
func (t *team) latestTry(id string) *taskRecord {
	k := t.task(id)
	for k != nil && compareIDs(k.RetriedAs, k.ID) > 0 {
		k = t.task(k.RetriedAs)
	}
	return k
}

// replace queues k in place of old, whose failure has thereby been dealt with.
func (t *team) replace(old, k *taskRecord) error {
	if err := t.add(k); err != nil {
		return err
	}
	old.RetriedAs = k.ID
	t.put(old)
	t.markReturned(old.task)
	return nil
}
