package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Claude Code runs the PermissionRequest hook beside each dialog, and takes
// whichever answers first: the person or the hook. Our hook waits, so an answer
// from afar needs no keys, and can reach no dialog but its own. This file puts
// those requests into plain words, and answers them.

// A claudeRequest is a dialog whose hook is waiting.
type claudeRequest struct {
	hook      hookMessage
	event     claudeEvent
	questions []formQuestion    // of AskUserQuestion, which are offered one at a time
	answers   map[string]string // to those so far
	asked     int               // how many have been answered
	shown     bool
}

const askUserQuestion = "AskUserQuestion"

func (c *claude) openRequest(m hookMessage, e claudeEvent) {
	r := &claudeRequest{hook: m, event: e, answers: map[string]string{}}
	if e.Tool == askUserQuestion {
		r.questions = formIn(e.Input)
	}
	c.requests = append(c.requests, r)
	c.term.report(r.next())
}

func (r *claudeRequest) key() string { return fmt.Sprint(r.hook.ReplyTo, " ", r.asked) }

// isFor reports whether e is about the tool call that r asks to make.
func (r *claudeRequest) isFor(e claudeEvent) bool {
	sameInput := bytes.Equal(r.event.Input, e.Input) || r.questions != nil // the answers are added to it
	return r.event.Subagent == e.Subagent && r.event.Tool == e.Tool && sameInput
}

// next returns the question that is to be answered now.
func (r *claudeRequest) next() (q questionAsked) {
	if len(r.questions) == 0 {
		q = claudePermission(r.event.Tool, r.event.Input)
	} else {
		q = askingFor(r.questions, r.asked)
	}
	q.key = r.key()
	return q
}

// claudePermission says what a tool call would do.
func claudePermission(tool string, input json.RawMessage) questionAsked {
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
			return permissionTo("run this command, outside the sandbox", in.Command)
		}
		return permissionTo("run this command", in.Command)
	case "Read", "Write", "Edit", "NotebookEdit":
		return permissionTo(strings.ToLower(strings.TrimPrefix(tool, "Notebook"))+" this file", cmp.Or(in.FilePath, in.NotebookPath))
	case "WebFetch":
		return permissionTo("fetch this page", in.URL)
	case "WebSearch":
		return permissionTo("search the web for this", in.Query)
	case "ExitPlanMode":
		return permissionTo("carry out its plan", in.Plan)
	}
	return permissionTo("use the tool "+tool, inPlainWords(input))
}

// followRequests closes the requests whose dialogs have gone. After a Yes in the
// pane, Claude Code would leave the hook waiting for ever.
func (c *claude) followRequests(now activity) {
	c.closeRequests(func(r *claudeRequest) bool {
		return r.shown && now != inDialog || now == resting || !r.hook.waits()
	})
	for _, r := range c.requests {
		r.shown = now == inDialog
	}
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

func (c *claude) answer(_ context.Context, q questionAsked, answer string) error {
	at := slices.IndexFunc(c.requests, func(r *claudeRequest) bool { return r.key() == q.key })
	if at < 0 {
		return errAnsweredInPane
	}
	r := c.requests[at]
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
		decision = claudeDecision{Behavior: "deny", Message: "The user has refused this."}
	case r.event.Tool == "ExitPlanMode": // a dialog that takes input stays open without it
		decision.UpdatedInput = r.event.Input
	}
	c.requests = slices.Delete(c.requests, at, at+1)
	return r.hook.reply(fmt.Sprintf(`{"hookSpecificOutput":{"hookEventName":"PermissionRequest","decision":%s}}`, compactJSON(decision)))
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
