import { backoffMs, pause, SECOND_MS } from '../../shared/base/time.ts';

export interface ChoreOptions {
  /** Requests within this time are served by one run. */
  gatherMs: number;
  signal: AbortSignal;
  run(): Promise<void>;
  onError(error: unknown): void;
}

/** Returns a function that asks for a run. Runs never overlap, one always begins after the latest request, and a failed one is repeated. */
export function chore(options: ChoreOptions): () => void {
  const { gatherMs, signal } = options;
  let isWanted = false;
  let isRunning = false;
  const drain = async (): Promise<void> => {
    isRunning = true;
    for (let failures = 0; isWanted;) {
      await pause(failures > 0 ? backoffMs(failures, 15 * SECOND_MS) : gatherMs, signal);
      if (signal.aborted) break;
      isWanted = false;
      try {
        await options.run();
        failures = 0;
      } catch (error) {
        if (!signal.aborted) options.onError(error);
        failures++;
        isWanted = true;
      }
    }
    isRunning = false;
  };
  return () => {
    isWanted = true;
    if (!isRunning) void drain();
  };
}
