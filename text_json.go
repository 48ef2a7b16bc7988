package main

// Reading settings files as people write them, which is not quite JSON.

import (
	"bytes"
	"encoding/json"
)

var (
	jsonComment   = lazyRegexp(`"(?:[^"\\]|\\.)*"|//[^\n]*|/\*(?s:.*?)\*/|\A\x{feff}`)
	trailingComma = lazyRegexp(`"(?:[^"\\]|\\.)*"|,\s*[}\]]`)
)

// plainJSON turns comments, trailing commas and a byte order mark into spaces, so
// that offsets still hold. Both patterns match strings too, in order to skip them.
func plainJSON(text []byte) []byte {
	if json.Valid(text) {
		return text
	}
	text = jsonComment().ReplaceAllFunc(text, func(match []byte) []byte {
		if match[0] == '"' {
			return match
		}
		return bytes.Repeat([]byte(" "), len(match))
	})
	return trailingComma().ReplaceAllFunc(text, func(match []byte) []byte {
		if match[0] == '"' {
			return match
		}
		return append([]byte(" "), match[1:]...)
	})
}
