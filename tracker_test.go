package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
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
