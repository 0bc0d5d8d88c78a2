// Plays recording.jsonl, with each run's id and text put in, to any client. A prompt is a `Playing` as JSON.
import { readFileSync } from "node:fs";
import type { AddressInfo, Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { type WebSocket, WebSocketServer } from "ws";

export interface Playing {
  /** The words of each message. */
  readonly words: number;
  readonly wordsPerFrame: number;
  readonly messages: number;
  /** The text is held back until this many runs have started. Then their frames alternate. */
  readonly together: number;
}

interface Run {
  readonly id: string;
  readonly prompt: string;
  readonly ended: PromiseWithResolvers<void>;
  answer: string;
}

const recording = readFileSync(new URL("recording.jsonl", import.meta.url), "utf8")
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line));
const replies = new Map(recording.map(({ method, payload }) => [method, payload]));
const events = recording.filter(({ event }) => event);
const textAt = events.findIndex(({ payload }) => payload.stream === "assistant");
const [agentText, chatText] = events.slice(textAt, textAt + 2).map(({ payload }) => payload);

/** Long enough for a client to be done with starting its runs, so that the text is measured alone. */
const quietMs = 300;

const fillIn = (payload: unknown, { id, prompt = "", answer = "" }: Partial<Run> & { id: string }): string =>
  JSON.stringify(payload)
    .replaceAll("recorded-run", id)
    .replaceAll('"PROMPT"', JSON.stringify(prompt))
    .replaceAll("ANSWER", answer);

/** The SDK adds a note after a session's first prompt. */
const playingOf = (prompt: string): Playing => JSON.parse(prompt.split("\n", 1)[0]!);

function historyOf({ prompt }: Run) {
  const history = replies.get("chat.history");
  const [asked, answered] = history.messages;
  const answers = Array.from({ length: playingOf(prompt).messages }, (_, at) => ({
    ...answered,
    __openclaw: { ...answered.__openclaw, id: `answer-${at}`, seq: at + 2 },
  }));
  return { ...history, messages: [asked, ...answers] };
}

function serve(socket: WebSocket, tcp: Socket): void {
  const runs = new Map<string, Run>();
  let held: Run[] = [];
  let lastSeq = 0;
  const emit = (event: string, payload: string) =>
    socket.send(`{"type":"event","event":"${event}","payload":${payload},"seq":${++lastSeq}}`);

  function emitText({ id: runId }: Run, itemId: string, text: string, delta: string, seq: number): void {
    const about = { runId, sessionKey: `agent:main:${runId}`, seq };
    emit("agent", JSON.stringify({ ...agentText, ...about, data: { text, delta, itemId } }));
    const message = { ...chatText.message, content: [{ type: "text", text }] };
    emit("chat", JSON.stringify({ ...chatText, ...about, deltaText: delta, message }));
  }

  async function play(group: Run[], { words, wordsPerFrame, messages }: Playing): Promise<void> {
    await sleep(quietMs);
    // Written all at once, so that the client's speed is measured and not the server's.
    tcp.cork();
    let text = "";
    for (let message = 0, seq = agentText.seq; message < messages; message++) {
      text = "";
      for (let word = 0; word < words; word += wordsPerFrame, seq++) {
        const delta = Array.from({ length: wordsPerFrame }, (_, at) => `w${word + at} `).join("");
        text += delta;
        for (const run of group) emitText(run, `${agentText.data.itemId}${message}`, text, delta, seq);
      }
    }
    tcp.uncork();
    await new Promise((flushed) => tcp.write("", flushed));
    await sleep(quietMs);
    for (const run of group) {
      run.answer = text;
      for (const { event, payload } of events.slice(textAt + 2)) emit(event, fillIn(payload, run));
      run.ended.resolve();
    }
  }

  function start(id: string, prompt: string): void {
    const run: Run = { id, prompt, ended: Promise.withResolvers(), answer: "" };
    runs.set(id, run);
    for (const { event, payload } of events.slice(0, textAt)) emit(event, fillIn(payload, run));
    const playing: Playing = playingOf(prompt);
    if (held.push(run) < playing.together) return;
    void play(held, playing);
    held = [];
  }

  socket.on("message", async (data) => {
    const { id, method, params } = JSON.parse(String(data));
    const starts = method === "chat.send" || method === "agent";
    const runId = params.runId ?? (params.key ?? params.sessionKey ?? "").split(":").at(-1);
    const run = runs.get(runId);
    if (method === "agent.wait") await run!.ended.promise;
    const payload = method === "chat.history" ? historyOf(run!) : replies.get(starts ? "chat.send" : method);
    if (payload === undefined) throw new Error(`The recording has no reply to ${method}.`);
    socket.send(`{"type":"res","id":"${id}","ok":true,"payload":${fillIn(payload, run ?? { id: runId })}}`);
    if (starts) start(runId, params.message);
  });
  const challenge = { nonce: crypto.randomUUID(), ts: Date.now() };
  socket.send(JSON.stringify({ type: "event", event: "connect.challenge", payload: challenge }));
  const ticks = setInterval(() => emit("tick", JSON.stringify({ ts: Date.now() })), 10_000);
  socket.on("close", () => clearInterval(ticks));
}

const server = new WebSocketServer({ host: "127.0.0.1", port: 0 }, () =>
  process.send!({ url: `ws://127.0.0.1:${(server.address() as AddressInfo).port}` }),
);
server.on("connection", (socket, request) => serve(socket, request.socket));
process.on("disconnect", () => process.exit());
