// The one list of the whole Gateway's settings, for `setup`, `doctor` and the Gateways that the SDK starts.
import { isRecord } from "effect/Predicate";
import { pluginId } from "../companion/protocol.js";
import { type ConfigChange, type GatewayConfig, valueAt, withChange } from "./gatewayConfig.js";

/** A setting that the SDK needs and that affects the whole Gateway. `setup` asks about each, and `--remove` undoes it. */
export interface GatewaySetting {
  /** For the owner: what goes wrong without it, and what it changes for their own sessions. */
  readonly why: string;
  /** What this config lacks. It is the config as the owner wrote it, with its includes and without defaults. */
  readonly changes: (config: unknown) => ReadonlyArray<ConfigChange>;
}

const codeModeExecutor: GatewaySetting = {
  why: "In Code Mode a model writes JavaScript, and the default executor lets that code reach the host without asking your handler. The SDK refuses such runs. With quickjs, the code of every session can only call tools.",
  changes: (config) => {
    const path = ["tools", "codeMode"];
    const codeMode = valueAt(config, ...path);
    const agents = Object.keys(valueAt(config, "agents", "entries") ?? {});
    const executors = agents
      .map((id) => ["agents", "entries", id, ...path, "executor"])
      .filter((executor) => valueAt(config, ...executor) === "node");
    if (isRecord(codeMode) && codeMode.executor !== "quickjs") executors.unshift([...path, "executor"]);
    return [
      // An object without `enabled` would switch Code Mode off.
      ...(isRecord(codeMode) ? [] : [{ path, set: { enabled: codeMode ?? "auto", executor: "quickjs" } }]),
      ...executors.map((executor) => ({ path: executor, set: "quickjs" })),
    ];
  },
};

const creationNotices: GatewaySetting = {
  why: "The Gateway tells your main conversation of each new session, so every run of an app would put a notice into your assistant's prompt, with a title that an app's user may have chosen. Only the whole Gateway can switch that off: your assistant will no longer hear of your own new sessions either.",
  changes: (config) => {
    const path = ["session", "notifyOnCreate"];
    return valueAt(config, ...path) === false ? [] : [{ path, set: false }];
  },
};

const toolsInSandbox: GatewaySetting = {
  why: "A sandboxed session is offered no tool of a plugin, so a run with the app's own tools would fail. Your own sessions are never offered the app's tools.",
  changes: (config) => {
    const entries = Object.keys(valueAt(config, "agents", "entries") ?? {}).map((id) => [
      "agents",
      "entries",
      id,
    ]);
    const hasSandbox = [["agents", "defaults"], ...entries].some(
      (agent) => (valueAt(config, ...agent, "sandbox", "mode") ?? "off") !== "off",
    );
    // An agent's own list takes the place of the Gateway's.
    const gates = [[], ...entries]
      .map((owner) => [...owner, "tools", "sandbox", "tools"])
      .filter((gate, at) => hasSandbox && (at === 0 || valueAt(config, ...gate) !== undefined));
    return gates.flatMap((gate, at) => {
      // The Gateway refuses a config that has both lists in one place.
      const path = [...gate, valueAt(config, ...gate, "allow") === undefined ? "alsoAllow" : "allow"];
      const list = valueAt(config, ...path) as ReadonlyArray<unknown> | undefined;
      const allowsAll = path.at(-1) === "allow" && list?.length === 0;
      const inherits = at > 0 && list === undefined;
      return allowsAll || inherits || list?.includes(pluginId) ? [] : [{ path, add: pluginId }];
    });
  },
};

/** Each of the Gateway's queues, its setting, and enough slots for 200 waiting runs beside the working ones. */
export const lanes = [
  { lane: "main", of: "runs", path: ["agents", "defaults", "maxConcurrent"], slots: 512 },
  {
    lane: "subagent",
    of: "sub-agents",
    path: ["agents", "defaults", "subagents", "maxConcurrent"],
    slots: 256,
  },
] as const;

const slotsForWaitingRuns: GatewaySetting = {
  why: "A run keeps one of the Gateway's slots while it waits for a person or for an app's tool, so as few as 8 unanswered approvals stop every other conversation, yours included. With more slots, your own sessions and sub-agents are no longer queued at the old number. Each client of the SDK keeps its own working runs to 32.",
  changes: (config) =>
    lanes.flatMap(({ path, slots }) =>
      Number(valueAt(config, ...path)) >= slots ? [] : [{ path, set: slots }],
    ),
};

export const gatewaySettings: ReadonlyArray<GatewaySetting> = [
  codeModeExecutor,
  creationNotices,
  toolsInSandbox,
  slotsForWaitingRuns,
];

/** The config with every setting that it leaves open. A value that it has is its writer's choice, and stays. */
export const withSettings = (config: GatewayConfig): GatewayConfig =>
  gatewaySettings
    .flatMap(({ changes }) => changes(config))
    // An object takes the place of a shorthand, such as `codeMode: true`, and keeps its meaning.
    .filter(
      (change) => !("set" in change) || isRecord(change.set) || valueAt(config, ...change.path) === undefined,
    )
    .reduce(withChange, config);
