import { STEP_COST, type Budget } from '../budget.ts';
import type { Bytes } from '../bytes.ts';
import { fault } from '../fault.ts';
import { fn, volatile, type Functions, type TemplateFunction } from '../signature.ts';
import { clampDuration, formatDuration, HOUR_NS, MINUTE_NS, parseDuration } from '../time/duration.ts';
import { atMs, inZone, SECOND_NS, wholeUnits, ZERO_MOMENT, type Moment } from '../time/moment.ts';
import { parseTime } from '../time/parsing.ts';
import { formatPaid, isTime, momentOf, TIME_COST, timeValue } from '../time/time-value.ts';
import { integerIn, typeOf, type Value } from '../values.ts';

const DAY_NS = 24n * HOUR_NS;
const ROUGH_UNITS = Object.entries({
  y: 365n * DAY_NS,
  mo: 30n * DAY_NS,
  d: DAY_NS,
  h: HOUR_NS,
  m: MINUTE_NS,
  s: SECOND_NS,
});
const ZONE_COST = 16 * TIME_COST;
const HTML_DATE = '2006-01-02';

const dateInZone = fn(['string', 'data', 'string'], formatIn);
const dateModify = shifting(() => 0n);
const mustDateModify = shifting(() => fault('the text is not a duration such as "-1.5h"'));

export const DATES: Functions = {
  // Each of these reads the clock if its argument is not a time.
  ...volatile({
    now: fn([], (budget) => timeValue(atMs(budget.nowMs))),
    date: fn(['string', 'data'], (layout, time, budget) => formatIn(layout, time, 'Local', budget)),
    dateInZone,
    date_in_zone: dateInZone,
    htmlDate: fn(['data'], (time, budget) => formatIn(HTML_DATE, time, 'Local', budget)),
    htmlDateInZone: fn(['data', 'string'], (time, zone, budget) => formatIn(HTML_DATE, time, zone, budget)),
    ago: fn(['data'], (time, budget) => {
      const ns = since(time, budget);
      return formatDuration(clampDuration(((ns + (ns < 0n ? -SECOND_NS : SECOND_NS) / 2n) / SECOND_NS) * SECOND_NS));
    }),
    durationRound: fn(['data'], (span, budget) => {
      const ns = isTime(span)
        ? since(span, budget)
        : typeof span === 'string'
          ? (parseDuration(span) ?? 0n)
          : int64In(span);
      const length = ns < 0n ? -ns : ns;
      const [name, unit] = ROUGH_UNITS.find(([, size]) => length > size) ?? [];
      return unit ? `${length / unit}${name}` : '0s';
    }),
  }),
  duration: fn(['data'], (seconds) => {
    const count =
      typeof seconds === 'string' && /^[+-]?\d{1,30}$/.test(seconds)
        ? clampDuration(BigInt(seconds))
        : int64In(seconds);
    return formatDuration(BigInt.asIntN(64, count * SECOND_NS));
  }),
  unixEpoch: fn(['struct'], (time) => String(wholeUnits(momentOf(time).ns, SECOND_NS))),
  dateModify,
  date_modify: dateModify,
  mustDateModify,
  must_date_modify: mustDateModify,
  toDate: parsing(() => ZERO_MOMENT),
  mustToDate: parsing(() => fault('the text does not fit the layout')),
};

function int64In(value: Value): bigint {
  return typeOf(value) === 'int64' ? (integerIn(value) ?? 0n) : 0n;
}

function instantOf(time: Value, budget: Budget): bigint {
  if (isTime(time)) return time.moment.ns;
  return ['int', 'int64'].includes(typeOf(time)) ? (integerIn(time) ?? 0n) * SECOND_NS : atMs(budget.nowMs).ns;
}

function since(time: Value, budget: Budget): bigint {
  return clampDuration(atMs(budget.nowMs).ns - instantOf(time, budget));
}

async function formatIn(layout: Bytes, time: Value, zone: Bytes, budget: Budget): Promise<Bytes> {
  if (!['UTC', 'Local'].includes(zone)) await budget.afford(ZONE_COST);
  return formatPaid(inZone(instantOf(time, budget), zone), layout, budget);
}

function shifting(otherwise: () => bigint): TemplateFunction {
  return fn(['string', 'struct'], (span, time) => {
    const moment = momentOf(time);
    return timeValue({ ...moment, ns: moment.ns + (parseDuration(span) ?? otherwise()) });
  });
}

function parsing(otherwise: () => Moment): TemplateFunction {
  return fn(['string', 'string'], (layout, text, budget) => {
    budget.spend(layout.length * STEP_COST);
    return timeValue(parseTime(layout, text) ?? otherwise());
  });
}
