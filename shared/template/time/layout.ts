import { dayOfYear, nanosecondOf, wallClock, type Moment } from './moment.ts';

export const MONTHS = 'January February March April May June July August September October November December'.split(
  ' ',
);
export const WEEKDAYS = 'Sunday Monday Tuesday Wednesday Thursday Friday Saturday'.split(' ');

const ELEMENT =
  /(January|Jan(?![a-z])|Monday|Mon(?![a-z])|MST|002|0[1-6]|15|2006|__2|_2(?!006)|[1-5]|PM|pm|[-Z]07(?::00:00|0000|:00|00)?|[.,](?:0+|9+)(?!\d))/;

/** Literal text at the even places, and at the odd ones the parts of Go's reference time. */
export function splitLayout(layout: string): string[] {
  return layout.split(ELEMENT);
}

export function formatTime(moment: Moment, layout: string): string {
  const date = wallClock(moment);
  const padded = (value: number, width = 2, fill = '0'): string =>
    (value < 0 ? '-' : '') + String(Math.abs(value)).padStart(width, fill);
  const [month = '', weekday = ''] = [MONTHS[date.getUTCMonth()], WEEKDAYS[date.getUTCDay()]];
  const hour = date.getUTCHours();
  const simple = [
    date.getUTCMonth() + 1,
    date.getUTCDate(),
    hour % 12 || 12,
    date.getUTCMinutes(),
    date.getUTCSeconds(),
  ];
  const texts: Record<string, string> = {
    ...Object.fromEntries(
      simple.flatMap(
        (value, index) =>
          [
            [`${index + 1}`, `${value}`],
            [`0${index + 1}`, padded(value)],
          ] as const,
      ),
    ),
    January: month,
    Jan: month.slice(0, 3),
    Monday: weekday,
    Mon: weekday.slice(0, 3),
    MST: moment.zone || formatOffset(moment.offsetSeconds, '-0700'),
    '2006': padded(date.getUTCFullYear(), 4),
    '06': padded(Math.max(0, date.getUTCFullYear()) % 100),
    '002': padded(dayOfYear(date), 3),
    __2: padded(dayOfYear(date), 3, ' '),
    _2: padded(date.getUTCDate(), 2, ' '),
    '15': padded(hour),
    PM: hour < 12 ? 'AM' : 'PM',
    pm: hour < 12 ? 'am' : 'pm',
  };
  const element = (name: string): string =>
    texts[name] ?? (/^[.,]/.test(name) ? formatFraction(moment, name) : formatOffset(moment.offsetSeconds, name));
  return splitLayout(layout)
    .map((part, index) => (index % 2 ? element(part) : part))
    .join('');
}

function formatFraction(moment: Moment, element: string): string {
  const text =
    element.charAt(0) +
    String(nanosecondOf(moment))
      .padStart(9, '0')
      .slice(0, element.length - 1);
  return element.endsWith('9') ? text.replace(/[.,]?0*$/, '') : text;
}

function formatOffset(offsetSeconds: number, element: string): string {
  if (offsetSeconds === 0 && element.startsWith('Z')) return 'Z';
  const parts = new Date(Math.abs(offsetSeconds) * 1000).toISOString().slice(11, 19).split(':');
  return (offsetSeconds < 0 ? '-' : '+') + element.slice(1).replace(/\d\d/g, () => parts.shift() ?? '');
}
