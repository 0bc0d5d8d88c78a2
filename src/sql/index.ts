export { SqlJournal, type SqlJournalOptions } from "./SqlJournal.js";
