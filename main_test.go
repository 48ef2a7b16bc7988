package main

// The rig that all tests share. A test gets its own home and tmux server (rig), and
// drives the real binary as a command line (rig.cli) or as an MCP client (host).
// Tests that make no rig are pure, and are all that `go test -short` runs.

import (
	"bufio"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// product is the real binary, built as the tests were: with -race and -tags if they had them.
var product string

// patience bounds every wait in a test. It is met only by a failure.
const patience = 30 * time.Second

// coverDir, if set, is where the binary writes which of its statements ran. scripts/coverage sets it.
var coverDir = os.Getenv("TMUX_MCP_TEST_COVER")

func TestMain(m *testing.M) {
	log.SetOutput(io.Discard)
	flag.Set("test.parallel", strconv.Itoa(2*runtime.NumCPU())) // tests mostly wait; -parallel still wins
	flag.Parse()
	if testing.Short() || slices.Contains(os.Args, "-test.fuzzworker") { // these need no binary
		os.Exit(m.Run())
	}
	dir, err := os.MkdirTemp("", "tmux-mcp-test")
	if err != nil {
		panic(err)
	}
	product = filepath.Join(dir, "tmux-mcp")
	status := 1
	if out, err := buildProduct(); err != nil {
		fmt.Fprintf(os.Stderr, "%s%v\n", out, err)
	} else {
		status = m.Run()
	}
	os.RemoveAll(dir)
	os.Exit(status)
}

func buildProduct() ([]byte, error) {
	build := exec.Command("go", "build", "-o", product)
	info, _ := debug.ReadBuildInfo()
	for _, s := range info.Settings {
		if s.Key == "-race" || s.Key == "-tags" {
			build.Args = append(build.Args, s.Key+"="+s.Value)
		}
	}
	if coverDir != "" {
		build.Args = append(build.Args, "-cover")
	}
	return build.CombinedOutput()
}

// missing skips a test for want of something. In CI, which installs it all, that is a failure.
// The exception is macOS, where a runner cannot have it all.
func missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" && runtime.GOOS == "linux" {
		t.Fatalf("%s is missing, and CI must not skip", what)
	}
	t.Skipf("skipped: %s is missing", what)
}

// need returns the path of a program.
func need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		missing(t, program)
	}
	return path
}

// eventually waits until ok is true.
func eventually(t testing.TB, what string, ok func() bool) {
	t.Helper()
	for began, pause := time.Now(), time.Millisecond; !ok(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Since(began) > patience {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(pause)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, clipTo(diff, 1500))
	}
}

func matches(t testing.TB, got, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(got) {
		t.Errorf("want a match for %s in:\n%s", pattern, clipTo(got, 3000))
	}
}

func lacks(t testing.TB, got, pattern string) {
	t.Helper()
	if regexp.MustCompile(pattern).MatchString(got) {
		t.Errorf("want no match for %s in:\n%s", pattern, clipTo(got, 3000))
	}
}

// A rig is one test's own home, temporary directory and tmux server.
type rig struct {
	t      testing.TB
	home   string
	temp   string
	socket string
	env    []string
	count  int
}

// newRig makes the test parallel. The tmux server starts with the first pane.
func newRig(t testing.TB) *rig {
	if testing.Short() {
		t.Skip("skipped: -short starts no tmux")
	}
	if t, ok := t.(*testing.T); ok {
		t.Parallel()
	}
	need(t, "tmux")
	dir, err := os.MkdirTemp("/tmp", "rig") // short, as a socket's path must be
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{t: t, home: dir + "/home", temp: dir + "/tmp", socket: dir + "/socket"}
	r.env = []string{"HOME=" + r.home, "TMPDIR=" + r.temp, "TMUX_TMPDIR=" + r.temp, "PATH=" + os.Getenv("PATH"),
		"SHELL=" + need(t, "bash"), "LANG=C.UTF-8", "TERM=xterm-256color", "GORACE=halt_on_error=1 atexit_sleep_ms=0"}
	if coverDir != "" {
		r.env = append(r.env, "GOCOVERDIR="+coverDir)
	}
	os.Mkdir(r.temp, 0o700)
	r.write(".bash_profile", ". ~/.bashrc\n")
	r.write(".bashrc", "PS1='$ '\nPATH="+shellQuote(os.Getenv("PATH"))+"\n")
	r.write(".zshrc", "PS1='%% '\nHISTSIZE=100\n")
	r.write(".zshenv", "skip_global_compinit=1\n")
	r.write(".config/fish/config.fish", "set fish_greeting\n")
	for _, cache := range []string{".local/share", ".cache"} { // or fish would spend its first seconds filling these
		os.MkdirAll(filepath.Join(r.home, cache, "fish/generated_completions"), 0o700)
	}
	t.Cleanup(func() {
		if t.Failed() {
			for id := range strings.FieldsSeq(r.tryTmux("list-panes", "-a", "-F", "#{pane_id}")) {
				t.Logf("pane %s:\n%s", id, tail(r.screen(id), 600))
			}
		}
		r.tryTmux("kill-server")
		eventually(t, "the rig's files to go", func() bool { return os.RemoveAll(dir) == nil })
	})
	return r
}

// write makes a file under the home, and returns its path.
func (r *rig) write(name, content string) string {
	path := filepath.Join(r.home, name)
	os.MkdirAll(filepath.Dir(path), 0o700)
	// A child that another test forks would hold the file open, and then it could not be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
		r.t.Fatal(err)
	}
	return path
}

// read returns a file under the home, or "" if there is none.
func (r *rig) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(r.home, name))
	return string(content)
}

func (r *rig) command(program string, args ...string) *exec.Cmd {
	c := exec.Command(program, args...)
	c.Env, c.Dir, c.WaitDelay = r.env, r.home, time.Second
	return c
}

func (r *rig) tmuxCommand(args ...string) *exec.Cmd {
	return r.command("tmux", append([]string{"-u", "-S", r.socket}, args...)...)
}

// tmux runs tmux as the person would.
func (r *rig) tmux(args ...string) string {
	r.t.Helper()
	out, err := r.tmuxCommand(args...).CombinedOutput()
	if err != nil {
		r.t.Fatalf("tmux %q: %v: %s", args, err, out)
	}
	return strings.TrimSuffix(string(out), "\n")
}

func (r *rig) tryTmux(args ...string) string {
	out, _ := r.tmuxCommand(args...).Output()
	return strings.TrimSuffix(string(out), "\n")
}

// show expands a format for a target.
func (r *rig) show(target, format string) string {
	return r.tryTmux("display-message", "-p", "-t", target, format)
}

// start runs argv in a new session, 80 by 24 unless flags before "--" say otherwise, and returns its pane.
func (r *rig) start(args ...string) string {
	r.t.Helper()
	r.count++
	return r.tmux(append([]string{"new-session", "-d", "-P", "-F", "#{pane_id}", "-s", fmt.Sprint("s", r.count), "-x", "80", "-y", "24"}, args...)...)
}

// shell starts a shell, and waits for its prompt.
func (r *rig) shell(name string, flags ...string) string {
	r.t.Helper()
	id := r.start(append(flags, "--", need(r.t, name), "-i")...)
	r.atPrompt(id)
	return id
}

// atPrompt waits until the caret stands after some text.
func (r *rig) atPrompt(id string) {
	r.t.Helper()
	eventually(r.t, "a prompt in "+id, func() bool { x := r.show(id, "#{cursor_x}"); return x != "0" && x != "" })
}

// runs waits for a program to be in a pane's foreground.
func (r *rig) runs(id, program string) {
	r.t.Helper()
	eventually(r.t, program+" in "+id, func() bool { return r.show(id, "#{pane_current_command}") == program })
}

// screen returns a pane's history and screen, without trailing space.
func (r *rig) screen(id string) string {
	return strings.Join(splitCapture(r.tryTmux("capture-pane", "-p", "-J", "-S", "-", "-t", id)), "\n")
}

// sees waits for a pattern to be in a pane.
func (r *rig) sees(id, pattern string) {
	r.t.Helper()
	re := regexp.MustCompile(pattern)
	eventually(r.t, pattern+" in "+id, func() bool { return re.MatchString(r.screen(id)) })
}

// types sends bytes to a pane as the person's keyboard would.
func (r *rig) types(id, text string) {
	r.t.Helper()
	args := []string{"send-keys", "-t", id, "-H"}
	for _, c := range []byte(text) {
		args = append(args, fmt.Sprintf("%x", c))
	}
	r.tmux(args...)
}

// product prepares the binary, aimed at the rig's socket.
func (r *rig) product(args ...string) *exec.Cmd {
	return r.command(product, append([]string{"-S", r.socket}, args...)...)
}

// An outcome is how a process ended.
type outcome struct {
	Stdout, Stderr string
	Status         int
}

func (r *rig) cli(args ...string) outcome { return r.finish(r.product(args...)) }

// finish runs c to its end.
func (r *rig) finish(c *exec.Cmd) outcome {
	var stdout, stderr strings.Builder
	c.Stdout, c.Stderr = &stdout, &stderr
	if err := c.Start(); err != nil {
		r.t.Errorf("%s: %v", c, err)
		return outcome{Status: -1}
	}
	defer time.AfterFunc(2*patience, func() { c.Process.Kill() }).Stop()
	c.Wait()
	return outcome{stdout.String(), stderr.String(), c.ProcessState.ExitCode()}
}

// obj is a JSON object as a test writes it, wrong types and all.
type obj map[string]any

// A wireMessage is anything that the server sends.
type wireMessage struct {
	ID     json.RawMessage
	Method string
	Params json.RawMessage
	Result json.RawMessage
	Error  *rpcError
}

// A host is an MCP client with a server of its own.
type host struct {
	t       testing.TB
	process *exec.Cmd
	stdin   io.WriteCloser
	stderr  bytes.Buffer
	exited  chan struct{}
	other   chan wireMessage // what answers no request of ours

	mu      sync.Mutex // guards the rest, and stdin
	lastID  int
	waiting map[string]chan wireMessage
}

// serve starts the server with flags.
func (r *rig) serve(flags ...string) *host { return newHost(r.t, r.product(flags...)) }

func newHost(t testing.TB, c *exec.Cmd) *host {
	h := &host{t: t, process: c, exited: make(chan struct{}), other: make(chan wireMessage, 10000), waiting: map[string]chan wireMessage{}}
	c.Stderr = &h.stderr
	h.stdin, _ = c.StdinPipe()
	stdout, _ := c.StdoutPipe()
	if err := c.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		h.readAll(stdout)
		c.Wait()
		close(h.exited)
	}()
	t.Cleanup(func() {
		h.stop()
		if text := h.stderr.String(); strings.Contains(text, "goroutine ") {
			t.Errorf("the server crashed:\n%s", clipTo(text, 6000))
		}
	})
	return h
}

func (h *host) readAll(stdout io.Reader) {
	for r := bufio.NewReaderSize(stdout, 1<<16); ; {
		line, err := r.ReadBytes('\n')
		if err != nil {
			return
		}
		var m wireMessage
		if line[0] == '[' {
			m.Result = line
		} else if err := json.Unmarshal(line, &m); err != nil {
			h.t.Errorf("the server wrote %q: %v", line, err)
		}
		h.mu.Lock()
		to, ok := h.waiting[string(m.ID)]
		delete(h.waiting, string(m.ID))
		h.mu.Unlock()
		if !ok {
			to = h.other
		}
		to <- m
	}
}

// stop ends the server as hosts do.
func (h *host) stop() {
	h.stdin.Close()
	defer time.AfterFunc(2*time.Second, func() { h.process.Process.Signal(syscall.SIGTERM) }).Stop()
	defer time.AfterFunc(10*time.Second, func() { h.process.Process.Kill() }).Stop()
	<-h.exited
}

func (h *host) write(line string) { io.WriteString(h.stdin, line+"\n") }

// A pendingCall is a request whose answer may not have come.
type pendingCall struct {
	h      *host
	id     int
	answer chan wireMessage
}

func (h *host) begin(method string, params obj) pendingCall {
	h.mu.Lock()
	h.lastID++
	p := pendingCall{h, h.lastID, make(chan wireMessage, 1)}
	h.waiting[strconv.Itoa(p.id)] = p.answer
	h.mu.Unlock()
	request := obj{"jsonrpc": "2.0", "id": p.id, "method": method}
	if params != nil {
		request["params"] = params
	}
	h.write(string(compactJSON(request)))
	return p
}

func (p pendingCall) cancel() {
	p.h.write(fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, p.id))
}

func (h *host) receive(from chan wireMessage) wireMessage {
	h.t.Helper()
	select {
	case m := <-from:
		return m
	case <-h.exited:
		if len(from) > 0 {
			return <-from
		}
		h.t.Fatalf("%s exited: %s", h.process, clipTo(h.stderr.String(), 2000))
	case <-time.After(2 * patience):
		h.t.Fatal("the server did not answer")
	}
	panic("unreachable")
}

func (h *host) request(method string, params obj) wireMessage {
	h.t.Helper()
	return h.receive(h.begin(method, params).answer)
}

// An answer is a tool's reply.
type answer struct {
	text    string
	isError bool
}

func (h *host) beginCall(tool string, args obj) pendingCall {
	if args == nil {
		args = obj{}
	}
	return h.begin("tools/call", obj{"name": tool, "arguments": args})
}

func (p pendingCall) wait() answer {
	p.h.t.Helper()
	m := p.h.receive(p.answer)
	if m.Error != nil {
		return answer{"Error: " + m.Error.Message, true}
	}
	r := decode[result](p.h.t, string(m.Result))
	if len(r.Content) != 1 {
		p.h.t.Fatalf("want one block of content in %s", m.Result)
	}
	return answer{r.Content[0].Text, r.IsError}
}

// call calls a tool that must succeed.
func (h *host) call(tool string, args obj) answer {
	h.t.Helper()
	a := h.beginCall(tool, args).wait()
	if a.isError {
		h.t.Fatalf("%s %.200v: %s", tool, args, a.text)
	}
	return a
}

// refuses calls a tool that must fail with a message that matches pattern.
func (h *host) refuses(tool string, args obj, pattern string) {
	h.t.Helper()
	a := h.beginCall(tool, args).wait()
	if !a.isError {
		h.t.Errorf("%s %.200v: want an error, got:\n%s", tool, args, a.text)
	}
	matches(h.t, a.text, `(?s)\AError.*(?:`+pattern+`)`)
}

// run runs a command in a pane.
func (h *host) run(paneID, command string) answer {
	h.t.Helper()
	return h.call("execute-command", obj{"paneId": paneID, "command": command, "timeout": patience.Seconds()})
}

func (a answer) header(name string) string {
	headers, _, _ := strings.Cut(a.text, "\n--- Output ---\n")
	for l := range strings.Lines(headers) {
		if value, ok := strings.CutPrefix(l, name+": "); ok {
			return strings.TrimSuffix(value, "\n")
		}
	}
	return ""
}

func (a answer) output() string {
	_, output, _ := strings.Cut(a.text, "\n--- Output ---\n")
	return output
}

func (a answer) commandID() string { return filepath.Base(filepath.Dir(a.header("Result"))) }

// decode reads the JSON in text, after any words.
func decode[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text[max(0, strings.IndexAny(text, "{[")):]), &value); err != nil {
		t.Fatalf("%v in %s", err, clipTo(text, 500))
	}
	return value
}
