import { createCipheriv, createHash, randomBytes } from 'node:crypto';
import { integer, NULL, octets, oid, sequence, set, tagged, toDer, type Node } from '../der.ts';
import { PkiFault } from '../fault.ts';
import { cipherFor, macOf, OIDS, passwordOf, type Password, type Pkcs12Content } from './protection.ts';

const ROUNDS = 2048;

/** With PBES2, AES-256 and a SHA-256 MAC. The first certificate must be that of the key. */
export async function writePkcs12({ key, certificates }: Pkcs12Content, text: string): Promise<Buffer> {
  const [leaf] = certificates;
  if (!leaf?.checkPrivateKey(key)) throw new PkiFault('the key is not that of the first certificate');
  const password = passwordOf(text);
  const pairing = set(sequence(oid(OIDS.localKeyId), set(octets(createHash('sha1').update(leaf.raw).digest()))));
  const certificateBags = certificates.map((certificate) =>
    typed(
      OIDS.certificateBag,
      typed(OIDS.x509Certificate, octets(certificate.raw)),
      ...(certificate === leaf ? [pairing] : []),
    ),
  );
  const sealedBags = await encrypt(toDer(sequence(...certificateBags)), password);
  const sealedKey = await encrypt(key.export({ type: 'pkcs8', format: 'der' }), password);
  const keyBag = typed(OIDS.shroudedKeyBag, sequence(sealedKey.algorithm, octets(sealedKey.bytes)), pairing);
  const safes = toDer(
    sequence(
      typed(
        OIDS.encryptedData,
        sequence(integer(0), sequence(oid(OIDS.data), sealedBags.algorithm, tagged(sealedBags.bytes))),
      ),
      typed(OIDS.data, octets(toDer(sequence(keyBag)))),
    ),
  );
  const [hash, salt] = [sequence(oid(OIDS.sha256), NULL), randomBytes(16)];
  const mac = sequence(
    sequence(hash, octets(await macOf(safes, hash, salt, ROUNDS, password))),
    octets(salt),
    integer(ROUNDS),
  );
  return toDer(sequence(integer(3), typed(OIDS.data, octets(safes)), mac));
}

function typed(type: string, content: Node, ...attributes: Node[]): Node {
  return sequence(oid(type), tagged(content), ...attributes);
}

async function encrypt(plain: Buffer, password: Password): Promise<{ algorithm: Node; bytes: Buffer }> {
  const derivation = sequence(
    oid(OIDS.pbkdf2),
    sequence(octets(randomBytes(16)), integer(ROUNDS), sequence(oid(OIDS.hmacSha256), NULL)),
  );
  const algorithm = sequence(
    oid(OIDS.pbes2),
    sequence(derivation, sequence(oid(OIDS.aes256), octets(randomBytes(16)))),
  );
  const cipher = createCipheriv(...(await cipherFor(algorithm, password)));
  return { algorithm, bytes: Buffer.concat([cipher.update(plain), cipher.final()]) };
}
