package main

import (
	"flag"
	"fmt"
	"os"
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
