package main

// This file says what a pane is running, in more words than tmux's own
// pane_current_command: "npm run dev" where tmux says "node". It asks the system
// for the foreground process, and keeps only words that cannot be a secret.

import (
	"path/filepath"
	"slices"
	"strings"
)

// A paneAgent is a coding agent that runs in a pane, whoever started it.
type paneAgent struct {
	Kind   string `json:"kind"`
	Status string `json:"status"`
}

// A foreground is the process that leads the job that has a pane's terminal.
type foreground struct {
	pid  int
	argv []string
}

func foregroundOf(p pane) foreground {
	root, _ := processInfo(p.pid)
	return foreground{root.foreground, processArgs(root.foreground)}
}

// addPrograms fills in the fields of panes that come from their processes.
func (t *tmux) addPrograms(panes []pane) {
	for i := range panes {
		p := &panes[i]
		if p.Dead {
			continue
		}
		job := foregroundOf(*p)
		if args := programWords(job.argv); args != p.Command {
			p.Args = args
		}
		p.Agent = t.agentIn(*p, job)
	}
}

var (
	// interpreter is a program whose first word is the script that it runs.
	interpreter = lazyRegexp(`^(?:node|nodejs|python[\d.]*|ruby|perl|php|(?:ba|da|z|k|fi)?sh)$`)
	scriptFile  = lazyRegexp(`\.(?:py|[cm]?[jt]s|rb|pl|php|sh)$`)
	// subcommandWord is a subcommand or a file. URLs, addresses and assignments, which can hold passwords, are not.
	subcommandWord = lazyRegexp(`^[\pL./~_][\pL\d./~_+-]*(?::[\pL][\pL\d_-]*)*$`)
)

// runners take a subcommand, and then what to run or what to do it to.
var runners = []string{"npm", "pnpm", "yarn", "bun", "deno", "cargo", "go", "uv", "poetry", "pipenv", "bundle", "docker", "podman",
	"kubectl", "mise", "dotnet", "manage.py"}

// wordsAreData are programs whose first word is often a text of the user's, and no subcommand.
var wordsAreData = []string{"echo", "printf", "yes", "sshpass", "expect"}

// programWords returns a program with its script or subcommand, such as "npm run dev".
// It stops at the first flag, since what follows one may be its value. It returns ""
// if there is no more to say than the process's own name.
func programWords(argv []string) string {
	if len(argv) == 1 { // a program that sets its own title, as npm does, has it all in one
		argv = strings.Fields(argv[0])
	}
	if len(argv) < 2 {
		return ""
	}
	name := filepath.Base(argv[0])
	if !interpreter().MatchString(name) {
		if words := withSubcommand(name, argv[1:]); len(words) > 1 {
			return strings.Join(words, " ")
		}
		return ""
	}
	script, rest := scriptOf(argv[1:])
	switch base := filepath.Base(script); {
	case script == "":
		return ""
	case filepath.IsAbs(script) && filepath.Ext(script) == "": // an installed program, which happens to be a script
		return strings.Join(withSubcommand(base, rest), " ")
	case slices.Contains(runners, base):
		return name + " " + strings.Join(withSubcommand(base, rest), " ")
	}
	return name + " " + shortWord(script)
}

// scriptOf returns the script or module among an interpreter's arguments, and those after it.
func scriptOf(args []string) (script string, rest []string) {
	for i, arg := range args {
		if strings.HasPrefix(arg, "-") {
			continue
		}
		isScript := i == 0 || args[i-1] == "-m" || scriptFile().MatchString(arg) // and so not a flag's value
		if isScript && subcommandWord().MatchString(arg) {
			return arg, args[i+1:]
		}
		break
	}
	return "", nil
}

// withSubcommand returns a program's name, and those of its arguments that say what it is doing.
func withSubcommand(name string, args []string) []string {
	words := []string{name}
	for _, arg := range args[:min(len(args), wordsAfter(name))] {
		if !subcommandWord().MatchString(arg) {
			break
		}
		words = append(words, shortWord(arg))
	}
	return words
}

func shortWord(word string) string {
	if filepath.IsAbs(word) {
		word = filepath.Base(word)
	}
	return clipTo(word, 60)
}

// wordsAfter returns how many of a program's words name what it is doing.
func wordsAfter(program string) int {
	switch {
	case slices.Contains(wordsAreData, program):
		return 0
	case slices.Contains(runners, program):
		return 2
	}
	return 1
}
