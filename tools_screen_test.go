package main

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
)

// printer starts a pane that prints whatever the test writes with the func returned.
func (r *rig) printer(flags ...string) (pane string, print func(string)) {
	pane = r.start(append(flags, "--", "sleep", "1000")...)
	tty, err := os.OpenFile(r.show(pane, "#{pane_tty}"), os.O_WRONLY|syscall.O_NOCTTY, 0)
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { tty.Close() })
	count := 0
	return pane, func(text string) {
		count++ // the title shows when tmux has read it all
		fmt.Fprintf(tty, "%s\x1b]2;%d\a", text, count)
		eventually(r.t, "tmux to read", func() bool { return r.show(pane, "#{pane_title}") == fmt.Sprint(count) })
	}
}

func numbered(format string, from, to int) (text string) {
	var b strings.Builder
	for n := from; n < to; n++ {
		fmt.Fprintf(&b, format+"\n", n)
	}
	return b.String()
}

func TestCursorsStayExactOnAFullHistory(t *testing.T) {
	r := newRig(t)
	r.write(".tmux.conf", "set -g history-limit 500\n")
	pane, print := r.printer()
	hosts := []*host{r.serve(), r.serve()} // a cursor works in any process
	print("start\n")
	cursor := hosts[0].call("watch-pane", obj{"paneId": pane}).header("Cursor")
	random := rand.New(rand.NewPCG(1, 2))
	for round, n := 0, 0; round < 60; round++ {
		count := 1 + random.IntN(90)
		text := numbered([]string{"line %d", "日本 %0100d"}[round%2], n, n+count)
		n += count
		if print(text); round%10 == 9 {
			r.tmux("resize-window", "-t", pane, "-x", fmt.Sprint(70+random.IntN(60)), "-y", fmt.Sprint(10+random.IntN(30)))
		}
		got := hosts[round%2].call("watch-pane", obj{"paneId": pane, "cursor": cursor})
		equal(t, fmt.Sprint("round ", round), []string{got.header("Status"), got.header("Gap"), got.output() + "\n"}, []string{"changed", "", text})
		if cursor = got.header("Cursor"); len(cursor) > 48 {
			t.Errorf("the cursor %s is too long", cursor)
		}
	}
	equal(t, "nothing new", hosts[0].call("watch-pane", obj{"paneId": pane, "cursor": cursor}).text, "Status: unchanged\nCursor: "+cursor+"\n\n--- Output ---\n")
}

func TestCursorsAdmitGaps(t *testing.T) {
	r := newRig(t)
	r.write(".tmux.conf", "set -g history-limit 100\n")
	pane, print := r.printer()
	h := r.serve()
	cursor := h.call("watch-pane", obj{"paneId": pane}).header("Cursor")
	for _, c := range []struct{ name, print, gap, output string }{
		{"overflow from the very start", numbered("%d", 0, 1000), ".", `998\n999\z`},
		{"an unfinished line", "10%", "^$", `\A10%\z`},
		{"redrawn in place", "\r20%\n", "^$", `\A20%\z`},
		{"the same output", numbered("%d", 990, 1000), "^$", `\A990\n(?s).*999\z`},
		{"and again", numbered("%d", 990, 1000), "^$", `\A990\n(.*\n){8}999\z`},
		{"overflow", numbered("x%d", 0, 1000), "lost", `x999\z`},
		{"lines above redrawn", "\x1b[2Anew\x1b[K\n\n", "redrawn", `new\nx999\z`},
		{"clear", "\x1b[H\x1b[2J\x1b[3Jafter\n", "lost", `\Aafter\z`},
		{"full screen", "hidden\n\x1b[?1049h\x1b[2;3Hmenu", "^$", `\A\n  menu\z`},
		{"back from it", "\x1b[?1049lback\n", "^$", `\Ahidden\nback\z`},
		{"identical lines", strings.Repeat("y\n", 500), ".", `y\z`},
		{"more of them", strings.Repeat("y\n", 20), "uncertain", ""},
	} {
		print(c.print)
		got := h.call("watch-pane", obj{"paneId": pane, "cursor": cursor})
		t.Log(c.name)
		matches(t, got.header("Gap"), c.gap)
		matches(t, got.output(), c.output)
		equal(t, "caret", got.header("Caret"), map[string]string{"full screen": "2,7"}[c.name])
		cursor = got.header("Cursor")
	}
	h.refuses("watch-pane", obj{"paneId": r.start("cat"), "cursor": cursor}, "for pane %0")
	h.refuses("watch-pane", obj{"paneId": pane, "cursor": cursor[:len(cursor)-2]}, "not valid.*earlier reading")
	r.restart()
	r.sees(r.start("echo new server; cat"), "new")
	got := h.call("watch-pane", obj{"paneId": pane, "cursor": cursor})
	matches(t, got.header("Gap")+got.output(), "another tmux server.*new server")
}

// restart kills the tmux server, and waits until a new one can start.
func (r *rig) restart() {
	r.tmux("kill-server")
	r.awaitNoServer()
}

// awaitNoServer waits for the socket to close, which a dying process does last.
func (r *rig) awaitNoServer() {
	eventually(r.t, "tmux to exit", func() bool {
		c, err := net.Dial("unix", r.socket)
		if err == nil {
			c.Close()
		}
		return err != nil
	})
}

func TestWaitForText(t *testing.T) {
	r := newRig(t)
	pane, print := r.printer("-x", "20")
	h := r.serve()
	wait := func(args obj) pendingCall {
		args["paneId"] = pane
		return h.beginCall("wait-for-text", args)
	}
	print("old \x1b[1mready\x1b[m on port 8080 of this host\n$ ")
	got := wait(obj{"pattern": `ready on port (\d+) of (this)`}).wait()
	matches(t, got.text, `^Status: matched\nMatch: ready on port 8080 of this\nGroups: \["8080","this"\]\nCursor: \S+\n\n--- Output ---\nold ready on port 8080 of this host\n\$$`)
	cursor := got.header("Cursor")
	equal(t, "a prompt's space", wait(obj{"pattern": `^\$ $`, "timeout": 0}).wait().header("Status"), "matched")
	equal(t, "old text", wait(obj{"pattern": `ready|\$`, "cursor": cursor, "timeout": 0.05}).wait().header("Status"), "timeout")

	scrolled := wait(obj{"pattern": "^needle$", "cursor": cursor})
	print("\nneedle\n" + numbered("%d", 0, 1000))
	equal(t, "text that scrolled past", scrolled.wait().header("Match"), "needle")

	gone := wait(obj{"pattern": "999", "gone": true})
	equal(t, "still there", wait(obj{"pattern": "999", "gone": true, "timeout": 0.05}).wait().header("Status"), "timeout")
	print(strings.Repeat("\n", 30))
	equal(t, "gone", gone.wait().header("Status"), "gone")
	equal(t, "quiet", wait(obj{"quiet": 0.05}).wait().header("Status"), "quiet")
	equal(t, "never quiet", h.call("wait-for-text", obj{"paneId": r.start("seq 1000000000"), "quiet": 5, "timeout": 0.3}).header("Status"), "timeout")
	r.tmux("kill-session", "-t", "s2")

	cursor = h.call("watch-pane", obj{"paneId": pane}).header("Cursor")
	watch := h.beginCall("watch-pane", obj{"paneId": pane, "cursor": cursor, "timeout": 60})
	print("news\n")
	equal(t, "watch", watch.wait().output(), "news")

	h.refuses("wait-for-text", obj{"paneId": pane}, "needs a pattern")
	h.refuses("wait-for-text", obj{"paneId": pane, "pattern": "(?=x)"}, "lookaround")
	closing := r.start("read x")
	equal(t, "a pane that closes", h.call("send-keys", obj{"paneId": closing, "enter": true, "waitFor": "never"}).header("Status"), "dead")
}

func TestWaitForTextAtTheEdges(t *testing.T) {
	r := newRig(t)
	pane, h := r.start("printf 'one\\n\\nName: '; cat"), r.serve()
	r.sees(pane, "Name:")
	status := func(args obj) string {
		return h.call("wait-for-text", with(args, obj{"paneId": pane, "timeout": 0})).header("Status")
	}
	equal(t, "an empty match", status(obj{"pattern": "^$"}), "matched")
	equal(t, "a prompt's space", []string{status(obj{"pattern": "^Name: $"}), status(obj{"pattern": "^Name: $", "gone": true})}, []string{"matched", "timeout"})
}

func TestSendKeys(t *testing.T) {
	r := newRig(t)
	pane := r.start(`stty raw -echo; printf '\033[?1hgo'; cat >keys`)
	r.tmux("split-window", "-d", "-t", pane, "stty raw; cat >other")
	r.tmux("set", "-w", "-t", pane, "synchronize-panes", "on")
	r.sees(pane, "go")
	r.tmux("copy-mode", "-t", pane)
	h := r.serve()
	h.refuses("send-keys", obj{"paneId": pane, "text": "x", "keys": []string{"Enter", "Ctrl-C"}}, `unknown key "Ctrl-C".*C-c`)
	h.refuses("send-keys", obj{"paneId": pane, "text": "x", "waitFor": "["}, "regular expression")
	big := strings.Repeat("é", 400_000)
	want := "Enter;\x00\n\x1b\x03\x00\x1bx\x1bOA\x1b[1;5D\x1b[15~\x1b[Z\x7fq\r" + big
	h.beginCall("send-keys", obj{"paneId": pane, "text": "Enter;\x00\n", "keys": strings.Fields("Escape C-c C-Space M-x Up C-Left F5 BTab bspace q"), "enter": true})
	h.beginCall("send-keys", obj{"paneId": pane, "text": big})
	for i := range 50 {
		h.beginCall("send-keys", obj{"paneId": []string{pane, "s1"}[i%2], "text": fmt.Sprint(i), "timeout": 0})
		want += fmt.Sprint(i)
	}
	eventually(t, "the keys", func() bool { return len(r.read("keys")) >= len(want) })
	equal(t, "keys", r.read("keys"), want)
	equal(t, "the other pane, the mode and buffers", r.read("other")+r.show(pane, "#{pane_in_mode}")+r.tmux("list-buffers"), "1")

	cooked := r.start("echo go; cat")
	h.refuses("send-keys", obj{"paneId": cooked, "text": strings.Repeat("x", 5000)}, "limits to")
	r.tmux("select-pane", "-d", "-t", cooked)
	h.refuses("send-keys", obj{"paneId": cooked, "text": "x"}, "input is off")
}

func TestEchoDoesNotMatch(t *testing.T) {
	inEachShell(t, func(t *testing.T, r *rig, shell string) {
		pane, h := r.start("-x", "30", "--", need(t, shell), "-i"), r.serve()
		command := `sh -c 'until [ -e go ]; do sleep 0.01; done'; : FINISHED; basename /FINISHED\ now`
		got := h.call("send-keys", obj{"paneId": pane, "text": command, "enter": true, "waitFor": "FINISHED", "timeout": 1})
		equal(t, "send-keys", got.header("Status"), "timeout")
		equal(t, "wait-for-text", h.call("wait-for-text", obj{"paneId": pane, "pattern": "FINISHED", "timeout": 0}).header("Status"), "timeout")
		r.write("go", "")
		matches(t, h.call("wait-for-text", obj{"paneId": pane, "pattern": "FINISHED", "cursor": got.header("Cursor")}).output(), `(?m)^FINISHED now$`)
		h.call("send-keys", obj{"paneId": pane, "text": "echo go; cat", "enter": true, "waitFor": "^go"})
		equal(t, "an answer like the question", h.call("send-keys", obj{"paneId": pane, "text": "same", "enter": true, "waitFor": "same"}).output(), "same\nsame")
	})
}

func TestOnlyTheResponseMatches(t *testing.T) {
	r := newRig(t)
	pane, h := r.shell("bash"), r.serve()
	send := func(text, waitFor string) string {
		t.Helper()
		got := h.call("send-keys", obj{"paneId": pane, "text": text, "enter": true, "waitFor": waitFor})
		equal(t, text, got.header("Status"), "matched")
		return got.output()
	}
	matches(t, send("sleep 0.2; echo $((6*7))", `\$ $`), `\n42\n\$\z`)
	send(`read -sp 'Password: ' x; echo "$x"; read -sn1 -p 'Key: ' x; echo Ready`, "Password:")
	send("secret", "secret")
	r.sees(pane, `Key:\z`)
	equal(t, "a key with no echo", h.call("send-keys", obj{"paneId": pane, "text": "y", "waitFor": "Ready"}).header("Status"), "matched")
	for range 2 {
		matches(t, send(`printf '\033[H\033[2J\033[3J%s\n' same`, "^same"), "same")
		r.sees(pane, `same\n\$\z`)
	}
	send(need(t, "python3")+" -q", ">>> $")
	matches(t, send("import time; time.sleep(0.2); print(6*7)", ">>> "), `\n42\n>>>\z`)
	send("import pdb; pdb.run('0')", "Pdb")
	matches(t, send("import time\ntime.sleep(0.2); print('DONE'.lower(), 'DONE')", "DONE"), "done DONE")
	send("c", ">>> $")
	send("exit()", `\$ $`)
	send("sleep 0.2; echo FAIL | grep -E 'PASS|FAIL'", `\$ $`)
	equal(t, "a command recalled", h.call("send-keys", obj{"paneId": pane, "keys": []string{"Up", "Enter"}, "waitFor": "PASS|FAIL"}).header("Match"), "FAIL")
	r.sees(pane, `FAIL\n\$\z`)
	equal(t, "by other keys", h.call("send-keys", obj{"paneId": pane, "keys": []string{"C-p", "C-m"}, "waitFor": "PASS|FAIL"}).header("Match"), "FAIL")
	r.sees(pane, `FAIL\n\$\z`)

	h.call("execute-command", obj{"paneId": pane, "command": "read x\n: FINISHED", "timeout": 0})
	equal(t, "a command's second line", h.call("wait-for-text", obj{"paneId": pane, "pattern": "FINISHED", "timeout": 0}).header("Status"), "timeout")
	send("", `\$ $`)
	r.cli("send-keys", "-t", pane, "read x; echo Done", "--enter")
	equal(t, "from another process", r.cli("wait-for-text", "-t", pane, "Done", "--timeout", "0").Status, exitTimeout)
}

// A budget counts an assistant's calls and bytes.
type budget struct {
	*host
	calls, bytes int
}

func (b *budget) do(tool string, args obj) answer {
	b.t.Helper()
	got := b.call(tool, args)
	b.calls, b.bytes = b.calls+1, b.bytes+len(got.text)
	return got
}

func TestRealJobs(t *testing.T) {
	t.Parallel()
	jobs := []struct {
		name         string
		calls, bytes int
		do           func(t *testing.T, r *rig, b *budget, pane string)
	}{
		{"failing tests", 1, 600, func(t *testing.T, r *rig, b *budget, pane string) {
			r.write("p/go.mod", "module p\ngo 1.21\n")
			r.write("p/p_test.go", "package p\nimport \"testing\"\nfunc TestX(t *testing.T) { t.Error(\"no\") }\n")
			cache, _ := os.UserCacheDir()
			got := b.do("execute-command", obj{"command": "GOCACHE=" + cache + "/go-build go test -vet=off", "directory": "p", "timeout": 300})
			matches(t, got.text, `(?s)^Status: error\nExit code: 1\n.*--- Output ---\n--- FAIL: TestX.*p_test.go:3: no\n`)
		}},
		{"dev server", 5, 2000, func(t *testing.T, r *rig, b *budget, p string) {
			r.write("log", numbered("loading module %d", 0, 40)+"Listening on :8080\n")
			server := decode[pane](t, b.do("split-pane", obj{"paneId": p, "command": "tail -n 100 -f ~/log"}).text).ID
			got := b.do("wait-for-text", obj{"paneId": server, "pattern": "Listening"})
			for _, request := range []string{"GET /a 200", "GET /b 404"} {
				log, _ := os.OpenFile(r.home+"/log", os.O_WRONLY|os.O_APPEND, 0)
				fmt.Fprintln(log, request)
				log.Close()
				got = b.do("watch-pane", obj{"paneId": server, "cursor": got.header("Cursor"), "timeout": 60})
				equal(t, "new lines", got.output(), request)
			}
			b.do("kill-pane", obj{"paneId": server})
		}},
		{"REPL", 4, 900, func(t *testing.T, r *rig, b *budget, pane string) {
			for _, step := range [][2]string{{need(t, "python3") + " -q", ">>>"}, {"x = 6", ">>>"}, {"x * 7", "^42$"}, {"exit()", `^\$`}} {
				equal(t, step[0], b.do("send-keys", obj{"paneId": pane, "text": step[0], "enter": true, "waitFor": step[1]}).header("Status"), "matched")
			}
		}},
		{"prompt", 3, 750, func(t *testing.T, r *rig, b *budget, pane string) {
			got := b.do("execute-command", obj{"paneId": pane, "command": `sh -c 'printf "Go on? [y/n] "; read x; echo got $x; exit 3'`})
			matches(t, b.do("send-keys", obj{"paneId": pane, "text": "y", "enter": true, "waitFor": "got"}).output(), "got y")
			equal(t, "code", b.do("get-command-result", obj{"commandId": got.commandID(), "timeout": 60}).header("Exit code"), "3")
		}},
		{"find the error", 1, 500, func(t *testing.T, r *rig, b *budget, _ string) {
			for i := range 6 {
				r.sees(r.start(fmt.Sprintf("seq 300; [ %d = 4 ] && echo ERROR: disk full; seq 400; cat", i)), "400")
			}
			equal(t, "found", b.do("find-text", obj{"pattern": "ERROR"}).text, "%5 s6:0.0:301: ERROR: disk full")
		}},
		{"edit in vi", 3, 1500, func(t *testing.T, r *rig, b *budget, pane string) {
			got := b.do("execute-command", obj{"paneId": pane, "command": need(t, "vi") + " -u NONE file"})
			matches(t, got.output(), `~\n~`)
			b.do("send-keys", obj{"paneId": pane, "text": `i-a = 1; b = "x y";`, "keys": []string{"Escape", ":", "w", "q"}, "enter": true})
			b.do("get-command-result", obj{"commandId": got.commandID(), "timeout": 60})
			equal(t, "file", r.read("file"), `-a = 1; b = "x y";`+"\n")
		}},
	}
	for _, job := range jobs {
		t.Run(job.name, func(t *testing.T) {
			r := newRig(t)
			b := &budget{host: r.serve()}
			job.do(t, r, b, r.shell("bash"))
			if t.Logf("%d calls, %d bytes", b.calls, b.bytes); b.calls > job.calls || b.bytes > job.bytes {
				t.Errorf("over the budget of %d calls and %d bytes", job.calls, job.bytes)
			}
		})
	}
}
