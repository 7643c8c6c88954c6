/** `0.digits` times ten to the power of `point`. Zero has no digits. */
interface Digits {
  digits: string;
  point: number;
}

/** A finite number that is not negative, as `strconv.FormatFloat` has it. With no precision, the fewest digits that identify it. */
export function formatFloat(value: number, verb: string, precision: number | undefined): string {
  const text = lowerCaseForm(value, verb.toLowerCase(), precision);
  return 'EGX'.includes(verb) ? text.toUpperCase() : text;
}

/** Go's default form, for any number. */
export function shortestFloat(value: number): string {
  if (Number.isNaN(value)) return 'NaN';
  const sign = isNegative(value) ? '-' : value === Infinity ? '+' : '';
  return sign + (Number.isFinite(value) ? formatFloat(Math.abs(value), 'g', undefined) : 'Inf');
}

export function isNegative(value: number): boolean {
  return value < 0 || Object.is(value, -0);
}

function lowerCaseForm(value: number, verb: string, precision: number | undefined): string {
  if (verb === 'x') return hexadecimal(value, precision);
  if (verb === 'b') {
    const { mantissa, exponent } = binaryParts(value);
    return `${mantissa}p${signed(exponent, 1)}`;
  }
  const exact = precision === undefined ? shortestDigits(value) : exactDigits(value);
  const places = precision ?? 0;
  if (verb === 'e') return scientific(rounded(exact, places + 1), places);
  if (verb === 'f') return fixed(rounded(exact, exact.point + places), places);
  const kept = precision === undefined ? exact : rounded(exact, Math.max(places, 1));
  const exponent = kept.digits ? kept.point - 1 : 0;
  return exponent < -4 || exponent >= Math.max(precision ?? 6, 1)
    ? scientific(kept, kept.digits.length - 1)
    : fixed(kept, Math.max(0, kept.digits.length - kept.point));
}

function binaryParts(value: number): { mantissa: bigint; exponent: number } {
  const [bits = 0n] = new BigUint64Array(Float64Array.of(value).buffer);
  const biased = Number(bits >> 52n);
  return { mantissa: BigInt.asUintN(52, bits) | (biased ? 1n << 52n : 0n), exponent: Math.max(biased, 1) - 1075 };
}

function shortestDigits(value: number): Digits {
  const [mantissa = '', exponent] = value.toExponential().split('e');
  return normalised(mantissa.replace('.', ''), Number(exponent) + 1);
}

// toFixed rounds a tie up where Go rounds it to even, and gives up at 1e21.
function exactDigits(value: number): Digits {
  const { mantissa, exponent } = binaryParts(value);
  const digits = String(exponent >= 0 ? mantissa << BigInt(exponent) : mantissa * 5n ** BigInt(-exponent));
  return normalised(digits, digits.length + Math.min(exponent, 0));
}

function rounded({ digits, point }: Digits, count: number): Digits {
  if (count >= digits.length) return { digits, point };
  if (count < 0) return normalised('', 0);
  const kept = BigInt(digits.slice(0, count));
  const dropped = digits.slice(count);
  const result = String(kept + BigInt(dropped > '5' || (dropped === '5' && kept % 2n === 1n)));
  return normalised(result, point + result.length - count);
}

function normalised(padded: string, point: number): Digits {
  const digits = padded.replace(/0+$/, '');
  return { digits, point: digits ? point : 0 };
}

function scientific({ digits, point }: Digits, places: number): string {
  const all = digits.padEnd(places + 1, '0');
  return `${all.charAt(0)}${places > 0 ? '.' : ''}${all.slice(1)}e${signed(digits ? point - 1 : 0, 2)}`;
}

function fixed({ digits, point }: Digits, places: number): string {
  const whole = point > 0 ? digits.slice(0, point).padEnd(point, '0') : '0';
  const fraction = '0'.repeat(Math.max(0, -point)) + digits.slice(Math.max(0, point));
  return places > 0 ? `${whole}.${fraction.padEnd(places, '0')}` : whole;
}

function hexadecimal(value: number, precision: number | undefined): string {
  let { mantissa, exponent } = binaryParts(value);
  for (; mantissa > 0n && mantissa < 1n << 52n; exponent--) mantissa <<= 1n;
  if (precision !== undefined && precision < 13) {
    const unit = 1n << BigInt(52 - 4 * precision);
    mantissa = ((mantissa + unit / 2n - 1n + ((mantissa / unit) & 1n)) / unit) * unit;
    if (mantissa >> 53n) [mantissa, exponent] = [mantissa >> 1n, exponent + 1];
  }
  const digits = mantissa.toString(16).padStart(14, '0');
  const fraction = digits
    .slice(1)
    .replace(/0+$/, '')
    .padEnd(precision ?? 0, '0');
  return `0x${digits.charAt(0)}${fraction && `.${fraction}`}p${signed(mantissa ? exponent + 52 : 0, 2)}`;
}

function signed(exponent: number, width: number): string {
  return (exponent < 0 ? '-' : '+') + String(Math.abs(exponent)).padStart(width, '0');
}
