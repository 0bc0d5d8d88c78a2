import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import type * as ParseResult from "effect/ParseResult";
import * as Schema from "effect/Schema";
import * as Stream from "effect/Stream";
import { type BodyLimit, BodyReader, bodyLimits } from "./BodyReader.js";

const uncached = { "cache-control": "no-store, no-transform" };

/** What is wrong with a request, in words that its sender may read. */
export class HttpRefusal extends Data.TaggedError("HttpRefusal")<{
  readonly status: number;
  readonly message: string;
}> {}

export const malformed = (message: string): HttpRefusal => new HttpRefusal({ status: 400, message });

const pastLimit: Readonly<Record<BodyLimit, string>> = {
  sentBytes: `This chat and its files are larger than ${bodyLimits.sentBytes / 1e6} MB. Reload the page, and send again.`,
  keptBytes: `The message is larger than ${bodyLimits.keptBytes / 1e6} MB as it is sent. Send fewer or smaller files.`,
  values: `The request holds more than ${bodyLimits.values} values. Reload the page, and send again.`,
  depth: `The request is nested more than ${bodyLimits.depth} levels deep.`,
};

const tooLarge = (limit: BodyLimit): HttpRefusal =>
  new HttpRefusal({ status: 413, message: pastLimit[limit] });

/**
 * Fails as soon as a limit is passed. The rest is then read and thrown away, up to `sentBytes`: cancelling a body makes
 * Node close the socket, and its sender would never get the refusal.
 */
const readText = (request: Request): Effect.Effect<string, HttpRefusal> =>
  Effect.async((resume) => {
    if (request.body === null) return resume(Effect.succeed(""));
    let reader: BodyReader | undefined = new BodyReader();
    let sentBytes = 0;
    const write = (chunk: Uint8Array): void => {
      sentBytes += chunk.length;
      const limit = sentBytes > bodyLimits.sentBytes ? "sentBytes" : reader?.write(chunk);
      if (limit === undefined) return;
      reader = undefined;
      resume(tooLarge(limit));
      if (limit === "sentBytes") throw tooLarge(limit);
    };
    // The signal ends a body whose sender has gone, even if the server leaves its stream open.
    request.body.pipeTo(new WritableStream({ write }), { signal: request.signal }).then(
      () => {
        const text = reader?.end();
        resume(text === undefined ? tooLarge("keptBytes") : Effect.succeed(text));
      },
      () => resume(malformed("The request broke off.")),
    );
  });

/** Reads a POST's JSON within `bodyLimits`. The data of a file in any message but the last is an empty string. */
export const readBody = Effect.fnUntraced(function* <A, I>(
  request: Request,
  schema: Schema.Schema<A, I>,
): Effect.fn.Return<A, HttpRefusal> {
  if (request.method !== "POST") return yield* new HttpRefusal({ status: 405, message: "Use GET or POST." });
  // Another site's form can post any other type with the user's cookies.
  if (!/^\s*application\/json\s*(;|$)/i.test(request.headers.get("content-type") ?? ""))
    return yield* new HttpRefusal({ status: 415, message: "The content type must be application/json." });
  if (Number(request.headers.get("content-length")) > bodyLimits.sentBytes)
    return yield* tooLarge("sentBytes");
  const text = yield* readText(request);
  const json = yield* Effect.try({
    try: (): unknown => JSON.parse(text),
    catch: () => malformed("The request is not valid JSON."),
  });
  return yield* Effect.mapError(Schema.decodeUnknown(schema)(json), (error) =>
    malformed(`The request is not as expected at "${pathOf(error.issue).join(".")}".`),
  );
});

/** Where the first fault lies. Effect's formatters would also print the value there, which can be the whole body. */
const pathOf = (issue: ParseResult.ParseIssue): ReadonlyArray<PropertyKey> => {
  if (issue._tag === "Pointer") return [...[issue.path].flat(), ...pathOf(issue.issue)];
  if (issue._tag === "Composite") return pathOf([issue.issues].flat()[0] as ParseResult.ParseIssue);
  return "issue" in issue ? pathOf(issue.issue) : [];
};

interface Failure {
  readonly _tag: string;
  readonly message: string;
  readonly field?: string;
  readonly feature?: string;
  readonly retryable?: boolean;
}

/** The message of a fault on this side can name hosts and settings, so it is only logged. */
export const refuse = (error: Failure): Effect.Effect<Response> => {
  const respond = (status: number, message: string): Response =>
    new Response(message, { status, headers: { ...uncached, "content-type": "text/plain; charset=utf-8" } });
  if (error instanceof HttpRefusal) return Effect.succeed(respond(error.status, error.message));
  if (error._tag === "NotFound") return Effect.succeed(respond(404, "This chat has no such request."));
  if (error._tag === "SessionBusy") return Effect.succeed(respond(409, "The assistant is still answering."));
  if (/^(input|attachments|answers)/.test(error.field ?? error.feature ?? ""))
    return Effect.succeed(respond(400, error.message));
  const isPassing = error.retryable || error._tag === "ConnectionFailed" || error._tag === "OutcomeUnknown";
  return Effect.as(
    Effect.logError(error.message),
    respond(isPassing ? 503 : 500, "The assistant cannot be reached."),
  );
};

/** A server does not always read or cancel the response to a request that was aborted. */
const untilAborted = (request: Request, body: ReadableStream<Uint8Array>): ReadableStream<Uint8Array> => {
  const reader = body.getReader();
  const cancel = (): Promise<void> => {
    request.signal.removeEventListener("abort", cancel);
    return reader.cancel();
  };
  request.signal.addEventListener("abort", cancel);
  if (request.signal.aborted) void cancel();
  return new ReadableStream({
    pull: async (controller) => {
      const { done, value } = await reader.read();
      if (done) controller.close();
      else controller.enqueue(value);
    },
    cancel,
  });
};

/** Closing the tab ends only this reading. */
export const eventStream = (
  request: Request,
  messages: Stream.Stream<object | string>,
  headers: Readonly<Record<string, string>> = {},
): Effect.Effect<Response> => {
  const frames = Stream.map(
    messages,
    (message) => `data: ${typeof message === "string" ? message : JSON.stringify(message)}\n\n`,
  );
  const comments = Stream.as(Stream.tick("15 seconds"), ": keep-alive\n\n");
  return Effect.map(
    Stream.toReadableStreamEffect(
      Stream.encodeText(Stream.merge(frames, comments, { haltStrategy: "left" })),
    ),
    (body) =>
      new Response(untilAborted(request, body), {
        headers: {
          ...uncached,
          "content-type": "text/event-stream; charset=utf-8",
          "x-accel-buffering": "no",
          ...headers,
        },
      }),
  );
};

export const noContent = (): Response => new Response(null, { status: 204, headers: uncached });
