package main

// JSON-RPC 2.0 over a pair of streams, one message a line. It knows nothing of MCP.

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"slices"
	"sync"
)

const (
	maxMessage  = 16 << 20
	maxInFlight = 10_000
)

// JSON-RPC's own error codes.
const (
	codeParse          = -32700
	codeInvalidRequest = -32600
	codeNoMethod       = -32601
	codeInvalidParams  = -32602
	codeInternal       = -32603
)

// A request with no ID is a notification. IDs stay raw so that they go back
// with the type and digits that they came with.
type request struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Method  string          `json:"method"`
	Params  json.RawMessage `json:"params"`
}

type response struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Result  any             `json:"result,omitempty"`
	Error   *rpcError       `json:"error,omitempty"`
}

type notification struct {
	JSONRPC string `json:"jsonrpc"`
	Method  string `json:"method"`
	Params  any    `json:"params"`
}

type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Data    any    `json:"data,omitempty"`
}

func (e *rpcError) Error() string { return e.Message }

func rpcErrorf(code int, format string, args ...any) *rpcError {
	return &rpcError{Code: code, Message: fmt.Sprintf(format, args...)}
}

// respond builds the answer to the request with that ID.
func respond(id json.RawMessage, result any, err error) *response {
	if err == nil {
		return &response{JSONRPC: "2.0", ID: id, Result: result}
	}
	failure := rpcErrorf(codeInternal, "%v", err)
	errors.As(err, &failure)
	failure.Message = escaped(failure.Message)
	return &response{JSONRPC: "2.0", ID: id, Error: failure}
}

// A handler is called for each request in order of arrival, and must not block.
// It returns the work to do, which runs concurrently and may return nil to send
// no answer. A notification has no work.
type handler func(request) (work func() *response)

// A conn speaks JSON-RPC 2.0, one message a line.
type conn struct {
	working sync.WaitGroup

	mu  sync.Mutex // keeps messages whole
	out io.Writer
}

// serve reads requests until in ends. Work may still be running afterwards.
func (c *conn) serve(in io.Reader, handle handler) {
	// A client that sends without reading is slowed down here, not buffered without end.
	slots := make(chan struct{}, maxInFlight)
	r := bufio.NewReader(in)
	for {
		line, err := readLine(r)
		if work := c.dispatch(line, handle); work != nil {
			slots <- struct{}{}
			c.working.Go(func() {
				work()
				<-slots
			})
		}
		if err != nil {
			return
		}
	}
}

// readLine reads a whole line, but keeps little more than maxMessage bytes of it.
func readLine(r *bufio.Reader) (line []byte, err error) {
	for {
		part, err := r.ReadSlice('\n')
		if len(line) <= maxMessage {
			line = append(line, part...)
		}
		if err != bufio.ErrBufferFull {
			return bytes.TrimSuffix(line, []byte("\n")), err
		}
	}
}

// dispatch hands the request or batch on one line to handle, and returns the
// work, if any, that sends its answer.
func (c *conn) dispatch(line []byte, handle handler) func() {
	log.Printf("<- %.500s", line)
	var batch []json.RawMessage
	switch text := bytes.TrimSpace(line); {
	case len(line) > maxMessage:
		return func() {
			c.send(respond(leadingID(line), nil, rpcErrorf(codeInvalidRequest, "the message is over the limit of 16 MiB")))
		}
	case len(text) == 0:
		return nil
	case !json.Valid(text):
		return func() { c.send(respond(nil, nil, rpcErrorf(codeParse, "the message is not valid JSON"))) }
	case text[0] == '[' && json.Unmarshal(text, &batch) == nil && len(batch) > 0:
		return c.dispatchBatch(batch, handle)
	}
	work := dispatchOne(line, handle)
	if work == nil {
		return nil
	}
	return func() {
		if answer := work(); answer != nil {
			c.send(answer)
		}
	}
}

func (c *conn) dispatchBatch(batch []json.RawMessage, handle handler) func() {
	if len(batch) > maxInFlight {
		return func() {
			c.send(respond(nil, nil, rpcErrorf(codeInvalidRequest, "the batch is over the limit of %d requests", maxInFlight)))
		}
	}
	answers := make([]*response, len(batch))
	var working sync.WaitGroup
	for i, message := range batch {
		if work := dispatchOne(message, handle); work != nil {
			working.Go(func() { answers[i] = work() })
		}
	}
	return func() {
		working.Wait()
		answers = slices.DeleteFunc(answers, func(r *response) bool { return r == nil })
		if len(answers) > 0 {
			c.send(answers)
		}
	}
}

// dispatchOne hands one message to handle, if it is a request.
func dispatchOne(message []byte, handle handler) func() *response {
	var m struct {
		request
		Result, Error json.RawMessage
	}
	err := json.Unmarshal(message, &m)
	switch {
	case m.ID != nil && !validID(m.ID):
		m.ID = nil // the error below cannot repeat it
	case m.Method == "" && (m.Result != nil || m.Error != nil):
		return nil // an answer, though we ask nothing
	case err == nil && m.JSONRPC == "2.0" && m.Method != "":
		return handle(m.request)
	}
	return func() *response {
		return respond(m.ID, nil, rpcErrorf(codeInvalidRequest, `a request is an object with "jsonrpc":"2.0", a method, and a string or number as its id`))
	}
}

func validID(id json.RawMessage) bool {
	const startsStringOrNumber = `"-0123456789`
	return len(id) > 0 && bytes.ContainsAny(id[:1], startsStringOrNumber)
}

// leadingID finds the ID in the start of a message that was cut short, so that
// its sender is not left waiting.
func leadingID(start []byte) json.RawMessage {
	d := json.NewDecoder(bytes.NewReader(start[:min(len(start), 4096)]))
	d.Token() // the opening brace
	for {
		var value json.RawMessage
		key, err := d.Token()
		if err != nil || d.Decode(&value) != nil {
			return nil
		}
		if key == "id" && validID(value) {
			return value
		}
	}
}

func (c *conn) notify(method string, params any) {
	c.send(notification{"2.0", method, params})
}

func (c *conn) send(message any) {
	line := append(compactJSON(message), '\n')
	log.Printf("-> %.500s", line)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.out.Write(line)
}

// compactJSON encodes v on one line, leaving <, > and & as they are.
func compactJSON(v any) []byte {
	var b bytes.Buffer
	e := json.NewEncoder(&b)
	e.SetEscapeHTML(false)
	if err := e.Encode(v); err != nil {
		panic(err) // only our own types are encoded
	}
	return b.Bytes()[:b.Len()-1]
}
