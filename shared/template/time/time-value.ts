import { STEP_COST, type Budget } from '../budget.ts';
import type { Bytes } from '../bytes.ts';
import { fault } from '../fault.ts';
import { fn, type Functions, type TemplateFunction } from '../signature.ts';
import { int64, integer, is, typeOf, type Struct, type Value } from '../values.ts';
import { clampDuration, durationValue } from './duration.ts';
import { formatTime, MONTHS, WEEKDAYS } from './layout.ts';
import {
  dayOfYear,
  inRange,
  MILLISECOND_NS,
  nanosecondOf,
  SECOND_NS,
  utc,
  wallClock,
  wholeUnits,
  ZERO_MOMENT,
  type Moment,
} from './moment.ts';

const TYPE = 'time.Time';
/** What making or formatting a time counts as. */
export const TIME_COST = 64 * STEP_COST;

interface Time extends Struct {
  moment: Moment;
}

export function timeValue(moment: Moment): Time {
  const text = formatTime(moment, '2006-01-02 15:04:05.999999999 -0700 MST');
  const marshalled = formatTime(moment, '2006-01-02T15:04:05.999999999Z07:00');
  return {
    form: 'struct',
    type: TYPE,
    fields: {},
    text,
    marshalled,
    moment,
    get methods() {
      return methodsOf(moment, text);
    },
  };
}

export function isTime(value: Value): value is Time {
  return is(value, 'struct') && value.type === TYPE;
}

export function momentOf(value: Value): Moment {
  return isTime(value) ? value.moment : fault(`it takes ${TYPE}, not ${typeOf(value)}`);
}

export function formatPaid(moment: Moment, layout: Bytes, budget: Budget): Bytes {
  budget.spend(TIME_COST + layout.length * STEP_COST);
  return formatTime(moment, layout);
}

function methodsOf(moment: Moment, text: Bytes): Functions {
  const { ns } = moment;
  const date = wallClock(moment);
  const constant = (value: Value): TemplateFunction => fn([], () => value);
  const named = (type: string, value: number, name = ''): TemplateFunction =>
    constant({ ...integer('int', BigInt(value)), type, text: name, methods: { String: constant(name) } });
  const at = (other: bigint): Value => timeValue({ ...moment, ns: other });
  const floored = (from: bigint, unit: bigint): Value => at(unit > 0n ? from - ((from - ZERO_MOMENT.ns) % unit) : ns);
  return {
    Format: fn(['string'], (layout, budget) => formatPaid(moment, layout, budget)),
    String: constant(text),
    Unix: constant(int64(wholeUnits(ns, SECOND_NS))),
    UnixMilli: constant(int64(wholeUnits(ns, MILLISECOND_NS))),
    UnixMicro: constant(int64(wholeUnits(ns, 1000n))),
    UnixNano: constant(int64(ns)),
    Year: constant(BigInt(date.getUTCFullYear())),
    Month: named('time.Month', date.getUTCMonth() + 1, MONTHS[date.getUTCMonth()]),
    Day: constant(BigInt(date.getUTCDate())),
    Weekday: named('time.Weekday', date.getUTCDay(), WEEKDAYS[date.getUTCDay()]),
    YearDay: constant(BigInt(dayOfYear(date))),
    Hour: constant(BigInt(date.getUTCHours())),
    Minute: constant(BigInt(date.getUTCMinutes())),
    Second: constant(BigInt(date.getUTCSeconds())),
    Nanosecond: constant(nanosecondOf(moment)),
    IsZero: constant(ns === ZERO_MOMENT.ns),
    UTC: fn([], () => timeValue(utc(ns))),
    Local: fn([], () => timeValue(utc(ns))),
    Add: fn(['duration'], (span) => at(ns + span)),
    Truncate: fn(['duration'], (unit) => floored(ns, unit)),
    Round: fn(['duration'], (unit) => floored(ns + unit / 2n, unit)),
    AddDate: fn(['count', 'count', 'count'], (years, months, days) => {
      const laterMs = new Date(date).setUTCFullYear(
        date.getUTCFullYear() + years,
        date.getUTCMonth() + months,
        date.getUTCDate() + days,
      );
      return at(ns + BigInt(inRange(laterMs) - date.getTime()) * MILLISECOND_NS);
    }),
    Sub: fn(['struct'], (other) => durationValue(clampDuration(ns - momentOf(other).ns))),
    Before: fn(['struct'], (other) => ns < momentOf(other).ns),
    After: fn(['struct'], (other) => ns > momentOf(other).ns),
    Equal: fn(['struct'], (other) => ns === momentOf(other).ns),
  };
}
