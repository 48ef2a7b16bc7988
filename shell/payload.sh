# The stub has read this, joined into one line, and runs it in a subshell. It
# decodes the script that follows on the terminal, for the person's shell to
# eval. The stub has put any keys that someone typed before this line in _k.
#
# The script is in braces that only the last step closes. Keys typed into the
# payload change its length, and then it cannot run.
_count=0
while IFS= read -r _line && [ "$_line" != '#.' ]; do
	[ "$_k" ] || printf %b "${_line#?+}"
	_count=$((_count + ${#_line}))
	printf '\033]_' >&0 # tmux stops hiding the echo after 5 s in one sequence
done
if [ "$_k:$_count" = ":$_length" ]; then
	printf '\n%s\n' "$_closer"
else
	printf "$_refusal" "$_k" >&0
fi
