// Calls the Gateway's own methods, with typed params and replies.
import { Gateway } from "@openclaw/sdk";
import { Console, Effect } from "effect";
import { gatewayOrFake } from "./support/gateway.js";
import { main } from "./support/main.js";

const program = Effect.gen(function* () {
  const gateway = yield* Gateway;
  const { server } = yield* gateway.hello;
  const { defaultId } = yield* gateway.call("agents.list", {});
  yield* Console.log(`Gateway ${server.version}, whose default agent is ${defaultId}`);
});

program.pipe(Effect.provide(gatewayOrFake([])), main);
