// A stand-in for Codex, Gemini CLI or OpenCode that reports a turn as they do, but
// takes no time of its own, so that a benchmark can measure tmux-mcp's share.
// Usage: node stand-in.mjs KIND [the arguments that tmux-mcp adds]
import { execSync } from "node:child_process"
import fs from "node:fs"

const [kind, ...args] = process.argv.slice(2)
const transcript = `${process.env.TMPDIR}/${kind}.jsonl`
const record = (line) => fs.appendFileSync(transcript, JSON.stringify(line) + "\n")
const draw = (title, screen) => process.stdout.write(`\x1b]2;${title}\x07\x1b[H\x1b[2J${screen}`)
const runHook = (command, event) => execSync(command, { input: JSON.stringify({ transcript_path: transcript, ...event }) })

// readKeys calls pasted when keys come, and entered with them all at Enter.
function readKeys(pasted, entered) {
  let keys = ""
  process.stdin.setRawMode(true).on("data", (more) => {
    keys += more
    if (!keys.endsWith("\x1b[201~\r")) return pasted()
    entered(keys)
    keys = ""
  })
}

const standIns = {
  codex() {
    const command = JSON.parse(args.join(" ").match(/UserPromptSubmit=.*?command=(".*?"),timeout/)[1])
    const session_id = "00000000-0000"
    let turns = 0
    fs.writeFileSync(transcript, "")
    draw(`Ready | ${session_id}`, "› \x1b[2mAsk Codex to do anything\x1b[0m")
    readKeys(() => {}, (prompt) => {
      const turn_id = `turn-${turns++}`
      runHook(command, { hook_event_name: "UserPromptSubmit", session_id, turn_id, prompt })
      record({ payload: { turn_id, item: { type: "UserMessage" } } })
      record({ payload: { turn_id, type: "task_complete", last_agent_message: "ok" } })
    })
  },

  gemini() {
    const { hooks } = JSON.parse(fs.readFileSync(`${process.env.GEMINI_CLI_HOME}/.gemini/extensions/tmux-mcp/hooks/hooks.json`))
    const tell = (name, prompt) => runHook(hooks[name][0].hooks[0].command, { hook_event_name: name, session_id: "s", timestamp: new Date(), prompt })
    const emptyBox = " >   Type your message or @path/to/file"
    fs.writeFileSync(transcript, "")
    readKeys(() => draw("◇  Ready", " > [task"), (prompt) => {
      draw("✦  Working", emptyBox)
      tell("BeforeAgent", prompt)
      record({ id: "m", timestamp: new Date(), type: "gemini", content: "ok" })
      tell("AfterAgent", prompt)
      draw("◇  Ready", emptyBox)
    })
    draw("◇  Ready", emptyBox)
    tell("SessionStart")
  },

  async opencode() {
    const [plugin] = JSON.parse(process.env.OPENCODE_CONFIG_CONTENT).plugin
    const sessionID = "s"
    const emit = (type, properties) => hooks.event({ event: { type, properties } })
    async function post({ url, body }) {
      if (url.endsWith("/prompt_async")) {
        await hooks["chat.message"]({ sessionID }, { message: { agent: "build" }, parts: body.parts })
        await emit("session.status", { sessionID, status: { type: "busy" } })
        await emit("message.updated", { info: { id: "m", sessionID, role: "assistant", time: { completed: 1 } } })
        await emit("message.part.updated", { part: { id: "p", messageID: "m", type: "text", text: "ok" } })
        await emit("session.status", { sessionID, status: { type: "idle" } })
      }
      return { data: { id: sessionID } }
    }
    const { TmuxMCP } = await import(plugin)
    const hooks = await TmuxMCP({ client: { _client: { post }, session: { messages: async () => ({ data: [] }) } } })
    readKeys(() => {}, () => {})
    draw("OpenCode", "╹▀▀▀\r\nctrl+p commands")
  },
}

standIns[kind]()
