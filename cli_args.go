package main

import (
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"
	"unicode"
	"unicode/utf8"
)

// flagName is how the command line spells a parameter.
func (p param) flagName() string {
	if p.target {
		return "t"
	}
	var b strings.Builder
	for _, r := range p.name {
		if unicode.IsUpper(r) {
			b.WriteByte('-')
		}
		b.WriteRune(unicode.ToLower(r))
	}
	return b.String()
}

func (p param) isPositional() bool { return !p.target && (p.required || p.positional) }

// parseCommandLine turns words into the arguments that an MCP client would send.
func parseCommandLine(t *tool, opts *options, words []string) (line commandLine, err error) {
	fs := opts.flags()
	fs.BoolVar(&line.json, "json", false, "")
	if t.name == "watch-pane" {
		fs.BoolVar(&line.follow, "follow", false, "")
	}
	params := t.params()
	values := map[string][]string{}
	for _, p := range params {
		set := func(value string) error {
			values[p.name] = append(values[p.name], value)
			return nil
		}
		if p.kind == reflect.Bool {
			fs.BoolFunc(p.flagName(), "", set)
		} else {
			fs.Func(p.flagName(), "", set)
		}
	}
	rest, err := parseAnywhere(fs, words)
	if err != nil {
		return line, fmt.Errorf("%w (a text that begins with - goes last, after --)", err)
	}
	line.args = arguments{}
	for _, p := range params {
		given := values[p.name]
		if p.isPositional() && given == nil && len(rest) > 0 {
			given, rest = rest[:1], rest[1:]
		}
		if given == nil && p.required {
			return line, fmt.Errorf("%s needs %s", t.name, p.usage())
		}
		if given != nil {
			if line.args[p.name], err = p.encode(given); err != nil {
				return line, err
			}
		}
	}
	if len(rest) > 0 {
		return line, fmt.Errorf("unexpected argument %s (quote a text that has spaces)", clip(rest[0]))
	}
	return line, nil
}

// encode turns the values given for a parameter into JSON.
func (p param) encode(given []string) ([]byte, error) {
	switch p.kind {
	case reflect.Slice:
		return compactJSON(given), nil
	case reflect.Map:
		pairs := map[string]string{}
		for _, pair := range given {
			key, value, ok := strings.Cut(pair, "=")
			if !ok {
				return nil, fmt.Errorf("--%s takes KEY=VALUE, not %s", p.flagName(), clip(pair))
			}
			pairs[key] = value
		}
		return compactJSON(pairs), nil
	}
	text := given[len(given)-1]
	if text == "-" && p.kind == reflect.String && !p.target {
		input, err := io.ReadAll(io.LimitReader(os.Stdin, maxText+2))
		if err != nil {
			return nil, err
		}
		if text = strings.TrimSuffix(string(input), "\n"); len(text) > maxText {
			return nil, fmt.Errorf("%s is over the limit of 1 MiB", p.name)
		}
	}
	if !utf8.ValidString(text) { // JSON would quietly replace the bytes
		return nil, fmt.Errorf("%s is not valid UTF-8", p.name)
	}
	return compactJSON(text), nil
}
