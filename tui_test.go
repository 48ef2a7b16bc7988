package main

import (
	"fmt"
	"io"
	"log"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A desk is where a person runs the TUI: a shell in a tmux server of its own,
// apart from the one that the TUI shows.
type desk struct {
	*rig
	pane string
}

func (r *rig) desk() *desk {
	outer := *r
	r.count++
	outer.socket += fmt.Sprint("-desk", r.count)
	r.t.Cleanup(func() {
		if r.t.Failed() {
			r.t.Logf("the desk:\n%s", outer.tryTmux("capture-pane", "-p"))
		}
		pid, _ := strconv.Atoi(outer.tryTmux("display-message", "-p", "#{pane_pid}"))
		outer.tryTmux("kill-server")
		eventually(r.t, "the desk's shell to end", func() bool { return pid == 0 || !slices.Contains(processArgs(pid), "-i") })
	})
	d := &desk{&outer, outer.shell("bash")}
	d.tmux("resize-window", "-x", "100", "-y", "24")
	return d
}

func (r *rig) tuiCommand(flags ...string) string {
	return strings.Join(append([]string{product, "-S", r.socket, "tui"}, flags...), " ")
}

// tui starts the TUI at a new desk.
func (r *rig) tui(flags ...string) *desk {
	d := r.desk()
	d.press(r.tuiCommand(flags...), "Enter")
	d.shows("q quit")
	return d
}

// named starts a session that prints text and then waits.
func (r *rig) named(name, text string) string {
	id := r.start("-s", name, "-n", "main", "--", "sh", "-c", `printf "$0"; exec cat`, text)
	eventually(r.t, "cat to run", func() bool { return r.show(id, "#{pane_current_command}") == "cat" })
	return id
}

func (d *desk) press(keys ...string) {
	d.tmux(append([]string{"send-keys", "-t", d.pane, "--"}, keys...)...)
}

func (d *desk) paste(text string) {
	d.tmux("set-buffer", text, ";", "paste-buffer", "-p", "-t", d.pane)
}

func (d *desk) now(flags ...string) string {
	return d.tmux(append([]string{"capture-pane", "-p", "-t", d.pane}, flags...)...)
}

// shows waits for a screen that matches every pattern, and returns it.
func (d *desk) shows(patterns ...string) (screen string) {
	d.t.Helper()
	eventually(d.t, fmt.Sprintf("%q on the screen", patterns), func() bool {
		screen = d.now()
		return !slices.ContainsFunc(patterns, func(p string) bool { return !regexp.MustCompile(p).MatchString(screen) })
	})
	return screen
}

func (d *desk) loses(text string) {
	d.t.Helper()
	eventually(d.t, text+" to leave the screen", func() bool { return !strings.Contains(d.now(), text) })
}

// job returns the process that has the desk's terminal.
func (d *desk) job() int {
	shell, _ := strconv.Atoi(d.show(d.pane, "#{pane_pid}"))
	p, err := processInfo(shell)
	if err != nil || p.foreground == shell || p.foreground < 2 {
		d.t.Fatalf("the desk runs nothing: %v", err)
	}
	return p.foreground
}

func TestTUIShowsTheTreeAndALivePreview(t *testing.T) {
	r := newRig(t)
	first := r.named("alpha", `\033[31mred\nstill red\033[m\n`)
	r.named("beta", "in beta")
	r.tmux("split-window", "-d", "-t", "beta:", "echo below; exec sleep 600")
	d := r.tui()
	d.shows(`alpha`, `› 0 main +cat +%0`, `beta`, `├ .* cat +%1`, `└ .* sleep +%2`, `alpha:0\.0`, `still red`)
	matches(t, d.now("-e"), `\x1b\[31mstill red`)
	r.types(first, "fresh")
	d.shows("fresh")

	d.press("j")
	d.shows(`›beta`, "in beta")
	d.press("Down", "Down", "j")
	d.shows(`›   └`, "below")
	d.press("Up", "Left", "h")
	d.shows(`› 0 main +▸ 2 panes`)
	d.press("l", "G")
	d.shows(`›   └`)
	r.tmux("kill-session", "-t", "beta")
	d.loses("beta")
	d.shows(`› 0 main +cat +%0`, "fresh")

	d.press("?")
	d.shows("Help", "run a command", "broadcast")
	d.press("Escape")
	d.shows("fresh")
}

func TestTUIScrollsBack(t *testing.T) {
	r := newRig(t)
	r.start("seq -f 'row %g.' 60; exec cat")
	d := r.tui()
	lacks(t, d.shows(`row 60\.`), `row 1\.`)
	d.press("PageUp", "K", "K", "K", "K")
	d.shows(`row 1\.`, "scrolled back")
	d.press("Escape")
	d.shows(`row 60\.`, `80×\d+`)
}

func TestTUIPicksUpAServer(t *testing.T) {
	r := newRig(t)
	d := r.tui()
	d.shows("No sessions", "N new session")
	r.named("late", "here now")
	d.shows("late", "here now")
	r.restart()
	d.shows("No sessions")
	d.press("N", "again", "Enter")
	d.shows(`again:0\.0`)
}

func TestTUIRunsCommandsAndSendsKeys(t *testing.T) {
	r := newRig(t)
	id := r.shell("bash")
	d := r.tui()
	d.shows(`s1:0\.0`)
	d.press("r", "echo $((6*7)); (exit 3)", "Enter")
	d.shows(`│ 42 `, "exit 3\n")

	d.press("r", "sleep 600", "Enter")
	d.shows("Running sleep 600")
	d.press("r", "true", "Enter") // keys work meanwhile
	d.shows("Error: .*still running")
	d.press("s", "C-", "c", "Enter")
	d.shows("sleep 600 in s1:0.0: exit 130")

	d.press("s", "echo wrong", "C-w", "sent$((1+1)x", "BSpace", "Home", "End", ")", "Enter")
	d.shows(`│ sent2 `)
	d.press("i", "echo quick$((1+2))", "Enter")
	d.shows(`│ quick3 `, "stop typing")
	d.press("C-]")

	d.paste("xyq") // outside a dialog a paste is not keys
	d.press("r")
	d.paste("echo one$((0+1))\necho two$((1+1))\n")
	d.shows(`Run in s1:0\.0: echo one.*↵echo two`)
	lacks(t, r.screen(id), "one")
	d.press("Enter")
	d.shows(`│ one1 `, `│ two2 `)
}

func TestTUICreatesRenamesAndKills(t *testing.T) {
	r := newRig(t)
	r.named("dev", "")
	layout := func() string {
		return r.tmux("list-panes", "-a", "-F", "#{session_name}:#{window_name} #{pane_id} #{pane_at_left}#{pane_at_top}")
	}
	d := r.tui()
	d.shows(`dev:0\.0`)
	d.press("n", "logs", "Enter")
	d.shows(`› 1 logs`)
	d.press("R", "C-u", "#{q}; 日本", "Enter")
	d.shows(`› 1 #\{q\}; 日本`)
	d.press("|")
	d.shows(`›   └.*%2`)
	d.press("-")
	d.shows(`›   └.*%3`)
	d.press("N", "dev", "Enter")
	d.shows(`Error: the session "dev" already exists`)
	equal(t, "panes", layout(), "dev:main %0 11\ndev:#{q}; 日本 %1 11\ndev:#{q}; 日本 %2 01\ndev:#{q}; 日本 %3 00")

	d.press("x")
	d.shows(`Kill pane dev:1\.2\? \[y/N\]`)
	d.press("Enter", "k", "x", "y") // only y confirms
	d.shows(`Killed pane dev:1\.1`)
	matches(t, layout(), `%1 .*\n.* %3 \d+$`)
	d.press("h", "x", "y")
	d.shows(`Killed window`)
	equal(t, "panes", layout(), "dev:main %0 11")
	d.press("g", "x", "y")
	d.shows("Killed session dev", "No sessions")
}

func TestTUISearchesEveryPane(t *testing.T) {
	r := newRig(t)
	r.named("alpha", "nothing")
	r.named("beta", `just before\nthe Needle\n`+strings.Repeat(`hay\n`, 100))
	d := r.tui()
	d.shows("beta")
	d.press("/", "(", "Enter")
	d.shows("Error: the pattern is not a Go regular expression")
	d.press("/", "NEEDLE", "Enter")
	d.shows("No matches for NEEDLE")
	d.press("/", "needle", "Enter")
	d.shows("1 found", `› +2 the Needle`, "just before")
	d.press("Escape")
	d.shows(`› 0 main +cat +%1`, "hay")
	d.press("/", "alph", "Enter")
	d.shows(`›alpha:0\.0`, "nothing")
}

func TestTUIAttachesFromOutsideAndComesBack(t *testing.T) {
	r := newRig(t)
	r.named("alpha", "")
	far := r.tmux("new-window", "-d", "-P", "-F", "#{pane_id}", "cat")
	d := r.tui()
	d.shows(far)
	d.press("G", "Enter")
	eventually(t, "a client", func() bool { return r.tryTmux("list-clients", "-F", "#{pane_id}") == far })
	d.press("every key arrives")
	r.sees(far, "every key arrives")
	r.tmux("detach-client", "-s", "alpha")
	d.shows("q quit", "every key arrives")
}

func TestTUIInsideTmux(t *testing.T) {
	r := newRig(t)
	inside := r.start("-s", "a", r.tuiCommand())
	other := r.named("b", "elsewhere")
	d := r.desk()
	d.press("tmux -u -S "+r.socket+" attach -t a", "Enter")
	d.shows(`%1`)
	d.press("g")
	d.shows("You are here")
	d.press("x", "y")
	d.shows("Error: pane " + inside + " is the one that this client runs in")
	d.press("G", "Enter")
	eventually(t, "the client to switch", func() bool { return r.tryTmux("list-clients", "-F", "#{pane_id}") == other })
}

func TestTUIKeepsToItsFlags(t *testing.T) {
	r := newRig(t)
	r.named("open", "visible")
	r.named("secret", "hidden")
	d := r.tui("--read-only", "--scope", "open")
	lacks(t, d.shows("visible", "read-only"), "secret|kill|r run")
	d.press("x")
	d.shows("Error: kill-pane is not offered with --read-only")
	d.press("y", "/", "hidden", "Enter")
	d.shows("No matches for hidden")
	equal(t, "sessions", r.tmux("list-sessions", "-F", "#S"), "open\nsecret")
}

func TestTUIFollowsResizesAndLinesUp(t *testing.T) {
	r := newRig(t)
	r.named("日本語🚀", strings.Repeat("漢字🎉", 40)+`\nx`+strings.Repeat("漢", 39)+`\ne\314\201 👩‍💻 end`)
	d := r.tui()
	for _, size := range [][2]int{{61, 12}, {20, 5}, {2, 2}, {45, 7}, {120, 30}} {
		d.tmux("resize-window", "-x", fmt.Sprint(size[0]), "-y", fmt.Sprint(size[1]))
		switch {
		case size[0] < 20:
		case size[1] < boxedHeight:
			d.shows(`\A.*Panes.*\n 日本語🚀.*\n› 0 main +cat.*\n(.*\n)+.*q quit\z`)
		default:
			rows := strings.Split(d.shows("end", fmt.Sprintf(`(?m)^╰.{%d}╯\n.*q quit\z`, size[0]-2)), "\n")
			for _, row := range rows[1 : len(rows)-1] {
				equal(t, "the width of "+row, textWidth(row), size[0])
			}
		}
	}
}

// record returns a function that reads what the TUI writes from now on.
func (d *desk) record() func() string {
	d.tmux("pipe-pane", "-t", d.pane, "cat >"+d.write("written", ""))
	return func() string { return d.read("written") }
}

func TestTUIWritesOnlyWhatChangedAndNothingOfAPanes(t *testing.T) {
	r := newRig(t)
	id := r.named("alpha", `\033]2;stolen\007\033]8;;http://x/\033\\link\033]8;;\033\\\033[5;5H\033[32mmoved\n`)
	r.write("a\x1b]2;stolen\a\x1b[2J/x", "")
	r.tmux("split-window", "-d", "-t", id, "-c", r.home+"/a\x1b]2;stolen\a\x1b[2J", "cat")
	d := r.desk()
	title, written := d.show(d.pane, "#{pane_title}"), d.record()
	d.press("NO_COLOR=1 "+r.tuiCommand(), "Enter")
	d.shows("link", "moved", `└ 1 a.*stolen.* cat`)
	equal(t, "the title", d.show(d.pane, "#{pane_title}"), title)
	lacks(t, d.now("-e"), `\x1b\[(\d+;)*(3|4|9|10)[0-8][;m]`)

	eventually(t, "the first frames", func() bool { return strings.Contains(written(), "moved") })
	before := len(written())
	r.types(id, "Z")
	eventually(t, "the next", func() bool { return strings.Contains(written()[before:], "Z") })
	equal(t, "rows redrawn", strings.Count(written()[before:], ";1H"), 1)
	_, frames, _ := strings.Cut(written(), enterScreen)
	lacks(t, frames, `\x1b\]|\a|\x1b\[\d*J`)
}

func TestTUIOutlastsAHungTmux(t *testing.T) {
	r := newRig(t)
	r.named("alpha", "one")
	r.named("beta", "two")
	d := r.tui()
	d.shows("one")
	server, _ := strconv.Atoi(r.show("alpha", "#{pid}"))
	syscall.Kill(server, syscall.SIGSTOP)
	defer syscall.Kill(server, syscall.SIGCONT)
	d.press("G")
	lacks(t, d.shows(`› 0 main +cat +%1`, `beta:0\.0`), "one|Error")
	syscall.Kill(server, syscall.SIGCONT)
	d.shows("two")
}

// click presses and releases the mouse on the first place where text shows.
func (d *desk) click(text string) { d.mouse(text, "0;%[1]d;%[2]dM\x1b[<0;%[1]d;%[2]dm") }

func (d *desk) wheelUp(over string) { d.mouse(over, "64;%d;%dM") }

func (d *desk) mouse(over, report string) {
	d.t.Helper()
	before, _, _ := strings.Cut(d.shows(regexp.QuoteMeta(over)), over)
	rows := strings.Split(before, "\n")
	d.types(d.pane, "\x1b[<"+fmt.Sprintf(report, textWidth(rows[len(rows)-1])+1, len(rows)))
}

func TestTUIFollowsTheMouse(t *testing.T) {
	r := newRig(t)
	r.named("alpha", "first")
	r.start("-s", "beta", "seq -f 'row %g.' 60; exec cat")
	d := r.tui()
	d.shows("first")
	equal(t, "mouse reports", d.show(d.pane, "#{mouse_sgr_flag}"), "1")
	d.click("%1")
	lacks(t, d.shows(`row 60\.`), `row 38\.`)
	d.wheelUp("row 50.")
	d.shows(`row 38\.`, "scrolled back")
	d.wheelUp("%0")
	d.shows("›beta")
	d.click("Agents")
	d.shows("No agents")
}

func TestTUIInAPopup(t *testing.T) {
	r := newRig(t)
	r.named("a", "")
	other := r.named("b", "elsewhere")
	p := r.attach("a")
	r.tmux("bind-key", "-n", "C-g", "display-popup", "-E", "-w", "90%", "-h", "90%", r.tuiCommand())
	p.presses("\a")
	eventually(t, "the popup", func() bool { return strings.Contains(p.screen(), "2 panes") })
	p.presses("G\r")
	eventually(t, "the popup to close", func() bool {
		s := p.screen()
		return strings.HasPrefix(s, "elsewhere") && !strings.Contains(s, "q quit")
	})
	equal(t, "clients", r.tmux("list-clients", "-F", "#{pane_id} #{==:#{pane_width},#{client_width}}"), other+" 1")
}

// The test binary stands in for the product where a tool must panic.
func init() {
	if os.Getenv("TEST_TUI_PANICS") != "" {
		a := newApp(&options{group: "tmux"})
		a.tools = []*tool{define("list-sessions", reads, func(*call, listSessionsArgs) (reply, error) { panic("a bug") }, "", "")}
		group("tmux", a.tools...)
		newTUI(a).run()
	}
}

func TestTUIRestoresTheTerminal(t *testing.T) {
	r := newRig(t)
	d := r.desk()
	// sh leaves the terminal as it finds it, where bash would mend it.
	d.press("PS1='sh> ' exec sh -i", "Enter")
	d.shows(`(?m)^sh>`)
	d.press("stty -g >mode", "Enter")
	checks := 0
	restored := func(after string) {
		t.Helper()
		eventually(t, "the shell after "+after, func() bool {
			return d.show(d.pane, "#{alternate_on}#{cursor_flag}#{wrap_flag}#{mouse_any_flag} #{pane_current_command}") == "0110 sh"
		})
		checks++
		d.press(fmt.Sprintf("stty -g | cmp - mode; echo check%d=$?", checks), "Enter")
		matches(t, d.shows(fmt.Sprintf(`check%d=\d`, checks)), fmt.Sprintf("check%d=0", checks))
	}
	for how, end := range map[string]func(){
		"q":       func() { d.press("q") },
		"Ctrl-C":  func() { d.press("N", "C-c") },
		"SIGTERM": func() { syscall.Kill(d.job(), syscall.SIGTERM) },
		"Ctrl-Z, SIGTSTP and fg": func() {
			for _, stop := range []func(){func() { d.press("C-z") }, func() { syscall.Kill(d.job(), syscall.SIGTSTP) }} {
				stop()
				restored("a stop")
				d.press("fg", "Enter")
				d.shows("No sessions")
			}
			d.press("q")
		},
	} {
		d.press(r.tuiCommand(), "Enter")
		d.shows("No sessions")
		end()
		restored(how)
	}
	self, _ := os.Executable()
	d.press("TEST_TUI_PANICS=1 "+self, "Enter")
	d.sees(d.pane, "panic: a bug")
	restored("a panic")
}

func TestTUINeedsATerminal(t *testing.T) {
	got := newRig(t).cli("tui")
	equal(t, "the status and output", fmt.Sprint(got.Status, got.Stdout), "1")
	matches(t, got.Stderr, "needs a terminal")
}

// crowd starts the TUI on 200 panes, in 10 sessions of 5 windows.
func crowd(b *testing.B) (*rig, *desk) {
	r := newRig(b)
	const program = `seq -f "%$TMUX_PANE has some lines of text: %g" 100; exec cat`
	for range 10 {
		session := r.show(r.start(program), "#{session_id}")
		for window := range 5 {
			if window > 0 {
				r.tmux("new-window", "-t", session, program)
			}
			for range 3 {
				r.tmux("split-window", "-t", session, program, ";", "select-layout", "-t", session, "tiled")
			}
		}
	}
	d := r.tui()
	d.shows("200 panes", "%0 has")
	return r, d
}

// BenchmarkTUIKey times a key until tmux has the new selection on its screen, and
// then that pane's preview.
func BenchmarkTUIKey(b *testing.B) {
	_, d := crowd(b)
	log.SetOutput(io.Discard)
	fast := newTmux(&options{socketPath: d.socket})
	defer fast.close()
	times := map[string][]time.Duration{}
	for n := 1; b.Loop(); n++ {
		began := time.Now()
		out, err := fast.run(cmd{"send-keys", "-t", d.pane, []string{"k", "j"}[n%2]})
		for _, stage := range [][2]string{{"redraw", "›   ├ %d"}, {"preview", "%%%d has"}} {
			for !strings.Contains(strings.Join(out, ""), fmt.Sprintf(stage[1], n%2)) {
				if err != nil || time.Since(began) > patience {
					b.Fatalf("no %s: %v", stage[0], err)
				}
				out, err = fast.run(captureCmd(d.pane, 0))
			}
			times[stage[0]] = append(times[stage[0]], time.Since(began))
		}
	}
	for stage, times := range times {
		slices.Sort(times)
		b.ReportMetric(times[len(times)/2].Seconds()*1000, stage+"-median-ms")
		b.ReportMetric(times[len(times)*99/100].Seconds()*1000, stage+"-p99-ms")
	}
}

// BenchmarkTUIIdle counts the CPU time of the TUI, its tmux clients and the tmux server.
func BenchmarkTUIIdle(b *testing.B) {
	r, d := crowd(b)
	used := func(pid string) (seconds float64) {
		stat, err := os.ReadFile("/proc/" + pid + "/stat")
		if err != nil {
			b.Skip("skipped: there is no /proc")
		}
		for _, field := range strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')'):]))[12:16] {
			ticks, _ := strconv.ParseFloat(field, 64)
			seconds += ticks / 100
		}
		return seconds
	}
	ours, server := fmt.Sprint(d.job()), r.show("%0", "#{pid}")
	oursBefore, serverBefore := used(ours), used(server)
	for b.Loop() {
		time.Sleep(30 * time.Second)
	}
	b.ReportMetric(100*(used(ours)-oursBefore)/b.Elapsed().Seconds(), "%core-tui")
	b.ReportMetric(100*(used(server)-serverBefore)/b.Elapsed().Seconds(), "%core-tmux")
}

func TestTUIMakesRenamesAndSplitsAWindow(t *testing.T) {
	r := newRig(t)
	r.start("cat")
	d := r.tui()
	d.shows("1 pane")
	d.press("n")
	d.shows("New window in s1")
	d.paste("logs")
	d.press("Enter")
	d.shows(`›.*logs`)
	d.press("R")
	d.shows("Rename")
	d.paste("_old")
	d.press("Enter")
	d.shows(`›.*logs_old`)
	d.press("|")
	d.shows("3 panes")
	equal(t, "the window", r.show("s1:logs_old", "#{window_panes}"), "2")
}
