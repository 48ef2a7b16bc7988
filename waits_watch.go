package main

import (
	"context"
	"slices"
	"time"
)

// A watcher tells when to look at a pane, or a team, again. Every wait, watch and
// subscription is a loop of a look and a pause.
type watcher struct {
	path   string
	armed  bool
	writes <-chan struct{} // nil where there are no events, which leaves polling
	stop   func()

	active time.Time // when output was last noticed
	rush   int       // how many times running it came soon after the last
	step   int
}

// An event can come before tmux has read the output, and writes to /dev/tty bring
// none, so some looks follow each event. With no events, the looks are closer.
var (
	afterEvent = []time.Duration{1, 8, 64, 250, 500, 500, 1000}
	whilePoll  = []time.Duration{0, 0, 0, 1, 1, 2, 4, 8, 16, 32, 64, 125, 125, 250}
)

const (
	floodPause = 20 * time.Millisecond  // between looks at a pane that does not stop
	settleTime = 100 * time.Millisecond // for which a prompt must stand to end a response
)

// newWatcher watches a pane's terminal or a file, or with no path just polls.
func newWatcher(path string) *watcher {
	return &watcher{path: path, active: time.Now(), stop: func() {}}
}

func (w *watcher) close() { w.stop() }

// stir notes that the pane has just changed.
func (w *watcher) stir() {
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
	}
	steps := whilePoll
	if w.writes != nil {
		steps = afterEvent
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(min(limit, steps[min(w.step, len(steps)-1)]*time.Millisecond)):
		w.step++
		return nil
	case <-w.writes:
	}
	since := w.quiet()
	if w.rush++; since > floodPause {
		w.rush = 0
	}
	if w.rush > 8 {
		sleep(ctx, min(limit, floodPause-since))
	}
	w.active, w.step = time.Now(), 0
	return ctx.Err()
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
