package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// This file waits for tasks. A wait ends when each of its tasks has finished or
// cannot go on by itself, so most of the file is about finding what holds a task
// up. A wait by an agent that could never end is refused.

const (
	// answerGrace is how long a wait lasts at least when its tasks need someone. The
	// person may just have answered, which the agent's record does not show at once.
	answerGrace = 700 * time.Millisecond
	// blockedGrace is how much longer the other tasks of a wait get once one needs
	// someone. Those that take more are returned unfinished.
	blockedGrace = 3 * time.Second
	// agentGrace is how long a wait lasts at least when a task suits no agent. If
	// none has been created by then, the task is returned with a note.
	agentGrace = 2 * time.Second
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

// A taskWait is one call's wait for some tasks.
type taskWait struct {
	by       access                        // s.update if choose adds tasks, or else s.view
	choose   func(*team) ([]string, error) // returns their IDs
	limit    time.Duration
	progress func(message string)
}

// awaitTasks waits until each task is finished or held up, or for the limit.
func (s *store) awaitTasks(ctx context.Context, w taskWait) (shown []task, timedOut bool, err error) {
	var ids []string
	endNote := func() {}
	defer func() { endNote() }()
	err = w.by(ctx, func(t *team) (err error) {
		if ids, err = w.choose(t); err != nil {
			return err
		}
		unfinished := slices.ContainsFunc(ids, func(id string) bool { return !t.task(id).finished() })
		if t.held && unfinished && w.limit > 0 {
			endNote = t.noteWait(ids)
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
	done, err := s.watch(ctx, w.limit, func(t *team) (bool, error) {
		seen, err := t.lookAt(ids, shown)
		if err != nil {
			return false, err
		}
		w.progress(seen.message)
		if !seen.needsSomeone {
			unblocked = time.Now()
		}
		return seen.endsWait(time.Since(began), time.Since(unblocked)), nil
	})
	if err == nil && slices.ContainsFunc(shown, func(k task) bool { return !k.finished() || k.ID == "" }) {
		err = s.view(ctx, func(t *team) error {
			endNote() // under the lock, so that whatever this look misses is told to the person
			tasks, err := t.tasks(ids...)
			shown = t.explain(tasks...)
			return err
		})
	}
	return shown, !done, err
}

// A waitSight is what one look finds of the tasks of a wait.
type waitSight struct {
	moving       bool   // one of them can go on by itself
	needsSomeone bool   // one is held up by a blocked agent
	needsAgent   bool   // one suits no agent, though a script may be creating that now
	message      string // what the first unfinished one is doing
}

// endsWait reports whether a wait is over, given how long it has lasted and for
// how much of that a task has needed someone.
func (w waitSight) endsWait(waited, needed time.Duration) bool {
	switch {
	case w.moving:
		return w.needsSomeone && needed > blockedGrace
	case w.needsSomeone:
		return waited > answerGrace
	case w.needsAgent:
		return waited > agentGrace
	}
	return true
}

// lookAt brings shown up to date with the tasks that have those IDs, as far as is
// needed to know whether the wait goes on.
func (t *team) lookAt(ids []string, shown []task) (seen waitSight, err error) {
	h := t.holdups()
	// With nobody blocked, one task that can move is enough to know, and a long wait stays cheap.
	allWell := !slices.ContainsFunc(t.agents, func(g *agentRecord) bool { return g.Status == agentBlocked })
	for i, id := range ids {
		if shown[i].ID != "" && shown[i].finished() {
			continue
		}
		found, err := t.tasks(id)
		if err != nil {
			return seen, err
		}
		k := found[0]
		shown[i] = k.task
		if k.finished() {
			continue
		}
		held := h.of(k)
		if seen.message == "" {
			seen.message = cmp.Or(held.note, activityOf(k))
		}
		seen.moving = seen.moving || held.kind == notHeld
		seen.needsSomeone = seen.needsSomeone || held.kind == heldByBlocked
		seen.needsAgent = seen.needsAgent || held.kind == heldForWantOfAgent
		if seen.moving && allWell {
			break
		}
	}
	return seen, nil
}

// activityOf says in a line what is happening to a task that nothing holds up.
func activityOf(k *taskRecord) string {
	prompt := strings.Join(strings.Fields(clipTo(k.Prompt, 80)), " ")
	if k.Status == taskProcessing {
		return k.Agent + " is working on: " + prompt
	}
	return "queued for " + cmp.Or(k.Agent, "the next free agent") + ": " + prompt
}

// A holdup is what keeps a task from going on by itself.
type holdup struct {
	kind holdupKind
	note string
}

// The kinds are in order of how soon each is likely to end.
type holdupKind int

const (
	notHeld holdupKind = iota
	heldByBlocked
	heldByLingering
	heldByDead
	heldForWantOfAgent
)

// holdups finds what holds tasks up, and remembers the answers for one look at the team.
type holdups struct {
	*team
	known   map[string]holdup
	working map[string]*taskRecord // by agent
}

func (t *team) holdups() holdups {
	h := holdups{t, map[string]holdup{}, map[string]*taskRecord{}}
	for _, k := range t.inProgress() {
		h.working[k.Agent] = k
	}
	return h
}

// of returns what holds up a task, or one that it comes after.
func (h holdups) of(k *taskRecord) holdup {
	if k == nil || k.finished() {
		return holdup{}
	}
	if held, ok := h.known[k.ID]; ok {
		return held
	}
	h.known[k.ID] = holdup{} // an edited file may hold a circle
	h.known[k.ID] = h.find(k)
	return h.known[k.ID]
}

func (h holdups) find(k *taskRecord) holdup {
	for _, id := range k.After {
		if held := h.of(h.task(id)); held.kind != notHeld {
			return held
		}
	}
	mildest := holdup{kind: heldForWantOfAgent}
	for _, g := range h.agents {
		if !k.suits(g) {
			continue
		}
		if held := h.ofAgent(g, k); held.kind < mildest.kind {
			mildest = held
		}
	}
	if mildest.kind == heldForWantOfAgent {
		mildest.note = h.noAgentFor(k)
	}
	return mildest
}

// ofAgent returns what keeps an agent from getting on with k.
func (h holdups) ofAgent(g *agentRecord, k *taskRecord) holdup {
	current := h.working[g.Name]
	switch {
	case !g.live():
		return holdup{heldByDead, fmt.Sprintf("the agent %s is dead until %s restarts it: %s", g.Name, g.restartedBy(), clipTo(g.Detail, 300))}
	case g.Status == agentBlocked && g.Question != nil: // a part of a command could be taken for all of it
		return holdup{heldByBlocked, fmt.Sprintf("the agent %s is blocked until the user answers, in its pane or by answer-agent with the question %s: %s",
			g.Name, g.Question.ID, g.Question.Text)}
	case g.Status == agentBlocked:
		return holdup{heldByBlocked, fmt.Sprintf("the agent %s is blocked: %s", g.Name, clipTo(g.Detail, 500))}
	case current == nil || !current.Lingers:
		return holdup{}
	case current.ID == k.ID:
		return holdup{heldByLingering, k.Interim}
	}
	return holdup{heldByLingering, fmt.Sprintf("it waits behind the task %s of %s: %s", current.ID, g.Name, current.Interim)}
}

// noAgentFor says why no agent of the team suits a task.
func (t *team) noAgentFor(k *taskRecord) string {
	var skills []string
	for _, g := range t.agents {
		skills = append(skills, g.skills()...)
	}
	slices.Sort(skills)
	skills = slices.DeleteFunc(slices.Compact(skills), func(skill string) bool { return skill == "" })
	if k.Skill == "" || slices.Contains(skills, k.Skill) {
		return "no agent can take it yet; create-agent makes one"
	}
	return fmt.Sprintf("no agent can take it yet, as none has the skill %s (the team has %s); create-agent makes one, and cancel-task drops it",
		quoted(k.Skill), clipTo(cmp.Or(someOf(skills), "no skills"), 300))
}

// explain returns tasks for a reply, with a note on each that is held up or has been retried.
func (t *team) explain(records ...*taskRecord) []task {
	tasks, h := []task{}, t.holdups()
	for _, k := range records {
		shown := k.task
		shown.Note = h.of(k).note
		if shown.Note == "" && k.Status == taskProcessing {
			shown.Note = k.Interim
		}
		if k.RetriedAs != "" {
			shown.addNote("it has been retried as " + k.RetriedAs)
		}
		tasks = append(tasks, shown)
	}
	return tasks
}

// outstanding returns what a wait with no IDs is for: the tasks that are unfinished,
// and the results that no wait has returned. Of those results an agent gets only
// its own, so that it cannot take a failure from under the user's wait.
func (t *team) outstanding() []*taskRecord {
	known := map[string]bool{}
	tasks := slices.DeleteFunc(append(t.inProgress(), t.queue()...), func(k *taskRecord) bool {
		return k.InPane || t.needsCaller(k, false, known)
	})
	for _, k := range t.unreturned() {
		if t.isFor(k.task) {
			tasks = append(tasks, k)
		}
	}
	slices.SortFunc(tasks, func(a, b *taskRecord) int { return compareIDs(a.ID, b.ID) })
	return tasks
}

// isFor reports whether a task's result is the caller's to collect.
func (s *store) isFor(k task) bool { return s.self == "" || s.self == k.From }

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
	if g == nil {
		return
	}
	for _, id := range ids {
		if at := slices.Index(g.WaitingFor, id); at >= 0 {
			g.WaitingFor, t.agentsChanged = slices.Delete(g.WaitingFor, at, at+1), true
		}
	}
}

// needsCaller reports whether a task cannot finish while the calling agent waits:
// only the caller can do it or one that it comes after, or, if throughWaits, only
// agents that wait for such a task.
func (t *team) needsCaller(k *taskRecord, throughWaits bool, known map[string]bool) bool {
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
