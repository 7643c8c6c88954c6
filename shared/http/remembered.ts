/** Keeps what `load` gives for `forMs`. Callers that come together share one load, and a failure is not kept. */
export function remembered<T>(forMs: number, load: () => Promise<T>): () => Promise<T> {
  let current: { value: Promise<T>; untilMs: number } | undefined;
  return () => {
    if (!current || Date.now() >= current.untilMs) {
      const next = { value: load(), untilMs: Infinity };
      next.value.then(
        () => (next.untilMs = Date.now() + forMs),
        () => (next.untilMs = 0),
      );
      current = next;
    }
    return current.value;
  };
}
