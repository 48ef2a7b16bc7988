package main

import (
	"iter"
	"strings"
)

// An echo tells what was typed from a program's answer to it, line by line of
// the screen. Line editors wrap as they please and expand tabs, so white space
// does not count.
type echo struct {
	typed    []string // squashed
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
	for at := 0; at < len(text) && at < 1000 && e.typed != nil; at++ {
		prompted := endsInPrompt(text[:at])
		// The first echo is where the caret was, or where the one before it left off.
		if e.next < len(e.typed) && (prompted || e.anywhere || at == 0 && follows || e.next == 0 && withoutSpaces(text[:at]) == e.at ||
			follows && strings.HasSuffix(text[:at], ": ")) {
			if end := e.take(text, at, e.typed[e.next], open); end > 0 {
				e.next++
				return end
			}
		}
		// What was typed ahead comes again after a prompt, and a password not at all.
		for i := 0; prompted && i < min(len(e.typed), e.next+4, 200); i++ {
			if end := e.take(text, at, e.typed[i], open); end > 0 {
				e.next = max(e.next, i+1)
				return end
			}
		}
	}
	return 0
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
	if left == typed || left != "" && !open || at < len(text) && text[at] != ' ' && !e.anywhere {
		return 0
	}
	e.rest, e.follows = left, true
	return at
}

// printCommand is a command after a prompt, up to the words that it will print.
// Those are an echo even if another process typed them.
var printCommand = lazyRegexp(`^(?:\S*[$#%>❯]|\S+@.*[$#%>]) (?:.*[;&|] *)?(?:echo |printf |print\()`)
