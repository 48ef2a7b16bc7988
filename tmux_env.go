package main

// This file decides which tmux we run, and with what environment. A server that
// we start keeps that environment for as long as it lives, and hands it to every
// shell that the person opens. So it must hold nothing that the program which
// started us, the host, added for its own tools.

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

var (
	// hostOnlyVariable is a variable that only a host sets, for one session of its own.
	hostOnlyVariable = lazyRegexp(`^(?:AI_AGENT|CLAUDECODE` +
		`|CLAUDE_(?:PID|PROJECT_DIR|EFFORT|ENV_FILE|PLUGIN_ROOT|PLUGIN_DATA|AGENT_SDK_VERSION)` +
		`|CLAUDE_CODE_(?:SESSION|MESSAGING|CHILD|ENTRYPOINT|EXECPATH|STARTER|PERSONS|SSE_PORT|SIMPLE|SAFE_MODE)\w*` +
		`|CODEX_(?:CI|THREAD_ID|SESSION_ID|VERSION|SANDBOX\w*|MANAGED_\w*)` +
		`|GEMINI_CLI|GEMINI_CLI_(?:IN_SHELL|NO_RELAUNCH|IDE_\w*)` +
		`|OPENCODE|OPENCODE_PID|CURSOR_AGENT)=`)

	// hostSetting is a common variable, with the value that hosts give it so that
	// nothing waits for a person. Outside a host, it is the person's own choice.
	hostSetting = lazyRegexp(`^(?:(?:GIT_|GIT_SEQUENCE_)?EDITOR=(?:true|:)|(?:GIT_|GH_)?PAGER=cat|NO_COLOR=1|TERM=dumb|AGENT=1` +
		`|LC_(?:ALL|CTYPE)=C\.UTF-8|COREPACK_ENABLE_AUTO_PIN=0|NoDefaultCurrentDirectoryInExePath=1` +
		`|OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE=delta` +
		`|GIT_TERMINAL_PROMPT=0|GH_PROMPT_DISABLED=1|GCM_INTERACTIVE=never|GIT_CONFIG_NOSYSTEM=1|GIT_CONFIG_(?:SYSTEM|GLOBAL)=/dev/null` +
		`|GIT_CONFIG_(?:COUNT|KEY_\d+|VALUE_\d+)=.*|GIT_SSH_COMMAND=.*BatchMode=yes.*` +
		`|(?:GIT_ASKPASS|SSH_ASKPASS|DISPLAY|DBUS_SESSION_BUS_ADDRESS|COLORTERM)=)$`)
)

// withoutHostVariables returns env without what a host has added for its own tools.
// The person's own settings for such a program, such as its API key, stay.
func withoutHostVariables(env []string) []string {
	kept := slices.DeleteFunc(slices.Clone(env), hostOnlyVariable().MatchString)
	if underHost := len(kept) < len(env); underHost {
		kept = slices.DeleteFunc(kept, hostSetting().MatchString)
	}
	return kept
}

// serverEnvironment returns env as a tmux server should inherit it.
func serverEnvironment(env []string) []string {
	env = slices.DeleteFunc(withoutHostVariables(env), func(entry string) bool {
		return strings.HasPrefix(entry, "CLAUDE_CODE_") // even the person's own, since they can hold a token
	})
	isLocale := func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return value != "" && slices.Contains([]string{"LANG", "LC_ALL", "LC_CTYPE"}, name)
	}
	switch {
	case slices.ContainsFunc(env, isLocale):
		return env
	case runtime.GOOS == "darwin":
		return append(env, "LANG=en_US.UTF-8")
	}
	return append(env, "LANG=C.UTF-8")
}

// packageDirs are where package managers put tmux. A host that was started from
// the desktop has none of them on its PATH.
var packageDirs = []string{"/opt/homebrew/bin", "/usr/local/bin", "/opt/local/bin", "/home/linuxbrew/.linuxbrew/bin", "~/.nix-profile/bin"}

// command prepares a tmux client that starts no server.
func (t *tmux) command(args ...string) *exec.Cmd {
	c := exec.Command("tmux", slices.Concat([]string{"-u"}, t.socket, args)...)
	// With TMUX_PANE, tmux would take our own pane for the default target.
	c.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "TMUX_PANE=") })
	if c.Err == nil {
		return c
	}
	for _, dir := range packageDirs {
		dir, _ = absPath(dir)
		if path, err := exec.LookPath(filepath.Join(dir, "tmux")); err == nil {
			c.Path, c.Err = path, nil
			c.Env = append(c.Env, "PATH="+os.Getenv("PATH")+":"+dir) // the person's plugins run tmux too
			break
		}
	}
	return c
}

// serverCommand prepares a tmux client that may start the server.
func (t *tmux) serverCommand(args ...string) *exec.Cmd {
	c := t.command(args...)
	c.Env = serverEnvironment(c.Env)
	return c
}
