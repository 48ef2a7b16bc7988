package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

// awkward returns seeded random texts, made of what breaks quoting.
func awkward(n int) (texts []string) {
	pieces := strings.Split("a| |;|\\|\"|'|#|##|#{|#(|#[|}|)|$|$x|~|%|%if|-|=|`|!|,|{|é|日|\n|\t|\x1b|\x7f|@END|\\0|+|.", "|")
	random := rand.New(rand.NewPCG(7, 7))
	for range n {
		var text string
		for range 1 + random.IntN(8) {
			text += pieces[random.IntN(len(pieces))]
		}
		texts = append(texts, text)
	}
	return texts
}

func seed(f *testing.F, texts ...string) {
	for _, text := range texts {
		f.Add(text)
	}
}

// Whatever a text holds, real tmux gets it exactly, as an argument and in a format.
func FuzzTmuxQuoting(f *testing.F) {
	seed(f, awkward(150)...)
	r := newRig(f)
	r.start("cat")
	tm := newTmux(&options{socketPath: r.socket})
	f.Cleanup(tm.close)
	f.Fuzz(func(t *testing.T, text string) {
		if text == "" || strings.Contains(text, "\x00") {
			return
		}
		nested := cmd{"if-shell", "-F", "1", encode(cmd{"set-buffer", "-b", "b", "--", text})}
		out, err := tm.run(nested,
			cmd{"set-option", "-gF", "@a", literal("x" + text)}, cmd{"set-option", "-g", "@b", "x" + text}, cmd{"display-message", "-p", "#{==:#{@a},#{@b}}"})
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		stored, _ := r.tmuxCommand("save-buffer", "-b", "b", "-").Output()
		equal(t, "argument", string(stored), text)
		equal(t, fmt.Sprintf("format %q", text), out[3], "1\n")
	})
}

func FuzzJSONRPC(f *testing.F) {
	seed(f, `{"jsonrpc":"2.0","id":1,"method":"a"}`, `[{"jsonrpc":"2.0","id":"x","method":"a"},1,[]]`, `{"id":null}`, `[`, ``, `null`,
		`{"jsonrpc":"2.0","method":"n"}`+"\n"+`{"jsonrpc":"2.0","id":-1e3,"method":"a","params":[]}`, "\xff\n{}")
	f.Fuzz(func(t *testing.T, input string) {
		var out bytes.Buffer
		c := conn{out: &out}
		c.serve(strings.NewReader(input), func(r request) func() *response {
			if r.ID == nil {
				return nil
			}
			return func() *response { return respond(r.ID, r.Method, nil) }
		})
		c.working.Wait()
		if got, most := bytes.Count(out.Bytes(), []byte("\n")), strings.Count(input, "\n")+1; got > most {
			t.Errorf("%d answers to %d lines", got, most)
		}
		for l := range bytes.Lines(out.Bytes()) {
			var batch []response
			if l[0] != '[' {
				l = fmt.Appendf(nil, "[%s]", l)
			}
			if err := json.Unmarshal(l, &batch); err != nil {
				t.Fatal(err)
			}
			for _, r := range batch {
				if r.JSONRPC != "2.0" || (r.Result == nil) == (r.Error == nil) || !validID(r.ID) && r.Error == nil {
					t.Errorf("a malformed answer: %s", l)
				}
			}
		}
	})
}

// A name resolves only to what it spells out, and no other name does.
func FuzzTargets(f *testing.F) {
	sessions := []session{{ID: "$1", Name: "dev"}, {ID: "$2", Name: "a_b"}}
	panes := []pane{
		{ID: "%1", WindowID: "@1", windowIndex: "1", windowName: "logs", index: "0"},
		{ID: "%2", WindowID: "@1", windowIndex: "1", windowName: "logs", index: "2"},
		{ID: "%3", WindowID: "@2", windowIndex: "2", windowName: "1", index: "0"},
	}
	within := map[string]string{"": "$", "1": "@1", "logs": "@1", "2": "@2", "1.0": "%1", "1.2": "%2", "logs.0": "%1", "logs.2": "%2", "2.0": "%3"}
	want := map[string]string{}
	for name, id := range map[string]string{"dev": "$1", "$1": "$1", "a_b": "$2", "a.b": "$2", "a:b": "$2", "$2": "$2"} {
		want[name] = id + "$"
		for rest, found := range within {
			want[name+":"+rest] = id + found
			f.Add(name + ":" + rest)
		}
	}
	seed(f, "", ":", "de", "dev:log", "dev::1", "dev:1.", "dev.1", "a:b:c", `d\145v`)
	f.Fuzz(func(t *testing.T, name string) {
		var got string
		for _, m := range matchSessions(sessions, name) {
			for _, found := range matchWithin(panes, m.rest) {
				if got += m.id + found.id(); found.kind == sessionKind {
					got += "$"
				}
			}
		}
		equal(t, name, got, want[name])
	})
}

func FuzzCursor(f *testing.F) {
	f.Add("", uint32(0), uint32(0))
	f.Add(cursor{pane: 3, row: 7}.String(), uint32(1<<28-1), uint32(1<<32-1))
	f.Add("cP///////////////w", uint32(80), uint32(5))
	f.Fuzz(func(t *testing.T, text string, n, sum uint32) {
		if c, err := parseCursor(text, pane{ID: "%3"}); err == nil && c.String() != text {
			t.Errorf("%q was taken for %q", text, c)
		}
		n &= 1<<28 - 1
		c := cursor{pane: n, width: n % 10001, row: n, drop: n % 10001, shown: n, server: sum & 0xffff, before: sum, above: ^sum, after: sum >> 3}
		if got, err := parseCursor(c.String(), pane{ID: fmt.Sprint("%", n)}); got != c || err != nil || len(c.String()) > 48 {
			t.Errorf("%+v came back from %s as %+v, %v", c, c, got, err)
		}
	})
}

func render(width int, parts ...string) string {
	out := transcript{width: width, height: 5}
	for _, part := range parts {
		out.write([]byte(part))
	}
	out.finish()
	return string(out.text)
}

var renderings = [][2]string{
	{"a\tb  \r\n\r\n", "a\tb  \n\n"},
	{"a\tb\rX\r\n", "X\tb\n"},
	{"100%\r5\x1b[K\r\n", "5\n"},
	{"日本語\rx\r\n", "x 本語\n"},
	{"e\u0301e\u0301\b\bx", "xe\u0301"},
	{"a line that wraps 1\ra line that wraps 2\r\n", "a line that wraps 2\n"},
	{"a line that wraps\r\x1b[Kshort\r\n", "short\n"},
	{"top\r\n0123456789abc\r\n\x1b[2A\x1b[Jnew\r\n", "top\nnew\n"},
	{"top\r\n0123456789abc\r\n\x1b[2K\x1b[1A\x1b[2K\x1b[1A\x1b[2K\x1b[Gnew\r\n", "top\nnew\n"},
	{"0123456789 \rabc\r\n", "0123456789abc\n"},
	{"a\r\nb\r\nc\r\n\x1b[2A\x1b[2KB\r\x1b[2Bd\r\n", "a\nB\nc\nd\n"},
	{"ab\x1b7cd\x1b8X", "abXd"},
	{"one\r\n\x1b7\x1b[24;0fProgress\x1b8two\r\n", "one\ntwo\n"},
	{"abc\x1b[2D\x1b[P\x1b[@x\x1b[3Cy", "axc  y"},
	{"\x1b]8;;http://x\x1b\\link\x1b]8;;\a\x1bP+q\x1b\\\x1b(B\x1b[?25l\x1b[>4;2m\a\x00", "link"},
	{"kept\r\n\x1b[H\x1b[2J\x1b[3Jframe 1\r\nx\x1b[Hframe 2\x1b[2;1Hy\r\n", "kept\nframe 2\ny\n"},
	{"a\nb\nc\n\x1b[2A\x1b[M\x1b[Bx\n", "a\nc\nx\n"},
	{"a\nb\n\x1b[A\x1b[Lx\x1bD", "a\nx\nb\n"},
	{"one\r\n\x1b7\x1b[1;1Htwo\r\nthree\r\n\x1b8four", "one\ntwo\nthree\nfour"},
	{"one\x1b7\x1b[1;1Htwo", "one\ntwo"},
	{"\x1b[5;1Hone\x1b[6;1H10%\x1b[6;1H20%", "one\n20%"},
	{"0123456789\r\x1b[2C\x1b[3@", "01   23456"},
	{"0123456789ab\x1b[A\x1b[2P", "01456789  ab"},
	{"\x1b[99Aa\xff", "a\xff"},
}

func TestRendering(t *testing.T) {
	for _, c := range renderings {
		equal(t, fmt.Sprintf("%q", c[0]), render(10, c[0]), c[1])
	}
}

func TestALeftOutStatusLineIsAGap(t *testing.T) {
	out := transcript{width: 10, height: 5}
	out.write([]byte("one\r\n\x1b7\x1b8"))
	equal(t, "with none", out.gap(), "")
	out.write([]byte("\x1b7\x1b[5;1H10%\x1b8\x1b7\x1b[5;1H20%\x1b8"))
	matches(t, out.gap(), `status line.*"20%"`)
}

// However often a line is edited, it grows only by what is written on it.
func TestInsertedBlanksStayOnTheirRow(t *testing.T) {
	equal(t, "length", len(render(80, "x\b"+strings.Repeat("\x1b[100@", 30_000))), 80)
}

func TestAShrunkenTranscriptCountsWhatItDropped(t *testing.T) {
	out := transcript{width: 80, height: 5}
	const lines = 100_000 // of 8 bytes each
	for round, limit := range []int{512 << 10, 256 << 10, 64 << 10} {
		out.write([]byte(numbered("%07d", round*lines, (round+1)*lines)))
		out.shrink(limit)
		start, end := out.drop.at/8, out.drop.at/8+out.drop.lines
		equal(t, "text", string(out.text), numbered("%07d", 0, start)+numbered("%07d", end, (round+1)*lines))
		equal(t, "bytes dropped", out.drop.bytes, 8*out.drop.lines)
		if len(out.text) > limit || len(out.text) < limit*3/4 || cap(out.text) > limit*3/2 {
			t.Errorf("%d bytes in room for %d, with a limit of %d", len(out.text), cap(out.text), limit)
		}
	}
}

func TestPatternsAreBounded(t *testing.T) {
	for pattern, allowed := range map[string]bool{
		strings.Repeat("a", 10_000): true, `\pL{1,100} (\d{1,1000}) (.{500})`: true, strings.Repeat("word|", 1500) + "x": true,
		strings.Repeat("a{1000}", 1280): false, strings.Repeat("(a?)", 2250): false, strings.Repeat(`\pL`, 3000): false,
	} {
		_, err := compile("pattern", pattern)
		equal(t, clipTo(pattern, 30), err == nil, allowed)
	}
}

// However bytes are split into reads, the text is the same, and holds no control codes.
func FuzzRender(f *testing.F) {
	for i, c := range renderings {
		f.Add(c[0], uint8(i))
	}
	controls := regexp.MustCompile(`[\x00-\x08\x0b-\x1f\x7f]`)
	f.Fuzz(func(t *testing.T, data string, width uint8) {
		whole := render(int(width)+2, data)
		if controls.MatchString(whole) || utf8.ValidString(data) && !utf8.ValidString(whole) {
			t.Errorf("%q gave %q", data, whole)
		}
		var parts []string
		for i := range len(data) {
			parts = append(parts, data[i:i+1])
		}
		equal(t, fmt.Sprintf("%q, a byte at a time", data), render(int(width)+2, parts...), whole)
	})
}

func FuzzMatcher(f *testing.F) {
	for _, pattern := range []string{`(?i)error|panic`, `FAIL`, `a(b|c)+d?`, `x*`, `(?i)kſ`, `é|\d`, `^(ab|)$`, `(a|bc){0,2}e`} {
		for _, text := range []string{"", "An ERROR", "fail", "FAILED", "acd", "KS", "\u212as", "é", "e"} {
			f.Add(pattern, text)
		}
	}
	f.Fuzz(func(t *testing.T, pattern, text string) {
		if re, err := regexp.Compile(pattern); err == nil {
			equal(t, pattern+" on "+text, matcher(re)(text), re.MatchString(text))
		}
	})
}
