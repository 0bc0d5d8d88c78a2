import { isHostEntry, mostHosts } from "./network.js";
import {
  type MethodName,
  mostEndingChars,
  mostInstructionChars,
  mostTools,
  mostVariableChars,
} from "./protocol.js";
import { isVariableName } from "./shellText.js";

type Check = (value: unknown) => boolean;

const text =
  (most: number): Check =>
  (value) =>
    typeof value === "string" && value.length <= most;
const flag: Check = (value) => typeof value === "boolean";
const number: Check = (value) => typeof value === "number";
const maybe =
  (check: Check): Check =>
  (value) =>
    value === undefined || check(value);
const list =
  (check: Check, most: number): Check =>
  (value) =>
    Array.isArray(value) && value.length <= most && value.every(check);
const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);
const misfit = (fields: Record<string, Check>, value: Record<string, unknown>): string | undefined =>
  Object.keys(fields).find((field) => !fields[field]?.(value[field]));
const record =
  (fields: Record<string, Check>): Check =>
  (value) =>
    isRecord(value) && misfit(fields, value) === undefined;

const name = text(512);
const names = list(name, 50_000);
const long = text(32_000_000);
const digest: Check = (value) => typeof value === "string" && /^[0-9a-f]{64}$/.test(value);
const run = { sessionKey: name, runId: name, worker: name };
const schema: Check = (value) => isRecord(value) && JSON.stringify(value).length <= 100_000;
const block: Check = (value) =>
  record({ type: (type) => type === "text", text: long })(value) ||
  record({ type: (type) => type === "image", data: long, mimeType: name })(value);

const network: Check = (value) =>
  value === "open" ||
  value === "none" ||
  list((host) => name(host) && isHostEntry(host as string), mostHosts)(value);
const variables: Check = (value) =>
  isRecord(value) &&
  JSON.stringify(value).length <= mostVariableChars &&
  Object.entries(value).every(
    ([key, one]) => isVariableName(key) && typeof one === "string" && !one.includes("\0"),
  );

const fieldsOf: Readonly<Record<MethodName, Record<string, Check>>> = {
  status: { sessionKey: maybe(name) },
  record: { sessionKey: name, runId: name, ending: text(mostEndingChars) },
  bind: {
    ...run,
    gate: flag,
    confine: flag,
    endUser: flag,
    creates: maybe(flag),
    keepsText: maybe(flag),
    askAbout: list(name, 1000),
    otherTools: maybe((value) => value === "ask" || value === "block"),
    tools: maybe(
      list(record({ name, description: text(130_000), parameters: schema, readOnly: flag }), mostTools),
    ),
    builtInTools: maybe(list(name, 1000)),
    instructions: maybe(text(mostInstructionChars)),
    replacesPrompt: maybe(flag),
    toolCallLimit: maybe(number),
    sandbox: maybe(record({ required: flag, network, refusal: maybe(text(10_000)) })),
    variables: maybe(variables),
  },
  release: { ...run, ended: flag },
  next: {
    worker: name,
    offers: list(record({ runId: name, bound: flag, toolRank: maybe(number) }), 50_000),
    known: names,
  },
  take: { id: name, worker: name, attempt: name },
  answer: {
    id: name,
    worker: name,
    content: maybe(list(block, 16)),
    error: maybe(long),
    needsApproval: maybe(flag),
  },
  startPatch: { sessionKey: name, runId: name, isNewWorktree: flag },
  patch: { sessionKey: name, runId: name },
  finishPatch: { sessionKey: name, runId: name },
  readPatch: { sessionKey: name, digest: name, offset: number },
  erase: { sessionKey: name },
  generate: {
    caller: name,
    timeoutMs: number,
    key: maybe(record({ id: digest, digest })),
    agentId: name,
    model: maybe(name),
    instructions: maybe(text(mostInstructionChars)),
    input: long,
    repairs: list(record({ answer: long, reply: long }), 100),
    temperature: maybe(number),
    maxOutputTokens: maybe(number),
  },
  stopGenerating: { caller: name },
  discardAnswers: { ids: list(digest, 101) },
  approvals: { id: maybe(name) },
  decide: { id: name, allow: flag, reason: maybe(text(10_000)), inside: maybe(list(text(4096), 1000)) },
};

export function checkParams(method: MethodName, params: unknown): void {
  const field = isRecord(params) ? misfit(fieldsOf[method], params) : "params";
  if (field !== undefined) throw new Error(`${field} is missing, too large or of the wrong type`);
}
