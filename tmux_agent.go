package main

import (
	"os"
	"strings"
)

// These are the tmux commands that only an agent's runner needs.

// ownPane returns the pane that this process was started in.
func (t *tmux) ownPane() (pane, error) {
	return only[pane](t, os.Getenv("TMUX_PANE"), "list-panes", "-a")
}

// paneTitle returns the title that a pane's program has set, or nothing if tmux does not say.
func (t *tmux) paneTitle(p pane) string {
	said, err := t.run(cmd{"display-message", "-p", "-t", p.ID, "#{pane_title}"})
	if err != nil {
		return ""
	}
	return strings.TrimSuffix(said[0], "\n")
}
