package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A style is how text looks. Colours are SGR parameters, and bit n of attrs is SGR n.
type style struct {
	fg, bg string
	attrs  uint16
}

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

// apply changes s as the parameters of an SGR sequence say.
func (s *style) apply(params string) {
	if strings.Trim(params, "0123456789;:") != "" {
		return
	}
	for p := strings.Split(params, ";"); len(p) > 0; {
		first, variant, _ := strings.Cut(p[0], ":")
		n, _ := strconv.Atoi(first)
		used := 1
		if (n == 38 || n == 48 || n == 58) && variant == "" && len(p) > 1 {
			if used = 3; p[1] == "2" {
				used = 5
			}
		}
		used = min(used, len(p))
		switch color := strings.Join(p[:used], ";"); {
		case n == 0:
			*s = style{}
		case n == 39:
			s.fg = ""
		case n == 49:
			s.bg = ""
		case n/10 == 3 || n/10 == 9:
			s.fg = color
		case n/10 == 4 || n/10 == 10:
			s.bg = color
		case n < 10 && variant == "":
			s.attrs |= 1 << n
		case n == 4: // curly, dotted and the like
			s.attrs |= 1 << 4
		case n == 22:
			s.attrs &^= 1<<1 | 1<<2
		case 22 < n && n < 30:
			s.attrs &^= 1 << (n - 20)
		}
		p = p[used:]
	}
}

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
				if n, _ = sequenceLength(text); text[n-1] == 'm' {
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

// wrap breaks g into rows, at a space if one is near.
func (g glyphs) wrap(width int) (rows []glyphs) {
	for width = max(width, 2); len(g) > width; {
		end := width
		for end > width/2 && g[end].text != " " {
			end--
		}
		next := end + 1
		if g[end].text != " " {
			if end = width; g[end-1].wide {
				end--
			}
			next = end
		}
		rows, g = append(rows, g[:end:end]), g[next:]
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
	return append(rows[:n-1], slices.Concat(rows[n-1], rows[n]).add(faintStyle, "…").fit(width))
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
	end, unsure := len(g), false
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
		if c.text == "" || c.wide && (x+1 == len(g) || g[x+1].text != "") { // or half of it is covered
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
	if use(plainStyle); end < len(g) {
		b.WriteString("\x1b[K")
	}
	return b.String()
}
