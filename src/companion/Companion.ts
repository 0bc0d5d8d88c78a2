import { type Binding, Bindings } from "./Bindings.js";
import { type CallOutcome, Calls } from "./Calls.js";
import { checkParams } from "./checkParams.js";
import { Generations } from "./Generations.js";
import type { Host } from "./Host.js";
import {
  type BindParams,
  type Call,
  type Content,
  feedsPrompts,
  isSdkId,
  isSteerId,
  isWithin,
  type MethodName,
  type Methods,
  type PlacedTool,
  pollMs,
  protocolVersion,
  wording,
} from "./protocol.js";
import { redirectBreachOf } from "./redirects.js";
import { rule } from "./rules.js";
import { fetchedAddresses, limitsWebTools } from "./sandboxRules.js";
import { recordEnding } from "./sessionRecord.js";
import { asMeant, roundedNumberIn } from "./toolArguments.js";
import { Workers } from "./Workers.js";

type CompanionMethods = {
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

const refusalOf = ({ status, reason }: CallOutcome): string =>
  status === "denied"
    ? `${wording.denied}${reason ? `: ${reason}` : "."}`
    : status === "expired"
      ? wording.expired
      : (reason ?? "The run was stopped.");

/** Governs bound runs: what the Gateway's hooks ask on one side, and the SDK's methods on the other. */
export class Companion {
  readonly bindings: Bindings;
  readonly #calls: Calls;
  readonly #workers: Workers;
  readonly #generations: Generations;
  readonly #host: Host;
  /** The open poll of each worker. */
  readonly #polls = new Map<string, (force?: boolean) => void>();

  /** `onRelease` hears of each binding whose run is over. */
  constructor(host: Host, onRelease?: (binding: Binding) => void) {
    const changed = (): void => this.#polls.forEach((look) => void look());
    this.#host = host;
    this.#generations = new Generations(host);
    this.#workers = new Workers(host);
    this.#calls = new Calls(host, this.#workers, changed);
    this.bindings = new Bindings(host, this.#workers, (binding) => {
      this.#calls.cancelAll(binding);
      onRelease?.(binding);
    });
  }

  async call(method: MethodName, params: unknown, device: string): Promise<unknown> {
    checkParams(method, params);
    return this.#handlers[method](params as never, device);
  }

  /**
   * Lets a Gateway run in under its session's binding. A person's message must have been sent under an id of the
   * bound run. `byGateway` is true for work that the Gateway starts itself, such as a continuation.
   */
  admit(sessionKey: string, runId: string, byGateway: boolean, prompt = ""): Binding | undefined {
    const binding = this.bindings.governing(sessionKey);
    if (typeof binding !== "object") return undefined;
    const needsMessage = binding.released || (!byGateway && sessionKey === binding.sessionKey);
    if (needsMessage && !binding.turns.has(runId)) {
      const messageId = byGateway ? undefined : binding.inbox.take(runId, prompt);
      if (messageId === undefined) return undefined;
      if (isSteerId(binding.runId, messageId)) binding.steerTurns.add(runId);
    }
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

  /** Whether text that is stored in this session now gets marks. `messageId` is set for a message that was sent. */
  keepsText(sessionKey: string, messageId = ""): boolean {
    const binding = this.bindings.senderOf(sessionKey, messageId) ?? this.bindings.governing(sessionKey);
    return typeof binding === "object" && binding.keepsText === true;
  }

  /**
   * Whether a message was sent to an app's confined session by something other than the SDK, so that its run will be
   * blocked. A message of the SDK's keeps its text even if it is blocked, because its key is checked against that text.
   */
  isStranger(sessionKey: string, messageId: string): boolean {
    if (isSdkId(messageId) || !this.#host.read(sessionKey)?.confined) return false;
    return (
      !this.bindings.senderOf(sessionKey, messageId) && this.bindingOf(sessionKey, messageId) === "unbound"
    );
  }

  /** `messageIds` are those of the messages that the turn read, which include the steers that joined it. */
  ended(sessionKey: string, runId: string, messageIds: Iterable<string> = []): void {
    const binding = this.bindingOf(sessionKey, runId);
    if (typeof binding !== "object") return;
    for (const id of messageIds) binding.inbox.remove(id);
    binding.turns.set(runId, false);
    binding.activeAt = this.#host.now();
  }

  /** Gives the reason why a call may not run, or nothing once it may. */
  async check(use: ToolUse): Promise<string | undefined> {
    const binding = this.bindingOf(use.sessionKey, use.runId);
    if (binding === undefined) return undefined;
    if (binding === "unbound") return `${wording.blocked}: the run is no longer bound.`;
    // The tool that `tool_call` wraps comes here by itself.
    if (use.toolName === "tool_call") return undefined;
    const { toolCallLimit = Number.POSITIVE_INFINITY } = binding;
    if (++binding.toolCalls > toolCallLimit)
      return `${wording.blocked}: the run has made its ${toolCallLimit} tool calls.`;
    // An app's own tool asks for approval by itself.
    if (binding.tools?.some(({ shownAs }) => shownAs === use.toolName)) return undefined;
    const isOwn = (key: string): boolean =>
      key === "current" || this.bindings.lineage(key).includes(binding.sessionKey);
    const ruling = rule(this.#host, binding, isOwn, use.toolName, use.args, use.sessionKey);
    if ("block" in ruling) return `${wording.blocked}: ${ruling.block}.`;
    const refusal =
      use.toolName === "exec" && binding.sandbox && (await this.whyNoCommand(binding, use.sessionKey));
    if (refusal) return `${wording.blocked}: ${refusal}.`;
    const { sandbox } = binding;
    const addresses = sandbox && limitsWebTools(sandbox) ? fetchedAddresses(use.toolName, use.args) : [];
    if (!ruling.ask && addresses.length === 0) return undefined;
    const outcome = ruling.ask && (await this.hold(binding, use, { kind: "approval", where: ruling.where }));
    if (outcome && outcome.status !== "granted") return refusalOf(outcome);
    // This sends each address to its host, so it comes after the approval.
    const breach = sandbox && (await redirectBreachOf(this.#host, sandbox.network, addresses));
    if (breach) return `${wording.blocked}: ${breach}.`;
    // A link can have changed while the call waited.
    const again = rule(this.#host, binding, isOwn, use.toolName, use.args, use.sessionKey);
    return JSON.stringify(again) === JSON.stringify(ruling)
      ? undefined
      : `${wording.blocked}: its paths changed meanwhile.`;
  }

  /** Has the app run one of its tools. It throws what the model is to read of a failure. */
  async execute(binding: Binding, tool: PlacedTool, given: ToolUse): Promise<Content> {
    const rounded = roundedNumberIn(given.args);
    if (rounded !== undefined)
      throw new Error(
        `The tool did not run: ${rounded} has too many digits to arrive exactly as a number. Send it again in quotes.`,
      );
    const use = { ...given, toolName: tool.name, args: asMeant(tool.parameters, given.args) };
    let outcome = await this.hold(binding, use, { kind: "tool" });
    if (outcome.needsApproval) {
      const decision = await this.hold(binding, use, { kind: "approval" });
      if (decision.status !== "granted") throw new Error(refusalOf(decision));
      outcome = await this.hold(binding, use, { kind: "tool", approved: true });
    }
    if (outcome.content) return outcome.content;
    const why = outcome.reason ?? "The app gave no result.";
    throw new Error(outcome.error ?? `${why} The tool may or may not have run.`);
  }

  /** Says whether the Gateway is draining before a restart. */
  setDraining(draining: boolean): void {
    this.#calls.setDraining(draining);
  }

  /** Frees what clients that are gone have left. */
  sweep(): Promise<unknown> {
    this.#workers.sweep();
    return this.bindings.sweep();
  }

  /** Ends every hold, as the plugin is about to go. */
  async stop(): Promise<void> {
    this.#generations.stop();
    const dropped = this.bindings.dropAll();
    for (const look of this.#polls.values()) look(true);
    await dropped;
  }

  /** Why the companion could not give a session's commands this sandbox, or these variables. */
  private async obstacleTo(
    { sandbox, variables }: Pick<BindParams, "sandbox" | "variables">,
    sessionKey: string,
  ): Promise<string | undefined> {
    if ((sandbox || variables) && this.#host.mountOf(sessionKey) !== undefined)
      return "the Gateway runs this agent's commands in a sandbox of its own, which the companion cannot change";
    return sandbox && this.#host.sandboxProblem();
  }

  private async whyNoCommand({ sandbox }: Binding, sessionKey: string): Promise<string | undefined> {
    const obstacle = sandbox?.refusal ? undefined : await this.obstacleTo({ sandbox }, sessionKey);
    const optOut = sandbox?.required ? "" : ". The app can pass sandbox: false to do without one";
    return sandbox?.refusal ?? (obstacle && `this run's commands need a sandbox, but ${obstacle}${optOut}`);
  }

  private hold(
    binding: Binding,
    { sessionKey, toolName, toolCallId, args, signal }: ToolUse,
    rest: Pick<Call, "kind" | "where" | "approved">,
  ): Promise<CallOutcome> {
    const childSessionKey = sessionKey === binding.sessionKey ? undefined : sessionKey;
    return this.#calls.hold(binding, { toolName, toolCallId, args, childSessionKey, ...rest }, signal);
  }

  /** Why a path that the app's policy took to be in the run's folder may not be written, if it may not. */
  private objectionTo({ folder, workspace }: Binding, path: string): string | undefined {
    try {
      const real = this.#host.realPath(folder, path);
      if (isWithin(folder, real) && !feedsPrompts(workspace, real)) return undefined;
      return `The policy refused it: ${path} is a link to where it may not write.`;
    } catch (error) {
      return `The policy refused it: ${path} cannot be resolved (${(error as Error).message}).`;
    }
  }

  readonly #handlers: CompanionMethods = {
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
      const { sandbox, variables, sessionKey, creates } = params;
      const sessionId = creates ? await this.bindings.createSession(params) : undefined;
      if (creates && sessionId === undefined) return { bound: false, tools: [] };
      const demanded = { variables, sandbox: sandbox?.required ? sandbox : undefined };
      const obstacle = (demanded.sandbox || variables) && (await this.obstacleTo(demanded, sessionKey));
      const binding = await this.bindings.bind(device, params);
      return {
        bound: binding !== undefined,
        sessionId,
        tools: binding?.tools ?? [],
        obstacle,
        emptied: await this.#host.keyVariables(),
      };
    },
    release: async (params, device) => {
      await this.bindings.release(device, params);
      return {};
    },
    next: ({ worker: id, offers, known }, device) =>
      new Promise((resolve) => {
        const key = `${device} ${id}`;
        this.#polls.get(key)?.(true);
        const worker = this.#workers.report(device, id, offers, known);
        const bound = offers.filter((offer) => offer.bound).map(({ runId }) => runId);
        const stopTimer = this.#host.after(pollMs, () => look(true));
        const look = (force = false): void => {
          const news = this.#calls.newsFor(worker);
          if (!force && news.calls.length + news.ended.length === 0) return;
          stopTimer();
          this.#polls.delete(key);
          resolve({ ...news, lost: this.bindings.lostAmong(bound) });
        };
        this.#polls.set(key, look);
        look(this.bindings.lostAmong(bound).length > 0);
      }),
    take: (params, device) => this.#calls.take(device, params),
    answer: ({ id, worker, content, error, needsApproval }, device) => {
      const held = this.#calls.find(device, id, "tool");
      // The worker that answers need not be woken to hear that the call has ended.
      this.#workers.get(device, worker).known.delete(id);
      held?.settle({ status: "granted", content, error, needsApproval });
      return { applied: held !== undefined };
    },
    startPatch: (params) => this.#host.patches.startPatch(params),
    patch: (params) => this.#host.patches.patch(params),
    finishPatch: (params) => this.#host.patches.finishPatch(params),
    readPatch: (params) => this.#host.patches.readPatch(params),
    erase: async ({ sessionKey }) => ({ subAgents: await this.#host.erase(sessionKey) }),
    generate: (params) => this.#generations.generate(params),
    stopGenerating: ({ caller }) => {
      this.#generations.leave(caller);
      return {};
    },
    discardAnswers: async ({ ids }) => {
      await this.#generations.discard(ids);
      return {};
    },
    approvals: ({ id }, device) => ({
      approvals: this.#calls.approvals(device, id),
      elsewhere: this.#calls.elsewhere(device),
    }),
    decide: ({ id, allow, reason, inside = [] }, device) => {
      const held = this.#calls.find(device, id, "approval");
      const objection = held && inside.map((path) => this.objectionTo(held.binding, path)).find(Boolean);
      held?.settle({ status: allow && !objection ? "granted" : "denied", reason: objection ?? reason });
      return { applied: held !== undefined, ending: this.#calls.endingOf(device, id) };
    },
  };
}
