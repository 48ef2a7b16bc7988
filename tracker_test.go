package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

var shells = []string{"bash", "zsh", "fish", "dash"}

func inEachShell(t *testing.T, test func(t *testing.T, r *rig, shell string)) {
	t.Parallel()
	for _, shell := range shells {
		t.Run(shell, func(t *testing.T) {
			need(t, shell)
			test(t, newRig(t), shell)
		})
	}
}

// A commandCase is an entry of testdata/commands.json, which says what its fields mean.
type commandCase struct {
	Name, Cmd, Pre, Keys string
	FishCmd              string `json:"fish_cmd"`
	Out                  *string
	OutRe                *string `json:"out_re"`
	Code                 any
	Skip                 []string
	Fish, Zsh            json.RawMessage
	Then                 []commandCase
}

func commandCases(t *testing.T, shell string) []commandCase {
	text, err := os.ReadFile("testdata/commands.json")
	if err != nil {
		t.Fatal(err)
	}
	cases := decode[struct{ Cases []commandCase }](t, string(text)).Cases
	for i, c := range cases {
		if differs := map[string]json.RawMessage{"fish": c.Fish, "zsh": c.Zsh}[shell]; differs != nil {
			json.Unmarshal(differs, &cases[i])
		}
	}
	return slices.DeleteFunc(cases, func(c commandCase) bool { return slices.Contains(c.Skip, shell) })
}

func (c commandCase) check(t *testing.T, r *rig, h *host, shell, pane string) {
	t.Helper()
	if c.Pre != "" {
		r.atPrompt(pane)
		r.types(pane, c.Pre)
		r.sees(pane, `\n.+\z`)
	}
	command := c.Cmd
	if shell == "fish" {
		command = cmp.Or(c.FishCmd, command)
	}
	var got answer
	if c.Keys == "" {
		got = h.run(pane, command)
	} else {
		got = h.call("execute-command", obj{"paneId": pane, "command": command, "timeout": 0})
		// Nothing tells when a far shell has got as far as the command, so wait as an assistant would.
		h.call("get-command-result", obj{"commandId": got.commandID(), "timeout": 0.6})
		h.call("send-keys", obj{"paneId": pane, "text": c.Keys, "timeout": 0})
		got = h.call("get-command-result", obj{"commandId": got.commandID(), "timeout": 20})
	}
	code := got.header("Exit code")
	switch want := fmt.Sprint(cmp.Or[any](c.Code, 0)); {
	case code == "", want == "nonzero" && code == "0", want != "nonzero" && want != "any" && code != want:
		t.Errorf("%q: want exit code %s, got:\n%s", command, want, got.text)
	default:
		equal(t, "status", got.header("Status") == "completed", code == "0")
	}
	if c.OutRe != nil {
		matches(t, got.output(), strings.ReplaceAll(*c.OutRe, `\Z`, `\z`))
	} else {
		equal(t, fmt.Sprintf("output of %q", command), got.output(), *c.Out)
	}
	for _, next := range c.Then {
		next.check(t, r, h, shell, pane)
	}
}

// checkCases runs every case, each in a new pane from open.
func checkCases(t *testing.T, r *rig, shell string, open func() string, leaveOut ...string) {
	h := r.serve()
	r.start("sleep", "1000") // keeps the server up
	for _, c := range commandCases(t, shell) {
		if slices.Contains(leaveOut, c.Name) {
			continue
		}
		t.Run(c.Name, func(t *testing.T) {
			outer := r.t
			r.t, h.t = t, t
			defer func() { r.t, h.t = outer, outer }()
			pane := open()
			defer func() {
				if t.Failed() {
					t.Logf("the pane:\n%s", r.screen(pane))
				}
				r.tryTmux("kill-pane", "-t", pane)
			}()
			c.check(t, r, h, shell, pane)
			// Whatever the command did, the shell is still there and still works.
			equal(t, "a later command", h.run(pane, "echo later >&2").output(), "later\n")
		})
	}
}

func TestCommandCases(t *testing.T) {
	inEachShell(t, func(t *testing.T, r *rig, shell string) {
		checkCases(t, r, shell, func() string { return r.shell(shell) })
	})
}

// A logged pane is read from the screen, which has no tabs before tmux 3.6, and no trailing spaces.
func TestCommandCasesInALoggedPane(t *testing.T) {
	inEachShell(t, func(t *testing.T, r *rig, shell string) {
		checkCases(t, r, shell, func() string {
			pane := r.shell(shell)
			r.tmux("pipe-pane", "-t", pane, "cat >>"+r.home+"/log")
			return pane
		}, "tabs, trailing spaces, blank lines out", "literal tab in command", "heredoc")
		matches(t, r.read("log"), "later")
	})
}

// startSSH starts sshd on loopback, and returns the command that logs in to it.
func (r *rig) startSSH() []string {
	sshd, err := exec.LookPath("/usr/sbin/sshd")
	if err != nil {
		missing(r.t, "sshd")
	}
	key := r.home + "/key"
	if o := r.finish(r.command(need(r.t, "ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key)); o.Status != 0 {
		r.t.Fatal(o)
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		r.t.Fatal(err)
	}
	address := l.Addr().(*net.TCPAddr)
	l.Close()
	os.MkdirAll("/run/sshd", 0o755) // root's sshd needs it
	server := r.command(sshd, "-D", "-f", r.write("sshd_config", fmt.Sprintf(
		"ListenAddress %s\nHostKey %s\nAuthorizedKeysFile %[2]s.pub\nStrictModes no\nPidFile none\nPermitUserRC no\nSetEnv HOME=%s LANG=C.UTF-8\n", address, key, r.home)))
	if err := server.Start(); err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() {
		server.Process.Kill()
		server.Wait()
	})
	eventually(r.t, "sshd", func() bool {
		c, err := net.Dial("tcp", address.String())
		return err == nil && c.Close() == nil
	})
	return []string{"ssh", "-F", "/dev/null", "-i", key, "-p", fmt.Sprint(address.Port), "-o", "IdentitiesOnly=yes", "-o", "LogLevel=ERROR",
		"-o", "KexAlgorithms=curve25519-sha256", "-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null", "127.0.0.1"}
}

func TestCommandCasesBehindSSH(t *testing.T) {
	inEachShell(t, func(t *testing.T, r *rig, shell string) {
		ssh := r.startSSH()
		checkCases(t, r, shell, func() string {
			return r.start(slices.Concat([]string{"--"}, ssh, []string{"-t", "exec " + need(t, shell) + " -i"})...)
		})
	})
}

func TestCommandOpensAnotherShell(t *testing.T) {
	r := newRig(t)
	pane, h := r.shell("bash"), r.serve()
	login := h.run(pane, strings.Join(r.startSSH(), " ")+" -t bash -i")
	matches(t, login.header("Note"), "waiting for input")
	r.sees(pane, `\n\$\z`)
	matches(t, h.run(pane, "echo $SSH_CONNECTION").output(), `^127\.0\.0\.1 `)
	matches(t, h.call("get-command-result", obj{"commandId": login.commandID()}).header("Note"), "another shell")

	h.call("send-keys", obj{"paneId": pane, "text": "python3 -q", "enter": true, "waitFor": ">>>"})
	h.refuses("execute-command", obj{"paneId": pane, "command": "echo no"}, "running ssh")
	h.call("send-keys", obj{"paneId": pane, "keys": []string{"C-d"}, "waitFor": `\$ $`})

	equal(t, "exit's code", h.run(pane, "exit 4").header("Exit code"), "4")
	equal(t, "back home", h.run(pane, "echo x$SSH_CONNECTION").output(), "x\n")
	h.run(pane, "exec "+need(t, "dash"))
	matches(t, h.run(pane, "echo $0").output(), "dash")
}

// The set-ups that real people have, as lines for each shell's rc file.
var setUps = []struct {
	name  string
	needs string
	rc    map[string]string
	flags []string
	tmux  [][]string // PANE stands for the pane
}{
	{name: "starship", needs: "starship", rc: map[string]string{
		"bash": `eval "$(starship init bash)"`, "zsh": `eval "$(starship init zsh)"`, "fish": "starship init fish | source"}},
	{name: "autosuggestions", needs: "/usr/share/zsh-autosuggestions/zsh-autosuggestions.zsh", rc: map[string]string{
		"zsh": "print -s 'ls -la'; . /usr/share/zsh-autosuggestions/zsh-autosuggestions.zsh; . /usr/share/zsh-syntax-highlighting/zsh-syntax-highlighting.zsh"}},
	{name: "two lines", rc: map[string]string{
		"bash": `PS1='\[\e[32m\]\w\[\e[m\] 日本\n> '`, "zsh": `PS1=$'%F{2}%~%f\n❯ '`, "dash": "PS1='top\n$ '",
		"fish": `function fish_prompt; echo $PWD; echo -n '❯ '; end`}},
	{name: "right prompt", rc: map[string]string{"zsh": "RPROMPT='[%?] %*'", "fish": "function fish_right_prompt; echo right; end"}},
	{name: "odd prompt", rc: map[string]string{"bash": `PS1='[\t] me@here:\w: '`, "zsh": "PS1='➜  dir git:(main) '", "dash": "PS1='ready'"}},
	{name: "prompt like a question", rc: map[string]string{"bash": `PS1='\u:\W: '`, "zsh": "PS1='what? '", "dash": "PS1=':: '"}},
	{name: "vi mode", rc: map[string]string{"bash": "set -o vi", "zsh": "bindkey -v", "fish": "fish_vi_key_bindings"}},
	{name: "slow rc", rc: map[string]string{"bash": "echo hello; sleep 2.5", "zsh": "echo hello; sleep 2.5", "fish": "echo hello; sleep 2.5", "dash": "sleep 2.5"}},
	{name: "hooks", rc: map[string]string{
		"bash": `PROMPT_COMMAND=('history -a' 'sleep 0.05'); trap 'printf "\e]2;%s\a" running' DEBUG; HISTCONTROL=ignoreboth; IFS=$'\n\t'; set -u`,
		"zsh":  `precmd() { sleep 0.05 }; preexec() { print -n '\e]2;x\a' }; setopt nounset extendedglob noclobber histignorespace correct`,
		"fish": "function after --on-event fish_postexec; echo; end"}},
	{name: "no locale", flags: []string{"-e", "LANG=C"}},
	{name: "narrow", flags: []string{"-x", "20", "-y", "10"}},
	{name: "tiny", flags: []string{"-x", "20", "-y", "4"}},
	{name: "copy mode", tmux: [][]string{{"copy-mode", "-t", "PANE"}}},
	{name: "synchronized", tmux: [][]string{{"split-window", "-d", "-t", "PANE", "cat >~/other"}, {"set", "-w", "-t", "PANE", "synchronize-panes", "on"}}},
}

func TestPeoplesSetUps(t *testing.T) {
	t.Parallel()
	for _, s := range setUps {
		for _, shell := range shells {
			if s.rc != nil && s.rc[shell] == "" {
				continue
			}
			t.Run(s.name+"/"+shell, func(t *testing.T) {
				if _, err := os.Stat(s.needs); s.needs != "" && err != nil {
					need(t, s.needs)
				}
				r := newRig(t)
				r.write(".tmux.conf", "set -g base-index 1\nset -g pane-base-index 1\n")
				r.write(rcFiles[shell], r.read(rcFiles[shell])+s.rc[shell]+"\n")
				pane := r.start(append(s.flags, "-e", "ENV="+r.home+"/.shrc", "--", need(t, shell), "-i")...)
				for _, command := range s.tmux {
					r.atPrompt(pane)
					r.tmux(strings.Split(strings.ReplaceAll(strings.Join(command, "\x00"), "PANE", pane), "\x00")...)
				}
				h, mode := r.serve(), r.show(pane, "#{pane_in_mode}")
				for _, c := range []struct{ command, output, code string }{
					{"echo 'é 日本語'", "é 日本語\n", "0"},
					{"cd /usr; sh -c 'printf \"a\\tb \"; exit 3'", "a\tb ", "3"},
					{"pwd\nprintf '%060d\\r1\\n' 0", "/usr\n1" + strings.Repeat("0", 59) + "\n", "0"},
				} {
					got := h.run("s1:1.1", c.command)
					equal(t, c.command, []string{got.output(), got.header("Exit code")}, []string{c.output, c.code})
				}
				equal(t, "copy mode", r.show(pane, "#{pane_in_mode}"), mode)
				equal(t, "what other panes were sent", r.read("other"), "")
				if s.name != "tiny" {
					lacks(t, r.screen(pane), markCode+`|__t|IFS`)
				}
			})
		}
	}
}

func TestThePersonSeesAnOrdinaryCommand(t *testing.T) {
	inEachShell(t, func(t *testing.T, r *rig, shell string) {
		pane, h := r.shell(shell, "-e", "PAGER=mine"), r.serve()
		prompt := strings.TrimSpace(r.screen(pane))
		h.run(pane, "echo one")
		h.run(pane, "printenv GIT_''PAG''ER; false")
		r.sees(pane, `cat\n.+\z`)
		equal(t, "screen", strings.Replace(strings.TrimSpace(r.screen(pane)), " [1]", "", 1), fmt.Sprintf("%s echo one\none\n%[1]s printenv GIT_''PAG''ER; false\ncat\n%[1]s", prompt))
		eventually(t, "the pipe to end", func() bool { return r.show(pane, "#{pane_pipe}") == "0" })
		equal(t, "buffers and bell", r.show(pane, "#{window_bell_flag}")+r.tmux("list-buffers"), "0")

		r.types(pane, "echo \"pager=$PAGER$GIT_PAGER.\"; set | grep -c '^__t_[a-g] \\|^__t_[a-z]*='\r")
		r.sees(pane, `pager=mine\.\n0\n`)
		if shell != "dash" {
			r.types(pane, "history | cat\r")
			r.sees(pane, `(?s)history.*echo one`)
			if shell != "zsh" { // which saves its first stub before anything can stop it
				lacks(t, r.screen(pane), markCode)
			}
		}
	})
}

func TestBashHistoryIsKept(t *testing.T) {
	r := newRig(t)
	h := r.serve()
	for _, control := range []string{"", "ignorespace", "ignoreboth:erasedups"} {
		pane := r.shell("bash", "-e", "HISTCONTROL="+control)
		r.types(pane, ": theirs\r")
		r.sees(pane, `theirs\n\$`)
		h.run(pane, ": ours")
		h.run(pane, "HISTIGNORE='export *'")
		h.run(pane, "export SECRET=1; exit 1")
		equal(t, control, h.run(pane, "history").output(), "    1  : theirs\n    2  : ours\n    3  HISTIGNORE='export *'\n    4  history\n")
	}
}

// Each of these leaves the pane in a state that could pass for something else.
func TestCommandsAfterOddOnes(t *testing.T) {
	inEachShell(t, func(t *testing.T, r *rig, shell string) {
		h := r.serve()
		r.start("cat")
		for _, c := range []struct{ first, in string }{
			{`printf 'downloading the last part of it: 50%%\r'`, ""},
			{"stty erase ^H", ""},
			{"stty -echoe", "dash"},
			{"stty -onlcr", "dash"},
			{`printf '\n%070d\n\033[2A' 0`, ""},
			{`true && eval "$(printf true)"`, ""},
			{"printf %070d 0", ""},
			{"readonly n=1 x=1 k=1 l=1", "bash zsh dash"},
			{"trap 'echo trapped' ERR; false", "bash zsh"},
			{"setopt printexitvalue; false", "zsh"},
			{"echo 'set -e' >strict; . ./strict", "bash zsh dash"},
			{"echo a; exec true", ""},
			{"PS1='" + strings.Repeat("x", 77) + "$ '", "bash zsh dash"},
			{"PS1='" + strings.Repeat("x", 78) + "$ '", "bash zsh"},
			{"PS1='👨‍💻 ~ '", "bash zsh dash"},
			{"PS1=", "bash zsh"},
		} {
			if c.in == "" || strings.Contains(c.in, shell) {
				pane := r.shell(shell)
				h.run(pane, c.first)
				for range 2 {
					got := h.beginCall("execute-command", obj{"paneId": pane, "command": "echo fine; sh -c 'exit 0'"}).wait()
					equal(t, "after "+c.first+": "+got.text, got.output(), "fine\n")
				}
			}
		}
	})
}

func TestAPendingQuestionIsNoPrompt(t *testing.T) {
	r := newRig(t)
	pane, h := r.shell("bash"), r.serve()
	id := h.run(pane, "read -ep 'Price in $ ' x").commandID()
	h.refuses("execute-command", obj{"paneId": pane, "command": "echo no"}, id)
}

func TestViCommandMode(t *testing.T) {
	inEachShell(t, func(t *testing.T, r *rig, shell string) {
		vi, ok := map[string]string{"bash": "set -o vi", "zsh": "bindkey -v; KEYTIMEOUT=1", "fish": "fish_vi_key_bindings"}[shell]
		if !ok {
			return // dash has no line editor
		}
		pane, h := r.shell(shell), r.serve()
		h.run(pane, vi)
		h.call("wait-for-text", obj{"paneId": pane, "quiet": 0.3}) // fish 4 misreads Escape while it queries the terminal
		h.call("send-keys", obj{"paneId": pane, "keys": []string{"Escape", "0"}})
		equal(t, "on an empty line", h.run(pane, "echo ok").output(), "ok\n")
		r.sees(pane, `\nok\n.+\z`)
		r.types(pane, "echo kept")
		r.sees(pane, "echo kept")
		h.call("send-keys", obj{"paneId": pane, "keys": []string{"Escape", "b"}})
		h.refuses("execute-command", obj{"paneId": pane, "command": "echo no"}, "text typed")
		r.types(pane, "\r")
		r.sees(pane, `\nkept\n`)
	})
}

func TestNothingIsTypedIntoOtherPrograms(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ shell, typed, shows, named string }{
		{"bash", "vi -u NONE file", "~", "vi"},
		{"bash", "python3 -q", ">>>", "python"},
		{"bash", "echo go; cat", `go\z`, "cat"},
		{"bash", "echo go; sleep 100", `go\z`, "sleep"},
		{"bash", "read -p 'name: ' x", `\nname:`, "bash"},
		{"bash", "read -e -p 'name: ' x", `\nname:`, "bash"},
		{"bash", "read -ep 'Name> ' x", `\nName>`, "bash"},
		{"bash", "read -ep 'Path (~/x): ' x", `\nPath`, "bash"},
		{"bash", "echo go; read -sn1 x", `go\z`, "bash"},
		{"bash", "bash -c 'read -e -p \"$ \" x'", `\n\$`, "bash"},
		{"zsh", "read -q 'x?sure '", `\nsure`, "zsh"},
		{"fish", "read -P 'name: ' x", `\nname:`, "fish"},
		{"dash", "printf 'go on? '; read x", `\ngo on`, "dash"},
	} {
		t.Run(c.typed, func(t *testing.T) {
			need(t, "vi")
			need(t, "python3")
			r := newRig(t)
			pane := r.shell(c.shell)
			r.types(pane, c.typed+"\r")
			r.sees(pane, c.shows)
			before := r.screen(pane)
			r.serve().refuses("execute-command", obj{"paneId": pane, "command": "echo no"}, "not at a shell prompt: it is running [^\n]*"+c.named+".*--- Output ---")
			if c.named != "vi" { // which may still have been drawing
				equal(t, "screen", r.screen(pane), before)
			}
		})
	}
}

func TestMoreHardCommands(t *testing.T) {
	inEachShell(t, func(t *testing.T, r *rig, shell string) {
		pane, h := r.shell(shell), r.serve()
		long := strings.Repeat("é$ \"x! and some plain words\n", 10_000)
		cases := []struct{ command, output, code, in string }{
			{"printf %s " + shellQuote(long) + " | wc -c", fmt.Sprintln(len(long)), "0", ""},
			{"echo '@COMMAND @END @SHOW' '%s'", "@COMMAND @END @SHOW %s\n", "0", ""},
			{"printf '%s' 'a\x01\x7f\r\x03\x04b' | od -An -tx1", " 61 01 7f 0d 03 04 62\n", "0", ""},
			{"printf 'one\\ntwo\\n\\033[2AONE\\033[K\\n\\n'", "ONE\ntwo\n", "0", ""},
			{"echo exit; echo 'set -e' # exit\ncd /usr", "exit\nset -e\n", "0", ""},
			{"sh -c 'exit 0'; pwd", "/usr\n", "0", ""},
			{"cd /; exit 0", "", "0", ""},
			{"cd /usr; if true; then eval 'exit 5'; fi", "", "5", "bash zsh dash"},
			{"f() { exit 6; }; f", "", "6", "bash zsh dash"},
			{"set -e; f() { false; }; f; echo no", "", "1", "bash zsh dash"},
			{"set -euo pipefail\nfalse | true\necho no", "", "1", "bash zsh"},
			{"exec echo replaced", "replaced\n", "0", "bash zsh dash"},
			{"echo a; return 3", "a\n", "3", "zsh dash fish"},
			{"alias later='echo aliased'\nlater", "aliased\n", "0", "bash dash"},
			{"cat <<E\nbody\nE\necho after # why", "body\nafter\n", "0", "bash zsh dash"},
			{"echo a \\", "a \\\n", "0", "bash"},
			{"echo 1\necho 2", "1\n2\n", "0", ""},
			{"declare -a list=(a b)", "", "0", "bash zsh"},
			{"echo ${list[@]}", "a b\n", "0", "bash zsh"},
			{"export PAGER=most", "", "0", ""},
			{"echo $PAGER", "most\n", "0", ""},
			{"git init -q ~/repo && git -C ~/repo -c core.pager=less config -l | grep -c core.bare; git -p help -a | grep -c 'Main Porcelain'", "1\n1\n", "0", ""},
			{"PATH=/nowhere", "", "0", "bash zsh dash"},
			{"echo still", "still\n", "0", ""},
		}
		for _, c := range cases {
			if c.in == "" || strings.Contains(c.in, shell) {
				got := h.run(pane, c.command)
				equal(t, clipTo(c.command, 60), []string{got.output(), got.header("Exit code")}, []string{c.output, c.code})
			}
		}
		if shell != "fish" {
			matches(t, h.run(pane, "cd /; exit 1").header("Note"), "did not last")
			h.run(pane, "set -x")
			matches(t, h.run(pane, "echo traced").output(), `\A\+.* echo traced\ntraced\n\z`)
			h.run(pane, "set +x")
			equal(t, "untraced", h.run(pane, "echo a").output(), "a\n")
		}
		equal(t, "a bare exit", h.run(pane, "exit 7").header("Exit code"), "7")
		eventually(t, "the pane to close", func() bool { return r.show(pane, "#{pane_id}") != pane })
	})
}

func TestCommandsTakeTurns(t *testing.T) {
	inEachShell(t, func(t *testing.T, r *rig, shell string) {
		pane, h := r.shell(shell), r.serve()
		var calls []pendingCall
		var want string
		for i := range 20 {
			target := []string{pane, "s1", "s1:0.0"}[i%3]
			calls = append(calls, h.beginCall("execute-command", obj{"paneId": target, "command": fmt.Sprintf("echo %d | tee -a order; sh -c 'exit %[1]d'", i), "timeout": 60}))
			want += fmt.Sprintln(i)
		}
		for i, call := range calls {
			got := call.wait()
			equal(t, "result", []string{got.output(), got.header("Exit code")}, []string{fmt.Sprintln(i), fmt.Sprint(i)})
		}
		equal(t, "order", r.read("order"), want)
	})
}

func TestPendingCommands(t *testing.T) {
	r := newRig(t)
	pane, h := r.shell("bash"), r.serve()
	server := h.call("execute-command", obj{"paneId": pane, "command": "echo start; echo on port 80; until [ -e go ]; do sleep 0.01; done; echo more; sleep 100", "waitFor": `port \d+`})
	id := server.commandID()
	equal(t, "reply", server.text, fmt.Sprintf("Status: pending\nCommand: echo start; echo on port 80; until [ -e go ]; do sleep 0.01; done; echo more; s…\nPane: %s\n"+
		"Result: tmux://command/%s/result\nLines: 2\nMatch: port 80\nNote: Command still executing; get-command-result waits for it.\n\n--- Output ---\nstart\non port 80\n", pane, id))
	h.refuses("execute-command", obj{"paneId": pane, "command": "touch ran"}, id+".*echo start")
	r.write("go", "")
	equal(t, "what is new", h.call("get-command-result", obj{"commandId": id, "from": 3, "waitFor": "more|port", "timeout": 60}).output(), "more\n")

	// A command that gives up waiting for its turn never starts, and keys pass it.
	r.runs(pane, "sleep")
	waiting := h.beginCall("get-command-result", obj{"commandId": id, "timeout": 60})
	h.call("send-keys", obj{"paneId": pane, "keys": []string{"C-c"}})
	equal(t, "interrupted", waiting.wait().header("Exit code"), "130")
	first := h.beginCall("execute-command", obj{"paneId": pane, "command": "until [ -e end ]; do sleep 0.01; done", "timeout": 60})
	h.refuses("execute-command", obj{"paneId": pane, "command": "touch ran", "timeout": 0.2}, "not run")
	cancelled := h.beginCall("execute-command", obj{"paneId": pane, "command": "touch ran"})
	cancelled.cancel()
	h.request("ping", nil)
	r.write("end", "")
	first.wait()
	equal(t, "files", h.run(pane, "ls").output(), "end  go\n")
	h.refuses("get-command-result", obj{"commandId": "nope"}, "Command not found: nope")
}

func TestWaitingForInput(t *testing.T) {
	r := newRig(t)
	pane, h := r.shell("bash"), r.serve()
	for _, c := range []struct{ command, shows, keys string }{
		{"read -p 'Go on? [y/n] ' x; [ $x = y ]", `Go on\? \[y/n\] \z`, "y\r"},
		{"read -sp Password: x", "Password:", "secret\r"},
		{"cat", `\A\z`, "\x04"},
		{"python3 -q", ">>> ", "\x04"},
		{"seq 3 | less", `1\n2\n3\n(.|\n)*END`, "q"},
	} {
		got := h.run(pane, c.command)
		matches(t, got.header("Note"), "^Command still executing.*waiting for input")
		matches(t, got.output(), c.shows)
		h.call("send-keys", obj{"paneId": pane, "text": c.keys, "timeout": 0})
		equal(t, c.command, h.call("get-command-result", obj{"commandId": got.commandID(), "timeout": 60}).header("Exit code"), "0")
	}
	equal(t, "a slow command", h.run(pane, "printf 'Status: '; sleep 1.2; echo ok").output(), "Status: ok\n")
}

// Each command ends just as its wait looks at the terminal, which is then at the next prompt.
func TestASilentCommandIsSeenToEnd(t *testing.T) {
	r := newRig(t)
	h := r.serve()
	var calls []pendingCall
	for i := range 20 {
		calls = append(calls, h.beginCall("execute-command", obj{"paneId": r.shell("dash"), "command": fmt.Sprint("sleep 0.", 790+i/2)}))
	}
	for _, call := range calls {
		equal(t, "status", call.wait().header("Status"), "completed")
	}
}

func TestLongOutput(t *testing.T) {
	r := newRig(t)
	pane, h := r.shell("bash"), r.serve()
	got := h.run(pane, "seq 200000")
	id := got.commandID()
	if len(got.output()) > replyCap {
		t.Errorf("the reply has %d bytes of output", len(got.output()))
	}
	matches(t, got.output(), `(?s)\A1\n2\n.*\n652\n\[lines 653 to 198958 were left out; get-command-result.*\]\n198959\n.*200000\n\z`)
	var all, want strings.Builder
	for n := 1; n <= 200000; n++ {
		fmt.Fprintln(&want, n)
	}
	for from := 1; from <= 200000; {
		part := h.call("get-command-result", obj{"commandId": id, "from": from, "lines": 10000}).output()
		all.WriteString(part)
		from += max(1, strings.Count(part, "\n"))
	}
	equal(t, "all pages", all.String(), want.String())
	equal(t, "the end", h.call("get-command-result", obj{"commandId": id, "from": -2}).output(), "199999\n200000\n")
	equal(t, "filtered", h.call("get-command-result", obj{"commandId": id, "pattern": "^1?99999$"}).output(), "99999: 99999\n199999: 199999\n")
	equal(t, "past the end", h.call("get-command-result", obj{"commandId": id, "from": 200001}).output(), "")

	id = h.run(pane, "printf 'a%060000dz' 0").commandID()
	got = h.call("get-command-result", obj{"commandId": id, "lines": 1})
	matches(t, got.header("Cut"), "from=1 column=40001")
	equal(t, "a long line", got.output()+h.call("get-command-result", obj{"commandId": id, "lines": 1, "column": 40001}).output(), "a"+strings.Repeat("0", 60000)+"z")

	got = h.run(pane, "seq -f %0999.0f 25000")
	matches(t, got.header("Gap"), `lines 8389 to 166\d\d, were dropped.*16 MiB`)
	equal(t, "lines", got.header("Lines"), "25000")
	for _, n := range []int{8388, 17000, 25000} {
		equal(t, "a kept line", h.call("get-command-result", obj{"commandId": got.commandID(), "from": n, "lines": 1}).output(), fmt.Sprintf("%0999d\n", n))
	}
}

func TestOverflowInALoggedPaneIsAdmitted(t *testing.T) {
	r := newRig(t)
	r.write(".tmux.conf", "set -g history-limit 50\n")
	pane := r.shell("bash")
	r.tmux("pipe-pane", "-t", pane, "cat >>"+r.home+"/log")
	got := r.serve().run(pane, "seq 100000; false")
	equal(t, "exit code", got.header("Exit code"), "1")
	matches(t, got.header("Gap"), "pipe-pane")
	matches(t, got.output(), `99999\n100000\n\z`)
	eventually(t, "the person's log", func() bool { return strings.Contains(r.read("log"), "\n100000\r") })
	equal(t, "their pipe", r.show(pane, "#{pane_pipe}"), "1")
}

func TestScratchPanes(t *testing.T) {
	r := newRig(t)
	h := r.serve()
	r.write("a #{b} dir/file", "")
	first := h.call("execute-command", obj{"command": "pwd; cd /"})
	equal(t, "default directory", first.output(), r.home+"\n")
	second := h.call("execute-command", obj{"command": "ls; false", "directory": "~/a #{b} dir"})
	equal(t, "second", []string{second.output(), second.header("Pane")}, []string{"file\n", first.header("Pane")})
	equal(t, "session", r.show(first.header("Pane"), "#{session_name}"), "tmux-mcp")

	os.RemoveAll(r.home + "/a #{b} dir")
	r.write("a #{b} dir/new", "")
	h.run(first.header("Pane"), "cd() { :; }")
	equal(t, "a directory made anew", h.call("execute-command", obj{"command": "ls", "directory": "a #{b} dir"}).output(), "new\n")

	busy := h.call("execute-command", obj{"command": "sleep 100", "timeout": 0}).header("Pane")
	background := h.call("execute-command", obj{"command": "sleep 100 &"}).header("Pane")
	r.atPrompt(background)
	r.types(background, "half typed ")
	r.sees(background, "half typed")
	idle := h.call("execute-command", obj{"command": "false"}).header("Pane")
	if busy == background || idle == busy || idle == background {
		t.Errorf("panes %s, %s and %s are not distinct", busy, background, idle)
	}
	h.refuses("execute-command", obj{"command": "true", "directory": "nowhere"}, "nowhere.*no such file")
	h.refuses("execute-command", obj{"command": "true", "directory": "/", "paneId": idle}, "cd")
	h.stop()
	equal(t, "panes left", strings.Fields(r.tmux("list-panes", "-a", "-F", "#{pane_id}")), []string{busy, background})
	eventually(t, "our pipe to end", func() bool { return r.show(busy, "#{pane_pipe}") == "0" })
	left, _ := filepath.Glob(r.temp + "/tmux-mcp*")
	equal(t, "files left", left, nil)
}

func TestScratchPaneWithOddSettings(t *testing.T) {
	r := newRig(t)
	r.env = append(r.env, "SHELL="+need(t, "python3"))
	r.write(".tmux.conf", "set -g destroy-unattached on\n")
	equal(t, "output", r.serve().call("execute-command", obj{"command": "pwd"}).output(), r.home+"\n")
}

func TestRawMode(t *testing.T) {
	r := newRig(t)
	pane, h := r.start("cat -v"), r.serve()
	for _, text := range []string{"end", "Up", "C-a", " x;"} {
		h.call("execute-command", obj{"paneId": pane, "command": text, "noEnter": true, "timeout": 0})
	}
	got := h.call("execute-command", obj{"paneId": pane, "command": "!", "rawMode": "true", "waitFor": "x;!"})
	r.sees(pane, `\nend\^\[\[A\^A x;!\z`)
	matches(t, h.call("get-command-result", obj{"commandId": got.header("Command ID")}).text, "not tracked")
}

func TestHiddenExitsEndOnlyTheCommand(t *testing.T) {
	inEachShell(t, func(t *testing.T, r *rig, shell string) {
		r.write("exits", "export A=1; echo a; f() { exit 4; }; for i in 1 2; do f >/dev/null; done; echo no\n")
		r.write("strict", "set -eu; export B=2; false || :; g() { sh -c 'exit 5'; echo no; }; echo a; g; echo no\n")
		r.write("fine", "set -e; export C=3; (exit 3) || echo $?; x=$(exit 2) || echo $?; h() { exit; }; h 2>/dev/null | cat; k() { set -e; false; echo no; }\n")
		pane, h := r.shell(shell), r.serve()
		for _, c := range []struct{ command, output, code, in string }{
			{". ./exits; echo no", "a\n", "4", "bash zsh dash"},
			{". ./strict; echo no", "a\n", "5", "bash zsh dash"},
			{". ./fine", "3\n2\n", "0", "bash zsh dash"},
			{"echo $A$B$C${PAGER-}", "123\n", "0", "bash zsh dash"},
			{"k; echo no", "", "1", "bash zsh dash"},
			{"die() { echo $1; exit 6; }", "", "0", "bash zsh dash"},
			{"function die; echo $argv; exit 6; end", "", "0", "fish"},
			{"die why; echo no", "why\n", "6", ""},
			{"env() { exit 8; }", "", "0", "bash zsh"},
			{"env; echo no", "", "8", "bash zsh"},
			{"alias short=env", "", "0", "bash zsh"},
			{"short", "", "8", "bash zsh"},
			{". ./exits </dev/null", "a\n", "4", "bash zsh dash"},
			{"both() { set -e; exit 3; }; piped() { true | false; echo ${PIPESTATUS[@]-$pipestatus}; }", "", "0", "bash zsh"},
			{"both", "", "3", "bash zsh"},
			{"piped", "0 1\n", "0", "bash zsh"},
			{"unset -f env", "", "0", "bash zsh"},
			{"stop=exit; $stop 7; echo no", "", "7", "bash zsh dash"},
			{"command -V exit; trap", "exit is a shell builtin\n", "0", "bash zsh"},
			{"echo \"trap 'echo theirs' ERR\" >traps; . ./traps", "", "0", "bash zsh"},
			{". ./exits", "a\n", "4", "bash zsh"},
			{"trap | grep -c theirs; trap - ERR", "1\n", "0", "bash zsh"},
			{"set -a", "", "0", "bash zsh dash"},
			{"D=4; env | grep -e ^D= -e ^__t_c=", "D=4\n", "0", "bash zsh"},
		} {
			if c.in == "" || strings.Contains(c.in, shell) {
				got := h.run(pane, c.command)
				equal(t, c.command, []string{got.output(), got.header("Exit code")}, []string{c.output, c.code})
				equal(t, "whether it says that the shell is new", strings.Contains(got.header("Note"), "new one"), shell == "dash" && c.code != "0")
			}
		}
		h.run(pane, "eval true")
		r.atPrompt(pane)
		r.types(pane, "exit\r")
		eventually(t, "the person's own exit", func() bool { return r.show(pane, "#{pane_id}") != pane })
	})
}

func TestWaitForSeesARedrawnLine(t *testing.T) {
	r := newRig(t)
	pane := r.shell("bash")
	command := `echo starting; until [ -e go ]; do sleep 0.01; done; printf '\033[A\033[2Khealthy\n'; sleep 100`
	c := r.product("execute-command", "-t", pane, command, "--wait-for", "healthy")
	stdout, _ := r.streaming(c)
	equal(t, "at first", nextLine(stdout), "starting\n")
	r.write("go", "")
	equal(t, "then", nextLine(stdout), "healthy\n")
}

func TestPromptThatEndsLikeAQuestion(t *testing.T) {
	r := newRig(t)
	r.write(".bashrc", r.read(".bashrc")+`PS1='\w: '`)
	pane, h := r.shell("bash"), r.serve()
	h.run(pane, "cd /usr")
	equal(t, "after cd", h.run(pane, "pwd").output(), "/usr\n")
	h.call("send-keys", obj{"paneId": pane, "text": "read -ep 'name: ' x", "enter": true, "waitFor": "^name:"})
	h.refuses("execute-command", obj{"paneId": pane, "command": "echo no"}, "not at a shell prompt")
}

func TestBackgroundJobs(t *testing.T) {
	inEachShell(t, func(t *testing.T, r *rig, shell string) {
		pane, h := r.shell(shell), r.serve()
		h.run(pane, `sh -c 'trap "touch killed; exit" TERM; until [ -e go ]; do sleep 0.01; done; echo tick; sleep 100 & wait' &`)
		r.atPrompt(pane)
		r.write("go", "")
		r.sees(pane, `tick\z`)
		if shell == "dash" { // which cannot be told from its read
			r.types(pane, "\r")
		}
		equal(t, "with the prompt pushed up", h.run(pane, "echo hi").output(), "hi\n")
		if shell != "fish" { // whose kill is a program
			h.run(pane, "kill %1")
			eventually(t, "the job to be killed", func() bool { _, err := os.Stat(r.home + "/killed"); return err == nil })
			h.run(pane, "wait")
			equal(t, "wait", h.run(pane, "sh -c 'sleep 0.5; exit 3' & wait %1").header("Exit code"), "3")
		}
	})
}

func TestANewShellHasThePersonsPager(t *testing.T) {
	r := newRig(t)
	pane, h := r.shell("bash"), r.serve()
	for i, command := range []string{"bash", "cd . && exec bash -l"} {
		h.run(pane, command)
		h.call("send-keys", obj{"paneId": pane, "text": fmt.Sprintf("echo %d$PAGER.", i), "enter": true, "waitFor": `^\d`})
		matches(t, r.screen(pane), fmt.Sprintf(`\n%d\.`, i))
	}
}

// Each of these ends a shell in which it is sourced by hand.
func TestNoSourcedFileClosesThePane(t *testing.T) {
	inEachShell(t, func(t *testing.T, r *rig, shell string) {
		h := r.serve()
		r.start("cat")
		for _, c := range []struct{ code, keys, in string }{
			{"set -e; . ./missing", "", "bash zsh dash"},
			{"set -e; while read -r l; do false; done <./file", "", "bash zsh dash"},
			{"set -eu; echo $NOPE", "", "bash dash"},
			{"set -e\nif then", "", "bash dash"},
			{"builtin exit 1", "", "bash"},
			{"trap 'echo failed' ERR; set -e; false", "", "bash"},
			{"set -e; sh -c 'echo go; exec sleep 100'", "C-c", "bash dash"},
			{"set -e; sh -c 'echo go; exec sleep 100'", "C-z", "zsh"},
		} {
			if !strings.Contains(c.in, shell) {
				continue
			}
			pane := r.shell(shell)
			r.write("file", "export KEPT=yes; cd /usr; cd\n"+c.code+"\n")
			got := h.call("execute-command", obj{"paneId": pane, "command": ". ./file", "waitFor": "^go"})
			if c.keys != "" {
				h.call("send-keys", obj{"paneId": pane, "keys": []string{c.keys}, "timeout": 0})
				got = h.call("get-command-result", obj{"commandId": got.commandID(), "timeout": 30})
			}
			matches(t, c.code+": "+got.text, `Exit code: [1-9]`)
			equal(t, "after "+c.code, h.run(pane, "echo $KEPT").output(), "yes\n")
			// The shell, old or new, still takes Ctrl-C.
			got = h.call("execute-command", obj{"paneId": pane, "command": "sh -c 'echo go; exec sleep 100'", "waitFor": "^go"})
			h.call("send-keys", obj{"paneId": pane, "keys": []string{"C-c"}, "timeout": 0})
			equal(t, "Ctrl-C after "+c.code, h.call("get-command-result", obj{"commandId": got.commandID(), "timeout": 30}).header("Exit code"), "130")
		}
	})
}

func TestThePersonsOwnHabitsSurviveAGuard(t *testing.T) {
	t.Parallel()
	for _, c := range [][2]string{
		{"bash", "set -o posix"}, {"bash", "set -u; shopt -s extdebug"}, {"bash", "exit() { touch left; }"}, {"bash", "trap 'touch left' EXIT"},
		{"zsh", "emulate sh"}, {"zsh", "setopt ignorebraces ksharrays nounset noclobber warncreateglobal rcquotes"},
		{"zsh", "exit() { touch left; }"}, {"zsh", "trap 'touch left' EXIT"}, {"dash", "alias exit='touch left'"},
	} {
		t.Run(c[0]+" "+c[1], func(t *testing.T) {
			r := newRig(t)
			r.write("file", "echo $GIT_PAGER; export PAGER=most; f() { echo in f; return 3; }\n")
			pane, h := r.shell(c[0], "-e", "MANPAGER=mine"), r.serve()
			h.call("send-keys", obj{"paneId": pane, "text": c[1] + "; echo set", "enter": true, "waitFor": "^set$"})
			traps := h.run(pane, "trap").output()
			equal(t, "the pager while sourcing", h.run(pane, ". ./file").output(), "cat\n")
			got := h.run(pane, "f")
			equal(t, "a function", got.output()+got.header("Exit code"), "in f\n3")
			equal(t, "afterwards", h.run(pane, "echo $?; ls").output(), "3\nfile\n")
			if c[0] != "dash" {
				equal(t, "pagers", h.run(pane, "printenv PAGER MANPAGER; echo ${GIT_PAGER-none}").output(), "most\nmine\nnone\n")
				equal(t, "traps", h.run(pane, "trap").output(), traps)
				h.run(pane, "sleep 100 &")
				h.run(pane, "kill %1; wait")
				equal(t, "its job", h.run(pane, "jobs | grep -ci running").output(), "0\n")
			}
		})
	}
}

func TestKeysPassACommandThatWaitsForItsShell(t *testing.T) {
	r := newRig(t)
	r.write(".bashrc", r.read(".bashrc")+"sh -c 'echo slow; exec sleep 100'\n")
	pane, h := r.start("--", need(t, "bash"), "-i"), r.serve()
	r.sees(pane, "slow")
	command := h.beginCall("execute-command", obj{"paneId": pane, "command": "echo ran", "timeout": 50})
	h.call("send-keys", obj{"paneId": pane, "keys": []string{"C-c"}, "timeout": 0})
	equal(t, "output", command.wait().output(), "ran\n")
}

func TestScratchCommandsDoNotMisleadTheNext(t *testing.T) {
	inEachHelperShell(t, func(t *testing.T, r *rig, shell string) {
		direnv := need(t, "direnv")
		r.env = append(r.env, "SHELL="+need(t, shell))
		r.addToRC(shell, map[bool]string{true: direnv + " hook fish | source", false: `eval "$(` + direnv + ` hook ` + shell + `)"`}[shell == "fish"])
		for _, project := range []string{"prod", "dev"} {
			r.finish(r.command(direnv, "allow", r.write(project+"/.envrc", "export DATABASE="+project)))
		}
		h := r.serve()
		run := func(command, dir string) string {
			return h.call("execute-command", obj{"command": command, "directory": dir}).output()
		}
		for _, project := range []string{"prod", "dev", "prod", ""} {
			equal(t, "in "+project, run(`echo "$DATABASE"`, "~/"+project), project+"\n")
		}
		if shell != "fish" {
			run("exec >log", "")
			equal(t, "after a redirection", run("echo seen", ""), "seen\n")
		}
		for _, job := range []string{`sh -c 'until [ -e go ]; do sleep 0.01; done; echo old; touch printed' &`, `sh -c '(until [ -e go ]; do sleep 0.01; done; echo old; touch printed) &'`} {
			run(job, "")
			equal(t, "after "+job, run(`sh -c 'touch go; until [ -e printed ]; do sleep 0.01; done; rm go printed; echo new'`, ""), "new\n")
		}
	})
}

func TestScratchPaneBehindAWrapper(t *testing.T) {
	r := newRig(t)
	wrap := map[bool]string{true: "-q /dev/null bash", false: "-qc bash /dev/null"}[runtime.GOOS == "darwin"]
	r.addToRC("bash", `[ "$WRAPPED" ] || WRAPPED=1 exec `+need(t, "script")+" "+wrap)
	h := r.serve()
	for _, dir := range []string{"/usr", "/", "/usr"} {
		got := h.call("execute-command", obj{"command": "pwd", "directory": dir})
		equal(t, "result", got.output()+got.header("Pane"), dir+"\n%0")
	}
	r.start("cat")
	h.stop()
	equal(t, "sessions left", r.tmux("list-sessions", "-F", "#S"), "s1")
}

func TestAnUnreadResultIsKept(t *testing.T) {
	r := newRig(t)
	h := r.serve()
	var ids []string
	for range 5 {
		got := h.call("execute-command", obj{"command": "seq -f %0999.0f 15000; echo last; until [ -e go ]; do sleep 0.05; done", "waitFor": "^last", "timeout": 60})
		ids = append(ids, got.commandID())
	}
	equal(t, "a new one", h.call("execute-command", obj{"command": "touch go; echo new"}).output(), "new\n")
	gaps := 0
	for _, id := range ids {
		got := h.call("get-command-result", obj{"commandId": id, "timeout": 30})
		matches(t, got.output(), `(?s)\A0+1\n.*015000\nlast\n\z`)
		gaps += strings.Count(got.header("Gap"), "64 MiB")
	}
	if gaps == 0 {
		t.Error("75 MB were kept whole")
	}
}

func TestWaitingForARestart(t *testing.T) {
	r := newRig(t)
	h := r.serve()
	id := h.call("execute-command", obj{"command": "echo ready 1; until [ -e go ]; do sleep 0.01; done; echo ready 2; sleep 100", "waitFor": `ready \d`}).commandID()
	equal(t, "before the restart", h.call("get-command-result", obj{"commandId": id, "waitFor": `ready \d`}).header("Match"), "")
	r.write("go", "")
	equal(t, "after it", h.call("get-command-result", obj{"commandId": id, "waitFor": `ready \d`, "timeout": 30}).header("Match"), "ready 2")
}

func TestAMenuIsAWaitForInput(t *testing.T) {
	r := newRig(t)
	menu := `import select, termios, tty; tty.setcbreak(0); print("◆  Select a framework:\n│  ● Vanilla\n│  ○ Vue\n└"); select.select([0], [], [])`
	got := r.serve().call("execute-command", obj{"command": need(t, "python3") + " " + r.write("menu.py", menu), "timeout": 60})
	matches(t, got.header("Note"), "waiting for input")
}

func TestAsh(t *testing.T) {
	r := newRig(t)
	pane, h := r.start("--", need(t, "busybox"), "ash", "-i"), r.serve()
	for range 2 {
		got := h.run(pane, "echo 'a  b'; sh -c 'exit 3'")
		equal(t, "result", got.output()+got.header("Exit code"), "a  b\n3")
	}
	lacks(t, r.screen(pane), markCode)
}
