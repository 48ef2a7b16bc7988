package main

// Where each MCP client keeps its servers, and how to change one entry without
// losing anything. Each client's `mcp add` drops the old entry's other settings.

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// configPlaces gives, for each client, the places that can hold the entry called name,
// with the one that wins first. A new client also goes in the enum of registerArgs.Client.
var configPlaces = map[string]func(name string, global bool) ([]configPlace, error){
	"claude": claudePlaces, "codex": codexPlaces, "gemini": geminiPlaces, "opencode": opencodePlaces,
}

// currentCheckout returns the root of the git checkout that we are in, or else our directory.
func currentCheckout() (string, error) {
	if _, err := absPath("."); err != nil {
		return "", errNoWorkingDir
	}
	return cmp.Or(checkoutAround(startDir), startDir), nil
}

// clientTimeout ends a client's command that hangs, and register then fails.
const clientTimeout = 2 * time.Minute

// runClient runs a client's own command in dir, or in our own directory if dir is empty.
func runClient(dir, client string, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), clientTimeout)
	defer cancel()
	c := exec.CommandContext(ctx, client, args...)
	c.Dir = dir
	out, err := c.Output()
	if failed := new(exec.ExitError); errors.As(err, &failed) {
		err = fmt.Errorf("%s %s failed: %s", client, strings.Join(args[:2], " "), strings.TrimSpace(string(out)+string(failed.Stderr)))
	}
	return out, err
}

// parseEntry reads an entry of any of the clients, or returns nil for none.
func parseEntry(text json.RawMessage) (*oldEntry, error) {
	if text == nil {
		return nil, nil
	}
	var fields struct {
		Command      json.RawMessage // with the arguments too, in OpenCode
		Args         []string
		URL, HTTPURL string
		Enabled      *bool
	}
	e := new(oldEntry)
	if err := json.Unmarshal(text, &fields); err != nil {
		return nil, fmt.Errorf("the entry is malformed: %w", err)
	}
	json.Unmarshal(text, &e.settings)
	e.Args, e.url, e.disabled = fields.Args, cmp.Or(fields.URL, fields.HTTPURL), fields.Enabled != nil && !*fields.Enabled
	var argv []string
	if json.Unmarshal(fields.Command, &argv) == nil && len(argv) > 0 {
		e.Command, e.Args = argv[0], argv[1:]
	} else {
		json.Unmarshal(fields.Command, &e.Command)
	}
	return e, nil
}

// inFile returns the place in a JSON file that a path of keys leads to. It can only be read.
func inFile(path string, keys ...string) configPlace {
	return configPlace{name: escaped(path), read: func() (*oldEntry, error) {
		file, err := readJSONFile(path)
		if err != nil {
			return nil, err
		}
		return parseEntry(file.get(keys...))
	}}
}

// editedFile is inFile, for a file that we change ourselves. spell writes
// an entry as that client's JSON has it.
func editedFile(path string, spell func(serverEntry) any, keys ...string) configPlace {
	place := inFile(path, keys...)
	place.write = func(want serverEntry, old *oldEntry) error {
		file, err := readJSONFile(path)
		if err != nil {
			return err
		}
		if old == nil || old.url != "" {
			file.set(compactJSON(spell(want)), keys...)
			return file.save()
		}
		var members map[string]json.RawMessage
		json.Unmarshal(compactJSON(spell(want)), &members)
		for _, key := range slices.Sorted(maps.Keys(members)) {
			file.set(members[key], append(keys, key)...)
		}
		return file.save()
	}
	return place
}

// claudePlaces are changed only by Claude Code's own commands, since running
// sessions write the same file.
func claudePlaces(name string, global bool) ([]configPlace, error) {
	home, _ := os.UserHomeDir()
	path := filepath.Join(cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), home), ".claude.json")
	checkout, err := currentCheckout()
	if err != nil {
		return nil, err
	}
	project := projectOf(checkout) // all the worktrees of a repository share their local entries
	localTo := func(project string) configPlace {
		place := inFile(path, "projects", project, "mcpServers", name)
		place.name = "the local settings of " + escaped(project)
		return place
	}
	local, shared, user := localTo(project), inFile(filepath.Join(checkout, ".mcp.json"), "mcpServers", name), inFile(path, "mcpServers", name)
	user.name = "your user settings"
	chosen := &local
	if global {
		chosen = &user
	}
	chosen.write = claudeWriter(name, global)

	var projects map[string]struct {
		MCPServers         map[string]json.RawMessage
		DisabledMCPServers []string // those that /mcp has turned off there
	}
	if file, err := readJSONFile(path); err == nil { // and otherwise reading the chosen place says why
		json.Unmarshal(file.get("projects"), &projects)
	}
	places := []configPlace{local, shared}
	if slices.Contains(projects[project].DisabledMCPServers, name) {
		turnedOff := configPlace{name: local.name, read: func() (*oldEntry, error) { return &oldEntry{disabled: true}, nil }}
		places = slices.Insert(places, 0, turnedOff)
	}
	for _, other := range slices.Sorted(maps.Keys(projects)) {
		if global && other != project && projects[other].MCPServers[name] != nil {
			places = append(places, localTo(other))
		}
	}
	return append(places, user), nil
}

func claudeWriter(name string, global bool) func(serverEntry, *oldEntry) error {
	scope := "local"
	if global {
		scope = "user"
	}
	add := func(settings map[string]json.RawMessage) error {
		_, err := runClient("", "claude", "mcp", "add-json", "-s", scope, name, string(compactJSON(settings)))
		return err
	}
	return func(want serverEntry, old *oldEntry) error {
		settings := map[string]json.RawMessage{"type": compactJSON("stdio")}
		if old != nil && old.url == "" {
			maps.Copy(settings, old.settings)
		}
		settings["command"], settings["args"] = compactJSON(want.Command), compactJSON(want.Args)
		if old == nil {
			return add(settings)
		}
		if _, err := runClient("", "claude", "mcp", "remove", "-s", scope, name); err != nil {
			return err
		}
		if err := add(settings); err != nil {
			return errors.Join(err, add(old.settings))
		}
		return nil
	}
}

// codexPlaces are read through Codex, since its files are TOML. Only the global one can be written.
func codexPlaces(name string, _ bool) ([]configPlace, error) {
	readIn := func(dir string) (*oldEntry, error) {
		out, err := runClient(dir, "codex", "mcp", "list", "--json")
		if err != nil {
			return nil, err
		}
		var servers []struct {
			Name      string
			Enabled   bool
			Transport json.RawMessage
		}
		if err := json.Unmarshal(out, &servers); err != nil {
			return nil, fmt.Errorf("codex mcp list printed no list: %w", err)
		}
		for _, server := range servers {
			if server.Name != name {
				continue
			}
			entry, err := parseEntry(server.Transport)
			if entry != nil {
				entry.disabled = !server.Enabled
			}
			return entry, err
		}
		return nil, nil
	}
	const noProject = "/"
	global := configPlace{name: "your config.toml", read: func() (*oldEntry, error) { return readIn(noProject) }}
	global.write = func(want serverEntry, old *oldEntry) error {
		if old != nil && old.url == "" {
			return editCodexEntry(name, want)
		}
		_, err := runClient(noProject, "codex", append([]string{"mcp", "add", name, "--"}, want.argv()...)...)
		return err
	}
	checkout, _ := currentCheckout()
	projectFile := filepath.Join(checkout, ".codex/config.toml")
	if home, _ := os.UserHomeDir(); checkout == home || !isRegularFile(projectFile) {
		return []configPlace{global}, nil
	}
	return []configPlace{{name: escaped(projectFile), read: func() (*oldEntry, error) { return readIn("") }}, global}, nil
}

// editCodexEntry has Codex's app server change two keys of config.toml, which leaves the rest as it is.
func editCodexEntry(name string, want serverEntry) error {
	type edit struct {
		Key      string          `json:"keyPath"`
		Value    json.RawMessage `json:"value"`
		Strategy string          `json:"mergeStrategy"`
	}
	edits := []edit{
		{"mcp_servers." + name + ".command", compactJSON(want.Command), "replace"},
		{"mcp_servers." + name + ".args", compactJSON(want.Args), "replace"},
	}
	ctx, cancel := context.WithTimeout(context.Background(), clientTimeout)
	defer cancel()
	server := exec.CommandContext(ctx, "codex", "app-server")
	requests, _ := server.StdinPipe()
	answers, _ := server.StdoutPipe()
	if err := server.Start(); err != nil {
		return err
	}
	defer server.Wait()
	defer requests.Close() // on which it exits
	fmt.Fprintf(requests, `{"id":1,"method":"initialize","params":{"clientInfo":{"name":"tmux-mcp","version":%q}}}`+"\n", version())
	fmt.Fprintf(requests, `{"id":2,"method":"config/batchWrite","params":{"edits":%s}}`+"\n", compactJSON(edits))
	for lines := bufio.NewScanner(answers); lines.Scan(); {
		var answer response
		if json.Unmarshal(lines.Bytes(), &answer) != nil || string(answer.ID) != "2" {
			continue
		}
		if answer.Error != nil {
			return fmt.Errorf("codex did not change the entry: %s; edit its command and args in config.toml", answer.Error.Message)
		}
		return nil
	}
	return errors.New("codex app-server ended before it changed the entry; edit its command and args in config.toml")
}

func geminiPlaces(name string, global bool) ([]configPlace, error) {
	home, _ := os.UserHomeDir()
	here, err := absPath(".")
	if err != nil {
		return nil, err
	}
	files := []string{filepath.Join(here, ".gemini/settings.json"), filepath.Join(cmp.Or(os.Getenv("GEMINI_CLI_HOME"), home), ".gemini/settings.json")}
	chosen := files[0]
	if global {
		chosen = files[1]
	}
	return filePlaces(files, chosen, func(e serverEntry) any { return e }, "mcpServers", name), nil
}

// An opencodeEntry is a serverEntry as OpenCode spells it.
type opencodeEntry struct {
	Type    string   `json:"type"`
	Command []string `json:"command"`
}

// opencodePlaces are written directly: `opencode mcp add` has no project scope,
// and it turns an argument of digits into a number, which OpenCode then refuses.
func opencodePlaces(name string, global bool) ([]configPlace, error) {
	home, _ := os.UserHomeDir()
	checkout, err := currentCheckout()
	if err != nil {
		return nil, err
	}
	filesIn := func(dir string) []string {
		return []string{filepath.Join(dir, "opencode.jsonc"), filepath.Join(dir, "opencode.json")}
	}
	inProject := filesIn(checkout)
	forUser := filesIn(filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "opencode"))
	pair := inProject
	if global {
		pair = forUser
	}
	// Of the two names, take the one with the entry, or else the one that exists.
	chosen := pair[1]
	inFirst, _ := inFile(pair[0], "mcp", name).read()
	onlyFirstExists := isRegularFile(pair[0]) && !isRegularFile(pair[1])
	if inFirst != nil || onlyFirstExists {
		chosen = pair[0]
	}
	files := filesIn(filepath.Join(checkout, ".opencode"))
	for dir := startDir; len(dir) > len(checkout); dir = filepath.Dir(dir) {
		files = append(files, filesIn(dir)...)
	}
	spell := func(e serverEntry) any { return opencodeEntry{"local", e.argv()} }
	return filePlaces(slices.Concat(files, inProject, forUser), chosen, spell, "mcp", name), nil
}

// filePlaces makes a place of each file. Only the chosen file is written.
func filePlaces(files []string, chosen string, spell func(serverEntry) any, keys ...string) (places []configPlace) {
	for _, path := range files {
		if path == chosen {
			places = append(places, editedFile(path, spell, keys...))
		} else {
			places = append(places, inFile(path, keys...))
		}
	}
	return places
}
