# What surrounds one of our commands in zsh: the marks at its start and end, the
# pagers, and the guard against exit. The helper (helper.zsh) and the stub
# (stub.zsh) both use it.
#
# It reads the variables of a request, which shell.go describes. Everything that
# it changes is listed in __tmcp_undo, and put back by __tmcp_finish. These
# functions change the person's options and traps, so they cannot use emulate -L,
# and are written to mean the same under any options.

__tmcp_mark() {
	[[ -z $__tmcp_id ]] || builtin print -rn -- "$__tmcp_mark_open$__tmcp_id$1$__tmcp_mark_shut" >&0
}

__tmcp_begin() {
	builtin unsetopt localoptions
	typeset -g __tmcp_undo="${__tmcp_undo-:}"
	if [[ -o errexit ]]; then
		builtin unsetopt errexit
		[[ $__tmcp_turns_off = *e* ]] || __tmcp_undo+='; builtin setopt errexit'
	fi
	__tmcp_lend_pagers
	if __tmcp_needs_guard; then
		__tmcp_guard
	fi
}

__tmcp_lend_pagers() {
	builtin emulate -L zsh
	local name restore
	for name in ${=__tmcp_pagers}; do
		[[ ${(tP)name} != *readonly* ]] || continue
		restore="unset $name"
		[[ -z ${(P)name+set} ]] || restore="typeset -g +x $name=${(Pq)name}"
		[[ ${(tP)name} != *export* ]] || restore="typeset -gx $name=${(Pq)name}"
		# A pager that the command itself chose stays.
		__tmcp_undo+="; [[ \${$name-} != cat ]] || $restore"
		typeset -gx $name=cat
	done
}

# __tmcp_finish undoes our changes, after the end mark with the status $1, if that is given.
__tmcp_finish() {
	[[ -n ${__tmcp_undo-} ]] || return 0
	builtin unsetopt localoptions localtraps
	# Otherwise a sourced file's errexit would end the shell at the person's next failure.
	builtin unsetopt errexit
	local __tmcp_steps="$__tmcp_undo"
	unset __tmcp_undo
	[[ $# = 0 ]] || __tmcp_mark "E$1"
	builtin eval "$__tmcp_steps"
	unset __tmcp_id __tmcp_mark_open __tmcp_mark_shut __tmcp_command __tmcp_line __tmcp_safe_line __tmcp_check \
		__tmcp_pagers __tmcp_words __tmcp_opaque __tmcp_turns_off
}

# __tmcp_apart begins a subshell of ours. An exit in a subshell would otherwise
# write the history file and run the exit hooks, as if the shell itself had ended.
__tmcp_apart() {
	local __tmcp_status=$?
	unset HISTFILE zshexit_functions
	builtin unfunction zshexit 2>/dev/null
	return $__tmcp_status
}

# A sourced file or a function may exit, or fail under set -e, and cannot run in
# a subshell without losing what it is for. The guard has that end only the command.

# __tmcp_needs_guard succeeds if the command runs code that it does not show.
__tmcp_needs_guard() {
	builtin emulate -L zsh
	local name
	[[ -n $__tmcp_opaque ]] && return 0
	for name in ${=__tmcp_words}; do
		(( ${+functions[$name]} || ${+aliases[$name]} )) && return 0
	done
	return 1
}

__tmcp_guard() {
	builtin unsetopt localoptions localtraps
	if ! builtin functions exit >/dev/null; then
		function exit {
			set -- "${1-$?}"
			if (( ZSH_SUBSHELL )); then builtin exit "$1"; fi
			__tmcp_stop $(($1 & 255))
		}
		__tmcp_undo+='; unset -f exit'
	fi
	if [[ $(trap) != *ERR* ]]; then
		typeset -g __tmcp_failure=
		# Assignments and tests alone leave $pipestatus as it is.
		trap '__tmcp_failure=$?; [[ ! -o errexit || $ZSH_SUBSHELL != 0 ]] || { set +e; __tmcp_stop $__tmcp_failure; }' ZERR
		__tmcp_undo+='; unset __tmcp_failure; [[ $(trap) != *__tmcp_stop* ]] || trap - ZERR'
	fi
}

# __tmcp_stop ends the command with the status $1. Only an interrupt abandons
# every level of functions and files at once. The next prompt does the undoing.
__tmcp_stop() {
	set +e
	__tmcp_mark "E$1" <>/dev/tty
	[[ -z ${__tmcp_tag-} ]] || typeset -g __tmcp_stopped_with=$1 # for the recorder
	__tmcp_id= # no other mark follows
	{ :; } always { TRY_BLOCK_INTERRUPT=1; }
}
