import * as Schema from "effect/Schema";
import { check, type Mismatch, open } from "./check.js";
import { events } from "./generated/core.js";
import type { EventTypes } from "./generated/types.js";

/** The name of an event that the SDK reads. The list is in `schema/methods.ts`. */
export type EventName = keyof EventTypes;

/** An event's payload. */
export type EventPayload<E extends EventName> = EventTypes[E];

/** Whether the SDK has a shape for this event. */
export const isEventName = (name: string): name is EventName => Object.hasOwn(events, name);

const schemas: Partial<Record<EventName, Schema.Schema<unknown>>> = {};

/** Checks an event's payload as `checkResult` checks a reply's. An event without a shape passes. */
export const checkEvent = (name: string, payload: unknown): Mismatch | undefined => {
  if (!isEventName(name)) return undefined;
  schemas[name] ??= Schema.make(events[name]);
  return check(schemas[name], payload, open);
};
