import type { Host } from "./Host.js";
import { type BindParams, leaseMs, type PlacedTool, protocolVersion } from "./protocol.js";
import { recordOf } from "./sessionRecord.js";

const mostBindings = 10_000;
/** How long a binding outlasts its worker: once its runs have ended, before any has begun, and at most. */
const abandonedMs = { ended: 60_000, waiting: 3_600_000, atMost: 86_400_000 };

/** One run's hold on its session, and on the sub-agents that it spawns. */
export interface Binding extends Omit<BindParams, "worker" | "tools"> {
  readonly device: string;
  worker: string;
  readonly tools: ReadonlyArray<PlacedTool> | undefined;
  readonly folder: string;
  readonly workspace: string;
  /** The Gateway runs that were let in, and whether each is still going. */
  readonly turns: Map<string, boolean>;
  readonly children: Set<string>;
  activeAt: number;
  readonly ready: Promise<void>;
}

/** Keeps each tool in the slot that it had, as long as there are slots to spare. */
function place(
  wanted: NonNullable<BindParams["tools"]>,
  earlier: ReadonlyArray<PlacedTool>,
  declared: ReadonlyArray<string>,
): ReadonlyArray<PlacedTool> {
  const slots = declared.filter((name) => /^app_\d+$/.test(name));
  const own = wanted.map(({ name }) =>
    declared.includes(name) && !slots.includes(name)
      ? name
      : earlier.find((tool) => tool.name === name && slots.includes(tool.shownAs))?.shownAs,
  );
  const wasUsed = (slot: string): number => Number(earlier.some(({ shownAs }) => shownAs === slot));
  const free = slots.filter((slot) => !own.includes(slot)).sort((a, b) => wasUsed(a) - wasUsed(b));
  return wanted.map((tool, at) => {
    const shownAs = own[at] ?? free.shift();
    if (shownAs === undefined) throw new Error("the run has more tools than the manifest has slots");
    return { ...tool, shownAs };
  });
}

/** Which run has which session, and which worker answers for it. */
export class Bindings {
  readonly #bySession = new Map<string, Binding>();
  readonly #byChild = new Map<string, Binding>();
  readonly #polledAt = new Map<string, number>();
  /** Run ids, so that a proper end is not taken for a loss. */
  readonly #released = new Set<string>();
  /** A session's mode changes one step after another. */
  readonly #changing = new Map<string, Promise<void>>();
  readonly #host: Host;
  readonly #onRelease: (binding: Binding) => void;

  constructor(host: Host, onRelease: (binding: Binding) => void) {
    this.#host = host;
    this.#onRelease = onRelease;
  }

  get all(): ReadonlyArray<Binding> {
    return [...this.#bySession.values()];
  }

  of(device: string, sessionKey: string, runId: string): Binding | undefined {
    const binding = this.#bySession.get(sessionKey);
    return binding?.device === device && binding.runId === runId ? binding : undefined;
  }

  wasReleased(runId: string): boolean {
    return this.#released.has(runId);
  }

  heardFrom(worker: string): void {
    this.#polledAt.set(worker, this.#host.now());
  }

  silenceOf(worker: string): number {
    return this.#host.now() - (this.#polledAt.get(worker) ?? Number.NEGATIVE_INFINITY);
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
    const known = this.#bySession.get(sessionKey) ?? this.#byChild.get(sessionKey);
    if (known) return known;
    const lineage = this.lineage(sessionKey);
    const inherited = lineage.map((key) => this.#bySession.get(key)).find(Boolean);
    if (inherited === undefined)
      return lineage.some((key) => this.#host.read(key)?.confined || this.#host.isCleared(key))
        ? "unbound"
        : undefined;
    inherited.children.add(sessionKey);
    this.#byChild.set(sessionKey, inherited);
    return inherited;
  }

  /** Gives nothing while another run has the session. */
  async bind(device: string, params: BindParams): Promise<Binding | undefined> {
    const host = this.#host;
    const { sessionKey, runId, worker, gate, confine } = params;
    const problem =
      params.protocol === protocolVersion
        ? host.problem()
        : `it speaks version ${protocolVersion} of its protocol, and the SDK ${params.protocol}`;
    if (problem) throw new Error(problem);
    this.heardFrom(worker);
    const holder = this.#bySession.get(sessionKey);
    if (holder?.runId === runId && holder.device === device) return holder.ready.then(() => holder);
    if (holder && (this.silenceOf(holder.worker) < leaseMs || this.isAtWork(holder))) return undefined;
    if (holder) this.forget(holder);
    if (this.#bySession.size >= mostBindings) throw new Error(`it holds ${mostBindings} runs already`);

    const record = recordOf(host, sessionKey);
    const earlier = record.tools;
    const tools = params.tools && place(params.tools, earlier, host.declared);
    const latest = tools?.map(({ shownAs }) => shownAs) ?? [];
    const where = host.placeOf(sessionKey);
    if (tools || record.latest.length || (confine && !record.confined)) {
      const kept = earlier.filter(({ shownAs }) => !latest.includes(shownAs));
      host.write({
        ...record,
        confined: confine || record.confined,
        tools: [...kept, ...(tools ?? [])],
        latest,
      });
    }
    const ready = this.setCleared(sessionKey, gate);
    const binding: Binding = {
      ...params,
      ...where,
      device,
      tools,
      turns: new Map(),
      children: new Set(),
      activeAt: host.now(),
      ready,
    };
    this.#bySession.set(sessionKey, binding);
    this.#released.delete(runId);
    await ready.catch((error) => {
      this.forget(binding);
      throw error;
    });
    return binding;
  }

  /** With `lost`, its client is told to stop the run. */
  release(binding: Binding, lost = false): Promise<void> {
    if (!lost) this.#released.add(binding.runId);
    for (const oldest of this.#released)
      if (this.#released.size > mostBindings) this.#released.delete(oldest);
      else break;
    this.forget(binding);
    return this.setCleared(binding.sessionKey, false);
  }

  /** Frees what workers that are gone have left. */
  sweep(): Promise<unknown> {
    const abandoned = this.all.filter((binding) => {
      const limit = binding.turns.size === 0 ? "waiting" : this.isAtWork(binding) ? "atMost" : "ended";
      return (
        Math.min(this.silenceOf(binding.worker), this.#host.now() - binding.activeAt) > abandonedMs[limit]
      );
    });
    for (const worker of this.#polledAt.keys())
      if (this.silenceOf(worker) > abandonedMs.waiting) this.#polledAt.delete(worker);
    return Promise.allSettled(abandoned.map((binding) => this.release(binding)));
  }

  private isAtWork({ turns }: Binding): boolean {
    return [...turns.values()].includes(true);
  }

  private forget(binding: Binding): void {
    if (this.#bySession.get(binding.sessionKey) === binding) this.#bySession.delete(binding.sessionKey);
    for (const child of binding.children) this.#byChild.delete(child);
    this.#onRelease(binding);
  }

  private setCleared(sessionKey: string, cleared: boolean): Promise<void> {
    const change = (this.#changing.get(sessionKey) ?? Promise.resolve()).then(() =>
      this.#host.setCleared(sessionKey, cleared),
    );
    const settled: Promise<void> = change
      .catch(() => {})
      .then(() => void (this.#changing.get(sessionKey) === settled && this.#changing.delete(sessionKey)));
    this.#changing.set(sessionKey, settled);
    return change;
  }
}
