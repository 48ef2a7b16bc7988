package main

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

// jumbles seeds a fuzz test with random runs of the pieces that matter to a terminal.
func jumbles(f *testing.F) {
	pieces := []string{"\x1b", "[", "]", "O", "A", "m", "~", ";", ":", "0", "2", "5", "38", "\x1b[", "\x1b[1;31m", "\x1b]2;", "\x1b\\", pasteStart, pasteEnd,
		"\a", "\r", "\n", "\t", "\x0e", "\x0f", "\x7f", "\u009b", "\xff", "\xe6", "q", " ", "│", "漢", "🎉", "\u0301", "\u200d", "\u202e"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var b strings.Builder
		for range random.IntN(40) {
			b.WriteString(pieces[random.IntN(len(pieces))])
		}
		f.Add(b.String(), uint8(random.IntN(30)))
	}
}

func FuzzTUIRowsHoldOnlyTextAndFit(f *testing.F) {
	jumbles(f)
	ours := regexp.MustCompile(`\x1b\[([0-9;:]*m|\d+G|K)`)
	f.Fuzz(func(t *testing.T, text string, width uint8) {
		for _, l := range append(parseCapture(text), plainStyle.of(text)) {
			for _, row := range append(l.wrap(int(width)), l) {
				c := newCanvas(int(width), 1)
				c.put(0, 0, row)
				shown := ours.ReplaceAllString(c[0].encode(true), "")
				if strings.ContainsFunc(shown, unicode.IsControl) || strings.Contains(shown, "\u202e") || !utf8.ValidString(shown) || textWidth(shown) > int(width) {
					t.Fatalf("%q in %d columns is %q", text, width, shown)
				}
			}
		}
	})
}

func TestTUIKeepsAPanesColours(t *testing.T) {
	for capture, want := range map[string]string{
		"\x1b[1m\x1b[38;5;1ma\x1b[22;39mb":   "\x1b[0;1;38;5;1ma\x1b[0mb",
		"\x1b[48;2;0;7;0mabove\nbelow\n ":    "\x1b[0;48;2;0;7;0mbelow\x1b[0m",
		"\x1b[4:3m\x1b[58;5;1m\x1b[5:3mwavy": "\x1b[0;4mwavy\x1b[0m",
		"\x0elqk\x0flqk\tx":                  "┌─┐lqk  x",
	} {
		lines := parseCapture(capture)
		equal(t, "the last row", lines[len(lines)-1].encode(true), want)
	}
}

// keysIn parses input that arrives in pieces of a size.
func keysIn(input string, size int) (keys []string) {
	for unread := ""; input != ""; {
		n := min(size, len(input))
		unread, input = unread+input[:n], input[n:]
		for unread != "" {
			k, n := parseKey(unread, input == "")
			if n == 0 {
				break
			}
			keys, unread = append(keys, k.name+"="+k.text), unread[n:]
		}
	}
	return keys
}

func FuzzTUIKeysAreTheSameHoweverTheyArrive(f *testing.F) {
	jumbles(f)
	f.Fuzz(func(t *testing.T, input string, size uint8) {
		equal(t, "the keys", keysIn(input, int(size)+1), keysIn(input, len(input)))
	})
}

func FuzzTUIWrapsLoseNothing(f *testing.F) {
	jumbles(f)
	f.Fuzz(func(t *testing.T, text string, width uint8) {
		line := plainStyle.of(text)
		equal(t, "the rows, joined", slices.Concat(line.wrap(int(width))...).String(), line.String())
	})
}

func TestTUIDrawsAtEverySize(t *testing.T) {
	u := newTUI(newApp(&options{group: "all", socketPath: t.TempDir() + "/none", state: t.TempDir()}))
	defer u.quit()
	lines, long := 12, strings.Repeat("漢 wide\ttext\n", 40)
	u.agents = []agent{{Name: "auth", Team: "shop", Status: agentBlocked, Branch: "auth", Added: &lines, Removed: &lines,
		Pending: 2, Tokens: tokens{Input: 9}, Question: &agentQuestion{Text: long, Options: []string{"one", "two"}}}}
	tasks := []task{{ID: "a", Prompt: long, Response: long}, {ID: "b", Prompt: "short"}}
	u.menu, u.conversation.workload = &u.roster, workload{tasks, tasks}
	for shown, open := range map[string]func(entry){
		"auth":      func(entry) { u.overlay = nil },
		"wide":      u.answerAgent,
		"Name":      u.newAgent,
		"short":     func(entry) { u.pickTask("Cancel", tasks, nil) },
		"move down": func(entry) { u.overlay = new(helpPage) },
	} {
		for _, width := range []int{1, 2, 5, 9, 20, splitWidth, 80, besideAgents} {
			for _, height := range []int{1, 2, 3, 5, boxedHeight, stackHeight, allHeight} {
				c := newCanvas(width, height)
				u.console.canvas = c
				u.growRoster()
				open(u.roster.selected())
				u.draw(c)
				if width >= splitWidth && height >= 5 {
					matches(t, slices.Concat(c...).String(), shown)
				}
			}
		}
	}
}

func TestTUIReadsTheMouse(t *testing.T) {
	for report, want := range map[string]keypress{
		"\x1b[<0;3;120M": {mouse: mouseClick, x: 2, y: 119},
		"\x1b[<0;3;120m": {mouse: mouseOther},
		"\x1b[<65;1;1M":  {mouse: mouseWheelDown},
		"\x1b[M xy":      {mouse: mouseClick, x: 87, y: 88},
	} {
		if got, n := parseKey(report, false); got != want || n != len(report) {
			t.Errorf("%q: got %+v of %d bytes", report, got, n)
		}
	}
}

func TestTUIShortensNumbers(t *testing.T) {
	for n, want := range map[int64]string{0: "0", 999: "999", 1000: "1.0k", 9949: "9.9k", 9960: "10k", 999_600: "1.0M", 34_000_000: "34M"} {
		equal(t, "count", shortCount(n), want)
	}
}

func TestTUINamesKeys(t *testing.T) {
	equal(t, "the keys", keysIn("j\x1b[A\x1bOB\x1b[6~\x1b[1;5C\x1bq\x03\x1d 漢\r"+pasteStart+"q\r\x1b[A"+pasteEnd+"\x1b", 1),
		[]string{"j=j", "Up=", "Down=", "PageDown=", "=", "Escape=", "q=q", "C-c=", "C-]=", "Space= ", "漢=漢", "Enter=", "=q\n\x1b[A", "Escape="})
}
