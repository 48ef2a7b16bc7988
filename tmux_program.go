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
// if there is no more to say than the program's name.
func programWords(argv []string) string {
	if len(argv) == 1 { // a program that sets its own title, as npm does, has it all in one
		argv = strings.Fields(argv[0])
	}
	if len(argv) < 2 {
		return ""
	}
	name := filepath.Base(argv[0])
	words, rest := []string{name}, argv[1:]
	room := wordsAfter(name)
	if strings.HasPrefix(name, "python") && len(rest) > 1 && rest[0] == "-m" {
		rest = rest[1:] // the module is its script
	}
	for _, word := range rest {
		if room == 0 || !subcommandWord().MatchString(word) {
			break
		}
		if filepath.IsAbs(word) {
			word = filepath.Base(word)
		}
		words = append(words, clipTo(word, 60))
		room--
		isScript := len(words) == 2 && interpreter().MatchString(name)
		if script := filepath.Base(word); isScript && slices.Contains(runners, script) {
			room = wordsAfter(script)
		}
	}
	if len(words) == 1 {
		return ""
	}
	return strings.Join(words, " ")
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
