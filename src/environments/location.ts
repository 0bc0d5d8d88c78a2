import * as Effect from "effect/Effect";
import { EnvironmentFailed, type GatewayError, ScopeMissing, type StartError } from "../domain/errors.js";
import { invalid } from "../domain/input.js";
import { present } from "../domain/values.js";
import type { CallOptions, ConnectionService } from "../gateway/Connection.js";
import { notFound, refusedAs } from "../gateway/notFound.js";
import { phrases } from "../gateway/phrases.js";
import { orUnsupported } from "../gateway/unsupported.js";
import type { Result } from "../protocol/methods.js";
import { setArchived } from "../resources/archive.js";
import type { ActiveRun } from "../runs/ActiveRun.js";
import type { SessionCreator } from "../runs/start/session.js";

import type { SessionLocation } from "./EnvironmentProvider.js";

/** A large repository takes minutes to check out, copy or snapshot. */
const asRunner: CallOptions = { scope: "agent.run", timeoutMs: 600_000 };
const asAdmin: CallOptions = { ...asRunner, scope: "environment.write", admin: true };

/** Without admin, the Gateway gives one answer for a folder that is missing and for one that is off limits. */
const whyOffLimits = ({ site, subject }: ActiveRun, cwd: string): Effect.Effect<never, GatewayError> =>
  Effect.gen(function* () {
    const { agents } = yield* site.connection.call("agents.list", {}, asRunner);
    const workspace = agents.find(({ id }) => id === subject.agentId)?.workspace;
    if (cwd.startsWith(`${workspace}/`) && !cwd.split("/").includes(".."))
      return yield* invalid(
        "cwd",
        `${cwd} does not exist on the Gateway's host, or links out of the workspace`,
      );
    return yield* new ScopeMissing({
      scope: "environment.write",
      message: `${cwd} is outside the agent's workspace (${workspace}), which needs the "environment.write" scope. Add it to the scopes option.`,
    });
  });

/** Asks for the place with the least authority that the Gateway takes, and words its refusals. */
export const createAt =
  (run: ActiveRun, { cwd, worktree }: SessionLocation): SessionCreator =>
  (create) => {
    const params = present({
      cwd,
      worktree: worktree && true,
      worktreeSource: worktree === "empty" ? worktree : undefined,
      worktreeBaseRef: worktree === "empty" ? undefined : worktree && (worktree.baseRef ?? "HEAD"),
    });
    const folder = cwd ?? "the agent's workspace";
    const badFolder = (problem: string) => () => invalid("cwd", `${folder} ${problem}`);
    return create(params, asRunner).pipe(
      Effect.catchIf(
        (error) => error._tag === "ScopeMissing" && cwd !== undefined,
        () =>
          run.site.connection.hasScope("environment.write")
            ? create(params, asAdmin)
            : whyOffLimits(run, folder),
      ),
      refusedAs(phrases.relativeFolder, badFolder("is not an absolute path")),
      refusedAs(phrases.missingFolder, badFolder("is no folder on the Gateway's host")),
      refusedAs(phrases.notCheckout, badFolder("is not in a git repository")),
      refusedAs(phrases.noCommits, badFolder("has no commit yet")),
      refusedAs(phrases.badBaseRef, () =>
        params.worktreeBaseRef === "HEAD"
          ? badFolder("has no commit yet")()
          : invalid("baseRef", `${folder} has no commit named ${params.worktreeBaseRef}`),
      ),
      orUnsupported,
    );
  };

/** Refuses a node that could not take the session, before the session is made. */
export const checkNode = (connection: ConnectionService, nodeId: string): Effect.Effect<void, StartError> =>
  Effect.gen(function* () {
    yield* connection.requireScope("environment.write");
    const { status, sessionHost } = yield* connection
      .call("environments.status", { environmentId: `node:${nodeId}` }, { scope: "environment.write" })
      .pipe(
        refusedAs(phrases.unknownEnvironment, () =>
          notFound("node", nodeId, "environments.list() gives the paired ones."),
        ),
        orUnsupported,
      );
    if (status === "available" && sessionHost) return;
    const offline = status !== "available";
    const problem = offline ? "is offline" : "does not host sessions";
    const message = `The node ${nodeId} ${problem}. Start it with \`openclaw node run --session-host\`.`;
    return yield* new EnvironmentFailed({ provider: "node", retryable: offline, message });
  });

export const moveToNode = ({ site, subject }: ActiveRun, deviceId: string): Effect.Effect<void, StartError> =>
  site.connection.callOnce("sessions.dispatch", { key: subject.sessionKey, deviceId }, asAdmin).pipe(
    orUnsupported,
    Effect.catchTag("RequestRefused", ({ message, retryable }) =>
      Effect.fail(new EnvironmentFailed({ provider: "node", retryable, message })),
    ),
    Effect.asVoid,
  );

/** Archives the run's session, which removes its worktree, and gives the ref of that worktree's snapshot. */
export const archive = (
  { site: { connection }, subject: { sessionKey: key } }: ActiveRun,
  { sessionId, worktree }: Result<"sessions.create">,
  { onNode, unused }: { readonly onNode: boolean; readonly unused: boolean },
): Effect.Effect<string | undefined, GatewayError | Error> =>
  Effect.gen(function* () {
    const target = present({ key, expectedSessionId: sessionId });
    if (onNode) yield* connection.call("sessions.reclaim", { key }, asAdmin);
    yield* setArchived(connection, { key, sessionId }, true, asRunner);
    // An archived session takes no run, so one that held none must not stand in the way of the next attempt.
    if (unused) yield* connection.call("sessions.delete", { ...target, archivedOnly: true }, asRunner);
    if (unused || worktree === undefined) return undefined;
    const { worktrees } = yield* connection.call("worktrees.list", {}, asRunner);
    const record = worktrees.find(({ id }) => id === worktree.id);
    if (record && record.removedAt === undefined)
      return yield* Effect.fail(new Error(`The Gateway kept the worktree ${worktree.path}.`));
    return record?.snapshotRef;
  });
