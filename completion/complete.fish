# Completion for tmux-mcp in fish. In config.fish: tmux-mcp completion fish | source
#
# `tmux-mcp complete-line LINE` prints what kind of word ends LINE, then that
# word, then a line for each candidate: its text, a tab and a description.
function __tmux_mcp_complete
    set -l line (commandline --current-process --cut-at-cursor | string collect)
    set -l reply (command tmux-mcp complete-line "$line" 2>/dev/null)
    switch "$reply[1]"
        case files
            __fish_complete_path (commandline --current-token)
        case directories
            __fish_complete_directories (commandline --current-token)
        case words
            string join -- \n $reply[3..]
    end
end
complete --command tmux-mcp --erase
complete --command tmux-mcp --no-files --arguments '(__tmux_mcp_complete)'
