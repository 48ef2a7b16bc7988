package main

import (
	"encoding/binary"
	"os"
	"slices"
	"syscall"
)

// A writeEvents is an inotify instance. Two watches of one file have the same ID.
type writeEvents struct {
	fd     int
	file   *os.File // fd again, read through Go's poller
	buffer []byte
}

func openWriteEvents() (writeEvents, error) {
	fd, err := syscall.InotifyInit1(syscall.IN_CLOEXEC | syscall.IN_NONBLOCK)
	if err != nil {
		return writeEvents{}, err
	}
	return writeEvents{fd, os.NewFile(uintptr(fd), "inotify"), make([]byte, 256*syscall.SizeofInotifyEvent)}, nil
}

func (e writeEvents) add(path string) (id int, err error) {
	var mask uint32 = syscall.IN_MODIFY | syscall.IN_ATTRIB | syscall.IN_DELETE_SELF
	if !macLimits {
		mask |= syscall.IN_CLOSE_WRITE
	}
	return syscall.InotifyAddWatch(e.fd, path, mask)
}

func (e writeEvents) remove(id int) { syscall.InotifyRmWatch(e.fd, uint32(id)) }

// next waits for events, and returns the IDs of their watches.
func (e writeEvents) next() (ids []int, err error) {
	n, err := e.file.Read(e.buffer)
	for event := range slices.Chunk(e.buffer[:n], syscall.SizeofInotifyEvent) { // events on files have no names
		ids = append(ids, int(int32(binary.NativeEndian.Uint32(event))))
	}
	return ids, err
}
