package main

// This file says what a prompt looks like.

import (
	"strings"
	"unicode/utf8"
)

// endsInPrompt reports whether text ends as the prompts of shells and REPLs do.
func endsInPrompt(text string) bool {
	text, spaced := strings.CutSuffix(text, " ")
	last, _ := utf8.DecodeLastRuneInString(text)
	return spaced && (strings.ContainsRune("$#%>❯➜»λ", last) || strings.HasPrefix(text, "➜") || debuggerPrompt().MatchString(text) ||
		strings.HasSuffix(text, "...") || strings.HasSuffix(text, "]:") || strings.HasSuffix(text, "...:"))
}

var debuggerPrompt = lazyRegexp(`^\(\w+\)$`)
