export { type ConformanceCheck, type ConformancePrompts, providerConformance } from "./conformance.js";
export * as FakeGateway from "./FakeGateway.js";
export { Step } from "./Step.js";
