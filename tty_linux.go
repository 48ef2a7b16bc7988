package main

// Terminals and processes on Linux, from ioctl(2) and /proc.

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	ioctlGetTermios = syscall.TCGETS
	ioctlSetTermios = syscall.TCSETS
	ioctlUnread     = syscall.TIOCINQ
)

// hasReader reports whether a process is blocked reading the terminal, and
// whether this system can tell. Such a process holds a lock that every read needs.
func (t tty) hasReader() (blocked, known bool) {
	if macLimits {
		return false, false
	}
	_, err := syscall.Read(int(t), nil)
	return err == syscall.EAGAIN, true
}

// age returns how long ago the terminal was made for the process pid.
func (t tty) age(pid int) time.Duration {
	var s syscall.Stat_t
	syscall.Fstat(int(t), &s)
	return time.Since(time.Unix(s.Ctim.Unix()))
}

// A procStat is the start of /proc/PID/stat.
type procStat struct {
	state                                        string
	parent, group, session, terminal, foreground int
}

// readProc reads a file about a process. Listing panes reads two for each, and
// os.ReadFile would make more than twice as many system calls.
func readProc(pid int, file string) ([]byte, error) {
	fd, err := syscall.Open("/proc/"+strconv.Itoa(pid)+"/"+file, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer syscall.Close(fd)
	for size := 512; ; size *= 8 {
		text := make([]byte, size)
		n, err := syscall.Pread(fd, text, 0)
		if n < size {
			return text[:max(n, 0)], err
		}
	}
}

func readProcStat(pid int) (s procStat, err error) {
	text, err := readProc(pid, "stat")
	if err != nil {
		return s, err
	}
	afterName := string(text[bytes.LastIndexByte(text, ')')+1:])
	_, err = fmt.Sscan(afterName, &s.state, &s.parent, &s.group, &s.session, &s.terminal, &s.foreground)
	return s, err
}

func processInfo(pid int) (process, error) {
	s, err := readProcStat(pid)
	return process{parent: s.parent, foreground: s.foreground}, err
}

// processes lists those whose terminal this is. It reads all of /proc, which
// only the build tag maclike has need of.
func (t tty) processes() (found []ttyProcess) {
	var device syscall.Stat_t
	syscall.Fstat(int(t), &device)
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		s, err := readProcStat(pid)
		if err == nil && uint64(s.terminal) == uint64(device.Rdev) && s.state != "Z" {
			found = append(found, ttyProcess{pid: pid, parent: s.parent, foreground: s.group == s.foreground, asleep: s.state == "S", args: processArgs(pid)})
		}
	}
	return found
}

func processArgs(pid int) []string { return procList(pid, "cmdline") }

// processEnv returns the environment that a process was started with.
func processEnv(pid int) []string { return procList(pid, "environ") }

func procList(pid int, file string) []string {
	list, _ := readProc(pid, file)
	return strings.FieldsFunc(string(list), func(r rune) bool { return r == 0 })
}

func children(pid int) []string {
	pids, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", pid))
	return strings.Fields(string(pids))
}

// processImage returns a word that changes when the process runs exec, and that
// no later process with its ID has. It is "" if the process is another user's,
// or sees other files than we do.
func processImage(pid int) string {
	proc := "/proc/" + strconv.Itoa(pid)
	var owner, theirRoot, ourRoot syscall.Stat_t
	if syscall.Stat(proc, &owner) != nil || int(owner.Uid) != os.Getuid() {
		return ""
	}
	if syscall.Stat(proc+"/root", &theirRoot) != nil || syscall.Stat("/", &ourRoot) != nil {
		return ""
	}
	if theirRoot.Dev != ourRoot.Dev || theirRoot.Ino != ourRoot.Ino {
		return ""
	}
	stat, _ := os.ReadFile(proc + "/stat")
	// proc(5) numbers the fields from 1, and the third follows the name.
	const startTime, startStack, endOfEnvironment = 22 - 3, 28 - 3, 51 - 3
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= endOfEnvironment {
		return ""
	}
	// The kernel puts each program's stack at a random address.
	return fields[startTime] + "." + fields[startStack] + "." + fields[endOfEnvironment]
}

// openFile returns the path that a process has open as fd, or "".
func openFile(pid, fd int) string {
	path, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", pid, fd))
	return path
}

// sessionMembers returns the other processes in the session of pid.
func sessionMembers(pid int) (members []int) {
	session := func(pid int) uintptr {
		id, _, _ := syscall.RawSyscall(syscall.SYS_GETSID, uintptr(pid), 0, 0)
		return id
	}
	proc, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer proc.Close()
	names, _ := proc.Readdirnames(0)
	own := session(pid)
	for _, name := range names {
		if other, err := strconv.Atoi(name); err == nil && other != pid && session(other) == own {
			members = append(members, other)
		}
	}
	return members
}

// workingDirectory identifies a process's directory, even if that has been removed.
func workingDirectory(pid int) (device, inode uint64) {
	var s syscall.Stat_t
	syscall.Stat(fmt.Sprintf("/proc/%d/cwd", pid), &s)
	return uint64(s.Dev), s.Ino
}

// reserveRoom sets aside room on the disk for a file to grow to size, if the file system can.
func reserveRoom(f *os.File, size int64) {
	const keepSize = 1 // FALLOC_FL_KEEP_SIZE
	syscall.Fallocate(int(f.Fd()), keepSize, 0, size)
}
