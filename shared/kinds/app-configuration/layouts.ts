import { quote } from '../../base/text.ts';
import type { Values, Write } from '../../engine/effects.ts';
import { isDataKey } from '../../engine/targets/payload.ts';
import { isStructured } from './checks.ts';
import { documentOf, isSame, readDocument, writeDocument, type Document } from './documents.ts';
import { badKey, type Entry } from './selection.ts';
import type { Layout } from './spec.ts';

export type LaidOut = Pick<Write, 'data' | 'isEquivalent'>;

/** With nothing selected there is no entry at all, and not an empty file. */
export function layOut(entries: Entry[], layout: Layout = {}): LaidOut {
  if (entries.length === 0) return { data: new Map() };
  if (isStructured(layout)) return asFile(documentOf(entries, layout), layout);
  const present = entries.flatMap(({ value, ...entry }) => (value === undefined ? [] : [{ ...entry, value }]));
  if (layout.type === 'properties') {
    const lines = present
      .toSorted((a, b) => (a.key < b.key ? -1 : 1))
      .map(({ key, value }) => oneLine(`${key}=${value}`));
    const sorted = (all: string[]): string => all.toSorted().join('\n');
    return file(
      layout,
      Buffer.from(lines.join('\n')),
      (found) => sorted(found.toString().split('\n')) === sorted(lines),
    );
  }
  const refused = present.find(({ key }) => !isDataKey(key));
  if (refused) {
    const problem = `Kubernetes would refuse ${quote(refused.key)} as a key. Use letters, digits, "-", "_" and ".", trim its prefix, or choose a file type.`;
    throw badKey(refused.from, problem, 'InvalidTarget');
  }
  return { data: new Map(present.map(({ key, value }) => [key, Buffer.from(value)])) };
}

export function asFile(document: Document, layout: Layout): LaidOut {
  return file(layout, writeDocument(document, layout), (found) => isSame(readDocument(found, layout), document));
}

function file({ key = '' }: Layout, content: Buffer, saysTheSame: (found: Buffer) => boolean): LaidOut {
  const isEquivalent = (found: Values): boolean => {
    const present = found.get(key);
    return found.size === 1 && present !== undefined && saysTheSame(present);
  };
  return { data: new Map([[key, content]]), isEquivalent };
}

/** Upstream escapes nothing. We escape only what would start a line, or swallow the next. */
function oneLine(text: string): string {
  const line = text.replaceAll('\r', '\\r').replaceAll('\n', '\\n');
  return line.replaceAll('\\\\', '').endsWith('\\') ? `${line}\\` : line;
}
