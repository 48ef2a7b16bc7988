package main

// Turning a subcommand's words into the arguments that an MCP client would send.

import (
	"flag"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A commandLine is a parsed use of a subcommand.
type commandLine struct {
	args         arguments
	json, follow bool
}

// dashed spells waitFor as wait-for.
func dashed(name string) string {
	var b strings.Builder
	for _, r := range name {
		if unicode.IsUpper(r) {
			b.WriteByte('-')
		}
		b.WriteRune(unicode.ToLower(r))
	}
	return b.String()
}

// flagName is how the command line spells a parameter.
func (p param) flagName() string {
	if p.target {
		return "t"
	}
	return dashed(p.name)
}

// withDashes spells a flag as the docs do: -t, but --json.
func withDashes(flagName string) string {
	if len(flagName) == 1 {
		return "-" + flagName
	}
	return "--" + flagName
}

// isPositional reports whether p can be given with no flag before it.
func (p param) isPositional() bool { return p.positional || p.required && !p.target }

// flags returns all that command takes. Its own fill line, and given by parameter.
func (command cliCommand) flags(opts *options, line *commandLine, given map[string][]string) *flag.FlagSet {
	fs := opts.flags()
	for _, p := range command.params() {
		add := func(value string) error {
			given[p.name] = append(given[p.name], value)
			return nil
		}
		switch {
		case p.name == command.gathers:
		case p.kind == reflect.Bool:
			fs.BoolFunc(p.flagName(), p.help, add)
		default:
			fs.Func(p.flagName(), p.help, add)
		}
	}
	if command.follows {
		fs.BoolVar(&line.follow, "follow", false, aboutFollow)
	}
	if command.prints {
		fs.BoolVar(&line.json, "json", false, aboutJSON)
	}
	return fs
}

const (
	aboutFollow = "Keep printing what is new, like tail -f"
	aboutJSON   = "Print the record"
)

func parseCommandLine(command cliCommand, opts *options, words []string) (line commandLine, err error) {
	given := map[string][]string{}
	fs := command.flags(opts, &line, given)
	allowJoined(fs, words)
	var rest []string
	if command.gathers == "" {
		rest, err = parseAnywhere(fs, words)
	} else {
		given[command.gathers], err = parseGathering(fs, words)
	}
	if err != nil {
		return line, explainFlagError(fs, err)
	}
	line.args = arguments{}
	for _, p := range command.params() {
		values := given[p.name]
		if p.isPositional() && values == nil && len(rest) > 0 {
			values, rest = rest[:1], rest[1:]
		}
		if values == nil && p.required {
			return line, fmt.Errorf("%s needs %s", command.name, p.usage())
		}
		if values == nil {
			continue
		}
		if line.args[p.name], err = p.encode(values); err != nil {
			return line, err
		}
	}
	if len(rest) > 0 {
		return line, fmt.Errorf("unexpected argument %s (quote a text that has spaces)", quoted(rest[0]))
	}
	return line, nil
}

// parseAnywhere is fs.Parse, but with flags also after the other words, which it returns.
func parseAnywhere(fs *flag.FlagSet, words []string) (rest []string, err error) {
	for len(words) > 0 {
		if err := fs.Parse(words); err != nil {
			return nil, err
		}
		used := len(words) - fs.NArg()
		flagsEnded := used > 0 && words[used-1] == "--"
		if flagsEnded || fs.NArg() == 0 {
			return append(rest, fs.Args()...), nil
		}
		rest, words = append(rest, fs.Arg(0)), fs.Args()[1:]
	}
	return rest, nil
}

// parseGathering is fs.Parse. It returns the words after the flags, if any, as one shell command.
func parseGathering(fs *flag.FlagSet, words []string) ([]string, error) {
	if err := fs.Parse(words); err != nil || fs.NArg() == 0 {
		return nil, err
	}
	return []string{shellCommand(fs.Args())}, nil
}

// needsNoQuotes matches a word that means itself in every shell. Words of only capitals or dots are left
// out, since that is how people name zsh's global aliases.
var needsNoQuotes = lazyRegexp(`^(-[\w./:,+@=-]+|[\w./:,+@-]*[a-z0-9][\w./:,+@-]*)$`)

// shellCommand joins words so that a shell splits them the same way again. Plain
// ones need no quotes, so the first can be an alias, and the history is easy to read.
func shellCommand(words []string) string {
	safe := slices.Clone(words)
	for i, word := range words {
		if !needsNoQuotes().MatchString(word) {
			safe[i] = shellQuote(word)
		}
	}
	return strings.Join(safe, " ")
}

// targetNames are what someone who knows the MCP arguments might type for -t.
var targetNames = []string{"target", "pane", "pane-id", "window-id", "session", "session-id"}

// explainFlagError rewords the flag package's error for an unknown flag.
func explainFlagError(fs *flag.FlagSet, err error) error {
	name, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: -")
	if !unknown {
		return err
	}
	var names []string
	fs.VisitAll(func(f *flag.Flag) { names = append(names, f.Name) })
	meant := nearest(name, names)
	if fs.Lookup("t") != nil && slices.Contains(targetNames, dashed(name)) {
		meant = "t"
	}
	if meant == "" {
		return fmt.Errorf("unknown flag %s (a text that begins with - goes last, after --)", clipTo(withDashes(name), 60))
	}
	return fmt.Errorf("unknown flag %s (did you mean %s?)", withDashes(name), withDashes(meant))
}

// allowJoined lets fs take -t%3 among words for -t %3, and likewise -L and -S, as tmux
// does. Beside a plain -t, a word like -test is more likely text, and stays an error.
func allowJoined(fs *flag.FlagSet, words []string) {
	for _, word := range words {
		if len(word) < 3 || strings.Contains(word, "=") {
			continue
		}
		prefix, value := word[:2], word[2:]
		if !slices.Contains([]string{"-t", "-L", "-S"}, prefix) || slices.Contains(words, prefix) {
			continue
		}
		if letter := fs.Lookup(prefix[1:]); letter != nil && fs.Lookup(word[1:]) == nil {
			fs.BoolFunc(word[1:], "", func(string) error { return letter.Value.Set(value) })
		}
	}
}

// withoutBareShellType drops a leading --shell-type that has no value, which would
// otherwise be an error, or swallow the next flag.
func withoutBareShellType(args []string) []string {
	isFlag := func(i int) bool { return i >= 0 && i < len(args) && strings.HasPrefix(args[i], "-") }
	for i, arg := range args {
		if !isFlag(i) && !isFlag(i-1) { // the subcommand
			break
		}
		hasValue := i+1 < len(args) && !isFlag(i+1)
		if (arg == "--shell-type" || arg == "-s") && !hasValue {
			return slices.Delete(args, i, i+1)
		}
	}
	return args
}

// encode turns the values given for a parameter into JSON.
func (p param) encode(given []string) ([]byte, error) {
	last := given[len(given)-1]
	if last == "-" && p.kind == reflect.String && !p.target {
		input, err := io.ReadAll(io.LimitReader(os.Stdin, maxText+2))
		if err != nil {
			return nil, err
		}
		last = strings.TrimSuffix(string(input), "\n")
		if len(last) > maxText {
			return nil, fmt.Errorf("%s is over the limit of 1 MiB", p.name)
		}
		given = []string{last}
	}
	if slices.ContainsFunc(given, func(text string) bool { return !utf8.ValidString(text) }) {
		return nil, fmt.Errorf("%s is not valid UTF-8", p.name) // JSON would quietly replace the bytes
	}
	switch p.kind {
	case reflect.Slice:
		return compactJSON(given), nil
	case reflect.Map:
		pairs := map[string]string{}
		for _, pair := range given {
			key, value, ok := strings.Cut(pair, "=")
			if !ok {
				return nil, fmt.Errorf("--%s takes KEY=VALUE, not %s", p.flagName(), quoted(pair))
			}
			pairs[key] = value
		}
		return compactJSON(pairs), nil
	}
	return compactJSON(last), nil
}
