# An isolated tmux that outlasts each client.
#   docker compose -f contrib/compose.yaml up -d
# The MCP client's command:
#   docker exec -i tmux-mcp tmux-mcp
# To watch:
#   docker exec -it tmux-mcp tmux-mcp tui
services:
  tmux:
    build:
      context: ..
      dockerfile: contrib/Dockerfile
    container_name: tmux-mcp
    init: true # reaps what panes leave behind
    entrypoint: ["sleep", "infinity"]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    volumes:
      - home:/home/dev

volumes:
  home:
