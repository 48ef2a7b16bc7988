package main

// This file compiles callers' patterns within bounds, and matches them quickly.

import (
	"bytes"
	"errors"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// lazyRegexp compiles on first use, to keep start-up short.
func lazyRegexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// compile reads the pattern in the argument called name. An empty one is nil.
func compile(name, pattern string) (*regexp.Regexp, error) {
	if pattern == "" {
		return nil, nil
	}
	if len(pattern) > 10_000 {
		return nil, usagef("%s is over the limit of 10,000 bytes for a pattern", name)
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if bad := new(syntax.Error); errors.As(err, &bad) {
		return nil, usagef(`%s is not a Go regular expression: %s in %s. Put \ before any of \.+*?()|[]{}^$ that is meant as text; there is no lookaround`,
			name, bad.Code, quoted(bad.Expr))
	}
	// A search can be at every step at once, and each of those keeps the place of every group.
	steps, ranges := patternSize(tree)
	if steps > mostSteps || ranges > mostRanges || steps*tree.MaxCap() > mostGroupPlaces {
		return nil, usagef("%s is over the limit of a pattern's complexity; use smaller repeat counts, fewer groups and fewer Unicode classes", name)
	}
	return regexp.Compile(pattern)
}

// Bounds that keep a compiled pattern, and a search with it, to a few megabytes.
const (
	mostSteps       = 20_000
	mostRanges      = 200_000
	mostGroupPlaces = 100_000
)

// patternSize returns about how many steps re compiles to, and how many ranges of
// characters those hold, with counted repeats written out.
func patternSize(re *syntax.Regexp) (steps, ranges int) {
	steps = 1
	switch re.Op {
	case syntax.OpLiteral:
		steps = len(re.Rune)
	case syntax.OpCharClass:
		ranges = len(re.Rune) / 2
	}
	for _, part := range re.Sub {
		partSteps, partRanges := patternSize(part)
		steps, ranges = steps+partSteps, ranges+partRanges
	}
	if re.Op == syntax.OpRepeat {
		times := max(re.Min, re.Max, 1)
		return steps * times, ranges * times
	}
	return steps, ranges
}

// matcher returns re.MatchString, made quick for many lines. Go's engine is slow
// on patterns like (?i)error|panic, so lines that lack their words never reach it.
func matcher(re *regexp.Regexp) func(string) bool {
	tree, _ := syntax.Parse(re.String(), syntax.Perl)
	words := neededWords(tree)
	if words == nil {
		return re.MatchString
	}
	var lower []byte
	return func(text string) bool {
		lower = append(lower[:0], text...)
		for i, c := range lower {
			if c >= utf8.RuneSelf { // case is more than ASCII here
				return re.MatchString(text)
			} else if 'A' <= c && c <= 'Z' {
				lower[i] = c + 'a' - 'A'
			}
		}
		return slices.ContainsFunc(words, func(w []byte) bool { return bytes.Contains(lower, w) }) && re.MatchString(text)
	}
}

// neededWords returns lower-case texts of which every match holds one, or nil.
func neededWords(re *syntax.Regexp) (words [][]byte) {
	shortest := func(words [][]byte) int {
		if words == nil {
			return 0
		}
		return len(slices.MinFunc(words, func(a, b []byte) int { return len(a) - len(b) }))
	}
	switch re.Op {
	case syntax.OpLiteral:
		return [][]byte{[]byte(strings.ToLower(string(re.Rune)))}
	case syntax.OpCapture, syntax.OpPlus:
		return neededWords(re.Sub[0])
	case syntax.OpConcat:
		for _, part := range re.Sub {
			if its := neededWords(part); shortest(its) > shortest(words) {
				words = its
			}
		}
	case syntax.OpAlternate:
		for _, choice := range re.Sub {
			its := neededWords(choice)
			if its == nil {
				return nil
			}
			words = append(words, its...)
		}
	}
	return words
}

// around shortens a long line to the part around its first match.
func around(text string, re *regexp.Regexp) string {
	const size = 1000
	if len(text) <= size {
		return text
	}
	var before string
	if m := re.FindStringIndex(text); m != nil && m[0] > size/2 {
		before, text = "…"+tail(text[:m[0]], size/2), text[m[0]:]
	}
	if kept := head(text, size-len(before)); kept != text {
		text = kept + "…"
	}
	return before + text
}
