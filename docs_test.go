package main

import (
	"flag"
	"fmt"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	gotypes "go/types"
	"os"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite docs/tools.md")

// reference writes docs/tools.md from the table of tools.
func reference() string {
	var b strings.Builder
	b.WriteString("# Tools\n\nGenerated from the tool table by `go test -run TestReference -update`. " +
		"[usage.md](usage.md) has the rules that all tools share and the forms of their replies.\n")
	effects := map[effect]string{reads: "Only reads", changes: "Changes", starts: "Starts a program", types: "Types into a program", destroys: "Ends programs"}
	cell := strings.NewReplacer("|", `\|`).Replace
	var group string
	for _, t := range toolTable() {
		if t.group != group {
			group = t.group
			fmt.Fprintf(&b, "\n## Group `%s`\n", group)
		}
		fmt.Fprintf(&b, "\n### %s\n\n%s\n\nEffect: %s.\n", t.name, t.about, strings.ToLower(effects[t.effect]))
		_, err := subcommand(t.name)
		if len(t.params()) > 0 {
			b.WriteString("\n| argument | type | command line | meaning |\n|---|---|---|---|\n")
		}
		for _, p := range t.params() {
			kind, usage := p.jsonType(), "`"+p.usage()+"`"
			if p.required {
				kind += ", required"
			}
			if err != nil {
				usage = ""
			}
			fmt.Fprintf(&b, "| `%s` | %s | %s | %s |\n", p.name, kind, cell(usage), cell(p.help))
		}
		if err == nil {
			fmt.Fprintf(&b, "\n    %s\n", t.exampleLine())
		}
	}
	return b.String()
}

func TestReferenceIsCurrent(t *testing.T) {
	const path = "docs/tools.md"
	if *update {
		os.WriteFile(path, []byte(reference()), 0o644)
	}
	got, _ := os.ReadFile(path)
	equal(t, path+" is stale; run go test -run TestReference -update", string(got), reference())
}

// layers are those of docs/architecture.md, from the bottom, as the prefixes of their files.
var layers = []string{"jsonrpc tty text paths errors options wait transcript", "tmux", "shell prompt tracker", "team worktree driver agent", "tools", "mcp cli tui register", "main"}

func TestCallsGoDownward(t *testing.T) {
	t.Parallel()
	layerOf := func(file string) int {
		prefix, _, _ := strings.Cut(strings.TrimSuffix(file, ".go"), "_")
		return slices.IndexFunc(layers, func(l string) bool { return slices.Contains(strings.Fields(l), prefix) })
	}
	dir, err := build.ImportDir(".", 0)
	if err != nil {
		t.Fatal(err)
	}
	positions := token.NewFileSet()
	var files []*ast.File
	for _, name := range dir.GoFiles {
		f, err := parser.ParseFile(positions, name, nil, 0)
		if err != nil || layerOf(name) < 0 {
			t.Fatalf("%s is in no layer, or: %v", name, err)
		}
		files = append(files, f)
	}
	info := &gotypes.Info{Uses: map[*ast.Ident]gotypes.Object{}}
	// Only our own names matter, so imports may go unresolved.
	ours, _ := (&gotypes.Config{Error: func(error) {}}).Check("main", positions, files, info)
	for use, used := range info.Uses {
		from, to := positions.Position(use.Pos()), positions.Position(used.Pos())
		if used.Pkg() != ours {
			continue
		}
		if layerOf(from.Filename) < layerOf(to.Filename) {
			t.Errorf("%s uses %s, from %s above it", from, used.Name(), to.Filename)
		}
		isState := strings.HasPrefix(from.Filename, "team") || strings.HasPrefix(from.Filename, "worktree")
		if isState && layerOf(to.Filename) == layerOf("tmux") {
			t.Errorf("%s uses %s, but teams know nothing of tmux", from, used.Name())
		}
		if used.Name() == "cmd" && used.Parent() == ours.Scope() && layerOf(from.Filename) != layerOf("tmux") {
			t.Errorf("%s writes a tmux command outside the tmux layer", from)
		}
	}
}
