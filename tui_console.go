package main

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"unsafe"
)

const (
	// The alternate screen, no cursor, no wrapping, and pastes in brackets.
	enterScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?2004h"
	leaveScreen = "\x1b[m\x1b[?2004l\x1b[?7h\x1b[?25h\x1b[?1049l"
	// A terminal that knows these shows what comes between them all at once.
	beginFrame = "\x1b[?2026h\x1b[?25l"
	endFrame   = "\x1b[?2026l"
)

// A console is the person's terminal.
type console struct {
	colors bool
	canvas canvas
	shown  []string // each row as it was last written, then the cursor

	mu    sync.Mutex       // guards saved and the output, as a panic anywhere calls leave
	saved *syscall.Termios // nil unless the terminal is ours
}

// enter takes the terminal over. The next frame is drawn in full.
func (c *console) enter() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var mode syscall.Termios
	if err := ioctl(os.Stdin.Fd(), ioctlGetTermios, unsafe.Pointer(&mode)); err != nil {
		return fmt.Errorf("cannot use the terminal: %w", err)
	}
	raw := mode
	raw.Iflag &^= syscall.ICRNL | syscall.INLCR | syscall.IGNCR | syscall.IXON | syscall.ISTRIP
	raw.Lflag &^= syscall.ECHO | syscall.ICANON | syscall.ISIG | syscall.IEXTEN
	raw.Cc[syscall.VMIN], raw.Cc[syscall.VTIME] = 1, 0
	if err := ioctl(os.Stdin.Fd(), ioctlSetTermios, unsafe.Pointer(&raw)); err != nil {
		return fmt.Errorf("cannot use the terminal: %w", err)
	}
	if c.saved == nil {
		c.saved = &mode
		os.Stdout.WriteString(enterScreen)
	}
	c.resize()
	return nil
}

// leave puts the terminal back as it was found.
func (c *console) leave() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.saved != nil {
		os.Stdout.WriteString(leaveScreen)
		ioctl(os.Stdin.Fd(), ioctlSetTermios, unsafe.Pointer(c.saved))
		c.saved = nil
	}
}

// job returns what Ctrl-Z should stop, as kill takes it: our whole group if that
// has the terminal, as under go run, and else only us.
func (c *console) job() int {
	var group int32
	if ioctl(os.Stdin.Fd(), syscall.TIOCGPGRP, unsafe.Pointer(&group)) == nil && int(group) == syscall.Getpgrp() {
		return -int(group)
	}
	return os.Getpid()
}

func (c *console) resize() {
	var size struct{ rows, columns, _, _ uint16 }
	if ioctl(os.Stdout.Fd(), syscall.TIOCGWINSZ, unsafe.Pointer(&size)) != nil || size.rows == 0 || size.columns == 0 {
		size.rows, size.columns = 24, 80
	}
	c.canvas, c.shown = newCanvas(int(size.columns), int(size.rows)), make([]string, size.rows+1)
}

// show draws a frame, and writes the rows that have changed in one go. draw
// returns the cursor's column and row, which are negative for no cursor.
func (c *console) show(draw func(canvas) (x, y int)) {
	c.canvas.clear()
	x, y := draw(c.canvas)
	var b strings.Builder
	for i, row := range c.canvas {
		if text := row.encode(c.colors); text != c.shown[i] {
			c.shown[i] = text
			fmt.Fprintf(&b, "\x1b[%d;1H%s", i+1, text)
		}
	}
	var cursor string
	if y >= 0 {
		cursor = fmt.Sprintf("\x1b[%d;%dH\x1b[?25h", y+1, x+1)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if last := &c.shown[len(c.canvas)]; c.saved != nil && (b.Len() > 0 || cursor != *last) {
		*last = cursor
		os.Stdout.WriteString(beginFrame + b.String() + cursor + endFrame)
	}
}
