import * as Effect from "effect/Effect";
import * as FiberSet from "effect/FiberSet";
import type * as Scope from "effect/Scope";
import type { Dial } from "../gateway/Transport.js";
import { makeAccept } from "./fake/dispatch.js";
import { type Interceptor, makeDial } from "./fake/memory.js";
import { approvePairing, revokeDevice } from "./fake/pairing.js";
import { dropSockets, type RestartOptions, restart } from "./fake/restart.js";
import { listen } from "./fake/server.js";
import type { Options, Records } from "./fake/state/options.js";
import { World } from "./fake/state/World.js";
import { Step } from "./Step.js";

export type { Fault, Interceptor, Traffic } from "./fake/memory.js";
export type { RestartOptions } from "./fake/restart.js";
export type { Options, Records, Respond, RunContext } from "./fake/state/options.js";

/** A Gateway whose runs follow a script, with what it saw and controls for making faults. */
export interface FakeGateway extends Records {
  /** @internal Opens an in-memory socket: the `dial` of a `Transport`. */
  readonly dial: Dial;
  /** The ids of the runs that are going on. */
  readonly activeRuns: () => ReadonlyArray<string>;
  /** The commands that have outlasted their call and are still running. */
  readonly runningCommands: () => ReadonlyArray<string>;
  /** @internal The names of the steps that those runs have yet to reach. */
  readonly stepsAhead: () => ReadonlyArray<string>;
  /** How many sockets are open. */
  readonly connections: () => number;
  /** Ends every socket without a close frame. Runs go on. */
  readonly dropSockets: () => void;
  /** Makes the open sockets swallow everything, both ways. A client notices only with `tickInterval` set. */
  readonly goHalfOpen: () => void;
  /** Refuses new sockets, until `acceptConnections`. */
  readonly refuseConnections: () => void;
  readonly acceptConnections: () => void;
  /** Restarts the Gateway, which forgets idempotency keys and outcomes but keeps transcripts. */
  readonly restart: (options?: RestartOptions) => void;
  /** Decides the fate of each in-memory frame from now on. `undefined` removes the hook. */
  readonly intercept: (interceptor: Interceptor | undefined) => void;
  /** Approves every waiting device and scope upgrade. */
  readonly approvePairing: () => void;
  /** Drops ended tasks and processes and the sessions of finished sub-agents, as a Gateway does within a week. */
  readonly expire: () => void;
  /** @internal Unpairs every device and closes its sockets. */
  readonly revokeDevices: () => void;
  /** @internal Forgets idle sessions, finished work and the records, so that a long test's memory is the client's alone. */
  readonly forget: () => void;
}

/** A fake that also listens on loopback. */
export interface ServedGateway extends FakeGateway {
  readonly url: string;
}

function drop<A>(map: Map<string, A>, isFinished: (value: A) => boolean): void {
  for (const [key, value] of map) if (isFinished(value)) map.delete(key);
}

function expire(world: World): void {
  drop(world.sessions, ({ settledAs, active }) => settledAs !== undefined && !active);
  drop(world.tasks, ({ cancel, summary }) => !cancel && summary.deliveryStatus !== "pending");
  drop(world.inputs, ({ session }) => !session.active);
  world.outcomes.clear();
}

function forget(world: World): void {
  expire(world);
  drop(world.sessions, ({ active }) => !active);
  drop(world.approvals, ({ verdict }) => verdict !== undefined);
  drop(world.questions, ({ resolve }) => !resolve);
  drop(world.tasks, ({ cancel }) => !cancel);
  world.downloads.clear();
  for (const list of Object.values(world.records)) list.length = 0;
}

const build = (options: Options) =>
  Effect.gen(function* () {
    const respond = options.respond ?? (() => [Step.say("ok")]);
    const run = yield* FiberSet.makeRuntime<never, unknown, never>();
    // A layer may be built uninterruptibly, and forked fibers would inherit that.
    const world = new World({ ...options, respond }, yield* Effect.clock, (effect) =>
      run(Effect.interruptible(effect)),
    );
    yield* Effect.addFinalizer(() =>
      Effect.sync(() => {
        world.refusing = true;
        dropSockets(world);
      }),
    );
    const accept = makeAccept(world);
    let interceptor: Interceptor | undefined;
    const gateway: FakeGateway = {
      ...world.records,
      dial: makeDial(world, accept, () => interceptor),
      activeRuns: () => [...world.runs.keys()],
      runningCommands: () =>
        [...world.tasks.values()].flatMap(({ process, cancel, summary }) =>
          process && cancel ? [String(summary.title)] : [],
        ),
      stepsAhead: () =>
        [...world.runs.values()].flatMap(({ stepsLeft = [] }) => stepsLeft.map(({ name }) => name).reverse()),
      connections: () => world.connections.size,
      dropSockets: () => dropSockets(world),
      goHalfOpen: () => {
        for (const client of world.connections) client.halfOpen = true;
      },
      refuseConnections: () => {
        world.refusing = true;
      },
      acceptConnections: () => {
        world.refusing = false;
      },
      restart: (how) => restart(world, how),
      intercept: (next) => {
        interceptor = next;
      },
      approvePairing: () => {
        for (const request of world.pairingRequests.values()) approvePairing(world, request);
      },
      revokeDevices: () => {
        for (const deviceId of world.devices.keys()) revokeDevice(world, deviceId);
      },
      expire: () => expire(world),
      forget: () => forget(world),
    };
    return { world, accept, gateway };
  });

/** @internal Makes a fake that clients reach through `dial`. It keeps time by the current `Clock`, so `TestClock` drives it. */
export const make = (options: Options = {}): Effect.Effect<FakeGateway, never, Scope.Scope> =>
  Effect.map(build(options), ({ gateway }) => gateway);

/** Makes a fake that any client, a browser included, can reach at `url`. It takes a free port unless given one. */
export const serve = (
  options: Options & { readonly port?: number | undefined } = {},
): Effect.Effect<ServedGateway, never, Scope.Scope> =>
  Effect.gen(function* () {
    const { world, accept, gateway } = yield* build(options);
    return { ...gateway, url: yield* listen(world, accept, options.port ?? 0) };
  });
