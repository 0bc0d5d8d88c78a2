// The tests and `npm start` share one installation of the Gateway.
export * from "../../examples/support/installGateway.js";

/** The oldest Gateway that the docs claim. */
export const OLDER_VERSION = "2026.8.2";
