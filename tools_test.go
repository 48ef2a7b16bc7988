package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestListing(t *testing.T) {
	r := newRig(t)
	h := r.serve()
	for _, tool := range []string{"list-sessions", "list-panes"} {
		equal(t, tool+" with no server", h.call(tool, nil).text, "[]")
	}
	equal(t, "create", h.call("create-session", obj{"name": "dev", "command": "cat"}).text,
		`Session created: {"id":"$0","name":"dev","attached":false,"windows":1,"paneId":"%0"}`)
	equal(t, "window", h.call("create-window", obj{"sessionId": "dev", "name": "a<b", "directory": "/usr", "command": "cat"}).text,
		`Window created: {"id":"@1","name":"a<b","active":false,"sessionId":"$0","index":1,"panes":1,"paneId":"%1"}`)
	eventually(t, "cat", func() bool { return r.show("%1", "#{pane_current_command}") == "cat" })
	matches(t, h.call("split-pane", obj{"paneId": "dev:a<b", "direction": "horizontal", "size": 25}).text,
		`^Pane split successfully. New pane: \{"id":"%2","windowId":"@1","active":false,"title":".*","target":"dev:1.1","window":"a<b","command":".*","directory":".*","width":20,"height":2[34]\}$`)
	equal(t, "the split pane's directory", h.run("%2", "pwd").output(), "/usr\n")
	equal(t, "find", h.call("find-session", obj{"name": "dev"}).text, `{"id":"$0","name":"dev","attached":false,"windows":2}`)
	equal(t, "find a prefix", h.call("find-session", obj{"name": "de"}).text, "Session not found: de")
	equal(t, "windows", len(decode[[]window](t, h.call("list-windows", obj{"sessionId": "$0"}).text)), 2)
	for target, want := range map[string]int{"dev": 3, "@1": 2, "dev:0": 1, "%2": 2} {
		equal(t, "panes of "+target, len(decode[[]pane](t, h.call("list-panes", obj{"windowId": target}).text)), want)
	}
	equal(t, "detail", decode[[]session](t, h.call("list-sessions", obj{"detail": true}).text)[0].WindowList[1].PaneList[1].ID, "%2")
	h.refuses("create-session", obj{"name": "dev"}, "already exists")
	h.refuses("create-window", obj{"sessionId": "dev", "name": "x", "directory": ".bashrc"}, "not a directory")
	equal(t, "an empty pane", h.call("capture-pane", obj{"paneId": "dev"}).text, "No content captured")

	h.refuses("kill-pane", obj{"paneId": "dev"}, "is a session")
	h.refuses("kill-session", obj{"sessionId": "%1"}, "is a pane")
	equal(t, "kill", h.call("kill-pane", obj{"paneId": "dev:1.1"}).text, "Pane %2 has been killed")
	equal(t, "kill", h.call("kill-window", obj{"windowId": "dev:a<b"}).text, "Window @1 has been killed")
	equal(t, "kill", h.call("kill-session", obj{"sessionId": "dev"}).text, "Session $0 has been killed")
	eventually(t, "tmux to exit", func() bool { return r.tmuxCommand("list-sessions").Run() != nil })
}

func TestTargetsAreExact(t *testing.T) {
	r := newRig(t)
	h := r.serve()
	for _, name := range []string{"develop", "dev_1", "v1.2"} {
		h.call("create-session", obj{"name": name, "command": "echo " + name + "; cat"})
	}
	for _, name := range []string{"twin", "twin", "logs.1", "0"} {
		h.call("create-window", obj{"sessionId": "develop", "name": name, "command": "echo " + name + "; cat"})
	}
	for target, want := range map[string]string{"develop:": "develop", "develop:0": "develop", "develop:logs.1": "logs.1", "develop:logs.1.0": "logs.1", "$0:1": "twin", "v1.2": "v1.2", "v1.2:0.0": "v1.2"} {
		equal(t, target, h.call("wait-for-text", obj{"paneId": target, "pattern": ".+"}).header("Match"), want)
	}
	for _, target := range []string{"", "dev", "d*", "=develop", "develop:log", "develop:9", "develop:0.1", ":0", "%99", "%00", "@99", "$99", "0", "{last}", "develop:+"} {
		h.refuses("capture-pane", obj{"paneId": target}, `not found.*develop:0\.0 \(\$0 @0 %0`)
	}
	h.refuses("kill-window", obj{"windowId": "develop:twin"}, "ambiguous.*@3.*@4")
}

func TestTextStaysText(t *testing.T) {
	r := newRig(t)
	h := r.serve()
	for i, text := range []string{"a;", "#{pane_id} #S ##", "#(touch pwned)", `$HOME "q" 'q'`, "-d", "~", "a#[b]c ##[d", "100% %H", "é 日本", `back\slash`, "{x}", "a.b:c"} {
		dir := r.home + "/" + fmt.Sprint(i) + "/" + text
		os.MkdirAll(dir, 0o700)
		made := decode[session](t, h.call("create-session", obj{"name": text, "directory": dir, "command": "pwd; cat"}).text)
		equal(t, "found by the name given", decode[session](t, h.call("find-session", obj{"name": text}).text).ID, made.ID)
		if !strings.ContainsAny(text, `$\.`) {
			equal(t, "session", made.Name, text)
		}
		equal(t, "directory", h.call("wait-for-text", obj{"paneId": text, "pattern": ".+"}).header("Match"), dir)
		equal(t, "listed directory", decode[[]pane](t, h.call("list-panes", obj{"windowId": text}).text)[0].Directory, dir)
		w := decode[window](t, h.call("create-window", obj{"sessionId": text, "name": text}).text)
		equal(t, "window", decode[[]pane](t, h.call("list-panes", obj{"windowId": made.ID + ":" + text}).text)[0].ID, w.PaneID)
		h.call("rename", obj{"target": w.ID, "name": text + "2"})
		h.call("kill-window", obj{"windowId": made.ID + ":" + text + "2"})
		if title := decode[pane](t, h.call("rename", obj{"target": made.PaneID, "name": text}).text).Title; !storedAs(title, text) {
			t.Errorf("title: want %q, got %q", text, title)
		}
		h.call("rename", obj{"target": made.ID, "name": text + "2"})
		h.call("send-keys", obj{"paneId": text + "2", "text": text, "timeout": 0})
		eventually(t, "the keys", func() bool { return strings.HasSuffix(r.screen(made.PaneID), "\n"+text) })
	}
	if found := r.finish(r.command("find", "-name", "pwned")); found.Stdout != "" {
		t.Error("a name ran as a command")
	}
}

func TestAPaneOutlivesItsCommand(t *testing.T) {
	r := newRig(t)
	h := r.serve()
	for i := range 20 {
		id := decode[session](t, h.call("create-session", obj{"name": fmt.Sprint("n", i), "command": "echo last words; exit 3"}).text).PaneID
		got := h.call("wait-for-text", obj{"paneId": id, "pattern": "never"})
		equal(t, "reading", []string{got.header("Status"), got.header("Exit code"), got.output()}, []string{"dead", "3", "last words"})
		matches(t, h.call("list-panes", obj{"windowId": id}).text, `"dead":true,"exitCode":3`)
	}
	for key, want := range map[string]string{"C-c": "130", "C-d": "0"} {
		id := decode[session](t, h.call("create-session", obj{"name": key, "command": "cat"}).text).PaneID
		isCat := func() bool { return r.show(id, "#{pane_current_command}") == "cat" }
		eventually(t, "cat", isCat)
		h.call("send-keys", obj{"paneId": id, "keys": []string{"C-z"}})
		eventually(t, "cat to go on", isCat)
		equal(t, key, h.call("send-keys", obj{"paneId": id, "keys": []string{key}, "waitFor": "never"}).header("Exit code"), want)
	}
	r.write(".zshrc", "sleep 2.5\n"+r.read(".zshrc"))
	h.call("create-session", obj{"name": "slow", "command": need(t, "zsh")})
	equal(t, "a shell as the command", h.run("slow", "echo hi").output(), "hi\n")
	h.refuses("send-keys", obj{"paneId": "n0", "text": "x"}, "dead")
	h.refuses("execute-command", obj{"paneId": "n0", "command": "x"}, "dead")
}

func TestCapture(t *testing.T) {
	r := newRig(t)
	pane, h := r.start(`seq -f %0199g 300; printf '\033[31mred\033[m\n\n'; exec cat`), r.serve()
	r.runs(pane, "cat")
	r.sees(pane, "red")
	lines := strings.Split(h.call("capture-pane", obj{"paneId": pane}).text, "\n")
	equal(t, "the last 200", []string{lines[0], lines[199], fmt.Sprint(len(lines))}, []string{fmt.Sprintf("%0199d", 102), "red", "200"})
	matches(t, h.call("capture-pane", obj{"paneId": pane, "lines": 1, "colors": true}).text, `^\x1b\[31mred`)
	matches(t, h.call("capture-pane", obj{"paneId": pane, "lines": 0}).text, `\A(\d+\n){7}red\z`)
	capped := h.call("capture-pane", obj{"paneId": pane, "lines": 1000}).text
	if matches(t, capped, `\A\[101 earlier lines .* left out; find-text`); len(capped) > longReplyCap {
		t.Errorf("%d bytes", len(capped))
	}
}

func TestFindText(t *testing.T) {
	r := newRig(t)
	r.write(".tmux.conf", "set -g history-limit 50000\n")
	long := r.start("seq -f %0150g 20000; echo error: port=81 host=a; echo after; cat")
	short := r.start("echo before; echo error: port=82 host=b; cat")
	r.sees(short, "error")
	h := r.serve()
	h.call("wait-for-text", obj{"paneId": long, "pattern": "after"})
	find := func(args obj) string { return h.call("find-text", args).text }
	equal(t, "all panes", find(obj{"pattern": "(?i)ERROR"}), "%0 s1:0.0:20001: error: port=81 host=a\n%1 s2:0.0:2: error: port=82 host=b")
	equal(t, "context", find(obj{"pattern": "error", "target": "s2", "context": 3}), "%1 s2:0.0-1- before\n%1 s2:0.0:2: error: port=82 host=b")
	equal(t, "groups", find(obj{"pattern": `port=(\d+) host=(.)`, "extract": true}), "%0 s1:0.0:20001: 81\ta\n%1 s2:0.0:2: 82\tb")
	equal(t, "the match", find(obj{"pattern": `\w+=\w+`, "extract": true, "target": short}), "%1 s2:0.0:2: port=82\n%1 s2:0.0:2: host=b")
	equal(t, "lines are whole across the parts of a long history", find(obj{"pattern": `^0+(3333|3334|9999)$`, "extract": true}), "%0 s1:0.0:3333: 3333\n%0 s1:0.0:3334: 3334\n%0 s1:0.0:9999: 9999")
	many := find(obj{"pattern": `0|before`})
	if matches(t, many, `left out: \d+ in %0, 1 in %1;`); len(many) > replyCap {
		t.Errorf("%d bytes", len(many))
	}
	h.refuses("find-text", obj{"pattern": "a("}, "regular expression.*missing closing")
}

// viewer attaches a real client, inside a pane of the same server, and returns that pane.
func (r *rig) viewer(session string) string {
	id := r.start("--", "env", "-u", "TMUX", "tmux", "-S", r.socket, "attach", "-t", session)
	eventually(r.t, "a client", func() bool { return r.show(session+":", "#{session_attached}") == "1" })
	return id
}

func TestLayout(t *testing.T) {
	r := newRig(t)
	first, h := r.start("cat"), r.serve()
	for range 2 {
		h.call("split-pane", obj{"paneId": first, "command": "cat"})
	}
	layout := r.show(first, "#{window_layout}")
	tops := func() string { return r.tmux("list-panes", "-t", "@0", "-F", "#{pane_id}#{?pane_active,*,}") }
	equal(t, "side by side", decode[[]pane](t, h.call("select-layout", obj{"windowId": "s1:0", "layout": "even-horizontal"}).text)[1].Width, 26)
	equal(t, "resized", decode[pane](t, h.call("resize-pane", obj{"paneId": "%1", "width": 11}).text).Width, 11)
	h.call("select-layout", obj{"windowId": "@0", "layout": layout})
	equal(t, "restored", r.show(first, "#{window_layout}"), layout)
	for _, bad := range []string{"even", "-n", "0000" + layout[4:], layout[:len(layout)-1]} {
		h.refuses("select-layout", obj{"windowId": "@0", "layout": bad}, "even-horizontal.*tiled")
	}
	h.call("move-pane", obj{"paneId": "%1", "to": first, "swap": true})
	equal(t, "swapped", tops(), "%1\n%2\n%0*")
	h.call("move-pane", obj{"paneId": first, "to": "%1", "direction": "horizontal"})
	equal(t, "moved", tops(), "%1\n%0*\n%2")

	// Nothing unzooms the person's window or moves their focus.
	for range 2 {
		equal(t, "zoomed", decode[pane](t, h.call("resize-pane", obj{"paneId": first, "zoom": true}).text).Width, 80)
	}
	for _, step := range []struct {
		tool string
		args obj
	}{
		{"split-pane", obj{"paneId": "%2", "command": "cat"}},
		{"resize-pane", obj{"paneId": "%2", "height": 3}},
		{"select-layout", obj{"windowId": "@0", "layout": "tiled"}},
		{"move-pane", obj{"paneId": "%3"}},
		{"move-pane", obj{"paneId": "%3"}},
		{"move-pane", obj{"paneId": "%3", "to": "%2"}},
		{"kill-pane", obj{"paneId": "%3"}},
		{"create-window", obj{"sessionId": "s1", "name": "new"}},
		{"rename", obj{"target": "%1", "name": "title"}},
	} {
		h.call(step.tool, step.args)
		equal(t, "after "+step.tool, r.show("s1:", "#{pane_id} #{window_zoomed_flag}"), "%0 1")
	}
	h.call("resize-pane", obj{"paneId": "%1", "zoom": true})
	equal(t, "another zoomed", r.show("s1:", "#{pane_id} #{window_zoomed_flag}"), "%1 1")
	h.call("resize-pane", obj{"paneId": "%1", "zoom": false})
	equal(t, "unzoomed", r.show("s1:", "#{window_zoomed_flag}"), "0")

	r.start("cat")
	r.viewer("s2")
	h.call("focus", obj{"target": "%2"})
	equal(t, "focus", r.tmux("list-clients", "-F", "#{session_name} #{pane_id}"), "s1 %2")
}

func TestScope(t *testing.T) {
	r := newRig(t)
	mine, secret := r.start("echo mine; cat"), r.start("echo secret; cat")
	r.sees(secret, "secret")
	h := r.serve("--scope", "s1", "--scope", "later")
	for _, tool := range []string{"list-sessions", "list-panes"} {
		lacks(t, h.call(tool, nil).text, "s2")
	}
	lacks(t, h.call("list-sessions", obj{"detail": true}).text+string(h.request("resources/list", nil).Result), "s2|pane/1")
	equal(t, "search", h.call("find-text", obj{"pattern": "secret"}).text, "No matches")
	equal(t, "find", h.call("find-session", obj{"name": "s2"}).text, "Session not found: s2")
	for _, target := range []string{secret, "@1", "$1", "s2"} {
		h.refuses("capture-pane", obj{"paneId": target}, `not found.*There are: s1:0.0 \([^)]*\)$`)
		h.refuses("move-pane", obj{"paneId": mine, "to": target}, "not found")
	}
	h.refuses("kill-pane", obj{"paneId": secret}, "not found")
	h.refuses("create-session", obj{"name": "other"}, "scope")
	h.refuses("rename", obj{"target": "s1", "name": "other"}, "scope")
	for _, method := range []string{"resources/read", "resources/subscribe"} {
		equal(t, method, h.request(method, obj{"uri": "tmux://pane/1"}).Error.Code, codeNoResource)
	}
	h.call("create-session", obj{"name": "later"})
	scratch := h.call("execute-command", obj{"command": "read x", "timeout": 0})
	h.call("send-keys", obj{"paneId": scratch.header("Pane"), "enter": true})
}

func TestOwnPaneIsGuarded(t *testing.T) {
	r := newRig(t)
	own := r.shell("bash")
	other := r.tmux("split-window", "-d", "-P", "-F", "#{pane_id}", "-t", own, "cat")
	script := r.write("try", "tm() { env -u TMUX -u TMUX_PANE "+product+" -S "+r.socket+` "$@"; }
		tm list-panes --json; tm send-keys -t %0 x; tm execute-command -t s1 x
		tm kill-pane -t %0; tm kill-window -t @0; tm kill-session -t s1; tm kill-pane -t `+other)
	r.types(own, "sh "+script+" >out 2>&1; echo finished\r")
	r.sees(own, `\nfinished`)
	matches(t, r.read("out"), `^\[\{"id":"%0"[^}]*"self":true\},\{[^}]*"height":\d+\}\]\n(Error: pane %0 is the one that this client runs in.*\n){5}Pane %1 has been killed\n$`)
}

func TestHooksDoNotConfuse(t *testing.T) {
	r := newRig(t)
	r.write(".tmux.conf", "set-hook -g after-list-panes 'display -p noise'\nset-hook -g after-new-window 'display -p noise; run-shell true'\nset -g remain-on-exit on\n")
	r.start("cat")
	h := r.serve()
	made := decode[window](t, h.call("create-window", obj{"sessionId": "s1", "name": "w"}).text)
	equal(t, "output", h.run(made.PaneID, "echo hi").output(), "hi\n")
	panes := decode[[]pane](t, h.call("list-panes", nil).text)
	equal(t, "panes", slices.IndexFunc(panes, func(p pane) bool { return p.ID == made.PaneID }), 1)
}

func TestADeadPaneInColour(t *testing.T) {
	r := newRig(t)
	h := r.serve()
	pane := decode[session](t, h.call("create-session", obj{"name": "a", "command": `printf '\033[31mred\n'`}).text).PaneID
	h.call("wait-for-text", obj{"paneId": pane, "pattern": "never"})
	matches(t, h.call("capture-pane", obj{"paneId": pane, "colors": true}).text, `\A\x1b\[31mred(\x1b\[\d*m)?\z`)
	equal(t, "--version after a tool", r.cli("kill-session", "-t", "a", "--version").Status, exitUsage)
}
