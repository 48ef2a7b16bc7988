package main

import (
	"context"
	"slices"
	"sync"
)

// turns are first-come, first-served queues, by name.
type turns struct {
	mu     sync.Mutex // guards queues
	queues map[string][]*turn
}

// A turn is a place in a queue. It comes when all before it have left.
type turn struct {
	of    *turns
	queue string
	come  chan struct{}
}

func (ts *turns) join(queue string) *turn {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.queues == nil {
		ts.queues = map[string][]*turn{}
	}
	t := &turn{ts, queue, make(chan struct{})}
	if ts.queues[queue] = append(ts.queues[queue], t); len(ts.queues[queue]) == 1 {
		close(t.come)
	}
	return t
}

func (t *turn) hasCome() bool { return isClosed(t.come) }

// isHeld reports whether the turn has come, and has not been left.
func (t *turn) isHeld() bool {
	t.of.mu.Lock()
	defer t.of.mu.Unlock()
	return slices.Index(t.of.queues[t.queue], t) == 0
}

func (t *turn) wait(ctx context.Context) error {
	if t.hasCome() {
		return nil
	}
	select {
	case <-t.come:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// leave gives up the place, come or not. It may be called again, and on nil.
func (t *turn) leave() {
	if t == nil {
		return
	}
	t.of.mu.Lock()
	defer t.of.mu.Unlock()
	queue := t.of.queues[t.queue]
	at := slices.Index(queue, t)
	if at < 0 {
		return
	}
	queue = slices.Delete(queue, at, at+1)
	if t.of.queues[t.queue] = queue; len(queue) == 0 {
		delete(t.of.queues, t.queue)
	} else if at == 0 {
		close(queue[0].come)
	}
}

// pass runs join, which takes places in other queues, once the turn has come, and
// then leaves. A nil turn has always come.
func (t *turn) pass(ctx context.Context, join func()) error {
	defer t.leave()
	if t != nil {
		if err := t.wait(ctx); err != nil {
			return err
		}
	}
	join()
	return nil
}
