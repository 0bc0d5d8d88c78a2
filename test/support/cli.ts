import { launch } from "./program.js";

/** Runs `openclaw-sdk` against a Gateway, to its end. */
export const cli = ({ url, token }: { url: string; token?: string }, ...args: string[]) =>
  launch(["node", "--import", "tsx", "src/cli/main.ts", ...args], {
    env: { OPENCLAW_GATEWAY_URL: url, OPENCLAW_GATEWAY_TOKEN: token ?? "" },
  }).ended;
