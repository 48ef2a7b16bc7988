package main

import (
	"slices"
	"strings"
)

// What the screen alone tells of text that someone has typed and not yet run.

var (
	zshContinuation = lazyRegexp(`^((for|foreach|while|until|repeat|select|if|then|else|elif|case|function|cursh|subsh|cmdsubst|mathsubst|math|cond|array|always|[db]?quote|heredocd?|braceparam|pipe|errpipe|cmdand|cmdor) ?)+> $`)
	firstPrompt     = lazyRegexp(`^.*?[$#%>❯➜»λ]\s*|^\S+ `)
)

// continuing reports whether the prompt asks for more of a command that someone
// began. known is the pane's main prompt, if that has been seen.
func (at prompt) continuing(known string) bool {
	if zshContinuation().MatchString(at.left) {
		return true
	}
	usual := at.left == "> "
	if at.shell == fish || !usual && (at.left == known && known != "" || shellPrompt().MatchString(at.left)) {
		return false
	}
	// Gather the lines that have this prompt, and the one that they may continue.
	v, first := at.view, at.view.caretLine()
	var code string
	for first > 0 && at.left != "" && strings.HasPrefix(v.lines[first-1].text+" ", at.left) {
		first--
		code = strings.TrimPrefix(v.lines[first].text+" ", at.left)[:max(0, len(v.lines[first].text)-len(at.left))] + "\n" + code
	}
	if code = strings.TrimSuffix(code, "\n"); strings.HasSuffix(code, "^C") {
		return false
	}
	if unfinished(code) { // the main prompt may look the same
		return true
	}
	if first == 0 || at.left == known && known != "" {
		return first == 0 && v.lines[0].row > 0 && at.left != known
	}
	opening := v.lines[first-1].text
	if usual && (ranSomething().MatchString(opening) || known != "" && strings.HasPrefix(opening, known)) {
		return true
	}
	begun, found := strings.CutPrefix(opening, known)
	if known == "" || !found {
		begun = opening[len(firstPrompt().FindString(opening)):]
		found = usual || ranSomething().MatchString(opening)
	}
	return found && unfinished(strings.TrimSuffix(begun+"\n"+code, "\n"))
}

// showsText reports whether the caret's line plainly has text typed on it. Any
// key could disturb that, as by taking back the slash of a completion.
func (at prompt) showsText(known paneMemory) bool {
	if !strings.HasSuffix(at.left, " ") && !strings.ContainsAny(tail(at.left, 1), "$#%>") && at.left != known.prompt && ranSomething().MatchString(at.left) {
		return true
	}
	rightPrompt := strings.HasPrefix(at.right, " ") && at.view.width-at.view.caretX-textWidth(at.right) <= 4
	leftOver := at.cooked || strings.HasSuffix(known.lastLine, at.right) // a progress line that the prompt was drawn over
	return at.right != "" && !rightPrompt && !leftOver
}

// hasTextBeforeStub reports whether anything stands between the prompt and the stub.
func (at prompt) hasTextBeforeStub(prompt, stub string) bool {
	for _, l := range slices.Backward(at.view.lines[:at.view.caretLine()+1]) {
		rest, prompted := strings.CutPrefix(l.text, prompt)
		if typed, _, found := strings.Cut(rest, head(stub, 16)); found || prompted {
			// Without echoe, our own letters and the keys that erase them still show.
			return found && prompted && prompt != "" && strings.Trim(typed, `li ^?H\/`) != ""
		}
	}
	return false
}

// textToCaret returns the last lines before the caret, and its own up to it.
func (v *view) textToCaret() string {
	left, _ := v.aroundCaret()
	i := v.caretLine()
	return joinLines(v.lines[max(0, i-promptDepth):i]) + "\n" + left
}

// hasTextAfterStub reports whether the line that was entered at the prompt was seems
// to go on past the stub. At the margin, whatever is printed next joins it.
func (at prompt) hasTextAfterStub(was prompt, stub string) bool {
	rest, found := strings.CutPrefix(at.view.lines[max(0, at.view.caretLine()-1)].text, was.left+stub)
	return found && was.lacksAhead(rest) && (was.view.caretX+len(stub))%was.view.width != 0
}

// lacksAhead reports whether text could be typed, rather than left over past the caret.
func (at prompt) lacksAhead(text string) bool {
	ahead := at.right + "\n" + joinLines(at.view.lines[at.view.caretLine()+1:])
	return !strings.HasPrefix(text, " ") && !strings.Contains(ahead, strings.TrimRight(text, " "))
}

// endsInStub reports whether the stub is the last thing before the caret.
func (at prompt) endsInStub(stub string) bool {
	return strings.HasSuffix(squash(at.view.textToCaret()), squash(stub))
}

// hasStubWaiting reports whether any shell's stub is the last thing that was entered.
func (at prompt) hasStubWaiting() bool {
	return slices.ContainsFunc([]shell{bash, fish, unknown}, func(s shell) bool { return at.endsInStub(stub(s, marks{})) })
}
