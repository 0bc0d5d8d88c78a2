// npm run gateway [-- config-patch.json]: starts a Gateway by hand. Ctrl-C or SIGTERM stops it.
import { readFileSync } from "node:fs";
import { startGateway } from "./gateway.js";

const [patchFile] = process.argv.slice(2);
const gateway = await startGateway({ config: patchFile ? JSON.parse(readFileSync(patchFile, "utf8")) : {} });
const { url, token, home, workspace, modelBaseUrl } = gateway;
console.log(JSON.stringify({ url, token, home, workspace, modelBaseUrl, pid: process.pid }));
for (const signal of ["SIGTERM", "SIGINT"]) process.once(signal, gateway.stop);
