import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type { ConnectError } from "../domain/errors.js";
import { DeviceStore } from "../gateway/DeviceStore.js";
import { type Dial, Transport } from "../gateway/Transport.js";
import { layerClient, type OpenClawOptions, type OpenClawServices } from "../OpenClaw.js";
import * as FakeGateway from "./FakeGateway.js";
import { Step } from "./Step.js";

/** The steps of the one run that a test expects, those of several runs in the order that they start, or a function. */
export type Script = ReadonlyArray<Step> | ReadonlyArray<ReadonlyArray<Step>> | FakeGateway.Respond;

/** How the two sides are set up. */
export interface TestOptions {
  readonly client?: Partial<OpenClawOptions> | undefined;
  readonly gateway?: Omit<FakeGateway.Options, "respond"> | undefined;
}

/** An error that the Gateway answers with. */
export interface Refusal {
  readonly code: string;
  readonly message: string;
  readonly retryable?: boolean | undefined;
  readonly retryAfterMs?: number | undefined;
}

/** The fake behind a test's client: what it was sent, and ways to make it misbehave. */
export interface TestGateway extends FakeGateway.FakeGateway {
  /** Answers the next request of this Gateway method with an error. */
  readonly refuseNext: (method: string, refusal: Refusal) => void;
  /** Answers the next request of this Gateway method with a payload of any shape. */
  readonly replyNext: (method: string, payload: unknown) => void;
}

/** Real signing happens on another thread, which `TestClock` would not wait for. */
const device = DeviceStore.layerDevice({
  id: "test-device",
  publicKey: "key",
  sign: () => Effect.succeed("signed"),
});

const runsOf = (script: Exclude<Script, FakeGateway.Respond>): Array<ReadonlyArray<Step>> =>
  script.every(Array.isArray)
    ? [...(script as ReadonlyArray<ReadonlyArray<Step>>)]
    : [script as ReadonlyArray<Step>];

type Canned = Array<{ readonly method: string; readonly reply: object }>;

const answering =
  (dial: Dial, canned: Canned): Dial =>
  (target, listener) => {
    const link = dial(target, listener);
    return {
      close: link.close,
      send: (text) => {
        const { id, method } = JSON.parse(text);
        const at = canned.findIndex((answer) => answer.method === method);
        if (at < 0) return link.send(text);
        const reply = JSON.stringify({ type: "res", id, ...canned.splice(at, 1)[0]?.reply });
        queueMicrotask(() => listener.message(reply));
      },
    };
  };

const make = (script: Script, options: TestOptions) =>
  Effect.gen(function* () {
    const expected = typeof script === "function" ? [] : runsOf(script);
    const complaints: Array<string> = [];
    const inOrder: FakeGateway.Respond = (prompt) => {
      const steps = expected.shift();
      if (steps === undefined) complaints.push(`No step expects the run ${JSON.stringify(prompt)}.`);
      return steps ?? [Step.fail("The script has no steps for this run.")];
    };
    const fake = yield* FakeGateway.make({
      ...options.gateway,
      respond: typeof script === "function" ? script : inOrder,
    });
    const canned: Canned = [];

    const check = Effect.suspend(() => {
      const unused = [
        ...fake.unusedSteps.map(({ step }) => step),
        ...fake.stepsAhead(),
        ...expected.flat().map(({ name }) => name),
      ];
      if (unused.length > 0) complaints.push(`These steps were never reached: ${unused.join("; ")}.`);
      for (const { method } of canned) complaints.push(`No request of ${method} came.`);
      return complaints.length > 0 ? Effect.die(new Error(complaints.join("\n"))) : Effect.void;
    });
    const gateway: TestGateway = {
      ...fake,
      refuseNext: (method, error) => void canned.push({ method, reply: { ok: false, error } }),
      replyNext: (method, payload) => void canned.push({ method, reply: { ok: true, payload } }),
    };
    // A test that has failed already is best explained by its own error.
    yield* Effect.addFinalizer((exit) => (exit._tag === "Success" ? check : Effect.void));

    const { token, password } = options.gateway ?? {};
    return layerClient({ url: "ws://127.0.0.1:18789", token, password, ...options.client }).pipe(
      Layer.provide([Layer.succeed(Transport, { dial: answering(fake.dial, canned) }), device]),
      Layer.merge(Layer.succeed(TestOpenClaw, gateway)),
    );
  });

/**
 * The fake Gateway of a test.
 *
 * @example
 * import { Step, TestOpenClaw } from "@openclaw/sdk/testing";
 * const client = TestOpenClaw.layer([Step.say("Hello.")]);
 */
export class TestOpenClaw extends Context.Tag("@openclaw/sdk/TestOpenClaw")<TestOpenClaw, TestGateway>() {
  /**
   * The real SDK, connected in memory to a fake that follows the script and keeps time by `TestClock`.
   * Closing the layer is a defect if a step was never reached, or a run came that no step expects.
   */
  static layer(
    script: Script = [],
    options: TestOptions = {},
  ): Layer.Layer<OpenClawServices | TestOpenClaw, ConnectError> {
    return Layer.unwrapScoped(make(script, options));
  }
}
