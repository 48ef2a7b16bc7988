package main

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// withHistory gives a rig an agent, a, that has finished n tasks.
func withHistory(b *testing.B, n int) *agentRig {
	r := newAgentRig(b)
	file := savedTeam{Format: savedFormat, Version: stateVersion, Agents: []newAgent{{agentSpec: agentSpec{Name: "a", Directory: r.home, Command: plainBash, Ready: "ready> $"}}}}
	for i := range n {
		file.Tasks = append(file.Tasks, &taskRecord{task: task{ID: fmt.Sprint("t", i), Agent: "a", Prompt: "echo hello", Response: "hello", Status: taskCompleted}})
	}
	r.call("load-state", obj{"path": r.rig.write("team.json", string(compactJSON(file)))})
	return r
}

func BenchmarkAgentTools(b *testing.B) {
	for _, n := range []int{1000, 10000} {
		r := withHistory(b, n)
		timed := func(name, tool string, args func() obj) {
			b.Run(fmt.Sprintf("%s/%d", name, n), func(b *testing.B) {
				for b.Loop() {
					b.StopTimer()
					given := args()
					b.StartTimer()
					r.call(tool, given)
				}
			})
			for _, k := range r.history("--status", "pending") {
				r.call("cancel-task", obj{"id": k.ID})
			}
		}
		plain := func(tool string, args obj) { timed(tool, tool, func() obj { return args }) }
		plain("list-agents", nil)
		plain("list-tasks", nil)
		timed("list-tasks-whole-scan", "list-tasks", func() obj { return obj{"status": "failed"} })
		plain("wait-for-tasks", obj{"ids": []string{"t1"}})
		plain("save-state", obj{"path": "saved.json"})
		plain("load-state", obj{"path": "saved.json"})
		plain("subscribe", obj{"agent": "a", "topic": "t"})
		plain("send-prompt", obj{"agent": "a", "prompt": "echo hello"})
		plain("broadcast", obj{"prompt": "echo hello"})
		plain("add-task", obj{"prompt": "x", "skill": "none"})
		timed("cancel-task", "cancel-task", func() obj { return obj{"id": r.add("x", obj{"skill": "none"})} })
		plain("publish", obj{"topic": "t", "message": "true"})
		timed("kill-agent", "kill-agent", func() obj { return obj{"agent": r.bash("b").Name} })
		timed("create-agent", "create-agent", func() obj {
			r.call("kill-agent", obj{"agent": "a"})
			return obj{"name": "a", "command": plainBash, "ready": "ready> $"}
		})
	}
}

// BenchmarkIdleRunner reports the share of a core that an idle agent's runner takes.
func BenchmarkIdleRunner(b *testing.B) {
	r := newAgentRig(b)
	pid := r.runnerOf(r.bash("a"))
	used := func() (total time.Duration) {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
		for _, path := range threads {
			var ns time.Duration
			stat, _ := os.ReadFile(path)
			fmt.Sscan(string(stat), &ns)
			total += ns
		}
		return total
	}
	before := used()
	for b.Loop() {
		time.Sleep(10 * time.Second)
	}
	b.ReportMetric(100*float64(used()-before)/float64(b.Elapsed()), "%cpu")
}

// BenchmarkBeingTold times how long after an agent blocks the bell reaches the person's terminal.
func BenchmarkBeingTold(b *testing.B) {
	r := newNoticeRig(b)
	g := r.bash("a")
	var total time.Duration
	for n := 1; b.Loop(); n++ {
		id := r.add("read -p 'Name: ' x", obj{"agent": "a"})
		for r.bells() < n {
			time.Sleep(200 * time.Microsecond)
		}
		rang := time.Now()
		total += rang.Sub(r.becomes("a", agentBlocked).Since)
		answered := r.beginCall("wait-for-tasks", obj{"ids": []string{id}})
		eventually(b, "the wait", func() bool { waits, _ := os.ReadDir(r.teamDir(g.Team) + "/waits"); return len(waits) > 0 })
		r.types(g.PaneID, "Ann\r")
		answered.wait()
		r.reaches(id, taskCompleted)
	}
	b.ReportMetric(float64(total)/float64(b.N), "ns/op")
}

// withRecords gives a rig n agents: 20 that are alive, of which ten have worktrees, and the rest dead.
func withRecords(b *testing.B, n int) *shopRig {
	r := newShopRig(b)
	var file savedTeam
	for i := range n {
		spec := agentSpec{Name: fmt.Sprint("a", i), Command: plainBash, Ready: "ready> $", Worktree: i < 10, Directory: r.shop}
		if i >= 20 {
			spec.Directory += "/missing"
		}
		file.Agents = append(file.Agents, newAgent{agentSpec: spec})
		if len(file.Agents) == 20 { // a team has only so many alive at once
			r.call("load-state", obj{"path": r.rig.write("team.json", string(compactJSON(file)))})
			file.Agents = nil
		}
	}
	return r
}

// bothWays times a tool through MCP and the command line. prepare runs before each call, untimed.
func (r *shopRig) bothWays(b *testing.B, name, tool string, prepare func() (obj, []string)) {
	b.Run(name+"/mcp", func(b *testing.B) {
		for b.Loop() {
			b.StopTimer()
			args, _ := prepare()
			b.StartTimer()
			r.call(tool, args)
		}
	})
	r.timeCommand(b, name+"/cli", func() []string { _, words := prepare(); return append([]string{tool}, words...) })
}

func (r *shopRig) timeCommand(b *testing.B, name string, prepare func() []string) {
	b.Run(name, func(b *testing.B) {
		for b.Loop() {
			b.StopTimer()
			c := r.product(prepare()...)
			c.Dir = r.shop
			b.StartTimer()
			if out := r.finish(c); out.Status != 0 {
				b.Fatalf("%+v", out)
			}
		}
	})
}

func BenchmarkAgentRecords(b *testing.B) {
	for _, n := range []int{20, 200} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			r := withRecords(b, n)
			r.timeCommand(b, "status", func() []string { return []string{"status"} })
			r.bothWays(b, "list-agents", "list-agents", func() (obj, []string) { return nil, nil })
			r.bothWays(b, "send-prompt", "send-prompt", func() (obj, []string) { return obj{"agent": "a5", "prompt": "true"}, []string{"a5", "true"} })
			r.bothWays(b, "name-as-target", "capture-pane", func() (obj, []string) { return obj{"paneId": "a5"}, []string{"-t", "a5"} })
			r.bothWays(b, "restart-agent", "restart-agent", func() (obj, []string) { return obj{"agent": "a5"}, []string{"a5"} })
			r.bothWays(b, "retry", "add-task", func() (obj, []string) {
				id := r.add("true", obj{"skill": "none"})
				r.call("cancel-task", obj{"id": id})
				return obj{"retry": id}, []string{"--retry", id}
			})
			r.bothWays(b, "answer-agent", "answer-agent", func() (obj, []string) {
				r.add("read -p 'Name: ' x", obj{"agent": "a6"})
				id := r.becomes("a6", agentBlocked).Question.ID
				return obj{"agent": "a6", "question": id, "answer": "Ann"}, []string{"a6", id, "Ann"}
			})
		})
	}
}

func BenchmarkWorktrees(b *testing.B) {
	for _, lines := range []int{1000, 10000} {
		b.Run(fmt.Sprint(lines), func(b *testing.B) {
			r, count := newShopRig(b), 0
			name := func() string { count++; return fmt.Sprint("w", count) }
			changed := func() string { // in 100 lines a file, with a base that has moved on
				g := r.worker(name(), fmt.Sprintf("seq %d | split -l 100 - src/new%d-", lines, count))
				r.sh(r.shop, "git commit -q --allow-empty -m theirs")
				return g.Name
			}
			w := changed()
			r.bothWays(b, "diff-agent", "diff-agent", func() (obj, []string) { return obj{"agent": w}, []string{w} })
			r.bothWays(b, "list-agents", "list-agents", func() (obj, []string) { return nil, nil })
			r.bothWays(b, "merge-agent", "merge-agent", func() (obj, []string) {
				r.sh(r.shop, "git rm -q --ignore-unmatch 'src/new*'; git commit -q --allow-empty -m clear")
				w := changed()
				return obj{"agent": w}, []string{w}
			})
			r.bothWays(b, "create-agent", "create-agent", func() (obj, []string) {
				r.beginCall("merge-agent", obj{"agent": fmt.Sprint("w", count)}).wait() // the last one, if any
				w := name()
				return obj{"name": w, "command": plainBash, "ready": "ready> $", "worktree": true}, []string{w, "--command", plainBash, "--ready", "ready> $", "--worktree"}
			})
		})
	}
}
