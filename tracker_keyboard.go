package main

import (
	"context"
	"strings"
	"time"
)

// A keyboard is the right to type into one pane.
type keyboard struct {
	tracker *tracker
	pane    pane
	place   *ticket
}

// takeKeyboard waits for the right to type into p. arrival is the call's place among all that type.
func (tr *tracker) takeKeyboard(ctx context.Context, p pane, arrival *ticket) (*keyboard, error) {
	k := &keyboard{tracker: tr, pane: p}
	if err := arrival.pass(ctx, func() { k.place = tr.queues.join("keys" + p.ID) }); err != nil {
		return nil, err
	}
	if err := k.place.wait(ctx); err != nil {
		k.release()
		return nil, err
	}
	return k, nil
}

func (k *keyboard) release() { k.place.leave() }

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
			m.entered = head(entered, 4096)
		}
	})
}

// lastEntered returns the start of the last text that this process entered in p.
func (tr *tracker) lastEntered(p pane) string { return tr.recall(p).entered }
