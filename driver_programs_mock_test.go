package main

// This file serves a mockAPI's scripts in the protocols of the other programs:
// OpenAI's Responses for Codex, Google's for Gemini CLI, and Chat Completions for
// OpenCode. Every answer costs the same tokens as it does for Claude Code.

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
)

var mockTokens = tokens{Input: 130, Cached: 100, Output: 5}

// A mockProtocol translates between one API and the mock's own, which is Anthropic's.
type mockProtocol struct {
	// history gives a request's messages to add. The role "tool" is a tool's result.
	history func(r foreignRequest, add func(role, text string))
	// answer returns the events of a stream that says text, or that calls a tool.
	answer func(text, tool, input string) []obj
}

// A foreignRequest has the fields of all three protocols.
type foreignRequest struct {
	Tools           []json.RawMessage
	Input, Messages []struct {
		Type, Role      string
		Content, Output json.RawMessage
	}
	SystemInstruction json.RawMessage
	Contents          []struct {
		Role  string
		Parts []struct {
			Text             string
			FunctionResponse struct{ Response json.RawMessage }
		}
	}
}

// textOf reads content that is a string, or a list of parts.
func textOf(content json.RawMessage) string {
	var parts apiContent
	json.Unmarshal(content, &parts)
	return parts.String()
}

var responsesProtocol = mockProtocol{
	history: func(r foreignRequest, add func(role, text string)) {
		for _, item := range r.Input {
			if strings.HasSuffix(item.Type, "_output") {
				add("tool", textOf(item.Output))
			} else if item.Role != "" {
				add(item.Role, textOf(item.Content))
			}
		}
	},
	answer: func(text, tool, input string) []obj {
		item := obj{"type": "message", "id": "msg_" + randomID(20), "role": "assistant", "content": []obj{{"type": "output_text", "text": text}}}
		if tool != "" {
			item = obj{"type": "function_call", "call_id": "call_" + randomID(20), "name": tool, "arguments": input}
		}
		if namespace, name, ok := strings.Cut(tool, "."); ok {
			item["namespace"], item["name"] = namespace, name
		}
		response := obj{"id": "resp_" + randomID(20), "usage": obj{"input_tokens": mockTokens.Input, "output_tokens": mockTokens.Output,
			"input_tokens_details": obj{"cached_tokens": mockTokens.Cached}, "total_tokens": mockTokens.Input + mockTokens.Output}}
		return []obj{
			{"type": "response.created", "response": obj{"id": response["id"]}},
			{"type": "response.output_item.done", "item": item},
			{"type": "response.completed", "response": response},
		}
	},
}

var googleProtocol = mockProtocol{
	history: func(r foreignRequest, add func(role, text string)) {
		add("system", string(r.SystemInstruction))
		for _, content := range r.Contents {
			for _, part := range content.Parts {
				if result := part.FunctionResponse.Response; result != nil {
					add("tool", string(result))
				} else {
					add(content.Role, part.Text)
				}
			}
		}
	},
	answer: func(text, tool, input string) []obj {
		part := obj{"text": text}
		if tool != "" {
			part = obj{"functionCall": obj{"name": tool, "args": json.RawMessage(input)}}
		}
		return []obj{{
			"candidates": []obj{{"content": obj{"role": "model", "parts": []obj{part}}, "finishReason": "STOP"}},
			"usageMetadata": obj{"promptTokenCount": mockTokens.Input, "cachedContentTokenCount": mockTokens.Cached,
				"candidatesTokenCount": mockTokens.Output, "totalTokenCount": mockTokens.Input + mockTokens.Output},
		}}
	},
}

var chatProtocol = mockProtocol{
	history: func(r foreignRequest, add func(role, text string)) {
		for _, m := range r.Messages {
			add(m.Role, textOf(m.Content))
		}
	},
	answer: func(text, tool, input string) []obj {
		delta, reason := obj{"role": "assistant", "content": text}, "stop"
		if tool != "" {
			call := obj{"index": 0, "id": "call_" + randomID(20), "type": "function", "function": obj{"name": tool, "arguments": input}}
			delta, reason = obj{"tool_calls": []obj{call}}, "tool_calls"
		}
		usage := obj{"prompt_tokens": mockTokens.Input, "prompt_tokens_details": obj{"cached_tokens": mockTokens.Cached}, "completion_tokens": mockTokens.Output}
		return []obj{
			{"choices": []obj{{"index": 0, "delta": delta}}},
			{"choices": []obj{{"index": 0, "delta": obj{}, "finish_reason": reason}}, "usage": usage},
		}
	},
}

// serveOthers starts a server for the three protocols that shares m's gates and record, and returns its URL.
func (m *mockAPI) serveOthers(t testing.TB) string {
	routes := http.NewServeMux()
	routes.Handle("POST /v1/responses", m.speaking(responsesProtocol))
	routes.Handle("POST /v1/chat/completions", m.speaking(chatProtocol))
	routes.HandleFunc("POST /v1beta/models/{method}", func(w http.ResponseWriter, request *http.Request) {
		if strings.HasSuffix(request.PathValue("method"), ":streamGenerateContent") {
			m.speaking(googleProtocol)(w, request)
			return
		}
		w.Header().Set("Content-Type", "application/json") // a side call, such as one that counts tokens
		w.Write(compactJSON(with(googleProtocol.answer("{}", "", "")[0], obj{"totalTokens": mockTokens.Input})))
	})
	s := httptest.NewServer(routes)
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return s.URL
}

// translate returns a request as Claude Code would have made it.
func (p mockProtocol) translate(r foreignRequest) (translated apiRequest) {
	var system string
	var messages []obj
	p.history(r, func(role, text string) {
		switch role {
		case "system", "developer":
			system += text
		case "tool":
			messages = append(messages, obj{"role": "user", "content": []obj{{"type": "tool_result", "content": text}}})
		default:
			messages = append(messages, obj{"role": role, "content": text})
		}
	})
	json.Unmarshal(compactJSON(obj{"system": system, "messages": messages}), &translated)
	return translated
}

func (m *mockAPI) speaking(p mockProtocol) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		var r foreignRequest
		body, _ := io.ReadAll(request.Body)
		json.Unmarshal(body, &r)
		step := "SAY a title" // a side call has no tools
		if len(r.Tools) > 0 {
			step = m.nextStep(request.Context(), p.translate(r))
		}
		verb, arg, _ := strings.Cut(step, " ")
		n, _ := strconv.Atoi(strings.TrimSpace(arg))
		var events []obj
		switch verb {
		case "FAIL":
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(n)
			fmt.Fprintf(w, `{"error":{"code":%d,"message":"mock %[1]d"}}`, n)
			return
		case "SAY":
			events = p.answer(strings.ReplaceAll(strings.TrimSpace(arg), `\n`, "\n"), "", "")
		case "TOOL":
			tool, input, _ := strings.Cut(arg, " ")
			events = p.answer("", tool, input)
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range events {
			fmt.Fprintf(w, "data: %s\n\n", compactJSON(event))
		}
	}
}

// nextStep records a request, and returns what its script does after any HOLD. That is "" if the program has given up.
func (m *mockAPI) nextStep(ctx context.Context, r apiRequest) string {
	m.mu.Lock()
	m.requests = append(m.requests, r)
	m.mu.Unlock()
	if status := m.limited.Load(); status != 0 {
		return fmt.Sprint("FAIL ", status)
	}
	steps := remainingSteps(r.turn())
	for ; strings.HasPrefix(steps[0], "HOLD "); steps = steps[1:] {
		select {
		case <-m.gate(strings.Fields(steps[0])[1]):
		case <-ctx.Done():
			return ""
		}
	}
	return steps[0]
}
