import type { ArtifactSummary } from "../domain/Artifact.js";

export const defaultArtifactBytes = 64 * 1024 * 1024;
const keptMs = 3_600_000;
/** What an entry weighs without its bytes. */
const overheadBytes = 1024;

export interface StoredArtifact {
  readonly summary: ArtifactSummary;
  readonly bytes: Uint8Array;
  /** Masks the secrets that its run was given. */
  readonly redact: (text: string) => string;
}

/** Keeps collected artifacts for an hour, dropping the runs that were written to longest ago to stay in `maxBytes`. */
export class MemoryArtifactStore {
  private readonly runs = new Map<string, { until: number; artifacts: Map<string, StoredArtifact> }>();
  private bytes = 0;

  constructor(
    readonly maxBytes: number,
    readonly now: () => number,
  ) {}

  /** Gives the summary as it was stored, or nothing if the run's artifacts alone would pass the cap. */
  put(runId: string, artifact: StoredArtifact): ArtifactSummary | undefined {
    const until = this.now() + keptMs;
    const summary = { ...artifact.summary, expiresAt: new Date(until).toISOString() };
    const artifacts = new Map(this.runs.get(runId)?.artifacts).set(summary.id, { ...artifact, summary });
    const weight = weigh(artifacts);
    if (weight > this.maxBytes) return undefined;
    this.drop(runId);
    this.makeRoom(weight);
    this.runs.set(runId, { until, artifacts });
    this.bytes += weight;
    return summary;
  }

  list(runId: string): ReadonlyArray<StoredArtifact> {
    this.makeRoom(0);
    return [...(this.runs.get(runId)?.artifacts.values() ?? [])];
  }

  private makeRoom(weight: number): void {
    for (const [runId, { until }] of this.runs) {
      if (until > this.now() && this.bytes + weight <= this.maxBytes) return;
      this.drop(runId);
    }
  }

  drop(runId: string): void {
    this.bytes -= weigh(this.runs.get(runId)?.artifacts);
    this.runs.delete(runId);
  }
}

const weigh = (artifacts: ReadonlyMap<string, StoredArtifact> | undefined): number =>
  [...(artifacts?.values() ?? [])].reduce((sum, { bytes }) => sum + bytes.length + overheadBytes, 0);
