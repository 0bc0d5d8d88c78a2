import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Layer from "effect/Layer";
import * as Scope from "effect/Scope";
import { OpenClaw, type OpenClawService, type OpenClawServices } from "../OpenClaw.js";
import type * as Agents from "../services/Agents.js";
import { behind } from "./behind.js";
import { coveredBy, iterable, listOf, promised, splitExtras } from "./calls.js";
import {
  coverApproval,
  coverArtifact,
  coverCancellation,
  coverEnvironment,
  coverQuestion,
  coverTask,
} from "./handles.js";
import { coverRuns } from "./runs.js";
import { close, settle } from "./settle.js";
import type { Abortable, Agent, Client, Handlers } from "./types.js";

/** Every call is written out, so that the compiler finds one that is missing. */
const makeClient = (oc: OpenClawService, defaults: Handlers, scope: Scope.CloseableScope): Client => {
  const { agents, sessions, tasks, models, tools, artifacts, approvals, questions, environments, gateway } =
    oc;
  const { runs, starting, coverSession } = coverRuns(oc.runs, defaults, scope);
  const coverAgent = (agent: Agents.Agent): Agent => ({
    ...agent,
    run: starting(agent.run),
    update: coveredBy(agent.update, coverAgent),
  });
  const closeClient = (): Promise<void> => close(scope);
  return {
    runs,
    agents: {
      list: listOf(agents.list, coverAgent),
      get: coveredBy(agents.get, coverAgent),
      create: coveredBy(agents.create, coverAgent),
      update: coveredBy(agents.update, coverAgent),
    },
    sessions: {
      list: listOf(sessions.list, coverSession),
      create: coveredBy(sessions.create, coverSession),
      resolve: coveredBy(sessions.resolve, coverSession),
      fork: coveredBy(sessions.fork, coverSession),
      send: (key, input) => starting((params) => sessions.send(key, params))(input),
      messages: promised(sessions.messages),
      history: promised(sessions.history),
      rewind: promised(sessions.rewind),
      compact: promised(sessions.compact),
      abort: promised(sessions.abort),
      archive: promised(sessions.archive),
      restore: promised(sessions.restore),
      delete: promised(sessions.delete),
    },
    tasks: {
      list: listOf(tasks.list, coverTask),
      get: coveredBy(tasks.get, coverTask),
      cancel: coveredBy(tasks.cancel, coverCancellation),
      events: iterable(tasks.events),
    },
    models: {
      list: promised(models.list),
      status: promised(models.status),
      generate: promised(models.generate),
    },
    tools: { list: promised(tools.list), invoke: promised(tools.invoke) },
    artifacts: {
      list: listOf(artifacts.list, coverArtifact),
      get: coveredBy(artifacts.get, coverArtifact),
      download: promised(artifacts.download),
      url: promised(artifacts.url),
      stream: iterable(artifacts.stream),
    },
    approvals: {
      list: listOf(approvals.list, coverApproval),
      waitingElsewhere: promised(approvals.waitingElsewhere),
      get: coveredBy(approvals.get, coverApproval),
      respond: promised(approvals.respond),
    },
    questions: {
      list: listOf(questions.list, coverQuestion),
      get: coveredBy(questions.get, coverQuestion),
      answer: promised(questions.answer),
      cancel: promised(questions.cancel),
    },
    environments: {
      list: listOf(environments.list, coverEnvironment),
      create: coveredBy(environments.create, coverEnvironment),
      status: coveredBy(environments.status, coverEnvironment),
      delete: coveredBy(environments.delete, coverEnvironment),
    },
    gateway: {
      call: promised(gateway.call),
      callUnknown: promised(gateway.callUnknown),
      hello: promised(() => gateway.hello),
      events: iterable(() => gateway.events),
      status: iterable(() => gateway.status),
    },
    events: iterable(oc.events),
    close: closeClient,
    [Symbol.asyncDispose]: closeClient,
  };
};

/** Builds a client's layer, and covers its services. */
export const connectWith = async <Options extends Handlers & Abortable>(
  layerOf: (options: Options) => Layer.Layer<OpenClawServices, unknown>,
  given: Options,
): Promise<Client> => {
  const [options, { signal, ...handlers }] = splitExtras(given);
  const scope = Effect.runSync(Scope.make());
  const build = Effect.onError(Layer.buildWithScope(layerOf(options), scope), () =>
    Scope.close(scope, Exit.void),
  );
  const services = await settle(build, signal);
  const client = makeClient(Context.get(services, OpenClaw), handlers, scope);
  behind.set(client, { services, handlers });
  return client;
};
