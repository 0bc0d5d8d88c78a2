import { join } from "node:path";
import { type PluginSettings, withCompanion } from "../companionFiles.js";
import { type GatewayConfig, merged } from "../gatewayConfig.js";
import { withSettings } from "../gatewaySettings.js";

/** What a personal assistant does unasked. These jobs cost model calls, and most of them read every conversation. */
const withoutBackgroundJobs: GatewayConfig = {
  // The utility model writes recaps of sessions.
  agents: { defaults: { heartbeat: { every: "0m" }, utilityModel: "" } },
  // The memory plugin dreams at night, indexes transcripts, and has long conversations flushed to files.
  plugins: { slots: { memory: "none" } },
  skills: { workshop: { autonomous: { mode: "off" } } },
  update: { checkOnStart: false },
};

/** These serve an owner's phones and desktops, and each makes the start slower. */
const devicePlugins = [
  "canvas",
  "cua-computer",
  "device-pair",
  "file-transfer",
  "geolocation",
  "linux-node",
  "talk-voice",
];

const forAnApp: GatewayConfig = {
  agents: { defaults: { skipBootstrap: true } },
  discovery: { mdns: { mode: "off" } },
  gateway: { controlUi: { enabled: false } },
  plugins: { entries: Object.fromEntries(devicePlugins.map((id) => [id, { enabled: false }])) },
  tools: { sessions: { visibility: "tree" } },
};

interface Place {
  readonly state: string;
  readonly companion: string;
  readonly port: number;
  readonly token: string;
}

/** The caller's config over our defaults. Only the address, the token and the companion cannot be changed. */
export const ownConfig = (given: GatewayConfig, { state, companion, port, token }: Place): GatewayConfig => {
  const logging = { file: join(state, "openclaw.log") };
  const config = withSettings(merged(withoutBackgroundJobs, forAnApp, { logging }, given));
  const gateway = { mode: "local", bind: "loopback", port, auth: { mode: "token", token } };
  return {
    ...config,
    gateway: { ...(config.gateway as object), ...gateway },
    plugins: withCompanion(config.plugins as PluginSettings, companion),
  };
};
