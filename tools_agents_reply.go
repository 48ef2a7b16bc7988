package main

import "time"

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

// An agentReply is the reply of every tool that returns agents.
type agentReply struct {
	agents []agent
	single bool // it is one record, not an array
	exit   exitStatus
}

// A taskReply is the reply of every tool that returns tasks.
type taskReply struct {
	tasks  []task
	single bool
	exit   exitStatus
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
