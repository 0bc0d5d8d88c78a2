import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import * as Stream from "effect/Stream";
import type { Core } from "../Core.js";
import type { OutcomeUnknown } from "../domain/errors.js";
import { decodeInput, Millis } from "../domain/input.js";
import type { RunRef, RunResult } from "../domain/RunResult.js";
import type { OutputSchema } from "../domain/shape.js";
import { unwrap } from "../events/unwrap.js";
import { withServices } from "../handlers/handlers.js";
import { describeSession } from "../resources/sessions.js";
import { readToolSpace } from "../resources/toolSpace.js";
import type { Engine } from "../runs/Engine.js";
import { runEnded } from "../runs/live/Steering.js";
import { type PartialOutput, partialValues } from "../runs/output/partialOutput.js";
import type { FindError } from "../runs/Registry.js";
import type { RunRecord } from "../runs/RunRecord.js";
import type { HandlerSet } from "../runs/requests/RunHandlers.js";
import { orRunError } from "../runs/result.js";
import { unlessItMayHaveActed } from "../runs/retry.js";
import { runArtifacts } from "./Artifact.js";
import type { Run, RunsService, WaitOptions } from "./handles.js";
import { openRunEvents, textOfEvents } from "./runEvents.js";
import { sessionHandle } from "./Session.js";

const decodeWait = decodeInput(Schema.Struct({ timeout: Schema.optional(Millis) }), "options");

export const waitFor = (
  record: Effect.Effect<RunRecord, FindError>,
  options: WaitOptions = {},
): Effect.Effect<RunResult, FindError> =>
  Effect.flatMap(decodeWait(options), ({ timeout }) =>
    Effect.flatMap(record, (found) => found.wait(timeout)),
  );

export const cancelRun = (
  engine: Engine,
  record: Effect.Effect<RunRecord, FindError>,
): Effect.Effect<RunResult, FindError | OutcomeUnknown> =>
  engine.site.connection.requireScope("agent.run").pipe(
    Effect.andThen(record),
    Effect.flatMap((found) => found.cancel),
  );

/** A handle without a `known` record follows its run only once it is asked something. */
export const runHandle = <A>(
  core: Core,
  runs: RunsService,
  ref: RunRef,
  known?: RunRecord,
  output?: OutputSchema<A>,
): Run<A> => {
  const { engine, store } = core;
  const { connection } = known?.site ?? engine.site;
  const held = (): RunRecord | undefined => (known?.state === "lost" ? undefined : known);
  const record = Effect.suspend(() => {
    const kept = held();
    return kept ? Effect.succeed(kept) : engine.find(ref, known?.active?.handlers.current);
  });
  // A retry around the starter's call would run it again. A looker's repeats nothing.
  const guard = <E extends object>(error: E): E =>
    known && !known.joined ? unlessItMayHaveActed(error) : error;
  const events: Run<A>["events"] = (options) => {
    const opened = Effect.suspend(() => openRunEvents(core, ref, options, held()));
    return unwrap(
      Effect.mapBoth(Effect.zip(opened, engine.durable), {
        onFailure: guard,
        // The errors of a stream from memory are the record's own, and guarded already.
        onSuccess: ([stream, durable]) => (durable ? Stream.mapError(stream, guard) : stream),
      }),
    );
  };
  const wait: Run<A>["wait"] = (options) => Effect.mapError(waitFor(record, options), guard);
  const result: Run<A>["result"] = () => Effect.flatMap(wait(), (ended) => orRunError(ended, output));
  const handOver = (handlers: HandlerSet): Effect.Effect<void, FindError> =>
    Effect.map(record, ({ active }) => active?.handlers.replace(handlers));
  return {
    id: ref.runId,
    sessionKey: ref.sessionKey,
    ref,
    events,
    text: () => textOfEvents(events()),
    partialOutput: () =>
      Stream.concat(partialValues(events()), Stream.execute(result())).pipe(
        Stream.map((value) => value as PartialOutput<A>),
      ),
    wait,
    result,
    // A stop is queued even while the run cannot be found anew.
    cancel: () =>
      cancelRun(
        engine,
        Effect.tapError(record, () => Effect.sync(() => known?.active?.stop.ask("cancelled"))),
      ),
    steer: (input) =>
      Effect.flatMap(record, ({ active }) => (active ? active.steering.steer(input) : runEnded(ref.runId))),
    artifacts: runArtifacts(engine, store, ref),
    session: () =>
      Effect.map(describeSession(connection, ref.sessionKey), (summary) =>
        sessionHandle(core, runs, summary),
      ),
    toolSpace: () => readToolSpace(connection, ref.sessionKey),
    onApproval: (handler) => Effect.flatMap(withServices(handler), (onApproval) => handOver({ onApproval })),
    onQuestion: (handler) => Effect.flatMap(withServices(handler), (onQuestion) => handOver({ onQuestion })),
  };
};
