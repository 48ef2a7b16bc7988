# The helper lets zsh's own line editor take a command, so that it runs exactly
# as if it were typed. It needs command.zsh, and __tmcp_dir: the private
# directory through which this shell is given requests. Between our commands it
# is one key binding, and has no hook.
#
# tmux-mcp writes the file "request" there and sends one key. Whoever first
# creates the file "answer" decides the request: the shell, or a caller that gives up.

__tmcp_install() {
	builtin zmodload zsh/parameter zsh/sched || return
	builtin zle -N __tmcp_take || return
	local keymap
	for keymap in emacs viins vicmd main; do
		builtin bindkey -M $keymap '\e[w' __tmcp_take
	done
	# A stray Escape or Ctrl-X may be waiting for the rest of its key.
	builtin bindkey -M emacs '\e\e[w' __tmcp_take '^X\e[w' __tmcp_take
}

# __tmcp_take is the key's widget.
__tmcp_take() {
	{
		builtin unsetopt localoptions localtraps
		if __tmcp_claim; then
			__tmcp_hook_command # first, so that an interrupt leaves nothing that is not undone
			__tmcp_begin
			__tmcp_read_as_script
			__tmcp_fill_line
			builtin zle accept-line
		fi
	} 2>/dev/null
}

# __tmcp_claim writes the answer, unless there is no request or the caller has
# given up. It succeeds if it has taken the request, and read it.
__tmcp_claim() {
	builtin emulate -L zsh
	builtin setopt noclobber noaliases
	local answer=taken
	if [[ $CONTEXT != (start|cont) ]]; then
		answer=reading
	elif [[ $CONTEXT = cont || -n $BUFFER ]]; then
		answer=typed
	fi
	[[ -e $__tmcp_dir/request ]] || return
	builtin print $answer >$__tmcp_dir/answer || return
	[[ $answer = taken ]] && builtin . $__tmcp_dir/request
}

# The start mark comes after the person's preexec hooks, and the end mark before
# their precmd hooks, so that what those print is not taken for output.
__tmcp_hook_command() {
	builtin emulate -L zsh
	typeset -ga preexec_functions precmd_functions zshaddhistory_functions
	typeset -g __tmcp_undo=__tmcp_unhook_command __tmcp_started= __tmcp_eol=
	preexec_functions+=(__tmcp_preexec)
	precmd_functions=(__tmcp_precmd $precmd_functions)
	builtin sched +0 '__tmcp_precmd_late && :' # in case the command clears the list of hooks
}

__tmcp_unhook_command() {
	builtin emulate -L zsh
	preexec_functions=(${preexec_functions:#__tmcp_preexec})
	precmd_functions=(${precmd_functions:#__tmcp_precmd})
	zshaddhistory_functions=(${zshaddhistory_functions:#__tmcp_filter_history})
	local -i event=${zsh_scheduled_events[(i)*__tmcp_precmd_late*]}
	(( event > $#zsh_scheduled_events )) || builtin sched -$event
	if [[ -n $__tmcp_eol && ${PROMPT_EOL_MARK-} = "$__tmcp_eol"* ]]; then
		PROMPT_EOL_MARK=${PROMPT_EOL_MARK#"$__tmcp_eol"}
		[[ $PROMPT_EOL_MARK != '%B%S%#%s%b' ]] || unset PROMPT_EOL_MARK
	fi
	unset __tmcp_started __tmcp_eol
}

# To the caller, ! is text, # begins a comment, and nothing asks about spelling.
__tmcp_read_as_script() {
	builtin unsetopt localoptions
	typeset -g __tmcp_undo_reading=:
	local __tmcp_option
	for __tmcp_option in correct correctall nointeractivecomments; do
		if [[ -o $__tmcp_option ]]; then
			builtin unsetopt $__tmcp_option
			__tmcp_undo_reading+="; builtin setopt $__tmcp_option"
		fi
	done
	typeset -g __tmcp_histchars="$histchars"
	histchars=$'\1\2#'
	__tmcp_undo_reading+='; histchars=$__tmcp_histchars; unset __tmcp_histchars __tmcp_undo_reading'
	__tmcp_undo+='; builtin eval "${__tmcp_undo_reading-}"'
}

# A line that zsh cannot parse would wait for more, so that goes through eval. So
# does one that the locale cannot hold.
__tmcp_fill_line() {
	BUFFER="$__tmcp_line"
	if [[ -n $__tmcp_check ]] && ! __tmcp_parses; then
		BUFFER="$__tmcp_safe_line"
	elif [[ $BUFFER != "$__tmcp_line" ]]; then
		BUFFER='eval "$__tmcp_command"'
	fi
	CURSOR=${#BUFFER}
	[[ $BUFFER = "$__tmcp_command" ]] || zshaddhistory_functions+=(__tmcp_filter_history)
}

# A filter that would keep the command out of the history may not know the line that wraps it.
__tmcp_filter_history() {
	builtin emulate -L zsh
	builtin setopt extendedglob
	local filter hides=
	[[ -z $HISTORY_IGNORE || $__tmcp_command != ${~HISTORY_IGNORE} ]] || hides=hidden
	for filter in zshaddhistory ${zshaddhistory_functions:#__tmcp_filter_history}; do
		(( ! $+functions[$filter] )) || $filter $__tmcp_command$'\n' || hides=hidden
	done
	[[ -z $__tmcp_tag || -z $hides ]] || __tmcp_filtered=$hides # for the recorder
	! [[ -n $hides ]]
}

__tmcp_parses() {
	builtin eval 'functions[__tmcp_trial]="$__tmcp_line"'
	builtin unfunction __tmcp_trial
}

__tmcp_preexec() {
	{
		builtin unsetopt localoptions
		builtin eval "${__tmcp_undo_reading-}"
		# zsh shows its % and a row of spaces before any hook, so the end mark goes in front of those.
		__tmcp_eol="%{$__tmcp_mark_open%}%{${__tmcp_id}E%?$__tmcp_mark_shut%}"
		typeset -g PROMPT_EOL_MARK="$__tmcp_eol${PROMPT_EOL_MARK-%B%S%#%s%b}"
		__tmcp_started=yes
		__tmcp_mark S
	} 2>/dev/null
}

__tmcp_precmd() {
	{
		local __tmcp_status=$?
		builtin unsetopt localoptions localtraps
		if [[ -z ${__tmcp_undo-} ]]; then
			return 0
		elif [[ -z $__tmcp_started ]]; then
			__tmcp_mark S-abandoned
			__tmcp_finish $__tmcp_status
		elif [[ ! -o promptsp || ! -o promptcr ]]; then
			__tmcp_finish $__tmcp_status
		elif [[ ${PROMPT_EOL_MARK-} != "$__tmcp_eol"* ]]; then
			__tmcp_finish $__tmcp_status/late
		else
			__tmcp_finish
		fi
	} 2>/dev/null
}

# Unlike a hook, a scheduled command leaves its own status behind.
__tmcp_precmd_late() {
	{
		local __tmcp_status=$?
		builtin unsetopt localoptions localtraps
		() { return $__tmcp_status; } && :
		__tmcp_precmd
		return $__tmcp_status
	} 2>/dev/null
}
