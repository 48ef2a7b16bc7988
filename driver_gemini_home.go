package main

// Gemini CLI has no flag for a hook, a server or instructions, so each run of an
// agent gets a home of its own. That has a link to each of the user's files, which
// keeps their login, history and policies in force, and has these of ours besides:
//
//	.gemini/settings.json           a copy of the user's, with our server and policy in it
//	.gemini/extensions/tmux-mcp/    our hooks, and the agent's briefing
//	.gemini/tmux-mcp.toml           the policy that pre-approves our tools, at the lowest priority

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

const (
	geminiHomeEnv   = "GEMINI_CLI_HOME"
	geminiTrustEnv  = "GEMINI_CLI_TRUSTED_FOLDERS_PATH"
	geminiExtension = "tmux-mcp"
	// usersHomeLink leads from an agent's home to the user's. An agent that is
	// started by another inherits that one's home, which may not last as long.
	usersHomeLink = "users-home"
)

// A geminiHome is the home of one run of an agent.
type geminiHome struct {
	users, ours string // each holds a .gemini
}

// newGeminiHome is given the user's value of GEMINI_CLI_HOME, if any.
func newGeminiHome(users, runDir string) (geminiHome, error) {
	users, err := absPath(os.ExpandEnv(cmp.Or(users, "~")))
	if err != nil {
		return geminiHome{}, err
	}
	if further, err := os.Readlink(filepath.Join(users, usersHomeLink)); err == nil {
		users = further
	}
	return geminiHome{users, filepath.Join(runDir, "gemini")}, nil
}

func (h geminiHome) usersFile(name string) string { return filepath.Join(h.users, ".gemini", name) }
func (h geminiHome) ourFile(name string) string   { return filepath.Join(h.ours, ".gemini", name) }
func (h geminiHome) policy() string               { return h.ourFile("tmux-mcp.toml") }

// build makes the home.
func (h geminiHome) build(plan launchPlan) error {
	server := plan.server
	server.Env = maps.Clone(server.Env)
	server.Env[geminiHomeEnv] = h.users
	settings, err := h.settings(server)
	if err != nil {
		return err
	}
	extension := h.ourFile("extensions/" + geminiExtension)
	err = writePrivateFiles(map[string][]byte{
		h.ourFile("settings.json"):           settings,
		h.policy():                           fmt.Appendf(nil, "[[rule]]\nmcpName = %q\ntoolName = %s\ndecision = \"allow\"\npriority = 0\n", serverName, compactJSON(preApproved)),
		extension + "/gemini-extension.json": fmt.Appendf(nil, `{"name":%q,"version":"1.0.0"}`, geminiExtension),
		extension + "/hooks/hooks.json":      geminiHooks(shellLine(plan.hook)),
		extension + "/GEMINI.md":             []byte(plan.briefing),
	})
	if err != nil {
		return err
	}
	// Conversations are kept in tmp. Made in our home, it would go with this run.
	if err := os.MkdirAll(h.usersFile("tmp"), 0o700); err != nil {
		return err
	}
	return h.link()
}

// link adds a link for each of the user's files that we have no version of.
func (h geminiHome) link() error {
	links := map[string]string{filepath.Join(h.ours, usersHomeLink): h.users}
	for _, name := range []string{".env", ".agents"} {
		links[filepath.Join(h.ours, name)] = filepath.Join(h.users, name)
	}
	for _, dir := range []string{"", "extensions"} {
		entries, err := os.ReadDir(h.usersFile(dir))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for _, e := range entries {
			name := filepath.Join(dir, e.Name())
			links[h.ourFile(name)] = h.usersFile(name)
		}
	}
	for link, target := range links {
		if err := os.Symlink(target, link); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

// settings returns the user's with our server added. An extension could add it
// too, but would lose to one of the same name that register has put there.
func (h geminiHome) settings(server mcpServer) ([]byte, error) {
	path := h.usersFile("settings.json")
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var all map[string]json.RawMessage
	var known struct {
		Servers     map[string]json.RawMessage `json:"mcpServers"`
		PolicyPaths []string                   `json:"policyPaths"`
		HooksConfig struct{ Enabled *bool }    `json:"hooksConfig"`
	}
	if err := decodeSettings(data, &all, &known); err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	if enabled := known.HooksConfig.Enabled; enabled != nil && !*enabled {
		return nil, fmt.Errorf("an agent needs hooks, and %s turns them off; take hooksConfig.enabled out of it", path)
	}
	ours := compactJSON(struct {
		mcpServer
		Timeout int64 `json:"timeout"`
	}{server, longestCall.Milliseconds()})
	all = withMember(all, "mcpServers", compactJSON(withMember(known.Servers, serverName, ours)))
	if len(known.PolicyPaths) == 0 { // naming any takes the place of the usual directory
		known.PolicyPaths = []string{h.usersFile("policies")}
	}
	all["policyPaths"] = compactJSON(append(known.PolicyPaths, h.policy()))
	return compactJSON(all), nil
}

// geminiHooks returns the extension's hooks.json.
func geminiHooks(command string) []byte {
	type hook struct {
		Type    string `json:"type"`
		Name    string `json:"name"`
		Command string `json:"command"`
	}
	type group struct {
		Matcher string `json:"matcher,omitzero"`
		Hooks   []hook `json:"hooks"`
	}
	hooks := []hook{{"command", geminiExtension, command}}
	events := map[string][]group{"BeforeTool": {{"^(mcp_.*|ask_user)$", hooks}}} // of these, Notification leaves out the input
	for _, name := range []string{"SessionStart", "BeforeAgent", "AfterAgent", "Notification"} {
		events[name] = []group{{Hooks: hooks}}
	}
	return compactJSON(map[string]map[string][]group{"hooks": events})
}

// changes returns what makes Gemini CLI use the home, given the flags that the user gave it.
func (h geminiHome) changes(arguments []argument) (changes launchChanges) {
	// Saving replaces a link, so trust that a person gives in the pane would end with this run.
	changes.env = []string{geminiHomeEnv + "=" + h.ours, geminiTrustEnv + "=" + h.trustFile()}
	if len(withFlags(arguments, "--policy")) > 0 {
		changes.args = append(changes.args, "--policy", h.policy())
	}
	chosen := withFlags(arguments, "-e", "--extensions")
	if len(chosen) > 0 {
		changes.args = append(changes.args, "--extensions", geminiExtension)
		changes.omit = slices.DeleteFunc(chosen, func(a argument) bool { return !slices.Equal(a.values, []string{"none"}) })
	}
	return changes
}

func (h geminiHome) trustFile() string {
	return cmp.Or(os.Getenv(geminiTrustEnv), h.usersFile("trustedFolders.json"))
}

// trusts reports whether the user has told Gemini CLI to trust a directory.
func (h geminiHome) trusts(dir string) bool {
	var rules map[string]string
	data, _ := os.ReadFile(h.trustFile())
	return decodeSettings(data, &rules) == nil && trustedBy(rules, dir)
}

// trustedBy applies the rules of trustedFolders.json, of which the longest that covers dir counts.
func trustedBy(rules map[string]string, dir string) (trusted bool) {
	longest := -1
	for path, level := range rules {
		covered := path
		if level == "TRUST_PARENT" {
			covered = filepath.Dir(path)
		}
		if _, covers := within(resolveExisting(covered), dir); covers && len(path) > longest {
			longest, trusted = len(path), level == "TRUST_FOLDER" || level == "TRUST_PARENT"
		}
	}
	return trusted
}
