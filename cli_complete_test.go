package main

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestCompletionOffers(t *testing.T) {
	r := newAgentRig(t)
	r.named("dev", "")
	r.bash("coder", nil)
	id := decode[task](t, r.cli("add-task", "--agent", "coder", "true", "--json").Stdout).ID
	for line, want := range map[string]string{
		"list-s":                         "words list-sessions",
		"--read-only --scope dev kill-w": "words kill-window",
		"help send-k":                    "words send-keys",
		"capture-pane --li":              "words --lines",
		"--to":                           "words --tools",
		"split-pane --direction ":        "words horizontal vertical",
		"split-pane --direction=v":       "words --direction=vertical",
		"completion ":                    "words bash zsh fish",
		"send-keys -t de":                "words dev dev:main dev:0.0",
		"attach 'dev:m":                  "words dev:main",
		"--scope other attach de":        "words",
		"run -t cod":                     "words coder",
		"send-prompt ":                   "words coder",
		"send-prompt coder ":             "words",
		"send-prompt --team none ":       "words",
		"cancel-task ":                   "words " + id,
		"save-state te":                  "files",
		"create-session a --directory ":  "directories",
		"run ls -":                       "files",
		"nope -":                         "words",
	} {
		lines := strings.Split(r.finish(r.command(product, "complete-line", "tmux-mcp -S "+r.socket+" "+line)).Stdout, "\n")
		got := lines[:1]
		for _, l := range lines[2 : len(lines)-1] {
			text, _, _ := strings.Cut(l, "\t")
			got = append(got, text)
		}
		equal(t, line, strings.Join(got, " "), want)
	}
}

func TestTabCompletesInEachShell(t *testing.T) {
	t.Parallel()
	for shell, rc := range map[string][2]string{
		"bash": {".bashrc", `eval "$(tmux-mcp completion bash)"`},
		"zsh":  {".zshrc", `eval "$(tmux-mcp completion zsh)"`},
		"fish": {".config/fish/config.fish", "set fish_autosuggestion_enabled 0; tmux-mcp completion fish | source"},
	} {
		t.Run(shell, func(t *testing.T) {
			r := newRig(t)
			path := "PATH=" + filepath.Dir(product) + ":" + os.Getenv("PATH")
			r.write(rc[0], r.read(rc[0])+"export "+shellQuote(path)+"\n"+rc[1]+"\n")
			r.write("team.json", "")
			r.named("dev", "")
			r.named("my work&co", "")
			pane := r.shell(shell, "-x", "200")
			for _, c := range [][2]string{
				{"send-k", "send-keys"},
				{"send-keys --wait", "send-keys --wait-for"},
				{"attach dev:m", "attach dev:main"},
				{"split-pane --direction=v", "split-pane --direction=vertical"},
				{"--scope de", "--scope dev"},
				{`attach my\ work\&co:m`, `attach my\ work\&co:main`},
				{"load-state tea", "load-state team.json"},
			} {
				r.types(pane, "\x15tmux-mcp -S "+r.socket+" "+c[0]+"\t")
				r.sees(pane, regexp.QuoteMeta(r.socket+" "+c[1])+`\z`)
			}
		})
	}
}

func TestSplitLineUndoesQuoting(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pieces := []string{"a", " ", "'", `"`, `\`, "$", "-", "=", "\n", "é"}
	for range 1000 {
		words := make([]string, 1+random.IntN(4))
		for i := range words {
			for range random.IntN(5) {
				words[i] += pieces[random.IntN(len(pieces))]
			}
		}
		equal(t, shellCommand(words), splitLine(shellCommand(words)), words)
	}
}
