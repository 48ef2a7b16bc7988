package main

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A launch is all that goes into a script.
type launch struct {
	shell    shell
	marks    marks
	command  string
	dir      string // if set, where it must start
	previous int    // the exit status that it should see
	up, col  int    // where the stub began, from the caret
	when     int64  // for the history
	contain  bool   // it plainly could end the shell
	leaves   bool   // it is meant to
}

// execs reports whether the command would replace the shell, which fish can
// prevent only in a process of its own.
func (l launch) execs() bool {
	return slices.ContainsFunc(simpleCommands(l.command, l.shell), func(words []string) bool { return slices.Contains(words, "exec") })
}

var turnsOff = lazyRegexp(`\bset\s+\+(o\s+)?(\w+)`)

// script returns the code that runs the command.
func (l launch) script() string {
	var pagers, names []string
	staysOpen := slices.ContainsFunc(invocations(l.command, l.shell), invocation.opensShell)
	for _, name := range []string{"PAGER", "GIT_PAGER", "MANPAGER"} {
		// A command that sets or shows one means the person's own, and a new shell would keep ours.
		if !usesVariable(l.command, name) && !staysOpen {
			pagers, names = append(pagers, name+"=cat"), append(names, name)
		}
	}
	// The command takes the stub's place on the screen.
	show := eraseStub(l.up, l.col)
	start, end := l.marks.start(), l.marks.end()
	if l.marks.onScreen {
		show += `%s` + printfText("\x1b[8m"+start.open+">\x1b[28m\n")
		end = mark{"\x1b[8m" + end.open, end.shut + "\x1b[28m\n"}
	} else {
		show += `%s\n` + printfText(start.open+start.shut)
	}
	var cd string
	if l.dir != "" {
		// Always, as the directory may have been made anew, and past any function named cd.
		cd = "builtin cd " + shellQuote(l.dir)
		if l.shell == posix {
			cd = "command cd " + shellQuote(l.dir)
		}
	}
	ours := []string{
		"@SHOW'", show + "'", "@END", printfText(end.open) + "%s" + printfText(end.shut),
		"@OPEN_END", printfText(end.open), "@SHUT_END", printfText(end.shut),
		"@PREVIOUS", strconv.Itoa(l.previous), "@PAGERS", strings.Join(pagers, " "), "@PAGER_NAMES", strings.Join(names, " "), "@WHEN", fmt.Sprint(l.when),
	}
	// The caller's text goes in last, so that nothing in it is taken for a placeholder.
	theirs := []string{"@COMMAND", l.shell.quote(l.command), "@SHOWN", l.shell.quote(shownAs(l.command)), "@CD", cd}

	words, hidden := possibleFunctions(l.command, l.shell)
	for i, word := range words {
		words[i] = l.shell.quote(word)
	}
	theirs = append(theirs, "@WORDS", strings.Join(words, " "))

	if l.shell == fish {
		eval := "@PAGERS eval $__t_c"
		if l.contain && l.execs() {
			eval = `@PAGERS eval (status fish-path) -c \'$__t_c\'`
		}
		ours = append(ours, "@HIDDEN", fmt.Sprint(l.contain))
		entry := strings.NewReplacer(`\`, `\\`, "\n", `\n`).Replace(l.command)
		return fill(fill(fill(squeeze(fishScript), "@EVAL", eval), ours...), append(theirs, "@ENTRY", fish.quote(entry))...)
	}

	parts := posixParts[l.shell]
	if l.contain {
		parts.eval = "(" + parts.eval + ")"
	}
	if l.contain || l.leaves {
		parts.guard = "unset __t_x"
	}
	if names := jobCommands(l.command); names != nil && !l.contain {
		parts.guard += fill(parts.jobs, "@JOB_COMMANDS", strings.Join(names, " "))
	}
	var restore, export string
	if l.previous != 0 { // on the left of &&, a failure sets off no trap
		restore = fmt.Sprintf("{ (exit %d) && :; } 2>/dev/null;", l.previous)
	}
	if l.shell == zsh && names != nil { // it does not export a builtin's assignments
		if export = "export " + strings.Join(names, " ") + ";"; restore != "" {
			export, restore = export+"[[ -o printexitvalue ]] || "+restore, ""
		}
	}
	for flag, name := range map[string]string{"e": "errexit", "x": "xtrace", "v": "verbose"} {
		keep := flag
		for _, m := range turnsOff().FindAllStringSubmatch(l.command, -1) {
			if m[2] == name || m[1] == "" && strings.Contains(m[2], flag) {
				keep = "_" // never among the flags
			}
		}
		ours = append(ours, "@KEEP_"+flag, keep)
	}
	ours = append(ours, "@HIDDEN", fmt.Sprint(hidden), "@EXPORT", export, "@RESTORE", restore)
	finish := fill(squeeze(fill(posixFinish, "@UNHOOK", parts.unhook)), ours...)
	trace := `case $__t_o in *x*) __t_c="set -x; $__t_c";; esac`
	if l.shell == zsh {
		trace = "" // it would trace our own steps too, past any redirection
	}
	body := squeeze(fill(posixScript, "@TRACE", trace, "@PREPARE", parts.prepare, "@GUARD", parts.guard, "@RUN", fill(parts.run, "@EVAL", parts.eval)))
	return fill(fill(body, ours...), append(theirs, "@FINISH", shellQuote(finish))...)
}

// eraseStub returns a printf format that ends the open escape sequence, and
// erases the screen from a place above the caret.
func eraseStub(up, col int) string {
	if up == 0 {
		return `\007`
	}
	return fmt.Sprintf(`\007\033[%dA\033[%dG\033[J`, up, col+1)
}

// payload returns what to send once the stub is ready.
func (l launch) payload() string {
	open, shut := "{ ", "'}'"
	if l.shell == fish {
		open, shut = "begin; ", "end"
	}
	lines, length := encodePayload(open + l.script())
	refuse := l.marks.start()
	load := fill(squeeze(loader), "@LENGTH", strconv.Itoa(length), "@CLOSE", shut, "@REFUSE", printfText(refuse.open+"X"+refuse.shut))
	return "%" + strings.NewReplacer("do\n", "do ", "\n", ";").Replace(load) + "\n" + lines + ".\n"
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
