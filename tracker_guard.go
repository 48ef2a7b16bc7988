package main

import (
	"fmt"
	"slices"
	"strings"
)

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
