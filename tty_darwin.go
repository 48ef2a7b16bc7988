package main

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	ioctlGetTermios = syscall.TIOCGETA
	ioctlSetTermios = syscall.TIOCSETA
	maxCookedLine   = 1023
)

// hasReader reports whether a process is blocked reading the terminal, and
// whether this system can tell.
func (tty) hasReader() (blocked, known bool) { return false, false }

// age returns how long ago the terminal was made.
func (t tty) age() time.Duration {
	var s syscall.Stat_t
	syscall.Fstat(int(t), &s)
	return time.Since(time.Unix(s.Ctimespec.Unix()))
}

// ps takes an -o for each column, since all that follows an = is that column's header.
func ps(pid int, columns ...string) (string, error) {
	out, err := exec.Command("/bin/ps", append([]string{"-ww", "-p", strconv.Itoa(pid)}, columns...)...).Output()
	return string(out), err
}

func processInfo(pid int) (p process, err error) {
	out, err := ps(pid, "-o", "ppid=", "-o", "tpgid=")
	if err == nil {
		_, err = fmt.Sscan(out, &p.parent, &p.foreground)
	}
	return p, err
}

func processArgs(pid int) []string {
	out, _ := ps(pid, "-o", "args=")
	return strings.Fields(out)
}

func children(pid int) []string {
	pids, _ := exec.Command("/usr/bin/pgrep", "-P", strconv.Itoa(pid)).Output()
	return strings.Fields(string(pids))
}
