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
			errexit := strings.EqualFold(strings.ReplaceAll(arg, "_", ""), "errexit") && (i == 0 || args[i-1] != "+o")
			if errexit || name == "set" && strings.HasPrefix(arg, "-") && strings.Contains(arg, "e") {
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
	return slices.Contains([]string{"su", "newgrp", "nix-shell"}, words[0]) || len(words) == 2 && (words[1] == "shell" || words[1] == "develop" && words[0] == "nix")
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
	var (
		words   []string
		word    strings.Builder
		inWord  bool
		unended bool     // a here-document has no end
		nesting []byte   // the open (, ` and "
		ends    []string // of the here-documents that begin at the next line
	)
	hidden := func() bool { return len(nesting) > 1 || len(nesting) == 1 && nesting[0] != '"' }
	add := func(text string) {
		if inWord, open = true, false; !hidden() {
			word.WriteString(text)
		}
	}
	endWord := func(andCommand bool) {
		if inWord = false; word.Len() > 0 && !hidden() {
			words = append(words, word.String())
			word.Reset()
		}
		if andCommand && words != nil && !hidden() {
			commands, words = append(commands, words), nil
		}
	}
	for i := 0; i < len(code); i++ {
		c, rest := code[i], code[i+1:]
		var within byte
		if len(nesting) > 0 {
			within = nesting[len(nesting)-1]
		}
		switch {
		case c == '\\' && rest != "":
			if i++; rest[0] != '\n' {
				add(rest[:1])
			} else {
				open = true
			}
		case c == within && c != '(' && c != 0, c == ')' && within == '(':
			nesting = nesting[:len(nesting)-1]
			if open = c == ')' && code[i-1] == '(' && (i < 2 || !strings.Contains("=$", code[i-2:i-1])); open && !hidden() {
				if word.Len() == 0 && len(words) > 0 { // a space came after the function's name
					words[len(words)-1] += "()"
				} else {
					word.WriteString("()")
				}
			}
			if c == ')' && !hidden() && !substituting(code[:i]) {
				endWord(true) // a function's name or a pattern of case, and a command follows
			}
		case c == '`' && s != fish, c == '"', c == '(' && (within != '"' || code[i-1] == '$'):
			inWord, nesting = c != '(', append(nesting, c)
		case within == '"':
			add(string(c))
		case c == '\'':
			n := quotedLength(rest, s == fish || i > 0 && code[i-1] == '$')
			add(rest[:n])
			i, open = i+n+1, n == len(rest)
		case c == '#' && !inWord:
			comment, _, _ := strings.Cut(rest, "\n")
			i += len(comment)
		case c == '<' && strings.HasPrefix(rest, "<<"):
			add("<<<")
			i += 2
		case c == '<' && heredoc().MatchString(code[i:min(len(code), i+200)]):
			m := heredoc().FindStringSubmatch(code[i:min(len(code), i+200)])
			ends = append(ends, m[1]+m[2]+m[3])
			i += len(m[0]) - 1
		case c == '\n':
			endWord(true)
			for _, end := range ends {
				n := heredocLength(code[i+1:], end)
				i, unended = i+n, unended || n == 0
			}
			ends = nil
		case c == '&' && (i > 0 && strings.IndexByte("<>", code[i-1]) >= 0 || strings.HasPrefix(rest, ">")):
			add("&")
		case strings.IndexByte(";&|) \t\r", c) >= 0:
			endWord(c > ' ')
			open = c == '|' || c == '&' && i > 0 && code[i-1] == '&' || open && c <= ' '
		default:
			add(code[i : i+1])
		}
	}
	open, nesting = open || unended || len(nesting) > 0, nil
	endWord(true)
	return commands, open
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
