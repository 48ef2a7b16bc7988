// Drives the server with an official TypeScript client, and prints each step that worked.
// usage: node client.cjs legacy|modern SERVER [ARG...]
const assert = require("node:assert");
const [era, command, ...args] = process.argv.slice(2);
const modern = era === "modern";
const { Client } = require(modern ? "@modelcontextprotocol/client" : "@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require(modern ? "@modelcontextprotocol/client/stdio" : "@modelcontextprotocol/sdk/client/stdio.js");

async function main() {
  const client = new Client({ name: "test", version: "0" }, modern ? { versionNegotiation: { mode: { pin: "2026-07-28" } } } : {});
  client.onerror = (error) => console.error("onerror", error);
  await client.connect(new StdioClientTransport({ command, args, env: { TMPDIR: process.env.TMPDIR, GOCOVERDIR: process.env.GOCOVERDIR ?? "" } }));
  const call = (name, args, options) =>
    modern ? client.callTool({ name, arguments: args }, options) : client.callTool({ name, arguments: args }, undefined, options);

  console.log("tools", (await client.listTools()).tools.length);
  await call("create-session", { name: "dev" });
  const { content } = await call("execute-command", { paneId: "dev", command: "printf hello; sh -c 'exit 3'" });
  console.log("exit", ...content[0].text.match(/Exit code: (\d+).*--- Output ---\n(.*)/s).slice(1));

  const abort = new AbortController();
  await assert.rejects(call("wait-for-text", { paneId: "dev", pattern: "never" }, { signal: abort.signal, onprogress: () => abort.abort() }));
  console.log("progress");

  assert.ok((await call("capture-pane", { paneId: "nope" })).isError);
  console.log("error");

  const uri = (await client.listResources()).resources[1].uri;
  assert.equal((await client.listResourceTemplates()).resourceTemplates.length, 2);
  assert.match((await client.readResource({ uri })).contents[0].text, /hello/);
  console.log("resource");

  const updated = new Promise((resolve) => {
    client.fallbackNotificationHandler = async (n) => n.params?.uri === uri && resolve();
  });
  await (modern ? client.listen({ resourceSubscriptions: [uri] }) : client.subscribeResource({ uri }));
  await call("execute-command", { paneId: "dev", command: "echo again" });
  await updated;
  console.log("updated");
  await client.close();
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
