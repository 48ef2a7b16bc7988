# Completion for tmux-mcp in bash. In ~/.bashrc: eval "$(tmux-mcp completion bash)"
#
# `tmux-mcp complete-line LINE` prints what kind of word ends LINE, then that
# word, then a line for each candidate: its text, a tab and a description.
_tmux_mcp() {
	local line=${COMP_LINE:0:COMP_POINT} kind word candidate
	COMPREPLY=()
	{
		IFS= read -r kind
		IFS= read -r word
		# Readline replaces only $2, which is what follows the word's last : or =.
		local kept=${word%"${2//\\/}"}
		while IFS=$'\t' read -r candidate _; do
			candidate=${candidate#"$kept"}
			case ${line%"$2"} in
			*[\'\"]) ;; # readline closes an open quote by itself
			*) printf -v candidate %q "$candidate" ;;
			esac
			COMPREPLY+=("$candidate")
		done
	} <<<"$(command tmux-mcp complete-line "$line" 2>/dev/null)"
	case $kind in # bash 3.2 has no compopt, and so completes no paths
	files) compopt -o default 2>/dev/null ;;
	directories) compopt -o dirnames 2>/dev/null ;;
	esac
	return 0
}
complete -F _tmux_mcp tmux-mcp
