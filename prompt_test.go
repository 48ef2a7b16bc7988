package main

import (
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
)

// showing returns a snapshot of a shell at its line editor, with ‸ for the caret in an 80 by 24 screen.
func showing(s shell, screen string) prompt {
	v := &view{width: 80, height: 24}
	for row, text := range strings.Split(screen, "\n") {
		if before, _, hasCaret := strings.Cut(text, "‸"); hasCaret {
			v.caretX, v.caretY = textWidth(before), row
		}
		v.lines = append(v.lines, line{text: strings.TrimRight(strings.ReplaceAll(text, "‸", ""), " "), row: row})
	}
	at := prompt{shell: s, view: v, familiar: []string{"@", "~", "shop"}}
	if s == posix {
		at.noEditor, at.mayBeRead, at.mode = true, true, ttyMode{cooked: true, echo: true}
	}
	at.left, at.right = v.aroundCaret()
	return at
}

func TestJudgingAPrompt(t *testing.T) {
	const ready, text = "", "text"
	for _, c := range []struct {
		shell               shell
		screen, known, want string
	}{
		{bash, "$ ‸", "", ready},
		{bash, "me:~: ‸", "", ready},
		{zsh, "➜  shop git:(main) ‸", "", ready},
		{zsh, "% ‸" + strings.Repeat(" ", 70) + "[0] 9:41", "", ready},
		{bash, "~/shop\n> ‸", "", ready},
		{posix, "$ ls\nfile\n$ ‸", "", ready},
		{unknown, "me@host ~/src (main)> ‸", "", ready},
		{unknown, "╭─ ~\n╰─ ‸", "", ready},
		{unknown, "odd ‸", "odd ", ready},

		{"", "$ ‸", "", "no shell"},
		{unknown, "/path/t.db> ‸", "", "does not look like"},
		{unknown, "shop=# ‸", "", "does not look like"},
		{unknown, ">>> ‸", "", "does not look like"},
		{posix, "$ read x\n‸", "", "no prompt"},
		{bash, "Name: ‸", "", "question"},
		{bash, "$ read -ep 'Price in $ ' x\nPrice in $ ‸", "", "question"},
		{fish, "~> ./ask\nGo on? [y/n] ‸", "", "question"},

		{bash, "$ echo hal‸", "", text},
		{bash, "$ ‸echo", "", text},
		{bash, "(reverse-i-search)`': ‸", "", "question"},
		{bash, "$ echo 'open\n> ‸", "", text},
		{zsh, "% for i in 1\nfor> ‸", "", text},
		{bash, "$ a &&\nmore> ‸", "$ ", text},
	} {
		at := showing(c.shell, c.screen)
		got := at.whyNotReady(c.known)
		if got == ready && at.showsText(paneMemory{prompt: c.known}) {
			got = text
		}
		if !strings.Contains(got, c.want) || (got == ready) != (c.want == ready) {
			t.Errorf("%s showing %q: got %q, want %q", c.shell, c.screen, got, c.want)
		}
	}
}

func TestTellingALineEditorFromRead(t *testing.T) {
	equal(t, "readline", ttyMode{}.isLineEditor(bash), true)
	equal(t, "bash's read -sn1", ttyMode{crToNL: true}.isLineEditor(bash), false)
	equal(t, "zle", ttyMode{crToNL: true}.isLineEditor(zsh), true)
	equal(t, "zsh's read -q", ttyMode{quoteKey: true}.isLineEditor(zsh), false)
	equal(t, "a whole line", ttyMode{cooked: true}.isLineEditor(fish), false)
}

func TestJudgingAProbe(t *testing.T) {
	for printed, want := range map[string]probeResult{
		"":                                probeUnanswered,
		"\a\x1b[?25l":                     probeUnanswered,
		"\b":                              probeUnanswered,
		"ll\b\x1b[K\b\x1b[K":              probeEmpty,
		"l\bll\b\bl \b\b \b":              probeEmpty,
		"l\r\x1b[14C\b\x1b[K\r\x1b[13C":   probeEmpty,
		"\b\b\b\b\x1b[2@ll\b\x1b[1P":      probeText,
		"\x1b[4Dlecho":                    probeText,
		"^[[Dll\b \b\b \b^[[C":            probeCooked,
		"line\r\n":                        probeUnclear,
		"tick\r\nll":                      probeUnclear,
		"\r\x1b[K~/shop\r\n❯ \x1b[?2004h": probeUnclear,
	} {
		equal(t, quoted(printed), judgeProbe(printed), want)
	}
}

func TestTakingALineOffTheScreen(t *testing.T) {
	for screen, want := range map[string][2]int{
		"old\n$  load it\n$ ‸":                      {1, 1},
		"old\n9:41 ~\n❯  load it\n9:42 ~\n❯ ‸":      {1, 2},
		"old\n❯  load it\n\n~\n❯ ‸":                 {1, 1},
		"$  load\n it\nwhat a hook printed\n$ abc‸": {0, 2},
		"$  load it‸":                               {0, 0},
	} {
		top, count := showing(bash, screen).view.rowsToDelete("load it")
		equal(t, screen, [2]int{top, count}, want)
	}
}

// What skips bash's own check of syntax must be valid, or an error would have no start mark.
func TestPlainlyValidLinesParse(t *testing.T) {
	pieces := []string{"a", "b=1", " ", " ", " ", ";", "&&", "|", "||", ">", "2>&", "<", "'", `"`, "$x", "$", "if", "done", "in", "{", "!", "(", "#", "\\", "*", "time"}
	random := rand.New(rand.NewPCG(3, 3))
	var valid []string
	for len(valid) < 500 {
		var line string
		for range 1 + random.IntN(8) {
			line += pieces[random.IntN(len(pieces))]
		}
		if isPlainlyValid(line) {
			valid = append(valid, line)
		}
	}
	check := exec.Command(need(t, "bash"), "-n")
	check.Stdin = strings.NewReader(strings.Join(valid, "\n"))
	said, _ := check.CombinedOutput()
	equal(t, "what bash said", string(said), "")
	equal(t, "a usual command", isPlainlyValid(`go test ./... -run 'A|B' 2>&1 | tail -n "$n"`), true)
}
