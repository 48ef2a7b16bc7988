package main

// The TUI's terminal: taking it over and giving it back, writing frames, and
// reading keys, pastes and the mouse.

import (
	"cmp"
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
	// The alternate screen, no cursor, no wrapping, pastes in brackets, and reports of the mouse.
	enterScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?2004h\x1b[?1000h\x1b[?1006h"
	leaveScreen = "\x1b[m\x1b[?1006l\x1b[?1000l\x1b[?2004l\x1b[?7h\x1b[?25h\x1b[?1049l"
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
// returns the cell that has the caret, or nil.
func (c *console) show(draw func(canvas) (caret *glyph)) {
	c.canvas.clear()
	caret := draw(c.canvas)
	var b strings.Builder
	for i, row := range c.canvas {
		if text := row.encode(c.colors); text != c.shown[i] {
			c.shown[i] = text
			fmt.Fprintf(&b, "\x1b[%d;1H%s", i+1, text)
		}
	}
	var cursor string
	if x, y, shown := c.canvas.find(caret); shown {
		cursor = fmt.Sprintf("\x1b[%d;%dH\x1b[?25h", y+1, x+1)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	lastCursor := &c.shown[len(c.canvas)]
	changed := b.Len() > 0 || cursor != *lastCursor
	if changed && c.saved != nil {
		*lastCursor = cursor
		os.Stdout.WriteString(beginFrame + b.String() + cursor + endFrame)
	}
}

// A keypress is a key, a paste or a use of the mouse. A sequence that means nothing here is the zero value.
type keypress struct {
	name string // as tmux spells it; empty for a paste
	text string // what it types, if anything

	mouse mouseAction
	x, y  int // where the mouse is, from 0
}

type mouseAction int

const (
	mouseNone mouseAction = iota
	mouseClick
	mouseWheelUp
	mouseWheelDown
	mouseOther // such as a release, or another button
)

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
			take(false)
			if unread == "" {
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
	if strings.HasPrefix(input, oldMouseReport) {
		n = min(len(input), oldMouseLength)
		whole = n == oldMouseLength
	}
	if !whole && !final {
		return k, 0
	}
	if strings.HasPrefix(input, oldMouseReport) || strings.HasPrefix(input, mouseReport) {
		return parseMouse(input[:n]), n
	}
	k.name = nameOfKey(input[:n])
	switch {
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

// A terminal that lacks the newer report sends three raw bytes, which must not pass for keys.
const (
	mouseReport    = "\x1b[<"
	oldMouseReport = "\x1b[M"
	oldMouseLength = len(oldMouseReport) + 3
)

func parseMouse(report string) keypress {
	var button, x, y int
	if strings.HasPrefix(report, oldMouseReport) && len(report) == oldMouseLength {
		button, x, y = int(report[3])-' ', int(report[4])-' ', int(report[5])-' '
	} else if _, err := fmt.Sscanf(report, mouseReport+"%d;%d;%dM", &button, &x, &y); err != nil {
		return keypress{mouse: mouseOther}
	}
	action := map[int]mouseAction{0: mouseClick, 64: mouseWheelUp, 65: mouseWheelDown}[button]
	return keypress{mouse: cmp.Or(action, mouseOther), x: x - 1, y: y - 1}
}

// otherKeys are what terminals send beside the forms in namedKeys.
var otherKeys = []namedKey{
	{"Up", "\x1bOA"}, {"Down", "\x1bOB"}, {"Right", "\x1bOC"}, {"Left", "\x1bOD"}, {"BSpace", "\b"}, {"Enter", "\n"},
	{"Home", "\x1b[H"}, {"Home", "\x1bOH"}, {"Home", "\x1b[7~"}, {"End", "\x1b[F"}, {"End", "\x1bOF"}, {"End", "\x1b[8~"},
}

func nameOfKey(sent string) string {
	for _, key := range slices.Concat(namedKeys, otherKeys) {
		if key.sends == sent {
			return key.name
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
