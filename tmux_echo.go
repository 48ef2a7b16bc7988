package main

import "strings"

// An echo tells the lines that were typed from a program's answer to them.
type echo struct {
	typed []string
	next  int // the first whose first echo has not been seen
}

func newEcho(text string) (e echo) {
	for l := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if l = strings.TrimSpace(l); l != "" {
			e.typed = append(e.typed, l)
		}
	}
	return e
}

var promptEnd = lazyRegexp(`([$#%>❯➜»λ]|\.\.\.|\]:) +$|^➜ `)

// strip returns text without any echo. Each typed line is echoed once, perhaps
// only in part so far, and again after a prompt if it was typed ahead.
func (e *echo) strip(text string, unfinished bool) string {
	for i := e.next; i < min(e.next+4, len(e.typed)); i++ { // a password is not echoed at all
		if at := strings.LastIndex(text, e.typed[i]); at >= 0 {
			e.next = i + 1
			return text[:at] + text[at+len(e.typed[i]):]
		}
	}
	for _, typed := range e.typed[:min(e.next, 100)] {
		if before, ok := strings.CutSuffix(text, typed); ok && promptEnd().MatchString(before) {
			return before
		}
	}
	if unfinished && e.next < len(e.typed) {
		for at := max(0, len(text)-len(e.typed[e.next])); at < len(text); at++ {
			if strings.HasPrefix(e.typed[e.next], text[at:]) && (at == 0 || text[at-1] == ' ') {
				return text[:at]
			}
		}
	}
	return text
}
