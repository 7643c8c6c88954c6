import { isUtf8 } from 'node:buffer';
import { Failure } from '../../base/failure.ts';
import type { Values } from '../../engine/effects.ts';
import type { FolderStore, Lookup, Stored } from '../../sources/kms/session.ts';
import type { Fault } from './faults.ts';
import type { Holdings } from './record.ts';

/** What it takes to bring one folder in step. */
export interface Comparison {
  /** The names that are ours already. */
  held: string[];
  skipped: string[];
  puts: { name: string; text: string; present: Stored | undefined }[];
  faults: Fault[];
}

/** A name with no value is a generated one that has not been made, since it would not be pushed. */
export function compare(
  store: FolderStore,
  remote: ReadonlyMap<string, Lookup>,
  values: Values,
  holdings: Holdings,
  replaces: boolean,
): Comparison {
  const result: Comparison = { held: [], skipped: [], puts: [], faults: [] };
  for (const [name, lookup] of remote) {
    const value = values.get(name);
    const present = typeof lookup === 'object' ? lookup : undefined;
    const isEqual = value !== undefined && (present?.value.equals(value) ?? false);
    // Under a new address or project id it may still be the same folder. Only our own value there shows that.
    const isOurs = holdings.names.has(name) && (holdings.isSameSite || isEqual);
    if (isOurs || (isEqual && replaces)) result.held.push(name);
    const refuse = (reason: string, message: string): unknown =>
      result.faults.push({
        action: lookup === 'absent' ? 'create' : 'update',
        name,
        failure: new Failure(reason, message),
      });

    if (lookup === 'denied') {
      refuse('AccessDenied', 'The credential may not read it, and so cannot compare it. Give it access in the KMS.');
    } else if (!value || (present && !isOurs && !replaces)) {
      result.skipped.push(name);
    } else if (!isEqual) {
      const text = value.toString();
      const objection = isUtf8(value)
        ? store.objection(name, text)
        : 'is not UTF-8 text, which is all that the server stores';
      if (objection)
        refuse(
          'InvalidValue',
          `The value ${objection}. Change it, or have a template push it as base64 under a name that ends in ".b64".`,
        );
      else result.puts.push({ name, text, present });
    }
  }
  return result;
}
