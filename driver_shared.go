package main

// This file has what several drivers need to turn a program's reports into
// events: a reader of transcripts, the meaning of API errors, and the words in
// which questions and obstacles are put to a person.

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	// longestCall is how long a program lets a call of our tools run. Their own
	// limits, of a few minutes, would cut a wait for another agent short.
	longestCall = 24 * time.Hour
	// retryCheckInterval is how often the screen is read for word of a repeated
	// request. A turn that is over sooner is never read for that.
	retryCheckInterval = 500 * time.Millisecond
)

// A transcriptReader follows a file of JSON Lines that a program appends to.
type transcriptReader struct {
	path   string
	offset int64
	stop   func()
}

// follow turns to the file at path, and calls wake whenever that is written.
func (t *transcriptReader) follow(path string, wake func()) {
	if path != t.path {
		t.path, t.offset = path, 0
	}
	if t.stop != nil {
		t.stop()
	}
	writes, stopWatching := watchWrites(path)
	done := make(chan struct{})
	t.stop = func() {
		close(done)
		stopWatching()
	}
	go func() {
		for {
			select {
			case <-writes:
				wake()
			case <-done:
				return
			}
		}
	}()
}

// read offers each whole line that is new to take, until that leaves one for later.
func (t *transcriptReader) read(take func(line []byte) (taken bool)) {
	info, err := os.Stat(t.path)
	if err != nil || info.Size() == t.offset {
		return
	}
	if info.Size() < t.offset { // it has been rewritten
		t.offset = 0
	}
	f, err := os.Open(t.path)
	if err != nil {
		log.Print(err)
		return
	}
	defer f.Close()
	lines := bufio.NewReader(io.NewSectionReader(f, t.offset, info.Size()))
	for {
		line, err := lines.ReadBytes('\n')
		if err != nil || !take(line) {
			return
		}
		t.offset += int64(len(line))
	}
}

// canResume reports whether a conversation's transcript is still there.
func canResume(was conversationRef) bool {
	_, err := os.Stat(was.Transcript)
	return err == nil && isName(was.ID)
}

// holdOfStatus says what an HTTP status from a model's API means for the task.
func holdOfStatus(status int) hold {
	switch {
	case status == 401, status == 403:
		return holdLogin
	case status == 429, status == 402: // too many requests, or no credit
		return holdLimit
	case status == 408, status >= 500:
		return holdOutage
	}
	return ""
}

var rateLimited = lazyRegexp(`(?i)\b429\b|rate.?limit|too many requests|quota|usage limit`)

// holdOfRetry tells from a program's words why it is repeating a request.
func holdOfRetry(problem string) hold {
	if rateLimited().MatchString(problem) {
		return holdLimit
	}
	return holdOutage
}

// An apiError is the body that the APIs of OpenAI and Google send with a failure.
type apiError struct {
	Message string          `json:"message"`
	Code    json.RawMessage `json:"code"`
}

// apiErrorIn finds such a body in a program's message. Without one, the message is given as it is.
func apiErrorIn(message string) apiError {
	var body struct{ Error apiError }
	if at := strings.IndexByte(message, '{'); at >= 0 {
		json.NewDecoder(strings.NewReader(message[at:])).Decode(&body)
	}
	switch inner := body.Error.Message; {
	case inner == "":
		return apiError{Message: message}
	case strings.HasPrefix(inner, "{"): // Google's client wraps one in another
		return apiError{apiErrorIn(inner).Message, body.Error.Code}
	}
	return body.Error
}

// A retryWatch reports that a program is repeating a request, which some say only on their screens.
type retryWatch struct {
	checked  time.Time
	retrying bool
}

// check reads the screen from time to time. reasonIn returns why it shows a retry, or "".
func (w *retryWatch) check(term terminal, reasonIn func(screen string) string) {
	if w.checked.IsZero() {
		w.checked = time.Now()
	}
	if time.Since(w.checked) < retryCheckInterval {
		return
	}
	reason := reasonIn(withoutBlankLines(term.lines(false)))
	switch {
	case reason != "" && !w.retrying:
		term.report(retrying{reason, holdOfRetry(reason)})
	case reason == "" && w.retrying:
		term.report(progressed{})
	}
	w.checked, w.retrying = time.Now(), reason != ""
}

// A toolsWait holds back the first task until the program has our tools, or toolsPatience has passed.
type toolsWait struct {
	listed bool
	began  time.Time
}

func (w *toolsWait) hear(m hookMessage) { w.listed = w.listed || m.ToolsListed }

// over is asked once the program is otherwise ready.
func (w *toolsWait) over() bool {
	if w.began.IsZero() {
		w.began = time.Now()
	}
	return w.listed || time.Since(w.began) > toolsPatience
}

// inputBoxObstacle is a driver's obstacle for a program that cannot set a draft aside.
func inputBoxObstacle(term terminal, isEmpty func() bool) string {
	empty, _ := poll(context.Background(), inputDelay, func() (bool, error) { return isEmpty(), nil }) // it may be redrawing
	if empty {
		return ""
	}
	return "its input box holds a draft, or is hidden; its tasks wait until you send or clear that: " + term.screen(500)
}

// A formQuestion is one of those that a model puts to the user through a tool.
// The programs agree on its shape, but for the name of one field.
type formQuestion struct {
	Question    string       `json:"question"`
	Type        string       `json:"type"`
	MultiSelect bool         `json:"multiSelect"`
	Multiple    bool         `json:"multiple"`
	Options     []formOption `json:"options"`
}

type formOption struct {
	Label       string `json:"label"`
	Description string `json:"description"`
}

// formIn returns the questions in such a tool's input.
func formIn(input []byte) []formQuestion {
	var form struct{ Questions []formQuestion }
	json.Unmarshal(input, &form)
	return form.Questions
}

func (q formQuestion) takesSeveral() bool { return q.MultiSelect || q.Multiple }

// askingFor words the question at an index of a form.
func askingFor(form []formQuestion, at int) questionAsked {
	q := form[at]
	a := questionAsked{text: q.Question}
	if len(form) > 1 {
		a.text += fmt.Sprintf(" (%d of %d)", at+1, len(form))
	}
	if q.Type == "yesno" {
		q.Options = []formOption{{Label: "Yes"}, {Label: "No"}}
	}
	for _, option := range q.Options {
		a.options = append(a.options, option.Label)
		if option.Description != "" {
			a.text += "\n" + option.Label + ": " + option.Description
		}
	}
	if q.takesSeveral() {
		a.text += "\nSeveral may be chosen, with commas between them."
	}
	return a
}

// permissionTo words a request for a permission. subject is the whole command, path or input.
func permissionTo(action, subject string) questionAsked {
	return questionAsked{text: strings.TrimSpace("Allow it to " + action + "? " + subject), permission: true}
}

// shellLine quotes a command for a program that runs its hooks with a shell.
func shellLine(argv []string) string {
	words := make([]string, len(argv))
	for i, word := range argv {
		words[i] = shellQuote(word)
	}
	return strings.Join(words, " ")
}

// takeVariable returns the value that a variable would have for the program. If the
// command itself sets it, that would override ours, so omit has the word to leave out.
func (plan launchPlan) takeVariable(name string) (value string, omit []argument) {
	line := plan.spec.Command
	at := strings.Index(" "+line, " "+name+"=")
	if at < 0 {
		return os.Getenv(name), nil
	}
	word := scanWord(line, at)
	return strings.TrimPrefix(word.text, name+"="), []argument{{start: word.start, end: word.end}}
}

// decodeSettings reads a program's settings, as people save them, into each of into. An empty file has none.
func decodeSettings(data []byte, into ...any) error {
	data = bytes.TrimSpace(plainJSON(data))
	if len(data) == 0 {
		return nil
	}
	for _, value := range into {
		if err := json.Unmarshal(data, value); err != nil {
			return err
		}
	}
	return nil
}

// withMember sets a member of a JSON object, which may be nil.
func withMember(object map[string]json.RawMessage, name string, value json.RawMessage) map[string]json.RawMessage {
	if object == nil {
		object = map[string]json.RawMessage{}
	}
	object[name] = value
	return object
}

// valueOf returns the last value that the command gives a flag with one of those names.
func (plan launchPlan) valueOf(flags ...string) (value string) {
	for _, a := range withFlags(plan.arguments, flags...) {
		value = strings.Join(a.values, " ")
	}
	return value
}

// writePrivateFiles writes private files, by their paths.
func writePrivateFiles(files map[string][]byte) error {
	for path, content := range files {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, content, 0o600); err != nil {
			return err
		}
	}
	return nil
}
