import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "@effect/vitest";
import { Effect } from "effect";
import { script } from "../rig/scriptedModel.js";
import { clientOf, dotPng, onTarget, unique } from "../support/namespaces.js";
import { all } from "../support/polling.js";
import { approveAll } from "../support/runs.js";

const fetched = (url: string) =>
  Effect.promise(async () => Buffer.from(await (await fetch(url)).arrayBuffer()));

it.scopedLive(
  "gives a delivered file after its run has ended, to any client",
  onTarget((oc, gateway) =>
    Effect.gen(function* () {
      const [path, content] = [`${unique("report")}.md`, "# Grüße\n"];
      const began = Date.now();
      const run = yield* oc.runs.create(
        script({ tool: "write", args: { path, content } }, { text: `Here\nMEDIA:./${path}` }),
      );
      const { runId, sessionId } = yield* run.result();
      const { artifacts } = yield* clientOf(gateway, { scopes: ["artifacts.read"] });

      const [artifact, ...others] = yield* artifacts.list({ runId });
      expect(others).toEqual([]);
      const summary = {
        type: "file",
        title: path,
        mimeType: "text/markdown",
        sizeBytes: 10,
        runId,
        sessionId,
      };
      expect(artifact).toMatchObject(summary);
      const { id, createdAt } = artifact!;
      expect(Date.parse(createdAt)).toBeGreaterThanOrEqual(began);
      expect(yield* artifacts.get(id, run.ref)).toMatchObject({ ...summary, id, createdAt });
      expect(yield* run.artifacts.list()).toMatchObject([{ id, createdAt }]);

      const download = yield* artifacts.download(id, { runId });
      expect(download.artifact).toMatchObject(summary);
      expect(new TextDecoder().decode(download.bytes)).toBe(content);
      expect(Buffer.concat(yield* all(artifacts.stream(id, { runId }))).toString()).toBe(content);
      const link = yield* artifacts.url(id, { runId });
      expect(Date.parse(link.expiresAt!)).toBeGreaterThan(Date.now());
      expect((yield* fetched(link.url)).toString()).toBe(content);

      expect(yield* Effect.flip(artifacts.download("nope", { runId }))).toMatchObject({
        _tag: "NotFound",
        resource: "artifact",
      });
      expect(yield* Effect.flip(artifacts.list({ runId: "nope" }))).toMatchObject({
        _tag: "NotFound",
        resource: "run",
      });
      expect((yield* Effect.flip(artifacts.list({ ...run.ref, runId: "nope" })))._tag).toBe("NotFound");
      const later = yield* oc.runs.run({ input: script({ text: "nothing" }), sessionKey: run.sessionKey });
      expect(yield* oc.artifacts.list({ runId: later.runId })).toEqual([]);
      expect((yield* Effect.flip(oc.artifacts.get(id, { runId: later.runId })))._tag).toBe("NotFound");
    }).pipe(Effect.provide(approveAll)),
  ),
);

it.scopedLive(
  "gives an image that the transcript holds inline",
  onTarget((oc, gateway) =>
    Effect.gen(function* () {
      const path = `${unique("dot")}.png`;
      mkdirSync(gateway.workspace, { recursive: true });
      writeFileSync(join(gateway.workspace, path), dotPng);
      const { runId } = yield* oc.runs.run(script({ tool: "read", args: { path } }, { text: "seen" }));
      const [image] = yield* oc.artifacts.list({ runId });
      expect(image).toMatchObject({ type: "media", mimeType: "image/png" });
      expect(Buffer.from((yield* image!.download()).bytes)).toEqual(dotPng);
      expect(yield* fetched((yield* image!.url()).url)).toEqual(dotPng);
    }),
  ),
);

it.scopedLive(
  "gives a run's files to a client that joins while the Gateway is still attaching them",
  onTarget((oc, gateway) =>
    Effect.gen(function* () {
      const names = ["a", "b", "c"].map((name) => `${unique(name)}.txt`);
      for (const name of names) writeFileSync(join(gateway.workspace, name), name.repeat(50_000));
      const text = `Here\n${names.map((name) => `MEDIA:./${name}`).join("\n")}`;
      const joiner = yield* clientOf(gateway);
      const { ref } = yield* oc.runs.create(script({ text }));
      // The session reads as done for a second or more before the files are there.
      yield* Effect.repeat(
        Effect.delay(joiner.gateway.call("chat.history", { sessionKey: ref.sessionKey }), 50),
        {
          until: ({ sessionInfo }) => sessionInfo?.status === "done",
        },
      );
      const { artifacts } = yield* joiner.runs.wait(ref);
      expect(artifacts?.map(({ title }) => title).sort()).toEqual(names);
    }),
  ),
);
