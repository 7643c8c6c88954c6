const INTEGER = /^([+-]?)(0[xX](?:_?[\da-fA-F])+|0[oO]?(?:_?[0-7])+|0[bB](?:_?[01])+|0|[1-9](?:_?\d)*)$/;
const DECIMAL = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?$/;
const HEXADECIMAL = /^([+-]?)0x(?=\.?[\da-f])([\da-f]*)(?:\.([\da-f]*))?p([+-]?\d+)$/i;
// No number that Go takes needs more, and BigInt is slow on long texts.
const LONGEST = 1100;

/** An integer as Go source spells it: in any base, with 010 for 8. */
export function parseInteger(text: string): bigint | undefined {
  const [, sign, digits] = (text.length <= LONGEST && INTEGER.exec(text)) || [];
  if (digits === undefined) return undefined;
  const value = BigInt(digits.replaceAll('_', '').replace(/^0(?=\d)/, '0o'));
  return sign === '-' ? -value : value;
}

/** As `strconv.ParseFloat`. */
export function parseReal(spelled: string): number | undefined {
  if (spelled.length > LONGEST) return undefined;
  if (/^[+-]?inf(inity)?$/i.test(spelled)) return spelled.startsWith('-') ? -Infinity : Infinity;
  if (/^nan$/i.test(spelled)) return NaN;
  const text = spelled.replace(/^[+-]?0x/i.test(spelled) ? /(?<=[\da-fx])_(?=[\da-f])/gi : /(?<=\d)_(?=\d)/g, '');
  const [, sign, whole, fraction = '', exponent] = HEXADECIMAL.exec(text) ?? [];
  const value =
    whole === undefined
      ? Number(DECIMAL.test(text) ? text : NaN)
      : Number(`${sign}1`) * Number(BigInt(`0x${whole}${fraction}`)) * 2 ** (Number(exponent) - 4 * fraction.length);
  return Number.isFinite(value) ? value : undefined;
}
