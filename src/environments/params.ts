import type { RunSettings } from "../runs/start/params.js";
import type { EnvironmentProvider } from "./EnvironmentProvider.js";

/** What to run, how and where. `A` is what the `output` schema decodes to. */
export interface RunParams<A = undefined> extends RunSettings<A> {
  /** Where to run, such as `Environment.worktree({ cwd })`. The default is the agent's workspace. */
  readonly environment?: EnvironmentProvider | undefined;
}

/** A string stands for `{ input }`. */
export type RunInput<A = undefined> = string | RunParams<A>;

export const withParams = <A>(input: RunInput<A>, extra: Partial<RunParams<A>>): RunParams<A> => ({
  ...(typeof input === "string" ? { input } : input),
  ...extra,
});
