import { checkDepth, ITEM_COST, type Budget } from '../budget.ts';
import { fault } from '../fault.ts';
import { fn, type Functions } from '../signature.ts';
import { floatIn, integerIn, is, isNil, kindOf, present, typeOf, type Value } from '../values.ts';

export const COMPARING: Functions = {
  eq: fn(['any', 'any', '...any'], (a, b, more, budget) => [b, ...more].some((other) => equals(a, other, budget))),
  ne: fn(['any', 'any'], (a, b, budget) => !equals(a, b, budget)),
  lt: fn(['data', 'data'], (a, b) => isLess(a, b)),
  le: fn(['data', 'data'], (a, b, budget) => isLess(a, b) || equals(a, b, budget)),
  gt: fn(['data', 'data'], (a, b, budget) => !isLess(a, b) && !equals(a, b, budget)),
  ge: fn(['data', 'data'], (a, b) => !isLess(a, b)),
  deepEqual: fn(['any', 'any'], (a, b, budget) => deepEqual(a, b, budget)),
};

/** As `reflect.DeepEqual`: the types must be the same too. */
export function deepEqual(a: Value, b: Value, budget: Budget, depth = 0): boolean {
  checkDepth(depth, 'lists and dicts');
  budget.spend(ITEM_COST + (typeof a === 'string' && typeof b === 'string' ? Math.min(a.length, b.length) : 0));
  const same = (inner: Value, other: Value | undefined): boolean =>
    other !== undefined && deepEqual(inner, other, budget, depth + 1);
  if (typeOf(a) !== typeOf(b)) return false;
  if (is(a, 'list') && is(b, 'list')) {
    const isAlike = !a.isNil === !b.isNil && a.items.length === b.items.length;
    return isAlike && a.items.every((item, index) => same(item, b.items[index]));
  }
  if (is(a, 'dict') && is(b, 'dict')) {
    budget.spend(a.entries.size * ITEM_COST);
    return a.entries.size === b.entries.size && [...a.entries].every(([key, item]) => same(item, b.entries.get(key)));
  }
  if (is(a, 'struct') && is(b, 'struct')) {
    return a.text === b.text && Object.entries(a.fields).every(([name, field]) => same(field, b.fields[name]));
  }
  if (is(a, 'complex') && is(b, 'complex')) return a.real === b.real && a.imaginary === b.imaginary;
  return isNil(a) || orderable(a) === orderable(b);
}

function equals(a: Value, b: Value, budget: Budget): boolean {
  const isUnset = (value: Value): boolean => isNil(value) || (is(value, 'list') && Boolean(value.isNil));
  if (isNil(a) || isNil(b)) return isUnset(a) === isUnset(b);
  if (integerIn(a) !== undefined && integerIn(b) !== undefined) return integerIn(a) === integerIn(b);
  if (kindOf(a) !== kindOf(b)) cannotCompare(a, b);
  if (isUnset(a) || isUnset(b)) return isUnset(a) === isUnset(b);
  if (is(a, 'list') || is(a, 'dict')) fault('lists and dicts are compared with deepEqual');
  return kindOf(a) === 'ptr' ? a === b : deepEqual(a, b, budget);
}

function isLess(a: Value, b: Value): boolean {
  const [left, right] = [orderable(a), orderable(b)];
  if (typeof left !== typeof right || typeof left === 'object' || typeof left === 'boolean') cannotCompare(a, b);
  return left < (right as typeof left);
}

function orderable(value: Value): Value {
  return integerIn(value) ?? floatIn(value) ?? present(value);
}

function cannotCompare(a: Value, b: Value): never {
  return fault(`${typeOf(a)} cannot be compared with ${typeOf(b)}`);
}
