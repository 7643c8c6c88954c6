import { checkCount, ITEM_COST, type Budget } from '../budget.ts';
import { chunks } from '../../base/chunks.ts';
import { fault } from '../fault.ts';
import { fn, toArgument, withMustTwins, type Functions, type TemplateFunction } from '../signature.ts';
import { is, isNil, isTrue, list, listOrNil, type List, type Value } from '../values.ts';
import { sliceOf } from './builtins.ts';
import { deepEqual } from './comparing.ts';
import { toInteger } from './numbers.ts';

const makeList = fn(['...any'], (items) => list(items));
const append = fn(['list', 'any'], ({ items }, item) => list([...items, item]));

export const LISTS: Functions = {
  list: makeList,
  tuple: makeList,
  concat: fn(['...list'], (lists) => {
    checkCount(lists.reduce((count, { items }) => count + items.length, 0));
    return listOrNil(lists.flatMap(({ items }) => items));
  }),
  ...withMustTwins({
    append,
    push: append,
    prepend: fn(['list', 'any'], ({ items }, item) => list([item, ...items])),
    first: fn(['list'], ({ items }) => items.at(0) ?? null),
    last: fn(['list'], ({ items }) => items.at(-1) ?? null),
    rest: shortened(1, undefined),
    initial: shortened(0, -1),
    reverse: fn(['list'], ({ items }) => list(items.toReversed())),
    compact: fn(['list'], ({ items }, budget) => {
      budget.spend(items.length * ITEM_COST);
      return list(items.filter(isTrue));
    }),
    uniq: fn(['list'], ({ items }, budget) => list(distinct(items, budget))),
    without: fn(['list', '...any'], ({ items }, unwanted, budget) =>
      list(items.filter((item) => !includes(unwanted, item, budget))),
    ),
    has: fn(
      ['any', 'any'],
      (item, among, budget) =>
        !isNil(among) && includes((toArgument('list', among, budget) as List).items, item, budget),
    ),
    // Sprig's, which hides Go's built-in. It takes a string too, as that one does.
    slice: fn(['any', '...data'], (whole, bounds) =>
      is(whole, 'list') && whole.items.length === 0
        ? null
        : sliceOf(
            whole,
            bounds.slice(0, 2).map((bound) => Number(toInteger(bound))),
          ),
    ),
    chunk: fn(['count', 'list'], (size, { items }, budget) => {
      if (size < 1) fault('the size must be at least 1');
      budget.spend(items.length * 4 * ITEM_COST);
      return list(
        chunks(items, size).map((chunk) => list(chunk)),
        '[][]interface {}',
      );
    }),
  }),
};

function shortened(start: number, end: number | undefined): TemplateFunction {
  return fn(['list'], ({ items }) => (items.length === 0 ? listOrNil([]) : list(items.slice(start, end))));
}

function includes(items: readonly Value[], wanted: Value, budget: Budget): boolean {
  return items.some((item) => deepEqual(item, wanted, budget));
}

/** Texts and ints go through a set, so that a long list of them takes linear time. */
function distinct(items: readonly Value[], budget: Budget): Value[] {
  const plain = new Set<Value>();
  const others: Value[] = [];
  return items.filter((item) => {
    budget.spend(ITEM_COST + (typeof item === 'string' ? item.length : 0));
    if (typeof item === 'string' || typeof item === 'bigint') return plain.size < plain.add(item).size;
    return !includes(others, item, budget) && others.push(item) > 0;
  });
}
