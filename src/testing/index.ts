export { type ConformanceCheck, type ConformancePrompts, providerConformance } from "./conformance.js";
export * as FakeGateway from "./FakeGateway.js";
export { Step } from "./Step.js";
export { TestData } from "./TestData.js";
export {
  type Refusal,
  type Script,
  type TestGateway,
  TestOpenClaw,
  type TestOptions,
} from "./TestOpenClaw.js";
