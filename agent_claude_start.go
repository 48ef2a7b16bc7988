package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var preApproved = []string{"list-agents", "list-tasks", "add-task", "wait-for-tasks", "subscribe", "publish"}

// isClaude allows for a wrapper, such as npx @anthropic-ai/claude-code, if there is no ready.
func (g *agentSpec) isClaude() bool {
	words := splitCommand(g.Command).words
	return len(words) > 0 && filepath.Base(words[0]) == "claude" ||
		g.Ready == "" && slices.ContainsFunc(words, func(w string) bool { return strings.Contains(filepath.Base(w), "claude") })
}

func checkClaudeFlags(words []string) error {
	for _, word := range words {
		switch name, _, _ := strings.Cut(word, "="); name {
		case "-p", "--print", "--bare", "--safe-mode":
			return usagef("an agent cannot run claude with %s, as it must be interactive and have hooks; leave that out", name)
		case "--append-system-prompt", "--append-system-prompt-file":
			return usagef("an agent cannot run claude with %s; put that text in instructions", name)
		}
	}
	return nil
}

var perSession = lazyRegexp(`^CLAUDE_(PID|PROJECT_DIR|EFFORT|ENV_FILE|CODE_(SESSION|MESSAGING|CHILD|ENTRYPOINT|EXECPATH|STARTER|PERSONS|SSE_PORT|SIMPLE|SAFE_MODE))`)

// claudeEnv returns the user's settings for Claude Code in our environment,
// without what belongs to a session of it that started us.
func claudeEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return !strings.HasPrefix(entry, "ANTHROPIC_") && !strings.HasPrefix(entry, "CLAUDE_") || perSession().MatchString(entry)
	})
}

func (c *claude) setUp() ([]string, error) {
	dir, err := c.tmux.dir.path()
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	c.fifo, c.events = filepath.Join(dir, "hooks"), make(chan hookEvent, 1024)
	settings, err := c.settings(self)
	if err != nil {
		return nil, err
	}
	type server struct {
		Command    string            `json:"command"`
		Args       []string          `json:"args"`
		Env        map[string]string `json:"env"`
		AlwaysLoad bool              `json:"alwaysLoad"`
	}
	ours := server{self, append(c.opts.args(), "--as-agent", c.opts.agent), map[string]string{hooksEnv: c.fifo}, true}
	args := []string{"--allowedTools"}
	for _, name := range preApproved {
		args = append(args, "mcp__"+claudeServer+"__"+name)
	}
	for _, f := range [][3]string{
		{"--settings", "settings.json", string(settings)},
		{"--mcp-config", "mcp.json", string(compactJSON(map[string]map[string]server{"mcpServers": {claudeServer: ours}}))},
		{"--append-system-prompt-file", "role.md", c.briefing()},
	} {
		args = append(args, f[0], filepath.Join(dir, f[1]))
		err = cmp.Or(err, os.WriteFile(filepath.Join(dir, f[1]), []byte(f[2]), 0o600))
	}
	if was := c.spec.Conversation; isName(was.ID) {
		if _, err := os.Stat(was.Transcript); err == nil { // with the snapshot on, edited instructions would be ignored
			args = append(args, "--resume", was.ID, "--system-prompt-snapshot", "off")
		}
	}
	return args, cmp.Or(err, c.listen())
}

// settings adds our hooks to any --settings in the command, of which only the last would count.
func (c *claude) settings(self string) ([]byte, error) {
	all, hooks := map[string]json.RawMessage{}, map[string][]json.RawMessage{}
	words := splitCommand(c.spec.Command).words
	for i, word := range words {
		value, ok := strings.CutPrefix(word, "--settings=")
		if word == "--settings" && i+1 < len(words) {
			value, ok = words[i+1], true
		}
		if !ok {
			continue
		}
		data, err := []byte(value), error(nil)
		if !strings.HasPrefix(strings.TrimSpace(value), "{") {
			path, _ := absPath(os.ExpandEnv(value))
			data, err = os.ReadFile(path)
		}
		if err = cmp.Or(err, json.Unmarshal(bytes.TrimPrefix(data, []byte(byteOrderMark)), &all)); err == nil && all["hooks"] != nil {
			err = json.Unmarshal(all["hooks"], &hooks)
		}
		if err != nil || all == nil || hooks == nil {
			return nil, fmt.Errorf("cannot read the --settings in its command: %w", cmp.Or(err, errors.New("null is no object")))
		}
	}
	hook := fmt.Appendf(nil, `{"hooks":[{"type":"command","command":%s,"args":%s}]}`, compactJSON(self), compactJSON([]string{"agent-process", "hook", c.fifo}))
	for _, event := range []string{"SessionStart", "UserPromptSubmit", "PermissionRequest", "Stop", "StopFailure"} {
		hooks[event] = append(hooks[event], hook)
	}
	all["hooks"] = compactJSON(hooks)
	return compactJSON(all), nil
}

func (c *claude) briefing() string {
	text := fmt.Sprintf("You are %s, an agent in the team %s. Tasks come as messages that begin with [task ID from SENDER], "+
		"and the last message of your turn is the sender's response, so make it complete in itself. "+
		"The %s server's list-agents, add-task, wait-for-tasks, list-tasks, subscribe and publish reach the rest of the team.",
		c.spec.Name, c.store.name, claudeServer)
	if c.spec.Supervisor {
		text += " You are a supervisor: " + fromUs + " sends you a task when another agent blocks, fails a task or dies."
	}
	if c.spec.Role != "" {
		text += "\n\nYour role: " + c.spec.Role
	}
	return text + "\n\n" + c.spec.Instructions
}
