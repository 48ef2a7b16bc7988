package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Programs report through hooks, which are commands that they run. Ours is
// `tmux-mcp agent-process hook FIFO`: it passes its standard input to the runner
// through a FIFO, as one line. A hook has written its line before it exits, so
// whatever a program does after running a hook, the runner can read that line first.

// hooksEnv gives an agent's MCP server the path of the FIFO.
const hooksEnv = "TMUX_MCP_HOOKS"

// hookWaits, as a further word of the hook's command, makes it wait for a reply and
// print that. Any other further word names a variable that it is to pass on.
const hookWaits = "--wait"

// runnerCheckInterval is the longest that a waiting hook outlives its runner.
const runnerCheckInterval = time.Second

// A hookMessage is one line in the FIFO.
type hookMessage struct {
	Payload     json.RawMessage   `json:"payload,omitzero"` // the hook's standard input
	Env         map[string]string `json:"env,omitzero"`
	ReplyTo     string            `json:"replyTo,omitzero"`     // the FIFO at which the hook waits
	ToolsListed bool              `json:"toolsListed,omitzero"` // it is no hook's: the program has asked our server for its tools
}

// runHook never fails, and prints only a reply, since a program takes either for a decision.
func runHook(fifo string, words []string) {
	m := hookMessage{Env: map[string]string{}}
	if json.NewDecoder(os.Stdin).Decode(&m.Payload) != nil {
		return
	}
	var replies *os.File
	for _, word := range words {
		if word != hookWaits {
			m.Env[word] = os.Getenv(word)
			continue
		}
		path := filepath.Join(filepath.Dir(fifo), "reply-"+randomID(8))
		if syscall.Mkfifo(path, 0o600) == nil {
			replies, _ = os.OpenFile(path, os.O_RDWR, 0)
			m.ReplyTo = path
		}
	}
	if tellRunner(fifo, m) != nil || replies == nil {
		return
	}
	go func() {
		for hasReader(fifo) {
			time.Sleep(runnerCheckInterval)
		}
		replies.WriteString("\n")
	}()
	reply, _ := bufio.NewReader(replies).ReadString('\n')
	fmt.Print(strings.TrimSpace(reply))
}

// announceTools lets an agent's first task wait until the agent has our tools.
func (ts teams) announceTools() {
	if ts.opts.agent != "" {
		tellRunner(os.Getenv(hooksEnv), hookMessage{ToolsListed: true})
	}
}

// openFIFO fails, where os.Open would wait, if it is to write and nobody reads.
func openFIFO(path string, mode int) (*os.File, error) {
	fd, err := syscall.Open(path, mode|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}

func tellRunner(fifo string, m hookMessage) error {
	f, err := openFIFO(fifo, syscall.O_WRONLY)
	if err != nil {
		return err
	}
	defer f.Close()
	lock, err := os.OpenFile(fifo+".lock", os.O_RDONLY|os.O_CREATE, 0o600) // long writes could mix
	if err != nil {
		return err
	}
	if err := takeLock(context.Background(), lock); err != nil {
		return err
	}
	defer unlock(lock)
	_, err = fmt.Fprintf(f, "\n%s\n", compactJSON(m)) // the first newline ends what a killed hook left
	return err
}

var errAnsweredInPane = errors.New("it has already been answered in the agent's pane")

// waits reports whether the hook is still waiting for a reply.
func (m hookMessage) waits() bool { return hasReader(m.ReplyTo) }

func hasReader(fifo string) bool {
	f, err := openFIFO(fifo, syscall.O_WRONLY)
	if err == nil {
		f.Close()
	}
	return err == nil
}

// reply has a waiting hook print one line and exit. With no text it only exits.
func (m hookMessage) reply(text string) error {
	if m.ReplyTo == "" {
		return errAnsweredInPane
	}
	defer os.Remove(m.ReplyTo)
	f, err := openFIFO(m.ReplyTo, syscall.O_WRONLY)
	if err != nil {
		return errAnsweredInPane
	}
	defer f.Close()
	_, err = io.WriteString(f, text+"\n")
	return err
}

// A hookListener is the runner's end of the FIFO.
type hookListener struct {
	path string
	wake func()

	mu   sync.Mutex // guards the rest
	fifo syscall.RawConn
	read []byte // and not yet taken
}

// listen makes the FIFO, and reads it from then on.
func (l *hookListener) listen() error {
	if err := syscall.Mkfifo(l.path, 0o600); err != nil {
		return err
	}
	f, err := openFIFO(l.path, syscall.O_RDWR)
	if err != nil {
		return err
	}
	fifo, err := f.SyscallConn()
	if err != nil {
		return err
	}
	l.mu.Lock()
	l.fifo = fifo
	l.mu.Unlock()
	go fifo.Read(func(fd uintptr) (done bool) { // it is called whenever there is more
		if l.drain(fd) {
			l.wake()
		}
		return false
	})
	return nil
}

// drain reads all that is in the FIFO, and reports whether there was anything.
func (l *hookListener) drain(fd uintptr) (more bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var buf [16 << 10]byte
	for {
		n, err := syscall.Read(int(fd), buf[:])
		if err == syscall.EINTR {
			continue
		}
		if n <= 0 {
			return more
		}
		l.read, more = append(l.read, buf[:n]...), true
	}
}

// take returns the messages that have come, with that of every hook that has exited by now.
func (l *hookListener) take() (messages []hookMessage) {
	l.fifo.Control(func(fd uintptr) { l.drain(fd) })
	l.mu.Lock()
	defer l.mu.Unlock()
	whole := bytes.LastIndexByte(l.read, '\n') + 1
	for line := range bytes.Lines(l.read[:whole]) {
		var m hookMessage
		if json.Unmarshal(line, &m) == nil {
			messages = append(messages, m)
		}
	}
	l.read = bytes.Clone(l.read[whole:])
	return messages
}
