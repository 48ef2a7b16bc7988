package main

// What the TUI draws with: styles, lines of glyphs, and a canvas of them. All text
// passes through here, so nothing that a pane or an agent prints can drive the terminal.

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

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

// cell returns the one at column x of row y, or nil. Parts of a canvas share its
// cells, so a cell names a place on the screen with no need to know a part's offset.
func (c canvas) cell(x, y int) *glyph {
	if y < 0 || y >= len(c) || x < 0 || x >= c.width() {
		return nil
	}
	return &c[y][x]
}

// find returns where a cell is in c, if it is.
func (c canvas) find(cell *glyph) (x, y int, found bool) {
	for y := 0; cell != nil && y < len(c); y++ {
		for x := range c[y] {
			if &c[y][x] == cell {
				return x, y, true
			}
		}
	}
	return 0, 0, false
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
	right = right.fit(max(c.width()/2, c.width()-len(left)-1))
	if len(right) > 0 {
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

// The columns that a box's top takes beside a title, and beside a title and a note.
const (
	aroundTitle = 6
	aroundBoth  = 9
)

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
	title = title.fit(width - aroundTitle)
	if len(title) > 0 {
		c.put(2, 0, slices.Concat(space, title, space))
	}
	if len(note) > 0 && len(title)+len(note)+aroundBoth <= width {
		c.put(width-len(note)-4, 0, slices.Concat(space, note, space))
	}
	return c.part(1, 1, width-2, len(c)-2)
}

// padded leaves a column free on each side.
func (c canvas) padded() canvas { return c.part(1, 0, c.width()-2, len(c)) }

// The TUI's own styles keep to the 16 colours of the person's theme.
var (
	plainStyle  = style{}
	boldStyle   = style{attrs: 1 << 1}
	faintStyle  = style{attrs: 1 << 2}
	accentStyle = style{fg: "36"}
	goodStyle   = style{fg: "32"}
	alertStyle  = style{fg: "33"}
	badStyle    = style{fg: "31"}
)

func (s style) bold() style { return style{s.fg, s.bg, s.attrs | 1<<1} }

// inverse is black on the colour of s, which reads on a light screen too.
func (s style) inverse() style { return style{s.fg, "40", s.attrs | 1<<7} }

func (s style) sequence() string {
	params := "0"
	for n := range 10 {
		if s.attrs&(1<<n) != 0 {
			params += ";" + strconv.Itoa(n)
		}
	}
	for _, color := range []string{s.fg, s.bg} {
		if color != "" {
			params += ";" + color
		}
	}
	return "\x1b[" + params + "m"
}

// A glyph is one column: a character with its marks. The second column of a wide
// one has no text, like a blank.
type glyph struct {
	text string
	wide bool
	style
}

// glyphs are a line of text, as long as it is wide. Only they reach the terminal,
// and they hold no control characters, whatever they were made from.
type glyphs []glyph

// of makes one line of any text.
func (s style) of(text string) glyphs { return glyphs(nil).add(s, text) }

func (g glyphs) add(s style, text string) glyphs {
	for _, r := range text {
		if r == '\n' {
			r = '↵'
		} else if r != '\t' && (unicode.IsControl(r) || unicode.In(r, unicode.Zl, unicode.Zp)) {
			r = unicode.ReplacementChar
		}
		switch width := runeWidth(r); {
		case r == '\t':
			g = append(g, slices.Repeat(glyphs{{" ", false, s}}, 8-len(g)%8)...)
		case width == 0 && unicode.In(r, unicode.Bidi_Control, unicode.Join_Control):
			// These reorder a row, or join emoji to a width that no two terminals agree on.
		case width == 0:
			last := len(g) - 1
			if last > 0 && g[last-1].wide {
				last--
			}
			if last >= 0 && len(g[last].text) < 32 {
				g[last].text += string(r)
			}
		case width == 2:
			g = append(g, glyph{string(r), true, s}, glyph{style: s})
		default:
			g = append(g, glyph{string(r), false, s})
		}
	}
	return g
}

// parseCapture reads a pane's text, keeping its colours and no other sequence.
func parseCapture(text string) (lines []glyphs) {
	var s style // it carries over from line to line, as this does
	var drawing bool
	for text := range strings.Lines(text) {
		var g glyphs
		for text = strings.TrimSuffix(text, "\n"); text != ""; {
			n := 1
			switch {
			case strings.HasPrefix(text, "\x1b["):
				n, _ = sequenceLength(text)
				if text[n-1] == 'm' {
					s.apply(text[2 : n-1])
				}
			case strings.HasPrefix(text, "\x1b]"): // a hyperlink
				_, rest, _ := strings.Cut(text, "\x1b\\")
				n = len(text) - len(rest)
			case text[0] == '\x0e' || text[0] == '\x0f':
				drawing = text[0] == '\x0e'
			default:
				n += strings.IndexAny(text[1:]+"\x1b", "\x1b\x0e\x0f")
				if drawing {
					g = g.add(s, strings.Map(lineDrawing, text[:n]))
				} else {
					g = g.add(s, text[:n])
				}
			}
			text = text[n:]
		}
		lines = append(lines, g)
	}
	for len(lines) > 0 && lines[len(lines)-1].blank() { // painted, but they would push the text out of sight
		lines = lines[:len(lines)-1]
	}
	return lines
}

// lineDrawing translates the character set in which curses programs draw boxes.
func lineDrawing(r rune) rune {
	if r < '`' || r > '~' {
		return r
	}
	return []rune("◆▒␉␌␍␊°±␤␋┘┐┌└┼⎺⎻─⎼⎽├┤┴┬│≤≥π≠£·")[r-'`']
}

func (g glyphs) String() string {
	var b strings.Builder
	for _, c := range g {
		b.WriteString(c.text)
	}
	return b.String()
}

// pad fits g to width, and fills what is left with spaces.
func (g glyphs) pad(width int) glyphs {
	g = g.fit(width)
	return slices.Clip(g).add(plainStyle, strings.Repeat(" ", max(0, width-len(g))))
}

func (g glyphs) blank() bool {
	return !slices.ContainsFunc(g, func(c glyph) bool { return c.text != " " })
}

// fit cuts g to width, and shows that it has.
func (g glyphs) fit(width int) glyphs {
	if len(g) <= width {
		return g
	}
	if width < 1 || g[width:].blank() {
		return g[:max(width, 0)]
	}
	return g[:width-1:width-1].add(faintStyle, "…")
}

// wrap breaks g into rows, after a space if one is near. The rows hold all of g.
func (g glyphs) wrap(width int) (rows []glyphs) {
	width = max(width, 2)
	for len(g) > width {
		end := width
		for end > width/2 && g[end-1].text != " " {
			end--
		}
		if g[end-1].text != " " {
			end = width
		}
		if g[end-1].wide {
			end--
		}
		rows, g = append(rows, g[:end:end]), g[end:]
	}
	return append(rows, g)
}

// paragraphs lays out text of any number of lines.
func (s style) paragraphs(text string, width int) (rows []glyphs) {
	for l := range strings.Lines(text) {
		rows = append(rows, s.of(strings.TrimRight(l, "\r\n")).wrap(width)...)
	}
	return rows
}

// firstRows cuts rows of a width to n, and shows that it has.
func firstRows(rows []glyphs, n, width int) []glyphs {
	if len(rows) <= n {
		return rows
	}
	last := rows[n-1]
	return append(rows[:n-1], slices.Clip(last[:min(len(last), max(0, width-1))]).add(faintStyle, "…"))
}

// encode returns the bytes that replace a whole row of the terminal with g.
func (g glyphs) encode(colors bool) string {
	var b strings.Builder
	var pen style
	use := func(s style) {
		if !colors {
			s.fg, s.bg = "", ""
		}
		if s != pen {
			pen = s
			b.WriteString(s.sequence())
		}
	}
	end := len(g)
	unsure := false // of the caret's column, after a character whose width terminals dispute
	for end > 0 && g[end-1] == (glyph{}) {
		end--
	}
	for x := 0; x < end; x++ {
		c := g[x]
		if unsure && (c.text == "│" || c.text == "╮") {
			// Terminals disagree about the width of emoji, which must not bend a border.
			use(plainStyle)
			fmt.Fprintf(&b, "\x1b[%dG\x1b[K", x+1)
		}
		halfCovered := c.wide && (x+1 == len(g) || g[x+1].text != "")
		if c.text == "" || halfCovered {
			c.text, c.wide = " ", false
		}
		use(c.style)
		b.WriteString(c.text)
		if c.wide {
			x++
		}
		if !unsure && (c.wide || len(c.text) > 3) {
			unsure = true
			use(plainStyle)
			b.WriteString("\x1b[K") // it may leave the row short
		}
	}
	use(plainStyle)
	if end < len(g) {
		b.WriteString("\x1b[K")
	}
	return b.String()
}
