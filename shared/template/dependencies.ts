import type { Bytes } from './bytes.ts';
import type { Command, Pipeline, Statement, Term, Tree } from './syntax/tree.ts';

/** What a template's output can depend on, as far as its text tells. */
export interface Dependencies {
  /** The keys of the dot that it names; undefined if it uses the dot as a whole. */
  keys: Set<Bytes> | undefined;
  isVolatile: boolean;
}

/** Whether `.` and `$` are still what the template was given. */
interface Roots {
  dot: boolean;
  dollar: boolean;
}

export function dependenciesOf({ body, named }: Tree): Dependencies {
  const found: Dependencies = { keys: new Set(), isVolatile: false };
  const isRoot = (term: Term | undefined, roots: Roots): boolean =>
    term?.type === 'dot' ? roots.dot : term?.type === 'variable' && term.name === '$' && roots.dollar;

  const inTerm = (term: Term, roots: Roots): void => {
    if (isRoot(term, roots)) found.keys = undefined;
    else if (term.type === 'function') found.isVolatile ||= term.definition.isVolatile ?? false;
    else if (term.type === 'pipeline') inPipeline(term.pipeline, roots);
    else if (term.type === 'field' && isRoot(term.of, roots)) found.keys?.add(term.name);
    else if (term.type === 'field') inTerm(term.of, roots);
  };

  const inCommand = ({ head, arguments: terms }: Command, roots: Roots): void => {
    const [collection, key] = terms;
    const isLookUp = head.type === 'function' && ['index', 'get'].includes(head.name) && isRoot(collection, roots);
    const name = isLookUp && key?.type === 'constant' && typeof key.value === 'string' ? key.value : undefined;
    if (name !== undefined) found.keys?.add(name);
    for (const term of name === undefined ? [head, ...terms] : terms.slice(2)) inTerm(term, roots);
  };

  const inPipeline = ({ commands }: Pipeline, roots: Roots): void => {
    for (const command of commands) inCommand(command, roots);
  };

  const inStatements = (statements: Statement[], roots: Roots): void => {
    for (const statement of statements) {
      if ('pipeline' in statement && statement.pipeline) inPipeline(statement.pipeline, roots);
      if (!('body' in statement)) continue;
      inStatements(statement.body, statement.type === 'if' ? roots : { ...roots, dot: false });
      inStatements(statement.otherwise, roots);
    }
  };

  inStatements(body, { dot: true, dollar: true });
  // What a named template gets has been counted where it is called.
  for (const statements of named.values()) inStatements(statements, { dot: false, dollar: false });
  return found;
}
