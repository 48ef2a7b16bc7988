package main

// register adds this server to an MCP client's configuration. A client reads
// entries from several places, and one of them wins, so register looks at them
// all and says what will really start. register_clients.go has each client's places.

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
)

type registerArgs struct {
	Client string `json:"client" enum:"claude,codex,gemini,opencode" help:"Default claude. For any other, use --print"`
	Name   string `json:"name" help:"The entry's name. Default tmux"`
	Global bool   `json:"global" help:"For every project, not only this one"`
	Force  bool   `json:"force" help:"Change the command of an entry with that name, and keep its other settings"`
	Print  bool   `json:"print" help:"Only print the entry, as JSON"`
}

// A serverEntry is how most MCP clients are told to start a server.
type serverEntry struct {
	Command string   `json:"command"`
	Args    []string `json:"args"`
}

func (e serverEntry) argv() []string { return append([]string{e.Command}, e.Args...) }

// An oldEntry is what a client's configuration has under a name.
type oldEntry struct {
	serverEntry        // empty for a remote server
	url         string // of a remote server
	disabled    bool
	settings    map[string]json.RawMessage // all of it
}

func (e *oldEntry) starts(want serverEntry) bool { return slices.Equal(e.argv(), want.argv()) }

// String leaves out the other settings, which can hold secrets.
func (e *oldEntry) String() string {
	if e.url != "" {
		return escaped(e.url)
	}
	return string(compactJSON(e.serverEntry))
}

// A configPlace is somewhere that a client looks for the entry.
type configPlace struct {
	name string // for a message
	// read returns nil if there is no entry.
	read func() (*oldEntry, error)
	// write is set on the one place that is to get the entry. It keeps old's other settings.
	write func(want serverEntry, old *oldEntry) error
}

var entryName = lazyRegexp(`^\w[\w-]{0,63}$`)

func register(c *cli, args registerArgs) error {
	args.Client, args.Name = cmp.Or(args.Client, "claude"), cmp.Or(args.Name, "tmux")
	if !entryName().MatchString(args.Name) {
		return usagef("the name %s must be letters, digits, _ and -", quoted(args.Name))
	}
	self, lasts, err := executable()
	if err != nil {
		return err
	}
	if !lasts {
		return errors.New("under go run this binary is temporary, so a client could not start it later; run `go install .`, then `tmux-mcp register`")
	}
	want := serverEntry{self, append([]string{}, c.opts.args()...)}
	if args.Print {
		return printEntry(c.out, args, want)
	}
	if _, err := exec.LookPath(args.Client); err != nil {
		return fmt.Errorf("%s is not on the PATH; install it, choose another with --client, or use --print", args.Client)
	}
	places, err := configPlaces[args.Client](args.Name, args.Global)
	if err != nil {
		return err
	}
	chosen := slices.IndexFunc(places, func(p configPlace) bool { return p.write != nil })
	if err := addEntry(c.out, args, places[chosen], want); err != nil {
		return err
	}
	describeRivals(c.out, args, places, chosen, want)
	return nil
}

func printEntry(out io.Writer, args registerArgs, want serverEntry) error {
	var config any = map[string]map[string]serverEntry{"mcpServers": {args.Name: want}}
	if args.Client == "opencode" {
		config = map[string]map[string]opencodeEntry{"mcp": {args.Name: {"local", want.argv()}}}
	}
	text, err := json.MarshalIndent(config, "", "  ")
	fmt.Fprintf(out, "%s\n", text)
	return err
}

// addEntry makes place start want.
func addEntry(out io.Writer, args registerArgs, place configPlace, want serverEntry) error {
	old, err := place.read()
	switch {
	case err != nil:
		return fmt.Errorf("cannot tell whether %s already has %q, so nothing was changed: %w", args.Client, args.Name, err)
	case old != nil && old.starts(want):
		fmt.Fprintf(out, "%s already has %q in %s: %s\n", args.Client, args.Name, place.name, old)
		return nil
	case old != nil && !args.Force:
		return fmt.Errorf("%s has a different %q in %s: %s; --force replaces its command, and --name adds this one beside it", args.Client, args.Name, place.name, old)
	case old != nil && old.url != "":
		fmt.Fprintf(out, "Replacing the remote server %s, with all its settings\n", old)
	case old != nil:
		fmt.Fprintf(out, "Replacing %s, and keeping its other settings\n", old)
	}
	if err := place.write(want, old); err != nil {
		return err
	}
	fmt.Fprintf(out, "Added %q to %s, in %s: %s\n", args.Name, args.Client, place.name, compactJSON(want))
	return nil
}

// describeRivals says where the client will not start want after all. Of places,
// which are in order of precedence, chosen has just been given it.
func describeRivals(out io.Writer, args registerArgs, places []configPlace, chosen int, want serverEntry) {
	for i, place := range places {
		entry, err := place.read()
		switch {
		case err != nil && i < chosen:
			fmt.Fprintf(out, "But %s comes first, and cannot be read: %s\n", place.name, escaped(err.Error()))
		case entry == nil:
		case entry.disabled && i <= chosen:
			fmt.Fprintf(out, "But %q is disabled in %s, so %s will not start it until you enable it.\n", args.Name, place.name, args.Client)
		case entry.starts(want):
		case i < chosen:
			fmt.Fprintf(out, "But the %q in %s wins, so there %s will still start %s; remove it to use the new one.\n", args.Name, place.name, args.Client, entry)
		default:
			fmt.Fprintf(out, "In this project it takes the place of the %q in %s: %s\n", args.Name, place.name, entry)
		}
	}
}
