package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// This is the driver of any program that reports nothing, but shows a prompt when
// it is ready for input: a shell, a REPL, a database client. It types a task, and
// reads what the program prints through a tap on the pane. The rules for what that
// means are in driver_repl_prompt.go.

const (
	// deathPatience is how long a lost tap waits for the program's death, which is the
	// better reason. After that the task fails with the tap's own error.
	deathPatience = 200 * time.Millisecond
	// signalDelay lets Ctrl-C take effect. If it has not, the old prompt could pass
	// for the next, and the agent is blocked until the program stops.
	signalDelay = 50 * time.Millisecond
	// longestRead is the longest that a silent program is read before it is judged again.
	longestRead = 250 * time.Millisecond
)

func replProgram() program {
	return program{kind: kindOther, newDriver: func(term terminal) driver {
		return &repl{term: term, device: term.device(), began: time.Now()}
	}}
}

// A repl drives a program by its prompt. While there is a turn, that has the rest of it to itself.
type repl struct {
	device
	term terminal
	turn *replTurn

	instructions string
	prompt       replPrompt
	greeting     *tap // on what it prints as it starts
	pasteMode    pasteMode
	began        time.Time

	seen       sight
	looked     time.Time
	shown      string // the screen
	shownSince time.Time
}

// A replTurn is a task that a goroutine is entering.
type replTurn struct {
	stop     context.CancelFunc
	done     chan struct{}
	question atomic.Value // a string: what the program waits for an answer to
}

func (t *replTurn) asks() string {
	text, _ := t.question.Load().(string)
	return text
}

func (p *repl) launch(plan launchPlan) (launchChanges, error) {
	ready, err := compile("ready", plan.spec.Ready)
	if err != nil {
		return launchChanges{}, err
	}
	if ready == nil {
		return launchChanges{}, errors.New("it has no ready pattern")
	}
	p.prompt.ready, p.instructions = ready, plan.spec.Instructions
	p.greeting, _, err = p.tmux.openTap(p.pane, randomID(8))
	return launchChanges{}, err
}

// readGreeting learns whether the program asks for pastes in brackets, which tmux does not tell.
func (p *repl) readGreeting() {
	if p.greeting == nil {
		return
	}
	for began := time.Now(); time.Since(began) < longestRead; {
		data, err := p.greeting.read(time.Now().Add(shortestPause))
		p.pasteMode.write(data)
		if err != nil {
			break
		}
	}
	p.greeting.close()
	p.greeting = nil
}

func (p *repl) hear(hookMessage) {}

func (p *repl) look() sight {
	switch {
	case p.turn == nil:
	case isClosed(p.turn.done):
		p.turn, p.looked = nil, time.Now()
	case p.turn.asks() != "":
		return sight{inDialog, p.turn.asks()}
	default:
		return sight{activity: working}
	}
	if p.seen.activity != resting || p.lastWrite().After(p.looked) {
		p.lookAtScreen()
	}
	return p.seen
}

func (p *repl) obstacle() string {
	p.lookAtScreen()
	return p.seen.detail
}

func (p *repl) ttyState() ttyState {
	mode, _ := p.tty.mode()
	reader, _ := p.tty.hasReader()
	return ttyState{mode, reader, p.foreground()}
}

// snapshot completes what has been read of the program with the state of its terminal.
func (p *repl) snapshot(text string, quiet time.Duration, before ttyState) replSnapshot {
	return replSnapshot{text: text, quiet: quiet, listened: before.listening(), tty: p.ttyState(), awaitsInput: p.tty.awaitsInput(lastLineOf(text))}
}

// lookAtScreen judges the program between tasks.
func (p *repl) lookAtScreen() {
	p.looked = time.Now()
	before := p.ttyState()
	v, err := p.tmux.look(p.pane, 0)
	if err != nil {
		p.seen = sight{activity: working}
		return
	}
	if screen := joinLines(v.screen()); screen != p.shown || p.shownSince.IsZero() {
		p.shown, p.shownSince = screen, time.Now()
	}
	s := p.snapshot(upToCaret(v), time.Since(p.shownSince), before)
	s.screen, s.fullScreen = p.shown, v.fullScreen

	first := !p.prompt.known
	now, reason := p.prompt.judgeScreen(s, time.Since(p.began))
	if now != p.seen.activity {
		log.Printf("its program is %s: %s", now, reason)
	}
	p.seen = sight{activity: now}
	if now != booting {
		p.readGreeting()
	}
	if now == stuck {
		p.seen.detail = fmt.Sprintf("it is not at an empty prompt that matches %s: %s", quoted(p.prompt.ready.String()), p.term.screen(500))
	}
	if now == resting {
		p.prompt.learn(s)
	}
	if now == resting && first && p.instructions != "" { // such a program has no other place for a standing prompt
		ctx, cancel := context.WithTimeout(context.Background(), startPatience)
		defer cancel()
		p.enter(ctx, typable(p.instructions), func(string) {})
		p.lookAtScreen()
	}
}

// upToCaret returns the line that the caret is on, or the one above if that is blank.
func upToCaret(v *view) string {
	at := v.caretLine()
	if left, _ := v.aroundCaret(); left != "" || at == 0 {
		return left
	}
	return v.lines[at-1].text + "\n"
}

// asComment quotes what the sender did not write, so that a shell or an interpreter does not run it.
func asComment(label, text string) string {
	quoted := strconv.Quote(text)
	return " # " + label + ": '" + strings.NewReplacer(`\\`, `\\`, `\"`, `"`, `'`, `\x27`).Replace(quoted[1:len(quoted)-1]) + "'"
}

// asCode returns a prompt for a program that runs whatever it is given.
func (p agentPrompt) asCode() string {
	text := strings.TrimSuffix(typable(p.task.Prompt), "\n")
	if p.task.From == fromUs {
		text = asComment("notice", p.task.Prompt)[1:]
	}
	if p.after != nil && (strings.Contains(text, "\n") || strings.HasSuffix(text, `\`)) {
		text += "\n" // the last line may end a here-document
	}
	for _, before := range p.after {
		text += asComment("response to "+before.ID, before.Response)
		if before.Note != "" {
			text += asComment("note", before.Note)
		}
	}
	return text
}

func (p *repl) send(ctx context.Context, prompt agentPrompt) error {
	ctx, stop := context.WithCancel(ctx)
	turn := &replTurn{stop: stop, done: make(chan struct{})}
	p.turn, p.seen = turn, sight{activity: working}
	ask := func(text string) {
		was := turn.asks()
		turn.question.Store(text)
		if was != text && was != "" {
			p.term.report(questionClosed{was})
		}
		if was != text && text != "" {
			p.term.report(questionAsked{key: text, text: text})
		}
	}
	p.term.report(promptAccepted{text: prompt.text})
	go func() {
		defer p.term.wake()
		defer close(turn.done)
		defer stop()
		response, err := p.enter(ctx, prompt.asCode(), ask)
		if err == nil {
			p.seen = sight{activity: resting}
			p.term.report(turnEnded{response: response})
		} else if sleep(ctx, deathPatience) == nil {
			p.seen = sight{activity: resting}
			p.term.report(turnFailed{problem: err.Error()})
		}
	}()
	return nil
}

func (p *repl) answer(_ context.Context, q questionAsked, answer string) error {
	if p.turn == nil || p.turn.asks() != q.key {
		return errAnsweredInPane
	}
	if strings.ContainsAny(strings.TrimRight(answer, "\r\n"), "\r\n") {
		return errors.New("the answer must be one line, since the rest would be run as commands")
	}
	return p.term.paste(keysForLine(strings.TrimRight(typable(answer), "\n"), p.ttyState().mode))
}

// interrupt presses Ctrl-C. A shell goes on to its next job if the last one ended
// of itself just then, so that gets another.
func (p *repl) interrupt(ctx context.Context) {
	if p.turn == nil {
		return
	}
	p.turn.stop()
	<-p.turn.done
	p.seen = sight{activity: working}
	for range 5 {
		was := p.foreground()
		p.term.paste("\x03")
		sleep(ctx, signalDelay)
		stopped, _ := poll(ctx, inputDelay, func() (bool, error) { return p.ttyState().listening(), nil })
		if stopped || p.foreground() == was {
			return
		}
	}
}

// enter types text, and returns what the program printed. ask is told what the
// program waits for an answer to, or with "" that it does not wait.
func (p *repl) enter(ctx context.Context, text string, ask func(string)) (string, error) {
	tap, _, err := p.tmux.openTap(p.pane, randomID(8))
	if err != nil {
		return "", err
	}
	defer tap.close()
	defer context.AfterFunc(ctx, tap.interrupt)()

	inputs := inputsFor(text, p.pasteMode.on && !p.prompt.mode.cooked)
	var response strings.Builder
	for i := 0; i < len(inputs); i++ {
		printed, next, err := p.enterOne(ctx, tap, inputs[i], ask)
		if err != nil {
			return "", err
		}
		response.WriteString(printed)
		if next == inBlock {
			inputs = append(inputs, replInput{last: true, endsBlock: true})
		}
	}
	return strings.TrimRight(response.String(), "\n"), nil
}

// enterOne types one input, and waits until the program is ready for what comes next.
func (p *repl) enterOne(ctx context.Context, tap *tap, in replInput, ask func(string)) (printed string, next replState, err error) {
	v, err := p.tmux.look(p.pane, 2*contextRows(p.pane.Width))
	if err != nil {
		return "", "", err
	}
	left, _ := v.aroundCaret()
	x := &exchange{replInput: in, prompt: left, mode: p.ttyState().mode, out: transcript{width: v.width, height: v.height}}
	screen, onScreen := tap.source.(*screenSource)
	if onScreen {
		screen.started, screen.at = true, v.end() // there will be no marks
	} else {
		x.out.write([]byte(left)) // a line editor may redraw it
	}
	x.rendered = onScreen || v.fullScreen
	if err := p.term.paste(in.keys(x.mode)); err != nil {
		return "", "", err
	}

	var text string
	heard := time.Now()
	for ctx.Err() == nil {
		before := p.ttyState()
		data, err := tap.read(time.Now().Add(min(max(time.Since(heard), shortestPause), longestRead)))
		x.write(data)
		p.pasteMode.write(data)
		if err == nil {
			heard = time.Now()
			continue
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return "", "", errors.New("the rest of its output was lost, because pipe-pane was started or stopped on its pane")
		}

		was := text
		preview, gap := tap.unsettled()
		text = x.printed(preview, p.prompt.mode)
		opened := !v.fullScreen && (x.out.alternate || tap.fullScreen()) // a pager, say
		if v.fullScreen || opened {
			text = p.screenUpToCaret()
		}
		if text != was && x.rendered {
			heard = time.Now()
		}
		s := p.snapshot(text, time.Since(heard), before)
		s.fullScreen, s.opened = v.fullScreen, opened
		state, output := p.prompt.judgeReply(x, s)
		switch state {
		case stillWorking:
			ask("")
		case wantsAnswer:
			ask(strings.TrimSuffix("it waits for input: "+tail(strings.TrimSpace(text), 500), ": "))
		default:
			log.Printf("after %s its program %s", quoted(in.text), state)
			ask("")
			if state == atPrompt && !v.fullScreen {
				output, p.prompt.text = p.prompt.cutAtEditor(x, text, output)
			}
			return x.withGaps(output, gap), state, nil
		}
	}
	return "", "", ctx.Err()
}

func (p *repl) screenUpToCaret() string {
	v, err := p.tmux.look(p.pane, 0)
	if err != nil {
		return ""
	}
	return joinLines(v.lines[v.topLine():v.caretLine()]) + "\n" + strings.TrimSuffix(upToCaret(v), "\n")
}
