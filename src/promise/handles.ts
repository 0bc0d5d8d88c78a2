import type * as Approvals from "../services/Approvals.js";
import type * as Artifacts from "../services/Artifact.js";
import type * as Environments from "../services/Environments.js";
import type * as Questions from "../services/Questions.js";
import type * as Tasks from "../services/Tasks.js";
import { coveredBy, iterable, promised } from "./calls.js";
import type { Approval, Artifact, Environment, Question, Task } from "./types.js";

export const coverTask = (task: Tasks.Task): Task => ({
  ...task,
  cancel: coveredBy(task.cancel, coverCancellation),
  events: iterable(task.events),
});

export const coverCancellation = (cancellation: Tasks.TaskCancellation) => ({
  ...cancellation,
  task: coverTask(cancellation.task),
});

export const coverArtifact = (artifact: Artifacts.Artifact): Artifact => ({
  ...artifact,
  download: promised(artifact.download),
  url: promised(artifact.url),
  stream: iterable(artifact.stream),
});

export const coverApproval = (approval: Approvals.Approval): Approval => ({
  ...approval,
  respond: promised(approval.respond),
});

export const coverQuestion = (question: Questions.Question): Question => ({
  ...question,
  answer: promised(question.answer),
  cancel: promised(question.cancel),
});

export const coverEnvironment = (environment: Environments.Environment): Environment => ({
  ...environment,
  refresh: coveredBy(environment.refresh, coverEnvironment),
  delete: coveredBy(environment.delete, coverEnvironment),
});
