// The Gateway's web tools follow a redirect to any public host, and a plugin cannot limit that for one run. So the
// companion first asks where an address leads, and lets the call go on only if each step is on the run's list.
import type { Host } from "./Host.js";
import { mayReach, type Network, targetOf, whyUnreachable } from "./network.js";

const mostRedirects = 10;
const patienceMs = 20_000;

/** It asks with `GET`, as the tool will, because many servers answer `HEAD` differently. It reads no body. */
export const redirectOf: Host["redirectOf"] = async (address) => {
  const { status, headers, body } = await fetch(address, {
    redirect: "manual",
    signal: AbortSignal.timeout(patienceMs),
  });
  await body?.cancel();
  const location = status >= 300 && status < 400 ? headers.get("location") : null;
  return location === null ? undefined : new URL(location, address).href;
};

async function breachFrom(host: Host, network: Network, first: string): Promise<string | undefined> {
  try {
    let address = await host.redirectOf(first);
    for (let followed = 0; address !== undefined; followed++) {
      const target = targetOf(address);
      if (target === undefined) return `${first} redirects to something other than a web address`;
      if (!mayReach(network, target)) return whyUnreachable(target);
      if (followed === mostRedirects) return `${first} redirects more than ${mostRedirects} times`;
      address = await host.redirectOf(address);
    }
    return undefined;
  } catch (error) {
    const { message, cause } = error as Error;
    return `${first} could not be checked for redirects: ${cause instanceof Error ? cause.message : message}`;
  }
}

/** Why a tool may not fetch these addresses, whose own hosts are on the list. */
export const redirectBreachOf = async (
  host: Host,
  network: Network,
  addresses: ReadonlyArray<string>,
): Promise<string | undefined> =>
  (await Promise.all(addresses.map((address) => breachFrom(host, network, address)))).find(Boolean);
