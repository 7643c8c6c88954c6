import { randomBytes, randomUUID } from 'node:crypto';
import { DIGITS, LETTERS, randomPicks, shuffled } from '../../base/random.ts';
import { checkLength, ITEM_COST } from '../budget.ts';
import { charactersOf, encode } from '../bytes.ts';
import { fault } from '../fault.ts';
import { fn, onText, volatile, type Functions, type TemplateFunction } from '../signature.ts';

const PRINTABLE_ASCII = Array.from({ length: 95 }, (_, index) => String.fromCharCode(32 + index));

export const RANDOM: Functions = volatile({
  randAlpha: randomText(LETTERS),
  randAlphaNum: randomText(LETTERS + DIGITS),
  randNumeric: randomText(DIGITS),
  randAscii: randomText(PRINTABLE_ASCII),
  randBytes: fn(['count'], (count) => randomBytes(checked(count)).toString('base64')),
  randInt: fn(['int', 'int'], (least, beyond) => {
    if (beyond <= least) fault('the second number must be the greater');
    // Twice the bits of the range leave no bias to speak of.
    return least + (BigInt(`0x${randomBytes(16).toString('hex')}`) % (beyond - least));
  }),
  uuidv4: fn([], () => randomUUID()),
  shuffle: onText((text, budget) => {
    budget.spend(text.length * ITEM_COST);
    return encode(shuffled(charactersOf(text)).join(''));
  }),
});

function randomText(alphabet: ArrayLike<string>): TemplateFunction {
  return fn(['count'], (count, budget) => {
    budget.spend(checked(count) * ITEM_COST);
    return randomPicks(alphabet, count).join('');
  });
}

function checked(count: number): number {
  checkLength(count);
  return count < 0 ? fault('the count is negative') : count;
}
