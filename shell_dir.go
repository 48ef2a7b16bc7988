package main

// A shell that has the helper also has a private directory, through which any
// process of ours gives it requests and reads its records. The directories are
// beside the tmux socket, the one place that all of them and the shell know.
//
//	loaded    the process image that the helper was loaded into, and whether it works there
//	load      the code, while it is being loaded
//	request   the next command, until it has been answered
//	answer    what the shell made of the request, or empty if the caller gave up
//	keys      its time is when send-keys last typed in the pane
//	row       for bash, the caret's row, which it erases at the helper's key
//
// The records of shell-init are described in shell_record.go.

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A shellRoot holds the directories of one user's shells, each named by its process ID.
type shellRoot string

// shellRootBeside returns the root for the tmux server with that socket.
func shellRootBeside(socket string) shellRoot {
	const writable = 2 // W_OK
	parent := filepath.Dir(socket)
	if !filepath.IsAbs(parent) || syscall.Access(parent, writable) != nil {
		parent = "/tmp"
	}
	return shellRoot(filepath.Join(parent, ".tmux-mcp-"+strconv.Itoa(os.Getuid())))
}

// isPrivate reports whether the root exists, and no one else can have written to it.
func (r shellRoot) isPrivate() bool {
	var s syscall.Stat_t
	return syscall.Lstat(string(r), &s) == nil && int(s.Uid) == os.Getuid() && s.Mode&0o077 == 0
}

// sweep removes the directories of the shells that have ended, and then the root if it is empty.
func (r shellRoot) sweep() {
	if !r.isPrivate() {
		return
	}
	entries, _ := os.ReadDir(string(r))
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && !alive(pid) {
			os.RemoveAll(filepath.Join(string(r), entry.Name()))
		}
	}
	os.Remove(string(r))
}

// A shellDir is the directory of one process. It need not exist.
type shellDir struct {
	root  shellRoot
	path  string
	image string // see processImage
}

func (r shellRoot) of(pid int) shellDir {
	return shellDir{r, filepath.Join(string(r), strconv.Itoa(pid)), processImage(pid)}
}

func (d shellDir) file(name string) string { return filepath.Join(d.path, name) }

func (d shellDir) read(name string) string {
	text, _ := os.ReadFile(d.file(name))
	return string(text)
}

func (d shellDir) write(name, text string) error {
	os.Remove(d.file(name)) // ext4 would wait for the disk before it truncated one
	return os.WriteFile(d.file(name), []byte(text), 0o600)
}

func (d shellDir) make() error {
	var err error
	for range 5 { // another process may remove the root while it is empty
		if err = os.MkdirAll(d.path, 0o700); !os.IsNotExist(err) {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("cannot make a directory for the shell: %w", err)
	}
	if !d.root.isPrivate() {
		return fmt.Errorf("%s is not private to you; remove it", d.root)
	}
	return nil
}

// A helperState says how a shell takes commands.
type helperState string

const (
	helperAbsent helperState = ""
	helperLoaded helperState = "helper"
	helperUnfit  helperState = "stub" // it cannot work there, so the stub is used
)

func (d shellDir) helper() helperState {
	if d.image == "" {
		return helperUnfit
	}
	image, state, _ := strings.Cut(strings.TrimSpace(d.read("loaded")), " ")
	if image != d.image || !d.root.isPrivate() {
		return helperAbsent
	}
	return helperState(state)
}

func (d shellDir) setHelper(state helperState) { d.write("loaded", d.image+" "+string(state)) }

// What the helper answers.
const (
	answerTaken   = "taken"
	answerTyped   = "typed"   // there is text at the prompt, or it asks for more of a command
	answerReading = "reading" // the shell's read is asking something
	answerLost    = "lost"    // its hooks have been removed
)

// offer makes a request that the helper's next key will answer.
func (d shellDir) offer(request string) error {
	if err := d.write("request", request); err != nil {
		return fmt.Errorf("cannot give the shell the command: %w", err)
	}
	os.Remove(d.file("answer"))
	return nil
}

// answer returns the helper's answer, or "" if there is none yet.
func (d shellDir) answer() string { return strings.TrimSpace(d.read("answer")) }

// withdraw takes the request back, and reports whether that was before the helper had answered.
func (d shellDir) withdraw() bool {
	f, err := os.OpenFile(d.file("answer"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	f.Close()
	return !os.IsExist(err)
}

// forget removes a request that has been answered or withdrawn.
func (d shellDir) forget() { os.Remove(d.file("request")) }

// noteKeys tells other processes that keys have just been sent to the pane, if it has a directory.
func (d shellDir) noteKeys() { d.write("keys", "sent") }

// lastKeys returns when noteKeys was last called.
func (d shellDir) lastKeys() time.Time {
	info, err := os.Stat(d.file("keys"))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// tryLock takes the right to run a command in the pane whose first process d is for. It returns nil if another has it.
func (d shellDir) tryLock() (unlock func(), err error) {
	if err := d.make(); err != nil {
		return nil, err
	}
	lock, err := lockDir(d.path)
	if err == syscall.EWOULDBLOCK || os.IsNotExist(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	locked, _ := lock.Stat()
	if named, err := os.Stat(d.path); err != nil || !os.SameFile(locked, named) { // its last holder removed it
		lock.Close()
		return nil, nil
	}
	return func() {
		syscall.Rmdir(d.path) // if it was only a lock
		lock.Close()
	}, nil
}
