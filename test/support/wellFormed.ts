import { Schema } from "effect";
import { expect } from "vitest";
import { isTerminal, OpenClawEvent, type RunResult, Transcript } from "../../src/index.js";

const fitsSchema = Schema.is(OpenClawEvent);

/** Checks what every run's whole stream promises, and gives its result. */
export function expectWellFormed(events: ReadonlyArray<OpenClawEvent>): RunResult {
  const types = events.map(({ type }) => type);
  const last = events.at(-1)!;
  expect(types[0]).toBe("run.created");
  expect(events.filter(isTerminal), types.join(" ")).toEqual([last]);
  expect(new Set(events.map(({ id }) => id)).size).toBe(events.length);
  expect(events.filter((event) => !fitsSchema(JSON.parse(JSON.stringify(event))))).toEqual([]);
  for (const once of ["run.created", "run.queued", "run.started"]) {
    expect(types.filter((type) => type === once).length, once).toBeLessThanOrEqual(1);
  }

  const open = new Set<string>();
  const seen = new Set<string>();
  const begin = (id: string) => {
    expect(seen.has(id), `${id} began twice`).toBe(false);
    seen.add(id);
    open.add(id);
  };
  const end = (id: string) => expect(open.delete(id), `${id} was not open`).toBe(true);
  for (const { type, data, runId } of events) {
    expect(runId).toBe(last.runId);
    if (type === "tool.call.started") begin(data.toolCallId);
    else if (type === "tool.call.delta") expect(open.has(data.toolCallId)).toBe(true);
    else if (type === "tool.call.completed" || type === "tool.call.failed") end(data.toolCallId);
    else if (type === "approval.requested" || type === "question.requested") begin(data.id);
    else if (type === "approval.resolved") end(data.approvalId);
    else if (type === "question.answered") end(data.id);
  }
  expect([...open], "left open").toEqual([]);

  const result = last.data as RunResult;
  expect(last.type).toBe(`run.${result.status}`);
  const texts = (messages: ReadonlyArray<{ id: string; text: string }> = []) =>
    Object.fromEntries(messages.map(({ id, text }) => [id, text]));
  expect(texts(Transcript.fromEvents(events).messages)).toEqual(texts(result.output?.messages));
  return result;
}
