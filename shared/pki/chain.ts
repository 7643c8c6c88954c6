import { X509Certificate, type KeyObject } from 'node:crypto';
import { orPkiFault, PkiFault } from './fault.ts';

const BEGIN = '-----BEGIN CERTIFICATE-----';
const LONGEST_CHAIN = 100;

export type Certificates = [X509Certificate, ...X509Certificate[]];

/** Every certificate of a PEM text, in its order. There must be one, and none may be damaged. */
export function certificatesIn(text: string): Certificates {
  const [first, ...more] = text
    .split(BEGIN)
    .slice(1)
    .map((block) => orPkiFault('a certificate is damaged', () => new X509Certificate(BEGIN + block)));
  if (!first) throw new PkiFault('the text has no PEM certificate');
  return [first, ...more];
}

export function isSelfIssued({ subject, issuer }: X509Certificate): boolean {
  return subject === issuer;
}

/** Leaf first. The certificates must form exactly one chain. */
export function orderChain(given: X509Certificate[]): X509Certificate[] {
  const issuers = issuersOf(given);
  const chain = upFrom(
    [...issuers.keys()].find((each) => ![...issuers.values()].includes(each)),
    issuers,
  );
  if (chain.size === 0 || chain.size < issuers.size) throw new PkiFault('the certificates do not form one chain');
  return [...chain];
}

/** The certificate of this key, then its issuers, and then any others, such as a cross-signed root. */
export function chainFor(key: KeyObject, given: X509Certificate[]): X509Certificate[] {
  const issuers = issuersOf(given);
  const leaf = [...issuers.keys()].find((each) => each.checkPrivateKey(key));
  if (!leaf) throw new PkiFault('the private key is not that of any of the certificates');
  return [...new Set([...upFrom(leaf, issuers), ...issuers.keys()])];
}

type Issuers = Map<X509Certificate, X509Certificate | undefined>;

function issuersOf(given: X509Certificate[]): Issuers {
  if (given.length > LONGEST_CHAIN) throw new PkiFault(`a chain has at most ${LONGEST_CHAIN} certificates`);
  const certificates = [...new Map(given.map((each) => [each.fingerprint256, each])).values()];
  return new Map(
    certificates.map((each) => [each, certificates.find((other) => other !== each && each.checkIssued(other))]),
  );
}

function upFrom(leaf: X509Certificate | undefined, issuers: Issuers): Set<X509Certificate> {
  const chain = new Set(leaf && [leaf]);
  for (const link of chain) chain.add(issuers.get(link) ?? link);
  return chain;
}
