package main

import "slices"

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
		if width = 8 - col%8; col < len(l) { // a tab passes over what is there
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

// shift deletes (P), blanks (X) or inserts (@) n cells at col.
func (l cells) shift(how byte, col, n int) cells {
	if col >= len(l) {
		return l
	}
	end, blanks := min(len(l), col+n), slices.Repeat(cells{" "}, n)
	l.split(col)
	if how == '@' {
		return slices.Insert(l, col, blanks...)
	}
	if l.split(end); how == 'P' {
		return slices.Delete(l, col, end)
	}
	return slices.Replace(l, col, end, blanks[:end-col]...)
}
