package main

import (
	"slices"
	"strconv"
	"strings"
)

// shortEscapes gives the CSI sequence that each does the work of.
var shortEscapes = map[byte]string{'7': "s", '8': "u", 'M': "A", 'D': "B", 'E': "E", 'c': "2J"}

// escape acts on the sequence at the start of data, and returns its length, or -1 if it is not whole.
func (t *transcript) escape(data []byte) int {
	n, finals := 1, byte('0')
	if len(data) > 1 && data[1] == '[' {
		n, finals = 2, '@'
	}
	for n < len(data) && ' ' <= data[n] && data[n] < finals && n < 256 {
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
			if (mode == "1049" || mode == "1047" || mode == "47") && (final == 'h' || final == 'l') {
				t.alternate = final == 'h'
			} else if mode == "2004" && final == 'h' {
				t.editorAt = len(t.all())
			}
		}
		return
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
		t.open[t.row] = t.open[t.row].shift(final, t.col, n)
	case 'L':
		t.edit()
		t.open = slices.Insert(t.open, t.row, make([]cells, min(n, max(0, 2*t.height-len(t.open))))...)
		t.setColumn(0)
	case 'M':
		t.edit()
		if t.open = slices.Delete(t.open, t.row, min(t.row+n, len(t.open))); t.row == len(t.open) {
			t.open = append(t.open, nil)
		}
		t.setColumn(0)
	case 's':
		t.edit()
		t.saved = &place{t.lines + t.row, t.col}
	case 'u':
		if t.elsewhere = false; t.saved != nil {
			t.toLine(t.saved.line)
			t.setColumn(t.saved.col)
			t.saved = nil
		}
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

// toLine goes to a line, counted from 0, and reports whether it is within reach.
func (t *transcript) toLine(line int) bool {
	t.edit()
	for line < t.lines && len(t.open) <= t.height && len(t.text) > t.drop.at && t.text[len(t.text)-1] == '\n' {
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
	}
	t.edit()
	t.setColumn(min(max(col-1, 0), t.width-1))
}

// freshScreen goes on below all the text. A cleared screen is kept, as tmux keeps it in the history.
func (t *transcript) freshScreen() {
	t.flush()
	if len(t.text) > 0 && t.text[len(t.text)-1] != '\n' {
		t.text, t.lines = append(t.text, '\n'), t.lines+1
	}
	t.top, t.returned = t.lines+1, false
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
	if l.split(to); to >= len(l) {
		t.open[t.row] = l[:min(from, len(l))]
	} else {
		copy(l[from:to], slices.Repeat(cells{" "}, to-from))
	}
	t.returned, t.erased = again, true
}

func (t *transcript) eraseInScreen(part int) {
	switch {
	case part == 2 || part == 0 && t.open != nil && t.top == t.lines+t.row+1 && t.col == 0:
		t.freshScreen()
	case part == 0 && (t.open != nil || t.returned):
		t.eraseInRow(0)
		l := t.open[t.row]
		t.open = append(t.open[:t.row], l[:min(t.col, len(l))])
	}
}
