import { secretValue, type DataObject, type Metadata } from '../../cluster/objects.ts';
import type { Ref } from '../../cluster/resources.ts';
import { certificateValidity, type Validity } from '../../pki/validity.ts';
import type { DigestKey } from '../digest-key.ts';
import { payloadDigest } from './payload.ts';
import { readStamp, type Stamp } from './stamp.ts';

/** A target as it is in the cluster, less its values: a tick holds thousands of these. */
export interface LiveTarget {
  metadata: Metadata;
  secretType: string | undefined;
  immutable: boolean;
  keys: { data: string[]; binaryData: string[] };
  dataDigest: string;
  stamp: Stamp | undefined;
}

/** It covers the keys that `extent` names, by default those of the stamp, and else all. */
export function summarise(key: DigestKey, ref: Ref, whole: DataObject, extent?: Pick<Stamp, 'keys'>): LiveTarget {
  const stamp = readStamp(whole.metadata);
  const object = narrowed(whole, (extent ?? stamp)?.keys);
  return {
    metadata: object.metadata,
    secretType: object.type,
    immutable: object.immutable ?? false,
    keys: { data: Object.keys(object.data ?? {}), binaryData: Object.keys(object.binaryData ?? {}) },
    dataDigest: payloadDigest(key, ref, object),
    stamp,
  };
}

export function narrowed(object: DataObject, keys: string[] | undefined): DataObject {
  if (!keys) return object;
  const wanted = new Set(keys);
  return { ...object, data: Object.fromEntries(Object.entries(object.data ?? {}).filter(([key]) => wanted.has(key))) };
}

/** How long a target's content is good for, if it says. */
export function validityOf(target: DataObject): Validity | undefined {
  const certificate = secretValue(target, 'tls.crt');
  return certificate && certificateValidity(certificate);
}

/** Whether the target holds what we last made from these very inputs. Never so under another digest key. */
export function isCurrent(live: LiveTarget | undefined, inputsDigest: string): boolean {
  return live?.stamp?.inputs === inputsDigest && live.stamp.data === live.dataDigest;
}
