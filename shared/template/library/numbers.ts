import type { Decimal } from 'decimal.js';
import { checkCount, STEP_COST, type Budget } from '../budget.ts';
import { fault } from '../fault.ts';
import { show } from '../format/printing.ts';
import { fn, onText, type Functions, type TemplateFunction } from '../signature.ts';
import { parseInteger, parseReal } from '../syntax/numerals.ts';
import { fitsInt64, floatIn, int64, integerIn, is, list, type Value } from '../values.ts';

const DIVISION_PLACES = 16;
const DECIMAL_STEP_COST = 64 * STEP_COST;

const max = fold((a, b) => (b > a ? b : a));
const divisor = (value: Value): bigint => toInteger(value) || fault('it divides by zero');

export const NUMBERS: Functions = {
  atoi: onText((text) => {
    const value = /^[+-]?\d+$/.test(text) ? BigInt(text.replace(/^([+-]?)0*(\d{1,20}).*/, '$1$2')) : 0n;
    return fitsInt64(value) ? value : value < 0n ? -(2n ** 63n) : 2n ** 63n - 1n;
  }),
  int: fn(['data'], (value) => toInteger(value)),
  int64: fn(['data'], (value) => int64(toInteger(value))),
  float64: fn(['data'], (value) => (is(value, 'numeral') ? value : toReal(value))),
  toDecimal: fn(['data'], (value) =>
    int64(/^[+-]?[0-7]+$/.test(show(value)) ? toInteger(show(value).replace(/\d/, '0o$&')) : 0n),
  ),

  add1: fn(['data'], (value) => int64(toInteger(value) + 1n)),
  add: fn(['...data'], (values) => int64(values.reduce<bigint>((sum, value) => sum + toInteger(value), 0n))),
  sub: fn(['data', 'data'], (a, b) => int64(toInteger(a) - toInteger(b))),
  mul: fold((a, b) => BigInt.asIntN(64, a * b)),
  div: fn(['data', 'data'], (a, b) => int64(toInteger(a) / divisor(b))),
  mod: fn(['data', 'data'], (a, b) => int64(toInteger(a) % divisor(b))),
  max,
  biggest: max,
  min: fold((a, b) => (b < a ? b : a)),

  add1f: fn(['data'], (value, budget) => decimalFold([value, 1n], (a, b) => a.plus(b), budget)),
  addf: fn(['...data'], (values, budget) => decimalFold([0n, ...values], (a, b) => a.plus(b), budget)),
  subf: foldDecimals((a, b) => a.minus(b)),
  mulf: foldDecimals((a, b) => a.times(b)),
  divf: foldDecimals((a, b) =>
    b.isZero() ? fault('it divides by zero') : a.dividedBy(b).toDecimalPlaces(DIVISION_PLACES),
  ),
  maxf: fn(['data', '...data'], (first, more) => more.map(toReal).reduce((a, b) => Math.max(a, b), toReal(first))),
  minf: fn(['data', '...data'], (first, more) => more.map(toReal).reduce((a, b) => Math.min(a, b), toReal(first))),
  ceil: fn(['data'], (value) => Math.ceil(toReal(value))),
  floor: fn(['data'], (value) => Math.floor(toReal(value))),
  round: fn(['data', 'count', '...float64'], (value, places, [threshold = 0.5]) => {
    const scale = Number(`1e${places}`);
    const scaled = toReal(value) * scale;
    return (scaled % 1 >= threshold ? Math.ceil(scaled) : Math.floor(scaled)) / scale;
  }),

  until: fn(['int'], (stop, budget) => list(steps(0n, stop, stop < 0n ? -1n : 1n, budget), '[]int')),
  untilStep: fn(['int', 'int', 'int'], (start, stop, step, budget) => list(steps(start, stop, step, budget), '[]int')),
  seq: fn(['...int'], (bounds, budget) => {
    const [first = 1n, step] = bounds.slice(0, -1);
    const last = bounds.at(-1);
    if (last === undefined || bounds.length > 3) return '';
    const direction = last < first ? -1n : 1n;
    return steps(first, last + direction, step ?? direction, budget).join(' ');
  }),
};

/** Sprig's lenient conversion: whatever is not a number counts as 0. */
export function toInteger(value: Value): bigint {
  if (typeof value === 'string') {
    const parsed = parseInteger(value.length < 100 ? value.replace(/\.0+$/, '') : '') ?? 0n;
    return fitsInt64(parsed) ? parsed : 0n;
  }
  const exact = is(value, 'numeral') ? parseInteger(value.digits) : undefined;
  if (exact !== undefined && fitsInt64(exact)) return exact;
  const real = floatIn(value);
  if (real !== undefined)
    return Math.abs(real) < 2 ** 63 ? BigInt(Math.trunc(real)) : fault('the number does not fit 64 bits');
  // A duration is not among the types that Sprig converts.
  if (is(value, 'integer') && value.type === 'time.Duration') return 0n;
  return BigInt.asIntN(64, integerIn(value) ?? BigInt(value === true));
}

function toReal(value: Value): number {
  return typeof value === 'string' ? (parseReal(value) ?? 0) : (floatIn(value) ?? Number(toInteger(value)));
}

function fold(combine: (a: bigint, b: bigint) => bigint): TemplateFunction {
  return fn(['data', '...data'], (first, more) => int64(more.map(toInteger).reduce(combine, toInteger(first))));
}

function foldDecimals(combine: (a: Decimal, b: Decimal) => Decimal): TemplateFunction {
  return fn(['data', '...data'], (first, more, budget) => decimalFold([first, ...more], combine, budget));
}

/** Sprig reckons in decimal, so that 0.1 and 0.2 make 0.3. */
async function decimalFold(
  values: Value[],
  combine: (a: Decimal, b: Decimal) => Decimal,
  budget: Budget,
): Promise<number> {
  await budget.afford(values.length * DECIMAL_STEP_COST);
  const Exact = (await import('decimal.js')).Decimal.clone({ precision: 700 });
  const decimals = values
    .map(toReal)
    .map((real) => new Exact(Number.isFinite(real) ? real : fault('a number is not finite')));
  // Adding zero turns -0, which decimals do not have, into 0.
  return decimals.reduce(combine).toNumber() + 0;
}

function steps(start: bigint, stop: bigint, step: bigint, budget: Budget): bigint[] {
  const count = (stop - start) * step > 0n ? Number((stop - start - (step > 0n ? 1n : -1n)) / step + 1n) : 0;
  checkCount(count);
  budget.spend(count * STEP_COST);
  return Array.from({ length: count }, (_, index) => start + BigInt(index) * step);
}
