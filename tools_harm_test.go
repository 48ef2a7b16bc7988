package main

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func TestOurSessionsOutliveDestroyUnattached(t *testing.T) {
	r := newRig(t)
	r.start("cat")
	r.attach("s1")
	r.tmux("set", "-g", "destroy-unattached", "on")
	h := r.serve()
	for _, name := range []string{"plain", "v1.2", "$0", "#S"} {
		h.call("create-session", obj{"name": name})
		h.refuses("create-session", obj{"name": name}, "already exists")
	}
	equal(t, "a scratch pane", h.call("execute-command", obj{"command": "echo hi"}).output(), "hi\n")
	equal(t, "sessions", len(decode[[]session](t, h.call("list-sessions", nil).text)), 6)
	equal(t, "the person's options", r.tmux("show-options", "-t", "s1", "destroy-unattached")+r.tmux("show-options", "-gv", "destroy-unattached"), "on")
}

// Whatever the person and the assistant do to a window in turn, tmux lives.
func TestLayoutsWithFloatingPanes(t *testing.T) {
	r := newRig(t)
	if r.tmuxVersion() < floatingSince {
		t.Skip("skipped: floating panes need tmux 3.7")
	}
	first, h := r.start("cat"), r.serve()
	server := r.show(first, "#{pid}")
	floating := r.tmux("new-pane", "-d", "-P", "-F", "#{pane_id}", "-t", first, "cat")
	matches(t, h.call("list-panes", nil).text, `"id":"`+floating+`"[^}]*"floating":true`)
	h.call("resize-pane", obj{"paneId": first, "zoom": true})
	h.refuses("select-layout", obj{"windowId": "@0", "layout": "tiled"}, "floating pane, "+floating)
	equal(t, "still zoomed", r.show(first, "#{window_zoomed_flag}"), "1")

	rounds, _ := strconv.Atoi(os.Getenv("TMUX_MCP_TEST_SOAK"))
	random := rand.New(rand.NewPCG(3, uint64(rounds)))
	for range max(rounds, 120) {
		panes := strings.Fields(r.tmux("list-panes", "-a", "-F", "#{pane_id}"))
		one, other := panes[random.IntN(len(panes))], panes[random.IntN(len(panes))]
		steps := []step{
			{"select-layout", obj{"windowId": one, "layout": "tiled"}}, {"select-layout", obj{"windowId": one, "layout": "main-vertical"}},
			{"resize-pane", obj{"paneId": one, "width": 1 + random.IntN(70), "height": 1 + random.IntN(20)}}, {"resize-pane", obj{"paneId": one, "zoom": true}},
			{"move-pane", obj{"paneId": one, "to": other}}, {"move-pane", obj{"paneId": one, "to": other, "swap": true}}, {"move-pane", obj{"paneId": one}},
			{"split-pane", obj{"paneId": one, "command": "cat"}}, {"focus", obj{"target": one}},
		}
		s := steps[random.IntN(len(steps))]
		switch {
		case len(panes) > 7:
			s = step{"kill-pane", obj{"paneId": one}}
		case random.IntN(12) == 0 && r.show(one, "#{window_zoomed_flag}") == "0":
			r.tryTmux("new-pane", "-d", "-t", one, "cat")
		case random.IntN(12) == 0: // this leaves a floating pane with no place in the layout
			r.tryTmux("select-layout", "-t", one, "tiled")
		}
		if r.tryTmux("display-message", "-p", "#{pid}") != server {
			t.Fatal("tmux died of the person's own command")
		}
		got := h.beginCall(s.tool, s.args).wait()
		if r.tryTmux("display-message", "-p", "#{pid}") != server {
			t.Fatalf("tmux died of %v: %s", s, got.text)
		}
	}
}

func TestANewServerHasNothingOfTheHost(t *testing.T) {
	r := newRig(t)
	create := r.product("create-session", "dev")
	create.Env = append(create.Env, "CLAUDECODE=1", "AI_AGENT=claude-code", "CLAUDE_EFFORT=high", "CLAUDE_CODE_OAUTH_TOKEN=x", "GIT_EDITOR=true", "EDITOR=vi")
	equal(t, "create", r.finish(create).Stderr, "")
	env := r.tmux("show-environment", "-g") + r.serve().run("dev", "env").output()
	lacks(t, env, "CLAUDE|AI_AGENT|GIT_EDITOR")
	matches(t, env, "EDITOR=vi")
}

func TestScopeGuardsWhatIsShared(t *testing.T) {
	r := newRig(t)
	mine := r.start("cat")
	r.start("cat")
	shared := r.tmux("new-window", "-d", "-P", "-F", "#{pane_id}", "-n", "both", "-t", "s1:", "cat")
	r.tmux("link-window", "-d", "-s", shared, "-t", "s2:")
	theirs := r.serve().call("execute-command", obj{"command": "cat", "timeout": 0}).header("Pane")
	h := r.serve("--scope", "s1")
	scratch := h.call("execute-command", obj{"command": "true"}).header("Pane")
	session := r.show(scratch, "#{session_id}")
	everything := func() string { return r.tmux("list-windows", "-a", "-F", "#S #{window_id} #{window_layout}") }
	before := everything()

	equal(t, "windows", len(decode[[]window](t, h.call("list-windows", obj{"sessionId": session}).text)), 1)
	h.refuses("capture-pane", obj{"paneId": theirs}, "not found")
	for _, s := range []step{
		{"kill-session", obj{"sessionId": session}}, {"rename", obj{"target": session, "name": "s1"}}, {"create-window", obj{"sessionId": scratch, "name": "w"}},
		{"kill-window", obj{"windowId": "s1:both"}}, {"kill-pane", obj{"paneId": shared}}, {"rename", obj{"target": "s1:both", "name": "x"}},
		{"split-pane", obj{"paneId": shared}}, {"resize-pane", obj{"paneId": shared, "zoom": true}}, {"select-layout", obj{"windowId": shared, "layout": "tiled"}},
		{"move-pane", obj{"paneId": mine, "to": shared}}, {"move-pane", obj{"paneId": shared, "to": mine, "swap": true}},
	} {
		h.refuses(s.tool, s.args, "outside the scope")
	}
	equal(t, "windows afterwards", everything(), before)
	h.call("kill-pane", obj{"paneId": scratch})
	h.call("kill-session", obj{"sessionId": "s1"})
	equal(t, "the shared pane", r.show(shared, "#S"), "s2")
}

// A tmux server hangs up, with no word, on a client that is too old for it.
func TestAServerThatHangsUp(t *testing.T) {
	r := newRig(t)
	listener, err := net.Listen("unix", r.socket)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for c, err := listener.Accept(); err == nil; c, err = listener.Accept() {
			c.Close()
		}
	}()
	h := r.serve()
	h.refuses("list-panes", nil, "hangs up.*older than the server.*PATH")
	h.refuses("create-session", obj{"name": "dev"}, "older than the server")
}

func TestTmuxIsFoundOffThePath(t *testing.T) {
	r := newRig(t)
	r.start("cat")
	r.write(".nix-profile/bin/tmux", "#!/bin/sh\nexec "+need(t, "tmux")+` "$@"`)
	list := r.product("list-sessions", "--json")
	list.Env = append(list.Env, "PATH="+filepath.Join(r.home, "nothing"))
	matches(t, r.finish(list).Stdout, `"name":"s1"`)
}

func TestTheWaitingClientLetsAnEmptyServerGo(t *testing.T) {
	r := newRig(t)
	r.start("trap '' HUP; sleep 60") // it outlives its pane
	last, h := r.start("cat"), r.serve()
	pid := r.show("%0", "#{pane_pid}")
	defer r.finish(r.command("sh", "-c", "kill -- -"+pid))
	for range 2 {
		h.call("list-panes", nil)
	}
	r.tmux("kill-session", "-t", last)
	equal(t, "the pause", r.cli("wait-for-text", "-t", "%0", "--quiet", fmt.Sprint(2.5*idleCheck.Seconds())).Status, 0)
	matches(t, r.finish(r.command("ps", "-A", "-o", "ppid=,comm=")).Stdout, fmt.Sprintf(`(?m)^ *%d .*tmux`, h.process.Process.Pid))
	r.tmux("kill-session", "-t", "s1")
	r.awaitNoServer()
}
