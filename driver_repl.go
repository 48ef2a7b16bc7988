package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// A repl drives any program that shows a prompt when it is ready for input.
type repl struct {
	device
	term  terminal
	spec  agentSpec
	ready *regexp.Regexp
	began time.Time
	turn  *replTurn

	// What its prompts are like, learned from the first, keeps output that happens
	// to match from passing for one.
	known      bool
	ownLine    bool // a newline follows the prompt
	listens    bool // at the prompt, the terminal shows that it is being read
	fullScreen bool
	mode       ttyMode

	prompt string // the latest
	last   sight
	looked time.Time
	shown  string // the screen, and since when
	since  time.Time
}

func replProgram() program {
	return program{kind: kindOther, newDriver: func(term terminal) driver {
		return &repl{term: term, device: term.device(), began: time.Now()}
	}}
}

// A replTurn is a task that another goroutine is entering.
type replTurn struct {
	stop     context.CancelFunc
	done     chan struct{}
	question atomic.Value // a string: what the program waits for an answer to
}

func (p *repl) launch(plan launchPlan) (_ launchChanges, err error) {
	p.spec = plan.spec
	p.ready, err = compile("ready", p.spec.Ready)
	if p.ready == nil && err == nil {
		err = errors.New("it has no ready pattern")
	}
	return launchChanges{}, err
}

func (p *repl) hear(hookMessage) {}

func (p *repl) ask(text string) {
	if p.turn == nil {
		return
	}
	was, _ := p.turn.question.Swap(text).(string)
	if was != text && was != "" {
		p.term.report(questionClosed{was})
	}
	if was != text && text != "" {
		p.term.report(questionAsked{key: text, text: text})
	}
}

func (p *repl) answer(_ context.Context, q questionAsked, answer string) error {
	if p.turn == nil || p.turn.question.Load() != q.key {
		return errAnsweredInPane
	}
	mode, _ := p.tty.mode()
	return p.term.paste(keysForLine(typable(answer), mode))
}

// listening reports whether the program may be reading the terminal.
func (p *repl) listening() bool {
	mode, _ := p.tty.mode()
	reader, _ := p.tty.hasReader()
	return reader || !mode.cooked
}

// isPrompt reports whether text ends at a prompt, and returns what comes before that.
func (p *repl) isPrompt(text string) (before string, ok bool) {
	text, ownLine := strings.CutSuffix(text, "\n")
	if p.known && (ownLine != p.ownLine || p.listens && !p.listening()) {
		return "", false
	}
	start := strings.LastIndexByte(text, '\n') + 1
	l := strings.TrimRight(text[start:], " ")
	if at := start + len(l) - len(p.prompt); p.prompt != "" && strings.HasSuffix(l, p.prompt) && (at == start || p.listens || p.matches(l)) {
		return text[:at], true // output may have left its line unfinished
	}
	if known, now := p.ready.FindStringIndex(p.prompt+" "), p.ready.FindStringIndex(l+" "); p.prompt != "" && known != nil && known[0] == 0 && now != nil && now[0] < len(l) {
		return text[:start+now[0]], true // the pattern covers a whole prompt, so what precedes it is output
	}
	return text[:start], p.matches(l) || p.matches(text[start:])
}

// matches allows for the space after a prompt, which a screen does not keep.
func (p *repl) matches(l string) bool {
	l = l[max(0, len(l)-4096):]
	return l != "" && (p.ready.MatchString(l) || p.ready.MatchString(l+" "))
}

// upToCaret returns the line that the caret is on, or the one above if that is blank.
func upToCaret(v *view) string {
	at := v.caretLine()
	if left, _ := v.aroundCaret(); left != "" || at == 0 {
		return left
	}
	return v.lines[at-1].text + "\n"
}

// displaced reports whether the program is at a prompt that later output, as from
// a background job, has pushed up the screen.
func (p *repl) displaced(screen, text string, quiet time.Duration) bool {
	mode, _ := p.tty.mode()
	return quiet > time.Second && p.listens && !p.ownLine && mode == p.mode && p.listening() &&
		strings.HasSuffix(text, "\n") && strings.Contains(screen, p.prompt)
}

func (p *repl) look() sight {
	if p.turn != nil && !isClosed(p.turn.done) {
		if question, _ := p.turn.question.Load().(string); question != "" {
			return sight{inDialog, question}
		}
		return sight{activity: working}
	}
	p.turn = nil
	if p.last.activity != resting || p.lastWrite().After(p.looked) {
		p.obstacle()
	}
	return p.last
}

func (p *repl) obstacle() string {
	p.looked = time.Now()
	p.last = p.lookAtScreen()
	return p.last.detail
}

func (p *repl) lookAtScreen() sight {
	listened := p.listening() // first, so that the screen is no older than this
	v, err := p.tmux.look(p.pane, 0)
	if err != nil {
		return sight{activity: working}
	}
	if screen := joinLines(v.screen()); screen != p.shown || p.since.IsZero() {
		p.shown, p.since = screen, time.Now()
	}
	text, quiet := upToCaret(v), time.Since(p.since)
	_, ready := p.isPrompt(text)
	l := strings.TrimRight(text, " \n")
	isStuck := quiet > 2*time.Second && (listened == p.listening() && p.asks(text) || p.known && v.fullScreen && !p.fullScreen ||
		p.shown != "" && listened && (!p.known || strings.HasPrefix(l, p.prompt)))
	// A line of a banner may match too, so what is less like a prompt must stand for longer.
	settled := quiet > time.Second || listened && (quiet > inputDelay || quiet > 10*time.Millisecond && !strings.HasSuffix(text, "\n"))
	switch {
	case !p.known && ready && settled:
		p.known, p.ownLine, p.listens, p.fullScreen, p.prompt = true, strings.HasSuffix(text, "\n"), listened, v.fullScreen, l
		p.mode, _ = p.tty.mode()
		if p.spec.Instructions != "" {
			p.instruct()
			return p.lookAtScreen()
		}
	case p.known && (ready && strings.HasSuffix(l, p.prompt) || p.displaced(p.shown, text, quiet)):
	case p.known && ready && !strings.HasPrefix(l, p.prompt): // a new prompt, not someone typing at the old
		p.prompt = l
	case isStuck || !p.known && time.Since(p.began) > startPatience:
		return sight{stuck, fmt.Sprintf("it is not at an empty prompt that matches %s: %s", quoted(p.spec.Ready), p.term.screen(500))}
	case !p.known:
		return sight{activity: booting}
	default:
		return sight{activity: working}
	}
	return sight{activity: resting}
}

// instruct enters the standing prompt, since such a program has no other place for it.
func (p *repl) instruct() {
	ctx, cancel := context.WithTimeout(context.Background(), startPatience)
	defer cancel()
	p.enter(ctx, p.spec.Instructions)
	p.ask("")
}

// asks reports whether the program, silent after text, waits for an answer.
func (p *repl) asks(text string) bool {
	l := text[max(strings.LastIndexByte(text, '\n')+1, len(text)-1000):]
	mode, _ := p.tty.mode()
	if reader, _ := p.tty.hasReader(); reader && mode.cooked && p.known && !p.mode.cooked {
		return true // something that it ran is reading
	}
	return (question().MatchString(l) || endsInPrompt(l)) && p.tty.awaitsInput(l)
}

// asComment quotes what the sender did not write, so that a shell or an interpreter does not run it.
func asComment(label, text string) string {
	quoted := strconv.Quote(text)
	return " # " + label + ": '" + strings.NewReplacer(`\\`, `\\`, `\"`, `"`, `'`, `\x27`).Replace(quoted[1:len(quoted)-1]) + "'"
}

func (p *repl) send(ctx context.Context, prompt agentPrompt) error {
	k, after := prompt.task, prompt.after
	text := strings.TrimSuffix(typable(k.Prompt), "\n")
	if k.From == fromUs {
		text = asComment("notice", k.Prompt)[1:]
	}
	if after != nil && (strings.Contains(text, "\n") || strings.HasSuffix(text, `\`)) {
		text += "\n" // the last line may end a here-document
	}
	for _, before := range after {
		text += asComment("response to "+before.ID, before.Response)
	}
	ctx, stop := context.WithCancel(ctx)
	turn := &replTurn{stop: stop, done: make(chan struct{})}
	p.turn, p.last = turn, sight{activity: working}
	p.term.report(promptAccepted{text: prompt.text})
	go func() {
		defer p.term.wake()
		defer close(turn.done)
		defer stop()
		response, err := p.enter(ctx, text)
		if err == nil {
			p.last, p.looked = sight{activity: resting}, time.Now()
			p.term.report(turnEnded{response: response})
		} else if sleep(ctx, 200*time.Millisecond) == nil {
			p.last, p.looked = sight{activity: resting}, time.Now()
			p.term.report(turnFailed{problem: err.Error()})
		}
	}()
	return nil
}

// interrupt presses Ctrl-C. A shell goes on to its next job if the last one ended
// of itself just then, so that gets another.
func (p *repl) interrupt(ctx context.Context) {
	if p.turn == nil {
		return
	}
	p.turn.stop()
	<-p.turn.done
	for range 5 {
		was := p.foreground()
		p.term.paste("\x03")
		sleep(ctx, 50*time.Millisecond) // or the old prompt could pass for the next
		stopped, _ := poll(ctx, inputDelay, func() (bool, error) { return p.listening(), nil })
		if stopped || p.foreground() == was {
			return
		}
	}
}

// enter types text a line at a time, since a prompt may follow each, and returns what the program printed.
func (p *repl) enter(ctx context.Context, text string) (string, error) {
	lines := strings.Split(typable(text), "\n")
	tap, _, err := p.tmux.openTap(p.pane, randomID(8))
	if err != nil {
		return "", err
	}
	defer tap.close()
	defer context.AfterFunc(ctx, tap.interrupt)()
	var response strings.Builder
	for i, given := 0, len(lines); i < len(lines); i++ {
		printed, inBlock, err := p.enterLine(ctx, tap, lines[i], i >= given-1, i < given)
		if response.WriteString(printed); err != nil {
			return response.String(), err
		}
		if inBlock {
			lines = append(lines, "") // which ends it
		}
	}
	return strings.TrimRight(response.String(), "\n"), nil
}

// enterLine waits for the prompt after a line, or, before the last, for any request
// for more. If it may be, the last can leave the program in a block, as Python's for does.
func (p *repl) enterLine(ctx context.Context, tap *tap, l string, last, mayBlock bool) (printed string, inBlock bool, err error) {
	v, err := p.tmux.look(p.pane, 2*contextRows(p.pane.Width))
	if err != nil {
		return "", false, err
	}
	out := transcript{width: v.width, height: v.height}
	left, _ := v.aroundCaret()
	screen, onScreen := tap.source.(*screenSource)
	if onScreen {
		screen.started, screen.at = true, v.end() // there will be no marks
	} else {
		out.write([]byte(left)) // a line editor may redraw it
	}
	mode, _ := p.tty.mode()
	if err := p.tmux.paste(p.pane, keysForLine(l, mode)); err != nil {
		return "", false, err
	}
	var text string
	for heard, step := time.Now(), 2*time.Millisecond; ctx.Err() == nil; step = min(2*step, 250*time.Millisecond) {
		listened := !p.listens || p.listening() // first, so that the text is no older than this
		data, err := tap.read(time.Now().Add(step))
		if out.write(data); err == nil {
			heard, step = time.Now(), time.Millisecond
			continue
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return p.withoutEcho(string(out.all()), left, l, mode), false, errors.New(gapPipeTaken)
		}
		was := text
		preview, _ := tap.unsettled()
		text = p.withoutEcho(string(out.all())+preview, left, l, mode)
		opened := !v.fullScreen && (out.alternate || tap.fullScreen()) // a pager, say
		if v.fullScreen || opened {
			if now, err := p.tmux.look(p.pane, 0); err == nil {
				text = joinLines(now.lines[now.topLine():now.caretLine()]) + "\n" + strings.TrimSuffix(upToCaret(now), "\n")
			}
		}
		if text != was && (onScreen || v.fullScreen) {
			heard = time.Now()
		}
		quiet := time.Since(heard)
		before, ready := p.isPrompt(text)
		if ready && !v.fullScreen {
			before = p.cutAtEditor(&out, text, before)
		}
		switch {
		case ready && listened && (!v.fullScreen || quiet > settleTime):
			return before, false, nil
		case p.displaced(text, text, quiet):
			return text[:strings.LastIndex(text, p.prompt)], false, nil
		case mode == p.mode && quiet < inputDelay && !onScreen && !v.fullScreen && !bytes.Contains(out.all(), []byte("\n")):
			// The echo is on its way, and would pass for the next line's output.
		case !last && p.wantsMore(text, quiet):
			return text[:strings.LastIndexByte(text, '\n')+1], false, nil
		case last && mayBlock && strings.TrimSpace(text) == "..." && p.wantsMore(text, quiet):
			return "", true, nil
		case quiet > 2*inputDelay && (opened || p.asks(text)):
			p.ask(strings.TrimSuffix("it waits for input: "+tail(strings.TrimSpace(text), 500), ": "))
		default:
			p.ask("")
		}
	}
	return text, false, ctx.Err()
}

// cutAtEditor returns what text has before its prompt, or else guess. bash starts its line
// editor just before the prompt, which tells a changed prompt from unfinished output.
func (p *repl) cutAtEditor(out *transcript, text, guess string) string {
	all := out.all()
	if out.editorAt == 0 || out.editorAt >= len(all) {
		return guess
	}
	output, ok := strings.CutSuffix(text, string(all[out.editorAt:]))
	prompt := string(all[max(out.editorAt, lineStart(all, len(all))):])
	if !ok || !p.matches(prompt) {
		return guess
	}
	p.prompt = strings.TrimRight(prompt, " ")
	return output
}

// wantsMore reports whether the program, silent after text, is ready for another line.
func (p *repl) wantsMore(text string, quiet time.Duration) bool {
	if !p.listening() {
		return quiet > inputDelay && p.asks(text)
	}
	if mode, _ := p.tty.mode(); mode != p.mode || text != "" && !strings.HasSuffix(text, "\n") {
		return quiet > 30*time.Millisecond // a prompt for more, or something that it ran is reading
	}
	return quiet > 3*time.Second // some programs listen even while they work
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

// withoutEcho returns what follows a prompt and the line that was typed at it.
func (p *repl) withoutEcho(text, prompt, typed string, mode ttyMode) string {
	echoes := mode.echo || !mode.cooked
	first, rest, whole := strings.Cut(text, "\n")
	typed = withoutSpaces(typed)
	if echoes && whole && (mode.cooked || strings.HasSuffix(withoutSpaces(first), typed[max(0, len(typed)-16):])) {
		return rest
	}
	if rest = strings.TrimPrefix(strings.TrimPrefix(text, strings.TrimRight(prompt, " ")), " "); !echoes || whole || withoutSpaces(rest) == withoutSpaces(prompt) {
		return rest
	}
	if mode == p.mode || strings.HasPrefix(typed, withoutSpaces(rest)) { // something that the program ran may have echoed nothing
		return "" // the echo is not over
	}
	return rest
}
