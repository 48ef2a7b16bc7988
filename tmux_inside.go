package main

// Whether this process runs inside the tmux that it talks to.

import (
	"errors"
	"slices"
	"strconv"
)

// runsUs reports whether the tmux server is one of our ancestors. It is in a
// pane, and also in a popup or a key binding's run-shell, which have no pane.
func (t *tmux) runsUs() (bool, error) {
	out, err := t.expand("", "#{pid}")
	if errors.Is(err, errNoServer) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	server, err := strconv.Atoi(out)
	return slices.Contains(t.ancestors(), server), err
}
