import { isRecord } from "effect/Predicate";
import type { ConfigChange } from "./config/changes.js";

/** A setting that the SDK needs and that affects the whole Gateway. `setup` asks about each, and `--remove` undoes it. */
export interface GatewaySetting {
  /** For the owner: what goes wrong without it, and what it changes for their own sessions. */
  readonly why: string;
  /** What this config lacks. It is the config as the owner wrote it, with its includes and without defaults. */
  readonly changes: (config: unknown) => ReadonlyArray<ConfigChange>;
}

export const valueAt = (config: unknown, ...path: ReadonlyArray<string>): unknown =>
  path.reduce((value, key) => (isRecord(value) ? value[key] : undefined), config);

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

export const gatewaySettings: ReadonlyArray<GatewaySetting> = [codeModeExecutor];
