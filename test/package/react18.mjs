// Starts a run from a component in Strict Mode, and prints what the page shows once it has ended.
import { OpenClaw } from "@openclaw/sdk/promise";
import { OpenClawProvider, useConnection, useRun, useStartRun } from "@openclaw/sdk/react";
import { FakeGateway } from "@openclaw/sdk/testing";
import { Effect, Scope } from "effect";
import { Window } from "happy-dom";
import { createElement, StrictMode, useEffect, version } from "react";

const window = new Window();
Object.assign(globalThis, {
  window,
  document: window.document,
  requestAnimationFrame: setTimeout,
  cancelAnimationFrame: clearTimeout,
});
globalThis.navigator ??= window.navigator;
const { createRoot } = await import("react-dom/client");

const fake = await Effect.runPromise(
  Effect.flatMap(Scope.make(), (scope) => Scope.extend(FakeGateway.serve(), scope)),
);
const client = await OpenClaw.connect({ url: fake.url });

function Answer() {
  const { start, run } = useStartRun();
  const { status, messages } = useRun(run);
  useEffect(() => void start("hello"), [start]);
  return `${status} ${messages[0]?.text}`;
}
const Page = () => useConnection().state === "connected" && createElement(Answer);

const page = window.document.createElement("div");
createRoot(page).render(
  createElement(StrictMode, null, createElement(OpenClawProvider, { client }, createElement(Page))),
);
while (!page.textContent.startsWith("completed")) await new Promise((resolve) => setTimeout(resolve, 20));
console.log(version, page.textContent, String(fake.prompts.length));
process.exit();
