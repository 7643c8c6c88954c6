import type { Engine } from '../../shared/app/app.ts';
import { INVOCATION_MS, TICK_FAILED } from '../../shared/app/invocations.ts';
import { errorFields } from '../../shared/base/failure.ts';
import type { Logger } from '../../shared/base/log.ts';
import { MINUTE_MS, pause } from '../../shared/base/time.ts';
import { localQueue } from './queue.ts';

// A timer that fires a moment early would land in the minute that is already covered.
const AFTER_THE_MINUTE_MS = 100;

/** Starts a tick each minute, as a cloud's scheduler does: whether or not the last one has finished. */
export async function tickEachMinute(engine: Engine, log: Logger, signal: AbortSignal): Promise<void> {
  const queue = localQueue(engine);
  for (;;) {
    await pause(MINUTE_MS - (Date.now() % MINUTE_MS) + AFTER_THE_MINUTE_MS, signal);
    if (signal.aborted) return;
    engine
      .tick({ stopAtMs: Date.now() + INVOCATION_MS, queue })
      .catch((error: unknown) => log('error', TICK_FAILED, errorFields(error)));
  }
}
