package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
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
