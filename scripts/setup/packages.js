import { createHash } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { run, say } from './commands.js';

/**
 * Runs `npm ci`, unless it has been run for this very lockfile.
 * @param {string} root
 * @param {NodeJS.ProcessEnv} env
 * @returns {Promise<void>}
 */
export async function installPackages(root, env) {
  const lockfile = await readFile(join(root, 'package-lock.json'));
  const wanted = createHash('sha256').update(lockfile).digest('hex');
  const receipt = join(root, 'node_modules', '.lockfile-installed');
  if ((await readFile(receipt, 'utf8').catch(() => '')) === wanted) return;
  say('Installing the npm packages');
  await run('npm', ['ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund'], env, root);
  await writeFile(receipt, wanted);
}
