import compare from 'semver/functions/compare.js';
import { STEP_COST } from '../budget.ts';
import type { Bytes } from '../bytes.ts';
import { fault, orFault } from '../fault.ts';
import { fn, onText, type Functions, type TemplateFunction } from '../signature.ts';
import { integer, typeOf, type Struct, type Value } from '../values.ts';

interface Version {
  numbers: bigint[];
  prerelease: string;
  metadata: string;
}

const TYPE = '*semver.Version';
const LABELS = String.raw`(?:-([\dA-Za-z-]+(?:\.[\dA-Za-z-]+)*))?(?:\+([\dA-Za-z-]+(?:\.[\dA-Za-z-]+)*))?`;
const VERSION = new RegExp(String.raw`^v?(\d+(?:\.\d+){0,2})${LABELS}$`);
const CONSTRAINT = new RegExp(String.raw`^(=|!=|>=?|=>|<=?|=<|~>?|\^|)v?([\dxX*]+(?:\.[\dxX*]+){0,2})(${LABELS})$`);
const LONGEST = 256;

export const VERSIONS: Functions = {
  semver: onText((text) => versionValue(text)),
  semverCompare: fn(['string', 'string'], (range, text, budget) => {
    budget.spend(range.length * STEP_COST);
    if (range.length > LONGEST) fault(`the constraint is longer than ${LONGEST} characters`);
    const version = parseVersion(text);
    return range
      .split('||')
      .map((all) => satisfiesAll(version, all))
      .includes(true);
  }),
};

function parseVersion(text: Bytes): Version {
  const [, numbers, prerelease = '', metadata = ''] = (text.length <= LONGEST && VERSION.exec(text)) || [];
  if (numbers === undefined || /(^|\.)0\d+(\.|$)/.test(prerelease)) fault('the text is not a version');
  return { numbers: `${numbers}.0.0`.split('.', 3).map(BigInt), prerelease, metadata };
}

function spell({ numbers, prerelease, metadata }: Version): string {
  return `${numbers.join('.')}${prerelease && `-${prerelease}`}${metadata && `+${metadata}`}`;
}

function order(a: Version, b: Version): number {
  return orFault('a number in the version is too large', () => compare(spell(a), spell(b)));
}

/** The semver package reads ranges by npm's rules, which differ for partial versions and prereleases. */
function satisfiesAll(version: Version, text: string): boolean {
  const constraints = text
    .replace(/(\S+)\s+-\s+(\S+)/g, '>=$1,<=$2')
    .replace(/([=<>~^])\s+/g, '$1')
    .trim()
    .split(/\s*,\s*|\s+/)
    .map((constraint) => {
      const [, operator = '', numbers = fault('the constraint is not valid'), labels = ''] =
        CONSTRAINT.exec(constraint) ?? [];
      const parts = numbers.split('.');
      const given = [...parts, 'x'].findIndex((part) => /^[xX*]$/.test(part));
      return { operator, given, bound: parseVersion((parts.slice(0, given).join('.') || '0') + labels) };
    });
  if (version.prerelease && !constraints.some(({ bound }) => bound.prerelease)) return false;
  return constraints.every(({ operator, given, bound }) => satisfies(version, operator, bound, given));
}

/** `given` counts the numbers of the bound that are not wildcards. */
function satisfies(version: Version, operator: string, bound: Version, given: number): boolean {
  const sign = order(version, bound);
  const shares = (count: number): boolean =>
    version.numbers.slice(0, count).every((number, index) => number === bound.numbers[index]);
  const isAbove = given === 3 || given === 0 ? sign > 0 : sign > 0 && !shares(given);
  const isInTilde =
    sign >= 0 && ((given === 3 && bound.numbers.every((number) => !number)) || shares(Math.min(given, 2)));
  switch (operator) {
    case '<':
      return sign < 0;
    case '>':
      return isAbove;
    case '>=':
    case '=>':
      return sign >= 0;
    case '<=':
    case '=<':
      return given === 0 ? shares(2) : !isAbove;
    case '!=':
      return given === 3 || given === 0
        ? sign !== 0
        : !shares(given) || (given === 2 && version.prerelease !== bound.prerelease);
    case '~':
    case '~>':
      return isInTilde;
    case '^':
      return sign >= 0 && shares(Math.min(given, bound.numbers.findIndex(Boolean) + 1 || 3));
    default:
      return given === 3 ? sign === 0 : isInTilde;
  }
}

function versionValue(original: Bytes): Struct {
  const version = parseVersion(original);
  const { numbers, prerelease, metadata } = version;
  const text = spell(version);
  const constant = (value: Value): TemplateFunction => fn([], () => value);
  const number = (index: number): TemplateFunction => constant(integer('uint64', numbers[index] ?? 0n));
  const comparing = (result: (sign: number) => Value): TemplateFunction =>
    fn(['struct'], (other) =>
      result(
        order(
          version,
          parseVersion(other.type === TYPE ? (other.text ?? '') : fault(`it takes ${TYPE}, not ${typeOf(other)}`)),
        ),
      ),
    );
  const next = (index: number): TemplateFunction =>
    fn([], () => {
      const raised = (numbers[index] ?? 0n) + BigInt(index < 2 || !prerelease);
      return versionValue(
        (original.startsWith('v') ? 'v' : '') + [...numbers.slice(0, index), raised, 0n, 0n].slice(0, 3).join('.'),
      );
    });
  return {
    form: 'struct',
    type: TYPE,
    fields: {},
    text,
    marshalled: text,
    methods: {
      Major: number(0),
      Minor: number(1),
      Patch: number(2),
      Prerelease: constant(prerelease),
      Metadata: constant(metadata),
      Original: constant(original),
      String: constant(text),
      IncMajor: next(0),
      IncMinor: next(1),
      IncPatch: next(2),
      Compare: comparing(BigInt),
      Equal: comparing((sign) => sign === 0),
      LessThan: comparing((sign) => sign < 0),
      LessThanEqual: comparing((sign) => sign <= 0),
      GreaterThan: comparing((sign) => sign > 0),
      GreaterThanEqual: comparing((sign) => sign >= 0),
    },
  };
}
