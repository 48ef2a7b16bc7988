package main

import (
	"fmt"
	"strings"
	"testing"
)

func (r *rig) tmuxVersion() int32 {
	return tmuxVersion(strings.TrimPrefix(r.tmux("-V"), "tmux "))
}

// menuScript draws three items, the selected one in the style $1, and moves on with any key.
const menuScript = `stty -icanon -echo; at=0
	while :; do
		i=0
		for item in apple banana cherry; do
			if [ $i = $at ]; then printf '\033[%sm%s\033[m\n' "$1" $item; else echo $item; fi
			i=$((i+1))
		done
		dd bs=8 count=1 >/dev/null 2>&1
		at=$((at+1))
		printf '\033[3A'
	done`

func TestMenus(t *testing.T) {
	r := newRig(t)
	menu, h := r.write("menu", menuScript), r.serve()
	down := func(id, waitFor string) answer {
		return h.call("send-keys", obj{"paneId": id, "keys": []string{"Down"}, "waitFor": waitFor})
	}
	for name, command := range map[string]string{
		"among other output": "seq 50; sh " + menu + " 7",
		"full-screen":        `seq 50; printf '\033[?1049h\033[H'; sh ` + menu + " 44",
		"by colour":          `printf '\033[?25l'; sh ` + menu + " 36",
	} {
		id := r.start(command)
		r.sees(id, "cherry")
		captured := h.call("capture-pane", obj{"paneId": id})
		equal(t, name+", captured", captured.header("Selected"), "apple")
		equal(t, name+", its history", strings.HasPrefix(captured.output(), "1\n2\n"), name == "among other output")
		cursor := h.call("watch-pane", obj{"paneId": id}).header("Cursor")
		equal(t, name+", waited for", down(id, "banana").header("Match"), "banana")
		got := h.call("watch-pane", obj{"paneId": id, "cursor": cursor})
		equal(t, name+", watched", []string{got.header("Status"), got.header("Selected")}, []string{"changed", "banana"})
		equal(t, name+", watched again", h.call("watch-pane", obj{"paneId": id, "cursor": got.header("Cursor")}).header("Status"), "unchanged")
		matches(t, down(id, "").text, `(?s)\AStatus: changed\n(Caret: \S+\n)?Selected: cherry\nCursor.*apple\nbanana\ncherry\z`)
	}
	for _, flags := range []string{"", "--height 8"} {
		id := r.start(`printf 'apple\nbanana\n' | ` + need(t, "fzf") + " --reverse " + flags)
		r.sees(id, "banana")
		down(id, "")
		eventually(t, "fzf to move", func() bool {
			return strings.HasSuffix(h.call("watch-pane", obj{"paneId": id}).header("Selected"), "banana")
		})
	}
	shell := r.shell("bash")
	badge := h.call("send-keys", obj{"paneId": shell, "text": `printf '\033[42m PASS \033[m all\n'`, "enter": true, "waitFor": `^\$ $`})
	equal(t, "a badge is not a selection", badge.header("Selected"), "")
	lacks(t, h.call("capture-pane", obj{"paneId": shell}).text, "Selected")
}

// recorder starts a pane that prints modes, and then writes every byte that it gets to a file.
func (r *rig) recorder(modes string) (id string, received func(want string)) {
	file := fmt.Sprint("received", r.count)
	id = r.start(`stty raw -echo; printf '` + modes + `go'; cat >` + file)
	r.sees(id, "go")
	var all string
	return id, func(want string) {
		r.t.Helper()
		all += want
		eventually(r.t, "the keys", func() bool { return len(r.read(file)) >= len(all) })
		equal(r.t, "received", r.read(file), all)
	}
}

func TestPaste(t *testing.T) {
	r := newRig(t)
	h := r.serve()
	const code = "def f():\n    return 1"
	pasted := pasteStart + code + pasteEnd
	for modes, steps := range map[string][]struct {
		args obj
		want string
	}{
		`\033[?2004h`: {
			{obj{"text": code, "enter": true}, pasted + "\r"}, {obj{"text": code + "\n"}, pasted + "\n"}, {obj{"text": code, "paste": false}, code},
			{obj{"text": "a\nb"}, "a\nb"}, {obj{"text": "a\n", "paste": true}, pasteStart + "a\n" + pasteEnd},
		},
		`\033[?2004h\033[?1049h`: {{obj{"text": code}, code}, {obj{"text": code, "paste": true}, pasted}},
		``:                       {{obj{"text": code + "\n"}, code + "\n"}, {obj{"text": code, "paste": true}, code}},
	} {
		id, received := r.recorder(modes)
		for _, step := range steps {
			h.call("send-keys", with(step.args, obj{"paneId": id, "timeout": 0}))
			received(step.want)
		}
		h.refuses("send-keys", obj{"paneId": id, "text": pasteEnd + "rm x\r", "paste": true}, "ends a paste")
		r.tmux("copy-mode", "-t", id)
		h.refuses("send-keys", obj{"paneId": id, "text": code, "paste": true}, "copy mode.*nothing was sent")
	}
	equal(t, "buffers", r.tmux("list-buffers"), "")
}

func TestModifiersAreNeverDropped(t *testing.T) {
	r := newRig(t)
	r.write(".tmux.conf", "set -s extended-keys on\n")
	h := r.serve()
	plain, received := r.recorder("")
	h.refuses("send-keys", obj{"paneId": plain, "text": "draft", "keys": []string{"S-Enter"}}, "S-Enter.*nothing was sent")
	h.call("send-keys", obj{"paneId": plain, "keys": []string{"M-Enter"}, "timeout": 0})
	received("\x1b\r")

	extended, received := r.recorder(`\033[>4;1m`)
	shiftEnter := obj{"paneId": extended, "keys": []string{"S-Enter"}, "timeout": 0}
	if r.tmuxVersion() < 305 {
		h.refuses("send-keys", shiftEnter, "3.5 or later")
		return
	}
	h.call("send-keys", shiftEnter)
	received("\x1b[27;2;13~")
	r.tmux("set", "-s", "extended-keys-format", "csi-u")
	h.call("send-keys", shiftEnter)
	received("\x1b[13;2u")
}

func TestALineIsNeverCutShort(t *testing.T) {
	r := newRig(t)
	part := strings.Repeat("x", maxCookedLine*3/4)
	for _, setUp := range []string{"stty echo", "stty -echo"} {
		id := r.start(setUp + "; echo go; head -2 | wc -c; cat")
		r.sees(id, "go")
		send := func(args ...string) outcome {
			return r.cli(append([]string{"send-keys", "-t", id, "--timeout", "0"}, args...)...)
		}
		equal(t, setUp, send(part).Stderr, "")
		matches(t, send(part).Stderr, "limits to.*typed already.*nothing was sent")
		equal(t, setUp, send("--enter").Stderr+send(part, "--enter").Stderr, "")
		r.sees(id, fmt.Sprint(2*len(part)+2))
		equal(t, "options left", r.tmux("show-options", "-p", "-t", id), "")
	}
}

func TestAProgramThatIsStillWorking(t *testing.T) {
	r := newRig(t)
	id, h := r.start(need(t, "python3")+" -q"), r.serve()
	r.sees(id, ">>>")
	enter := func(args obj) answer { return h.call("send-keys", with(args, obj{"paneId": id, "enter": true})) }
	for _, text := range []string{"import time; time.sleep(99)", "print('Working', end='', flush=True); time.sleep(99)"} {
		matches(t, enter(obj{"text": text}).header("Note"), "still working")
		h.call("send-keys", obj{"paneId": id, "keys": []string{"C-c"}, "waitFor": ">>> $"})
	}
	enter(obj{"text": "input('Name ')", "waitFor": "^Name"})
	equal(t, "at a question", h.call("send-keys", obj{"paneId": id, "text": "me"}).header("Note"), "")
	id = r.start("cat")
	r.runs(id, "cat")
	equal(t, "reading with no prompt", enter(obj{"text": "x"}).header("Note"), "")
}

func TestATimeoutPointsToTheScrollback(t *testing.T) {
	r := newRig(t)
	id, h := r.shell("bash"), r.serve()
	h.call("send-keys", obj{"paneId": id, "text": "printf 'Ready on %s\\n' 1 2; seq 50 # typed only", "enter": true, "waitFor": "^50"})
	note := func(pattern string) string {
		return h.call("wait-for-text", obj{"paneId": id, "pattern": pattern, "timeout": 0.01}).header("Note")
	}
	matches(t, note(`Ready on \d`), `in the scrollback.*: Ready on 2$`)
	equal(t, "never printed", note("never")+note("typed only"), "")
}

func TestWhatAFullScreenProgramHidIsOld(t *testing.T) {
	r := newRig(t)
	id, h := r.shell("bash"), r.serve()
	r.write("build", `seq 30; echo BUILD FAILED; printf '\033[?1049heditor'; read x; printf '\033[?1049l'; until [ -e go ]; do sleep 0.01; done; echo BUILD OK`)
	r.types(id, "sh build\r")
	r.sees(id, "editor")
	waiting := h.beginCall("wait-for-text", obj{"paneId": id, "pattern": "^BUILD.*", "cursor": h.call("watch-pane", obj{"paneId": id}).header("Cursor")})
	leaving := h.beginCall("send-keys", obj{"paneId": id, "enter": true, "waitFor": "^BUILD.*"})
	r.sees(id, "FAILED")
	r.write("go", "")
	for _, got := range []answer{waiting.wait(), leaving.wait()} {
		equal(t, "match", got.header("Match")+got.header("Gap"), "BUILD OK")
		lacks(t, got.output(), "FAILED")
	}
}

func TestASuggestionIsNotTypedText(t *testing.T) {
	r := newRig(t)
	id, h := r.shell("fish"), r.serve()
	h.call("send-keys", obj{"paneId": id, "text": "echo suggested | wc -c", "enter": true, "waitFor": "^ *10"})
	r.sees(id, `10\n.*[>#]\z`)
	r.types(id, "\x0cecho")
	r.sees(id, `[>#] echo suggested \| wc -c\z`)
	matches(t, h.call("capture-pane", obj{"paneId": id}).text, `[>#] echo\z`)
	matches(t, h.call("watch-pane", obj{"paneId": id}).output(), `[>#] echo\z`)
	lacks(t, h.call("find-text", obj{"pattern": "echo.*"}).text, `wc -c\z`)
	r.types(id, " typed\x1b[D\x1b[D\x1b[D")
	r.sees(id, `echo typed\z`)
	matches(t, h.call("capture-pane", obj{"paneId": id}).text, `echo typed\z`)
}

func TestADeadPanesNoticeIsNoOutput(t *testing.T) {
	r := newRig(t)
	r.start("cat")
	h := r.serve()
	for _, notice := range []string{"Pane is dead (for good)", "#[reverse]ended with #{pane_dead_status}", ""} {
		r.tryTmux("set", "-g", "remain-on-exit-format", notice) // from 3.3
		id := decode[window](t, h.call("create-window", obj{"sessionId": "s1", "name": "w", "command": "seq 50; printf last"}).text).PaneID
		matches(t, h.call("wait-for-text", obj{"paneId": id, "pattern": "dead|ended"}).text, `(?s)\AStatus: dead.*\n50\nlast\z`)
		matches(t, h.call("capture-pane", obj{"paneId": id}).text, `\n50\nlast\z`)
		equal(t, "found", h.call("find-text", obj{"target": id, "pattern": "dead|ended"}).text, "No matches")
	}
	id := decode[window](t, h.call("create-window", obj{"sessionId": "s1", "name": "w", "command": "no-such-program dev"}).text).PaneID
	matches(t, h.call("wait-for-text", obj{"paneId": id, "pattern": "never"}).header("Note"), "rc file.*execute-command")
}

// These changes bring no event, and come after a wait has stopped looking for itself.
func TestAnIdleWaitNoticesEverything(t *testing.T) {
	r := newRig(t)
	written, echoed, killed := r.start("tmux wait-for go; echo news >/dev/tty; cat"), r.start("sleep 99"), r.start("trap '' HUP; sleep 9")
	h := r.serve()
	wait := func(id string) pendingCall { return h.beginCall("wait-for-text", obj{"paneId": id, "pattern": "news"}) }
	waits := []pendingCall{wait(written), wait(echoed), wait(killed)}
	equal(t, "the pause", h.call("wait-for-text", obj{"paneId": echoed, "quiet": 4}).header("Status"), "quiet")
	r.tmux("wait-for", "-S", "go", ";", "send-keys", "-t", echoed, "news", ";", "kill-pane", "-t", killed)
	for i, want := range []string{"matched", "matched", "dead"} {
		equal(t, fmt.Sprint("wait ", i), waits[i].wait().header("Status"), want)
	}
}
