package main

import (
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
	"time"
)

func TestKindOfCommand(t *testing.T) {
	for command, want := range map[string]string{
		"claude": kindClaude,
		"A=1 env B='x y' /opt/bin/claude --model x":  kindClaude,
		"cd /tmp && exec claude 2>>log # not python": kindClaude,
		"npx -y @anthropic-ai/claude-code@latest":    kindClaude,
		"sh claude_notes.sh":                         kindOther,
		"python3 claude":                             kindOther,
		"claude-monitor":                             kindOther,
		"echo claude; bash":                          kindOther,
		"":                                           kindOther,
	} {
		equal(t, command, kindOfCommand(command), want)
	}
}

func TestRestartDropsWhatRunsOnce(t *testing.T) {
	for command, want := range map[string]string{
		`claude 'Fix "it"'`:                           `exec env claude "$@"`,
		`claude --verbose "$(cat 'a b)')" --model $M`: `exec env claude --verbose --model $M "$@"`,
		`claude -c --add-dir a b 2>log # why`:         `exec env claude --add-dir a b "$@" 2>log # why`,
		`claude --resume=x --add-dir a -- -prompt`:    `exec env claude --add-dir a "$@"`,
		`cd app && claude -r abc go;`:                 `trap : INT cd app && claude "$@" ;`,
		`sh wrapper.sh first --continue`:              `exec env sh wrapper.sh first "$@"`,
	} {
		p, c := claudeProgram(), parseCommand(command)
		args := c.arguments(p)
		equal(t, command, strings.Join(strings.Fields(c.script(args, p.flags.onlyOnce(args))), " "), want)
	}
}

func TestCommandWordsAreTheShells(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "-b", "é", " ", " ", `\ `, `\'`, `\\`, `'x y'`, `'"'`, `'\'`, `"x;y"`, `"'"`, `"\""`, `"\a"`, `''`, "x#", `'$(a)'`, "\\\n"}
	var script, want strings.Builder
	for range 500 {
		line := "show x"
		for range 8 {
			line += pieces[random.IntN(len(pieces))]
		}
		script.WriteString(line + "\n\n")
		for _, w := range parseCommand(line).words[1:] {
			want.WriteString("<" + w.text + ">")
		}
		want.WriteString("\n")
	}
	got, err := exec.Command("/bin/sh", "-c", "show() { printf '<%s>' \"$@\"; echo; }\n"+script.String()).Output()
	equal(t, "words", []any{want.String(), err}, []any{string(got), nil})
}

func TestPermissionsOfCommands(t *testing.T) {
	plain := permissionsOf(kindClaude, "claude --permission-mode manual")
	for command, same := range map[string]bool{
		"claude --model opus --permission-mode manual -w":                true,
		"claude -n one --permission-mode manual --worktree=x":            true,
		"claude --permission-mode auto":                                  false,
		"claude --permission-mode manual -w --allowedTools Bash":         false,
		"claude --permission-mode manual --dangerously-skip-permissions": false,
	} {
		equal(t, command, permissionsOf(kindClaude, command) == plain, same)
	}
}

func TestOldVersionsAreNamed(t *testing.T) {
	for said, old := range map[string]bool{"2.1.240 (Claude Code)": true, "1.9.999": true, "2.1.300": false, "2.10.0": false, "no version": false} {
		equal(t, said, claudeProgram().checkVersion(said) != nil, old)
	}
}

func TestProgramsThatCannotBeAgents(t *testing.T) {
	r := newAgentRig(t)
	r.refuses("create-agent", obj{"name": "a", "command": "sh claude_notes.sh"}, "needs ready")
	r.refuses("create-agent", obj{"name": "a", "command": "./claude"}, `not found.*Claude Code 2\.1\.300 or later`)
	old := r.rig.write("old/claude", "#!/bin/sh\n[ $1 = --version ] && echo 2.1.128 && exit; echo unknown option; exit 1\n")
	matches(t, r.create(obj{"name": "a", "command": old}).Detail, `2\.1\.128 is too old.*2\.1\.300`)
}

func TestClaudeIsJudged(t *testing.T) {
	const dialog = "❯ 1. Yes\nEsc to cancel"
	running := func(status string) claudeSnapshot {
		return claudeSnapshot{claudeStatus: claudeStatus{Status: status}, inSession: time.Minute, hasTools: true}
	}
	for _, c := range []struct {
		name string
		seen claudeSnapshot
		want activity
	}{
		{"before any hook", claudeSnapshot{screen: "Claude Code"}, booting},
		{"at the trust dialog", claudeSnapshot{screen: dialog}, stuck},
		{"before our tools", claudeSnapshot{claudeStatus: claudeStatus{Status: "idle"}, inSession: time.Second}, booting},
		{"idle", running("idle"), resting},
		{"with a shell", running("shell"), resting},
		{"busy", running("busy"), working},
		{"waiting", running("waiting"), inDialog},
		{"before its tokens are written", claudeSnapshot{claudeStatus: claudeStatus{Status: "idle"}, inSession: time.Minute, transcriptBehind: true}, working},
		{"no status file", running(""), resting},
		{"no status file, in a turn", claudeSnapshot{inSession: time.Minute, inTurn: true}, working},
		{"no status file, in a dialog", claudeSnapshot{inSession: time.Minute, inTurn: true, screen: dialog}, inDialog},
	} {
		equal(t, c.name, c.seen.judge().activity, c.want)
	}
}

func TestPlainWords(t *testing.T) {
	equal(t, "words", inPlainWords([]byte(`{"paneId":"%1","keys":["a \"b\"","Enter"],"wait":{"seconds":1.5}}`)),
		"keys: a \"b\"\nkeys: Enter\npaneId: %1\nwait seconds: 1.5")
}
