import type { MethodSpec } from "./check.js";
import { methods } from "./generated/core.js";
import type { CoreMethod, MethodTypes } from "./generated/types.js";

export { checkParams, checkResult, type MethodSpec, type Mismatch } from "./check.js";
export type { CoreMethod };

/** The name of any method in the protocol schema. */
export type Method = keyof MethodTypes;

/** A method's params; `unknown` where the schema has no shape for them. */
export type Params<M extends Method> = MethodTypes[M]["params"];

/**
 * A method's result; `unknown` where the schema has no shape for it. Given a `cursor`, `chat.history`
 * answers with a `ChatHistoryCursorResult` instead.
 */
export type Result<M extends Method> = MethodTypes[M]["result"];

/** The methods that the SDK itself calls. The list is in `schema/methods.ts`. */
export const coreMethods: Readonly<Record<CoreMethod, MethodSpec>> = methods;

let allMethods: Readonly<Record<Method, MethodSpec>> | undefined;

/** Every method. The others are a module of their own, which a bundler can leave out of the first download. */
export const loadAllMethods = async (): Promise<Readonly<Record<Method, MethodSpec>>> => {
  allMethods ??= { ...(await import("./generated/rest.js")).methods, ...coreMethods };
  return allMethods;
};
