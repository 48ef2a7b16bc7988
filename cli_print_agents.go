package main

import (
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"
)

func (r agentReply) print(out io.Writer) {
	type row struct {
		Name     string `json:"name"`
		Team     string `json:"team"`
		Role     string `json:"role,omitzero"`
		Status   string `json:"status"`
		Pane     string `json:"pane"`
		Pending  int    `json:"pending"`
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
		rows = append(rows, row{g.Name, g.Team, g.Role, g.Status, g.PaneID, g.Pending, strings.Join(g.Topics, ","), strings.Join(pairs, ","), g.Detail})
	}
	printTable(out, reflect.ValueOf(rows))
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
				clipTo(k.Prompt, 50), clipTo(k.Response, 50), clipTo(k.Error+k.Note, 100)})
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
			remark(harmless(strings.TrimSuffix(fmt.Sprintf("the task %s is %s: %s", k.ID, k.Status, k.Error+k.Note), ": ")))
		}
	}
	printTable(out, reflect.ValueOf(rows))
}
