package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"
)

// This file prints the replies of the agent tools for a person.

func (r agentReply) print(out io.Writer) {
	type row struct {
		Name     string `json:"name"`
		Team     string `json:"team"`
		Kind     string `json:"kind"`
		Role     string `json:"role,omitzero"`
		Status   string `json:"status"`
		Unread   string `json:"unread,omitzero"`
		Pane     string `json:"pane"`
		Pending  int    `json:"pending"`
		Branch   string `json:"branch,omitzero"`
		Changed  string `json:"changed,omitzero"`
		Tokens   string `json:"tokens,omitzero"`
		Topics   string `json:"topics,omitzero"`
		Metadata string `json:"metadata,omitzero"`
		Detail   string `json:"detail,omitzero"`
	}
	var rows []row
	for _, g := range r.agents {
		var pairs []string
		for _, key := range slices.Sorted(maps.Keys(g.Metadata)) {
			pairs = append(pairs, key+"="+g.Metadata[key])
		}
		shown := row{Name: g.Name, Team: g.Team, Kind: g.Kind, Role: g.Role, Status: g.Status, Pane: g.PaneID, Pending: g.Pending,
			Branch: g.Branch, Topics: strings.Join(g.Topics, ","), Metadata: strings.Join(pairs, ","), Detail: g.Detail}
		if g.Unread {
			shown.Unread = "yes"
		}
		if g.Added != nil {
			shown.Changed = fmt.Sprintf("+%d -%d", *g.Added, *g.Removed)
		}
		if g.Tokens != (tokens{}) {
			shown.Tokens = fmt.Sprintf("%d in, %d out", g.Tokens.Input, g.Tokens.Output)
		}
		if g.Question != nil {
			shown.Detail = "asks " + g.Question.ID + ", below"
		}
		rows = append(rows, shown)
	}
	printTable(out, reflect.ValueOf(rows))
	for _, g := range r.agents {
		if q := g.Question; q != nil { // a cell could not show it whole
			fmt.Fprintf(out, "\n%s asks:\n%s\n", g.Name, harmless(q.Text))
			fmt.Fprintf(out, "Answer with: tmux-mcp answer-agent %s %s %s --team %s\n", g.Name, q.ID, harmless(cmp.Or(strings.Join(q.Options, "|"), "TEXT")), g.Team)
		}
	}
}

func (r diffReply) print(out io.Writer) {
	printLines(out, r.output())
	remark(r.Note)
}

// print shows responses to one who waited for them, and otherwise a table.
func (r taskReply) print(out io.Writer) {
	type row struct {
		ID       string `json:"id"`
		Agent    string `json:"agent"`
		From     string `json:"from"`
		Status   string `json:"status"`
		Priority int    `json:"priority,omitzero"`
		Topic    string `json:"topic,omitzero"`
		Created  string `json:"created"`
		Prompt   string `json:"prompt"`
		Response string `json:"response,omitzero"`
		Problem  string `json:"problem,omitzero"`
	}
	var rows []row
	for _, k := range r.tasks {
		if !r.responses {
			rows = append(rows, row{k.ID, k.Agent, k.From, k.Status, k.Priority, k.Topic, k.CreatedAt.Local().Format(time.DateTime),
				clipTo(k.Prompt, 50), clipTo(k.Response, 50), clipTo(joinNotes(k.Error, k.Note), 100)})
			continue
		}
		if !r.single {
			fmt.Fprintf(out, "== %s %s: %s ==\n", k.ID, harmless(k.Agent), k.Status)
		}
		if r.prompts {
			fmt.Fprintf(out, "%s\n--- Response ---\n", harmless(k.Prompt))
		}
		printLines(out, harmless(k.Response))
		if k.Status != taskCompleted {
			remark(harmless(strings.TrimSuffix(fmt.Sprintf("the task %s is %s: %s", k.ID, k.Status, joinNotes(k.Error, k.Note)), ": ")))
		}
	}
	printTable(out, reflect.ValueOf(rows))
}
