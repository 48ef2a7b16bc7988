package main

// The TUI's search of every pane, whose results take the place of the tree.

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const (
	matchesPerPane = 100 // the latest are listed
	matchContext   = 200 // lines on each side of one that can be scrolled to
)

// results are the outcome of a search.
type results struct {
	menu
	pattern string
	re      *regexp.Regexp
	count   int
}

func (u *tui) askSearch(entry) {
	u.ask("Search", "", u.search)
	u.dialog.hint = "a regular expression, for every pane"
}

// search looks in the names and the scrollback of every pane. It ignores case
// unless the pattern has a capital.
func (u *tui) search(pattern string) {
	re, err := compile("the pattern", pattern)
	if err != nil {
		u.complain(err)
		return
	}
	if !strings.ContainsFunc(pattern, unicode.IsUpper) {
		re = regexp.MustCompile("(?i)" + pattern)
	}
	u.notice = notice{"Searching for " + pattern + "…", accentStyle}
	u.searches++
	number := u.searches
	u.spawn(func() {
		s, err := fetch[*search](u.ctx, u, "find-text", findArgs{Pattern: re.String()})
		u.post(u.ctx, func() {
			switch {
			case number != u.searches:
			case err != nil:
				u.complain(err)
			default:
				u.present(&results{pattern: pattern, re: re}, s.hits)
			}
		})
	})
}

// present lists hits under their panes, with the panes whose names match.
func (u *tui) present(r *results, hits []hit) {
	inPane := map[string][]hit{}
	for _, h := range hits {
		inPane[h.PaneID] = append(inPane[h.PaneID], h)
	}
	for _, p := range panesOf(u.sessions) {
		hits := inPane[p.ID]
		heading := entry{id: p.ID, pane: p, right: u.doing(p), tag: p.ID, left: r.mark(accentStyle.bold(), p.Target).add(plainStyle, " ")}
		heading.left = append(heading.left, r.mark(plainStyle, p.windowName)...)
		if slices.ContainsFunc([]string{p.Target, p.windowName, p.Command, titleOf(p)}, r.re.MatchString) {
			heading.key = p.ID
			r.count++
		} else if hits == nil || p.Self { // our own screen shows the pattern
			continue
		}
		r.entries = append(r.entries, heading)
		if p.Self {
			continue
		}
		r.count += len(hits)
		if extra := len(hits) - matchesPerPane; extra > 0 {
			r.entries, hits = append(r.entries, entry{left: faintStyle.of(fmt.Sprintf("      and %d earlier", extra))}), hits[extra:]
		}
		for _, h := range hits {
			text := h.Text
			if m := r.re.FindStringIndex(text); m != nil && m[0] > 20 {
				text = "…" + tail(text[:m[0]], 12) + text[m[0]:]
			}
			r.entries = append(r.entries, entry{key: h.String(), id: p.ID, pane: p, line: h.Line,
				left: append(faintStyle.of(fmt.Sprintf("%5d ", h.Line)), r.mark(plainStyle, clipTo(strings.TrimSpace(text), 150))...)})
		}
	}
	if r.count == 0 {
		u.notice = notice{"No matches for " + r.pattern, alertStyle}
		return
	}
	r.move(0)
	u.notice, u.results = notice{}, r
	u.switchTo(&r.menu)
}

// mark makes a line of text in which the matches stand out.
func (r *results) mark(s style, text string) (g glyphs) {
	done := 0
	for _, m := range r.re.FindAllStringIndex(text, -1) {
		g, done = g.add(s, text[done:m[0]]).add(alertStyle.inverse(), text[m[0]:m[1]]), m[1]
	}
	return g.add(s, text[done:])
}

// around returns the lines of text that are near one, and its place among them.
func (r *results) around(text string, line int) (lines []glyphs, at int) {
	all := strings.Split(text, "\n")
	first := clamp(line-1-matchContext, len(all))
	for i, text := range all[first:min(line+matchContext, len(all))] {
		s := faintStyle
		if first+i == line-1 {
			s, at = boldStyle, i
		}
		lines = append(lines, r.mark(s, text))
	}
	return lines, at
}

// leaveResults goes back to the tree, at the pane of the selected match.
func (u *tui) leaveResults(e entry) {
	u.reveal(e.pane.ID)
	u.switchTo(&u.tree)
}
