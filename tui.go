package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"reflect"
	"slices"
	"strings"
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
	keys       queues // keeps those in order
	helping    bool
	helpTop    int
	notice     notice // lasts until the next key
	trouble    error  // lasts until a listing succeeds
}

type tuiArgs struct {
	Agents bool `json:"agents" help:"Open on the agents"`
}

func runTUI(c *cli, args tuiArgs) error {
	opts := c.opts
	switch {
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

// A binding is one row of the table from which the keys, the bottom line and the
// help all come.
type binding struct {
	keys    string // tmux's names for them
	label   string // how they are shown
	word    string // for the bottom line, if they belong there
	about   string // for the help, if they belong there
	tool    string // what it calls, which the flags may withhold
	applies bool
	do      func(entry)
}

// bindings are in the order of the bottom line. A key's first that applies is used.
func (u *tui) bindings() []binding {
	e := u.menu.selected()
	inTree, inAgents := u.menu == &u.tree, u.menu == &u.roster
	onAny, onPane, onAgent := e.key != "", e.pane.ID != "", e.agent.Name != ""
	hasBoth := u.app.opts.group == "all"
	page := max(1, len(u.console.canvas)/2)
	move := func(by int) func(entry) { return func(entry) { u.menu.move(by) } }
	scroll := func(by int) func(entry) { return func(entry) { u.scroll += by } }
	return []binding{
		{"j Down C-n", "j/k", "move", "move down, up (or ↓ ↑)", "", onAny, move(1)},
		{"k Up C-p", "", "", "", "", true, move(-1)},
		{"g Home", "g/G", "", "go to the first, the last", "", true, move(-math.MaxInt32)},
		{"G End", "", "", "", "", true, move(math.MaxInt32)},
		{"h Left", "h/l", "", "fold, unfold (or ← →)", "", inTree && onAny, u.fold},
		{"l Right", "", "", "", "", inTree && onAny, u.unfold},
		{"PageUp C-u K", "K/J", "", "scroll (or PgUp PgDn)", "", true, scroll(page)},
		{"PageDown C-d J", "", "", "", "", true, scroll(-page)},
		{"Escape", "esc", "back", "back", "", u.zoomed || u.scroll != 0, func(entry) { u.zoomed, u.scroll = false, 0 }},
		{"Escape", "esc", "back", "", "", !inTree && !inAgents, u.leaveResults},
		{"/", "/", "search", "search every pane", "find-text", len(u.sessions) > 0 && !inAgents, u.askSearch},
		{"Tab BTab a 2", "tab", "agents", "panes or agents", "", hasBoth && !inAgents, u.showAgents},
		{"Tab BTab Escape 1", "tab", "panes", "", "", hasBoth && inAgents, func(entry) { u.switchTo(&u.tree) }},
		{"p", "p", "prompt", "prompt the agent", "send-prompt", onAgent, u.promptAgent},
		{"b", "b", "broadcast", "broadcast to its team", "broadcast", onAgent, u.broadcast},
		{"Enter", "enter", "jump", "jump to the pane", "focus", onPane, u.jump},
		{"r", "r", "run", "run a command", "execute-command", onPane && !onAgent, u.runCommand},
		{"s", "s", "send", "send keys: text or key names", "send-keys", onPane, u.sendLine},
		{"i", "i", "type", "type into the pane, live", "send-keys", onPane && !e.pane.Self, func(e entry) { u.typingInto, u.scroll = e.pane.ID, 0 }},
		{"v", "v", "screen", "its screen or its conversation", "list-tasks", inAgents && onPane, func(entry) { u.agentScreen, u.scroll = !u.agentScreen, 0 }},
		{"x", "x", "kill", "kill, after confirming", "kill-pane", onAny && !inAgents, u.kill},
		{"x", "x", "kill", "kill it, after confirming", "kill-agent", inAgents && onAgent, u.killAgent},
		{"c", "c", "cancel", "cancel its running task", "cancel-task", u.runningTask() != "", u.cancelTask},
		{"n", "n", "new", "create a window", "create-window", inTree && onAny, u.newWindow},
		{"n", "n", "new agent", "create an agent", "create-agent", inAgents, u.newAgent},
		{"N n", "N", "new session", "create a session", "create-session", inTree, u.newSession},
		{"| %", "|", "split", "split side by side", "split-pane", inTree && onAny, u.split("horizontal")},
		{`- "`, "-", "", "split top and bottom", "split-pane", inTree && onAny, u.split("vertical")},
		{"R ,", "R", "rename", "rename", "rename", inTree && onAny, u.rename},
		{"z Space", "z", "zoom", "zoom the right side", "", onAny, func(entry) { u.zoomed = !u.zoomed }},
		{"/", "", "", "", "find-text", len(u.sessions) > 0, u.askSearch},
		{"?", "?", "", "this help", "", true, func(entry) { u.helping, u.helpTop = true, 0 }},
		{"q", "q", "", "quit (or Ctrl-C)", "", true, func(entry) { u.quit() }},
	}
}

func (u *tui) press(k keypress) {
	if time.Since(u.listed) > listPause {
		// Someone is looking, so the listing should be fresh, but the key's preview comes first.
		u.listed = time.Now()
		time.AfterFunc(previewPatience, func() { u.post(u.ctx, u.refresh) })
	}
	u.notice = notice{}
	switch {
	case u.typingInto != "":
		u.passKey(k)
	case k.name == "C-c":
		u.quit()
	case k.name == "C-z":
		u.suspend(u.console.job())
	case k.name == "C-l":
		u.console.resize()
	case u.dialog != nil:
		u.answer(k)
	case u.helping && (k.name == "j" || k.name == "Down"):
		u.helpTop++
	case u.helping && (k.name == "k" || k.name == "Up"):
		u.helpTop--
	case u.helping && k.name != "q":
		u.helping = false
	default:
		u.obey(k.name)
	}
}

func (u *tui) obey(key string) {
	for _, b := range u.bindings() {
		if !b.applies || !slices.Contains(strings.Fields(b.keys), key) {
			continue
		}
		if err := u.withheld(b.tool); err != nil {
			u.complain(err)
			return
		}
		e := u.menu.selected()
		if b.do(e); u.menu.selected().key != e.key {
			u.scroll = 0
		}
		return
	}
}

func (u *tui) switchTo(m *menu) { u.menu, u.scroll, u.zoomed = m, 0, false }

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

// A dialog asks for a line of text, or for a yes.
type dialog struct {
	question string
	hint     string // shows until something is typed
	optional bool   // an empty answer is an answer
	yesOrNo  bool
	text     []rune
	caret    int
	done     func(string)
}

func (u *tui) ask(question, text string, done func(string)) {
	u.dialog = &dialog{question: question, text: []rune(text), caret: len([]rune(text)), done: done}
}

func (u *tui) confirm(question string, done func()) {
	u.dialog = &dialog{question: question, yesOrNo: true, done: func(string) { done() }}
}

// answer gives a key to the dialog.
func (u *tui) answer(k keypress) {
	d := u.dialog
	switch {
	case d.yesOrNo:
		if u.dialog = nil; k.name == "y" || k.name == "Y" {
			d.done("")
		}
	case k.name == "Escape":
		u.dialog = nil
	case k.name == "Enter":
		if u.dialog = nil; len(d.text) > 0 || d.optional {
			d.done(string(d.text))
		}
	default:
		d.edit(k)
	}
}

func (d *dialog) edit(k keypress) {
	cut := func(from, to int) {
		d.caret = max(from, 0)
		d.text = slices.Delete(d.text, d.caret, min(to, len(d.text)))
	}
	switch k.name {
	case "Left", "C-b":
		d.caret = max(d.caret-1, 0)
	case "Right", "C-f":
		d.caret = min(d.caret+1, len(d.text))
	case "Home", "C-a":
		d.caret = 0
	case "End", "C-e":
		d.caret = len(d.text)
	case "BSpace":
		cut(d.caret-1, d.caret)
	case "Delete", "C-d":
		cut(d.caret, d.caret+1)
	case "C-u":
		cut(0, d.caret)
	case "C-k":
		cut(d.caret, len(d.text))
	case "C-w":
		before := strings.TrimRight(string(d.text[:d.caret]), " ")
		cut(len([]rune(before[:strings.LastIndexByte(before, ' ')+1])), d.caret)
	default:
		typed := []rune(strings.TrimSuffix(k.text, "\n")) // a copied line often brings its end along
		d.text = slices.Insert(d.text, d.caret, typed...)
		d.caret += len(typed)
	}
}

// draw fills one row, and returns the column of the caret.
func (d *dialog) draw(c canvas) int {
	label := accentStyle.bold().of(d.question).fit(c.width()/2).add(accentStyle.bold(), ": ")
	if d.yesOrNo {
		label = badStyle.bold().of(d.question).fit(c.width()-8).add(badStyle.bold(), "?").add(plainStyle, " [y/N] ")
	}
	room := max(c.width()-len(label), 1)
	before := plainStyle.of(string(d.text[max(0, d.caret-2*room):d.caret])) // a paste can be huge
	after := string(d.text[d.caret:min(d.caret+2*room, len(d.text))])
	keep := room - 1
	if after != "" {
		keep = room * 3 / 4
	}
	before = before[max(0, len(before)-keep):]
	if len(d.text) == 0 {
		c.put(len(label), 0, faintStyle.of(d.hint))
	}
	c.put(0, 0, append(label, before...).add(plainStyle, after))
	return len(label) + len(before)
}

// An entry is a row of the left side.
type entry struct {
	key         string // tells it apart across listings; without one it cannot be selected
	parent      string // the key of the entry that it is under
	left, right glyphs
	tag         string // follows right, if there is room to spare

	id     string // the session, window or pane that it stands for
	name   string
	isPane bool // a leaf of the tree
	pane   pane // what it shows, and where keys and commands go
	agent  agent
	line   int // of a match, in that pane
}

// A menu is entries, one of them selected.
type menu struct {
	entries []entry
	at, top int
}

// selected returns the zero entry if there is none.
func (m *menu) selected() entry {
	if m.at >= len(m.entries) {
		return entry{}
	}
	return m.entries[m.at]
}

// fill replaces the entries. The selection stays put, or else nearby.
func (m *menu) fill(entries []entry) {
	key := m.selected().key
	m.entries = entries
	if !m.choose(func(e entry) bool { return e.key == key }) {
		m.move(0)
	}
}

// choose selects the first entry that is wanted, if there is one.
func (m *menu) choose(wanted func(entry) bool) bool {
	at := slices.IndexFunc(m.entries, func(e entry) bool { return e.key != "" && wanted(e) })
	if at >= 0 {
		m.at = at
	}
	return at >= 0
}

// move goes by some rows, and on to the nearest that can be selected.
func (m *menu) move(by int) {
	m.at = clamp(m.at+by, len(m.entries)-1)
	onward := 1
	if by < 0 {
		onward = -1
	}
	for _, step := range []int{onward, -onward} {
		for at := m.at; 0 <= at && at < len(m.entries); at += step {
			if m.entries[at].key != "" {
				m.at = at
				return
			}
		}
	}
}

func (m *menu) draw(c canvas) {
	margin := min(2, (len(c)-1)/2)
	m.top = clamp(max(min(m.top, m.at-max(margin, min(1, len(c)-1))), m.at+margin+1-len(c)), len(m.entries)-len(c))
	rows := c.padded()
	for y, e := range m.entries[m.top:min(m.top+len(c), len(m.entries))] {
		if tag := faintStyle.of(fmt.Sprintf(" %3s", e.tag)); e.tag != "" && rows.width() > max(len(e.left)+len(e.right)+len(tag), 22) {
			e.right = slices.Concat(e.right, tag)
		}
		rows.ends(y, e.left, e.right)
		if m.top+y != m.at {
			continue
		}
		c.put(0, y, plainStyle.of("›"))
		for x, g := range c[y] {
			if g.style != g.inverse() { // badges and matches still stand out
				c[y][x].style = accentStyle.inverse()
			}
		}
	}
}
