package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// This file reads the JSON of the state and of team files, any of which a person
// may have edited. It is strict, because what it passed over would be lost at
// the next save, and each of its errors says what is wrong and where.

// A stateFile is the contents of a file, which can say what is wrong with them.
type stateFile interface {
	version() int
	check() error
}

func readState(path string, into stateFile) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return parseFile(path, data, into)
}

// parseFile is parseState, with the file's path in any error.
func parseFile(path string, data []byte, into stateFile) error {
	if _, isTeamFile := into.(*savedTeam); isTeamFile { // we never rewrite one, so its comments are safe
		data = plainJSON(data)
	}
	if err := parseState(data, into); err != nil {
		return fmt.Errorf("cannot use %s: %w. The file was left as it is", path, err)
	}
	return nil
}

const byteOrderMark = "\xef\xbb\xbf"

// parseState may change data.
func parseState(data []byte, into stateFile) error {
	data = bytes.TrimPrefix(data, []byte(byteOrderMark))
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return errors.New("it is damaged, or its encoding is not UTF-8; save it as UTF-8, or move it away")
	}
	err := decodeStrictly(data, into)
	if err == nil && into.version() == stateVersion {
		return damaged(data, into.check())
	}
	// Bad syntax, or another version, explains any other fault.
	var header struct {
		Version int `json:"version"`
	}
	if err := json.Unmarshal(data, &header); err != nil {
		return damaged(data, err)
	}
	switch {
	case header.Version > stateVersion:
		return fmt.Errorf("it has version %d, which is newer than this tmux-mcp reads (%d); upgrade tmux-mcp", header.Version, stateVersion)
	case err != nil:
		return damaged(data, err)
	}
	return errors.New(`it has no "version", so it is damaged or not from tmux-mcp; repair it, or move it away`)
}

func decodeStrictly(data []byte, into any) error {
	if err := tidyJSON(data); err != nil {
		return err
	}
	d := json.NewDecoder(bytes.NewReader(data))
	d.DisallowUnknownFields()
	if err := d.Decode(into); err != nil {
		return err
	}
	if len(bytes.Trim(data[d.InputOffset():], " \t\r\n")) > 0 {
		return errors.New("there is more after its end")
	}
	return nil
}

// damaged puts an error about data, if any, in plain words.
func damaged(data []byte, err error) error {
	if err == nil {
		return nil
	}
	what := strings.TrimPrefix(err.Error(), "json: ")
	if bad := new(json.SyntaxError); errors.As(err, &bad) {
		what = fmt.Sprintf("not valid JSON at line %d: %s", lineAt(data, int(bad.Offset)), what)
		if r, size := utf8.DecodeRune(data[max(bad.Offset-1, 0):]); size > 1 { // the decoder names only its first byte
			what = fmt.Sprintf("not valid JSON at line %d: it has %#U where only plain quotes and spaces will do", lineAt(data, int(bad.Offset)), r)
		}
	} else if bad := new(json.UnmarshalTypeError); errors.As(err, &bad) {
		field := cmp.Or(bad.Field[strings.LastIndex(bad.Field, ".")+1:], "the whole")
		what = fmt.Sprintf("%s cannot be a JSON %s, at line %d", field, bad.Value, lineAt(data, int(bad.Offset)))
	} else if bad := new(time.ParseError); errors.As(err, &bad) {
		what = quoted(bad.Value) + " is not a time like 2026-01-02T15:04:05Z"
	}
	return fmt.Errorf("it is damaged (%s); repair it, or move it away", clipTo(what, 300))
}

func lineAt(data []byte, offset int) int { return 1 + bytes.Count(data[:offset], []byte("\n")) }

// tidyJSON does what encoding/json does not. It refuses a key that comes twice in
// one object, of which the second would silently win. And it rewrites, in place,
// a time that has a space or small letters for its T and Z, as RFC 3339 allows.
// Text that is not JSON is left for the decoder to refuse.
func tidyJSON(data []byte) error {
	type object struct {
		keys     map[string]bool
		metadata bool // its keys are the user's own, and not the names of fields
	}
	var open []object
	var key string
	for at := 0; at < len(data); at++ {
		switch {
		case data[at] == '{':
			open = append(open, object{map[string]bool{}, key == "metadata"})
		case data[at] == '}' && len(open) > 0:
			open, key = open[:len(open)-1], ""
		case data[at] == '"' && len(open) > 0:
			in, text := open[len(open)-1], data[at:stringEnd(data, at)]
			at += len(text) - 1
			if isKey := bytes.HasPrefix(bytes.TrimLeft(data[at+1:], " \t\r\n"), []byte(":")); !isKey {
				if !in.metadata && slices.Contains(timeKeys, key) {
					tidyTime(text)
				}
				continue
			}
			key = keyOf(text)
			if !in.metadata {
				key = strings.ToLower(key) // the decoder ignores the case of a field's name
			}
			if in.keys[key] {
				return fmt.Errorf("the key %s comes twice in one object, at line %d", quoted(keyOf(text)), lineAt(data, at))
			}
			in.keys[key] = true
		}
	}
	return nil
}

var timeKeys = []string{"createdat", "startedat", "finishedat", "since"}

// stringEnd returns the index after the JSON string that begins at start.
func stringEnd(data []byte, start int) int {
	for at := start + 1; at < len(data); at++ {
		if data[at] == '\\' {
			at++
		} else if data[at] == '"' {
			return at + 1
		}
	}
	return len(data)
}

// keyOf returns the text of a JSON string.
func keyOf(literal []byte) (key string) {
	if bytes.IndexByte(literal, '\\') < 0 {
		return string(bytes.Trim(literal, `"`))
	}
	json.Unmarshal(literal, &key)
	return key
}

// tidyTime takes a JSON string, with its quotes.
func tidyTime(literal []byte) {
	const separator = len(`"2006-01-02`)
	if len(literal) <= separator {
		return
	}
	if literal[separator] == ' ' || literal[separator] == 't' {
		literal[separator] = 'T'
	}
	if zone := len(literal) - len(`Z"`); literal[zone] == 'z' {
		literal[zone] = 'Z'
	}
}
