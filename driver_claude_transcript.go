package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Claude Code appends to its transcript about ten times a second, as JSON Lines.
// This file reads from it what no hook tells: the tokens, and that a turn was interrupted.

// A claudeTranscript follows a conversation's transcript, and those of its subagents.
type claudeTranscript struct {
	since   time.Time // what is older was counted by an earlier run
	session string
	path    string
	offsets map[string]int64  // how much of each file has been read, by its base name, which a move keeps
	counted map[string]tokens // by message: it has a line for each block, all with its usage
	endsDue int               // how many Stop hooks have run that it does not show yet
}

func (t *claudeTranscript) follow(session, path string) {
	if session != t.session {
		t.session, t.offsets = session, map[string]int64{}
	}
	t.path = path
}

// A claudeLine is a line of a transcript, as far as we use it.
type claudeLine struct {
	Type      string    `json:"type"`
	Subtype   string    `json:"subtype"`
	PromptID  string    `json:"promptId"`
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

// read returns the tokens that are new, and the ID of a prompt whose turn has been
// interrupted since the last call. Subagents' files are read only when asked for.
func (t *claudeTranscript) read(subagents bool) (used tokens, interrupted string) {
	if t.path == "" {
		return used, ""
	}
	if t.counted == nil {
		t.counted = map[string]tokens{}
	}
	t.readFile(t.path, func(l claudeLine, raw []byte) {
		used = used.plus(t.count(l))
		if l.Subtype == "stop_hook_summary" {
			t.endsDue = max(0, t.endsDue-1)
		}
		if l.Type == "user" && bytes.Contains(raw, []byte(claudeInterruption)) {
			interrupted = l.PromptID
		}
	})
	if !subagents {
		return used, interrupted
	}
	dir := filepath.Join(strings.TrimSuffix(t.path, ".jsonl"), "subagents")
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".jsonl") {
			t.readFile(filepath.Join(dir, entry.Name()), func(l claudeLine, _ []byte) { used = used.plus(t.count(l)) })
		}
	}
	return used, interrupted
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

// readFile calls each for the whole lines that are new in a file, and may matter.
func (t *claudeTranscript) readFile(path string, each func(l claudeLine, raw []byte)) {
	name := filepath.Base(path)
	info, err := os.Stat(path)
	if err != nil || info.Size() == t.offsets[name] {
		return
	}
	if info.Size() < t.offsets[name] { // it has been rewritten
		t.offsets[name] = 0
	}
	f, err := os.Open(path)
	if err != nil {
		return
	}
	defer f.Close()
	lines := bufio.NewReader(io.NewSectionReader(f, t.offsets[name], info.Size()))
	for {
		raw, err := lines.ReadBytes('\n')
		if err != nil {
			return
		}
		t.offsets[name] += int64(len(raw))
		matters := bytes.Contains(raw, []byte(`"usage":`)) || bytes.Contains(raw, []byte(`"stop_hook_summary"`)) ||
			bytes.Contains(raw, []byte(claudeInterruption))
		var l claudeLine
		if matters && json.Unmarshal(raw, &l) == nil && l.Timestamp.After(t.since) {
			each(l, raw)
		}
	}
}
