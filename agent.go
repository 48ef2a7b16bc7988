package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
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
	maxAgents   = 64
	maxLevel    = 3
	maxBegotten = 50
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
}

// An agentSpec is what starts an agent again as it was.
type agentSpec struct {
	Name         string            `json:"name"`
	Role         string            `json:"role,omitzero"`
	Instructions string            `json:"instructions,omitzero"`
	Metadata     map[string]string `json:"metadata,omitempty"`
	Window       string            `json:"window,omitzero"`
	Directory    string            `json:"directory"`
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
}

// An agentRecord is an agent in team.json.
type agentRecord struct {
	agentSpec
	condition
	Run        string   `json:"run"`                  // random, and new at each start
	Socket     string   `json:"socket,omitzero"`      // the tmux flags that it was started with
	WaitingFor []string `json:"waitingFor,omitempty"` // tasks
	Root       string   `json:"root,omitzero"`        // what it begets outside any task counts against this one
}

// A condition is an agent's status. Having a task in progress is not recorded
// here, which saves two writes a turn.
type condition struct {
	Status string `json:"status"`
	Detail string `json:"detail,omitzero"`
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
		return usagef("%s is not a valid %s: use up to 64 letters, digits, _ and -, with no - first", clip(name), what)
	}
	return nil
}

func (g *agentSpec) check() error {
	switch {
	case g.Name == fromOutside || g.Name == fromUs:
		return usagef("the agent name %s is reserved for the from of tasks; choose another", clip(g.Name))
	case strings.TrimSpace(g.Command) == "" || g.Directory == "":
		return usagef("the agent %s needs a command and a directory", clip(g.Name))
	case strings.Contains(g.Command+g.Directory+g.Window, "\x00"):
		return usagef("the agent %s has a NUL character in its command, directory or window", clip(g.Name))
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
		return nil, fmt.Errorf("the agent %s was not found: the team %s has none; create-agent makes one, and list-agents shows other teams", clip(name), t.name)
	}
	return nil, fmt.Errorf("the agent %s was not found; the team %s has %s", clip(name), t.name, someOf(namesOf(t.agents)))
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
	*g = agentRecord{agentSpec: spec, condition: condition{Status: agentStarting}, Run: randomID(16), Socket: socket}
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
	g.condition, t.agentsChanged = now, true
}

// bury records an agent's death, which fails the task that it was running.
func (t *team) bury(g *agentRecord, why string) {
	g.condition, g.WaitingFor, t.agentsChanged = condition{agentDead, why}, nil, true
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
	switch t.agentsChanged = true; {
	case g.live():
		t.bury(g, whenKilled)
	case g.Detail == whenKilled:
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
		t.bury(g, "its runner is gone: it was killed, or tmux or the machine went down")
	}
}

// tellSupervisors queues a notice of what has happened to g, in the course of a task if any.
func (t *team) tellSupervisors(g *agentRecord, during *taskRecord, what string) {
	text := "The agent " + g.Name + " " + clipTo(what, 1500)
	if during != nil {
		text += "\nThat concerns the task " + during.ID + "."
	}
	for _, s := range t.liveAgents(func(s *agentRecord) bool {
		return s.Supervisor && s != g && !t.silent && !(g.Detail == whenKilled && s.Name == t.self)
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
