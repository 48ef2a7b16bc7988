package main

// The kinds of error that front ends tell apart, and help in wording them.

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Exit statuses. 124 and 125 follow timeout(1), and the last two follow the shell.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitTimeout     = 124
	exitNotRun      = 125
	exitInterrupted = 130
	exitBrokenPipe  = 141
)

// An exitStatus ends the process with that status and no further message.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// A usageError is a mistake in the arguments, found before anything was done.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func failedIf(failed bool) exitStatus {
	if failed {
		return exitFailure
	}
	return 0
}

// notFound says that a target, command or resource does not exist.
type notFound string

func (e notFound) Error() string { return string(e) }

// escaped spells out the characters that could drive a terminal, as \x1b. Errors
// quote names that anyone can choose, so each front end passes them through this.
func escaped(text string) string {
	var b strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		invalid := r == utf8.RuneError && size == 1
		control := unicode.IsControl(r) && r != '\n' && r != '\t'
		if invalid || control || unicode.Is(unicode.Bidi_Control, r) {
			b.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		} else {
			b.WriteString(text[:size])
		}
		text = text[size:]
	}
	return b.String()
}

// nearest returns the name that someone who typed mistyped most likely meant, or "".
func nearest(mistyped string, names []string) string {
	const longestName = 64
	if mistyped == "" || len(mistyped) > longestName {
		return ""
	}
	mistyped = strings.ToLower(mistyped)
	best, tooMany := "", len(mistyped)/4+2
	for _, name := range names {
		if edits := editDistance(mistyped, strings.ToLower(name)); edits < tooMany && edits < len(name) {
			best, tooMany = name, edits
		}
	}
	if best != "" || len(mistyped) < 3 {
		return best
	}
	if at := slices.IndexFunc(names, func(name string) bool { return strings.Contains(name, mistyped) }); at >= 0 {
		return names[at]
	}
	return ""
}

// editDistance counts the bytes to add, drop, replace or swap with a neighbour to make b of a.
func editDistance(a, b string) int {
	edits := make([][]int, len(a)+1) // edits[i][j] is the distance of a[:i] from b[:j]
	for i := range edits {
		edits[i] = make([]int, len(b)+1)
		for j := range edits[i] {
			switch {
			case i == 0 || j == 0:
				edits[i][j] = i + j
			case a[i-1] == b[j-1]:
				edits[i][j] = edits[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				edits[i][j] = 1 + min(edits[i-2][j-2], edits[i-1][j], edits[i][j-1])
			default:
				edits[i][j] = 1 + min(edits[i-1][j-1], edits[i-1][j], edits[i][j-1])
			}
		}
	}
	return edits[len(a)][len(b)]
}

// didYouMean returns a question about the nearest of names, with a space before it, or "".
func didYouMean(mistyped string, names []string) string {
	if name := nearest(mistyped, names); name != "" {
		return " (did you mean " + name + "?)"
	}
	return ""
}
