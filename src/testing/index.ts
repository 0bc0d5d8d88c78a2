export * as FakeGateway from "./FakeGateway.js";
export { Step } from "./Step.js";
