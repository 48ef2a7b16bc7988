package main

// The ways in which the TUI asks for something. A dialog is one line at the foot of
// the screen. An overlay takes the place of the lists: a page of text, a picker or a form.

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// A lineEditor is a line of text that is being typed.
type lineEditor struct {
	text  []rune
	caret int
	hint  string // shows until something is typed
}

func editorOf(text string) lineEditor {
	return lineEditor{text: []rune(text), caret: len([]rune(text))}
}

func (d *lineEditor) String() string { return string(d.text) }

func (d *lineEditor) edit(k keypress) {
	cut := func(from, to int) {
		d.caret = max(from, 0)
		d.text = slices.Delete(d.text, d.caret, min(to, len(d.text)))
	}
	switch k.name {
	case "Left", "C-b":
		d.caret = max(d.caret-1, 0)
	case "Right", "C-f":
		d.caret = min(d.caret+1, len(d.text))
	case "Home", "C-a":
		d.caret = 0
	case "End", "C-e":
		d.caret = len(d.text)
	case "BSpace":
		cut(d.caret-1, d.caret)
	case "Delete", "C-d":
		cut(d.caret, d.caret+1)
	case "C-u":
		cut(0, d.caret)
	case "C-k":
		cut(d.caret, len(d.text))
	case "C-w":
		before := strings.TrimRight(string(d.text[:d.caret]), " ")
		cut(len([]rune(before[:strings.LastIndexByte(before, ' ')+1])), d.caret)
	default:
		typed := []rune(strings.TrimSuffix(k.text, "\n")) // a copied line often brings its end along
		d.text = slices.Insert(d.text, d.caret, typed...)
		d.caret += len(typed)
	}
}

// draw fills one row, after a label, and returns the caret's cell.
func (d *lineEditor) draw(c canvas, label glyphs) (caret *glyph) {
	room := max(c.width()-len(label), 1)
	before := plainStyle.of(string(d.text[max(0, d.caret-2*room):d.caret])) // a paste can be huge
	after := string(d.text[d.caret:min(d.caret+2*room, len(d.text))])
	keep := room - 1
	if after != "" {
		keep = room * 3 / 4
	}
	before = before[max(0, len(before)-keep):]
	if len(d.text) == 0 {
		c.put(len(label), 0, faintStyle.of(d.hint))
	}
	c.put(0, 0, slices.Concat(label, before).add(plainStyle, after))
	return c.cell(len(label)+len(before), 0)
}

// A dialog asks for a line of text, or for a yes.
type dialog struct {
	lineEditor
	question string
	optional bool // an empty answer is an answer
	yesOrNo  bool
	done     func(string)
}

func (u *tui) ask(question, text string, done func(string)) {
	u.dialog = &dialog{lineEditor: editorOf(text), question: question, done: done}
}

func (u *tui) confirm(question string, done func()) {
	u.dialog = &dialog{question: question, yesOrNo: true, done: func(string) { done() }}
}

func (u *tui) answerDialog(k keypress) {
	d := u.dialog
	if !d.yesOrNo && k.name != "Enter" && k.name != "Escape" {
		d.edit(k)
		return
	}
	u.dialog = nil
	confirmed := d.yesOrNo && (k.name == "y" || k.name == "Y")
	isComplete := len(d.text) > 0 || d.optional
	entered := !d.yesOrNo && k.name == "Enter" && isComplete
	if confirmed || entered {
		d.done(d.String())
	}
}

func (d *dialog) draw(c canvas) (caret *glyph) {
	label := accentStyle.bold().of(d.question).fit(c.width()/2).add(accentStyle.bold(), ": ")
	if d.yesOrNo {
		const choices = " [y/N] "
		label = badStyle.bold().of(d.question).fit(c.width()-len(choices)-2).add(badStyle.bold(), "?").add(plainStyle, choices)
	}
	return d.lineEditor.draw(c, label)
}

func (d *dialog) hints() []keyHint {
	if d.yesOrNo {
		return []keyHint{{"y", "yes"}, {"n", "no"}}
	}
	return []keyHint{{"enter", "ok"}, {"esc", "cancel"}, {"ctrl-u", "clear"}}
}

// An overlay covers the lists, and gets every key until it sets u.overlay to nil.
type overlay interface {
	draw(u *tui, c canvas) (caret *glyph)
	press(u *tui, k keypress)
	hints(u *tui) []keyHint
}

// A scroller is the position in some rows that may not all fit.
type scroller struct {
	top    int
	height int // of what was last drawn
}

// press reports whether the key is one that scrolls.
func (s *scroller) press(k keypress) bool {
	page := max(1, s.height-1)
	by, scrolls := map[string]int{
		"j": 1, "Down": 1, "k": -1, "Up": -1,
		"J": page, "PageDown": page, "Space": page, "C-d": page, "K": -page, "PageUp": -page, "C-u": -page,
		"G": math.MaxInt32, "End": math.MaxInt32, "g": -math.MaxInt32, "Home": -math.MaxInt32,
	}[k.name]
	s.top += by
	return scrolls
}

// place fits the position to count rows that are drawn on c, and lets the wheel move it.
func (s *scroller) place(u *tui, c canvas, count int) {
	s.top, s.height = clamp(s.top, count-len(c)), len(c)
	u.regions = append(u.regions, region{canvas: c, wheel: func(by int) { s.top += by * wheelRows }})
}

// An exactRow is a row of text that must be read exactly, such as a command or a
// diff. It is kept as a string, since there can be very many.
type exactRow struct {
	text      string
	style     *style
	continues bool // the line that it is part of began in the row above
}

const continuationSign = "↪ "

// exactRows wraps text and leaves nothing out. Characters that would not show are spelt out.
func exactRows(text string, width int, styleOf func(line string) *style) (rows []exactRow) {
	for line := range strings.Lines(text) {
		line = escaped(strings.TrimSuffix(line, "\n"))
		s := styleOf(line)
		if len(line) <= width && !strings.Contains(line, "\t") {
			rows = append(rows, exactRow{text: line, style: s})
			continue
		}
		for i, part := range s.of(line).wrap(width - textWidth(continuationSign)) {
			rows = append(rows, exactRow{part.String(), s, i > 0})
		}
	}
	return rows
}

func (r exactRow) glyphs() glyphs {
	if r.continues {
		return faintStyle.of(continuationSign).add(*r.style, r.text)
	}
	return r.style.of(r.text)
}

// A textPage is an exact text that can be scrolled.
type textPage struct {
	scroller
	text    string
	styleOf func(line string) *style

	rows  []exactRow
	width int // for which rows were made
}

// draw fills a panel, whose corner says which rows are in sight.
func (p *textPage) draw(u *tui, c canvas, border style, title glyphs) {
	inside := u.panel(c, border, nil, nil).padded()
	if p.width != inside.width() {
		p.width = inside.width()
		p.rows = exactRows(p.text, p.width, p.styleOf)
	}
	p.place(u, inside, len(p.rows))
	end := min(p.top+p.height, len(p.rows))
	var position glyphs
	if len(p.rows) > p.height {
		position = border.bold().of(fmt.Sprintf("%d–%d of %d", p.top+1, end, len(p.rows)))
	}
	u.panel(c, border, title, position)
	for y, row := range p.rows[p.top:end] {
		inside.put(0, y, row.glyphs())
	}
}

// A picker asks which of some entries to act on.
type picker struct {
	menu
	title, verb string
	done        func(entry)
}

func (p *picker) draw(u *tui, c canvas) *glyph {
	u.regions = append(u.regions, p.menu.draw(u.panel(c, accentStyle, boldStyle.of(p.title), nil)))
	return nil
}

func (p *picker) press(u *tui, k keypress) {
	switch k.name {
	case "j", "Down", "C-n":
		p.move(1)
	case "k", "Up", "C-p":
		p.move(-1)
	case "Enter", "y":
		u.overlay = nil
		p.done(p.selected())
	case "Escape", "q", "n":
		u.overlay = nil
	}
}

func (p *picker) hints(*tui) []keyHint {
	return []keyHint{{"j/k", "move"}, {"enter", p.verb}, {"esc", "back"}}
}

// A form asks for several things at once.
type form struct {
	title   string
	fields  []*formField
	at      int
	submit  func()
	sending bool // it has been submitted, and is waiting to hear
}

// A formField is a line of text, or a box to tick.
type formField struct {
	lineEditor
	label  string
	isBox  bool
	ticked bool
	hidden func() bool // may be nil
}

func (f *form) shown() []*formField {
	return slices.DeleteFunc(slices.Clone(f.fields), func(field *formField) bool { return field.hidden != nil && field.hidden() })
}

func (f *form) draw(u *tui, c canvas) (caret *glyph) {
	c = u.panel(c, accentStyle, boldStyle.of(f.title), nil).padded()
	fields := f.shown()
	rowsEach := 1
	if len(c) > 2*len(fields) {
		rowsEach, c = 2, c.part(0, 1, c.width(), len(c))
	}
	first := max(0, f.at+1-len(c))
	for i := first; i < len(fields); i++ {
		field, row := fields[i], c.part(0, (i-first)*rowsEach, c.width(), 1)
		labelStyle := plainStyle
		if i == f.at {
			labelStyle = accentStyle.bold()
		}
		cell := field.draw(row, labelStyle.of(fmt.Sprintf("%10s  ", field.label)))
		if i == f.at {
			caret = cell
		}
		u.regions = append(u.regions, region{canvas: row, click: func(int) {
			f.at = i
			field.ticked = field.isBox && !field.ticked
		}})
	}
	return caret
}

func (field *formField) draw(row canvas, label glyphs) (caret *glyph) {
	if !field.isBox {
		return field.lineEditor.draw(row, label)
	}
	box := "[ ] "
	if field.ticked {
		box = "[x] "
	}
	row.put(0, 0, label.add(plainStyle, box).add(faintStyle, field.hint))
	return row.cell(len(label)+1, 0)
}

func (f *form) press(u *tui, k keypress) {
	fields := f.shown()
	field, last := fields[f.at], len(fields)-1
	switch {
	case k.name == "Escape":
		u.overlay = nil
	case f.sending:
	case k.name == "Enter" && f.at == last:
		f.submit()
	case k.name == "Enter" || k.name == "Tab" || k.name == "Down":
		f.at = min(f.at+1, last)
	case k.name == "BTab" || k.name == "Up":
		f.at = max(f.at-1, 0)
	case !field.isBox:
		field.edit(k)
	case k.name == "Space" || k.name == "x":
		field.ticked = !field.ticked
	case k.name == "y" || k.name == "n":
		field.ticked = k.name == "y"
	}
}

func (f *form) hints(*tui) []keyHint {
	fields := f.shown()
	switch {
	case f.sending:
		return []keyHint{{"esc", "back, while it starts"}}
	case f.at == len(fields)-1:
		return []keyHint{{"enter", "create"}, {"space", "tick"}, {"↑", "back"}, {"esc", "cancel"}}
	}
	return []keyHint{{"enter", "next"}, {"↑", "back"}, {"ctrl-u", "clear"}, {"esc", "cancel"}}
}
