// Installs whatever is missing, then runs a command with it on PATH. It has to work on a fresh clone
// and on an old Node, so it and ./setup are plain JavaScript with no dependencies.
import { spawn } from 'node:child_process';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { run, say } from './setup/commands.js';
import { installEmulators, installPackages } from './setup/packages.js';
import { provide } from './setup/provide.js';
import { CONTROL_PLANE, DEPLOY_CHECKS, NODE } from './setup/toolsets.js';

const root = fileURLToPath(new URL('..', import.meta.url));
const words = process.argv.slice(2);
const needsDeployChecks = words[0] === '--deploy';
const needsCluster = needsDeployChecks || words[0] === '--cluster';
const [command = '', ...commandArguments] = needsCluster ? words.slice(1) : words;
const { env } = process;

try {
  for (const toolset of [...(needsDeployChecks ? DEPLOY_CHECKS : []), ...(needsCluster ? [CONTROL_PLANE] : []), NODE]) {
    const folder = await provide(toolset, join(root, '.tools'), env);
    if (folder) env.PATH = `${folder}${delimiter}${env.PATH}`;
  }
  env.PATH = `${join(root, 'node_modules', '.bin')}${delimiter}${env.PATH}`;
  await installPackages(root, env);
  if (needsDeployChecks) await installEmulators(root, env);
  if (needsCluster) {
    say('Building dist/keyferry.js and the chart');
    await run('node', [join(root, 'scripts', 'build.js')], env);
  }
} catch (error) {
  say(`Set-up failed. ${error instanceof Error ? error.message : String(error)}`);
  process.exit(2);
}

const child = spawn(command, commandArguments, { stdio: 'inherit', cwd: root });
for (const signal of /** @type {const} */ (['SIGINT', 'SIGTERM', 'SIGHUP']))
  process.on(signal, () => child.kill(signal));
child.on('exit', (code) => process.exit(code ?? 1));
