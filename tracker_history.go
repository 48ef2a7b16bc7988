package main

// This file gathers what capture-commands gives: it finds the shell that records
// in a pane, waits for its command, and reads as much of the scrollback as it takes.

import (
	"context"
	"strings"
	"time"
)

// A history is a pane's last commands.
type history struct {
	commands   []recordedCommand // oldest first
	running    bool              // the last has yet to end
	isRecorded bool
	shell      shell
	screen     string // given where there are no commands
}

// recordingShell finds the innermost shell in p that records its commands. If there is none, s is still the innermost shell's family.
func (tr *tracker) recordingShell(p pane, t tty) (dir shellDir, s shell, found bool) {
	mode, _ := t.mode()
	var line []int
	for pid := findKeyTaker(p.pid, mode).pid; pid > 1 && pid != p.pid; {
		line = append(line, pid)
		info, _ := processInfo(pid)
		pid = info.parent
	}
	for _, pid := range append(line, p.pid) {
		family := shellNamed(programName(processArgs(pid)))
		if !family.takesHelper() {
			continue
		}
		if dir = tr.shellRoot().of(pid); dir.isRecording() {
			return dir, family, true
		}
		if s == "" {
			s = family
		}
	}
	return shellDir{}, s, false
}

// history returns the last commands in p, once the last has ended or limit has passed.
func (tr *tracker) history(ctx context.Context, p pane, last int, limit time.Duration, progress func(string)) (h history, err error) {
	t, err := openTTY(p.tty)
	if err != nil || p.Dead {
		return h, tr.readScreenInto(&h, p)
	}
	defer t.close()
	// A command that has just been entered may not have started.
	tr.awaitEarlierKeys(ctx, p)
	if at, _ := tr.observeTerminal(p, t); at.takesLine() {
		poll(ctx, settleTime, func() (bool, error) { return !t.hasInput(), nil })
	}

	var dir shellDir
	var all []recordedCommand
	dir, h.shell, h.isRecorded = tr.recordingShell(p, t)
	awaited := -1 // the number of the command that was running at first
	clock := tr.tmux.watch(p)
	defer clock.close()
	var reported time.Time
	_, err = clock.poll(ctx, limit, func() (bool, error) {
		if h.isRecorded && dir.isRecording() && !t.hungUp() {
			all = dir.commands()
			if awaited < 0 && len(all) > 0 {
				awaited = all[len(all)-1].number
			}
			h.running = len(all) > 0 && all[len(all)-1].code == nil && all[len(all)-1].number == awaited
		} else {
			_, ready, err := tr.isAtPrompt(p, t)
			if isGone(err) {
				return false, notFound("pane " + p.ID + " has closed")
			}
			all, h.running = nil, !ready && !t.hungUp()
		}
		if h.running && limit > 0 && time.Since(reported) > time.Second {
			reported = time.Now()
			if v, err := tr.tmux.look(p, 0); err == nil && len(v.screen()) > 0 {
				progress(v.screen()[len(v.screen())-1].text)
			}
		}
		return !h.running, nil
	})
	if err != nil {
		return h, err
	}
	if len(all) == 0 {
		return h, tr.readScreenInto(&h, p)
	}
	// A command that was typed ahead may have followed the one that was waited for.
	end := len(all)
	for end > 1 && all[end-1].number > awaited {
		end--
	}
	h.commands, err = tr.placeCommands(ctx, p, dir, h.shell, all, max(0, end-last), end)
	return h, err
}

func (tr *tracker) readScreenInto(h *history, p pane) error {
	v, err := tr.tmux.look(p, 0)
	if err == nil {
		h.screen = joinLines(v.screen())
	}
	return err
}

// promptDelay is how long the prompt after a command may take to be drawn. After that the output's end is found without it.
const promptDelay = 2 * time.Second

// placeCommands finds the output of all[from:to].
func (tr *tracker) placeCommands(ctx context.Context, p pane, dir shellDir, s shell, all []recordedCommand, from, to int) (placed []recordedCommand, err error) {
	const firstDepth, deeper = 200, 10 // rows, and how many times more each time
	depth := firstDepth
	_, err = poll(ctx, promptDelay, func() (bool, error) {
		for {
			v, text, err := tr.tmux.captureColours(p, depth)
			if err != nil {
				return false, err
			}
			back := scrollback{lines: readTints(text, dir.tag()), shell: s, width: v.width, whole: depth >= v.history}
			if v.fullScreen { // the program hides the lines that were on the screen
				back.lines = back.lines[:max(0, len(back.lines)-v.height)]
			}
			for len(back.lines) > 0 && strings.TrimSpace(back.lines[len(back.lines)-1].text) == "" && back.lines[len(back.lines)-1].number < 0 {
				back.lines = back.lines[:len(back.lines)-1]
			}
			var needsMore, needsPrompt bool
			placed = nil
			for i := from; i < to; i++ {
				k, more, prompt := back.place(all, i)
				placed, needsMore, needsPrompt = append(placed, k), needsMore || more, needsPrompt || prompt
			}
			if needsMore {
				depth *= deeper
				continue
			}
			if running := &placed[len(placed)-1]; v.fullScreen && running.code == nil && running.text != "" {
				return true, tr.showFullScreen(running, p)
			}
			return !needsPrompt || v.caretX > 0 && tr.hasSettled(p), nil
		}
	})
	return placed, err
}

// hasSettled reports whether a pane's shell is reading its next line, and so has drawn what prompt it will.
func (tr *tracker) hasSettled(p pane) bool {
	t, err := openTTY(p.tty)
	if err != nil {
		return true
	}
	defer t.close()
	at, ready, _ := tr.isAtPrompt(p, t)
	return ready && endsInPrompt(at.left) && !tr.tmux.keepsUnderlineColours()
}

func (tr *tracker) showFullScreen(k *recordedCommand, p pane) error {
	var h history
	err := tr.readScreenInto(&h, p)
	k.output, k.gap = h.screen, "it is a full-screen program, so this is its screen"
	return err
}
