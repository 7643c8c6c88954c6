import { randomInt } from 'node:crypto';

export const DIGITS = '0123456789';
export const SMALL_LETTERS = 'abcdefghijklmnopqrstuvwxyz';
export const LETTERS = SMALL_LETTERS + SMALL_LETTERS.toUpperCase();

/** Each is chosen afresh, so they may repeat. */
export function randomPicks(from: ArrayLike<string>, count: number): string[] {
  return Array.from({ length: count }, () => from[randomInt(from.length)] ?? '');
}

export function shuffled<T>(items: readonly T[]): T[] {
  const result: T[] = [];
  for (const item of items) {
    const place = randomInt(result.length + 1);
    result.push(result[place] ?? item);
    result[place] = item;
  }
  return result;
}
