package main

// Terminals and processes on macOS, from ioctl(2), sysctl(3) and proc_info.

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unsafe"
)

const (
	ioctlGetTermios = syscall.TIOCGETA
	ioctlSetTermios = syscall.TIOCSETA
	ioctlUnread     = 0x4004667f // FIONREAD
)

// hasReader reports whether a process is blocked reading the terminal, and
// whether this system can tell.
func (tty) hasReader() (blocked, known bool) { return false, false }

// What sysctl(3) is asked, from <sys/sysctl.h>.
const (
	ctlKern       = 1
	kernProc      = 14
	kernProcAll   = 0
	kernProcPID   = 1
	kernProcTTY   = 4
	kernProcArgs2 = 49
)

// A kinfoProc is struct kinfo_proc, on amd64 and arm64.
type kinfoProc struct {
	Started    syscall.Timeval
	_          [20]byte
	State      uint8
	_          [3]byte
	PID        int32
	_          [199]byte
	Name       [17]byte
	_          [300]byte
	Parent     int32
	Group      int32
	_          [8]byte
	Foreground int32
	_          [68]byte
}

const (
	kinfoSize = 648
	zombie    = 5
)

var _ [kinfoSize]byte = [unsafe.Sizeof(kinfoProc{})]byte{}

// sysctl returns the value with that name, or nil. syscall.Sysctl cannot name a process.
func sysctl(name ...int32) []byte {
	var size uintptr
	ask := func(into *byte) bool {
		_, _, errno := syscall.Syscall6(syscall.SYS___SYSCTL, uintptr(unsafe.Pointer(&name[0])), uintptr(len(name)),
			uintptr(unsafe.Pointer(into)), uintptr(unsafe.Pointer(&size)), 0, 0)
		return errno == 0 && size > 0
	}
	if !ask(nil) {
		return nil
	}
	size += size/4 + 1024 // it may grow meanwhile
	value := make([]byte, size)
	if !ask(&value[0]) {
		return nil
	}
	return value[:size]
}

func processes(which ...int32) []kinfoProc {
	value := sysctl(append([]int32{ctlKern, kernProc}, which...)...)
	all := make([]kinfoProc, len(value)/kinfoSize)
	binary.Decode(value, binary.NativeEndian, all)
	return all
}

// age returns how long ago the terminal was made for the process pid. Here every write moves its own times.
func (tty) age(pid int) time.Duration {
	for _, p := range processes(kernProcPID, int32(pid)) {
		return time.Since(time.Unix(p.Started.Unix()))
	}
	return forever
}

func processInfo(pid int) (process, error) {
	for _, p := range processes(kernProcPID, int32(pid)) {
		return process{parent: int(p.Parent), foreground: int(p.Foreground)}, nil
	}
	return process{}, syscall.ESRCH
}

// startedWith returns a process's arguments and environment, if it is one of this user's.
func startedWith(pid int) (args, env []string) {
	// The value is argc, the program's path, padding, and then the arguments and the environment.
	value := sysctl(ctlKern, kernProcArgs2, int32(pid))
	if len(value) <= 4 {
		return nil, nil
	}
	_, rest, _ := strings.Cut(string(value[4:]), "\x00")
	all := strings.Split(strings.TrimLeft(rest, "\x00"), "\x00")
	argc := min(len(all), int(binary.NativeEndian.Uint32(value)))
	return all[:argc], all[argc:]
}

// processEnv returns the environment that a process was started with.
func processEnv(pid int) []string {
	_, env := startedWith(pid)
	return env
}

func processArgs(pid int) []string {
	if args, _ := startedWith(pid); args != nil {
		return args
	}
	for _, p := range processes(kernProcPID, int32(pid)) { // of another user's, such as sudo, only the name is told
		if name, _, _ := strings.Cut(string(p.Name[:]), "\x00"); p.State != zombie {
			return []string{name}
		}
	}
	return nil
}

func children(pid int) (pids []string) {
	for _, p := range processes(kernProcAll) {
		if int(p.Parent) == pid {
			pids = append(pids, strconv.Itoa(int(p.PID)))
		}
	}
	return pids
}

// processes lists those whose terminal this is.
func (t tty) processes() (found []ttyProcess) {
	var device syscall.Stat_t
	syscall.Fstat(int(t), &device)
	for _, p := range processes(kernProcTTY, device.Rdev) {
		if p.State != zombie {
			found = append(found, ttyProcess{pid: int(p.PID), parent: int(p.Parent), foreground: p.Group == p.Foreground, asleep: isAsleep(p.PID), args: processArgs(int(p.PID))})
		}
	}
	return found
}

// isAsleep reports whether none of a process's threads is running. The state in
// a kinfoProc does not tell.
func isAsleep(pid int32) bool {
	info := procInfo(procInfoOfProcess, int(pid), flavorTask, 0, taskSize)
	return info == nil || binary.NativeEndian.Uint32(info[runningAt:]) == 0 // another user's process does not say
}

// What proc_info(2) is asked, and the layout of its answers, from <sys/proc_info.h>.
const (
	procInfoOfProcess = 2
	procInfoOfFile    = 3

	flavorTask = 4 // struct proc_taskinfo
	taskSize   = 96
	runningAt  = 88

	flavorUniqueID = 17 // struct proc_uniqidentifierinfo
	uniqueIDSize   = 56
	uniqueIDAt     = 16
	idVersionAt    = 32 // which exec changes

	flavorVnodePath = 2 // struct vnode_fdinfowithpath
	vnodePathSize   = 1200
	vnodePathAt     = 176

	flavorDirectories = 9 // struct proc_vnodepathinfo, which begins with the device
	directoriesSize   = 2352
	inodeAt           = 8
)

// procInfo returns an answer of that size, or nil.
func procInfo(call, pid, flavor, arg, size int) []byte {
	answer := make([]byte, size)
	n, _, errno := syscall.Syscall6(syscall.SYS_PROC_INFO, uintptr(call), uintptr(pid), uintptr(flavor), uintptr(arg),
		uintptr(unsafe.Pointer(&answer[0])), uintptr(size))
	if errno != 0 || int(n) != size {
		return nil
	}
	return answer
}

// processImage returns a word that changes when the process runs exec, and that
// no later process with its ID has. It is "" if the process is another user's.
func processImage(pid int) string {
	info := procInfo(procInfoOfProcess, pid, flavorUniqueID, 0, uniqueIDSize)
	if info == nil || syscall.Kill(pid, 0) != nil {
		return ""
	}
	return fmt.Sprintf("%d.%d", binary.NativeEndian.Uint64(info[uniqueIDAt:]), binary.NativeEndian.Uint32(info[idVersionAt:]))
}

// openFile returns the path that a process has open as fd, or "".
func openFile(pid, fd int) string {
	info := procInfo(procInfoOfFile, pid, flavorVnodePath, fd, vnodePathSize)
	if info == nil {
		return ""
	}
	path, _, _ := bytes.Cut(info[vnodePathAt:], []byte{0})
	return string(path)
}

// sessionMembers returns the other processes in the session of pid.
func sessionMembers(pid int) (members []int) {
	own, err := syscall.Getsid(pid)
	if err != nil {
		return nil
	}
	for _, p := range processes(kernProcAll) {
		if session, _ := syscall.Getsid(int(p.PID)); session == own && int(p.PID) != pid {
			members = append(members, int(p.PID))
		}
	}
	return members
}

// workingDirectory identifies a process's directory, even if that has been removed.
func workingDirectory(pid int) (device, inode uint64) {
	info := procInfo(procInfoOfProcess, pid, flavorDirectories, 0, directoriesSize)
	if info == nil {
		return 0, 0
	}
	return uint64(binary.NativeEndian.Uint32(info)), binary.NativeEndian.Uint64(info[inodeAt:])
}

// reserveRoom does nothing here, since APFS needs new room for every write.
func reserveRoom(*os.File, int64) {}
