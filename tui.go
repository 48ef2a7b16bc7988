package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// A tui is the full-screen front end. Only its loop touches its state. Tools are
// called from other goroutines, which post their outcome to the loop, so nothing
// slow can hold up a key.
type tui struct {
	app     *app
	ctx     context.Context
	quit    context.CancelFunc
	console *console
	updates chan func()

	listing
	relist chan struct{} // cuts the pause before the next listing short
	listed time.Time     // when it last did

	menu     *menu // the left side: one of the next three
	tree     menu
	roster   menu
	results  *results
	folded   map[string]bool // by key, in the tree
	wanted   string          // a pane to select once it is listed
	searches int             // only the last one counts

	preview      preview // the right side is one of these two
	conversation conversation
	agentScreen  bool // an agent's pane shows in place of its conversation
	scroll       int  // how many rows back it is
	zoomed       bool

	dialog     *dialog
	typingInto string // the pane that gets every key, if any
	keys       turns  // keeps those in order
	helping    bool
	helpTop    int
	notice     notice // lasts until the next key
	trouble    error  // lasts until a listing succeeds
}

func runTUI(opts *options, words []string) error {
	switch _, err := parseSubcommand(opts.flags(), words, 0); {
	case err != nil:
		return err
	case !isTerminal(os.Stdin) || !isTerminal(os.Stdout):
		return errors.New("tui needs a terminal; from a script, use list-panes or capture-pane")
	case opts.debug && isTerminal(os.Stderr):
		return usagef("--debug would write over the screen; add 2>FILE")
	}
	a := newApp(opts)
	defer a.close()
	return newTUI(a).run()
}

func newTUI(a *app) *tui {
	u := &tui{app: a, console: &console{colors: os.Getenv("NO_COLOR") == ""},
		updates: make(chan func(), 16), folded: map[string]bool{},
		relist: make(chan struct{}, 1)}
	u.ctx, u.quit = signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	if u.menu = &u.tree; a.opts.group == "agents" {
		u.menu = &u.roster
	}
	return u
}

func (u *tui) run() error {
	defer u.quit()
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGWINCH, syscall.SIGTSTP, syscall.SIGCONT)
	if err := u.console.enter(); err != nil {
		return err
	}
	defer u.console.leave()
	u.spawn(u.readKeys)
	u.spawn(u.keepListing)
	for u.ctx.Err() == nil {
		if len(u.updates) == 0 {
			u.followPane()
			u.followAgent()
			u.console.show(u.draw)
		}
		select {
		case update := <-u.updates:
			update()
		case s := <-signals:
			switch s {
			case syscall.SIGTSTP:
				u.suspend(os.Getpid())
			case syscall.SIGCONT:
				u.console.enter()
			default:
				u.console.resize()
				u.growRoster() // it wraps what agents ask
			}
		case <-u.ctx.Done():
		}
	}
	return nil
}

// suspend stops a process, or a group if pid is negative, and returns on fg.
func (u *tui) suspend(pid int) {
	resumed := make(chan os.Signal, 1)
	signal.Notify(resumed, syscall.SIGCONT)
	defer signal.Stop(resumed)
	u.console.leave()
	syscall.Kill(pid, syscall.SIGSTOP) // Go cannot give SIGTSTP its default action back
	<-resumed
	if sleep(u.ctx, 10*time.Millisecond) == nil { // a shell also resumes a job in order to kill it
		u.console.enter()
	}
}

// spawn runs work beside the loop. A panic there skips the loop's defers, so it
// must restore the terminal itself.
func (u *tui) spawn(work func()) {
	go func() {
		defer func() {
			if p := recover(); p != nil {
				u.console.leave()
				panic(p)
			}
		}()
		work()
	}()
}

// post has the loop run update, unless ctx has ended by then.
func (u *tui) post(ctx context.Context, update func()) {
	select {
	case <-ctx.Done():
	case u.updates <- func() {
		if ctx.Err() == nil {
			update()
		}
	}:
	}
}
