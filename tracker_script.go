package main

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A script is all that goes into the code that runs a command.
type script struct {
	shell    shell
	marks    marks
	command  string
	calls    []invocation // the command's
	dir      string       // if set, where it must start
	previous int          // the exit status that it should see
	up, col  int          // where the stub began, from the caret
	when     int64        // for the history

	contain bool   // it plainly could end the shell
	leaves  bool   // it is meant to
	words   string // see possibleFunctions
	hidden  bool
	lean    bool // the guard, which takes time to send, is left out until the shell asks
}

// execs reports whether the command would replace the shell, which fish can
// prevent only in a process of its own.
func (l script) execs() bool {
	return slices.ContainsFunc(simpleCommands(l.command, l.shell), func(words []string) bool { return slices.Contains(words, "exec") })
}

// code returns the code that runs the command.
func (l script) code() string {
	// The command takes the stub's place on the screen.
	show := eraseStub(l.up, l.col)
	start, end := l.marks.start(), l.marks.end()
	if l.marks.onScreen {
		show += `%s` + printfText("\x1b[8m"+start.open+">\x1b[28m\n")
		end = mark{"\x1b[8m" + end.open, end.shut + "\x1b[28m\n"}
	} else {
		show += `%s\n` + printfText(start.open+start.shut)
	}
	pagers, exit := l.pagers(), "builtin exit" // the person may have their own
	if l.lendsPagers() {
		pagers = nil
	}
	if l.shell == posix {
		exit = `\exit`
	}
	ours := []string{
		"@SHOW'", show + "'", "@END", printfText(end.open) + "%s" + printfText(end.shut),
		"@OPEN_END", printfText(end.open), "@SHUT_END", printfText(end.shut),
		"@PAGERS", strings.Join(append(pagers, ""), "=cat "), "@PAGER_NAMES", strings.Join(pagers, " "), "@EXIT", exit,
	}
	// The caller's text goes in last, so that nothing in it is taken for a placeholder.
	theirs := []string{"@COMMAND", l.shell.quote(l.command), "@SHOWN", l.shell.quote(shownAs(l.command)), "@WORDS", l.words, "@CD", l.cd()}
	if l.shell == fish {
		entry := strings.NewReplacer(`\`, `\\`, "\n", `\n`).Replace(l.command)
		return fill(fill(l.fishBody(), ours...), append(theirs, "@ENTRY", fish.quote(entry))...)
	}
	return fill(fill(l.posixBody(pagers), ours...), append(theirs, "@FINISH", shellQuote(fill(l.posixEnd(), ours...)))...)
}

// pagers returns the variables that are to be cat for the command. One that sets or
// shows one means the person's own, and a new shell would keep ours.
func (l script) pagers() []string {
	if slices.ContainsFunc(l.calls, invocation.opensShell) {
		return nil
	}
	return slices.DeleteFunc([]string{"PAGER", "GIT_PAGER", "MANPAGER"}, func(name string) bool { return usesVariable(l.command, name) })
}

// cd always changes to l.dir, which may have been made anew, and passes any function named cd.
func (l script) cd() string {
	switch {
	case l.dir == "":
		return ""
	case l.shell == posix:
		return "command cd " + shellQuote(l.dir) + ";"
	}
	return "builtin cd " + shellQuote(l.dir) + ";"
}

func (l script) fishBody() string {
	eval := "@PAGERS eval $__t_c"
	if l.contain && l.execs() {
		eval = `@PAGERS eval (status fish-path) -c \'$__t_c\'`
	}
	return fill(squeeze(fishScript), "@EVAL", eval, "@CONTAIN", fmt.Sprint(l.contain), "@PREVIOUS", fmt.Sprint(l.previous), "@WHEN", fmt.Sprint(l.when))
}

func (l script) posixBody(pagers []string) string {
	parts := posixParts[l.shell]
	if l.contain {
		parts.eval = "(" + parts.eval + ")"
	}
	var restore, export string
	if l.previous != 0 { // on the left of &&, a failure sets off no trap
		restore = fmt.Sprintf("{ (@EXIT %d) && :; } 2>/dev/null;", l.previous)
	}
	if l.shell == zsh && len(pagers) > 0 { // it does not export a builtin's assignments
		if export = "export @PAGER_NAMES;"; restore != "" {
			export, restore = export+"[[ -o printexitvalue ]] || "+restore, ""
		}
	}
	trace := `case $__t_o in *x*) __t_c="set -x; $__t_c";; esac`
	if l.shell == zsh {
		trace = "" // it would trace our own steps too, past any redirection
	}
	return oneLine(fill(posixScript, "@PREPARE", parts.prepare, "@GUARD", l.guardCode()+l.jobNumbers(),
		"@TRACE", trace, "@RESTORE", restore, "@RUN", fill(parts.run, "@EVAL", fill(parts.eval, "@EXPORT", export))))
}

// zshJobs has the builtin @NAME take %1 for %4, since our evals hold the first three job numbers.
const zshJobs = `
	function @NAME {
		local -a __t_a
		local __t_w
		for __t_w; do
			[[ $__t_w != %[0-9]* || -n ${jobstates[${__t_w#%}]-} ]] || __t_w=%$((${__t_w#%} + 3))
			__t_a+=("$__t_w")
		done
		builtin @NAME "${__t_a[@]}"
	}
	__t_x="unset -f @NAME;${__t_x-}"
`

var jobNumber = lazyRegexp(`^%\d+$`)

// jobNumbers returns zshJobs for each builtin to which the command gives a job's number.
func (l script) jobNumbers() (code string) {
	for _, name := range []string{"kill", "wait", "fg", "bg", "disown", "jobs"} {
		if l.shell == zsh && slices.ContainsFunc(l.calls, func(c invocation) bool { return c.name == name && slices.ContainsFunc(c.args, jobNumber().MatchString) }) {
			code += fill(zshJobs, "@NAME", name)
		}
	}
	return code
}

var turnsOff = lazyRegexp(`\bset\s+\+(o\s+)?(\w+)`)

// posixEnd turns back on each option that was on, unless the command turns it off.
func (l script) posixEnd() string {
	parts := posixParts[l.shell]
	pairs := []string{"@STATUS", parts.status, "@UNHOOK", parts.unhook}
	for flag, name := range map[string]string{"e": "errexit", "x": "xtrace", "v": "verbose"} {
		keep := flag
		for _, m := range turnsOff().FindAllStringSubmatch(l.command, -1) {
			if m[2] == name || m[1] == "" && strings.Contains(m[2], flag) {
				keep = "_" // never among the flags
			}
		}
		pairs = append(pairs, "@KEEP_"+flag, keep)
	}
	return oneLine(fill(posixFinish, pairs...))
}

// oneLine is squeeze for POSIX code that must be one line, as the loader must. It
// also spares bash a write for each line of a script.
func oneLine(code string) string {
	pairs := []string{"='\n", "='"}
	for _, opener := range []string{" do", " then", " in", "else", "{", ";"} {
		pairs = append(pairs, opener+"\n", opener+" ")
	}
	return fill(squeeze(code), append(pairs, "\n", "; ")...)
}

// eraseStub returns a printf format that ends the open escape sequence, and
// erases the screen from a place above the caret.
func eraseStub(up, col int) string {
	switch {
	case up == 0:
		return `\007`
	case col == 0: // tmux would save to the history what is erased from the top left corner
		return fmt.Sprintf(`\007\033[%dA\033[2G\033[J\r\033[K`, up)
	}
	return fmt.Sprintf(`\007\033[%dA\033[%dG\033[J`, up, col+1)
}

// payload returns what to send once the stub is ready.
func (l script) payload() string {
	open, shut := "{ ", "'}'"
	if l.shell == fish {
		open, shut = "begin; ", "end"
	}
	lines, length := encodePayload(open + l.code())
	ask := printfText(l.marks.start().open + wantsGuard + l.marks.start().shut)
	load := loader
	if l.lean {
		load = guards[l.shell].gate() + fill(askForGuard, "@LOADER", loader)
	}
	load = fill(oneLine(load), "@LENGTH", strconv.Itoa(length), "@CLOSE", shut, "@REFUSE", refuseFormat(l.marks, l.up), "@ASK", ask, "@WORDS", l.words)
	return loaderTag + load + "\n" + lines + ".\n"
}

// encodePayload writes a script for printf %b, in lines that fit a terminal's
// buffer, and counts their characters. Each begins with + so that ssh sees no
// escape, and holds nothing that would run if it reached a prompt by mishap.
func encodePayload(script string) (lines string, length int) {
	const width = 800
	var b strings.Builder
	used := 0
	for i, c := range []byte(script) {
		if used == 0 {
			b.WriteByte('+')
			used++
		}
		if c < ' ' || c > '~' || strings.IndexByte("\\;&|<>()$`!", c) >= 0 {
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

// printfText writes a mark for a printf format, in a way that does not look like the mark.
func printfText(text string) string {
	return strings.NewReplacer("\x1b", `\033`, "\a", `\007`, "\n", `\n`, "<", `\074`).Replace(text)
}

// shownAs returns a command as the pane shows it: harmless to the terminal, and not endless.
func shownAs(command string) string {
	return harmless(clipTo(strings.TrimRight(command, "\n"), 2000))
}

func usesVariable(command, name string) bool {
	return strings.Contains(command, name) &&
		regexp.MustCompile(`(\$\{?|\b(export|unset|set|printenv|declare|typeset)\s.*\b)`+name+`\b|\b`+name+`=`).MatchString(command)
}
