package main

// The MCP front end. It serves two eras of the protocol at once: each request
// says which it belongs to. Resources and subscriptions are in mcp_resources.go.

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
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
const instructions = `Work in the user's own tmux. With no paneId, the reading tools read the pane that the user is in: for "why did that fail?" call capture-commands with no arguments, and for "tell me when it ends" add a timeout.
capture-pane shows their screen; find-text searches every pane. Use execute-command for shell commands (waitFor for servers), and send-keys for REPLs, editors, menus and prompts. Both wait and return the output, so do not poll or sleep. Targets are IDs (%3, @2, $1) or exact names (dev, dev:logs, dev:1.2, an agent's name). In list-panes, focused is where the user is; active is only each window's current pane. create-agent starts a coding agent that takes tasks.`

const (
	// lastAnswers is how long calls may run once the input has ended, so that
	// `printf ... | tmux-mcp` works. A slower call gets no answer.
	lastAnswers = time.Second
	// progressPeriod is the time between a call's progress notifications.
	progressPeriod = time.Second
)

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
	requests   cancellables    // by ID
	subscribed cancellables    // a legacy client's subscriptions, by URI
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
	in := tuneRuntime()
	calling, stop := untilSignal(os.Interrupt)
	listening, hangUp := context.WithCancel(calling)
	s := &server{app: newApp(c.opts), info: serverInfo{"tmux-mcp", version()}, calling: calling, listening: listening}
	s.out = c.out
	s.app.tracker.listChanged = s.resourceListChanged
	context.AfterFunc(c.out.failed, stop)
	defer s.app.close()

	idle := make(chan struct{})
	go func() {
		s.serve(in, s.handle)
		hangUp()
		s.working.Wait()
		close(idle)
	}()
	<-listening.Done()
	time.AfterFunc(lastAnswers, stop)
	select {
	case <-idle:
	case <-calling.Done():
	}
	return nil
}

// handle is the handler of s.conn.
func (s *server) handle(r request) func() *response {
	var p params
	var err error
	if r.Params != nil && json.Unmarshal(r.Params, &p) != nil {
		err = rpcErrorf(codeInvalidParams, "the params of %s have the wrong type", quoted(r.Method))
	}
	if r.ID == nil {
		if r.Method == "notifications/cancelled" {
			s.requests.cancel(string(p.RequestID))
		}
		return nil
	}
	ctx, done := s.requests.add(s.calling, string(r.ID))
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

// cancellables are contexts that can be ended by a key.
type cancellables struct{ byKey sync.Map } // of *context.CancelFunc

// add returns a context that cancel(key) ends, and a func that releases it.
func (cs *cancellables) add(parent context.Context, key string) (context.Context, func()) {
	ctx, cancel := context.WithCancel(parent)
	cs.byKey.Store(key, &cancel)
	return ctx, func() {
		cs.byKey.CompareAndDelete(key, &cancel)
		cancel()
	}
}

func (cs *cancellables) cancel(key string) {
	if cancel, ok := cs.byKey.Load(key); ok {
		(*cancel.(*context.CancelFunc))()
	}
}

// answer serves one request in the era that it asks for.
func (s *server) answer(c *call, r request, p params) (result, error) {
	namesVersion := p.Meta.Version != nil && r.Method != "initialize"
	if !namesVersion && r.Method != "server/discover" {
		return s.method(c, r, p, false)
	}
	if namesVersion {
		if err := p.checkModern(); err != nil {
			return result{}, err
		}
	}
	res, err := s.method(c, r, p, true)
	res.ResultType, res.Meta.ServerInfo = "complete", s.info
	if r.Method != "tools/call" && r.Method != "subscriptions/listen" { // the rest must say that they cannot be cached
		res.TTL, res.CacheScope = new(int), "private"
	}
	return res, err
}

// checkModern checks what each request of the modern era must carry.
func (p params) checkModern() error {
	if asked := *p.Meta.Version; !slices.Contains(protocolVersions, asked) {
		return &rpcError{codeBadVersion, "unsupported protocol version", struct {
			Requested string   `json:"requested"`
			Supported []string `json:"supported"`
		}{clipTo(asked, 200), protocolVersions}}
	}
	if p.Meta.Capabilities == nil {
		return rpcErrorf(codeInvalidParams, "_meta lacks io.modelcontextprotocol/clientCapabilities")
	}
	return nil
}

func (s *server) method(c *call, r request, p params, modern bool) (result, error) {
	about := result{
		Capabilities: json.RawMessage(`{"tools":{},"resources":{"subscribe":true,"listChanged":true}}`),
		Instructions: instructions,
	}
	switch m := r.Method; {
	case m == "initialize":
		legacy := protocolVersions[1:]
		about.ProtocolVersion, about.ServerInfo = legacy[0], s.info
		if slices.Contains(legacy, p.ProtocolVersion) {
			about.ProtocolVersion = p.ProtocolVersion
		}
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
		s.subscribed.cancel(p.URI)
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
	if t == nil {
		var offered []string
		for _, info := range s.listTools().Tools {
			offered = append(offered, info.Name)
		}
		return result{}, rpcErrorf(codeInvalidParams, "unknown tool %s%s; tools/list names them all", quoted(p.Name), didYouMean(p.Name, offered))
	}
	if err != nil {
		return result{}, rpcErrorf(codeInvalidParams, "%v", err)
	}
	if validID(p.Meta.ProgressToken) {
		stop := s.showProgress(c, p.Meta.ProgressToken)
		defer stop()
	}
	delete(p.Arguments, "wait_for_previous") // Gemini CLI adds it to every tool
	answer, err := t.call(c, p.Arguments)
	if err != nil {
		return result{Content: []content{{"text", "Error: " + escaped(err.Error())}}, IsError: true}, nil
	}
	if t.effect == starts || t.effect == destroys {
		s.resourceListChanged()
	}
	return result{Content: []content{{"text", answer.text()}}}, nil
}

type progress struct {
	Token   json.RawMessage `json:"progressToken"`
	Seconds int             `json:"progress"`
	Message string          `json:"message,omitzero"`
}

// showProgress reports the seconds that pass, with c's latest message, until stop is called.
func (s *server) showProgress(c *call, token json.RawMessage) (stop func()) {
	var latest atomic.Value
	latest.Store("")
	c.progress = func(message string) { latest.Store(message) }
	ctx, cancel := context.WithCancel(c.ctx)
	var reporting sync.WaitGroup // keeps progress from following the answer
	reporting.Go(func() {
		for seconds := 1; sleep(ctx, progressPeriod) == nil; seconds++ {
			s.notify("notifications/progress", progress{token, seconds, escaped(clipTo(latest.Load().(string), 200))})
		}
	})
	return func() {
		cancel()
		reporting.Wait()
	}
}
