import type * as Clock from "effect/Clock";
import type * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import type * as Fiber from "effect/Fiber";
import { Companion } from "../../../companion/Companion.js";
import type { Connection } from "./Connection.js";
import { companionHost } from "./companionHost.js";
import type { Options, Records, Respond } from "./options.js";
import type { Run } from "./Run.js";
import type {
  Agent,
  Approval,
  Download,
  Input,
  PairedDevice,
  PairingRequest,
  Question,
  Task,
  Worker,
  Worktree,
} from "./records.js";
import type { Session } from "./Session.js";

export type Cancel = () => void;
export type Fork = (effect: Effect.Effect<unknown>) => Fiber.RuntimeFiber<unknown>;

/** All of a fake Gateway's state, with its clock and its way of publishing events. */
export class World {
  readonly workspace: string;
  readonly models: ReadonlyArray<string>;
  readonly records: Records = {
    prompts: [],
    decisions: [],
    answers: [],
    commands: [],
    setups: [],
    toolResults: [],
    unusedSteps: [],
  };
  /** It acts as the Gateways since 2026.9.7. */
  readonly isNewer: boolean;
  readonly companion: Companion | undefined;
  readonly slots: Effect.Semaphore | undefined;

  // These survive a restart.
  readonly agents = new Map<string, Agent>();
  readonly sessions = new Map<string, Session>();
  readonly approvals = new Map<string, Approval>();
  readonly allowlist = new Set<string>();
  readonly tasks = new Map<string, Task>();
  readonly worktrees = new Map<string, Worktree>();
  readonly workers = new Map<string, Worker>();
  readonly devices = new Map<string, PairedDevice>();
  readonly pairingRequests = new Map<string, PairingRequest>();

  // These do not.
  readonly connections = new Set<Connection>();
  readonly runs = new Map<string, Run>();
  readonly inputs = new Map<string, Input>();
  readonly outcomes = new Map<string, { readonly endedAt: number; readonly [field: string]: unknown }>();
  readonly waiters = new Map<string, Set<(outcome: object) => void>>();
  readonly pendingApprovals = new Set<Approval>();
  readonly questions = new Map<string, Question>();
  readonly downloads = new Map<string, Download>();

  bootId: string;
  /** Set by a test's `refuseConnections`. */
  refusing = false;
  /** Between the stop and the start of a restart. */
  down = false;
  /** Set while a graceful restart waits for the active runs; it is called when they have ended. */
  onDrained: (() => void) | undefined;
  /** When each agent was last woken by a heartbeat. */
  readonly wokenAt = new Map<string, number>();
  /** The wakes that wait for the next heartbeat, by session. */
  readonly heldWakes = new Map<string, Array<() => void>>();
  wrongSecrets = { count: 0, lastAt: 0 };
  private counter = 0;

  constructor(
    readonly options: Options & { readonly respond: Respond },
    private readonly clock: Clock.Clock,
    readonly fork: Fork,
  ) {
    this.workspace = options.workspace ?? "/home/openclaw/workspace";
    this.isNewer = options.tasks === false;
    this.models = options.models ?? ["scripted/script"];
    this.slots = options.maxConcurrentRuns
      ? Effect.unsafeMakeSemaphore(options.maxConcurrentRuns)
      : undefined;
    this.agents.set("main", { id: "main", workspace: this.workspace });
    this.bootId = this.newId();
    this.companion = options.companion ? new Companion(companionHost(this)) : undefined;
  }

  now(): number {
    return Math.floor(this.clock.unsafeCurrentTimeMillis());
  }

  next(): number {
    return ++this.counter;
  }

  /** Shaped like a UUID, but counted, so that a seeded test repeats exactly. */
  newId(): string {
    return `${this.next().toString(16).padStart(8, "0")}-0000-4000-8000-000000000000`;
  }

  after(delay: Duration.DurationInput, action: () => void): Cancel {
    let cancelled = false;
    const fiber = this.fork(Effect.map(Effect.sleep(delay), () => cancelled || action()));
    return () => {
      cancelled = true;
      interrupt(fiber);
    };
  }

  /** Sends an event to the clients that `hears` picks. The payload is built only if there is one. */
  publish(event: string, hears: (client: Connection) => boolean, payload: () => unknown): void {
    let json: string | undefined;
    for (const client of this.connections) {
      if (client.state !== "ready" || !hears(client)) continue;
      json ??= JSON.stringify(payload());
      client.sendEvent(event, json);
    }
  }
}

export const interrupt = (fiber: Fiber.RuntimeFiber<unknown> | undefined): void =>
  fiber?.unsafeInterruptAsFork(fiber.id());
