import { networkInterfaces } from "node:os";

/** Throws unless this process has only loopback. A Gateway's default plugins call whatever they can reach. */
export function requireOnlyLoopback(interfaces = networkInterfaces()): void {
  const others = Object.keys(interfaces).filter((name) =>
    interfaces[name]?.some(({ internal }) => !internal),
  );
  if (others.length > 0)
    throw new Error(
      `The rig starts a Gateway only where there is no network but loopback, and here there is ${others.join(", ")}. Use \`npm run test:live -- FILE\`, or put \`test/rig/offline.sh\` before your command.`,
    );
}
