package main

// This file has the ways to wait: for a time or a signal, for a pane or a file to
// change (watcher), and to be first in a queue (queues). It knows nothing of tmux.

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"
)

// forever is a wait with no time limit.
const forever = 100 * 365 * 24 * time.Hour

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

// signalOnce leaves a signal in a channel of capacity 1.
func signalOnce(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

// sleep waits for d, or until ctx ends.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

func isClosed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}

// untilSignal returns a context that ends when the process is asked to stop. From
// then on a broken pipe is an error and not death, so that we can tidy up.
func untilSignal(more ...os.Signal) (context.Context, context.CancelFunc) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // if ignored, it would be for children too
	return signal.NotifyContext(context.Background(), append(more, syscall.SIGTERM, syscall.SIGHUP)...)
}

// A watcher tells when to look at a pane, or a team, again. Every wait, watch and
// subscription is a loop of a look and a pause.
type watcher struct {
	path   string
	armed  bool
	writes <-chan struct{} // nil where there are no events, which leaves polling
	stop   func()

	active time.Time // when output was last noticed
	burst  int       // how many events in a row have each come soon after the one before
	step   int       // how many looks there have been since the last event

	// delegate, if set, takes over once the looks have become rare. It returns a channel
	// that is signalled within period of any change, until leave is called.
	delegate func(period time.Duration) (changes <-chan struct{}, leave func())
	changes  <-chan struct{}
	leave    func()
}

// An event can come before tmux has read the output, and writes to /dev/tty bring
// none, so some looks follow each event. With no events, the looks are closer.
// These are the milliseconds between them, and the last repeats.
var (
	afterEvent = []time.Duration{1, 8, 64, 250, 500, 500, 1000}
	whilePoll  = []time.Duration{0, 0, 0, 1, 1, 2, 4, 8, 16, 32, 64, 125, 125, 250}
)

const (
	floodPause = 20 * time.Millisecond  // between looks at a pane that does not stop
	floodBurst = 8                      // how many events in quick succession make a flood
	settleTime = 100 * time.Millisecond // for which a prompt must stand to end a response
)

// newWatcher watches a pane's terminal or a file, or with no path just polls.
func newWatcher(path string) *watcher {
	return &watcher{path: path, active: time.Now(), stop: func() {}, leave: func() {}}
}

func (w *watcher) close() {
	w.stop()
	w.leave()
}

// noteChange notes that the pane has just changed.
func (w *watcher) noteChange() {
	w.active = time.Now()
	if w.writes == nil {
		w.step = slices.Index(whilePoll, 8)
	}
}

// quiet returns how long the pane has been silent.
func (w *watcher) quiet() time.Duration { return time.Since(w.active) }

// pause waits until the pane may have changed, but no longer than limit.
func (w *watcher) pause(ctx context.Context, limit time.Duration) error {
	if !w.armed && w.path != "" { // only now, since many waits end at their first look
		w.armed = true
		w.writes, w.stop = watchWrites(w.path)
		w.step = 0 // a write may have come before the watch began
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(min(limit, w.nextLook())):
		w.step++
		return nil
	case <-w.changes:
		return nil
	case <-w.writes:
	}
	since := w.quiet()
	w.burst++
	if since > floodPause {
		w.burst = 0
	}
	if w.burst > floodBurst {
		sleep(ctx, min(limit, floodPause-since))
	}
	w.active, w.step = time.Now(), 0
	return ctx.Err()
}

// nextLook returns how long to wait if nothing signals a change.
func (w *watcher) nextLook() time.Duration {
	steps := whilePoll
	if w.writes != nil {
		steps = afterEvent
	}
	pause := steps[min(w.step, len(steps)-1)] * time.Millisecond
	if w.delegate == nil || w.step < len(steps)-1 {
		return pause
	}
	if w.changes == nil {
		w.changes, w.leave = w.delegate(pause)
		return pause // once more, for what changed before the delegate began
	}
	return forever
}

// poll calls done after each pause, until it says so or limit has passed.
func (w *watcher) poll(ctx context.Context, limit time.Duration, done func() (bool, error)) (bool, error) {
	for began := time.Now(); ; {
		ok, err := done()
		left := limit - time.Since(began)
		if ok || err != nil || left <= 0 {
			return ok, err
		}
		if err := w.pause(ctx, left); err != nil {
			return false, err
		}
	}
}

// poll calls done, at first in quick succession, until it says so or limit has passed.
func poll(ctx context.Context, limit time.Duration, done func() (bool, error)) (bool, error) {
	return newWatcher("").poll(ctx, limit, done)
}

// queues are first-come, first-served queues, by name.
type queues struct {
	mu     sync.Mutex // guards queues
	queues map[string][]*ticket
}

// A ticket is a place in a queue. It has come once all the tickets before it have left.
type ticket struct {
	of    *queues
	queue string
	come  chan struct{}
}

func (ts *queues) join(queue string) *ticket {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.queues == nil {
		ts.queues = map[string][]*ticket{}
	}
	t := &ticket{ts, queue, make(chan struct{})}
	ts.queues[queue] = append(ts.queues[queue], t)
	if len(ts.queues[queue]) == 1 {
		close(t.come)
	}
	return t
}

func (t *ticket) hasCome() bool { return isClosed(t.come) }

// isFirst reports whether t is at the front of its queue: it has come, and has not left.
func (t *ticket) isFirst() bool {
	t.of.mu.Lock()
	defer t.of.mu.Unlock()
	return slices.Index(t.of.queues[t.queue], t) == 0
}

func (t *ticket) wait(ctx context.Context) error {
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

// leave gives up the place, whether or not it has come. It may be called again, and on nil.
func (t *ticket) leave() {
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
	t.of.queues[t.queue] = queue
	if len(queue) == 0 {
		delete(t.of.queues, t.queue)
	} else if at == 0 {
		close(queue[0].come)
	}
}

// pass runs join, which takes places in other queues, once t has come, and
// then leaves. With a nil ticket it runs join at once.
func (t *ticket) pass(ctx context.Context, join func()) error {
	defer t.leave()
	if t != nil {
		if err := t.wait(ctx); err != nil {
			return err
		}
	}
	join()
	return nil
}
