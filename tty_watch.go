package main

// Being woken when a terminal or a file is written. The system's side is a
// writeEvents: inotify on Linux, and kqueue on macOS.

import (
	"os"
	"slices"
	"sync"
	"time"
)

// floodRest is the pause after each batch of events, in which the kernel merges those of a flood.
const floodRest = time.Millisecond

// A writeWatches hands the system's events to those who wait for them.
type writeWatches struct {
	events writeEvents

	mu      sync.Mutex              // guards waiting
	waiting map[int][]chan struct{} // by the ID of a watch
}

// One instance serves the whole process, because Linux gives a user only 128.
var sharedWatches = sync.OnceValues(func() (*writeWatches, error) {
	events, err := openWriteEvents()
	if err != nil {
		return nil, err
	}
	w := &writeWatches{events: events, waiting: map[int][]chan struct{}{}}
	go w.deliver()
	return w, nil
})

// watchWrites returns a channel that is signalled when a terminal or a file is
// written, touched or removed. It is nil if that cannot be had, and the caller must poll.
func watchWrites(path string) (writes <-chan struct{}, stop func()) {
	if macLimits && !isRegularFile(path) {
		return nil, func() {}
	}
	w, err := sharedWatches()
	if err != nil {
		return nil, func() {}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	id, err := w.events.add(path)
	if err != nil {
		return nil, func() {}
	}
	ch := make(chan struct{}, 1)
	w.waiting[id] = append(w.waiting[id], ch)
	return ch, sync.OnceFunc(func() { w.leave(id, ch) })
}

func isRegularFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func (w *writeWatches) leave(id int, ch chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waiting[id] = slices.DeleteFunc(w.waiting[id], func(c chan struct{}) bool { return c == ch })
	if len(w.waiting[id]) == 0 {
		delete(w.waiting, id)
		w.events.remove(id)
	}
}

func (w *writeWatches) deliver() {
	for {
		ids, err := w.events.next()
		if err != nil {
			return
		}
		w.mu.Lock()
		for _, id := range ids {
			for _, ch := range w.waiting[id] {
				signalOnce(ch)
			}
		}
		w.mu.Unlock()
		time.Sleep(floodRest)
	}
}
