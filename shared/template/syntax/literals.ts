import { charactersOf, encode, type Bytes } from '../bytes.ts';
import { fault } from '../fault.ts';
import { ESCAPES } from '../format/quoting.ts';
import { fitsInt64 } from '../values.ts';
import { parseInteger, parseReal } from './numerals.ts';
import type { Token } from './scanner.ts';
import type { Constant } from './tree.ts';

const ESCAPE = /\\(?:x([\da-fA-F]{2})|([0-3][0-7]{2})|u([\da-fA-F]{4})|U([\da-fA-F]{8})|([^]))/g;
const UNESCAPED = new Map(Object.entries(ESCAPES).map(([character, letter]) => [letter, character]));

export function quotedConstant({ text, offset }: Token): Constant {
  const mark = text.charAt(0);
  const inner = text.slice(1, -1);
  if (mark === '`') return { type: 'constant', value: inner.replaceAll('\r', '') };
  const value = unescape(inner, mark, offset);
  if (mark === '"') return { type: 'constant', value };
  const [character, ...more] = value.length === 1 ? [value] : charactersOf(value);
  if (character === undefined || more.length > 0)
    fault('single quotes take one character; write text in "..."', offset);
  return integerConstant(BigInt(character.codePointAt(0) ?? 0));
}

export function numberConstant({ text, offset }: Token): Constant {
  const invalid = (): never => fault('this is not a number that fits 64 bits', offset);
  if (text.endsWith('i')) {
    const [, real = '0', imaginary = ''] = /^(?:(.*[^eEpP])(?=[+-]))?(.*)i$/.exec(text) ?? [];
    return {
      type: 'constant',
      value: { form: 'complex', real: parseReal(real) ?? invalid(), imaginary: parseReal(imaginary) ?? invalid() },
    };
  }
  const whole = parseInteger(text);
  if (whole !== undefined) return fitsInt64(whole) ? integerConstant(whole) : invalid();
  const value = (/[.eEpP]/.test(text) ? parseReal(text) : undefined) ?? invalid();
  const asInteger = Number.isInteger(value) && fitsInt64(BigInt(value)) ? BigInt(value) : undefined;
  return { type: 'constant', value, asFloat: value, asInteger };
}

function integerConstant(value: bigint): Constant {
  return { type: 'constant', value, asInteger: value, asFloat: Number(value) };
}

function unescape(text: Bytes, mark: string, offset: number): Bytes {
  return text.replace(ESCAPE, (_, hex?: string, octal?: string, short?: string, long?: string, letter?: string) => {
    if (hex ?? octal) return String.fromCharCode(hex ? parseInt(hex, 16) : parseInt(octal ?? '', 8));
    const code = parseInt(short ?? long ?? '', 16);
    if (code <= 0x10ffff && (code < 0xd800 || code > 0xdfff)) return encode(String.fromCodePoint(code));
    if (letter === mark) return mark;
    return UNESCAPED.get(letter ?? '') ?? fault('the text has an unknown escape; write \\\\ for a backslash', offset);
  });
}
