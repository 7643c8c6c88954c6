import { generateMnemonic, validateMnemonic } from '@scure/bip39';
import { wordlist } from '@scure/bip39/wordlists/english.js';

const ENTROPY_BITS = 256;

export function newPhrase(): string {
  return generateMnemonic(wordlist, ENTROPY_BITS);
}

export function isPhrase(text: string): boolean {
  return validateMnemonic(text, wordlist);
}
