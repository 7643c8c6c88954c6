import { joinChecked } from '../budget.ts';
import { bufferOf, decode, encode, hexOf, type Bytes } from '../bytes.ts';
import { fault } from '../fault.ts';
import { is, present, type Value } from '../values.ts';
import { shortestFloat } from './floats.ts';
import { ESCAPES } from './quoting.ts';
import { readsAsText } from './yaml-reader.ts';

// js-yaml cannot be set to this layout, and a changed byte would restart a workload at takeover.
const INDENT = 4;
const UNPRINTABLE = /[^\t\n -~\xa0-\u2027\u202a-\ud7ff\ue000-\ufefe\uff00-\ufffd]/u;
const YAML_ESCAPES: Record<string, string> = {
  ...ESCAPES,
  '\0': '0',
  '\x1b': 'e',
  '"': '"',
  '\x85': 'N',
  '\u2028': 'L',
  '\u2029': 'P',
};
const OLD_BOOLEAN_OR_BASE_60 =
  /^(y|Y|yes|Yes|YES|on|On|ON|n|N|no|No|NO|off|Off|OFF|[-+]?\d[\d_]*(:[0-5]?\d)+(\.[\d_]*)?)$/;
const HAS_INDICATOR = /^(---|\.\.\.|[#,[\]{}&*!|>'"%@` ]|[?-]( |$))|:( |$)| #| $/;
const LONGEST_PLAIN_KEY = 128;

/** Where the lines of a text go, and how far that is from its parent's margin. */
interface TextPlace {
  column: number;
  step: number;
}

/** As gopkg.in/yaml.v3 writes a value that has been examined, less the last newline. */
export function writeYaml(root: Value): Bytes {
  return node(root, 0, { column: INDENT, step: INDENT }).replace(/\n$/, '');
}

/** Its lines, the first without a margin. Those of a collection go in `column`. */
function node(value: Value, column: number, place: TextPlace): Bytes {
  const members = membersOf(value);
  if (!members) return scalar(value, place);
  if (members.length === 0) return is(value, 'list') ? '[]\n' : '{}\n';
  const margin = ' '.repeat(column);
  const at = (inner: number): TextPlace => ({ column: inner, step: inner - column });
  const marked = (mark: string, item: Value, inner: number): Bytes => {
    const gap = membersOf(item)?.length ? inner - column - 1 : 1;
    return mark + ' '.repeat(gap) + node(item, inner, at(inner));
  };
  const deeper = (Math.floor(column / INDENT) + 1) * INDENT;
  return joinChecked(members, margin, ([key, item]) => {
    if (key === undefined) return marked('-', item, column + 2);
    if (key.length > LONGEST_PLAIN_KEY || /[\n\r\x85]/.test(decode(key)))
      return marked('?', key, deeper) + margin + marked(':', item, deeper);
    const gap = membersOf(item)?.length ? `\n${' '.repeat(deeper)}` : ' ';
    return `${scalar(key, place).slice(0, -1)}:${gap}${node(item, deeper, at(deeper))}`;
  });
}

function membersOf(value: Value): [key: Bytes | undefined, item: Value][] | undefined {
  if (is(value, 'list')) return value.items.map((item) => [undefined, item]);
  if (is(value, 'dict')) return [...value.entries].toSorted(([a], [b]) => compareKeys(decode(a), decode(b)));
  if (!is(value, 'struct') || value.marshalled !== undefined) return undefined;
  return Object.entries(value.fields).map(([name, item]) => [name.toLowerCase(), item]);
}

function scalar(given: Value, place: TextPlace): Bytes {
  const value = present(given);
  if (typeof value === 'string') return text(value, place);
  if (typeof value === 'number')
    return `${shortestFloat(value)
      .replace(/\+?Inf/, '.inf')
      .replace('NaN', '.nan')}\n`;
  if (typeof value !== 'object' || value === null) return `${value}\n`;
  if (value.form === 'integer') return `${value.type === 'time.Duration' ? value.text : value.value}\n`;
  if (value.form === 'numeral') return `${value.digits}\n`;
  return value.form === 'struct' ? `${value.marshalled}\n` : fault('YAML has no complex numbers');
}

function text(bytes: Bytes, place: TextPlace): Bytes {
  const decoded = decode(bytes);
  if (!decoded.isWellFormed()) {
    const base64 = bufferOf(bytes).toString('base64');
    return `!!binary ${base64.length < 70 ? `${base64}\n` : literal(base64.replace(/.{1,70}/g, '$&\n'), place)}`;
  }
  const needsEscapes = decoded.includes('\n')
    ? / (\n|$)|^\t/.test(decoded)
    : decoded.includes('\t') || !readsAsText(decoded) || OLD_BOOLEAN_OR_BASE_60.test(decoded);
  if (needsEscapes || UNPRINTABLE.test(decoded)) return `"${encode(decoded.replace(/[^ !#-[\]-~]/gu, escape))}"\n`;
  if (decoded.includes('\n')) return literal(bytes, place);
  return HAS_INDICATOR.test(decoded) ? `'${bytes.replaceAll("'", "''")}'\n` : `${bytes}\n`;
}

function literal(bytes: Bytes, { column, step }: TextPlace): Bytes {
  const hint = /^[ \n]/.test(bytes) ? step : '';
  const chomping = !bytes.endsWith('\n') ? '-' : bytes === '\n' || bytes.endsWith('\n\n') ? '+' : '';
  const margin = ' '.repeat(column);
  const lines = bytes.replace(/\n$/, '').split('\n');
  return `|${hint}${chomping}\n${joinChecked(lines, '', (line) => `${line && margin}${line}\n`)}`;
}

function escape(character: string): string {
  const letter = YAML_ESCAPES[character];
  if (letter) return `\\${letter}`;
  if (!UNPRINTABLE.test(character)) return character;
  const [prefix, digits] = character <= '\xff' ? ['x', 2] : character.length === 1 ? ['u', 4] : ['U', 8];
  return `\\${prefix}${hexOf(character, digits).toUpperCase()}`;
}

/** Numbers within keys count by value, and letters come after other characters unless a number has just begun. */
function compareKeys(a: string, b: string): number {
  let at = 0;
  while (at < a.length && a[at] === b[at]) at++;
  if (at === a.length || at === b.length) return a.length - b.length;
  const [isLetterA, isLetterB] = [a, b].map((key) => /\p{L}/u.test(key.charAt(at)));
  const byCode = a.charCodeAt(at) - b.charCodeAt(at);
  if (isLetterA && isLetterB) return byCode;
  const shared = /\d{0,20}$/.exec(a.slice(Math.max(0, at - 20), at))?.[0] ?? '';
  if (isLetterA || isLetterB) return Boolean(shared) === isLetterA ? -1 : 1;
  const [digitsA = '', digitsB = ''] = [a, b].map((key) => /^\d{0,20}/.exec(key.slice(at))?.[0]);
  return Number(BigInt(shared + digitsA) - BigInt(shared + digitsB)) || digitsA.length - digitsB.length || byCode;
}
