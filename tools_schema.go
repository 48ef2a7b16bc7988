package main

// This file describes a tool's arguments, from the tags of its arguments struct. The
// same description gives the JSON Schema, the command line's flags and the checks.

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

const maxText = 1 << 20

// arguments are a call's, as they came.
type arguments map[string]json.RawMessage

// A param is one field of a tool's arguments struct, described by its tags:
//
//	json   its name
//	arg    any of: required; target (-t on the command line); positional (there, though
//	       optional); blank (any text at all, even if empty)
//	help   its description
//	enum   the strings allowed, with commas between
//	range  the least and greatest number allowed, with a comma between
//
// A field is a string, bool, int, float64, []string or map[string]string, or a
// pointer to one where absent differs from zero.
type param struct {
	name, help                          string
	required, target, positional, blank bool
	enum                                []string
	least, most                         float64
	kind                                reflect.Kind
	index                               []int
}

func paramsOf(args reflect.Type) (params []param) {
	for _, f := range reflect.VisibleFields(args) {
		if f.Anonymous || f.Tag.Get("json") == "" {
			continue
		}
		is := func(word string) bool { return slices.Contains(strings.Split(f.Tag.Get("arg"), ","), word) }
		p := param{
			name: f.Tag.Get("json"), help: f.Tag.Get("help"), kind: f.Type.Kind(), index: f.Index,
			required: is("required"), target: is("target"), positional: is("positional"), blank: is("blank"),
			least: math.MinInt32, most: math.MaxInt32,
		}
		if p.kind == reflect.Pointer {
			p.kind = f.Type.Elem().Kind()
		}
		if enum := f.Tag.Get("enum"); enum != "" {
			p.enum = strings.Split(enum, ",")
		}
		if p.kind == reflect.Float64 { // always seconds
			p.least, p.most = 0, 3600
		}
		if limits := f.Tag.Get("range"); limits != "" {
			fmt.Sscanf(limits, "%f,%f", &p.least, &p.most)
		}
		params = append(params, p)
	}
	return params
}

// jsonType is the parameter's type in JSON Schema.
func (p param) jsonType() string {
	switch p.kind {
	case reflect.Bool:
		return "boolean"
	case reflect.Int:
		return "integer"
	case reflect.Float64:
		return "number"
	case reflect.Slice:
		return "array"
	case reflect.Map:
		return "object"
	}
	return "string"
}

// A schema keeps to the part of JSON Schema that every host passes on. Limits and
// defaults go in descriptions, since some strip them.
type schema struct {
	Type        string            `json:"type"`
	Description string            `json:"description,omitzero"`
	Enum        []string          `json:"enum,omitzero"`
	Items       *schema           `json:"items,omitzero"`
	Values      *schema           `json:"additionalProperties,omitzero"`
	Properties  map[string]schema `json:"properties,omitzero"`
	Required    []string          `json:"required,omitzero"`
}

func (t *tool) schema() schema {
	s := schema{Type: "object", Properties: map[string]schema{}}
	for _, p := range t.params() {
		property := schema{Type: p.jsonType(), Description: p.help, Enum: p.enum}
		switch p.kind {
		case reflect.Slice:
			property.Items = &schema{Type: "string"}
		case reflect.Map:
			property.Values = &schema{Type: "string"}
		}
		s.Properties[p.name] = property
		if p.required {
			s.Required = append(s.Required, p.name)
		}
	}
	return s
}

// decode checks given, and returns the tool's arguments struct.
func (t *tool) decode(given arguments) (any, error) {
	params := t.params()
	var names []string
	for _, p := range params {
		names = append(names, p.name)
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("unknown argument %s; %s takes %s", quoted(name), t.name, cmp.Or(strings.Join(names, ", "), "none"))
		}
	}
	args := reflect.New(t.args).Elem()
	for _, p := range params {
		raw := given[p.name]
		if raw == nil || string(raw) == "null" {
			if p.required {
				return nil, fmt.Errorf("%s needs the argument %s", t.name, p.name)
			}
			continue
		}
		value, err := p.decode(raw)
		if err != nil {
			return nil, fmt.Errorf("%s %w", p.name, err)
		}
		into := args.FieldByIndex(p.index)
		if into.Kind() == reflect.Pointer {
			into.Set(reflect.New(into.Type().Elem()))
			into = into.Elem()
		}
		into.Set(reflect.ValueOf(value).Convert(into.Type()))
	}
	return args.Interface(), nil
}

// decode reads one value. Models often quote numbers and booleans, or do not
// quote a text that looks like one, so both ways count.
func (p param) decode(raw json.RawMessage) (any, error) {
	text, scalar := scalarText(raw)
	wrong := func(want string) error { return fmt.Errorf("must be %s, not %s", want, clipTo(string(raw), 60)) }
	switch p.kind {
	case reflect.Bool:
		if text != "true" && text != "false" {
			return nil, wrong("true or false")
		}
		return text == "true", nil
	case reflect.Int, reflect.Float64:
		n, err := strconv.ParseFloat(text, 64)
		what, fits := "a number of seconds", err == nil && p.least <= n && n <= p.most
		if p.kind == reflect.Int {
			what, fits = "a whole number", fits && n == math.Trunc(n)
		}
		if !fits {
			return nil, wrong(fmt.Sprintf("%s from %.0f to %.0f", what, p.least, p.most))
		}
		return n, nil
	case reflect.Slice:
		var raws []json.RawMessage
		if json.Unmarshal(raw, &raws) != nil {
			return nil, wrong("an array of strings")
		}
		items := make([]string, len(raws))
		for i, item := range raws {
			items[i], scalar = scalarText(item)
			if !scalar {
				return nil, wrong("an array of strings")
			}
		}
		return items, checkSize(len(raw))
	case reflect.Map:
		var raws map[string]json.RawMessage
		if json.Unmarshal(raw, &raws) != nil {
			return nil, wrong("an object of strings")
		}
		items := map[string]string{}
		for key, item := range raws {
			items[key], scalar = scalarText(item)
			if !scalar {
				return nil, wrong("an object of strings")
			}
		}
		return items, checkSize(len(raw))
	}
	switch {
	case !scalar:
		return nil, wrong("a string")
	case p.enum != nil && !slices.Contains(p.enum, text):
		return nil, wrong("one of " + strings.Join(p.enum, ", "))
	case text == "" && p.required && !p.target && !p.blank:
		return nil, fmt.Errorf("must not be empty")
	case strings.Contains(text, "\x00") && !p.blank:
		return nil, fmt.Errorf("must not hold a NUL character")
	}
	return text, checkSize(len(text))
}

func checkSize(n int) error {
	if n > maxText {
		return fmt.Errorf("is %d bytes, over the limit of 1 MiB; put it in a file", n)
	}
	return nil
}

// scalarText returns the text of a JSON string, number or boolean.
func scalarText(raw json.RawMessage) (text string, ok bool) {
	if bytes.HasPrefix(raw, []byte(`"`)) {
		err := json.Unmarshal(raw, &text)
		return text, err == nil
	}
	return string(raw), len(raw) > 0 && !bytes.ContainsAny(raw[:1], "[{n")
}
