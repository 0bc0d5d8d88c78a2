// Three runs as a durable workflow. Start several workers on one DATABASE_URL (Postgres), each with its own PORT and
// the same OPENCLAW_DEVICE_IDENTITY: if one dies, another carries on, and no run is started twice.
// Usage: workflow.ts [topic]. Without a database, it is one worker on SQLite in memory.
import { ClusterWorkflowEngine, RunnerAddress, SingleRunner } from "@effect/cluster";
import { NodeClusterSocket } from "@effect/platform-node";
import { PgClient } from "@effect/sql-pg";
import { SqliteClient } from "@effect/sql-sqlite-node";
import { Workflow } from "@effect/workflow";
import { ApprovalHandler, RunError, StartError } from "@openclaw/sdk";
import { Step } from "@openclaw/sdk/testing";
import { runActivity } from "@openclaw/sdk/workflow";
import { Console, Effect, Layer, Option, Redacted, Schema } from "effect";
import { gatewayOrFake } from "./support/gateway.js";
import { main } from "./support/main.js";

const Article = Workflow.make({
  name: "Article",
  payload: { topic: Schema.String },
  success: Schema.String,
  error: Schema.Union(StartError, RunError),
  idempotencyKey: ({ topic }) => topic,
});

const worker = Article.toLayer(({ topic }) =>
  Effect.gen(function* () {
    const step = (name: string, input: string) =>
      Effect.andThen(
        Console.log(`Working on the ${name}`),
        Effect.map(runActivity(name, { input }), ({ output }) => output.text),
      );
    const outline = yield* step("outline", `Outline an article on ${topic}`);
    const draft = yield* step("draft", `Write an article on ${topic} from this outline: ${outline}`);
    return yield* step("title", `Give a title to this article on ${topic}: ${draft}`);
  }),
);

const { DATABASE_URL, PORT = "34431" } = process.env;
const shardingConfig = { runnerAddress: Option.some(RunnerAddress.make("127.0.0.1", Number(PORT))) };
const cluster = DATABASE_URL
  ? Layer.provide(
      NodeClusterSocket.layer({ shardingConfig }),
      PgClient.layer({ url: Redacted.make(DATABASE_URL) }),
    )
  : Layer.provide(
      SingleRunner.layer({ runnerStorage: "memory" }),
      SqliteClient.layer({ filename: ":memory:" }),
    );

Article.execute({ topic: process.argv[2] ?? "tide pools" }).pipe(
  Effect.flatMap((title) => Console.log(`Title: ${title}`)),
  Effect.provide(
    worker.pipe(
      Layer.provideMerge(Layer.provideMerge(ClusterWorkflowEngine.layer, Layer.orDie(cluster))),
      Layer.provide([ApprovalHandler.denyAll, gatewayOrFake([Step.say("Life Between the Tides")])]),
    ),
  ),
  main,
);
