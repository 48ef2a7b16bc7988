package main

import (
	"fmt"
	"strings"
)

// How much terminal text one reply holds.
const (
	replyCap     = 10_000
	longReplyCap = 40_000
)

// A reply is what a tool returns. text is what an assistant reads, and its JSON
// is what --json prints. It may also be a printer and a finisher (see cli_output.go).
type reply interface{ text() string }

// A record is a reply of JSON, after some words.
type record[T any] struct {
	words string
	value T
}

func recordOf[T any](value T) record[T] { return record[T]{value: value} }

func (r record[T]) text() string                 { return r.words + string(compactJSON(r.value)) }
func (r record[T]) MarshalJSON() ([]byte, error) { return compactJSON(r.value), nil }

// A message is a reply of words. If failed, the command line exits with 1.
type message struct {
	Message string `json:"message"`
	failed  bool
}

func (m message) text() string { return m.Message }

// An excerpt is a reply of terminal text alone.
type excerpt struct {
	Output string `json:"output"`
}

func (e excerpt) text() string {
	if e.Output == "" {
		return "No content captured"
	}
	return e.Output
}

// number formats a header's value that may be absent.
func number(n *int) string {
	if n == nil {
		return ""
	}
	return fmt.Sprint(*n)
}

// lastOf caps text at size bytes for an assistant. It keeps the end, under a line
// that says what was left out and how to get it.
func (c *call) lastOf(text string, size int, how string) string {
	if c.whole || len(text) <= size {
		return text
	}
	kept := tail(text, size-len(how)-64)
	cut := text[:len(text)-len(kept)]
	return fmt.Sprintf("[%d earlier lines (%d bytes) left out; %s]\n%s", strings.Count(cut, "\n"), len(cut), how, kept)
}
