package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"
)

// bareError drops the name of a temporary file from an error.
func bareError(err error) error { return cmp.Or(errors.Unwrap(err), err) }

type newFile struct {
	path    string
	content any
}

// writeFiles replaces files atomically and durably. All are written, under names
// that begin with temp, before the first is moved into place, so a full disk changes none.
func writeFiles(temp string, files []newFile) (err error) {
	bulk := len(files) > 200 && runtime.GOOS == "linux" // one sync of everything is quicker, and there it waits
	defer func() {
		for i := 0; err != nil && i < len(files); i++ {
			os.Remove(fmt.Sprint(temp, i))
		}
	}()
	for i, file := range files {
		var text bytes.Buffer
		json.Indent(&text, compactJSON(file.content), "", "  ")
		err := os.WriteFile(fmt.Sprint(temp, i), append(text.Bytes(), '\n'), 0o600)
		if err == nil && !bulk {
			err = syncPath(fmt.Sprint(temp, i))
		}
		if err != nil {
			return err
		}
	}
	if bulk {
		syscall.Sync()
	}
	dirs := map[string]bool{}
	for i, file := range files {
		if err := os.Rename(fmt.Sprint(temp, i), file.path); err != nil {
			return err
		}
		dirs[filepath.Dir(file.path)] = true
	}
	for dir := range dirs {
		syncPath(dir) // not every file system can
	}
	return nil
}

func syncPath(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}

// A stateFile is the contents of a file, which can say what is wrong with them.
type stateFile interface{ check() error }

func (f *teamFile) check() error { return checkAgents(f.Agents) }

func readState(path string, into stateFile) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := parseState(data, into); err != nil {
		return fmt.Errorf("cannot use %s: %w. The file was left as it is", path, err)
	}
	return nil
}

const byteOrderMark = "\xef\xbb\xbf"

// parseState is strict, because what it passed over would be lost at the next save.
func parseState(data []byte, into stateFile) error {
	data = bytes.TrimPrefix(data, []byte(byteOrderMark))
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return errors.New("it is damaged, or its encoding is not UTF-8; save it as UTF-8, or move it away")
	}
	var header struct {
		Version *int `json:"version"`
	}
	err := json.Unmarshal(data, &header)
	switch {
	case err != nil:
	case header.Version == nil || *header.Version < 1:
		return errors.New(`it has no "version", so it is damaged or not from tmux-mcp; repair it, or move it away`)
	case *header.Version > stateVersion:
		return fmt.Errorf("it has version %d, which is newer than this tmux-mcp reads (%d); upgrade tmux-mcp", *header.Version, stateVersion)
	default:
		d := json.NewDecoder(bytes.NewReader(data))
		d.DisallowUnknownFields()
		if err = d.Decode(into); err == nil {
			err = into.check()
		}
	}
	if err == nil {
		return nil
	}
	what := strings.TrimPrefix(err.Error(), "json: ")
	if bad := new(json.SyntaxError); errors.As(err, &bad) {
		what = fmt.Sprintf("not valid JSON at line %d: %s", 1+bytes.Count(data[:bad.Offset], []byte("\n")), what)
	} else if bad := new(json.UnmarshalTypeError); errors.As(err, &bad) {
		what = fmt.Sprintf("%s cannot be a JSON %s", cmp.Or(strings.Replace(bad.Field, ".task.", ".", 1), "the whole"), bad.Value)
	} else if bad := new(time.ParseError); errors.As(err, &bad) {
		what = clip(bad.Value) + " is not a time like 2026-01-02T15:04:05Z"
	}
	return fmt.Errorf("it is damaged (%s); repair it, or move it away", clipTo(what, 300))
}
