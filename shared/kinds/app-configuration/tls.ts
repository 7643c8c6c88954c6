import type { KeyObject, X509Certificate } from 'node:crypto';
import { parseBase64 } from '../../base/base64.ts';
import { Failure } from '../../base/failure.ts';
import type { Values } from '../../engine/effects.ts';
import { certificatesIn, chainFor } from '../../pki/chain.ts';
import { PkiFault } from '../../pki/fault.ts';
import { parsePrivateKey, pkcs8Pem } from '../../pki/keys.ts';
import { pemBlocks } from '../../pki/pem.ts';
import type { VaultSecret } from '../../sources/azure/vault.ts';
import type { LaidOut } from './layouts.ts';

const MOST_HASHING_ROUNDS = 2_000_000;

/** The data of a TLS Secret, from a vault secret that holds a key and its certificates. */
export async function tlsData(secret: VaultSecret): Promise<LaidOut> {
  try {
    const { key, certificates } = await decode(secret);
    const data = new Map([
      ['tls.crt', Buffer.from(chainFor(key, certificates).join(''))],
      ['tls.key', Buffer.from(pkcs8Pem(key))],
    ]);
    // Upstream puts the same bytes under the label of the key's older format.
    return {
      data,
      isEquivalent: (found) =>
        found.size === data.size && [...data.keys()].every((name) => der(found, name) === der(data, name)),
    };
  } catch (error) {
    if (!(error instanceof PkiFault)) throw error;
    throw new Failure(
      'InvalidCertificate',
      `Its vault secret gives no TLS Secret: ${error.message}. Correct the certificate, and check that its key is exportable.`,
    );
  }
}

async function decode({
  value = '',
  contentType,
}: VaultSecret): Promise<{ key: KeyObject; certificates: X509Certificate[] }> {
  if (contentType === 'application/x-pem-file')
    return { key: parsePrivateKey(value), certificates: certificatesIn(value) };
  if (contentType !== 'application/x-pkcs12')
    throw new PkiFault('its content type is neither application/x-pem-file nor application/x-pkcs12');
  const bytes = parseBase64(value.trim());
  if (!bytes) throw new PkiFault('it is not base64');
  const { readPkcs12 } = await import('../../pki/pkcs12/reading.ts');
  let rounds = 0;
  return readPkcs12(bytes, '', (more) => {
    if ((rounds += more) > MOST_HASHING_ROUNDS) throw new PkiFault('the archive asks for too many rounds of hashing');
    return undefined;
  });
}

function der(values: Values, name: string): string {
  return pemBlocks(values.get(name)?.toString() ?? '')
    .blocks.map(({ bytes }) => bytes.toString('base64'))
    .join();
}
