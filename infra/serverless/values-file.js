import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { dump } from 'js-yaml';

/**
 * Writes the chart's values for one stack.
 * @param {string} root
 * @param {import('./request.js').Request} request
 * @param {object} values
 * @returns {Promise<string>} the file's name
 */
export async function writeValuesFile(root, { cloud, stage }, values) {
  const name = `values.${cloud}-${stage}.yaml`;
  const head =
    '# Each `serverless deploy` writes this file anew, so keep your settings in another. It holds no secret.\n';
  await writeFile(join(root, name), head + valuesText(values));
  return name;
}

/**
 * @param {object} values
 * @returns {string}
 */
export function valuesText(values) {
  return dump(values, { sortKeys: true, lineWidth: -1 });
}
