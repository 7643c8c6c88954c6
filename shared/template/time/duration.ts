import { encode, type Bytes } from '../bytes.ts';
import { fn } from '../signature.ts';
import { fitsInt64, int64, type Integer } from '../values.ts';
import { MILLISECOND_NS, SECOND_NS } from './moment.ts';

export const MINUTE_NS = 60n * SECOND_NS;
export const HOUR_NS = 60n * MINUTE_NS;
const MICROSECONDS = encode('µs');
const UNITS = new Map([
  ['ns', 1n],
  ['us', 1000n],
  [MICROSECONDS, 1000n],
  [encode('μs'), 1000n],
  ['ms', MILLISECOND_NS],
  ['s', SECOND_NS],
  ['m', MINUTE_NS],
  ['h', HOUR_NS],
]);
const LONGEST_TEXT = 200;

/** As `time.ParseDuration`, in nanoseconds. */
export function parseDuration(text: Bytes): bigint | undefined {
  const unsigned = text.replace(/^[+-]/, '');
  if (unsigned === '0') return 0n;
  if (unsigned === '' || text.length > LONGEST_TEXT) return undefined;
  let total = 0n;
  for (const part of unsigned.split(/(?<=[^\d.])(?=[\d.])/)) {
    const [, whole = '', fraction = '', name = ''] = /^(?=\.?\d)(\d*)(?:\.(\d*))?([^\d.]+)$/.exec(part) ?? [];
    const unit = UNITS.get(name);
    if (!unit) return undefined;
    total += (BigInt(whole + fraction) * unit) / 10n ** BigInt(fraction.length);
  }
  if (text.startsWith('-')) total = -total;
  return fitsInt64(total) ? total : undefined;
}

export function formatDuration(ns: bigint): Bytes {
  if (ns < 0n) return `-${formatDuration(-ns)}`;
  const decimal = (value: bigint, unit: bigint): string =>
    `${value / unit}.${String(unit + (value % unit)).slice(1)}`.replace(/\.?0*$/, '');
  if (ns < 1000n) return ns === 0n ? '0s' : `${ns}ns`;
  if (ns < MILLISECOND_NS) return decimal(ns, 1000n) + MICROSECONDS;
  if (ns < SECOND_NS) return `${decimal(ns, MILLISECOND_NS)}ms`;
  const hours = ns >= HOUR_NS ? `${ns / HOUR_NS}h` : '';
  const minutes = ns >= MINUTE_NS ? `${(ns % HOUR_NS) / MINUTE_NS}m` : '';
  return `${hours}${minutes}${decimal(ns % MINUTE_NS, SECOND_NS)}s`;
}

/** A span longer than 292 years is cut to that, as in Go. */
export function clampDuration(ns: bigint): bigint {
  return fitsInt64(ns) ? ns : ns < 0n ? -(2n ** 63n) : 2n ** 63n - 1n;
}

export function durationValue(ns: bigint): Integer {
  const text = formatDuration(ns);
  const inUnits = (unit: bigint): number => Number(ns / unit) + Number(ns % unit) / Number(unit);
  return {
    ...int64(ns),
    type: 'time.Duration',
    text,
    methods: {
      String: fn([], () => text),
      Hours: fn([], () => inUnits(HOUR_NS)),
      Minutes: fn([], () => inUnits(MINUTE_NS)),
      Seconds: fn([], () => inUnits(SECOND_NS)),
      Milliseconds: fn([], () => int64(ns / MILLISECOND_NS)),
      Nanoseconds: fn([], () => int64(ns)),
    },
  };
}
