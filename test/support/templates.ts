import { Failure } from '../../shared/base/failure.ts';
import { bytesOf } from '../../shared/template/bytes.ts';
import { Budget, compile, dotOf } from '../../shared/template/template.ts';
import { dict, type Value } from '../../shared/template/values.ts';

export const NOW_MS = Date.UTC(2030, 4, 17, 9, 30);

/** A dot as Helm has it: a dict of anything. */
export const DATA = { user: 'app', password: 'p@ss "wörd"\n', port: '5432', blank: '' };
const DOT = dict(Object.entries(DATA).map(([key, text]) => [key, bytesOf(Buffer.from(text))]));

export function dotFrom(values: Record<string, string | Buffer>): Value {
  return dotOf({ values: new Map(Object.entries(values).map(([key, value]) => [key, Buffer.from(value)])) });
}

export async function renderBytes(source: string, dot: Value = { ...DOT, entries: new Map(DOT.entries) }) {
  return compile('key', source).render(dot, new Budget(NOW_MS, async () => {}));
}

export async function render(source: string, values?: Record<string, string | Buffer>) {
  return (await renderBytes(source, values && dotFrom(values))).toString();
}

/** The output, or the failure. Any other error is a fault of ours. */
export function outcomeOf(source: string, values?: Record<string, string | Buffer>): Promise<Buffer | Failure> {
  return renderBytes(source, values && dotFrom(values)).catch((error) => {
    if (error instanceof Failure) return error;
    throw new Error(`Crashed on ${source}`, { cause: error });
  });
}
