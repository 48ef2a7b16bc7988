package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A serverEntry is how an MCP client starts a server.
type serverEntry struct {
	Command string   `json:"command"`
	Args    []string `json:"args"`
}

type clientConfig struct {
	Servers  map[string]*serverEntry `json:"mcpServers"`
	Projects map[string]clientConfig `json:"projects,omitzero"` // Claude Code only
}

// A registration is one entry in one client's configuration, which only the
// client's own commands change.
type registration struct {
	client, name string
	global       bool
}

var entryName = lazyRegexp(`^\w[\w-]{0,63}$`)

type registerArgs struct {
	Client string `json:"client" enum:"claude,codex,gemini" help:"Default claude. For any other, use --print"`
	Name   string `json:"name" help:"The entry's name. Default tmux"`
	Global bool   `json:"global" help:"For every project, not only this one"`
	Force  bool   `json:"force" help:"Change an entry that has this name"`
	Print  bool   `json:"print" help:"Only print the entry, as JSON"`
}

func register(c *cli, args registerArgs) error {
	r, opts, force, print := registration{cmp.Or(args.Client, "claude"), cmp.Or(args.Name, "tmux"), args.Global}, c.opts, &args.Force, &args.Print
	switch {
	case !entryName().MatchString(r.name):
		return usagef("the name %s must be letters, digits, _ and -", quoted(r.name))
	}
	self, lasts, err := executable()
	if err != nil {
		return err
	}
	if !lasts {
		return errors.New("under go run this binary is temporary, so a client could not start it later; run `go install .`, then `tmux-mcp register`")
	}
	want := &serverEntry{self, append([]string{}, opts.args()...)}
	if *print {
		text, _ := json.MarshalIndent(clientConfig{Servers: map[string]*serverEntry{r.name: want}}, "", "  ")
		fmt.Fprintf(c.out, "%s\n", text)
		return nil
	}
	if _, err := exec.LookPath(r.client); err != nil {
		return fmt.Errorf("%s is not on the PATH; install it, choose another with --client, or use --print", r.client)
	}

	old, err := r.current()
	switch {
	case err != nil && !*force:
		return fmt.Errorf("cannot tell whether %s already has %q: %w; --force adds it anyway", r.client, r.name, err)
	case old != nil && old.Command == want.Command && slices.Equal(old.Args, want.Args):
		fmt.Fprintf(c.out, "%s already has %q: %s\n", r.client, r.name, compactJSON(want))
		return nil
	case old != nil && !*force:
		return fmt.Errorf("%s has a different %q: %s; --force replaces it, and --name adds this one beside it", r.client, r.name, compactJSON(old))
	case old != nil:
		fmt.Fprintf(c.out, "Replacing %s\n", compactJSON(old))
	}
	if *force && r.client == "claude" { // the others overwrite
		r.mcp("remove", r.name)
	}
	add := slices.Concat([]string{r.name, "--", want.Command}, want.Args)
	if r.client == "gemini" {
		add[1], add[2] = add[2], add[1]
	}
	if _, err := r.mcp("add", add...); err != nil {
		return err
	}
	fmt.Fprintf(c.out, "Added %q to %s: %s\n", r.name, r.client, compactJSON(want))
	return nil
}

// mcp runs one of the client's own mcp commands, in the right scope.
func (r registration) mcp(verb string, args ...string) ([]byte, error) {
	c := exec.Command(r.client, "mcp", verb)
	switch {
	case r.client == "codex": // has only the global scope
	case r.global:
		c.Args = append(c.Args, "-s", "user")
	case r.client == "claude":
		c.Args = append(c.Args, "-s", "local")
	default:
		c.Args = append(c.Args, "-s", "project")
	}
	c.Args = append(c.Args, args...)
	out, err := c.Output()
	if failed := new(exec.ExitError); errors.As(err, &failed) {
		err = fmt.Errorf("%s mcp %s failed: %s", r.client, verb, strings.TrimSpace(string(out)+string(failed.Stderr)))
	}
	return out, err
}

// current returns the entry that has r's name now, if any. Only Codex has a
// command that gives it exactly.
func (r registration) current() (*serverEntry, error) {
	if r.client == "codex" {
		var entries []struct {
			Name      string
			Transport *serverEntry
		}
		out, err := r.mcp("list", "--json")
		err = cmp.Or(err, json.Unmarshal(out, &entries))
		for _, e := range entries {
			if e.Name == r.name {
				return e.Transport, err
			}
		}
		return nil, err
	}
	home, _ := os.UserHomeDir()
	path := ".gemini/settings.json"
	if r.client == "claude" {
		path = filepath.Join(cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), home), ".claude.json")
	} else if r.global {
		path = filepath.Join(cmp.Or(os.Getenv("GEMINI_CLI_HOME"), home), path)
	}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !strings.Contains(string(text), `"`+r.name+`"`) {
		return nil, nil
	}
	var config clientConfig
	if err = cmp.Or(err, json.Unmarshal(text, &config)); err != nil {
		return nil, fmt.Errorf("%s is not plain JSON (%w)", path, err)
	}
	if r.client == "claude" && !r.global {
		project, err := projectDir()
		return config.Projects[project].Servers[r.name], err
	}
	return config.Servers[r.name], nil
}
