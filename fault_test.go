package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

func (r *rig) serverPID() int {
	pid, err := strconv.Atoi(r.show("", "#{pid}"))
	if err != nil {
		r.t.Fatal("no tmux server is running")
	}
	return pid
}

func TestTmuxStopped(t *testing.T) {
	r := newRig(t)
	pane, running, h := r.shell("bash"), r.shell("bash"), r.serve()
	before := h.call("execute-command", obj{"paneId": running, "command": "read x; echo fine", "timeout": 0})
	pid := r.serverPID()
	syscall.Kill(pid, syscall.SIGSTOP)
	defer syscall.Kill(pid, syscall.SIGCONT)
	calls := []pendingCall{
		h.beginCall("list-panes", nil), h.beginCall("create-session", obj{"name": "late"}),
		h.beginCall("execute-command", obj{"paneId": pane, "command": "touch ran"}), h.beginCall("send-keys", obj{"paneId": pane, "text": "x"}),
	}
	equal(t, "ping meanwhile", string(h.request("ping", nil).Result), "{}")
	for _, call := range calls {
		matches(t, call.wait().text, "^Error: tmux is not responding")
	}
	syscall.Kill(pid, syscall.SIGCONT)
	equal(t, "what ran", h.run(pane, "ls").output()+r.tmux("list-sessions", "-F", "#{session_name}"), "s1\ns2")
	r.types(running, "\r")
	equal(t, "the earlier command", h.call("get-command-result", obj{"commandId": before.commandID(), "timeout": 30}).output(), "\nfine\n")
}

func TestTmuxDiesDuringCalls(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			r := newRig(t)
			pane, h := r.shell("bash"), r.serve()
			wait := h.begin("tools/call", obj{"name": "wait-for-text", "arguments": obj{"paneId": pane, "pattern": "reborn"}, "_meta": obj{"progressToken": 1}})
			command := h.beginCall("execute-command", obj{"paneId": pane, "command": "echo going; sleep 100"})
			r.sees(pane, `going\z`)
			h.notified("notifications/progress")
			syscall.Kill(r.serverPID(), signal)
			r.awaitNoServer()
			equal(t, "the same ID", r.start("echo reborn; exec bash"), pane)

			equal(t, "the wait", wait.wait().header("Status"), "dead")
			got := command.wait()
			if got.header("Status") != "error" || !strings.HasPrefix(got.output(), "going\n") {
				t.Errorf("the command:\n%s", got.text)
			}
			equal(t, "afterwards", h.run(pane, "echo new").output(), "new\n")
		})
	}
}

func TestFirstCallAfterARestart(t *testing.T) {
	r := newRig(t)
	h := r.serve()
	for i := range 3 {
		r.start("cat")
		matches(t, h.call("list-sessions", nil).text, fmt.Sprint("s", i+1))
		r.restart()
	}
	equal(t, "sessions", h.call("list-sessions", nil).text, "[]")
}

func TestCancelledAtAnyStep(t *testing.T) {
	inEachShell(t, func(t *testing.T, r *rig, shell string) {
		pane, h := r.shell(shell), r.serve()
		for step := range 25 {
			call := h.beginCall("execute-command", obj{"paneId": pane, "command": "true"})
			for range step { // these share the command's tmux client, and so pace the cancellation
				h.call("list-sessions", nil)
			}
			call.cancel()
			equal(t, "the next command", h.run(pane, "echo next").output(), "next\n")
		}
	})
}

func TestPaneEndsDuringACommand(t *testing.T) {
	r := newRig(t)
	r.start("cat")
	h := r.serve()
	for _, end := range []string{"kill-pane", "respawn-pane -k", "exit"} {
		pane := r.shell("bash")
		r.tmux("set", "-p", "-t", pane, "remain-on-exit", "on")
		command := h.beginCall("execute-command", obj{"paneId": pane, "command": "echo going; read x; $x sh -c 'exit 5'"})
		r.sees(pane, `going\z`)
		if end == "exit" {
			r.types(pane, "exec\r")
		} else {
			r.tmux(append(strings.Fields(end), "-t", pane)...)
		}
		got := command.wait()
		equal(t, end, []string{got.header("Status"), got.header("Exit code"), got.header("Note")}, []string{"error", map[string]string{"exit": "5"}[end], noteNoShell})
		if end == "respawn-pane -k" {
			equal(t, "afterwards", h.run(pane, "echo new").output(), "new\n")
		}
	}
}

func TestPersonStartsALogDuringACommand(t *testing.T) {
	r := newRig(t)
	pane, h := r.shell("bash"), r.serve()
	id := h.call("execute-command", obj{"paneId": pane, "command": "echo a; read x; echo b", "waitFor": "a"}).commandID()
	r.tmux("pipe-pane", "-t", pane, "cat >>"+r.home+"/log")
	r.types(pane, "\r")
	got := h.call("get-command-result", obj{"commandId": id, "timeout": 30})
	equal(t, "result", []string{got.header("Status"), got.header("Gap"), got.output()}, []string{"error", gapPipeTaken, "a\n"})
	equal(t, "the next command", h.run(pane, "echo c").output(), "c\n")
	eventually(t, "their log", func() bool { return strings.Contains(r.read("log"), "c\r\n") })
}

func TestAShellThatIsReplaced(t *testing.T) {
	r := newRig(t)
	pane, h := r.shell("bash"), r.serve()
	r.write("reload", "exec bash -i\n")
	id := h.run(pane, ". ./reload").commandID()
	eventually(t, "the command to end", func() bool {
		return h.call("get-command-result", obj{"commandId": id, "timeout": 1}).header("Note") == noteNoEnd
	})
	equal(t, "afterwards", h.run(pane, "echo new").output(), "new\n")
}

// The process is killed after each number of tmux calls in turn, which --debug counts.
func TestKilledAtAnyStep(t *testing.T) {
	inEachShell(t, func(t *testing.T, r *rig, shell string) {
		h := r.serve()
		for step, finished := 1, false; !finished; step++ {
			pane := r.shell(shell)
			c := r.product("--debug", "execute-command", "-t", pane, "echo once >>ran"+pane[1:])
			_, log := r.streaming(c)
			for n := 0; n < step && !finished; {
				l := nextLine(log)
				if finished = l == ""; strings.Contains(l, "paste-buffer") || strings.Contains(l, "pipe-pane") || n == step-1 {
					n++
				}
			}
			c.Process.Kill()
			c.Wait()
			eventually(t, "the pipe to end", func() bool { return r.show(pane, "#{pane_pipe}") == "0" })
			// At worst, the person has a line to discard.
			eventually(t, "a usable pane", func() bool {
				if h.beginCall("execute-command", obj{"paneId": pane, "command": "echo usable"}).wait().output() == "usable\n" {
					return true
				}
				r.types(pane, "\x03")
				return false
			})
			matches(t, r.read("ran"+pane[1:]), `\A(once\n)?\z`)
			equal(t, "buffers", r.tmux("list-buffers"), "")
		}
		h.stop()
		r.cli("list-panes")
		left, _ := filepath.Glob(r.temp + "/tmux-mcp*/*")
		equal(t, "files that a later process left", left, nil)
	})
}

func TestClientStopsReading(t *testing.T) {
	r := newRig(t)
	pane := r.start("seq 1000; cat")
	for _, end := range []string{"signal", "close"} {
		c := r.product()
		stdin, _ := c.StdinPipe()
		stdout, _ := c.StdoutPipe()
		c.Start()
		io.WriteString(stdin, strings.Repeat(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`+"\n", 200))
		fmt.Fprintf(stdin, `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"send-keys","arguments":{"paneId":%q,"text":%q}}}`+"\n", pane, end)
		r.sees(pane, end)
		if end == "signal" {
			c.Process.Signal(syscall.SIGTERM)
		} else {
			stdout.Close()
		}
		stuck := time.AfterFunc(patience, func() { c.Process.Kill() })
		equal(t, "exit", fmt.Sprint(c.Wait(), stuck.Stop()), "<nil> true")
	}
}

func TestTwoThousandCallsAtOnce(t *testing.T) {
	r := newRig(t)
	var panes []string
	for i := range 4 {
		panes = append(panes, r.start(fmt.Sprintf("echo pane%d; cat", i)))
		r.sees(panes[i], "pane")
	}
	h := r.serve()
	var calls []pendingCall
	for i := range 2000 {
		tool, args := "capture-pane", obj{"paneId": panes[i%4]}
		if i%5 == 0 {
			tool, args["pattern"] = "wait-for-text", "pane."
		}
		calls = append(calls, h.beginCall(tool, args))
	}
	for i, call := range calls {
		if got := call.wait(); got.isError || !strings.HasSuffix(got.text, fmt.Sprint("pane", i%4)) {
			t.Fatalf("call %d: %s", i, got.text)
		}
	}
}

func TestTwoServersOnOnePane(t *testing.T) {
	r := newRig(t)
	pane := r.shell("bash")
	var calls []pendingCall
	hosts := []*host{r.serve(), r.serve()}
	for i := range 30 {
		calls = append(calls, hosts[i%2].beginCall("execute-command", obj{"paneId": pane, "command": fmt.Sprintf("mkdir lock && echo %d && rmdir lock", i), "timeout": 60}))
	}
	for i, call := range calls {
		got := call.wait()
		equal(t, "output", got.output(), fmt.Sprintln(i))
	}
	lacks(t, r.screen(pane), markCode)
}

func TestOldTmuxIsLeftAlone(t *testing.T) {
	r := newRig(t)
	old := r.write("old/tmux", "#!/bin/sh\nexec "+need(t, "tmux-3.1")+` "$@"`)
	r.env = append(r.env, "PATH="+filepath.Dir(old))
	r.finish(r.command(old, "-S", r.socket, "new-session", "-d", "-s", "theirs", "/bin/cat"))
	defer r.finish(r.command(old, "-S", r.socket, "kill-server"))
	r.serve().refuses("create-session", obj{"name": "ours"}, `tmux 3\.1 is too old.*3\.2a or later`)
	equal(t, "sessions", r.finish(r.command(old, "-S", r.socket, "list-sessions", "-F", "#S")).Stdout, "theirs\n")
}

func TestOlderTmux(t *testing.T) {
	r := newRig(t)
	old := r.write("old/tmux", `#!/bin/sh
		case " $* " in *" -V "*) echo tmux 2.9a;; *) echo '-: No such file or directory' >&2; exit 1;; esac`)
	r.env = append(r.env, "PATH="+filepath.Dir(old))
	r.serve().refuses("list-sessions", nil, `tmux 2\.9a is too old.*3\.2a or later`)
}

// holdings are what a process holds.
type holdings struct{ kilobytes, files, goroutines int }

// holdingsOf measures a server. Only if it may quit can its goroutines be counted.
func holdingsOf(h *host, quit bool) (u holdings) {
	pid := h.process.Process.Pid
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	fmt.Sscan(string(regexp.MustCompile(`VmRSS:(.*)`).FindSubmatch(status)[1]), &u.kilobytes)
	files, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	u.files = len(files)
	if quit {
		h.process.Process.Signal(syscall.SIGQUIT)
		<-h.exited
		u.goroutines = len(regexp.MustCompile(`(?m)^created by main\.`).FindAllString(h.stderr.String(), -1))
		h.stderr.Reset()
	}
	return u
}

// TestSoak makes TMUX_MCP_TEST_SOAK calls, 4,000 by default, while sessions come and go.
func TestSoak(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("skipped: it reads /proc")
	}
	r := newRig(t)
	total, err := strconv.Atoi(os.Getenv("TMUX_MCP_TEST_SOAK"))
	if err != nil {
		total = 4000
	}
	r.start("cat")
	h := r.serve()
	round := func(worker, seed, calls int) {
		random := rand.New(rand.NewPCG(uint64(worker), uint64(seed)))
		for calls > 0 && !t.Failed() {
			name := fmt.Sprint("w", worker)
			do := func(tool string, args obj, want string) {
				calls--
				if got := h.beginCall(tool, args).wait(); got.isError || !strings.Contains(got.text, want) {
					t.Errorf("%s %v: want %q in:\n%s", tool, args, want, got.text)
				}
			}
			do("create-session", obj{"name": name}, name)
			do("execute-command", obj{"paneId": name, "command": "echo fir''st"}, "first")
			for range 60 {
				switch word := fmt.Sprint("n", random.Int()); random.IntN(12) {
				case 0:
					do("execute-command", obj{"paneId": name, "command": "echo fir''st " + word}, "---\nfirst "+word+"\n")
				case 1:
					do("rename", obj{"target": name + ":0", "name": word}, word)
				case 2:
					do("find-text", obj{"pattern": "^first"}, name)
				case 3:
					do("wait-for-text", obj{"paneId": name, "pattern": word, "timeout": 0.002}, "timeout")
				case 4, 5:
					do("watch-pane", obj{"paneId": name}, "first")
				case 6, 7, 8:
					do("list-panes", nil, name)
				default:
					do("capture-pane", obj{"paneId": name}, "first")
				}
			}
			do("kill-session", obj{"sessionId": name}, "killed")
		}
	}
	var used []holdings
	for half := range 2 {
		var workers sync.WaitGroup
		for worker := range 4 {
			workers.Go(func() { round(worker, half, total/8) })
		}
		workers.Wait()
		// Up to two tmux clients wait, with a descriptor for each script to come.
		eventually(t, "descriptors to be closed", func() bool { return holdingsOf(h, false).files < 2*scriptsPerClient+10 })
		used = append(used, holdingsOf(h, half == 1))
	}
	t.Logf("half way %+v; at the end %+v", used[0], used[1])
	if end := used[1]; end.kilobytes > used[0].kilobytes*3/2 || end.goroutines == 0 || end.goroutines > 10 {
		t.Error("the server is leaking")
	}
}
