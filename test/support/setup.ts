import { afterAll } from "vitest";
import { runCleanups } from "./afterFile.js";

afterAll(runCleanups);
