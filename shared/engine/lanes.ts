import pLimit, { type LimitFunction } from 'p-limit';

/** One concurrency limit for each source, so that a slow one holds up only its own objects. */
export class Lanes {
  readonly #width: number;
  readonly #beforeWork: (() => unknown) | undefined;
  readonly #lanes = new Map<string, { limit: LimitFunction; users: number }>();

  constructor(width: number, beforeWork?: () => unknown) {
    this.#width = width;
    this.#beforeWork = beforeWork;
  }

  /** How much work waits for a turn in this lane. */
  backlog(name: string): number {
    return this.#lanes.get(name)?.limit.pendingCount ?? 0;
  }

  /** Work that will need the source no more can `leave` its place to the next, and go on outside the lane. */
  async run<T>(name: string, work: (leave: () => void) => Promise<T>): Promise<T> {
    const lane = this.#lanes.get(name) ?? { limit: pLimit(this.#width), users: 0 };
    this.#lanes.set(name, lane);
    lane.users++;
    const leave = await new Promise<() => void>((enter) => void lane.limit(() => new Promise<void>(enter)));
    try {
      await this.#beforeWork?.();
      return await work(leave);
    } finally {
      leave();
      if (--lane.users === 0) this.#lanes.delete(name);
    }
  }
}
