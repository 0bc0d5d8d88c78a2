import { AppScope } from "../domain/AppScope.js";
import { ScopeMissing } from "../domain/errors.js";

const read = "operator.read";
const write = "operator.write";
const approvals = "operator.approvals";
const questions = "operator.questions";
export const operatorAdmin = "operator.admin";

/** The Gateway scopes behind each of ours. */
const needs: Readonly<Record<AppScope, ReadonlyArray<string>>> = {
  "agent.read": [read],
  "agent.run": [write],
  "session.read": [read],
  "session.write": [write],
  "task.read": [read],
  "task.write": [write],
  "approval.respond": [approvals, questions],
  "tools.invoke": [write],
  "artifacts.read": [read],
  "environment.write": [write, operatorAdmin],
  admin: [write, approvals, questions, operatorAdmin],
};

export const defaultScopes: ReadonlyArray<AppScope> = AppScope.literals.filter(
  (scope) => scope !== "tools.invoke" && !needs[scope].includes(operatorAdmin),
);

/** Whether holding the Gateway scopes `granted` allows what `scope` allows. */
export const covers = (granted: ReadonlyArray<string>, scope: string): boolean =>
  granted.includes(scope) || granted.includes(operatorAdmin) || (scope === read && granted.includes(write));

/** What one socket asks the Gateway for. */
export interface Authority {
  readonly scopes: ReadonlyArray<string>;
  readonly caps: ReadonlyArray<string>;
}

/**
 * The fewest Gateway scopes for each connection. The admin scope gets a connection of its own, which declares no
 * capabilities. An admin who declares the approvals capability would be sent everybody's approvals, and the Gateway
 * would wait for it to answer them.
 */
export const authorityFor = (
  held: ReadonlySet<AppScope>,
): { readonly main: Authority; readonly admin: Authority | undefined } => {
  const needed = new Set([...held].flatMap((scope) => needs[scope]));
  if (needed.has(write)) needed.delete(read);
  const scopes = [read, write, approvals, questions].filter((scope) => needed.has(scope));
  const caps = ["tool-events", "session-scoped-events", ...(needed.has(approvals) ? ["approvals"] : [])];
  return {
    main: { scopes, caps },
    // It names the main connection's scopes too, so that the owner approves the device once.
    admin: needed.has(operatorAdmin) ? { scopes: [...scopes, operatorAdmin], caps: [] } : undefined,
  };
};

/** The first of our scopes that rests on this Gateway scope. */
export const scopeNeeding = (gatewayScope: string, among: Iterable<AppScope>): AppScope | undefined =>
  [...among].find((scope) => needs[scope].includes(gatewayScope));

/** Whether a method of this Gateway scope is beyond the main connection. */
export const isAdminOnly = (gatewayScope: string): boolean =>
  ![read, write, approvals, questions, "dynamic"].includes(gatewayScope);

const environment = /^(environments|worktrees)\./;
const session = /^(sessions?\.|chat\.|controlUi\.session)/;

/** The scope that guards a method. A write that none of the narrower scopes describes needs `admin`. */
export const scopeOfMethod = (method: string, gatewayScope: string): AppScope => {
  if (gatewayScope === approvals || gatewayScope === questions) return "approval.respond";
  if (gatewayScope === read) {
    if (method.startsWith("artifacts.")) return "artifacts.read";
    if (method.startsWith("tasks.")) return "task.read";
    return session.test(method) ? "session.read" : "agent.read";
  }
  if (environment.test(method)) return "environment.write";
  if (isAdminOnly(gatewayScope)) return "admin";
  if (/^(agent|agent\.wait|chat\.send|chat\.abort)$/.test(method)) return "agent.run";
  if (method === "tools.invoke") return "tools.invoke";
  if (method.startsWith("tasks.")) return "task.write";
  return session.test(method) ? "session.write" : "admin";
};

export const scopeMissing = (scope: AppScope, what = "This"): ScopeMissing =>
  new ScopeMissing({ scope, message: `${what} needs the "${scope}" scope. Add it to the scopes option.` });
