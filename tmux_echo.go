package main

// This file decides whether a pattern has matched a program's own output. Two things
// on a screen are not that: text that a cursor has already shown, and the echo of what
// was typed. It is pure.

import (
	"iter"
	"regexp"
	"slices"
	"strings"
)

// An echo tells what was typed from a program's answer to it, line by line of
// the screen. Line editors wrap as they please and expand tabs, so white space
// does not count.
type echo struct {
	typed    []string // the lines, without spaces
	next     int      // the first that has not been echoed yet
	at       string   // what stood before the caret when the first was typed
	anywhere bool     // a full-screen program echoes where it likes
	edited   bool     // keys may have changed the first line, as by recalling a command, so all of it is echo
	rest     string   // of an echo that the last line began
	follows  bool     // the last line ended an echo
}

// typedLines yields the lines that a terminal makes of typed text, but for empty ones.
func typedLines(text string) iter.Seq[string] {
	return strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' })
}

func newEcho(text string) (e echo) {
	for l := range typedLines(text) {
		if l = withoutSpaces(l); l != "" {
			e.typed = append(e.typed, l)
		}
	}
	return e
}

// Bounds on the search for an echo, which keep it linear.
const (
	longestPrompt = 1000 // bytes before an echo
	unechoedLines = 4    // typed lines in a row that may have no echo, as a password has none
	retypedLines  = 200  // of the first typed lines, how many may come again after a prompt
)

// end returns where the echo in a line ends, or 0 if it has none. An echo may run
// past the end of a line that is open: unfinished, or as wide as the pane.
func (e *echo) end(text string, open bool) int {
	rest, follows := e.rest, e.follows
	e.rest, e.follows = "", false
	if e.edited {
		e.edited, e.next = false, min(1, len(e.typed))
		return len(text)
	}
	if rest != "" {
		if end := e.take(text, 0, rest, open); end > 0 {
			return end
		}
	}
	if e.typed == nil {
		return 0
	}
	for at := range min(len(text), longestPrompt) {
		prompted := endsInPrompt(text[:at])
		if e.next < len(e.typed) && (prompted || e.expectsAfter(text[:at], follows)) {
			if end := e.take(text, at, e.typed[e.next], open); end > 0 {
				e.next++
				return end
			}
		}
		if !prompted {
			continue
		}
		// What was typed ahead comes again after a prompt, and a password not at all.
		for i := range min(len(e.typed), e.next+unechoedLines, retypedLines) {
			if end := e.take(text, at, e.typed[i], open); end > 0 {
				e.next = max(e.next, i+1)
				return end
			}
		}
	}
	return 0
}

// expectsAfter reports whether the next echo can come after left, which is no prompt.
// follows says that the line above ended an echo.
func (e *echo) expectsAfter(left string, follows bool) bool {
	switch {
	case e.anywhere:
		return true
	case follows && (left == "" || strings.HasSuffix(left, ": ")): // the next line, or the answer to the next question
		return true
	}
	return e.next == 0 && withoutSpaces(left) == e.at
}

// take returns where typed ends if text[at:] begins with it, or else 0.
func (e *echo) take(text string, at int, typed string, open bool) int {
	left := typed
	for ; at < len(text) && left != ""; at++ {
		if text[at] == left[0] {
			left = left[1:]
		} else if text[at] != ' ' && text[at] != '\t' {
			return 0
		}
	}
	cutShort := left != "" && !open
	midWord := at < len(text) && text[at] != ' ' && !e.anywhere
	if left == typed || cutShort || midWord {
		return 0
	}
	e.rest, e.follows = left, true
	return at
}

// isOn reports whether a line, wherever it is, shows something that was typed after a prompt.
func (e echo) isOn(text string) bool {
	bare := withoutSpaces(text)
	return slices.ContainsFunc(e.typed[:min(len(e.typed), retypedLines)], func(typed string) bool {
		return strings.HasSuffix(bare, typed) && (ranSomething().MatchString(text) || bare == e.at+typed)
	})
}

// printCommand is a command after a prompt, up to the words that it will print.
// Those are an echo even if another process typed them.
var printCommand = lazyRegexp(`^(?:\S*[$#%>❯]|\S+@.*[$#%>]) (?:.*[;&|] *)?(?:echo |printf |print\()`)

// isPrintArgument reports whether match is among the words of a print command on the line text.
func isPrintArgument(text, match string) bool {
	return printCommand().MatchString(text[:min(len(text), strings.LastIndex(text+" ", match))])
}

// A hunt looks for a pattern in the lines of a view, from first to last.
type hunt struct {
	pattern *regexp.Regexp
	view    *view
	old     int  // how many bytes at the start of the lines to come were shown before
	echo    echo // what has yet to be echoed
	others  bool // another process may have typed, so the words of a print command are an echo too
}

// in returns the first match in lines, with its groups, or nil.
func (h *hunt) in(lines []line) []string {
	caret := h.view.lines[h.view.caretLine()].row
	for _, l := range lines {
		open := l.row == caret || textWidth(l.text) >= h.view.width-2
		shown := max(h.old, h.echo.end(l.text, open))
		h.old = max(0, h.old-len(l.text)-1)
		m := l.match(h.pattern, shown)
		if m == nil {
			continue
		}
		if typedByOthers := h.others && l.row != caret && isPrintArgument(l.text, m[0]); !typedByOthers {
			return m
		}
	}
	return nil
}

// match is matchAfter, where a prompt's pattern may end in its space.
func (l line) match(re *regexp.Regexp, shown int) []string {
	m := matchAfter(re, l.text, shown)
	if m == nil && l.spaced && shown < len(l.text) {
		m = matchAfter(re, l.text+" ", shown)
	}
	return m
}

// matchAfter returns the first match, with its groups, that reaches beyond the
// first shown bytes of text.
func matchAfter(re *regexp.Regexp, text string, shown int) []string {
	if shown == 0 {
		return re.FindStringSubmatch(text)
	}
	// A match must add something to what was shown, more than white space.
	at := slices.IndexFunc(re.FindAllStringIndex(text, -1), func(m []int) bool { return m[1] > shown && strings.TrimSpace(text[shown:m[1]]) != "" })
	if at < 0 {
		return nil
	}
	return re.FindAllStringSubmatch(text, at+1)[at]
}
