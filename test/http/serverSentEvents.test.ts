import * as FetchHttpClient from "@effect/platform/FetchHttpClient";
import * as HttpApi from "@effect/platform/HttpApi";
import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder";
import * as HttpApiClient from "@effect/platform/HttpApiClient";
import * as HttpApiEndpoint from "@effect/platform/HttpApiEndpoint";
import * as HttpApiGroup from "@effect/platform/HttpApiGroup";
import * as HttpApp from "@effect/platform/HttpApp";
import * as HttpServer from "@effect/platform/HttpServer";
import * as OpenApi from "@effect/platform/OpenApi";
import { expect, it } from "@effect/vitest";
import { Effect, Layer, Logger, LogLevel, Schema } from "effect";
import * as errors from "../../src/domain/errors.js";
import { serverSentEvents } from "../../src/http/index.js";
import { OpenClawEvent, type RunRef, Runs, type RunsService } from "../../src/index.js";
import { script } from "../rig/scriptedModel.js";
import { onTarget } from "../support/namespaces.js";
import { all } from "../support/polling.js";
import { allEventsOf, blocksOf } from "../support/sse.js";
import { expectWellFormed } from "../support/wellFormed.js";

const get = (runs: RunsService, ref: string | RunRef, lastEventId?: string, query = "") => {
  const app = serverSentEvents(ref, { keepAlive: 5 }).pipe(
    Effect.provideService(Runs, runs),
    Logger.withMinimumLogLevel(LogLevel.None),
  );
  const headers = lastEventId === undefined ? {} : { "Last-Event-ID": lastEventId };
  return Effect.promise(() =>
    HttpApp.toWebHandler(app)(new Request(`http://localhost/${query}`, { headers })),
  );
};
const read = (...request: Parameters<typeof get>) =>
  Effect.flatMap(get(...request), (response) => Effect.promise(() => allEventsOf(response)));

it.scopedLive(
  "serves a run, resumes after any of its events, and answers 204 after the last",
  onTarget(({ runs }) =>
    Effect.gen(function* () {
      const text = "one\n\ndata: two\r\nid: 3 \u2028 é😀";
      const run = yield* runs.start(script({ text, chunks: 3 }));
      const events = yield* read(runs, run.id);
      expect(expectWellFormed(events).output?.text).toBe(text);

      for (const [at, { id }] of events.slice(0, -1).entries())
        expect(yield* read(runs, run.id, id)).toEqual(events.slice(at + 1));
      const query = `?after=${events[0]!.id}`;
      expect(yield* read(runs, run.id, "", query)).toEqual(events.slice(1));
      // An EventSource reconnects to the URL that it began with.
      expect(yield* read(runs, run.id, events[1]!.id, query)).toEqual(events.slice(2));
      expect((yield* get(runs, run.id, events.at(-1)!.id)).status).toBe(204);
    }),
  ),
);

it.scopedLive(
  "keeps a quiet stream alive, and a reader that leaves does not stop the run",
  onTarget(({ runs }) =>
    Effect.gen(function* () {
      const run = yield* runs.create(script({ hangMs: 600_000 }));
      const response = yield* get(runs, run.ref);
      expect(response.headers.get("content-type")).toContain("text/event-stream");
      yield* Effect.promise(async () => {
        let comments = 0;
        for await (const block of blocksOf(response)) if (block.startsWith(":") && ++comments === 3) break;
        expect(comments).toBe(3);
      });
      expect((yield* run.wait({ timeout: 0 })).status).toBe("accepted");
    }),
  ),
);

it.scopedLive(
  "answers each failure with a status",
  onTarget(({ runs }) =>
    Effect.gen(function* () {
      const { runId } = yield* runs.run("hello");
      const answer = (...request: Parameters<typeof get>) =>
        Effect.flatMap(get(...request), (response) =>
          Effect.promise(async () => ({ status: response.status, ...(await response.json()) })),
        );
      expect(yield* answer(runs, runId, "garbage")).toMatchObject({ status: 400, _tag: "InvalidInput" });
      expect(yield* answer(runs, "run-unknown")).toMatchObject({ status: 404, _tag: "NotFound" });
      expect(yield* answer(runs, runId, "1.0a1b2c3d4e5f.42")).toMatchObject({
        status: 410,
        _tag: "CursorExpired",
      });
      const broken = new errors.JournalUnavailable({ message: "db.internal is too new" });
      const lasting = yield* answer({ ...runs, openEvents: () => broken }, runId);
      expect(lasting).toMatchObject({ status: 500, _tag: "JournalUnavailable" });
      expect(lasting.message).not.toContain("db.internal");
    }),
  ),
);

it.scopedLive(
  "events and errors pass through an HttpApi, and its OpenAPI document can be made",
  onTarget(({ runs }) =>
    Effect.gen(function* () {
      const everyError = Object.values(errors).filter((error) => "_tag" in error) as Array<
        typeof errors.RunFailed
      >;
      const endpoint = HttpApiEndpoint.post("run", "/runs")
        .setPayload(Schema.Struct({ input: Schema.String }))
        .addSuccess(Schema.Array(OpenClawEvent))
        .addError(Schema.Union(...everyError), { status: 422 });
      const api = HttpApi.make("api").add(HttpApiGroup.make("runs").add(endpoint));
      const stream = (input: string) => all(runs.stream(input));
      const context = yield* Effect.context<Effect.Effect.Context<ReturnType<typeof stream>>>();
      const group = HttpApiBuilder.group(api, "runs", (handlers) =>
        handlers.handle("run", ({ payload }) => Effect.provide(stream(payload.input), context) as any),
      );
      const { handler, dispose } = HttpApiBuilder.toWebHandler(
        Layer.merge(Layer.provide(HttpApiBuilder.api(api), group), HttpServer.layerContext),
      );
      yield* Effect.addFinalizer(() => Effect.promise(dispose));
      const http = Layer.provide(
        FetchHttpClient.layer,
        Layer.succeed(FetchHttpClient.Fetch, (url, init) => handler(new Request(url, init))),
      );
      const client = yield* Effect.provide(HttpApiClient.make(api, { baseUrl: "http://localhost" }), http);
      const post = (input: string) => client.runs.run({ payload: { input } });

      const events = yield* post(script({ tool: "read", args: { path: "none.txt" } }, { text: "done" }));
      expect(expectWellFormed(events).output?.text).toBe("done");
      const failure = yield* Effect.flip(post(script({ status: 400 })));
      expect(failure).toBeInstanceOf(errors.RunFailed);
      expect(failure).toMatchObject({ result: { status: "failed", error: { code: "model_error" } } });
      expect(yield* Effect.flip(post(" "))).toBeInstanceOf(errors.InvalidInput);

      const described = Object.keys(OpenApi.fromApi(api).components.schemas);
      expect(described).toEqual(
        expect.arrayContaining(["OpenClawEvent", ...everyError.map(({ _tag }) => _tag)]),
      );
    }),
  ),
);

it.scopedLive(
  "tells an EventSource to come back during an outage",
  onTarget(({ runs }) =>
    Effect.gen(function* () {
      const down = new errors.JournalUnavailable({ message: "db.internal is down", retryable: true });
      const response = yield* get({ ...runs, openEvents: () => down }, "run-any");
      expect([
        response.status,
        response.headers.get("content-type"),
        yield* Effect.promise(() => response.text()),
      ]).toEqual([200, "text/event-stream; charset=utf-8", "retry: 2000\n\n"]);
    }),
  ),
);
