import { fault } from '../fault.ts';

export const SECOND_NS = 1_000_000_000n;
export const MILLISECOND_NS = 1_000_000n;

/** An instant, in nanoseconds since 1970, and the zone that it is shown in. */
export interface Moment {
  ns: bigint;
  offsetSeconds: number;
  /** Empty if only the offset is known. */
  zone: string;
}

/** Go's zero time: the start of the year 1. */
export const ZERO_MOMENT = utc(-62_135_596_800n * SECOND_NS);

// Intl knows a zone's abbreviation only in the locales that use it.
const LOCALES = ['en-US', 'en-GB', 'en-CA', 'en-AU', 'en-IN', 'en-ZA', 'en-HK', 'en-ID', 'ja-JP'];

/** The local zone is always UTC. */
export function utc(ns: bigint): Moment {
  return { ns, offsetSeconds: 0, zone: 'UTC' };
}

export function atMs(epochMs: number): Moment {
  return utc(BigInt(epochMs) * MILLISECOND_NS);
}

/** Rounds down, where `/` rounds towards zero. */
export function wholeUnits(ns: bigint, unit: bigint): bigint {
  return ns / unit - BigInt(ns % unit < 0n);
}

export function nanosecondOf({ ns }: Moment): bigint {
  return ns - wholeUnits(ns, SECOND_NS) * SECOND_NS;
}

/** A date whose UTC fields are what a clock in the moment's zone shows. */
export function wallClock({ ns, offsetSeconds }: Moment): Date {
  return new Date(inRange((Number(wholeUnits(ns, SECOND_NS)) + offsetSeconds) * 1000));
}

export function inRange(epochMs: number): number {
  return Math.abs(epochMs) < 8e15 ? epochMs : fault('the time is over 250,000 years away');
}

export function dayOfYear(date: Date): number {
  return (date.getTime() - new Date(date).setUTCMonth(0, 0)) / 86_400_000;
}

/** An unknown zone means UTC, as in Sprig. */
export function inZone(ns: bigint, timeZone: string): Moment {
  const date = wallClock(utc(ns));
  const name = (locale: string, timeZoneName: 'short' | 'longOffset'): string =>
    new Intl.DateTimeFormat(locale, { timeZone, timeZoneName })
      .formatToParts(date)
      .find(({ type }) => type === 'timeZoneName')?.value ?? '';
  if (!/^[A-Z]/.test(timeZone) || ['UTC', 'Local'].includes(timeZone)) return utc(ns);
  try {
    const [, sign = '+', hours = '00', minutes = '00', seconds = '00'] =
      /([+-])(\d\d):(\d\d)(?::(\d\d))?/.exec(name('en-US', 'longOffset')) ?? [];
    const offsetSeconds = Number(`${sign}1`) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
    const locale = LOCALES.find((candidate) => /^[A-Z]+$/.test(name(candidate, 'short')));
    return { ns, offsetSeconds, zone: locale ? name(locale, 'short') : sign + hours + minutes.replace('00', '') };
  } catch {
    return utc(ns);
  }
}
