package main

// MCP's resources: the sessions, each pane and each command's result. A legacy
// client subscribes to them one by one, and a modern one listens to a set.

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"time"
)

const sessionsURI = "tmux://sessions"

// betweenUpdates spaces the notices of one resource, since each costs the client a read.
const betweenUpdates = 100 * time.Millisecond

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

// readResource returns a resource's content, and the pane, if any, that it is of.
func readResource(c *call, uri string, modern bool) (r resource, p pane, err error) {
	r = resource{URI: uri, MimeType: "text/plain"}
	var answer reply
	paneID, isPane := strings.CutPrefix(uri, "tmux://pane/")
	switch {
	case uri == sessionsURI:
		r.MimeType = "application/json"
		answer, err = listSessions(c, listSessionsArgs{})
	case isPane:
		p, err = c.tmux.pane("%" + strings.TrimPrefix(paneID, "%"))
		if err == nil {
			answer, err = capturePane(c, captureOf(p.ID, nil, false))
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
	return r, p, err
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
	last, p, err := readResource(c, uri, false)
	return func(ctx context.Context) {
		w := newWatcher("")
		if p.ID != "" {
			w = c.tmux.watch(p)
		}
		defer w.close()
		for w.pause(ctx, forever) == nil {
			now, _, err := readResource(c, uri, false)
			gone := errors.As(err, new(*rpcError))
			changed := gone || err == nil && now != last
			if !changed || ctx.Err() != nil {
				continue
			}
			s.notify("notifications/resources/updated", resourceEvent{Meta: meta{SubscriptionID: subscription}, URI: uri})
			if gone {
				return
			}
			last = now
			w.noteChange()
			sleep(ctx, betweenUpdates)
		}
	}, err
}

// subscribe starts a legacy subscription, in place of any to the same URI.
func (s *server) subscribe(uri string) error {
	watch, err := s.watchResource(s.app.newCall(s.listening, nil), uri, nil)
	if err != nil {
		return err
	}
	s.subscribed.cancel(uri)
	ctx, done := s.subscribed.add(s.listening, uri)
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
