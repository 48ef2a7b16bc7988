package main

// What macOS tells about a process that holds a shell: which program it runs, and where its output goes.

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"syscall"
	"unsafe"
)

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
