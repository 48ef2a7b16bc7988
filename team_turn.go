package main

import (
	"time"
)

// This file has what a runner keeps in the team's state about its agent's turns:
// why the agent is blocked, the question that it asks, the tokens that it has
// used, and an answer that is not final yet. It also has the ways in which other
// processes act on a turn, which is always through the state.

// tokens count what a model has read and written. Input includes Cached.
type tokens struct {
	Input  int64 `json:"input"`
	Cached int64 `json:"cached"`
	Output int64 `json:"output"`
}

func (a tokens) plus(b tokens) tokens {
	return tokens{a.Input + b.Input, a.Cached + b.Cached, a.Output + b.Output}
}

// An agentQuestion is a dialog that answer-agent can answer.
type agentQuestion struct {
	ID      string   `json:"id"`
	Text    string   `json:"text"`
	Options []string `json:"options"`
}

// The two answers to a request for permission.
const (
	answerAllow = "allow"
	answerDeny  = "deny"
)

// A hold is the reason why a blocked agent's queue waits.
type hold string

const (
	holdPermission  hold = "permission"  // it asks whether it may do something
	holdQuestion    hold = "question"    // it asks for a choice, or for text
	holdScreen      hold = "screen"      // its pane shows something that only keys can deal with
	holdInterrupted hold = "interrupted" // a person has stopped its turn
	holdLimit       hold = "limit"       // the API refuses it for now
	holdOutage      hold = "outage"      // the API is down, or cannot be reached
	holdLogin       hold = "login"       // it is not logged in
)

// passes reports whether the hold may end without anyone's help.
func (h hold) passes() bool { return h == holdLimit || h == holdOutage }

// agentTurn is the runner's part of an agent's record.
type agentTurn struct {
	Hold     hold           `json:"hold,omitzero"`
	Question *agentQuestion `json:"question,omitzero"`
	Answer   *givenAnswer   `json:"answer,omitzero"`
	Tokens   tokens         `json:"tokens,omitzero"`
}

// A givenAnswer is on its way from answer-agent to the runner, which says what became of it.
type givenAnswer struct {
	Question string `json:"question"`
	Text     string `json:"text"`
	Handled  bool   `json:"handled,omitzero"`
	Problem  string `json:"problem,omitzero"` // why it was not sent
}

// taskTurn is the runner's part of a task's record.
type taskTurn struct {
	InPane  bool   `json:"inPane,omitzero"`  // a person typed it in the agent's pane
	Interim string `json:"interim,omitzero"` // why the response of a task in progress is not final
	Lingers bool   `json:"lingers,omitzero"` // only work that may never end is left, so waits return it
}

// answerPatience is how long a runner has to pass an answer on. After that the
// answer is withdrawn, so that it cannot land later on its own.
const answerPatience = 15 * time.Second
