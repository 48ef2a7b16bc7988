package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"sync"
	"time"
)

// This file gets the person's attention to where it is needed: it tells them the
// news of an agent, sums all agents up for the status line, and picks the next to visit.

// The most of a detail that a message shows, and that the notify command is given.
const (
	messageLength = 120
	detailLength  = 30_000
)

// tell passes a team's news on to the person.
func (ts teams) tell(s *store, all []news) {
	panes, clients, err := ts.tmux.runnerPanes()
	if err != nil {
		log.Printf("cannot tell the person: %v", err)
		return
	}
	for _, n := range all {
		p := panes[n.run]
		if p.watched {
			log.Printf("not telling that %s is %s: someone is looking at it", n.agent, n.status)
			s.markAgentRead(context.Background(), n.agent)
			continue
		}
		isResult := n.status == taskCompleted || n.status == taskFailed
		if isResult && n.agent == s.self { // so this process is its runner, which will last
			go ts.awaitVisit(s, p.id)
		}
		setting, err := ts.tmux.notifySetting(p.id)
		if err != nil { // the pane has just closed
			setting, _ = ts.tmux.notifySetting("")
		}
		if setting == "off" {
			continue
		}
		for _, a := range clients {
			ts.tmux.alert(a, n.message())
		}
		if setting == "" {
			continue
		}
		if err := ts.tmux.runDetached(setting, n.agent, n.status, harmless(head(n.detail, detailLength))); err != nil {
			log.Printf("cannot run %s: %v", notifyOption, err)
		}
	}
}

// visitPause is how often a runner whose agent has an unread result asks where the
// person is. tmux keeps no record of a visit, so a shorter one may leave it unread.
const visitPause = time.Second

// awaitVisit marks the runner's agent as read once a client shows its pane. It ends
// then, or when the agent has been read in some other way.
func (ts teams) awaitVisit(runners *store, paneID string) {
	if !runners.awaitingVisit.TryLock() {
		return
	}
	defer runners.awaitingVisit.Unlock()
	s, err := ts.open(runners.name) // a store is for one goroutine
	if err != nil {
		return
	}
	for s.blank().unreadAgents()[s.self] {
		time.Sleep(visitPause)
		if ts.tmux.isWatched(paneID) {
			s.markAgentRead(context.Background(), s.self)
			return
		}
	}
}

// message puts the news in one line.
func (n news) message() string {
	what := "is " + n.status
	switch n.status {
	case taskCompleted:
		what = "has finished"
	case taskFailed:
		what = "has failed a task"
	case agentBusy:
		what = "has answered, and is still busy"
	}
	detail := clipTo(strings.Join(strings.Fields(harmless(head(n.detail, detailLength))), " "), messageLength)
	return strings.TrimSuffix("tmux-mcp: "+n.agent+" "+what+": "+detail, ": ")
}

// markAgentRead records that the person has seen what an agent has finished, unless the store is read-only.
func (s *store) markAgentRead(ctx context.Context, name string) error {
	return s.view(ctx, func(t *team) error {
		t.markAgentRead(name)
		return nil
	})
}

// markRead is markAgentRead for a front end that shows an agent.
func (ts teams) markRead(ctx context.Context, team, name string) error {
	s, err := ts.open(team)
	if err != nil {
		return err
	}
	return s.markAgentRead(ctx, name)
}

// An agentNeed is what an agent wants of the person, most pressing first.
type agentNeed int

const (
	needsAnswer agentNeed = iota
	needsRepair           // it has died, or has failed a task that nobody has seen
	needsReading
	needsTime // it is at work
	needsNothing
)

// needSigns stand for the needs in the status line, in the order that it shows them.
var needSigns = []struct {
	need agentNeed
	sign string
}{{needsAnswer, "▲"}, {needsRepair, "×"}, {needsReading, "✓"}, {needsTime, "●"}}

func needOf(g agent) agentNeed {
	switch {
	case g.Status == agentBlocked:
		return needsAnswer
	case g.Status == agentBusy || g.Status == agentStarting:
		return needsTime
	case g.Status == agentDead || g.Unread && g.LastStatus == taskFailed:
		return needsRepair
	case g.Unread:
		return needsReading
	}
	return needsNothing
}

// everyone lists the agents of every team but those that were killed, and those that
// people have started by hand, which have no record. The panes of the first kind are
// filled in if withPanes, or if one may have been read since.
func (ts teams) everyone(ctx context.Context, withPanes bool) (all []rosterEntry, err error) {
	var panes []pane
	var panesErr error
	var asking sync.WaitGroup
	asking.Go(func() { panes, panesErr = ts.tmux.allPanes() }) // tmux takes longer than the state
	defer asking.Wait()
	if all, err = ts.listAll(ctx); err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(all, func(g rosterEntry) bool { return g.Killed })
	asking.Wait()
	if panesErr != nil {
		return nil, panesErr
	}
	attended := slices.ContainsFunc(panes, func(p pane) bool { return p.Focused })
	if withPanes || attended && slices.ContainsFunc(all, func(g rosterEntry) bool { return g.Unread }) {
		if _, err := ts.locate(ctx, all); err != nil {
			return nil, err
		}
	}
	for _, found := range foundAgents(ts.tmux, panes) {
		all = append(all, rosterEntry{agent: agent{Kind: found.Kind, Status: found.Status, PaneID: found.paneID, Since: found.since}})
	}
	return all, nil
}

// statusLine counts the agents by what they need, as in ▲1 ✓2 ●3.
func (ts teams) statusLine(ctx context.Context) (string, error) {
	all, err := ts.everyone(ctx, false)
	counts := map[agentNeed]int{}
	for _, g := range all {
		counts[needOf(g.agent)]++
	}
	var parts []string
	for _, n := range needSigns {
		if counts[n.need] > 0 {
			parts = append(parts, fmt.Sprint(n.sign, counts[n.need]))
		}
	}
	if parts == nil && len(all) > 0 {
		return fmt.Sprint("○", len(all)), err
	}
	return strings.Join(parts, " "), err
}

// visitRank orders the agents that need a visit, lowest first. A visit can free one
// that is blocked, and then a result can be read. One that is dead, or waits for a
// limit to pass, would be the same after a visit, so must not hide the others.
func visitRank(g rosterEntry) (rank int, needed bool) {
	waitsAlone := g.record != nil && g.record.Hold.passes()
	switch {
	case g.PaneID == "":
		return 0, false
	case g.Status == agentBlocked && !waitsAlone:
		return 0, true
	case g.Unread && g.Status != agentBusy:
		return 1, true
	}
	return 2, g.Status == agentBlocked || g.Status == agentDead
}

// nextInNeed returns the pane of the agent that has needed someone longest, for the
// person to go to, and marks that agent as read.
func (ts teams) nextInNeed(ctx context.Context) (paneID string, err error) {
	all, err := ts.everyone(ctx, true)
	if err != nil {
		return "", err
	}
	all = slices.DeleteFunc(all, func(g rosterEntry) bool { _, needed := visitRank(g); return !needed })
	if len(all) == 0 {
		return "", errors.New("no agent needs you: none is blocked, or has finished something unread")
	}
	now := time.Now()
	next := slices.MinFunc(all, func(a, b rosterEntry) int {
		rankA, _ := visitRank(a)
		rankB, _ := visitRank(b)
		return cmp.Or(rankA-rankB, cmp.Or(a.Since, now).Compare(cmp.Or(b.Since, now))) // some programs do not say since when
	})
	if next.Unread {
		err = next.store.markAgentRead(ctx, next.Name)
	}
	return next.PaneID, err
}
