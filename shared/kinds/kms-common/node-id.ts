import { createHash, hkdfSync } from 'node:crypto';
import { ml_dsa65 } from '@noble/post-quantum/ml-dsa.js';
import { base58 } from '@scure/base';
import { HDKey } from '@scure/bip32';
import { mnemonicToSeedSync } from '@scure/bip39';

const DOMAIN = 'lux-svc-mldsa-v1';
const ML_DSA_65_SCHEME = Uint8Array.of(0x42);

/** The name under which Lux knows a service, from a valid phrase and a cleaned path. */
export function deriveNodeId(phrase: string, path: string): string {
  const index = sha256(path).readUInt32BE() & 0x7fffffff;
  const { privateKey } = HDKey.fromMasterSeed(mnemonicToSeedSync(phrase)).derive(`m/44'/9000'/${index}'/0'/0'`);
  const seed = hkdfSync('sha3-256', shake(32, DOMAIN, privateKey ?? '', path), '', DOMAIN, 32);
  const { publicKey } = ml_dsa65.keygen(new Uint8Array(seed));
  const id = shake(20, 'NODE_ID_V1', sha256('lux-service-identity'), ML_DSA_65_SCHEME, publicKey);
  return `NodeID-${base58.encode(Buffer.concat([id, sha256(id).subarray(-4)]))}`;
}

function sha256(input: string | Uint8Array): Buffer {
  return createHash('sha256').update(input).digest();
}

/** Each part comes after its length in bits, as SP 800-185 encodes a string. */
function shake(outputLength: number, ...parts: (string | Uint8Array)[]): Buffer {
  const hash = createHash('shake256', { outputLength });
  for (const part of parts) {
    const hex = (Buffer.byteLength(part) * 8).toString(16);
    const length = Buffer.from(hex.length % 2 ? `0${hex}` : hex, 'hex');
    hash.update(Uint8Array.of(length.length)).update(length).update(part);
  }
  return hash.digest();
}
