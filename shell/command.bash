# What surrounds one of our commands in bash: the marks at its start and end,
# the pagers, and the guard against exit. The helper (helper.bash) and the stub
# (stub.bash) both use it, so it must also run in bash 3.2.
#
# It reads the variables of a request, which shell.go describes. Everything that
# it changes is listed in __tmcp_undo, and put back by __tmcp_finish.

# How many times the start mark has been asked for. Only the first gets it.
__tmcp_starts=(0)

# __tmcp_mark prints the mark $1. Standard input is the terminal even after a
# command has redirected the shell's output.
__tmcp_mark() {
	builtin printf %s "$__tmcp_mark_open$__tmcp_id$1$__tmcp_mark_shut" >&0
}

# __tmcp_begin prepares for the command. $1 is the shell's options, as in $-.
__tmcp_begin() {
	__tmcp_undo=:
	__tmcp_hook_prompt
	__tmcp_lend_pagers
	# Under -e a failure would end the shell, and under -v our hook would be part of the output.
	local __tmcp_option
	for __tmcp_option in e v; do
		[[ $1 = *$__tmcp_option* ]] || continue
		set +$__tmcp_option
		[[ $__tmcp_turns_off = *$__tmcp_option* ]] || __tmcp_undo+="; set -$__tmcp_option"
	done
	# To the caller, ! is text and not history expansion.
	if [[ $1 = *H* && $__tmcp_command = *['!^']* ]]; then
		set +H
		[[ $__tmcp_turns_off = *H* ]] || __tmcp_undo+='; set -H'
	fi
}

# The hook comes before the person's own, so that what they print is not taken
# for output. On the left of &&, a failure reaches them without firing a trap.
__tmcp_hook='{ __tmcp_finish "$?" "$_" && : "$_"; } 2>/dev/null'
# The spare one runs no command, and so fires no DEBUG trap, unless it is needed.
__tmcp_spare_hook='for __tmcp_once in ${__tmcp_undo:+needed}; do __tmcp_finish "$?" "$_" 2>/dev/null && : "$_"; done'

__tmcp_hook_prompt() {
	__tmcp_undo+='; __tmcp_unhook_prompt'
	if [[ $__tmcp_opaque ]] && ((BASH_VERSINFO * 100 + BASH_VERSINFO[1] >= 501)); then
		# A sourced file may assign to the variable, which replaces only its first element.
		local __tmcp_index=7000
		while [[ ${PROMPT_COMMAND[__tmcp_index]+set} ]]; do ((__tmcp_index++)); done
		builtin printf -v "PROMPT_COMMAND[$__tmcp_index]" %s "$__tmcp_spare_hook"
		[[ ${PROMPT_COMMAND-} ]] || return 0
	fi
	# printf fails softly where the variable is read-only.
	builtin printf -v PROMPT_COMMAND %s "$__tmcp_hook${PROMPT_COMMAND:+
$PROMPT_COMMAND}"
}

__tmcp_unhook_prompt() {
	local __tmcp_index __tmcp_code __tmcp_newline=$'\n'
	for __tmcp_index in "${!PROMPT_COMMAND[@]}"; do
		__tmcp_code=${PROMPT_COMMAND[__tmcp_index]}
		if [[ $__tmcp_code = "$__tmcp_spare_hook" ]]; then
			unset "PROMPT_COMMAND[$__tmcp_index]"
			continue
		fi
		[[ $__tmcp_code = *"$__tmcp_hook"* ]] || continue
		__tmcp_code=${__tmcp_code#"$__tmcp_hook$__tmcp_newline"}
		[[ $__tmcp_code != "$__tmcp_hook" ]] || __tmcp_code=
		# The command may have added its own code on either side, with a semicolon.
		__tmcp_code=${__tmcp_code//"$__tmcp_hook$__tmcp_newline"/}
		__tmcp_code=${__tmcp_code//"$__tmcp_hook"/:}
		if ((__tmcp_index == 0)); then
			PROMPT_COMMAND=$__tmcp_code
		else
			PROMPT_COMMAND[__tmcp_index]=$__tmcp_code
		fi
	done
}

__tmcp_lend_pagers() {
	local __tmcp_name __tmcp_restore IFS=' '
	for __tmcp_name in $__tmcp_pagers; do
		__tmcp_restore="unset $__tmcp_name"
		[[ ! ${!__tmcp_name+set} ]] || builtin printf -v __tmcp_restore %s=%q "$__tmcp_name" "${!__tmcp_name}"
		builtin compgen -e -X "!$__tmcp_name" >/dev/null || __tmcp_restore="{ export -n $__tmcp_name; $__tmcp_restore; }"
		# A pager that the command itself chose stays.
		__tmcp_undo+="; [[ \${$__tmcp_name-} != cat ]] || $__tmcp_restore"
		export "$__tmcp_name=cat"
	done
}

# __tmcp_finish reports that the command ended with the status $1, undoes our
# changes, and returns that status. $2, if any, is there only to keep $_.
__tmcp_finish() {
	if [[ ${__tmcp_undo-} ]]; then
		local __tmcp_steps=$__tmcp_undo
		unset __tmcp_undo
		# A line that was abandoned before it ran has yet to show its start mark.
		[[ ${__tmcp_start[__tmcp_starts[0]++]-} ]] && __tmcp_mark S-abandoned
		__tmcp_mark "E$1"
		# Otherwise a sourced file's errexit would end the shell at the person's next failure.
		set +e
		builtin eval "$__tmcp_steps"
		unset __tmcp_id __tmcp_mark_open __tmcp_mark_shut __tmcp_command __tmcp_line __tmcp_safe_line __tmcp_check \
			__tmcp_pagers __tmcp_words __tmcp_opaque __tmcp_turns_off __tmcp_start __tmcp_guarded
	fi
	return "${1%/*}"
}

# A sourced file or a function may exit, or fail under set -e, and cannot run in
# a subshell without losing what it is for. The guard has that end only the command.

# __tmcp_needs_guard succeeds if the command runs code that it does not show.
__tmcp_needs_guard() {
	local __tmcp_name IFS=' '
	[[ $__tmcp_opaque ]] && return 0
	for __tmcp_name in $__tmcp_words; do
		{ builtin declare -F -- "$__tmcp_name" || builtin alias -- "$__tmcp_name"; } >/dev/null 2>&1 && return 0
	done
	return 1
}

# __tmcp_guard sets the guard. $1 lists the person's traps, which stay, and
# which a function cannot see for itself. $2 is there only to keep $_.
__tmcp_guard() {
	__tmcp_guarded=yes
	if ! builtin declare -F exit >/dev/null && ! builtin shopt -qo posix; then
		function exit {
			{ set -- "${1-$?}"; __tmcp_stop $(($1 & 255)); } 2>/dev/null
			builtin exit "$1"
		}
		__tmcp_undo+='; unset -f exit'
	fi
	# In bash 3, a trap of ours would spoil PIPESTATUS.
	if [[ $1 != *ERR* && $BASH_VERSINFO != 3 ]]; then
		trap -- '{ __tmcp_stop_under_errexit "$?" "$_"; } 2>/dev/null' ERR
		__tmcp_undo+='; [[ $(trap -p ERR) != *__tmcp_* ]] || trap - ERR'
		[[ $- = *E* ]] || { set -E; __tmcp_undo+='; set +E'; }
	fi
	if [[ $1 != *EXIT* ]]; then
		trap -- '{ __tmcp_replace_shell "$?"; } 2>/dev/null' EXIT
		__tmcp_undo+='; [[ $(trap -p EXIT) != *__tmcp_* || $(trap -p EXIT) = *__tmcp_forget* ]] || trap - EXIT'
	fi
}

__tmcp_stop_under_errexit() {
	[[ $- != *e* ]] || __tmcp_stop "$1"
}

# __tmcp_stop ends the command with the status $1, unless this is a subshell.
# Only an interrupt abandons every level of functions and files at once.
__tmcp_stop() {
	[[ $BASH_SUBSHELL = 0 && ${BASHPID-$$} = $$ ]] || return 0
	set +e
	[[ ! ${__tmcp_tag-} ]] || __tmcp_stopped_with=("$1") # for the recorder
	__tmcp_finish "$1" <>/dev/tty && :
	trap -p INT >&- || trap - INT # writing to a closed descriptor fails only if there is a trap
	builtin kill -INT $$
}

# __tmcp_replace_shell starts another shell where nothing could keep this one from ending.
__tmcp_replace_shell() {
	[[ ${__tmcp_guarded-} ]] || return 0
	set +ex
	exec <>/dev/tty || return 0
	__tmcp_finish "$1/new" && :
	exec "$BASH" -i >&0 2>&0
}
