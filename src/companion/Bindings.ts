import type { Host } from "./Host.js";
import { Inbox } from "./Inbox.js";
import { KeyedQueue } from "./KeyedQueue.js";
import {
  type BindParams,
  isSteerId,
  type Methods,
  type PlacedTool,
  protocolVersion,
  type RunRef,
} from "./protocol.js";
import { recordBinding } from "./sessionRecord.js";
import type { Workers } from "./Workers.js";

const mostBindings = 10_000;
/**
 * How long a binding lasts when no client follows its run. An `idle` one waits for a continuation or a late steer.
 * One that is `queued` has a message that the Gateway has yet to run.
 */
const unattendedMs = { idle: 60_000, queued: 3_600_000, working: 86_400_000 };

/** One run's hold on its session, and on the sub-agents that it spawns. */
export interface Binding extends Omit<BindParams, "worker" | "tools"> {
  readonly device: string;
  readonly tools: ReadonlyArray<PlacedTool> | undefined;
  readonly folder: string;
  readonly workspace: string;
  /** The workers that bound it. Several do when replicas start a run with one key. */
  readonly binders: Set<string>;
  /** The Gateway runs that were let in, and whether each is still going. */
  readonly turns: Map<string, boolean>;
  /** Those of `turns` that answer a steer. */
  readonly steerTurns: Set<string>;
  readonly children: Set<string>;
  readonly inbox: Inbox;
  /** The run is over and the session has its mode back. Only a steer that was already on its way may still run. */
  released: boolean;
  toolCalls: number;
  activeAt: number;
}

const isWorking = ({ turns }: Binding): boolean => [...turns.values()].includes(true);

/** Knows which run has which session, and keeps each session's mode in step with that. */
export class Bindings {
  readonly #bySession = new Map<string, Binding>();
  readonly #byChild = new Map<string, Binding>();
  /** The ids of runs that ended properly, which must not be reported as lost. */
  readonly #released = new Set<string>();
  /** A session's mode changes one step after another. */
  readonly #changing = new KeyedQueue();
  readonly #host: Host;
  readonly #workers: Workers;
  readonly #onRelease: (binding: Binding) => void;

  constructor(host: Host, workers: Workers, onRelease: (binding: Binding) => void) {
    this.#host = host;
    this.#workers = workers;
    this.#onRelease = onRelease;
  }

  /** Those of these runs that have no binding, although nobody released them. */
  lostAmong(runIds: ReadonlyArray<string>): ReadonlyArray<string> {
    const held = new Set([...this.#bySession.values()].map(({ runId }) => runId));
    return runIds.filter((runId) => !held.has(runId) && !this.#released.has(runId));
  }

  /** Notes a message that the Gateway has accepted for a session. */
  received(sessionKey: string, id: string, text: string): void {
    const binding = this.#bySession.get(sessionKey);
    if (
      binding === undefined ||
      (binding.released && !isSteerId(binding.runId, id) && !this.inForce(sessionKey))
    )
      return;
    binding.inbox.add(id, text);
    if (id.startsWith(binding.runId)) binding.activeAt = this.#host.now();
  }

  /** The binding of the run that sent this message. A steer can arrive after its run has been released. */
  senderOf(sessionKey: string, messageId: string): Binding | undefined {
    const binding = this.#bySession.get(sessionKey);
    return binding && messageId.startsWith(binding.runId) ? binding : undefined;
  }

  /** The session, the one that spawned it, and so on. */
  lineage(sessionKey: string): ReadonlyArray<string> {
    const keys = [sessionKey];
    for (
      let key = this.#host.spawnerOf(sessionKey);
      key && !keys.includes(key);
      key = this.#host.spawnerOf(key)
    )
      keys.push(key);
    return keys;
  }

  /** The binding that governs a session. An app's session that has none is `unbound`; any other is left alone. */
  governing(sessionKey: string): Binding | "unbound" | undefined {
    const known = this.inForce(sessionKey) ?? this.#byChild.get(sessionKey);
    if (known) return known;
    const lineage = this.lineage(sessionKey);
    const inherited = lineage.map((key) => this.#bySession.get(key)).find((one) => one && !one.released);
    if (inherited === undefined)
      return lineage.some((key) => this.#host.read(key)?.confined || this.#host.isCleared(key))
        ? "unbound"
        : undefined;
    inherited.children.add(sessionKey);
    this.#byChild.set(sessionKey, inherited);
    return inherited;
  }

  /** Makes the session that a run is about to bind, and gives its id if the companion may do that here. */
  createSession(params: BindParams): Promise<string | undefined> {
    this.checkUsable(params);
    return this.#changing.run(params.sessionKey, () => this.#host.createCleared(params));
  }

  /** Gives nothing while another run has the session. */
  async bind(device: string, params: BindParams): Promise<Binding | undefined> {
    const { sessionKey, runId, worker } = params;
    this.checkUsable(params);
    const holder = this.#bySession.get(sessionKey);
    const own = this.heldFor(device, params);
    if (!own && holder && !holder.released && this.isInUse(holder)) {
      // This caller may have set the mode by creating the session, and the holder's later turns need it cleared.
      await this.setCleared(sessionKey, holder.gate);
      return undefined;
    }
    const binding = own ?? this.create(device, params);
    binding.binders.add(worker);
    // The worker's next poll will say the same. Until then, this keeps the run from looking unattended.
    this.#workers.get(device, worker).offers.set(runId, { runId, bound: true, toolRank: params.tools && 1 });
    await this.setCleared(sessionKey, binding.gate).catch((error) => {
      if (!own) this.forget(binding);
      throw error;
    });
    return binding;
  }

  /** Ends a binding, unless its run is still going or another worker that bound it is not done yet. */
  async release(
    device: string,
    { sessionKey, runId, worker, ended }: Parameters<Methods["release"]>[0],
  ): Promise<void> {
    this.#workers.get(device, worker).offers.delete(runId);
    const binding = this.heldFor(device, { sessionKey, runId });
    // A bind can fail after it has made the session, which must not stay without its mode.
    if (!this.#bySession.has(sessionKey)) return this.setCleared(sessionKey, false);
    if (binding === undefined) return;
    const isNeeded = this.#workers.following(binding).some(({ id }) => binding.binders.has(id));
    const isOver = ended || (!isWorking(binding) && binding.inbox.ownIds.length === 0);
    if (!isNeeded && isOver) await this.end(binding);
  }

  /** Ends the bindings that nobody has followed for a while, so that none depends on a client's `release`. */
  sweep(): Promise<unknown> {
    const now = this.#host.now();
    const lapsed = [...this.#bySession.values()].filter((binding) => {
      if (!binding.released && this.#workers.following(binding).length > 0) binding.activeAt = now;
      const isQueued = !binding.released && (binding.turns.size === 0 || binding.inbox.ownIds.length > 0);
      return (
        now - binding.activeAt > unattendedMs[isWorking(binding) ? "working" : isQueued ? "queued" : "idle"]
      );
    });
    return Promise.allSettled(
      lapsed.map((binding) => (binding.released ? this.forget(binding) : this.end(binding))),
    );
  }

  /** Drops every binding. Their workers hear that they are lost. */
  dropAll(): Promise<unknown> {
    const all = [...this.#bySession.values()];
    for (const binding of all) this.forget(binding);
    return Promise.allSettled(all.map(({ sessionKey }) => this.setCleared(sessionKey, false)));
  }

  private checkUsable({ protocol }: BindParams): void {
    const problem =
      protocol === protocolVersion
        ? this.#host.problem()
        : `it speaks version ${protocolVersion} of its protocol, and the SDK ${protocol}`;
    if (problem) throw new Error(problem);
  }

  private heldFor(device: string, { sessionKey, runId }: RunRef): Binding | undefined {
    const binding = this.#bySession.get(sessionKey);
    return binding?.device === device && binding.runId === runId && !binding.released ? binding : undefined;
  }

  /** A released binding counts only while it has a steer to run. */
  private inForce(sessionKey: string): Binding | undefined {
    const binding = this.#bySession.get(sessionKey);
    return binding?.released && binding.inbox.ownIds.length === 0 && !isWorking(binding)
      ? undefined
      : binding;
  }

  private isInUse(binding: Binding): boolean {
    return isWorking(binding) || this.#workers.following(binding).length > 0;
  }

  private create(device: string, params: BindParams): Binding {
    const { sessionKey, runId } = params;
    const host = this.#host;
    if (this.#bySession.size >= mostBindings)
      for (const one of this.#bySession.values()) if (one.released) this.forget(one);
    if (this.#bySession.size >= mostBindings) throw new Error(`it holds ${mostBindings} runs already`);
    const binding: Binding = {
      ...params,
      ...host.placeOf(sessionKey),
      device,
      tools: recordBinding(host, params),
      binders: new Set(),
      turns: new Map(),
      steerTurns: new Set(),
      children: new Set(),
      inbox: new Inbox((id) => (binding.released ? isSteerId(runId, id) : id.startsWith(runId))),
      released: false,
      toolCalls: 0,
      activeAt: host.now(),
    };
    const earlier = this.#bySession.get(sessionKey);
    if (earlier) this.forget(earlier);
    this.#bySession.set(sessionKey, binding);
    this.#released.delete(runId);
    return binding;
  }

  private end(binding: Binding): Promise<void> {
    this.#released.add(binding.runId);
    if (this.#released.size > mostBindings)
      this.#released.delete(this.#released.values().next().value as string);
    Object.assign(binding, { released: true, activeAt: this.#host.now() });
    for (const turn of binding.turns.keys()) if (!binding.steerTurns.has(turn)) binding.turns.delete(turn);
    this.detach(binding);
    return this.setCleared(binding.sessionKey, false);
  }

  private forget(binding: Binding): void {
    if (this.#bySession.get(binding.sessionKey) === binding) this.#bySession.delete(binding.sessionKey);
    this.detach(binding);
  }

  private detach(binding: Binding): void {
    for (const child of binding.children) this.#byChild.delete(child);
    binding.children.clear();
    this.#onRelease(binding);
  }

  private setCleared(sessionKey: string, cleared: boolean): Promise<void> {
    return this.#changing.run(sessionKey, () => this.#host.setCleared(sessionKey, cleared));
  }
}
