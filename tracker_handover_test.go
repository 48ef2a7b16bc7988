package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestHalfTypedTextSurvives(t *testing.T) {
	inEachShell(t, func(t *testing.T, r *rig, shell string) {
		h, ssh := r.serve(), r.startSSH()
		states := map[string]string{"plain": "", "caret at the start": "\x01", "caret within": "\x02\x02", "behind ssh": ""}
		for name, moves := range states {
			if shell == "dash" && moves != "" {
				continue
			}
			for _, typed := range []string{"echo all", "echo cost 5% ", "echo x # "} {
				pane := r.shell(shell)
				h.run(pane, "true")
				if name == "behind ssh" {
					pane = r.start(slices.Concat([]string{"--"}, ssh, []string{"-t", "exec " + shell + " -i"})...)
				}
				r.atPrompt(pane)
				r.types(pane, typed+moves)
				r.sees(pane, strings.TrimSpace(typed))
				h.refuses("execute-command", obj{"paneId": pane, "command": "touch ran"}, "not run")
				r.types(pane, "\r")
				r.sees(pane, `(?m)^(all|cost 5%|x( #)?)$`)
			}
		}
		pane := r.shell(shell)
		r.types(pane, "echo 'open\r")
		r.sees(pane, `open(\n|\z)`)
		eventually(t, "the next line", func() bool { return r.show(pane, "#{cursor_y}") == "1" })
		h.refuses("execute-command", obj{"paneId": pane, "command": "touch ran"}, "not run")
		r.types(pane, "shut'\r")
		r.sees(pane, `(?m)^open\nshut$`)
		if _, err := os.Stat(r.home + "/ran"); err == nil {
			t.Error("a refused command ran")
		}
	})
}

func TestTextTypedDuringACommandSurvives(t *testing.T) {
	inEachShell(t, func(t *testing.T, r *rig, shell string) {
		pane, h := r.shell(shell), r.serve()
		for _, last := range []string{"echo", "true"} { // which leaves the prompt on a line of its own, or after the text
			id := h.call("execute-command", obj{"paneId": pane, "command": "sh -c 'echo go; until [ -e " + last + " ]; do sleep 0.01; done'; " + last, "waitFor": "go"}).commandID()
			r.types(pane, "echo >>theirs whole")
			r.sees(pane, `whole\z`)
			r.write(last, "")
			h.call("get-command-result", obj{"commandId": id, "timeout": 30})
			h.refuses("execute-command", obj{"paneId": pane, "command": "touch ran"}, "text typed")
			r.types(pane, "\r")
			eventually(t, "their line", func() bool { return r.read("theirs") != "" })
			equal(t, "their line", h.run(pane, "cat theirs; rm theirs").output(), "whole\n")
		}
	})
}

// An interrupt would discard what the shell has yet to read, and so no refusal may invite one.
func TestTextThatTheShellHasYetToRead(t *testing.T) {
	r := newRig(t)
	r.write(".zshrc", r.read(".zshrc")+"hold() { : >held; until [[ -e go ]]; do :; done; }; zle -N hold; bindkey ^G hold")
	pane, h := r.shell("zsh"), r.serve()
	h.run(pane, "true")
	r.sees(pane, `true\n%\z`)
	r.types(pane, "\a")
	eventually(t, "the shell to be held", func() bool { _, err := os.Stat(r.home + "/held"); return err == nil })
	r.types(pane, "echo theirs")
	terminal, _ := openTTY(r.show(pane, "#{pane_tty}"))
	defer terminal.close()
	eventually(t, "their keys to arrive", terminal.hasInput)
	h.refuses("execute-command", obj{"paneId": pane, "command": "true"}, "has yet to read")
	r.write("go", "")
	r.types(pane, "\r")
	r.sees(pane, `% echo theirs\ntheirs\n%\z`)
}

// The hook acts for the person between our look at the prompt and our first key.
func TestTypingJustBeforeTheStub(t *testing.T) {
	inEachShell(t, func(t *testing.T, r *rig, shell string) {
		h := r.serve()
		r.write("copy", "#!/bin/sh\nexec cat >fed\n")
		for _, c := range []struct{ act, then, file string }{
			{`'echo theirs >typed'`, "\r", "typed"},
			{`./copy Enter; run-shell 'until [ -e ~/fed ]; do sleep 0.01; done'`, "theirs\r", "fed"},
		} {
			pane := r.shell(shell)
			h.run(pane, "true")
			r.tmux("set-hook", "-g", "after-pipe-pane", "set-hook -gu after-pipe-pane; send-keys -t "+pane+" "+c.act)
			h.refuses("execute-command", obj{"paneId": pane, "command": "true", "timeout": 2}, "not run")
			r.types(pane, c.then)
			eventually(t, "their line", func() bool { return r.read(c.file) != "" })
			equal(t, c.file, r.read(c.file), "theirs\n")
		}
	})
}

// One more letter, between our look and the probe's step back, leaves the caret where an empty line would.
func TestTypingJustBeforeTheProbe(t *testing.T) {
	inEachShell(t, func(t *testing.T, r *rig, shell string) {
		pane, h := r.shell(shell), r.serve()
		r.types(pane, "touch ")
		eventually(t, "their text", func() bool { return strings.Contains(r.tmux("capture-pane", "-p", "-t", pane), "touch") })
		r.tmux("set-hook", "-g", "after-pipe-pane", "set-hook -gu after-pipe-pane; send-keys -t "+pane+" X")
		h.refuses("execute-command", obj{"paneId": pane, "command": "touch ran"}, "not run")
		r.types(pane, "Y\r")
		eventually(t, "their file", func() bool { files, _ := filepath.Glob(r.home + "/*[XY]"); return files != nil })
		equal(t, "files", h.run(pane, "ls").output(), "XY\n")
	})
}

func TestWhatAShellPrintsIsNotTakenForTyping(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		shell, first string
		width        int
	}{
		{"bash", `trap 'echo "[$BASH_COMMAND]" >&2' DEBUG`, 80},
		{"zsh", `preexec() { print -r -- "running '$1'..." }`, 80},
		{"fish", `function p --on-event fish_preexec; echo "[$argv]"; end`, 80},
		{"bash", `PS0='[\t]\n'`, len("$ echo was $?")},
		{"zsh", `preexec() { print '\e[A\e[30Gnoon' }`, 120},
		{"dash", `printf '%0150d\r' 0`, 200},
	} {
		t.Run(c.first, func(t *testing.T) {
			r := newRig(t)
			pane, h := r.shell(c.shell, "-x", fmt.Sprint(c.width)), r.serve()
			h.run(pane, c.first+"; false")
			got := h.run(pane, map[bool]string{true: "echo was $status", false: "echo was $?"}[c.shell == "fish"])
			matches(t, got.output(), `(?m)^was 1$`)
		})
	}
}

func TestContinuationPrompts(t *testing.T) {
	t.Parallel()
	for _, c := range [][2]string{
		{"", "touch ran && # first"}, {"", "if true; then touch ran; echo done"}, {"", `touch ran "it's" 'a`},
		{"PS1='🚀 '", `touch ran \`}, {"PS1='me@h:~$'", `touch ran \`}, {"PS1='> '", `touch ran \`},
		{"PS2='more> '", `touch ran \`}, {"PS2=", "touch ran &&"}, {"", "touch ran \\\ra \\"},
	} {
		for _, shell := range []string{"bash", "dash"} {
			t.Run(shell+" "+c[0]+" "+c[1], func(t *testing.T) {
				r := newRig(t)
				r.write(".bashrc", r.read(".bashrc")+c[0])
				pane, h := r.shell(shell, "-e", "ENV="+r.home+"/.bashrc"), r.serve()
				for _, earlier := range []bool{false, true} {
					if earlier {
						r.types(pane, "\x03")
						r.sees(pane, `\^C\n.+\z`)
						equal(t, "at the main prompt", h.run(pane, "echo ok; ls").output(), "ok\n")
						r.sees(pane, `\nok\n.+\z`)
					}
					for l := range strings.SplitSeq(c[1], "\r") {
						row := r.show(pane, "#{cursor_y}")
						r.types(pane, l+"\r")
						eventually(t, "the next line", func() bool { return r.show(pane, "#{cursor_y}") != row })
						if c[0] != "PS2=" {
							r.atPrompt(pane)
						}
					}
					before := r.screen(pane)
					h.refuses("execute-command", obj{"paneId": pane, "command": "echo no"}, "not run")
					equal(t, "screen", r.screen(pane), before)
				}
			})
		}
	}
}

func TestACompletionIsNotDisturbed(t *testing.T) {
	r := newRig(t)
	pane := r.shell("zsh")
	r.types(pane, "echo /usr/bi\t")
	r.sees(pane, "/usr/bin/")
	r.serve().refuses("execute-command", obj{"paneId": pane, "command": "true"}, "text typed")
	r.types(pane, "env\r")
	r.sees(pane, `\n/usr/bin/env\n`)
}

func TestACommandWaitsWhileAPersonTypes(t *testing.T) {
	inEachShell(t, func(t *testing.T, r *rig, shell string) {
		pane, h := r.shell(shell), r.serve()
		p := r.attach(pane)
		p.presses("echo one ")
		r.sees(pane, "echo one")
		call := h.beginCall("execute-command", obj{"paneId": pane, "command": "echo ours"})
		p.presses("two\r")
		equal(t, "our output", call.wait().output(), "ours\n")
		r.sees(pane, `echo one two\none two\n.* echo ours\nours\n`)
	})
}

// A raceKey is something that the person presses, and what must come of it.
type raceKey struct{ name, keys, then, log string }

var raceKeys = []raceKey{
	{"letters", "echo typed >>log", "\r", "typed\n"},
	{"a line", "echo entered >>log\r", "", "entered\n"},
	{"Enter", "\r", "", ""},
	{"Ctrl-C", "\x03", "", ""},
	{"Up", "\x1b[A", "\x03", ""},
	{"a paste", pasteStart + "echo pasted >>log" + pasteEnd, "\r", "pasted\n"},
}

// The person presses keys at a random moment of the handover. Each try has a session of its own, so
// that all can wait at once for tmux's clock to say that nobody is typing.
// TMUX_MCP_TEST_RACES is how many tries there are in each shell.
func TestAPersonsKeysInTheHandover(t *testing.T) {
	const together = 24
	tries, err := strconv.Atoi(os.Getenv("TMUX_MCP_TEST_RACES"))
	if err != nil {
		tries = together
	}
	inEachShell(t, func(t *testing.T, r *rig, shell string) {
		r.addToRC(shell, map[string]string{"bash": "unset HISTFILE", "fish": "set fish_history ''; set fish_autosuggestion_enabled 0"}[shell])
		h := r.serve()
		random := rand.New(rand.NewPCG(5, 5))
		r.start("cat")
		for done := 0; done < tries && !t.Failed(); done += together {
			var races []*race
			for i := range together {
				key := raceKeys[i%len(raceKeys)]
				if shell == "dash" { // which never asks for brackets around a paste
					key.keys = strings.NewReplacer(pasteStart, "", pasteEnd, "").Replace(key.keys)
				}
				races = append(races, newRace(r, h, shell, key, i/len(raceKeys)%2 == 0))
			}
			attached := time.Now()
			eventually(t, "tmux's clock to move on", func() bool { return time.Now().Unix() >= attached.Unix()+typingPause })
			for _, c := range races {
				c.begin(random.Float64())
			}
			for _, c := range races {
				c.check()
			}
		}
	})
}

type race struct {
	r         *rig
	h         *host
	key       raceKey
	pane, dir string
	keyboard  io.Writer
	handover  time.Duration // about how long one takes
	call      pendingCall
	leave     func()
}

func newRace(r *rig, h *host, shell string, key raceKey, fresh bool) *race {
	c := &race{r: r, h: h, key: key, dir: fmt.Sprint("race", r.count), handover: 40 * time.Millisecond}
	r.write(c.dir+"/log", "")
	c.pane = r.shell(shell, "-c", r.home+"/"+c.dir)
	if fresh {
		r.types(c.pane, "echo earlier >>log\r")
	} else {
		h.run(c.pane, "true")
		began := time.Now()
		h.run(c.pane, "echo earlier >>log")
		c.handover = time.Since(began)
	}
	eventually(r.t, "the earlier command", func() bool { return r.read(c.dir+"/log") != "" })
	// script gives the client a terminal whose keys need no process of their own.
	attach := "tmux -u -S " + r.socket + " attach-session -t " + c.pane
	client := r.command(need(r.t, "script"), "-qc", attach, "/dev/null")
	if runtime.GOOS == "darwin" {
		client = r.command("script", append([]string{"-q", "/dev/null"}, strings.Fields(attach)...)...)
	}
	c.keyboard, _ = client.StdinPipe()
	client.Start()
	eventually(r.t, "the person", func() bool { return r.show(c.pane, "#{session_attached}") == "1" })
	c.leave = sync.OnceFunc(func() {
		r.tryTmux("kill-session", "-t", c.pane)
		client.Process.Kill()
		client.Wait()
	})
	r.t.Cleanup(c.leave)
	return c
}

// begin starts our command, and presses the key once that share of the handover has passed.
func (c *race) begin(share float64) {
	c.call = c.h.beginCall("execute-command", obj{"paneId": c.pane, "command": "echo ours >>ours"})
	time.Sleep(time.Duration(share * float64(c.handover)))
	io.WriteString(c.keyboard, c.key.keys)
}

func (c *race) check() {
	defer c.leave()
	t, got := c.r.t, c.call.wait()
	if !got.isError && got.header("Exit code") == "0" {
		equal(t, c.key.name+": runs of our command", c.r.read(c.dir+"/ours"), "ours\n")
	} else if c.key.name != "Ctrl-C" { // which may be meant for our command
		matches(t, got.text, "has text typed")
		equal(t, c.key.name+": runs of a refused command", c.r.read(c.dir+"/ours"), "")
	}
	// The shell takes their next line only when it has dealt with all that came before.
	io.WriteString(c.keyboard, c.key.then)
	if c.key.then == "\x03" || c.key.keys == "\x03" {
		c.h.call("wait-for-text", obj{"paneId": c.pane, "quiet": 0.2})
	}
	io.WriteString(c.keyboard, "echo last >>log\r")
	eventually(t, c.key.name+": their last line", func() bool { return strings.HasSuffix(c.r.read(c.dir+"/log"), "last\n") })
	equal(t, c.key.name+": their commands", c.r.read(c.dir+"/log"), "earlier\n"+c.key.log+"last\n")
	if c.key.name != "Up" { // which recalls zsh's one entry for the loading
		lacks(t, c.r.screen(c.pane), `not found|Unknown|error|777|\[w|8~|__tmcp`)
	}
}

func TestKeysFromAnotherProcessTakeTheirTurn(t *testing.T) {
	inEachShell(t, func(t *testing.T, r *rig, shell string) {
		pane, ours, other := r.shell(shell), r.serve(), r.serve()
		for i := range 8 {
			command := ours.beginCall("execute-command", obj{"paneId": pane, "command": "echo ours"})
			other.call("send-keys", obj{"paneId": pane, "text": "echo theirs >>log", "enter": true, "timeout": 0})
			matches(t, command.wait().text, `(?s)Exit code: 0.*ours\n`)
			eventually(t, "their line", func() bool { return r.read("log") == strings.Repeat("theirs\n", i+1) })
		}
		lacks(t, r.screen(pane), `not found|Unknown|777|__tmcp`)
	})
}

func TestANoisyBackgroundJobIsNotTyping(t *testing.T) {
	inEachHelperShell(t, func(t *testing.T, r *rig, shell string) {
		h := r.serve()
		for _, typed := range []string{"", "echo half"} {
			pane := r.shell(shell)
			r.types(pane, "sh -c 'while sleep 0.1; do echo line; done' &\r")
			r.sees(pane, `line\n`)
			if typed == "" {
				for range 5 {
					matches(t, h.run(pane, "echo ours").output(), `(?m)^ours$`)
				}
			} else {
				r.types(pane, typed)
				r.sees(pane, `(?s)half.*line\n.*line\n`)
				h.refuses("execute-command", obj{"paneId": pane, "command": "echo ours"}, "text typed")
				r.types(pane, " >whole\r")
				eventually(t, "their line", func() bool { return r.read("whole") == "half\n" })
			}
			r.start("cat")
			r.tmux("kill-pane", "-t", pane)
		}
	})
}

func TestAQuestionAfterAClear(t *testing.T) {
	t.Parallel()
	for _, c := range [][2]string{{"bash", "read -e -p 'Name: ' x"}, {"fish", "read -P 'Name: ' x"}, {"dash", "read -p 'Name: ' x"}, {"zsh", "vared -cp 'Name: ' x"}} {
		t.Run(c[0], func(t *testing.T) {
			r := newRig(t)
			h := r.serve()
			for _, used := range []bool{false, true} {
				pane := r.shell(c[0])
				if used {
					h.run(pane, "true")
				}
				r.types(pane, "clear; "+c[1]+"; echo \"got $x\"\r")
				r.sees(pane, `(?m)^Name:\z`)
				h.refuses("execute-command", obj{"paneId": pane, "command": "echo no"}, "not at a shell prompt")
				r.types(pane, "Ann\r")
				r.sees(pane, `got Ann\n`)
			}
		})
	}
}

// A fake program shows a prompt, passes bytes as ssh does, and logs what it is sent.
const fakeProgram = `import os, sys, tty
tty.setraw(0)
os.write(1, sys.argv[1].encode())
while True:
    data = os.read(0, 999)
    open("fed", "ab").write(data)
    os.write(1, data)
`

func TestOnlyShellsAreGivenCommands(t *testing.T) {
	r := newRig(t)
	h, ssh := r.serve(), r.startSSH()
	program := need(t, "python3") + " " + r.write("fake.py", fakeProgram)
	far := func(command string) string {
		return r.start(slices.Concat([]string{"--"}, ssh, []string{"-t", "cd " + r.home + "; " + command})...)
	}
	for _, pane := range []string{r.start(program + " '~/src> '"), r.start(program + " 'me@host:~$ '"), far(program + " '/path/t.db> '"), far(program + " 'me@host:db> '")} {
		r.atPrompt(pane)
		h.refuses("execute-command", obj{"paneId": pane, "command": "echo no"}, "not at a shell prompt")
	}
	equal(t, "what they were sent", r.read("fed"), "")

	for _, prompt := range []string{"%K{4} ~ %k%F{4}\ue0b0%f ", "╭─ ~\n╰─ ", "➜  ~ "} {
		r.write(".zshrc", "PS1="+shellQuote(prompt))
		equal(t, prompt, h.run(far("exec zsh -i"), "echo themed").output(), "themed\n")
	}
	// A login that lands on such a prompt is waiting for input.
	login := h.run(r.shell("bash"), strings.Join(ssh, " ")+" -t zsh -i")
	matches(t, login.header("Note"), "waiting for input")
}

func TestTextTypedAheadInAFarDash(t *testing.T) {
	r := newRig(t)
	pane, h := r.start(slices.Concat([]string{"--"}, r.startSSH(), []string{"-t", "cd " + r.home + "; exec dash -i"})...), r.serve()
	id := h.call("execute-command", obj{"paneId": pane, "command": "echo go; until [ -e go ]; do sleep 0.01; done; echo", "waitFor": "go"}).commandID()
	r.types(pane, "echo >theirs whole")
	r.sees(pane, `whole\z`)
	r.write("go", "")
	h.call("get-command-result", obj{"commandId": id, "timeout": 30})
	h.refuses("execute-command", obj{"paneId": pane, "command": "touch ran"}, "text typed")
	r.types(pane, "\r")
	eventually(t, "their line", func() bool { return r.read("theirs") == "whole\n" })
}

// Keys that come while the stub waits for its payload are given back.
func TestTypingIntoTheStub(t *testing.T) {
	r := newRig(t)
	pane, h := r.shell("dash"), r.serve()
	h.run(pane, "true")
	// Our pastes are the look at the line, and the stub's space, text and Enter.
	r.tmux("set", "-g", "@pastes", "")
	r.tmux("set-hook", "-g", "after-paste-buffer", `set -ga @pastes x; if -F '#{==:#{@pastes},xxxx}' { send-keys -t `+pane+` 'echo whole' }`)
	h.refuses("execute-command", obj{"paneId": pane, "command": "echo ours"}, "has text typed")
	r.types(pane, " >theirs\r")
	eventually(t, "their line", func() bool { return r.read("theirs") == "whole\n" })
	lacks(t, r.screen(pane), markCode+"|__t")
}

// If we are killed while the stub waits, the person's next line still runs.
func TestAnOrphanedStubRunsTheirLine(t *testing.T) {
	r := newRig(t)
	pane := r.shell("dash")
	r.types(pane, stub(posix, marks{})+"\r")
	eventually(t, "the stub to be entered", func() bool { return r.show(pane, "#{cursor_x}") == "0" })
	r.types(pane, "echo mi''ne\r")
	r.sees(pane, `echo mi''ne\nmine\n`)
}
