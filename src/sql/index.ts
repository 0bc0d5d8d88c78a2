export type { DurableJournal } from "../events/DurableJournal.js";
export { SqlJournal, type SqlJournalOptions } from "./SqlJournal.js";
