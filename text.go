package main

import (
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// clip quotes a caller's text for a message, cut short if it is long.
func clip(text string) string { return strconv.Quote(clipTo(text, 60)) }

// clipTo cuts text to at most n characters.
func clipTo(text string, n int) string {
	end, count := 0, 0
	for i := range text {
		if count++; count == n {
			end = i
		} else if count > n {
			return text[:end] + "…"
		}
	}
	return text
}

// head returns the longest start of text that is whole characters and at most n bytes.
func head(text string, n int) string {
	if len(text) <= n {
		return text
	}
	for i := 0; i < utf8.UTFMax-1 && n > 0 && !utf8.RuneStart(text[n]); i++ {
		n--
	}
	return text[:n]
}

// tail returns the longest end of text that is at most n bytes, in whole lines if
// that keeps over half.
func tail(text string, n int) string {
	if len(text) <= n {
		return text
	}
	if _, lines, _ := strings.Cut(text[len(text)-n-1:], "\n"); len(lines) > n/2 {
		return lines
	}
	text = text[len(text)-n:]
	for i := 0; i < utf8.UTFMax-1 && text != "" && !utf8.RuneStart(text[0]); i++ {
		text = text[1:]
	}
	return text
}

// someOf lists the first few items for a message.
func someOf(items []string) string {
	const most = 16
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}

// shellQuote makes text one word for any shell, fish too.
func shellQuote(text string) string {
	return "'" + strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`).Replace(text) + "'"
}

// squash drops white space, which line editors add and remove as they wrap.
func squash(text string) string { return strings.Join(strings.Fields(text), "") }

// harmless drops the characters that could drive a terminal.
func harmless(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
}

// randomID returns n random lower-case letters and digits, n at most 26.
func randomID(n int) string { return strings.ToLower(rand.Text()[:n]) }

// report lays out terminal text under headers, which are pairs of a name and a
// value. Those with no value are left out.
func report(output string, headers ...string) string {
	var b strings.Builder
	for i := 0; i < len(headers); i += 2 {
		if headers[i+1] != "" {
			fmt.Fprintf(&b, "%s: %s\n", headers[i], headers[i+1])
		}
	}
	return b.String() + "\n--- Output ---\n" + output
}

// squeeze drops the comments, blank lines and indentation of shell code.
func squeeze(code string) string {
	var kept []string
	for l := range strings.Lines(code) {
		if l = strings.TrimSpace(l); l != "" && l[0] != '#' {
			kept = append(kept, l)
		}
	}
	return strings.Join(kept, "\n")
}

// fill replaces placeholders, given in pairs with their values, in one pass.
func fill(code string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(code) }
