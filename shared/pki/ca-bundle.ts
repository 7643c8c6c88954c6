import { X509Certificate } from 'node:crypto';

const BEGIN = '-----BEGIN CERTIFICATE-----';

/** The certificates of a PEM bundle as clean PEM; undefined if it has none, or a damaged one. */
export function cleanCaBundle(text: string): string | undefined {
  const blocks = text.split(BEGIN).slice(1);
  try {
    return blocks.map((block) => new X509Certificate(BEGIN + block).toString()).join('') || undefined;
  } catch {
    return undefined;
  }
}
