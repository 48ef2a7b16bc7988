package main

import (
	"context"
	"fmt"
	"slices"
	"time"
)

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
