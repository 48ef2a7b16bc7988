package main

import (
	"path/filepath"
	"slices"
	"strings"
)

// An agent's command is a line for /bin/sh. This file takes it apart far enough to
// find the program and its flags, and puts it together again with some left out
// and ours added. Words that stay are copied as they were written, so the shell
// still expands them.

// A commandWord is one word of a command line.
type commandWord struct {
	text       string // without its quotes
	start, end int    // in the line
}

// An agentCommand is a command line, and the words of the last command in it.
type agentCommand struct {
	line   string
	words  []commandWord // from the program's name on, without redirections
	simple bool          // it is one command, which can replace its shell
}

var (
	envAssignment = lazyRegexp(`^\w+=`)
	redirection   = lazyRegexp(`^\d*[<>][<>&|]?`)
)

func parseCommand(line string) agentCommand {
	c := agentCommand{line: line, simple: true}
	ended := false // the command whose words we have
	for at := 0; at < len(line); {
		rest := line[at:]
		switch {
		case rest[0] == ' ' || rest[0] == '\t' || rest[0] == '\r':
			at++
		case strings.HasPrefix(rest, "\\\n"):
			at += 2
		case rest[0] == '#':
			comment, _, _ := strings.Cut(rest, "\n")
			at += len(comment)
		case strings.ContainsRune(";&|()\n", rune(rest[0])):
			ended = c.words != nil
			c.simple = c.simple && rest[0] == '\n'
			at++
		case redirection().MatchString(rest):
			at += len(redirection().FindString(rest))
			at = scanWord(line, len(line)-len(strings.TrimLeft(line[at:], " "))).end
		default:
			w := scanWord(line, at)
			at = w.end
			if w.text == "}" && ended {
				continue
			}
			if ended {
				c.words, c.simple, ended = nil, false, false
			}
			c.words = append(c.words, w)
		}
	}
	for len(c.words) > 1 {
		first := c.words[0].text
		if first == "exec" || first == "{" {
			c.simple = false
		} else if first != "env" && !envAssignment().MatchString(first) {
			break
		}
		c.words = c.words[1:]
	}
	c.simple = c.simple && len(c.words) > 0 && !strings.ContainsAny(strings.TrimSpace(line)[:1], "$`#")
	return c
}

// scanWord reads the word that begins at start. Substitutions stay as they are written.
func scanWord(line string, start int) commandWord {
	var text strings.Builder
	var open []byte // the closing character of each quote or substitution that we are in
	at := start
	for ; at < len(line); at++ {
		c := line[at]
		var closer byte
		if len(open) > 0 {
			closer = open[len(open)-1]
		}
		switch {
		case closer == 0 && strings.ContainsRune(" \t\r\n;&|()<>", rune(c)):
			return commandWord{text.String(), start, at}
		case closer != 0 && c == closer:
			open = open[:len(open)-1]
			if c == '\'' || c == '"' {
				continue
			}
		case closer == '\'':
		case strings.HasPrefix(line[at:], "\\\n"):
			at++
			continue
		case c == '\\' && at+1 < len(line):
			if closer != '"' || strings.ContainsRune("\"\\$`", rune(line[at+1])) {
				at++
			}
		case c == '"' || c == '\'' && closer != '"':
			open = append(open, c)
			continue
		case c == '`':
			open = append(open, c)
		case c == '(' && (line[at-1] == '$' || closer == ')'):
			open = append(open, ')')
		case c == '{' && at > start && line[at-1] == '$':
			open = append(open, '}')
		}
		text.WriteByte(line[at])
	}
	return commandWord{text.String(), start, at}
}

// launchers run the program that is named in their arguments.
var launchers = []string{"npx", "bunx", "pnpx", "pnpm", "npm", "yarn", "node", "bun", "env", "nice", "nohup", "time", "caffeinate",
	"direnv", "mise", "asdf", "op", "aws-vault", "doppler", "dotenv"}

// find returns which word names the program p.
func (c agentCommand) find(p program) (at int, found bool) {
	if p.kind == kindOther || len(c.words) == 0 {
		return 0, false
	}
	names := func(w commandWord) bool {
		isPackage := w.text == p.npm || strings.HasPrefix(w.text, p.npm+"@")
		inPackage := strings.Contains(w.text, "/node_modules/"+p.npm+"/")
		return filepath.Base(w.text) == p.kind || isPackage || inPackage
	}
	at = slices.IndexFunc(c.words, names)
	if at == 0 || at > 0 && slices.Contains(launchers, filepath.Base(c.words[0].text)) {
		return at, true
	}
	return 0, false
}

// A flagSyntax describes a program's flags. One that is not listed takes the next
// word as its value, unless that is a flag too.
type flagSyntax struct {
	switches []string // take no value
	lists    []string // take every word up to the next flag

	refused map[string]string // an agent cannot have these; the values say why, and what to do
	// once are dropped when the agent is started again, as are all words that are
	// not flags: a first prompt must not run twice, and the conversation is ours to choose.
	once []string
	// moving make the program work in a new directory. They are dropped when a
	// restart goes straight to the directory that it had.
	moving []string
	// cosmetic make no difference to what the agent may do. Nor do once and moving.
	cosmetic []string
}

// An argument is a flag with its values, or, with no flag, one other word.
type argument struct {
	flag       string
	values     []string
	start, end int // in the command line
}

// arguments returns those that the command gives the program p. Under a wrapper
// that we do not know, they are taken to begin at the first flag.
func (c agentCommand) arguments(p program) (args []argument) {
	at, found := c.find(p)
	first := at + 1
	if !found {
		first = slices.IndexFunc(c.words, func(w commandWord) bool { return strings.HasPrefix(w.text, "-") })
	}
	if first < 1 {
		return nil
	}
	room := 0 // how many more values the last flag may take
	flagsOver := false
	for _, w := range c.words[first:] {
		isFlag := !flagsOver && len(w.text) > 1 && w.text[0] == '-'
		flag, value, joined := strings.Cut(w.text, "=")
		switch {
		case !isFlag && room > 0:
			last := &args[len(args)-1]
			last.values, last.end = append(last.values, w.text), w.end
			room--
		case !isFlag:
			args = append(args, argument{"", []string{w.text}, w.start, w.end})
		case joined:
			args, room = append(args, argument{flag, []string{value}, w.start, w.end}), 0
		default:
			args, room = append(args, argument{flag, nil, w.start, w.end}), 1
			flagsOver = flag == "--"
			if flagsOver || slices.Contains(p.flags.switches, flag) {
				room = 0
			} else if slices.Contains(p.flags.lists, flag) {
				room = len(c.words)
			}
		}
	}
	return args
}

// withFlags returns the arguments that have one of the flags.
func withFlags(args []argument, flags ...string) []argument {
	return slices.DeleteFunc(slices.Clone(args), func(a argument) bool { return !slices.Contains(flags, a.flag) })
}

// onlyOnce returns the arguments that are for the agent's first start alone.
func (f flagSyntax) onlyOnce(args []argument) []argument {
	return withFlags(args, append([]string{"", "--"}, f.once...)...)
}

// without returns the line with some arguments blanked out, so that every other word keeps its place.
func (c agentCommand) without(omit []argument) string {
	line := []byte(c.line)
	for _, a := range omit {
		copy(line[a.start:a.end], strings.Repeat(" ", a.end-a.start))
	}
	return string(line)
}

// script returns what /bin/sh is to run. The shell's own arguments are passed on to the program.
func (c agentCommand) script(args, omit []argument) string {
	line := c.without(omit)
	if len(c.words) > 0 {
		at := c.words[len(c.words)-1].end
		if dashes := withFlags(args, "--"); len(dashes) > 0 {
			at = dashes[0].start
		}
		line = line[:at] + ` "$@" ` + line[at:]
	}
	return c.underShell(line)
}

// underShell adds to a line what keeps the shell that runs it out of the program's way.
func (c agentCommand) underShell(line string) string {
	if c.simple {
		return "exec env " + strings.TrimSpace(line)
	}
	return "trap : INT\n" + line // Ctrl-C is for the program, not its shell
}

// permissionsOf returns the same text for two commands if they differ only in
// flags that change nothing of what an agent may do.
func permissionsOf(kind, command string) string {
	p, c := programOf(kind), parseCommand(command)
	if p.kind == kindOther {
		return command
	}
	ignored := withFlags(c.arguments(p), slices.Concat(p.flags.cosmetic, p.flags.moving, p.flags.once)...)
	return strings.Join(strings.Fields(c.without(ignored)), " ")
}
