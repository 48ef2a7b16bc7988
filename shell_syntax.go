package main

// This file reads just enough of a command's syntax to plan how it is run:
// whether it could end the shell, which words it calls, and whether it is whole.
// A doubt is always settled on the safe side, and the shell has the last word.

import (
	"slices"
	"strconv"
	"strings"
)

var (
	bareExit = lazyRegexp(`^\s*(?:(?:exit|logout)(?: +(\d+))?|exec +(\S+)(?: +(?:-[il]+|--login))*)\s*;?\s*$`)
	heredoc  = lazyRegexp(`^<<-?[ \t]*(?:'([^'\n]*)'|"([^"\n]*)"|\\?([^\s;&|<>()]+))`)
	redirect = lazyRegexp(`^(\d*|\{\w+\}|&)[<>]`)
)

// leavesShell returns the exit status of a command that is nothing but exit, or
// exec of a shell. Such a command is meant as it stands.
func leavesShell(command string, previous int) *int {
	m := bareExit().FindStringSubmatch(command)
	switch {
	case m == nil, m[2] != "" && shellNamed(m[2]) == "" && strings.Trim(m[2], `"`) != "$SHELL":
		return nil
	case m[2] != "":
		return new(int)
	case m[1] != "":
		previous, _ = strconv.Atoi(m[1])
	}
	previous &= 0xff
	return &previous
}

// An invocation is a command word, outside any subshell, and its arguments. A
// function's definition counts as one of "function".
type invocation struct {
	name     string
	args     []string
	inBraces bool
}

func invocations(code string, s shell) (all []invocation) {
	braces := 0
	for _, words := range simpleCommands(code, s) {
		for len(words) > 0 {
			skip := 1
			switch word := words[0]; {
			case word == "function" && len(words) > 1:
				skip = 2
				fallthrough
			case strings.HasSuffix(word, "()"):
				all = append(all, invocation{"function", nil, braces > 0})
			case word == "{":
				braces++
			case word == "}":
				braces--
			case redirect().MatchString(word) && strings.ContainsAny(word[len(word)-1:], "<>"):
				skip = min(2, len(words)) // its file too
			case !slices.Contains(leadingWords, word) && strings.Index(word, "=") <= 0 && !redirect().MatchString(word):
				all, skip = append(all, invocation{word, words[1:], braces > 0}), len(words)
			}
			words = words[skip:]
		}
	}
	return all
}

// couldEndShell reports whether a command plainly has exit, or something else that
// can end an interactive shell. In doubt it says yes, which costs only the
// command's cd and exports. Defining functions, and no more, ends nothing.
func couldEndShell(command string, s shell) bool {
	all := invocations(command, s)
	onlyDefines := len(all) > 0 && all[0].name == "function" &&
		!slices.ContainsFunc(all, func(c invocation) bool { return c.name != "function" && !c.inBraces })
	return !onlyDefines && slices.ContainsFunc(all, func(c invocation) bool { return c.endsShell(s) })
}

// leadingWords can come before a command word.
var leadingWords = []string{"{", "}", "!", "if", "then", "elif", "else", "while", "until", "do", "time", "builtin", "command", "and", "or", "not", "begin"}

func (c invocation) endsShell(s shell) bool {
	switch name, args := c.name, c.args; name {
	case "exit", "logout", "bye":
		return true
	case "eval":
		return couldEndShell(strings.Join(args, " "), s)
	case "trap":
		return len(args) > 0 && couldEndShell(args[0], s)
	case "return":
		return s == posix && !c.inBraces
	case "exec": // with only redirections, it replaces nothing
		for i := 0; i < len(args); i++ {
			if !redirect().MatchString(args[i]) {
				return true
			}
			if strings.ContainsAny(args[i][len(args[i])-1:], "<>&") {
				i++
			}
		}
	case "set", "setopt", "shopt":
		for i, arg := range args {
			if arg == "--" || s == fish {
				break
			}
			byName := strings.EqualFold(strings.ReplaceAll(arg, "_", ""), "errexit") && (i == 0 || args[i-1] != "+o")
			byLetter := name == "set" && strings.HasPrefix(arg, "-") && strings.Contains(arg, "e")
			if byName || byLetter {
				return true
			}
		}
	}
	return false
}

// opensShell reports whether c starts an interactive shell, as bash, su and pipenv shell do.
func (c invocation) opensShell() bool {
	words := append([]string{c.name}, c.args...)
	for len(words) > 1 && (slices.Contains([]string{"exec", "env", "sudo", "doas"}, words[0]) || strings.Contains(words[0], "=")) {
		words = words[1:]
	}
	switch name := words[0]; {
	case slices.ContainsFunc(words, redirect().MatchString):
		return false
	case shellNamed(name) != "" || name == "$SHELL":
		return interactive(words)
	}
	isShellSubcommand := len(words) == 2 && words[1] == "shell" || slices.Equal(words, []string{"nix", "develop"})
	return isShellSubcommand || slices.Contains([]string{"su", "newgrp", "nix-shell"}, words[0])
}

var plainWord = lazyRegexp(`^[\w./~:+,@%-]{1,200}$|^\[\[?$`)

// possibleFunctions returns the command words, any of which may be a function in
// the shell. opaque says that the command runs code that it does not show anyway.
func possibleFunctions(calls []invocation) (words []string, opaque bool) {
	const most = 40
	for _, c := range calls {
		if slices.Contains([]string{".", "source", "eval", "function"}, c.name) || !plainWord().MatchString(c.name) || len(words) > most {
			return nil, true
		}
		if !slices.Contains(words, c.name) {
			words = append(words, c.name)
		}
	}
	return words, false
}

// isIncomplete reports whether a line editor would run nothing for the line, or
// ask for more, in a way that the shell's own check of syntax does not show.
func isIncomplete(line string, s shell) bool {
	backslashes := len(line) - len(strings.TrimRight(line, `\`))
	return withoutComments(line) == "" || backslashes%2 == 1 || s == zsh && unfinished(line)
}

// hasSeveralParts reports whether code is whole before its last line. bash would
// run each part as if typed in turn, and so go on after Ctrl-C or the guard.
func hasSeveralParts(code string) bool {
	for end, c := range code {
		if c == '\n' && !unfinished(code[:end]) {
			return true
		}
	}
	return false
}

const (
	simpleWord    = `(?:[\w./~:+,@%^*?=-]|\$[\w?$]|'[^'\n]*'|"(?:[^"\\$\n\x60]|\$[\w?$])*")+`
	simpleCommand = simpleWord + `(?: +(?:\d?>>? ?|< ?|\d?>&)?` + simpleWord + `)*`
)

var (
	simpleList  = lazyRegexp(`^ *` + simpleCommand + `(?: *(?:;|&&|\|\|?) *` + simpleCommand + `)* *$`)
	reservedUse = lazyRegexp(`(?:^|[;&|]) *(?:if|then|elif|else|fi|for|in|do|done|while|until|case|esac|select|function|time|coproc)\b`)
)

// isPlainlyValid reports whether a line is so simple that bash is sure to parse it.
func isPlainlyValid(line string) bool {
	return simpleList().MatchString(line) && !reservedUse().MatchString(line)
}

// interactive reports whether a shell with these arguments takes its commands from the terminal.
func interactive(args []string) bool {
	takeValues := []string{"--rcfile", "--init-file", "-o", "+o", "-O", "+O", "-C", "--init-command", "--features"}
	for i := 1; i < len(args); i++ {
		arg := args[i]
		isOption := strings.HasPrefix(arg, "-") || strings.HasPrefix(arg, "+")
		isCommand := arg == "--command" || !strings.HasPrefix(arg, "--") && strings.Contains(arg, "c")
		switch {
		case arg == "-s":
			return true
		case slices.Contains(takeValues, arg):
			i++
		case !isOption || isCommand:
			return false
		}
	}
	return true
}

// simpleCommands splits shell code into commands and their unquoted words. It
// leaves out comments, here-documents and whatever runs in a subshell.
func simpleCommands(code string, s shell) [][]string {
	commands, _ := splitCode(code, s)
	return commands
}

// unfinished reports whether a shell would ask for more after the lines of code.
func unfinished(code string) bool {
	commands, open := splitCode(code+"\n", posix)
	depth := 0
	for _, words := range commands {
		for _, word := range words {
			if slices.Contains([]string{"if", "for", "while", "until", "case", "select", "{", "[["}, word) {
				depth++
			} else if slices.Contains([]string{"fi", "done", "esac", "}"}, word) {
				depth--
			}
			if !slices.Contains(leadingWords, word) {
				break
			}
		}
		if words[0] == "[[" && words[len(words)-1] == "]]" {
			depth--
		}
	}
	return open || depth > 0
}

// splitCode is simpleCommands, and also reports whether the code stops within a
// quote, a bracket or a here-document, or after a backslash or an operator.
func splitCode(code string, s shell) (commands [][]string, open bool) {
	l := lexer{code: code, shell: s}
	for l.at < len(code) {
		l.at += l.step()
	}
	open = l.expectsMore || l.heredocUnended || len(l.nesting) > 0
	l.nesting = nil
	l.endCommand()
	return l.commands, open
}

// A lexer splits code into commands and words.
type lexer struct {
	code  string
	shell shell
	at    int

	commands [][]string
	words    []string // of the command so far
	word     strings.Builder
	inWord   bool // which an empty word can be too

	nesting        []byte   // the (, ` and " that are open
	heredocEnds    []string // of the here-documents that begin at the next line
	heredocUnended bool
	expectsMore    bool // the last thing was an operator, a backslash or an open quote
}

// inSubshell reports whether the text now runs in a subshell, and so is left out.
func (l *lexer) inSubshell() bool {
	return len(l.nesting) > 1 || len(l.nesting) == 1 && l.nesting[0] != '"'
}

func (l *lexer) add(text string) {
	l.inWord, l.expectsMore = true, false
	if !l.inSubshell() {
		l.word.WriteString(text)
	}
}

func (l *lexer) endWord() {
	l.inWord = false
	if l.word.Len() > 0 && !l.inSubshell() {
		l.words = append(l.words, l.word.String())
		l.word.Reset()
	}
}

func (l *lexer) endCommand() {
	l.endWord()
	if l.words != nil && !l.inSubshell() {
		l.commands, l.words = append(l.commands, l.words), nil
	}
}

// follows reports whether the byte before the present one is among chars.
func (l *lexer) follows(chars string) bool {
	return l.at > 0 && strings.IndexByte(chars, l.code[l.at-1]) >= 0
}

// step reads what begins at l.at, and returns its length.
func (l *lexer) step() int {
	c, rest := l.code[l.at], l.code[l.at+1:]
	var within byte
	if len(l.nesting) > 0 {
		within = l.nesting[len(l.nesting)-1]
	}
	closes := c == ')' && within == '(' || c == within && (c == '"' || c == '`')
	opens := c == '"' || c == '`' && l.shell != fish || c == '(' && (within != '"' || l.follows("$"))
	switch {
	case c == '\\' && strings.HasPrefix(rest, "\n"):
		l.expectsMore = true
		return 2
	case c == '\\' && rest != "":
		l.add(rest[:1])
		return 2
	case closes:
		l.close(c)
	case opens:
		l.inWord, l.nesting = c != '(', append(l.nesting, c)
	case within == '"':
		l.add(l.code[l.at : l.at+1])
	case c == '\'':
		n := quotedLength(rest, l.shell == fish || l.follows("$"))
		l.add(rest[:n])
		l.expectsMore = n == len(rest)
		return n + 2
	case c == '#' && !l.inWord:
		comment, _, _ := strings.Cut(rest, "\n")
		return 1 + len(comment)
	case c == '<':
		return l.input()
	case c == '\n':
		return l.newline()
	case c == '&' && (l.follows("<>") || strings.HasPrefix(rest, ">")): // part of a redirection
		l.add("&")
	case c == ' ' || c == '\t' || c == '\r':
		l.endWord()
	case strings.IndexByte(";&|)", c) >= 0:
		l.endCommand()
		l.expectsMore = c == '|' || c == '&' && l.follows("&")
	default:
		l.add(l.code[l.at : l.at+1])
	}
	return 1
}

// close reads the c that ends the innermost bracket or quote.
func (l *lexer) close(c byte) {
	l.nesting = l.nesting[:len(l.nesting)-1]
	before := l.code[:l.at]
	isEmptyPair := c == ')' && l.follows("(")
	definesFunction := isEmptyPair && !strings.HasSuffix(before, "=(") && !strings.HasSuffix(before, "$(")
	l.expectsMore = definesFunction
	if c != ')' || l.inSubshell() {
		return
	}
	if definesFunction && l.word.Len() == 0 && len(l.words) > 0 { // a space came after its name
		l.words[len(l.words)-1] += "()"
	} else if definesFunction {
		l.word.WriteString("()")
	}
	if !substituting(before) {
		l.endCommand() // it was a function's name or a pattern of case, and a command follows
	}
}

// input reads a redirection that begins with <.
func (l *lexer) input() int {
	const longestEnd = 200
	rest := l.code[l.at:]
	if strings.HasPrefix(rest, "<<<") {
		l.add("<<<")
		return 3
	}
	if m := heredoc().FindStringSubmatch(head(rest, longestEnd)); m != nil {
		l.heredocEnds = append(l.heredocEnds, m[1]+m[2]+m[3])
		return len(m[0])
	}
	l.add("<")
	return 1
}

// newline reads the end of a line, and the here-documents that follow it.
func (l *lexer) newline() int {
	l.endCommand()
	length := 1
	for _, end := range l.heredocEnds {
		n := heredocLength(l.code[l.at+length:], end)
		length += n
		l.heredocUnended = l.heredocUnended || n == 0
	}
	l.heredocEnds = nil
	return length
}

// substituting reports whether the last ( in code begins a substitution or an array.
func substituting(code string) bool {
	at := strings.LastIndexByte(code, '(')
	return at > 0 && strings.Contains("$<>=(", code[at-1:at])
}

// quotedLength returns how much of text comes before a closing single quote.
func quotedLength(text string, escapes bool) int {
	for i := 0; i < len(text); i++ {
		if text[i] == '\'' {
			return i
		} else if text[i] == '\\' && escapes {
			i++
		}
	}
	return len(text)
}

// heredocLength returns the length of text through the line end, or 0 if there
// is none, as when the << was a shift.
func heredocLength(text, end string) (n int) {
	for l := range strings.Lines(text) {
		if n += len(l); strings.Trim(l, "\t\n") == end {
			return n
		}
	}
	return 0
}
