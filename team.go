package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"
)

// This file has a team's agents as the state records them, and the steps of an
// agent's life: it is enrolled, changes its status, dies or is killed, and leaves
// the team. Like all team files it knows nothing of tmux, and its methods run
// with the team's lock held.

const (
	agentStarting = "starting"
	agentIdle     = "idle"
	agentBusy     = "busy"
	agentBlocked  = "blocked"
	agentDead     = "dead"
)

// Turns cost money, so agents cannot multiply themselves or their work without end.
const (
	maxAgents      = 64 // alive in one team
	maxLevel       = 3  // of agents that create agents
	maxDescendants = 50 // tasks that one outside task leads to
)

const (
	fromOutside = "user"     // the sender of a task that no agent sent
	fromUs      = "tmux-mcp" // the sender of a notice to a supervisor
	whenKilled  = "killed by kill-agent"

	// agentEnv tells a tmux-mcp that an agent starts by itself which agent that is.
	agentEnv = "TMUX_MCP_AGENT"
)

// An agent is what a reply says of one.
type agent struct {
	Name      string            `json:"name"`
	Team      string            `json:"team"`
	Role      string            `json:"role"`
	Metadata  map[string]string `json:"metadata"`
	Status    string            `json:"status"`
	Detail    string            `json:"detail"`
	PaneID    string            `json:"paneId"` // empty if its pane is not on this tmux server
	Topics    []string          `json:"topics"`
	Pending   int               `json:"pending"`
	Kind      string            `json:"kind"`
	Directory string            `json:"directory"`
	Since     time.Time         `json:"since,omitzero"` // when it came to have this status
	Tokens    tokens            `json:"tokens"`
	Branch    string            `json:"branch,omitzero"`
	Added     *int              `json:"added,omitzero"` // lines, since its branch left its base; nil if unknown
	Removed   *int              `json:"removed,omitzero"`
	Unread    bool              `json:"unread,omitzero"`
	Question  *agentQuestion    `json:"question,omitzero"`

	// These are for the TUI and the status line, which show more than a reply has room for.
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
	Worktree     bool              `json:"worktree,omitzero"`
	Base         string            `json:"base,omitzero"`
	Setup        string            `json:"setup,omitzero"`
	Topics       []string          `json:"topics,omitempty"`
	OwnTopics    []string          `json:"ownTopics,omitempty"` // those of Topics that the user did not ask for
	Level        int               `json:"level,omitzero"`      // how many agents stand between it and a person
	Conversation conversationRef   `json:"conversation,omitzero"`
	Checkout     *worktree         `json:"checkout,omitzero"` // what Worktree asks for, once it has been made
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
	Since      time.Time `json:"since,omitzero"`       // when its status last changed, or it finished a task
	Latest     taskBrief `json:"latest,omitzero"`      // the task that it finished last
	Killed     bool      `json:"killed,omitzero"`      // it is dead because someone wanted that
	Outdated   bool      `json:"outdated,omitzero"`    // its runner is from before agents had kinds
	Run        string    `json:"run"`                  // random, and new at each start
	Socket     string    `json:"socket,omitzero"`      // the tmux flags that it was started with
	WaitingFor []string  `json:"waitingFor,omitempty"` // tasks
	Root       string    `json:"root,omitzero"`        // what it queues outside any task counts against this one
}

// A condition is an agent's status. One that is idle with a task in progress is
// shown as busy, so taking a task need not rewrite team.json.
type condition struct {
	Status string `json:"status"`
	Detail string `json:"detail,omitzero"`
}

// clone returns a copy that can be changed without changing g.
func (g *agentRecord) clone() *agentRecord {
	c := *g
	c.Metadata = maps.Clone(g.Metadata)
	c.Topics, c.OwnTopics, c.WaitingFor = slices.Clone(g.Topics), slices.Clone(g.OwnTopics), slices.Clone(g.WaitingFor)
	c.Checkout, c.Question, c.Answer = copyOf(g.Checkout), copyOf(g.Question), copyOf(g.Answer)
	return &c
}

func copyOf[T any](p *T) *T {
	if p == nil {
		return nil
	}
	c := *p
	return &c
}

func (g *agentRecord) live() bool { return g.Status != agentDead }

// restartedBy names the tools that bring a dead agent back.
func (g *agentRecord) restartedBy() string {
	if g.Killed {
		return "restart-agent with its name, and not load-state,"
	}
	return "load-state or restart-agent"
}

// skills returns the values by which a task can ask for the agent.
func (g *agentSpec) skills() []string {
	return append(slices.Collect(maps.Values(g.Metadata)), g.Role)
}

func (g *agentSpec) hasSkill(skill string) bool {
	return skill == "" || slices.Contains(g.skills(), skill)
}

// upgrade fills in what a record from before agents had kinds leaves unsaid.
func (g *agentRecord) upgrade() {
	if g.Kind == "" {
		g.agentSpec.upgrade()
		g.Killed = !g.live() && g.Detail == whenKilled
		g.Outdated = g.live()
	}
}

func (g *agentSpec) upgrade() {
	g.Kind = storedKind(g.Command, g.Ready)
	g.OwnTopics = slices.Clone(g.Topics) // who asked for them was not recorded
	g.Conversation.Launched = true
}

// blockOutdated says what has become of the agents that an earlier tmux-mcp
// started. Their runners refuse a file with a field that they do not know, so they
// stop working with the first change that this one saves.
func (t *team) blockOutdated() {
	blocked := condition{agentBlocked, "it was started by an earlier tmux-mcp, which cannot read the team's state any more; restart-agent brings it back"}
	for _, g := range t.agents {
		if g.Outdated && g.live() && g.condition != blocked {
			g.condition, g.Since, t.agentsChanged = blocked, stamp(), true
		}
	}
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
	if err := checkNamed("agent name", g.Name); err != nil {
		return err
	}
	switch {
	case g.Name == fromOutside || g.Name == fromUs:
		return usagef("the agent name %s is reserved for the from of tasks; choose another", quoted(g.Name))
	case strings.TrimSpace(g.Command) == "" || g.Directory == "":
		return usagef("the agent %s needs a command and a directory", quoted(g.Name))
	case strings.Contains(g.Command+g.Directory+g.Window+g.Base+g.Setup, "\x00"):
		return usagef("the agent %s has a NUL character in its command, directory, window, base or setup", quoted(g.Name))
	case len(g.Command) > 100_000 || len(g.Setup) > 100_000:
		return usagef("command or setup is over the limit of 100,000 bytes")
	case len(g.Window) > 1000:
		return usagef("the name in window is over the limit of 1,000 bytes")
	case !g.Worktree && g.Base+g.Setup != "":
		return usagef("base and setup are for an agent with a worktree; give worktree too, or leave them out")
	case g.Level < 0 || g.Level >= maxLevel:
		return fmt.Errorf("agents that create agents stop at %d levels, which is the limit; give the work to an existing agent", maxLevel)
	}
	return g.Checkout.check()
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
		switch {
		case names[g.Name]:
			return fmt.Errorf("the agent %s comes twice", g.Name)
		case !slices.Contains([]string{agentStarting, agentIdle, agentBusy, agentBlocked, agentDead}, g.Status):
			return fmt.Errorf("the agent %s has the unknown status %s", g.Name, quoted(g.Status))
		case g.Run != "" && !isName(g.Run):
			return fmt.Errorf("the agent %s has the malformed run %s", g.Name, quoted(g.Run))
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

// agentToEnd is agent for one that is about to be stopped.
func (t *team) agentToEnd(name string) (*agentRecord, error) {
	if name == t.self {
		return nil, fmt.Errorf("%s is the agent that this client runs in, so it cannot be killed from here", name)
	}
	return t.agent(name)
}

// record returns a copy of an agent's record.
func (s *store) record(ctx context.Context, name string) (record agentRecord, err error) {
	err = s.view(ctx, func(t *team) error {
		g, err := t.agent(name)
		if err == nil {
			record = *g
		}
		return err
	})
	return record, err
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

// describe returns what the state knows of some agents. The rest of a reply comes from tmux and git.
func (t *team) describe(records ...*agentRecord) []agent {
	working := map[string]*taskRecord{}
	for _, k := range t.inProgress() {
		working[k.Agent] = k
	}
	unread := t.unreadAgents()
	agents := []agent{}
	for _, g := range records {
		shown := agent{Name: g.Name, Team: t.name, Role: g.Role, Metadata: g.Metadata, Status: g.Status, Detail: g.Detail,
			Topics: append([]string{}, g.Topics...), Kind: g.Kind, Directory: cmp.Or(g.Conversation.Directory, g.Directory),
			Since: g.Since, Tokens: g.Tokens, Unread: unread[g.Name], Question: g.Question, Killed: g.Killed}
		if g.Metadata == nil {
			shown.Metadata = map[string]string{}
		}
		if g.Checkout != nil {
			shown.Branch = g.Checkout.Branch
		}
		latest := g.Latest
		if k := working[g.Name]; k != nil {
			latest = k.brief()
			if g.Status == agentIdle {
				shown.Status = agentBusy
			}
			if k.StartedAt.After(g.Since) {
				shown.Since = k.StartedAt
			}
		}
		shown.LastPrompt, shown.LastStatus = latest.Prompt, latest.Status
		agents = append(agents, shown)
	}
	return agents
}

// checkRoom says why an agent cannot be enrolled, if it cannot.
func (t *team) checkRoom(spec agentSpec) error {
	spec.Level = t.levelOf(spec)
	if err := spec.check(); err != nil {
		return err
	}
	if g := t.member(spec.Name); g != nil && g.live() {
		return fmt.Errorf("the agent %s already exists in the team %s; use it, choose another name, or kill-agent it first", g.Name, t.name)
	}
	if len(t.liveAgents(everyAgent)) >= maxAgents {
		return fmt.Errorf("the team %s would have over %d agents, which is the limit; kill-agent one first", t.name, maxAgents)
	}
	return nil
}

// levelOf returns the level of an agent that the caller starts.
func (t *team) levelOf(spec agentSpec) int {
	if creator := t.member(t.self); creator != nil {
		return max(spec.Level, creator.Level+1)
	}
	return spec.Level
}

// enrol adds an agent that is about to start, in place of a dead one of that name.
func (t *team) enrol(spec agentSpec, socket string) (*agentRecord, error) {
	if err := t.checkRoom(spec); err != nil {
		return nil, err
	}
	spec.Level = t.levelOf(spec)
	g := t.member(spec.Name)
	if g == nil {
		g = new(agentRecord)
		t.agents = append(t.agents, g)
	}
	*g = agentRecord{agentSpec: spec, condition: condition{Status: agentStarting}, agentTurn: agentTurn{Tokens: g.Tokens},
		Since: stamp(), Latest: g.Latest, Run: randomID(16), Socket: socket}
	t.agentsChanged = true
	return g, nil
}

// setCondition records a live agent's status, and tells of it if the agent has just blocked.
func (t *team) setCondition(g *agentRecord, now condition) {
	was := g.condition
	if was == now {
		return
	}
	log.Printf("agent %s: %s, was %s: %.200q", g.Name, now.Status, was.Status, now.Detail)
	g.condition, t.agentsChanged = now, true
	asksAnew := now.Status == agentBlocked && g.Question != nil
	if now.Status == was.Status && !asksAnew {
		return
	}
	g.Since = stamp()
	if now.Status != agentBlocked {
		return
	}
	k := t.current(g.Name)
	t.tellPerson(g, k, agentBlocked, now.Detail)
	failsToStart := was.Status == agentStarting // so the supervisor should not count on it
	if g.supervisorCanHelp() || failsToStart {
		t.tellSupervisors(g, k, "is blocked: "+now.Detail)
	}
}

// supervisorCanHelp reports whether a supervisor should hear that the agent is blocked.
// A notice costs a turn, which is wasted on what the person did, or alone can answer.
func (g *agentRecord) supervisorCanHelp() bool {
	if g.Kind == kindOther { // its questions are plain prompts, which anyone can type into
		return g.Hold != holdInterrupted
	}
	return g.Hold.passes() || g.Hold == holdLogin // its work can be given to another
}

// endRun records that an agent's program is gone or going, which its runner will
// see. The task that it was running fails, and is returned. Nobody is told.
func (t *team) endRun(g *agentRecord, why string) (failed *taskRecord) {
	log.Printf("agent %s: dead: %.200q", g.Name, why)
	g.condition, g.Since = condition{agentDead, why}, stamp()
	g.agentTurn, g.WaitingFor, g.Outdated = agentTurn{Tokens: g.Tokens}, nil, false
	t.agentsChanged = true
	t.endedRuns = append(t.endedRuns, g.Run)
	if failed = t.current(g.Name); failed != nil {
		t.finish(failed, ending{status: taskFailed, problem: "its agent died: " + why})
	}
	return failed
}

// markDead records a death that nobody asked for.
func (t *team) markDead(g *agentRecord, why string) {
	k := t.endRun(g, why)
	t.tellPerson(g, k, agentDead, why)
	t.tellSupervisors(g, k, "died, and is dead until restart-agent restarts it: "+why)
}

// kill cancels an agent's tasks and ends it. It stays on the team.
func (t *team) kill(g *agentRecord, why string) {
	for _, k := range append(t.inProgress(), t.queue()...) {
		if k.Agent == g.Name {
			t.cancel(t.task(k.ID), "its agent was killed")
		}
	}
	g.Killed, t.agentsChanged = true, true
	if g.live() {
		t.endRun(g, why)
		if t.self != "" { // the person needs no turn spent on what they did themselves
			t.tellSupervisors(g, nil, "was killed by "+t.self)
		}
	}
	g.Detail = why
	t.markAgentRead(g.Name)
}

// remove takes a dead agent off the team. Its history stays.
func (t *team) remove(g *agentRecord) {
	t.agents = slices.DeleteFunc(t.agents, func(other *agentRecord) bool { return other == g })
	t.agentsChanged = true
}

// noticeDeaths records the deaths of agents whose runners could not say that they were ending.
func (t *team) noticeDeaths() {
	gone := t.liveAgents(func(g *agentRecord) bool { return !t.running(g.Run) })
	for _, g := range gone {
		g.Status = agentDead // so that none of them is told of another
	}
	for _, g := range gone {
		t.markDead(g, "its runner is gone: it was killed, or tmux or the machine went down")
	}
}

// tellSupervisors queues a notice of what has happened to g, in the course of a task if any.
func (t *team) tellSupervisors(g *agentRecord, during *taskRecord, what string) {
	if during != nil && during.InPane { // that turn is the person's own business
		if g.live() {
			return
		}
		during = nil
	}
	text := "The agent " + g.Name + " " + clipTo(what, 1500)
	if during != nil {
		text += "\nThat concerns the task " + during.ID + "."
	}
	for _, s := range t.liveAgents(func(s *agentRecord) bool { return s.Supervisor && s != g }) {
		killedIt := g.Killed && s.Name == t.self
		if t.silent || killedIt {
			continue
		}
		notice := &taskRecord{task: task{Agent: s.Name, From: fromUs, Prompt: text}}
		if during != nil {
			notice.Root = during.root()
			overCap := t.charge(notice.Root, notice) != nil
			if overCap && g.live() { // a death cannot repeat by itself, so no cap holds it back
				continue
			}
		}
		t.enqueue(notice)
	}
}

// subscribe adds a topic to an agent's, or removes it.
func (t *team) subscribe(g *agentRecord, topic string, remove bool) error {
	if t.self != "" && t.self != g.Name {
		return fmt.Errorf("an agent can subscribe only itself, and you are %s", t.self)
	}
	if err := checkTopic(topic); err != nil {
		return err
	}
	isTopic := func(other string) bool { return other == topic }
	if remove {
		g.Topics = slices.DeleteFunc(g.Topics, isTopic)
	} else if !slices.Contains(g.Topics, topic) {
		g.Topics = append(g.Topics, topic)
		g.OwnTopics = append(g.OwnTopics, topic)
	}
	if remove || t.self == "" {
		g.OwnTopics = slices.DeleteFunc(g.OwnTopics, isTopic)
	}
	t.agentsChanged = true
	return nil
}

// subscribedByUser reports whether the user has asked for the agent to get a topic's messages.
func (g *agentSpec) subscribedByUser(topic string) bool {
	return slices.Contains(g.Topics, topic) && !slices.Contains(g.OwnTopics, topic)
}
