package main

import (
	"slices"
	"strings"
)

// A dialog asks for a line of text, or for a yes.
type dialog struct {
	question string
	hint     string // shows until something is typed
	optional bool   // an empty answer is an answer
	yesOrNo  bool
	text     []rune
	caret    int
	done     func(string)
}

func (u *tui) ask(question, text string, done func(string)) {
	u.dialog = &dialog{question: question, text: []rune(text), caret: len([]rune(text)), done: done}
}

func (u *tui) confirm(question string, done func()) {
	u.dialog = &dialog{question: question, yesOrNo: true, done: func(string) { done() }}
}

// answer gives a key to the dialog.
func (u *tui) answer(k keypress) {
	d := u.dialog
	switch {
	case d.yesOrNo:
		if u.dialog = nil; k.name == "y" || k.name == "Y" {
			d.done("")
		}
	case k.name == "Escape":
		u.dialog = nil
	case k.name == "Enter":
		if u.dialog = nil; len(d.text) > 0 || d.optional {
			d.done(string(d.text))
		}
	default:
		d.edit(k)
	}
}

func (d *dialog) edit(k keypress) {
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

// draw fills one row, and returns the column of the caret.
func (d *dialog) draw(c canvas) int {
	label := accentStyle.bold().of(d.question).fit(c.width()/2).add(accentStyle.bold(), ": ")
	if d.yesOrNo {
		label = badStyle.bold().of(d.question).fit(c.width()-8).add(badStyle.bold(), "?").add(plainStyle, " [y/N] ")
	}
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
	c.put(0, 0, append(label, before...).add(plainStyle, after))
	return len(label) + len(before)
}
