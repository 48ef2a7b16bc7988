package main

// Completion. The shells' code, in completion/, only passes the line so far to
// `tmux-mcp complete-line`, which works out the rest from the table of subcommands
// and from what is running.

import (
	"context"
	"embed"
	"flag"
	"fmt"
	"slices"
	"strings"
)

//go:embed completion
var completionCode embed.FS

type shellArg struct {
	Shell string `json:"shell" arg:"required" enum:"bash,zsh,fish" help:"The shell that will run the code"`
}

func printCompletion(c *cli, args shellArg) error {
	code, err := completionCode.ReadFile("completion/complete." + args.Shell)
	c.out.Write(code)
	return err
}

// A candidate is a word that can be completed to.
type candidate struct{ text, about string }

// A slot is what a command line expects at its end.
type slot struct {
	candidates []candidate // those that are known without asking anyone
	holds      string      // or a key of liveCandidates, or files, or directories
	team       string      // as --team gave it
}

// holdsByName says what a parameter or a flag of each name holds.
var holdsByName = map[string]string{
	"t": "targets", "to": "targets", "scope": "sessions",
	"agent": "agents", "agents": "agents", "team": "teams", "question": "questions",
	"id": "tasks", "ids": "tasks", "after": "tasks", "retry": "tasks",
	"path": "files", "S": "files", "directory": "directories", "state": "directories",
}

var liveCandidates = map[string]func(a *app, team string) []candidate{
	"targets": targetCandidates, "sessions": sessionCandidates, "agents": agentCandidates,
	"teams": teamCandidates, "questions": questionCandidates, "tasks": taskCandidates,
}

// completeLine prints the completions of a line's last word, in the form that the shells' code describes.
func completeLine(c *cli, args []string) error {
	if len(args) != 1 {
		return usagef("complete-line takes one line; tmux-mcp completion prints the code that calls it")
	}
	words := splitLine(args[0])
	if len(words) < 2 {
		return nil
	}
	before, word := words[1:len(words)-1], words[len(words)-1]
	joinedFlag := "" // the start of --flag=value
	if name, _, ok := strings.Cut(word, "="); ok && strings.HasPrefix(name, "-") {
		before, joinedFlag = append(slices.Clone(before), name), name+"="
	}
	s := slotAfter(c.opts, before, strings.HasPrefix(word, "-"))
	if s.holds == "files" || s.holds == "directories" {
		fmt.Fprintf(c.out, "%s\n%s\n", s.holds, word)
		return nil
	}
	if live := liveCandidates[s.holds]; live != nil {
		c.opts.readOnly = true // so that nothing is marked as read
		a := newApp(c.opts)
		defer a.close()
		s.candidates = live(a, s.team)
	}
	fmt.Fprintf(c.out, "words\n%s\n", word)
	for _, found := range s.candidates {
		text := joinedFlag + found.text
		fitsOnALine := escaped(text) == text && !strings.ContainsAny(text, "\t\n")
		if fitsOnALine && strings.HasPrefix(text, word) {
			fmt.Fprintf(c.out, "%s\t%s\n", text, clipTo(strings.Join(strings.Fields(harmless(found.about)), " "), 70))
		}
	}
	return nil
}

// splitLine splits an unfinished line as a shell would, but expands nothing. The
// last word is empty after a space.
func splitLine(line string) (words []string) {
	var word strings.Builder
	var quote rune
	var begun, afterBackslash bool
	for _, r := range line {
		switch {
		case afterBackslash:
			word.WriteRune(r)
			afterBackslash = false
		case r == '\\' && quote != '\'':
			afterBackslash = true
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && (r == '\'' || r == '"'):
			quote = r
		case quote == 0 && strings.ContainsRune(" \t\n", r):
			if begun {
				words = append(words, word.String())
			}
			word.Reset()
			begun = false
			continue
		default:
			word.WriteRune(r)
		}
		begun = true
	}
	return append(words, word.String())
}

// slotAfter reads the words that are finished, and says what the next one is.
// Flags among them, such as -L, are set in opts.
func slotAfter(opts *options, words []string, beginsWithDash bool) slot {
	var command cliCommand // none yet
	given := map[string][]string{}
	fs := opts.flags()
	operands, flagsEnded := 0, false
	for len(words) > 0 {
		word := words[0]
		words = words[1:]
		name, value, joined := strings.Cut(strings.TrimLeft(word, "-"), "=")
		switch {
		case word == "--":
			flagsEnded = true
		case strings.HasPrefix(word, "-") && !flagsEnded:
			if takesValue(fs.Lookup(name)) && !joined {
				if len(words) == 0 {
					return command.slotOf(name, given)
				}
				value, words = words[0], words[1:]
			}
			fs.Set(name, value)
		case command.tool == nil:
			var err error
			if command, err = subcommand(word); err != nil {
				return slot{}
			}
			fs = command.flags(opts, new(commandLine), given)
		case command.gathers != "":
			return slot{holds: "files"}
		default:
			operands++
		}
	}
	switch {
	case beginsWithDash && !flagsEnded:
		return flagSlot(fs)
	case command.tool == nil:
		return subcommandSlot()
	}
	unfilled := slices.DeleteFunc(slices.Clone(command.params()), func(p param) bool { return !p.isPositional() || given[p.name] != nil })
	if operands < len(unfilled) {
		return command.slotOf(unfilled[operands].flagName(), given)
	}
	return flagSlot(fs)
}

func takesValue(f *flag.Flag) bool {
	if f == nil {
		return false
	}
	_, isBool := f.Value.(interface{ IsBoolFlag() bool })
	return !isBool
}

// slotOf returns what the flag with that name takes. command may be none.
func (command cliCommand) slotOf(flagName string, given map[string][]string) slot {
	s := slot{holds: holdsByName[flagName]}
	if teams := given["team"]; teams != nil {
		s.team = teams[len(teams)-1]
	}
	var choices []string
	switch {
	case flagName == "tools":
		choices = toolGroups
	case flagName == "subcommand":
		return subcommandSlot()
	case command.tool != nil:
		for _, p := range command.params() {
			if p.flagName() == flagName {
				choices = p.enum
			}
		}
	}
	for _, choice := range choices {
		s.candidates = append(s.candidates, candidate{text: choice})
	}
	return s
}

func flagSlot(fs *flag.FlagSet) (s slot) {
	fs.VisitAll(func(f *flag.Flag) {
		if f.Usage != "" {
			s.candidates = append(s.candidates, candidate{withDashes(f.Name), f.Usage})
		}
	})
	s.candidates = append(s.candidates, candidate{"--help", "Describe it"})
	return s
}

func subcommandSlot() (s slot) {
	for _, command := range allCommands() {
		s.candidates = append(s.candidates, candidate{command.name, command.summary()})
	}
	return s
}

// What follows asks tmux and the teams. Errors only leave fewer candidates, as a Tab is no place for them.

func sessionCandidates(a *app, _ string) (found []candidate) {
	sessions, _ := a.tmux.sessions()
	for _, s := range sessions {
		found = append(found, candidate{s.Name, "session"})
	}
	return found
}

func targetCandidates(a *app, team string) []candidate {
	found := append(sessionCandidates(a, team), agentCandidates(a, team)...)
	panes, _ := a.tmux.allPanes()
	for _, p := range panes {
		if p.Active {
			found = append(found, candidate{p.sessionName + ":" + p.windowName, "window " + p.windowIndex})
		}
		found = append(found, candidate{p.Target, p.Command + " in " + p.Directory}, candidate{p.ID, p.Target + " " + p.Command})
	}
	return found
}

// agentsIn lists the agents that a tool would find, given team as its argument.
// It reads only the state, where list-agents would also run git.
func agentsIn(a *app, team string) []rosterEntry {
	s, err := a.teams.open(team)
	if err != nil {
		return nil
	}
	agents, _ := s.list(context.Background(), false)
	return agents
}

func agentCandidates(a *app, team string) (found []candidate) {
	for _, g := range agentsIn(a, team) {
		found = append(found, candidate{g.Name, g.Status + " agent"})
	}
	return found
}

func questionCandidates(a *app, team string) (found []candidate) {
	for _, g := range agentsIn(a, team) {
		if g.Question != nil {
			found = append(found, candidate{g.Question.ID, g.Name + ": " + g.Question.Text})
		}
	}
	return found
}

func teamCandidates(a *app, _ string) (found []candidate) {
	names, _ := a.teams.names()
	for _, name := range names {
		found = append(found, candidate{name, "team"})
	}
	return found
}

func taskCandidates(a *app, team string) (found []candidate) {
	const newest = 50
	answer, err := a.invoke(context.Background(), "list-tasks", listTasksArgs{Last: newest, teamArg: teamArg{team}})
	if err != nil {
		return nil
	}
	for _, k := range answer.(taskReply).tasks {
		found = append(found, candidate{k.ID, k.Status + ": " + clipTo(k.Prompt, 100)})
	}
	return found
}
