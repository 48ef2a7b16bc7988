package main

// The TUI. One loop owns all of its state: it draws a frame, then waits for a key, a
// signal or an update. Tools are called from other goroutines, which post their
// outcome to the loop, so nothing slow can hold up a key.
//
// tui_keys.go has what each key does, and tui_view.go the layout. The two views are
// in tui_panes.go and tui_agents.go.

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"reflect"
	"slices"
	"sync"
	"syscall"
	"time"
)

// A tui is the full-screen front end.
type tui struct {
	app     *app
	ctx     context.Context
	quit    context.CancelFunc
	console *console
	updates chan func()
	saving  sync.WaitGroup // work that must end before the process does

	listing
	relist chan struct{} // cuts the pause before the next listing short
	listed time.Time     // when it last did

	menu     *menu // the list on show: tree, roster or that of results
	tree     menu
	roster   menu
	results  *results
	folded   map[string]bool // by key, in the tree
	wanted   string          // a pane to select once it is listed
	expected string          // likewise an agent, by its key in the roster
	searches int             // only the last one counts

	// The selected entry is shown beside the list, as one of these two.
	preview      preview
	conversation conversation
	agentScreen  bool // an agent's pane shows in place of its conversation
	scroll       int  // how many rows back it is
	zoomed       bool

	// A key goes to the first of these that is set, and otherwise to the bindings.
	typingInto string // the ID of a pane
	dialog     *dialog
	overlay    overlay

	keys    queues   // keeps what is typed into a pane in order
	regions []region // where the mouse does something, in the last frame
	notice  notice   // lasts until the next key
	trouble error    // lasts until a listing succeeds
}

type tuiArgs struct {
	Agents bool `json:"agents" help:"Open on the agents"`
}

func runTUI(c *cli, args tuiArgs) error {
	switch {
	case !isTerminal(os.Stdin) || !isTerminal(os.Stdout):
		return errors.New("tui needs a terminal; from a script, use list-panes or capture-pane")
	case c.opts.debug && isTerminal(os.Stderr):
		return usagef("--debug would write over the screen; add 2>FILE")
	case args.Agents && c.opts.group == "tmux":
		return usagef("--tools tmux withholds the agents")
	}
	a := newApp(c.opts)
	defer a.close()
	u := newTUI(a)
	if args.Agents || c.opts.group == "agents" {
		u.menu = &u.roster
	}
	return u.run()
}

func newTUI(a *app) *tui {
	u := &tui{
		app:     a,
		console: &console{colors: os.Getenv("NO_COLOR") == ""},
		updates: make(chan func(), 16),
		relist:  make(chan struct{}, 1),
		folded:  map[string]bool{},
	}
	u.ctx, u.quit = signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	u.menu = &u.tree
	return u
}

// run is the loop.
func (u *tui) run() error {
	defer u.saving.Wait()
	defer u.quit()
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGWINCH, syscall.SIGTSTP, syscall.SIGCONT)
	if err := u.console.enter(); err != nil {
		return err
	}
	defer u.console.leave()
	u.spawn(u.readKeys)
	u.spawn(u.keepListing)
	everySecond := time.Tick(time.Second)
	for u.ctx.Err() == nil {
		if len(u.updates) == 0 {
			u.followPane()
			u.followAgent()
			u.console.show(u.draw)
		}
		var clock <-chan time.Time
		if u.menu == &u.roster { // only its rows show a time
			clock = everySecond
		}
		select {
		case update := <-u.updates:
			update()
		case <-clock:
			u.growRoster()
		case s := <-signals:
			u.handleSignal(s)
		case <-u.ctx.Done():
		}
	}
	return nil
}

func (u *tui) handleSignal(s os.Signal) {
	switch s {
	case syscall.SIGTSTP:
		u.suspend(os.Getpid())
	case syscall.SIGCONT:
		u.console.enter()
	case syscall.SIGWINCH:
		u.console.resize()
		u.growRoster() // whose columns follow the width
	}
}

// A shell resumes a stopped job in order to kill it. killAfterResume is how long
// we wait for that signal. If it is later, we take the terminal and at once give it back.
const killAfterResume = 10 * time.Millisecond

// suspend stops a process, or a group if pid is negative, and returns on fg.
func (u *tui) suspend(pid int) {
	resumed := make(chan os.Signal, 1)
	signal.Notify(resumed, syscall.SIGCONT)
	defer signal.Stop(resumed)
	u.console.leave()
	syscall.Kill(pid, syscall.SIGSTOP) // Go cannot give SIGTSTP its default action back
	<-resumed
	if sleep(u.ctx, killAfterResume) == nil {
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

func (u *tui) switchTo(m *menu) { u.menu, u.scroll, u.zoomed = m, 0, false }

// tmux announces no changes to a plain client, so everything is listed over and
// over. That costs tmux time for each pane, so more panes mean fewer listings.
const (
	listPause        = time.Second
	listPausePerPane = 30 * time.Millisecond
)

// A listing is all that the lists show.
type listing struct {
	sessions []session
	agents   []agent      // nil until they have been listed
	found    []foundAgent // those that people have started by hand
}

func (u *tui) keepListing() {
	var last listing // each part stands while it cannot be read
	read := func() (listing, error) {
		sessions, sessionsErr := fetch[record[[]session]](u.ctx, u, "list-sessions", listSessionsArgs{Detail: true})
		if sessionsErr == nil {
			last.sessions, last.found = sessions.value, u.handStarted(panesOf(sessions.value), last.found)
		}
		agents, agentsErr := fetch[agentReply](u.ctx, u, "list-agents", listAgentsArgs{})
		if agentsErr == nil {
			last.agents = agents.agents
		}
		return last, cmp.Or(sessionsErr, agentsErr)
	}
	pause := func(bool) error {
		select {
		case <-time.After(max(listPause, time.Duration(len(panesOf(last.sessions)))*listPausePerPane)):
		case <-u.relist:
		case <-u.ctx.Done():
		}
		return u.ctx.Err()
	}
	keepReading(u.ctx, u, read, pause, func(l listing, err error) {
		u.listing, u.trouble = l, err
		u.growTree()
		u.growRoster()
	})
}

// handStarted returns the agents that people have started in panes. One that does
// not say when it took its status is timed from when we saw that change.
func (u *tui) handStarted(panes []pane, before []foundAgent) []foundAgent {
	found := foundAgents(u.app.tmux, slices.DeleteFunc(panes, func(p pane) bool { return p.Agent == nil }))
	for i, now := range found {
		at := slices.IndexFunc(before, func(g foundAgent) bool { return g.paneID == now.paneID })
		switch {
		case at < 0 || !now.since.IsZero():
		case before[at].Status == now.Status:
			found[i].since = before[at].since
		default:
			found[i].since = time.Now()
		}
	}
	return found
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

// A notice is a message that shows above the bottom line.
type notice struct {
	text  string
	style style
}

func (u *tui) complain(err error) {
	u.notice = notice{"Error: " + escaped(err.Error()), badStyle}
}

// act calls a tool beside the loop, then reports its error or passes on its reply.
func act[R reply](u *tui, tool string, args any, then func(R)) {
	u.spawn(func() {
		answer, err := u.app.invoke(u.ctx, tool, args)
		u.post(u.ctx, func() {
			u.refresh()
			if err != nil {
				u.complain(err)
			} else {
				then(answer.(R))
			}
		})
	})
}

// do is act for a tool of whose reply only success matters.
func (u *tui) do(tool string, args any, done string) {
	act(u, tool, args, func(reply) { u.notice = notice{done, goodStyle} })
}
