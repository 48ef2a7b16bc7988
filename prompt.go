package main

// This file judges whether a pane is at an empty shell prompt. It does no I/O:
// tracker_prompt.go takes the snapshot. A shell that has the helper answers for
// its own line, so what is judged from the screen here matters only before the
// helper is loaded, and where the stub is used.

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// A prompt is a snapshot of a pane, as far as typing a command goes.
type prompt struct {
	looked  time.Time // just before it was taken
	wrapped bool      // the shell is behind a program such as script, on a terminal of its own
	program string    // the name of what is in the foreground
	pid     int
	shell   shell // its family, if it is an interactive shell; unknown if it leads to another machine
	helper  helperState

	mode        ttyMode
	mayBeRead   bool // a process is blocked reading the terminal, or this system cannot tell
	hasReader   bool // one certainly is
	unread      bool // keys have come that nothing has read
	noEditor    bool // the shell leaves its line to the kernel, as dash does
	startingUp  bool // it is the pane's first program, young, and likely to become a shell
	runningHook bool // the shell has the foreground while it runs its rc file or a hook

	view        *view
	left, right string   // the caret's line, on each side of the caret
	familiar    []string // words that a prompt may show: the user, the host and the directory
}

// isLineEditor reports whether the terminal is set up as s's line editor leaves
// it. The shell's own `read -s -n1` also turns off line mode and echo, so those
// two are not enough.
func (m ttyMode) isLineEditor(s shell) bool {
	if m.cooked || m.echo {
		return false
	}
	switch s {
	case bash:
		return !m.crToNL // readline reads CR itself; read does not
	case zsh:
		return !m.quoteKey // zle takes over Ctrl-V; read -q does not
	}
	return true
}

// takesLine reports whether a shell has set the terminal up to read a line, which needs no screen to tell.
func (at prompt) takesLine() bool {
	if at.shell == "" {
		return false
	}
	return at.mode.isLineEditor(at.shell) || at.noEditor && at.mode.cooked && at.mode.echo && at.mayBeRead
}

// whyNotReady says why a command cannot be given to the pane, or "" if a shell
// is waiting for one. known is the pane's prompt, if that has been found empty before.
func (at prompt) whyNotReady(known string) string {
	isKnown := known != "" && at.left == known
	switch {
	case at.shell == "":
		return "the foreground program is no shell"
	case !at.takesLine():
		return "the terminal is not set up as at a prompt"
	case at.view.dead():
		return "the pane is dead"
	case at.unread:
		return "the shell has keys yet to read, so the screen is out of date"
	case at.helper == helperLoaded || isKnown:
		return ""
	case at.shell == unknown && at.view.fullScreen:
		return "a full-screen program is showing"
	case at.shell == unknown && !isShellPrompt(at.left):
		return "the last line does not look like a shell's prompt"
	case at.shell == unknown:
		return ""
	case at.mode.cooked && at.left == "":
		return "there is no prompt, so this may be the shell's read"
	case at.isRead(known):
		return "the line looks like a question of the shell's read"
	}
	return ""
}

// How long a prompt is waited for. When one of these has passed, the command is refused.
const (
	glancePatience = 300 * time.Millisecond // for a program that may be just ending
	shellPatience  = 3 * time.Second        // for a shell that has yet to draw its prompt
	hookPatience   = 15 * time.Second       // for a shell's rc file or hooks
)

// patience says how long it is likely to be before a pane that is not ready is.
func (at prompt) patience(m paneMemory) time.Duration {
	justEnded := time.Since(m.ended) < shellPatience
	switch {
	case at.view.fullScreen || at.view.dead():
		return 0
	case at.takesLine() && at.unread:
		return echoLimit
	case at.startingUp && m.ended.IsZero():
		return forever
	case at.runningHook && !at.hasReader:
		return hookPatience
	case at.left == "" && (justEnded || at.shell != ""):
		return shellPatience
	case at.noEditor && !at.hasReader: // dash draws its prompt before it reads
		return shellPatience
	}
	return glancePatience
}

var (
	// askingLine is a line that a shell's own read is likely to show.
	askingLine = lazyRegexp(`[:?] *$|^read> $`)
	// wordedQuestion is one that is hardly a prompt, unless it shows where the shell is.
	wordedQuestion = lazyRegexp(`\pL[^$#%❯]*[:?>] *$|\pL \pL.* [$#%] $`)
	// readCommand is a command that has the shell read a line.
	readCommand = lazyRegexp(`\b(read|vared|select)\b`)
)

// isRead reports whether the line is a question of the shell's read, for which
// the terminal is set just as for a prompt.
func (at prompt) isRead(known string) bool {
	if yesNo().MatchString(tail(at.left, 16)) {
		return true
	}
	above := at.view.lines[:at.view.caretLine()]
	isUnlike := func(prompt string) bool {
		return prompt != "" && !strings.Contains(at.left, head(prompt, 2)) && !strings.Contains(at.left, "@")
	}
	if askingLine().MatchString(at.left) && isUnlike(known) {
		followsRead := len(above) > 0 && readCommand().MatchString(above[len(above)-1].text)
		return followsRead || !askingLine().MatchString(known) // a main prompt that ends so may just have changed
	}
	for _, l := range slices.Backward(above) {
		if ranSomething().MatchString(l.text) {
			askedByRead := readCommand().MatchString(l.text) && (at.left == "" || !strings.HasPrefix(l.text, at.left))
			if askedByRead && strings.Contains(l.text, strings.TrimSpace(at.left)) { // it shows its own question
				return true
			}
			return isUnlike(l.text) && (askingLine().MatchString(at.left) || askedByRead)
		}
	}
	// No command is in sight, as after a clear. zsh asks with a line editor only in vared, for a labelled value.
	if at.shell == zsh && !strings.HasSuffix(at.left, ": ") {
		return false
	}
	showsWhere := slices.ContainsFunc(at.familiar, func(word string) bool { return strings.Contains(at.left, word) })
	endsAsKnown := known != "" && strings.HasSuffix(at.left, known) && askingLine().MatchString(known)
	return wordedQuestion().MatchString(at.left) && !showsWhere && !endsAsKnown
}

var (
	zshContinuation = lazyRegexp(`^((for|foreach|while|until|repeat|select|if|then|else|elif|case|function|cursh|subsh|cmdsubst|mathsubst|math|cond|array|always|[db]?quote|heredocd?|braceparam|pipe|errpipe|cmdand|cmdor) ?)+> $`)
	firstPrompt     = lazyRegexp(`^.*?[` + promptSigns + `]\s*|^\S+ `)
)

// isContinuation reports whether the prompt asks for more of a command that someone began.
func (at prompt) isContinuation(known string) bool {
	if zshContinuation().MatchString(at.left) {
		return true
	}
	isUsual, isKnown := at.left == "> ", known != "" && at.left == known
	if at.shell == fish || !isUsual && (isKnown || isShellPrompt(at.left)) {
		return false
	}
	first, code := at.continuedLines()
	switch {
	case strings.HasSuffix(code, "^C"):
		return false
	case unfinished(code): // the main prompt may look the same
		return true
	case isKnown:
		return false
	case first == 0: // the line that they may continue is out of sight
		return at.view.lines[0].row > 0 && at.left != ""
	}
	opening := at.view.lines[first-1].text
	begun, afterKnown := strings.CutPrefix(opening, known)
	afterKnown = afterKnown && known != ""
	showsCommand := afterKnown || ranSomething().MatchString(opening)
	if isUsual && showsCommand {
		return true
	}
	if !afterKnown {
		begun = opening[len(firstPrompt().FindString(opening)):]
	}
	return (isUsual || showsCommand) && unfinished(strings.TrimSuffix(begun+"\n"+code, "\n"))
}

// continuedLines returns the first of the lines just above the caret that have its prompt, and the text after their prompts.
func (at prompt) continuedLines() (first int, code string) {
	var texts []string
	for first = at.view.caretLine(); first > 0 && at.left != ""; first-- {
		text, found := strings.CutPrefix(at.view.lines[first-1].text+" ", at.left)
		if !found {
			break
		}
		texts = append(texts, strings.TrimSuffix(text, " "))
	}
	slices.Reverse(texts)
	return first, strings.Join(texts, "\n")
}

var searchPrompt = lazyRegexp(`^\((failed )?(reverse-)?i-search\)|^(failing )?(bck|fwd)-i-search:`)

// isSearching reports whether a search of the history is open. bash shows that on the caret's line, and zsh below it.
func (at prompt) isSearching() bool {
	return slices.ContainsFunc(at.view.lines[at.view.caretLine():], func(l line) bool { return searchPrompt().MatchString(l.text) })
}

// isMidWord reports whether the caret follows something that was typed. Any key
// could disturb that, as by ending a search or taking back the slash of a completion.
func (at prompt) isMidWord(known string) bool {
	endsAsPrompt := strings.HasSuffix(at.left, " ") || strings.ContainsAny(tail(at.left, 1), promptSigns)
	return at.isSearching() || !endsAsPrompt && at.left != known && ranSomething().MatchString(at.left)
}

// hasTextAhead reports whether the caret is within or before something that was typed.
func (at prompt) hasTextAhead(m paneMemory) bool {
	isRightPrompt := strings.HasPrefix(at.right, " ") && at.view.width-at.view.caretX-textWidth(at.right) <= 4
	isLeftOver := at.mode.cooked || strings.HasSuffix(m.lastLine, at.right) // of a progress line that the prompt was drawn over
	return at.right != "" && !isRightPrompt && !isLeftOver
}

// showsText reports whether the screen alone shows that the line is not empty.
func (at prompt) showsText(m paneMemory) bool {
	return at.isMidWord(m.prompt) || at.hasTextAhead(m) || at.isContinuation(m.prompt)
}

// A probeResult is what a line editor's answer to the probe shows. The probe steps
// back, types a letter, erases it and steps forth, all in one write, so it changes nothing.
type probeResult int

const (
	probeUnanswered probeResult = iota
	probeEmpty                  // the letter came with no step back, as there was nothing to step over
	probeText
	probeCooked  // the keys were echoed as text: the far shell has no line editor
	probeUnclear // other output came in between
)

const probeLetter = "l" // which in vi's command mode only moves

// terminalToken matches an escape sequence, or else one character.
var terminalToken = lazyRegexp(`\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\a\x1b]*(?:\a|\x1b\\)?|\x1b[()].|\x1b.?|(?s:.)`)

// judgeProbe reads what a pane printed after the probe was sent.
func judgeProbe(printed string) probeResult {
	if strings.Contains(printed, "^[[D") {
		return probeCooked
	}
	steppedBack := false
	tokens := terminalToken().FindAllString(printed, 400)
	for i, token := range tokens {
		isMoveLeft := strings.HasPrefix(token, "\x1b[") && strings.HasSuffix(token, "D")
		switch {
		case token == "\b" || token == "\r" || isMoveLeft:
			steppedBack = true
		case token == "\n":
			return probeUnclear
		case token[0] < ' ':
		case token != probeLetter && !steppedBack:
			return probeUnclear
		case steppedBack && strings.Contains(printed, "\n"):
			return probeUnclear
		case steppedBack:
			return probeText
		case i+1 < len(tokens) && startsWord(tokens[i+1]):
			return probeUnclear
		default:
			return probeEmpty
		}
	}
	return probeUnanswered
}

// startsWord reports whether token, after the probe's letter, makes that the start of some other word.
func startsWord(token string) bool { return token != probeLetter && 'a' <= token[0] && token[0] <= 'z' }

// A typedPlace is where some typed text is on the screen. Rows count from the oldest in the history.
type typedPlace struct{ firstRow, firstColumn, lastRow int }

// findTyped finds the last place, up to the caret's line, where text was typed.
// Line editors wrap as they please, so white space does not count.
func (v *view) findTyped(text string) (found typedPlace, ok bool) {
	var shown []byte
	var cells []int // of each byte, counted from the top of the history
	for _, l := range v.lines[:v.caretLine()+1] {
		cell := 0
		for _, r := range l.text {
			if r != ' ' {
				shown = append(shown, string(r)...)
			}
			for len(cells) < len(shown) {
				cells = append(cells, l.row*v.width+cell)
			}
			cell = advance(cell, r, v.width)
		}
	}
	text = withoutSpaces(text)
	at := strings.LastIndex(string(shown), text)
	if at < 0 {
		return typedPlace{}, false
	}
	return typedPlace{cells[at] / v.width, cells[at] % v.width, cells[at+len(text)-1] / v.width}, true
}

// rowsToDelete returns the rows of the screen, from 0, that hold a line of ours
// and the prompt that it was entered at. Without them, the screen is as before.
func (v *view) rowsToDelete(typed string) (top, count int) {
	s, ok := v.findTyped(typed)
	if !ok || s.lastRow >= v.lines[v.caretLine()].row {
		return 0, 0
	}
	// The upper lines of a tall prompt are told by their being above the new prompt too.
	old, fresh := v.lineAt(max(0, s.firstRow*v.width+s.firstColumn-2)/v.width), v.caretLine()
	for old > 0 && v.lines[fresh-1].row > s.lastRow && lookAlike(v.lines[old-1].text, v.lines[fresh-1].text) {
		old, fresh = old-1, fresh-1
	}
	top = max(v.lines[old].row, v.history)
	return top - v.history, max(0, s.lastRow+1-top)
}

// lookAlike reports whether two lines begin alike, apart from their digits, which a clock changes.
func lookAlike(a, b string) bool {
	start := func(text string) string {
		return strings.Map(func(r rune) rune {
			if '0' <= r && r <= '9' {
				return -1
			}
			return r
		}, clipTo(text, 6))
	}
	return start(a) == start(b)
}

// overStub returns what ends the escape sequence that the stub left open, and erases
// the screen from where the stub began. was is the caret's column before it was typed.
func (v *view) overStub(stub string, was int) string {
	s, found := v.findTyped(head(stub, 8))
	if !found {
		return "\a"
	}
	up, column := v.history+v.caretY-s.firstRow, max(0, s.firstColumn-1)
	if s.firstRow < v.history {
		up, column = v.caretY, 0
	} else if column-was < 3 && was-column < 3 { // tmux may measure a prompt's symbols otherwise than we do
		column = was
	}
	switch {
	case up == 0:
		return "\a"
	case column == 0: // tmux would save to the history what is erased from the top left corner
		return fmt.Sprintf("\a\x1b[%dA\x1b[2G\x1b[J\r\x1b[K", up)
	}
	return fmt.Sprintf("\a\x1b[%dA\x1b[%dG\x1b[J", up, column+1)
}

// aboveCaret returns the line above the caret's.
func (v *view) aboveCaret() string {
	if i := v.caretLine(); i > 0 {
		return v.lines[i-1].text
	}
	return ""
}

// caretRow returns the part of left that is on the caret's own row.
func (at prompt) caretRow() string {
	row := at.left
	for textWidth(row) > at.view.caretX {
		_, size := utf8.DecodeRuneInString(row)
		row = row[size:]
	}
	return row
}
