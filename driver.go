package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// This file has the table of the programs that can be agents, and the contract
// between a runner and the driver of such a program. A driver only translates:
// it turns what its program reports into events, and a prompt or an answer into
// what the program takes. What the events mean for a task is decided in
// agent_turn.go, in the same way for every program.

const (
	kindClaude   = "claude"
	kindCodex    = "codex"
	kindGemini   = "gemini"
	kindOpenCode = "opencode"
	kindOther    = "other"
)

// A program is a row of the table.
type program struct {
	kind   string // also its default command
	name   string // as its makers write it
	npm    string // its package, by which a command such as npx is recognised
	oldest string // the oldest version that is known to work

	// slowStart is how much longer than startPatience it may take to start.
	slowStart time.Duration

	// Names of variables, in which * stands for any text. Those in env come from
	// the process that starts the agent. Those in secrets are kept from agents of
	// other kinds.
	env, secrets []string

	flags     flagSyntax
	newDriver func(terminal) driver
}

// programs returns the table. The last row is for every other program.
func programs() []program {
	return []program{
		claudeProgram(),
		codexProgram(),
		geminiProgram(),
		opencodeProgram(),
		replProgram(),
	}
}

// programOf returns the row of a kind.
func programOf(kind string) program {
	all := programs()
	for _, p := range all {
		if p.kind == kind {
			return p
		}
	}
	return all[len(all)-1]
}

// A driver speaks to one running program. The runner calls its methods from one
// goroutine, and a driver gives its events to terminal.report.
type driver interface {
	// launch prepares what the program needs, before it is started.
	launch(launchPlan) (launchChanges, error)
	// hear reports the events in a message from one of the program's hooks.
	hear(hookMessage)
	// look says what the program is doing, and reports the events that only polling
	// finds. It is called after each message, and several times a second in a turn.
	look() sight
	// obstacle is called just before a prompt would be sent. It says what in the
	// pane would take the prompt or be harmed by it, and what to do about that.
	// While it returns anything, the agent is blocked and nothing is sent.
	obstacle() string
	// send submits a prompt. The driver reports promptAccepted when the program has it.
	send(ctx context.Context, p agentPrompt) error
	// answer replies to an open question: answerAllow or answerDeny for a
	// permission, else an option or text. It must send nothing, and fail, unless
	// that very dialog is still open.
	answer(ctx context.Context, q questionAsked, answer string) error
	// interrupt stops the turn, and closes any dialog. It is called only while the
	// program is at work or asking, and again each second if it goes on.
	interrupt(ctx context.Context)
}

// A terminal is the program's pane, as far as a driver may use it. Its methods
// are safe from any goroutine.
type terminal interface {
	// report passes an event to the runner, and wakes it.
	report(event)
	// wake has the runner look again at once.
	wake()
	// paste writes bytes to the program, as if they were typed.
	paste(keys string) error
	// lines returns the screen, with escape sequences if colors is set.
	lines(colors bool) []string
	// screen returns the last size bytes of the screen's words, without boxes and blank lines.
	screen(size int) string
	title() string
	// wakeSuspended continues a program that Ctrl-Z has stopped, since its pane has
	// no shell in which to type fg. It reports whether the program was stopped.
	wakeSuspended() bool
	// device gives the pane itself, for a program that reports nothing.
	device() device
}

// A device is a pane with its terminal, for a driver that must judge by those alone.
type device struct {
	tmux       *tmux
	pane       pane
	tty        tty
	lastWrite  func() time.Time // when the program may last have written
	foreground func() int       // the process group that has the terminal
}

// A launchPlan is what a driver is told before its program starts.
type launchPlan struct {
	spec      agentSpec
	arguments []argument // of the command, after the program's name
	briefing  string     // the standing prompt: who it is, its role and its instructions
	runDir    string     // private, and removed when this run of the agent ends
	homeDir   string     // for what must outlast a run; the driver makes it if it needs it
	server    mcpServer  // this program, to be added as an MCP server under serverName
	hook      []string   // a command that passes its standard input to hear; see hookMessage
}

// An mcpServer is how an agent's program starts us.
type mcpServer struct {
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env"`
}

// serverName is the one that register uses, so that an agent's server takes that one's place.
const serverName = "tmux"

// preApproved are the tools that an agent may call without asking.
var preApproved = []string{"list-agents", "list-tasks", "add-task", "wait-for-tasks", "subscribe", "publish", "diff-agent"}

// launchChanges are what a driver changes in the agent's command.
type launchChanges struct {
	args []string   // added after the command's own, but before a --
	omit []argument // taken out, besides those that flagSyntax drops at a restart
	env  []string   // as NAME=value
	// resumed says that the program will carry on spec.Conversation. If there is one
	// and this is not set, the agent's detail says that it could not be resumed.
	resumed bool
	// findsDirectory says that it then goes to the conversation's directory by itself.
	findsDirectory bool
}

// An agentPrompt is something to say to the program.
type agentPrompt struct {
	// text is safe to paste. It begins with a header, which marks it as ours and
	// keeps a leading ! or / from being a command.
	text string
	// Its parts, for a program that has no use for a header.
	task  task
	after []task
}

// asPaste returns the keys that paste a prompt, without the Enter. The final space
// keeps a \ or a completion menu from swallowing that.
func (p agentPrompt) asPaste() string {
	return pasteStart + strings.ReplaceAll(p.text, "\n", "\r") + " " + pasteEnd
}

// A sight is what a program is doing at one moment.
type sight struct {
	activity activity
	// detail is shown if the agent is blocked by this. For stuck it says what is in the
	// way and what to do about it; for booting and inDialog the screen will do.
	detail string
}

type activity string

const (
	// booting means that it cannot take a prompt yet.
	booting activity = "booting"
	// resting means that no turn is running, and all that the last one had to
	// report has been reported. A turn ends only once the program rests.
	resting activity = "resting"
	working activity = "working"
	// inDialog means that it shows a dialog. A question is offered only then. When the program leaves it,
	// the questions that were open count as answered in the pane.
	inDialog activity = "in a dialog"
	// stuck means that it needs keys in its pane, as at a trust dialog or a login screen.
	stuck activity = "stuck"
)

// An event is one of the types below. Where one has a turn, that is the program's
// own ID for the turn, or empty if it has none.
type event any

type (
	// promptAccepted begins a turn. If text lacks our header then a person typed
	// it, unless the program began the turn by itself.
	promptAccepted struct {
		turn, text string
		automatic  bool
	}
	// turnEnded gives a turn's last text. If it comes again before the program rests, the last counts.
	turnEnded struct {
		turn, response string
		leftover       leftover
	}
	// turnFailed ends a turn with an error. With no hold, the request itself was at
	// fault and the task fails. With holdLimit, holdOutage or holdLogin it is kept.
	turnFailed struct {
		turn, problem string
		hold          hold
	}
	// turnInterrupted says that the turn was stopped. A program that comes to rest
	// with no word of how its turn ended is taken to be interrupted too, but later.
	// refused says that our own answerDeny stopped it, so it is continued at once.
	turnInterrupted struct{ refused bool }
	// retrying says that the program is repeating a request by itself, so nothing
	// is to be sent. The agent is blocked until progressed, or the turn's end.
	retrying struct {
		problem string
		hold    hold
	}
	// progressed says that the model has answered a request of this turn.
	progressed struct{}
	// tokensUsed are added to the task and the agent. Report them before resting.
	tokensUsed tokens
	// questionAsked opens a question. A second one waits until the first is closed.
	questionAsked struct {
		key        string // the driver's own name for it
		text       string // plain words, never cut
		options    []string
		permission bool // its options are allow and deny
	}
	// questionClosed says that a question can no longer be answered.
	questionClosed struct{ key string }
	// conversationKnown gives what a restart needs. Report it only once there is something to resume.
	conversationKnown struct{ id, transcript, directory string }
	// conversationCleared says that a person has begun a new conversation, which gives up the task.
	conversationCleared struct{}
)

// A leftover is the work that a turn has left running.
type leftover string

const (
	noLeftover leftover = ""
	// leftoverWork, such as a subagent, will end, and the program will then answer again.
	leftoverWork leftover = "work"
	// leftoverShell, such as a dev server, may never end.
	leftoverShell leftover = "shell"
)

// networkEnv is what any program needs to reach its API from behind a proxy.
var networkEnv = []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy",
	"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "NODE_USE_SYSTEM_CA"}

// namedIn reports whether an entry of the environment has one of the names.
func namedIn(names []string, entry string) bool {
	name, _, _ := strings.Cut(entry, "=")
	return slices.ContainsFunc(names, func(pattern string) bool {
		matches, _ := filepath.Match(pattern, name)
		return matches
	})
}

// environment returns the entries of ours that the program needs. An agent's pane
// has the tmux server's environment, which may be from before they were set.
func (p program) environment() []string {
	if p.kind == kindOther {
		return nil
	}
	return slices.DeleteFunc(withoutHostVariables(os.Environ()), func(entry string) bool {
		return !namedIn(p.env, entry) && !namedIn(networkEnv, entry)
	})
}

// withoutOthersSecrets removes from env the keys that are for other kinds of
// program. A command that names one, as in KEY=$KEY aider, keeps it.
func (p program) withoutOthersSecrets(env []string, command string) []string {
	var secrets []string
	for _, other := range programs() {
		secrets = append(secrets, other.secrets...)
	}
	return slices.DeleteFunc(env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return namedIn(secrets, entry) && !namedIn(p.env, entry) && !strings.Contains(command, name)
	})
}

// chooseProgram fills in the agent's kind and command, each from the other.
func (g *agentSpec) chooseProgram() error {
	var kinds []string
	for _, p := range programs() {
		kinds = append(kinds, p.kind)
	}
	switch {
	case g.Kind != "" && !slices.Contains(kinds, g.Kind):
		return usagef("kind %s is unknown; give one of %s", quoted(g.Kind), someOf(kinds))
	case g.Command == "" && g.Kind == kindOther:
		return usagef("an agent of the kind %s needs command, and ready for its prompt", kindOther)
	case g.Command == "":
		g.Kind = cmp.Or(g.Kind, kindClaude)
		g.Command = g.Kind
	case g.Kind == "":
		g.Kind = kindOfCommand(g.Command)
	}
	return nil
}

// storedKind returns the kind of an agent that was stored before agents had kinds. Only Claude Code could do without ready.
func storedKind(command, ready string) string {
	words := parseCommand(command).words
	if ready == "" || len(words) > 0 && filepath.Base(words[0].text) == kindClaude {
		return kindClaude
	}
	return kindOther
}

// notLoggedIn is the sight of a program that asks for a login as it starts.
func (p program) notLoggedIn(how string) sight {
	return sight{stuck, fmt.Sprintf("%s is not logged in: %s. The oldest version known to work is %s", p.name, how, p.oldest)}
}

// kindOfCommand returns the kind whose program a command runs.
func kindOfCommand(command string) string {
	c := parseCommand(command)
	for _, p := range programs() {
		if _, found := c.find(p); found {
			return p.kind
		}
	}
	return kindOther
}

var versionNumber = lazyRegexp(`\d+\.\d+\.\d+`)

// checkVersion judges what the program printed for --version. Output with no version in it passes.
func (p program) checkVersion(output string) error {
	parts := func(version string) []int {
		n := make([]int, 3)
		fmt.Sscanf(version, "%d.%d.%d", &n[0], &n[1], &n[2])
		return n
	}
	version := versionNumber().FindString(output)
	if version == "" || slices.Compare(parts(version), parts(p.oldest)) >= 0 {
		return nil
	}
	return fmt.Errorf("%s %s is too old: the oldest version known to work is %s; upgrade it with npm install -g %s", p.name, version, p.oldest, p.npm)
}
