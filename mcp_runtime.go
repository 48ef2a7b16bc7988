package main

// This file fits Go's runtime to an MCP server, which lives long, has a small heap,
// and spends most of each call waiting for tmux. BenchmarkPeers measures the effect.

import (
	"os"
	"runtime"
	"runtime/debug"
	"syscall"
)

// tuneRuntime prepares the process to serve, and returns its input.
func tuneRuntime() *os.File {
	debug.SetGCPercent(30) // the usual 4 MB of room for garbage would be most of our memory
	if !canUnblock(os.Stdin) || syscall.SetNonblock(syscall.Stdin, true) != nil {
		return os.Stdin
	}
	// With no read to block it, one thread does a whole call. Waking a second one
	// at every step would add a sixth to a list or a capture.
	runtime.GOMAXPROCS(1)
	return os.NewFile(uintptr(syscall.Stdin), "stdin")
}

// canUnblock reports whether in is a pipe or a socket that we do not also write to.
func canUnblock(in *os.File) bool {
	info, err := in.Stat()
	if err != nil || info.Mode()&(os.ModeNamedPipe|os.ModeSocket) == 0 {
		return false
	}
	for _, out := range []*os.File{os.Stdout, os.Stderr} {
		if other, err := out.Stat(); err != nil || os.SameFile(info, other) {
			return false
		}
	}
	return true
}
