package main

// This file prepares what a shell is given in order to run a command. The code
// that the shells run is in the directory shell/. It does no I/O.
//
// There are two ways in. A local bash, zsh or fish gets a helper, which puts the
// command in the shell's own line editor at one private key. Any other shell
// gets a stub: a short typed line that reads a script from the terminal. Both
// are given the same request, as shell variables.

import (
	"embed"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

//go:embed shell
var shellFiles embed.FS

// A shell is a family of shells that take the same code. It is also the extension of their files.
type shell string

const (
	bash    shell = "bash"
	zsh     shell = "zsh"
	fish    shell = "fish"
	posix   shell = "sh"
	unknown shell = "?" // behind ssh or the like, until the stub tells
)

// shellNamed returns the family of the program with that argv[0], or "".
func shellNamed(arg0 string) shell {
	switch name := strings.TrimRight(filepath.Base(strings.TrimPrefix(arg0, "-")), "-.0123456789"); name {
	case "bash", "zsh", "fish":
		return shell(name)
	case "sh", "dash", "ash":
		return posix
	}
	return ""
}

// takesHelper reports whether there is a helper for s.
func (s shell) takesHelper() bool { return s == bash || s == zsh || s == fish }

// helperKey returns the key that the helper binds. Were the binding lost, bash and zsh would type nothing for it.
func (s shell) helperKey() string {
	if s == fish {
		return "\x1b[24;8~" // Ctrl-Alt-Shift-F12, since fish 4 binds only keys that have names
	}
	return "\x1b[w"
}

// code returns the files of s with those names, without their comments.
func (s shell) code(names ...string) string {
	var all strings.Builder
	for _, name := range names {
		text, err := shellFiles.ReadFile("shell/" + name + "." + string(s))
		if err != nil {
			panic(err) // the names are ours
		}
		all.WriteString(withoutComments(string(text)) + "\n")
	}
	return all.String()
}

// quote is shellQuote in as few pieces as s allows. fish takes quadratic time over them.
func (s shell) quote(text string) string {
	if s == fish {
		return "'" + strings.NewReplacer(`'`, `\'`, `\`, `\\`).Replace(text) + "'"
	}
	return "'" + strings.ReplaceAll(text, `'`, `'\''`) + "'"
}

// A variable is one that our shell code reads. There its name follows __tmcp_.
type variable struct{ name, value string }

// assign returns code that sets variables.
func (s shell) assign(variables ...variable) string {
	var code strings.Builder
	for _, v := range variables {
		switch s {
		case fish:
			fmt.Fprintf(&code, "set -g __tmcp_%s %s\n", v.name, s.quote(v.value))
		case zsh:
			fmt.Fprintf(&code, "typeset -g __tmcp_%s=%s\n", v.name, s.quote(v.value))
		default:
			fmt.Fprintf(&code, "__tmcp_%s=%s\n", v.name, s.quote(v.value))
		}
	}
	return code.String()
}

// loader returns code that loads the helper into the shell that d is for, and if asked the recorder.
func (s shell) loader(d shellDir, withRecorder bool) string {
	code := s.code("command", "helper")
	variables := s.assign(variable{"dir", d.path}, variable{"image", d.image})
	if withRecorder {
		code += s.code("record")
		variables += s.assign(variable{"tag", strconv.Itoa(d.tag())}, variable{"logs", d.logs()})
	}
	variables += s.assign(variable{"code", code})
	if s == fish {
		return "set -g __tmcp_previous $status\n" + variables + s.code("load")
	}
	// Our code is not to be traced, shown or exported.
	return "{ __tmcp_previous=$? __tmcp_was=$-; set +avx; } 2>/dev/null\n" + variables + s.code("load")
}

// loadingLine returns the line to type that sources the file at path. It leaves
// the status and the last argument as they were.
func (s shell) loadingLine(path string) string {
	if !plainWord().MatchString(path) {
		path = s.quote(path)
	}
	if s == fish {
		return ". " + path
	}
	return `\. ` + path + ` "$_" && : "$_"`
}

// A protection is how the person's shell is kept from ending with a command.
type protection int

const (
	guarded     protection = iota // the shell sets a guard, if it finds that the command runs code that it does not show
	inSubshell                    // the command plainly has exit, exec or set -e
	unprotected                   // it is nothing but exit, or exec of a shell, and is meant as it stands
)

// A plan says how a command is to be run in one shell.
type plan struct {
	shell      shell
	command    string
	calls      []invocation
	protection protection
	leavesWith *int // the exit status of an unprotected command, which no mark will report
}

// newPlan plans a command. previous is the status of the one before it.
func newPlan(s shell, command string, previous int) plan {
	p := plan{shell: s, command: command, calls: invocations(command, s), leavesWith: leavesShell(command, previous)}
	if p.leavesWith != nil {
		p.protection = unprotected
	} else if couldEndShell(command, s) {
		p.protection = inSubshell
	}
	return p
}

// losesState reports whether the command's cd and exports will not last. fish can contain an exit in its own process.
func (p plan) losesState() bool {
	return p.protection == inSubshell && (p.shell != fish || p.calling("exec"))
}

func (p plan) calling(name string) bool {
	return slices.ContainsFunc(p.calls, func(c invocation) bool { return c.name == name })
}

// longestShown is the longest command that goes in the line editor itself, which takes quadratic time to draw one.
const longestShown = 8 << 10

// evalLine returns a line that runs the command through eval, whatever its syntax.
func (p plan) evalLine() string {
	if len(p.command) > longestShown {
		return `eval "$__tmcp_command"`
	}
	if strings.HasPrefix(p.command, "-") {
		return "eval " + p.shell.quote(" "+p.command) // or it would be an option
	}
	return "eval " + p.shell.quote(p.command)
}

// contain returns a line that runs code, which is one line, so that it cannot end the shell.
func (p plan) contain(code string) string {
	switch {
	case p.shell == zsh:
		return "( __tmcp_apart && :; " + code + " )"
	case p.shell != fish:
		return "( " + code + " )"
	case p.calling("exec"):
		return "$__fish_bin_dir/fish -c " + fish.quote(p.command)
	}
	return "echo " + fish.quote(p.evalLine()+" </dev/tty") + " | source" // exit ends only the file being sourced
}

// typedLines returns what goes in the line editor, and what does if the shell cannot parse that.
func (p plan) typedLines() (line, safeLine string) {
	line, safeLine = strings.TrimRight(p.command, "\n"), p.evalLine()
	needsEval := len(line) > longestShown || isIncomplete(line, p.shell)
	if p.shell == bash {
		// An eval that ends within a quote upsets bash's parser until another has run.
		// The second also makes a list, without which Ctrl-C would stop only one part.
		safeLine += `; eval "(exit $?)"`
	}
	if p.shell == bash && !needsEval && hasSeveralParts(line) {
		// Braces are parsed all at once, which is too soon for an alias that an earlier part defines.
		line = "{ " + line + "\n}"
		needsEval = slices.ContainsFunc([]string{"alias", "shopt", "source", "."}, p.calling)
	}
	if needsEval {
		line = safeLine
	}
	if p.protection == inSubshell {
		if strings.ContainsAny(line, "#\n") {
			line = safeLine
		}
		line, safeLine = p.contain(line), p.contain(safeLine)
	}
	return p.leadingSpace() + strings.TrimPrefix(line, " "), p.leadingSpace() + safeLine
}

// leadingSpace returns the space, if any, with which the command asks to be kept out of the history.
func (p plan) leadingSpace() string {
	if strings.HasPrefix(p.command, " ") {
		return " "
	}
	return ""
}

// variables returns the part of a request that the helper and the stub share:
//
//	id, mark_open, mark_shut   the pieces of the marks, apart so that printing them makes no mark
//	command                    the command as it was given
//	pagers                     the variables that are to be cat meanwhile
//	words                      its command words, any of which may be a function that needs the guard
//	opaque                     not empty if it needs the guard anyway, as for source
//	turns_off                  the letters of the options that it turns off, which are to stay so
//	guarded_line               in fish, the line to run if it needs the guard
func (p plan) variables(m marks) []variable {
	var words []string
	var opaque bool
	if p.protection == guarded {
		words, opaque = possibleFunctions(p.calls)
		opaque = opaque || strings.Contains(p.command, "PROMPT_COMMAND")
	}
	open, shut := m.printed()
	all := []variable{
		{"id", m.id}, {"mark_open", open}, {"mark_shut", shut}, {"command", p.command},
		{"pagers", strings.Join(p.pagers(), " ")}, {"words", strings.Join(words, " ")},
		{"opaque", yesOrEmpty(opaque)}, {"turns_off", optionsTurnedOff(p.command)},
	}
	if p.shell == fish {
		all = append(all, variable{"guarded_line", p.leadingSpace() + p.contain("")})
	}
	return all
}

func yesOrEmpty(yes bool) string {
	if yes {
		return "yes"
	}
	return ""
}

// request returns the file that the helper sources. It adds to the shared variables:
//
//	line, safe_line   as typedLines gives them
//	check             not empty if the shell should see whether it can parse line
func (p plan) request(m marks) string {
	line, safeLine := p.typedLines()
	check := line != safeLine && (p.shell != bash || !isPlainlyValid(line)) // for which bash has to start another
	return p.shell.assign(append(p.variables(m), variable{"line", line}, variable{"safe_line", safeLine}, variable{"check", yesOrEmpty(check)})...)
}

// pagers returns the variables that are to be cat for the command. One that sets or
// shows one means the person's own, and a new shell would keep ours.
func (p plan) pagers() []string {
	if p.protection == unprotected || slices.ContainsFunc(p.calls, invocation.opensShell) {
		return nil
	}
	return slices.DeleteFunc([]string{"PAGER", "GIT_PAGER", "MANPAGER"}, func(name string) bool { return usesVariable(p.command, name) })
}

func usesVariable(command, name string) bool {
	return strings.Contains(command, name) &&
		regexp.MustCompile(`(\$\{?|\b(export|unset|set|printenv|declare|typeset)\s.*\b)`+name+`\b|\b`+name+`=`).MatchString(command)
}

var turnsOff = lazyRegexp(`\bset\s+\+(o\s+)?(\w+)`)

// optionsTurnedOff returns the letters of the options that a command names after `set +`.
func optionsTurnedOff(command string) (letters string) {
	if !strings.Contains(command, "+") {
		return ""
	}
	named := map[string]string{"errexit": "e", "verbose": "v", "histexpand": "H"}
	for _, m := range turnsOff().FindAllStringSubmatch(command, -1) {
		if m[1] == "" {
			letters += m[2]
		} else {
			letters += named[m[2]]
		}
	}
	return letters
}

// The stub works through the terminal alone, and so behind ssh too:
//
//  1. The stub is entered at the prompt. It prints the ready mark, and reads a line.
//  2. That line is payload.sh, which reads the rest and decodes it into a script.
//  3. The shell evals the script, which draws the command over the stub and runs it.
//
// The ready mark leaves an escape sequence open, so tmux hides the echo of the rest.

// payloadTag begins the payload. A line without it is someone's typing, which the stub shows and runs for them.
const payloadTag = "#_#"

// stub returns the line to type, after a space. Its ready mark carries the last
// exit status or, for an unknown shell, $0, which fish leaves empty.
func stub(s shell, m marks) string {
	body := func(value string) string {
		ready := `\033]` + markCode + "R" + value + ";"
		if m.onScreen {
			ready = `\074` + markCode + "R" + value + `;\n\033]_`
		}
		return `printf "` + ready + `">&0;IFS= read -r _l;_k=${_l%%` + payloadTag + `*};` +
			`if [ "$_k" = "$_l" ];then printf "` + refusalFormat(m) + `%s\n" "" "$_k">&0;printf %s "$_k";else eval "${_l#*` + payloadTag + `}";fi`
	}
	switch s {
	case fish:
		return `eval (/bin/sh -c '` + body("$0") + `' $status|string collect)`
	case zsh:
		return `eval "$(/bin/sh -c '` + body("$0") + `' $?)"`
	case unknown:
		return `eval "$(/bin/sh -c '` + body("$0") + `' "$0")"`
	}
	return `eval "$(` + body("$?") + `)"`
}

// refusalFormat is for printf. It ends the open escape sequence, and reports someone's keys in a mark.
func refusalFormat(m marks) string {
	refusal := m.refusal()
	return strings.NewReplacer("\x1b", `\033`, "\a", `\007`, "\n", `\n`, "<", `\074`).Replace("\a" + refusal.open + "%s" + refusal.shut)
}

// dismissal returns a payload that only reports the keys, if any, that came before it.
func dismissal(m marks) string {
	return payloadTag + `printf "` + refusalFormat(m) + `" "$_k">&0` + "\n"
}

// script returns the code that the stub evals. redraw replaces the stub on the
// screen, and previous is the status that the command should see.
func (p plan) script(m marks, redraw string, previous int) string {
	line := p.command
	if p.protection == inSubshell {
		line = p.contain(p.evalLine())
	}
	shown := redraw + shownAs(p.command)
	if !m.onScreen { // where the start mark ends the line
		shown += "\n"
	}
	variables := p.shell.assign(append(p.variables(m), variable{"line", line},
		variable{"shown", shown}, variable{"previous", strconv.Itoa(previous)})...)
	const saveOptions = "{ __tmcp_options=$-; set +aexv; } 2>/dev/null\n"
	switch p.shell {
	case fish:
		return variables + fish.code("command", "stub")
	case posix:
		return saveOptions + variables + posix.code("stub")
	case bash: // an earlier command may have been interrupted where no hook could be set
		return `builtin eval "${__tmcp_undo-}"` + "\n" + saveOptions + variables + bash.code("command", "stub")
	}
	return saveOptions + variables + p.shell.code("command", "stub")
}

// payload returns what to send once the stub is ready.
func (s shell) payload(script string, m marks) string {
	opener, closer := "{ ", "}"
	if s == fish {
		opener, closer = "begin; ", "end"
	}
	lines, length := encodePayload(opener + script)
	variables := fmt.Sprintf("_length=%d _closer='%s' _refusal='%s'; ", length, closer, refusalFormat(m))
	return payloadTag + variables + oneLine(posix.code("payload")) + "\n" + lines + "#.\n"
}

// oneLine joins the lines of POSIX code that has no comments.
func oneLine(code string) string {
	var joined strings.Builder
	for l := range strings.Lines(code) {
		l, _, _ = strings.Cut(strings.TrimSuffix(l, "\n"), " # ")
		joined.WriteString(l)
		if !strings.HasSuffix(l, " do") && !strings.HasSuffix(l, " then") && l != "else" {
			joined.WriteByte(';')
		}
		joined.WriteByte(' ')
	}
	return joined.String()
}

// encodePayload writes a script for printf %b, in lines that fit a terminal's
// buffer, and counts their characters. Each begins as a comment does, and holds
// nothing that would run if it reached a prompt by mishap.
func encodePayload(script string) (lines string, length int) {
	const width = 800
	var b strings.Builder
	used := 0
	for i, c := range []byte(script) {
		if used == 0 {
			b.WriteString("#+")
			used += 2
		}
		if c < ' ' || c > '~' || strings.IndexByte("\\;&|<>()$`!^", c) >= 0 {
			b.Write([]byte{'\\', '0', '0' + c>>6, '0' + c>>3&7, '0' + c&7})
			used += 5
		} else {
			b.WriteByte(c)
			used++
		}
		if used >= width || i == len(script)-1 {
			b.WriteByte('\n')
			length, used = length+used, 0
		}
	}
	return b.String(), length
}

// shownAs returns a command as the pane shows it: harmless to the terminal, and not endless.
func shownAs(command string) string {
	return harmless(clipTo(strings.TrimRight(command, "\n"), 2000))
}
