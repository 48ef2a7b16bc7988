package main

import (
	"os"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// A keypress is a key or a paste. A sequence that means nothing here is the zero value.
type keypress struct {
	name string // as tmux spells it; empty for a paste
	text string // what it types, if anything
}

// How long the rest of an escape sequence, or of a paste, may take to come.
const (
	escapePatience = 25 * time.Millisecond
	pastePatience  = time.Second
)

// readKeys hands input to the loop. It does not read again until the loop is done
// with it, so a key that lends the terminal out leaves no reader behind.
func (u *tui) readKeys() {
	defer u.quit()
	var unread string // these two belong to the loop
	var reads int
	take := func(final bool) {
		for unread != "" && u.ctx.Err() == nil {
			k, n := parseKey(unread, final)
			if n == 0 {
				return
			}
			unread = unread[n:]
			u.press(k)
		}
	}
	for buf, taken := make([]byte, 64<<10), make(chan struct{}); u.ctx.Err() == nil; <-taken {
		n, err := os.Stdin.Read(buf)
		if err != nil {
			return
		}
		u.post(u.ctx, func() {
			defer func() { taken <- struct{}{} }()
			unread += string(buf[:n])
			reads++
			if take(false); unread == "" {
				return
			}
			patience, then := escapePatience, reads
			if strings.HasPrefix(unread, pasteStart) {
				patience = pastePatience
			}
			time.AfterFunc(patience, func() { u.post(u.ctx, func() { take(reads == then) }) })
		})
	}
}

// parseKey returns the first key in input, which is not empty, and its length.
// That is 0 if more may follow, unless final says that nothing will.
func parseKey(input string, final bool) (k keypress, n int) {
	if rest, ok := strings.CutPrefix(input, pasteStart); ok {
		text, rest, whole := strings.Cut(rest, pasteEnd)
		if !whole && !final {
			return k, 0
		}
		return keypress{text: strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)}, len(input) - len(rest)
	}
	r, n := utf8.DecodeRuneInString(input)
	whole := utf8.FullRuneInString(input) && input != "\x1b"
	if strings.HasPrefix(input, "\x1b[") || strings.HasPrefix(input, "\x1bO") {
		n, whole = sequenceLength(input)
	}
	if !whole && !final {
		return k, 0
	}
	switch k.name = nameOfKey(input[:n]); {
	case r == ' ':
		k.text = " "
	case k.name != "" || r == '\x1b' || r == utf8.RuneError:
	case r < ' ':
		k.name = "C-" + string(unicode.ToLower(r+'@'))
	case !unicode.IsControl(r):
		k.name, k.text = input[:n], input[:n]
	}
	return k, n
}

// otherKeys are what terminals send beside the forms in namedKeys.
var otherKeys = [][2]string{
	{"Up", "\x1bOA"}, {"Down", "\x1bOB"}, {"Right", "\x1bOC"}, {"Left", "\x1bOD"}, {"BSpace", "\b"}, {"Enter", "\n"},
	{"Home", "\x1b[H"}, {"Home", "\x1bOH"}, {"Home", "\x1b[7~"}, {"End", "\x1b[F"}, {"End", "\x1bOF"}, {"End", "\x1b[8~"},
}

func nameOfKey(sent string) string {
	for _, key := range slices.Concat(namedKeys, otherKeys) {
		if key[1] == sent {
			return key[0]
		}
	}
	return ""
}

// sequenceLength measures what begins with ESC and one more byte: parameters,
// then a final byte. It is not whole if text ends first.
func sequenceLength(text string) (n int, whole bool) {
	for n = 2; n < len(text); n++ {
		if c := text[n]; '@' <= c && c <= '~' {
			return n + 1, true
		} else if c < ' ' || c > '~' {
			return n, true
		}
	}
	return n, false
}
