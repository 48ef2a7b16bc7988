package main

// What Linux tells about a process that holds a shell: which program it runs, and where its output goes.

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
)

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
