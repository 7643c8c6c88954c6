import { X509Certificate } from 'node:crypto';

export interface Validity {
  fromMs: number;
  untilMs: number;
}

/** That of the first certificate in PEM text; undefined if there is none. */
export function certificateValidity(pem: Buffer): Validity | undefined {
  try {
    const { validFrom, validTo } = new X509Certificate(pem);
    return { fromMs: Date.parse(validFrom), untilMs: Date.parse(validTo) };
  } catch {
    return undefined;
  }
}
