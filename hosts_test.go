package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
)

// useNPM puts the programs in TMUX_MCP_TEST_NPM first on the rig's PATH, and
// returns that directory. Tests never run a client that the machine's owner uses.
func (r *rig) useNPM(pkg string) string {
	dir := os.Getenv("TMUX_MCP_TEST_NPM")
	if _, err := os.Stat(filepath.Join(dir, "node_modules", pkg)); dir == "" || err != nil {
		missing(r.t, pkg+" in TMUX_MCP_TEST_NPM")
	}
	r.env = append(r.env, "PATH="+dir+"/node_modules/.bin:"+os.Getenv("PATH"),
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "GEMINI_CLI_TRUST_WORKSPACE=true",
		"OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_AUTOUPDATE=1", "npm_config_offline=true",
		"HTTPS_PROXY=http://127.0.0.1:9", "NO_PROXY=127.0.0.1") // nothing leaves the machine
	return dir
}

func TestOfficialClients(t *testing.T) {
	t.Parallel()
	for era, pkg := range map[string]string{"legacy": "@modelcontextprotocol/sdk", "modern": "@modelcontextprotocol/client"} {
		t.Run(era, func(t *testing.T) {
			r := newRig(t)
			script, _ := filepath.Abs("testdata/client.cjs")
			r.env = append(r.env, "NODE_PATH="+r.useNPM(pkg)+"/node_modules")
			got := r.finish(r.command(need(t, "node"), script, era, product, "-S", r.socket))
			equal(t, "outcome", got, outcome{Stdout: fmt.Sprintf("tools %d\nexit 3 hello\nprogress\nerror\nresource\nupdated\n", len(toolTable()))})
		})
	}
}

// listsEveryTool checks that text has each tool's name, as spell writes it.
func listsEveryTool(t *testing.T, text string, spell func(name string) string) {
	for _, tool := range toolTable() {
		matches(t, text, spell(tool.name))
	}
}

func TestCodexListsEveryTool(t *testing.T) {
	r := newRig(t)
	dir := r.useNPM("@openai/codex")
	equal(t, "register", r.cli("register", "--client", "codex").Status, 0)
	codex := newHost(t, r.command(dir+"/node_modules/.bin/codex", "app-server")) // which speaks JSON-RPC too
	codex.request("initialize", obj{"clientInfo": obj{"name": "test", "version": "0"}})
	listsEveryTool(t, string(codex.request("mcpServerStatus/list", obj{}).Result), func(name string) string { return `"name":"` + name + `"` })
}

func TestGeminiListsEveryTool(t *testing.T) {
	r := newRig(t)
	dir := r.useNPM("@google/gemini-cli")
	requests := make(chan string, 100)
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		requests <- string(body)
		fmt.Fprint(w, `data: {"candidates":[{"content":{"role":"model","parts":[{"text":"ok"}]},"finishReason":"STOP"}]}`+"\n\n")
	}))
	defer api.Close()
	r.write(".gemini/settings.json", `{"security":{"auth":{"selectedType":"gemini-api-key"}},"privacy":{"usageStatisticsEnabled":false}}`)
	r.env = append(r.env, "GEMINI_API_KEY=dummy", "GOOGLE_GEMINI_BASE_URL="+api.URL)
	equal(t, "register", r.cli("register", "--client", "gemini", "--global").Status, 0)
	got := r.finish(r.command(dir+"/node_modules/.bin/gemini", "--model", "gemini-2.5-flash", "--allowed-mcp-server-names", "tmux", "--prompt", "hi"))
	if len(requests) == 0 {
		t.Fatalf("the model was not asked: %+v", got)
	}
	listsEveryTool(t, <-requests, func(name string) string { return `"name":"mcp_tmux_` + name + `"` })
}
