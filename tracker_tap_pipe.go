package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A pipeSource gives a pane's raw output.
type pipeSource struct {
	out   *os.File
	life  *os.File // the pipe ends when this closes, even by our death
	stand *os.File // stands in for the writer of out, until that has come
	paths []string
	buf   *[64 << 10]byte
	ended func() (bool, error) // asks tmux
}

// pipeLinger is how long a pipe of ours may take to end.
const pipeLinger = 2 * time.Second

var pipeBuffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// pipeScript is what tmux runs as the pipe. No format tells whose a pipe is, so
// we never close one through tmux: this ends itself.
const pipeScript = `
	# Opening a FIFO for both ways first keeps the real open from blocking.
	exec 3<&0 4<>%[1]s >%[1]s 4<>%[2]s <%[2]s 4<&-
	cat <&3 &
	exec >&- 3<&-
	read x
	kill $!
`

// openPipe returns nil if the pane already has a pipe.
func (t *tmux) openPipe(p pane, id string) (_ *pipeSource, err error) {
	dir, err := t.dir.path()
	if err != nil {
		return nil, err
	}
	out, life := filepath.Join(dir, id+".out"), filepath.Join(dir, id+".life")
	s := &pipeSource{paths: []string{out, life}}
	err = cmp.Or(syscall.Mkfifo(out, 0o600), syscall.Mkfifo(life, 0o600))
	open := func(path string, mode int) *os.File {
		fd, failure := syscall.Open(path, mode|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
		err = cmp.Or(err, failure)
		return os.NewFile(uintptr(fd), path) // os.Open would give a FIFO no deadlines on macOS
	}
	s.out, s.stand, s.life = open(out, syscall.O_RDONLY), open(out, syscall.O_WRONLY), open(life, syscall.O_RDWR)

	script := strings.ReplaceAll(literal(fmt.Sprintf(squeeze(pipeScript), shellQuote(out), shellQuote(life))), "%", "%%")
	// With -I, tmux notices the pipe's end at once. Another process's may be just ending.
	var opened bool
	if err == nil {
		opened, err = poll(context.Background(), 15*time.Millisecond, func() (bool, error) {
			said, err := t.run(cmd{"if-shell", "-F", "-t", p.ID, "#{||:#{pane_pipe}," + p.goneFormat() + "}",
				encode(cmd{"display-message", "-p", "taken"}), encode(cmd{"pipe-pane", "-IO", "-t", p.ID, script})})
			return err == nil && !strings.Contains(said[0], "taken"), err
		})
	}
	if !opened {
		s.release()
		return nil, err
	}
	s.buf = pipeBuffers.Get().(*[64 << 10]byte)
	s.ended = func() (bool, error) {
		said, err := t.run(cmd{"display-message", "-p", "-t", p.ID, "#{pane_pipe}"})
		return err == nil && said[0] != "1\n", err
	}
	return s, nil
}

func (s *pipeSource) read(deadline time.Time) ([]byte, error) {
	s.out.SetReadDeadline(deadline)
	n, err := s.out.Read(s.buf[:])
	if n > 0 && s.paths != nil {
		s.unlink()
	}
	return s.buf[:n], err
}

func (s *pipeSource) unlink() {
	s.stand.Close()
	for _, path := range s.paths {
		os.Remove(path)
	}
	s.paths = nil
}

func (s *pipeSource) release() {
	s.unlink()
	s.life.Close()
	s.out.Close()
}

// close waits for the pipe to end, so that the next command finds the pane free.
func (s *pipeSource) close() {
	s.life.Close()
	s.stand.Close()
	if s.paths != nil { // the writer may have yet to come, so out can tell nothing
		poll(context.Background(), pipeLinger, s.ended)
	}
	// On macOS the end of a FIFO wakes nobody, but a fresh read sees it.
	for began := time.Now(); time.Since(began) < pipeLinger; {
		if _, err := s.read(time.Now().Add(2 * time.Millisecond)); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
	}
	s.release()
	pipeBuffers.Put(s.buf)
}

func (s *pipeSource) interrupt()                  { s.life.Close() }
func (s *pipeSource) fullScreen() bool            { return false } // the transcript sees that
func (s *pipeSource) unsettled() (string, string) { return "", "" }
