package main

// A shell that has run shell-init records its commands, and this file reads that
// record and finds each command's output in the scrollback.
//
// The record is two files in the shell's directory, log0 and log1, which take a
// hundred commands in turn. An entry is \036, fields with NUL between, and \037:
//
//	P  number  line                            bash's latest line of history, at a prompt
//	S  number  time  directory  hiding  text   a start; in bash, text is the latest line of history
//	E  number  time  status                    an end; in fish, time is + and the milliseconds taken
//
// No output is recorded. Each prompt is drawn with an underline colour that holds
// the shell's tag and the next command's number. That shows nothing, and tmux
// keeps it, so a command's output is the scrollback between two numbers.

import (
	"hash/crc32"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// initLine returns the line for the rc file of s.
func (s shell) initLine() string {
	switch s {
	case fish:
		return "tmux-mcp shell-init fish | source"
	case zsh:
		return `eval "$(tmux-mcp shell-init zsh)"`
	}
	return `eval "$(tmux-mcp shell-init bash)"`
}

// shellInit returns the code for a shell's rc file. That is none outside tmux, or
// where the shell could not record, since nothing may disturb its start.
func shellInit(name string) (string, error) {
	s := shell(name)
	if !s.takesHelper() {
		return "", usagef("shell-init takes bash, zsh or fish, not %s", quoted(name))
	}
	socket, _, inTmux := strings.Cut(os.Getenv("TMUX"), ",")
	if !inTmux {
		return "", nil
	}
	root := shellRootBeside(socket)
	root.sweep()
	pid := callingShell()
	if !interactive(processArgs(pid)) {
		return "", nil
	}
	d := root.of(pid)
	if d.image == "" || d.make() != nil || d.startRecord() != nil {
		return "", nil
	}
	// The test keeps the code from any other shell, as when its output has been saved in a file.
	if s == fish {
		return "switch $fish_pid\ncase " + strconv.Itoa(pid) + "\n" + s.loader(d, true) + "end\n", nil
	}
	return "case $$:$- in " + strconv.Itoa(pid) + ":*i*)\n" + s.loader(d, true) + "esac\n", nil
}

// callingShell returns the shell that ran us, which leads the process group of its own substitutions.
func callingShell() int {
	parent := os.Getppid()
	group, err := syscall.Getpgid(parent)
	if err != nil || !slices.Equal(processArgs(group), processArgs(parent)) {
		return parent
	}
	return group
}

// tag tells this shell's prompts from those of others in the same pane.
func (d shellDir) tag() int { return int(crc32.ChecksumIEEE([]byte(d.path+d.image)) % 256) }

func (d shellDir) isRecording() bool {
	return d.image != "" && d.read("recording") == d.image && d.helper() == helperLoaded
}

// logRoom is how many bytes of the disk are set aside for each log, which is plenty for a hundred commands.
const logRoom = 32 << 10

// startRecord makes an empty record, unless this shell has one already.
func (d shellDir) startRecord() error {
	if d.read("recording") == d.image {
		return nil
	}
	for _, name := range []string{"log0", "log1"} {
		if err := d.write(name, ""); err != nil {
			return err
		}
		reserveRoom(d.file(name), logRoom)
	}
	return d.write("recording", d.image)
}

// A visibility says whether a command's text is known, and may be given.
type visibility int

const (
	textShown visibility = iota
	textHidden
	// textRepeatedOrHidden is a command that left bash's history as it was. Its text is the
	// history's last line, which is its own only if the screen shows that.
	textRepeatedOrHidden
)

// A recordedCommand is what the record says of one command, and what was found of its output.
type recordedCommand struct {
	number     int
	text       string
	visibility visibility
	directory  string
	started    time.Time // zero in fish
	duration   time.Duration
	code       *int // nil while it runs

	output, gap string
}

// commands returns the recorded commands, oldest first.
func (d shellDir) commands() []recordedCommand {
	all := append(parseRecord(d.read("log0")), parseRecord(d.read("log1"))...)
	slices.SortStableFunc(all, func(a, b recordedCommand) int { return a.number - b.number })
	if n := len(all); n > 0 && all[n-1].code == nil {
		running := &all[n-1]
		if info, err := os.Stat(d.file("log" + strconv.Itoa(running.number/100%2))); err == nil && running.started.IsZero() {
			running.started = info.ModTime()
		}
		running.duration = time.Since(running.started)
	}
	return all
}

// parseRecord reads one log. It passes over an entry that is not whole, as after a full disk.
func parseRecord(log string) (commands []recordedCommand) {
	var latestLine *string // of bash's history
	for entry := range strings.SplitSeq(log, "\x1e") {
		entry, whole := strings.CutSuffix(entry, "\x1f")
		fields := strings.Split(entry, "\x00")
		if !whole || len(fields) < 3 {
			continue
		}
		number, _ := strconv.Atoi(fields[1])
		var last *recordedCommand
		if n := len(commands); n > 0 && commands[n-1].number == number {
			last = &commands[n-1]
		}
		switch {
		case fields[0] == "P":
			latestLine = &fields[2]
		case fields[0] == "S" && len(fields) == 6:
			k := recordedCommand{number: number, started: parseTime(fields[2]), directory: fields[3], text: fields[5]}
			if fields[4] == "hidden" {
				k.visibility = textHidden
			}
			if latestLine != nil {
				k.readHistoryLine(*latestLine, fields[4] == "may-hide")
				latestLine = &fields[5]
			}
			if last == nil {
				commands = append(commands, k)
			} else { // bash starts each line of a pasted text in turn
				last.text += "\n" + k.text
				last.visibility = max(last.visibility, k.visibility)
			}
		case fields[0] == "E" && len(fields) == 5 && last != nil:
			last.code = exitCode(fields[3])
			if millis, isDuration := strings.CutPrefix(fields[2], "+"); isDuration {
				last.duration, _ = time.ParseDuration(millis + "ms")
			} else {
				last.duration = parseTime(fields[2]).Sub(last.started)
			}
		}
	}
	return commands
}

// parseTime reads seconds since 1970, with the decimal point of any locale.
func parseTime(text string) time.Time {
	seconds, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	if err != nil {
		return time.Time{}
	}
	return time.UnixMicro(int64(seconds * 1e6))
}

var historyNumber = lazyRegexp(`^ *\d+[ *] `)

// readHistoryLine turns a line of bash's history into a command's text. before is the latest line at its prompt.
func (k *recordedCommand) readHistoryLine(before string, mayHide bool) {
	if k.text == before && mayHide {
		k.visibility = textRepeatedOrHidden
	}
	k.text = strings.TrimSuffix(historyNumber().ReplaceAllString(k.text, ""), "\n")
	if k.text == "" {
		k.visibility = textHidden
	}
}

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
	return k, false, needsPrompt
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
				return end + 1, strings.TrimRight(l.text[l.to:], " ") == strings.TrimRight(firstLine, " ")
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
			if at++; at == len(s.lines) || common == 0 && begun {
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
		prompt, _, shows := strings.Cut(l.text, " "+head(first, 10))
		if !shows || !endsInPrompt(prompt+" ") {
			continue
		}
		rest, isWhole := strings.CutPrefix(l.text[len(prompt)+1:], first)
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
	return max(at, s.endOfEcho(at, 0, all[i].text)) + 1, true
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
	prompt := firstPrompt().FindString(s.lines[end].text + " ")
	for end > start && prompt != "" && strings.HasPrefix(s.lines[end-1].text+" ", prompt) {
		end--
	}
	followsEmptyLine := end-2 >= start && strings.TrimSpace(s.lines[end-2].text) == "" // as tall prompts often do
	if end > start && (followsEmptyLine || !s.hasShortPrompts(prompt)) {
		gap = gapEnd
	}
	return s.textBetween(start, end), gap
}

// hasShortPrompts reports whether prompts that begin like that one are seen to have no lines above them.
func (s scrollback) hasShortPrompts(prompt string) bool {
	roomAbove := false // for the upper line of a prompt
	for _, l := range s.lines {
		isPrompt := prompt != "" && strings.HasPrefix(l.text+" ", head(prompt, 4))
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
