import { Effect, Layer, Option, type Scope, Stream } from "effect";
import { AppScope } from "../../src/domain/AppScope.js";
import type { OpenClawEvent } from "../../src/domain/Event.js";
import { ApprovalHandler, QuestionHandler } from "../../src/handlers/handlers.js";
import { NodeOpenClaw } from "../../src/node/index.js";
import { OpenClaw } from "../../src/OpenClaw.js";
import { oncePerFile } from "./afterFile.js";
import type { Kind } from "./kinds.js";
import { collect, firstListed } from "./polling.js";
import { preparedKind, projectKind, type Target, target } from "./target.js";
import { tempDir } from "./tempDir.js";

export type Client = OpenClaw["Type"];
type Options = Parameters<typeof NodeOpenClaw.layer>[0];

export const everyScope = AppScope.literals;

const stateDir = oncePerFile(tempDir);

/** Leaves every approval and question open, for the test to answer as a person would. */
export const askUser = Layer.merge(ApprovalHandler.askUser, QuestionHandler.askUser);

/** A client that lasts as long as the test's scope. A file's clients share one device. */
export const clientOf = ({ url, token }: { url: string; token?: string }, options: Partial<Options> = {}) => {
  const layer = NodeOpenClaw.layer({ url, token, stateDir: stateDir(), ...options });
  return Effect.flatMap(Layer.build(layer), (context) => Effect.provide(OpenClaw, context));
};

const onKind =
  (kind: () => Kind) =>
  <A, E>(
    body: (oc: Client, gateway: Target) => Effect.Effect<A, E, Scope.Scope | ApprovalHandler>,
    options?: Partial<Options>,
  ) =>
  () =>
    Effect.gen(function* () {
      const gateway = yield* Effect.promise(() => target(kind()));
      return yield* body(yield* clientOf(gateway, options), gateway);
      // A question handler earns a warning on an open Gateway, where no run can ask.
    }).pipe(Effect.provide(kind() === "open" ? ApprovalHandler.askUser : askUser));

/** The body of an `it.scopedLive` test against `target()`: an open Gateway, or one with the companion. */
export const onTarget = onKind(projectKind);

/** As `onTarget`, for what an open Gateway refuses: a narrowed one takes its place. */
export const onPrepared = onKind(preparedKind);

export const firstEvent = <E>(events: Stream.Stream<OpenClawEvent, E>, type: OpenClawEvent["type"]) =>
  events.pipe(
    Stream.filter((event) => event.type === type),
    Stream.runHead,
    Effect.map(Option.getOrThrow),
  );

/** Returns once a run has streamed `text`. */
export const untilSaid = <E>(run: { text(): Stream.Stream<string, E> }, text: string) =>
  run.text().pipe(
    Stream.scan("", (said, piece) => said + piece),
    Stream.takeUntil((said) => said.includes(text)),
    Stream.runDrain,
  );

export const unique = (prefix: string): string => `${prefix}-${crypto.randomUUID().slice(0, 8)}`;

/** Reads `oc.events()` into an array, and returns once session events are known to arrive. */
export const watchEvents = (oc: Client) =>
  Effect.gen(function* () {
    const events = yield* collect(oc.events());
    const key = unique("probe");
    const touch = Effect.suspend(() => oc.sessions.create({ key, label: unique("probe") }));
    yield* firstListed(Effect.map(touch, () => events.seen));
    return events;
  });

/** An image of one pixel. */
export const dotPng = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
  "base64",
);

/** How many model calls had `mark` in their prompt. */
export const callsWith = ({ modelPrompts }: Target, mark: string) =>
  Effect.map(Effect.promise(modelPrompts), (all) => all.filter((prompt) => prompt.includes(mark)).length);
