package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
	"unicode"
	"unicode/utf8"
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

// A keypress is a key or a paste. A sequence that means nothing here is the zero value.
type keypress struct {
	name string // as tmux spells it; empty for a paste
	text string // what it types, if anything
}

// How long the rest of an escape sequence, or of a paste, may take to come.
const (
	escapePatience = 25 * time.Millisecond
	pastePatience  = time.Second
)

// readKeys hands input to the loop. It does not read again until the loop is done
// with it, so a key that lends the terminal out leaves no reader behind.
func (u *tui) readKeys() {
	defer u.quit()
	var unread string // these two belong to the loop
	var reads int
	take := func(final bool) {
		for unread != "" && u.ctx.Err() == nil {
			k, n := parseKey(unread, final)
			if n == 0 {
				return
			}
			unread = unread[n:]
			u.press(k)
		}
	}
	for buf, taken := make([]byte, 64<<10), make(chan struct{}); u.ctx.Err() == nil; <-taken {
		n, err := os.Stdin.Read(buf)
		if err != nil {
			return
		}
		u.post(u.ctx, func() {
			defer func() { taken <- struct{}{} }()
			unread += string(buf[:n])
			reads++
			if take(false); unread == "" {
				return
			}
			patience, then := escapePatience, reads
			if strings.HasPrefix(unread, pasteStart) {
				patience = pastePatience
			}
			time.AfterFunc(patience, func() { u.post(u.ctx, func() { take(reads == then) }) })
		})
	}
}

// parseKey returns the first key in input, which is not empty, and its length.
// That is 0 if more may follow, unless final says that nothing will.
func parseKey(input string, final bool) (k keypress, n int) {
	if rest, ok := strings.CutPrefix(input, pasteStart); ok {
		text, rest, whole := strings.Cut(rest, pasteEnd)
		if !whole && !final {
			return k, 0
		}
		return keypress{text: strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)}, len(input) - len(rest)
	}
	r, n := utf8.DecodeRuneInString(input)
	whole := utf8.FullRuneInString(input) && input != "\x1b"
	if strings.HasPrefix(input, "\x1b[") || strings.HasPrefix(input, "\x1bO") {
		n, whole = sequenceLength(input)
	}
	if !whole && !final {
		return k, 0
	}
	switch k.name = nameOfKey(input[:n]); {
	case r == ' ':
		k.text = " "
	case k.name != "" || r == '\x1b' || r == utf8.RuneError:
	case r < ' ':
		k.name = "C-" + string(unicode.ToLower(r+'@'))
	case !unicode.IsControl(r):
		k.name, k.text = input[:n], input[:n]
	}
	return k, n
}

// otherKeys are what terminals send beside the forms in namedKeys.
var otherKeys = [][2]string{
	{"Up", "\x1bOA"}, {"Down", "\x1bOB"}, {"Right", "\x1bOC"}, {"Left", "\x1bOD"}, {"BSpace", "\b"}, {"Enter", "\n"},
	{"Home", "\x1b[H"}, {"Home", "\x1bOH"}, {"Home", "\x1b[7~"}, {"End", "\x1b[F"}, {"End", "\x1bOF"}, {"End", "\x1b[8~"},
}

func nameOfKey(sent string) string {
	for _, key := range slices.Concat(namedKeys, otherKeys) {
		if key[1] == sent {
			return key[0]
		}
	}
	return ""
}

// sequenceLength measures what begins with ESC and one more byte: parameters,
// then a final byte. It is not whole if text ends first.
func sequenceLength(text string) (n int, whole bool) {
	for n = 2; n < len(text); n++ {
		if c := text[n]; '@' <= c && c <= '~' {
			return n + 1, true
		} else if c < ' ' || c > '~' {
			return n, true
		}
	}
	return n, false
}
