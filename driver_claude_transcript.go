package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Claude Code appends to its transcript about ten times a second, as JSON Lines.
// This file reads from it what no hook tells: the tokens, and that a turn was interrupted.

// transcriptPatience is how long a turn's end waits for the transcript to catch up.
// Tokens that come later count for the agent, but not for the task.
const transcriptPatience = 2 * time.Second

// A claudeTranscript follows a conversation's transcript, and those of its subagents.
type claudeTranscript struct {
	since     time.Time // what is older was counted by an earlier run
	session   string
	main      transcriptReader
	subagents map[string]*transcriptReader // by file name
	counted   map[string]tokens            // by message: it has a line for each block, all with its usage

	refusals int // of ours, that the model has been told of

	endsDue int       // how many more ends the hooks have reported than it shows
	lastEnd time.Time // when the last of them was reported
	absent  bool      // a whole turn has left no file, so none is waited for
}

// follow turns to a session's transcript. Its path changes when Claude Code enters a worktree.
func (t *claudeTranscript) follow(session, path string, wake func()) {
	if session == t.session {
		t.main.path = path // the file has moved with all that we have read
	} else {
		t.session, t.subagents = session, map[string]*transcriptReader{}
	}
	t.main.follow(path, wake)
}

// expectEnd notes that a hook has reported the end of a turn.
func (t *claudeTranscript) expectEnd() { t.endsDue, t.lastEnd = t.endsDue+1, time.Now() }

// isBehind reports whether the last turn's end, and so its tokens, are still to come.
func (t *claudeTranscript) isBehind() bool {
	if t.endsDue > 0 && time.Since(t.lastEnd) > transcriptPatience {
		t.endsDue, t.absent = 0, t.main.offset == 0
	}
	return t.endsDue > 0 && (!t.absent || t.main.offset > 0)
}

// A claudeLine is a line of a transcript, as far as we use it.
type claudeLine struct {
	Type      string    `json:"type"`
	Subtype   string    `json:"subtype"`
	PromptID  string    `json:"promptId"`
	Failure   bool      `json:"isApiErrorMessage"`
	Timestamp time.Time `json:"timestamp"`
	Message   struct {
		ID    string `json:"id"`
		Usage struct {
			Input        int64 `json:"input_tokens"`
			CacheWritten int64 `json:"cache_creation_input_tokens"`
			CacheRead    int64 `json:"cache_read_input_tokens"`
			Output       int64 `json:"output_tokens"`
		} `json:"usage"`
	} `json:"message"`
}

const claudeInterruption = `"text":"[Request interrupted by user`

// read returns the tokens that are new, and the ID of a prompt whose turn has been interrupted since the last call.
func (t *claudeTranscript) read() (used tokens, interrupted string) {
	t.readLines(&t.main, func(l claudeLine, raw []byte) {
		used = used.plus(t.count(l))
		if l.Subtype == "stop_hook_summary" || l.Failure {
			t.endsDue--
		}
		if l.Type == "user" && bytes.Contains(raw, []byte(claudeRefusal)) {
			t.refusals++
		}
		if l.Type == "user" && bytes.Contains(raw, []byte(claudeInterruption)) {
			interrupted = l.PromptID
		}
	})
	return used, interrupted
}

// readSubagents returns the tokens that are new in the subagents' transcripts.
func (t *claudeTranscript) readSubagents() (used tokens) {
	dir := filepath.Join(strings.TrimSuffix(t.main.path, ".jsonl"), "subagents")
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasSuffix(name, ".jsonl") {
			continue
		}
		if t.subagents[name] == nil {
			t.subagents[name] = new(transcriptReader)
		}
		t.subagents[name].path = filepath.Join(dir, name)
		t.readLines(t.subagents[name], func(l claudeLine, _ []byte) { used = used.plus(t.count(l)) })
	}
	return used
}

// count returns the tokens that a line adds to those counted for its message.
func (t *claudeTranscript) count(l claudeLine) tokens {
	if l.Type != "assistant" {
		return tokens{}
	}
	u, was := l.Message.Usage, t.counted[l.Message.ID]
	now := tokens{max(was.Input, u.Input+u.CacheWritten+u.CacheRead), max(was.Cached, u.CacheRead), max(was.Output, u.Output)}
	t.counted[l.Message.ID] = now
	return tokens{now.Input - was.Input, now.Cached - was.Cached, now.Output - was.Output}
}

// readLines calls each for the lines that are new in a file, and may matter.
func (t *claudeTranscript) readLines(file *transcriptReader, each func(l claudeLine, raw []byte)) {
	file.read(func(raw []byte) bool {
		matters := slices.ContainsFunc([]string{`"usage":`, `"stop_hook_summary"`, claudeInterruption, claudeRefusal},
			func(mark string) bool { return bytes.Contains(raw, []byte(mark)) })
		var l claudeLine
		if matters && json.Unmarshal(raw, &l) == nil && l.Timestamp.After(t.since) {
			each(l, raw)
		}
		return true
	})
}
