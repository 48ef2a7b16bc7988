package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A registrar runs register for one real client, in a directory of a git repository.
type registrar struct {
	*rig
	client, dir string
}

func newRegistrar(t *testing.T, client string) *registrar {
	r := &registrar{newRig(t), client, "project/sub"}
	r.useNPM(map[string]string{"claude": "@anthropic-ai/claude-code", "codex": "@openai/codex", "gemini": "@google/gemini-cli", "opencode": "opencode-ai"}[client])
	r.write("project/sub/file", "")
	r.run("git", "init", "..")
	return r
}

// run runs a program that must succeed, and returns all that it printed.
func (r *registrar) run(program string, args ...string) string {
	r.t.Helper()
	c := r.command("env", append([]string{program}, args...)...) // which looks in the rig's PATH
	c.Dir = filepath.Join(r.home, r.dir)
	got := r.finish(c)
	if got.Status != 0 {
		r.t.Fatalf("%s %q: %+v", program, args, got)
	}
	return got.Stdout + got.Stderr
}

func (r *registrar) register(want string, status int, flags ...string) {
	r.t.Helper()
	c := r.product(append([]string{"register", "--client", r.client}, flags...)...)
	c.Dir = filepath.Join(r.home, r.dir)
	got := r.finish(c)
	matches(r.t, got.Stdout+got.Stderr, want)
	equal(r.t, "status", got.Status, status)
}

func TestRegister(t *testing.T) {
	t.Parallel()
	for client := range configPlaces {
		t.Run(client, func(t *testing.T) {
			r := newRegistrar(t, client)
			r.register(`^Added "tmux"`, 0, "--scope", "a b", "--scope", "12")
			r.register(`already has "tmux".*"--scope","a b"`, 0, "--scope", "a b", "--scope", "12")
			r.register(`different "tmux".*"a b".*--force`, 1, "--read-only")
			r.register(`^Replacing.*\nAdded.*\n$`, 0, "--read-only", "--scope", "12", "--force")
			r.register(`^Added "all"`, 0, "--global", "--name", "all")
			r.register(`already has "all"`, 0, "--global", "--name", "all")
			listed := r.run(client, "mcp", "list")
			matches(t, listed, `tmux\b(?s:.*)--read-only --scope 12`)
			matches(t, listed, `\ball\b`)
		})
	}
}

func TestRegisterKeepsAnEntrysOtherSettings(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ client, file, before, kept string }{
		{"claude", ".claude.json", `{"mcpServers":{"tmux":{"command":"old","env":{"KEY":"secret"},"timeout":9000}}}`, `(?s)"KEY": "secret".*"timeout": 9000`},
		{"codex", ".codex/config.toml", "[mcp_servers.tmux]\ncommand = \"old\"\nenv_vars = [\"TMUX\"] # mine\ndefault_tools_approval_mode = \"approve\"\n",
			`env_vars = \["TMUX"\] # mine\ndefault_tools_approval_mode = "approve"`},
		{"gemini", ".gemini/settings.json", `{"mcpServers":{"tmux":{"command":"old", /* mine */ "trust":true}}}`, `/\* mine \*/ "trust":true`},
		{"opencode", ".config/opencode/opencode.jsonc", `{"mcp":{"tmux":{"type":"local","command":["old"], /* mine */ "timeout":9000,}}}`, `/\* mine \*/ "timeout":9000,`},
	} {
		t.Run(c.client, func(t *testing.T) {
			r := newRegistrar(t, c.client)
			r.write(c.file, c.before)
			r.register(`^Replacing \{"command":"old","args":[^:]*\}, and keeping.*\nAdded.*\n$`, 0, "--global", "--force")
			matches(t, r.read(c.file), c.kept)
			matches(t, r.read(c.file), `/tmux-mcp"`)
			lacks(t, r.read(c.file), `"old"`)
		})
	}
}

func TestRegisterSaysWhatWillStart(t *testing.T) {
	t.Parallel()
	for _, client := range []string{"claude", "gemini", "opencode"} {
		t.Run(client, func(t *testing.T) {
			r := newRegistrar(t, client)
			r.register(`^Added`, 0, "--read-only")
			r.register(`^Added.*\nBut the "tmux" in .*project.* wins.*--read-only`, 0, "--global")
			r.register(`already has.*\nIn this project it takes the place of`, 0, "--read-only")
		})
	}
	t.Run("disabled", func(t *testing.T) {
		r := newRegistrar(t, "codex")
		r.write(".codex/config.toml", "[mcp_servers.tmux]\ncommand = \"old\"\nenabled = false\n")
		r.register(`Added.*\nBut "tmux" is disabled`, 0, "--force")
	})
	t.Run("a project's own Codex entry", func(t *testing.T) {
		r := newRegistrar(t, "codex")
		r.write(".codex/config.toml", "[projects.\""+r.home+"/project\"]\ntrust_level = \"trusted\"\n")
		r.write("project/.codex/config.toml", "[mcp_servers.tmux]\ncommand = \"theirs\"\n")
		r.register(`^Added.*\nBut the "tmux" in .*/project/.codex/config.toml wins.*theirs`, 0)
		matches(t, r.read(".codex/config.toml"), `trust_level = "trusted"`)
	})
	t.Run("turned off in Claude Code", func(t *testing.T) {
		r := newRegistrar(t, "claude")
		r.write(".claude.json", `{"projects":{"`+r.home+`/project":{"disabledMcpServers":["tmux"]}}}`)
		r.register(`^Added.*\nBut "tmux" is disabled`, 0)
	})
	t.Run("remote", func(t *testing.T) {
		r := newRegistrar(t, "opencode")
		r.write("project/opencode.json", `{"mcp":{"tmux":{"type":"remote","url":"http://127.0.0.1:9"}}}`)
		r.register(`^Replacing the remote server`, 0, "--force")
		matches(t, r.run("opencode", "mcp", "list"), `tmux.*connected`)
	})
	t.Run("worktree", func(t *testing.T) {
		r := newRegistrar(t, "claude")
		r.register(`^Added`, 0, "--read-only")
		r.run("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "--allow-empty", "-m", "start")
		r.run("git", "worktree", "add", "../../linked")
		r.dir = "linked"
		r.register(`different "tmux".*--read-only`, 1)
		r.register(`Added.*\nBut the "tmux" in .*/project wins`, 0, "--global")
		r.register(`^Replacing.*--read-only.*\nAdded`, 0, "--force")
	})
}

func TestJSONFileChangesOneValue(t *testing.T) {
	for before, want := range map[string]string{
		``:                          "{\n  \"a\": {\n    \"b\": 1\n  }\n}\n",
		`{"a":{"b":[2]},"z":0}`:     `{"a":{"b":1},"z":0}`,
		`{"a":null}`:                "{\"a\":{\n    \"b\": 1\n  }}",
		`{"a":{"b":2},"a":{"b":3}}`: `{"a":{"b":2},"a":{"b":1}}`,
		`{"u":"http://x,}","a":{/*"b":*/"b":2,}}`: `{"u":"http://x,}","a":{/*"b":*/"b":1,}}`,
		"\ufeff{\"a\":{ // c\r\n\"x\":0}}":        "\ufeff{\"a\":{\n    \"b\": 1, // c\r\n\"x\":0}}",
	} {
		path := filepath.Join(t.TempDir(), "settings.json")
		os.WriteFile(path+".real", []byte(before), 0o600)
		os.Symlink(path+".real", path)
		file, err := readJSONFile(path)
		if err != nil {
			t.Fatal(err)
		}
		file.set([]byte("1"), "a", "b")
		equal(t, "read back", string(file.get("a", "b")), "1")
		equal(t, "saving", file.save(), nil)
		got, _ := os.ReadFile(path + ".real")
		equal(t, before, string(got), want)
	}
}

func TestRegisterPrints(t *testing.T) {
	r := newRig(t)
	self, _ := filepath.EvalSymlinks(product)
	equal(t, "entry", decode[map[string]map[string]serverEntry](t, r.cli("register", "--print", "--tools", "tmux").Stdout)["mcpServers"]["tmux"], serverEntry{self, []string{"-S", r.socket, "--tools", "tmux"}})
	r.env = append(r.env, "PATH=/nowhere")
	matches(t, r.cli("register").Stderr, "claude is not on the PATH")

	temporary := r.write("go-build123/b001/exe/tmux-mcp", "")
	binary, _ := os.ReadFile(product)
	os.WriteFile(temporary, binary, 0o700)
	eventually(t, "the copy to run", func() bool { return r.command(temporary, "--version").Run() == nil })
	if got := r.finish(r.command(temporary, "register")); got.Status != 1 || !strings.Contains(got.Stderr, "go install") {
		t.Errorf("under go run: %+v", got)
	}
}
