import { X509Certificate } from 'node:crypto';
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
  if (given.length > LONGEST_CHAIN) throw new PkiFault(`a chain has at most ${LONGEST_CHAIN} certificates`);
  const certificates = [...new Map(given.map((each) => [each.fingerprint256, each])).values()];
  const issuers = new Map(
    certificates.map((each) => [each, certificates.find((other) => other !== each && each.checkIssued(other))]),
  );
  const leaves = certificates.filter((each) => ![...issuers.values()].includes(each));
  const chain = new Set(leaves.slice(0, 1));
  for (const link of chain) chain.add(issuers.get(link) ?? link);
  if (chain.size === 0 || chain.size < certificates.length)
    throw new PkiFault('the certificates do not form one chain');
  return [...chain];
}
