/** A certificate, key or archive cannot be used. The message is a clause that quotes nothing of it. */
export class PkiFault extends Error {}

/** OpenSSL's and the parsers' own errors may quote their input. */
export function orPkiFault<T>(message: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw error instanceof PkiFault ? error : new PkiFault(message);
  }
}
