import { PkiFault } from '../pki/fault.ts';
import { checkCount, checkLength, ITEM_COST, STEP_COST, type Budget } from './budget.ts';
import { decode } from './bytes.ts';
import { fault, TemplateFault } from './fault.ts';
import { toArgument, type Parameter, type TemplateFunction } from './signature.ts';
import type { Command, Pipeline, Term } from './syntax/tree.ts';
import { is, isNil, isTrue, typeOf, type Value } from './values.ts';

/** What an expression can see. */
export interface Scope {
  dot: Value;
  /** The innermost come last. */
  variables: { name: string; value: Value }[];
  budget: Budget;
}

/** One call, with the value that the pipeline hands on to it, if any. */
interface Call {
  name: string;
  definition: TemplateFunction;
  terms: Term[];
  piped: Value | undefined;
}

export async function evaluate({ commands, variables, assigns }: Pipeline, scope: Scope): Promise<Value> {
  let value: Value | undefined;
  for (const command of commands) value = await run(command, value, scope);
  for (const name of variables) {
    if (assigns) variable(scope, name).value = value ?? null;
    else scope.variables.push({ name, value: value ?? null });
  }
  return value ?? null;
}

export function variable({ variables, budget }: Scope, name: string): Scope['variables'][number] {
  budget.spend(variables.length);
  return variables.findLast((known) => known.name === name) ?? fault(`the variable ${decode(name)} is not defined`);
}

async function run({ head, arguments: terms }: Command, piped: Value | undefined, scope: Scope): Promise<Value> {
  try {
    await scope.budget.afford(STEP_COST);
    if (head.type === 'function') return await call({ ...head, terms, piped }, scope);
    const owner = head.type === 'field' ? await valueOf(head.of, scope) : null;
    if (head.type === 'field' && (is(owner, 'struct') || is(owner, 'integer'))) {
      const definition = own(owner.methods, head.name);
      if (definition) return await call({ name: head.name, definition, terms, piped }, scope);
    }
    if (terms.length > 0 || piped !== undefined) fault('this is not a function, so it takes no argument');
    switch (head.type) {
      case 'field':
        return fieldOf(owner, head.name);
      case 'pipeline':
        return await evaluate(head.pipeline, scope);
      case 'variable':
        return variable(scope, head.name).value;
      case 'dot':
        return scope.dot;
      case 'constant':
        return head.value ?? fault('nil can only be an argument');
    }
  } catch (error) {
    if (error instanceof TemplateFault) error.offset ??= head.offset;
    throw error;
  }
}

function valueOf(term: Term, scope: Scope): Value | Promise<Value> {
  if (term.type === 'dot') return scope.dot;
  return term.type === 'constant' ? term.value : run({ head: term, arguments: [] }, undefined, scope);
}

function fieldOf(owner: Value, name: string): Value {
  if (is(owner, 'missing')) return owner;
  const value = is(owner, 'dict') ? owner.entries.get(name) : is(owner, 'struct') ? own(owner.fields, name) : undefined;
  if (value !== undefined) return value;
  if (isNil(owner) || is(owner, 'dict')) return { form: 'missing', key: decode(name) };
  const fields = is(owner, 'struct') ? Object.keys(owner.fields).join(' and ') : '';
  return fault(`${typeOf(owner)} has no field ${decode(name)}${fields && `, only ${fields}`}`);
}

async function call(invocation: Call, scope: Scope): Promise<Value> {
  const { name, definition, terms, piped } = invocation;
  const { parameters, rest } = definition;
  const { budget } = scope;
  try {
    const count = terms.length + Number(piped !== undefined);
    if (rest ? count < parameters.length : count !== parameters.length) {
      fault(`it takes ${rest ? 'at least ' : ''}${parameters.length} argument(s), not ${count}`);
    }
    const values: unknown[] = [];
    for (let index = 0; index < count; index++) {
      const parameter = parameters[index] ?? rest ?? 'any';
      const term = terms[index];
      const value = term ? await valueOf(term, scope) : (piped ?? null);
      // These two leave the rest of their arguments unevaluated.
      if (['and', 'or'].includes(name) && isTrue(value) === (name === 'or')) return value;
      budget.spend(ITEM_COST);
      values.push((term && untyped(term, parameter)) ?? toArgument(parameter, value, budget));
    }
    const result = await definition.run(values, budget);
    if (!values.includes(result)) pay(result, budget);
    return result;
  } catch (thrown) {
    const error = thrown instanceof PkiFault ? new TemplateFault(thrown.message) : thrown;
    if (!(error instanceof TemplateFault) || error.offset !== undefined) throw error;
    const [first] = terms;
    // A computed message could hold a value.
    if (name === 'fail' && first?.type === 'constant' && typeof first.value === 'string') {
      error.message = JSON.stringify(decode(first.value.slice(0, 200)).toWellFormed());
    }
    error.message = `${name}: ${error.message}`;
    throw error;
  }
}

/** A number in the template takes on the type of its parameter. */
function untyped(term: Term, parameter: Parameter): bigint | number | undefined {
  if (term.type !== 'constant') return undefined;
  if (parameter === 'float64') return term.asFloat;
  if (parameter === 'count' && term.asInteger !== undefined) return Number(term.asInteger);
  return parameter === 'int' || parameter === 'duration' ? term.asInteger : undefined;
}

function pay(result: Value, budget: Budget): void {
  if (typeof result === 'string') {
    checkLength(result.length);
    budget.spend(result.length);
  } else if (is(result, 'list') || is(result, 'dict')) {
    const count = result.form === 'list' ? result.items.length : result.entries.size;
    checkCount(count);
    budget.spend(count * ITEM_COST);
  } else if (is(result, 'struct')) {
    // A time or a version takes long to make, with its texts and methods.
    budget.spend(64 * STEP_COST);
  }
}

function own<T>(record: Record<string, T> | undefined, name: string): T | undefined {
  return record && Object.hasOwn(record, name) ? record[name] : undefined;
}
