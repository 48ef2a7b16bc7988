package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestAPIErrorsHoldOrFail(t *testing.T) {
	codexSays := func(message, info string) hold { return (&codexError{message, json.RawMessage(info)}).hold() }
	for _, c := range []struct {
		name      string
		got, want hold
	}{
		{"codex, a bad request", codexSays(`{"error": {"message": "rate limit is no parameter"}}`, `"other"`), ""},
		{"codex, too long", codexSays("ran out of room", `"context_window_exceeded"`), ""},
		{"codex, 401", codexSays("unexpected status", `{"http_connection_failed":{"http_status_code":401}}`), holdLogin},
		{"codex, 404", codexSays("no such model", `{"http_connection_failed":{"http_status_code":404}}`), ""},
		{"codex, no key", codexSays("Missing environment variable: `KEY`.", `"other"`), holdLogin},
		{"codex, 429", codexSays("exceeded retry limit", `{"response_too_many_failed_attempts":{"http_status_code":429}}`), holdLimit},
		{"codex, a plan's limit", codexSays("You've hit your usage limit", `"usage_limit_exceeded"`), holdLimit},
		{"codex, 500", codexSays("high demand", `"internal_server_error"`), holdOutage},
		{"codex, no network", codexSays("error sending request", `{"http_connection_failed":{"http_status_code":null}}`), holdOutage},

		{"gemini, 400", geminiFailure(`[API Error: {"error":{"code":400,"message":"quota is no field"}}]`).hold, ""},
		{"gemini, a bad key", geminiFailure(`[API Error: {"error":{"code":400,"message":"API key not valid."}}]`).hold, holdLogin},
		{"gemini, 503", geminiFailure(`[API Error: {"error":{"message":"{\"error\":{\"message\":\"down\"}}","code":503}}]`).hold, holdOutage},
		{"gemini, a day's quota", geminiFailure(`[API Error: You have exhausted your daily quota on this model.]`).hold, holdLimit},
		{"gemini, no network", geminiFailure(`[API Error: exception TypeError: fetch failed sending request]`).hold, holdOutage},

		{"opencode, 400", (&opencodeError{Name: "APIError", Status: 400}).failure().hold, ""},
		{"opencode, 401", (&opencodeError{Name: "APIError", Status: 401}).failure().hold, holdLogin},
		{"opencode, no key", (&opencodeError{Name: "ProviderAuthError"}).failure().hold, holdLogin},
		{"opencode, no network", (&opencodeError{Name: "APIError", Retryable: true}).failure().hold, holdOutage},
	} {
		equal(t, c.name, c.got, c.want)
	}
	equal(t, "a message in a message", apiErrorIn(`{"error":{"message":"{\"error\":{\"message\":\"down\"}}"}}`).Message, "down")
	equal(t, "no body", apiErrorIn("a { brace").Message, "a { brace")
}

func TestTheOpenQuestionIsTheOneThatShows(t *testing.T) {
	codexAsks := func(command string) string {
		return codexDialogIn("▸ Ran touch a b c\n  Would you like to run the following command?\n  $ " + command +
			"\n› 1. Yes, proceed (y)\n  Press enter to confirm\n  or esc to cancel")
	}
	geminiAsks := func(command string) string {
		return geminiDialogIn("╭──╮\n│ ✓ Shell touch a b c │\n╰──╯\n╭──╮\n│ ╭──╮ │\n│ │ " + command + " │ │\n│ ╰──╯ │\n│ ● 1. Allow once │\n╰──╯")
	}
	long := strings.Repeat("0123456789", 9)
	for _, c := range []struct {
		name     string
		expected []string
		shown    string
		want     int // an index of expected, or -1
	}{
		{"the shorter", []string{"touch a", "touch a b"}, "touch a", 0},
		{"the longer", []string{"touch a b", "touch a"}, "touch a b", 0},
		{"the later of two alike", []string{"touch a", "touch a"}, "touch a", 1},
		{"not one in the conversation", []string{"touch a b c"}, "rm a", -1},
		{"cut short", []string{long, "ls"}, long[:50] + "…", 0},
		{"by their ends", []string{long + "a", long + "b"}, long + "a", 0},
		{"with nothing to know it by", []string{""}, "ls", -1},
	} {
		var expected []dialogRequest
		for i, mark := range c.expected {
			expected = append(expected, dialogRequest{questionAsked: questionAsked{key: strings.Repeat("k", i+1)}, mark: mark})
		}
		for _, dialog := range []string{codexAsks(c.shown), geminiAsks(c.shown)} {
			shown, _ := shownRequest(expected, dialog)
			equal(t, c.name+" in\n"+dialog, len(shown.key)-1, c.want)
		}
	}
}

func TestGeminiTrust(t *testing.T) {
	rules := map[string]string{"/no/a": "TRUST_FOLDER", "/no/a/secret": "DO_NOT_TRUST", "/no/b/c": "TRUST_PARENT"}
	for dir, want := range map[string]bool{"/no/a": true, "/no/a/x": true, "/no/ab": false, "/no/a/secret/x": false, "/no/b/d": true, "/no": false} {
		equal(t, dir, trustedBy(rules, dir), want)
	}
}

func TestGeminiHomeKeepsTheUsersSettings(t *testing.T) {
	users := t.TempDir()
	plan := launchPlan{server: mcpServer{Command: "tmux-mcp", Env: map[string]string{}}}
	build := func(users string, files map[string][]byte) (geminiHome, error) {
		if err := writePrivateFiles(files); err != nil {
			t.Fatal(err)
		}
		home, _ := newGeminiHome(users, t.TempDir())
		return home, home.build(plan)
	}
	settings := users + "/.gemini/settings.json"
	home, err := build(users, map[string][]byte{
		settings:                              []byte("\ufeff{\r\n// mine\r\n\"policyPaths\": [\"~/p\"], \"mcpServers\": {\"db\": {\"url\": \"http://db\"}},}"),
		users + "/.gemini/policies/mine.toml": []byte("a rule"),
		users + "/.gemini/oauth_creds.json":   []byte("a login"),
	})
	if err != nil {
		t.Fatal(err)
	}
	read := func(name string) string { data, _ := os.ReadFile(home.ourFile(name)); return string(data) }
	matches(t, read("settings.json"), `"db":{"url":"http://db"},"tmux":{"command":"tmux-mcp".*"policyPaths":\["~/p",".*tmux-mcp.toml"\]`)
	equal(t, "linked files", []string{read("policies/mine.toml"), read("oauth_creds.json")}, []string{"a rule", "a login"})

	second, _ := build(home.ours, nil)
	equal(t, "the user's home, for an agent that another starts", second.users, filepath.Clean(users))
	for content, want := range map[string]string{`{"hooksConfig": {"enabled": false}}`: "needs hooks", `{"a": }`: "cannot read .*settings.json"} {
		if _, err := build(users, map[string][]byte{settings: []byte(content)}); err == nil {
			t.Errorf("%s gave no error", content)
		} else {
			matches(t, err.Error(), want)
		}
	}
}

func TestVariablesInACommandAreTakenOver(t *testing.T) {
	plan := launchPlan{spec: agentSpec{Command: `A=1 OPENCODE_CONFIG_CONTENT='{"plugin": ["mine"], "model": "a/b"}' opencode`}}
	users, omit := plan.takeVariable(opencodeConfigEnv)
	equal(t, "what is left", strings.Fields(parseCommand(plan.spec.Command).without(omit)), []string{"A=1", "opencode"})
	config, _ := withPlugin(users, "/ours.mjs")
	equal(t, "settings", config, `{"model":"a/b","plugin":["mine","/ours.mjs"]}`)
}

func TestGeminiActivity(t *testing.T) {
	for _, c := range []struct {
		name  string
		g     gemini
		shown string
		want  activity
	}{
		{"a title from before the turn", gemini{turn: geminiTurn{running: true}}, agentIdle, working},
		{"stopped with no word", gemini{turn: geminiTurn{running: true, seenBusy: true}}, agentIdle, resting},
		{"a hook has refused the prompt", gemini{turn: geminiTurn{running: true, notice: "Agent execution blocked"}}, agentIdle, resting},
		{"a draft under a fixed title", gemini{turn: geminiTurn{running: true, seenBusy: true}}, agentUnknown, working},
		{"about to ask again", gemini{turn: geminiTurn{nudgeDue: time.Now().Add(time.Hour)}}, agentIdle, working},
		{"a dialog that Escape has closed", gemini{doing: inDialog}, agentBlocked, inDialog},
		{"a dialog of the person's", gemini{doing: resting}, agentBlocked, stuck},
	} {
		c.g.ready = true
		equal(t, c.name, c.g.judge(c.shown), c.want)
	}
}

func TestRetriesOnTheScreen(t *testing.T) {
	const box = "\n────\n > Type your message\n ~/shop"
	for line, want := range map[string]string{
		" ⠴ Rate limit reached. Cooling down... Retrying in 4s (Attempt 2/10) (esc to cancel, 0s)": "Rate limit reached",
		" ? for shortcutseached. Cooling down... Retrying in 7s (Attempt 4/10) (esc to can":        "Rate limit reached",
		" ⠼ This is taking a bit longer, we're still on it. (esc to cancel, 1s)":                   "Gemini CLI is repeating a request",
		" ⠏ Thinking... (esc to cancel, 3s)":                                                       "",
	} {
		equal(t, line, geminiRetryIn(line+box), want)
	}
	codex := "• Reconnecting... waiting for network (2s • esc to interrupt)\n  └ Connection failed"
	equal(t, codex, codexRetryIn(codex+box), "Reconnecting... Connection failed")
}
