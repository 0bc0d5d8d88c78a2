// Decides which exact copies go with a run's first message.

import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Encoding from "effect/Encoding";
import { exactCopyNote } from "../../domain/additions.js";
import type { GatewayError } from "../../domain/errors.js";
import { type History, readHistory } from "../../resources/history.js";
import type { ActiveRun } from "../ActiveRun.js";
import type { Snapshot } from "../record/decide.js";
import type { RunConfinement } from "../start/confine.js";
import { earlierCopies, needsCopyDespiteMarks, promptDigest } from "../start/exactCopy.js";
import type { Plan } from "../start/params.js";
import { earlierText, mayBeMasked } from "./earlierText.js";
import type { Outgoing } from "./Outgoing.js";

const orNone = <A>(list: ReadonlyArray<A>): ReadonlyArray<A> | undefined =>
  list.length > 0 ? list : undefined;

/** The companion's marks make most copies needless. */
const withFewerCopies = (plan: Plan): Outgoing => {
  const needless = (plan.copies ?? []).filter(
    ({ content }) => !needsCopyDespiteMarks(Either.getOrThrow(Encoding.decodeBase64String(String(content)))),
  );
  if (needless.length === 0) return plan;
  const needed = (files: Plan["copies"] = []) => orNone(files.filter((file) => !needless.includes(file)));
  const copies = needed(plan.copies);
  const prompt = copies ? plan.prompt : plan.prompt.replace(exactCopyNote(promptDigest(plan.input)), "");
  return { prompt, copies, attachments: needed(plan.attachments) };
};

const withEarlierText = Effect.fnUntraced(function* (
  run: ActiveRun,
  plan: Plan,
  { info }: History,
): Effect.fn.Return<Outgoing, GatewayError> {
  const { connection, exactTexts } = run.site;
  if (!info.activeLeafEntryId || exactTexts.get(info.lastRunId)?.leftSessionWhole)
    return { ...plan, foundSessionWhole: true };
  const { rows } = yield* readHistory(connection, run.ref.sessionKey, {
    scope: "agent.run",
    enough: () => true,
  });
  const { text, isPartial } = earlierText(rows, exactTexts);
  if (isPartial)
    run.warn(
      "The Gateway has masked parts of this session's earlier messages, and the model read them that way. The companion keeps such text whole: run `npx openclaw-sdk setup` on the Gateway's host.",
    );
  const earlier = earlierCopies(text).map((copy) => ({
    ...copy,
    type: "file",
    content: Encoding.encodeBase64(copy.content),
  }));
  return {
    prompt: plan.prompt,
    copies: orNone([...(plan.copies ?? []), ...earlier]),
    attachments: orNone([...(plan.attachments ?? []), ...earlier]),
    foundSessionWhole: !rows.some(mayBeMasked),
  };
});

/** `existing` is the state of the run's session, unless that is new. */
export const outgoingOf = (
  run: ActiveRun,
  plan: Plan,
  { storedText }: RunConfinement,
  existing: History | undefined,
): Effect.Effect<Outgoing, GatewayError> => {
  if (storedText === "marked") return Effect.sync(() => withFewerCopies(plan));
  if (storedText === "unread") return Effect.succeed(plan);
  return existing
    ? withEarlierText(run, plan, existing)
    : Effect.succeed({ ...plan, foundSessionWhole: true });
};

/** Keeps what later turns of the run's session will need. */
export function rememberText({ site, story, ref, outgoing }: ActiveRun, { turns }: Snapshot): void {
  if (outgoing?.foundSessionWhole === undefined) return;
  const isWhole = !turns.some(
    ({ prompt, rowsAndSteers }) => (prompt && mayBeMasked(prompt)) || rowsAndSteers.some(mayBeMasked),
  );
  const said = [...story.messages.values()].flatMap(({ text, masked }) => (masked ? [] : [text]));
  site.exactTexts.set(ref.runId, {
    texts: isWhole ? [] : [outgoing.prompt, ...said],
    leftSessionWhole: isWhole && outgoing.foundSessionWhole,
  });
}
