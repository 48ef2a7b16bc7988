#compdef tmux-mcp
# Completion for tmux-mcp in zsh. In ~/.zshrc: eval "$(tmux-mcp completion zsh)"
# Or save it as _tmux-mcp in a directory of $fpath.
#
# `tmux-mcp complete-line LINE` prints what kind of word ends LINE, then that
# word, then a line for each candidate: its text, a tab and a description.
_tmux-mcp() {
	local -a reply candidates
	local entry
	reply=("${(@f)$(command tmux-mcp complete-line "${(j: :)words[1,CURRENT-1]} $QIPREFIX$PREFIX" 2>/dev/null)}")
	case $reply[1] in
	files) _files ;;
	directories) _files -/ ;;
	*)
		for entry in "${(@)reply[3,-1]}"; do
			entry=${${entry//\\/\\\\}//:/\\:} # _describe reads the text up to a colon
			candidates+=("${${entry%$'\t'}/$'\t'/:}")
		done
		_describe tmux-mcp candidates
		;;
	esac
}
if [[ $funcstack[1] == _tmux-mcp ]]; then
	_tmux-mcp "$@" # this file was loaded from $fpath
else
	(($+functions[compdef])) || { autoload -Uz compinit && compinit -i; }
	compdef _tmux-mcp tmux-mcp
fi
