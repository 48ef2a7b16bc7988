package main

// Paths: those that callers give, the directory that we began in, and our own binary.

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// startDir is the working directory that this process began in, with symbolic
// links resolved. It is read at once, since a server can outlive its directory.
var startDir = workingDir()

func workingDir() string {
	dir, err := syscall.Getwd()
	if err == nil {
		return dir
	}
	// It has been deleted, but the shell that started us remembers where it was.
	if dir = os.Getenv("PWD"); filepath.IsAbs(dir) {
		return resolveExisting(dir)
	}
	return ""
}

// resolveExisting resolves the symbolic links in as much of an absolute path as exists.
func resolveExisting(path string) string {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil && path != "/" {
		return filepath.Join(resolveExisting(filepath.Dir(path)), filepath.Base(path))
	}
	return resolved
}

var errNoWorkingDir = errors.New("the directory that tmux-mcp was started in has been deleted")

// absPath resolves ~ and a relative path.
func absPath(path string) (string, error) {
	if path == "~" || strings.HasPrefix(path, "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		path = home + path[1:]
	}
	if abs, err := filepath.Abs(path); err == nil {
		return abs, nil
	}
	if _, err := os.Stat(startDir); err == nil { // it has been made again, as by git checkout
		return filepath.Join(startDir, path), nil
	}
	return "", fmt.Errorf("%w; give an absolute path", errNoWorkingDir)
}

// directory checks a directory argument, because tmux would quietly use another.
func directory(path string) (string, error) {
	dir, err := absPath(path)
	if errors.Is(err, errNoWorkingDir) {
		return "", fmt.Errorf("%w; give directory, as an absolute path", errNoWorkingDir)
	}
	if err != nil {
		return "", err
	}
	const searchable = 1 // X_OK
	if err := syscall.Access(dir+"/.", searchable); err != nil {
		return "", fmt.Errorf("cannot use the directory %s: %w; give one that exists", clipTo(dir, 200), err)
	}
	return dir, nil
}

// executable returns this binary's path, and whether it outlasts this process,
// which one made by go run does not.
func executable() (path string, lasts bool, err error) {
	path, err = os.Executable()
	madeByGoRun := strings.Contains(path, "/go-build") || goCacheEntry().MatchString(path)
	return path, !madeByGoRun, err
}

var goCacheEntry = lazyRegexp(`/[0-9a-f]{64}-d/`)
