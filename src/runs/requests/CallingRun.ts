import * as Context from "effect/Context";
import type { ActiveRun } from "../ActiveRun.js";

/** The run whose agent called the app's tool that is now executing. */
export class CallingRun extends Context.Tag("@openclaw/sdk/CallingRun")<CallingRun, ActiveRun>() {}
