import { MONTHS, splitLayout, WEEKDAYS } from './layout.ts';
import { dayOfYear, MILLISECOND_NS, SECOND_NS, type Moment } from './moment.ts';

type Field = 'year' | 'month' | 'day' | 'yearDay' | 'hour' | 'minute' | 'second';

const [ONE_OR_TWO, TWO] = [/^\d\d?/, /^\d\d/];
const NUMBERS: Record<string, [field: Field, pattern: RegExp, least: number, most: number]> = {
  '2006': ['year', /^\d{4}/, 0, 9999],
  '06': ['year', TWO, 0, 99],
  '1': ['month', ONE_OR_TWO, 1, 12],
  '01': ['month', TWO, 1, 12],
  '2': ['day', ONE_OR_TWO, 1, 31],
  _2: ['day', /^ ?\d\d?/, 1, 31],
  '02': ['day', TWO, 1, 31],
  __2: ['yearDay', /^ {0,2}\d{1,3}/, 1, 366],
  '002': ['yearDay', /^\d{3}/, 1, 366],
  '15': ['hour', ONE_OR_TWO, 0, 23],
  '3': ['hour', ONE_OR_TWO, 0, 12],
  '03': ['hour', TWO, 0, 12],
  '4': ['minute', ONE_OR_TWO, 0, 59],
  '04': ['minute', TWO, 0, 59],
  '5': ['second', ONE_OR_TWO, 0, 59],
  '05': ['second', TWO, 0, 59],
};
const FRACTION = /^(?:[.,]\d+)?/;
const ZONE_NAME = /^(?:UTC|GMT(?:[+-]\d+)?|[+-]\d+|ChST|MeST|WITA|[A-Z]{3,4}T|[A-Z]{3})(?![A-Z])/;

/** As `time.Parse`; undefined if the text does not fit the layout. */
export function parseTime(layout: string, text: string): Moment | undefined {
  const fields: Partial<Record<Field, number>> = {};
  const found = { fraction: '', half: '', zone: '', offsetSeconds: undefined as number | undefined };
  let rest = text;
  const take = (pattern: RegExp): string | undefined => {
    const taken = pattern.exec(rest)?.[0];
    rest = rest.slice(taken?.length ?? 0);
    return taken;
  };

  const literal = (expected: string): boolean =>
    expected.split(/( +)/).every((part) => {
      if (part.startsWith(' ')) return take(/^ +|^$/) !== undefined;
      const isThere = rest.startsWith(part);
      rest = rest.slice(part.length);
      return isThere;
    });

  const element = (name: string, next = ''): boolean => {
    const number = NUMBERS[name];
    if (number) {
      const [field, pattern, least, most] = number;
      const value = Number(take(pattern));
      fields[field] = name === '06' ? value + (value >= 69 ? 1900 : 2000) : value;
      if (field === 'second' && !/^[.,]/.test(next)) found.fraction = take(FRACTION) ?? '';
      return value >= least && value <= most;
    }
    if (/^(Jan|Mon)/.test(name)) {
      const names = (name.startsWith('J') ? MONTHS : WEEKDAYS).map((full) =>
        name.length === 3 ? full.slice(0, 3) : full,
      );
      const index = names.findIndex((candidate) => take(new RegExp(`^${candidate}`, 'i')));
      if (name.startsWith('J')) fields.month = index + 1;
      return index >= 0;
    }
    if (/^[.,]/.test(name)) {
      found.fraction = take(name.endsWith('9') ? FRACTION : new RegExp(`^[.,]\\d{${name.length - 1}}`)) ?? '';
      return name.endsWith('9') || found.fraction !== '';
    }
    if (/^pm$/i.test(name)) return Boolean((found.half = take(name === 'PM' ? /^[AP]M/ : /^[ap]m/) ?? ''));
    if (name === 'MST') return Boolean((found.zone = take(ZONE_NAME) ?? ''));
    if (name.startsWith('Z') && take(/^Z/)) return Boolean((found.zone = 'UTC'));
    const offset = take(new RegExp(`^[+-]${name.slice(1).replace(/\d/g, '\\d')}`)) ?? '';
    const [hours = NaN, minutes = 0, seconds = 0] = offset.match(/\d\d/g)?.map(Number) ?? [];
    found.offsetSeconds = (offset.startsWith('-') ? -1 : 1) * (hours * 3600 + minutes * 60 + seconds);
    return hours <= 24 && minutes <= 60 && seconds <= 60;
  };

  const parts = splitLayout(layout);
  const fits = parts.every((part, index) => (index % 2 ? element(part, parts[index + 2]) : literal(part)));
  const date = fits && rest === '' ? dateOf(fields, found.half) : undefined;
  if (!date) return undefined;
  const offsetSeconds = found.zone === 'UTC' ? 0 : (found.offsetSeconds ?? 0);
  const fractionNs = BigInt(found.fraction.slice(1, 10).padEnd(9, '0'));
  return {
    ns: BigInt(date.getTime()) * MILLISECOND_NS - BigInt(offsetSeconds) * SECOND_NS + fractionNs,
    offsetSeconds,
    zone: found.zone || (offsetSeconds === 0 ? 'UTC' : ''),
  };
}

function dateOf(fields: Partial<Record<Field, number>>, half: string): Date | undefined {
  const { year = 0, month, day, yearDay, hour = 0, minute = 0, second = 0 } = fields;
  const date = new Date(0);
  date.setUTCFullYear(year, yearDay ? 0 : (month ?? 1) - 1, yearDay ?? day ?? 1);
  date.setUTCHours(
    /^p/i.test(half) && hour < 12 ? hour + 12 : /^a/i.test(half) && hour === 12 ? 0 : hour,
    minute,
    second,
  );
  // Date takes 30 February for a day in March.
  const isReal = [
    [month, date.getUTCMonth() + 1],
    [day, date.getUTCDate()],
    [yearDay, dayOfYear(date)],
  ].every(([given, actual]) => given === undefined || given === actual);
  return isReal ? date : undefined;
}
