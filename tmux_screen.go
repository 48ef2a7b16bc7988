package main

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
)

// A view is a pane at one instant. Rows count from the oldest in its history.
type view struct {
	paneID, server string
	pid            int
	history, limit int // rows above the screen, and the most that tmux keeps
	caretX, caretY int
	width, height  int
	fullScreen     bool // the alternate screen is on
	appCursor      bool // cursor keys are in application mode
	death          string

	sessionActivity int  // when its session last had a key from a client, in whole seconds since 1970
	watched         bool // an attached client shows it as its active pane

	lines []line // from some row of the history to the foot of the screen
}

// A line has its wrapping undone, and begins on row.
type line struct {
	text   string // without trailing spaces
	spaced bool   // it had some
	row    int
}

func (v *view) fields() []field {
	return []field{
		{"pane_id", &v.paneID}, {"pid}.#{start_time", &v.server}, {"pane_pid", &v.pid},
		{"history_size", &v.history}, {"history_limit", &v.limit},
		{"cursor_x", &v.caretX}, {"cursor_y", &v.caretY}, {"pane_width", &v.width}, {"pane_height", &v.height},
		{"alternate_on", &v.fullScreen}, {"keypad_cursor_flag", &v.appCursor},
		{deathFormat, &v.death},
		{"session_activity", &v.sessionActivity}, {"?pane_active,#{window_active_clients},0", &v.watched},
	}
}

// deadNotice begins the line that tmux adds to a dead pane, which is no output.
const deadNotice = "Pane is dead ("

func (v *view) dead() bool { return v.death != "" }

// captureCmd prints a pane from depth rows above its screen.
func captureCmd(paneID string, depth int, flags ...string) cmd {
	return append(cmd{"capture-pane", "-p", "-t", paneID, "-S", strconv.Itoa(-min(depth, 1<<30))}, flags...)
}

// capture runs captures of one pane, and returns its state at that instant, with no lines.
func (t *tmux) capture(paneID string, captures ...cmd) (*view, []string, error) {
	out, err := t.query(append(captures, cmd{"display-message", "-p", "-t", paneID, t.format(new(view).fields())})...)
	if err != nil {
		return nil, nil, err
	}
	views := scan[view](t, out[len(captures)])
	if len(views) != 1 || views[0].paneID != paneID {
		return nil, nil, notFound("pane " + paneID + " has gone")
	}
	return &views[0], out[:len(captures)], nil
}

// look reads the screen of p and depth rows above it. A pane that has closed, or
// whose ID now belongs to another program, is notFound.
func (t *tmux) look(p pane, depth int) (*view, error) {
	byRow := captureCmd(p.ID, depth, "-N")
	if t.version.Load() >= 304 {
		byRow = append(byRow, "-T") // as -J does
	}
	v, out, err := t.capture(p.ID, captureCmd(p.ID, depth, "-J"), byRow)
	if errors.Is(err, errNoServer) || errors.Is(err, errLostServer) || errors.As(err, new(notFound)) || err == nil && v.pid != p.pid {
		return nil, notFound("pane " + p.ID + " has closed or been restarted")
	}
	if err != nil {
		return nil, err
	}
	v.lines = unwrap(out[0], out[1], max(0, v.history-depth))
	if last := &v.lines[len(v.lines)-1]; v.dead() && strings.HasPrefix(last.text, deadNotice) {
		last.text = ""
	}
	return v, nil
}

// unwrap finds the row on which each line begins, from the same rows captured
// joined and apart. tmux does not say which rows wrap.
func unwrap(joined, rows string, first int) []line {
	lines := make([]line, 0, strings.Count(joined, "\n"))
	for text := range strings.SplitSeq(strings.TrimSuffix(joined, "\n"), "\n") {
		trimmed := strings.TrimRight(text, " ")
		lines = append(lines, line{trimmed, trimmed != text, first})
		for taken := 0; ; {
			var row string
			row, rows, _ = strings.Cut(rows, "\n")
			first++
			if taken += len(row); taken >= len(text) || rows == "" {
				break
			}
		}
	}
	return lines
}

// lineAt returns the index of the line that covers row.
func (v *view) lineAt(row int) int {
	at, exact := slices.BinarySearchFunc(v.lines, row, func(l line, row int) int { return l.row - row })
	if exact {
		return at
	}
	return max(at-1, 0)
}

// caretLine returns the index of the line that the caret is on.
func (v *view) caretLine() int { return v.lineAt(v.history + v.caretY) }

// topLine returns the index of the first line on the screen.
func (v *view) topLine() int {
	if v.dead() {
		return v.lineAt(v.history - 1) // tmux scrolled by a row to add its notice
	}
	return v.lineAt(v.history)
}

// screen returns the lines on the screen, without the blank tail.
func (v *view) screen() []line { return withoutBlankTail(v.lines[v.topLine():]) }

func withoutBlankTail(lines []line) []line {
	for len(lines) > 0 && lines[len(lines)-1].text == "" {
		lines = lines[:len(lines)-1]
	}
	return lines
}

func joinLines(lines []line) string {
	var b strings.Builder
	for i, l := range lines {
		if i > 0 {
			b.WriteByte('\n')
		}
		b.WriteString(l.text)
	}
	return b.String()
}

// lastLines returns a pane's last n lines, or its screen if n is 0.
func (t *tmux) lastLines(paneID string, n int, colors bool) ([]string, error) {
	flags := "-J"
	if colors {
		flags += "e"
	}
	for depth := n; ; depth *= 4 { // wrapped lines take more rows
		out, err := t.run(captureCmd(paneID, depth, flags), cmd{"display-message", "-p", "-t", paneID, "#{history_size}"})
		if err != nil {
			return nil, err
		}
		lines := splitCapture(out[0])
		history, _ := strconv.Atoi(strings.TrimSpace(out[1]))
		if n == 0 {
			return lines, nil
		}
		if len(lines) > n || depth >= history {
			return lines[max(0, len(lines)-n):], nil
		}
	}
}

// splitCapture cuts a capture into lines, without trailing spaces or a blank tail.
func splitCapture(text string) []string {
	text = strings.TrimRight(text, " \n")
	if last := strings.LastIndexByte(text, '\n') + 1; strings.HasPrefix(strings.TrimLeft(text[last:], "\x1b[0123456789;m"), deadNotice) {
		text = strings.TrimRight(text[:last], " \n")
	}
	if text == "" {
		return nil
	}
	lines := strings.Split(text, "\n")
	for i, l := range lines {
		lines[i] = strings.TrimRight(l, " ")
	}
	return lines
}

// scrollback returns all of a pane's lines. tmux serves nobody during a capture,
// so a long history is read in parts, unless it moves meanwhile.
func (t *tmux) scrollback(p pane) ([]string, error) {
	step := max(100, 500_000/max(p.Width, 1))
	first, out, err := t.capture(p.ID, captureCmd(p.ID, step, "-J"))
	if err != nil {
		return nil, err
	}
	parts := []string{out[0]}
	for depth := step; depth < first.history; depth += step {
		// Each part ends with the first row of the one before, which shows whether a line wraps there.
		end := strconv.Itoa(-depth)
		v, out, err := t.capture(p.ID, captureCmd(p.ID, depth+step, "-J", "-E", end), captureCmd(p.ID, depth, "-J", "-E", end))
		if err != nil {
			return nil, err
		}
		if v.history != first.history || v.width != first.width {
			return t.lastLines(p.ID, 1<<30, false)
		}
		parts = append(parts, strings.TrimSuffix(out[0], out[1]))
	}
	slices.Reverse(parts)
	return splitCapture(strings.Join(parts, "")), nil
}

// aroundCaret cuts the caret's line in two.
func (v *view) aroundCaret() (left, right string) {
	l := v.lines[v.caretLine()]
	want, cells, joined := (v.history+v.caretY-l.row)*v.width+v.caretX, 0, false
	for i, r := range l.text {
		// tmux draws emoji that are joined, or given a skin tone, as one.
		combines := joined || runeWidth(r) == 0 || 0x1f3fb <= r && r <= 0x1f3ff
		if joined = r == '\u200d'; combines {
			continue
		}
		if cells >= want {
			return l.text[:i], l.text[i:]
		}
		cells = advance(cells, r, v.width)
	}
	return l.text + strings.Repeat(" ", max(0, want-cells)), ""
}

// advance returns the cell after r, in a line that wraps at width.
func advance(cell int, r rune, width int) int {
	col := cell % width
	switch w := runeWidth(r); {
	case r == '\t':
		return cell + max(1, min(8-col%8, width-1-col))
	case col+w > width: // a wide character does not straddle the edge
		return cell + 1 + w
	default:
		return cell + w
	}
}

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
		return c, usagef("the cursor %s is not valid; pass the Cursor of an earlier reading exactly, or leave it out", quoted(text))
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

// A follower reads what a pane prints after a cursor, look by look.
type follower struct {
	tmux *tmux
	pane pane
	// entered says that a line was seen to be echoed and then entered. If the screen
	// comes to look as it did before that, it has been cleared and drawn again.
	entered bool

	at cursor // moves on only past lines that have left the screen, as others can still change

	view    *view  // the latest look
	passed  []line // the lines that left the screen between the last two looks
	live    []line // the lines after those; all of the screen for a full-screen program
	old     int    // how many bytes at the start of passed and live the cursor had shown
	changed bool   // there is anything new since the cursor
	gap     string
}

// follow starts at a cursor, or with none at the end of the output.
func (t *tmux) follow(p pane, from *cursor) (*follower, error) {
	f := &follower{tmux: t, pane: p}
	if from != nil {
		f.at = *from
		// Deep enough to notice, in a usual history, that the same text came twice.
		return f, f.read(2500)
	}
	v, err := t.look(p, 2*contextRows(p.Width))
	if err != nil {
		return nil, err
	}
	f.at = v.end()
	f.take(v, v.lineAt(int(f.at.row)))
	return f, nil
}

// next takes another look.
func (f *follower) next() error { return f.read(0) }

// read looks at least sure rows deep if the history is full, and otherwise only
// as deep as it takes to find the place.
func (f *follower) read(sure int) error {
	margin := 2 * contextRows(f.pane.Width)
	for depth := margin; ; {
		v, err := f.tmux.look(f.pane, depth)
		if err != nil {
			return err
		}
		f.pane.Width = v.width
		if v.fullScreen {
			f.take(v, 0)
			return nil
		}
		at, gap, ok := v.locate(f.at)
		if !v.trimmed() || v.trimStep() > sure {
			sure = 0 // no other candidate is that near
		}
		if ok && depth >= min(sure, v.history) {
			live := f.live
			if gap != "" { // from here on, the place is certain again
				f.gap, f.changed, f.at = gap, true, v.place(at)
			}
			f.take(v, at)
			if gap == gapLost { // keep what was seen before it went
				f.passed, f.old = append(slices.Clip(live), f.passed...), 0
			}
			return nil
		}
		depth = max(4*depth, sure, v.history-int(f.at.row)+v.height+margin)
	}
}

// take makes v the latest look, in which f.at is line at.
func (f *follower) take(v *view, at int) {
	f.view, f.passed, f.old = v, nil, 0
	if v.fullScreen {
		at = v.topLine()
	}
	f.live = withoutBlankTail(v.lines[at:])
	text := joinLines(f.live[:min(len(f.live), v.height+1)])
	if n := int(f.at.shown); n <= len(text) && hash(text[:n]) == f.at.after {
		f.old = n
	}
	fresh := f.old != len(text) || f.old != int(f.at.shown)
	if f.entered && !fresh && !v.fullScreen && at > v.topLine() {
		f.entered, f.gap, f.at = false, gapRedrawn, v.place(v.topLine())
		f.take(v, v.topLine())
		return
	}
	f.changed = f.changed || fresh
	if top := v.topLine(); !v.fullScreen && top > at {
		f.passed, f.live = v.lines[at:top], v.screen()
		f.at = v.place(top)
	}
}

// cursor returns the cursor for the end of the latest look.
func (f *follower) cursor() cursor {
	end := f.view.end()
	if !f.view.fullScreen {
		return end
	}
	c := f.at // keep the place, for the lines that are hidden behind the program
	c.shown, c.after = end.shown, end.after
	return c
}
