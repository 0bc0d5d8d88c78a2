// Stands in for `openclaw`: it answers every request with what it was started with.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";

if (process.argv[2] === "gateway") {
  const { env, pid } = process;
  const config = JSON.parse(readFileSync(env.OPENCLAW_CONFIG_PATH, "utf8"));
  if (config.crash) throw new Error(`It was given ${env.OPENCLAW_SDK_SECRET_ANTHROPIC_API_KEY}`);
  createServer((_, response) => response.end(JSON.stringify({ env, pid, config }))).listen(
    config.gateway.port,
    "127.0.0.1",
  );
}
