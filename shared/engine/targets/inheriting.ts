import { Failure } from '../../base/failure.ts';
import { quoteAll } from '../../base/text.ts';
import { describe, type Ref } from '../../cluster/resources.ts';
import type { Values } from '../effects.ts';

export const DIFFERS_AT_TAKEOVER = 'DiffersAtTakeover';

/** A hand edit that the old controller let stand may be what keeps a workload running. */
export function checkSameAsFound(ref: Ref, found: Values, wanted: Values, remedy: string): void {
  const keys = [...new Set([...found.keys(), ...wanted.keys()])].toSorted();
  const differing = keys.filter((key) => {
    const [present, value] = [found.get(key), wanted.get(key)];
    return !present || !value?.equals(present);
  });
  if (differing.length === 0) return;
  throw new Failure(
    DIFFERS_AT_TAKEOVER,
    `${describe(ref)} was found with other data than this object gives, in ${quoteAll(differing)}, and has been kept. ${remedy}`,
  );
}
