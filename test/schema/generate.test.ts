import { readFileSync } from "node:fs";
import { Ajv } from "ajv";
import { expect, it } from "vitest";
import { buildProtocol, readPublished } from "../../schema/protocol.js";
import { toTree } from "../../schema/tree.js";

const { schema } = readPublished();
const without = <A>(table: Record<string, A>, name: string) =>
  Object.fromEntries(Object.entries(table).filter(([key]) => key !== name));

it.each(["HelloOk", "TickEvent", "SessionRow", "ChatSendParams"])(
  "fails when the definition %s vanishes",
  (name) => {
    expect(() => buildProtocol({ ...schema, definitions: without(schema.definitions, name) })).toThrow(name);
  },
);

it("fails when a core method vanishes", () => {
  expect(() => buildProtocol({ ...schema, methods: without(schema.methods, "tasks.get") })).toThrow(
    "tasks.get",
  );
});

it("fails when a hand-written shape gets a published twin", () => {
  expect(() => buildProtocol({ ...schema, definitions: { ...schema.definitions, HistoryRow: {} } })).toThrow(
    "HistoryRow",
  );
});

it("fails on a keyword that it would otherwise ignore", () => {
  expect(() => toTree({ type: "number", multipleOf: 2 }, "strict")).toThrow("multipleOf");
});

it("publishes JSON Schemas of the event and the result that a validator can use", () => {
  const compile = (file: string) =>
    new Ajv().compile(JSON.parse(readFileSync(new URL(`../../schema/${file}`, import.meta.url), "utf8")));
  const isEvent = compile("event.schema.json");
  const event = { version: 1, id: "c", ts: 1, type: "assistant.delta", data: { messageId: "m", delta: "a" } };
  expect(isEvent({ ...event, addedLater: true })).toBe(true);
  expect(isEvent({ ...event, data: { messageId: "m" } })).toBe(false);

  const isResult = compile("run-result.schema.json");
  const result = { runId: "r", status: "completed", sideEffects: "none", denials: [] };
  expect(isResult(result)).toBe(true);
  expect(isResult({ ...result, status: "ok" })).toBe(false);
});
