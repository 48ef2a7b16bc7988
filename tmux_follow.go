package main

import "slices"

// A follower reads what a pane prints after a cursor, look by look.
type follower struct {
	tmux *tmux
	pane pane
	// entered says that a line was seen to be echoed and then entered. If the screen
	// comes to look as it did before that, it has been cleared and drawn again.
	entered bool

	at cursor // moves on only past lines that have left the screen, as others can still change

	view    *view  // the latest look
	passed  []line // the lines that left the screen between the last two looks
	live    []line // the lines after those; all of the screen for a full-screen program
	old     int    // how many bytes at the start of passed and live the cursor had shown
	changed bool   // there is anything new since the cursor
	gap     string
}

// follow starts at a cursor, or with none at the end of the output.
func (t *tmux) follow(p pane, from *cursor) (*follower, error) {
	f := &follower{tmux: t, pane: p}
	if from != nil {
		f.at = *from
		// Deep enough to notice, in a usual history, that the same text came twice.
		return f, f.read(2500)
	}
	v, err := t.look(p, 2*contextRows(p.Width))
	if err != nil {
		return nil, err
	}
	f.at = v.end()
	f.take(v, v.lineAt(int(f.at.row)))
	return f, nil
}

// next takes another look.
func (f *follower) next() error { return f.read(0) }

// read looks at least sure rows deep if the history is full, and otherwise only
// as deep as it takes to find the place.
func (f *follower) read(sure int) error {
	margin := 2 * contextRows(f.pane.Width)
	for depth := margin; ; {
		v, err := f.tmux.look(f.pane, depth)
		if err != nil {
			return err
		}
		f.pane.Width = v.width
		if v.fullScreen {
			f.take(v, 0)
			return nil
		}
		at, gap, ok := v.locate(f.at)
		if !v.trimmed() || v.trimStep() > sure {
			sure = 0 // no other candidate is that near
		}
		if ok && depth >= min(sure, v.history) {
			live := f.live
			if gap != "" { // from here on, the place is certain again
				f.gap, f.changed, f.at = gap, true, v.place(at)
			}
			f.take(v, at)
			if gap == gapLost { // keep what was seen before it went
				f.passed, f.old = append(slices.Clip(live), f.passed...), 0
			}
			return nil
		}
		depth = max(4*depth, sure, v.history-int(f.at.row)+v.height+margin)
	}
}

// take makes v the latest look, in which f.at is line at.
func (f *follower) take(v *view, at int) {
	f.view, f.passed, f.old = v, nil, 0
	if v.fullScreen {
		at = v.topLine()
	}
	f.live = withoutBlankTail(v.lines[at:])
	text := joinLines(f.live[:min(len(f.live), v.height+1)])
	if n := int(f.at.shown); n <= len(text) && hash(text[:n]) == f.at.after {
		f.old = n
	}
	fresh := f.old != len(text) || f.old != int(f.at.shown)
	if f.entered && !fresh && !v.fullScreen && at > v.topLine() {
		f.entered, f.gap, f.at = false, gapRedrawn, v.place(v.topLine())
		f.take(v, v.topLine())
		return
	}
	f.changed = f.changed || fresh
	if top := v.topLine(); !v.fullScreen && top > at {
		f.passed, f.live = v.lines[at:top], v.screen()
		f.at = v.place(top)
	}
}

// cursor returns the cursor for the end of the latest look.
func (f *follower) cursor() cursor {
	end := f.view.end()
	if !f.view.fullScreen {
		return end
	}
	c := f.at // keep the place, for the lines that are hidden behind the program
	c.shown, c.after = end.shown, end.after
	return c
}
