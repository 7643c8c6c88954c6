import { fault } from '../fault.ts';
import { fn, onText, type Functions } from '../signature.ts';
import { isTrue, kindOf, typeOf } from '../values.ts';

export const LOGIC: Functions = {
  default: fn(['any', '...any'], (fallback, [given = null]) => (isTrue(given) ? given : fallback)),
  empty: fn(['any'], (value) => !isTrue(value)),
  coalesce: fn(['...any'], (values) => values.find(isTrue) ?? null),
  all: fn(['...any'], (values) => values.every(isTrue)),
  any: fn(['...any'], (values) => values.some(isTrue)),
  ternary: fn(['any', 'any', 'bool'], (whenTrue, whenFalse, condition) => (condition ? whenTrue : whenFalse)),
  fail: onText(() => fault('its message is computed, and withheld since it could hold a value')),

  typeOf: fn(['any'], (value) => typeOf(value)),
  typeIs: fn(['string', 'any'], (type, value) => typeOf(value) === type),
  typeIsLike: fn(['string', 'any'], (type, value) => [type, `*${type}`].includes(typeOf(value))),
  kindOf: fn(['any'], (value) => kindOf(value)),
  kindIs: fn(['string', 'any'], (kind, value) => kindOf(value) === kind),
};
