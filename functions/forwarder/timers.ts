import { keyOf, type ObjectId } from '../../shared/cluster/resources.ts';

/** At most one timer for each object. */
export class Timers {
  readonly #timers = new Map<string, { timer: NodeJS.Timeout; atMs: number }>();

  /** A timer that runs out sooner stays, or a steady stream of looks would put it off for ever. */
  set(object: ObjectId, delayMs: number, fire: () => void): void {
    const key = keyOf(object);
    const atMs = performance.now() + delayMs;
    if ((this.#timers.get(key)?.atMs ?? Infinity) <= atMs) return;
    this.clear(object);
    const timer = setTimeout(() => {
      this.#timers.delete(key);
      fire();
    }, delayMs);
    this.#timers.set(key, { timer: timer.unref(), atMs });
  }

  clear(object: ObjectId): void {
    const key = keyOf(object);
    clearTimeout(this.#timers.get(key)?.timer);
    this.#timers.delete(key);
  }
}
