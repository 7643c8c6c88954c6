import { createCipheriv, createDecipheriv, publicEncrypt, randomBytes, type KeyObject } from 'node:crypto';
import { parseBase64 } from '../../base/base64.ts';

const LENGTH_BYTES = 2;
const TAG_BYTES = 16;
// Each session key is used once, so the format has a fixed nonce.
const NONCE = Buffer.alloc(12);

/** One sealed value: a session key under RSA-OAEP, and the value under AES-256-GCM. */
export interface Envelope {
  wrappedKey: Buffer;
  body: Buffer;
}

export function parseEnvelope(text: string): Envelope | 'not base64' | 'too short' {
  const bytes = parseBase64(text);
  if (!bytes) return 'not base64';
  const end = bytes.length < LENGTH_BYTES ? Infinity : LENGTH_BYTES + bytes.readUInt16BE();
  if (bytes.length < end + TAG_BYTES) return 'too short';
  return { wrappedKey: bytes.subarray(LENGTH_BYTES, end), body: bytes.subarray(end) };
}

/** Undefined if the body is not the one that this key sealed. */
export function openBody({ body }: Envelope, sessionKey: Buffer): Buffer | undefined {
  try {
    const decipher = createDecipheriv('aes-256-gcm', sessionKey, NONCE).setAuthTag(body.subarray(-TAG_BYTES));
    return Buffer.concat([decipher.update(body.subarray(0, -TAG_BYTES)), decipher.final()]);
  } catch {
    return undefined;
  }
}

export function seal(value: Buffer, label: string, key: KeyObject): string {
  const sessionKey = randomBytes(32);
  const wrappedKey = publicEncrypt({ key, oaepHash: 'sha256', oaepLabel: Buffer.from(label) }, sessionKey);
  const length = Buffer.alloc(LENGTH_BYTES);
  length.writeUInt16BE(wrappedKey.length);
  const cipher = createCipheriv('aes-256-gcm', sessionKey, NONCE);
  return Buffer.concat([length, wrappedKey, cipher.update(value), cipher.final(), cipher.getAuthTag()]).toString(
    'base64',
  );
}
