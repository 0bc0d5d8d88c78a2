export type { ErrorShape, EventFrame, RequestFrame, ResponseFrame } from "./generated/types.js";
