package main

// Whether a silent program is waiting for someone to type. Linux can see a
// blocked reader. Without that, the answer comes from the terminal's mode, the
// programs in its foreground and the last line.

import (
	"log"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// inputDelay is how long a program must be silent before it can be waiting for input.
const inputDelay = 500 * time.Millisecond

var (
	yesNo       = lazyRegexp(`(?i)\by(es)?/no?\b`)
	question    = lazyRegexp(`(?i)\by(es)?/n(o)?\b|[:?>$#\]] *$`)
	asksForKey  = lazyRegexp(`(?i)\b(press|hit|type)\b.*\b(enter|return|key)\b`)
	progressBar = lazyRegexp(`\d ?%|[#=█]{3}|\[[#=>. -]+\]|\[ *\d+ ?/ ?\d+\] *$`)
)

// A ttyProcess is one of the processes on a terminal.
type ttyProcess struct {
	pid, parent int
	foreground  bool
	asleep      bool
	args        []string
}

// inputSigns is one look at a terminal whose program has fallen silent.
type inputSigns struct {
	mode          ttyMode
	reader, known bool         // as hasReader gives them
	processes     []ttyProcess // only where a reader cannot be seen
	last          string       // the unfinished last line
}

// awaitsInput reports whether a program that fell silent after the unfinished
// line last is waiting for someone to type.
func (t tty) awaitsInput(last string) bool {
	mode, err := t.mode()
	if err != nil {
		return false
	}
	signs := inputSigns{mode: mode, last: last}
	signs.reader, signs.known = t.hasReader()
	if !signs.known && mode.cooked {
		signs.processes = t.processes()
	}
	waits, reason := signs.awaitsInput()
	log.Printf("waiting for input: %v, as %s", waits, reason)
	return waits
}

func (s inputSigns) awaitsInput() (waits bool, reason string) {
	switch {
	case s.mode.relayed:
		return readsAsQuestion(s.last), "the last line says, since the terminal that would tell is at the far end"
	case s.reader:
		return true, "a process is blocked reading the terminal"
	case s.mode.cooked && !s.mode.echo:
		return true, "echo is off, as for a password"
	case !s.mode.cooked:
		return s.last != "", "the last line says, since the program takes single keys"
	case s.known: // it may still be waiting in select(2), which is not seen
		return yesNo().MatchString(s.last) || strings.HasSuffix(s.last, "? "), "the last line says, since nothing is blocked reading"
	}
	leaves := foregroundLeaves(s.processes)
	switch {
	case len(leaves) > 0 && !slices.ContainsFunc(leaves, ttyProcess.mayRead):
		return false, "the foreground is running or only sleeps"
	case mustBeReading(leaves):
		return true, "the foreground has nothing else to wait for"
	}
	return readsAsQuestion(s.last), "the last line says, since a reader cannot be seen"
}

func readsAsQuestion(line string) bool {
	if yesNo().MatchString(line) || asksForKey().MatchString(line) {
		return true
	}
	return question().MatchString(line) && !progressBar().MatchString(line)
}

// foregroundLeaves returns the foreground processes that have no child to wait for.
func foregroundLeaves(all []ttyProcess) (leaves []ttyProcess) {
	for _, p := range all {
		hasChild := slices.ContainsFunc(all, func(child ttyProcess) bool { return child.parent == p.pid })
		if p.foreground && !hasChild {
			leaves = append(leaves, p)
		}
	}
	return leaves
}

func (p ttyProcess) program() string {
	if len(p.args) == 0 {
		return ""
	}
	return strings.TrimPrefix(filepath.Base(p.args[0]), "-") // a login shell's name has a dash
}

func (p ttyProcess) mayRead() bool { return p.asleep && p.program() != "sleep" }

// mustBeReading is true if the foreground is one sleeping process that has nothing
// else to wait for: a shell with no child, or a filter that was given no file. A
// shell looks like that for a moment as it starts a program, so this holds only after a silence.
func mustBeReading(leaves []ttyProcess) bool {
	if len(leaves) != 1 || !leaves[0].asleep {
		return false
	}
	switch p := leaves[0]; p.program() {
	case "sh", "bash", "zsh", "dash", "ash", "fish":
		return true
	case "cat", "head", "tail", "sort", "wc":
		return len(p.args) == 1
	}
	return false
}
