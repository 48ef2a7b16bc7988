package main

// This file tells what is new in a pane. A cursor is a place in its output that any
// process can find again, and a follower reads on from one, look by look. Where the
// place is lost or uncertain, they say so: that is a reading's Gap.

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
)

// A cursor is a place in a pane's output. tmux has no line counter, and drops a
// tenth of a full history at a time, so a place is a row that may since have
// moved up by such steps, and a hash of the text before it to tell which.
type cursor struct {
	pane   uint32
	width  uint32
	row    uint32 // where the unfinished line began
	drop   uint32 // how far that was below the top of the screen
	shown  uint32 // how many bytes there were from row on
	server uint32 // hashes: of the tmux server's identity,
	before uint32 // of the text before row,
	above  uint32 // of the text above the screen, which programs cannot redraw,
	after  uint32 // and of the bytes shown
	looks  looks
}

// looks are hashes of a screen's text and of its styles.
type looks struct{ text, paint uint16 }

// repaints reports whether l is the screen was, with only its styles changed.
func (l looks) repaints(was looks) bool { return l.text == was.text && l.paint != was.paint }

func (v *view) looks() looks {
	commandLine := v.styledAt(v.caretLine())
	if v.fullScreen {
		commandLine = -1
	}
	text := fmt.Sprint(v.width, v.height, v.history, joinLines(v.screen()))
	return looks{uint16(hash(text)), uint16(paintHash(v.styled, commandLine))}
}

// The text hashed before a place is at most this long.
const (
	contextLines = 32
	contextBytes = 2048
)

const (
	gapLost      = "some lines were lost: the scrollback overflowed or was cleared"
	gapServer    = "the cursor is from another tmux server, so this is all that the pane holds"
	gapRedrawn   = "the screen was redrawn, so some of these lines may be old"
	gapUncertain = "the place is uncertain, so lines may be missing or repeated"
)

func hash(text string) uint32 { return crc32.ChecksumIEEE([]byte(text)) }

func (c cursor) String() string {
	b := []byte{'p'} // so that it never begins with a dash
	for _, n := range []uint32{c.pane, c.width, c.row, c.drop, c.shown} {
		b = binary.AppendUvarint(b, uint64(n))
	}
	for _, n := range []uint16{uint16(c.server), c.looks.text, c.looks.paint} {
		b = binary.BigEndian.AppendUint16(b, n)
	}
	for _, n := range []uint32{c.before, c.above, c.after} {
		b = binary.BigEndian.AppendUint32(b, n)
	}
	return base64.RawURLEncoding.EncodeToString(append(b, byte(hash(string(b)))))
}

// decodeCursor reads what String wrote, and reports whether text is that.
func decodeCursor(text string) (c cursor, ok bool) {
	b, _ := base64.RawURLEncoding.DecodeString(text)
	b = b[min(1, len(b)):]
	for _, into := range []*uint32{&c.pane, &c.width, &c.row, &c.drop, &c.shown} {
		n, size := binary.Uvarint(b)
		*into, b = uint32(n), b[max(size, 0):]
	}
	var hashes struct {
		Server, Text, Paint  uint16
		Before, Above, After uint32
	}
	binary.Decode(b, binary.BigEndian, &hashes) // if it is short, the check below fails
	c.server, c.looks = uint32(hashes.Server), looks{hashes.Text, hashes.Paint}
	c.before, c.above, c.after = hashes.Before, hashes.Above, hashes.After
	return c, c.String() == text
}

// cursorPane returns the ID of the pane that a cursor is for.
func cursorPane(text string) (id string, ok bool) {
	c, ok := decodeCursor(text)
	return fmt.Sprint("%", c.pane), ok
}

// parseCursor reads a cursor that was given out for pane p.
func parseCursor(text string, p pane) (cursor, error) {
	c, ok := decodeCursor(text)
	if !ok {
		return c, usagef("the cursor %s is not valid; pass the Cursor of an earlier reading exactly, or leave it out", quoted(text))
	}
	if of := fmt.Sprint("%", c.pane); of != p.ID {
		return c, usagef("that cursor is for pane %s, not %s; leave it out to get one for %[2]s", of, p.ID)
	}
	return c, nil
}

// context returns the text just before line i.
func (v *view) context(i int) []string {
	var lines []string
	room := contextBytes
	for i--; i >= 0 && room > 0 && len(lines) < min(contextLines, 4+v.limit/4); i-- {
		text := v.lines[i].text
		lines = append(lines, text[max(0, len(text)-room):]+"\n")
		room -= len(text)
	}
	return lines
}

func (v *view) contextHash(i int) uint32 { return hash(strings.Join(v.context(i), "")) }

// contextRows is how many rows the text before a place can take.
func contextRows(width int) int { return contextLines + 2 + contextBytes/max(width-1, 1) }

// place returns a cursor for the start of line i, with none of it shown.
func (v *view) place(i int) cursor {
	id, _ := strconv.Atoi(v.paneID[1:])
	top := min(i, v.topLine())
	return cursor{
		pane: uint32(id), width: uint32(v.width), server: hash(v.server) & 0xffff,
		row: uint32(v.lines[i].row), drop: uint32(v.lines[i].row - v.lines[top].row),
		before: v.contextHash(i), above: v.contextHash(top),
	}
}

// end returns a cursor for the end of the output.
func (v *view) end() cursor {
	i := v.caretLine()
	if v.fullScreen {
		i = v.topLine()
	}
	c, shown := v.place(i), joinLines(withoutBlankTail(v.lines[i:]))
	c.shown, c.after, c.looks = uint32(len(shown)), hash(shown), v.looks()
	return c
}

// trimmed reports whether tmux may have dropped rows from the history.
func (v *view) trimmed() bool { return v.history >= v.limit-v.trimStep() }
func (v *view) trimStep() int { return max(1, v.limit/10) }

// find returns the lines, newest first, that a place at row can have become.
func (v *view) find(row int, context uint32, reflowed bool) (found []int) {
	first := 0
	if v.lines[0].row > 0 {
		first = v.lineAt(v.lines[0].row + contextRows(v.width) - 1)
	}
	for i := len(v.lines) - 1; i >= first; i-- {
		moved := row - v.lines[i].row
		byTrimming := moved > 0 && moved%v.trimStep() == 0 && v.trimmed()
		possible := reflowed || moved == 0 || byTrimming
		if possible && v.contextHash(i) == context {
			found = append(found, i)
		}
	}
	return found
}

// locate returns the line that c points to, and what is wrong if that is not
// certain. If the view is not deep enough to tell, ok is false.
func (v *view) locate(c cursor) (at int, gap string, ok bool) {
	whole := v.lines[0].row == 0
	if c.server != hash(v.server)&0xffff {
		return 0, gapServer, whole
	}
	reflowed := int(c.width) != v.width
	if found := v.find(int(c.row), c.before, reflowed); found != nil {
		context := v.context(found[0])
		couldBeElsewhere := context == nil || repetitive(context) && !whole
		if len(found) > 1 || v.trimmed() && couldBeElsewhere {
			gap = gapUncertain
		}
		return found[0], gap, whole || !reflowed
	}
	if found := v.find(int(c.row)-int(c.drop), c.above, reflowed); found != nil {
		if v.trimmed() && found[0] == 0 {
			return 0, gapLost, whole
		}
		return found[0], gapRedrawn, whole || !v.trimmed() && !reflowed
	}
	return 0, gapLost, whole
}

// repetitive reports whether lines are a few, over and over.
func repetitive(lines []string) bool {
	return len(slices.Compact(slices.Sorted(slices.Values(lines)))) <= len(lines)/3
}

// A follower reads what a pane prints after a cursor, look by look.
type follower struct {
	tmux *tmux
	pane pane
	// entered says that a line was seen to be echoed and then entered. If the screen
	// comes to look as it did before that, it has been cleared and drawn again.
	entered bool

	at    cursor // moves on only past lines that have left the screen, as others can still change
	began looks  // of the screen at the cursor

	view      *view  // the latest look
	passed    []line // the lines that left the screen between the last two looks
	live      []line // the lines after those; all of the screen for a full-screen program
	old       int    // how many bytes at the start of passed and live the cursor had shown
	changed   bool   // there is new text since the cursor
	repainted bool   // the screen has the text that it had at the cursor, in other styles
	gap       string
}

// twinDepth is how many rows of a full history are read to notice that the text
// before a cursor came twice. That is all of a history of the usual size.
const twinDepth = 2500

// follow starts at a cursor, or with none at the end of the output.
func (t *tmux) follow(p pane, from *cursor) (*follower, error) {
	f := &follower{tmux: t, pane: p}
	if from != nil {
		f.at, f.began = *from, from.looks
		return f, f.read(twinDepth)
	}
	depth := 2 * contextRows(p.Width)
	v, err := t.lookClosely(p, depth)
	if err != nil {
		return nil, err
	}
	f.at = v.end()
	f.began = f.at.looks
	if v.fullScreen { // when the program leaves, what it hid is not new
		behind, err := t.lookBehind(p, depth)
		if err != nil {
			return nil, err
		}
		if behind == nil { // it has just left
			return t.follow(p, nil)
		}
		f.at = behind.end().showing(f.at)
	}
	f.take(v, v.lineAt(int(f.at.row)))
	return f, nil
}

// showing returns the place of c, with what a full-screen program's cursor has shown.
func (c cursor) showing(screen cursor) cursor {
	c.shown, c.after, c.looks = screen.shown, screen.after, screen.looks
	return c
}

// includeScreen goes back, so that what is on the screen is new too.
func (f *follower) includeScreen() {
	v := f.view
	if v.fullScreen {
		f.at = f.at.showing(cursor{})
	} else {
		f.at = v.place(v.topLine())
	}
	f.take(v, v.topLine())
}

// next takes another look.
func (f *follower) next() error { return f.read(0) }

// read looks at least twins rows deep if the history is full, and otherwise only
// as deep as it takes to find the place.
func (f *follower) read(twins int) error {
	margin := 2 * contextRows(f.pane.Width)
	for depth := margin; ; {
		v, err := f.tmux.lookClosely(f.pane, depth)
		if err != nil {
			return err
		}
		f.pane.Width = v.width
		if v.fullScreen {
			f.take(v, 0)
			return nil
		}
		at, gap, ok := v.locate(f.at)
		if !v.trimmed() || v.trimStep() > twins {
			twins = 0 // no other candidate is that near
		}
		if ok && depth >= min(twins, v.history) {
			f.takeAfterGap(v, at, gap)
			return nil
		}
		depth = max(4*depth, twins, v.history-int(f.at.row)+v.height+margin)
	}
}

// takeAfterGap is take, where the place may have been lost on the way to v.
func (f *follower) takeAfterGap(v *view, at int, gap string) {
	live := f.live
	if gap != "" { // from here on, the place is certain again
		f.gap, f.changed, f.at = gap, true, v.place(at)
	}
	f.take(v, at)
	if gap == gapLost { // keep what was seen before it went
		f.passed, f.old = append(slices.Clip(live), f.passed...), 0
	}
}

// take makes v the latest look, in which f.at is line at.
func (f *follower) take(v *view, at int) {
	f.view, f.passed, f.old = v, nil, 0
	top := v.topLine()
	if v.fullScreen {
		at = top
	}
	f.live = withoutBlankTail(v.lines[at:])
	text := joinLines(f.live[:min(len(f.live), v.height+1)])
	if n := int(f.at.shown); n <= len(text) && hash(text[:n]) == f.at.after {
		f.old = n
	}
	fresh := f.old != len(text) || f.old != int(f.at.shown)
	if f.entered && !fresh && at > top {
		f.entered, f.gap, f.at = false, gapRedrawn, v.place(top)
		f.take(v, top)
		return
	}
	f.changed = f.changed || fresh
	f.repainted = v.looks().repaints(f.began)
	if top > at {
		f.passed, f.live = v.lines[at:top], v.screen()
		f.at = v.place(top)
	}
}

// cursor returns the cursor for the end of the latest look.
func (f *follower) cursor() cursor {
	if f.view.fullScreen {
		return f.at.showing(f.view.end()) // keep the place, for the lines that are hidden behind the program
	}
	return f.view.end()
}
