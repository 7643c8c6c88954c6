import { checkDepth, ITEM_COST, STEP_COST, type Budget } from '../budget.ts';
import type { Bytes } from '../bytes.ts';
import { chunks } from '../../base/chunks.ts';
import { fault } from '../fault.ts';
import { show } from '../format/printing.ts';
import { fn, toArgument, withMustTwins, type Functions, type TemplateFunction } from '../signature.ts';
import { dict, examine, is, isNil, isTrue, list, sortedEntries, type Dict, type Value } from '../values.ts';
import { STRING_LIST } from './text.ts';

export const DICTS: Functions = {
  dict: fn(['...any'], (values, budget) =>
    dict(
      chunks(values, 2).map(([key = null, value = '']) => {
        examine(key, budget);
        return [show(key), value];
      }),
    ),
  ),
  get: fn(['dict', 'string'], ({ entries }, key) => (entries.has(key) ? (entries.get(key) ?? null) : '')),
  hasKey: fn(['dict', 'string'], ({ entries }, key) => entries.has(key)),
  set: fn(['dict', 'string', 'any'], (target, key, value) => {
    target.entries.set(key, value);
    return target;
  }),
  unset: fn(['dict', 'string'], (target, key) => {
    target.entries.delete(key);
    return target;
  }),
  pluck: fn(['string', '...dict'], (key, dicts) =>
    list(dicts.flatMap(({ entries }) => (entries.has(key) ? [entries.get(key) ?? null] : []))),
  ),
  keys: fn(['...dict'], (dicts, budget) =>
    list(
      dicts.flatMap((each) => inOrder(each, budget).map(([key]) => key)),
      STRING_LIST,
    ),
  ),
  values: fn(['dict'], (source, budget) => list(inOrder(source, budget).map(([, value]) => value))),
  pick: filtered(true),
  omit: filtered(false),
  dig: fn(['any', 'any', 'any', '...any'], (a, b, c, more, budget) => {
    const keys = [a, b, c, ...more];
    const [fallback = null, root = null] = keys.splice(-2);
    let found = root;
    for (const key of keys.map((each) => toArgument('string', each, budget) as Bytes)) {
      const { entries } = toArgument('dict', found ?? fault('it meets nil on its way'), budget) as Dict;
      const next = entries.get(key);
      if (next === undefined) return fallback;
      found = next;
    }
    return found;
  }),
  ...withMustTwins({
    merge: merging(false),
    mergeOverwrite: merging(true),
    deepCopy: fn(['data'], (value, budget) => copy(value ?? fault('there is no value to copy'), budget)),
  }),
};

/** Go's order is random; a fixed one keeps the output the same from one rendering to the next. */
function inOrder(source: Dict, budget: Budget): [Bytes, Value][] {
  budget.spend(source.entries.size * STEP_COST);
  return sortedEntries(source);
}

function filtered(keepsNamed: boolean): TemplateFunction {
  return fn(['dict', '...string'], ({ entries }, keys, budget) => {
    budget.spend(entries.size * ITEM_COST);
    const named = new Set(keys);
    return dict([...entries].filter(([key]) => named.has(key) === keepsNamed));
  });
}

function merging(overwrites: boolean): TemplateFunction {
  const merge = (target: Dict, source: Dict, budget: Budget, depth: number): Dict => {
    checkDepth(depth, 'lists and dicts');
    for (const [key, value] of source.entries) {
      budget.spend(STEP_COST);
      const old = target.entries.get(key) ?? null;
      if (is(old, 'dict') && is(value, 'dict') && old.type === value.type) merge(old, value, budget, depth + 1);
      const isKept = is(old, 'dict') && is(value, 'dict') && isTrue(old);
      if (overwrites ? !isKept : !isNil(value) && !isTrue(old)) target.entries.set(key, value);
    }
    return target;
  };
  return fn(['dict', '...dict'], (target, sources, budget) =>
    sources.reduce((into, source) => merge(into, source, budget, 0), target),
  );
}

function copy(value: Value, budget: Budget): Value {
  budget.spend(STEP_COST);
  if (is(value, 'list')) return { ...value, items: value.items.map((item) => copy(item, budget)) };
  return is(value, 'dict')
    ? { ...value, entries: new Map([...value.entries].map(([key, item]) => [key, copy(item, budget)])) }
    : value;
}
