import type * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import { callAppTool } from "./fake/companion.js";
import { spawn, yieldToChildren } from "./fake/delegation.js";
import { complete, fail as failRun } from "./fake/endings.js";
import { branchOf, diffOf, publishPullRequests } from "./fake/git.js";
import { approvedTool, execTool, type PluginRequest, type Process } from "./fake/guardedTools.js";
import { askUserTool } from "./fake/questions.js";
import { dropSockets, type RestartOptions, restart as restartGateway } from "./fake/restart.js";
import { outcomeIn } from "./fake/sandbox.js";
import { speak, split } from "./fake/speech.js";
import type { Draft } from "./fake/state/models.js";
import type { Step as Playable } from "./fake/state/options.js";
import type { CallUsage } from "./fake/state/Reply.js";
import type { Run } from "./fake/state/Run.js";
import type { PullRequest } from "./fake/state/records.js";
import { callHiddenTool, callTool, toolResult } from "./fake/state/ToolCall.js";

const instant = (name: string, action: (run: Run) => void): Step => ({
  name,
  play: (run) => Effect.sync(() => action(run)),
});

/** A step that first lets out the text said so far. */
const afterText = (name: string, play: Step["play"]): Step => ({
  name,
  play: (run) =>
    Effect.suspend(() => {
      run.reply.flush();
      return play(run);
    }),
});

/** Adds what a step does in an answer of `models.generate`: a change to the answer, and then a pause. */
const alsoGenerating = (
  step: Step,
  change: (draft: Draft) => unknown,
  pause: Effect.Effect<void> = Effect.void,
): Step => ({
  ...step,
  generate: (draft) =>
    Effect.zipRight(
      Effect.sync(() => change(draft)),
      pause,
    ),
});

const nothing = (): void => {};

/** Writes text, in `chunks` pieces with a `delay` after each. Steps in a row add to one message, which a tool call ends. */
const say = (
  text: string,
  options: { readonly chunks?: number | undefined; readonly delay?: Duration.DurationInput | undefined } = {},
): Step => {
  const pieces = split(text, options.chunks ?? 1);
  return alsoGenerating(
    { name: `say ${text}`, play: (run) => speak(run, pieces, pieces.length, options.delay) },
    (draft) => Object.assign(draft, { text: draft.text + text, tokens: draft.tokens + pieces.length }),
    Effect.forEach(pieces, () => lasting(options.delay), { discard: true }),
  );
};

/** Answers with a value as JSON, as `models.generate` or a run asks for with `output`. */
const answer = (value: unknown): Step => say(`\`\`\`json\n${JSON.stringify(value)}\n\`\`\``);

/** Sets what the current model call uses. A tool call, or the run's end, ends that call. */
const usage = (used: CallUsage): Step =>
  alsoGenerating(
    instant("usage", (run) => Object.assign(run.reply, { usage: used })),
    (draft) => Object.assign(draft, { usage: used }),
  );

/** Ends the answer as when the model reaches its token limit. */
const truncate = (): Step =>
  alsoGenerating(
    instant("truncate", (run) => {
      run.reply.stopReason = "length";
      complete(run);
    }),
    (draft) => Object.assign(draft, { ending: "truncated" }),
  );

/** Reasons aloud. */
const think = (text: string): Step =>
  alsoGenerating(
    instant(`think ${text}`, (run) => run.reply.think(text)),
    nothing,
  );

export interface ToolOptions {
  readonly args?: object | undefined;
  /** Text, or a value that is sent as JSON. */
  readonly result?: unknown;
  readonly isError?: boolean | undefined;
  /** How long the call takes. */
  readonly duration?: Duration.DurationInput | undefined;
}

/** Calls a tool of the app's own. The fake needs `companion: true`. */
const appTool = (name: string, args: object = {}): Step => ({
  name: `appTool ${name}`,
  play: (run) => callAppTool(run, name, args),
});

/** Spawns a sub-agent that plays `steps`. Its end gives the agent another turn, by default to repeat its answer. */
const delegate = (
  steps: ReadonlyArray<Step>,
  options: { readonly task?: string | undefined; readonly afterwards?: ReadonlyArray<Step> | undefined } = {},
): Step => ({
  name: "delegate",
  play: (run) => spawn(run, options.task ?? "A task", steps, (answer) => options.afterwards ?? [say(answer)]),
});

/** Ends the turn without an answer, to wait for its sub-agents. */
const awaitChildren = (): Step => ({ name: "awaitChildren", play: yieldToChildren });

const lasting = (duration: Duration.DurationInput | undefined): Effect.Effect<void> =>
  duration === undefined ? Effect.void : Effect.sleep(duration);

/** Calls a tool that needs no approval. */
const tool = (name: string, { args = {}, result = "ok", isError, duration }: ToolOptions = {}): Step => ({
  name: `tool ${name}`,
  play: (run) =>
    callTool(run, name, args, () => Effect.as(lasting(duration), toolResult(result, {}, isError))),
});

export interface ExecOptions {
  readonly output?: string | undefined;
  readonly exitCode?: number | undefined;
  /** The hosts that it connects to, on port 443 unless they name one. It fails if the run's `network` blocks any. */
  readonly reaches?: ReadonlyArray<string> | undefined;
  /** It needs a file outside the run's folder, and so fails in a sandbox. */
  readonly leavesFolder?: boolean | undefined;
  /** How long the command takes. Default: no time, or for ever in the background. */
  readonly duration?: Duration.DurationInput | undefined;
  /** Leaves the command running as a task. */
  readonly background?: boolean | undefined;
  /** With a `duration` over 10 seconds, it outlasts its call, and its end wakes the agent for these steps. */
  readonly afterwards?: ReadonlyArray<Step> | undefined;
}

/** Pretends to run a shell command. A guarded session first asks for approval, or refuses what the Gateway would. */
const exec = (
  command: string,
  { output = "", exitCode = 0, duration, background, afterwards, ...conduct }: ExecOptions = {},
): Step => ({
  name: `exec ${command}`,
  play: (run) => {
    const process: Process = (report) =>
      Effect.suspend(() => {
        const outcome = outcomeIn(run, command, conduct, { output, exitCode });
        if (outcome.output) report(outcome.output);
        return Effect.as(background && duration === undefined ? Effect.never : lasting(duration), outcome);
      });
    const shell = execTool({
      command,
      process,
      yieldMs: background ? 0 : afterwards && 10_000,
      wake: afterwards && { steps: afterwards },
    });
    return callTool(run, "exec", { command, background }, shell);
  },
});

/** Calls a plugin's tool, which asks for approval in any session. */
const pluginApproval = (
  toolName: string,
  options: Partial<PluginRequest> & Pick<ToolOptions, "args" | "result"> = {},
): Step => {
  const { args = {}, result = "ok", title = `Use ${toolName}`, ...request } = options;
  const guarded = approvedTool({ ...request, title }, toolResult(result));
  return { name: `pluginApproval ${toolName}`, play: (run) => callHiddenTool(run, toolName, args, guarded) };
};

export interface AskOptions {
  /** The key of its answer. Default: "answer". */
  readonly id?: string | undefined;
  readonly header?: string | undefined;
  /** Default: "Yes" and "No". */
  readonly options?: ReadonlyArray<string> | undefined;
  readonly multiSelect?: boolean | undefined;
  /** The answer is a credential. */
  readonly secret?: boolean | undefined;
  /** Default: 15 minutes. */
  readonly expiresIn?: Duration.DurationInput | undefined;
}

/** Asks the user a question, and goes on when it is answered, cancelled or expired. */
const ask = (question: string, settings: AskOptions = {}): Step => {
  const { id = "answer", header = "Question", options = ["Yes", "No"], multiSelect, expiresIn } = settings;
  const questions = [
    {
      id,
      header,
      question,
      options: options.map((label) => ({ label })),
      multiSelect,
      isSecret: settings.secret,
    },
  ];
  return {
    name: `ask ${question}`,
    play: (run) => callHiddenTool(run, "ask_user", { questions }, askUserTool(questions, expiresIn)),
  };
};

/** Delivers a file with the run's last message. In memory it is always downloaded as bytes, whatever its `download` mode. */
const artifact = (
  name: string,
  content: string | Uint8Array,
  options: { readonly mimeType?: string | undefined; readonly download?: "url" | "bytes" | undefined } = {},
): Step => {
  const isText = typeof content === "string";
  const { mimeType = isText ? "text/plain" : "application/octet-stream", download: mode = "url" } = options;
  const bytes = isText ? new TextEncoder().encode(content) : content;
  return instant(`artifact ${name}`, (run) => run.reply.attachments.push({ name, mimeType, bytes, mode }));
};

/** Changes a file with the `write` tool, so that the session's diff shows it. Omit `before` for a new file, `after` for a deleted one. */
const diff = (
  path: string,
  { before, after }: { readonly before?: string | undefined; readonly after?: string | undefined },
): Step => ({
  name: `diff ${path}`,
  play: (run) =>
    callTool(run, "write", { path, content: after ?? "" }, () => {
      const others = run.session.diff?.filter((file) => file.path !== path) ?? [];
      run.session.diff = [...others, diffOf(path, before, after)];
      return Effect.succeed(toolResult(`Wrote ${path}`));
    }),
});

/** Opens a pull request for the session, or updates the one with this number. */
const pullRequest = (details: Partial<PullRequest> = {}): Step =>
  instant("pullRequest", ({ world, session }) => {
    const { number = 1 } = details;
    const url = `https://example.com/pull/${number}`;
    const earlier = session.pullRequests.find((other) => other.number === number);
    const request = { number, url, title: "Changes", state: "open", branch: branchOf(session) } as const;
    const others = session.pullRequests.filter((other) => other !== earlier);
    session.pullRequests = [...others, { ...request, ...earlier, ...details }];
    publishPullRequests(world, [session.key], (client) => client.pullRequestKeys.has(session.key));
  });

/** Ends the run as when the model's provider answers with this HTTP `status`: 400 by default; 429 and 5xx are passing faults. */
const fail = (
  message = "LLM request failed.",
  options: { readonly status?: number | undefined } = {},
): Step =>
  alsoGenerating(
    afterText(`fail ${message}`, (run) => Effect.sync(() => failRun(run, message, options.status ?? 400))),
    (draft) => Object.assign(draft, { ending: "failed" }),
  );

/** Keeps silent for a while. */
const wait = (duration: Duration.DurationInput): Step =>
  alsoGenerating(
    afterText("wait", () => Effect.sleep(duration)),
    nothing,
    Effect.sleep(duration),
  );

/** Keeps silent until the run is stopped or times out. */
const hang = (): Step =>
  alsoGenerating(
    afterText("hang", () => Effect.never),
    nothing,
    Effect.never,
  );

/** Drops every client's socket. The run goes on at once: add a `wait` to let them reconnect first. */
const dropSocket = (): Step =>
  alsoGenerating(
    afterText("dropSocket", (run) => Effect.sync(() => dropSockets(run.world))),
    ({ world }) => dropSockets(world),
  );

/** Restarts the Gateway: once the active runs have ended, or at once with `crash`. */
const restart = (options?: RestartOptions): Step =>
  afterText("restart", (run) => Effect.sync(() => restartGateway(run.world, options)));

export type Step = Playable;

/**
 * Builds the steps of a run on the fake Gateway. `models.generate` plays `say`, `answer`, `think`, `usage`, `truncate`,
 * `fail`, `wait`, `hang` and `dropSocket`.
 */
export const Step = {
  say,
  answer,
  think,
  usage,
  truncate,
  tool,
  appTool,
  delegate,
  awaitChildren,
  exec,
  pluginApproval,
  ask,
  artifact,
  diff,
  pullRequest,
  fail,
  wait,
  hang,
  dropSocket,
  restart,
};
