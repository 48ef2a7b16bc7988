package main

// This file reads a pane: its screen and scrollback as lines with the wrapping undone,
// together with the caret and the terminal's modes at the same instant.

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A view is a pane at one instant. Rows count from the oldest in its history.
type view struct {
	paneID, server string
	pid            int
	tty            string
	history, limit int // rows above the screen, and the most that tmux keeps
	caretX, caretY int
	width, height  int
	fullScreen     bool // the alternate screen is on
	caretHidden    bool
	death          string
	hasNotice      bool // tmux has scrolled a dead pane by a row, to say so on the last
	inMode         bool // tmux shows copy mode or the like in its place
	scrolledUp     int  // by how many rows, in copy mode

	sessionActivity int  // when its session last had a key from a client, in whole seconds since 1970
	piped           bool // it has a pipe-pane
	watched         bool // an attached client shows it as its active pane

	lines  []line       // from some row of the history to the foot of the screen
	styled []styledLine // the last of those lines, from the top of the screen; only after lookClosely
}

// A line has its wrapping undone, and begins on row.
type line struct {
	text   string // without trailing spaces
	spaced bool   // it had some
	row    int
}

func (v *view) fields() []field {
	return []field{
		{"pane_id", &v.paneID}, {"pid}.#{start_time", &v.server}, {"pane_pid", &v.pid}, {"pane_tty", &v.tty},
		{"history_size", &v.history}, {"history_limit", &v.limit},
		{"cursor_x", &v.caretX}, {"cursor_y", &v.caretY}, {"pane_width", &v.width}, {"pane_height", &v.height},
		{"alternate_on", &v.fullScreen}, {"?cursor_flag,0,1", &v.caretHidden},
		{"pane_in_mode", &v.inMode}, {"scroll_position", &v.scrolledUp},
		{deathFormat, &v.death}, {"?pane_dead,#{n:remain-on-exit-format},0", &v.hasNotice},
		{"pane_pipe", &v.piped}, {"session_activity", &v.sessionActivity}, {"?pane_active,#{window_active_clients},0", &v.watched},
	}
}

func (v *view) dead() bool { return v.death != "" }

// wholeHistory is a depth that reaches the oldest row.
const wholeHistory = math.MaxInt32 / 2

// captureCmd prints a pane from depth rows above its screen.
func captureCmd(paneID string, depth int, flags ...string) cmd {
	return append(cmd{"capture-pane", "-p", "-t", paneID, "-S", strconv.Itoa(-min(depth, wholeHistory))}, flags...)
}

// capture runs captures of one pane, and returns its state at that instant, with no
// lines. The notice that tmux writes in a dead pane is no output, and is left out.
func (t *tmux) capture(paneID string, captures ...cmd) (*view, []string, error) {
	v, out, err := t.captureAsShown(paneID, captures)
	if err != nil || !v.hasNotice {
		return v, out, err
	}
	var above []cmd
	for _, c := range captures {
		if !slices.Contains(c, "-E") {
			c = append(slices.Clip(c), "-E", strconv.Itoa(v.caretY-1))
		}
		above = append(above, c)
	}
	v, out, err = t.captureAsShown(paneID, above)
	for i, text := range out {
		// In a narrow pane the usual notice can wrap, and so begin above the caret's row.
		if at := strings.LastIndex(text, "Pane is dead ("); at >= 0 && strings.Count(text[at:], "\n") == 1 {
			out[i] = text[:at] + "\n"
		}
	}
	return v, out, err
}

func (t *tmux) captureAsShown(paneID string, captures []cmd) (*view, []string, error) {
	out, err := t.query(append(captures, cmd{"display-message", "-p", "-t", paneID, t.format(new(view).fields())})...)
	if err != nil {
		return nil, nil, err
	}
	views := scan[view](t, out[len(captures)])
	if len(views) != 1 || views[0].paneID != paneID {
		return nil, nil, notFound("pane " + paneID + " has gone")
	}
	v := &views[0]
	if t.version.Load() < 303 { // the notice cannot be set, or turned off
		v.hasNotice = v.dead()
	}
	return v, out[:len(captures)], nil
}

// look reads the screen of p and depth rows above it. A pane that has closed, or
// whose ID now belongs to another program, is notFound.
func (t *tmux) look(p pane, depth int) (*view, error) {
	v, _, err := t.lookAnd(p, depth)
	return v, err
}

// lookAnd is look, and also returns what more captures printed at the same instant.
func (t *tmux) lookAnd(p pane, depth int, more ...cmd) (*view, []string, error) {
	v, out, err := t.capture(p.ID, append(t.lineCaptures(p.ID, depth), more...)...)
	restarted := err == nil && v.pid != p.pid && v.pid != 0 // after 3.7, a dead pane has no pid
	if isGone(err) || errors.Is(err, errLostServer) || restarted {
		return nil, nil, notFound("pane " + p.ID + " has closed or been restarted")
	}
	if err != nil {
		return nil, nil, err
	}
	v.lines = unwrap(out[0], out[1], max(0, v.history-depth))
	return v, out[2:], nil
}

// lineCaptures returns the two captures that unwrap needs.
func (t *tmux) lineCaptures(paneID string, depth int, flags ...string) []cmd {
	byRow := captureCmd(paneID, depth, "-N")
	if t.version.Load() >= 304 {
		byRow = append(byRow, "-T") // as -J does
	}
	return []cmd{append(captureCmd(paneID, depth, "-J"), flags...), append(byRow, flags...)}
}

// lookClosely is look with the screen's styles. It leaves out what a shell only suggests.
func (t *tmux) lookClosely(p pane, depth int) (*view, error) {
	v, out, err := t.lookAnd(p, depth, textCapture(p.ID, 0, true))
	if err != nil {
		return nil, err
	}
	v.styled = parseStyles(out[0])
	v.dropSuggestion()
	return v, nil
}

// lookBehind reads the ordinary screen that a full-screen program hides, with the
// caret where it will come back. It is nil if there is no such program.
func (t *tmux) lookBehind(p pane, depth int) (*view, error) {
	savedCaret := cmd{"display-message", "-p", "-t", p.ID, "#{alternate_saved_y}"}
	v, out, err := t.lookAnd(p, depth, append(t.lineCaptures(p.ID, 0, "-aq"), savedCaret)...)
	if err != nil || !v.fullScreen {
		return nil, err
	}
	hidden := unwrap(out[0], out[1], v.history)
	v.lines, v.fullScreen = append(v.lines[:v.topLine()], hidden...), false
	v.caretY, err = strconv.Atoi(strings.TrimSpace(out[2]))
	if saved := err == nil && 0 <= v.caretY && v.caretY < v.height; !saved {
		v.caretY = hidden[min(len(withoutBlankTail(hidden)), len(hidden)-1)].row - v.history
	}
	return v, nil
}

// styledAt returns the index in v.styled of a line, which is negative above the screen.
func (v *view) styledAt(line int) int { return line - (len(v.lines) - len(v.styled)) }

// dropSuggestion removes the grey text with which fish, and plugins of other shells,
// offer to finish a command. It begins at the caret, and nobody has typed it.
func (v *view) dropSuggestion() {
	if v.fullScreen || v.caretHidden || v.caretX == 0 {
		return
	}
	left, _ := v.aroundCaret()
	for i, from := v.caretLine(), len(left); i < len(v.lines); i, from = i+1, 0 {
		l, at := &v.lines[i], v.styledAt(i)
		if at < 0 || from >= len(l.text) {
			return
		}
		// The line may begin above the screen, and so above its styles.
		above := len(l.text) - len(strings.TrimRight(v.styled[at].String(), " "))
		grey := v.styled[at].from(max(0, from-above)).greyLength()
		if grey == 0 {
			return
		}
		rest := l.text[min(from+grey, len(l.text)):] // such as a prompt on the right
		l.text = strings.TrimRight(l.text[:from]+rest, " ")
		if rest != "" {
			return
		}
	}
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
			taken += len(row)
			if taken >= len(text) || rows == "" {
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
	if v.hasNotice {
		return v.lineAt(v.history - 1)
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
	_, lines, err := t.tail(paneID, n, colors)
	return lines, err
}

// tail is lastLines, and also returns the pane's state.
func (t *tmux) tail(paneID string, n int, colors bool) (*view, []string, error) {
	for depth := n; ; depth *= 4 { // wrapped lines take more rows
		v, out, err := t.capture(paneID, textCapture(paneID, depth, colors))
		if err != nil {
			return nil, nil, err
		}
		if lines, enough := lastN(splitCapture(out[0]), n, depth >= v.history); enough {
			return v, lines, nil
		}
	}
}

// textCapture is captureCmd for whole lines.
func textCapture(paneID string, depth int, colors bool) cmd {
	if colors {
		return captureCmd(paneID, depth, "-Je")
	}
	return captureCmd(paneID, depth, "-J")
}

// lastN returns the last n of a capture's lines, or with 0 all. Unless the capture is
// whole, its first line may lack its start, so n are enough only if there are more.
func lastN(lines []string, n int, whole bool) (last []string, enough bool) {
	if n == 0 {
		return lines, true
	}
	return lines[max(0, len(lines)-n):], whole || len(lines) > n
}

// splitCapture cuts a capture into lines, without trailing spaces or a blank tail.
func splitCapture(text string) []string {
	text = strings.TrimRight(text, " \n")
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
			return t.lastLines(p.ID, wholeHistory, false)
		}
		parts = append(parts, strings.TrimSuffix(out[0], out[1]))
	}
	slices.Reverse(parts)
	lines := splitCapture(strings.Join(parts, ""))
	if first.fullScreen || !mayEndInSuggestion(lines, first.caretX) {
		return lines, nil
	}
	v, err := t.lookClosely(p, 0)
	if err != nil {
		return nil, err
	}
	return withoutSuggestion(lines, v), nil
}

// aroundCaret cuts the caret's line in two.
func (v *view) aroundCaret() (left, right string) {
	l := v.lines[v.caretLine()]
	want, cells, joined := (v.history+v.caretY-l.row)*v.width+v.caretX, 0, false
	for i, r := range l.text {
		// tmux draws emoji that are joined, or given a skin tone, as one.
		isSkinTone := 0x1f3fb <= r && r <= 0x1f3ff
		combines := joined || runeWidth(r) == 0 || isSkinTone
		joined = r == '\u200d'
		if combines {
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
