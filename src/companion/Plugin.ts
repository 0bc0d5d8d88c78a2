import { BackgroundJobs } from "./BackgroundJobs.js";
import type { Binding } from "./Bindings.js";
import { Companion } from "./Companion.js";
import { type GatewayHost, gatewayHost } from "./gatewayHost.js";
import type { PluginApi } from "./pluginApi.js";
import { pluginId } from "./protocol.js";
import { RecentMap } from "./RecentMap.js";

/** The state that the companion's hooks, tools and methods share. */
export class Plugin {
  /** The Gateway may load a plugin more than once. This is the load whose service is running. */
  api: PluginApi;
  readonly host: GatewayHost;
  readonly companion: Companion;
  readonly jobs: BackgroundJobs;
  /** The bindings whose tools have been compared with what the Gateway offers, and the names of those it left out. */
  readonly missingTools = new WeakMap<Binding, ReadonlyArray<string>>();
  /** For each binding in Code Mode, the calls that are being decided, and the session of each. */
  readonly undecided = new WeakMap<Binding, Map<Promise<unknown>, string>>();

  /** The sessions in which a trial run of `doctor` has been offered its tool. */
  readonly passedTrials = new Set<string>();

  /** For each binding, the model's own arguments in the calls of the app's tools that have not run yet. */
  readonly #ownArguments = new WeakMap<Binding, Map<string, unknown>>();

  constructor(api: PluginApi) {
    this.api = api;
    this.host = gatewayHost(
      () => this.api,
      (sessionKey, entry, hold = this.bindingOfSession(sessionKey)) =>
        hold ? this.jobs.marksFor(hold, entry) : {},
    );
    this.companion = new Companion(this.host, (binding) => this.host.commands.release(binding));
    this.jobs = new BackgroundJobs(this.host, () => this.api.runtime.config.current());
  }

  bindingOfSession(sessionKey: string | undefined): Binding | undefined {
    const binding = sessionKey === undefined ? undefined : this.companion.bindings.governing(sessionKey);
    return binding === "unbound" ? undefined : binding;
  }

  /** The Gateway converts arguments to fit a tool's schema, so they are kept here as the model's message has them. */
  noteCall(sessionKey: string, toolCallId: string, toolName: string, args: unknown): void {
    const binding = this.bindingOfSession(sessionKey);
    if (!binding?.tools?.some(({ shownAs }) => shownAs === toolName)) return;
    const calls = this.#ownArguments.get(binding) ?? new RecentMap<string, unknown>(1_000);
    this.#ownArguments.set(binding, calls.set(`${sessionKey} ${toolCallId}`, args));
  }

  /** Gives nothing on a runtime that calls tools before it stores the model's message. */
  takeArguments(
    binding: Binding,
    sessionKey: string,
    toolCallId: string,
  ): Record<string, unknown> | undefined {
    const [calls, key] = [this.#ownArguments.get(binding), `${sessionKey} ${toolCallId}`];
    const args = calls?.get(key);
    calls?.delete(key);
    return args as Record<string, unknown> | undefined;
  }

  /**
   * Loads a session for a hook, and never fails: a hook that fails would block the owner's own sessions too. An app's
   * session is still known by its binding or its record, and an app's sub-agent by the news of its spawn.
   */
  async load(sessionKey: string | undefined): Promise<void> {
    if (sessionKey === undefined || this.host.sessions.problem) return;
    await this.host.sessions.load(sessionKey).catch(this.warn(`read the session ${sessionKey}`));
  }

  async loadOnce(sessionKey: string | undefined): Promise<void> {
    if (sessionKey !== undefined && !this.host.sessions.isLoaded(sessionKey)) await this.load(sessionKey);
  }

  /** Gives the function that logs a failure to do something. */
  warn(action: string): (error: unknown) => void {
    return (error) => this.api.logger.warn(`${pluginId} could not ${action}: ${error}`);
  }
}
