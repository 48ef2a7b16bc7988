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
}
function __tmcp_loaded {
	unset -f __tmcp_load __tmcp_loaded
	unset __tmcp_code __tmcp_image __tmcp_previous __tmcp_was
	return $1
}
{
	__tmcp_load
	# A function could not turn tracing back on.
	[[ $__tmcp_was != *a* ]] || set -a
	[[ $__tmcp_was != *v* ]] || set -v
	[[ $__tmcp_was != *x* ]] || set -x
	__tmcp_loaded "$__tmcp_previous"
} 2>/dev/null
