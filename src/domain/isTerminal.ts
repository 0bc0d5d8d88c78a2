// Apart from the events' Schemas, so that a page can fold events without loading Effect.
import type { OpenClawEvent, TerminalEvent } from "./Event.js";

/** Whether this is the last event of its run. */
export const isTerminal = (event: OpenClawEvent): event is TerminalEvent =>
  event.type === "run.completed" ||
  event.type === "run.failed" ||
  event.type === "run.cancelled" ||
  event.type === "run.timed_out";
