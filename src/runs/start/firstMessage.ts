import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { StartError } from "../../domain/errors.js";
import { orNoAgent } from "../../gateway/notFound.js";
import { type History, readState } from "../../resources/history.js";
import { usesPrivateFolder } from "../../resources/privateFolder.js";
import type { PreparedEnvironment } from "../EnvironmentDriver.js";
import { outgoingOf } from "../exact/copies.js";
import type { Watch } from "../live/Watch.js";
import { confine } from "./confine.js";
import { checkModel } from "./model.js";
import type { Plan } from "./params.js";
import { encodePrompt } from "./prompt.js";
import type { Sending } from "./send.js";
import { checkExisting, createRunSession, modeForNew, restoreFolder } from "./session.js";
import { stoppedAnswerIn } from "./stoppedAnswer.js";

/** Makes or checks the session, and gives the first message for it. */
export const prepareMessage = Effect.fnUntraced(function* (
  watch: Watch,
  plan: Plan,
  environment: PreparedEnvironment,
  existing: History | undefined,
): Effect.fn.Return<Sending, StartError, Scope.Scope> {
  const { run } = watch;
  const { site, subject, story } = run;
  const { sessionKey, agentId } = subject;
  let confinement = yield* confine(run, plan, existing?.info, environment);
  let outgoing = yield* outgoingOf(run, plan, confinement, existing);
  const create = createRunSession(site, sessionKey, plan, environment.session).pipe(
    Effect.tap((created) => story.identify(created.sessionId)),
    Effect.tap((created) => environment.opened?.(created)),
    orNoAgent(agentId ?? ""),
  );
  const settings = [
    existing,
    plan.sessionKey,
    plan.model,
    plan.runtime,
    environment.session,
    environment.opened,
  ];
  const isLeftToCompanion = confinement.createsSession && settings.every((one) => one === undefined);
  const adopt = (state: History) =>
    checkExisting(site, sessionKey, plan, state).pipe(
      Effect.tap(() => story.identify(state.sessionId)),
      Effect.tap(() => site.archiver.wake(sessionKey)),
      Effect.tap(() =>
        usesPrivateFolder(sessionKey, state.info)
          ? restoreFolder(run, state)
          : environment.adopted?.(state.info),
      ),
    );
  const encode = Effect.flatMap(stoppedAnswerIn(site.connection, sessionKey, existing), (quote) =>
    encodePrompt(site.connection, agentId, outgoing.prompt + quote),
  );
  let [sessionMode, prompt] = yield* Effect.all(
    [
      // An attempt that died before it sent anything leaves its session, which is this run's own.
      existing && plan.sessionKey !== undefined
        ? adopt(existing)
        : Effect.as(isLeftToCompanion ? Effect.void : create, modeForNew(plan)),
      encode,
      watch.subscribe,
    ],
    { concurrency: "unbounded", mode: "either" },
  ).pipe(Effect.flatMap(Effect.all), orNoAgent(agentId ?? ""));
  // The Gateway takes names of models that it does not list, so only the session shows what the name stands for.
  if (plan.model !== undefined && !existing) {
    const { info } = yield* readState(site.connection, sessionKey, "agent.run");
    const guessed = confinement.storedText;
    confinement = yield* confine(run, plan, info, environment);
    if (confinement.storedText !== guessed) {
      outgoing = yield* outgoingOf(run, plan, confinement, existing);
      prompt = yield* encode;
    }
  }
  const { mode, note } = yield* confinement.prepare(sessionMode, isLeftToCompanion ? create : undefined);
  yield* checkModel(site.connection, subject, plan);
  for (const warning of plan.files.warnings) run.warn(warning);
  if (plan.files.needsSight && plan.sessionKey !== undefined)
    run.warn(
      "The Gateway shows the model a picture for three more turns. After that, attach it again to ask about it.",
    );
  run.outgoing = outgoing;
  const { attachments } = outgoing;
  const { thinking, timeoutMs } = plan;
  const expectedLeafEntryId = existing?.info.activeLeafEntryId ?? null;
  const message = expectedLeafEntryId ? prompt : prompt + note;
  return { message, attachments, thinking, timeoutMs, expectedPermissionMode: mode, expectedLeafEntryId };
});
