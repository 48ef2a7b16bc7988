package main

import (
	"strings"
	"time"
)

// inputDelay is how long a program must be silent before it can be waiting for input.
const inputDelay = 500 * time.Millisecond

var (
	yesNo    = lazyRegexp(`(?i)\by(es)?/no?\b`)
	question = lazyRegexp(`(?i)\by(es)?/n(o)?\b|[:?>$#\]] *$`)
)

// awaitsInput reports whether a program that fell silent after the unfinished
// line last is waiting for someone to type.
func (t tty) awaitsInput(last string) bool {
	mode, err := t.mode()
	reader, known := t.hasReader()
	switch {
	case err != nil:
		return false
	case mode.relayed: // the terminal that would tell is at the far end
		return question().MatchString(last)
	case reader, mode.cooked && !mode.echo:
		return true
	case !mode.cooked:
		return last != ""
	case known:
		return yesNo().MatchString(last) || strings.HasSuffix(last, "? ")
	}
	return question().MatchString(last)
}
