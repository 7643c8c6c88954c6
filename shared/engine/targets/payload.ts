import { isUtf8 } from 'node:buffer';
import { Failure } from '../../base/failure.ts';
import { quote } from '../../base/text.ts';
import type { DataObject } from '../../cluster/objects.ts';
import { describe, isResource, keyOf, SECRET, type Ref } from '../../cluster/resources.ts';
import type { DigestKey } from '../digest-key.ts';

/** A target's data, as the API spells it. */
export type Payload = Pick<DataObject, 'data' | 'binaryData'>;
export const PAYLOAD_FIELDS = ['data', 'binaryData'] as const;

const MAX_TARGET_BYTES = 1024 * 1024;

export function isDataKey(key: string): boolean {
  return /^[\w.-]{1,253}$/.test(key) && key !== '.' && !key.startsWith('..');
}

/** A ConfigMap takes bytes that are not UTF-8 as `binaryData`, so that they arrive intact. */
export function encodePayload(ref: Ref, values: ReadonlyMap<string, Buffer>): Payload {
  const data: [string, string][] = [];
  const binaryData: [string, string][] = [];
  let size = 0;
  for (const [key, bytes] of values) {
    if (!isDataKey(key)) {
      const message = `${quote(key)} cannot be a key of ${describe(ref)}. Use letters, digits, "-", "_" and ".".`;
      throw new Failure('InvalidTarget', message);
    }
    size += bytes.length;
    if (size > MAX_TARGET_BYTES) {
      throw new Failure('InvalidTarget', `${describe(ref)} would pass Kubernetes' limit of 1 MiB. Split its keys up.`);
    }
    if (isResource(SECRET, ref)) data.push([key, bytes.toString('base64')]);
    else if (isUtf8(bytes)) data.push([key, bytes.toString()]);
    else binaryData.push([key, bytes.toString('base64')]);
  }
  return {
    data: Object.fromEntries(data),
    binaryData: binaryData.length > 0 ? Object.fromEntries(binaryData) : undefined,
  };
}

export function payloadDigest(key: DigestKey, ref: Ref, payload: Payload): string {
  const fields = PAYLOAD_FIELDS.map((field) => {
    const entries = payload[field] ?? {};
    return Object.keys(entries)
      .toSorted()
      .map((name) => [name, entries[name] ?? '']);
  });
  return key.digest('data', keyOf(ref), fields);
}
