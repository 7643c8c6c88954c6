import { LRUCache } from 'lru-cache';

interface Entry {
  startedAt: number;
  value: Promise<unknown>;
}

const MAX_KEPT_BYTES = 32 * 1024 * 1024;
const ENTRY_BYTES = 500;

/**
 * The reads of one pass, each made once. Moments come from a counter, not a clock: all that
 * matters is whether one read began after another had finished.
 */
export class SharedReads {
  readonly #entries = new LRUCache<string, Entry>({ maxSize: MAX_KEPT_BYTES });
  #moment = 0;

  now(): number {
    return ++this.#moment;
  }

  /** Records what a list, begun at `startedAt`, has already told us. */
  seed(key: string, startedAt: number, value: unknown): void {
    this.#entries.set(key, { startedAt, value: Promise.resolve(value) }, { size: ENTRY_BYTES });
  }

  read<T>(key: string, notBefore: number, load: () => Promise<T>): { startedAt: number; value: Promise<T> } {
    const known = this.#entries.get(key);
    if (known && known.startedAt > notBefore) return known as { startedAt: number; value: Promise<T> };
    const entry = { startedAt: this.now(), value: load() };
    this.#entries.set(key, entry, { size: ENTRY_BYTES });
    entry.value.then(
      (value) => {
        if (this.#entries.peek(key) === entry)
          this.#entries.set(key, { ...entry }, { size: ENTRY_BYTES + weigh(value) });
      },
      () => {},
    );
    return entry;
  }
}

/** One attempt's use of the shared reads. It remembers the oldest read that it relied on. */
export class ReadView {
  oldestStart = Infinity;
  readonly #reads: SharedReads;
  readonly #notBefore: number;

  constructor(reads: SharedReads, notBefore: number) {
    this.#reads = reads;
    this.#notBefore = notBefore;
  }

  readonly once = <T>(key: string, load: () => Promise<T>): Promise<T> => {
    const { startedAt, value } = this.#reads.read(key, this.#notBefore, load);
    this.oldestStart = Math.min(this.oldestStart, startedAt);
    return value;
  };
}

function weigh(value: unknown): number {
  if (typeof value === 'string' || value instanceof Uint8Array) return value.length;
  if (typeof value !== 'object' || value === null) return 8;
  const parts: unknown[] = value instanceof Map ? [...value.values()] : Object.values(value);
  return parts.reduce<number>((total, part) => total + 32 + weigh(part), 0);
}
