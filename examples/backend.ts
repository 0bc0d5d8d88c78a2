// An HTTP backend for many users: each has a session and a folder of their own, streams their runs and approves.
// The header `x-user` stands for your sign-in. The Gateway must be narrowed or have the companion: docs/security.md.
// Replicas share DATABASE_URL (Postgres) and OPENCLAW_DEVICE_IDENTITY. Without a database, events stay in memory.
//   curl -H 'x-user: ann' localhost:3000/runs --json '{"input":"List the files"}'
//   curl -H 'x-user: ann' localhost:3000/runs/<runId>/events
//   curl -H 'x-user: ann' localhost:3000/runs/<runId>/approvals/<approvalId> --json '{"decision":"allow-once"}'
import { createServer } from "node:http";
import { HttpApi, HttpApiBuilder, HttpApiEndpoint, HttpApiGroup, HttpServer } from "@effect/platform";
import { NodeHttpServer } from "@effect/platform-node";
import { PgClient } from "@effect/sql-pg";
import {
  ApprovalHandler,
  Approvals,
  Decision,
  InvalidInput,
  NotFound,
  RunRef,
  Runs,
  sessionKeyFor,
} from "@openclaw/sdk";
import { serverSentEvents } from "@openclaw/sdk/http";
import { SqlJournal } from "@openclaw/sdk/sql";
import { Step } from "@openclaw/sdk/testing";
import { Effect, Layer, Redacted, Schema } from "effect";
import { gatewayOrFake } from "./support/gateway.js";
import { main } from "./support/main.js";

const SignedIn = Schema.Struct({ "x-user": Schema.NonEmptyTrimmedString });
const sessionOf = (headers: typeof SignedIn.Type) => sessionKeyFor(headers["x-user"]);

const api = HttpApi.make("backend").add(
  HttpApiGroup.make("runs")
    .add(
      HttpApiEndpoint.post("start", "/runs")
        .setHeaders(SignedIn)
        .setPayload(Schema.Struct({ input: Schema.String, idempotencyKey: Schema.optional(Schema.String) }))
        .addSuccess(RunRef),
    )
    .add(
      HttpApiEndpoint.get("events", "/runs/:runId/events")
        .setHeaders(SignedIn)
        .setPath(Schema.Struct({ runId: Schema.String })),
    )
    .add(
      HttpApiEndpoint.post("respond", "/runs/:runId/approvals/:approvalId")
        .setHeaders(SignedIn)
        .setPath(Schema.Struct({ runId: Schema.String, approvalId: Schema.String }))
        .setPayload(Schema.Struct({ decision: Decision }))
        .addSuccess(Schema.Struct({ applied: Schema.Boolean, status: Schema.String })),
    )
    .addError(InvalidInput, { status: 400 })
    .addError(NotFound, { status: 404 }),
);

/** The caller's own mistakes are told to them. Anything else is logged, and is a 500. */
const orServerError = <A, E, R>(call: Effect.Effect<A, E, R>) =>
  Effect.catchAll(call, (error) =>
    error instanceof InvalidInput || error instanceof NotFound
      ? Effect.fail<InvalidInput | NotFound>(error)
      : Effect.die(error),
  );

const routes = HttpApiBuilder.group(api, "runs", (handlers) =>
  Effect.map(Effect.all([Runs, Approvals]), ([runs, approvals]) =>
    handlers
      .handle("start", ({ headers, payload: { input, idempotencyKey } }) => {
        const sessionKey = sessionOf(headers);
        // Keys are shared by all of a Gateway's clients, so one user's must not be another's.
        const started = runs.start({
          input,
          sessionKey,
          idempotencyKey: idempotencyKey && `${sessionKey} ${idempotencyKey}`,
        });
        return orServerError(Effect.map(started, (run) => run.ref));
      })
      // With the session's key, another user's run or request is not found.
      .handle("events", ({ headers, path }) =>
        serverSentEvents({ runId: path.runId, sessionKey: sessionOf(headers) }),
      )
      .handle("respond", ({ headers, path, payload }) =>
        orServerError(approvals.respond(path.approvalId, { ...payload, sessionKey: sessionOf(headers) })),
      ),
  ),
);

const { DATABASE_URL, PORT = "3000" } = process.env;
const journal = DATABASE_URL
  ? Layer.provide(SqlJournal.layer(), PgClient.layer({ url: Redacted.make(DATABASE_URL) }))
  : Layer.empty;
const agent = [
  Step.exec("ls", { output: "README.md\n" }),
  Step.say("There is one file.", { chunks: 4, delay: 50 }),
];

HttpApiBuilder.serve().pipe(
  Layer.provide(Layer.provide(HttpApiBuilder.api(api), routes)),
  Layer.provide([
    ApprovalHandler.askUser,
    Layer.provide(gatewayOrFake({ respond: () => agent, companion: true }), journal),
  ]),
  HttpServer.withLogAddress,
  Layer.provide(NodeHttpServer.layer(createServer, { host: "127.0.0.1", port: Number(PORT) })),
  Layer.launch,
  main,
);
