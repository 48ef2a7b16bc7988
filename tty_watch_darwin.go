package main

import "syscall"

// A writeEvents is a kqueue. A watch's ID is a descriptor of its file.
type writeEvents struct{ queue int }

func openWriteEvents() (writeEvents, error) {
	queue, err := syscall.Kqueue() // which no child inherits
	return writeEvents{queue}, err
}

func (e writeEvents) add(path string) (id int, err error) {
	fd, err := syscall.Open(path, syscall.O_EVTONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	change := syscall.Kevent_t{Fflags: syscall.NOTE_WRITE | syscall.NOTE_EXTEND | syscall.NOTE_ATTRIB | syscall.NOTE_DELETE}
	syscall.SetKevent(&change, fd, syscall.EVFILT_VNODE, syscall.EV_ADD|syscall.EV_CLEAR)
	if _, err := syscall.Kevent(e.queue, []syscall.Kevent_t{change}, nil, nil); err != nil {
		syscall.Close(fd)
		return 0, err
	}
	return fd, nil
}

func (writeEvents) remove(id int) { syscall.Close(id) }

// next waits for events, and returns the IDs of their watches.
func (e writeEvents) next() (ids []int, err error) {
	var events [64]syscall.Kevent_t
	n, err := syscall.Kevent(e.queue, nil, events[:], nil)
	if err == syscall.EINTR {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	for _, event := range events[:n] {
		ids = append(ids, int(event.Ident))
	}
	return ids, nil
}
