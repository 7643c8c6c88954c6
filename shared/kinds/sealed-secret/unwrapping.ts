import { createHash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import { Failure } from '../../base/failure.ts';
import type { SealingKey } from './sealing-key.ts';

// The size of Node's thread pool.
const THREADS = 4;
const REMEMBERED_TRIES = 10_000;
const MOST_MISSES = 2000;

/** One object's search for its keys. */
export interface Search {
  misses: number;
  /** Values that were sealed together share a key. */
  lastKey?: SealingKey;
}

export interface Unwrapped {
  key: SealingKey;
  sessionKey: Buffer;
}

/** A ciphertext does not name its key, and a miss costs as much as a hit. So the likely keys go first, and each try is remembered. */
export class Unwrapper {
  readonly #threads = pLimit(THREADS);
  readonly #tries = new LRUCache<string, Promise<Buffer | undefined>>({
    maxSize: REMEMBERED_TRIES,
    sizeCalculation: () => 1,
  });

  async unwrap(wrappedKey: Buffer, label: string, keys: SealingKey[], search: Search): Promise<Unwrapped | undefined> {
    const subject = createHash('sha256').update(wrappedKey).update(label).digest('base64');
    const likelihood = (key: SealingKey): number => (key === search.lastKey ? Number.MAX_VALUE : key.hits);
    const fitting = keys.filter(({ blockBytes }) => blockBytes === wrappedKey.length);
    for (const key of fitting.toSorted((a, b) => likelihood(b) - likelihood(a))) {
      const tried = this.#tries.get(key.id + subject) ?? this.#threads(() => key.unwrap(wrappedKey, label));
      this.#tries.set(key.id + subject, tried);
      const sessionKey = await tried;
      if (sessionKey) {
        if (key !== search.lastKey) key.hits++;
        search.lastKey = key;
        return { key, sessionKey };
      }
      if (++search.misses > MOST_MISSES) {
        throw new Failure(
          'TooManyKeys',
          `Finding the keys of its values takes over ${MOST_MISSES} wrong tries. Seal them anew with one key, or split the object.`,
        );
      }
    }
    return undefined;
  }
}
