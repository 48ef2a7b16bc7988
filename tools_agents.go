package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"
)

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
	Command      string            `json:"command" help:"Default claude. May carry flags"`
	Ready        string            `json:"ready" help:"For any other command: a Go regexp for its prompt"`
	Supervisor   bool              `json:"supervisor" help:"Tell it when another agent blocks, fails a task or dies"`
	teamArg
}

func createAgent(c *call, s *store, a createAgentArgs) (reply, error) {
	spec := agentSpec{Name: a.Name, Role: a.Role, Instructions: a.Instructions, Metadata: a.Metadata, Window: a.Window,
		Command: cmp.Or(a.Command, "claude"), Ready: a.Ready, Supervisor: a.Supervisor}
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
