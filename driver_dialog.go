package main

// Codex and Gemini CLI say through a hook what they are about to ask, but take
// the answer only as keys, and do not say when a person has given one. This file
// works their dialogs. Its rule is that the open question is the one that is on
// the screen, so no key is pressed for a dialog that has closed or is still to come.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"
	"unicode"
)

// keyPatience is how long a program has to show that it took a key. If it
// does not, nothing more is pressed, and the caller gets an error.
const keyPatience = 10 * time.Second

// escapeInterval is how long one Escape is given to stop a turn. On a busy machine
// more would arrive together, and two at rest open a list of earlier prompts.
const escapeInterval = 3 * time.Second

// A dialogRequest is a question that a program has said it will ask.
type dialogRequest struct {
	questionAsked
	mark    string // words that its dialog shows, whole or cut short
	detail  string // what follows those, if there is room
	several bool   // more than one option can be chosen
}

// dialogs keeps track of the questions of one program.
type dialogs struct {
	term     terminal
	dialogIn func(screen string) string // the part that is a dialog, or ""

	expected []dialogRequest
	open     string // the key of the one that is showing
	count    int
	escaped  time.Time // when Escape was last pressed in this turn
	refused  bool      // we have just denied a permission, which may stop the turn
}

// expect notes a request. It becomes a question once its dialog shows.
func (d *dialogs) expect(r dialogRequest) {
	d.count++
	r.key = fmt.Sprint(d.count)
	d.expected = append(d.expected, r)
}

// expectForm notes a request for each question of a form.
func (d *dialogs) expectForm(form []formQuestion) {
	for i, q := range form {
		d.expect(dialogRequest{questionAsked: askingFor(form, i), mark: q.Question, several: q.takesSeveral()})
	}
}

// follow is for a program that is in a dialog. It opens the question that is on
// the screen, and closes any other. Between two frames the screen may show none.
func (d *dialogs) follow(screen string) sight {
	shown, found := shownRequest(d.expected, d.dialogIn(screen))
	if found && shown.key != d.open {
		d.close()
		d.open = shown.key
		d.term.report(shown.questionAsked)
	}
	if d.open == "" {
		return sight{inDialog, d.term.screen(1000)}
	}
	return sight{activity: inDialog}
}

// close says that the open question is no longer showing. A permission is then
// over, but a person can go back to an earlier question of a form.
func (d *dialogs) close() {
	if d.open == "" {
		return
	}
	d.term.report(questionClosed{d.open})
	d.expected = slices.DeleteFunc(d.expected, func(r dialogRequest) bool { return r.key == d.open && r.permission })
	d.open = ""
}

// endTurn forgets the turn's requests, some of which a rule may have settled with no dialog.
func (d *dialogs) endTurn() {
	d.close()
	d.expected, d.refused, d.escaped = nil, false, time.Time{}
}

// escape closes any dialog, and stops the turn.
func (d *dialogs) escape() {
	if time.Since(d.escaped) > escapeInterval {
		d.escaped = time.Now()
		d.term.paste("\x1b")
	}
}

// shownRequest returns the request of whose mark the dialog shows the most. Of
// two that it shows equally, the later has taken the place of the earlier.
func shownRequest(expected []dialogRequest, dialog string) (shown dialogRequest, found bool) {
	const enough = 40 // bytes of a long mark, which a narrow pane cuts
	dialog = asDrawn(dialog)
	most := 1
	for _, r := range expected {
		words := asDrawn(r.mark + r.detail)
		length := sort.Search(len(words), func(n int) bool { return !strings.Contains(dialog, words[:n+1]) })
		if length >= min(len(asDrawn(r.mark)), enough) && length >= most {
			shown, found, most = r, true, length
		}
	}
	return shown, found
}

// asDrawn leaves out of text what wrapping, boxes and Markdown add or remove. Dashes
// go too, since Codex's hooks spell them as underscores in the names of tools.
func asDrawn(text string) string {
	return strings.Map(func(r rune) rune {
		drawsBox := '─' <= r && r <= '▟'
		if unicode.IsSpace(r) || drawsBox || strings.ContainsRune("*_-`", r) {
			return -1
		}
		return r
	}, text)
}

// read returns the dialog that is on the screen now.
func (d *dialogs) read() string { return d.dialogIn(withoutBlankLines(d.term.lines(false))) }

// find returns the request behind a question, and its dialog, if that is on the screen now.
func (d *dialogs) find(ctx context.Context, q questionAsked) (r dialogRequest, dialog string, err error) {
	found := false
	poll(ctx, inputDelay, func() (bool, error) { // it may be in the middle of a frame
		dialog = d.read()
		r, found = shownRequest(d.expected, dialog)
		return found, nil
	})
	if !found || r.key != q.key {
		return r, "", errAnsweredInPane
	}
	return r, dialog, nil
}

// allowOnce is the first option of a permission's dialog, in each program's words.
var allowOnce = lazyRegexp(`(?m)\b1\. +(Yes, proceed|Allow once|Allow  )`)

// permit allows a request once, or denies it.
func (d *dialogs) permit(ctx context.Context, q questionAsked, answer string) error {
	_, dialog, err := d.find(ctx, q)
	if err != nil {
		return err
	}
	key := "\x1b"
	if answer == answerAllow {
		key = "1"
	}
	if answer == answerAllow && !allowOnce().MatchString(dialog) {
		return errors.New("its dialog has no option that allows this only once; answer it in the agent's pane")
	}
	if err := d.press(ctx, q, key, func(before, after string) bool { return after != before }); err != nil {
		return err
	}
	d.refused = answer != answerAllow
	d.close()
	return nil
}

// press sends keys to a question's dialog, and waits until done, given the dialog before and after, says that they were taken.
func (d *dialogs) press(ctx context.Context, q questionAsked, keys string, done func(before, after string) bool) error {
	_, before, err := d.find(ctx, q)
	if err != nil {
		return err
	}
	if err := d.term.paste(keys); err != nil {
		return err
	}
	taken, err := poll(ctx, keyPatience, func() (bool, error) { return done(before, d.read()), nil })
	if err == nil && !taken {
		return errors.New("its dialog did not take the keys; look at the agent's pane")
	}
	return err
}

// redrawn reports whether a dialog is still there, and has changed.
func redrawn(before, after string) bool { return after != "" && after != before }

// write puts text in the field of a form that has the keyboard, and waits until
// that shows the end of it, or a label for a long paste.
func (d *dialogs) write(ctx context.Context, q questionAsked, text string) error {
	const shown = 10 // bytes, which a field of any width has room for
	text = typable(text)
	end := tail(asDrawn(text), shown)
	return d.press(ctx, q, agentPrompt{text: text}.asPaste(), func(before, after string) bool {
		gained := func(words string) bool {
			return strings.Count(asDrawn(after), words) > strings.Count(asDrawn(before), words)
		}
		return gained(end) || gained("[Pasted")
	})
}

// submit presses Enter, and waits for the question to go.
func (d *dialogs) submit(ctx context.Context, q questionAsked) error {
	return d.press(ctx, q, "\r", func(_, after string) bool {
		shown, _ := shownRequest(d.expected, after)
		return shown.key != q.key
	})
}

var highlightedRow = lazyRegexp(`(?m)^[ │]*[›●] +(\d+|Done)\b`)

// highlightIn returns the number or name of the option that Enter would choose.
func highlightIn(dialog string) string {
	if m := highlightedRow().FindStringSubmatch(dialog); m != nil {
		return m[1]
	}
	return ""
}

// moveTo highlights an option of a question, a step at a time, from wherever a person has left the highlight.
func (d *dialogs) moveTo(ctx context.Context, q questionAsked, row string) error {
	const ownRows = 4 // that a program adds to the model's options, at most
	moved := func(before, after string) bool { return redrawn(highlightIn(before), highlightIn(after)) }
	for range len(q.options) + ownRows {
		_, dialog, err := d.find(ctx, q)
		if err != nil || highlightIn(dialog) == row {
			return err
		}
		if err := d.press(ctx, q, "\x1b[B", moved); err != nil {
			return err
		}
	}
	return errors.New("its dialog does not show that option; answer it in the agent's pane")
}
