import { posix } from 'node:path';
import type { Bytes } from '../bytes.ts';
import { onText, type Functions } from '../signature.ts';

const base = onText((path) => (path === '' ? '.' : posix.basename(path) || '/'));
const dir = onText((path) => cleaned(path.slice(0, path.lastIndexOf('/') + 1)));
const clean = onText(cleaned);
const ext = onText((path) => (path.lastIndexOf('.') > path.lastIndexOf('/') ? path.slice(path.lastIndexOf('.')) : ''));
const isAbs = onText((path) => path.startsWith('/'));

// Operators run on Linux, where the two families are the same.
export const PATHS: Functions = {
  base,
  dir,
  clean,
  ext,
  isAbs,
  osBase: base,
  osDir: dir,
  osClean: clean,
  osExt: ext,
  osIsAbs: isAbs,
};

function cleaned(path: Bytes): Bytes {
  return posix.normalize(path).replace(/(?<=[^])\/$/, '');
}
