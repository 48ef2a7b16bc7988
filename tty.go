package main

// What the system can tell about a pane's terminal and the processes on it. The
// calls that differ are in tty_linux.go and tty_darwin.go. The build tag maclike
// gives Linux the limits of macOS, so that the tests meet them: see macLimits.

import (
	"os"
	"syscall"
	"unsafe"
)

// A tty is a pane's terminal, opened only to ask about it and to lock it.
type tty int

func openTTY(path string) (tty, error) {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NOCTTY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		return -1, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return tty(fd), nil
}

func (t tty) close() { syscall.Close(int(t)) }

// tryLock takes a lock that other processes see, and that ends with close or with us.
func (t tty) tryLock() bool {
	return syscall.Flock(int(t), syscall.LOCK_EX|syscall.LOCK_NB) != syscall.EWOULDBLOCK
}

// A ttyMode is how a terminal is set up, which shows what kind of program has it.
type ttyMode struct {
	cooked   bool // the kernel edits and buffers lines
	echo     bool
	crToNL   bool
	quoteKey bool   // Ctrl-V is the kernel's, not the program's
	erase    string // the key that erases a character
	reprints bool   // the kernel erases with a backspace, and shows the line so far on Ctrl-R
	relayed  bool   // even output is untouched: something passes bytes to another terminal
}

func (t tty) mode() (ttyMode, error) {
	const editing = syscall.ICANON | syscall.IEXTEN | syscall.ECHOE
	var s syscall.Termios
	err := ioctl(uintptr(t), ioctlGetTermios, unsafe.Pointer(&s))
	return ttyMode{
		cooked:   s.Lflag&syscall.ICANON != 0,
		echo:     s.Lflag&syscall.ECHO != 0,
		crToNL:   s.Iflag&syscall.ICRNL != 0,
		quoteKey: s.Cc[syscall.VLNEXT] == 'V'&0x1f,
		erase:    string(rune(s.Cc[syscall.VERASE])),
		reprints: s.Lflag&(editing|syscall.ECHOPRT) == editing && s.Cc[syscall.VREPRINT] == 'R'&0x1f,
		relayed:  s.Lflag&syscall.ICANON == 0 && s.Oflag&syscall.OPOST == 0,
	}, err
}

// hasInput reports whether keys have come that no program has read.
func (t tty) hasInput() bool {
	var n int32
	return ioctl(uintptr(t), ioctlUnread, unsafe.Pointer(&n)) == nil && n > 0
}

// hungUp reports whether tmux has closed its side.
func (t tty) hungUp() bool {
	_, err := t.mode()
	return err != nil
}

func ioctl(fd, request uintptr, arg unsafe.Pointer) error {
	if _, _, errno := syscall.Syscall(syscall.SYS_IOCTL, fd, request, uintptr(arg)); errno != 0 {
		return errno
	}
	return nil
}

func isTerminal(f *os.File) bool {
	_, err := tty(f.Fd()).mode()
	return err == nil
}

// A process is what the system says of one.
type process struct {
	parent     int
	foreground int // the process group that has its terminal
}

// ancestors returns the IDs of this process and of those that started it.
func ancestors() (pids []int) {
	for pid := os.Getpid(); pid > 1; {
		pids = append(pids, pid)
		p, _ := processInfo(pid)
		pid = p.parent
	}
	return pids
}

func alive(pid int) bool { return syscall.Kill(pid, 0) != syscall.ESRCH }
