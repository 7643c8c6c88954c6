import { Decimal } from 'decimal.js';
import stripJsonComments from 'strip-json-comments';
import { Failure } from '../../base/failure.ts';
import type { Setting } from '../../sources/azure/store.ts';
import { Budget } from '../../template/budget.ts';
import { bufferOf, bytesOf, encode } from '../../template/bytes.ts';
import { TemplateFault } from '../../template/fault.ts';
import { readJson, writeJson } from '../../template/format/json.ts';
import { readYaml } from '../../template/format/yaml-reader.ts';
import { writeYaml } from '../../template/format/yaml-writer.ts';
import { dict, integerIn, is, list, type Dict, type Value } from '../../template/values.ts';
import { badKey, type Entry } from './selection.ts';
import type { Layout } from './spec.ts';
import { nest } from './tree.ts';

/** Documents are held as Go holds them, so that they are written as upstream wrote them, and numbers keep their digits. */
export type Document = Dict;

const FLAGS_KEY = 'feature_management';
const DEEPEST_KEY = 100;

export function documentOf(entries: Entry[], { separator }: Layout): Document {
  // A longer key comes after the JSON value that it overrides.
  const sorted = entries.toSorted((a, b) => (a.key < b.key ? -1 : 1));
  if (separator === undefined) return dict(sorted.map((entry) => [encode(entry.key), valueOf(entry)]));
  return nest(
    sorted.map((entry) => {
      const path = entry.key.split(separator);
      if (path.length > DEEPEST_KEY) throw badKey(entry.from, `It has over ${DEEPEST_KEY} parts. Shorten it.`);
      return [path, valueOf(entry)];
    }),
  );
}

export function flagsOf(flags: Setting[], endpoint: URL): Value {
  const items = flags.map(({ key, label, value = '', etag }) => {
    const flag = parsed(key, value);
    if (!is(flag, 'dict')) throw badKey(key, 'A feature flag must be a JSON object. Correct it.');
    const telemetry = flag.entries.get('telemetry');
    if (!is(telemetry, 'dict') || telemetry.entries.get('enabled') !== true) return flag;
    const metadata = telemetry.entries.get('metadata');
    const reference = `${endpoint.origin}/kv/${key}${label?.trim() ? `?label=${label}` : ''}`;
    const added: [string, Value][] = [
      ['ETag', encode(etag)],
      ['FeatureFlagReference', encode(reference)],
    ];
    telemetry.entries.set('metadata', dict([...(is(metadata, 'dict') ? metadata.entries : []), ...added]));
    return flag;
  });
  return dict([['feature_flags', list(items)]]);
}

export function flagsIn(document: Document): Value | undefined {
  return document.entries.get(FLAGS_KEY);
}

export function withFlags(document: Document, flags: Value): Document {
  return dict([...document.entries, [FLAGS_KEY, flags]]);
}

export function writeDocument(document: Document, { type }: Layout): Buffer {
  try {
    return bufferOf(type === 'json' ? writeJson(document) : `${writeYaml(document)}\n`);
  } catch (error) {
    if (!(error instanceof TemplateFault)) throw error;
    throw new Failure('InvalidTarget', `The ${type} file would pass Kubernetes' limit of 1 MiB. Narrow the selectors.`);
  }
}

/** Undefined if the file holds none. */
export function readDocument(file: Buffer | undefined, { type }: Layout): Document | undefined {
  try {
    const value = file && (type === 'json' ? readJson : readYaml)(bytesOf(file), newBudget());
    return is(value, 'dict') ? value : undefined;
  } catch (error) {
    if (error instanceof TemplateFault) return undefined;
    throw error;
  }
}

/** Numbers count by their exact value, so that `1e+06` is 1000000. */
export function isSame(a: Value | undefined, b: Value | undefined): boolean {
  if (is(a, 'dict') && is(b, 'dict')) {
    return a.entries.size === b.entries.size && [...a.entries].every(([key, item]) => isSame(item, b.entries.get(key)));
  }
  if (is(a, 'list') && is(b, 'list'))
    return a.items.length === b.items.length && a.items.every((item, index) => isSame(item, b.items[index]));
  const [first, second] = [a, b].map((value) =>
    is(value, 'numeral') ? value.digits : integerIn(value ?? null)?.toString(),
  );
  return first !== undefined && second !== undefined ? new Decimal(first).equals(second) : a === b;
}

/** A JSON value that does not parse stays text. */
function valueOf({ from, value, isJson }: Entry): Value {
  if (value === undefined) return null;
  const json = isJson ? parsed(from, value) : undefined;
  return json === undefined ? encode(value.toWellFormed()) : json;
}

function parsed(key: string, text: string): Value | undefined {
  try {
    return readJson(encode(stripJsonComments(text.toWellFormed())), newBudget());
  } catch (error) {
    throw error instanceof TemplateFault ? badKey(key, 'Its JSON nests too deep. Flatten it.') : error;
  }
}

function newBudget(): Budget {
  return new Budget(0, async () => {});
}
