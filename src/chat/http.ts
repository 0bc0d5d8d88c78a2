import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import * as ParseResult from "effect/ParseResult";
import * as Schema from "effect/Schema";
import * as Stream from "effect/Stream";

/** Room for the largest attachment, as base64. */
const mostBodyBytes = 32_000_000;
const uncached = { "cache-control": "no-store, no-transform" };

/** What is wrong with a request, in words that its sender may read. */
export class HttpRefusal extends Data.TaggedError("HttpRefusal")<{
  readonly status: number;
  readonly message: string;
}> {}

export const malformed = (message: string): HttpRefusal => new HttpRefusal({ status: 400, message });

export const readBody = Effect.fnUntraced(function* <A, I>(
  request: Request,
  schema: Schema.Schema<A, I>,
): Effect.fn.Return<A, HttpRefusal> {
  const tooLarge = new HttpRefusal({
    status: 413,
    message: `The request is larger than ${mostBodyBytes} bytes.`,
  });
  if (request.method !== "POST") return yield* new HttpRefusal({ status: 405, message: "Use GET or POST." });
  // Another site's form can post any other type with the user's cookies.
  if (!/^\s*application\/json\s*(;|$)/i.test(request.headers.get("content-type") ?? ""))
    return yield* new HttpRefusal({ status: 415, message: "The content type must be application/json." });
  if (Number(request.headers.get("content-length")) > mostBodyBytes) return yield* tooLarge;
  let bytes = 0;
  const { body } = request;
  const text =
    body === null
      ? ""
      : yield* Stream.fromReadableStream(
          () => body,
          () => malformed("The request broke off."),
        ).pipe(
          Stream.tap(({ length }) => {
            bytes += length;
            return bytes > mostBodyBytes ? tooLarge : Effect.void;
          }),
          Stream.decodeText(),
          Stream.mkString,
        );
  return yield* Effect.mapError(Schema.decodeUnknown(Schema.parseJson(schema))(text), (error) =>
    malformed(
      `The request is not as expected at "${ParseResult.ArrayFormatter.formatErrorSync(error)[0]?.path.join(".")}".`,
    ),
  );
});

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
  return Effect.as(
    Effect.logError(error.message),
    respond(error.retryable ? 503 : 500, "The assistant cannot be reached."),
  );
};

/** Closing the tab ends only this reading. */
export const eventStream = (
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
      new Response(body, {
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
