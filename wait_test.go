package main

import (
	"os"
	"path/filepath"
	"testing"
)

// A program can answer keys before the watch on its terminal begins, and that write brings no event.
func TestAWatchBeginsWithQuickLooks(t *testing.T) {
	path := filepath.Join(t.TempDir(), "watched")
	equal(t, "failure to write", os.WriteFile(path, nil, 0o600), nil)
	w := newWatcher(path)
	defer w.close()
	w.noteChange()
	equal(t, "failure to pause", w.pause(t.Context(), 0), nil)
	equal(t, "looks counted", w.step, 1)
}
