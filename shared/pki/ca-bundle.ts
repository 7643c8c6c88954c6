import { certificatesIn } from './chain.ts';

/** The certificates of a PEM bundle as clean PEM; undefined if it has none, or a damaged one. */
export function cleanCaBundle(text: string): string | undefined {
  try {
    return certificatesIn(text).join('');
  } catch {
    return undefined;
  }
}
