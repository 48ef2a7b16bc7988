package main

import (
	"cmp"
	"context"
	"reflect"
	"time"
)

// tmux announces no changes to a plain client, so everything is listed over and
// over. That costs tmux time for each pane, so more panes mean fewer listings.
const (
	listPause        = time.Second
	listPausePerPane = 30 * time.Millisecond
)

// A listing is all that the left side shows.
type listing struct {
	sessions []session
	agents   []agent
}

func (u *tui) keepListing() {
	var last listing // each half stands while it cannot be read
	keepReading(u.ctx, u, func() (listing, error) {
		sessions, err1 := fetch[record[[]session]](u.ctx, u, "list-sessions", listSessionsArgs{Detail: true})
		if err1 == nil {
			last.sessions = sessions.value
		}
		agents, err2 := fetch[agentReply](u.ctx, u, "list-agents", listAgentsArgs{})
		if err2 == nil {
			last.agents = agents.agents
		}
		return last, cmp.Or(err1, err2)
	}, func(bool) error {
		select {
		case <-time.After(max(listPause, time.Duration(len(panesOf(last.sessions)))*listPausePerPane)):
		case <-u.relist:
		case <-u.ctx.Done():
		}
		return u.ctx.Err()
	}, func(l listing, err error) {
		u.listing, u.trouble = l, err
		u.growTree()
		u.growRoster()
	})
}

// refresh lists everything again now.
func (u *tui) refresh() {
	u.listed = time.Now()
	signalOnce(u.relist)
}

// keepReading posts each outcome of read that differs from the last, until pause
// fails. Posting nothing else is what keeps an idle screen from being drawn.
func keepReading[T any](ctx context.Context, u *tui, read func() (T, error), pause func(changed bool) error, take func(T, error)) {
	var last []any
	for {
		value, err := read()
		changed := !reflect.DeepEqual(last, []any{value, err})
		if changed {
			last = []any{value, err}
			u.post(ctx, func() { take(value, err) })
		}
		if pause(changed) != nil {
			return
		}
	}
}

// fetch calls a tool that reads, and returns its whole reply. What the flags
// withhold reads as empty.
func fetch[R reply](ctx context.Context, u *tui, tool string, args any) (r R, err error) {
	if u.withheld(tool) != nil {
		return r, nil
	}
	answer, err := u.app.invoke(ctx, tool, args)
	r, _ = answer.(R)
	return r, err
}

// withheld says why the flags withhold a tool, if they do. The name may be empty.
func (u *tui) withheld(tool string) (err error) {
	if tool != "" {
		_, err = u.app.tool(tool)
	}
	return err
}
