//go:build linux && !poll

package main

import (
	"encoding/binary"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

// One inotify instance serves every watch, because a user may have only 128.
var inotify struct {
	mu       sync.Mutex // guards the rest
	fd       int
	watchers map[int][]chan struct{} // by watch descriptor
}

// watchWrites returns a channel that is signalled when a program writes to a
// terminal or a file, or that goes. It is nil if that cannot be had.
func watchWrites(path string) (writes <-chan struct{}, stop func()) {
	inotify.mu.Lock()
	defer inotify.mu.Unlock()
	if inotify.watchers == nil {
		fd, err := syscall.InotifyInit1(syscall.IN_CLOEXEC | syscall.IN_NONBLOCK)
		if err != nil {
			return nil, func() {}
		}
		inotify.fd, inotify.watchers = fd, map[int][]chan struct{}{}
		go readInotify(os.NewFile(uintptr(fd), "inotify"))
	}
	wd, err := syscall.InotifyAddWatch(inotify.fd, path, syscall.IN_MODIFY|syscall.IN_DELETE_SELF|syscall.IN_CLOSE_WRITE)
	if err != nil {
		return nil, func() {}
	}
	ch := make(chan struct{}, 1)
	inotify.watchers[wd] = append(inotify.watchers[wd], ch)
	return ch, func() {
		inotify.mu.Lock()
		defer inotify.mu.Unlock()
		inotify.watchers[wd] = slices.DeleteFunc(inotify.watchers[wd], func(c chan struct{}) bool { return c == ch })
		if len(inotify.watchers[wd]) == 0 {
			delete(inotify.watchers, wd)
			syscall.InotifyRmWatch(inotify.fd, uint32(wd))
		}
	}
}

func readInotify(f *os.File) {
	buf := make([]byte, 256*syscall.SizeofInotifyEvent) // events on files have no names
	for {
		n, err := f.Read(buf)
		if err != nil {
			return
		}
		inotify.mu.Lock()
		for event := range slices.Chunk(buf[:n], syscall.SizeofInotifyEvent) {
			for _, ch := range inotify.watchers[int(int32(binary.NativeEndian.Uint32(event)))] {
				signalOnce(ch)
			}
		}
		inotify.mu.Unlock()
		time.Sleep(time.Millisecond) // under a flood, the kernel merges events meanwhile
	}
}
