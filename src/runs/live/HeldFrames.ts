import type { SessionFrame } from "../../gateway/Router.js";

/** Past either, the frames are dropped as in another gap, and the transcript tells what they held. */
const most = { frames: 5_000, chars: 8_000_000 };

/** One frame that says what both do, if the second only goes on with the first one's text. */
const joined = (first: SessionFrame | undefined, second: SessionFrame): SessionFrame | undefined => {
  if (first?.name !== "agent" || second.name !== "agent") return undefined;
  const [before, after] = [first.payload, second.payload];
  const { text, delta, replace, itemId } = after.data;
  const goesOn =
    before.runId === after.runId &&
    before.stream === after.stream &&
    before.data.itemId === itemId &&
    !replace &&
    delta !== undefined &&
    before.data.text !== undefined &&
    text?.length === before.data.text.length + delta.length;
  if (!goesOn) return undefined;
  const data = { ...before.data, ...after.data, delta: (before.data.delta ?? "") + delta };
  return { name: "agent", payload: { ...after, data } };
};

/** The frames that wait while a gap is mended. Each text frame repeats its whole message, so only the last is kept. */
export class HeldFrames {
  #frames: Array<SessionFrame> = [];
  #chars = 0;

  /** Gives false once it is full. */
  add(frame: SessionFrame): boolean {
    const both = joined(this.#frames.at(-1), frame);
    if (both) this.#frames[this.#frames.length - 1] = both;
    else {
      // The first is free, or one long message could fill it again after every gap.
      if (this.#frames.length > 0) this.#chars += JSON.stringify(frame.payload).length;
      this.#frames.push(frame);
    }
    return this.#frames.length <= most.frames && this.#chars <= most.chars;
  }

  take(): ReadonlyArray<SessionFrame> {
    this.#chars = 0;
    return this.#frames.splice(0);
  }
}
