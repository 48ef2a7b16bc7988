package main

// This file finds a recorded command's output in the scrollback. It does no I/O.
//
// Each prompt is drawn with an underline colour that holds the shell's tag and
// the next command's number. That shows nothing, and tmux keeps it, so a command's
// output is the lines between two numbers. Where there are no numbers, as in tmux
// 3.2a, the command is found by its text, and any doubt is reported as a gap.

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// A tintedLine is a line of the scrollback, with what its colours say.
type tintedLine struct {
	text     string
	number   int // of the prompt that is on it, or -1
	from, to int // where in text that prompt begins and ends
	marked   int // where the % is that zsh puts after an unfinished line, or -1
}

const numberLimit = 1 << 16 // prompts' numbers wrap here

// readTints takes the colours out of a capture, and finds the prompts of the shell with that tag.
func readTints(capture string, tag int) (lines []tintedLine) {
	capture = strings.NewReplacer("\x0e", "", "\x0f", "").Replace(capture) // which turn line drawing on and off
	lines = make([]tintedLine, 0, strings.Count(capture, "\n"))
	number, bold := -1, false
	for raw := range strings.Lines(capture) {
		l := tintedLine{number: -1, marked: -1}
		var text strings.Builder
		for raw = strings.TrimSuffix(raw, "\n"); raw != ""; {
			plain, _, _ := strings.Cut(raw, "\x1b")
			if plain == "" {
				sequence := leadingSequence(raw)
				number, bold = applyColours(sequence, tag, number, bold)
				raw = raw[len(sequence):]
				continue
			}
			raw = raw[len(plain):]
			if bold && (plain == "%" || plain == "#") {
				l.marked = text.Len()
			}
			if number >= 0 && l.number < 0 {
				l.number, l.from = number, text.Len()
			}
			text.WriteString(plain)
			if number >= 0 {
				l.to = text.Len()
			}
		}
		l.text = text.String()
		lines = append(lines, l)
	}
	return lines
}

// leadingSequence returns the escape sequence that a capture's text begins with: a change of colour, or a link.
func leadingSequence(text string) string {
	end := "m"
	if strings.HasPrefix(text, "\x1b]") {
		end = "\x1b\\"
	}
	if at := strings.Index(text, end); at >= 0 {
		return text[:at+len(end)]
	}
	return text
}

// applyColours returns the prompt's number and whether the text is bold, after an escape sequence.
func applyColours(sequence string, tag, number int, bold bool) (int, bool) {
	list, isColour := strings.CutSuffix(strings.TrimPrefix(sequence, "\x1b["), "m")
	if !isColour {
		return number, bold
	}
	for codes := strings.Split(list, ";"); len(codes) > 0; codes = codes[1:] {
		switch code := codes[0]; code {
		case "0", "":
			number, bold = -1, false
		case "1", "22":
			bold = code == "1"
		case "59":
			number = -1
		case "38", "48", "58":
			var kind, red, green, blue int
			for i, into := range []*int{&kind, &red, &green, &blue} {
				if len(codes) > 1 && (i < 2 || kind == 2) {
					codes = codes[1:]
					*into, _ = strconv.Atoi(codes[0])
				}
			}
			if code == "58" && kind == 2 && red == tag {
				number = green<<8 | blue
			} else if code == "58" {
				number = -1
			}
		}
	}
	return number, bold
}

// A scrollback is a pane's lines, in which commands are placed.
type scrollback struct {
	lines []tintedLine // to the last that has text
	shell shell
	width int
	whole bool // there is nothing above them
}

const (
	gapStart = "the start of the output has left the scrollback, or was cleared"
	gapAll   = "the output has left the scrollback, was cleared, or cannot be told from other text"
	gapEnd   = "the end of the output cannot be told from the next prompt, so some of that may be included"
)

// promptsOf returns the first and last of the lines that have the prompt with that number, or -1.
// Those of an earlier shell with the same tag come before a lower number.
func (s scrollback) promptsOf(number int) (first, last int) {
	first, last = -1, -1
	for i, l := range slices.Backward(s.lines) {
		if l.number == number%numberLimit {
			first, last = i, max(last, i)
		} else if last >= 0 && l.number >= 0 {
			break
		}
	}
	return first, last
}

// place fills in the output of all[i], and settles whether its text may be given.
// It reports whether lines further up, or a prompt that is yet to come, could tell more.
func (s scrollback) place(all []recordedCommand, i int) (k recordedCommand, needsMore, needsPrompt bool) {
	k = all[i]
	if k.visibility == textHidden {
		k.text = ""
		return k, false, false
	}
	start, confirmed := s.startByNumber(k)
	if start < 0 && !s.whole {
		return k, true, false
	}
	if start < 0 {
		start, confirmed = s.startByText(all, i)
	}
	if k.visibility == textRepeatedOrHidden && !confirmed {
		if k.text = ""; start >= 0 {
			k.visibility = textHidden
		}
		return k, false, false
	}
	k.visibility = textShown
	s, start = s.partAtMargin(start, k.text)
	k.text = cmp.Or(k.given, k.text)

	end, _ := s.promptsOf(k.number + 1)
	if start < 0 {
		if !s.isAllOwn(all, i, end) {
			k.gap = gapAll
			return k, false, end < 0 && i == len(all)-1
		}
		start, k.gap = 0, gapStart
	}
	switch {
	case end >= start:
		k.output = s.textBetween(start, end) + s.beforePrompt(s.lines[end])
	case k.code == nil:
		k.output = s.textBetween(start, len(s.lines))
	default:
		needsPrompt = i == len(all)-1
		k.output, k.gap = s.outputByText(all, i, start)
	}
	if i+1 < len(all) && all[i+1].visibility != textShown {
		k.output = s.withoutTypedAhead(k.output, k.number+1)
	}
	return k, false, needsPrompt
}

// partAtMargin mends the start of the output after an echo that fills its last row.
// bash then lets the output go on as if in the same line, and zsh leaves an empty one.
func (s scrollback) partAtMargin(start int, text string) (scrollback, int) {
	if start <= 0 {
		return s, start
	}
	echo := s.lines[start-1]
	last := text[strings.LastIndexByte(text, '\n')+1:]
	at := strings.Index(echo.text[echo.to:], last)
	end := echo.to + at + len(last)
	if at < 0 { // the shell has wrapped it by itself
		end = len(strings.TrimRight(echo.text, " "))
	}
	rest := tintedLine{text: echo.text[end:], number: -1, marked: -1}
	isFull := end > 0 && textWidth(echo.text[:end])%s.width == 0
	hasRest := strings.TrimSpace(rest.text) != ""
	switch {
	case s.shell == bash && hasRest && (isFull || at == 0):
		s.lines = slices.Concat(s.lines[:start], []tintedLine{rest}, s.lines[start:])
	case s.shell == zsh && isFull && start < len(s.lines) && strings.TrimSpace(s.lines[start].text) == "":
		start++
	}
	return s, start
}

// withoutTypedAhead takes from an output the echo of the next command, with that number, if that was typed ahead.
func (s scrollback) withoutTypedAhead(output string, next int) string {
	_, at := s.promptsOf(next)
	if at < 0 {
		return output
	}
	typed, _, _ := strings.Cut(s.lines[at].text[s.lines[at].to:], "   ") // a prompt may follow on the right
	if !strings.HasPrefix(typed, " ") || strings.TrimSpace(typed) == "" {
		return output
	}
	return strings.Replace(output, strings.TrimRight(typed, " ")+"\n", "", 1)
}

// startByNumber returns the line after a command's echo, or -1, and whether that echo is exactly its text.
func (s scrollback) startByNumber(k recordedCommand) (start int, confirmed bool) {
	first, last := s.promptsOf(k.number)
	if last < 0 {
		return -1, false
	}
	// A command of several lines may have a prompt on each.
	firstLine, _, _ := strings.Cut(k.text, "\n")
	for at := last; at >= max(first, last-100); at-- {
		if l := s.lines[at]; l.number >= 0 {
			if end := s.endOfEcho(at, l.to, k.text); end >= last {
				rest, begins := strings.CutPrefix(l.text[l.to:], firstLine)
				fillsRow := textWidth(l.text[:l.to]+firstLine)%s.width == 0
				return end + 1, begins && (fillsRow || strings.TrimSpace(rest) == "")
			}
		}
	}
	return last + 1, false
}

var morePrompt = lazyRegexp(`^[a-z ]*> |^∙ `)

// endOfEcho returns the line on which the echo of text ends, if it begins after a column of the line at, or else -1.
func (s scrollback) endOfEcho(at, column int, text string) int {
	// Line editors wrap as they please, and bash's history joins lines with semicolons.
	squeeze := func(text string) string { return strings.ReplaceAll(withoutSpaces(text), ";", "") }
	rest := squeeze(s.lines[at].text[column:])
	for wanted := range strings.Lines(text) {
		wanted = squeeze(wanted)
		for begun := false; wanted != ""; {
			if found := strings.Index(rest, wanted); found == 0 || found > 0 && !begun {
				rest = rest[found+len(wanted):]
				break
			}
			common := 0
			for common < min(len(rest), len(wanted)) && rest[common] == wanted[common] {
				common++
			}
			isComment := strings.HasPrefix(rest[common:], "#") // which bash's history leaves out
			at++
			if at == len(s.lines) || common == 0 && begun && rest != "" && !isComment {
				return -1
			}
			next := s.lines[at].text
			if common == 0 { // a new line of the command may have a prompt that asks for more
				next = morePrompt().ReplaceAllString(next, "")
			}
			wanted, rest, begun = wanted[common:], squeeze(next), true
		}
	}
	return at
}

// echoes returns the lines that look like a prompt followed by the first line of text.
func (s scrollback) echoes(text string) (found []int) {
	first, _, _ := strings.Cut(text, "\n")
	for i, l := range s.lines {
		prompt := promptBefore(l, text)
		if !endsInPrompt(prompt) {
			continue
		}
		rest, isWhole := strings.CutPrefix(l.text[len(prompt):], first)
		isAlone := strings.TrimSpace(rest) == "" || strings.HasPrefix(rest, "   ") // but for a prompt on the right
		wraps := !isWhole && strings.HasPrefix(first, strings.TrimSpace(rest)) && s.endOfEcho(i, len(prompt), first) > i
		if isWhole && isAlone || wraps {
			found = append(found, i)
		}
	}
	return found
}

// echoByText finds a command by its text, where prompts have no numbers, as in tmux 3.2a.
// It gives -1 unless every line that looks like its echo is accounted for.
func (s scrollback) echoByText(all []recordedCommand, i int) int {
	if all[i].visibility == textHidden {
		return -1
	}
	same, later, doubtful := 0, 0, false
	for j, k := range all {
		if k.visibility != textHidden && k.text == all[i].text {
			same++
			later += min(1, max(0, j-i))
			doubtful = doubtful || k.visibility == textRepeatedOrHidden
		}
	}
	found := s.echoes(all[i].text)
	if len(found) > same || len(found) <= later || doubtful && len(found) != same {
		return -1
	}
	return found[len(found)-1-later]
}

func (s scrollback) startByText(all []recordedCommand, i int) (start int, confirmed bool) {
	at := s.echoByText(all, i)
	if at < 0 {
		return -1, false
	}
	return max(at, s.endOfEcho(at, len(promptBefore(s.lines[at], all[i].text)), all[i].text)) + 1, true
}

// promptBefore returns what comes before the echo of text on a line, with its space, or else "".
func promptBefore(l tintedLine, text string) string {
	first, _, _ := strings.Cut(text, "\n")
	return l.text[:strings.Index(l.text, " "+head(first, 10))+1]
}

// isAllOwn reports whether the lines before end, where the next prompt is, can only be the end of all[i]'s output.
func (s scrollback) isAllOwn(all []recordedCommand, i, end int) bool {
	if end < 0 && all[i].code != nil {
		return false
	}
	if end < 0 {
		end = len(s.lines)
	}
	above := scrollback{lines: s.lines[:end]}
	hasEcho := func(k recordedCommand) bool { return k.text != "" && above.echoes(k.text) != nil }
	return !slices.ContainsFunc(above.lines, func(l tintedLine) bool { return l.number >= 0 }) && !slices.ContainsFunc(all[:i+1], hasEcho)
}

// outputByText returns the output from the line start, where the next prompt has no number.
func (s scrollback) outputByText(all []recordedCommand, i, start int) (output, gap string) {
	end := len(s.lines) - 1
	if i+1 < len(all) {
		end = s.echoByText(all, i+1)
	}
	if end < start {
		return "", gapAll
	}
	// Enter on an empty line, or Ctrl-C, leaves more prompts.
	prompt := strings.TrimRight(firstPrompt().FindString(s.lines[end].text+" "), " ") + " "
	// In bash, a last line with no newline comes in front of the prompt.
	var unfinished string
	if echo := s.echoByText(all, i); echo >= 0 && s.shell == bash {
		own := promptBefore(s.lines[echo], all[i].text)
		if before, ends := strings.CutSuffix(prompt, own); ends {
			unfinished, prompt = before, own
		}
	}
	for end > start && unfinished == "" && strings.HasPrefix(s.lines[end-1].text+" ", prompt) {
		end--
	}
	followsEmptyLine := end-2 >= start && strings.TrimSpace(s.lines[end-2].text) == "" // as tall prompts often do
	if end > start && (followsEmptyLine || !s.hasShortPrompts(prompt)) {
		gap = gapEnd
	}
	return s.textBetween(start, end) + unfinished, gap
}

// hasShortPrompts reports whether prompts that begin like that one are seen to have no lines above them.
func (s scrollback) hasShortPrompts(prompt string) bool {
	roomAbove := false // for the upper line of a prompt
	for _, l := range s.lines {
		isPrompt := strings.HasPrefix(l.text+" ", head(prompt, 4))
		if isPrompt && !roomAbove {
			return true
		}
		roomAbove = !isPrompt && (roomAbove || strings.TrimSpace(l.text) != "")
	}
	return false
}

// textBetween returns whole lines, without the empty ones at the end, which a prompt may have begun with.
func (s scrollback) textBetween(start, end int) string {
	var text strings.Builder
	for _, l := range s.lines[start:end] {
		text.WriteString(strings.TrimRight(l.text, " ") + "\n")
	}
	output := strings.TrimRight(text.String(), "\n")
	for end > start && strings.TrimSpace(s.lines[end-1].text) == "" {
		end--
	}
	if output == "" {
		return ""
	}
	// zsh and fish mark a last line that has no newline, and end it themselves.
	last := s.lines[end-1]
	if s.shell == zsh && last.marked >= 0 && last.marked == len(strings.TrimRight(last.text, " "))-1 {
		return output[:len(output)-1]
	}
	if unfinished, marked := strings.CutSuffix(output, "⏎"); marked && s.shell == fish {
		return unfinished
	}
	return output + "\n"
}

// beforePrompt returns output with no final newline that shares a line with the next prompt.
func (s scrollback) beforePrompt(l tintedLine) string {
	before := l.text[:l.from]
	switch {
	case s.shell == bash:
		return before
	case s.shell == zsh && l.marked >= 0 && l.marked < l.from:
		return before[:l.marked]
	}
	if unfinished, _, marked := strings.Cut(before, "⏎"); marked {
		return unfinished
	}
	return ""
}
