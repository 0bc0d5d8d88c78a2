// Prints the id of the device in a state folder, which it makes if need be.
import { Effect } from "effect";
import { DeviceStore } from "../../src/gateway/DeviceStore.js";
import { layerStateDir } from "../../src/node/stateDir.js";

const device = Effect.flatMap(DeviceStore, (store) => store.device);
console.log((await Effect.runPromise(Effect.provide(device, layerStateDir(process.argv[2])))).id);
