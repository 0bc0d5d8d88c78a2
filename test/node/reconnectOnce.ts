// A program that connects, waits until it has had to reconnect, and leaves the process to end by itself.
import * as Effect from "effect/Effect";
import { connect } from "../../src/gateway/connect.js";
import { layerStateDir } from "../../src/node/stateDir.js";
import { layerNodeTransport } from "../../src/node/transport.js";

const { stateDir, ...options } = JSON.parse(process.argv[2]!);

await Effect.runPromise(
  Effect.gen(function* () {
    const connection = yield* connect(options);
    let reconnected = false;
    connection.listen({ status: ({ state }) => (reconnected ||= state === "connected") });
    while (!reconnected) yield* connection.call("agents.list", {});
    console.log("reconnected");
  }).pipe(Effect.scoped, Effect.provide([layerNodeTransport, layerStateDir(stateDir)])),
);
