package main

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// modern adds what every request of the 2026-07-28 era carries.
func modern(params obj) obj {
	params["_meta"] = obj{"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": obj{}}
	return params
}

func toolNames(t testing.TB, h *host) (names []string) {
	for _, tool := range decode[result](t, string(h.request("tools/list", nil).Result)).Tools {
		names = append(names, tool.Name)
	}
	return names
}

// notified waits for a notification, and returns its params.
func (h *host) notified(method string) string {
	h.t.Helper()
	for {
		if m := h.receive(h.other); m.Method == method {
			return string(m.Params)
		}
	}
}

func TestBothEras(t *testing.T) {
	r := newRig(t)
	h := r.serve("--shell-type=tcsh")
	for asked, want := range map[string]string{"2024-11-05": "2024-11-05", "2025-06-18": "2025-06-18", "2026-07-28": "2025-11-25", "1999": "2025-11-25"} {
		got := string(h.request("initialize", obj{"protocolVersion": asked}).Result)
		matches(t, got, `^\{"protocolVersion":"`+want+`".*"serverInfo":\{"name":"tmux-mcp".*"instructions":"Work`)
		lacks(t, got, "resultType")
	}
	equal(t, "ping", string(h.request("ping", nil).Result), "{}")
	matches(t, string(h.request("server/discover", modern(obj{})).Result),
		`^\{"supportedVersions":\["2026-07-28",.*"resultType":"complete","ttlMs":0,"cacheScope":"private","_meta":\{"io.modelcontextprotocol/serverInfo"`)
	for _, method := range []string{"tools/list", "resources/list", "resources/templates/list"} {
		matches(t, string(h.request(method, modern(obj{})).Result), `"resultType":"complete","ttlMs":0`)
		lacks(t, string(h.request(method, nil).Result), `"resultType"|null`)
	}
	matches(t, string(h.request("tools/call", modern(obj{"name": "list-sessions"})).Result), `^\{"content":\[\{"type":"text","text":"\[\]"\}\],"resultType":"complete","_meta"`)

	for _, c := range []struct {
		method string
		params obj
		code   int
	}{
		{"tools/list", obj{"_meta": obj{"io.modelcontextprotocol/protocolVersion": "2099-01-01"}}, -32022},
		{"tools/list", obj{"_meta": obj{"io.modelcontextprotocol/protocolVersion": "2026-07-28"}}, -32602},
		{"ping", modern(obj{}), -32601},
		{"nope", nil, -32601},
		{"tools/call", obj{"name": "nope"}, -32602},
		{"tools/call", obj{"name": "list-panes", "arguments": []int{1}}, -32602},
		{"resources/read", obj{"uri": "tmux://pane/9"}, -32002},
		{"resources/read", modern(obj{"uri": "tmux://command/x/result"}), -32602},
	} {
		if got := h.request(c.method, c.params).Error; got == nil || got.Code != c.code {
			t.Errorf("%s %v: want error %d, got %v", c.method, c.params, c.code, got)
		}
	}
	future := h.request("tools/list", obj{"_meta": obj{"io.modelcontextprotocol/protocolVersion": "2099-01-01"}})
	matches(t, string(compactJSON(future.Error.Data)), `"requested":"2099-01-01"`)
	h.refuses("list_panes", nil, `did you mean list-panes\?`)
	if _, err := os.Stat(r.socket); err == nil {
		t.Error("reading started a tmux server")
	}
}

func TestStartingHasNoSideEffects(t *testing.T) {
	r := newRig(t)
	before, _ := os.ReadDir(r.home)
	r.env = append(r.env, "PATH=/nowhere")
	h := r.serve()
	h.request("initialize", obj{})
	toolNames(t, h)
	temp, _ := os.ReadDir(r.temp)
	after, _ := os.ReadDir(r.home)
	equal(t, "files made", len(temp)+len(after), len(before))
	h.refuses("list-sessions", nil, "tmux is not installed")
}

func TestMalformedMessages(t *testing.T) {
	h := newRig(t).serve()
	for line, want := range map[string]string{
		`{"jsonrpc":`:                          "null -32700",
		`"text"`:                               "null -32600",
		`[]`:                                   "null -32600",
		`{"id":"a","method":"ping"}`:           `"a" -32600`,
		`{"jsonrpc":"2.0","id":{},"method":1}`: "null -32600",
		`{"jsonrpc":"2.0","id":"b","method":"ping","params":{"x":"` + strings.Repeat("x", 17<<20) + `"}}`: `"b" -32600`,
	} {
		h.write(line)
		m := h.receive(h.other)
		equal(t, clipTo(line, 40), fmt.Sprint(string(m.ID), " ", m.Error.Code), want)
	}
	h.write("\r\n" + `{"jsonrpc":"2.0","method":"notifications/unknown"}` + "\n" + `{"jsonrpc":"2.0","id":5,"result":{}}`)
	h.write(`[{"jsonrpc":"2.0","id":12345678901234567890,"method":"ping"},{"jsonrpc":"2.0","method":"x"}]` + "\r")
	equal(t, "a batch", string(h.receive(h.other).Result), `[{"jsonrpc":"2.0","id":12345678901234567890,"result":{}}]`+"\n")
}

func TestArguments(t *testing.T) {
	r := newRig(t)
	pane, h := r.start("seq 5; cat"), r.serve()
	r.sees(pane, "5")
	equal(t, "lenient", h.call("capture-pane", obj{"paneId": pane, "lines": "2", "colors": "false", "wait_for_previous": true}).text, "4\n5")
	equal(t, "null", h.call("capture-pane", obj{"paneId": pane, "lines": nil}).text, "1\n2\n3\n4\n5")
	huge := strings.Repeat("x", maxText+1)
	for _, c := range []struct {
		tool string
		args obj
		want string
	}{
		{"capture-pane", obj{"pane": pane}, `unknown argument "pane".*paneId, lines, colors`},
		{"send-keys", obj{}, "needs the argument paneId"},
		{"capture-pane", obj{"paneId": obj{}}, "paneId must be a string"},
		{"capture-pane", obj{"paneId": pane, "lines": 1.5}, "whole number"},
		{"capture-pane", obj{"paneId": pane, "lines": -1}, "from 0"},
		{"capture-pane", obj{"paneId": huge[1:]}, `"x+…" was not found`},
		{"split-pane", obj{"paneId": pane, "size": 100}, "1 to 99"},
		{"split-pane", obj{"paneId": pane, "direction": "left"}, "horizontal, vertical"},
		{"execute-command", obj{"command": "true", "timeout": 3601}, "0 to 3600"},
		{"execute-command", obj{"command": "true", "timeout": "NaN"}, "0 to 3600"},
		{"execute-command", obj{"command": huge}, "limit of 1 MiB"},
		{"execute-command", obj{"command": " "}, "empty"},
		{"execute-command", obj{"command": "a\x00"}, "NUL"},
		{"execute-command", obj{"command": "true", "paneId": ""}, "not found.*s1:0.0"},
		{"send-keys", obj{"paneId": pane, "keys": "C-c"}, "array of strings"},
		{"create-session", obj{"name": ""}, "empty"},
	} {
		h.refuses(c.tool, c.args, c.want)
	}
	if got := h.beginCall("capture-pane", obj{"paneId": huge[1:]}).wait(); len(got.text) > 500 {
		t.Errorf("an error echoes %d bytes", len(got.text))
	}
}

func TestToolList(t *testing.T) {
	r := newRig(t)
	for flags, most := range map[string]int{"--tools=tmux": 13_000, "--tools=all": 22_000} {
		size := len(r.serve(flags).request("tools/list", nil).Result)
		if t.Logf("%s: %d bytes", flags, size); size > most {
			t.Errorf("%s: the list is over %d bytes", flags, most)
		}
	}
	readOnly := r.serve("--shell-type", "--read-only", "--tools", "tmux")
	equal(t, "read-only tools", strings.Join(slices.Sorted(slices.Values(toolNames(t, readOnly))), " "),
		"capture-commands capture-pane find-session find-text get-command-result list-panes list-sessions list-windows wait-for-text watch-pane")
	readOnly.refuses("create-session", obj{"name": "a"}, "--read-only")
	readOnly.refuses("list-agents", nil, "--tools tmux")

	got := map[string]annotations{}
	for _, tool := range decode[result](t, string(r.serve().request("tools/list", nil).Result)).Tools {
		got[tool.Name] = tool.Annotations
	}
	equal(t, "annotations", []annotations{got["capture-pane"], got["rename"], got["split-pane"], got["kill-pane"], got["send-keys"]},
		[]annotations{{ReadOnly: true}, {}, {OpenWorld: true}, {Destructive: true}, {Destructive: true, OpenWorld: true}})
}

func TestProgressAndCancellation(t *testing.T) {
	r := newRig(t)
	pane, h := r.start("echo building; cat"), r.serve()
	r.sees(pane, "building")
	wait := h.begin("tools/call", obj{"name": "wait-for-text", "arguments": obj{"paneId": pane, "pattern": "late"}, "_meta": obj{"progressToken": 0}})
	equal(t, "progress", h.notified("notifications/progress")+h.notified("notifications/progress"),
		`{"progressToken":0,"progress":1,"message":"building"}{"progressToken":0,"progress":2,"message":"building"}`)
	wait.cancel()
	h.call("send-keys", obj{"paneId": pane, "text": "late", "enter": true})
	h.stop()
	equal(t, "answers to the cancelled call", len(wait.answer), 0)
}

func TestShutdown(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{0, syscall.SIGINT, syscall.SIGTERM} {
		t.Run(fmt.Sprint(int(signal)), func(t *testing.T) {
			r := newRig(t)
			pane, h := r.shell("bash"), r.serve()
			h.call("execute-command", obj{"command": "true"})
			h.beginCall("execute-command", obj{"paneId": pane, "command": "echo go; sleep 100"})
			r.sees(pane, `go\z`)
			if signal == 0 {
				h.stdin.Close()
			} else {
				h.process.Process.Signal(signal)
			}
			<-h.exited
			equal(t, "exit status", h.process.ProcessState.ExitCode(), 0)
			eventually(t, "our pipe to end", func() bool { return r.show(pane, "#{pane_pipe} #{pane_current_command}") == "0 sleep" })
			equal(t, "sessions", r.tmux("list-sessions", "-F", "#{session_name}"), "s1")
			r.tmux("kill-session") // a client left waiting would keep the server alive
			eventually(t, "tmux to exit", func() bool { return r.tmuxCommand("list-sessions").Run() != nil })
		})
	}
}

func TestAnswersComeAfterEOF(t *testing.T) {
	r := newRig(t)
	c := r.product()
	c.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"list-sessions"}}`)
	equal(t, "outcome", r.finish(c), outcome{Stdout: `{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"[]"}]}}` + "\n"})
}

func TestResources(t *testing.T) {
	r := newRig(t)
	pane, h := r.shell("bash"), r.serve()
	uri := h.run(pane, "echo hello").header("Result")
	var listed []string
	for _, res := range decode[result](t, string(h.request("resources/list", nil).Result)).Resources {
		listed = append(listed, res.URI)
	}
	equal(t, "resources", listed, []string{"tmux://sessions", "tmux://pane/0", uri})
	for uri, want := range map[string]string{
		"tmux://sessions": `^\[\{"id":"\$0","name":"s1","attached":false,"windows":1\}\]$`,
		"tmux://pane/0":   `echo hello\nhello`, "tmux://pane/%0": `echo hello\nhello`, uri: `(?s)^Status: completed.*\nhello\n$`,
	} {
		got := decode[result](t, string(h.request("resources/read", obj{"uri": uri}).Result)).Contents[0]
		equal(t, "uri", got.URI, uri)
		matches(t, got.Text, want)
	}
}

func TestSubscriptions(t *testing.T) {
	t.Parallel()
	for _, era := range []string{"legacy", "modern"} {
		t.Run(era, func(t *testing.T) {
			r := newRig(t)
			pane, other, h := r.start("cat"), r.shell("bash"), r.serve()
			command := h.call("execute-command", obj{"paneId": other, "command": "read -s x", "timeout": 0}).header("Result")
			changes := map[string]func(){
				"tmux://pane/0":   func() { r.types(pane, "x") },
				"tmux://sessions": func() { r.start("cat") },
				command:           func() { r.types(other, "\r") },
			}
			for uri, change := range changes {
				tag, stop := "", func() { h.request("resources/unsubscribe", obj{"uri": uri}) }
				if era == "legacy" {
					equal(t, "subscribe", string(h.request("resources/subscribe", obj{"uri": uri}).Result), "{}")
				} else {
					listen := h.begin("subscriptions/listen", modern(obj{"notifications": obj{"resourceSubscriptions": []string{uri, "tmux://pane/99"}, "toolsListChanged": true}}))
					tag, stop = fmt.Sprintf(`"_meta":{"io.modelcontextprotocol/subscriptionId":%d},`, listen.id), listen.cancel
					equal(t, "acknowledgement", h.notified("notifications/subscriptions/acknowledged"), `{`+tag+`"notifications":{"resourceSubscriptions":["`+uri+`"]}}`)
				}
				change()
				equal(t, "update", h.notified("notifications/resources/updated"), `{`+tag+`"uri":"`+uri+`"}`)
				stop()
				h.request("tools/list", nil)
				for len(h.other) > 0 {
					<-h.other
				}
			}
			h.call("send-keys", obj{"paneId": pane, "text": "y", "enter": true})
			equal(t, "notifications after the end", len(h.other), 0)

			if era == "legacy" {
				h.request("resources/list", nil)
			} else {
				h.begin("subscriptions/listen", modern(obj{"notifications": obj{"resourcesListChanged": true}}))
				h.notified("notifications/subscriptions/acknowledged")
			}
			h.call("kill-pane", obj{"paneId": pane})
			equal(t, "list changed is JSON", json.Valid([]byte(h.notified("notifications/resources/list_changed"))), true)
		})
	}
}

func TestUnsubscribingCancelsNoRequest(t *testing.T) {
	r := newRig(t)
	pane, h := r.start("cat"), r.serve()
	wait := h.beginCall("wait-for-text", obj{"paneId": pane, "pattern": "late"})
	h.request("resources/unsubscribe", obj{"uri": fmt.Sprint(wait.id)})
	r.types(pane, "late\r")
	equal(t, "status", wait.wait().header("Status"), "matched")
}

func TestANewCommandChangesTheResourceList(t *testing.T) {
	r := newRig(t)
	pane, h := r.shell("bash"), r.serve()
	h.request("resources/list", nil)
	h.beginCall("execute-command", obj{"paneId": pane, "command": "sleep 600", "timeout": 600})
	h.notified("notifications/resources/list_changed")
	matches(t, string(h.request("resources/list", nil).Result), `"Command sleep 600"`)
}

func TestErrorsCannotDriveATerminal(t *testing.T) {
	r := newRig(t)
	const name = "/no\x1b[2J\u009b"
	r.serve().refuses("create-session", obj{"name": "a", "directory": name}, `/no\\x1b\[2J\\u009b`)
	matches(t, r.cli("create-session", "a", "--directory", name).Stderr, `/no\\x1b\[2J\\u009b`)
}

func TestServerOutlivesItsDirectory(t *testing.T) {
	r := newRig(t)
	r.write("gone/file", "")
	c := r.product()
	c.Dir += "/gone"
	h := newHost(t, c)
	h.request("ping", nil)
	os.RemoveAll(c.Dir)
	h.refuses("execute-command", obj{"command": "pwd"}, "has been deleted; give directory")
	equal(t, "with a directory", h.call("execute-command", obj{"command": "pwd", "directory": "/usr"}).output(), "/usr\n")
	r.write("gone/file", "")
	equal(t, "once it is back", h.call("execute-command", obj{"command": "ls"}).output(), "file\n")
}
