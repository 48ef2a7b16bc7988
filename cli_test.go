package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func TestCommandLineRunsACommandWithNoServer(t *testing.T) {
	r := newRig(t)
	for range 5 { // each meets the last one's server on its way out
		equal(t, "outcome", r.cli("execute-command", `printf 'a\tb '; sh -c 'exit 9'`), outcome{"a\tb ", "", 9})
	}
	eventually(t, "tmux to exit", func() bool { return r.tmuxCommand("list-sessions").Run() != nil })
	if got := r.cli("execute-command", "seq -f %0999.0f 20000"); got.Stdout != numbered("%0999d", 1, 20001) || got.Stderr != "" {
		t.Errorf("a long output came as %d bytes, with %q", len(got.Stdout), got.Stderr)
	}
}

func TestCommandLine(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct {
		args           string
		stdout, stderr string
		status         int
	}{
		{"list-sessions", `^$`, `^$`, 0},
		{"create-session|dev|--directory|/usr", `^ID  NAME  ATTACHED  WINDOWS  PANE-ID\n\$0  dev   no        1        %0\n$`, `^$`, 0},
		{"execute-command|--json|-t|dev|pwd", `^\{"status":"completed","exitCode":0,"command":"pwd","pane":"%0","output":"/usr\\n"\}\n$`, `^$`, 0},
		{"list-panes|--scope|dev", `^ID  WINDOW-ID  ACTIVE  TITLE +TARGET   WINDOW +COMMAND  DIRECTORY  WIDTH  HEIGHT\n%0  @0 .* dev:0.0  \S+ +bash     /usr       80     2[34]\n$`, `^$`, 0},
		{"send-keys|-t|dev|echo D''one|--enter|--wait-for|Done", `echo D''one\nDone\n`, `^$`, 0},
		{"wait-for-text|-t|dev|Done|--json", `^\{"status":"matched","match":"Done","cursor":"\S+","output":`, `^$`, 0},
		{"wait-for-text|-t|dev|Never|--timeout|0.05", `Done`, `timed out`, 124},
		{"capture-pane|-t%0", `\nDone\n`, `^$`, 0},
		{"execute-command|-tdev|--|-tx 2>&-; echo -Sx", `^-Sx\n$`, `^$`, 0},
		{"send-keys|-t|dev|-tdev", `^$`, `goes last, after --`, 2},
		{"find-text|^Done", `^%0 dev:0.0:4: Done\n$`, `^$`, 0},
		{"find-text|--|-nothing", `^$`, `^$`, 1},
		{"find-session|de", `not found`, `^$`, 1},
		{"capture-pane|-t|nope", `^$`, `^Error: .*not found`, 1},
		{"execute-command|-t|nope|true", `^$`, `^Error: .*not found`, 125},
		{"--read-only|kill-session|-t|dev", `^$`, `--read-only`, 1},
		{"execute-command|-t|dev|echo a; sleep 100|--timeout|3", `^a\n$`, `still executing`, 124},
		{"send-keys|-t|dev|--keys|C-c|--keys|C-u", ``, `^$`, 0},
		{"send-keys", `^$`, `needs -t TARGET`, 2},
		{"ls", `^ID .*\n%0 `, `^$`, 0},
		{"run|-t|dev|sh|-c|echo \"$@\"; exit 3|sh|-t|--json", `^-t --json\n$`, `^$`, 3},
		{"run|--json|echo|a b", `"command":"echo 'a b'"`, `^$`, 0},
		{"run|-t|nope|true", `^$`, `not found`, 125},
		{"run|-t|dev", `^$`, `run needs`, 2},
		{"list-pnaes", `^$`, `did you mean list-panes\?`, 2},
		{"capture-pane|--line|5", `^$`, `unknown flag --line \(did you mean --lines\?\)`, 2},
		{"capture-pane|--paneId|%0", `^$`, `did you mean -t\?`, 2},
		{"--readonly", `^$`, `did you mean --read-only\?`, 2},
		{"--read-only|kill-session|--read-only=false|-t|dev", `^$`, `not offered with --read-only`, 1},
		{"--tools|agents|kill-session|--tools|all|-t|dev", `^$`, `not offered with --tools agents`, 1},
		{"completion|tcsh", `^$`, `one of bash, zsh, fish`, 2},
		{"attach|--help", `^Usage: tmux-mcp attach \[TARGET\]`, `^$`, 0},
		{"capture-pane|-t|dev|--lines|many", `^$`, `whole number`, 2},
		{"execute-command|echo|hi", `^$`, `unexpected argument "hi"`, 2},
		{"list-panes|--bogus", `^$`, `bogus.*help list-panes`, 2},
		{"--tools|some", `^$`, `tmux, agents or all`, 2},
		{"nope", `^$`, `unknown tool`, 2},
		{"get-command-result|x", `^$`, `MCP clients only`, 2},
		{"attach|dev", `^$`, `needs a terminal`, 1},
		{"--help", `(?s)^tmux-mcp lets.*  split-pane +Split`, `^$`, 0},
		{"split-pane|--help", `(?s)^Usage: tmux-mcp split-pane -t TARGET.*--direction horizontal\|vertical.*Example`, `^$`, 0},
		{"--version", `^tmux-mcp \S+\n$`, `^$`, 0},
		{"--debug|kill-session|-t|dev", `^Session \$0 has been killed\n$`, `kill-session`, 0},
	} {
		got := r.cli(strings.Split(c.args, "|")...)
		if !regexp.MustCompile(c.stdout).MatchString(got.Stdout) || !regexp.MustCompile(c.stderr).MatchString(got.Stderr) || got.Status != c.status {
			t.Errorf("%s: want %s, %s and %d, got %#v", c.args, c.stdout, c.stderr, c.status, got)
		}
	}
	r.start("cat")
	matches(t, r.finish(r.command(product, "-S"+r.socket, "list-sessions")).Stdout, ` s1 `)
	fromStdin := r.product("execute-command", "-")
	fromStdin.Stdin = strings.NewReader("cat <<E\nx\nE\n")
	equal(t, "a command on stdin", r.finish(fromStdin), outcome{Stdout: "x\n"})
}

func TestEveryExampleParses(t *testing.T) {
	r := newRig(t)
	for _, tool := range allCommands() {
		words := strings.Split(r.finish(r.command("sh", "-c", `printf '%s\0' `+tool.name+" "+tool.example)).Stdout, "\x00")
		line, err := parseCommandLine(tool, &options{group: "all"}, words[1:len(words)-1])
		if err == nil {
			_, err = tool.decode(line.args)
		}
		if err != nil {
			t.Errorf("%s: %v", tool.exampleLine(), err)
		}
	}
}

// streaming starts c, and returns its stdout and stderr as they come.
func (r *rig) streaming(c *exec.Cmd) (stdout, stderr *bufio.Reader) {
	out, _ := c.StdoutPipe()
	errs, _ := c.StderrPipe()
	if err := c.Start(); err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { c.Process.Kill() })
	return bufio.NewReader(out), bufio.NewReader(errs)
}

func nextLine(r *bufio.Reader) string {
	line, _ := r.ReadString('\n')
	return line
}

func TestCommandLineStreamsAndInterrupts(t *testing.T) {
	r := newRig(t)
	pane := r.shell("bash")
	c := r.product("execute-command", "-t", pane, "echo first; read -p 'Name: ' x; echo hi $x; sleep 100")
	stdout, stderr := r.streaming(c)
	equal(t, "before the end", nextLine(stdout), "first\n")
	matches(t, nextLine(stderr), "waiting for input in pane %0.*Name:")
	r.types(pane, "me\r")
	equal(t, "after input", nextLine(stdout)+nextLine(stdout), "Name: me\nhi me\n")
	eventually(t, "sleep", func() bool { return r.show(pane, "#{pane_current_command}") == "sleep" })
	c.Process.Signal(os.Interrupt)
	io.ReadAll(stdout)
	c.Wait()
	equal(t, "exit status", c.ProcessState.ExitCode(), 130)
	equal(t, "the pane is free", r.cli("execute-command", "-t", pane, "echo free").Stdout, "free\n")
}

func TestCommandLineEndsWithItsReader(t *testing.T) {
	r := newRig(t)
	pane := r.start("while echo line; do sleep 0.01; done")
	for _, args := range []string{"watch-pane --follow -t " + pane, "execute-command 'while echo line; do sleep 0.01; done'"} {
		equal(t, args, r.finish(r.command("sh", "-c", product+" -S "+r.socket+" "+args+" | head -n 1")), outcome{Stdout: "line\n"})
	}
}

func TestFollow(t *testing.T) {
	r := newRig(t)
	pane, print := r.printer()
	print("one\ntw")
	c := r.product("watch-pane", "-t", pane, "--follow")
	stdout, _ := r.streaming(c)
	equal(t, "the screen", nextLine(stdout), "one\n")
	print("o\n")
	equal(t, "a line in two parts", nextLine(stdout), "two\n")
	print("\n\n")
	print("same\n\n")
	equal(t, "blank lines", nextLine(stdout)+nextLine(stdout)+nextLine(stdout)+nextLine(stdout), "\n\nsame\n\n")
	print("same\n" + numbered("%d", 0, 500))
	equal(t, "a repeated line", nextLine(stdout), "same\n")
	for n := range 500 {
		equal(t, "line", nextLine(stdout), fmt.Sprintln(n))
	}
	r.tmux("kill-pane", "-t", pane)
	rest, _ := io.ReadAll(stdout)
	c.Wait()
	equal(t, "the end", outcome{Stdout: string(rest), Status: c.ProcessState.ExitCode()}, outcome{Status: 1})
}

func TestOnATerminal(t *testing.T) {
	outer := newRig(t)
	terminal := outer.shell("bash", "-x", "140", "-y", "100")
	outer.types(terminal, product+"\r")
	outer.sees(terminal, `(?s)is an MCP server for a client to start.*Usage:.*\n\$\z`)

	outer.types(terminal, "clear; "+product+" -S "+outer.socket+` execute-command 'printf Work"ing"; until [ -e go ]; do sleep 0.01; done; printf "\rok\033[K\n"'`+"\r")
	outer.sees(terminal, `Working\z`)
	outer.write("go", "")
	outer.sees(terminal, `(?m)^ok\n\$\z`)

	// The pane is only a terminal here: the product is aimed at a second server.
	inner := *outer
	inner.socket += "2"
	t.Cleanup(func() { inner.tryTmux("kill-server") })
	inner.start("cat")
	target := inner.tmux("new-window", "-d", "-P", "-F", "#{pane_id}", "-n", "logs", "echo inside; cat")
	outer.types(terminal, product+" -S "+inner.socket+" attach s2:logs\r")
	outer.sees(terminal, "inside")
	equal(t, "attached to", inner.tmux("list-clients", "-F", "#{pane_id}"), target)
}

func TestServerOverSSH(t *testing.T) {
	r := newRig(t)
	ssh := r.startSSH()
	h := newHost(t, r.command(ssh[0], append(ssh[1:], fmt.Sprintf("PATH=%s TMPDIR=%s SHELL=/bin/bash %s -S %s", shellQuote(os.Getenv("PATH")), r.temp, product, r.socket))...))
	matches(t, h.call("execute-command", obj{"command": "echo far $SSH_CONNECTION"}).output(), "^far")
}

func TestASlowReaderIsNoWaitForInput(t *testing.T) {
	r := newRig(t)
	pane := r.shell("bash")
	c := r.product("execute-command", "-t", pane, "seq -f %0999.0f 1000")
	stdout, stderr := r.streaming(c)
	r.sees(pane, `1000\n\$\z`)
	r.cli("wait-for-text", "-t", pane, "--quiet", "1")
	all, _ := io.ReadAll(stdout)
	said, _ := io.ReadAll(stderr)
	equal(t, "output, and remarks", []any{len(all), string(said)}, []any{1_000_000, ""})
}

func TestRunKeepsEachWord(t *testing.T) {
	t.Parallel()
	words := []string{"a b", "", "$HOME", "*", "it's", `back\slash`, "~", "=ls", "%self", "a;b", "{x,y}", "#", "!!", "-", "G", "two\nlines", "--k=v"}
	for _, shell := range []string{"bash", "zsh", "fish", "dash"} {
		t.Run(shell, func(t *testing.T) {
			r := newRig(t)
			r.write(".zshrc", "alias -g G='| grep'\n")
			got := r.cli(append([]string{"run", "-t", r.shell(shell), "printf", "<%s>"}, words...)...)
			equal(t, "outcome", got, outcome{Stdout: "<" + strings.Join(words, "><") + ">"})
		})
	}
}

func TestOutputThatCannotBeWrittenIsAnError(t *testing.T) {
	r := newRig(t)
	if _, err := os.Stat("/dev/full"); err != nil {
		missing(t, "/dev/full")
	}
	r.sees(r.start("echo text; cat"), "text")
	for args, status := range map[string]int{
		"ls": 1, "ls --json": 1, "capture-pane -t s1": 1, "watch-pane -t s1 --follow": 1, "find-text text": 1, "run echo hi": 125,
		"help": 1, "--version": 1, "completion zsh": 1, "register --print": 1, `<<E` + "\n" + `{"jsonrpc":"2.0","id":1,"method":"ping"}` + "\nE": 1,
	} {
		got := r.finish(r.command("sh", "-c", product+" >/dev/full -S "+r.socket+" "+args))
		equal(t, args, got, outcome{"", "Error: cannot write the output: no space left on device\n", status})
	}
}

func TestNearestName(t *testing.T) {
	names := []string{"ls", "run", "list-panes", "list-tasks", "send-keys", "execute-command", "status"}
	for mistyped, want := range map[string]string{
		"list-pane": "list-panes", "lsit-tasks": "list-tasks", "sendKeys": "send-keys", "exec": "execute-command", "stauts": "status",
		"rnu": "run", "xy": "", "deploy": "", "": "",
	} {
		equal(t, mistyped, nearest(mistyped, names), want)
	}
}

func TestAttachNextFromAKeyBinding(t *testing.T) {
	r := newAgentRig(t)
	r.named("mine", "")
	p := r.attach("mine")
	r.bash("done")
	blocked := r.bash("blocked")
	r.add("echo finished", obj{"agent": "done"})
	r.add("read -p 'Sure? ' x", obj{"agent": "blocked"})
	eventually(t, "the line", func() bool { return r.cli("status").Stdout == "▲1 ✓1\n" })

	r.tmux("bind-key", "-n", "C-g", "run-shell", product+" -S "+r.socket+" attach --next")
	p.presses("\a")
	eventually(t, "the client to switch", func() bool { return r.tryTmux("list-clients", "-F", "#{pane_id}") == blocked.PaneID })
	r.tmux("switch-client", "-t", "mine")
	r.call("kill-agent", obj{"agent": "blocked"})
	matches(t, r.cli("attach", "--next").Stderr, "needs a terminal")
	equal(t, "after an attach that failed", r.cli("status").Stdout, "✓1\n")
}

// BenchmarkSubcommands times those that run for each new shell, each Tab or each redraw of the status line.
func BenchmarkSubcommands(b *testing.B) {
	r := newAgentRig(b)
	for i := range 20 {
		r.bash(fmt.Sprint("a", i))
	}
	for name, args := range map[string][]string{
		"completion": {"completion", "zsh"}, "status": {"status"}, "ls": {"ls"},
		"complete-tool": {"complete-line", "tmux-mcp li"}, "complete-target": {"complete-line", "tmux-mcp attach a"},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if got := r.cli(args...); got.Status != 0 || got.Stdout == "" {
					b.Fatalf("%+v", got)
				}
			}
		})
	}
}
