package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
)

type sendKeysArgs struct {
	paneArg
	Text    string   `json:"text" arg:"positional,blank" help:"Typed as it is, first"`
	Keys    []string `json:"keys" help:"Then tmux key names: C-c, Escape, Up, Enter..."`
	Enter   bool     `json:"enter" help:"Then Enter"`
	WaitFor string   `json:"waitFor" help:"Go regexp to wait for in the response"`
	Timeout *float64 `json:"timeout" help:"Seconds for waitFor. Default 30; 0 returns at once"`
}

// settleLimit is the longest wait for a response that no waitFor describes.
const settleLimit = 500 * time.Millisecond

func sendKeys(c *call, a sendKeysArgs) (reply, error) {
	re, err := compile("waitFor", a.WaitFor)
	if err != nil {
		return nil, err
	}
	if a.Enter {
		a.Keys = append(slices.Clip(a.Keys), "Enter")
	}
	if a.Text == "" && len(a.Keys) == 0 {
		return nil, usagef("there is nothing to send; give text, keys or enter")
	}
	if _, err := keystrokes(a.Text, a.Keys, false); err != nil {
		return nil, err
	}
	p, err := c.tmux.paneToType(a.PaneID)
	if err != nil {
		return nil, err
	}
	w, err := c.typeInto(p, a.Text, a.Keys)
	if err != nil {
		return nil, err
	}
	limit := c.limit(a.Timeout, 30)
	if re != nil {
		return w.until(c, limit, "timeout", func() (string, time.Duration) {
			if w.changed && w.matches(re) {
				return "matched", 0
			}
			return "", forever
		})
	}
	r, err := w.until(c, min(limit, settleLimit), "unchanged", func() (string, time.Duration) {
		if !w.changed || w.view.caretX == 0 && !w.view.fullScreen {
			return "", forever
		}
		if w.clock.quiet() < settleTime {
			return "", settleTime - w.clock.quiet()
		}
		return "changed", 0
	})
	if w.timedOut = false; w.changed && w.Status == "unchanged" { // not settling is no failure
		w.Status = "changed"
	}
	return r, err
}

// typeInto types in the pane's turn, and returns a wait for the response.
func (c *call) typeInto(p pane, text string, keys []string) (*wait, error) {
	var keyboard *turn
	err := c.arrival.pass(c.ctx, func() { keyboard = c.tracker.turns.join("keys" + p.ID) })
	defer keyboard.leave()
	if err != nil {
		return nil, err
	}
	if err := keyboard.wait(c.ctx); err != nil {
		return nil, err
	}
	mode := c.awaitProgram(p)
	for l := range typedLines(text) {
		if mode.cooked && len(l) > maxCookedLine { // the terminal would silently cut it short
			return nil, fmt.Errorf("the program in pane %s reads whole lines, which the terminal limits to %d bytes, so nothing was sent; send shorter lines", p.ID, maxCookedLine)
		}
	}
	w, err := c.newWait(p, "")
	if err != nil {
		return nil, err
	}
	strokes, _ := keystrokes(text, keys, w.view.appCursor)
	left, _ := w.view.aroundCaret()
	atPrompt := !w.view.fullScreen && (endsInPrompt(left) || ranSomething().MatchString(left))
	if w.screenOnly = false; mode.echo || !mode.cooked { // or else it is a password
		w.echo = newEcho(text)
		w.echo.at, w.echo.anywhere = squash(left), w.view.fullScreen
		w.echo.edited = atPrompt && !mode.cooked && editsAndEnters(strokes)
	}
	for _, s := range strokes {
		if err := cmp.Or(sleep(c.ctx, s.pause), c.ctx.Err()); err != nil {
			return nil, err
		}
		if j := c.tracker.recall(p).pending; j != nil && strings.ContainsAny(s.data, "\x03\x1a") {
			j.awaitUnderWay(c.ctx)
		}
		if s.data == "\r" && len(strokes) == 2 && atPrompt && len(w.echo.typed) == 1 {
			w.entered, _ = poll(c.ctx, settleTime, func() (bool, error) { err := w.next(); return w.changed, err })
		}
		if err := c.tmux.paste(p, s.data); err != nil {
			return nil, err
		}
	}
	w.clock.stir() // the response has yet to come, however long ago the echo did
	c.tracker.remember(p, func(m *paneMemory) {
		if m.typed = time.Now(); w.echo.typed != nil && slices.Contains(keys, "Enter") {
			m.entered = head(text, 4096)
		}
	})
	return w, nil
}

// awaitProgram gives a brand-new pane a moment to start its program, and returns
// the mode of its terminal.
func (c *call) awaitProgram(p pane) (mode ttyMode) {
	t, err := openTTY(p.tty)
	if err != nil {
		return mode // tmux can still type there
	}
	defer t.close()
	poll(c.ctx, time.Second-t.age(p.pid), func() (bool, error) {
		mode, _ = t.mode()
		if reader, _ := t.hasReader(); !mode.cooked || reader || t.age(p.pid) > time.Second {
			return true, nil
		}
		v, _, err := c.tmux.capture(p.ID)
		return err == nil && v.caretX+v.caretY+v.history > 0, err
	})
	return mode
}

// A keystroke is bytes to write after a pause.
type keystroke struct {
	pause time.Duration
	data  string
}

// editsAndEnters reports whether a key such as Up or Tab comes before the first Enter.
func editsAndEnters(strokes []keystroke) bool {
	var b strings.Builder
	for _, s := range strokes {
		b.WriteString(s.data)
	}
	all := b.String()
	end := strings.IndexAny(all, "\r\n")
	return end > 0 && strings.ContainsFunc(all[:end], unicode.IsControl)
}

// keystrokes leaves pauses where a program would otherwise take Enter for part
// of a paste, or Escape for the start of another key.
func keystrokes(text string, keys []string, appCursor bool) ([]keystroke, error) {
	strokes := []keystroke{{0, text}}
	var run strings.Builder
	var pause time.Duration
	if text != "" {
		pause = 5 * time.Millisecond
	}
	for i, key := range keys {
		data, err := keyBytes(key, appCursor)
		if err != nil {
			return nil, err
		}
		if run.WriteString(data); data == "\x1b" || i == len(keys)-1 {
			strokes = append(strokes, keystroke{pause, run.String()})
			run.Reset()
			pause = 60 * time.Millisecond
		}
	}
	return strokes, nil
}
