# This is what one typed line sources, or an rc file gets from shell-init. It loads
# __tmcp_code: the helper, and the recorder too if __tmcp_tag is set.
# It leaves the status, the options and the history as it found them.
__tmcp_load() {
	local __tmcp_options=$__tmcp_was __tmcp_aliases=-u __tmcp_entry= __tmcp_option
	builtin shopt -q expand_aliases && __tmcp_aliases=-s
	builtin shopt -u expand_aliases

	[[ ${BASH_SOURCE-} != "$__tmcp_dir/load" ]] || __tmcp_entry=$(HISTTIMEFORMAT= builtin history 1)
	if [[ $__tmcp_entry = *"$__tmcp_dir/load"* ]]; then
		builtin history -d "${__tmcp_entry%%[!0-9 ]*}"
	fi

	if ((BASH_VERSINFO > 3)) && builtin eval "$__tmcp_code" && __tmcp_install; then
		[[ ! ${__tmcp_tag-} ]] || __tmcp_record
		builtin echo "$__tmcp_image helper" >|"$__tmcp_dir/loaded"
	else
		builtin echo "$__tmcp_image stub" >|"$__tmcp_dir/loaded"
	fi

	builtin shopt $__tmcp_aliases expand_aliases
	unset -f __tmcp_load
	unset __tmcp_code __tmcp_image __tmcp_previous __tmcp_was
	for __tmcp_option in a v x; do
		[[ $__tmcp_options != *$__tmcp_option* ]] || set -$__tmcp_option
	done
	return "$1"
}
{ __tmcp_load "$__tmcp_previous"; } 2>/dev/null
