import { createHash } from 'node:crypto';
import { cp, readFile, realpath, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { findProgram, run, say } from './commands.js';

/**
 * Runs `npm ci`, unless it has been run for this very lockfile.
 * @param {string} root
 * @param {NodeJS.ProcessEnv} env
 * @param {{title?: string, runScripts?: boolean}} [options]
 * @returns {Promise<void>}
 */
export async function installPackages(root, env, { title = 'the npm packages', runScripts = false } = {}) {
  const lockfile = await readFile(join(root, 'package-lock.json'));
  const wanted = createHash('sha256').update(lockfile).digest('hex');
  const receipt = join(root, 'node_modules', '.lockfile-installed');
  if ((await readFile(receipt, 'utf8').catch(() => '')) === wanted) return;
  say(`Installing ${title}`);
  await run('npm', ['ci', '--include=dev', `--ignore-scripts=${!runScripts}`, '--no-audit', '--no-fund'], env, root);
  await writeFile(receipt, wanted);
}

/**
 * Azurite, and Lambda's runtime client. The second is compiled, against the headers of the Node that will run it.
 * @param {string} root
 * @param {NodeJS.ProcessEnv} env
 * @returns {Promise<void>}
 */
export async function installEmulators(root, env) {
  const folder = join(root, '.tools', 'emulators');
  await cp(join(root, 'test', 'deploy', 'emulators'), folder, { recursive: true });
  const node = join(await realpath(findProgram('node', env.PATH) ?? ''), '..', '..');
  const headers = { npm_config_nodedir: node, CPLUS_INCLUDE_PATH: join(node, 'include') };
  const title = 'Azurite and aws-lambda-ric, which needs cmake and g++';
  await installPackages(folder, { ...env, ...headers }, { title, runScripts: true });
}
