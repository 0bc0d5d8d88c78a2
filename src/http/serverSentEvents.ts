import { HttpServerRequest } from "@effect/platform/HttpServerRequest";
import * as HttpServerResponse from "@effect/platform/HttpServerResponse";
import * as Chunk from "effect/Chunk";
import type * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Stream from "effect/Stream";
import type { OpenClawEvent } from "../domain/Event.js";
import type { EventsError } from "../domain/errors.js";
import { forBrowser } from "../domain/forBrowser.js";
import type { RunRef } from "../domain/RunResult.js";
import { Runs } from "../services/Runs.js";
import type { RunEvents } from "../services/runEvents.js";

/** How to serve a run's events. */
export interface ServerSentEventsOptions {
  /** The time between the comments that keep proxies from closing a quiet stream. The default is 15 seconds. */
  readonly keepAlive?: Duration.DurationInput | undefined;
  /** Also sends thinking, tools' arguments and output, `raw` and host paths, for a reader who may see them. */
  readonly details?: boolean | undefined;
}

// Browsers may cache a 204, 404 or 410, and the URL is the same for every cursor.
const uncached = { "cache-control": "no-store, no-transform" };

const contentType = "text/event-stream; charset=utf-8";

/** An `EventSource` gives up at any status but 200. */
const comeBack = HttpServerResponse.text("retry: 2000\n\n", { contentType, headers: uncached });

const clientFaults: Partial<Record<EventsError["_tag"], number>> = {
  InvalidInput: 400,
  NotFound: 404,
  CursorExpired: 410,
};

const refusal = ({
  _tag,
  message,
  retryable,
}: EventsError): Effect.Effect<HttpServerResponse.HttpServerResponse> => {
  const respond = (status: number, message: string): HttpServerResponse.HttpServerResponse =>
    HttpServerResponse.unsafeJson({ _tag, message, retryable }, { status, headers: uncached });
  const status = clientFaults[_tag];
  if (status !== undefined) return Effect.succeed(respond(status, message));
  // The message of a fault on this side can name hosts, which are not the browser's business.
  const response = retryable
    ? comeBack
    : respond(500, "The run's events cannot be read. See the server's log.");
  return Effect.as(Effect.logWarning(message), response);
};

const frameOf = (event: OpenClawEvent): string => `id: ${event.id}\ndata: ${JSON.stringify(event)}\n\n`;

const streamed = (
  events: RunEvents,
  keepAlive: Duration.DurationInput,
): HttpServerResponse.HttpServerResponse => {
  const frames = events.pipe(
    Stream.mapChunks((chunk) => Chunk.of(Chunk.join(Chunk.map(chunk, frameOf), ""))),
    // The status is sent by now. The client reconnects, and that request gets one that says what is wrong.
    Stream.catchAll(({ message }) => Stream.execute(Effect.logWarning(message))),
  );
  // The first comment goes out at once, and takes the headers with it.
  const comments = Stream.as(Stream.tick(keepAlive), ": keep-alive\n\n");
  return HttpServerResponse.stream(
    Stream.encodeText(Stream.merge(frames, comments, { haltStrategy: "left" })),
    {
      contentType,
      headers: { ...uncached, "x-accel-buffering": "no" },
    },
  );
};

/**
 * Answers the current request with a run's events, for an `EventSource`. It resumes after `Last-Event-ID`, or else
 * after the query's `after`. The status is 204 after the terminal event, 400 for what is no cursor, 404 for an unknown
 * run, 410 for an expired cursor, and 500 for a lasting fault. While the Gateway or database is away, the answer is an
 * empty stream, after which the client comes back. Check who is asking first.
 */
export const serverSentEvents = (
  ref: string | RunRef,
  { keepAlive = "15 seconds", details }: ServerSentEventsOptions = {},
): Effect.Effect<HttpServerResponse.HttpServerResponse, never, Runs | HttpServerRequest> =>
  Effect.gen(function* () {
    const runs = yield* Runs;
    const { headers, url } = yield* HttpServerRequest;
    const query = new URL(url, "http://localhost").searchParams;
    const after = headers["last-event-id"]?.trim() || query.get("after")?.trim() || undefined;
    const events = yield* runs.openEvents(ref, { after });
    // Only a 204 tells an EventSource not to come back.
    if (events === Stream.empty) return HttpServerResponse.empty({ status: 204, headers: uncached });
    return streamed(
      details ? events : Stream.filterMap(events, (event) => Option.fromNullable(forBrowser(event))),
      keepAlive,
    );
  }).pipe(Effect.catchAll(refusal));
