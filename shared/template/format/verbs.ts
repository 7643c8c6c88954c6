import { bufferOf, characterAt, charactersOf, decode, encode, isPrintable, type Bytes } from '../bytes.ts';
import { formatFloat, isNegative } from './floats.ts';
import { goQuote } from './quoting.ts';

/** One `%` directive. Each function here gives undefined for a verb that its type does not have. */
export interface Directive {
  verb: string;
  flags: string;
  width?: number;
  precision?: number;
  /** `%#v` and `%+v`, whose flags then mean nothing else. */
  style?: 'source' | 'labelled';
}

const BASES: Record<string, [base: number, prefix: string]> = {
  d: [10, ''],
  v: [10, ''],
  b: [2, '0b'],
  o: [8, '0'],
  O: [8, '0'],
  x: [16, '0x'],
  X: [16, '0X'],
};

export function pad(text: Bytes, { flags, width }: Directive, zero = '0'): Bytes {
  if (!width) return text;
  const missing = Math.max(0, width - charactersOf(text).length);
  return flags.includes('-') ? text + ' '.repeat(missing) : (flags.includes('0') ? zero : ' ').repeat(missing) + text;
}

export function formatText(text: Bytes, directive: Directive): Bytes | undefined {
  const { verb, flags, precision, style } = directive;
  if (verb === 'x' || verb === 'X') {
    const prefix = flags.includes('#') && text && precision !== 0 ? '0x' : '';
    const digits = bufferOf(text.slice(0, precision)).toString('hex');
    const hex = prefix + (flags.includes(' ') ? digits.replace(/..(?!$)/g, `$& ${prefix}`) : digits);
    return pad(verb === 'X' ? hex.toUpperCase() : hex, directive);
  }
  if (!'vsq'.includes(verb)) return undefined;
  const kept = precision === undefined ? text : encode(charactersOf(text).slice(0, precision).join(''));
  if (verb !== 'q' && style !== 'source') return pad(kept, directive);
  const fitsBackticks = flags.includes('#') && !/[^\t -~\x80-\u{10ffff}]|[`\ufeff\p{Cs}]/u.test(decode(kept));
  return pad(fitsBackticks ? `\`${kept}\`` : goQuote(kept, { asciiOnly: flags.includes('+') }), directive);
}

export function formatInteger(value: bigint, directive: Directive): Bytes | undefined {
  const { verb, flags, width = 0, precision } = directive;
  if (verb === 'c') return pad(encode(characterAt(value)), directive);
  if (verb === 'q') {
    return pad(goQuote(encode(characterAt(value)), { mark: "'", asciiOnly: flags.includes('+') }), directive);
  }
  if (verb === 'U') {
    const code = BigInt.asUintN(64, value).toString(16).toUpperCase();
    const character = characterAt(value);
    const isShown = flags.includes('#') && isPrintable(character) && character.codePointAt(0) === Number(value);
    const shown = isShown ? ` '${encode(character)}'` : '';
    return pad(`U+${code.padStart(Math.max(4, precision ?? 0), '0')}${shown}`, directive, ' ');
  }
  const [base, marker] = BASES[verb] ?? [];
  if (!base) return undefined;
  if (precision === 0 && value === 0n) return pad('', directive, ' ');
  const sign = signOf(value < 0n, flags);
  const magnitude = (value < 0n ? -value : value).toString(base);
  const digits = magnitude.padStart(precision ?? (padsWithZeros(flags) ? width - sign.length : 0), '0');
  const prefix = flags.includes('#') && !(base === 8 && digits.startsWith('0')) ? marker : '';
  return pad(
    `${sign}${verb === 'O' ? '0o' : ''}${prefix}${verb === 'X' ? digits.toUpperCase() : digits}`,
    directive,
    ' ',
  );
}

export function formatReal(value: number, directive: Directive): Bytes | undefined {
  const { flags, width = 0 } = directive;
  const verb = directive.verb === 'v' ? 'g' : directive.verb;
  if (!'bgGxXeEfF'.includes(verb)) return undefined;
  const sign = signOf(isNegative(value), flags);
  if (!Number.isFinite(value)) return pad(Number.isNaN(value) ? `${sign}NaN` : `${sign || '+'}Inf`, directive, ' ');
  const precision = directive.precision ?? ('eEfF'.includes(verb) ? 6 : undefined);
  const plain = formatFloat(Math.abs(value), verb, precision);
  const digits = flags.includes('#') && verb !== 'b' ? withPoint(plain, verb, precision) : plain;
  return pad(sign + digits.padStart(padsWithZeros(flags) ? width - sign.length : 0, '0'), directive);
}

/** The `#` flag keeps the decimal point, and for some verbs the zeros after it. */
function withPoint(text: string, verb: string, precision = 6): string {
  const tailAt = text.search('xX'.includes(verb) ? /p/i : /e|$/i);
  const head = text.slice(0, tailAt);
  const significant = head === '0' ? 1 : head.replace('.', '').replace(/^0+/, '').length;
  const zeros = 'gGx'.includes(verb) ? Math.max(0, precision - significant) : 0;
  return head + (head.includes('.') ? '' : '.') + '0'.repeat(zeros) + text.slice(tailAt);
}

function signOf(isBelowZero: boolean, flags: string): string {
  return isBelowZero ? '-' : flags.includes('+') ? '+' : flags.includes(' ') ? ' ' : '';
}

function padsWithZeros(flags: string): boolean {
  return flags.includes('0') && !flags.includes('-');
}
