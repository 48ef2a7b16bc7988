# Runs a command that came through the terminal, in a zsh that has no helper.
# It follows command.zsh, and leaves behind only the filter below.

__tmcp_return() { return "$1"; }

# A stub is saved before it runs, so only later ones can be kept out of the history.
__tmcp_hide_stubs() { ! [[ $1 = *'7777;R'* ]]; } # after !, a failure is safe under errexit
typeset -ga zshaddhistory_functions
zshaddhistory_functions=(${zshaddhistory_functions[@]:#__tmcp_hide_stubs} __tmcp_hide_stubs)

__tmcp_leave() {
	unset __tmcp_options __tmcp_shown __tmcp_previous
	unset -f __tmcp_return __tmcp_end __tmcp_leave
	[[ -z ${__tmcp_dir-} ]] || return 0 # a helper shares the rest
	unset -f __tmcp_mark __tmcp_begin __tmcp_lend_pagers __tmcp_finish __tmcp_apart __tmcp_needs_guard __tmcp_guard __tmcp_stop
}

__tmcp_end() {
	builtin unsetopt localoptions localtraps
	__tmcp_finish "$1"
	[[ -o errexit ]] || return "$1" # with errexit back on, a failure would end the shell
}

[[ $__tmcp_options != *e* ]] || set -e
__tmcp_begin 2>/dev/null
__tmcp_undo+='; __tmcp_leave'
builtin printf %s "$__tmcp_shown" >&0
__tmcp_mark S
[[ $__tmcp_options != *a* ]] || set -a
{
	[[ -o printexitvalue ]] || { __tmcp_return "$__tmcp_previous" && :; }
	builtin eval " $__tmcp_line"
	{ __tmcp_end $? && :; } 2>/dev/null
} always {
	# An interrupt or an error abandons the whole line, but for this block.
	{
		case ${__tmcp_undo-} in ?*) __tmcp_end $((TRY_BLOCK_INTERRUPT && $? < 128 ? 130 : $?)) && : ;; esac
	} 2>/dev/null
}
