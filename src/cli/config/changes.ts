import { isDeepStrictEqual } from "node:util";
import { isRecord } from "effect/Predicate";
import type { ConfigChange } from "../../node/gatewayConfig.js";
import type { ConfigFiles, ConfigPath } from "./ConfigFiles.js";

/** A change that was made, with what it takes to undo it. */
export type MadeChange = ConfigChange & {
  /** The value that `set` replaced, as it was written. */
  readonly before?: string | undefined;
};

export const describeChange = (change: ConfigChange): string => {
  const name = change.path.join(".");
  if ("set" in change) return `set ${name} to ${JSON.stringify(change.set)}`;
  return "add" in change ? `add "${change.add}" to ${name}` : `take "${change.drop}" out of ${name}`;
};

/** The smallest changes that give `before` every value and list of `after`. Other keys are left alone. */
export const changesBetween = (before: unknown, after: unknown, path: ConfigPath): Array<ConfigChange> => {
  if (Array.isArray(after)) {
    const old: ReadonlyArray<string> = Array.isArray(before) ? before : [];
    return [
      ...old.filter((item) => !after.includes(item)).map((drop) => ({ path, drop })),
      ...after.filter((item) => !old.includes(item)).map((add) => ({ path, add })),
    ];
  }
  if (isRecord(after))
    return Object.entries(after).flatMap(([key, value]) =>
      changesBetween(isRecord(before) ? before[key] : undefined, value, [...path, key]),
    );
  return isDeepStrictEqual(before, after) ? [] : [{ path, set: after }];
};

/** The objects and lists that making this change would create, outermost first. */
export const createdBy = (files: ConfigFiles, change: ConfigChange): ReadonlyArray<ConfigPath> =>
  change.path
    .map((_, at) => change.path.slice(0, at + 1))
    .slice(0, "set" in change ? -1 : undefined)
    .filter((path) => files.textAt(path) === undefined);

export const makeChange = (files: ConfigFiles, change: ConfigChange): MadeChange => {
  const { path } = change;
  if ("set" in change) {
    const before = files.textAt(path);
    files.set(path, change.set);
    return { ...change, before };
  }
  if ("add" in change) files.addItem(path, change.add);
  else if (files.itemsAt(path).includes(change.drop)) files.removeItem(path, change.drop);
  else
    throw new Error(
      `Nothing was changed: "${change.drop}" comes into ${path.join(".")} from a variable, or from a file outside the config's folder. Take it out there, and run this again.`,
    );
  return change;
};

/** Undoes a change, and says how. A value that the owner has changed since then is theirs, and stays. */
export const undoChange = (files: ConfigFiles, change: MadeChange): ReadonlyArray<string> => {
  const { path, before } = change;
  const name = path.join(".");
  if (!("set" in change)) {
    const opposite = "add" in change ? { path, drop: change.add } : { path, add: change.drop };
    const isListed = files.itemsAt(path).includes("add" in change ? change.add : change.drop);
    return isListed === "add" in change ? [describeChange(makeChange(files, opposite))] : [];
  }
  if (files.textAt(path) === before) return [];
  if (!files.holds(path, change.set)) return [`leave ${name} as it is, since it was changed after setup`];
  if (before === undefined) files.unset(path);
  else files.setText(path, before);
  return [before === undefined ? `remove ${name}` : `set ${name} back to ${before}`];
};
