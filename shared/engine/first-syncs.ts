import { LRUCache } from 'lru-cache';

/**
 * A tick and a burst of events meet the same new objects in the same order, and would each fetch and
 * create. That is harmless but doubles the work, so within one instance the later of the two waits.
 */
export class FirstSyncs {
  readonly #begun = new LRUCache<string, Promise<unknown>>({ max: 20_000 });

  /** Claims the first sync of this object until `finished` settles, or returns an earlier claim. */
  claim(uid: string, finished: Promise<unknown>): Promise<unknown> | undefined {
    const earlier = this.#begun.get(uid);
    this.#begun.set(uid, finished);
    return earlier;
  }
}
