import { createPrivateKey, createPublicKey, generateKeyPair, type KeyObject } from 'node:crypto';
import { promisify } from 'node:util';
import { orPkiFault, PkiFault } from './fault.ts';
import { formatPem, pemBlocks } from './pem.ts';

const generate = promisify(generateKeyPair);
const GENERATORS = {
  'rsa-2048': () => generate('rsa', { modulusLength: 2048 }),
  'rsa-3072': () => generate('rsa', { modulusLength: 3072 }),
  'rsa-4096': () => generate('rsa', { modulusLength: 4096 }),
  dsa: () => generate('dsa', { modulusLength: 2048, divisorLength: 256 }),
  'p-256': () => generate('ec', { namedCurve: 'P-256' }),
  ed25519: () => generate('ed25519', undefined),
};
// An RSA key of 16,384 bits fits. Larger ones would take very long to sign with.
const LARGEST_KEY_BYTES = 10_000;

export type KeyKind = keyof typeof GENERATORS;

/** The work is done off the main thread. */
export async function generateKey(kind: KeyKind): Promise<KeyObject> {
  return (await GENERATORS[kind]()).privateKey;
}

/** The first private key of a PEM text: PKCS#1, PKCS#8 or SEC1, and not encrypted. */
export function parsePrivateKey(text: string): KeyObject {
  const block = pemBlocks(text).blocks.find(({ type }) => type.endsWith('PRIVATE KEY'));
  if (!block) throw new PkiFault('the text has no PEM private key');
  if (block.bytes.length > LARGEST_KEY_BYTES) throw new PkiFault('the private key is too large');
  return orPkiFault('the private key is damaged or encrypted', () => createPrivateKey(formatPem(block)));
}

export function pkcs8Pem(key: KeyObject): string {
  return key.export({ type: 'pkcs8', format: 'pem' }).toString();
}

/** In the older format of its own algorithm, where there is one. */
export async function traditionalPem(key: KeyObject): Promise<string> {
  const kind = key.asymmetricKeyType;
  if (kind === 'rsa' || kind === 'ec')
    return key.export({ type: kind === 'rsa' ? 'pkcs1' : 'sec1', format: 'pem' }).toString();
  if (kind !== 'dsa') return pkcs8Pem(key);
  const { at, childrenOf, contentOf, fromDer, integer, sequence, toDer } = await import('./der.ts');
  const privateInfo = fromDer(key.export({ type: 'pkcs8', format: 'der' }));
  const publicInfo = fromDer(createPublicKey(key).export({ type: 'spki', format: 'der' }));
  const [publicNumber, privateNumber] = [contentOf(at(publicInfo, 1)).subarray(1), contentOf(at(privateInfo, 2))];
  const fields = [integer(0), ...childrenOf(at(privateInfo, 1, 1)), fromDer(publicNumber), fromDer(privateNumber)];
  return formatPem({ type: 'DSA PRIVATE KEY', bytes: toDer(sequence(...fields)) });
}
