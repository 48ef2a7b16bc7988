# The recorder, which shell-init adds to the helper. It logs each command's text,
# directory, time and status, and numbers each prompt with an underline colour,
# which shows nothing. shell_record.go describes the log, and reads it.

__tmcp_record() {
	builtin zmodload -F zsh/datetime p:EPOCHREALTIME
	typeset -g __tmcp_number=${__tmcp_number-0} __tmcp_ran=${__tmcp_ran-} __tmcp_filtered=
	typeset -gA __tmcp_tinted
	__tmcp_log I
	typeset -ga preexec_functions precmd_functions zshexit_functions
	preexec_functions=(__tmcp_record_start ${preexec_functions:#__tmcp_record_start})
	precmd_functions=(__tmcp_record_prompt ${precmd_functions:#__tmcp_record_prompt})
	zshexit_functions=(${zshexit_functions:#__tmcp_forget} __tmcp_forget)
	__tmcp_tint_last
	builtin autoload -Uz add-zle-hook-widget
	add-zle-hook-widget line-init __tmcp_line_init
}

# The prompt is numbered after every hook that sets it.
__tmcp_tint_last() {
	builtin emulate -L zsh
	precmd_functions=(${precmd_functions:#__tmcp_tint_prompts} __tmcp_tint_prompts)
}

# A hook that was added later, or that puts itself last as powerlevel10k's does, may have replaced the prompt.
__tmcp_line_init() {
	__tmcp_tint_last
	if [[ $CONTEXT = start && $PS1 != *"${__tmcp_tinted[PS1]-}"* ]]; then
		__tmcp_tint_prompts
		builtin zle .reset-prompt
	fi
	return 0
}

__tmcp_forget() {
	{
		(( ZSH_SUBSHELL )) || command -p rm -rf -- "$__tmcp_dir"
	} 2>/dev/null
}

__tmcp_log() {
	builtin print -rn -- $'\036'"${(pj:\0:)@}"$'\037' >>$__tmcp_logs$((__tmcp_number / 100 % 2))
}

# $1 is the line as it was typed.
__tmcp_record_start() {
	{
		local __tmcp_spaces_hide="${options[histignorespace]}" __tmcp_globs="${options[extendedglob]}"
		builtin emulate -L zsh
		local hidden=$__tmcp_filtered text=$1
		if [[ $__tmcp_spaces_hide = on && ( $1 = ' '* || $aliases[${1%% *}] = ' '* ) ]]; then
			hidden=hidden
		fi
		[[ $__tmcp_globs = off ]] || builtin setopt extendedglob
		[[ -z $HISTORY_IGNORE || $1 != ${~HISTORY_IGNORE} ]] || hidden=hidden
		[[ -z $hidden && -n $text ]] || { hidden=hidden; text=; }
		__tmcp_ran=yes
		__tmcp_log S $__tmcp_number $EPOCHREALTIME $PWD "$hidden" "$text"
		[[ -n $hidden || ${__tmcp_command-$text} = $text ]] || __tmcp_log G $__tmcp_number $__tmcp_command ''
		__tmcp_untint PS1
		__tmcp_untint PS2
	} 2>/dev/null
}

__tmcp_record_prompt() {
	{
		local __tmcp_code=$?
		builtin emulate -L zsh
		if [[ -n $__tmcp_ran ]]; then
			__tmcp_log E $__tmcp_number $EPOCHREALTIME ${__tmcp_stopped_with:-$__tmcp_code} ''
			(( ++__tmcp_number % 100 )) || builtin print -n >|$__tmcp_logs$((__tmcp_number / 100 % 2))
		fi
		__tmcp_ran= __tmcp_filtered=
		unset __tmcp_stopped_with
		__tmcp_watch_filters
		__tmcp_untint PS1
		__tmcp_untint PS2
		__tmcp_tint_last
		return 0
	} 2>/dev/null
}

# zsh does not tell other hooks that a filter has kept a line out of the history,
# so each filter is wrapped in a function that notes its verdict.
__tmcp_watch_filters() {
	local name
	for name in zshaddhistory ${zshaddhistory_functions:#__tmcp_*}; do
		[[ -n $functions[$name] && $functions[$name] != *__tmcp_filtered* ]] || continue
		builtin autoload +X -- $name
		functions[__tmcp_filter_$name]=$functions[$name]
		functions[$name]="__tmcp_filter_$name \"\$@\" && return; local __tmcp_verdict=\$?; __tmcp_filtered=hidden; return \$__tmcp_verdict"
	done
}

# The person's own prompt is back in its variable while their commands and hooks run.
__tmcp_untint() {
	[[ -n $__tmcp_tinted[$1] ]] || return 0
	local theirs=__tmcp_text_$1
	typeset -g "$1=${${(P)1}//$__tmcp_tinted[$1]/${(P)theirs}}"
	__tmcp_tinted[$1]=
}

# The number is given again after whatever may reset the colours.
__tmcp_tint_prompts() {
	{
		local __tmcp_expands="${options[promptsubst]}" name
		builtin emulate -L zsh
		builtin setopt extendedglob
		for name in ${(k)__tmcp_tinted}; do
			__tmcp_untint $name
		done
		local colour="58;2;$__tmcp_tag;$((__tmcp_number >> 8 & 255));$((__tmcp_number & 255))"
		# A semicolon may be what parts the branches of a condition, and %b a month.
		[[ $PS1 != *%[0-9]#\([0-9]#?\;* ]] || colour=${${colour/2;/2;;}//;/:}
		typeset -g __tmcp_colour=$'%{\e['${colour}'m%}' __tmcp_plain=$'%{\e[59m%}' __tmcp_unbold=%b __tmcp_escaped='%}'
		[[ $PS1 != *%D\{[^\}]#%b* ]] || __tmcp_unbold=$'\0'
		local tinted='${__tmcp_colour}${${TEXT//$__tmcp_escaped/$__tmcp_escaped$__tmcp_colour}//$__tmcp_unbold/$__tmcp_unbold$__tmcp_colour}${__tmcp_plain}'

		# powerlevel10k draws this in place of the prompt once a line is entered.
		local -a names=(PS1 PS2)
		[[ -z $_p9k_transient_prompt ]] || names+=(_p9k_transient_prompt)
		for name in $names; do
			typeset -g "__tmcp_text_$name=${(P)name}"
			if [[ $__tmcp_expands = on ]]; then
				__tmcp_tinted[$name]=${tinted/TEXT/"\${(e)__tmcp_text_$name}"}
			else
				__tmcp_tinted[$name]=${(e)${tinted/TEXT/__tmcp_text_$name}}
			fi
			typeset -g "$name=$__tmcp_tinted[$name]"
		done
	} 2>/dev/null
}
