// Reading and changing the value of a Gateway's `openclaw.json`, without its files.
import { isRecord } from "effect/Predicate";

export type GatewayConfig = Readonly<Record<string, unknown>>;

/** One edit of a Gateway's config: a value to set, or an item to add to a list or to drop from it. */
export type ConfigChange = { readonly path: ReadonlyArray<string> } & (
  | { readonly set: unknown }
  | { readonly add: string }
  | { readonly drop: string }
);

export const valueAt = (config: unknown, ...path: ReadonlyArray<string>): unknown =>
  path.reduce((value, key) => (isRecord(value) ? value[key] : undefined), config);

/** Merges configs key by key. A later value wins unless it is undefined, and a list replaces a list. */
export const merged = (...configs: ReadonlyArray<GatewayConfig>): GatewayConfig => {
  const result = new Map<string, unknown>();
  for (const [key, value] of configs.flatMap(Object.entries)) {
    const earlier = result.get(key);
    if (value !== undefined)
      result.set(key, isRecord(earlier) && isRecord(value) ? merged(earlier, value) : value);
  }
  return Object.fromEntries(result);
};

export const withChange = (config: GatewayConfig, change: ConfigChange): GatewayConfig => {
  const current = valueAt(config, ...change.path);
  const items: ReadonlyArray<unknown> = Array.isArray(current) ? current : [];
  const value =
    "set" in change
      ? change.set
      : "add" in change
        ? [...items, change.add]
        : items.filter((item) => item !== change.drop);
  return merged(config, change.path.reduceRight((inner, key) => ({ [key]: inner }), value) as GatewayConfig);
};
