// `npm run dashboard`: serves the page on loopback. The page is given the Gateway's credential, so keep it there.
import { fileURLToPath } from "node:url";
import { type FakeGateway, Step } from "@openclaw/sdk/testing";
import { createServer } from "vite";
import { openGateway } from "../support/gateway.js";

const scriptedAgent: FakeGateway.Respond = function* (_, { messages }) {
  const slowly = { chunks: 30, delay: 30 };
  yield Step.think("The test output will show where the fault is.");
  yield Step.say("I will run the tests first, to see what fails.", slowly);
  yield Step.exec("npm test", {
    output: "✗ sum(2, 3): expected 5, got -1\n11 passed, 1 failed\n",
    exitCode: 1,
    duration: 600,
  });
  if (!messages().at(-1)?.content.includes("1 failed"))
    return yield Step.say("Without the tests I cannot go on.", slowly);
  yield Step.diff("src/sum.js", {
    before: "export const sum = (a, b) => a - b;\n",
    after: "export const sum = (a, b) => a + b;\n",
  });
  yield Step.ask("Should I write a report as well?", { header: "Report" });
  if (messages().at(-1)?.content.includes("Yes"))
    yield Step.artifact("report.md", "# Report\n\n`sum` subtracted.\n");
  yield Step.say(
    "`sum()` subtracted its arguments. It **adds** them now, which is what the failing test expects.",
    slowly,
  );
};

// With the companion, an approval waits while the page reloads. A real Gateway gets it from `npx openclaw-sdk setup`.
const { options, close } = await openGateway({ respond: scriptedAgent, companion: true });
const path = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));
const { url, token, password } = options;

const server = await createServer({
  root: path("."),
  configFile: false,
  cacheDir: path("../../node_modules/.vite-dashboard"),
  server: { host: "127.0.0.1", port: Number(process.env.PORT ?? 5173), cors: false },
  esbuild: { jsx: "automatic" },
  define: { GATEWAY: JSON.stringify({ url, token, password }) },
  // Your own app imports the package, and needs no alias.
  resolve: {
    alias: [
      { find: /^@openclaw\/sdk\/promise$/, replacement: path("../../src/promise/browser.ts") },
      { find: /^@openclaw\/sdk\/react$/, replacement: path("../../src/react/index.ts") },
    ],
  },
});
await server.listen();
console.log(`The dashboard is at ${server.resolvedUrls?.local[0]}`);
process.once("SIGINT", () => server.close().then(close));
