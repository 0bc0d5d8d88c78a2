// npm run gateway [-- --narrowed --companion --code-mode config-patch.json]: starts a Gateway by hand.
// Ctrl-C or SIGTERM stops it.
import { readFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { startGateway } from "./gateway.js";

const flag = { type: "boolean", default: false } as const;
const { values, positionals } = parseArgs({
  options: { narrowed: flag, companion: flag, "code-mode": flag },
  allowPositionals: true,
});
const { narrowed, companion, "code-mode": codeMode } = values;
const config = positionals[0] ? JSON.parse(readFileSync(positionals[0], "utf8")) : {};
const gateway = await startGateway({ narrowed, companion, codeMode, config });
const { url, token, home, workspace, modelBaseUrl } = gateway;
console.log(JSON.stringify({ url, token, home, workspace, modelBaseUrl, pid: process.pid }));
for (const signal of ["SIGTERM", "SIGINT"]) process.once(signal, gateway.stop);
