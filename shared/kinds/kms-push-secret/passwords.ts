import { DIGITS, LETTERS, randomPicks, shuffled, SMALL_LETTERS } from '../../base/random.ts';

export interface PasswordSpec {
  length?: number;
  digits?: number;
  symbols?: number;
  symbolCharacters?: string;
  noUpper?: boolean;
  allowRepeat?: boolean;
}

/** A spec with its defaults filled in. */
export type PasswordRecipe = Required<PasswordSpec>;

const DEFAULT_LENGTH = 24;
const DEFAULT_SYMBOLS = '~!@#$%^&*()_+`-={}|[]\\:"<>?,./';
const LONGEST = 4096;

export function recipeOf(spec: PasswordSpec): PasswordRecipe {
  const length = spec.length || DEFAULT_LENGTH;
  const quarter = Math.floor(length / 4);
  const { digits = quarter, symbols = quarter, noUpper = false, allowRepeat = false } = spec;
  return { length, digits, symbols, symbolCharacters: spec.symbolCharacters || DEFAULT_SYMBOLS, noUpper, allowRepeat };
}

/** Why no password fits, if none does. */
export function recipeProblem(recipe: PasswordRecipe): string | undefined {
  const { length, digits, symbols, allowRepeat } = recipe;
  if (length < 1 || length > LONGEST) return `its length is not from 1 to ${LONGEST}`;
  if (digits < 0 || symbols < 0 || digits + symbols > length) return 'its digits and symbols do not fit its length';
  const short = classesOf(recipe).find(
    ({ characters, count }) => count > characters.length && (!allowRepeat || characters.length === 0),
  );
  return (
    short &&
    `it asks for ${short.count} different ${short.name} out of ${short.characters.length}; lower that, or set allowRepeat`
  );
}

/** Exactly as many digits and symbols as asked, and letters for the rest. */
export function makePassword(recipe: PasswordRecipe): string {
  const picked = classesOf(recipe).flatMap(({ characters, count }) =>
    recipe.allowRepeat ? randomPicks(characters, count) : shuffled(characters).slice(0, count),
  );
  return shuffled(picked).join('');
}

function classesOf({
  length,
  digits,
  symbols,
  symbolCharacters,
  noUpper,
}: PasswordRecipe): { name: string; characters: string[]; count: number }[] {
  // A letter or digit among the symbols counts as a symbol only, so that it cannot come twice.
  const symbolSet = new Set(symbolCharacters);
  const others = (text: string): string[] => Array.from(text).filter((character) => !symbolSet.has(character));
  return [
    { name: 'symbols', characters: [...symbolSet], count: symbols },
    { name: 'digits', characters: others(DIGITS), count: digits },
    { name: 'letters', characters: others(noUpper ? SMALL_LETTERS : LETTERS), count: length - digits - symbols },
  ];
}
