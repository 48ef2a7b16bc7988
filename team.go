package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const (
	agentStarting = "starting"
	agentIdle     = "idle"
	agentBusy     = "busy"
	agentBlocked  = "blocked"
	agentDead     = "dead"
)

// Turns cost money, so agents cannot multiply themselves or their work without end.
const (
	maxAgents      = 64
	maxLevel       = 3
	maxDescendants = 50
)

const (
	fromOutside = "user"     // the sender of a task that no agent sent
	fromUs      = "tmux-mcp" // and of a notice to a supervisor
	whenKilled  = "killed by kill-agent"

	// agentEnv tells a tmux-mcp that an agent starts by itself which agent that is.
	agentEnv = "TMUX_MCP_AGENT"
)

// An agent is what a reply says of one.
type agent struct {
	Name     string            `json:"name"`
	Team     string            `json:"team"`
	Role     string            `json:"role"`
	Metadata map[string]string `json:"metadata"`
	Status   string            `json:"status"`
	Detail   string            `json:"detail"`
	PaneID   string            `json:"paneId"` // empty if its pane is not on this tmux server
	Topics   []string          `json:"topics"`
	Pending  int               `json:"pending"`

	Kind      string         `json:"kind"`
	Directory string         `json:"directory"`
	Since     time.Time      `json:"since,omitzero"` // when it came to have this status
	Tokens    tokens         `json:"tokens"`
	Branch    string         `json:"branch,omitzero"`
	Added     int            `json:"added,omitzero"` // lines, since its branch left its base
	Removed   int            `json:"removed,omitzero"`
	Unread    bool           `json:"unread,omitzero"`
	Question  *agentQuestion `json:"question,omitzero"`

	// These are for the TUI, which shows more than a reply has room for.
	Killed     bool   `json:"-"`
	LastPrompt string `json:"-"` // the start of its current or latest task
	LastStatus string `json:"-"` // and that task's status
}

// An agentSpec is what starts an agent again as it was.
type agentSpec struct {
	Name         string            `json:"name"`
	Role         string            `json:"role,omitzero"`
	Instructions string            `json:"instructions,omitzero"`
	Metadata     map[string]string `json:"metadata,omitempty"`
	Window       string            `json:"window,omitzero"`
	Directory    string            `json:"directory"`
	Kind         string            `json:"kind,omitzero"`
	Command      string            `json:"command"`
	Ready        string            `json:"ready,omitzero"`
	Supervisor   bool              `json:"supervisor,omitzero"`
	Topics       []string          `json:"topics,omitempty"`
	Level        int               `json:"level,omitzero"` // how many agents stand between it and a person
	Conversation conversationRef   `json:"conversation,omitzero"`
}

// A conversationRef is what a program needs to carry on where it was.
type conversationRef struct {
	ID         string `json:"id"`
	Transcript string `json:"transcript"`
	Directory  string `json:"directory,omitzero"` // where it works, if the program has moved
	Launched   bool   `json:"launched,omitzero"`  // the command has run once
}

// An agentRecord is an agent in team.json.
type agentRecord struct {
	agentSpec
	condition
	agentTurn
	Since      time.Time `json:"since,omitzero"`       // when its status, or its task, last changed
	Killed     bool      `json:"killed,omitzero"`      // it is dead because someone wanted that
	Run        string    `json:"run"`                  // random, and new at each start
	Socket     string    `json:"socket,omitzero"`      // the tmux flags that it was started with
	WaitingFor []string  `json:"waitingFor,omitempty"` // tasks
	Root       string    `json:"root,omitzero"`        // what it begets outside any task counts against this one
}

// A condition is an agent's status. Having a task in progress is not recorded
// here, which saves two writes a turn.
type condition struct {
	Status string `json:"status"`
	Detail string `json:"detail,omitzero"`
}

// upgrade fills in what a record from before agents had kinds leaves unsaid.
func (g *agentRecord) upgrade() {
	if g.Kind == "" {
		g.Kind = g.kindFromCommand()
		g.Killed = g.Status == agentDead && g.Detail == whenKilled
	}
}

func (g *agentSpec) kindFromCommand() string {
	if g.isClaude() {
		return "claude"
	}
	return "other"
}

func (g *agentRecord) live() bool { return g.Status != agentDead }

func (g *agentSpec) hasSkill(skill string) bool {
	return skill == "" || g.Role == skill || slices.Contains(slices.Collect(maps.Values(g.Metadata)), skill)
}

// isName reports whether text is safe as the name of a file and of a tmux session.
func isName(text string) bool {
	return text != "" && len(text) <= 64 && text[0] != '-' && !strings.ContainsFunc(text, notInName)
}

func notInName(r rune) bool {
	return !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) && r != '-' && r != '_'
}

func checkNamed(what, name string) error {
	if !isName(name) {
		return usagef("%s is not a valid %s: use up to 64 letters, digits, _ and -, with no - first", quoted(name), what)
	}
	return nil
}

func (g *agentSpec) check() error {
	switch {
	case g.Name == fromOutside || g.Name == fromUs:
		return usagef("the agent name %s is reserved for the from of tasks; choose another", quoted(g.Name))
	case strings.TrimSpace(g.Command) == "" || g.Directory == "":
		return usagef("the agent %s needs a command and a directory", quoted(g.Name))
	case strings.Contains(g.Command+g.Directory+g.Window, "\x00"):
		return usagef("the agent %s has a NUL character in its command, directory or window", quoted(g.Name))
	case len(g.Command) > 100_000:
		return usagef("command is over the limit of 100,000 bytes")
	case g.Level < 0 || g.Level >= maxLevel:
		return fmt.Errorf("agents that create agents stop at %d levels, which is the limit; give the work to an existing agent", maxLevel)
	}
	return cmp.Or(checkNamed("agent name", g.Name), checkTmuxName(g.Window))
}

func checkAgents(agents []*agentRecord) error {
	names := map[string]bool{}
	for _, g := range agents {
		if g == nil {
			return errors.New("an agent is null")
		}
		if err := g.check(); err != nil {
			return err
		}
		known := slices.Contains([]string{agentStarting, agentIdle, agentBusy, agentBlocked, agentDead}, g.Status)
		if !known || g.Run != "" && !isName(g.Run) || names[g.Name] {
			return fmt.Errorf("the agent %s comes twice, or has an unknown status or run", g.Name)
		}
		names[g.Name] = true
	}
	return nil
}

// member returns the agent with that name, or nil.
func (t *team) member(name string) *agentRecord {
	if at := slices.IndexFunc(t.agents, func(g *agentRecord) bool { return g.Name == name }); at >= 0 {
		return t.agents[at]
	}
	return nil
}

// agent is member for a name that a caller gave.
func (t *team) agent(name string) (*agentRecord, error) {
	if g := t.member(name); g != nil {
		return g, nil
	}
	if len(t.agents) == 0 {
		return nil, fmt.Errorf("the agent %s was not found: the team %s has none; create-agent makes one, and list-agents shows other teams", quoted(name), t.name)
	}
	return nil, fmt.Errorf("the agent %s was not found; the team %s has %s", quoted(name), t.name, someOf(namesOf(t.agents)))
}

func namesOf(agents []*agentRecord) (names []string) {
	for _, g := range agents {
		names = append(names, g.Name)
	}
	return names
}

// liveAgents returns those that are alive and pass a test.
func (t *team) liveAgents(ok func(*agentRecord) bool) []*agentRecord {
	return slices.DeleteFunc(slices.Clone(t.agents), func(g *agentRecord) bool { return !g.live() || !ok(g) })
}

func everyAgent(*agentRecord) bool { return true }

// enrol adds an agent that is about to start, in place of a dead one of that name.
func (t *team) enrol(spec agentSpec, socket string) (*agentRecord, error) {
	if creator := t.member(t.self); creator != nil {
		spec.Level = max(spec.Level, creator.Level+1)
	}
	g := t.member(spec.Name)
	switch err := spec.check(); {
	case err != nil:
		return nil, err
	case g != nil && g.live():
		return nil, fmt.Errorf("the agent %s already exists in the team %s; use it, choose another name, or kill-agent it first", g.Name, t.name)
	case len(t.liveAgents(everyAgent)) >= maxAgents:
		return nil, fmt.Errorf("the team %s would have over %d agents, which is the limit; kill-agent one first", t.name, maxAgents)
	case g == nil:
		g = new(agentRecord)
		t.agents = append(t.agents, g)
	}
	*g = agentRecord{agentSpec: spec, condition: condition{Status: agentStarting}, agentTurn: agentTurn{Tokens: g.Tokens},
		Since: stamp(), Run: randomID(16), Socket: socket}
	t.agentsChanged = true
	return g, nil
}

// setCondition records a live agent's status.
func (t *team) setCondition(g *agentRecord, now condition) {
	if g.condition == now {
		return
	}
	if now.Status == agentBlocked && g.Status != agentBlocked {
		t.tellSupervisors(g, t.current(g.Name), "is blocked, and needs a person in its pane: "+now.Detail)
	}
	if now.Status != g.Status {
		g.Since = stamp()
	}
	g.condition, t.agentsChanged = now, true
}

// markDead records an agent's death, which fails the task that it was running.
func (t *team) markDead(g *agentRecord, why string) {
	g.condition, g.WaitingFor, t.agentsChanged = condition{agentDead, why}, nil, true
	g.agentTurn, g.Since = agentTurn{Tokens: g.Tokens}, stamp()
	k := t.current(g.Name)
	if k != nil {
		t.finish(k, ending{status: taskFailed, problem: "its agent died: " + why})
	}
	t.tellSupervisors(g, k, "died, and is dead until load-state restarts it: "+why)
	t.endedRuns = append(t.endedRuns, g.Run)
}

// dismiss kills an agent, which its runner will see, or takes one that has been killed off the team.
func (t *team) dismiss(g *agentRecord) {
	for _, k := range append(t.inProgress(), t.queue()...) {
		if k.Agent == g.Name {
			t.cancel(t.task(k.ID), "its agent was killed")
		}
	}
	wasKilled := g.Killed
	g.Killed, t.agentsChanged = true, true
	switch {
	case g.live():
		t.markDead(g, whenKilled)
	case wasKilled:
		t.agents = slices.DeleteFunc(t.agents, func(other *agentRecord) bool { return other == g })
	default:
		g.Detail = whenKilled
	}
}

// noticeDeaths buries the agents whose runners could not say that they were ending.
func (t *team) noticeDeaths() {
	gone := t.liveAgents(func(g *agentRecord) bool { return !t.running(g.Run) })
	for _, g := range gone {
		g.Status = agentDead // so that none is told of another
	}
	for _, g := range gone {
		t.markDead(g, "its runner is gone: it was killed, or tmux or the machine went down")
	}
}

// tellSupervisors queues a notice of what has happened to g, in the course of a task if any.
func (t *team) tellSupervisors(g *agentRecord, during *taskRecord, what string) {
	text := "The agent " + g.Name + " " + clipTo(what, 1500)
	if during != nil {
		text += "\nThat concerns the task " + during.ID + "."
	}
	for _, s := range t.liveAgents(func(s *agentRecord) bool {
		return s.Supervisor && s != g && !t.silent && !g.Killed
	}) {
		notice := &taskRecord{task: task{Agent: s.Name, From: fromUs, Prompt: text}}
		if during != nil && !g.live() { // a death cannot repeat by itself, so no cap holds it back
			notice.Root = during.root()
		}
		if during == nil || t.charge(during.root(), notice) == nil || !g.live() {
			t.enqueue(notice)
		}
	}
}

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

func (k *task) addNote(note string) { k.Note = strings.TrimPrefix(k.Note+"; "+note, "; ") }

// A taskRecord is a task as it is stored.
type taskRecord struct {
	task
	taskTurn
	Skill       string   `json:"skill,omitzero"`
	Command     string   `json:"command,omitzero"` // only an agent started with this may take it
	After       []string `json:"after,omitempty"`
	Root        string   `json:"root,omitzero"`     // the outside task that led to it
	Descendants int      `json:"begotten,omitzero"` // how many have it as their root
}

// An ending is how a task finished.
type ending struct{ status, response, problem string }

func (k *task) finished() bool { return k.Status != taskPending && k.Status != taskProcessing }

func (k *taskRecord) root() string { return cmp.Or(k.Root, k.ID) }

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
			t.finish(k, ending{status: taskFailed, problem: "it comes after the task " + quoted(id) + ", which is gone"})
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

// begin records that an agent has taken a task.
func (t *team) begin(k *taskRecord, g *agentRecord) {
	k.Status, k.Agent, k.StartedAt = taskProcessing, g.Name, stamp()
	t.put(k)
}

// earlier returns the tasks that k comes after, for its prompt. The Note of each
// says where its work is, if that is on a branch.
func (t *team) earlier(k *taskRecord) (tasks []task) {
	for _, id := range k.After {
		tasks = append(tasks, t.task(id).task)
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
			return fmt.Errorf("the agent %s lacks the skill %s; give agent or skill, not both", to.Name, quoted(k.Skill))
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
		k.Descendants, sender.Root, t.agentsChanged = 1, k.ID, true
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
	if root.Descendants >= maxDescendants {
		return fmt.Errorf("one outside task begets at most %d, which is the limit, so nothing was queued; finish with what you have", maxDescendants)
	}
	root.Descendants++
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

// A blocked agent ends a wait, but not in its first moment, since the person may
// just have answered, and not before the other tasks have had a little longer.
const (
	answerGrace  = 700 * time.Millisecond
	blockedGrace = 3 * time.Second
)

// watch looks at the team at each change, until look is done or limit has passed.
func (s *store) watch(ctx context.Context, limit time.Duration, look func(*team) (done bool, err error)) (done bool, err error) {
	w := newWatcher(s.path("lock"))
	defer w.close()
	return w.poll(ctx, limit, func() (done bool, err error) {
		err = s.view(ctx, func(t *team) (err error) {
			done, err = look(t)
			return err
		})
		return done, err
	})
}

// awaitTasks has begin choose or add some tasks, through s.view or s.update, and
// waits until each is finished or cannot go on without a person, or for limit.
func (s *store) awaitTasks(ctx context.Context, limit time.Duration, by access, begin func(*team) ([]string, error)) (shown []task, timedOut bool, err error) {
	var ids []string
	err = by(ctx, func(t *team) (err error) {
		if ids, err = begin(t); err != nil {
			return err
		}
		return t.beginWait(ids)
	})
	if err != nil {
		return nil, false, err
	}
	if s.self != "" {
		defer s.view(context.Background(), func(t *team) error { t.endWait(ids); return nil })
	}

	shown = make([]task, len(ids))
	began, unblocked := time.Now(), time.Now()
	done, err := s.watch(ctx, limit, func(t *team) (bool, error) {
		moving, blocked := false, false
		stuck := map[string]*agentRecord{}
		// With nobody blocked, one task that can move is enough to know, and a long wait stays cheap.
		allWell := !slices.ContainsFunc(t.agents, func(g *agentRecord) bool { return g.Status == agentBlocked })
		for i, id := range ids {
			if shown[i].ID != "" && shown[i].finished() {
				continue
			}
			tasks, err := t.tasks(id)
			if err != nil {
				return false, err
			}
			shown[i] = tasks[0].task
			g := t.obstacle(tasks[0], stuck)
			blocked = blocked || g != nil && g.live()
			if moving = moving || g == nil && !tasks[0].finished(); moving && allWell {
				break
			}
		}
		if !blocked {
			unblocked = time.Now()
			return !moving, nil
		}
		return !moving && time.Since(began) > answerGrace || time.Since(unblocked) > blockedGrace, nil
	})
	if err == nil && slices.ContainsFunc(shown, func(k task) bool { return k.Status != taskCompleted }) {
		err = s.view(ctx, func(t *team) error {
			tasks, err := t.tasks(ids...)
			shown = t.explain(tasks...)
			return err
		})
	}
	return shown, !done, err
}

// obstacle returns the blocked or dead agent that holds a task up, if any. known
// holds the answers so far.
func (t *team) obstacle(k *taskRecord, known map[string]*agentRecord) (g *agentRecord) {
	if k == nil || k.finished() {
		return nil
	}
	if g, ok := known[k.ID]; ok {
		return g
	}
	known[k.ID] = nil
	defer func() { known[k.ID] = g }()
	for _, id := range k.After {
		if g := t.obstacle(t.task(id), known); g != nil {
			return g
		}
	}
	for _, able := range t.agents {
		if !k.suits(able) {
			continue
		}
		if able.live() && able.Status != agentBlocked {
			return nil
		}
		if g == nil || able.live() {
			g = able
		}
	}
	return g
}

// explain returns tasks for a reply, with a note on each that is held up.
func (t *team) explain(records ...*taskRecord) []task {
	tasks, known := []task{}, map[string]*agentRecord{}
	for _, k := range records {
		shown := k.task
		switch g := t.obstacle(k, known); {
		case g != nil && g.live():
			shown.Note = fmt.Sprintf("the agent %s is blocked until the user answers in its pane: %s", g.Name, clipTo(g.Detail, 300))
		case g != nil:
			shown.Note = fmt.Sprintf("the agent %s is dead until load-state restarts it: %s", g.Name, clipTo(g.Detail, 300))
		case !k.finished() && !slices.ContainsFunc(t.agents, k.suits):
			shown.Note = "no agent can take it yet; create-agent makes one"
		}
		tasks = append(tasks, shown)
	}
	return tasks
}

// beginWait records what an agent waits for, so that the wait that would close a circle is refused.
func (t *team) beginWait(ids []string) error {
	g := t.member(t.self)
	if g == nil || len(ids) == 0 {
		return nil
	}
	known := map[string]bool{}
	for _, id := range ids {
		if t.needsCaller(t.task(id), true, known) {
			return fmt.Errorf("that would be a circular wait: the task could not finish before your own turn, %s, has ended; use add-task, and do not wait", g.Name)
		}
	}
	g.WaitingFor, t.agentsChanged = append(g.WaitingFor, ids...), true
	return nil
}

func (t *team) endWait(ids []string) {
	g := t.member(t.self)
	for i := 0; g != nil && i < len(ids); i++ {
		if at := slices.Index(g.WaitingFor, ids[i]); at >= 0 {
			g.WaitingFor, t.agentsChanged = slices.Delete(g.WaitingFor, at, at+1), true
		}
	}
}

// needsCaller reports whether a task cannot finish while the calling agent waits:
// only the caller can do it or one that it comes after, or, if throughWaits, only
// agents that wait for such a task.
func (t *team) needsCaller(k *taskRecord, throughWaits bool, known map[string]bool) (needs bool) {
	if k == nil || k.finished() || t.self == "" {
		return false
	}
	if needs, ok := known[k.ID]; ok {
		return needs
	}
	known[k.ID] = false
	anyNeeds := func(ids []string) bool {
		return slices.ContainsFunc(ids, func(id string) bool { return t.needsCaller(t.task(id), throughWaits, known) })
	}
	free := func(g *agentRecord) bool { return g.Name != t.self && !(throughWaits && anyNeeds(g.WaitingFor)) }
	able := t.liveAgents(k.suits)
	known[k.ID] = anyNeeds(k.After) || len(able) > 0 && !slices.ContainsFunc(able, free)
	return known[k.ID]
}
