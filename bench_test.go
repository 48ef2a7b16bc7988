package main

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A contender is a server under test, with a tmux server of its own: a shell in
// the session s1, and 1,000 lines in s2.
type contender struct {
	name string
	rig  *rig
	host *host
	open func() *host

	// Its fewest calls for each job. wait is nil if it cannot.
	list, capture func(h *host)
	run           func(h *host, command string)
	wait          func(h *host, text string) pendingCall
}

// contenders returns us, and each peer whose command is in TMUX_MCP_BENCH_name.
// The command may use $SOCKET; $TMUX points there too.
func contenders(b *testing.B) (all []*contender) {
	list := func(h *host) { h.call("list-panes", obj{"windowId": "@0"}) }
	capture := func(h *host) { matches(b, h.call("capture-pane", obj{"paneId": "%1"}).text, "line 1000") }
	runs := 0
	for _, c := range []*contender{
		{name: "ours", list: list, capture: capture,
			run: func(h *host, command string) { equal(b, "code", h.run("%0", command).header("Exit code"), "0") },
			wait: func(h *host, text string) pendingCall {
				return h.beginCall("wait-for-text", obj{"paneId": "%1", "pattern": text})
			}},
		{name: "nickgnd", list: list, capture: capture},
		{name: "frankhommers", list: list, capture: capture,
			run: func(h *host, command string) {
				h.call("execute-command-wait-for-exit", obj{"paneId": "%0", "command": command})
			},
			wait: func(h *host, text string) pendingCall {
				return h.beginCall("wait-for-pane-content", obj{"paneId": "%1", "text": text, "timeoutSeconds": 50, "ignoreExisting": false})
			}},
		{name: "kcrong", list: func(h *host) { h.call("list_panes", nil) },
			capture: func(h *host) { h.call("capture", obj{"session": "s2", "mode": "scrollback"}) },
			run: func(h *host, command string) {
				runs++
				h.call("send_keys", obj{"session": "s1", "keys": []string{fmt.Sprintf("%s; echo RC%d=$?", command, runs), "Enter"}})
				h.call("wait_for_text", obj{"session": "s1", "pattern": fmt.Sprintf("RC%d=0", runs)})
			},
			wait: func(h *host, text string) pendingCall {
				return h.beginCall("wait_for_text", obj{"session": "s2", "pattern": text, "timeout_ms": 60000})
			}},
	} {
		words := strings.Fields(os.Getenv("TMUX_MCP_BENCH_" + strings.ToUpper(c.name)))
		if c.name == "ours" {
			words = []string{product, "-S", "$SOCKET"}
		} else if len(words) == 0 {
			continue
		}
		c.rig = newRig(b)
		c.rig.shell("bash")
		c.rig.sees(c.rig.start("seq -f 'this is line %g' 801 1000; cat"), "line 1000")
		serve := func(socket string) *host {
			command := c.rig.command(words[0], strings.Fields(strings.ReplaceAll(strings.Join(words[1:], " "), "$SOCKET", socket))...)
			command.Env = append(command.Env, "TMUX="+socket+",0,0")
			h := newHost(b, command)
			h.request("initialize", obj{"protocolVersion": "2025-06-18", "capabilities": obj{}, "clientInfo": obj{"name": "bench", "version": "0"}})
			h.write(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
			h.request("tools/list", nil)
			return h
		}
		// A peer may kill its tmux server when it exits, so those that only start get none.
		c.host, c.open = serve(c.rig.socket), func() *host { return serve(c.rig.socket + "-unused") }
		all = append(all, c)
	}
	return all
}

// samples are measurements, by who made them.
type samples map[string][]float64

func (s samples) time(who string, do func()) {
	began := time.Now()
	do()
	s[who] = append(s[who], milliseconds(time.Since(began)))
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// report gives each median and, with peers, how many times better than the best ours is.
func (s samples) report(b *testing.B, unit string) {
	b.ReportMetric(0, "ns/op")
	best, medians := math.Inf(1), map[string]float64{}
	for who, values := range s {
		medians[who] = slices.Sorted(slices.Values(values))[len(values)/2]
		b.ReportMetric(medians[who], who+"-"+unit)
		if slices.Contains([]string{"nickgnd", "frankhommers", "kcrong"}, who) {
			best = min(best, medians[who])
		}
	}
	if !math.IsInf(best, 1) {
		b.ReportMetric(best/medians["ours"], "x-better")
	}
}

// cpuUsed returns the CPU time of a process and of the children that it has waited for.
func cpuUsed(pid int) (used time.Duration) {
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, thread := range threads {
		var ran time.Duration
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/schedstat", pid, thread.Name()))
		fmt.Sscan(string(stat), &ran)
		used += ran
	}
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:])); len(fields) > 14 {
		var user, system time.Duration
		fmt.Sscan(fields[13]+" "+fields[14], &user, &system)
		used += (user + system) * 10 * time.Millisecond
	}
	return used
}

// BenchmarkPeers takes each measurement of every contender in turn, beside one bare tmux call.
func BenchmarkPeers(b *testing.B) {
	all := contenders(b)
	row := func(name string, measure func(s samples, c *contender)) {
		b.Run(name, func(b *testing.B) {
			s := samples{}
			for b.Loop() {
				s.time("tmux", func() { all[0].rig.tmux("capture-pane", "-p", "-t", "%1") })
				for _, c := range all {
					time.Sleep(5 * time.Millisecond) // for the last one's work in the background
					measure(s, c)
				}
			}
			s.report(b, "ms")
		})
	}
	row("start", func(s samples, c *contender) {
		var h *host
		s.time(c.name, func() { h = c.open() })
		h.process.Process.Kill()
		<-h.exited
	})
	row("list", func(s samples, c *contender) { s.time(c.name, func() { c.list(c.host) }) })
	row("capture", func(s samples, c *contender) { s.time(c.name, func() { c.capture(c.host) }) })
	row("command", func(s samples, c *contender) {
		if own := 20 + rand.Float64()*100; c.run != nil {
			s.time(c.name, func() { c.run(c.host, fmt.Sprintf("sleep %.4f", own/1000)) })
			s[c.name][len(s[c.name])-1] -= own
		}
	})
	row("notice", func(s samples, c *contender) {
		if text := "news" + randomID(8); c.wait != nil {
			tty, _ := os.OpenFile(c.rig.show("%1", "#{pane_tty}"), os.O_WRONLY|syscall.O_NOCTTY, 0)
			defer tty.Close()
			wait := c.wait(c.host, text)
			time.Sleep(100*time.Millisecond + rand.N(200*time.Millisecond))
			s.time(c.name, func() {
				fmt.Fprintln(tty, text)
				equal(b, "failed", wait.wait().isError, false)
			})
		}
	})
	b.Run("memory-after-work", func(b *testing.B) {
		s := samples{}
		for _, c := range all {
			for range 100 { // so that the row also stands alone
				c.list(c.host)
				c.capture(c.host)
			}
			s[c.name] = []float64{float64(holdingsOf(c.host, false).kilobytes) / 1024}
		}
		s.report(b, "MB")
	})
	b.Run("read-after-a-minute", func(b *testing.B) {
		s := samples{}
		for round := range 5 {
			time.Sleep(time.Minute)
			for i := range all {
				c := all[(round+i)%len(all)] // whoever goes first also wakes the machine
				s.time(c.name, func() { c.capture(c.host) })
				time.Sleep(500 * time.Millisecond)
			}
		}
		s.report(b, "ms")
	})
	for _, n := range []int{1, 100} {
		b.Run(fmt.Sprint(n, "-idle-waits"), func(b *testing.B) {
			s := samples{}
			for _, c := range all {
				if c.wait != nil {
					s[c.name] = []float64{c.idlePercent(n)}
				}
			}
			s.report(b, "%cpu")
		})
	}
}

// idlePercent returns how much of a core the contender and its tmux use for n waits that see nothing.
func (c *contender) idlePercent(n int) float64 {
	for range n {
		defer c.wait(c.host, "never").cancel()
	}
	tmux, pid := c.rig.serverPID(), c.host.process.Process.Pid
	used := func() (sum time.Duration) {
		for _, child := range children(pid) {
			var n int
			fmt.Sscan(child, &n)
			sum += cpuUsed(n)
		}
		return sum + cpuUsed(tmux) + cpuUsed(pid)
	}
	const settle, measured = 5 * time.Second, 15 * time.Second
	time.Sleep(settle)
	before := used()
	time.Sleep(measured)
	return 100 * (used() - before).Seconds() / measured.Seconds()
}

// A step is one use of a tool. Its arguments are JSON for MCP, and flags for the command line.
type step struct {
	tool string
	args obj
}

func (s step) words() (words []string) {
	t, _ := subcommand(s.tool)
	for _, p := range t.params() {
		if value, given := s.args[p.name]; given {
			words = append(words, fmt.Sprintf("--%s=%v", p.flagName(), value))
		}
	}
	return append([]string{s.tool}, words...)
}

// timeSteps times steps through both front ends. Together they must leave things as they were.
func timeSteps(b *testing.B, r *rig, h *host, steps ...step) {
	b.Run(steps[0].tool, func(b *testing.B) {
		s := samples{}
		for b.Loop() {
			for _, step := range steps {
				s.time(step.tool+"/mcp", func() { h.call(step.tool, step.args) })
			}
			for _, step := range steps {
				s.time(step.tool+"/cli", func() { lacks(b, r.cli(step.words()...).Stderr, "Error") })
			}
		}
		s.report(b, "ms")
	})
}

// longestStall returns the longest that tmux keeps another client waiting while do runs.
func longestStall(r *rig, do func()) (longest time.Duration) {
	other, done := newTmux(&options{socketPath: r.socket}), make(chan struct{})
	defer other.close()
	go func() {
		defer close(done)
		do()
	}()
	for !isClosed(done) {
		// One command takes tmux several turns of its loop, each of which may serve a capture.
		began := time.Now()
		other.run(cmd{"has-session"})
		longest = max(longest, time.Since(began))
		time.Sleep(time.Millisecond)
	}
	return longest
}

func BenchmarkPanes(b *testing.B) {
	for _, n := range []int{20, 200} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			r := newRig(b)
			shell := r.shell("bash")
			r.tmux("split-window", "-d", "-t", shell, "cat")
			for i := 2; i < n; i++ {
				if i%10 == 2 {
					r.start("seq -f 'a line of a log, number %g' 2000; cat")
				} else {
					r.tmux("new-window", "-d", "-t", fmt.Sprint("s", r.count, ":"), "seq -f 'a line of a log, number %g' 2000; cat")
				}
			}
			r.sees(fmt.Sprint("%", n-1), "number 2000")
			h := r.serve()
			for _, steps := range [][]step{
				{{"list-sessions", obj{"detail": true}}}, {{"find-session", obj{"name": "s2"}}}, {{"list-windows", obj{"sessionId": "s2"}}},
				{{"list-panes", obj{}}}, {{"capture-pane", obj{"paneId": "s2:0"}}}, {{"watch-pane", obj{"paneId": "%5"}}},
				{{"wait-for-text", obj{"paneId": "%5", "pattern": "2000"}}}, {{"find-text", obj{"pattern": "(?i)error|panic|number 77$"}}},
				{{"execute-command", obj{"paneId": shell, "command": "true"}}}, {{"execute-command", obj{"command": "true"}}},
				{{"send-keys", obj{"paneId": "%1", "text": "x", "enter": true, "waitFor": "x"}}},
				{{"create-session", obj{"name": "new"}}, {"kill-session", obj{"sessionId": "new"}}},
				{{"create-window", obj{"sessionId": "s1", "name": "new"}}, {"kill-window", obj{"windowId": "s1:new"}}},
				{{"split-pane", obj{"paneId": "s2:0"}}, {"kill-pane", obj{"paneId": "s2:0.1"}}},
				{{"select-layout", obj{"windowId": "@0", "layout": "even-vertical"}}}, {{"resize-pane", obj{"paneId": "%1", "height": 5}}},
				{{"move-pane", obj{"paneId": "%1", "to": shell, "swap": true}}}, {{"rename", obj{"target": "%1", "name": "x"}}}, {{"focus", obj{"target": shell}}},
			} {
				timeSteps(b, r, h, steps...)
			}
			b.Run("stall", func(b *testing.B) {
				samples{"search": {milliseconds(longestStall(r, func() { h.call("find-text", obj{"pattern": "error"}) }))}}.report(b, "ms")
			})
		})
	}
}

func BenchmarkScrollback(b *testing.B) {
	for _, n := range []int{5_000, 50_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			r := newRig(b)
			r.write(".tmux.conf", fmt.Sprintln("set -g history-limit", n))
			pane, h := r.shell("bash", "-x", "200"), r.serve()
			h.run(pane, fmt.Sprintf("seq -f '%s %%g' %d", strings.Repeat("some words ", 10), n+n/20))
			r.tmux("set-option", "-w", "-t", pane, "window-size", "manual")
			r.attach(pane)
			cursor := h.call("watch-pane", obj{"paneId": pane}).header("Cursor")
			for _, s := range []step{
				{"capture-pane", obj{"paneId": pane}}, {"capture-pane", obj{}}, {"watch-pane", obj{"paneId": pane, "cursor": cursor}},
				{"wait-for-text", obj{"paneId": pane, "pattern": "never", "timeout": 0}}, // it searches the scrollback for its Note
				{"find-text", obj{"pattern": "(?i)error|panic| 4777$"}}, {"execute-command", obj{"paneId": pane, "command": "true"}},
			} {
				timeSteps(b, r, h, s)
			}
			b.Run("stall", func(b *testing.B) {
				samples{"search": {milliseconds(longestStall(r, func() { h.call("find-text", obj{"pattern": "error"}) }))}}.report(b, "ms")
			})
		})
	}
}

func BenchmarkFlood(b *testing.B) {
	for _, megabytes := range []int{10, 100} {
		b.Run(fmt.Sprint(megabytes, "MB"), func(b *testing.B) {
			r := newRig(b)
			r.write("flood", strings.Repeat("\x1b[32mok\x1b[0m  \tsome/package/with/a/long/name/of/its/own\t0.012s\tcoverage: 81.3% of all its statements\n", megabytes*10_000))
			pane, h, s := r.shell("bash"), r.serve(), samples{}
			for range 5 { // enough to fill what is kept
				s.time("untracked", func() {
					r.types(pane, "cat flood; tmux wait-for -S done\r")
					r.tmux("wait-for", "done")
				})
				var id string
				s.time("mcp", func() { id = h.run(pane, "cat flood").commandID() })
				s.time("cli", func() { equal(b, "failure", r.product("execute-command", "-t", pane, "cat flood").Run(), nil) })
				s.time("page", func() { h.call("get-command-result", obj{"commandId": id, "from": -500, "lines": 100}) })
				s.time("filter", func() { h.call("get-command-result", obj{"commandId": id, "pattern": "FAIL|panic"}) })
			}
			s.report(b, "ms")
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", h.process.Process.Pid))
			var peak float64
			fmt.Sscan(string(regexp.MustCompile(`VmHWM:(.*)`).FindSubmatch(status)[1]), &peak)
			b.ReportMetric(peak/1024, "peak-MB")
		})
	}
}

func BenchmarkWaits(b *testing.B) {
	for _, n := range []int{10, 100} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			r := newRig(b)
			h, s := r.serve(), samples{}
			ttys, waits := map[string]*os.File{}, map[string]pendingCall{}
			for range n {
				pane := r.start("cat")
				ttys[pane], _ = os.OpenFile(r.show(pane, "#{pane_tty}"), os.O_WRONLY|syscall.O_NOCTTY, 0)
				defer ttys[pane].Close()
				waits[pane] = h.beginCall("wait-for-text", obj{"paneId": pane, "pattern": "news"})
			}
			time.Sleep(5 * time.Second)
			tmux, pid := r.serverPID(), h.process.Process.Pid
			before := cpuUsed(tmux) + cpuUsed(pid)
			time.Sleep(10 * time.Second)
			idle := 10 * (cpuUsed(tmux) + cpuUsed(pid) - before).Seconds()
			for _, pane := range slices.Sorted(maps.Keys(waits)) {
				s.time("notice", func() {
					fmt.Fprintln(ttys[pane], "news")
					waits[pane].wait()
				})
			}
			s.report(b, "ms")
			b.ReportMetric(idle, "idle-%cpu")
		})
	}
}
