import { cp, mkdir, readdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { heapOptions } from './heap.js';
import { runProgram } from './programs.js';
import { Refusal } from './request.js';

/**
 * What one cloud adds to its OpenTofu module.
 * @typedef {object} TofuCloud
 * @property {string[]} programs what `deploy` needs besides tofu
 * @property {(state: string, stage: string) => object} backend
 * @property {(parameters: import('./request.js').Request['parameters'], zip: string) => Promise<object>} variables
 * @property {(outputs: Record<string, any>, zip: string) => Promise<void>} [afterApply]
 */

export const ZIP = 'keyferry.zip';

/**
 * Copies a module, and the file beside it that it reads.
 * @param {string} from holds a folder named after the cloud
 * @param {string} to
 * @param {string} cloud
 * @returns {Promise<void>}
 */
export async function copyModule(from, to, cloud) {
  const folder = join(to, cloud);
  await mkdir(folder, { recursive: true });
  // The providers that were downloaded stay. The module pins their versions, so it needs no lock file.
  for (const name of await readdir(folder))
    if (name !== '.terraform') await rm(join(folder, name), { recursive: true });
  for (const name of await readdir(join(from, cloud))) {
    if (name.endsWith('.tf')) await cp(join(from, cloud, name), join(folder, name));
  }
  await cp(join(from, 'alarms.json'), join(to, 'alarms.json'));
}

/**
 * One stage's stack, worked on in a folder of its own.
 * @param {import('./request.js').Request} request
 * @param {TofuCloud} driver
 * @param {string} root the project
 * @returns {import('./plugin.js').Stack}
 */
export function tofuStack({ cloud, stage, parameters: { state = '', ...parameters } }, driver, root) {
  const home = join(root, '.keyferry', `${cloud}-${stage}`);
  const cwd = join(home, cloud);
  /** @type {(name: string, content: object) => Promise<void>} */
  const writeJson = (name, content) => writeFile(join(cwd, name), JSON.stringify(content, undefined, 2));

  /** @type {(modulesFolder: string) => Promise<void>} */
  const open = async (modulesFolder) => {
    await copyModule(modulesFolder, home, cloud);

    const backend = state === 'local' ? { local: { path: '../terraform.tfstate' } } : driver.backend(state, stage);
    await writeJson('backend.tf.json', { terraform: { backend } });
    await runProgram(['tofu', 'init', '-input=false', '-reconfigure'], { cwd });
  };

  /** @type {(verb: string, variables: object) => Promise<void>} */
  const change = async (verb, variables) => {
    // In a variables file, unlike in a module, text is never a template.
    await writeJson('terraform.tfvars.json', { stack: variables });
    await runProgram(['tofu', verb, '-input=false', '-auto-approve'], { cwd });
  };

  /** @type {() => Promise<Record<string, any>>} */
  const outputs = async () => {
    /** @type {Record<string, {value: unknown}>} */
    const all = await runProgram(['tofu', 'output', '-json'], { cwd, answers: true });
    if (!all.stack)
      throw new Refusal(`The state "${state}" has no stage ${stage} on ${cloud}. Check --stage and --param state.`);
    return Object.fromEntries(Object.entries(all).map(([name, { value }]) => [name, value]));
  };

  return {
    async deploy(packageFolder) {
      const zip = join(home, ZIP);
      await cp(join(packageFolder, ZIP), zip);
      const variables = {
        stage,
        nodeOptions: heapOptions(Number(parameters.memory)),
        ...(await driver.variables(parameters, zip)),
      };
      await open(packageFolder);
      await change('apply', variables);
      const applied = await outputs();
      await driver.afterApply?.(applied, zip);
      return applied.values;
    },
    async values() {
      await open(join(root, 'infra'));
      return (await outputs()).values;
    },
    async remove() {
      await open(join(root, 'infra'));
      await change('destroy', (await outputs()).stack);
    },
  };
}
