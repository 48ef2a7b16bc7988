package main

import "strings"

// A canvas is a rectangle of the screen. Whatever falls outside it is dropped.
type canvas []glyphs

func newCanvas(width, height int) canvas {
	c := make(canvas, height)
	for y := range c {
		c[y] = make(glyphs, width)
	}
	return c
}

func (c canvas) width() int {
	if len(c) == 0 {
		return 0
	}
	return len(c[0])
}

// clamp is n, kept from 0 to most.
func clamp(n, most int) int { return max(0, min(n, most)) }

// part returns a rectangle within c.
func (c canvas) part(x, y, width, height int) (part canvas) {
	x, y = clamp(x, c.width()), clamp(y, len(c))
	for _, row := range c[y:][:clamp(height, len(c)-y)] {
		part = append(part, row[x:][:clamp(width, len(row)-x)])
	}
	return part
}

func (c canvas) clear() {
	for _, row := range c {
		clear(row)
	}
}

// put writes rows from column x of row y down.
func (c canvas) put(x, y int, rows ...glyphs) {
	for i, row := range c.part(x, y, c.width(), len(rows)) {
		copy(row, rows[i].fit(len(row)))
	}
}

// ends writes left and right at the ends of row y. right has half of it at most,
// unless left leaves more.
func (c canvas) ends(y int, left, right glyphs) {
	if right = right.fit(max(c.width()/2, c.width()-len(left)-1)); len(right) > 0 {
		left = left.fit(c.width() - len(right) - 1)
	}
	c.put(0, y, left)
	c.put(c.width()-len(right), y, right)
}

// centre writes a message in the middle.
func (c canvas) centre(title, text string) {
	rows := append(boldStyle.paragraphs(title, c.width()), faintStyle.paragraphs(text, c.width())...)
	for i, row := range rows {
		c.put((c.width()-len(row))/2, max(0, len(c)-len(rows))/2+i, row)
	}
}

// tail writes the end of rows, or what lies *back rows before it, which it keeps in range.
func (c canvas) tail(rows []glyphs, back *int) {
	*back = clamp(*back, len(rows)-len(c))
	c.put(0, 0, rows[max(0, len(rows)-len(c)-*back):]...)
}

// box draws a border, and returns what is inside it.
func (c canvas) box(s style, title, note glyphs) canvas {
	width, space := c.width(), plainStyle.of(" ")
	rule := strings.Repeat("─", max(0, width-2))
	for y := range c {
		c.put(0, y, s.of("│"))
		c.put(width-1, y, s.of("│"))
	}
	c.put(0, len(c)-1, s.of("╰"+rule+"╯"))
	c.put(0, 0, s.of("╭"+rule+"╮"))
	if title = title.fit(width - 6); len(title) > 0 {
		c.put(2, 0, append(append(space, title...), space...))
	}
	if len(note) > 0 && len(title)+len(note)+9 <= width {
		c.put(width-len(note)-4, 0, append(append(space, note...), space...))
	}
	return c.part(1, 1, width-2, len(c)-2)
}

// padded leaves a column free on each side.
func (c canvas) padded() canvas { return c.part(1, 0, c.width()-2, len(c)) }
