package main

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// This file has the rules by which a program that reports nothing is read: what is
// its prompt, where its echo ends, and whether it waits for more. It does no I/O.

// Such a program gives no sign of some things, so only its silence can tell.
const (
	// firstPromptSilence is how long a first prompt that is being read must stand. A line of a banner may match too.
	firstPromptSilence = 10 * time.Millisecond
	// unreadPromptSilence is the same for a prompt that nothing is seen to read, or that later output has pushed up.
	unreadPromptSilence = time.Second
	// questionSilence is how long a program must wait for input, away from its prompt, to be blocked.
	questionSilence = time.Second
	// stuckSilence replaces questionSilence between tasks, when a person may be typing.
	stuckSilence = 2 * time.Second
	// partLineSilence is how long an unfinished line must stand to be a prompt for more, if no
	// line editor has said so. If it was output, the next line is typed ahead, and its echo is in the response.
	partLineSilence = 30 * time.Millisecond
	// listenerSilence is how long a program that listens, but shows no prompt, must be silent
	// before it gets the next line. Some programs listen even while they work.
	listenerSilence = 3 * time.Second
)

// A ttyState is what a terminal shows of the program that has it.
type ttyState struct {
	mode       ttyMode
	reader     bool // a process is blocked reading it
	foreground int
}

// listening reports whether the program may be reading the terminal.
func (t ttyState) listening() bool { return t.reader || !t.mode.cooked }

// A replSnapshot is a program at one moment.
type replSnapshot struct {
	text        string        // what it has printed, up to the caret
	quiet       time.Duration // since it last printed
	listened    bool          // before text was read
	tty         ttyState      // after that
	awaitsInput bool          // by the terminal, given text's last line
	fullScreen  bool
	opened      bool   // it has begun a full-screen program since the input
	screen      string // only between tasks
}

// lastLineOf returns the end of text's unfinished line.
func lastLineOf(text string) string {
	return text[max(strings.LastIndexByte(text, '\n')+1, len(text)-1000):]
}

// A replPrompt is what a program's prompts are like. That is learned from the
// first, and keeps output that happens to match from passing for one.
type replPrompt struct {
	ready *regexp.Regexp
	known bool
	text  string // the latest

	ownLine    bool // a newline follows it
	listens    bool // the terminal shows that it is being read
	fullScreen bool
	mode       ttyMode
	foreground int
}

// learn takes in a snapshot of the program at rest.
func (p *replPrompt) learn(s replSnapshot) {
	l := strings.TrimRight(s.text, " \n")
	if !p.known {
		*p = replPrompt{p.ready, true, l, strings.HasSuffix(s.text, "\n"), s.listened, s.fullScreen, s.tty.mode, s.tty.foreground}
	} else if _, ready := p.find(s); ready && !strings.HasSuffix(l, p.text) {
		p.text = l
	}
}

// matches allows for the space after a prompt, which a screen does not keep.
func (p *replPrompt) matches(l string) bool {
	l = l[max(0, len(l)-4096):]
	return l != "" && (p.ready.MatchString(l) || p.ready.MatchString(l+" "))
}

// find reports whether the text ends at a prompt, and returns what comes before that.
func (p *replPrompt) find(s replSnapshot) (before string, ok bool) {
	text, ownLine := strings.CutSuffix(s.text, "\n")
	start := strings.LastIndexByte(text, '\n') + 1
	l := strings.TrimRight(text[start:], " ")
	stoppedListening := p.listens && !s.tty.listening()
	unlikeFirst := ownLine != p.ownLine || stoppedListening
	if p.known && (unlikeFirst || p.isQuestion(l, s.tty)) {
		return "", false
	}
	// Output may have left its line unfinished, so that the prompt follows it.
	output, samePrompt := strings.CutSuffix(l, p.text)
	if p.text != "" && samePrompt {
		if output == "" || p.listens || p.matches(l) {
			return text[:start+len(output)], true
		}
	}
	if match := p.ready.FindStringIndex(l + " "); p.covers(p.text) && match != nil && match[0] < len(l) {
		return text[:start+match[0]], true
	}
	return text[:start], p.matches(l) || p.matches(text[start:])
}

// covers reports whether the pattern matches a line from its start.
func (p *replPrompt) covers(l string) bool {
	match := p.ready.FindStringIndex(l + " ")
	return l != "" && match != nil && match[0] == 0
}

// isQuestion reports whether a line is no prompt, whatever it looks like, because the
// program's line editor is not running. Another program may have taken over,
// whose prompt must then be all that is on the line.
func (p *replPrompt) isQuestion(l string, tty ttyState) bool {
	if p.mode.cooked || !tty.mode.cooked {
		return false
	}
	return tty.foreground == p.foreground || l != p.text && !p.covers(l)
}

// displaced reports whether the program is at a prompt that later output, as from
// a background job, has pushed up the screen.
func (p *replPrompt) displaced(s replSnapshot, shown string) bool {
	readsAsAtPrompt := p.listens && s.tty.mode == p.mode && s.tty.listening()
	pushedUp := !p.ownLine && strings.HasSuffix(s.text, "\n") && strings.Contains(shown, p.text)
	return s.quiet > unreadPromptSilence && readsAsAtPrompt && pushedUp
}

// asks reports whether the program waits for an answer.
func (p *replPrompt) asks(s replSnapshot) bool {
	reading := s.tty.reader || macLimits && s.awaitsInput // macOS shows no reader
	leftEditor := p.known && !p.mode.cooked && s.tty.mode.cooked
	if leftEditor && reading {
		return true // something that it ran is reading
	}
	l := lastLineOf(s.text)
	return (question().MatchString(l) || endsInPrompt(l)) && s.awaitsInput
}

// judgeScreen says what the program is doing between tasks, and why.
func (p *replPrompt) judgeScreen(s replSnapshot, age time.Duration) (activity, string) {
	_, ready := p.find(s)
	l := strings.TrimRight(s.text, " \n")
	silent := s.quiet > stuckSilence
	openedFullScreen := p.known && s.fullScreen && !p.fullScreen
	readsOnScreen := s.listened && s.screen != ""
	mayBeAtPrompt := !p.known || strings.HasPrefix(l, p.text)
	switch {
	case !p.known && ready && s.quiet > firstPromptWait(s):
		return resting, "its first prompt has stood"
	case p.known && ready && strings.HasSuffix(l, p.text):
		return resting, "it is at its prompt"
	case p.known && ready && !strings.HasPrefix(l, p.text): // that would be someone typing at the old one
		return resting, "it is at a new prompt"
	case p.known && p.displaced(s, s.screen):
		return resting, "output has pushed its prompt up"
	case silent && s.listened == s.tty.listening() && p.asks(s):
		return stuck, "it asks something"
	case silent && openedFullScreen:
		return stuck, "it has opened a full-screen program"
	case silent && readsOnScreen && mayBeAtPrompt:
		return stuck, "it reads, but its line is not an empty prompt"
	case !p.known && age > startPatience:
		return stuck, "no prompt has come"
	case !p.known:
		return booting, "no prompt has come yet"
	}
	return working, "it is not at its prompt"
}

// firstPromptWait returns how long a first prompt must stand: the less it is like one, the longer.
func firstPromptWait(s replSnapshot) time.Duration {
	switch {
	case !s.listened:
		return unreadPromptSilence
	case strings.HasSuffix(s.text, "\n"):
		return inputDelay
	}
	return firstPromptSilence
}

// A replInput is what is typed at one prompt.
type replInput struct {
	text      string
	pasted    bool
	last      bool
	endsBlock bool // it is an empty line that we have added
}

var indentedLine = lazyRegexp(`\n[ \t]+\S`)

// inputsFor splits text into lines, since a prompt may follow each. But an editor
// that indents by itself would add to each line's own indentation, so indented
// text is one paste if the program takes those.
func inputsFor(text string, takesPastes bool) (inputs []replInput) {
	if takesPastes && indentedLine().MatchString(text) {
		return []replInput{{text: text, pasted: true, last: true}}
	}
	for l := range strings.SplitSeq(text, "\n") {
		inputs = append(inputs, replInput{text: l})
	}
	inputs[len(inputs)-1].last = true
	return inputs
}

func (in replInput) keys(mode ttyMode) string {
	if in.pasted { // the final newline ends a block, so that one Enter runs it all
		return pasteStart + strings.ReplaceAll(in.text+"\n", "\n", "\r") + pasteEnd + "\r"
	}
	return keysForLine(in.text, mode)
}

// keysForLine returns what enters a line exactly.
func keysForLine(l string, mode ttyMode) (keys string) {
	if !mode.cooked && !mode.quoteKey { // to a line editor, a bare tab means complete
		return strings.ReplaceAll(l, "\t", "\x16\t") + "\r"
	}
	// The kernel would cut a long line short, but Ctrl-D passes on what it has.
	for n := maxCookedLine / 2; mode.cooked && len(l) > n; l = l[n:] {
		keys += l[:n] + "\x04"
	}
	return keys + l + "\r"
}

// Most line editors ask for pastes in brackets as they start, and stop that as they hand a line over.
const (
	editorStarts = "\x1b[?2004h"
	editorEnds   = "\x1b[?2004l"
)

// A pasteMode follows, in a program's output, whether it takes pastes in brackets.
type pasteMode struct {
	on   bool
	tail []byte // a sequence may come in two reads
}

func (m *pasteMode) write(data []byte) {
	data = append(m.tail, data...)
	if starts, ends := bytes.LastIndex(data, []byte(editorStarts)), bytes.LastIndex(data, []byte(editorEnds)); starts != ends {
		m.on = starts > ends
	}
	m.tail = bytes.Clone(data[max(0, len(data)-len(editorStarts)):])
}

// An exchange is an input and what has come back. A line editor redraws its line in
// ways that are hard to follow, so the output starts afresh where the echo ends.
type exchange struct {
	replInput
	prompt   string  // at which it was typed
	mode     ttyMode // at that time
	rendered bool    // it is read from the screen, not from the program's bytes
	out      transcript
	editing  pasteMode // since the input

	early     []byte // the bytes so far, until it is known where the echo ends
	lineEnded bool   // a newline has come
	echoOver  bool   // and out has only what came after the echo
	final     bool   // nothing later can be the echo's end
}

// longestEcho is how much an editor may print before we stop looking for its end.
// Python 3.13 redraws the whole line at every key.
const longestEcho = 4 << 20

var escapeOrControl = lazyRegexp(`\x1b\[[0-?]*[ -/]*[@-~]|\x1b[ -/]*[0-~]|[\x00-\x09\x0b-\x1f]`)

func (x *exchange) write(data []byte) {
	x.out.write(data)
	x.editing.write(data)
	if x.final || x.rendered {
		return
	}
	searched := max(0, len(x.early)-len(editorEnds))
	x.early = append(x.early, data...)
	if at := bytes.IndexByte(x.early, '\n'); at >= 0 && !x.lineEnded {
		x.lineEnded = true
		if x.isEcho(x.early[:at]) {
			x.restart(x.early[at+1:])
		}
	}
	ends, starts := bytes.Index(x.early[searched:], []byte(editorEnds)), bytes.Index(x.early[searched:], []byte(editorStarts))
	anotherEditor := starts >= 0 && starts < ends // the end that follows is not that of our input's editor
	if x.mode.cooked || ends < 0 || anotherEditor {
		kernelHasEchoed := x.mode.cooked && x.lineEnded
		x.final = starts >= 0 || len(x.early) > longestEcho || kernelHasEchoed
		return
	}
	echo, rest := x.early[:searched+ends], x.early[searched+ends+len(editorEnds):]
	if bytes.HasSuffix(escapeOrControl().ReplaceAll(echo[max(0, len(echo)-1000):], nil), []byte("\n")) {
		x.restart(rest)
		x.final = true
	} else if _, output, ok := bytes.Cut(rest, []byte("\n")); ok { // zsh ends the line afterwards
		x.restart(output)
		x.final = true
	} else {
		x.early = []byte(editorEnds)
	}
}

func (x *exchange) restart(output []byte) {
	x.out, x.echoOver = transcript{width: x.out.width, height: x.out.height}, true
	x.out.write(output)
}

// isEcho reports whether the first line that came back is the input's echo.
func (x *exchange) isEcho(first []byte) bool {
	if x.pasted || x.mode.cooked {
		return !x.pasted && x.mode.echo
	}
	drawn := transcript{width: x.out.width, height: x.out.height}
	drawn.write(append([]byte(x.prompt), first...))
	return x.endsWithInput(string(drawn.all())) || strings.Contains(withoutSpaces(escapeOrControl().ReplaceAllString(string(first), "")), x.inputEnd())
}

// inputEnd returns the end of the input, which is enough to know its echo by.
func (x *exchange) inputEnd() string {
	typed := withoutSpaces(x.text[strings.LastIndexByte(strings.TrimRight(x.text, " \n"), '\n')+1:])
	return typed[max(0, len(typed)-16):]
}

func (x *exchange) endsWithInput(l string) bool {
	return strings.HasSuffix(withoutSpaces(l), x.inputEnd())
}

// printed returns what has followed the echo, up to the caret's line. preview is what the tap holds back.
func (x *exchange) printed(preview string, atPrompt ttyMode) string {
	text := string(x.out.all()) + preview
	if x.out.row < len(x.out.open)-1 { // an editor has made room below its prompt, for a menu
		text = strings.TrimRight(text, " \n") + " "
	}
	if x.echoOver && x.pasted {
		return strings.TrimLeft(text, "\n")
	}
	if x.echoOver {
		return text
	}
	echoes := x.mode.echo || !x.mode.cooked
	first, rest, whole := strings.Cut(text, "\n")
	if echoes && whole && (x.mode.cooked || x.endsWithInput(first)) {
		return rest
	}
	rest = strings.TrimPrefix(strings.TrimPrefix(text, strings.TrimRight(x.prompt, " ")), " ")
	if !echoes || whole || withoutSpaces(rest) == withoutSpaces(x.prompt) {
		return rest
	}
	if x.mode == atPrompt || strings.HasPrefix(withoutSpaces(x.text), withoutSpaces(rest)) { // something that the program ran may have echoed nothing
		return "" // the echo is not over
	}
	return rest
}

// withGaps returns the output, and says in it what is missing. gap is what the tap has lost.
func (x *exchange) withGaps(output, gap string) string {
	if drop := x.out.drop; drop.bytes > 0 && drop.at <= len(output) {
		output = fmt.Sprintf("%s[… %d lines, %d bytes, are left out here: only %d MB of a response are kept …]\n%s",
			output[:drop.at], drop.lines, drop.bytes, maxOutput>>20, output[drop.at:])
	}
	if gap != "" {
		output = "[… " + gap + " …]\n" + output
	}
	return output
}

// A replState is where a program is after an input.
type replState string

const (
	stillWorking replState = "is still working"
	wantsAnswer  replState = "asks something"
	atPrompt     replState = "is at its prompt"
	wantsMore    replState = "wants the next line"
	inBlock      replState = "is in a block, which an empty line ends"
)

var readsLine = lazyRegexp(`\b(read|vared|input)\b`)

// judgeReply says where the program is, and if that ends the exchange, what it has printed.
func (p *replPrompt) judgeReply(x *exchange, s replSnapshot) (state replState, output string) {
	before, ready := p.find(s)
	l := strings.TrimSpace(lastLineOf(s.text))
	// A question such as read -e -p 'Price in $ ' has the terminal just as the prompt has.
	otherLine := l != p.text && l != ""
	ownQuestion := otherLine && readsLine().MatchString(x.text) && strings.Contains(x.text, l+" ")
	doneDrawing := !s.fullScreen || s.quiet > settleTime
	settled := doneDrawing && (s.listened || !p.listens)
	echoUnfinished := !x.lineEnded || x.pasted && !x.echoOver
	mayStillEcho := x.mode == p.mode && !x.rendered && s.quiet < inputDelay
	echoDue := echoUnfinished && mayStillEcho
	falsePrompt := ownQuestion || x.pasted && echoDue
	onlyDots := (l == "..." || l == "...:") && l == strings.TrimSpace(s.text)
	mayLeaveBlockOpen := x.last && !x.endsBlock
	switch {
	case ready && settled && !falsePrompt:
		return atPrompt, before
	case p.displaced(s, s.text):
		return atPrompt, s.text[:strings.LastIndex(s.text, p.text)]
	case echoDue: // it would pass for the next line's output
		return stillWorking, ""
	case !x.last && p.takesMore(x, s):
		return wantsMore, s.text[:strings.LastIndexByte(s.text, '\n')+1]
	case mayLeaveBlockOpen && onlyDots && p.takesMore(x, s):
		return inBlock, ""
	case s.quiet > questionSilence && (s.opened || p.asks(s)):
		return wantsAnswer, ""
	}
	return stillWorking, ""
}

// takesMore reports whether the program is ready for another line, though it is not at its prompt.
func (p *replPrompt) takesMore(x *exchange, s replSnapshot) bool {
	partLine := s.text != "" && !strings.HasSuffix(s.text, "\n")
	switch {
	case !s.tty.listening():
		return s.quiet > inputDelay && p.asks(s)
	case partLine && x.editorStarted():
		return true
	case partLine || s.tty.mode != p.mode: // a prompt for more, or something that it ran is reading
		return s.quiet > partLineSilence
	}
	return s.quiet > listenerSilence
}

// editorStarted reports whether a line editor has started since the echo.
func (x *exchange) editorStarted() bool { return x.echoOver && x.editing.on }

// cutAtEditor returns what text has before its prompt, or else guess, and the prompt. bash starts its
// line editor just before the prompt, which tells a changed prompt from unfinished output.
func (p *replPrompt) cutAtEditor(x *exchange, text, guess string) (output, prompt string) {
	all, at := x.out.all(), x.out.editorAt
	if !x.editorStarted() || at >= len(all) {
		return guess, p.text
	}
	output, ok := strings.CutSuffix(text, string(all[at:]))
	prompt = string(all[max(at, lineStart(all, len(all))):])
	if !ok || !p.matches(prompt) {
		return guess, p.text
	}
	return output, strings.TrimRight(prompt, " ")
}
