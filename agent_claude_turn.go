package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A claudeTurn is a task that has been typed.
type claudeTurn struct {
	header   string
	promptID string
	accepted bool
	stop     *hookEvent
	older    []backgroundWork // was running before it began
	lingered time.Time        // when its own background work last showed
}

// unfinished returns the background work that the turn has left.
func (t *claudeTurn) unfinished() []backgroundWork {
	if t.stop == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(t.stop.Background), func(w backgroundWork) bool { return slices.Contains(t.older, w) })
}

// claudePrompt begins with a header, which marks the prompt as ours and keeps a
// leading ! or / from being a command.
func claudePrompt(k task, after []task) (header, text string) {
	header = "[task " + k.ID + " from " + k.From
	if k.Topic != "" {
		header += ", topic " + clip(k.Topic)
	}
	text = header + "]\n" + k.Prompt
	for _, before := range after {
		text += fmt.Sprintf("\n\n[response of %s to the earlier task %s]\n%s", before.Agent, before.ID, before.Response)
	}
	return "[task " + k.ID + " ", typable(text)
}

func (c *claude) turn(ctx context.Context, k task, after []task) ending {
	header, text := claudePrompt(k, after)
	t := &claudeTurn{header: header, older: c.background}
	c.current = t
	defer func() { c.current = nil }()
	// The space keeps a final \ or completion from swallowing the Enter.
	err := cmp.Or(c.listen(), c.emptyInputBox(ctx), ctx.Err())
	if err == nil {
		err = c.tmux.paste(c.pane, pasteStart+strings.ReplaceAll(text, "\n", "\r")+" "+pasteEnd+"\r")
	}
	if err != nil {
		return ending{status: taskFailed, problem: "it was not delivered: " + err.Error()}
	}
	lastActive := time.Now()
	for step := time.Millisecond; ; step = min(2*step, 200*time.Millisecond) {
		now := c.reported()
		if c.ask(now.Detail); now.Status != agentIdle {
			lastActive = time.Now()
		} else if e, over := c.ending(t, time.Since(lastActive)); over {
			return e
		}
		select {
		case e := <-c.events:
			c.hear(e)
			step = time.Millisecond / 2
		case <-time.After(step):
		case <-ctx.Done():
			if context.Cause(ctx) == errInterrupt {
				c.interrupt(t)
			}
			return ending{}
		}
	}
}

// ending says how a turn ended, if it has, now that Claude Code has been idle for a time.
func (c *claude) ending(t *claudeTurn, idle time.Duration) (e ending, over bool) {
	work := t.unfinished()
	switch {
	case !t.accepted:
		c.leftOver = idle > acceptPatience
		return ending{status: taskFailed, problem: "Claude Code did not take the prompt within 30 s; look at its pane"}, c.leftOver
	case t.stop == nil:
		c.leftOver = true
		return ending{status: taskCancelled, problem: "the turn was interrupted in its pane, or a hook refused the prompt"}, true
	case t.stop.Name == "StopFailure":
		return ending{status: taskFailed, problem: cmp.Or(t.stop.Message, "API error") + " (" + t.stop.Error + ")"}, true
	case len(work) > 0: // its end starts another turn, unless a person has stopped it
		onlyShells := !slices.ContainsFunc(work, func(w backgroundWork) bool { return w.Type != "shell" })
		if c.status().Status != "idle" || !onlyShells || idle < hookLag {
			t.lingered = time.Now()
		}
		if time.Since(t.lingered) < 2*hookLag {
			return e, false
		}
	}
	return ending{status: taskCompleted, response: t.stop.Message}, true
}

// interrupt presses Escape, only while there is a turn to stop: twice at rest opens a dialog.
func (c *claude) interrupt(t *claudeTurn) {
	poll(c.life, 5*time.Second, func() (bool, error) {
		s := c.status().Status
		return t.stop != nil || t.accepted && s != "idle" && s != "shell", nil
	})
	if c.reported().Status != agentIdle {
		c.tmux.paste(c.pane, "\x1b")
		c.leftOver = true
		if c.status().Status == "" { // before the first token, nothing else would tell
			sleep(c.life, hookLag)
			c.working = time.Time{}
		}
		poll(c.life, 2*time.Second, func() (bool, error) { return c.reported().Status != agentBlocked, nil })
	}
}

var (
	inputBox      = lazyRegexp(`(?s)^(?:.*\n)?───[^\n]*\n([❯!].*?)\n───[^\n]*(?:\n|$)`)
	historySearch = lazyRegexp(`search prompts:|no matching prompt:`)
	hintText      = lazyRegexp(`(\x1b\[7m.\x1b\[0;2m|\x1b\[2m)(\x1b\[\d9m)*[^\x1b\n]*|\x1b\[[\d;:]*m`)
)

// readInputBox returns the text in the input box, and whether that has the keyboard.
func (c *claude) readInputBox() (text string, found bool) {
	lines, _ := c.tmux.lastLines(c.pane.ID, 0, true)
	screen := strings.Join(lines, "\n")
	m := inputBox().FindStringSubmatch(hintText().ReplaceAllString(screen, ""))
	if m == nil || historySearch().MatchString(tail(screen, 600)) {
		return "", false
	}
	c.sawBox = true
	return strings.Join(strings.Fields(strings.TrimPrefix(m[1], "❯")), " "), true
}

// emptyInputBox keeps a prompt from joining text that is in the box, where after
// a ! it would run as a command. Ctrl-S sets a person's draft aside until the turn
// is over, but in an empty box it would bring one back.
func (c *claude) emptyInputBox(ctx context.Context) error {
	defer func() { c.leftOver = false }()
	read := func() string { text, _ := c.readInputBox(); return text }
	for range 4 {
		box, keys := read(), "\x13"
		switch {
		case box == "":
			return nil
		case box == "!":
			keys = "\x7f"
		case c.leftOver && (strings.HasPrefix(box, "[task ") || strings.HasPrefix(box, "[Pasted text")):
			keys = strings.Repeat("\x15", 16)
		}
		if err := c.tmux.paste(c.pane, keys); err != nil {
			return err
		}
		poll(ctx, time.Second, func() (bool, error) { return read() != box, nil })
	}
	return errors.New("the input box holds text that could not be set aside; clear it in its pane")
}
