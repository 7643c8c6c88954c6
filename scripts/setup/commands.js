import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';

/** @param {string} message */
export function say(message) {
  process.stderr.write(`[set-up] ${message}\n`);
}

/**
 * @param {string} program
 * @param {string | undefined} searchPath
 * @returns {string | undefined}
 */
export function findProgram(program, searchPath = '') {
  return searchPath
    .split(delimiter)
    .filter(Boolean)
    .map((folder) => join(folder, program))
    .find((path) => existsSync(path));
}

/**
 * Its output goes to stderr, so that stdout holds only what the user asked for.
 * @param {string} program
 * @param {string[]} programArguments
 * @param {NodeJS.ProcessEnv} env
 * @param {string} [cwd]
 * @returns {Promise<void>}
 */
export async function run(program, programArguments, env, cwd) {
  const [code] = await once(spawn(program, programArguments, { env, cwd, stdio: ['ignore', 2, 2] }), 'exit');
  if (code !== 0) throw new Error(`"${program} ${programArguments.join(' ')}" failed; its output is above.`);
}
