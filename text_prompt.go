package main

// This file is the one place that says what a prompt looks like.

import (
	"strings"
	"unicode/utf8"
)

// promptSigns are the characters that shells and REPLs end their prompts with, as the inside of a character class.
const promptSigns = `$#%>❯➜»λ`

var (
	// ranSomething is a line that shows a command after a prompt.
	ranSomething = lazyRegexp(`[` + promptSigns + `] +\S`)

	// signlessPrompt is the end of a prompt that has none of the signs: Python's ..., IPython's, a debugger's and some themes'.
	signlessPrompt = lazyRegexp(`(\.\.\.:?|\]:|^\(\w+\))$|^➜|^[╰└]─$`)

	shellPrompt = lazyRegexp(strings.Join([]string{
		`(?:^|[^-=('\d]|[a-z]-?[\d.]+)[$#%] +$`, // but not psql's db=# or a percentage
		`@.*[$#%] *$`,
		`^[$#%]$`,
		`[❯➜»λ✗] +$`,
		`^➜ `,
		`\w@[\w.-]+(?: \S+)?[: ][~/].*> $`, // fish, but not a database client at a path
		`[\x{e0b0}\x{e0b4}\x{e0bc}] +$`,    // a powerline arrow, as in agnoster
		`^[╰└┗]\S{0,3}[─━▶►➤>] +$|^[╰└]─ $`, // the foot of a framed prompt, as in powerlevel10k
	}, "|"))

	// menuQuestion is how a program that takes single keys marks what it asks, or the choice that is selected.
	menuQuestion = lazyRegexp(`(?m)^\s*(?:[?◆] |(?:│ +)?[❯›●>] ).*\S`)
)

// endsInPrompt reports whether text ends as the prompts of shells and REPLs do.
func endsInPrompt(text string) bool {
	text, spaced := strings.CutSuffix(text, " ")
	last, _ := utf8.DecodeLastRuneInString(text)
	return spaced && (strings.ContainsRune(promptSigns+"\ue0b0", last) || signlessPrompt().MatchString(text))
}

// isShellPrompt reports whether a line is one that only a shell is likely to show.
func isShellPrompt(line string) bool { return shellPrompt().MatchString(line) }

// endsInMenu reports whether the last lines of some output ask the reader to choose or to fill something in.
func endsInMenu(text string) bool { return menuQuestion().MatchString(text) }

// withoutRightPrompt returns a line up to the caret of a prompt that also has a part on the right.
func withoutRightPrompt(line string) string {
	if left, _, found := strings.Cut(line, "    "); found {
		return left + " "
	}
	return line
}

// isRichPrompt reports whether a shell's prompt shows more than a script's question is likely to.
func isRichPrompt(line string) bool { return strings.ContainsAny(line, "@~❯➜") }
