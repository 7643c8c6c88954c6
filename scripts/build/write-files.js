import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

/**
 * Leaves these files in the folder, and no others.
 * @param {string} folder
 * @param {import('./bundle.js').Files} files
 * @returns {Promise<void>}
 */
export async function writeFiles(folder, files) {
  await rm(folder, { recursive: true, force: true });
  await mkdir(folder, { recursive: true });
  await Promise.all(Object.entries(files).map(([name, contents]) => writeFile(join(folder, name), contents)));
}
