import type { Method, Params } from "../../protocol/methods.js";
import type { Connection } from "./state/Connection.js";

/** A reply that a handler gives later. */
export class Later {
  constructor(readonly start: (reply: (payload: unknown) => void) => void) {}
}

/** Each handler gives its reply's payload or a `Later`, or throws a `Refusal`. */
export type MethodHandlers = { readonly [M in Method]?: (params: Params<M>, caller: Connection) => unknown };
