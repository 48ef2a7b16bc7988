package main

// A shell that has run shell-init records its commands, and this file starts and
// reads that record.
//
// The record is two files in the shell's directory, which take a hundred commands
// in turn. An entry is \036, fields with NUL between, and \037:
//
//	I                                          the recorder has been loaded
//	P  number  line                            bash's latest line of history, at a prompt
//	S  number  time  directory  hiding  text   a start; in bash, text is the latest line of history
//	G  number  text                            a command of ours as it was given, if it was entered otherwise
//	E  number  time  status                    an end; in fish, time is + and the milliseconds taken
//
// No output is recorded: shell_scrollback.go finds that.

import (
	"hash/crc32"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// initLine returns the line for the rc file of s.
func (s shell) initLine() string {
	switch s {
	case fish:
		return "tmux-mcp shell-init fish | source"
	case zsh:
		return `eval "$(tmux-mcp shell-init zsh)"`
	}
	return `eval "$(tmux-mcp shell-init bash)"`
}

// shellInit returns the code for a shell's rc file. That is none outside tmux, or
// where the shell could not record, since nothing may disturb its start.
func shellInit(name string) (string, error) {
	s := shell(name)
	if !s.takesHelper() {
		return "", usagef("shell-init takes bash, zsh or fish, not %s", quoted(name))
	}
	socket, _, inTmux := strings.Cut(os.Getenv("TMUX"), ",")
	if !inTmux {
		return "", nil
	}
	root := shellRootBeside(socket)
	root.sweep()
	pid := callingShell()
	if !interactive(processArgs(pid)) {
		return "", nil
	}
	d := root.of(pid)
	if d.image == "" || d.make() != nil || d.makeLogs() != nil {
		return "", nil
	}
	// The test keeps the code from any other shell, as when its output has been saved in a file.
	if s == fish {
		return "switch $fish_pid\ncase " + strconv.Itoa(pid) + "\n" + s.loader(d, true) + "end\n", nil
	}
	return "case $$:$- in " + strconv.Itoa(pid) + ":*i*)\n" + s.loader(d, true) + "esac\n", nil
}

// callingShell returns the shell that ran us, which leads the process group of its own substitutions.
func callingShell() int {
	parent := os.Getppid()
	group, err := syscall.Getpgid(parent)
	if err != nil || !slices.Equal(processArgs(group), processArgs(parent)) {
		return parent
	}
	return group
}

// tag tells this shell's prompts from those of others in the same pane.
func (d shellDir) tag() int { return int(crc32.ChecksumIEEE([]byte(d.path+d.image)) % 256) }

// logs returns the path of the logs, less their last digit. After an exec, a shell has new ones.
func (d shellDir) logs() string { return d.file("log." + d.image + ".") }

func (d shellDir) readLog(digit string) string {
	text, _ := os.ReadFile(d.logs() + digit)
	return string(text)
}

func (d shellDir) isRecording() bool {
	return d.root.isPrivate() && slices.ContainsFunc([]string{"0", "1"}, func(digit string) bool {
		info, err := os.Stat(d.logs() + digit)
		return err == nil && info.Size() > 0
	})
}

// logRoom is how many bytes of the disk are set aside for each log, which is plenty for a hundred commands.
const logRoom = 32 << 10

// makeLogs makes the logs, unless this shell has them already.
func (d shellDir) makeLogs() error {
	for _, digit := range []string{"0", "1"} {
		f, err := os.OpenFile(d.logs()+digit, os.O_WRONLY|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		reserveRoom(f, logRoom)
		f.Close()
	}
	return nil
}

// A visibility says whether a command's text is known, and may be given.
type visibility int

const (
	textShown visibility = iota
	textHidden
	// textRepeatedOrHidden is a command that left bash's history as it was. Its text is the
	// history's last line, which is its own only if the screen shows that.
	textRepeatedOrHidden
)

// A recordedCommand is what the record says of one command, and what was found of its output.
type recordedCommand struct {
	number     int
	text       string
	given      string // what to report in place of text, if anything
	visibility visibility
	directory  string
	started    time.Time // zero in fish
	duration   time.Duration
	code       *int // nil while it runs

	output, gap string
}

// commands returns the recorded commands, oldest first.
func (d shellDir) commands() []recordedCommand {
	all := append(parseRecord(d.readLog("0")), parseRecord(d.readLog("1"))...)
	slices.SortStableFunc(all, func(a, b recordedCommand) int { return a.number - b.number })
	if n := len(all); n > 0 && all[n-1].code == nil {
		running := &all[n-1]
		if info, err := os.Stat(d.logs() + strconv.Itoa(running.number/100%2)); err == nil && running.started.IsZero() {
			running.started = info.ModTime()
		}
		running.duration = time.Since(running.started)
	}
	return all
}

// parseRecord reads one log. It passes over an entry that is not whole, as after a full disk.
func parseRecord(log string) (commands []recordedCommand) {
	var latestLine *string // of bash's history
	for entry := range strings.SplitSeq(log, "\x1e") {
		entry, whole := strings.CutSuffix(entry, "\x1f")
		fields := strings.Split(entry, "\x00")
		if !whole || len(fields) < 3 {
			continue
		}
		number, _ := strconv.Atoi(fields[1])
		var last *recordedCommand
		if n := len(commands); n > 0 && commands[n-1].number == number {
			last = &commands[n-1]
		}
		switch {
		case fields[0] == "P":
			latestLine = &fields[2]
		case fields[0] == "S" && len(fields) == 6:
			k := recordedCommand{number: number, started: parseTime(fields[2]), directory: fields[3], text: fields[5]}
			if fields[4] == "hidden" {
				k.visibility = textHidden
			}
			if latestLine != nil {
				k.readHistoryLine(*latestLine, fields[4] == "may-hide")
				latestLine = &fields[5]
			}
			if last == nil {
				commands = append(commands, k)
			} else { // bash starts each line of a pasted text in turn
				last.text += "\n" + k.text
				last.visibility = max(last.visibility, k.visibility)
			}
		case fields[0] == "G" && last != nil:
			last.given = strings.TrimRight(fields[2], "\n")
		case fields[0] == "E" && len(fields) == 5 && last != nil:
			last.code = exitCode(fields[3])
			if millis, isDuration := strings.CutPrefix(fields[2], "+"); isDuration {
				last.duration, _ = time.ParseDuration(millis + "ms")
			} else {
				last.duration = parseTime(fields[2]).Sub(last.started)
			}
		}
	}
	return commands
}

// parseTime reads seconds since 1970, with the decimal point of any locale.
func parseTime(text string) time.Time {
	seconds, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	if err != nil {
		return time.Time{}
	}
	return time.UnixMicro(int64(seconds * 1e6))
}

var historyNumber = lazyRegexp(`^ *\d+[ *] `)

// readHistoryLine turns a line of bash's history into a command's text. before is the latest line at its prompt.
func (k *recordedCommand) readHistoryLine(before string, mayHide bool) {
	if k.text == before && mayHide {
		k.visibility = textRepeatedOrHidden
	}
	k.text = strings.TrimSuffix(historyNumber().ReplaceAllString(k.text, ""), "\n")
	if k.text == "" {
		k.visibility = textHidden
	}
}
