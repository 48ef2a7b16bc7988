package main

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// A turnScript plays steps to turns: events, activities, time passing, and what the runner does.
type turnScript struct {
	turns
	now time.Time
}

// These steps stand for the runner.
type (
	deliver   string // a task's ID
	cancel    struct{}
	nudgeOnce struct{}
)

func (s *turnScript) play(steps ...any) {
	for _, step := range steps {
		switch step := step.(type) {
		case []any:
			s.play(step...)
		case deliver:
			s.sent(string(step), s.now)
		case cancel:
			s.current.cancelled = true
		case nudgeOnce:
			s.current.nudged = s.now
		case activity:
			s.see(sight{activity: step}, s.now)
		case time.Duration:
			s.now = s.now.Add(step)
			s.see(s.sight, s.now)
		default:
			s.hear(step, s.now)
		}
	}
}

// summary gives the status, what is due, and each turn that is over.
func (s *turnScript) summary() string {
	v := s.judge(s.now)
	words := []string{v.Status, string(v.hold)}
	for word, holds := range map[string]bool{"lingers": v.lingers, "continue": s.dueContinuing(s.now), "interrupt": s.dueInterrupting(s.now)} {
		if holds {
			words = append(words, word)
		}
	}
	for _, t := range s.over {
		words = append(words, fmt.Sprintf("[%s%s %s %s]", t.task, t.typed, t.result.status, t.result.response))
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

func TestTurnsAreJudged(t *testing.T) {
	ours := func(turn string) promptAccepted { return promptAccepted{turn: turn, text: header("k") + "user]\nwork"} }
	typed := func(turn, text string) promptAccepted { return promptAccepted{turn: turn, text: text} }
	says := func(turn, response string) turnEnded { return turnEnded{turn: turn, response: response} }
	woken := promptAccepted{turn: "2", text: "a shell has ended", automatic: true}
	begun := []any{resting, deliver("k"), ours("1"), working}
	escaped := []any{begun, turnInterrupted{}, resting}
	limited := []any{begun, turnFailed{"1", "429", holdLimit}, resting}
	limitedAgain := func(id string) []any {
		return []any{deliver("k"), ours(id), working, turnFailed{id, "429", holdLimit}, resting}
	}
	serving := []any{begun, turnEnded{"1", "so far", leftoverShell}, resting}
	permission := questionAsked{key: "q", text: "Run it?", permission: true}

	for _, c := range []struct {
		name  string
		steps []any
		want  string
	}{
		{"a start", []any{booting}, "starting"},
		{"a slow start", []any{booting, time.Minute}, "blocked screen"},
		{"a turn", []any{begun, says("1", "done"), resting}, "idle [k completed done]"},
		{"a long silence", []any{begun, time.Hour}, "busy"},
		{"an end that a hook takes back", []any{begun, says("1", "first"), working, says("1", "second"), resting}, "idle [k completed second]"},
		{"a bad request", []any{begun, turnFailed{turn: "1"}, resting}, "idle [k failed ]"},
		{"a prompt that is not taken", []any{resting, deliver("k"), time.Minute}, "idle [k failed ]"},

		{"Escape", escaped, "blocked interrupted"},
		{"Escape with no event", []any{begun, resting, 2 * time.Second}, "blocked interrupted"},
		{"an end that comes late", []any{begun, resting, 2 * time.Second, says("1", "late"), resting}, "idle [k completed late]"},
		{"a correction", []any{escaped, typed("2", "no, thus"), working, says("2", "fixed"), resting}, "idle [k completed fixed]"},
		{"a quick correction", []any{begun, resting, typed("2", "no, thus"), working, says("2", "fixed"), resting}, "idle [k completed fixed]"},
		{"news is no correction", []any{escaped, woken, working, says("2", "noted"), resting}, "blocked interrupted"},
		{"a cleared conversation", []any{escaped, conversationCleared{}, resting}, "idle [k cancelled ]"},
		{"our own refusal", []any{begun, turnInterrupted{refused: true}, resting}, "busy continue"},

		{"a person's turn", []any{resting, typed("1", "hello"), working, says("1", "hi"), resting}, "idle [hello completed hi]"},
		{"a person's words within a turn", []any{begun, typed("1", "also"), says("1", "both"), resting}, "idle [k completed both]"},
		{"and after it", []any{begun, typed("1", "next"), says("1", "ours"), says("2", "theirs"), resting}, "idle [k completed ours] [next completed theirs]"},
		{"a person who is just quicker", []any{resting, deliver("k"), typed("1", "mine"), working, ours("1"), says("1", "theirs"), says("2", "ours"), resting},
			"idle [k completed ours]"},
		{"a turn of its own", []any{resting, woken, working, says("2", "noted"), resting}, "idle"},

		{"a limit", limited, "blocked limit"},
		{"its first retry", []any{limited, firstBackoff}, "blocked limit continue"},
		{"backing off", []any{limited, firstBackoff, limitedAgain("2"), firstBackoff}, "blocked limit"},
		{"during a retry", []any{limited, deliver("k"), ours("2"), working}, "blocked limit"},
		{"a retry that gets through", []any{limited, deliver("k"), ours("2"), working, progressed{}}, "busy"},
		{"giving up", []any{limited, holdPatience, limitedAgain("2"), time.Hour}, "blocked limit"},
		{"a lost login", []any{begun, turnFailed{"1", "401", holdLogin}, resting, time.Hour}, "blocked login"},
		{"a program that retries by itself", []any{begun, retrying{"500", holdOutage}, time.Hour}, "blocked outage"},

		{"a background shell", serving, "busy lingers"},
		{"that ends", []any{serving, woken, working, says("2", "final"), resting}, "idle [k completed final]"},
		{"that a person moves on from", []any{serving, typed("2", "thanks"), working}, "busy [k completed so far]"},
		{"a subagent", []any{begun, turnEnded{"1", "so far", leftoverWork}, resting, time.Hour}, "busy"},

		{"a permission", []any{begun, permission, inDialog}, "blocked permission"},
		{"one that another hook grants", []any{begun, permission, working}, "busy"},
		{"one answered in the pane", []any{begun, permission, inDialog, working, inDialog}, "busy"},
		{"a dialog with no question", []any{begun, inDialog, 2 * time.Second}, "blocked screen"},

		{"cancelled at work", []any{begun, cancel{}}, "busy interrupt"},
		{"cancelled before it is taken", []any{resting, deliver("k"), cancel{}, working}, "busy"},
		{"cancelled and stopped", []any{begun, cancel{}, nudgeOnce{}, resting}, "idle [k ]"},
		{"cancelled while held", []any{limited, cancel{}, firstBackoff}, "idle [k ]"},
		{"a cancelled turn's late end", []any{begun, cancel{}, nudgeOnce{}, resting, deliver("k"), ours("2"), says("1", "stale"), resting}, "busy [k ]"},
	} {
		s := turnScript{now: time.Now()}
		s.readyBy = s.now.Add(startPatience)
		s.play(c.steps...)
		equal(t, c.name, s.summary(), c.want)
	}
}
