import { checkCount, checkLength, ITEM_COST, joinChecked } from '../budget.ts';
import { charactersOf, decode, encode, trimWhere, type Bytes } from '../bytes.ts';
import { fault } from '../fault.ts';
import { show } from '../format/printing.ts';
import { goQuote } from '../format/quoting.ts';
import { fn, onText, type Functions, type TemplateFunction } from '../signature.ts';
import { dict, is, list, type Value } from '../values.ts';
import { sliceOf } from './builtins.ts';

export const STRING_LIST = '[]string';

const trimAll = fn(['string', 'string'], (cutset, text, budget) => {
  budget.spend(text.length * 4);
  const cut = new Set(charactersOf(cutset));
  return encode(trimWhere(charactersOf(text), (character) => cut.has(character)).join(''));
});

export const TEXT: Functions = {
  hello: fn([], () => 'Hello!'),
  toString: fn(['data'], (value) => show(value)),
  toStrings: fn(['data'], (value) => list(stringsOf(value), STRING_LIST)),
  cat: eachOf((text) => text),
  quote: eachOf((text) => goQuote(text)),
  squote: eachOf((text) => `'${text}'`),
  join: fn(['string', 'data'], (separator, value) => joinChecked(stringsOf(value), separator, String)),
  sortAlpha: fn(['data'], (value, budget) => {
    const texts = is(value, 'list') ? stringsOf(value) : [show(value)];
    budget.spend(texts.length * 4 * ITEM_COST);
    return list(texts.toSorted(), STRING_LIST);
  }),
  plural: fn(['string', 'string', 'count'], (one, many, count) => (count === 1 ? one : many)),

  contains: fn(['string', 'string'], (part, text) => text.includes(part)),
  hasPrefix: fn(['string', 'string'], (prefix, text) => text.startsWith(prefix)),
  hasSuffix: fn(['string', 'string'], (suffix, text) => text.endsWith(suffix)),

  trim: onText((text) => encode(trimWhere(decode(text), (unit) => /\p{White_Space}/u.test(unit)))),
  trimAll,
  trimall: trimAll,
  trimPrefix: fn(['string', 'string'], (prefix, text) => (text.startsWith(prefix) ? text.slice(prefix.length) : text)),
  trimSuffix: fn(['string', 'string'], (suffix, text) =>
    suffix && text.endsWith(suffix) ? text.slice(0, -suffix.length) : text,
  ),
  trunc: fn(['count', 'string'], (count, text) => (count < 0 ? text.slice(count) : text.slice(0, count))),
  substr: fn(['count', 'count', 'string'], (start, end, text) =>
    sliceOf(text, start < 0 ? [0, end] : [start, end < 0 ? text.length : Math.min(end, text.length)]),
  ),

  repeat: fn(['count', 'string'], (count, text) => repeat(text, count)),
  indent: fn(['count', 'string'], indent),
  nindent: fn(['count', 'string'], (width, text) => `\n${indent(width, text)}`),
  replace: fn(['string', 'string', 'string'], (old, replacement, text, budget) => {
    const parts = old === '' ? ['', ...split(text, ''), ...(text ? [''] : [])] : text.split(old);
    budget.spend(parts.length * ITEM_COST);
    return text === '' && old === '' ? replacement : joinChecked(parts, replacement, String);
  }),

  splitList: fn(['string', 'string'], (separator, text) => list(split(text, separator), STRING_LIST)),
  split: fn(['string', 'string'], (separator, text) => numbered(split(text, separator))),
  splitn: fn(['string', 'count', 'string'], (separator, most, text) => {
    const parts = most === 0 ? [] : split(text, separator);
    return numbered(
      most > 0 && parts.length > most ? [...parts.slice(0, most - 1), parts.slice(most - 1).join(separator)] : parts,
    );
  }),
};

function eachOf(wrap: (text: Bytes) => Bytes): TemplateFunction {
  return fn(['...data'], (values) => joinChecked(withoutNil(values), ' ', (value) => wrap(show(value))));
}

function stringsOf(value: Value): Bytes[] {
  return withoutNil(is(value, 'list') ? value.items : [value]).map(show);
}

function withoutNil(values: readonly Value[]): Value[] {
  return values.filter((value) => value !== null);
}

function repeat(text: Bytes, count: number): Bytes {
  if (count < 0) fault('the count is negative');
  checkLength(text.length * count);
  return text && text.repeat(count);
}

function indent(width: number, text: Bytes): Bytes {
  const margin = repeat(' ', width);
  return joinChecked(text.split('\n'), '\n', (line) => margin + line);
}

function split(text: Bytes, separator: Bytes): Bytes[] {
  const parts = separator === '' ? charactersOf(text) : text.split(separator);
  checkCount(parts.length);
  return separator === '' ? parts.map(encode) : parts;
}

function numbered(parts: Bytes[]): Value {
  return dict(
    parts.map((part, index) => [`_${index}`, part]),
    'map[string]string',
    '',
  );
}
