package main

import (
	"path/filepath"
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
