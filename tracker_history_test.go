package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// recordingShell starts a shell whose rc file ends with the line for shell-init.
func (r *rig) recordingShell(name string, flags ...string) string {
	r.addToRC(name, strings.Replace(shell(name).initLine(), "tmux-mcp", product, 1))
	return r.shell(name, flags...)
}

// A typist enters commands as the person would, and reads them back.
type typist struct {
	r       *rig
	h       *host
	pane    string
	entered int
}

// enter types a line, and waits for the shell to have recorded its start.
func (y *typist) enter(line string) {
	y.r.t.Helper()
	terminal, _ := openTTY(y.r.show(y.pane, "#{pane_tty}"))
	defer terminal.close()
	eventually(y.r.t, "the line editor", func() bool { mode, _ := terminal.mode(); return mode.isLineEditor(posix) })
	y.r.atPrompt(y.pane)
	y.r.types(y.pane, line+"\r")
	y.entered++
	eventually(y.r.t, "the record of "+line, func() bool { return len(y.r.records(y.pane).commands()) >= y.entered })
}

func (r *rig) records(pane string) shellDir {
	var pid int
	fmt.Sscan(r.show(pane, "#{pane_pid}"), &pid)
	return shellRootBeside(r.socket).of(pid)
}

// run enters a line, and returns what capture-commands says once it has ended.
func (y *typist) run(line string) answer {
	y.r.t.Helper()
	y.enter(line)
	return y.h.call("capture-commands", obj{"paneId": y.pane, "timeout": patience.Seconds()})
}

func (r *rig) keepsColours() bool { return !strings.HasPrefix(r.show("", "#{version}"), "3.2") }

func TestWhyDidThatFail(t *testing.T) {
	inEachHelperShell(t, func(t *testing.T, r *rig, shell string) {
		y := typist{r: r, h: r.serve("--read-only"), pane: r.recordingShell(shell)}
		r.attach(y.pane)
		y.run("seq 40")
		y.run("cd /usr")
		y.run("sh -c 'echo no such target >&2; exit 2'")
		got := y.h.call("capture-commands", nil)
		matches(t, got.text, `\AStatus: error\nExit code: 2\nCommand: sh -c 'echo no such target >&2; exit 2'\nDirectory: /usr\nDuration: \d+\.\ds\nPane: `+
			y.pane+`\n\n--- Output ---\nno such target\n\z`)
		if extra := len(got.text) - len(got.output()); extra >= 200 {
			t.Errorf("the reply costs %d bytes more than the output", extra)
		}

		y.enter("sh -c 'echo working; until [ -e ~/go ]; do sleep 0.01; done; echo done; exit 5'")
		r.sees(y.pane, `working\z`)
		got = y.h.call("capture-commands", nil)
		equal(t, "while it runs", got.header("Status")+got.header("Exit code")+" "+got.output(), "pending working\n")
		waiting := y.h.beginCall("capture-commands", obj{"timeout": 60})
		r.write("go", "")
		got = waiting.wait()
		equal(t, "at its end", got.header("Exit code")+" "+got.output(), "5 working\ndone\n")

		all := decode[[]capturedCommand](t, r.cli("capture-commands", "-t", y.pane, "--last", "9", "--json").Stdout)
		equal(t, "commands", len(all), 4)
		equal(t, "the second", all[1].Command+"|"+all[1].Directory+"|"+all[1].Output, "cd /usr|"+r.home+"|")
	})
}

// awkwardOutputs are commands for any shell, and what each prints.
var awkwardOutputs = [][2]string{
	{"echo same", "same\n"}, {"echo same", "same\n"}, {"true", ""}, {"printf abc", "abc"},
	{`printf '\\044 ls\\n%% ls\\n❯ ls\\nend\\n'`, "$ ls\n% ls\n❯ ls\nend\n"},
	{"printf '%0150d\\n' 7", strings.Repeat("0", 149) + "7\n"},
	{"echo " + strings.Repeat("long ", 30) + "| wc -w", "30\n"},
	{"seq 300 | tail -n 250", ""}, {"echo 'two\rlines'", "two\nlines\n"},
}

func checkAwkwardOutputs(t *testing.T, r *rig, shell string, mayBeTall bool) {
	y := typist{r: r, h: r.serve(), pane: r.recordingShell(shell)}
	var want []string
	for _, c := range awkwardOutputs {
		if strings.HasPrefix(c[0], "seq") {
			for n := 51; n <= 300; n++ {
				c[1] += fmt.Sprintln(n)
			}
		}
		if c[0] == "printf abc" && shell == "bash" && mayBeTall && strings.Contains(r.read(".bashrc"), "starship") {
			c[1] += "\n" // the prompt begins with a newline, which cannot be told from the output's
		}
		want = append(want, c[1])
		got := y.run(strings.ReplaceAll(c[0], `\\`, `\`))
		if !r.keepsColours() && (got.header("Gap") != "" || got.header("Note") != "") {
			continue // it says that it does not know
		}
		equal(t, "output of "+c[0]+" "+got.header("Gap"), got.output(), c[1])
		equal(t, "command", got.header("Command"), strings.NewReplacer("\r", `\n`, `\\`, `\`).Replace(c[0]))
	}
	r.atPrompt(y.pane)
	r.types(y.pane, "\r")
	r.tmux("resize-window", "-t", y.pane, "-x", "43")
	y.h.call("wait-for-text", obj{"paneId": y.pane, "quiet": 0.3})
	for i, k := range decode[[]capturedCommand](t, r.cli("capture-commands", "-t", y.pane, "--last", fmt.Sprint(len(want)), "--json").Stdout) {
		isDoubted := !r.keepsColours() && k.Gap+k.Note != ""
		isRedrawn := mayBeTall && i == len(want)-1 // a shell leaves pieces of a wide prompt behind when it is narrowed
		if !isDoubted && !isRedrawn {
			equal(t, "after a resize, "+k.Command, k.Output, want[i])
		}
	}
}

func TestOutputIsPlaced(t *testing.T) {
	inEachHelperShell(t, func(t *testing.T, r *rig, shell string) { checkAwkwardOutputs(t, r, shell, false) })
}

func TestOutputIsPlacedUnderFrameworks(t *testing.T) {
	t.Parallel()
	for _, c := range frameworks {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t)
			r.addToRC(c.shell, c.rc(t))
			checkAwkwardOutputs(t, r, c.shell, true)
		})
	}
}

func TestLostOutputIsAdmitted(t *testing.T) {
	inEachHelperShell(t, func(t *testing.T, r *rig, shell string) {
		r.write(".tmux.conf", "set -g history-limit 50\n")
		y := typist{r: r, h: r.serve(), pane: r.recordingShell(shell)}
		y.run("echo earlier")
		got := y.run("seq 500")
		matches(t, got.header("Gap"), "left the scrollback")
		if r.keepsColours() {
			matches(t, got.output(), `\A(\d+\n)+500\n\z`)
		}
		first := decode[[]capturedCommand](t, r.cli("capture-commands", "-t", y.pane, "--last", "2", "--json").Stdout)[0]
		equal(t, "the earlier one", first.Command+"|"+first.Output+"|"+first.Gap, "echo earlier||"+gapAll)
	})
}

func TestHiddenCommandsAreNotRecorded(t *testing.T) {
	inEachHelperShell(t, func(t *testing.T, r *rig, shell string) {
		r.addToRC(shell, map[string]string{
			"bash": "HISTCONTROL=ignoreboth HISTIGNORE='*FILTERED*'",
			"zsh":  `setopt histignorespace histignoredups; zshaddhistory() { [[ $1 != *FILTERED* ]] }`,
		}[shell])
		y := typist{r: r, h: r.serve(), pane: r.recordingShell(shell)}
		y.run("echo public")
		equal(t, "a repeat", y.run("echo public").output(), "public\n")
		hidden := []string{" sh -c 'echo SECRET; exit 3'", " echo public"}
		if shell != "fish" {
			hidden = append(hidden, "echo FILTERED")
		}
		for i, line := range hidden {
			got := y.run(line)
			equal(t, line, got.header("Exit code")+got.header("Command")+got.output(), []string{"3", "0", "0"}[i])
			matches(t, got.header("Note"), "history")
		}
		if r.keepsColours() {
			y.enter("sh -c 'echo again; until [ -e go ]; do sleep 0.01; done'")
			r.sees(y.pane, `again\z`)
			r.types(y.pane, " true SECRET\r")
			r.sees(y.pane, `again\n true SECRET\z`)
			r.write("go", "")
			y.entered++
			y.run("true")
			equal(t, "with one typed ahead", decode[[]capturedCommand](t, r.cli("capture-commands", "-t", y.pane, "--last", "3", "--json").Stdout)[0].Output, "again\n")
		}

		dir := r.records(y.pane)
		lacks(t, dir.readLog("0"), "SECRET|FILTERED")
		info, _ := os.Stat(filepath.Dir(dir.path))
		equal(t, "permissions", info.Mode().Perm(), 0o700)
		r.start("cat")
		r.tmux("kill-pane", "-t", y.pane)
		eventually(t, "the record to go with the shell", func() bool { _, err := os.Stat(dir.path); return err != nil })
	})
}

func TestOurOwnCommandsAreRecorded(t *testing.T) {
	inEachHelperShell(t, func(t *testing.T, r *rig, shell string) {
		r.start("cat")
		if shell == "bash" && r.keepsColours() {
			r.addToRC(shell, `PS1='\n\[\e[32m\]\w $(echo mm5 | tr -d "\n")\[\e[0m\]\n\$ '`)
		}
		pane, h := r.recordingShell(shell), r.serve()
		matches(t, h.call("capture-commands", obj{"paneId": pane}).header("Note"), "No command has run")
		r.write("ends", "echo ending; exit 5\n")
		for _, command := range []string{"echo ours", "source ./ends", "echo x; exit 4", "echo one\n\n# why\necho two"} {
			want := h.run(pane, command)
			got := r.serve().call("capture-commands", obj{"paneId": pane, "timeout": 30})
			equal(t, "command", got.header("Command"), strings.ReplaceAll(command, "\n", `\n`))
			if r.keepsColours() {
				equal(t, command, got.output(), want.output())
			}
			equal(t, command, got.header("Exit code"), want.header("Exit code"))
		}
	})
}

func TestCaptureCommandsWithoutTheRCLine(t *testing.T) {
	r := newRig(t)
	pane, h := r.shell("zsh"), r.serve()
	r.types(pane, "sh -c 'echo working; until [ -e go ]; do sleep 0.01; done; echo done'\r")
	r.sees(pane, `working\z`)
	equal(t, "while it runs", h.call("capture-commands", obj{"paneId": pane}).header("Status"), "pending")
	waiting := h.beginCall("capture-commands", obj{"paneId": pane, "timeout": 60})
	r.write("go", "")
	got := waiting.wait()
	matches(t, got.output(), `working\ndone\n%`)
	equal(t, "exit code", got.header("Exit code"), "")
	matches(t, got.header("Note"), `eval "\$\(tmux-mcp shell-init zsh\)"`)
}

func TestTheRCLineDisturbsNothing(t *testing.T) {
	inEachHelperShell(t, func(t *testing.T, r *rig, name string) {
		equal(t, "outside tmux", r.cli("shell-init", name), outcome{})
		line := strings.Replace(shell(name).initLine(), "tmux-mcp", product, 1)
		r.addToRC(name, line) // and so twice
		y := typist{r: r, h: r.serve(), pane: r.recordingShell(name)}
		status := map[bool]string{true: "$status", false: "$?"}[name == "fish"]
		y.run(line)
		y.run("sh -c 'exit 7'")
		equal(t, "the status", y.run("echo "+status).output(), "7\n")
		equal(t, "commands", len(r.records(y.pane).commands()), 3)

		dir := r.records(y.pane)
		os.Remove(dir.logs() + "0")
		os.Symlink("/dev/full", dir.logs()+"0")
		for i, word := range []string{"full", "gone"} {
			r.atPrompt(y.pane)
			r.types(y.pane, "echo "+word+" "+status+"\r")
			r.sees(y.pane, `\n7\n.+echo full \S+\nfull 0\n`+strings.Repeat(`.+\ngone 0\n`, i)+`.+\z`)
			os.RemoveAll(dir.path)
		}
	})
}

func TestParseRecord(t *testing.T) {
	entry := func(fields ...string) string { return "\x1e" + strings.Join(fields, "\x00") + "\x1f" }
	log := entry("P", "0", "    9  old\n") + entry("S", "0", "10,5", "/a", "may-hide", "   10  make\n") + entry("E", "0", "12.0", "2", "") +
		entry("P", "1", "   10  make\n") + "\x1eS\x001\x00cut short" + entry("S", "1", "13", "/a", "may-hide", "   10  make\n")
	var got []string
	for _, k := range parseRecord(log) {
		got = append(got, fmt.Sprint(k.number, " ", k.text, " ", k.visibility, " ", k.duration, " ", number(k.code)))
	}
	equal(t, "commands", got, []string{"0 make 0 1.5s 2", "1 make 2 0s "})
}

func TestACommandThatEndsAtTheMargin(t *testing.T) {
	inEachHelperShell(t, func(t *testing.T, r *rig, shell string) {
		r.addToRC(shell, map[string]string{"fish": "function fish_prompt; echo -n '> '; end"}[shell])
		y := typist{r: r, h: r.serve(), pane: r.recordingShell(shell)}
		for _, columns := range []int{79, 80, 81, 160} {
			word := strings.Repeat("y", columns-len("$ echo "))
			if got := y.run("echo " + word); r.keepsColours() {
				equal(t, fmt.Sprint(columns, " columns"), got.output(), word+"\n")
			}
		}
	})
}
