import { Effect, Stream } from "effect";
import { ApprovalHandler, type OpenClawEvent, type Run } from "../../src/index.js";
import type { ModelStep } from "../rig/scriptedModel.js";
import { expectWellFormed } from "./wellFormed.js";

export const approveAll = ApprovalHandler.layer((request) => Effect.succeed(request.approveOnce()));

export const exec = (command: string, rest: ModelStep = {}): ModelStep => ({
  tool: "exec",
  args: { command },
  ...rest,
});

/** A run's whole stream, checked, with its result. */
export const wholeRun = (run: Pick<Run<unknown>, "events">) =>
  Effect.map(Stream.runCollect(run.events()), (chunk) => {
    const events = [...chunk];
    return { events, result: expectWellFormed(events) };
  });

export const dataOf = (events: ReadonlyArray<OpenClawEvent>, type: OpenClawEvent["type"]): any[] =>
  events.filter((event) => event.type === type).map(({ data }) => data);
