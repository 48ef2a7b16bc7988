package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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
	holdInterrupted hold = "interrupted" // a person has stopped its turn, or has left something in its way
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

// recordTurns stores what a runner has learned of its agent's turns, and returns
// the task of the current one, if any. It leaves s as it is, since the change may not be saved.
func (t *team) recordTurns(g *agentRecord, s *turns) (current *taskRecord) {
	if s.conversation != g.Conversation || s.tokens != (tokens{}) {
		g.Conversation, g.Tokens, t.agentsChanged = s.conversation, g.Tokens.plus(s.tokens), true
	}
	for _, over := range s.over {
		t.recordEnd(g, over)
	}
	if s.current != nil {
		current = t.taskOf(g, s.current)
	}
	for _, k := range t.inProgress() {
		if k.Agent == g.Name && k != current {
			t.finish(k, ending{status: taskFailed, problem: "its agent was not working on it"})
		}
	}
	if current != nil && !current.finished() && current.Tokens != s.current.tokens {
		current.Tokens = s.current.tokens
		t.put(current)
	}
	return current
}

// taskOf returns a turn's task. For a turn that a person began in the pane, it makes one.
func (t *team) taskOf(g *agentRecord, turn *turn) *taskRecord {
	if turn.task != "" {
		return t.task(turn.task)
	}
	k := &taskRecord{task: task{Agent: g.Name, From: fromOutside, Prompt: turn.typed}, taskTurn: taskTurn{InPane: true}}
	t.enqueue(k)
	t.begin(k, g)
	return k
}

func (t *team) recordEnd(g *agentRecord, over *turn) {
	if g.WaitingFor != nil {
		g.WaitingFor, t.agentsChanged = nil, true
	}
	k := t.taskOf(g, over)
	if k == nil || k.finished() || over.cancelled {
		return
	}
	k.Tokens, k.Interim, k.Lingers = over.tokens, "", false
	t.finish(k, over.result)
	if k.Status == taskFailed && !k.InPane {
		t.tellSupervisors(g, k, "failed a task: "+k.Error)
	}
}

// recordVerdict stores an agent's status. k is the task that it is working on, or nil.
func (t *team) recordVerdict(g *agentRecord, k *taskRecord, v verdict, s *turns) {
	var question *agentQuestion
	if q := s.question(); q != nil && q.id == v.questionID {
		question = &agentQuestion{q.id, q.text, append([]string{}, q.options...)}
		if q.permission {
			question.Options = []string{answerAllow, answerDeny}
		}
	}
	sameQuestion := question == nil && g.Question == nil || question != nil && g.Question != nil && question.ID == g.Question.ID
	if g.Hold != v.hold || !sameQuestion {
		g.Hold, g.Question, t.agentsChanged = v.hold, question, true
	}
	if k != nil && s.current != nil {
		t.recordInterim(g, k, v, s.current)
	}
	if k != nil && v.condition == (condition{Status: agentBusy}) {
		v.Status = agentIdle // which a task in progress shows as busy, with no write
	}
	t.setCondition(g, v.condition)
}

// recordInterim stores a task's answer so far.
func (t *team) recordInterim(g *agentRecord, k *taskRecord, v verdict, current *turn) {
	response := current.interim
	if v.interim != "" {
		response = current.response()
	}
	if k.Interim == v.interim && k.Response == response {
		return
	}
	beginsToLinger := v.lingers && !k.Lingers
	k.Response, k.Interim, k.Lingers = response, v.interim, v.lingers
	t.put(k)
	if beginsToLinger {
		t.tellLingering(g, k)
	}
}

// hasQueued reports whether any task that next has just seen is for an agent, be it ready or not.
func (t *team) hasQueued(g *agentRecord) bool {
	for _, k := range t.queued {
		if k.suits(g) {
			return true
		}
	}
	return false
}

// endLingering completes an agent's task if only a background shell keeps it open.
func (t *team) endLingering(name string) {
	if k := t.current(name); k != nil && k.Lingers {
		k.Interim, k.Lingers = "", false
		t.finish(k, ending{status: taskCompleted, response: k.Response})
	}
}

// answerQuestion has an agent's runner answer a question, and returns once that is done.
func (s *store) answerQuestion(ctx context.Context, name, questionID, answer string) error {
	if s.self != "" {
		return errors.New("no agent can answer another's question, not even a supervisor; tell the user that it waits")
	}
	var run string
	err := s.update(ctx, func(t *team) error {
		g, err := t.agent(name)
		if err != nil {
			return err
		}
		text, err := g.checkAnswer(questionID, answer)
		if err != nil {
			return err
		}
		g.Answer, run, t.agentsChanged = &givenAnswer{Question: questionID, Text: text}, g.Run, true
		return nil
	})
	if err != nil {
		return err
	}
	ring(s.path("runs", run))

	ours := func(t *team) *givenAnswer {
		if g := t.member(name); g != nil && g.Answer != nil && g.Answer.Question == questionID {
			return g.Answer
		}
		return nil
	}
	s.watch(ctx, answerPatience, func(t *team) (bool, error) { return ours(t) == nil || ours(t).Handled, nil })
	var outcome *givenAnswer
	err = s.update(context.Background(), func(t *team) error {
		if outcome = ours(t); outcome != nil {
			t.member(name).Answer, t.agentsChanged = nil, true
		}
		return nil
	})
	switch {
	case err != nil:
		return err
	case outcome == nil || !outcome.Handled:
		return fmt.Errorf("the agent %s did not confirm the answer; list-agents shows whether it still asks", name)
	case outcome.Problem != "":
		return fmt.Errorf("the answer to the question %s did not go through: %s", questionID, outcome.Problem)
	}
	return nil
}

// checkAnswer returns an answer as the driver is to get it, or says why it cannot be given.
func (g *agentRecord) checkAnswer(questionID, answer string) (string, error) {
	q := g.Question
	switch {
	case q == nil:
		return "", fmt.Errorf("the agent %s has no open question, so nothing was sent: it may have been answered in its pane", g.Name)
	case q.ID != questionID:
		return "", fmt.Errorf("the agent %s is not asking the question %s, so nothing was sent; it now asks %s, and list-agents shows that", g.Name, quoted(questionID), q.ID)
	case g.Answer != nil && g.Answer.Question == questionID && g.Answer.Problem == "":
		return "", fmt.Errorf("the question %s has just been answered, so nothing was sent", q.ID)
	case strings.TrimSpace(answer) == "":
		return "", usagef("the answer must not be blank")
	case slices.Contains(q.Options, answer):
		return answer, nil
	}
	for _, option := range q.Options {
		if strings.EqualFold(option, strings.TrimSpace(answer)) {
			return option, nil
		}
	}
	if g.Hold == holdPermission {
		return "", usagef("the question %s asks for permission, so the answer is %s or %s; nothing was sent", q.ID, answerAllow, answerDeny)
	}
	return answer, nil
}
