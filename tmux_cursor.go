package main

import (
	"encoding/base64"
	"encoding/binary"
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
	b = binary.BigEndian.AppendUint16(b, uint16(c.server))
	for _, n := range []uint32{c.before, c.above, c.after} {
		b = binary.BigEndian.AppendUint32(b, n)
	}
	return base64.RawURLEncoding.EncodeToString(append(b, byte(hash(string(b)))))
}

// parseCursor reads a cursor that was given out for pane p.
func parseCursor(text string, p pane) (c cursor, err error) {
	b, _ := base64.RawURLEncoding.DecodeString(text)
	b = b[min(1, len(b)):]
	for _, into := range []*uint32{&c.pane, &c.width, &c.row, &c.drop, &c.shown} {
		n, size := binary.Uvarint(b)
		*into, b = uint32(n), b[max(size, 0):]
	}
	if len(b) == 15 {
		c.server = uint32(binary.BigEndian.Uint16(b))
		c.before, c.above, c.after = binary.BigEndian.Uint32(b[2:]), binary.BigEndian.Uint32(b[6:]), binary.BigEndian.Uint32(b[10:])
	}
	if c.String() != text {
		return c, usagef("the cursor %s is not valid; pass the Cursor of an earlier reading exactly, or leave it out", clip(text))
	}
	if of := "%" + strconv.Itoa(int(c.pane)); of != p.ID {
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
	c.shown, c.after = uint32(len(shown)), hash(shown)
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
		if (reflowed || moved == 0 || moved > 0 && moved%v.trimStep() == 0 && v.trimmed()) && v.contextHash(i) == context {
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
		if v.trimmed() && (context == nil || repetitive(context) && !whole) || len(found) > 1 {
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
