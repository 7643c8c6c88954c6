import { keyOf, type ObjectId } from '../../shared/cluster/resources.ts';

/** At most one timer for each object. */
export class Timers {
  readonly #timers = new Map<string, { timer: NodeJS.Timeout; atMs: number }>();

  /**
   * A timer that runs out sooner stays, or a steady stream of looks would put it off for ever.
   * With `everyMs` it goes on firing at that pace until it is set again or cleared.
   */
  set(object: ObjectId, delayMs: number, fire: () => void, everyMs?: number): void {
    const key = keyOf(object);
    const atMs = performance.now() + delayMs;
    if ((this.#timers.get(key)?.atMs ?? Infinity) <= atMs) return;
    this.clear(object);
    const runOut = (): void => {
      if (everyMs === undefined) this.#timers.delete(key);
      else this.#timers.set(key, { timer: setTimeout(runOut, everyMs).unref(), atMs: Infinity });
      fire();
    };
    this.#timers.set(key, { timer: setTimeout(runOut, delayMs).unref(), atMs });
  }

  clear(object: ObjectId): void {
    const key = keyOf(object);
    clearTimeout(this.#timers.get(key)?.timer);
    this.#timers.delete(key);
  }
}
