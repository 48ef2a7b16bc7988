package main

// This file keeps the process's temporary directory, which holds what tmux must
// reach by a path: links to pipes, FIFOs, and long texts on their way to a buffer.

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
)

// A privateDir holds this process's links and FIFOs. It is made on first use,
// inside a directory that the user's processes share, where each clears away
// what killed ones left.
type privateDir struct {
	mu   sync.Mutex // guards the rest
	dir  string
	lock *os.File // the directory, locked for as long as we live

	restored *os.File // an earlier one, likewise
}

func sharedName() string { return "tmux-mcp-" + strconv.Itoa(os.Getuid()) }

func (d *privateDir) path() (string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, err := os.Stat(d.dir); err == nil { // cleaners of /tmp remove old directories
		return d.dir, nil
	}
	shared, err := filepath.Abs(filepath.Join(os.TempDir(), sharedName()))
	// Another process may remove either directory before ours is locked.
	for tries := 0; tries < 20; tries++ {
		if err = d.make(shared); err == nil {
			return d.dir, nil
		}
	}
	return "", fmt.Errorf("cannot make a temporary directory: %w; set TMPDIR to one that you can write", err)
}

func (d *privateDir) make(shared string) error {
	if err := os.Mkdir(shared, 0o700); os.IsExist(err) {
		var s syscall.Stat_t
		if syscall.Lstat(shared, &s) == nil && (int(s.Uid) != os.Getuid() || s.Mode&0o077 != 0) {
			shared = filepath.Dir(shared) // someone else could swap what is in it
		} else {
			sweep(shared)
		}
	}
	dir, err := os.MkdirTemp(shared, "tmux-mcp")
	if err != nil {
		return err
	}
	d.lock.Close()
	if d.lock, err = lockDir(dir); err == nil {
		d.dir = dir
		_, err = os.Stat(dir)
	}
	return err
}

// restore makes sure of a directory that path gave, for one whose name others have been told.
func (d *privateDir) restore(dir string) (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	d.restored, err = lockDir(dir)
	return err
}

func lockDir(dir string) (*os.File, error) {
	f, err := os.Open(dir)
	if err == nil && syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == syscall.EWOULDBLOCK {
		f.Close()
		return nil, syscall.EWOULDBLOCK
	}
	return f, err
}

// sweep removes the directories in shared that nobody has locked.
func sweep(shared string) {
	entries, _ := os.ReadDir(shared)
	for _, e := range entries {
		if lock, err := lockDir(filepath.Join(shared, e.Name())); err == nil {
			os.RemoveAll(lock.Name())
			lock.Close()
		}
	}
}

func (d *privateDir) remove() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.dir != "" {
		os.RemoveAll(d.dir)
		if shared := filepath.Dir(d.dir); filepath.Base(shared) == sharedName() {
			os.Remove(shared) // if it is empty
		}
	}
}
