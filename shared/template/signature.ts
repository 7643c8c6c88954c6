import { ITEM_COST, type Budget } from './budget.ts';
import type { Bytes } from './bytes.ts';
import { fault } from './fault.ts';
import {
  ANY_DICT,
  dict,
  examine,
  floatIn,
  is,
  present,
  typeOf,
  type Dict,
  type List,
  type Struct,
  type Value,
} from './values.ts';

/** What a function's body gets for each type of parameter. */
interface Arguments {
  string: Bytes;
  bool: boolean;
  /** An `int` that counts or indexes. */
  count: number;
  int: bigint;
  float64: number;
  duration: bigint;
  /** Anything, unexamined: it may be missing, or contain itself. */
  any: Value;
  /** Anything that can be walked through and printed. */
  data: Value;
  list: List;
  dict: Dict;
  struct: Struct;
}

export type Parameter = keyof Arguments;
type Declared = Parameter | `...${Parameter}`;
type Argument<D> = D extends `...${infer P extends Parameter}` ? Arguments[P][] : Arguments[D & Parameter];
type ArgumentList<Ds extends Declared[]> = { [I in keyof Ds]: Argument<Ds[I]> };

export interface TemplateFunction {
  parameters: Parameter[];
  /** The type of any further arguments. */
  rest: Parameter | undefined;
  /** Its result depends on chance or on the time. */
  isVolatile?: boolean;
  run(values: unknown[], budget: Budget): Value | Promise<Value>;
}

export type Functions = Record<string, TemplateFunction>;

/** A last parameter written `...type` takes the remaining arguments. The budget comes after all of them. */
export function fn<const Ds extends Declared[]>(
  declared: Ds,
  body: (...values: [...ArgumentList<Ds>, Budget]) => Value | Promise<Value>,
): TemplateFunction {
  const parameters = declared.filter((name) => !name.startsWith('...')) as Parameter[];
  const rest = declared.at(parameters.length)?.slice(3) as Parameter | undefined;
  const call = body as (...values: unknown[]) => Value | Promise<Value>;
  return {
    parameters,
    rest,
    run: (values, budget) =>
      rest
        ? call(...values.slice(0, parameters.length), values.slice(parameters.length), budget)
        : call(...values, budget),
  };
}

/** A function from one text to another. */
export function onText(body: (text: Bytes, budget: Budget) => Value | Promise<Value>): TemplateFunction {
  return fn(['string'], body);
}

export function volatile(functions: Functions): Functions {
  return Object.fromEntries(Object.entries(functions).map(([name, plain]) => [name, { ...plain, isVolatile: true }]));
}

/** Adds Sprig's `mustX` for each `x`, for functions that fail alike under both names. */
export function withMustTwins(functions: Functions): Functions {
  const twins = Object.entries(functions).map(([name, plain]) => [
    `must${name.charAt(0).toUpperCase()}${name.slice(1)}`,
    plain,
  ]);
  return { ...functions, ...(Object.fromEntries(twins) as Functions) };
}

/** Checks a value against a parameter, and pays for the function's look at it. */
export function toArgument(parameter: Parameter, value: Value, budget: Budget): Arguments[Parameter] {
  if (parameter === 'any') return value;
  present(value);
  if (parameter === 'data' || parameter === 'string') examine(value, budget);
  const converted = convert(parameter, value, budget);
  if (converted !== undefined) return converted;
  return fault(`it takes ${parameter === 'count' ? 'int' : parameter}, not ${typeOf(value)}`);
}

function convert(parameter: Parameter, value: Value, budget: Budget): Arguments[Parameter] | undefined {
  switch (parameter) {
    case 'count':
      return typeof value === 'bigint' ? Number(value) : undefined;
    case 'float64':
      return floatIn(value);
    case 'duration':
      return is(value, 'integer') && value.type === 'time.Duration' ? value.value : undefined;
    case 'list':
    case 'struct':
      return is(value, parameter) ? value : undefined;
    case 'dict':
      if (value === null) return dict([]);
      if (!is(value, 'dict')) return undefined;
      if (value.type === ANY_DICT) return value;
      // Go refuses other maps here. A copy lets `hasKey . "x"` work, and keeps `set` from changing the dot.
      budget.spend(value.entries.size * 4 * ITEM_COST);
      return dict(value.entries);
    default:
      return parameter === 'data' || typeOf(value) === parameter ? value : undefined;
  }
}
