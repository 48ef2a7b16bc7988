package main

// This file cuts a command's output into the pages that a reply can hold, and searches it.

import (
	"bytes"
	"fmt"
	"iter"
	"math"
	"regexp"
	"strings"
)

// A page says which part of a command's output is wanted.
type page struct {
	from, lines int // from is 1-based, or negative from the end; 0 is not given
	column      int // the first byte of the first line, from 1
	pattern     *regexp.Regexp
	size        int // the most bytes to return
}

// An output is a command's text, less any lines dropped from its middle.
type output struct {
	text              []byte
	dropAt, dropLines int
}

// countLines counts an unfinished last line too.
func countLines(text []byte) int {
	n := bytes.Count(text, []byte("\n"))
	if len(text) > 0 && text[len(text)-1] != '\n' {
		n++
	}
	return n
}

// seek returns the offset and number of line n, or of the next line that is kept.
func (o output) seek(n int) (offset, number int) {
	number = 1
	if o.dropAt > 0 {
		if before := bytes.Count(o.text[:o.dropAt], []byte("\n")); n > before+1 || n == before+1 && o.text[o.dropAt-1] == '\n' {
			offset, number = o.dropAt, before+o.dropLines+1
		}
	}
	for size := 1 << 16; number < n && offset < len(o.text); {
		block := o.text[offset:min(len(o.text), offset+size)]
		if count := bytes.Count(block, []byte("\n")); number+count < n || size == 1 {
			offset, number = offset+len(block), number+count
		} else {
			size /= 16
		}
	}
	return offset, number
}

// from yields the lines from number n, with their numbers and line ends.
func (o output) from(n int) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		offset, number := o.seek(n)
		for l := range bytes.Lines(o.text[offset:]) {
			if !yield(number, l) {
				return
			}
			if number++; offset < o.dropAt && o.dropAt <= offset+len(l) {
				number += o.dropLines
			}
			offset += len(l)
		}
	}
}

func (o output) lines() int { return countLines(o.text) + o.dropLines }

// read returns a page and, if some of it did not fit, how to get that.
func (o output) read(p page) (text, cut string) {
	if p.from == 0 && p.lines == 0 && p.column == 0 && p.pattern == nil {
		return o.ends(p.size, "get-command-result gives them with from=%[1]d and lines, or with pattern"), ""
	}
	if p.from < 0 {
		p.from += o.lines() + 1
	}
	p.from = max(p.from, 1)
	if p.lines == 0 {
		p.lines = math.MaxInt
	}
	var b strings.Builder
	var matches func(string) bool
	if p.pattern != nil {
		matches = matcher(p.pattern)
	}
	next := 0
	for number, l := range o.from(p.from) {
		if p.pattern == nil && next != 0 && number != next {
			return b.String(), fmt.Sprintf("lines %d to %d were not kept; go on with from=%d", next, number-1, number)
		}
		next = number + 1
		if p.pattern != nil {
			text := strings.TrimSuffix(string(l), "\n")
			if !matches(text) {
				continue
			}
			l = fmt.Appendf(nil, "%d: %s\n", number, around(text, p.pattern))
		} else if b.Len() == 0 {
			l = l[min(max(p.column-1, 0), len(l)):]
		}
		switch {
		case p.lines == 0 && p.pattern == nil:
			return b.String(), ""
		case b.Len() == 0 && len(l) > p.size:
			part := head(string(l[:p.size+1]), p.size)
			return part, fmt.Sprintf("line %d is too long for one reply; go on with from=%[1]d column=%d", number, max(p.column, 1)+len(part))
		case p.lines == 0 || b.Len()+len(l) > p.size:
			return b.String(), fmt.Sprintf("the rest was left out; go on with from=%d", number)
		}
		b.Write(l)
		p.lines--
	}
	return b.String(), ""
}

// ends returns all the text or, if that is over size, its start and its end,
// which is where a failure usually shows. how is a format that says how to get
// the rest, and may use the number of its first line.
func (o output) ends(size int, how string) string {
	if len(o.text) <= size {
		return string(o.text)
	}
	start := head(string(o.text[:size]), size/4)
	if at := strings.LastIndexByte(start, '\n'); at >= 0 {
		start = start[:at+1]
	}
	end := tail(string(o.text[len(o.text)-size:]), size-len(start)-200)
	first := strings.Count(start, "\n") + 1
	last := o.lines() - countLines([]byte(end))
	if o.text[len(o.text)-len(end)-1] != '\n' {
		last++
	}
	cut := fmt.Sprintf("lines %[1]d to %[2]d were left out; "+how, first, last)
	if !strings.HasSuffix(start, "\n") {
		start += "\n"
	}
	return start + "[" + cut + "]\n" + end
}
