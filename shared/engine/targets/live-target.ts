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

export function summarise(key: DigestKey, ref: Ref, object: DataObject): LiveTarget {
  return {
    metadata: object.metadata,
    secretType: object.type,
    immutable: object.immutable ?? false,
    keys: { data: Object.keys(object.data ?? {}), binaryData: Object.keys(object.binaryData ?? {}) },
    dataDigest: payloadDigest(key, ref, object),
    stamp: readStamp(object.metadata),
  };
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
