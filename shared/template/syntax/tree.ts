import type { Bytes } from '../bytes.ts';
import type { TemplateFunction } from '../signature.ts';
import type { Value } from '../values.ts';

/** `offset` is where a piece starts in the template, in bytes. */
export type Term = { offset: number } & (
  | Constant
  | { type: 'dot' }
  | { type: 'variable'; name: string }
  | { type: 'function'; name: string; definition: TemplateFunction }
  | { type: 'pipeline'; pipeline: Pipeline }
  | { type: 'field'; of: Term; name: Bytes }
);

export interface Constant {
  type: 'constant';
  value: Value;
  /** A number has no type until it is used, so `2.0` can be an int, and `2` a float. */
  asInteger?: bigint;
  asFloat?: number;
}

export interface Command {
  head: Term;
  arguments: Term[];
}

export interface Pipeline {
  offset: number;
  variables: string[];
  /** `=`, as opposed to `:=`. */
  assigns: boolean;
  commands: Command[];
}

export type Statement = { offset: number } & (
  | { type: 'text'; text: Bytes }
  | { type: 'action'; pipeline: Pipeline }
  | Branch
  | { type: 'template'; name: Bytes; pipeline: Pipeline | undefined }
  | { type: 'break' | 'continue' }
);

export interface Branch {
  type: 'if' | 'with' | 'range';
  pipeline: Pipeline;
  body: Statement[];
  otherwise: Statement[];
}

export interface Tree {
  body: Statement[];
  /** What `define` and `block` have named. */
  named: Map<Bytes, Statement[]>;
}
