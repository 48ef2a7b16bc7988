package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// A mockAPI is the Messages API for a real Claude Code. The newest prompt is its
// script, with " ;; " between steps:
//
//	SAY text        answer that, with \n for a newline
//	BIG n           answer n bytes
//	TOOL name json  call a tool, and go on once its result is back
//	HOLD gate       send nothing until the test opens that gate
//	FAIL code       answer with that HTTP status
//
// With no step left it answers "ok", or after a tool "RESULT" and the tool's result.
type mockAPI struct {
	url     string
	limited atomic.Int32 // the HTTP status that every turn gets, unless it is 0

	mu       sync.Mutex // guards the rest
	requests []apiRequest
	gates    map[string]chan struct{}
}

// An apiRequest is one that has tools; Claude Code makes others for titles and the like.
type apiRequest struct {
	Stream   bool
	System   apiContent
	Tools    []struct{ Name string }
	Messages []struct {
		Role    string
		Content apiContent
	}
}

type apiContent []struct {
	Type, Text string
	Content    apiContent
}

func (c *apiContent) UnmarshalJSON(data []byte) error {
	type blocks apiContent
	if data[0] == '"' {
		data = fmt.Appendf(nil, `[{"type":"text","text":%s}]`, data)
	}
	return json.Unmarshal(data, (*blocks)(c))
}

func (c apiContent) String() (text string) {
	for _, b := range c {
		text += b.Text + b.Content.String()
	}
	return text
}

// turn returns the newest prompt, and the results of the tools called since.
func (r apiRequest) turn() (prompt string, results []string) {
	for _, m := range slices.Backward(r.Messages) {
		for _, b := range slices.Backward(m.Content) {
			if b.Type == "tool_result" {
				results = slices.Insert(results, 0, b.Content.String())
			} else if m.Role == "user" && b.Type == "text" && !strings.HasPrefix(b.Text, "<system-reminder>") || mockNudge.MatchString(b.Text) {
				return b.Text, results
			}
		}
	}
	return "", results
}

func newMockAPI(t testing.TB) *mockAPI {
	m := &mockAPI{gates: map[string]chan struct{}{}}
	s := httptest.NewServer(m)
	m.url = s.URL
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return m
}

func (m *mockAPI) gate(name string) chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.gates[name] == nil {
		m.gates[name] = make(chan struct{})
	}
	return m.gates[name]
}

func (m *mockAPI) open(gate string) { close(m.gate(gate)) }

// asked returns the requests that began a turn whose prompt holds text.
func (m *mockAPI) asked(text string) []apiRequest {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(m.requests), func(r apiRequest) bool {
		prompt, results := r.turn()
		return results != nil || !strings.Contains(prompt, text)
	})
}

var (
	mockScript = regexp.MustCompile(`\b(SAY|BIG|TOOL|HOLD|FAIL) .*`)
	mockNudge  = regexp.MustCompile(`(?i)Stop hook (feedback|blocking)|<task-notification>\s*<task-id>`) // Claude Code's own prompts
)

func (m *mockAPI) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var r apiRequest
	body, _ := io.ReadAll(request.Body)
	json.Unmarshal(body, &r)
	w.Header().Set("Content-Type", "application/json")
	step := "SAY ok"
	switch {
	case strings.Contains(request.URL.Path, "count_tokens"):
		fmt.Fprintf(w, `{"input_tokens":%d}`, len(body)/4)
		return
	case request.Method != "POST":
		return
	case len(r.Tools) > 0:
		step = m.nextStep(request.Context(), r)
	}
	verb, arg, _ := strings.Cut(step, " ")
	n, _ := strconv.Atoi(strings.TrimSpace(arg))
	block, delta, stop := obj{"type": "text", "text": ""}, obj{"type": "text_delta", "text": strings.ReplaceAll(arg, `\n`, "\n")}, "end_turn"
	switch verb {
	case "": // the program has hung up
		return
	case "FAIL":
		w.WriteHeader(n)
		fmt.Fprintf(w, `{"type":"error","error":{"type":"api_error","message":"mock %d"}}`, n)
		return
	case "BIG":
		delta["text"] = strings.Repeat("x", n)
	case "TOOL":
		name, input, _ := strings.Cut(arg, " ")
		block, stop = obj{"type": "tool_use", "id": "toolu_" + randomID(20), "name": name, "input": obj{}}, "tool_use"
		delta = obj{"type": "input_json_delta", "partial_json": input}
	}
	message := obj{"id": "msg_" + randomID(20), "type": "message", "role": "assistant", "model": "mock", "content": []obj{},
		"usage": obj{"input_tokens": 10, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 100, "output_tokens": 1}}
	if !r.Stream {
		message["content"], message["stop_reason"] = []obj{{"type": "text", "text": "ok"}}, "end_turn"
		w.Write(compactJSON(message))
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range []obj{
		{"type": "message_start", "message": message},
		{"type": "content_block_start", "index": 0, "content_block": block},
		{"type": "content_block_delta", "index": 0, "delta": delta},
		{"type": "content_block_stop", "index": 0},
		{"type": "message_delta", "delta": obj{"stop_reason": stop}, "usage": obj{"output_tokens": 5}},
		{"type": "message_stop"},
	} {
		fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event["type"], compactJSON(event))
	}
}

// remainingSteps returns what is left of a prompt's script, and an answer to end with.
func remainingSteps(prompt string, results []string) (steps []string) {
	if script := mockScript.FindString(prompt); script != "" && !strings.Contains(prompt, "is blocked") { // a notice may quote a screen
		steps = strings.Split(script, " ;; ")
	}
	last := "SAY ok"
	for _, result := range results {
		steps = steps[slices.IndexFunc(steps, func(s string) bool { return strings.HasPrefix(s, "TOOL ") })+1:]
		last = "SAY RESULT " + result
	}
	return append(steps, last)
}
