import { expect, it } from "@effect/vitest";
import { ApprovalHandler } from "@openclaw/sdk";
import { Step } from "@openclaw/sdk/testing";
import { Effect } from "effect";
import { everyScope } from "../support/namespaces.js";
import { replicas, soon } from "./replicas.js";

it.scoped("does not run a key again after a compaction and a restart", () =>
  Effect.gen(function* () {
    const { fake, replica } = yield* replicas(() => [Step.say("Done.")]);
    const first = yield* replica({ scopes: everyScope });
    const job = { input: "Pay the invoice", sessionKey: "books", idempotencyKey: "invoice 7" };
    yield* soon(first.runs.run(job));
    yield* soon(first.runs.run({ input: "Thanks", sessionKey: "books" }));
    yield* soon(first.sessions.compact("books", { maxLines: 1 }));
    yield* first.close;
    fake.restart();

    const again = yield* soon(Effect.flip((yield* replica()).runs.run(job)));
    expect([again._tag, fake.prompts.length]).toEqual(["OutcomeUnknown", 2]);
  }).pipe(Effect.provide(ApprovalHandler.denyAll)),
);
