package main

import (
	"errors"
	"slices"
	"strconv"
	"strings"
)

// A view is a pane at one instant. Rows count from the oldest in its history.
type view struct {
	paneID, server string
	pid            int
	history, limit int // rows above the screen, and the most that tmux keeps
	caretX, caretY int
	width, height  int
	fullScreen     bool // the alternate screen is on
	appCursor      bool // cursor keys are in application mode
	death          string

	lines []line // from some row of the history to the foot of the screen
}

// A line has its wrapping undone, and begins on row.
type line struct {
	text   string // without trailing spaces
	spaced bool   // it had some
	row    int
}

func (v *view) fields() []field {
	return []field{
		{"pane_id", &v.paneID}, {"pid}.#{start_time", &v.server}, {"pane_pid", &v.pid},
		{"history_size", &v.history}, {"history_limit", &v.limit},
		{"cursor_x", &v.caretX}, {"cursor_y", &v.caretY}, {"pane_width", &v.width}, {"pane_height", &v.height},
		{"alternate_on", &v.fullScreen}, {"keypad_cursor_flag", &v.appCursor},
		{deathFormat, &v.death},
	}
}

// deadNotice begins the line that tmux adds to a dead pane, which is no output.
const deadNotice = "Pane is dead ("

func (v *view) dead() bool { return v.death != "" }

// captureCmd prints a pane from depth rows above its screen.
func captureCmd(paneID string, depth int, flags ...string) cmd {
	return append(cmd{"capture-pane", "-p", "-t", paneID, "-S", strconv.Itoa(-min(depth, 1<<30))}, flags...)
}

// capture runs captures of one pane, and returns its state at that instant, with no lines.
func (t *tmux) capture(paneID string, captures ...cmd) (*view, []string, error) {
	out, err := t.query(append(captures, cmd{"display-message", "-p", "-t", paneID, t.format(new(view).fields())})...)
	if err != nil {
		return nil, nil, err
	}
	views := scan[view](t, out[len(captures)])
	if len(views) != 1 || views[0].paneID != paneID {
		return nil, nil, notFound("pane " + paneID + " has gone")
	}
	return &views[0], out[:len(captures)], nil
}

// look reads the screen of p and depth rows above it. A pane that has closed, or
// whose ID now belongs to another program, is notFound.
func (t *tmux) look(p pane, depth int) (*view, error) {
	byRow := captureCmd(p.ID, depth, "-N")
	if t.version.Load() >= 304 {
		byRow = append(byRow, "-T") // as -J does
	}
	v, out, err := t.capture(p.ID, captureCmd(p.ID, depth, "-J"), byRow)
	if errors.Is(err, errNoServer) || errors.Is(err, errLostServer) || errors.As(err, new(notFound)) || err == nil && v.pid != p.pid {
		return nil, notFound("pane " + p.ID + " has closed or been restarted")
	}
	if err != nil {
		return nil, err
	}
	v.lines = unwrap(out[0], out[1], max(0, v.history-depth))
	if last := &v.lines[len(v.lines)-1]; v.dead() && strings.HasPrefix(last.text, deadNotice) {
		last.text = ""
	}
	return v, nil
}

// unwrap finds the row on which each line begins, from the same rows captured
// joined and apart. tmux does not say which rows wrap.
func unwrap(joined, rows string, first int) []line {
	lines := make([]line, 0, strings.Count(joined, "\n"))
	for text := range strings.SplitSeq(strings.TrimSuffix(joined, "\n"), "\n") {
		trimmed := strings.TrimRight(text, " ")
		lines = append(lines, line{trimmed, trimmed != text, first})
		for taken := 0; ; {
			var row string
			row, rows, _ = strings.Cut(rows, "\n")
			first++
			if taken += len(row); taken >= len(text) || rows == "" {
				break
			}
		}
	}
	return lines
}

// lineAt returns the index of the line that covers row.
func (v *view) lineAt(row int) int {
	at, exact := slices.BinarySearchFunc(v.lines, row, func(l line, row int) int { return l.row - row })
	if exact {
		return at
	}
	return max(at-1, 0)
}

// caretLine returns the index of the line that the caret is on.
func (v *view) caretLine() int { return v.lineAt(v.history + v.caretY) }

// topLine returns the index of the first line on the screen.
func (v *view) topLine() int {
	if v.dead() {
		return v.lineAt(v.history - 1) // tmux scrolled by a row to add its notice
	}
	return v.lineAt(v.history)
}

// screen returns the lines on the screen, without the blank tail.
func (v *view) screen() []line { return withoutBlankTail(v.lines[v.topLine():]) }

func withoutBlankTail(lines []line) []line {
	for len(lines) > 0 && lines[len(lines)-1].text == "" {
		lines = lines[:len(lines)-1]
	}
	return lines
}

func joinLines(lines []line) string {
	var b strings.Builder
	for i, l := range lines {
		if i > 0 {
			b.WriteByte('\n')
		}
		b.WriteString(l.text)
	}
	return b.String()
}

// lastLines returns a pane's last n lines, or its screen if n is 0.
func (t *tmux) lastLines(paneID string, n int, colors bool) ([]string, error) {
	flags := "-J"
	if colors {
		flags += "e"
	}
	for depth := n; ; depth *= 4 { // wrapped lines take more rows
		out, err := t.run(captureCmd(paneID, depth, flags), cmd{"display-message", "-p", "-t", paneID, "#{history_size}"})
		if err != nil {
			return nil, err
		}
		lines := splitCapture(out[0])
		history, _ := strconv.Atoi(strings.TrimSpace(out[1]))
		if n == 0 {
			return lines, nil
		}
		if len(lines) > n || depth >= history {
			return lines[max(0, len(lines)-n):], nil
		}
	}
}

// splitCapture cuts a capture into lines, without trailing spaces or a blank tail.
func splitCapture(text string) []string {
	text = strings.TrimRight(text, " \n")
	if last := strings.LastIndexByte(text, '\n') + 1; strings.HasPrefix(strings.TrimLeft(text[last:], "\x1b[0123456789;m"), deadNotice) {
		text = strings.TrimRight(text[:last], " \n")
	}
	if text == "" {
		return nil
	}
	lines := strings.Split(text, "\n")
	for i, l := range lines {
		lines[i] = strings.TrimRight(l, " ")
	}
	return lines
}

// scrollback returns all of a pane's lines. tmux serves nobody during a capture,
// so a long history is read in parts, unless it moves meanwhile.
func (t *tmux) scrollback(p pane) ([]string, error) {
	step := max(100, 500_000/max(p.Width, 1))
	first, out, err := t.capture(p.ID, captureCmd(p.ID, step, "-J"))
	if err != nil {
		return nil, err
	}
	parts := []string{out[0]}
	for depth := step; depth < first.history; depth += step {
		// Each part ends with the first row of the one before, which shows whether a line wraps there.
		end := strconv.Itoa(-depth)
		v, out, err := t.capture(p.ID, captureCmd(p.ID, depth+step, "-J", "-E", end), captureCmd(p.ID, depth, "-J", "-E", end))
		if err != nil {
			return nil, err
		}
		if v.history != first.history || v.width != first.width {
			return t.lastLines(p.ID, 1<<30, false)
		}
		parts = append(parts, strings.TrimSuffix(out[0], out[1]))
	}
	slices.Reverse(parts)
	return splitCapture(strings.Join(parts, "")), nil
}

// aroundCaret cuts the caret's line in two.
func (v *view) aroundCaret() (left, right string) {
	l := v.lines[v.caretLine()]
	want, cells, joined := (v.history+v.caretY-l.row)*v.width+v.caretX, 0, false
	for i, r := range l.text {
		// tmux draws emoji that are joined, or given a skin tone, as one.
		combines := joined || runeWidth(r) == 0 || 0x1f3fb <= r && r <= 0x1f3ff
		if joined = r == '\u200d'; combines {
			continue
		}
		if cells >= want {
			return l.text[:i], l.text[i:]
		}
		cells = advance(cells, r, v.width)
	}
	return l.text + strings.Repeat(" ", max(0, want-cells)), ""
}

// advance returns the cell after r, in a line that wraps at width.
func advance(cell int, r rune, width int) int {
	col := cell % width
	switch w := runeWidth(r); {
	case r == '\t':
		return cell + max(1, min(8-col%8, width-1-col))
	case col+w > width: // a wide character does not straddle the edge
		return cell + 1 + w
	default:
		return cell + w
	}
}
