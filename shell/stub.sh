# Runs a command that came through the terminal, in dash, ash or another plain
# POSIX shell. It reads the variables of a request, which shell.go describes.
# Marks go to standard input, which no redirection of output can hide.

# __tmcp_finish reports that the command ended with the status $1, and leaves the
# shell as the command did.
__tmcp_finish() {
	[ "${__tmcp_reported+yes}" ] || printf %s "$__tmcp_mark_open${__tmcp_id}E$1$__tmcp_mark_shut" >&0
	case $PS1 in *"$__tmcp_hook"*) PS1=${PS1%%"$__tmcp_hook"*}${PS1#*"$__tmcp_hook"} ;; esac
	# Otherwise a sourced file's errexit would end the shell at the person's next failure.
	set +e
	for __tmcp_option in e v; do
		case $__tmcp_turns_off in *$__tmcp_option*) continue ;; esac
		case $__tmcp_options in *$__tmcp_option*) set -$__tmcp_option ;; esac
	done
	unset __tmcp_id __tmcp_mark_open __tmcp_mark_shut __tmcp_command __tmcp_line __tmcp_pagers __tmcp_words __tmcp_opaque \
		__tmcp_turns_off __tmcp_options __tmcp_option __tmcp_shown __tmcp_previous __tmcp_hook __tmcp_reported __tmcp_name \
		__tmcp_assignments
	unset -f __tmcp_finish __tmcp_return __tmcp_replace_shell
	case $- in *e*) return 0 ;; esac # a failure would end the shell
	return "${1%/*}"
}

__tmcp_return() { return "$1"; }

# An interrupt abandons the whole line, and then the prompt is the only hook.
# __tmcp_reported makes it fire once.
unset __tmcp_reported
__tmcp_hook='${__tmcp_id+${__tmcp_reported-$__tmcp_mark_open${__tmcp_id}E$?$__tmcp_mark_shut${__tmcp_reported=}}}'
case $PS1 in *"$__tmcp_hook"*) ;; *) PS1=$__tmcp_hook$PS1 ;; esac

# Nothing can keep this shell from ending at an exit in a sourced file or a
# function, so another takes its place. The trap stays, idle, since it could not
# be told from one that the command set.
__tmcp_replace_shell() {
	set +ex
	[ ! "${__tmcp_reported+yes}" ] || return 0
	command exec <>/dev/tty >&0 2>&0 || return 0
	for __tmcp_name in $__tmcp_pagers; do unset "$__tmcp_name"; done
	__tmcp_finish "$1/new"
	exec "${0#-}" -i
}
# Writing to a closed descriptor fails only if there is a trap to list.
if command trap >&- 2>&- && [ "$__tmcp_opaque" ]; then
	trap '{ set -- "$?"; } 2>/dev/null; [ ! "${__tmcp_id-}" ] || __tmcp_replace_shell "$1"' EXIT
fi

__tmcp_assignments=
for __tmcp_name in PAGER GIT_PAGER MANPAGER; do
	case " $__tmcp_pagers " in *" $__tmcp_name "*) __tmcp_assignments="$__tmcp_assignments $__tmcp_name=cat" ;; esac
done

# The command is traced, and our own steps are not.
case $__tmcp_options in *x*) __tmcp_line="set -x; $__tmcp_line" ;; esac
printf %s "$__tmcp_shown$__tmcp_mark_open${__tmcp_id}S$__tmcp_mark_shut" >&0
case $__tmcp_options in *a*) set -a ;; esac
eval '__tmcp_return "$__tmcp_previous" && :;'"$__tmcp_assignments"' command eval " $__tmcp_line"'
{ __tmcp_finish "$?" && :; } 2>/dev/null
