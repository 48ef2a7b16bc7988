package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// protocolVersions is newest first. The first has no handshake, and names itself
// in every request; the rest, the legacy era, begin with initialize.
var protocolVersions = []string{"2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}

const (
	codeNoResource = -32002 // legacy era only
	codeBadVersion = -32022
)

// Some hosts show the model only the first line, so it stands alone.
const instructions = `Work in the user's tmux: run commands in their shell for exact output and exit code; read, wait on, search and arrange panes; run teams of agents.
Use execute-command for shell commands (waitFor for servers) and send-keys for REPLs, editors and prompts. Both wait and return the output, so do not poll. Targets are IDs (%3, @2, $1) or exact names (dev, dev:logs, dev:1.2).`

// params holds the parameters of every method that we serve.
type params struct {
	Meta struct {
		Version       *string         `json:"io.modelcontextprotocol/protocolVersion"`
		Capabilities  *struct{}       `json:"io.modelcontextprotocol/clientCapabilities"`
		ProgressToken json.RawMessage `json:"progressToken"`
	} `json:"_meta"`
	ProtocolVersion string          `json:"protocolVersion"`
	RequestID       json.RawMessage `json:"requestId"`
	Name            string          `json:"name"`
	Arguments       arguments       `json:"arguments"`
	URI             string          `json:"uri"`
	Notifications   interests       `json:"notifications"`
}

// result holds the result of every method; what a method leaves unset is not sent.
type result struct {
	ProtocolVersion   string          `json:"protocolVersion,omitzero"`
	SupportedVersions []string        `json:"supportedVersions,omitzero"`
	Capabilities      json.RawMessage `json:"capabilities,omitzero"`
	ServerInfo        serverInfo      `json:"serverInfo,omitzero"`
	Instructions      string          `json:"instructions,omitzero"`
	Tools             []toolInfo      `json:"tools,omitzero"`
	Content           []content       `json:"content,omitzero"`
	IsError           bool            `json:"isError,omitzero"`
	Resources         []resource      `json:"resources,omitzero"`
	ResourceTemplates []resource      `json:"resourceTemplates,omitzero"`
	Contents          []resource      `json:"contents,omitzero"`

	// The modern era only: legacy clients reject these.
	ResultType string `json:"resultType,omitzero"`
	TTL        *int   `json:"ttlMs,omitzero"`
	CacheScope string `json:"cacheScope,omitzero"`
	Meta       meta   `json:"_meta,omitzero"`
}

type meta struct {
	ServerInfo     serverInfo      `json:"io.modelcontextprotocol/serverInfo,omitzero"`
	SubscriptionID json.RawMessage `json:"io.modelcontextprotocol/subscriptionId,omitzero"`
}

type serverInfo struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

type content struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

type toolInfo struct {
	Name        string      `json:"name"`
	Description string      `json:"description"`
	InputSchema schema      `json:"inputSchema"`
	Annotations annotations `json:"annotations"`
}

type annotations struct {
	ReadOnly    bool `json:"readOnlyHint"`
	Destructive bool `json:"destructiveHint"`
	OpenWorld   bool `json:"openWorldHint"`
}

// A server is the MCP front end.
type server struct {
	conn
	app  *app
	info serverInfo

	calling    context.Context // ends when calls must give up
	listening  context.Context // ends sooner, with the input
	cancels    sync.Map        // request ID or subscribed URI -> *context.CancelFunc
	legacyList atomic.Bool     // a legacy client has listed the resources

	listeners sync.Map     // subscription ID -> nil, for those told when the resource list changes
	joining   sync.RWMutex // keeps a change from coming between a listener's acknowledgement and its entry
}

// serveMCP serves stdin and stdout until the input ends or a signal comes.
func serveMCP(c *cli) error {
	if isTerminal(os.Stdin) {
		fmt.Fprint(os.Stderr, "With no arguments, tmux-mcp is an MCP server for a client to start.\n\n")
		help(c, helpArgs{})
		return exitStatus(exitUsage)
	}
	calling, stop := untilSignal(os.Interrupt)
	listening, hangUp := context.WithCancel(calling)
	s := &server{app: newApp(c.opts), info: serverInfo{"tmux-mcp", version()}, calling: calling, listening: listening}
	s.out = c.out
	context.AfterFunc(c.out.failed, stop)
	defer s.app.close()

	idle := make(chan struct{})
	go func() {
		s.serve(os.Stdin, s.handle)
		hangUp()
		s.working.Wait()
		close(idle)
	}()
	<-listening.Done()
	// Short calls still get their answer, so that `printf ... | tmux-mcp` works.
	time.AfterFunc(time.Second, stop)
	select {
	case <-idle:
	case <-calling.Done():
	}
	return nil
}

func (s *server) handle(r request) func() *response {
	var p params
	var err error
	if r.Params != nil && json.Unmarshal(r.Params, &p) != nil {
		err = rpcErrorf(codeInvalidParams, "the params of %s have the wrong type", quoted(r.Method))
	}
	if r.ID == nil {
		if r.Method == "notifications/cancelled" {
			s.cancel(string(p.RequestID))
		}
		return nil
	}
	ctx, done := s.cancellable(s.calling, string(r.ID))
	t, _ := s.app.tool(p.Name)
	c := s.app.newCall(ctx, t) // here, so that calls take their turns in order of arrival
	return func() (answer *response) {
		defer func() { // a fault in one call must not lose every command's result
			if p := recover(); p != nil {
				fmt.Fprintf(os.Stderr, "panic: %v\n%s", p, debug.Stack())
				answer = respond(r.ID, nil, fmt.Errorf("internal error: %v", p))
			}
		}()
		defer done()
		defer c.arrival.leave()
		var res result
		if err == nil {
			res, err = s.answer(c, r, p)
		}
		if ctx.Err() != nil {
			return nil
		}
		return respond(r.ID, res, err)
	}
}

// cancellable returns a context that s.cancel(key) ends, and a func that releases it.
func (s *server) cancellable(parent context.Context, key string) (context.Context, func()) {
	ctx, cancel := context.WithCancel(parent)
	s.cancels.Store(key, &cancel)
	return ctx, func() {
		s.cancels.CompareAndDelete(key, &cancel)
		cancel()
	}
}

func (s *server) cancel(key string) {
	if cancel, ok := s.cancels.Load(key); ok {
		(*cancel.(*context.CancelFunc))()
	}
}

// answer serves one request in the era that it asks for.
func (s *server) answer(c *call, r request, p params) (result, error) {
	asked := p.Meta.Version
	modern := r.Method == "server/discover" || asked != nil && r.Method != "initialize"
	if asked != nil && modern {
		if !slices.Contains(protocolVersions, *asked) {
			return result{}, &rpcError{codeBadVersion, "unsupported protocol version", struct {
				Requested string   `json:"requested"`
				Supported []string `json:"supported"`
			}{quoted(*asked), protocolVersions}}
		}
		if p.Meta.Capabilities == nil {
			return result{}, rpcErrorf(codeInvalidParams, "_meta lacks io.modelcontextprotocol/clientCapabilities")
		}
	}
	res, err := s.method(c, r, p, modern)
	if modern {
		res.ResultType, res.Meta.ServerInfo = "complete", s.info
		if r.Method != "tools/call" && r.Method != "subscriptions/listen" {
			res.TTL, res.CacheScope = new(int), "private"
		}
	}
	return res, err
}

func (s *server) method(c *call, r request, p params, modern bool) (result, error) {
	about := result{
		Capabilities: json.RawMessage(`{"tools":{},"resources":{"subscribe":true,"listChanged":true}}`),
		Instructions: instructions,
	}
	switch m := r.Method; {
	case m == "initialize":
		legacy := protocolVersions[1:]
		about.ProtocolVersion, about.ServerInfo = legacy[max(0, slices.Index(legacy, p.ProtocolVersion))], s.info
		return about, nil
	case m == "server/discover":
		about.SupportedVersions = protocolVersions
		return about, nil
	case m == "ping" && !modern:
		return result{}, nil
	case m == "tools/list":
		s.app.teams.announceTools()
		return s.listTools(), nil
	case m == "tools/call":
		return s.callTool(c, p)
	case m == "resources/list":
		if !modern {
			s.legacyList.Store(true)
		}
		return listResources(c)
	case m == "resources/templates/list":
		return result{ResourceTemplates: resourceTemplates}, nil
	case m == "resources/read":
		found, _, err := readResource(c, p.URI, modern)
		return result{Contents: []resource{found}}, err
	case m == "resources/subscribe" && !modern:
		return result{}, s.subscribe(p.URI)
	case m == "resources/unsubscribe" && !modern:
		s.cancel(p.URI)
		return result{}, nil
	case m == "subscriptions/listen" && modern:
		return s.listen(c, r.ID, p.Notifications), nil
	}
	return result{}, rpcErrorf(codeNoMethod, "unknown method %s", quoted(r.Method))
}

func (s *server) listTools() result {
	infos := []toolInfo{}
	for _, t := range s.app.tools {
		if s.app.withheld(t) == nil {
			infos = append(infos, toolInfo{t.name, t.about, t.schema(), annotations{
				ReadOnly:    t.effect == reads,
				Destructive: t.effect == types || t.effect == destroys,
				OpenWorld:   t.effect == types || t.effect == starts,
			}})
		}
	}
	return result{Tools: infos}
}

func (s *server) callTool(c *call, p params) (result, error) {
	t, err := s.app.tool(p.Name)
	if err != nil {
		return result{}, rpcErrorf(codeInvalidParams, "%v", err)
	}
	if validID(p.Meta.ProgressToken) {
		defer s.showProgress(c.ctx, p.Meta.ProgressToken)()
	}
	delete(p.Arguments, "wait_for_previous") // Gemini CLI adds it to every tool
	answer, err := t.call(c, p.Arguments)
	if err != nil {
		return result{Content: []content{{"text", "Error: " + err.Error()}}, IsError: true}, nil
	}
	if t.effect == starts || t.effect == destroys {
		s.resourceListChanged()
	}
	return result{Content: []content{{"text", answer.text()}}}, nil
}

// showProgress reports the seconds that pass until stop is called.
func (s *server) showProgress(ctx context.Context, token json.RawMessage) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var reporting sync.WaitGroup // keeps progress from following the answer
	reporting.Go(func() {
		for seconds := 1; sleep(ctx, time.Second) == nil; seconds++ {
			s.notify("notifications/progress", struct {
				Token    json.RawMessage `json:"progressToken"`
				Progress int             `json:"progress"`
			}{token, seconds})
		}
	})
	return func() { cancel(); reporting.Wait() }
}

const sessionsURI = "tmux://sessions"

type resource struct {
	URI      string `json:"uri,omitzero"`
	Template string `json:"uriTemplate,omitzero"`
	Name     string `json:"name,omitzero"`
	MimeType string `json:"mimeType"`
	Text     string `json:"text,omitzero"`
}

var resourceTemplates = []resource{
	{Template: "tmux://pane/{paneId}", Name: "A pane's last 200 lines", MimeType: "text/plain"},
	{Template: commandURI("{commandId}"), Name: "A command's result", MimeType: "text/plain"},
}

func listResources(c *call) (result, error) {
	list := []resource{{URI: sessionsURI, Name: "tmux sessions", MimeType: "application/json"}}
	panes, err := c.tmux.allPanes()
	for _, p := range panes {
		// Without its %, which anything that decodes the URI would mangle.
		list = append(list, resource{URI: "tmux://pane/" + p.ID[1:], Name: "Pane " + p.ID + " " + p.Target, MimeType: "text/plain"})
	}
	for _, job := range c.tracker.all() {
		list = append(list, resource{URI: commandURI(job.id), Name: "Command " + job.title, MimeType: "text/plain"})
	}
	return result{Resources: list}, err
}

// readResource returns a resource's content, and the terminal, if any, whose
// output changes it.
func readResource(c *call, uri string, modern bool) (r resource, tty string, err error) {
	r = resource{URI: uri, MimeType: "text/plain"}
	var answer reply
	paneID, isPane := strings.CutPrefix(uri, "tmux://pane/")
	switch {
	case uri == sessionsURI:
		r.MimeType = "application/json"
		answer, err = listSessions(c, listSessionsArgs{})
	case isPane:
		var p pane
		if p, err = c.tmux.pane("%" + strings.TrimPrefix(paneID, "%")); err == nil {
			tty = p.tty
			answer, err = capturePane(c, captureArgs{paneArg: paneArg{p.ID}})
		}
	case uri == commandURI(commandID(uri)):
		answer, err = getCommandResult(c, resultArgs{CommandID: uri})
	default:
		err = notFound("resources are " + sessionsURI + ", tmux://pane/N and " + commandURI("ID"))
	}
	if errors.As(err, new(notFound)) {
		code := codeNoResource
		if modern {
			code = codeInvalidParams
		}
		err = &rpcError{code, "no such resource: " + err.Error(), resourceEvent{URI: clipTo(uri, 200)}}
	}
	if err == nil {
		r.Text = answer.text()
	}
	return r, tty, err
}

// interests is what a modern client asks to be told of, and what we agree to.
type interests struct {
	Resources   []string `json:"resourceSubscriptions,omitempty"`
	ListChanged bool     `json:"resourcesListChanged,omitzero"`
}

type resourceEvent struct {
	Meta          meta       `json:"_meta,omitzero"`
	URI           string     `json:"uri,omitzero"`
	Notifications *interests `json:"notifications,omitzero"`
}

// watchResource reads a resource, and returns a func that reports each later
// change to it until its context ends or the resource goes.
func (s *server) watchResource(c *call, uri string, subscription json.RawMessage) (func(context.Context), error) {
	last, tty, err := readResource(c, uri, false)
	return func(ctx context.Context) {
		w := newWatcher(tty)
		defer w.close()
		for w.pause(ctx, forever) == nil {
			now, _, err := readResource(c, uri, false)
			gone := errors.As(err, new(*rpcError))
			if !gone && (err != nil || now == last) || ctx.Err() != nil {
				continue
			}
			s.notify("notifications/resources/updated", resourceEvent{Meta: meta{SubscriptionID: subscription}, URI: uri})
			if gone {
				return
			}
			last = now
			w.noteChange()
			sleep(ctx, 100*time.Millisecond) // each notice costs the client a read
		}
	}, err
}

// subscribe starts a legacy subscription, in place of any to the same URI.
func (s *server) subscribe(uri string) error {
	watch, err := s.watchResource(s.app.newCall(s.listening, nil), uri, nil)
	if err != nil {
		return err
	}
	s.cancel(uri)
	ctx, done := s.cancellable(s.listening, uri)
	go func() {
		defer done()
		watch(ctx)
	}()
	return nil
}

// listen serves a modern subscription, which lasts as long as its request.
func (s *server) listen(c *call, id json.RawMessage, asked interests) result {
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	defer context.AfterFunc(s.listening, cancel)()

	agreed := interests{ListChanged: asked.ListChanged}
	var watches []func(context.Context)
	for _, uri := range asked.Resources {
		if watch, err := s.watchResource(c, uri, id); err == nil {
			agreed.Resources = append(agreed.Resources, uri)
			watches = append(watches, watch)
		}
	}
	tag := meta{SubscriptionID: id}
	s.joining.Lock()
	s.notify("notifications/subscriptions/acknowledged", resourceEvent{Meta: tag, Notifications: &agreed})
	if agreed.ListChanged {
		s.listeners.Store(string(id), nil)
		defer s.listeners.Delete(string(id))
	}
	s.joining.Unlock()
	var watching sync.WaitGroup
	for _, watch := range watches {
		watching.Go(func() { watch(ctx) })
	}
	<-ctx.Done()
	watching.Wait()
	return result{Meta: tag}
}

// resourceListChanged follows our own changes only: noticing the person's would
// mean polling their tmux for as long as any client is connected.
func (s *server) resourceListChanged() {
	const method = "notifications/resources/list_changed"
	if s.legacyList.Load() {
		s.notify(method, resourceEvent{})
	}
	s.joining.RLock()
	defer s.joining.RUnlock()
	for id := range s.listeners.Range {
		s.notify(method, resourceEvent{Meta: meta{SubscriptionID: json.RawMessage(id.(string))}})
	}
}
