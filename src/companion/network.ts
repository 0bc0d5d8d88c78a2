// Which hosts a run may reach, and the words for one that it may not.
import { wording } from "./protocol.js";

/** A list has host names, such as `example.com` or `*.example.com`, or addresses. Each can end in `:port`. */
export type Network = "open" | "none" | ReadonlyArray<string>;

export const mostHosts = 1000;

const label = "[a-z0-9_-]+";
const hostEntry = new RegExp(
  `^(localhost|(?:\\*\\.)?${label}(?:\\.${label})+|\\[[0-9a-f:.]+\\])(?::([1-9]\\d{0,4}))?$`,
);

export const isHostEntry = (entry: string): boolean => {
  const found = hostEntry.exec(entry);
  return found !== null && Number(found[2] ?? 0) <= 65_535;
};

/** `target` is a host and its port, as in `example.com:443`. */
export function mayReach(network: Network, target: string): boolean {
  if (typeof network === "string") return network === "open";
  const [, host = "", port] = hostEntry.exec(target) ?? [];
  return network.some((entry) => {
    const [, listed, listedPort = port] = hostEntry.exec(entry) ?? [];
    const matches = listed?.startsWith("*.") ? host.endsWith(listed.slice(1)) : host === listed;
    return matches && port === listedPort;
  });
}

/** The host and port of a web address, or nothing if it is none. */
export function targetOf(address: string): string | undefined {
  try {
    const { protocol, hostname, port } = new URL(address);
    const usualPort = { "http:": 80, "https:": 443 }[protocol];
    return usualPort ? `${hostname.replace(/\.$/, "")}:${port || usualPort}` : undefined;
  } catch {
    return undefined;
  }
}

export const whyUnreachable = (target: string): string =>
  `this run's network policy does not allow ${target}`;

/** The line that follows a command's output for each host that it was kept from. */
export const blockedHostLine = (target: string): string => `${wording.blocked}: ${whyUnreachable(target)}.`;

const blockedHostLines = new RegExp(`^${wording.blocked}: ${whyUnreachable("(\\S+:\\d+)")}\\.\\r?$`, "gm");

/** The hosts that a tool's output or error says were blocked. */
export const blockedHostsIn = (text: string): ReadonlyArray<string> =>
  text.includes(wording.blocked)
    ? [...new Set([...text.matchAll(blockedHostLines)].map((found) => found[1] as string))]
    : [];
