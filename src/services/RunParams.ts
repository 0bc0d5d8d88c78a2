import type { EnvironmentProvider } from "../environments/EnvironmentProvider.js";
import type { AnyAppTool, AppTool } from "../handlers/AppTool.js";
import type { RunSettings } from "../runs/start/params.js";

/** What to run, how and where. `A` is what the `output` schema decodes to. */
export interface RunParams<A = undefined, T extends AnyAppTool = AppTool> extends RunSettings<A> {
  /** The app's own tools. The run has only these, and its `builtInTools`. Needs the companion. */
  readonly tools?: ReadonlyArray<T> | undefined;
  /** Where to run, such as `Environment.worktree({ cwd })`. The default is the agent's workspace. */
  readonly environment?: EnvironmentProvider | undefined;
}

/** A string stands for `{ input }`. */
export type RunInput<A = undefined, T extends AnyAppTool = AppTool> = string | RunParams<A, T>;

export const withParams = <A, T extends AnyAppTool>(
  input: RunInput<A, T>,
  extra: Partial<RunParams<A, T>>,
): RunParams<A, T> => ({
  ...(typeof input === "string" ? { input } : input),
  ...extra,
});
