import { bytesToHex, randomBytes } from "@noble/hashes/utils";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Schema from "effect/Schema";
import { OpenClawCore } from "../Core.js";
import { EnvironmentSummary } from "../domain/Environment.js";
import { type GatewayError, type NotFound, type OutcomeUnknown, Unsupported } from "../domain/errors.js";
import { decodeInput, Name } from "../domain/input.js";
import { knownOr, present } from "../domain/values.js";
import { type BuiltInProviders, builtInProviders } from "../environments/builtIn.js";
import { notFound, refusedAs } from "../gateway/notFound.js";
import { phrases } from "../gateway/phrases.js";
import { orUnsupported } from "../gateway/unsupported.js";
import type { Result } from "../protocol/methods.js";

export type EnvironmentError = GatewayError | NotFound | Unsupported;

/** A worker to make. */
export interface EnvironmentParams {
  /** One of the worker profiles in the Gateway's configuration. */
  readonly profileId: string;
  /** Using it again gives the same worker. Made up unless given. */
  readonly idempotencyKey?: string | undefined;
}

/** How to delete a worker. */
export interface DeleteEnvironmentOptions {
  /** Deletes it although a session is attached, whose unsynced work is lost. */
  readonly force?: boolean | undefined;
}

/** A machine that can run sessions, as it stood when it was read. */
export interface Environment extends EnvironmentSummary {
  /** Reads it again. */
  refresh(): Effect.Effect<Environment, EnvironmentError>;
  /** Needs `environment.write`. */
  delete(options?: DeleteEnvironmentOptions): Effect.Effect<Environment, EnvironmentError | OutcomeUnknown>;
}

/** The built-in values for a run's `environment` parameter. */
export const Environment: BuiltInProviders = builtInProviders;

/** The machines that the Gateway can run sessions on. Reading needs `agent.read`. */
export interface EnvironmentsService {
  list(): Effect.Effect<ReadonlyArray<Environment>, GatewayError | Unsupported>;
  /** Has a provider plugin make a worker. Needs `environment.write`. An unknown profile is `NotFound`. */
  create(params: EnvironmentParams): Effect.Effect<Environment, EnvironmentError | OutcomeUnknown>;
  status(environmentId: string): Effect.Effect<Environment, EnvironmentError>;
  /** Destroys a worker, and gives its last state. Needs `environment.write`. Anything else is `Unsupported`. */
  delete(
    environmentId: string,
    options?: DeleteEnvironmentOptions,
  ): Effect.Effect<Environment, EnvironmentError | OutcomeUnknown>;
}

const decodeId = decodeInput(Name, "environmentId");
const decodeParams = decodeInput(
  Schema.Struct({ profileId: Name, idempotencyKey: Schema.optional(Name) }),
  "params",
);
const decodeDelete = decodeInput(Schema.Struct({ force: Schema.optional(Schema.Boolean) }), "options");

/** A provider may boot or tear down a machine before the Gateway replies. */
const provisioning = { scope: "environment.write", admin: true, timeoutMs: 15 * 60_000 } as const;

const make = Effect.gen(function* () {
  const { connection } = yield* OpenClawCore;

  const handle = (row: Result<"environments.status">): Environment =>
    present({
      id: row.id,
      type: row.type,
      status: knownOr(EnvironmentSummary.fields.status.literals, row.status),
      label: row.label,
      platform: row.platform,
      sessionHost: row.sessionHost,
      capabilities: row.capabilities ?? [],
      error: row.worker?.error,
      refresh: () => status(row.id),
      delete: (options?: DeleteEnvironmentOptions) => destroy(row.id, options),
    });

  const read = (environmentId: string, scope: "agent.read" | "environment.write") =>
    connection.call("environments.status", { environmentId }, { scope }).pipe(
      refusedAs(phrases.unknownEnvironment, () =>
        notFound("environment", environmentId, "environments.list() gives those that it has."),
      ),
      orUnsupported,
    );

  const status: EnvironmentsService["status"] = (environmentId) =>
    Effect.flatMap(decodeId(environmentId), (id) => Effect.map(read(id, "agent.read"), handle));

  const destroy: EnvironmentsService["delete"] = (environmentId, options = {}) =>
    Effect.gen(function* () {
      const { force } = yield* decodeDelete(options);
      // The Gateway words an unknown id and one that is no worker alike, and limits how often it is asked.
      const { id, type } = yield* read(yield* decodeId(environmentId), "environment.write");
      if (type !== "worker") {
        const message = `Only a worker can be deleted, and ${id} is of type ${type}.`;
        return yield* new Unsupported({ feature: "environments.delete", message });
      }
      const params = present({ environmentId: id, force });
      return handle(yield* orUnsupported(connection.callOnce("environments.destroy", params, provisioning)));
    });

  return Environments.of({
    list: () =>
      connection.call("environments.list", {}, { scope: "agent.read" }).pipe(
        Effect.map(({ environments }) => environments.map(handle)),
        orUnsupported,
      ),
    create: (params) =>
      Effect.gen(function* () {
        const { profileId, idempotencyKey = bytesToHex(randomBytes(16)) } = yield* decodeParams(params);
        return yield* connection
          .callOnce("environments.create", { profileId, idempotencyKey }, provisioning)
          .pipe(
            refusedAs(phrases.unknownProfile, () =>
              notFound("worker profile", profileId, "Its owner adds one under cloudWorkers.profiles."),
            ),
            orUnsupported,
            Effect.map(handle),
          );
      }),
    status,
    delete: destroy,
  });
});

/**
 * The `environments` namespace.
 *
 * @example
 * import { Environments } from "@openclaw/sdk";
 * import { Effect } from "effect";
 * const program = Effect.flatMap(Environments, (environments) => environments.list());
 */
export class Environments extends Context.Tag("@openclaw/sdk/Environments")<
  Environments,
  EnvironmentsService
>() {
  static readonly layer: Layer.Layer<Environments, never, OpenClawCore> = Layer.effect(Environments, make);
}
