module tmux-mcp

go 1.24
