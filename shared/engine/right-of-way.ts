import { within } from '../base/time.ts';

// Long enough for a typical event, and short enough that a stream of them only slows periodic work.
const LONGEST_WAIT_MS = 50;

/** Within one instance, periodic work pauses briefly for an event, since the two share a processor and an API server. */
export class RightOfWay {
  readonly #passing = new Set<Promise<unknown>>();

  take<T>(work: Promise<T>): Promise<T> {
    const passed = within<unknown>(LONGEST_WAIT_MS, work, () => {})
      .catch(() => {})
      .finally(() => this.#passing.delete(passed));
    this.#passing.add(passed);
    return work;
  }

  readonly giveWay = (): Promise<unknown> | undefined =>
    this.#passing.size > 0 ? Promise.all(this.#passing) : undefined;
}
