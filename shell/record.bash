# The recorder, which shell-init adds to the helper. It logs each command's text,
# directory, time and status, and numbers each prompt with an underline colour,
# which shows nothing. shell_record.go describes the log, and reads it.

__tmcp_record_hook='{ __tmcp_record_prompt "$?" "$_" && : "$_"; } 2>/dev/null'
# bash before 5.1 has one string of hooks, so there the status is kept by a first one.
__tmcp_status_hook='{ __tmcp_keep_status "$?" "$_" && : "$_"; } 2>/dev/null'
__tmcp_on_record='${__tmcp_nothing[__tmcp_ran[0]=1]-}$({ __tmcp_record_start; } 2>/dev/null)'

__tmcp_record() {
	: "${__tmcp_number:=0}"
	builtin printf '\036I\037' >>"$__tmcp_logs$((__tmcp_number / 100 % 2))"
	__tmcp_hook_recorder
	local __tmcp_traps
	__tmcp_traps=$(trap -p EXIT)
	[[ $__tmcp_traps != *__tmcp_forget* ]] || return 0
	if [[ $__tmcp_traps ]]; then
		builtin eval "set -- $__tmcp_traps" # trap -- CODE EXIT
		trap -- '{ __tmcp_forget "$?" && :; } 2>/dev/null'$'\n'"$3" EXIT
	else
		trap -- '{ __tmcp_replace_shell "$?"; __tmcp_forget 0; } 2>/dev/null' EXIT
	fi
}

__tmcp_forget() {
	command -p rm -rf -- "$__tmcp_dir"
	return "$1"
}

# Our hook comes last, after any that sets the prompt. It is put back at every
# prompt, since later lines of an rc file may add hooks or replace PS0.
__tmcp_hook_recorder() {
	[[ ${PS0-} = *"$__tmcp_on_record"* ]] || PS0=$__tmcp_on_record${PS0-}
	if ((BASH_VERSINFO * 100 + BASH_VERSINFO[1] < 501)); then
		[[ ${PROMPT_COMMAND-} != *"$__tmcp_record_hook"* ]] || return 0
		PROMPT_COMMAND=$__tmcp_status_hook$'\n'${PROMPT_COMMAND:+$PROMPT_COMMAND$'\n'}$__tmcp_record_hook
		export -n PROMPT_COMMAND
		return 0
	fi
	# bash-preexec would take a command after its own last hook for one that was typed.
	local __tmcp_preexec=${__bp_imported-}${bash_preexec_imported-} __tmcp_index
	[[ $__tmcp_preexec || ${PROMPT_COMMAND[-1]} != "$__tmcp_record_hook" ]] || return 0
	if [[ $__tmcp_preexec ]]; then
		[[ " ${precmd_functions[*]-} " = *' __tmcp_record_precmd '* ]] || precmd_functions+=(__tmcp_record_precmd)
	fi
	for __tmcp_index in "${!PROMPT_COMMAND[@]}"; do
		[[ ${PROMPT_COMMAND[__tmcp_index]} != "$__tmcp_record_hook" ]] || unset "PROMPT_COMMAND[$__tmcp_index]"
	done
	[[ $__tmcp_preexec ]] || PROMPT_COMMAND+=("$__tmcp_record_hook")
}

__tmcp_record_precmd() { __tmcp_record_prompt "$?" && :; } 2>/dev/null

__tmcp_keep_status() {
	__tmcp_kept_status=("$1")
	return "$1"
}

# __tmcp_log adds an entry with those fields. The last is the latest line of the history.
__tmcp_log() {
	{
		builtin printf '\036'
		builtin printf '%s\0' "$@"
		HISTTIMEFORMAT= builtin history 1
		builtin printf '\037'
	} >>"$__tmcp_logs$((__tmcp_number / 100 % 2))"
}

# bash tells a hook only what is in its history, so a command that it keeps out is never seen.
__tmcp_record_start() {
	local __tmcp_now=${EPOCHREALTIME-} __tmcp_hides=
	[[ $__tmcp_now ]] || builtin printf -v __tmcp_now '%(%s)T' -1
	[[ ${HISTCONTROL-} != *ignore[sb]* && ! ${HISTIGNORE-} && -o history && ${HISTSIZE-} != 0 ]] || __tmcp_hides=may-hide
	__tmcp_log S "$__tmcp_number" "$__tmcp_now" "$PWD" "$__tmcp_hides"
	# The helper sets HISTIGNORE to * for a command of ours that a pattern hides.
	if [[ ${__tmcp_wrapped-} && $__tmcp_command != ' '* && ${HISTIGNORE-} != '*' && -o history ]]; then
		__tmcp_log G "$__tmcp_number" "$__tmcp_command"
	fi
}

__tmcp_record_prompt() {
	local __tmcp_code=${__tmcp_stopped_with-${__tmcp_kept_status-$1}} __tmcp_now=${EPOCHREALTIME-}
	unset __tmcp_stopped_with
	local -
	set +aeu
	# A line with a syntax error goes in the history, and never starts.
	if ((!__tmcp_ran && __tmcp_code == 2 && HISTCMD != __tmcp_history_size)); then
		__tmcp_record_start
		__tmcp_ran=(1)
	fi
	if ((__tmcp_ran)); then
		[[ $__tmcp_now ]] || builtin printf -v __tmcp_now '%(%s)T' -1
		builtin printf '\036E\0%s\0%s\0%s\0\037' "$__tmcp_number" "$__tmcp_now" "$__tmcp_code" >>"$__tmcp_logs$((__tmcp_number / 100 % 2))"
		((++__tmcp_number % 100)) || : >|"$__tmcp_logs$((__tmcp_number / 100 % 2))"
	fi
	__tmcp_ran=(0) __tmcp_history_size=$HISTCMD
	__tmcp_log P "$__tmcp_number"
	__tmcp_hook_recorder
	__tmcp_tint 1
	__tmcp_tint 2
	return "$1"
}

# __tmcp_tint gives the prompt PS$1 the next command's number.
__tmcp_tint() {
	local __tmcp_name=PS$1 __tmcp_digits
	[[ ${!__tmcp_name} = "${__tmcp_tinted[$1]-}" ]] || __tmcp_make_template "$1" "${!__tmcp_name}"
	builtin printf -v __tmcp_digits %03d:%03d:%03d "$__tmcp_tag" $((__tmcp_number >> 8 & 255)) $((__tmcp_number & 255))
	__tmcp_tinted[$1]=${__tmcp_template[$1]//NNN:NNN:NNN/$__tmcp_digits}
	builtin printf -v $__tmcp_name %s "${__tmcp_tinted[$1]}"
}

# __tmcp_make_template marks where in the prompt $2 the number goes: at the start, and again after each change of colour.
__tmcp_make_template() {
	local __tmcp_prompt=$2 __tmcp_colour='\[\e[58:2::NNN:NNN:NNNm\]' __tmcp_end
	local __tmcp_any='\\\[\\e\[58:2::???:???:???m\\\]' __tmcp_off='\[\e[59m\]'
	__tmcp_prompt=${__tmcp_prompt//$__tmcp_any/}
	__tmcp_prompt=${__tmcp_prompt//"$__tmcp_off"/}
	for __tmcp_end in 'm\]' ')\]' '}\]'; do
		__tmcp_prompt=${__tmcp_prompt//"$__tmcp_end"/"$__tmcp_end$__tmcp_colour"}
	done
	# bash redraws only the last line of a tall prompt. A newline within a substitution is not the prompt's.
	local __tmcp_above=${__tmcp_prompt%\\n*} __tmcp_newline='\n'
	if [[ ${__tmcp_prompt#"$__tmcp_above"} = *$'\n'* || $__tmcp_above = "$__tmcp_prompt" ]]; then
		__tmcp_above=${__tmcp_prompt%$'\n'*} __tmcp_newline=$'\n'
	fi
	local __tmcp_opened=${__tmcp_above//[^(\{]/} __tmcp_closed=${__tmcp_above//[^)\}]/} __tmcp_ticks=${__tmcp_above//[^\`]/}
	if [[ $__tmcp_above != "$__tmcp_prompt" ]] && ((${#__tmcp_opened} == ${#__tmcp_closed} && ${#__tmcp_ticks} % 2 == 0)); then
		__tmcp_prompt=$__tmcp_above$__tmcp_newline$__tmcp_colour${__tmcp_prompt#"$__tmcp_above$__tmcp_newline"}
	fi
	__tmcp_template[$1]=$__tmcp_colour$__tmcp_prompt$__tmcp_off
	export -n "PS$1" # another shell would show this one's number
}
