package main

import (
	"strings"
	"testing"
)

func TestKindOfProcess(t *testing.T) {
	for command, want := range map[string]string{
		"claude --resume": "claude",
		"/home/you/.local/share/claude/versions/2.1.358":              "claude",
		"node /usr/lib/node_modules/@anthropic-ai/claude-code/cli.js": "claude",
		"/opt/node_modules/@anthropic-ai/claude-code/bin/claude.exe":  "claude",
		"npx -y @anthropic-ai/claude-code@latest":                     "claude",
		"node /usr/bin/codex resume":                                  "codex",
		"node /usr/lib/node_modules/@openai/codex/bin/codex.js":       "codex",
		"./codex-aarch64-apple-darwin":                                "codex",
		"/usr/bin/node --max-old-space-size=12051 /usr/bin/gemini":    "gemini",
		"node /opt/node_modules/@google/gemini-cli/bundle/gemini.js":  "gemini",
		"pnpm dlx @google/gemini-cli":                                 "gemini",
		"opencode":                                                    "opencode",
		"bunx opencode-ai":                                            "opencode",
		"":                                                            "",
		"node":                                                        "",
		"-bash":                                                       "",
		"vim claude":                                                  "",
		"less /tmp/codex":                                             "",
		"node server.js gemini":                                       "",
		"node /home/you/claude/server.js":                             "",
		"npm install @openai/codex":                                   "",
		"claude-monitor":                                              "",
		"tmux-mcp --as-agent shop/codex agent-process run abc /tmp/abc": "",
	} {
		equal(t, command, kindOfProcess(strings.Fields(command)), want)
	}
	equal(t, "npm's own title", kindOfProcess([]string{"npm exec @openai/codex"}), "codex")
}

func TestJudgeFoundAgents(t *testing.T) {
	const (
		codexBox    = "────\n› Ask Codex to do anything\n────\n  mock default · ~/shop\n"
		geminiBox   = "────\n Shift+Tab to accept edits\n >   Type your message or @path/to/file\n workspace (/directory)\n ~/shop"
		opencodeBox = "  ┃  Build · mock mock\n  ╹▀▀▀▀\n"
	)
	for _, c := range []struct{ name, kind, title, screen, want string }{
		{"at rest", "codex", "shop", codexBox + "  ← for agents · ? for shortcuts", agentIdle},
		{"a shaded box", "codex", "shop", "› Ask Codex to do anything\n  mock default · ~/shop", agentIdle},
		{"a draft", "codex", "shop", "────\n› one\n  two\n────\n  mock default · ~/shop", agentIdle},
		{"quoting its keys", "codex", "shop", "• Press enter to confirm, esc to interrupt\n" + codexBox + "  ? for shortcuts", agentIdle},
		{"a spinner", "codex", "⠴ Fix it | shop", codexBox + "  ← for agents", agentBusy},
		{"no title", "codex", "host", codexBox + "  ← for agents · esc to interrupt", agentBusy},
		{"an approval", "codex", "[ ! ] Action Required | Fix it | shop", "› 1. Yes, proceed (y)", agentBlocked},
		{"trust", "codex", "", "› 1. Trust and continue\n  enter continue · esc back · ^c quit", agentBlocked},
		{"login", "codex", "host", "> 1. Sign in with ChatGPT\n  Press enter to continue", agentBlocked},
		{"starting", "codex", "host", "", agentUnknown},

		{"at rest", "gemini", "◇  Ready (shop)", geminiBox, agentIdle},
		{"working", "gemini", "✦  Working… (shop)", geminiBox, agentBusy},
		{"a silent tool", "gemini", "⏲  Working… (shop)", geminiBox, agentBusy},
		{"an approval", "gemini", "✋  Action Required (shop)", "", agentBlocked},
		{"trust", "gemini", "◇  Ready (shop)", " │ ● 1. Trust folder (shop) │\n │   2. Don't trust │\n │ │\n ╰────╯", agentBlocked},
		{"a fixed title", "gemini", "Gemini CLI (shop)", geminiBox, agentIdle},
		{"a fixed title, working", "gemini", "Gemini CLI (shop)", " ⠏ Thinking... (esc to cancel, 3s)\n" + geminiBox, agentBusy},
		{"a fixed title, a draft", "gemini", "Gemini CLI (shop)", " > my draft\n workspace (/directory)\n ~/shop", agentUnknown},

		{"at rest", "opencode", "OpenCode", opencodeBox + "  tab agents  ctrl+p commands\n  ~/shop:main  1.19.5", agentIdle},
		{"quoting its keys", "opencode", "OC | x", "  esc interrupt\n" + opencodeBox + "  ~/shop  ctrl+p commands", agentIdle},
		{"working", "opencode", "OC | x", opencodeBox + "  ⬝⬝■■■  esc interrupt  tab agents  ctrl+p commands", agentBusy},
		{"an approval", "opencode", "OC | x", "  ┃  Allow once  Allow always  Reject  ⇆ select  enter confirm\n  ┃", agentBlocked},
		{"beside the sidebar", "opencode", "OC | x", "  ┃  Allow once  Reject  ⇆ select  enter confirm\n  ┃      • OpenCode 1.19.5", agentBlocked},
		{"a question", "opencode", "OC | x", "  ┃  1. Red\n  ┃  ↑↓ select  enter submit  esc dismiss\n  ┃", agentBlocked},
		{"starting", "opencode", "host", "", agentUnknown},
	} {
		seen := agentSighting{interactive: true, title: c.title, screen: withoutBlankLines(strings.Split(c.screen, "\n"))}
		got, _ := seen.judge(c.kind)
		equal(t, c.kind+", "+c.name, got, c.want)
		seen.interactive = false // as in `codex exec`, under an earlier program's title
		got, _ = seen.judge(c.kind)
		equal(t, c.kind+", "+c.name+", not reading keys", got, agentUnknown)
	}
	for status, want := range map[string]string{"idle": agentIdle, "shell": agentIdle, "busy": agentBusy, "waiting": agentBlocked, "": agentUnknown, "new": agentUnknown} {
		got, _ := agentSighting{claude: claudeSession{Status: status}}.judge("claude")
		equal(t, "claude, "+status, got, want)
	}
}
