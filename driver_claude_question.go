package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Claude Code runs the PermissionRequest hook beside each dialog, and takes
// whichever answers first: the person or the hook. Our hook waits, so an answer
// from afar needs no keys, and can reach no dialog but its own. This file puts
// those requests into plain words, and answers them.
//
// For a subagent in the background, Claude Code shows no dialog until the hook has
// exited. Those hooks are let go one at a time, so that we know whose dialog is
// showing, and it is answered with keys.

// dialogPatience is how long a request's dialog has to show. After that its hook is
// let go, in case the dialog waits for that, and it can be answered only in the pane.
const dialogPatience = 5 * time.Second

// dialogDeafness covers the moment for which a new dialog ignores keys. If it does not, the answer is an error.
const dialogDeafness = 700 * time.Millisecond

// A claudeRequest is a tool call that needs a person's word.
type claudeRequest struct {
	hook      hookMessage
	event     claudeEvent
	questions []formQuestion    // of AskUserQuestion, which are offered one at a time
	answers   map[string]string // to those so far
	asked     int               // how many have been answered

	opened time.Time // when its dialog became due; zero while it waits for another's
	shown  bool
	byKeys bool // its hook has been let go
}

const (
	askUserQuestion = "AskUserQuestion"
	claudeRefusal   = "The user has refused this." // what the model is told
)

func (c *claude) hearRequest(m hookMessage, e claudeEvent) {
	r := &claudeRequest{hook: m, event: e, answers: map[string]string{}}
	if e.Tool == askUserQuestion {
		r.questions = formIn(e.Input)
	}
	c.requests = append(c.requests, r)
	if e.Subagent == "" || r.questions != nil {
		c.open(r)
	}
}

func (c *claude) open(r *claudeRequest) {
	r.opened = time.Now()
	c.term.report(r.next())
}

func (r *claudeRequest) isOpen() bool { return !r.opened.IsZero() }

func (r *claudeRequest) key() string { return fmt.Sprint(r.hook.ReplyTo, " ", r.asked) }

// isFor reports whether e is about the tool call that r asks to make.
func (r *claudeRequest) isFor(e claudeEvent) bool {
	sameInput := bytes.Equal(r.event.Input, e.Input) || r.questions != nil // the answers are added to it
	return r.event.Subagent == e.Subagent && r.event.Tool == e.Tool && sameInput
}

// next returns the question that is to be answered now.
func (r *claudeRequest) next() (q questionAsked) {
	if len(r.questions) == 0 {
		q = permissionTo(claudeAction(r.event.Tool, r.event.Input))
	} else {
		q = askingFor(r.questions, r.asked)
	}
	q.key = r.key()
	return q
}

// claudeAction says what a tool call would do, and to what.
func claudeAction(tool string, input json.RawMessage) (action, subject string) {
	var in struct {
		Command, URL, Query, Plan string
		FilePath                  string `json:"file_path"`
		NotebookPath              string `json:"notebook_path"`
		Unsandboxed               bool   `json:"dangerouslyDisableSandbox"`
	}
	json.Unmarshal(input, &in)
	switch tool {
	case "Bash", "PowerShell":
		if in.Unsandboxed {
			return "run this command, outside the sandbox", in.Command
		}
		return "run this command", in.Command
	case "Read", "Write", "Edit", "NotebookEdit":
		return strings.ToLower(strings.TrimPrefix(tool, "Notebook")) + " this file", cmp.Or(in.FilePath, in.NotebookPath)
	case "WebFetch":
		return "fetch this page", in.URL
	case "WebSearch":
		return "search the web for this", in.Query
	case "ExitPlanMode":
		return "carry out its plan", in.Plan
	}
	return "use the tool " + tool, inPlainWords(input)
}

// followRequests closes the requests whose dialogs have gone: after a Yes in the
// pane, Claude Code would leave the hook waiting for ever. With no dialog left, it
// lets the next subagent's show.
func (c *claude) followRequests(now activity) {
	c.closeRequests(func(r *claudeRequest) bool { return r.isOver(now) })
	for _, r := range c.requests {
		r.shown = r.isOpen() && now == inDialog
	}
	if len(c.requests) > 0 && now != inDialog && !slices.ContainsFunc(c.requests, (*claudeRequest).isOpen) {
		next := c.requests[0]
		next.byKeys = true
		next.hook.reply("")
		c.open(next)
	}
}

func (r *claudeRequest) isOver(now activity) bool {
	switch {
	case now == resting, !r.byKeys && !r.hook.waits():
		return true
	case now == inDialog || !r.isOpen():
		return false
	}
	return r.shown || time.Since(r.opened) > dialogPatience
}

func (c *claude) closeRequests(gone func(*claudeRequest) bool) {
	c.requests = slices.DeleteFunc(c.requests, func(r *claudeRequest) bool {
		if !gone(r) {
			return false
		}
		r.hook.reply("")
		c.term.report(questionClosed{r.key()})
		return true
	})
}

// A claudeDecision is what the hook prints.
type claudeDecision struct {
	Behavior     string          `json:"behavior"`
	Message      string          `json:"message,omitzero"`
	UpdatedInput json.RawMessage `json:"updatedInput,omitzero"`
}

func (c *claude) answer(ctx context.Context, q questionAsked, answer string) error {
	at := slices.IndexFunc(c.requests, func(r *claudeRequest) bool { return r.key() == q.key })
	if at < 0 {
		return errAnsweredInPane
	}
	r := c.requests[at]
	if r.byKeys {
		return c.answerByKeys(ctx, r, answer)
	}
	if !c.showsDialog(ctx) {
		return errAnsweredInPane
	}
	decision := claudeDecision{Behavior: "allow"}
	switch {
	case !q.permission:
		r.answers[r.questions[r.asked].Question] = answer
		r.asked++
		if r.asked < len(r.questions) {
			c.term.report(r.next())
			return nil
		}
		var input map[string]json.RawMessage
		json.Unmarshal(r.event.Input, &input)
		input["answers"] = compactJSON(r.answers)
		decision.UpdatedInput = compactJSON(input)
	case answer != answerAllow:
		decision = claudeDecision{Behavior: "deny", Message: claudeRefusal}
	case r.event.Tool == "ExitPlanMode": // a dialog that takes input stays open without it
		decision.UpdatedInput = r.event.Input
	}
	c.requests = slices.Delete(c.requests, at, at+1)
	err := r.hook.reply(fmt.Sprintf(`{"hookSpecificOutput":{"hookEventName":"PermissionRequest","decision":%s}}`, compactJSON(decision)))
	if err != nil || decision.Message == "" {
		return err
	}
	return c.confirmRefusal(ctx)
}

// showsDialog reports whether something has taken the place of the empty input box.
// The status file still says waiting for a moment after a person has answered.
func (c *claude) showsDialog(ctx context.Context) bool {
	shows, _ := poll(ctx, redrawPatience, func() (bool, error) {
		text, found := c.readInputBox(ctx, 0)
		return !found || text != "", nil
	})
	return shows
}

// confirmRefusal waits for the transcript to show that the model was told of a refusal.
// A hook's answer that comes just after a Yes in the pane is ignored without a word.
func (c *claude) confirmRefusal(ctx context.Context) error {
	if c.transcript.absent {
		return nil
	}
	before := c.transcript.refusals
	confirmed, err := poll(ctx, keyPatience, func() (bool, error) {
		c.readTranscript()
		return c.transcript.refusals > before, nil
	})
	if err == nil && !confirmed {
		return errors.New("the refusal was not confirmed by Claude Code; it may have been allowed in its pane just before")
	}
	return err
}

var subagentDialog = lazyRegexp(`(?s)· from the .*1\. Yes *\n.*`)

// answerByKeys presses one key in a subagent's dialog. A second could land in whatever comes next.
func (c *claude) answerByKeys(ctx context.Context, r *claudeRequest, answer string) error {
	shows := func() bool { return r.isShownIn(subagentDialog().FindString(strings.Join(c.term.lines(false), "\n"))) }
	poll(ctx, redrawPatience, func() (bool, error) { return shows(), nil })
	sleep(ctx, dialogDeafness)
	if !shows() {
		return errors.New("its dialog is not on the agent's screen; it may have been answered there")
	}
	key := "\x1b"
	if answer == answerAllow {
		key = "1"
	}
	if err := c.term.paste(key); err != nil {
		return err
	}
	closed, err := poll(ctx, keyPatience, func() (bool, error) { return !shows(), nil })
	if err == nil && !closed {
		return errors.New("its dialog did not take the key; look at the agent's pane")
	}
	return err
}

// isShownIn reports whether a subagent's dialog can be this request's. Those of other tools are laid out in too many ways to tell.
func (r *claudeRequest) isShownIn(dialog string) bool {
	action, mark := claudeAction(r.event.Tool, r.event.Input)
	if strings.HasSuffix(action, "file") {
		mark = filepath.Base(mark)
	} else if r.event.Tool != "Bash" {
		return dialog != ""
	}
	_, found := shownRequest([]dialogRequest{{mark: mark}}, dialog)
	return found
}

// inPlainWords lays out JSON for a person: a line for each value, after the names that lead to it.
func inPlainWords(data json.RawMessage) string {
	var lines []string
	var walk func(name string, data json.RawMessage)
	walk = func(name string, data json.RawMessage) {
		var fields map[string]json.RawMessage
		var items []json.RawMessage
		text := string(data)
		switch {
		case json.Unmarshal(data, &fields) == nil:
			for _, field := range slices.Sorted(maps.Keys(fields)) {
				walk(strings.TrimSpace(name+" "+field), fields[field])
			}
		case json.Unmarshal(data, &items) == nil:
			for _, item := range items {
				walk(name, item)
			}
		default:
			json.Unmarshal(data, &text) // a number stays as it is
			lines = append(lines, strings.TrimPrefix(name+": "+text, ": "))
		}
	}
	walk("", data)
	return strings.Join(lines, "\n")
}
