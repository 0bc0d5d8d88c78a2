import type { OpenClawEvent } from "../../src/index.js";

/** The blocks of a server-sent stream as they come, without their closing blank line. */
export async function* blocksOf(response: Response): AsyncGenerator<string> {
  let rest = "";
  for await (const text of response.body!.pipeThrough(new TextDecoderStream())) {
    const blocks = (rest + text).split("\n\n");
    rest = blocks.pop()!;
    yield* blocks;
  }
}

/** The events of a server-sent stream, each checked against the wire format. */
export async function* eventsOf(response: Response): AsyncGenerator<OpenClawEvent> {
  if (response.status !== 200) throw new Error(`${response.status}: ${await response.text()}`);
  for await (const block of blocksOf(response)) {
    if (block.startsWith(":")) continue;
    const [, id, json] = /^id: ([^\r\n]+)\ndata: ([^\r\n]+)$/.exec(block) ?? [];
    const event = JSON.parse(json ?? "null");
    if (event?.id !== id || !id) throw new Error(`Not an event: ${block}`);
    yield event;
  }
}

export async function allEventsOf(response: Response): Promise<OpenClawEvent[]> {
  const events: OpenClawEvent[] = [];
  for await (const event of eventsOf(response)) events.push(event);
  return events;
}
