package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// This file follows an agent's turns. It is given a driver's events, sights of the
// program and the time, and it says what the agent's status is, how each task has
// ended, and when a turn is due to be continued or interrupted. It does no I/O, and
// knows no program.

const (
	// startPatience is how long a program may boot before the agent counts as blocked.
	startPatience = 20 * time.Second
	// acceptPatience is how long a resting program has to take a prompt before the task fails.
	// The error in turns.see gives it in words.
	acceptPatience = 30 * time.Second
	// endPatience is how long a program that has come to rest has to say how its turn
	// ended. After that the turn counts as interrupted, which a later report corrects.
	endPatience = 1500 * time.Millisecond
	// questionPatience is how long a dialog may show with no question reported for it.
	// After that the agent is blocked with its screen, until the question comes.
	questionPatience = 1500 * time.Millisecond
	// interruptInterval is how long a cancelled turn may go on before it is interrupted again.
	interruptInterval = time.Second

	// A turn that a limit or an outage has stopped is continued after firstBackoff, and
	// then after twice as long each time. After holdPatience that is left to a person.
	// trouble.describe gives holdPatience in words.
	firstBackoff   = 3 * time.Second
	longestBackoff = 10 * time.Minute
	holdPatience   = 6 * time.Hour
)

// A phase is how far a turn has come.
type phase string

const (
	phaseSent     phase = "sent"     // the program has not yet said that it has the prompt
	phaseRunning  phase = "running"  // the program has the prompt, and has not yet come to rest after an end
	phaseStopped  phase = "stopped"  // a person has interrupted it, and their next prompt continues it
	phaseRefused  phase = "refused"  // our own denial of a permission has stopped it, and we continue it
	phaseHeld     phase = "held"     // a limit, an outage or a lost login has stopped it
	phaseLeftover phase = "leftover" // it has answered, but has left work running
)

// A turn is the work on one task. The program may count that as several turns of its own.
type turn struct {
	task      string // its ID; empty until a turn that a person began has been stored
	typed     string // that person's prompt
	phase     phase
	cancelled bool   // its task is over, and it remains to stop the program
	id        string // the program's own, or empty if any will do
	end       event  // the last turnEnded, turnFailed or turnInterrupted since the last prompt
	interim   string // the answer so far
	tokens    tokens
	trouble   *trouble
	nudged    time.Time // when it was last interrupted by us
	result    ending    // once it is over
}

// A trouble is a limit, an outage or a lost login that holds a turn up. It lasts until the model has answered again.
type trouble struct {
	hold    hold
	problem string
	since   time.Time
	backoff time.Duration
	retryAt time.Time // zero if we are not to continue the turn
}

// An openQuestion is one that has not been answered.
type openQuestion struct {
	questionAsked
	id    string // ours
	shown bool   // the program has been seen in a dialog since it asked
}

// turns are all that a runner knows of its program's work.
type turns struct {
	current      *turn
	over         []*turn // turns that have ended, and are not yet stored
	questions    []openQuestion
	conversation conversationRef
	onDisk       conversationRef // as it was last stored
	tokens       tokens          // not yet added to the agent's

	sight      sight
	sightSince time.Time // when its activity began, or an event last came
	readyBy    time.Time // after which a program that is still booting is blocked
	lastID     string    // of the last turn that the program accepted
	ignoredID  string    // of a turn that belongs to no task
	aside      string    // what a person typed while the current turn ran
}

// header begins every prompt of ours for a task.
func header(taskID string) string { return "[task " + taskID + " from " }

// promptFor returns what is said to an agent for a task, given those that it comes after.
func promptFor(k task, after []task) agentPrompt {
	text := header(k.ID) + k.From
	if k.Topic != "" {
		text += ", topic " + quoted(k.Topic)
	}
	text += "]\n" + k.Prompt
	for _, before := range after {
		label := fmt.Sprintf("response of %s to the earlier task %s", before.Agent, before.ID)
		if before.Note != "" {
			label += "; " + before.Note
		}
		text += "\n\n[" + label + "]\n" + before.Response
	}
	return agentPrompt{typable(text), k, after}
}

// continuation is the prompt that takes up a turn again. It does not repeat the task, which the model has.
func (t *turn) continuation() agentPrompt {
	text := "An API error cut your work short. Continue where you left off."
	if t.phase == phaseRefused {
		text = "Permission for that was refused. Go on without it."
	}
	return promptFor(task{ID: t.task, From: fromUs, Prompt: text}, nil)
}

// typable returns text without what a terminal would take for keys.
func typable(text string) string {
	return harmless(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text))
}

// sent notes that a prompt has gone to the program: a new task's, or a continuation.
func (s *turns) sent(taskID string, now time.Time) {
	if s.current == nil {
		s.current = &turn{task: taskID}
	}
	s.current.phase, s.current.end, s.sightSince = phaseSent, nil, now
}

// finish ends the current turn.
func (s *turns) finish(result ending) {
	s.current.result, s.ignoredID = result, s.current.id
	s.over, s.current = append(s.over, s.current), nil
}

// hear takes in one event.
func (s *turns) hear(e event, now time.Time) {
	t := s.current
	s.sightSince = now
	switch e := e.(type) {
	case promptAccepted:
		s.hearPrompt(e)
	case turnEnded:
		s.hearEnd(e.turn, e)
	case turnFailed:
		s.hearEnd(e.turn, e)
	case turnInterrupted:
		if t != nil && t.phase == phaseRunning {
			t.end = e
		}
	case retrying:
		if t != nil {
			t.trouble = &trouble{hold: e.hold, problem: e.problem, since: now}
		}
	case progressed:
		if t != nil && t.phase == phaseRunning {
			t.trouble = nil
		}
	case tokensUsed:
		s.tokens = s.tokens.plus(tokens(e))
		if t != nil {
			t.tokens = t.tokens.plus(tokens(e))
		}
	case questionAsked:
		s.questions = append(s.questions, openQuestion{questionAsked: e, id: randomID(8)})
	case questionClosed:
		s.questions = slices.DeleteFunc(s.questions, func(q openQuestion) bool { return q.key == e.key })
	case conversationKnown:
		s.conversation.ID, s.conversation.Transcript = e.id, e.transcript
		if e.directory != "" {
			s.conversation.Directory = e.directory
		}
	case conversationCleared:
		s.conversation.ID, s.conversation.Transcript = "", ""
		if t != nil && t.phase != phaseSent {
			s.finish(t.abandoned("its conversation was cleared in its pane"))
		}
	}
}

// hasAnswered reports whether the program has given an answer to the last prompt, be it final or not.
func (t *turn) hasAnswered() bool {
	_, answered := t.end.(turnEnded)
	return answered
}

// hasFailed reports whether the last prompt has met an error that no waiting will cure.
func (t *turn) hasFailed() bool {
	failure, failed := t.end.(turnFailed)
	return failed && failure.hold == ""
}

// response returns the answer so far.
func (t *turn) response() string {
	if end, answered := t.end.(turnEnded); answered {
		return end.response
	}
	return t.interim
}

// abandoned returns the ending of a turn that a person has moved on from. If the turn
// had neither answered nor failed, it is cancelled, and why is the reason given.
func (t *turn) abandoned(why string) ending {
	switch {
	case t.hasAnswered():
		return ending{status: taskCompleted, response: t.response()}
	case t.hasFailed():
		return ending{status: taskFailed, response: t.interim, problem: t.end.(turnFailed).problem}
	}
	return ending{status: taskCancelled, response: t.interim, problem: why}
}

// hearPrompt decides whose a prompt is, and which task it belongs to.
func (s *turns) hearPrompt(e promptAccepted) {
	t, joined := s.current, s.joinsRunningTurn(e)
	s.lastID = e.turn
	if !joined {
		s.aside = ""
	}
	switch {
	case t == nil && e.automatic:
		s.ignoredID = e.turn
	case t == nil:
		s.current = &turn{typed: e.text, phase: phaseRunning, id: e.turn}
	case t.task != "" && strings.Contains(e.text, header(t.task)):
		t.carryOn(e, joined)
	case e.automatic && t.hasAnswered(): // its background work has woken the program
		t.carryOn(e, joined)
	case joined && e.automatic: // the running turn goes on as it was
	case joined:
		s.aside = e.text
	case e.automatic || t.phase == phaseSent:
		s.ignoredID = e.turn
	case t.hasAnswered() || t.hasFailed() || t.cancelled: // a person has begun something new
		s.finish(t.abandoned(""))
		s.current = &turn{typed: e.text, phase: phaseRunning, id: e.turn}
	default: // a person carries on with a turn that was stopped or held
		t.trouble = nil
		t.carryOn(e, joined)
	}
}

// joinsRunningTurn reports whether a prompt came while the program was at work. It
// may then be merged into that turn, or get one of its own afterwards.
func (s *turns) joinsRunningTurn(e promptAccepted) bool {
	if e.turn != "" {
		return e.turn == s.lastID
	}
	running := s.current != nil && s.current.phase == phaseRunning && s.current.end == nil
	return running && s.sight.activity != resting
}

func (t *turn) carryOn(e promptAccepted, joined bool) {
	t.phase, t.id, t.end = phaseRunning, e.turn, nil
	if joined {
		t.id = ""
	}
}

// hearEnd takes in a turnEnded or a turnFailed.
func (s *turns) hearEnd(id string, e event) {
	t := s.current
	if s.isIgnored(id) || t != nil && t.phase == phaseSent {
		return
	}
	afterCurrent := t == nil || !t.mayHaveID(id) && t.end != nil
	if afterCurrent && s.aside != "" { // what a person typed during the last turn has had a turn of its own
		if t != nil {
			s.finish(t.abandoned("a person moved on in its pane"))
		}
		t = &turn{typed: s.aside, id: id}
		s.current, s.aside = t, ""
	}
	if t != nil {
		t.phase, t.end = phaseRunning, e
	}
}

// isIgnored reports whether id is the program's ID for a turn that belongs to no task.
func (s *turns) isIgnored(id string) bool {
	if s.current != nil && s.current.id == id {
		return false
	}
	return id != "" && id == s.ignoredID
}

// mayHaveID reports whether id can be the program's ID for t. An empty ID matches any.
func (t *turn) mayHaveID(id string) bool { return t.id == id || t.id == "" || id == "" }

// see takes in a sight that is no older than the events heard so far.
func (s *turns) see(seen sight, now time.Time) {
	if seen.activity != s.sight.activity {
		s.sightSince = now
	}
	s.sight = seen
	if seen.activity == resting || s.current != nil {
		s.conversation.Launched = true
	}
	s.questions = slices.DeleteFunc(s.questions, func(q openQuestion) bool {
		return seen.activity == resting || q.shown && seen.activity != inDialog
	})
	for i := range s.questions {
		s.questions[i].shown = seen.activity == inDialog
	}

	t, rested := s.current, now.Sub(s.sightSince)
	switch {
	case t == nil:
	case t.cancelled && seen.activity == stuck:
		s.finish(ending{})
	case seen.activity != resting:
	case t.phase == phaseSent && rested > acceptPatience:
		s.finish(ending{status: taskFailed, problem: "its program did not take the prompt within 30 s; look at its pane"})
	case t.phase == phaseSent:
	case t.cancelled && (t.end != nil || !t.nudged.IsZero()):
		s.finish(ending{})
	case t.phase == phaseRunning && t.end == nil && rested > endPatience:
		t.end = turnInterrupted{}
		s.settle(now)
	case t.phase == phaseRunning:
		s.settle(now)
	}
}

// settle acts on the end that the program has reported, now that no other will follow.
func (s *turns) settle(now time.Time) {
	t := s.current
	switch end := t.end.(type) {
	case turnInterrupted:
		t.phase, t.trouble = phaseStopped, nil
		if end.refused {
			t.phase = phaseRefused
		}
	case turnFailed:
		if end.hold == "" {
			s.finish(ending{status: taskFailed, response: t.interim, problem: end.problem})
			return
		}
		t.phase, t.trouble = phaseHeld, t.trouble.after(end, now)
	case turnEnded:
		if end.leftover == noLeftover {
			s.finish(ending{status: taskCompleted, response: end.response})
			return
		}
		t.phase, t.trouble, t.interim = phaseLeftover, nil, end.response
	}
}

// after returns the trouble that a failure leaves. before is nil unless the last attempt failed too.
func (before *trouble) after(failure turnFailed, now time.Time) *trouble {
	next := &trouble{hold: failure.hold, problem: failure.problem, since: now, backoff: firstBackoff}
	if before != nil {
		next.since, next.backoff = before.since, min(max(2*before.backoff, firstBackoff), longestBackoff)
	}
	if failure.hold.passes() && now.Sub(next.since) < holdPatience {
		next.retryAt = now.Add(next.backoff)
	}
	return next
}

// programEnded finishes the current turn if it had its answer, or if a person gave it
// up by ending the program. Any other turn is left to fail with the agent.
func (s *turns) programEnded(byPerson bool) {
	t := s.current
	if t == nil {
		return
	}
	end, answered := t.end.(turnEnded)
	done := answered && end.leftover != leftoverWork
	givenUp := byPerson && t.phase != phaseSent && s.sight.activity == resting
	if done || givenUp {
		s.finish(t.abandoned("its program was ended in its pane"))
	}
}

// dueContinuing reports whether it is time to take up a held turn.
func (s *turns) dueContinuing(now time.Time) bool {
	t := s.current
	if t == nil || s.sight.activity != resting {
		return false
	}
	if t.cancelled || t.task == "" {
		return false
	}
	if t.phase == phaseHeld {
		return !t.trouble.retryAt.IsZero() && !now.Before(t.trouble.retryAt)
	}
	return t.phase == phaseRefused
}

// dueInterrupting reports whether a cancelled turn still runs, and is to be stopped.
// A resting program is left alone, since the key that stops a turn would do something else there.
func (s *turns) dueInterrupting(now time.Time) bool {
	t := s.current
	if t == nil || !t.cancelled {
		return false
	}
	if t.phase == phaseSent || now.Sub(t.nudged) < interruptInterval {
		return false
	}
	return s.sight.activity == working || s.sight.activity == inDialog
}

// question returns the one that the program is showing, or nil.
func (s *turns) question() *openQuestion {
	if len(s.questions) == 0 || !s.questions[0].shown {
		return nil
	}
	return &s.questions[0]
}

// A verdict is the agent's status, with the reason for it.
type verdict struct {
	condition
	hold       hold
	questionID string
	interim    string // why the answer so far is not final
	lingers    bool   // there may never be a final one, since only a background shell is left
	reason     string // for --debug
}

func blockedBy(h hold, detail string) verdict {
	return verdict{condition: condition{agentBlocked, detail}, hold: h, reason: "held by: " + string(h)}
}

func having(status, reason string) verdict {
	return verdict{condition: condition{Status: status}, reason: reason}
}

// judge gives the agent's status.
func (s *turns) judge(now time.Time) verdict {
	t, q := s.current, s.question()
	switch {
	case t != nil && t.cancelled:
		return having(agentBusy, "its cancelled turn has not stopped yet")
	case q != nil:
		v := blockedBy(holdQuestion, q.text)
		if q.permission {
			v = blockedBy(holdPermission, q.text)
		}
		v.questionID = q.id
		return v
	case s.sight.activity == stuck:
		return blockedBy(holdScreen, s.sight.detail)
	case t != nil && t.trouble != nil:
		return blockedBy(t.trouble.hold, t.trouble.describe(now))
	case t != nil && t.phase == phaseStopped:
		return blockedBy(holdInterrupted, "its turn was interrupted in its pane, or a hook refused the prompt. "+
			"What you type there next continues the task; cancel-task gives it up")
	case s.sight.activity == inDialog && now.Sub(s.sightSince) > questionPatience:
		detail := "it shows a dialog that must be answered in its pane: " + s.sight.detail
		if t == nil { // a person has opened it
			return blockedBy(holdInterrupted, detail)
		}
		return blockedBy(holdScreen, detail)
	case s.sight.activity == booting && now.After(s.readyBy):
		return blockedBy(holdScreen, "it is not ready yet: "+s.sight.detail)
	case s.sight.activity == booting:
		return having(agentStarting, "its program is booting")
	case t != nil:
		return t.judge()
	case s.sight.activity != resting:
		return having(agentBusy, "its program is "+string(s.sight.activity)+", with no task")
	}
	return having(agentIdle, "its program rests")
}

// judge gives the status during a turn that nothing blocks.
func (t *turn) judge() verdict {
	v := having(agentBusy, "it is in a turn")
	end, answered := t.end.(turnEnded)
	switch {
	case t.phase == phaseLeftover && end.leftover == leftoverShell:
		v.Detail = "it has answered, but has left something running in the background. " +
			"The task ends when that does, or at the next send-prompt; queued tasks wait"
		v.interim, v.lingers, v.reason = "this is the answer so far: "+v.Detail, true, "only a background shell is left"
	case answered && end.leftover != noLeftover:
		v.interim, v.reason = "this is the answer so far: it has left work in the background, and will answer again", "it has left work running"
	}
	return v
}

func (tr *trouble) describe(now time.Time) string {
	cause := map[hold]string{holdLimit: "it has met a rate limit", holdOutage: "its API is failing", holdLogin: "it is not logged in"}[tr.hold]
	next := "The task is kept, and is continued automatically"
	switch {
	case tr.hold == holdLogin:
		next = "The task is kept: log in, in its pane, and tell it there to continue"
	case tr.retryAt.IsZero() && now.Sub(tr.since) >= holdPatience:
		next = "The task is kept, but after six hours it is no longer tried: tell it in its pane to continue"
	}
	return fmt.Sprintf("%s: %s. %s", cause, strings.TrimRight(clipTo(tr.problem, 500), ". \n"), next)
}

// hasUnstored reports whether there is something to store besides the verdict.
func (s *turns) hasUnstored() bool {
	switch {
	case len(s.over) > 0, s.conversation != s.onDisk:
		return true
	case s.current == nil:
		return s.tokens != tokens{} // during a turn they can wait for its end
	}
	return s.current.task == ""
}

// stored notes that all has been saved. k is the current turn's task as it is there.
func (s *turns) stored(k *taskRecord) {
	s.over, s.tokens, s.onDisk = nil, tokens{}, s.conversation
	t := s.current
	switch {
	case t == nil:
	case k != nil && !k.finished():
		t.task = k.ID
	case k != nil && k.Status == taskCompleted && t.phase == phaseLeftover: // by send-prompt, so what it has left may run on
		s.ignoredID, s.current = t.id, nil
	default:
		t.cancelled = true
	}
}
