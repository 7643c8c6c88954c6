import { setMaxListeners } from 'node:events';
import { log } from './output.ts';

/** Aborts on SIGINT or SIGTERM, and ends the process. Work under way is dropped: any later look redoes it. */
export function untilStopped(): AbortSignal {
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  for (const signal of ['SIGINT', 'SIGTERM']) {
    process.once(signal, () => {
      stop.abort();
      log('info', 'Stopped.', { signal });
      process.exit(0);
    });
  }
  return stop.signal;
}
