import { joinChecked } from '../budget.ts';
import { encode, type Bytes } from '../bytes.ts';
import { present, sortedEntries, typeOf, type Dict, type List, type Struct, type Value } from '../values.ts';
import { formatInteger, formatReal, formatText, pad, type Directive } from './verbs.ts';

const DEFAULT: Directive = { verb: 'v', flags: '' };

/** As `%v` has it. Like all of this file, it takes only a value that has been examined. */
export function show(value: Value): Bytes {
  return typeof value === 'string' ? value : format(value, DEFAULT);
}

/** As `fmt.Sprint`: a space comes between two values if neither is a string. */
export function showAll(values: Value[]): Bytes {
  const needsSpace = (index: number): boolean =>
    index > 0 && typeof values[index] !== 'string' && typeof values[index - 1] !== 'string';
  return joinChecked(values, '', (value, index) => (needsSpace(index) ? ' ' : '') + show(value));
}

export function format(value: Value, directive: Directive): Bytes {
  if (directive.verb === 'T' && value !== null) return formatText(typeOf(value), { ...directive, verb: 's' }) ?? '';
  return (
    formatByType(value, directive) ??
    `%!${encode(directive.verb)}(${withType(value, format(value, { ...directive, verb: 'v' }))})`
  );
}

/** How Go shows an argument that it could not use. */
export function withType(value: Value, shown: Bytes): Bytes {
  return value === null ? '<nil>' : `${typeOf(value)}=${shown}`;
}

function formatByType(given: Value, directive: Directive): Bytes | undefined {
  const { verb, flags, precision, style } = directive;
  const value = present(given);
  if (value === null) return 'vT'.includes(verb) ? pad('<nil>', directive) : undefined;
  if (typeof value === 'string') return formatText(value, directive);
  if (typeof value === 'boolean') return 'tv'.includes(verb) ? pad(String(value), directive) : undefined;
  if (typeof value === 'bigint') return formatInteger(value, directive);
  if (typeof value === 'number') return formatReal(value, directive);
  if ('text' in value && value.text !== undefined && style !== 'source' && 'vsqxX'.includes(verb)) {
    return formatText(value.text, directive);
  }
  switch (value.form) {
    case 'integer': {
      const isHex = style === 'source' && value.kind.startsWith('u');
      return formatInteger(value.value, isHex ? { ...directive, verb: 'x', flags: `${flags}#` } : directive);
    }
    case 'numeral':
      return verb === 'v' && precision === undefined && !/[+ #]/.test(flags)
        ? pad(value.digits, directive)
        : formatReal(value.value, directive);
    case 'complex': {
      const real = formatReal(value.real, directive);
      return real && `(${real}${formatReal(value.imaginary, { ...directive, flags: `${flags}+` })}i)`;
    }
    default:
      return formatComposite(value, directive);
  }
}

function formatComposite(value: List | Dict | Struct, directive: Directive): Bytes {
  const isSource = directive.style === 'source';
  const member = (item: Value): Bytes =>
    item === null ? (isSource ? 'interface {}(nil)' : '<nil>') : format(item, directive);
  const separator = isSource ? ', ' : ' ';
  const inner =
    value.form === 'list'
      ? joinChecked(value.items, separator, member)
      : value.form === 'dict'
        ? joinChecked(sortedEntries(value), separator, ([key, item]) => `${member(key)}:${member(item)}`)
        : joinChecked(
            Object.entries(value.fields),
            separator,
            ([name, item]) => (directive.style ? `${name}:` : '') + member(item),
          );
  if (isSource) return value.type + (value.form === 'list' && value.isNil ? '(nil)' : `{${inner}}`);
  return value.form === 'struct' ? `{${inner}}` : `${value.form === 'dict' ? 'map' : ''}[${inner}]`;
}
