/** Keeps what `load` gives for `forMs`, and a failure for `failureForMs`. Callers that come together share one load. */
export function remembered<T>(forMs: number, load: () => Promise<T>, failureForMs = 0): () => Promise<T> {
  let current: { value: Promise<T>; untilMs: number } | undefined;
  return () => {
    if (!current || Date.now() >= current.untilMs) {
      const next = { value: load(), untilMs: Infinity };
      next.value.then(
        () => (next.untilMs = Date.now() + forMs),
        () => (next.untilMs = Date.now() + failureForMs),
      );
      current = next;
    }
    return current.value;
  };
}
