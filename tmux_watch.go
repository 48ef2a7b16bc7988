package main

// This file keeps idle waits cheap. Some changes to a pane bring no event: what is
// written through /dev/tty, what the kernel echoes, a resize, and everything on a
// system without inotify. Instead of every wait looking for those by itself, one
// sweep asks tmux about all panes at once, and wakes the waits whose panes changed.

import (
	"sync"
	"time"
)

// A paneSweep runs for as long as any wait has been idle.
type paneSweep struct {
	mu      sync.Mutex               // guards the rest
	waiting map[chan struct{}]string // the pane ID that each channel is for
	period  time.Duration            // the shortest that any of them has asked for
	running bool
}

// A pulse is a cheap summary of a pane.
type pulse struct {
	paneID   string
	activity int    // when its window last had output, in whole seconds since 1970
	state    string // what can change with no output
}

func (p *pulse) fields() []field {
	return []field{{"pane_id", &p.paneID}, {"window_activity", &p.activity}, {"pane_pid} #{pane_dead} #{pane_width} #{pane_height} #{history_size", &p.state}}
}

// watch returns a watcher for p.
func (t *tmux) watch(p pane) *watcher {
	w := newWatcher(p.tty)
	w.delegate = func(period time.Duration) (<-chan struct{}, func()) { return t.joinSweep(p.ID, period) }
	return w
}

// joinSweep returns a channel that is signalled within period of any change to a pane.
func (t *tmux) joinSweep(paneID string, period time.Duration) (changes <-chan struct{}, leave func()) {
	s, ch := &t.sweep, make(chan struct{}, 1)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.running {
		s.running, s.period, s.waiting = true, period, map[chan struct{}]string{}
		go t.runSweeps(period)
	}
	s.waiting[ch], s.period = paneID, min(s.period, period)
	return ch, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.waiting, ch)
	}
}

// runSweeps sweeps until nobody is waiting.
func (t *tmux) runSweeps(period time.Duration) {
	s := &t.sweep
	var before map[string]pulse
	var since int // the second in which the last sweep began
	for {
		time.Sleep(period)
		s.mu.Lock()
		s.running, period = len(s.waiting) > 0, s.period
		running := s.running
		s.mu.Unlock()
		if !running {
			return
		}
		began := int(time.Now().Unix())
		pulses, _ := list[pulse](t, "list-panes", "-a") // after a failure every wait looks, and meets it for itself
		now := make(map[string]pulse, len(pulses))
		for _, p := range pulses {
			now[p.paneID] = p
		}
		s.mu.Lock()
		for ch, id := range s.waiting {
			p, exists := now[id]
			if !exists || p != before[id] || p.activity >= since {
				signalOnce(ch)
			}
		}
		s.mu.Unlock()
		before, since = now, began
	}
}
