import { type Binding, Bindings } from "./Bindings.js";
import { Calls, type Held, type Outcome } from "./Calls.js";
import { checkParams } from "./checkParams.js";
import type { Host } from "./Host.js";
import {
  type Call,
  type Content,
  feedsPrompts,
  isWithin,
  leaseMs,
  type MethodName,
  type Methods,
  type PlacedTool,
  pollMs,
  protocolVersion,
  wording,
} from "./protocol.js";
import { rule } from "./rules.js";
import { recordEnding } from "./sessionRecord.js";

type Handlers = {
  readonly [Name in MethodName]: (
    params: Parameters<Methods[Name]>[0],
    device: string,
  ) => ReturnType<Methods[Name]> | Promise<ReturnType<Methods[Name]>>;
};

/** A tool call, as the Gateway tells of it. */
export interface ToolUse {
  readonly sessionKey: string;
  readonly runId?: string | undefined;
  readonly toolName: string;
  readonly toolCallId?: string | undefined;
  readonly args: Readonly<Record<string, unknown>>;
  readonly signal?: AbortSignal | undefined;
}

const refusalOf = ({ status, reason }: Outcome): string =>
  status === "denied"
    ? `${wording.denied}${reason ? `: ${reason}` : "."}`
    : status === "expired"
      ? wording.expired
      : "The run was stopped.";

/** Governs bound runs: what the Gateway's hooks ask on one side, and the SDK's methods on the other. */
export class Companion {
  readonly bindings: Bindings;
  readonly #calls: Calls;
  readonly #host: Host;
  /** The open poll of each worker. */
  readonly #polls = new Map<string, (force?: boolean) => void>();

  constructor(host: Host) {
    const changed = (): void => this.#polls.forEach((look) => void look());
    this.#host = host;
    this.#calls = new Calls(host, changed);
    this.bindings = new Bindings(host, (binding) => this.#calls.cancelAll(binding));
  }

  async call(method: MethodName, params: unknown, device: string): Promise<unknown> {
    checkParams(method, params);
    return this.#handlers[method](params as never, device);
  }

  /** Lets a Gateway run in under its session's binding. A person's message needs an id of the bound run. */
  admit(sessionKey: string, runId: string, byGateway: boolean): Binding | undefined {
    const binding = this.bindings.governing(sessionKey);
    if (typeof binding !== "object") return undefined;
    if (!byGateway && sessionKey === binding.sessionKey && !runId.startsWith(binding.runId)) return undefined;
    binding.turns.set(runId, true);
    binding.activeAt = this.#host.now();
    return binding;
  }

  /** The binding under which a Gateway run was let in. */
  bindingOf(sessionKey: string, runId: string | undefined): Binding | "unbound" | undefined {
    const binding = this.bindings.governing(sessionKey);
    if (typeof binding !== "object" || binding.turns.has(runId ?? "")) return binding;
    return binding.confine || binding.gate || runId?.startsWith(binding.runId) ? "unbound" : undefined;
  }

  ended(sessionKey: string, runId: string): void {
    const binding = this.bindingOf(sessionKey, runId);
    if (typeof binding !== "object") return;
    binding.turns.set(runId, false);
    binding.activeAt = this.#host.now();
  }

  /** Gives the reason why a call may not run, or nothing once it may. */
  async check(use: ToolUse): Promise<string | undefined> {
    const binding = this.bindingOf(use.sessionKey, use.runId);
    if (binding === undefined) return undefined;
    if (binding === "unbound") return `${wording.blocked}: the run is no longer bound.`;
    // The tool that `tool_call` wraps comes here by itself, and an app's own tool asks for itself.
    if (use.toolName === "tool_call" || binding.tools?.some(({ shownAs }) => shownAs === use.toolName))
      return undefined;
    const isOwn = (key: string): boolean =>
      key === "current" || this.bindings.lineage(key).includes(binding.sessionKey);
    const ruling = rule(this.#host, binding, isOwn, use.toolName, use.args);
    if ("block" in ruling) return `${wording.blocked}: ${ruling.block}.`;
    if (!ruling.ask) return undefined;
    const outcome = await this.hold(binding, use, { kind: "approval", where: ruling.where });
    if (outcome.status !== "granted") return refusalOf(outcome);
    // A link can have changed while the call waited.
    const again = rule(this.#host, binding, isOwn, use.toolName, use.args);
    return JSON.stringify(again) === JSON.stringify(ruling)
      ? undefined
      : `${wording.blocked}: its paths changed meanwhile.`;
  }

  /** Has the app run one of its tools. It throws what the model is to read of a failure. */
  async execute(binding: Binding, tool: PlacedTool, given: ToolUse): Promise<Content> {
    const use = { ...given, toolName: tool.name };
    let outcome = await this.hold(binding, use, { kind: "tool" });
    if (outcome.needsApproval) {
      const decision = await this.hold(binding, use, { kind: "approval" });
      if (decision.status !== "granted") throw new Error(refusalOf(decision));
      outcome = await this.hold(binding, use, { kind: "tool", approved: true });
    }
    if (outcome.content) return outcome.content;
    throw new Error(outcome.error ?? "The app gave no result. The tool may or may not have run.");
  }

  /** Ends every hold, as the plugin is about to go. */
  async stop(): Promise<void> {
    const released = this.bindings.all.map((binding) => this.bindings.release(binding, true));
    for (const look of this.#polls.values()) look(true);
    await Promise.allSettled(released);
  }

  private hold(
    binding: Binding,
    { sessionKey, toolName, toolCallId, args, signal }: ToolUse,
    rest: Pick<Call, "kind" | "where" | "approved">,
  ): Promise<Outcome> {
    const childSessionKey = sessionKey === binding.sessionKey ? undefined : sessionKey;
    return this.#calls.hold(binding, { toolName, toolCallId, args, childSessionKey, ...rest }, signal);
  }

  private heldBy(device: string, id: string, kind: Call["kind"]): Held | undefined {
    const held = this.#calls.open.get(id);
    return held?.binding.device === device && held.call.kind === kind ? held : undefined;
  }

  private news(
    { worker, follows, inherits, bound, known }: Parameters<Methods["next"]>[0],
    device: string,
  ): ReturnType<Methods["next"]> {
    const { bindings } = this;
    const [followed, seen] = [new Set(follows), new Set(known)];
    const calls: Array<Call> = [];
    for (const held of this.#calls.open.values()) {
      const { binding, call } = held;
      if (binding.device !== device || seen.has(call.id)) continue;
      if (inherits.includes(binding.runId) && bindings.silenceOf(binding.worker) > leaseMs)
        binding.worker = worker;
      if (call.kind === "approval" && (binding.worker === worker || followed.has(binding.runId)))
        calls.push(call);
      const isTaken = held.runner !== undefined && held.runner !== worker;
      if (
        call.kind !== "tool" ||
        binding.worker !== worker ||
        (isTaken && bindings.silenceOf(held.runner as string) <= leaseMs)
      )
        continue;
      Object.assign(held, { runner: worker, mayHaveRun: held.mayHaveRun || isTaken });
      calls.push({ ...call, mayHaveRun: held.mayHaveRun });
    }
    const ended = known
      .filter((id) => !this.#calls.open.has(id))
      .map((id) => this.#calls.ended.get(id)?.ending ?? { id, status: "cancelled" as const });
    const holding = new Set(bindings.all.map(({ runId }) => runId));
    return {
      calls,
      ended,
      lost: bound.filter((runId) => !holding.has(runId) && !bindings.wasReleased(runId)),
    };
  }

  readonly #handlers: Handlers = {
    status: ({ sessionKey }) => {
      const { tools = [], latest = [], endings = [] } = (sessionKey && this.#host.read(sessionKey)) || {};
      return {
        protocol: protocolVersion,
        problem: this.#host.problem(),
        cleared: !!sessionKey && this.#host.isCleared(sessionKey),
        tools,
        latest,
        endings: Object.fromEntries(endings.map(({ runId, ending }) => [runId, ending])),
      };
    },
    record: ({ sessionKey, runId, ending }) => ({
      ending: recordEnding(this.#host, sessionKey, runId, ending),
    }),
    bind: async (params, device) => {
      const binding = await this.bindings.bind(device, params);
      return { bound: binding !== undefined, tools: binding?.tools ?? [] };
    },
    release: async ({ sessionKey, runId, worker }, device) => {
      const binding = this.bindings.of(device, sessionKey, runId);
      if (binding && (binding.worker === worker || this.bindings.silenceOf(binding.worker) > leaseMs))
        await this.bindings.release(binding);
      return {};
    },
    claim: ({ sessionKey, runId, worker }, device) => {
      this.bindings.heardFrom(worker);
      Object.assign(this.bindings.of(device, sessionKey, runId) ?? {}, { worker });
      this.#polls.get(worker)?.();
      return {};
    },
    next: (params, device) =>
      new Promise((resolve) => {
        const { worker } = params;
        this.bindings.heardFrom(worker);
        this.#polls.get(worker)?.(true);
        const stopTimer = this.#host.after(pollMs, () => look(true));
        const look = (force = false): void => {
          const news = this.news(params, device);
          if (!force && news.calls.length + news.ended.length + news.lost.length === 0) return;
          stopTimer();
          this.#polls.delete(worker);
          resolve(news);
        };
        this.#polls.set(worker, look);
        look();
      }),
    answer: ({ id, content, error, needsApproval }, device) => {
      const held = this.heldBy(device, id, "tool");
      held?.settle({ status: "granted", content, error, needsApproval });
      return { applied: held !== undefined };
    },
    approvals: ({ id }, device) => {
      const open = [...this.#calls.open.values()].map(({ binding, call }) => ({
        device: binding.device,
        call,
        ending: undefined,
      }));
      const found =
        id === undefined
          ? open
          : [...open, ...this.#calls.ended.values()].filter(({ call }) => call.id === id);
      return {
        approvals: found
          .filter((one) => one.device === device && one.call.kind === "approval")
          .map(({ call, ending }) => ({ call, ending })),
      };
    },
    decide: ({ id, allow, reason, inside = [] }, device) => {
      const held = this.heldBy(device, id, "approval");
      if (held) {
        const { folder, workspace } = held.binding;
        const stray = inside.find((path) => {
          const real = this.#host.realPath(folder, path);
          return !isWithin(folder, real) || feedsPrompts(workspace, real);
        });
        held.settle(
          stray
            ? {
                status: "denied",
                reason: `The policy refused it: ${stray} is a link to where it may not write.`,
              }
            : { status: allow ? "granted" : "denied", reason },
        );
      }
      const ended = this.#calls.ended.get(id);
      return {
        applied: held !== undefined,
        ending: ended?.device === device ? ended.ending : { id, status: "cancelled" },
      };
    },
  };
}
