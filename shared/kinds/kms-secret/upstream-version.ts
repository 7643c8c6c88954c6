import { crc32 } from 'node:zlib';
import type { Values } from '../../engine/effects.ts';

/** The version that the old operator gives these values. It is an unkeyed checksum, so it is compared and never stored. */
export function upstreamVersion(values: Values, pathOf: (key: string) => string): string {
  const entries = [...values].flatMap(([key, value], index) => [
    Buffer.from(`${index > 0 ? ' ' : ''}{${key} `),
    value,
    Buffer.from(` ${pathOf(key)} shared }`),
  ]);
  const text = Buffer.concat([Buffer.from('['), ...entries, Buffer.from(']')]);
  return `W/"secrets-${text.length}-${crc32(text).toString(16).toUpperCase().padStart(8, '0')}"`;
}
