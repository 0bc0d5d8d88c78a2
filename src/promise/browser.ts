// What `/promise` is in a bundle for browsers.
import { OpenClaw as Core, type OpenClawOptions } from "../OpenClaw.js";
import { connectWith } from "./client.js";
import type { Client, Handlers } from "./types.js";

export * from "./shared.js";

export const OpenClaw = {
  connect: (options: OpenClawOptions & Handlers): Promise<Client> => connectWith(Core.layer, options),
};
