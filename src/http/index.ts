export { type ServerSentEventsOptions, serverSentEvents } from "./serverSentEvents.js";
