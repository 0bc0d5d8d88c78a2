import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import { ApprovalHandler, QuestionHandler } from "../handlers/handlers.js";
import type { OpenClaw } from "../OpenClaw.js";
import { behind } from "../promise/behind.js";
import { PendingHandlers } from "../promise/PendingHandlers.js";
import { settle } from "../promise/settle.js";
import type { Client, Handlers } from "../promise/types.js";

/** Runs a route on a client of the Promise API. What no handler is given for goes to the person. */
export const onClient = <A>(
  client: Client,
  route: Effect.Effect<A, unknown, OpenClaw | ApprovalHandler>,
  given: Handlers = {},
): Promise<A> => {
  const { services, handlers } = behind.get(client) ?? {};
  if (services === undefined)
    return Promise.reject(new TypeError("Expected a client from OpenClaw.connect."));
  const { approvals, questions } = new PendingHandlers({
    onApproval: given.onApproval ?? handlers?.onApproval ?? ((request) => request.askUser()),
    onQuestion: given.onQuestion ?? handlers?.onQuestion ?? ((request) => request.askUser()),
  });
  return settle(
    Effect.provide(
      route,
      services.pipe(Context.add(ApprovalHandler, approvals), Context.add(QuestionHandler, questions)),
    ),
    undefined,
  );
};
