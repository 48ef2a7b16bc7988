package main

// This file recognises a coding agent in a pane that no runner looks after, as
// when a person has typed `codex` there. Such a program has none of our hooks,
// so its status comes from what it shows anyone: Claude Code's status file, the
// title that Codex and Gemini CLI set, and the foot of the screen.

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// agentUnknown is the status of an agent that shows nothing to tell it by.
const agentUnknown = "unknown"

// A foundAgent is a coding agent that runs in a pane's foreground.
type foundAgent struct {
	paneAgent
	paneID string
	since  time.Time // when it took its status, or zero if it does not say
}

// foundAgents returns the agents that people have started in panes. Our own are
// not among them, since such a pane's process is a runner.
func foundAgents(t *tmux, panes []pane) (agents []foundAgent) {
	for _, p := range panes {
		if p.Dead {
			continue
		}
		root, _ := processInfo(p.pid)
		if found, ok := findAgent(t, p, foreground{root.foreground, processArgs(root.foreground)}); ok {
			agents = append(agents, found)
		}
	}
	return agents
}

// agentFinder returns what fills in the agent on a pane's record.
func agentFinder(t *tmux) func(pane, foreground) *paneAgent {
	return func(p pane, job foreground) *paneAgent {
		if found, ok := findAgent(t, p, job); ok {
			return &found.paneAgent
		}
		return nil
	}
}

// findAgent returns the agent that p's foreground job is. It reads nothing of any other program.
func findAgent(t *tmux, p pane, job foreground) (found foundAgent, ok bool) {
	kind := kindOfProcess(job.argv)
	if kind == "" {
		return found, false
	}
	seen := lookAtAgent(t, p, job.pid, kind)
	status, reason := seen.judge(kind)
	log.Printf("%s in %s is %s: %s", kind, p.ID, status, reason)
	found = foundAgent{paneAgent: paneAgent{kind, status}, paneID: p.ID}
	if seen.claude.ChangedAt > 0 {
		found.since = time.UnixMilli(seen.claude.ChangedAt)
	}
	return found, true
}

// scriptRunners run the program that their first word names. So do "npm exec" and its like.
var scriptRunners = []string{"node", "nodejs", "bun", "npx", "bunx", "pnpx", "npm", "pnpm", "yarn", "exec", "dlx", "x"}

// agentPrograms has a group for each kind, which matches its program's path or its npm package.
var agentPrograms = lazyRegexp(`(?:^|/)(?:` +
	`(?P<claude>claude|claude/versions/[\d.]+|@anthropic-ai/claude-code(?:/cli)?)|` +
	`(?P<codex>codex|codex-(?:x86_64|aarch64)-[\w-]+)|` +
	`(?P<gemini>gemini|@google/gemini-cli(?:/dist/index)?)|` +
	`(?P<opencode>\.?opencode|opencode-ai)` +
	`)(?:\.exe|\.js|@[\w.^~-]+)?$`)

// kindOfProcess returns the kind of agent that a process with these arguments is, or "".
func kindOfProcess(argv []string) string {
	if len(argv) > 0 && strings.HasPrefix(argv[0], "npm ") { // npm puts all its words in the first
		argv = strings.Fields(argv[0])
	}
	for i, word := range argv {
		isFlag := i > 0 && strings.HasPrefix(word, "-")
		if isFlag || slices.Contains(scriptRunners, filepath.Base(word)) {
			continue
		}
		return kindOfProgram(word)
	}
	return ""
}

func kindOfProgram(path string) string {
	mentions := func(name string) bool { return strings.Contains(path, name) }
	if !slices.ContainsFunc([]string{kindClaude, kindCodex, kindGemini, kindOpenCode}, mentions) {
		return "" // most panes end here, and never pay for the pattern
	}
	groups := agentPrograms().FindStringSubmatch(path)
	for i := 1; i < len(groups); i++ {
		if groups[i] != "" {
			return agentPrograms().SubexpNames()[i]
		}
	}
	return ""
}

// An agentSighting is what a pane shows of the agent in it.
type agentSighting struct {
	interactive bool // the program reads keys, so the title and the screen are its own
	title       string
	screen      string // without its blank lines
	claude      claudeSession
}

// A claudeSession is the file in which each Claude Code process says what it is doing.
type claudeSession struct {
	Status    string `json:"status"`
	ChangedAt int64  `json:"statusUpdatedAt"` // in Unix milliseconds
}

// lookAtAgent reads what that kind of agent is judged by.
func lookAtAgent(t *tmux, p pane, pid int, kind string) agentSighting {
	if kind == kindClaude {
		return agentSighting{claude: findClaudeSession(pid, launcherDepth)}
	}
	lines, _ := t.lastLines(p.ID, 0, false)
	seen := agentSighting{title: p.Title, screen: withoutBlankLines(lines)}
	if terminal, err := openTTY(p.tty); err == nil {
		mode, err := terminal.mode()
		seen.interactive = err == nil && !mode.cooked
		terminal.close()
	}
	return seen
}

// launcherDepth is how far below its launcher a program can be: npx starts a shell, which starts it.
const launcherDepth = 2

// findClaudeSession reads the status file of pid, or of a process up to depth levels below it.
func findClaudeSession(pid, depth int) (session claudeSession) {
	config := claudeConfigIn(processEnv(pid))
	data, err := os.ReadFile(filepath.Join(config, "sessions", fmt.Sprint(pid, ".json")))
	if err == nil && json.Unmarshal(data, &session) == nil || depth == 0 {
		return session
	}
	for _, child := range children(pid) {
		id, _ := strconv.Atoi(child)
		if session = findClaudeSession(id, depth-1); session.Status != "" {
			break
		}
	}
	return session
}

// claudeConfigIn returns where a Claude Code with that environment keeps its files.
func claudeConfigIn(env []string) string {
	values := map[string]string{}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		values[name] = value
	}
	return cmp.Or(values["CLAUDE_CONFIG_DIR"], filepath.Join(values["HOME"], ".claude"))
}

// withoutBlankLines joins the lines that hold more than OpenCode's margin.
func withoutBlankLines(screen []string) string {
	isBlank := func(l string) bool { return strings.Trim(l, " ┃") == "" }
	return strings.Join(slices.DeleteFunc(slices.Clone(screen), isBlank), "\n")
}

// A sign is something that a program shows in one status only.
type sign struct {
	kind, status string
	inTitle      bool // else on the screen
	pattern      func() *regexp.Regexp
}

// onLastLine matches in the line where a program lists its keys. The conversation
// above it could quote any of the same words.
func onLastLine(pattern string) func() *regexp.Regexp {
	return lazyRegexp(`(?:` + pattern + `)[^\n]*\z`)
}

// onLastLines allows for OpenCode's sidebar, which in a wide pane ends one line lower.
func onLastLines(pattern string) func() *regexp.Regexp {
	return lazyRegexp(`(?:` + pattern + `).*(\n.*)?\z`)
}

// signs are tried in order, and the first that shows gives the status.
var signs = []sign{
	{kindCodex, agentBlocked, true, lazyRegexp(`^\[ . \] Action Required`)},
	{kindCodex, agentBusy, true, lazyRegexp(`^[⠁-⣿] `)},
	{kindCodex, agentBlocked, false, onLastLine(`(?i)enter to (confirm|continue|submit)|enter continue`)},
	{kindCodex, agentBusy, false, onLastLine(`esc to interrupt|to queue message`)},
	{kindCodex, agentIdle, false, lazyRegexp(`(?m)^›( \D.*)?(\n  .*|\n─+){1,12}\z`)},

	{kindGemini, agentBlocked, true, lazyRegexp(`^✋`)},
	{kindGemini, agentBusy, true, lazyRegexp(`^[✦⏲] `)},
	{kindGemini, agentBlocked, false, lazyRegexp(`│ +(● +\d+\. |.*Esc to cancel).*(\n *│.*)*\n *╰─+╯\z`)}, // the title says Ready over these dialogs
	{kindGemini, agentIdle, true, lazyRegexp(`^◇ `)},
	{kindGemini, agentBusy, false, lazyRegexp(`\(esc to cancel, .*(\n.*){1,10}\z`)}, // for settings that fix the title
	{kindGemini, agentIdle, false, geminiEmptyBox},

	{kindOpenCode, agentBlocked, false, onLastLines(`┃.*(enter (confirm|submit|toggle)|esc dismiss)`)},
	{kindOpenCode, agentBusy, false, onLastLines(`esc (again to )?interrupt`)},
	{kindOpenCode, agentIdle, false, lazyRegexp(`╹▀+.*(\n.*){1,4}\z`)},
}

// judge returns the status of an agent of that kind, and what tells it.
func (seen agentSighting) judge(kind string) (status, reason string) {
	if kind == kindClaude {
		statuses := map[string]string{"idle": agentIdle, "shell": agentIdle, "busy": agentBusy, "waiting": agentBlocked}
		return cmp.Or(statuses[seen.claude.Status], agentUnknown), "its status file says " + quoted(seen.claude.Status)
	}
	if !seen.interactive {
		return agentUnknown, "it is not reading keys"
	}
	for _, s := range signs {
		text := seen.screen
		if s.inTitle {
			text = seen.title
		}
		if s.kind == kind && s.pattern().MatchString(text) {
			return s.status, "it shows " + s.pattern().String()
		}
	}
	return agentUnknown, "it shows no known sign"
}
