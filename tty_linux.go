package main

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"
)

const (
	ioctlGetTermios = syscall.TCGETS
	ioctlSetTermios = syscall.TCSETS
	ioctlUnread     = syscall.TIOCINQ
	maxCookedLine   = 4095
)

// hasReader reports whether a process is blocked reading the terminal, and
// whether this system can tell. Such a process holds a lock that every read needs.
func (t tty) hasReader() (blocked, known bool) {
	_, err := syscall.Read(int(t), nil)
	return err == syscall.EAGAIN, true
}

// age returns how long ago the terminal was made for the process pid.
func (t tty) age(pid int) time.Duration {
	var s syscall.Stat_t
	syscall.Fstat(int(t), &s)
	return time.Since(time.Unix(s.Ctim.Unix()))
}

func processInfo(pid int) (p process, err error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return p, err
	}
	var skip string // the state, group, session and terminal
	_, err = fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &skip, &p.parent, &skip, &skip, &skip, &p.foreground)
	return p, err
}

func processArgs(pid int) []string {
	args, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return strings.FieldsFunc(string(args), func(r rune) bool { return r == 0 })
}

func children(pid int) []string {
	pids, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", pid))
	return strings.Fields(string(pids))
}
