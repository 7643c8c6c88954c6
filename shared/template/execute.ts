import { checkDepth, ITEM_COST, STEP_COST, type Budget } from './budget.ts';
import type { Bytes } from './bytes.ts';
import { evaluate, variable, type Scope } from './expressions.ts';
import { fault, OverLimit, TemplateFault } from './fault.ts';
import { show } from './format/printing.ts';
import type { Branch, Statement, Tree } from './syntax/tree.ts';
import { examine, integerIn, is, isNil, isTrue, sortedEntries, typeOf, type Value } from './values.ts';

// As much as a Secret can hold.
const MAX_OUTPUT_BYTES = 1024 * 1024;

type Jump = 'break' | 'continue' | undefined;

export async function execute(tree: Tree, dot: Value, budget: Budget): Promise<Bytes> {
  const execution = new Execution(tree);
  await execution.template(tree.body, dot, budget);
  return execution.output;
}

class Execution {
  output: Bytes = '';
  readonly #named: Tree['named'];
  #depth = 0;

  constructor({ named }: Tree) {
    this.#named = named;
  }

  template(body: Statement[], dot: Value, budget: Budget): Promise<Jump> {
    return this.#block(body, { dot, variables: [{ name: '$', value: dot }], budget });
  }

  async #block(statements: Statement[], scope: Scope): Promise<Jump> {
    await scope.budget.afford(STEP_COST);
    const outerVariables = scope.variables.length;
    let jump: Jump;
    for (const statement of statements) {
      try {
        if (statement.type === 'text') this.#write(statement.text, scope.budget);
        else jump = await this.#action(statement, scope);
      } catch (error) {
        if (error instanceof TemplateFault) error.offset ??= statement.offset;
        throw error;
      }
      if (jump) break;
    }
    scope.variables.length = outerVariables;
    return jump;
  }

  async #action(statement: Exclude<Statement, { type: 'text' }>, scope: Scope): Promise<Jump> {
    if (!('pipeline' in statement)) return statement.type;
    const outerVariables = scope.variables.length;
    const value = statement.pipeline ? await evaluate(statement.pipeline, scope) : null;
    if (statement.type === 'action') {
      if (statement.pipeline.variables.length > 0) return undefined;
      if (value === null) fault('there is no value to print; handle that with default or if');
      examine(value, scope.budget);
      this.#write(show(value), scope.budget);
      return undefined;
    }
    if (statement.type === 'template') {
      checkDepth(++this.#depth, 'template calls');
      await this.template(this.#named.get(statement.name) ?? fault('no template has this name'), value, scope.budget);
      this.#depth--;
      return undefined;
    }
    const jump = await (statement.type === 'range'
      ? this.#range(statement, value, scope)
      : isTrue(value)
        ? this.#block(statement.body, statement.type === 'with' ? { ...scope, dot: value } : scope)
        : this.#block(statement.otherwise, scope));
    scope.variables.length = outerVariables;
    return jump;
  }

  async #range({ pipeline, body, otherwise }: Branch, over: Value, scope: Scope): Promise<Jump> {
    const [first, second] = pipeline.variables.map((name) => variable(scope, name));
    if (second && integerIn(over) !== undefined) fault('a range over a number sets only one variable');
    let isEmpty = true;
    for (const [key, item] of membersOf(over, scope.budget)) {
      isEmpty = false;
      if (first) first.value = second ? key : item;
      if (second) second.value = item;
      if ((await this.#block(body, { ...scope, dot: item })) === 'break') break;
    }
    // As in Go, a break in the else part ends only this range.
    return isEmpty && (await this.#block(otherwise, scope)) === 'continue' ? 'continue' : undefined;
  }

  #write(text: Bytes, budget: Budget): void {
    budget.spend(ITEM_COST + text.length);
    this.output += text;
    if (this.output.length > MAX_OUTPUT_BYTES) throw new OverLimit('it prints over 1 MiB');
  }
}

function* membersOf(value: Value, budget: Budget): Generator<[key: Value, item: Value]> {
  const count = integerIn(value);
  if (count !== undefined) {
    for (let index = 0n; index < count; index++) {
      yield [null, is(value, 'integer') ? { ...value, value: index, text: undefined } : index];
    }
  } else if (is(value, 'list')) {
    for (const [index, item] of value.items.entries()) yield [BigInt(index), item];
  } else if (is(value, 'dict')) {
    budget.spend(value.entries.size * STEP_COST);
    yield* sortedEntries(value);
  } else if (!isNil(value)) {
    fault(`range takes a list, a dict or an integer, not ${typeOf(value)}`);
  }
}
