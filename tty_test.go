package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestInputIsJudgedWithNoReaderInSight(t *testing.T) {
	shell := ttyProcess{pid: 1, asleep: true, args: []string{"-bash"}}
	running := func(command string, asleep bool) []ttyProcess {
		return []ttyProcess{shell, {pid: 2, parent: 1, foreground: true, asleep: asleep, args: strings.Fields(command)}}
	}
	builtin := shell
	builtin.foreground = true
	for _, c := range []struct {
		processes []ttyProcess
		last      string
		want      bool
	}{
		{[]ttyProcess{builtin}, "", true},
		{running("cat", true), "", true},
		{running("cat fifo", true), "", false},
		{running("sleep 5", true), "Status: ", false},
		{running("cc big.c", false), "Compiling: ", false},
		{running("python3 ask.py", true), "Name: ", true},
		{running("python3 ask.py", true), "Press Enter to continue", true},
		{running("apt install", true), "Continue? [Y/n] ", true},
		{running("curl -#", true), "[=====>    ]", false},
		{running("curl -#", true), "########", false},
		{running("pip install", true), "45% done:", false},
		{running("ninja", true), "[12/80]", false},
		{running("make", true), "", false},
	} {
		got, reason := inputSigns{mode: ttyMode{cooked: true, echo: true}, processes: c.processes, last: c.last}.awaitsInput()
		if got != c.want {
			t.Errorf("%q after %v: got %v, as %s", c.last, c.processes[len(c.processes)-1].args, got, reason)
		}
	}
}

func TestAChangeToAFileWakesItsWatchers(t *testing.T) {
	for name, change := range map[string]func(path string) error{
		"write":  func(path string) error { return os.WriteFile(path, []byte("x"), 0o600) },
		"touch":  func(path string) error { return os.Chtimes(path, time.Now(), time.Now()) },
		"remove": os.Remove,
	} {
		path := filepath.Join(t.TempDir(), name)
		os.WriteFile(path, nil, 0o600)
		_, stopFirst := watchWrites(path)
		writes, stop := watchWrites(path)
		stopFirst()
		equal(t, name, change(path), nil)
		eventually(t, "an event after a "+name, func() bool { return len(writes) > 0 })
		stop()
	}
}
