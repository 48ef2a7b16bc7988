package main

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

// BenchmarkCommand times `true` in each shell, through MCP and the command line. If
// TMUX_MCP_BENCH_EARLIER names another build, that is timed too, turn and turn about.
func BenchmarkCommand(b *testing.B) {
	builds := map[string]string{"ours": product}
	if earlier := os.Getenv("TMUX_MCP_BENCH_EARLIER"); earlier != "" {
		builds["earlier"] = earlier
	}
	for _, shell := range shells {
		b.Run(shell, func(b *testing.B) {
			r, s := newRig(b), samples{}
			var rounds []func()
			for name, path := range builds {
				pane, h := r.shell(shell), newHost(b, r.command(path, "-S", r.socket))
				h.run(pane, "true")
				rounds = append(rounds, func() {
					for _, step := range []struct {
						suffix string
						act    func()
					}{
						{"", func() { h.run(pane, "true") }},
						{"-ten-running", func() {
							for range 10 {
								h.run(pane, "true")
							}
						}},
						{"-cli", func() { r.command(path, "-S", r.socket, "execute-command", "-t", pane, "true").Run() }},
					} {
						time.Sleep(20 * time.Millisecond) // for the last one's work in the background
						s.time(name+step.suffix, step.act)
					}
				})
			}
			for b.Loop() {
				for _, round := range rounds {
					round()
				}
			}
			s.report(b, "ms")
		})
	}
}

// BenchmarkShellInit times a shell's start and one typed command, with the rc line and without.
func BenchmarkShellInit(b *testing.B) {
	const commands = 50
	for _, name := range helperShells {
		b.Run(name, func(b *testing.B) {
			r, s := newRig(b), samples{}
			r.start("cat")
			line := strings.Replace(shell(name).initLine(), "tmux-mcp", product, 1)
			clock := map[bool]string{true: "(date +%s%N)", false: "$(date +%s%N)"}[name == "fish"]
			stamp := "echo " + clock + " >>$STAMPS"
			r.addToRC(name, stamp+"\ntest $RECORD = with && "+line+"\n"+stamp)
			for b.Loop() {
				for _, record := range []string{"with", "without"} {
					stamps := r.write("stamps", "")
					pane := r.shell(name, "-e", "RECORD="+record, "-e", "STAMPS="+stamps)
					r.types(pane, stamp+"\r"+strings.Repeat("true\r", commands-1)+stamp+"\r")
					eventually(b, "the commands", func() bool { return strings.Count(r.read("stamps"), "\n") == 4 })
					var at [4]float64
					fmt.Sscan(r.read("stamps"), &at[0], &at[1], &at[2], &at[3])
					s["start-"+record] = append(s["start-"+record], (at[1]-at[0])/1e6)
					s["command-"+record] = append(s["command-"+record], (at[3]-at[2])/1e6/commands)
					r.tmux("kill-pane", "-t", pane)
				}
			}
			s.report(b, "ms")
		})
	}
}

// BenchmarkCaptureCommands times reading a short command, and one that fills the scrollback.
func BenchmarkCaptureCommands(b *testing.B) {
	for _, lines := range []int{5_000, 50_000} {
		b.Run(fmt.Sprint(lines), func(b *testing.B) {
			r, s := newRig(b), samples{}
			r.write(".tmux.conf", "set -g history-limit 60000\n")
			pane, h := r.recordingShell("bash"), r.serve()
			h.run(pane, fmt.Sprintf("seq -f 'line %%.0f of a long build log' %d", lines))
			h.run(pane, "echo short")
			for b.Loop() {
				s.time("short", func() { h.call("capture-commands", obj{"paneId": pane}) })
				s.time("short-cli", func() { r.cli("capture-commands", "-t", pane) })
				s.time("long", func() { h.call("capture-commands", obj{"paneId": pane, "last": 2}) })
				s.time("long-cli", func() { r.cli("capture-commands", "-t", pane, "--last", "2") })
			}
			s.report(b, "ms")
		})
	}
}
