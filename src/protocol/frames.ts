import type { EventFrame, RequestFrame, ResponseFrame } from "./generated/types.js";

export type { ErrorShape, EventFrame, RequestFrame, ResponseFrame } from "./generated/types.js";

/** One JSON message on the socket. */
export type Frame = RequestFrame | ResponseFrame | EventFrame;
