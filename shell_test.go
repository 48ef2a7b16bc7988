package main

import (
	"os/exec"
	"strings"
	"testing"
)

func TestShellQuoting(t *testing.T) {
	inEachShell(t, func(t *testing.T, r *rig, shell string) {
		texts := awkward(300)
		script := `printf '%s\0'`
		for _, text := range texts {
			script += " " + shellQuote(text)
		}
		h := r.serve()
		h.run(r.shell(shell), script+" >out")
		equal(t, "words", strings.Split(r.read("out"), "\x00"), append(texts, ""))
	})
}

func FuzzPayload(f *testing.F) {
	seed(f, append(awkward(20), strings.Repeat("\\é~.", 1000))...)
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ReplaceAll(text, "\x00", "")
		lines, _ := encodePayload(text)
		matches(t, lines, `\A(#\+[ -~]{1,810}\n)*\z`)
		lacks(t, lines, "[;&|<>()$`!]")
		first, rest, _ := strings.Cut(posix.payload(text, marks{onScreen: true}), "\n")
		if longest := 1023; len(first) >= longest {
			t.Errorf("a line of %d bytes does not fit a terminal on macOS", len(first))
		}
		load := exec.Command("sh", "-c", strings.ReplaceAll(strings.TrimPrefix(first, payloadTag), ">&0", ">&2"))
		load.Stdin = strings.NewReader(rest)
		got, _ := load.Output()
		equal(t, "decoded", string(got), "{ "+text+"\n}\n")
	})
}

var shellEnders = map[string]bool{
	"exit 1": true, "a || exit": true, "if a; then exit; fi": true, "X=1 builtin exit": true, "f() { exit; }; f": true, "function f { exit; }; f": true, "{ exit; }": true,
	"case a in b) exit;; esac": true, `echo "$(echo "it's")"; exit`: true, "echo $((1<<2))\nexit": true, "cat <<E\nx\nE\nexit": true, `e"xi"t`: true,
	"set -eu": true, "set -o errexit": true, "setopt err_exit": true, "exec vi": true, "exec 2>&1 vi": true, `eval "a; exit"`: true, "echo $'\\''; exit": true, "return": true,
	"case x in (x) exit 3;; esac": true, "2>/dev/null exit": true, "> log exit": true, "trap 'exit 1' ERR": true,

	"echo exit": false, "echo 'a; exit'": false, `echo "a; exit"`: false, "# exit": false, "a # b; exit": false, "(exit 1)": false, "x=$(exit 1)": false,
	"echo `a; exit`": false, "cat <<-'E'\nexit\n\tE\n": false, "set -u": false, "set +e": false, "set +o errexit": false, "set -- -e": false, "exit_code=1": false,
	"exec >log 2>&1": false, "exec 3< file": false, "docker exec a b": false, "f() { return; }": false, "a \\\n exit": false, `echo "(" exit`: false,
	"echo $(date) exit": false, "trap 'rm x' INT": false, "f() { exit; }": false, "f () { set -e; }\nfunction g { exit; }": false,
}

func TestCouldEndShell(t *testing.T) {
	for command, want := range shellEnders {
		equal(t, command, couldEndShell(command, posix), want)
	}
}

func TestUnfinished(t *testing.T) {
	for _, code := range []string{`a \`, "a &&", "a && # b", "a |", `echo "it's" 'a`, `echo 'it'\''s`, "if true; then echo done", "true; f()", "[[ a = a",
		"for i in 1; do\nfor j in 1; do :; done", "cat <<E\nx", "(a", "{ a", "echo `a", "case a in"} {
		equal(t, code, unfinished(code), true)
	}
	for _, code := range []string{"", "a &", "a && b", `echo "it's"`, "echo if", "if a; then b; fi", "x=()", "f() { a; }", "[[ a ]]", "cat <<E\nx\nE", "a # it's", "a \\\nb"} {
		equal(t, code, unfinished(code), false)
	}
}

// No text is mistaken for code once it is quoted, and none hides an exit before it.
func FuzzShellSyntax(f *testing.F) {
	for command := range shellEnders {
		f.Add(command)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, s := range []shell{posix, fish} {
			quoted := "echo " + shellQuote(text)
			equal(t, text, []bool{couldEndShell(quoted, s), couldEndShell(quoted+"; exit", s), couldEndShell("exit\n"+text, s)}, []bool{false, true, true})
			couldEndShell(text, s)
		}
	})
}
