package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// cancelled tells a call that was given up from one that ran out of time.
func cancelled(ctx context.Context) bool { return ctx.Err() == context.Canceled }

func (tr *tracker) startInScratch(ctx context.Context, j *job, command, dir string) error {
	dir, err := directory(dir)
	if err != nil {
		return err
	}
	for {
		p, fresh, err := tr.takeScratch(ctx, dir)
		if err != nil {
			return err
		}
		j.pane = p.pane
		if err = tr.launch(ctx, j, command, dir, nil, func() { tr.scratch.release(p) }); err == nil {
			return nil
		}
		// Unless time ran out, someone has closed it, used it or broken its shell, so it stays busy and is not tried again.
		if cancelled(ctx) || err == context.DeadlineExceeded {
			tr.scratch.release(p)
		}
		if fresh || !errors.As(err, new(refusal)) && !errors.As(err, new(notFound)) || ctx.Err() != nil {
			return err
		}
	}
}

// startInPane starts j in its turn, which it returns for the caller to leave.
func (tr *tracker) startInPane(ctx context.Context, j *job, command, name string, arrival *turn) (run *turn, err error) {
	if j.pane, err = tr.tmux.paneToType(name); err != nil {
		return nil, err
	}
	// Keys that come after a command that can start at once are meant for it.
	var keyboard *turn
	err = arrival.pass(ctx, func() {
		if run = tr.turns.join("run" + j.pane.ID); run.hasCome() && !tr.isPending(j.pane) {
			keyboard = tr.turns.join("keys" + j.pane.ID)
		}
	})
	defer keyboard.leave()
	if err != nil {
		return nil, err
	}
	if run.wait(ctx) != nil {
		if other := tr.recall(j.pane).pending; other != nil && !cancelled(ctx) {
			return run, other.stillRunning()
		}
		return run, ctx.Err()
	}
	if other := tr.recall(j.pane).pending; other != nil && !tr.makesWay(other) {
		return run, other.stillRunning()
	}
	return run, tr.launch(ctx, j, command, "", keyboard, func() {})
}

func (j *job) stillRunning() error {
	return fmt.Errorf("pane %s is still running command %s (%s), so this one was not run; wait with get-command-result, stop it with send-keys C-c, or use another pane",
		j.pane.ID, j.id, j.title)
}

// makesWay reports whether a pending command ends just now, or has opened a
// shell of its own, as ssh does, in which later commands can run.
func (tr *tracker) makesWay(j *job) bool {
	select {
	case <-j.done:
		return true
	case <-time.After(200 * time.Millisecond):
	}
	t, err := openTTY(j.pane.tty)
	if err != nil {
		return false
	}
	defer t.close()
	at, _ := tr.inspect(j.pane, t, false)
	// In the same process, only an exec brings a prompt, and the shell's own read could pass for one.
	sameShell := at.pid == j.at.pid && at.shell == j.at.shell && at.shell != unknown
	if !at.ready || !shellPrompt().MatchString(at.left) || sameShell && !strings.ContainsAny(at.left, "@~❯➜") {
		return false
	}
	j.letGo()
	<-j.done
	return true
}

// launch starts j in its pane, and tracks it until it ends, when it calls release.
// keyboard is the call's place in the pane's queue for keys, if it has one yet.
func (tr *tracker) launch(ctx context.Context, j *job, command, dir string, keyboard *turn, release func()) (err error) {
	if j.tty, err = openTTY(j.pane.tty); err != nil {
		return notFound(fmt.Sprintf("cannot reach the terminal of pane %s, which may have closed: %v", j.pane.ID, err))
	}
	defer func() {
		if err != nil {
			if j.tap != nil {
				j.tap.close()
				j.tap = nil
			}
			j.tty.close()
		}
	}()
	// Keys that came later wait for the command to start, but not for another
	// process, nor for a shell that is slow to show its prompt.
	lock := func() (bool, error) { return j.tty.tryLock(), nil }
	if locked, _ := poll(ctx, 100*time.Millisecond, lock); !locked { // our own last command may hold it for a moment
		keyboard.leave()
		keyboard = nil
		if _, err := poll(ctx, forever, lock); cancelled(ctx) {
			return ctx.Err()
		} else if err != nil {
			return fmt.Errorf("another tmux-mcp process is running a command in pane %s, so this one was not run; wait, or use another pane", j.pane.ID)
		}
	}
	if err := (typist{tr, j, ctx}).begin(command, dir, keyboard); err != nil {
		return err
	}
	j.out.width, j.out.height = j.at.view.width, j.at.view.height
	j.started, j.lastSeen = time.Now(), time.Now()
	tr.remember(j.pane, func(m *paneMemory) { m.pending, m.entered = j, head(command, 4096) })
	tr.add(j)
	go j.track(tr, release)
	return nil
}
