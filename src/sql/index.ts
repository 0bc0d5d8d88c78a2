export type { DurableJournal } from "../runs/DurableJournal.js";
export { SqlJournal, type SqlJournalOptions } from "./SqlJournal.js";
