package main

import (
	"fmt"
	"strings"
	"testing"
)

// marked returns the IDs of the focused pane and of the previous one.
func marked(h *host) (ids [2]string) {
	for _, p := range decode[[]pane](h.t, h.call("list-panes", nil).text) {
		if p.Focused {
			ids[0] += p.ID
		}
		if p.Previous {
			ids[1] += p.ID
		}
	}
	return ids
}

func TestReadingThePersonsPane(t *testing.T) {
	r := newRig(t)
	first, second := r.start("echo first; cat"), r.start("echo second; cat")
	r.sees(first, "first")
	r.sees(second, "second")
	h := r.serve()
	h.refuses("capture-pane", nil, `nobody is attached.*%0 \(s1:0.0.*%1 \(s2:0.0`)
	equal(t, "with nobody", marked(h), [2]string{})

	one, other := r.attach("s1"), r.attach("s2")
	for _, turn := range []struct {
		who  *person
		pane string
	}{{one, first}, {other, second}, {one, first}} {
		r.count++
		turn.who.presses(fmt.Sprint(r.count, "\r"))
		r.sees(turn.pane, fmt.Sprintf(`%d\n%[1]d`, r.count))
		equal(t, "the client that last had a key", marked(h), [2]string{turn.pane, ""})
	}
	matches(t, h.call("capture-pane", nil).text, `\APane: %0\n\n--- Output ---\nfirst\n`)
	equal(t, "a wait", h.call("wait-for-text", obj{"pattern": "first"}).header("Pane"), first)
	watched := h.call("watch-pane", nil)
	equal(t, "a watch", watched.header("Pane"), first)
	equal(t, "a named pane", h.call("watch-pane", obj{"paneId": first}).header("Pane"), "")
	h.refuses("capture-pane", obj{"paneId": ""}, "not found")
	h.refuses("send-keys", obj{"text": "x"}, "needs the argument paneId")
	r.serve("--scope", "s2").refuses("watch-pane", nil, `outside the scope.*There are: %1 \([^)]*\)$`)

	other.presses("later\r")
	r.sees(second, "later")
	equal(t, "a cursor stays with its pane", h.call("watch-pane", obj{"cursor": watched.header("Cursor")}).header("Pane"), first)
}

func TestThePaneThatThePersonCameFrom(t *testing.T) {
	r := newRig(t)
	r.sees(r.start("echo in another session; cat"), "another")
	own := r.shell("bash")
	person := r.attach(own)
	asks := func(want string, flags ...string) {
		t.Helper()
		r.count++
		person.presses(fmt.Sprintf("%s -S %s %s capture-pane --json >out 2>&1; echo asked $((%d))\r", product, r.socket, strings.Join(flags, " "), r.count))
		r.sees(own, fmt.Sprint("asked ", r.count))
		matches(t, r.read("out"), want)
	}
	asks("came from no other")
	client := r.tmux("list-clients", "-F", "#{client_name}")
	r.tmux("switch-client", "-c", client, "-t", "s1", ";", "switch-client", "-c", client, "-t", "s2")
	asks(`"pane":"%0".*another session`)
	asks(`"pane":"%0"`, "--scope", "s1")
	asks("outside the scope", "--scope", "s2")
	r.tmux("new-window", "-t", "s2:", "cat", ";", "last-window", "-t", "s2")
	asks(`"pane":"%2"`)
	r.tmux("split-window", "-t", own, "cat", ";", "last-pane", "-t", "s2:")
	asks(`"pane":"%3"`)
	equal(t, "the records", marked(r.serve()), [2]string{own, "%3"})
}

func TestWhatAPaneRuns(t *testing.T) {
	r := newRig(t)
	r.write("serve.sh", "echo up; read x")
	id, h := r.shell("bash", "-n", "web"), r.serve()
	record := func() string { return h.call("list-panes", nil).text }
	lacks(t, record(), "args|copyMode|floating|focused")
	r.types(id, "seq 100; sh serve.sh --password hunter2\r")
	r.sees(id, "up")
	matches(t, record(), `"window":"web","command":"sh","args":"sh serve.sh",`)

	r.tmux("copy-mode", "-t", id, ";", "send-keys", "-t", id, "-X", "-N", "30", "scroll-up")
	matches(t, record(), `"copyMode":true`)
	for _, tool := range []string{"capture-pane", "watch-pane"} {
		got := h.call(tool, obj{"paneId": id})
		matches(t, got.header("Note"), "scrolled up 30 lines in copy mode")
		equal(t, tool+" reads the end", strings.HasSuffix(got.output(), "100\nup"), true)
	}
}
