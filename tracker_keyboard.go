package main

// One call at a time types into a pane. Within this process the calls go in order
// of arrival, and a lock on the pane's terminal keeps out other processes. What
// keeps us from typing over a person is in tmux_shell.go.

import (
	"context"
	"strings"
	"time"
)

// A keyboard is the right to type into one pane.
type keyboard struct {
	tracker  *tracker
	pane     pane
	place    *ticket
	terminal tty // open and locked while the right is held, or else -1
}

// joinKeyboard takes a place in the queue for p's keyboard.
func (tr *tracker) joinKeyboard(p pane) *keyboard {
	return &keyboard{tracker: tr, pane: p, place: tr.queues.join("keys" + p.ID), terminal: -1}
}

// takeKeyboard waits for the right to type into p. arrival is the call's place among all that type.
func (tr *tracker) takeKeyboard(ctx context.Context, p pane, arrival *ticket) (*keyboard, error) {
	var k *keyboard
	if err := arrival.pass(ctx, func() { k = tr.joinKeyboard(p) }); err != nil {
		return nil, err
	}
	if err := k.wait(ctx); err != nil {
		k.release()
		return nil, err
	}
	return k, nil
}

// wait returns once the right is ours.
func (k *keyboard) wait(ctx context.Context) error {
	if err := k.place.wait(ctx); err != nil || k.terminal >= 0 {
		return err
	}
	terminal, err := openTTY(k.pane.tty)
	if err != nil {
		return nil // tmux can still type there, or says why not
	}
	k.terminal = terminal
	_, err = poll(ctx, forever, func() (bool, error) { return terminal.tryLock(), nil })
	return err
}

func (k *keyboard) isHeld() bool { return k != nil && k.place.isFirst() }

// release gives up the right, or the place. It may be called again, and on nil.
func (k *keyboard) release() {
	if k == nil {
		return
	}
	if k.terminal >= 0 {
		k.terminal.close()
		k.terminal = -1
	}
	k.place.leave()
}

// prepareFor comes before keys are sent for a caller.
func (k *keyboard) prepareFor(ctx context.Context, keys string) {
	if j := k.tracker.recall(k.pane).pending; j != nil && strings.ContainsAny(keys, "\x03\x1a") {
		j.awaitUnderWay(ctx)
	}
}

// noteTyped comes after a caller's keys. entered is the text that they entered, if any.
func (k *keyboard) noteTyped(entered string) {
	k.tracker.remember(k.pane, func(m *paneMemory) {
		m.typed = time.Now()
		if entered != "" {
			m.entered = head(entered, rememberedText)
		}
	})
	k.tracker.shellRoot().of(k.pane.pid).noteKeys()
}

// awaitEarlierKeys gives the shell time to act on what send-keys has just typed, from any process.
func (tr *tracker) awaitEarlierKeys(ctx context.Context, p pane) {
	ours := time.Since(tr.recall(p).typed)
	theirs := time.Since(tr.shellRoot().of(p.pid).lastKeys())
	if left := settleTime - min(ours, theirs); left > 0 {
		sleep(ctx, min(left, settleTime))
	}
}

// rememberedText is how much of an entered text is kept, to know its echo by.
const rememberedText = 4096

// lastEntered returns the start of the last text that this process entered in p.
func (tr *tracker) lastEntered(p pane) string { return tr.recall(p).entered }
