# This is what one typed line sources, or an rc file gets from shell-init. It loads
# __tmcp_code: the helper, and the recorder too if __tmcp_tag is set.
# It leaves the status and the options as it found them.
function __tmcp_load {
	builtin emulate -L zsh
	builtin setopt noaliases
	if builtin eval "$__tmcp_code" && __tmcp_install; then
		[[ -z ${__tmcp_tag-} ]] || __tmcp_record
		builtin print "$__tmcp_image helper" >|"$__tmcp_dir/loaded"
	else
		builtin print "$__tmcp_image stub" >|"$__tmcp_dir/loaded"
	fi
	unset -f __tmcp_load
	unset __tmcp_code __tmcp_image __tmcp_previous
	return $1
}
{ __tmcp_load "$__tmcp_previous"; } 2>/dev/null
