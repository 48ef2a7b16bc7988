package main

// These tests compare a command given through us with the same command typed.

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"
)

var helperShells = []string{"bash", "zsh", "fish"}

var rcFiles = map[string]string{"bash": ".bashrc", "zsh": ".zshrc", "fish": ".config/fish/config.fish", "dash": ".shrc"}

func inEachHelperShell(t *testing.T, test func(t *testing.T, r *rig, shell string)) {
	t.Parallel()
	for _, shell := range helperShells {
		t.Run(shell, func(t *testing.T) {
			need(t, shell)
			test(t, newRig(t), shell)
		})
	}
}

// addToRC adds lines to a shell's rc file.
func (r *rig) addToRC(shell, lines string) {
	r.write(rcFiles[shell], r.read(rcFiles[shell])+lines+"\n")
}

// Each rc file logs what its hooks and traps see under $LOG, and keeps its history there.
var watchingRC = map[string]string{
	"bash": `HISTFILE=$LOG/history; HISTCONTROL=ignorespace
		PROMPT_COMMAND='echo "prompt $?" >>$LOG/hooks; history -a'
		PS0='$(fc -ln -1 | tee -a $LOG/hooks | tr -dc a-z | xargs printf "\e]2;%s\a")'
		trap 'echo "failed $BASH_COMMAND" >>$LOG/traps' ERR
		greet() { echo "hello $1"; }; alias say=echo; MANPAGER=unexported`,
	"zsh": `HISTFILE=$LOG/history; SAVEHIST=100; setopt incappendhistory histignorespace
		precmd() { echo "prompt $?" >>$LOG/hooks }
		preexec() { print -r -- "$1" >>$LOG/hooks; print -n "\e]2;${1//[^a-z]}\a" }
		zshexit() { echo exit >>$LOG/traps }
		trap 'echo failed >>$LOG/traps' ZERR
		greet() { echo "hello $1" }; alias say=echo; MANPAGER=unexported`,
	"fish": `set fish_history (path basename $LOG); set fish_autosuggestion_enabled 0
		function fish_prompt; echo "prompt $status" >>$LOG/hooks; echo -n '> '; end
		function before --on-event fish_preexec; echo $argv >>$LOG/hooks; set -g last $argv; end
		function after --on-event fish_postexec; echo "$status $argv" >>$LOG/traps; end
		function fish_title; echo $last; end
		function greet; echo "hello $argv"; end; alias say=echo; set -g MANPAGER unexported`,
}

func typedCommands(shell string, seed uint64) (commands []string) {
	pool := []string{"true", "false", "echo one two", "sh -c 'exit 3'", "printf 'no newline'", "cd /usr", "cd", "greet you", "say 'a  b'", " echo hidden",
		"echo a | tr a b", "nosuchcommand 2>/dev/null", "echo \"it's\" é", "sleep 100 &", "jobs | wc -l", "echo last is $_", "echo status is $?", "for i in 1 2; do echo $i; done"}
	if shell == "fish" {
		pool = append(pool[:len(pool)-3], "echo status is $status", "for i in 1 2; echo $i; end", "echo $history[1]")
	}
	random := rand.New(rand.NewPCG(seed, 13))
	for range 2 {
		for _, i := range random.Perm(len(pool)) {
			commands = append(commands, pool[i])
		}
	}
	return commands
}

func TestACommandLeavesWhatTypingWould(t *testing.T) {
	inEachHelperShell(t, func(t *testing.T, r *rig, shell string) {
		r.addToRC(shell, watchingRC[shell])
		h := r.serve()
		type side struct{ log, pane string }
		var sides []side
		for _, log := range []string{"ours", "typed"} {
			os.Mkdir(r.home+"/"+log, 0o700)
			sides = append(sides, side{log, r.shell(shell, "-y", "200", "-e", "LOG="+r.home+"/"+log)})
		}
		ours, typed := sides[0], sides[1]
		// after runs act, and waits for the prompt that follows it.
		after := func(s side, act func()) {
			prompts := func() int { return strings.Count(r.read(s.log+"/hooks"), "prompt ") }
			before := prompts()
			act()
			terminal, _ := openTTY(r.show(s.pane, "#{pane_tty}"))
			defer terminal.close()
			eventually(t, "the next prompt", func() bool {
				mode, _ := terminal.mode()
				return prompts() > before && mode.isLineEditor(shellNamed(shell))
			})
			r.sees(s.pane, `[$%>]\z`)
		}
		enter := func(s side, line string) { after(s, func() { r.types(s.pane, line+"\r") }) }

		// The helper's loading is seen by the hooks, once.
		h.run(ours.pane, "echo first")
		r.sees(ours.pane, `first\n.\z`)
		enter(typed, "echo first")
		for _, s := range sides {
			r.write(s.log+"/hooks", "")
			r.write(s.log+"/traps", "")
		}
		for _, command := range typedCommands(shell, 1) {
			after(ours, func() { h.run(ours.pane, command) })
			enter(typed, command)
		}
		last := map[string]string{"bash": "echo !$ %1; jobs", "zsh": "echo !$ %1; jobs", "fish": "history | cat"}[shell]
		after(ours, func() { h.run(ours.pane, "echo the last word") })
		enter(typed, "echo the last word")
		for _, s := range sides {
			enter(s, last)
			enter(s, "env | grep -v '^LOG=\\|^TMUX' | sort >$LOG/env")
		}

		processID := regexp.MustCompile(`(?m)\] \d+$`)
		observe := func(s side) map[string]string {
			return map[string]string{
				"history": r.read(s.log + "/history"), "hooks": r.read(s.log + "/hooks"), "traps": r.read(s.log + "/traps"), "env": r.read(s.log + "/env"),
				"title": r.show(s.pane, "#{pane_title}"), "screen": processID.ReplaceAllString(strings.TrimSpace(r.screen(s.pane)), "]"),
			}
		}
		got, want := observe(ours), observe(typed)
		matches(t, want["hooks"], "greet you")
		for what := range want {
			equal(t, what, got[what], want[what])
		}
	})
}

func TestZshHistoryIsKept(t *testing.T) {
	r := newRig(t)
	var old strings.Builder
	for i := range 900 {
		fmt.Fprintln(&old, "echo old", i)
	}
	r.write("history", old.String())
	r.addToRC("zsh", `HISTFILE=~/history HISTSIZE=1000 SAVEHIST=1000; setopt histignorespace
		zshexit() { echo ended >>~/exits }
		zshaddhistory() { [[ $1 != 'export SECRET'* ]] }`)
	h := r.serve()
	local := r.shell("zsh")
	far := r.start("--", "script", "-qc", "exec zsh -i", "/dev/null")
	r.atPrompt(far)
	for _, pane := range []string{local, far} {
		for i := range 12 {
			h.run(pane, []string{"true", "false", "false || exit 3", "set -e; false"}[i%4])
		}
		h.run(pane, " export TOKEN=one")
		h.run(pane, " export TOKEN=two; exit 1")
		h.run(pane, "export SECRET=three")
		h.run(pane, "export SECRET=four; exit 1")
	}
	equal(t, "the history file so far", r.read("history"), old.String())
	equal(t, "exit hooks", r.read("exits"), "")
	r.types(local, "exit\r")
	eventually(t, "the shell to end", func() bool { return r.read("exits") != "" })
	matches(t, r.read("history"), `(?s)\Aecho old 0\n.*echo old 899\ntrue\nfalse\n`)
	lacks(t, r.read("history"), "TOKEN|SECRET|load")
}

func TestReloadingTheShell(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ shell, rc, reload string }{
		{"bash", `PROMPT_COMMAND="${PROMPT_COMMAND:+$PROMPT_COMMAND; }history -a"`, "source ~/.bashrc"},
		{"bash", `PROMPT_COMMAND="true;$PROMPT_COMMAND"`, "source ~/.bashrc"},
		{"bash", `PROMPT_COMMAND='history -a'; PS0=; PS2='> '`, "source ~/.bashrc"},
		{"bash", `PROMPT_COMMAND=(true true)`, "source ~/.bashrc"},
		{"bash", `again() { PROMPT_COMMAND=true; }`, "again"},
		{"bash", "", "exec bash"},
		{"bash", "", "readonly PROMPT_COMMAND; exec bash"},
		{"bash", "readonly PROMPT_COMMAND", "true"},
		{"zsh", "precmd_functions=(); preexec_functions=(); PROMPT_EOL_MARK=; bindkey -e", "source ~/.zshrc"},
		{"zsh", "sleep 1", "exec zsh"},
		{"zsh", "", "bindkey -d"},
		{"fish", "", "exec fish"},
	} {
		t.Run(c.shell+" "+c.rc+" "+c.reload, func(t *testing.T) {
			r := newRig(t)
			r.addToRC(c.shell, c.rc)
			pane, h := r.shell(c.shell), r.serve()
			if strings.Contains(c.reload, "; exec") { // which only a person can mean
				h.run(pane, "true")
				h.call("send-keys", obj{"paneId": pane, "text": c.reload, "enter": true})
			} else {
				got := h.run(pane, c.reload)
				equal(t, "the reload", got.header("Exit code")+strings.TrimSpace(got.output()), "0")
			}
			for range 2 {
				got := h.run(pane, "echo fine; sh -c 'exit 3'")
				equal(t, "afterwards", got.output()+got.header("Exit code"), "fine\n3")
			}
			lacks(t, r.screen(pane), `error|777|__tmcp|/load`)
		})
	}
}

func TestSettingsThatRewriteALine(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ shell, file, setting string }{
		{"bash", ".inputrc", `"\"": "\"\"\C-b"` + "\n" + `"(": "()\C-b"` + "\nSpace: magic-space"},
		{"bash", ".bashrc", "shopt -s histverify histreedit; alias printf=false local=false; set -Cuav"},
		{"bash", ".bashrc", "stty -echo"},
		{"bash", ".bashrc", "stty -icrnl -opost"},
		{"zsh", ".zshrc", "setopt correctall histverify rcquotes ksharrays shwordsplit nounset localoptions localtraps; alias -g G='| grep'; alias print=false"},
		{"zsh", ".zshrc", "autoload -Uz url-quote-magic bracketed-paste-magic; zle -N self-insert url-quote-magic; zle -N bracketed-paste bracketed-paste-magic"},
		{"fish", rcFiles["fish"], "abbr -a source nope; abbr -a echo false; bind '(' 'commandline -i \"()\"'"},
	} {
		t.Run(c.shell+" "+c.setting, func(t *testing.T) {
			r := newRig(t)
			r.write(c.file, r.read(c.file)+c.setting+"\n")
			pane, h := r.shell(c.shell), r.serve()
			for range 2 {
				got := h.run(pane, `echo "a!b (c)" 'http://x/?y' # z`)
				equal(t, "output", got.output(), "a!b (c) http://x/?y\n")
			}
		})
	}
}

func TestACommandDoesNotPrintItsOwnEnd(t *testing.T) {
	inEachShell(t, func(t *testing.T, r *rig, shell string) {
		command := map[string]string{"fish": "echo -e (set -L)", "dash": `echo "$(set)"`}[shell]
		if command == "" {
			command = `echo -e "$(set)"`
		}
		got := r.serve().run(r.shell(shell), command+`; printf '\a\n\033[?1049lthe end\n'; sh -c 'exit 4'`)
		equal(t, "exit code", got.header("Exit code"), "4")
		matches(t, got.output(), `the end\n\z`)
	})
}

func TestAFullScreenCommandInALoggedPane(t *testing.T) {
	inEachShell(t, func(t *testing.T, r *rig, shell string) {
		pane, h := r.shell(shell), r.serve()
		r.tmux("pipe-pane", "-t", pane, "cat >>"+r.home+"/log")
		got := h.run(pane, `sh -c 'tput smcup; read x; tput rmcup; echo after'`)
		matches(t, got.header("Note"), "full-screen")
		r.types(pane, "\r")
		got = h.call("get-command-result", obj{"commandId": got.commandID(), "timeout": 30})
		equal(t, "result", got.output()+got.header("Exit code"), "after\n0")
	})
}

// A hook that prints, or a prompt that is slow, must not change a result.
func TestRealPromptFrameworks(t *testing.T) {
	t.Parallel()
	for _, c := range frameworks {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t)
			r.addToRC(c.shell, c.rc(t))
			r.finish(r.command(need(t, "git"), "init", "-q"))
			pane, h := r.shell(c.shell, "-y", "100"), r.serve()
			for i := range 6 {
				got := h.run(pane, fmt.Sprintf("echo out%d; sh -c 'exit %[1]d'", i))
				equal(t, "result", got.output()+got.header("Exit code"), fmt.Sprintf("out%d\n%[1]d", i))
			}
			r.sees(pane, `out5\n`)
			equal(t, "commands on the screen", len(regexp.MustCompile(`(?m) echo out\d; sh -c 'exit \d'`).FindAllString(r.tmux("capture-pane", "-p", "-t", pane), -1)), 6)
			lacks(t, r.screen(pane), `777|__tmcp|/load|eecho`)
		})
	}
}

// A framework is a real prompt or hook library. Those that no package has are
// tested only if TMUX_MCP_TEST_FRAMEWORKS names a directory that holds them.
type framework struct {
	name, shell string
	program     string // that it needs, or
	path        string // a file in that directory
	lines       string // for the rc file, in which DIR stands for that directory
}

func (f framework) rc(t *testing.T) string {
	dir := os.Getenv("TMUX_MCP_TEST_FRAMEWORKS")
	if f.program != "" {
		need(t, f.program)
	} else if _, err := os.Stat(dir + "/" + f.path); err != nil {
		t.Skip("skipped: TMUX_MCP_TEST_FRAMEWORKS has no " + f.path)
	}
	return strings.ReplaceAll(f.lines, "DIR", dir)
}

// powerlevel10k loads the theme in one of its styles. A style resets every setting,
// so the one that keeps it from downloading a program comes after.
func powerlevel10k(style string) string {
	return ". DIR/powerlevel10k/config/p10k-" + style + `.zsh
		POWERLEVEL9K_DISABLE_GITSTATUS=true POWERLEVEL9K_DISABLE_CONFIGURATION_WIZARD=true
		. DIR/powerlevel10k/powerlevel10k.zsh-theme
		`
}

var frameworks = []framework{
	{name: "starship in bash", shell: "bash", program: "starship", lines: `eval "$(starship init bash)"`},
	{name: "starship in zsh", shell: "zsh", program: "starship", lines: `eval "$(starship init zsh)"`},
	{name: "starship in fish", shell: "fish", program: "starship", lines: "starship init fish | source"},
	{name: "starship's transient prompt", shell: "fish", program: "starship", lines: "starship init fish | source; enable_transience"},
	{name: "direnv in bash", shell: "bash", program: "direnv", lines: `eval "$(direnv hook bash)"`},
	{name: "bash-preexec", shell: "bash", path: "bash-preexec/bash-preexec.sh", lines: `. DIR/bash-preexec/bash-preexec.sh; preexec() { echo "$1" >>~/seen; }`},
	{name: "oh-my-zsh", shell: "zsh", path: "ohmyzsh/oh-my-zsh.sh",
		lines: `ZSH=DIR/ohmyzsh ZSH_THEME=robbyrussell plugins=(git); zstyle :omz:update mode disabled; . $ZSH/oh-my-zsh.sh`},
	{name: "powerlevel10k", shell: "zsh", path: "powerlevel10k/powerlevel10k.zsh-theme", lines: powerlevel10k("rainbow")},
	{name: "powerlevel10k's transient prompt", shell: "zsh", path: "powerlevel10k/powerlevel10k.zsh-theme",
		lines: powerlevel10k("lean") + "POWERLEVEL9K_TRANSIENT_PROMPT=always"},
}

func TestLaterLinesStopWithTheCommand(t *testing.T) {
	inEachShell(t, func(t *testing.T, r *rig, shell string) {
		pane, h := r.shell(shell), r.serve()
		got := h.call("execute-command", obj{"paneId": pane, "command": "sh -c 'echo go; exec sleep 100'\ntouch ran", "waitFor": "^go"})
		h.call("send-keys", obj{"paneId": pane, "keys": []string{"C-c"}, "timeout": 0})
		equal(t, "interrupted", h.call("get-command-result", obj{"commandId": got.commandID(), "timeout": 30}).header("Exit code"), "130")
		if shell != "fish" { // whose exit ends only the file
			r.write(".ends", "exit 5\n")
			equal(t, "guarded", h.run(pane, ". ./.ends\ntouch ran").header("Exit code"), "5")
		}
		equal(t, "files", h.run(pane, "ls").output(), "")
	})
}

func TestThePersonsLaterHookIsKept(t *testing.T) {
	r := newRig(t)
	pane, h := r.shell("bash"), r.serve()
	h.run(pane, `PROMPT_COMMAND+=(': one'); PROMPT_COMMAND+=(': two')`)
	h.run(pane, ". /dev/null")
	matches(t, h.run(pane, `printf '%s\n' "${PROMPT_COMMAND[@]}"`).output(), `(?s): one\n.*: two\n`)
}

func TestKeysLeftHalfPressed(t *testing.T) {
	t.Parallel()
	for _, shell := range []string{"bash", "zsh"} {
		t.Run(shell, func(t *testing.T) {
			r := newRig(t)
			pane, h := r.shell(shell), r.serve()
			h.run(pane, "true")
			for _, key := range []string{"Escape", "C-x"} {
				h.call("send-keys", obj{"paneId": pane, "keys": []string{key}, "timeout": 0.2})
				equal(t, "after "+key, h.run(pane, "echo fine").output(), "fine\n")
			}
			h.call("send-keys", obj{"paneId": pane, "keys": []string{"C-r"}, "waitFor": "search"})
			h.refuses("execute-command", obj{"paneId": pane, "command": "true"}, "text typed")
		})
	}
}
