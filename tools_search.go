package main

// This file has find-text, which searches the scrollback of many panes as grep would.

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

type findArgs struct {
	Pattern string  `json:"pattern" arg:"required" help:"Go regexp; (?i) ignores case"`
	Target  *string `json:"target" arg:"target" help:"A session, window or pane. Default: all"`
	Context int     `json:"context" range:"0,1000" help:"Lines around each match"`
	Extract bool    `json:"extract" help:"Give only the match, or its groups"`
}

// A hit is a matching line, or one beside it.
type hit struct {
	PaneID  string `json:"paneId"`
	Target  string `json:"target"`
	Line    int    `json:"line"`
	Text    string `json:"text"`
	Context bool   `json:"context,omitzero"`
}

func (h hit) String() string {
	if h.Context { // as grep does
		return fmt.Sprintf("%s %s-%d- %s", h.PaneID, h.Target, h.Line, h.Text)
	}
	return fmt.Sprintf("%s %s:%d: %s", h.PaneID, h.Target, h.Line, h.Text)
}

// A search is the reply of find-text.
type search struct {
	hits    []hit
	size    int
	leftOut []string // for each pane with matches that did not fit, how many
}

func (s *search) MarshalJSON() ([]byte, error) { return compactJSON(s.hits), nil }

func (s *search) text() string {
	var lines []string
	for _, h := range s.hits {
		lines = append(lines, h.String())
	}
	if s.leftOut != nil {
		lines = append(lines, fmt.Sprintf("[more matches left out: %s; narrow the pattern or the target]", someOf(s.leftOut)))
	}
	return cmp.Or(strings.Join(lines, "\n"), "No matches")
}

func findText(c *call, a findArgs) (reply, error) {
	re, err := compile("pattern", a.Pattern)
	if err != nil {
		return nil, err
	}
	t, err := c.tmux.resolveOrAll(a.Target)
	if err != nil {
		return nil, err
	}
	// tmux captures the next pane while we search this one.
	type captured struct {
		pane
		lines []string
		err   error
	}
	captures := make(chan captured)
	go func() {
		defer close(captures)
		for _, p := range t.panes {
			lines, err := c.tmux.scrollback(p)
			if errors.As(err, new(notFound)) { // it closed meanwhile
				continue
			}
			captures <- captured{p, lines, err}
			if err != nil || c.ctx.Err() != nil {
				return
			}
		}
	}()
	s := &search{hits: []hit{}}
	for p := range captures {
		if p.err != nil {
			return nil, p.err
		}
		s.add(c, p.pane, p.lines, re, a)
	}
	return s, c.ctx.Err()
}

// leftOutRoom is the part of a reply that is kept for saying what did not fit.
const leftOutRoom = 600

// add searches one pane's lines.
func (s *search) add(c *call, p pane, lines []string, re *regexp.Regexp, a findArgs) {
	full := func() bool { return !c.whole && s.size > replyCap-leftOutRoom }
	keep := func(i int, text string, context bool) bool {
		if !c.whole {
			text = around(text, re)
		}
		h := hit{p.ID, p.Target, i + 1, strings.Clone(text), context}
		s.size += len(h.String()) + 1
		if !full() {
			s.hits = append(s.hits, h)
		}
		return !full()
	}
	matches := matcher(re)
	next, trailing, missed := 0, 0, 0 // the first line not yet kept, and the end of the last match's context
	for i, text := range lines {
		switch {
		case i%1024 == 0 && c.ctx.Err() != nil:
			return
		case !matches(text):
			if i < trailing {
				keep(i, text, true)
				next = i + 1
			}
		case full():
			missed++
		case a.Extract:
			for _, m := range re.FindAllStringSubmatch(text, -1) {
				if m[0] != "" && !keep(i, strings.Join(m[min(1, len(m)-1):], "\t"), false) {
					missed++
				}
			}
		default:
			for j := max(next, i-a.Context); j < i; j++ {
				keep(j, lines[j], true)
			}
			if !keep(i, text, false) {
				missed++
			}
			next, trailing = i+1, i+1+a.Context
		}
	}
	if missed > 0 {
		s.leftOut = append(s.leftOut, fmt.Sprintf("%d in %s", missed, p.ID))
	}
}
