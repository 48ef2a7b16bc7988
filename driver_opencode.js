// tmux-mcp's plugin for an OpenCode agent. It tells the agent's runner what
// happens, and carries out the runner's orders, so nothing is ever typed in the
// pane. Both go through tmux-mcp's hook command; driver_opencode.go has their forms.
import { spawn } from "node:child_process"
import fs from "node:fs"

const plan = JSON.parse(fs.readFileSync(new URL("plan.json", import.meta.url), "utf8"))

let client // OpenCode's own API
let turn // the one that is running in the agent's conversation, if any
let entered // the last prompt, until a turn begins for it: a plugin can add one that gets no answer
let chosen = { agent: plan.agent, model: plan.model } // a task runs as the last prompt did

// runHook gives events to the runner, and resolves to its reply. The timeout
// renews a hook that waits, before a cleaner of /tmp can remove its FIFO.
function runHook(events, ...flags) {
  return new Promise((resolve) => {
    const hook = spawn(plan.hook[0], [...plan.hook.slice(1), ...flags], { stdio: ["pipe", "pipe", "ignore"], timeout: 3600_000 })
    const reply = []
    hook.stdout.on("data", (chunk) => reply.push(chunk))
    hook.on("error", () => resolve(""))
    hook.on("close", () => resolve(Buffer.concat(reply).toString()))
    hook.stdin.on("error", () => {})
    hook.stdin.end(JSON.stringify(events))
  })
}

// tell sends events in order. Those that come while a hook runs go together in the next.
const untold = []
let telling = Promise.resolve()
function tell(event) {
  untold.push(event)
  telling = telling.then(() => untold.length > 0 && runHook(untold.splice(0)))
}

async function takeOrders() {
  for (;;) {
    const reply = await runHook([{ type: "listening" }], "--wait")
    if (reply == "") {
      await new Promise((resolve) => setTimeout(resolve, 1000))
      continue
    }
    const order = JSON.parse(reply)
    await orders[order.type](order).catch((error) => {
      if (order.type == "prompt") tell({ type: "undelivered", text: order.text, error: { message: error.data?.message ?? error.message } })
    })
  }
}

// post reaches the parts of the API for which a plugin's client has no method.
const post = (url, body) => client._client.post({ url, body, headers: { "Content-Type": "application/json" }, throwOnError: true })

const orders = {
  async prompt({ session, latest, text }) {
    const id = session || (latest && (await latestSession())) || (await post("/session", { title: plan.name })).data.id
    if (!chosen.agent) { // a resumed conversation may be in plan mode
      const messages = await client.session.messages({ path: { id }, throwOnError: true })
      chosen.agent = messages.data.findLast((m) => m.info.role == "user")?.info.agent
    }
    await post("/tui/select-session", { sessionID: id })
    await post(`/session/${id}/prompt_async`, { ...chosen, parts: [{ type: "text", text }] })
  },
  // With a message, a refusal goes to the model and the turn goes on.
  permit: ({ id, allow }) => post(`/permission/${id}/reply`, allow ? { reply: "once" } : { reply: "reject", message: "The user has refused this." }),
  answer: ({ id, answers }) => post(`/question/${id}/reply`, { answers }),
  interrupt: ({ session }) => client.session.abort({ path: { id: session } }),
}

async function latestSession() {
  const sessions = (await client.session.list({ throwOnError: true })).data.filter((s) => !s.parentID)
  return sessions.sort((a, b) => b.time.updated - a.time.updated)[0]?.id
}

// endTurn reports the turn's end once OpenCode is idle and its last message is
// whole. After an error, idle comes first.
function endTurn() {
  if (!turn.idle || (turn.last && !turn.last.time.completed)) return
  const error = turn.last ? turn.last.error : turn.error
  tell({
    type: turn.dismissed || error?.name == "MessageAbortedError" ? "interrupted" : "ended",
    text: [...turn.texts.values()].filter((text) => text).join("\n\n"),
    error: error && { name: error.name, message: error.data?.message, status: error.data?.statusCode, retryable: error.data?.isRetryable },
  })
  turn = undefined
}

const inTurn = (sessionID) => turn !== undefined && turn.session == sessionID

// beginTurn is called when a session shows life. It does nothing unless that is the answer to a prompt.
function beginTurn(sessionID) {
  if (!entered || entered.session != sessionID) return
  turn ??= { session: sessionID, texts: new Map(), inputs: new Map() }
  tell(entered)
  entered = undefined
}

// handlers has a function for each event that matters. Subagents send the same
// events from sessions of their own; only their tokens and questions count.
const handlers = {
  "session.status"({ sessionID, status }) {
    if (status.type == "busy") beginTurn(sessionID)
    if (!inTurn(sessionID)) return
    if (status.type == "retry") tell({ type: "retrying", text: status.message })
    turn.retrying ||= status.type == "retry"
    turn.started ||= status.type != "idle"
    turn.idle = status.type == "idle"
    endTurn()
  },
  "session.error"({ sessionID, error }) {
    beginTurn(sessionID)
    if (!inTurn(sessionID)) return
    turn.error ??= error
    turn.idle ||= !turn.started
    endTurn()
  },
  "message.updated"({ info }) {
    if (!inTurn(info.sessionID) || info.role != "assistant") return
    if (info.summary && !info.error) return // that of a compaction is no answer
    if (info.id != turn.last?.id) {
      turn.texts.clear()
      turn.dismissed = false
    }
    turn.last = info
    endTurn()
  },
  "message.part.updated"({ part }) {
    if (part.type == "step-finish") tell({ type: "usage", tokens: part.tokens })
    if (part.messageID != turn?.last?.id) return
    if (part.type == "text") turn.texts.set(part.id, part.text)
    if (turn.retrying) tell({ type: "progressed" })
    turn.retrying = false
  },
  "permission.asked"({ id, permission, patterns, tool }) {
    tell({ type: "permission", id, permission, patterns, input: turn?.inputs.get(tool?.callID) })
  },
  "permission.replied": ({ sessionID, requestID, reply }) => closed(sessionID, requestID, reply == "reject"),
  "question.asked": ({ id, questions }) => tell({ type: "question", id, questions }),
  "question.replied": ({ sessionID, requestID }) => closed(sessionID, requestID, false),
  "question.rejected": ({ sessionID, requestID }) => closed(sessionID, requestID, true),
}

// closed notes the end of a dialog. Dismissing one ends the turn with no error, unless a message follows.
function closed(sessionID, id, dismissed) {
  if (inTurn(sessionID)) turn.dismissed ||= dismissed
  tell({ type: "closed", id })
}

// addOurs adds to the user's settings. Of two rules that match a tool the later
// wins, so a rule of the user's for our tools by name stays in force.
function addOurs(config) {
  config.instructions = [...(config.instructions ?? []), plan.briefing]
  config.mcp = { ...config.mcp, [plan.serverName]: plan.server }
  const prefix = plan.serverName + "_"
  const rules = Object.entries(typeof config.permission == "string" ? { "*": config.permission } : (config.permission ?? {}))
  const named = rules.filter(([name]) => name.startsWith(prefix))
  const ours = (name, action) => (named.some(([given]) => given == prefix + name) ? [] : [[prefix + name, action]])
  config.permission = Object.fromEntries([
    ...ours("*", "ask"),
    ...rules.filter((rule) => !named.includes(rule)),
    ...plan.preApproved.flatMap((name) => ours(name, "allow")),
    ...named,
  ])
}

// OpenCode calls this again whenever it reloads its settings.
export const TmuxMCP = async (opencode) => {
  const first = !client
  client = opencode.client
  if (first) takeOrders()
  return {
    config: async (config) => addOurs(config),
    event: async ({ event }) => handlers[event.type]?.(event.properties),
    // A request for a permission leaves out the input of most tools.
    "tool.execute.before": async ({ callID }, { args }) => void turn?.inputs.set(callID, args),
    // Another OpenCode that the model runs must not load this plugin.
    "shell.env": async (_, { env }) => void Object.assign(env, plan.usersEnv),
    "chat.message": async ({ sessionID }, { message, parts }) => {
      if (turn && !inTurn(sessionID)) return
      chosen = { agent: message.agent, model: message.model, variant: message.model?.variant }
      const typed = parts.filter((part) => part.type == "text" && !part.synthetic)
      entered = { type: "prompt", session: sessionID, directory: opencode.directory, text: typed.map((part) => part.text).join("\n") }
      if (turn) beginTurn(sessionID) // it joins the running turn
    },
  }
}
