package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// absPath resolves ~ and a relative path.
func absPath(path string) (string, error) {
	if path == "~" || strings.HasPrefix(path, "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		path = home + path[1:]
	}
	return filepath.Abs(path)
}

// directory checks a directory argument, because tmux would quietly use another.
func directory(path string) (string, error) {
	dir, err := absPath(path)
	if err != nil {
		return "", err
	}
	const searchable = 1 // X_OK
	if err := syscall.Access(dir+"/.", searchable); err != nil {
		return "", fmt.Errorf("cannot use the directory %s: %w; give one that exists", clipTo(dir, 200), err)
	}
	return dir, nil
}

// projectDir returns the root of the git repository that we are in, or else the working directory.
func projectDir() (string, error) {
	here, err := os.Getwd()
	if err == nil {
		here, err = filepath.EvalSymlinks(here)
	}
	for dir := here; err == nil && dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
			return dir, nil
		}
	}
	return here, err
}

// executable returns this binary's path, and whether it outlasts this process,
// which one made by go run does not.
func executable() (path string, lasts bool, err error) {
	path, err = os.Executable()
	return path, !strings.Contains(path, "/go-build") && !goCacheEntry().MatchString(path), err
}

var goCacheEntry = lazyRegexp(`/[0-9a-f]{64}-d/`)
