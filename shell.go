package main

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A command reaches the shell in three steps, all through its terminal, so that
// they work behind ssh too:
//
//  1. A short stub is typed at the prompt. It prints the ready mark, and reads a line.
//  2. That line is the loader, which reads the payload and decodes it into a script.
//  3. The shell evals the script, which runs the command between the start and end marks.
//
// The stub leaves an escape sequence open, so tmux hides the echo of the rest.

// A shell is a family of shells that take the same script.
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

// quote is shellQuote in as few pieces as s allows. fish takes quadratic time over them.
func (s shell) quote(text string) string {
	if s == fish {
		return "'" + strings.NewReplacer(`'`, `\'`, `\`, `\\`).Replace(text) + "'"
	}
	return "'" + strings.ReplaceAll(text, `'`, `'\''`) + "'"
}

// stub returns the line to type. Its ready mark carries the last exit status or,
// for an unknown shell, $0, which fish leaves empty. If we die before the loader
// is sent, the line that the person types next lacks loaderTag and is not run.
func stub(s shell, m marks) string {
	body := func(value string) string {
		ready := `\033]` + markCode + "R" + value + ";"
		if m.onScreen {
			ready = `\074` + markCode + "R" + value + `;\n\033]_`
		}
		return `printf "` + ready + `">&0;` + awaitLoader
	}
	// The leading space keeps it out of most histories.
	switch s {
	case fish:
		return ` eval (/bin/sh -c '` + body("$0") + `' $status|string collect)`
	case unknown:
		return ` eval "$(/bin/sh -c '` + body("$0") + `' "$0")"`
	}
	return ` eval "$(` + body("$?") + `)"`
}

// Keys that someone types before the loader comes are left in _k.
const (
	awaitLoader = `IFS=% read -r _k _m _l;[ "$_m" != _ ]||eval "$_l"`
	loaderTag   = "%_%"
)

// refusedScript begins the value of a start mark that means the opposite. The
// rest is what someone typed meanwhile.
const refusedScript = "X"

// dismissStub returns a loader that only erases the stub.
func dismissStub(up int) string { return loaderTag + "printf '" + eraseStub(up, 0) + "' >&0\n" }

// refuseFormat is for printf, with their text.
func refuseFormat(m marks, up int) string {
	return eraseStub(up, 0) + printfText(m.start().open+refusedScript) + "%s" + printfText(m.start().shut)
}

// reportExtraText returns a loader for a stub that has someone's text at its end. The
// shell will join that to the script, and so the script is one that reports it.
func reportExtraText(m marks, up int) string {
	report := `/bin/sh -c 'a=$*;printf "` + refuseFormat(m, up) + `" "${a#_}" >&0' sh _`
	return loaderTag + "printf %s " + shellQuote(report) + "\n"
}

// loader prints the script, in braces or fish's like. Anything typed into the
// payload changes the length, and then the script is left unclosed and cannot run.
const loader = `
	_n=0
	while IFS= read -r _l && [ "$_l" != . ]; do
		[ "$_k" ] || printf %b "${_l#+}"
		_n=$((_n + ${#_l}))
		# tmux gives up on an escape sequence after 5 s.
		printf '\033]_' >&0
	done
	if [ "$_k:$_n" = :@LENGTH ]; then echo; echo @CLOSE; else printf '@REFUSE' "$_k" >&0; fi
`

// posixScript serves bash, zsh and sh, with their own parts filled in. Marks go
// to fd 0, which no redirection of output can hide.
const posixScript = `
	{ __t_o=$-; set +aexv; } 2>/dev/null
	__t_c=@COMMAND
	__t_end=@FINISH
	@PREPARE
	@GUARD
	@CD printf '@SHOW' @SHOWN >&0
	@TRACE
	case $__t_o in *a*) set -a;; esac
	@RESTORE
	@RUN
`

// posixFinish reports the status in __t_s, and leaves the shell as the command did.
const posixFinish = `
	@STATUS
	printf '@END' "$__t_s${__t_n-}" >&0
	@UNHOOK
	# A sourced file may have left errexit on, to end the shell at the person's next failure.
	set +e
	# With errexit back on, a failing status would end the shell.
	case $__t_o in *[@KEEP_e]*) set -e; __t_s=0;; esac
	case $__t_o in *[@KEEP_x]*) set -x;; esac
	case $__t_o in *[@KEEP_v]*) set -v;; esac
	eval "unset __t_o __t_c __t_s __t_end __t_h __t_m __t_g __t_d __t_x __t_y __t_r __t_k; [ $__t_s = 0 ] || (@EXIT $__t_s) && :"
`

// shellParts are what differs between POSIX shells. An interrupt abandons the
// whole line, so each needs its own way to finish then.
type shellParts struct{ prepare, eval, run, status, unhook string }

const finishNow = `{ __t_s=$?; eval "${__t_end-}"; } 2>/dev/null`

var posixParts = map[shell]shellParts{
	bash: {
		prepare: `
			# An earlier command may have dropped our hook, and then been interrupted.
			eval "${__t_x-}"
			unset __t_x
			# -p takes the stub out of the history, if it went in. In bash 3, so does -s.
			[ $BASH_VERSINFO = 3 ] || builtin history -p '' >/dev/null
			builtin history -s -- "$__t_c"
			# command keeps the pagers from lasting in POSIX mode, but with exec it would end bash 3.
			[ $BASH_VERSINFO = 3 ] && __t_k= || __t_k=command
			# printf fails softly where the variable is read-only.
			__t_h=$'{ __t_s=$? __t_g=aborted; eval "${__t_end-unset __t_s __t_g}"; } 2>/dev/null\n'
			printf -v PROMPT_COMMAND %s "$__t_h${PROMPT_COMMAND-}" 2>/dev/null`,
		eval: `@PAGERS $__t_k eval " $__t_c"`,
		run: `
			# The loop contains a stray break, and what Ctrl-Z does to loops.
			for __t_s in 1; do @EVAL; done
			` + finishNow,
		status: `
			# bash 3, which macOS has, gives 1 after an interrupt and 0 after a syntax error.
			case $BASH_VERSINFO.$__t_s.${__t_g-} in
				3.1.aborted) __t_s=130;;
				3.0.) "$BASH" -O extglob -n <<<"$__t_c" || __t_s=2;;
			esac`,
		unhook: `
			eval "${__t_x-}"
			__t_m=${PROMPT_COMMAND-}
			printf -v PROMPT_COMMAND %s "${__t_m/"$__t_h"}"`,
	},
	zsh: {
		prepare: `
			builtin print -sr -- "$__t_c"
			# With the wrong one of these, the pagers would last.
			[[ -o posixbuiltins ]] && __t_k=command || __t_k=builtin
			# A stub is saved before it runs, so only later ones can be kept out.
			__t_history() { ! [[ $1 = *'` + markCode + `R'* ]]; }
			typeset -ga zshaddhistory_functions
			zshaddhistory_functions=(${zshaddhistory_functions[@]:#__t_history} __t_history)`,
		eval: `@PAGERS $__t_k eval "@EXPORT $__t_c"`,
		run: `
			{
				@EVAL
				` + finishNow + `
			} always {
				{
					__t_s=${__t_r-$((TRY_BLOCK_INTERRUPT && $? < 128 ? 130 : $?))}
					[ -z "${__t_r-}" ] || TRY_BLOCK_INTERRUPT=0
					eval "${__t_end-unset __t_s}"
				} 2>/dev/null
			}`,
		unhook: `eval "${__t_x-}"`,
	},
	posix: {
		// The prompt is the only hook, and __t_d makes it fire once.
		prepare: `
			unset __t_d __t_y
			__t_m=$(printf '@OPEN_END')
			__t_g=$(printf '@SHUT_END')
			__t_h='${__t_m+${__t_d-$__t_m$?$__t_g${__t_d=}}}'
			case $PS1 in *"$__t_h"*) ;; *) PS1=$__t_h$PS1;; esac`,
		eval: `@PAGERS command eval " $__t_c"`,
		run: `
			@EVAL
			` + finishNow,
		unhook: `case $PS1 in *"$__t_h"*) PS1=${PS1%%"$__t_h"*}${PS1#*"$__t_h"};; esac`,
	},
}

const fishScript = `
	set -g __t_c @COMMAND
	function __t_status; return $argv; end
	function __t_stopped
		jobs -q; and LC_ALL=C jobs | string match -r '\tstopped\t'
	end
	set -g __t_j (count (__t_stopped))
	function __t_end --on-event fish_postexec
		set -l code $status
		# fish gives 0 for Ctrl-Z.
		test (count (__t_stopped)) -gt $__t_j; and set code 148
		printf '@END' $code >/dev/tty
		functions -e __t_end __t_status __t_stopped
		set -e __t_c
		set -e __t_j
		return $code
	end
	# fish 3 cannot be told to add to its history, but can merge its file.
	if test -n "$fish_private_mode"
	else if string match -qv '3.*' $version
		builtin history delete --exact --case-sensitive -- (status current-commandline)
		builtin history append -- $__t_c
	else if not set -q fish_history; and test -d "$__fish_user_data_dir"
		printf '%s cmd: %s\n  when: %s\n' - @ENTRY @WHEN >>$__fish_user_data_dir/fish_history
		builtin history merge
	end
	@CD printf '@SHOW' @SHOWN
	if @CONTAIN; or functions -- @WORDS 2>/dev/null | string match -qr '\bexit\b'
		__t_status @PREVIOUS
		# exit ends only the file being sourced.
		echo '@EVAL </dev/tty' | source
	else
		__t_status @PREVIOUS
		@EVAL
	end
	__t_end
`

// A sourced file or a function may exit, or fail under set -e, and cannot run in a
// subshell without losing what it is for. A guard has that end only the command.
// Where nothing can keep bash or sh from ending, another takes its place.
//
// A guard is used if the command has source or the like, or names a function or an
// alias. It leaves the code that undoes it in __t_x.
type guard struct {
	defined string // succeeds if $__t_s is a function or an alias
	code    string
}

// replacedShell follows the status in an end mark if the shell was started anew.
const replacedShell = "/new"

// replaceShell has an EXIT trap of eval "$__t_y" start the shell @SELF anew.
const replaceShell = `
	__t_y='
		{ __t_s=$?; set +ex; } 2>/dev/null
		if [ ! "${__t_d+interrupted}" ] && exec <>/dev/tty >&0 2>&0; then
			__t_n=` + replacedShell + `
			eval "$__t_end"
			unset __t_n @PAGER_NAMES
			exec @SELF -i
		fi'
`

var guards = map[shell]guard{
	bash: {`declare -F -- "$__t_s" || alias -- "$__t_s"`, fill(replaceShell, "@SELF", `"$BASH"`) + `
		# Only an interrupt abandons every level at once.
		function __t_stop {
			[ $BASH_SUBSHELL.${BASHPID-$$} = 0.$$ ] || return 0
			__t_s=$1
			eval "$__t_end" <>/dev/tty
			trap -p INT >&- || trap - INT
			builtin kill -INT $$
		}
		__t_x='unset -f __t_stop'
		if ! declare -F exit >/dev/null && ! shopt -qo posix; then
			function exit { { set -- "${1-$?}"; set +e; __t_stop $(($1 & 255)); } 2>/dev/null; builtin exit "$1"; }
			__t_x="$__t_x exit"
		fi
		# The person's own traps stay. In bash 3, ours would spoil PIPESTATUS.
		__t_m=$(trap -p ERR EXIT)
		if [[ $__t_m != *ERR* && $BASH_VERSINFO != 3 ]]; then
			trap -- '{ __t_r=$?; case $- in *e*) set +e; __t_stop $__t_r;; esac; } 2>/dev/null' ERR
			case $- in *E*) ;; *) set -E; __t_x="$__t_x; set +E";; esac
		fi
		[[ $__t_m = *EXIT* ]] || trap 'eval "${__t_y-}"' EXIT
		__t_x='
			__t_m=$(trap -p ERR EXIT)
			case $__t_m in *__t_stop*) trap - ERR;; esac
			case $__t_m in *__t_y*) trap - EXIT;; esac;'$__t_x`},

	zsh: {`builtin functions -- "$__t_s" || alias -- "$__t_s"`, `
		function __t_stop { set +e; typeset -g __t_r=$1; { :; } always { TRY_BLOCK_INTERRUPT=1; }; }
		__t_x='unset -f __t_stop'
		if ! builtin functions exit >/dev/null; then
			function exit { set -- "${1-$?}"; (( ZSH_SUBSHELL )) && builtin exit "$1"; __t_stop $(($1 & 255)); }
			__t_x="$__t_x exit"
		fi
		if [[ $(trap) != *ERR* ]]; then
			__t_m=
			# Assignments and tests alone leave $pipestatus as it is.
			trap '__t_m=$?; [[ ! -o errexit || $ZSH_SUBSHELL != 0 ]] || { set +e; __t_stop $__t_m; }' ZERR
			__t_x='[[ $(trap) != *__t_stop* ]] || trap - ZERR;'$__t_x
		fi`},

	// The trap stays, idle, since ours could not be told from one that the command set.
	posix: {"", fill(replaceShell, "@SELF", `"${0#-}"`) + `
		@HIDDEN && command trap >&- 2>&- && trap 'eval "${__t_y-}"' EXIT`},
}

// lendPager sets @NAME for a command that may set it too, which an assignment
// before the command would undo.
const lendPager = `
	__t_@NAME="${@NAME+=$@NAME}"
	export @NAME=cat
	__t_x='
		[ "${@NAME-}" != cat ] || { unset @NAME; [ ! "$__t_@NAME" ] || export "@NAME$__t_@NAME"; }
		unset __t_@NAME;'$__t_x`

// lendsPagers reports whether the guard sets the pagers.
func (l script) lendsPagers() bool {
	return l.hidden && !l.contain && (l.shell == bash || l.shell == zsh)
}

// gate returns code that sets __t_x if a word of the command is a function or an alias.
func (g guard) gate() string {
	return "for __t_s in @WORDS; do { " + g.defined + "; } >/dev/null 2>&1 && __t_x=; done\n"
}

// guardCode returns the guard, as far as the command may need it.
func (l script) guardCode() string {
	switch code := guards[l.shell].code; {
	case l.contain || l.leaves || l.lean:
		return ""
	case l.shell == posix:
		return fill(code, "@HIDDEN", fmt.Sprint(l.hidden))
	case l.hidden:
		for _, name := range l.pagers() {
			code += fill(lendPager, "@NAME", name)
		}
		return code
	default:
		return guards[l.shell].gate() + `if [ "${__t_x+set}" ]; then` + "\n" + code + "\nfi"
	}
}

// wantsGuard is the value of a start mark that asks for the script again, with its guard.
const wantsGuard = "G"

// askForGuard wraps the loader of a lean script. The loader runs in a subshell of the
// person's, and so can tell if a guard is needed. Then it drops the script and asks for another.
const askForGuard = `
	if [ "${__t_x+set}" ] && [ ! "$_k" ]; then
		while IFS= read -r _l && [ "$_l" != . ]; do :; done
		printf '@ASK\033]_' >&0
		` + awaitLoader + `
	else
		@LOADER
	fi
`

// possibleFunctions returns the command words, quoted, any of which may be a function
// in the shell. hidden says that the command runs code that it does not show anyway.
func possibleFunctions(calls []invocation) (words string, hidden bool) {
	for _, c := range calls {
		word := " '" + c.name + "'"
		switch {
		case slices.Contains([]string{".", "source", "eval", "function"}, c.name) || !plainWord().MatchString(c.name) || len(words) > 300:
			return "", true
		case !strings.Contains(words, word):
			words += word
		}
	}
	return words, false
}

var plainWord = lazyRegexp(`^[\w./~:+,@[\]-]{1,100}$`)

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
	return fill(withoutComments(fishScript), "@EVAL", eval, "@CONTAIN", fmt.Sprint(l.contain), "@PREVIOUS", fmt.Sprint(l.previous), "@WHEN", fmt.Sprint(l.when))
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
	return fill(withoutComments(code), append(pairs, "\n", "; ")...)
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
