package main

// This file reads what colours say and plain text does not: which item of a menu
// is selected, and which text after the caret is only a shell's suggestion. It is
// pure, and works on what capture-pane -e prints.

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A span is text of one style, and a styledLine is a line of them.
type (
	span struct {
		text string
		style
	}
	styledLine []span
)

// parseStyles cuts a capture into lines. A style lasts from one line into the next.
func parseStyles(capture string) (lines []styledLine) {
	var now style
	capture = strings.NewReplacer("\x0e", "", "\x0f", "").Replace(capture) // these switch to line drawing and back
	for text := range strings.SplitSeq(strings.TrimSuffix(capture, "\n"), "\n") {
		var l styledLine
		for text != "" {
			plain, escape, _ := strings.Cut(text, "\x1b")
			if plain != "" {
				l = append(l, span{plain, now})
			}
			if params, isStyle := strings.CutPrefix(escape, "["); isStyle {
				params, text, _ = strings.Cut(params, "m")
				now.apply(params)
			} else {
				_, text, _ = strings.Cut(escape, "\x1b\\") // a hyperlink's address
			}
		}
		lines = append(lines, l)
	}
	return lines
}

// shade names what is behind the text, and is "" for the terminal's own background.
func (s style) shade() string {
	if s.has(sgrReverse) {
		return "reverse"
	}
	return s.bg
}

// isGrey reports whether s is faint, as suggestions are.
func (s style) isGrey() bool {
	var index, red, green, blue int
	if _, err := fmt.Sscanf(s.fg, "38;5;%d", &index); err == nil {
		inGreyRamp := 235 <= index && index <= 248
		inColourCube := index == 59 || index == 102
		return index == 8 || inGreyRamp || inColourCube // 8 is bright black
	}
	if _, err := fmt.Sscanf(s.fg, "38;2;%d;%d;%d", &red, &green, &blue); err == nil {
		brightest := max(red, green, blue)
		return brightest < 176 && brightest-min(red, green, blue) < 72 // themes tint their grey
	}
	brightBlack := s.fg == "90" || s.fg == "30" && s.has(sgrBold)
	return s.has(sgrFaint) || brightBlack
}

func (l styledLine) String() string {
	var b strings.Builder
	for _, s := range l {
		b.WriteString(s.text)
	}
	return b.String()
}

// from returns l without its first n bytes.
func (l styledLine) from(n int) styledLine {
	for i, s := range l {
		if n < len(s.text) {
			return append(styledLine{{s.text[n:], s.style}}, l[i+1:]...)
		}
		n -= len(s.text)
	}
	return nil
}

// greyLength returns how many bytes at the start of l are grey.
func (l styledLine) greyLength() (n int) {
	for _, s := range l {
		if !s.isGrey() {
			break
		}
		n += len(s.text)
	}
	return n
}

// paintHash is a hash of the styles on a screen. On the line quiet, only shades
// count: a shell colours the words of its command line a moment after they are typed.
func paintHash(lines []styledLine, quiet int) uint32 {
	var b []byte
	for i, l := range lines {
		at := 0
		for _, s := range l {
			if s.style != (style{}) && (i != quiet || s.shade() != "") {
				b = fmt.Append(b, i, at, len(s.text), s.style)
			}
			at += len(s.text)
		}
	}
	return hash(string(b))
}

// A highlight is the text that stands out on one line.
type highlight struct {
	line int
	text string
}

// highlights returns what is selected among lines. Menus show that with a shade, or
// else with a pointer, or else by a colour alone. Editors colour lines too, so the last
// counts only if byColour says that this is known to be a menu.
func highlights(lines []styledLine, byColour bool) []highlight {
	if found := shaded(lines); found != nil {
		return found
	}
	var found []highlight
	for first := 0; first < len(lines); {
		items := listAt(lines[first:])
		if at := oddOneOut(items, byColour); at >= 0 {
			found = append(found, highlight{first + at, strings.TrimSpace(lines[first+at].String())})
		}
		first += max(len(items), 1)
	}
	return found
}

// backdropLines is the most lines that a highlight's colour covers. One that covers
// more is the backdrop of a window or a dialog.
const backdropLines = 5

// shaded returns the text that stands on a shade of its own.
func shaded(lines []styledLine) (found []highlight) {
	covers := map[string]int{} // how many lines each shade is on
	for _, l := range lines {
		var shades []string
		for _, s := range l {
			if utf8.RuneCountInString(s.text) > 1 && !slices.Contains(shades, s.shade()) { // one cell is a gutter or a caret
				shades = append(shades, s.shade())
				covers[s.shade()]++
			}
		}
	}
	standsOut := func(s span) bool { return s.has(sgrReverse) || s.bg != "" && covers[s.bg] <= backdropLines }
	for i, l := range lines {
		first, last := slices.IndexFunc(l, standsOut), 0
		if first < 0 {
			continue
		}
		for at, s := range l {
			if standsOut(s) {
				last = at
			}
		}
		text := l[first : last+1].String()
		isCaret := utf8.RuneCountInString(text) == 1
		if !isCaret && strings.ContainsFunc(text, isWordRune) {
			found = append(found, highlight{i, strings.Join(strings.Fields(text), " ")})
		}
	}
	return found
}

func isWordRune(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// pointers are what menus put before the selected item.
const pointers = "❯›>▶▸→➤"

// A menuItem is a line taken as an entry in a list.
type menuItem struct {
	column  int  // where its label begins
	pointed bool // a pointer comes before that
	style   style
}

func itemOf(l styledLine) (item menuItem, ok bool) {
	text := l.String()
	label := strings.TrimLeft(text, " "+pointers)
	if label == "" {
		return item, false
	}
	margin := text[:len(text)-len(label)]
	return menuItem{textWidth(margin), strings.ContainsAny(margin, pointers), l.from(len(margin))[0].style}, true
}

// listAt returns the first of lines, and those after it whose labels begin in the same column.
func listAt(lines []styledLine) (items []menuItem) {
	for _, l := range lines {
		item, ok := itemOf(l)
		if !ok || len(items) > 0 && item.column != items[0].column {
			break
		}
		items = append(items, item)
	}
	return items
}

// oddOneOut returns the index of the one item that differs from all the others, or -1.
func oddOneOut(items []menuItem, byColour bool) int {
	if len(items) < 2 {
		return -1
	}
	styles, pointed := map[style]int{}, 0
	for _, item := range items {
		styles[item.style]++
		if item.pointed {
			pointed++
		}
	}
	if pointed == 1 {
		return slices.IndexFunc(items, func(item menuItem) bool { return item.pointed })
	}
	if !byColour || len(styles) != 2 {
		return -1
	}
	return slices.IndexFunc(items, func(item menuItem) bool {
		return styles[item.style] == 1 && item.style != style{} && !item.style.isGrey()
	})
}

// inlineHighlights is highlights for a menu that is drawn among other output, with
// the caret on the line caret. It looks only below the command that started the
// menu, and takes the run of highlighted lines that is nearest to the caret.
func inlineHighlights(lines []styledLine, caret int, byColour bool) []highlight {
	first := min(caret+1, len(lines))
	for first > 0 && !isCommandLine(lines[first-1]) {
		first--
	}
	found := highlights(lines[first:], byColour)
	var nearest []highlight
	for _, h := range found {
		if len(nearest) > 0 && h.line != nearest[len(nearest)-1].line+1 {
			if first+nearest[len(nearest)-1].line >= caret {
				break
			}
			nearest = nil
		}
		nearest = append(nearest, h)
	}
	return nearest
}

// isCommandLine reports whether l looks like a shell's prompt with a command after it, and not like an item.
func isCommandLine(l styledLine) bool {
	text := l.String()
	isPowerline := func(r rune) bool { return 0xe0b0 <= r && r <= 0xe0bf } // the arrows between a prompt's shaded parts
	if strings.ContainsFunc(text, isPowerline) {
		return true
	}
	item, _ := itemOf(l)
	isShaded := slices.ContainsFunc(l, func(s span) bool { return s.shade() != "" })
	return item.column == 0 && !isShaded && ranSomething().MatchString(text)
}
