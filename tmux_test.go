package main

import (
	"regexp"
	"strings"
	"testing"
)

func TestProgramWords(t *testing.T) {
	for line, want := range map[string]string{
		"npm run dev":                            "npm run dev",
		"npm run build:prod -- --token s3cret":   "npm run build:prod",
		"node /usr/lib/node_modules/npm run dev": "npm run dev",
		"python3 -u app.py --key s3cret":         "python3 app.py",
		"python3 -c s3cret":                      "",
		"python3 manage.py runserver":            "python3 manage.py runserver",
		"python3 -m http.server 8000":            "python3 http.server",
		"/bin/sh ./deploy.sh s3cret":             "sh ./deploy.sh",
		"git rebase main":                        "git rebase",
		"mysql -p s3cret shop":                   "",
		"psql postgres://me:s3cret@db/shop":      "",
		"env TOKEN=s3cret make":                  "",
		"-bash":                                  "",
	} {
		equal(t, line, programWords(strings.Fields(line)), want)
	}
	equal(t, "a title", programWords([]string{"npm run dev --key s3cret"}), "npm run dev")
}

func TestHostVariables(t *testing.T) {
	for env, want := range map[string]string{
		"CLAUDECODE=1 AI_AGENT=claude-code CLAUDE_EFFORT=high GIT_EDITOR=true COREPACK_ENABLE_AUTO_PIN=0 HOME=/h": "HOME=/h",
		"CLAUDE_CODE_SESSION_ID=1 CLAUDE_CODE_USE_BEDROCK=1 CLAUDE_CONFIG_DIR=/c GIT_EDITOR=vim":                  "CLAUDE_CODE_USE_BEDROCK=1 CLAUDE_CONFIG_DIR=/c GIT_EDITOR=vim",
		"CODEX_CI=1 CODEX_HOME=/c NO_COLOR=1 PAGER=cat GH_PAGER=cat LC_ALL=C.UTF-8":                               "CODEX_HOME=/c",
		"GEMINI_CLI=1 GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=core.editor GIT_CONFIG_VALUE_0= DISPLAY= EDITOR=vi":     "EDITOR=vi",
		"OPENCODE=1 OPENCODE_PID=7 AGENT=1 OPENCODE_CONFIG=/c":                                                    "OPENCODE_CONFIG=/c",
		"PAGER=cat NO_COLOR=1": "PAGER=cat NO_COLOR=1",
	} {
		equal(t, env, strings.Join(withoutHostVariables(strings.Fields(env)), " "), want)
	}
}

func TestExitCodes(t *testing.T) {
	for death, want := range map[string]string{"": "", "//": "", "0//": "0", "3//": "3", "/9/": "137", "/kill/": "137", "/TERM/": "143", "/odd/": ""} {
		equal(t, death, number(exitCode(death)), want)
	}
}

func TestTmuxVersions(t *testing.T) {
	for version, want := range map[string]int32{"3.2a": 302, "3.10": 310, "next-3.8": 308, "3.7-rc": 307, "master": 9900, "openbsd-7.5": 9900} {
		equal(t, version, tmuxVersion(version), want)
	}
}

func TestKeyBytes(t *testing.T) {
	for _, c := range []struct{ name, extended, want string }{
		{"S-a", "", "A"}, {"C-c", "csi-u", "\x03"}, {"M-Enter", "", "\x1b\r"}, {"S-Tab", "", "\x1b[Z"}, {"S-Up", "", "\x1b[1;2A"},
		{"S-Enter", "xterm", "\x1b[27;2;13~"}, {"C-Enter", "csi-u", "\x1b[13;5u"}, {"C-S-a", "csi-u", "\x1b[97;6u"}, {"C-1", "csi-u", "\x1b[49;5u"},
		{"S-Enter", "", ""}, {"C-Tab", "", ""}, {"S-Space", "", ""}, {"C-S-a", "", ""}, {"Ctrl-C", "xterm", ""},
	} {
		got, err := keyBytes(c.name, keyModes{extended: c.extended})
		equal(t, c.name+" "+c.extended, got, c.want)
		equal(t, c.name+" is refused", err != nil, c.want == "")
	}
}

func TestEchoesAreNotMatches(t *testing.T) {
	for _, c := range []struct {
		name, at, typed, screen string
		others                  bool
		want                    string // the line that is the first match of DONE\w*
	}{
		{name: "at the caret", at: "$", typed: "echo DONE1", screen: "$ echo DONE1\nDONE2", want: "DONE2"},
		{name: "with no prompt", typed: "DONE1", screen: "DONE1"},
		{name: "an answer like the question", typed: "DONE1", screen: "DONE1\nDONE1", want: "DONE1"},
		{name: "wrapped by the editor", at: "$", typed: "sleep 1; echo DONE1", screen: "$ sleep 1; echo DON\nE1\nDONE2", want: "DONE2"},
		{name: "line after line", at: ">>>", typed: "if x:\n\tDONE1", screen: ">>> if x:\n...     DONE1\nDONE2", want: "DONE2"},
		{name: "typed ahead, then again", typed: "DONE1", screen: "DONE1\n$ DONE1\nDONE2", want: "DONE2"},
		{name: "after a password", at: "Password:", typed: "secret\nDONE1", screen: "Password:\n$ DONE1\nDONE2", want: "DONE2"},
		{name: "by another process", others: true, screen: "$ echo DONE1\nDONE2", want: "DONE2"},
		{name: "more on the same line", at: "$", typed: "DONE1", screen: "$ DONE1 DONE2", want: "DONE2"},
	} {
		v := &view{width: 20}
		for text := range strings.SplitSeq(c.screen+"\n", "\n") {
			v.caretY = len(v.lines)
			v.lines = append(v.lines, line{text: text, row: v.caretY})
		}
		h := hunt{pattern: regexp.MustCompile(`DON(?:E\w*|$)`), view: v, echo: newEcho(c.typed), others: c.others}
		h.echo.at = c.at
		equal(t, c.name, strings.Join(h.in(v.lines), ""), c.want)
	}
}

// painted turns <7> into an SGR sequence, and <> into one that resets.
func painted(text string) string {
	return regexp.MustCompile(`<([\d;]*)>`).ReplaceAllString(text, "\x1b[${1}m")
}

func TestHighlights(t *testing.T) {
	for _, c := range []struct {
		name, screen string
		byColour     bool
		want         string
	}{
		{name: "reverse video", screen: "one\n<7>two<>\nthree", want: "two"},
		{name: "across lines", screen: "<7>one\ntwo<>\nthree", want: "one | two"},
		{name: "buttons", screen: "[ Yes ]  <48;5;1>[ No ]<49>", want: "[ No ]"},
		{name: "a gutter", screen: strings.Repeat("<48;5;236> <49> item\n", 9) + "<1><48;2;9;9;9>> last<>", want: "> last"},
		{name: "a dialog", screen: strings.Repeat("<44>  <47> item <44>  \n", 9) + "<47> <41>chosen<47> <>", want: "chosen"},
		{name: "a caret drawn by the program", screen: "<7>T<>ype here"},
		{name: "a pointer", screen: "Pick:\n  one\n<36>❯ two<>\n  three", want: "❯ two"},
		{name: "quoted mail", screen: "> one\n> two\n  three"},
		{name: "a colour", screen: "one\n<1><32>two<>\nthree", byColour: true, want: "two"},
		{name: "a colour in an editor", screen: "one\n<34># two<>\nthree"},
		{name: "a link", screen: "\x1b]8;;http://m\x1b\\<7>one<>\x1b]8;;\x1b\\", want: "one"},
	} {
		equal(t, c.name, describeHighlights(highlights(parseStyles(painted(c.screen)), c.byColour)), c.want)
	}
	twice := parseStyles(painted("$ pick\n<7>old<>\nother\n$ pick\nold\n<7>new<>\n\n"))
	equal(t, "a menu among other output", describeHighlights(inlineHighlights(twice, 6, false)), "new")
	equal(t, "above the command", describeHighlights(inlineHighlights(twice[:5], 4, false)), "")
}

func TestMenuSigns(t *testing.T) {
	cooked, relayed := ttyMode{cooked: true}, ttyMode{relayed: true}
	for _, c := range []struct {
		name  string
		signs menuSigns
		want  bool
	}{
		{"a test run", menuSigns{mode: cooked}, false},
		{"a prompt after it", menuSigns{shell: true, midLine: true, redrawn: true}, false},
		{"a shell's completions", menuSigns{shell: true, midLine: true, textBelow: true}, true},
		{"a function that reads keys", menuSigns{shell: true}, true},
		{"output behind ssh", menuSigns{mode: relayed}, false},
		{"a menu behind ssh", menuSigns{mode: relayed, caretHidden: true}, true},
		{"a moved highlight", menuSigns{mode: cooked, repainted: true}, true},
	} {
		got, reason := c.signs.isMenu()
		equal(t, c.name+": "+reason, got, c.want)
	}
}
