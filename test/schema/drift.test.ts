import { expect, it } from "vitest";
import { findDrift } from "../../schema/drift.js";
import { buildProtocol, readPublished } from "../../schema/protocol.js";

const protocol = buildProtocol(readPublished().schema);
const methods = Object.keys(protocol.methods);

/** The drift of a Gateway whose one definition was doctored. */
const driftAfter = (name: string, doctor: (shape: any) => unknown) => {
  const shape = structuredClone(protocol.definitions[name]!);
  doctor(shape);
  return findDrift(protocol, { methods, definitions: { [name]: shape } });
};

it("finds nothing in an identical Gateway", () => {
  expect(findDrift(protocol, { methods, definitions: protocol.definitions })).toEqual([]);
});

it("fails on a removed method and reports an added one", () => {
  const offered = [...methods.filter((method) => method !== "tasks.get"), "tasks.pause"];
  expect(findDrift(protocol, { methods: offered, definitions: {} })).toEqual([
    { breaking: false, text: "method tasks.pause: added" },
    { breaking: true, text: "method tasks.get: removed" },
  ]);
});

const set = (field: string, value: object) => (shape: any) =>
  Object.assign(shape.properties, { [field]: value });
const inTask = (doctor: (shape: any) => unknown) => (shape: any) => doctor(shape.properties.task);

it.each<[string, boolean, (shape: any) => unknown]>([
  ["ChatSendParams.message: no longer takes string", true, set("message", { type: "number" })],
  ["ChatSendParams.agentId: newly required", true, (shape) => shape.required.push("agentId")],
  ["ChatSendParams.tenant: newly required", true, (shape) => shape.required.push("tenant")],
  ["ChatSendParams.thinking: removed", true, (shape) => delete shape.properties.thinking],
  [
    'ChatSendParams.queueMode: no longer takes "interrupt"',
    true,
    (shape) => shape.properties.queueMode.enum.pop(),
  ],
  ["TasksGetResult.task.id: may now be number", true, inTask(set("id", { type: "number" }))],
  ["TasksGetResult.task.title: may now be null", true, inTask(set("title", { type: ["string", "null"] }))],
  ["TasksGetResult.task: now optional", true, (shape) => delete shape.required],
  [
    "ChatEvent.deltaText: may now be number",
    true,
    (shape) => set("deltaText", { type: "number" })(shape.anyOf[1]),
  ],
  ["ChatSendParams.tenant: added", false, set("tenant", { type: "string" })],
  ["TasksGetResult.task.mood: added", false, inTask(set("mood", { type: "string" }))],
  [
    'TasksGetResult.task.status: may now be "paused"',
    false,
    inTask(set("status", { enum: ["running", "paused"] })),
  ],
])("finds %s (breaking: %s)", (text, breaking, doctor) => {
  expect(driftAfter(text.split(".")[0]!, doctor)).toContainEqual({ breaking, text });
});
