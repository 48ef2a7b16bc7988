package main

// This file turns the bytes that a command writes to its terminal into text. It is a
// small terminal emulator whose screen has no top, so that nothing scrolls away. It is pure.

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	maxOutput   = 16 << 20 // kept of one command: half from the start, half from the end
	maxEditable = 64 << 10 // how far back in a line a redraw can reach
	maxAside    = 4096     // text drawn elsewhere that is longer than this is no status line
	maxSequence = 256      // how much of an escape sequence is read in search of its end
)

// A transcript turns a terminal's bytes into the text that a person would finally
// see, on a screen with no end: colours go, and redraws replace what they cover.
// Most output only adds to the end, so lines become cells only while being redrawn.
type transcript struct {
	width, height int  // of the pane
	eager         bool // takeSettled gives unfinished lines too, and a CR when one is taken back

	text []byte
	open []cells // the lines that follow text and are being redrawn
	row  int     // the caret, in open
	col  int

	written   bool // the caret got where it is by writing
	returned  bool // a CR came, and text that follows it starts the line over
	erased    bool // and the rest of the row was erased after it
	raised    bool // the caret has moved up since the lines were opened
	saved     *place
	elsewhere bool   // the caret left a saved place to draw a status line
	aside     []byte // what it has drawn there
	lostAside []byte // the last status line that was left out
	jumped    place  // the last jump to a row of the screen, while top is unknown: the line that it led to, and the row
	top       int    // the line at the top of the screen, from 1, once a clear has shown it
	alternate bool   // the alternate screen is on
	editorAt  int    // how long the text was when a line editor last turned on bracketed paste
	redraws   bool   // earlier lines have been changed, so may be again

	sequence []byte // an escape sequence or a character that is not yet whole
	inString bool   // within OSC, DCS or the like

	lines   int  // finished in text, counting those dropped
	taken   int  // how much of text takeSettled has returned
	retaken bool // some of that has been redrawn since
	limit   int  // of the text, if shrink has made it less than maxOutput
	drop    struct{ at, bytes, lines int }
}

type place struct{ line, col int }

func (t *transcript) write(data []byte) {
	if t.sequence != nil {
		data, t.sequence = append(t.sequence, data...), nil
	}
	t.makeRoom(len(data))
	for len(data) > 0 {
		n := 1
		switch c := data[0]; {
		case t.inString:
			n = bytes.IndexAny(data, "\a\x1b\x18\x1a")
			if n < 0 {
				return
			}
			t.inString = false
		case c == '\x1b':
			n = t.escape(data)
		case t.alternate:
		case t.elsewhere:
			n = t.putAside(c)
		case t.open == nil && !t.returned && startsPlain(data):
			n = t.appendPlain(data)
		case isText(c):
			if !utf8.FullRune(data) {
				n = -1
				break
			}
			r, size := utf8.DecodeRune(data)
			t.put(string(data[:size]), r)
			n = size
		default:
			t.control(c)
		}
		if n < 0 {
			t.sequence = bytes.Clone(data)
			return
		}
		data = data[n:]
	}
}

func isText(c byte) bool { return c >= ' ' && c != 0x7f || c == '\t' }

func startsPlain(data []byte) bool {
	return isText(data[0]) || data[0] == '\n' || bytes.HasPrefix(data, []byte("\r\n"))
}

// makeRoom prepares for n more bytes, with fewer copies than append would make.
func (t *transcript) makeRoom(n int) {
	limit := t.mostKept()
	if len(t.text) > limit+limit/8 { // the slack makes cuts rare
		t.dropMiddle()
	}
	need := len(t.text) + n
	if need <= cap(t.text) {
		return
	}
	room := need + max(need/4, min(need, 1<<20))
	room = max(need, min(room, limit+limit/8+2*maxEditable))
	t.text = append(make([]byte, 0, room), t.text...)
}

func (t *transcript) mostKept() int { return cmp.Or(t.limit, maxOutput) }

// shrink keeps at most limit bytes from now on, and frees the rest.
func (t *transcript) shrink(limit int) {
	t.limit = min(limit, t.mostKept())
	t.dropMiddle()
	if cap(t.text) > len(t.text)+len(t.text)/4 {
		t.text = bytes.Clone(t.text)
	}
}

// putAside takes a byte that is drawn away from the saved place, and returns 1. Once
// that proves to be more than a status line, it is output: the byte is then not taken.
func (t *transcript) putAside(c byte) int {
	switch {
	case c == '\n', len(t.aside) >= maxAside && utf8.RuneStart(c):
		t.keepAside()
		return 0
	case isText(c):
		t.aside = append(t.aside, c)
	}
	return 1
}

// keepAside makes what was drawn elsewhere the start of a new line.
func (t *transcript) keepAside() {
	t.endLine()
	t.text = append(t.text, t.aside...)
	t.aside, t.elsewhere, t.saved = nil, false, nil
}

// restoreCaret goes back to the saved place, and leaves out any status line.
func (t *transcript) restoreCaret() {
	if len(bytes.TrimSpace(t.aside)) > 0 {
		t.lostAside = t.aside
	}
	t.aside, t.elsewhere = nil, false
	if t.saved != nil {
		t.toLine(t.saved.line)
		t.setColumn(t.saved.col)
		t.saved = nil
	}
}

// gap says what the text lacks, apart from a dropped middle, or is "".
func (t *transcript) gap() string {
	last := bytes.TrimSpace(t.aside)
	if len(last) == 0 {
		last = bytes.TrimSpace(t.lostAside)
	}
	if len(last) == 0 {
		return ""
	}
	return "a status line that was drawn elsewhere on the screen is left out; it last read " + strconv.Quote(clipTo(string(last), 200))
}

// appendPlain takes the text and line ends at the start of data.
func (t *transcript) appendPlain(data []byte) (n int) {
	text := slices.Grow(t.text, len(data))
	room, used := text[len(text):cap(text)], 0
	for ; n < len(data); n++ {
		c := data[n]
		if c < ' ' || c == 0x7f {
			if c == '\r' && n+1 < len(data) && data[n+1] == '\n' {
				continue
			} else if c == '\n' {
				t.lines++
			} else if c != '\t' {
				break
			}
		}
		room[used] = c
		used++
	}
	t.text = text[:len(text)+used]
	return n
}

func (t *transcript) control(c byte) {
	switch c {
	case '\r':
		if t.open != nil {
			t.toColumn(0)
		}
		t.returned = true
	case '\n', '\v', '\f':
		if t.open == nil || t.caretOnLastRow() {
			t.flush()
			t.text, t.lines, t.returned = append(t.text, '\n'), t.lines+1, false
		} else {
			t.move(1)
			t.toColumn(0)
		}
	case '\b':
		t.edit()
		t.setColumn(max(0, t.col-1))
	}
}

// edit opens the last line for redrawing, and makes any CR a plain move.
func (t *transcript) edit() {
	if t.open == nil {
		t.open, t.row = []cells{t.pop()}, 0
		t.col, t.written = len(t.open[0]), true
		if t.returned {
			t.toColumn(0)
		}
	}
	t.returned, t.erased = false, false
}

// pop takes the last line, or the end of a very long one, off the text.
func (t *transcript) pop() (l cells) {
	start := max(lineStart(t.text[max(0, len(t.text)-maxEditable):], maxEditable)+max(0, len(t.text)-maxEditable), t.drop.at)
	for rest := string(t.text[start:]); rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		l, _ = l.put(len(l), rest[:size], r)
		rest = rest[size:]
	}
	t.text, t.taken, t.retaken = t.text[:start], min(t.taken, start), t.retaken || t.taken > start
	return l
}

// flush puts the open lines back on the text.
func (t *transcript) flush() {
	t.text, t.lines = t.all(), t.lines+max(0, len(t.open)-1)
	t.open, t.raised = nil, false
}

// all returns the whole text. It is good until the next write.
func (t *transcript) all() []byte {
	text := t.text
	for i, l := range t.open {
		if i > 0 {
			text = append(text, '\n')
		}
		for _, c := range l {
			text = append(text, c...)
		}
	}
	return text
}

func (t *transcript) put(char string, r rune) {
	again, erased := t.returned, t.erased
	t.edit()
	// A progress line that wrapped in a narrow pane is still one line. But a line
	// editor wraps with a space and a CR, and means the new row.
	l := t.open[t.row]
	editorWrapped := len(l) == t.col+1 && l[t.col] == " "
	if again && t.col > 0 && !editorWrapped {
		t.col = 0
		if erased {
			t.open[t.row] = nil
		}
	}
	t.open[t.row], t.col = t.open[t.row].put(t.col, char, r)
	t.written = true
	if t.col > 2*maxEditable && t.row == len(t.open)-1 && t.col == len(t.open[t.row]) {
		t.flush()
	}
}

// above returns where the line begins that is n above the last, or as far up as a redraw can reach.
func (t *transcript) above(n int) int {
	floor := max(0, len(t.text)-maxEditable)
	end := floor + lineStart(t.text[floor:], maxEditable)
	for ; n > 0 && end > floor; n-- {
		end = floor + lineStart(t.text[floor:], end-floor-1)
	}
	return end
}

// takeSettled returns the text, since the last time, that no redraw is likely to change.
func (t *transcript) takeSettled() []byte {
	switch {
	case t.redraws:
		return t.take(t.above(t.height))
	case t.eager:
		return t.take(len(t.text))
	}
	return t.take(t.above(0))
}

func (t *transcript) take(end int) []byte {
	text := t.text[t.taken:max(t.taken, end)]
	t.taken += len(text)
	if t.eager && t.retaken && len(text) > 0 {
		text, t.retaken = append([]byte("\r\x1b[K"), text...), false
	}
	return text
}

// finish ends the transcript, and returns what takeSettled has not.
func (t *transcript) finish() []byte {
	if len(t.aside) > 0 {
		t.keepAside()
	}
	t.flush()
	rest := bytes.Clone(t.take(len(t.text)))
	t.shrink(maxOutput)
	t.alternate = false
	return rest
}

// dropMiddle cuts the text to its limit, at line ends if it can.
func (t *transcript) dropMiddle() {
	half := t.mostKept() / 2
	if len(t.text) <= 2*half {
		return
	}
	reach := min(maxEditable, half/4) // how far to look for a line end
	resume := max(len(t.text)-half, t.drop.at)
	resume += bytes.IndexByte(t.text[resume:min(resume+reach, len(t.text))], '\n') + 1
	if t.drop.at == 0 || t.drop.at > half {
		t.drop.at = half - reach
		t.drop.at += lineStart(t.text[t.drop.at:], reach)
	}
	cut := t.text[t.drop.at:resume]
	t.drop.bytes, t.drop.lines = t.drop.bytes+len(cut), t.drop.lines+bytes.Count(cut, []byte("\n"))
	t.text, t.taken = slices.Delete(t.text, t.drop.at, resume), max(t.drop.at, t.taken-len(cut))
}

// lineStart returns where the line that holds text[at] begins.
func lineStart(text []byte, at int) int {
	return bytes.LastIndexByte(text[:min(at, len(text))], '\n') + 1
}

// shortEscapes gives the CSI sequence that each does the work of.
var shortEscapes = map[byte]string{'7': "s", '8': "u", 'M': "A", 'D': "B", 'E': "E", 'c': "2J"}

// escape acts on the sequence at the start of data, and returns its length, or -1 if it is not whole.
func (t *transcript) escape(data []byte) int {
	n, finals := 1, byte('0')
	if len(data) > 1 && data[1] == '[' {
		n, finals = 2, '@'
	}
	for n < min(len(data), maxSequence) && ' ' <= data[n] && data[n] < finals {
		n++
	}
	switch {
	case n == len(data):
		return -1
	case data[n] < finals || data[n] > '~':
		return n
	case finals == '@':
		if data[n] != 'm' {
			t.csi(string(data[2:n]), data[n])
		}
	case n > 1:
	case strings.IndexByte("]P_^Xk", data[n]) >= 0:
		t.inString = true
	default:
		if same, ok := shortEscapes[data[n]]; ok {
			t.csi(same[:len(same)-1], same[len(same)-1])
		}
	}
	return n + 1
}

func (t *transcript) csi(params string, final byte) {
	if modes, private := strings.CutPrefix(params, "?"); private || params != "" && params[0] > ';' {
		for mode := range strings.SplitSeq(modes, ";") {
			isAlternateScreen := mode == "1049" || mode == "1047" || mode == "47"
			if isAlternateScreen && (final == 'h' || final == 'l') {
				t.alternate = final == 'h'
			} else if mode == "2004" && final == 'h' {
				t.editorAt = len(t.all())
			}
		}
		return
	}
	jumps := final == 'H' || final == 'f'
	if t.elsewhere && jumps && len(t.aside) > 0 {
		t.aside = append(t.aside, ' ')
	}
	if t.alternate || t.elsewhere && final != 'u' {
		return
	}
	first, second, _ := strings.Cut(params, ";")
	arg, _ := strconv.Atoi(first)
	n := min(max(arg, 1), max(t.width, t.height))
	switch final {
	case 'A', 'F':
		t.move(-n)
	case 'B', 'E':
		t.move(n)
	case 'C':
		t.edit()
		t.toColumn(t.col - t.rowStart() + n)
	case 'D':
		t.edit()
		t.toColumn(t.col - t.rowStart() - n)
	case 'G', '`':
		t.edit()
		t.toColumn(n - 1)
		t.returned = n == 1
	case 'H', 'f':
		col, _ := strconv.Atoi(second)
		t.jump(n, col)
	case 'K':
		t.eraseInRow(arg)
	case 'J':
		t.eraseInScreen(arg)
	case 'P', 'X', '@':
		t.edit()
		t.open[t.row] = t.open[t.row].shift(final, t.col, n, t.col-t.col%t.width+t.width)
	case 'L':
		t.edit()
		t.open = slices.Insert(t.open, t.row, make([]cells, min(n, max(0, 2*t.height-len(t.open))))...)
		t.setColumn(0)
	case 'M':
		t.edit()
		t.open = slices.Delete(t.open, t.row, min(t.row+n, len(t.open)))
		if t.row == len(t.open) {
			t.open = append(t.open, nil)
		}
		t.setColumn(0)
	case 's':
		t.edit()
		t.saved = &place{t.lines + t.row, t.col}
	case 'u':
		t.restoreCaret()
	}
	if final == 'E' || final == 'F' {
		t.toColumn(0)
	}
}

// rowStart returns the column at which the caret's row begins, in a line that
// wraps. After the last cell of a row is written, the caret stays on that row.
func (t *transcript) rowStart() int {
	if t.written && t.col > 0 && t.col%t.width == 0 {
		return t.col - t.width
	}
	return t.col - t.col%t.width
}

func (t *transcript) lastRow() int { return max(0, len(t.open[t.row])-1) / t.width }

func (t *transcript) toColumn(col int)  { t.setColumn(t.rowStart() + min(max(col, 0), t.width-1)) }
func (t *transcript) setColumn(col int) { t.col, t.written = col, false }

// move goes down n rows of the screen, or up.
func (t *transcript) move(n int) {
	t.edit()
	t.raised = t.raised || n < 0
	col := min(t.col-t.rowStart(), t.width-1)
	row := t.rowStart()/t.width + n
	for row < 0 {
		if !t.toLine(t.lines + t.row - 1) {
			row = 0
			break
		}
		row += t.lastRow() + 1
	}
	for n > 0 && row > t.lastRow() {
		row -= t.lastRow() + 1
		t.toLine(t.lines + t.row + 1)
	}
	t.setColumn(row*t.width + col)
}

// caretOnLastRow reports whether the caret is at the foot of the open lines, so that a newline ends them.
func (t *transcript) caretOnLastRow() bool {
	return t.row == len(t.open)-1 && (!t.raised || t.col/t.width >= t.lastRow())
}

// endsInKeptLine reports whether the text ends in a finished line that comes after any dropped middle.
func (t *transcript) endsInKeptLine() bool {
	return len(t.text) > t.drop.at && t.text[len(t.text)-1] == '\n'
}

// toLine goes to a line, counted from 0, and reports whether it is within reach.
func (t *transcript) toLine(line int) bool {
	t.edit()
	for line < t.lines && len(t.open) <= t.height && t.endsInKeptLine() {
		t.text, t.lines, t.redraws = t.text[:len(t.text)-1], t.lines-1, true
		t.open = slices.Insert(t.open, 0, t.pop())
	}
	for line >= t.lines+len(t.open) {
		t.open = append(t.open, nil)
	}
	for len(t.open) > 2*t.height && line > t.lines { // the first has left the screen
		t.text, t.lines = append(append(t.text, strings.Join(t.open[0], "")...), '\n'), t.lines+1
		t.open = t.open[1:]
	}
	t.row = max(0, line-t.lines)
	return line >= t.lines
}

// jump goes to a row and column of the screen, as far as we know where that is.
func (t *transcript) jump(row, col int) {
	switch {
	case t.saved != nil && t.top == 0:
		t.elsewhere = true
		return
	case t.top == 0 && row == 1:
		t.freshScreen()
	case t.top > 0:
		t.edit()
		t.toLine(max(t.top-1, t.lines+len(t.open)-t.height) + min(row, t.height) - 1)
	case t.jumped != place{t.lines, row}: // most likely another row, whose text must not replace this one's
		t.endLine()
		t.jumped = place{t.lines, row}
	}
	t.edit()
	t.setColumn(min(max(col-1, 0), t.width-1))
}

// freshScreen goes on below all the text. A cleared screen is kept, as tmux keeps it in the history.
func (t *transcript) freshScreen() {
	t.endLine()
	t.top = t.lines + 1
}

// endLine goes to a line of its own below all the text.
func (t *transcript) endLine() {
	t.flush()
	if len(t.text) > 0 && t.text[len(t.text)-1] != '\n' {
		t.text, t.lines = append(t.text, '\n'), t.lines+1
	}
	t.returned = false
}

func (t *transcript) eraseInRow(part int) {
	if t.open == nil && !t.returned && part == 0 {
		return
	}
	again := t.returned
	t.edit()
	l, start := t.open[t.row], t.rowStart()
	from, to := t.col, start+t.width
	if part > 0 {
		from = start
	}
	if part == 1 {
		to = t.col + 1
	}
	l.split(from)
	l.split(to)
	if to >= len(l) {
		t.open[t.row] = l[:min(from, len(l))]
	} else {
		copy(l[from:to], blanks(to-from))
	}
	t.returned, t.erased = again, true
}

func (t *transcript) eraseInScreen(part int) {
	atTopLeft := t.open != nil && t.top == t.lines+t.row+1 && t.col == 0
	switch {
	case part == 2, part == 0 && atTopLeft:
		t.freshScreen()
	case part == 0 && (t.open != nil || t.returned):
		t.eraseInRow(0)
		l := t.open[t.row]
		t.open = append(t.open[:t.row], l[:min(t.col, len(l))])
	}
}

// cells are a line, a column each. A wide character or a tab is followed by empty ones.
type cells []string

// put writes a character at col, and returns the line and the column after it.
func (l cells) put(col int, char string, r rune) (cells, int) {
	for len(l) < col {
		l = append(l, " ")
	}
	width := runeWidth(r)
	switch {
	case r == '\t':
		width = 8 - col%8
		if col < len(l) { // a tab passes over what is there
			return l, col + width
		}
	case width == 0 && col > 0:
		at := l.owner(col - 1)
		if len(l[at]) < 64 {
			l[at] += char
		}
		return l, col
	}
	end := col + max(width, 1)
	l.split(col)
	l.split(end)
	for len(l) < end {
		l = append(l, "")
	}
	clear(l[col:end])
	l[col] = char
	return l, end
}

// owner returns the column in which the character that covers col begins.
func (l cells) owner(col int) int {
	for col > 0 && l[col] == "" {
		col--
	}
	return col
}

// split turns into spaces any character that covers both col and the column before.
func (l cells) split(col int) {
	if col < len(l) && l[col] == "" {
		at := l.owner(col)
		for l[at] = ""; at < len(l) && l[at] == ""; at++ {
			l[at] = " "
		}
	}
}

// shift deletes (P), blanks (X) or inserts (@) n cells at col. As on a terminal, only
// the row that ends at edge moves, and what is pushed past that is lost.
func (l cells) shift(how byte, col, n, edge int) cells {
	if col >= len(l) {
		return l
	}
	n = min(n, edge-col)
	isLastRow := len(l) <= edge
	if how == '@' && isLastRow {
		l = append(l, blanks(min(n, edge-len(l)))...)
	}
	end := min(len(l), edge)
	l.split(col)
	l.split(end)
	row := l[col:end]
	n = min(n, len(row))
	switch how {
	case '@':
		l.split(end - n)
		copy(row[n:], row)
		copy(row, blanks(n))
	case 'X':
		l.split(col + n)
		copy(row, blanks(n))
	case 'P':
		l.split(col + n)
		copy(row, row[n:])
		copy(row[len(row)-n:], blanks(n))
		if isLastRow {
			return l[:end-n]
		}
	}
	return l
}

func blanks(n int) cells { return slices.Repeat(cells{" "}, n) }
