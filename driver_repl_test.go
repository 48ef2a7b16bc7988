package main

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestReplEchoEndsAtTheMargin(t *testing.T) {
	r := newAgentRig(t)
	r.rig.write("plain", "set enable-bracketed-paste off\n")
	for name, command := range map[string]string{"bash": plainBash, "plain": "INPUTRC=~/plain " + plainBash, "zsh": "PS1='ready> ' " + need(t, "zsh") + " -f"} {
		g := r.bash(name, obj{"command": command})
		var width int
		fmt.Sscan(r.show(g.PaneID, "#{pane_width}"), &width)
		for _, rows := range []int{1, 2} {
			for n := rows*width - 15; n <= rows*width-9; n++ {
				letters := strings.Repeat("abcdefg", 100)[:n]
				r.answers(name, "echo "+letters, letters)
			}
		}
		r.answers(name, "for i in 1 2; do\n  echo $i\ndone", "1\n2")
		r.answers(name, "echo; echo after", "\nafter")
	}
}

func TestReplSaysWhatItLeftOut(t *testing.T) {
	r := newAgentRig(t)
	r.bash("sh")
	response := r.cli("send-prompt", "sh", "seq -f %0999g 22000").Stdout
	var missing int
	fmt.Sscan(response[strings.Index(response, "[… ")+len("[… "):], &missing)
	equal(t, "lines kept and lines said to be missing", strings.Count(response, "\n")-1+missing, 22000)
	equal(t, "something is missing", missing > 0, true)
}

func TestReplQuestionIsNoPrompt(t *testing.T) {
	r := newAgentRig(t)
	r.rig.write("ask", `read -p 'Price in $ ' x; echo "got $x"`)
	r.create(obj{"name": "sh", "command": "PS1='$ ' bash --norc", "ready": `\$ $`})
	for _, prompt := range []string{`read -p 'Price in $ ' x; echo "got $x"`, `read -e -p 'Price in $ ' x; echo "got $x"`, "bash ask"} {
		asks, next := r.add(prompt), r.add("echo next")
		g := r.becomes("sh", agentBlocked)
		matches(t, g.Question.Text, `Price in \$$`)
		r.call("answer-agent", obj{"agent": "sh", "question": g.Question.ID, "answer": "5"})
		matches(t, r.reaches(asks, taskCompleted).Response, "got 5$")
		equal(t, "the next task", r.reaches(next, taskCompleted).Response, "next")
	}
}

func TestReplEditorsThatIndent(t *testing.T) {
	for _, c := range []struct{ program, flags, ready, result string }{
		{"python3.13", " -q", ">>> $", ""},
		{"ipython", " --no-banner", `In \[\d+\]: $`, `Out\[\d+\]: `},
	} {
		t.Run(c.program, func(t *testing.T) {
			r := newAgentRig(t)
			equal(t, "status", r.create(obj{"name": "py", "command": need(t, c.program) + c.flags, "ready": c.ready}).Status, agentIdle)
			r.answers("py", "def f(n):\n    m = n + 1\n\n    if m:\n        m *= 2\n    return m", "")
			matches(t, r.send("py", "f(20)").Response, "^"+c.result+"42$")
			r.answers("py", "for i in range(2):\n    print(f(i))\nprint('end')", "2\n4\nend")
			r.answers("py", "for i in range(2): print(i)", "0\n1")
			matches(t, r.send("py", "x = [1,\n2]\nprint(x)").Response, `^\n?\[1, 2\]$`) // IPython leaves a line after each input
			r.answers("py", "print(len('"+strings.Repeat("x", 500)+"'))", "500")
		})
	}
}

func TestReplJudgesItsScreen(t *testing.T) {
	editor := ttyState{foreground: 1}
	reading := ttyState{mode: ttyMode{cooked: true, echo: true}, reader: true, foreground: 1}
	another := ttyState{mode: reading.mode, reader: true, foreground: 2}
	running := ttyState{mode: reading.mode, foreground: 2}
	p := replPrompt{ready: regexp.MustCompile(`\$ $`)}
	judge := func(text string, tty ttyState, quiet time.Duration) activity {
		now, _ := p.judgeScreen(replSnapshot{text: text, screen: "~$\n" + text, quiet: quiet, listened: tty.listening(), tty: tty}, time.Second)
		return now
	}
	equal(t, "a banner that matches", judge("costs 5$ ", running, 100*time.Millisecond), booting)
	equal(t, "the first prompt", judge("~$ ", editor, 100*time.Millisecond), resting)
	p.learn(replSnapshot{text: "~$ ", listened: true, tty: editor})
	for _, c := range []struct {
		text  string
		tty   ttyState
		quiet time.Duration
		want  activity
	}{
		{"~$ ", editor, 0, resting},
		{"src$ ", editor, 0, resting},
		{"~$ ", running, time.Minute, working},
		{"~$ echo half", editor, 0, working},
		{"~$ echo half", editor, time.Minute, stuck},
		{"~$ echo $ ", editor, time.Minute, stuck},
		{"Price in $ ", reading, time.Minute, stuck},
		{"Price in $ ", another, time.Minute, stuck},
		{"$ ", another, 0, resting},
		{"from behind\n", editor, 0, working},
		{"from behind\n", editor, time.Minute, resting},
	} {
		equal(t, fmt.Sprintf("%q after %v, with %+v", c.text, c.quiet, c.tty), judge(c.text, c.tty, c.quiet), c.want)
	}
}

func TestExchangeFindsTheEchoInAnyPieces(t *testing.T) {
	for _, c := range []struct{ name, typed, bytes, want string }{
		{"bash", "echo hi", "echo hi\r\n" + editorEnds + "\rhi\r\n" + editorStarts + "$ ", "hi\n$ "},
		{"zsh", "echo hi", "e\becho hi" + editorEnds + "\r\r\nhi\r\n$ " + editorStarts, "hi\n$ "},
		{"at the margin", "echo abc", "echo abc \r\x1bM" + strings.Repeat("\x1b[C", 9) + "\x1b[Kc\r\nabc\r\n$ ", "abc\n$ "},
		{"rows of its own", "echo abcdef", "echo abc\r\r\ndef\r\r\n\x1b[J" + editorEnds + "abcdef\r\n$ ", "abcdef\n$ "},
		{"another's editor", "ask", "ask\r\nkept\r\n" + editorStarts + "? x\r\n" + editorEnds + "$ ", "kept\n? x\n$ "},
	} {
		for size := 1; size <= len(c.bytes); size++ {
			x := exchange{replInput: replInput{text: c.typed}, prompt: "$ ", out: transcript{width: 10, height: 10}}
			x.out.write([]byte(x.prompt))
			for rest := c.bytes; rest != ""; rest = rest[min(size, len(rest)):] {
				x.write([]byte(rest[:min(size, len(rest))]))
			}
			equal(t, fmt.Sprint(c.name, " in pieces of ", size), x.printed("", x.mode), c.want)
		}
	}
}
