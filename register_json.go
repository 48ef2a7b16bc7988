package main

// Changing one value in a person's JSON settings. Every other byte stays as it
// is, including comments, the order of keys and the layout.

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// A jsonFile holds an object, which may have comments and trailing commas.
type jsonFile struct {
	path string
	text []byte
}

// readJSONFile takes a file that is missing or empty for an empty object.
func readJSONFile(path string) (*jsonFile, error) {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if len(bytes.TrimSpace(plainJSON(text))) == 0 {
		text = append(text, "\n{\n}\n"...)
		text = bytes.TrimLeft(text, "\n")
	}
	if err := json.Unmarshal(plainJSON(text), new(struct{})); err != nil {
		return nil, fmt.Errorf("%s is not a JSON object: %w", path, err)
	}
	return &jsonFile{path, text}, nil
}

// locate follows keys as far as they exist. It returns the offsets of the value
// reached, and the keys that are left. Of two equal keys the last counts, as in JavaScript.
func locate(plain []byte, keys []string) (start, end int, left []string) {
	start, end = bytes.IndexAny(plain, "{n"), len(bytes.TrimRight(plain, " \t\r\n"))
	for ; len(keys) > 0 && plain[start] == '{'; keys = keys[1:] {
		object, found := start, false
		d := json.NewDecoder(bytes.NewReader(plain[start:end]))
		d.Token() // the opening brace
		for d.More() {
			var value json.RawMessage
			key, _ := d.Token()
			d.Decode(&value)
			if key == keys[0] {
				end = object + int(d.InputOffset())
				start, found = end-len(value), true
			}
		}
		if !found {
			break
		}
	}
	return start, end, keys
}

// get returns the value that keys lead to, or nil.
func (f *jsonFile) get(keys ...string) json.RawMessage {
	plain := plainJSON(f.text)
	start, end, left := locate(plain, keys)
	if len(left) > 0 || plain[start] == 'n' {
		return nil
	}
	return plain[start:end]
}

// set puts value where keys lead, and makes the objects on the way that are missing.
func (f *jsonFile) set(value json.RawMessage, keys ...string) {
	plain := plainJSON(f.text)
	start, end, left := locate(plain, keys)
	for _, key := range slices.Backward(left) {
		value = fmt.Appendf(nil, "{%s:%s}", compactJSON(key), value)
	}
	depth := len(keys) - len(left)
	var laidOut bytes.Buffer
	json.Indent(&laidOut, value, string(bytes.Repeat([]byte("  "), depth)), "  ")
	if len(left) == 0 || plain[start] != '{' {
		f.text = slices.Concat(f.text[:start], laidOut.Bytes(), f.text[end:])
		return
	}
	// The new member goes first in its object, where no comment or comma can be in the way.
	member := bytes.TrimRight(laidOut.Bytes()[1:laidOut.Len()-1], " \n")
	if hasMembers := len(bytes.TrimSpace(plain[start+1:end-1])) > 0; hasMembers {
		member = append(member, ',')
	}
	f.text = slices.Concat(f.text[:start+1], member, f.text[start+1:])
}

// save replaces the file in one step. A symbolic link stays one, and the mode is kept.
func (f *jsonFile) save() error {
	path := resolveExisting(f.path)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	temporary := path + "." + randomID(8)
	defer os.Remove(temporary)
	if err := os.WriteFile(temporary, f.text, mode); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}
