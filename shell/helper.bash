# The helper lets bash's own line editor take a command, so that it runs exactly
# as if it were typed. It needs bash 4.4, command.bash, and __tmcp_dir: the
# private directory through which this shell is given requests.
#
# tmux-mcp writes the file "request" there and sends one key. Whoever first
# creates the file "answer" decides the request: the shell, or a caller that gives up.

# The key also works in the shell's `read -e` and at a continuation prompt, so
# __tmcp_at tracks which is showing: 0 the main prompt, 1 a command, 2 more of
# one. It is set by expansions that come to nothing, and by a loop over nothing,
# which run no command, and so change no status and fire no trap.
__tmcp_on_prompt='for _ in ${__tmcp_nothing[__tmcp_at[0]=0]-}; do :; done'
__tmcp_on_more='${__tmcp_nothing[__tmcp_at[0]=2]-}'
# This one also shows the start mark of a command of ours, once.
__tmcp_on_command='${__tmcp_nothing[__tmcp_at[0]=1]-}${__tmcp_start[__tmcp_starts[0]++]-}'

__tmcp_at=(1)

# __tmcp_install fails in a shell that the helper cannot serve.
__tmcp_install() {
	((BASH_VERSINFO * 100 + BASH_VERSINFO[1] >= 404)) || return 1
	builtin shopt -q promptvars || return 1
	local __tmcp_name
	for __tmcp_name in PROMPT_COMMAND PS0 PS2; do # which fails if one is read-only
		builtin printf -v $__tmcp_name %s "${!__tmcp_name-}" || return 1
	done

	if [[ ${PROMPT_COMMAND[*]-} != *"$__tmcp_on_prompt"* ]]; then
		if ((BASH_VERSINFO * 100 + BASH_VERSINFO[1] >= 501)); then
			local __tmcp_index=7777 # out of the way of assignments to the first
			while [[ ${PROMPT_COMMAND[__tmcp_index]+set} ]]; do ((__tmcp_index++)); done
			PROMPT_COMMAND[__tmcp_index]=$__tmcp_on_prompt
		else
			PROMPT_COMMAND=${PROMPT_COMMAND:+$PROMPT_COMMAND$'\n'}$__tmcp_on_prompt
		fi
	fi
	[[ ${PS0-} = *"$__tmcp_on_command"* ]] || PS0+=$__tmcp_on_command
	[[ ${PS2-} = *"$__tmcp_on_more"* ]] || PS2+=$__tmcp_on_more
	export -n PS0 PS2 # another kind of shell could not read them

	# A function cannot accept the line, so the key stands for two: one calls the
	# function, which binds the other to accept-line or to nothing. At a continuation
	# prompt bash parses the call in the middle of the person's command, where
	# braces and $( ) would upset it.
	local __tmcp_keymap
	for __tmcp_keymap in emacs vi-insert vi-command; do
		builtin bind -m $__tmcp_keymap '"\e[w": "\e[9778~\e[9779~"'
		builtin bind -m $__tmcp_keymap -x '"\e[9778~": __tmcp_take "$_" 2>/dev/null && __tmcp_guard "`trap -p ERR EXIT`" "$_" 2>/dev/null'
	done
	# A stray Escape or Ctrl-X may be waiting for the rest of its key.
	builtin bind -m emacs '"\e\e[w": "\e[w"'
	builtin bind -m emacs '"\C-x\e[w": "\e[w"'
}

# __tmcp_take answers the key. It succeeds if it took a command that needs the
# guard. $1 is there only to keep $_.
__tmcp_take() {
	local __tmcp_status=$? __tmcp_options=$- __tmcp_answer __tmcp_asked=
	set +a # our variables are not for export
	# A request that comes later, as soon as the end below is reported, has a key of its own.
	[[ ! -e $__tmcp_dir/request ]] || __tmcp_asked=yes
	__tmcp_restore_row
	__tmcp_judge_line
	# A command of ours that removed the hook has still to be reported.
	if [[ ${__tmcp_undo-} && ( $__tmcp_answer = taken || $__tmcp_answer = lost ) ]]; then
		__tmcp_finish "$__tmcp_status/late" && :
		__tmcp_options=${__tmcp_options//[^a]/}$-
	fi
	if __tmcp_claim && [[ $__tmcp_answer = taken ]] && builtin . "$__tmcp_dir/request"; then
		__tmcp_start=("$__tmcp_mark_open${__tmcp_id}S$__tmcp_mark_shut") __tmcp_starts=(0)
		__tmcp_begin "$__tmcp_options"
		__tmcp_fill_line
		builtin bind '"\e[9779~": accept-line'
	else
		__tmcp_answer=
		builtin bind '"\e[9779~": ""'
	fi
	[[ $__tmcp_options != *a* ]] || set -a
	[[ $__tmcp_answer ]] && __tmcp_needs_guard
}

# __tmcp_judge_line sets __tmcp_answer.
__tmcp_judge_line() {
	if [[ ${PROMPT_COMMAND[*]-} != *"$__tmcp_on_prompt"* || ${PS0-} != *"$__tmcp_on_command"* || ${PS2-} != *"$__tmcp_on_more"* ]]; then
		__tmcp_answer=lost
	elif ((__tmcp_at == 1)); then
		__tmcp_answer=reading
	elif ((__tmcp_at == 2)) || [[ $READLINE_LINE ]]; then
		__tmcp_answer=typed
	else
		__tmcp_answer=taken
	fi
}

# __tmcp_claim writes the answer, unless there is no request or the caller has given up.
__tmcp_claim() {
	local -
	set -C
	[[ $__tmcp_asked ]] && builtin echo "$__tmcp_answer" >"$__tmcp_dir/answer"
}

# A line that bash cannot parse would wait for more, so that goes through eval.
__tmcp_fill_line() {
	READLINE_LINE=$__tmcp_line
	if [[ $__tmcp_check ]]; then
		local __tmcp_globs=+O
		builtin shopt -q extglob && __tmcp_globs=-O
		[[ ! $(BASH_ENV= LC_ALL=C "$BASH" $__tmcp_globs extglob -n 2>&1 <<<"$__tmcp_line") ]] || READLINE_LINE=$__tmcp_safe_line
	fi
	READLINE_POINT=${#READLINE_LINE}
	[[ $READLINE_LINE != "$__tmcp_command" ]] || return 0
	__tmcp_wrapped=yes __tmcp_undo+='; unset __tmcp_wrapped'
	[[ ! ${HISTIGNORE-} ]] || __tmcp_filter_history
}

# A pattern that would keep the command out of the history may not match the line that wraps it.
__tmcp_filter_history() {
	local __tmcp_patterns=$HISTIGNORE: __tmcp_part __tmcp_restore __tmcp_parts
	builtin mapfile -t __tmcp_parts <<<"$__tmcp_command"
	while [[ $__tmcp_patterns ]]; do
		for __tmcp_part in "${__tmcp_parts[@]}"; do
			if [[ $__tmcp_part && $__tmcp_part = ${__tmcp_patterns%%:*} ]]; then
				builtin printf -v __tmcp_restore %q "$HISTIGNORE"
				__tmcp_undo+="; [[ \$HISTIGNORE != '*' ]] || HISTIGNORE=$__tmcp_restore"
				HISTIGNORE='*'
				return 0
			fi
		done
		__tmcp_patterns=${__tmcp_patterns#*:}
	done
}

# bash erases the caret's row before it calls a key's function, and then draws
# only the prompt. Output with no final newline shares that row, so it is
# printed again, from the row as tmux-mcp saw it.
__tmcp_restore_row() {
	local -a __tmcp_row
	builtin mapfile -t __tmcp_row <"$__tmcp_dir/row" || return 0
	[[ ${__tmcp_row-} && $__tmcp_row != "${__tmcp_plain_row-}" ]] || return 0 # spares a slow prompt
	local __tmcp_prompt=${PS1@P}
	__tmcp_prompt=${__tmcp_prompt##*$'\n'}
	while [[ $__tmcp_prompt = *$'\1'*$'\2'* ]]; do # drop what takes no room
		__tmcp_prompt=${__tmcp_prompt%%$'\1'*}${__tmcp_prompt#*$'\2'}
	done
	if [[ $__tmcp_prompt && $__tmcp_row = ?*"$__tmcp_prompt$READLINE_LINE" ]]; then
		builtin printf %s "${__tmcp_row%"$__tmcp_prompt$READLINE_LINE"}" >&0
	else
		__tmcp_plain_row=$__tmcp_row
	fi
}
