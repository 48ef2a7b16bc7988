package main

import (
	"bytes"
	"context"
	"os"
	"time"
)

// A mark is how the shell reports a step: open, a value, and shut.
type mark struct{ open, shut string }

// marks are those of one command. They are escape sequences that tmux ignores,
// or, where only the screen can be read, concealed text.
type marks struct {
	id       string
	onScreen bool
}

const markCode = "7777;"

func (m marks) mark(name, screenShut string) mark {
	if m.onScreen {
		return mark{"<" + markCode + name, screenShut}
	}
	return mark{"\x1b]" + markCode + name, "\a"}
}

func (m marks) ready() mark { return mark{m.mark("R", "").open, ";"} }
func (m marks) start() mark { return m.mark(m.id+"S", ">\n") }
func (m marks) end() mark   { return m.mark(m.id+"E", ">") }

// A source gives what a pane prints.
type source interface {
	// read returns more, or os.ErrDeadlineExceeded, or io.EOF if no more can be had.
	read(deadline time.Time) ([]byte, error)
	// unsettled returns output that read has not given yet, and what was lost.
	unsettled() (preview, gap string)
	// interrupt begins to close the source, which ends any read. It and fullScreen are safe from any goroutine.
	interrupt()
	fullScreen() bool
	close()
}

// A tap finds marks in a source.
type tap struct {
	source
	held []byte // read, and not yet passed on
}

// until passes output to sink, if any, up to the next m, and returns m's value.
func (t *tap) until(m mark, deadline time.Time, sink func([]byte)) (value string, err error) {
	pass := func(n int) {
		if sink != nil && n > 0 {
			sink(t.held[:n])
		}
		t.held = t.held[n:]
	}
	for {
		if at := bytes.Index(t.held, []byte(m.open)); at >= 0 {
			pass(at)
			if value, rest, whole := bytes.Cut(t.held[len(m.open):], []byte(m.shut)); whole {
				t.held = rest
				return string(value), nil
			}
		} else {
			partial := min(len(m.open)-1, len(t.held)) // the mark may come in two reads
			for !bytes.HasSuffix(t.held, []byte(m.open[:partial])) {
				partial--
			}
			pass(len(t.held) - partial)
		}
		if time.Now().After(deadline) {
			return "", os.ErrDeadlineExceeded
		}
		t.held = bytes.Clone(t.held) // the source reuses its buffer
		data, err := t.read(deadline)
		if err != nil {
			return "", err
		}
		if len(t.held) == 0 {
			t.held = data
		} else {
			t.held = append(t.held, data...)
		}
	}
}

// openTap reads a pane through pipe-pane, unless the person has their own pipe there.
func (t *tmux) openTap(p pane, id string) (*tap, marks, error) {
	pipe, err := t.openPipe(p, id)
	if pipe != nil || err != nil {
		return &tap{source: pipe}, marks{id, false}, err
	}
	f, err := t.follow(p, nil)
	ctx, cancel := context.WithCancel(context.Background())
	m := marks{id, true}
	return &tap{source: &screenSource{follower: f, clock: newWatcher(p.tty), marks: m, ctx: ctx, cancel: cancel}}, m, err
}
