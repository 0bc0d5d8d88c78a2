// The three streaming APIs that providers speak, as far as the Gateway reads them.

export interface ModelMessage {
  readonly role: string;
  readonly content?: string | ReadonlyArray<{ readonly text?: string; readonly type?: string }> | null;
}

export interface Tokens {
  /** Without the cached ones. */
  readonly input: number;
  readonly output: number;
  readonly cached: number;
}

/** Writes one reply. Thinking comes first, then text, then tool calls. */
export interface ReplyWriter {
  think(text: string): void;
  /** `newBlock` begins another text block in the same message, where the API has them. */
  text(piece: string, newBlock: boolean): void;
  /** On the Responses API, `fields` are laid over the finished call. */
  call(id: string, name: string, args: string, fields?: object): void;
  end(finish: "stop" | "tools" | "length" | "refusal", tokens: Tokens): void;
}

type Write = (chunk: string) => void;

export interface ModelApi {
  /** The conversation, with one `assistant` message for each reply and `tool` for each result. */
  messages(body: any): ModelMessage[];
  open(write: Write, id: string, options: { commentary: boolean; tokens?: Tokens }): ReplyWriter;
}

const typedEvents = (write: Write) => (type: string, data: object) =>
  write(`event: ${type}\ndata: ${JSON.stringify({ type, ...data })}\n\n`);

const completions: ModelApi = {
  messages: ({ messages = [] }) => messages,
  open(write, id) {
    const send = (delta: object, finish_reason: string | null = null, usage?: object) => {
      const choices = [{ index: 0, delta, finish_reason }];
      write(
        `data: ${JSON.stringify({ id, object: "chat.completion.chunk", model: "script", choices, usage })}\n\n`,
      );
    };
    let calls = 0;
    send({ role: "assistant" });
    return {
      think: (reasoning_content) => send({ reasoning_content }),
      text: (content) => send({ content }),
      call: (id, name, args) =>
        send({ tool_calls: [{ index: calls++, id, type: "function", function: { name, arguments: args } }] }),
      end(finish, { input, output, cached }) {
        const reason = { stop: "stop", tools: "tool_calls", length: "length", refusal: "content_filter" }[
          finish
        ];
        send({}, reason, {
          prompt_tokens: input + cached,
          completion_tokens: output,
          total_tokens: input + cached + output,
          prompt_tokens_details: { cached_tokens: cached },
        });
        write("data: [DONE]\n\n");
      },
    };
  },
};

const anthropic: ModelApi = {
  messages: ({ system, messages = [] }) =>
    [...(system ? [{ role: "system", content: system }] : []), ...messages].flatMap(
      ({ role, content }: any): ModelMessage[] => {
        if (role !== "user" || typeof content === "string") return [{ role, content }];
        const results = content.filter(({ type }: any) => type === "tool_result");
        const rest = content.filter(({ type }: any) => type !== "tool_result");
        return [
          ...results.map(({ content }: any) => ({ role: "tool", content })),
          ...(rest.length > 0 ? [{ role, content: rest }] : []),
        ];
      },
    ),
  open(write, id, { tokens }) {
    const send = typedEvents(write);
    let index = -1;
    let open: string | undefined;
    const close = () => open && send("content_block_stop", { index });
    const begin = (content_block: { type: string; [field: string]: unknown }) => {
      close();
      open = content_block.type;
      send("content_block_start", { index: ++index, content_block });
    };
    const add = (delta: object) => send("content_block_delta", { index, delta });
    // Anthropic reports the input first, with the output so far.
    const usage = tokens
      ? { input_tokens: tokens.input, cache_read_input_tokens: tokens.cached, output_tokens: 1 }
      : { input_tokens: 0, output_tokens: 0 };
    send("message_start", {
      message: { id, type: "message", role: "assistant", model: "script", content: [], usage },
    });
    return {
      think(thinking) {
        begin({ type: "thinking", thinking: "" });
        add({ type: "thinking_delta", thinking });
        add({ type: "signature_delta", signature: "c2lnbmVk" });
      },
      text(text, newBlock) {
        if (newBlock || open !== "text") begin({ type: "text", text: "" });
        add({ type: "text_delta", text });
      },
      call(id, name, partial_json) {
        begin({ type: "tool_use", id, name, input: {} });
        add({ type: "input_json_delta", partial_json });
      },
      end(finish, { input, output, cached }) {
        close();
        const stop_reason = { stop: "end_turn", tools: "tool_use", length: "max_tokens", refusal: "refusal" }[
          finish
        ];
        const usage = { input_tokens: input, output_tokens: output, cache_read_input_tokens: cached };
        send("message_delta", { delta: { stop_reason }, usage });
        send("message_stop", {});
      },
    };
  },
};

const responses: ModelApi = {
  messages({ input = [] }) {
    const messages: ModelMessage[] = [];
    for (const item of input) {
      if (item.type?.endsWith("_call_output")) messages.push({ role: "tool", content: item.output });
      else if (item.role && item.role !== "assistant") messages.push(item);
      // A reply is replayed as several items.
      else if (messages.at(-1)?.role !== "assistant")
        messages.push({ role: "assistant", content: item.content });
    }
    return messages;
  },
  open(write, id, { commentary }) {
    const send = typedEvents(write);
    const output: object[] = [];
    let text: string | undefined;
    const at = () => ({
      output_index: output.length,
      content_index: 0,
      item_id: `item_${id}_${output.length}`,
    });
    const begin = (item: object) =>
      send("response.output_item.added", { ...at(), item: { id: at().item_id, ...item } });
    const finish = (fields: object) => {
      const item = { id: at().item_id, status: "completed", ...fields };
      send("response.output_item.done", { ...at(), item });
      output.push(item);
    };
    const message = { type: "message", role: "assistant", ...(commentary && { phase: "commentary" }) };
    const closeText = () => {
      if (text !== undefined)
        finish({ ...message, content: [{ type: "output_text", text, annotations: [] }] });
      text = undefined;
    };
    send("response.created", { response: { id, status: "in_progress" } });
    return {
      think(delta) {
        begin({ type: "reasoning", summary: [] });
        send("response.reasoning_summary_part.added", { ...at(), part: { type: "summary_text", text: "" } });
        send("response.reasoning_summary_text.delta", { ...at(), delta });
        finish({ type: "reasoning", summary: [{ type: "summary_text", text: delta }] });
      },
      text(delta) {
        if (text === undefined) {
          begin({ ...message, content: [] });
          send("response.content_part.added", { ...at(), part: { type: "output_text", text: "" } });
        }
        text = (text ?? "") + delta;
        send("response.output_text.delta", { ...at(), delta });
      },
      call(call_id, name, args, fields) {
        closeText();
        begin({ type: "function_call", call_id, name, arguments: "" });
        send("response.function_call_arguments.delta", { ...at(), delta: args });
        finish({ type: "function_call", call_id, name, arguments: args, ...fields });
      },
      end(how, { input, output: output_tokens, cached }) {
        closeText();
        const reason = { length: "max_output_tokens", refusal: "content_filter" }[how as string];
        const status = reason ? "incomplete" : "completed";
        const usage = {
          input_tokens: input + cached,
          output_tokens,
          total_tokens: input + cached + output_tokens,
          input_tokens_details: { cached_tokens: cached },
        };
        send(`response.${status}`, {
          response: { id, status, output, usage, incomplete_details: reason && { reason } },
        });
      },
    };
  },
};

/** The API that a request's path belongs to. */
export const apiAt = (path = ""): ModelApi =>
  path.includes("/messages") ? anthropic : path.includes("/responses") ? responses : completions;
