# Runs a command that came through the terminal, in a bash that has no helper.
# It follows command.bash, and leaves nothing of ours behind.

__tmcp_return() { return "$1"; }

# -p takes the stub out of the history, if it went in.
builtin history -p '' >/dev/null

# Where no hook can be set, nothing would undo the pagers after an interrupt.
if [[ $__tmcp_pagers ]] && ! builtin printf -v PROMPT_COMMAND %s "${PROMPT_COMMAND-}" 2>/dev/null; then
	builtin printf -v __tmcp_line '%s=cat builtin eval %q' "${__tmcp_pagers// /=cat }" " $__tmcp_line"
	__tmcp_pagers=
fi

# The command is traced, and our own steps are not.
[[ $__tmcp_options != *x* ]] || __tmcp_line="set -x; $__tmcp_line"
# Here only an interrupt gets as far as the hook, and bash 3 gives 1 after that.
[[ $BASH_VERSINFO != 3 ]] || __tmcp_hook='{ __tmcp_finish $(($? == 1 ? 130 : $?)) && :; } 2>/dev/null'
__tmcp_begin "${__tmcp_options//H/}" 2>/dev/null
__tmcp_needs_guard && __tmcp_guard "$(trap -p ERR EXIT)"
__tmcp_undo+='; __tmcp_leave'

__tmcp_leave() {
	unset __tmcp_options __tmcp_shown __tmcp_previous __tmcp_once
	unset -f __tmcp_return __tmcp_end __tmcp_leave
	[[ ${__tmcp_dir-} ]] && return 0 # a helper shares the rest
	unset __tmcp_hook __tmcp_spare_hook __tmcp_starts
	unset -f __tmcp_mark __tmcp_begin __tmcp_hook_prompt __tmcp_unhook_prompt __tmcp_lend_pagers __tmcp_finish \
		__tmcp_needs_guard __tmcp_guard __tmcp_stop_under_errexit __tmcp_stop __tmcp_replace_shell
}

# bash 3, which macOS has, gives 0 after a syntax error.
__tmcp_end() {
	if [[ $BASH_VERSINFO = 3 && $1 = 0 ]] && ! "$BASH" -O extglob -n <<<"$__tmcp_command"; then
		set -- 2
	fi
	__tmcp_finish "$1" && :
	[[ $- = *e* ]] || return "$1" # with errexit back on, a failure would end the shell
}

builtin printf %s "$__tmcp_shown" >&0
__tmcp_mark S
[[ $__tmcp_options != *a* ]] || set -a
# The loop contains a stray break, and what Ctrl-Z does to loops.
for __tmcp_once in 1; do
	__tmcp_return "$__tmcp_previous" && :
	builtin eval " $__tmcp_line"
done
{ __tmcp_end "$?" && :; } 2>/dev/null
