package main

// Where this process runs, as seen from the tmux that it talks to.

import (
	"errors"
	"slices"
	"strconv"
)

type ourPlace int

const (
	outsideTmux ourPlace = iota
	inPane
	inPopup // or under a key binding's run-shell: the server started us, but in no pane
)

// ourPlace goes by ancestry, since $TMUX may be missing or name another server.
func (t *tmux) ourPlace() (ourPlace, error) {
	pid, err := t.expand("", "#{pid}")
	if errors.Is(err, errNoServer) {
		return outsideTmux, nil
	}
	if err != nil {
		return outsideTmux, err
	}
	if server, _ := strconv.Atoi(pid); !slices.Contains(t.ancestors(), server) {
		return outsideTmux, nil
	}
	all, err := list[pane](t, "list-panes", "-a") // the scope does not change where we are
	if slices.ContainsFunc(all, t.isSelf) {
		return inPane, err
	}
	return inPopup, err
}
