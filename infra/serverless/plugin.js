// Plain JavaScript, since `npx serverless` runs on the user's own Node.
import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { completeChart } from '../../scripts/build/chart.js';
import { functionZip } from '../../scripts/build/function-zip.js';
import { deployedValues } from '../aws/deployed-values.js';
import { AZURE } from '../azure/driver.js';
import { GCP } from '../gcp/driver.js';
import { missingProgramLines } from './programs.js';
import { missingLines, readRequest, Refusal } from './request.js';
import { TOFU_PROVIDER } from './stacks.js';
import { copyModule, tofuStack, ZIP } from './tofu.js';
import { valuesText, writeValuesFile } from './values-file.js';

/**
 * @typedef {object} Stack
 * @property {(packageFolder: string) => Promise<object>} deploy gives the chart's values
 * @property {() => Promise<object | undefined>} values
 * @property {() => Promise<void>} remove
 *
 * @typedef {{log: {notice(text: string): void}, writeText(text: string): void}} Output
 */

const DRIVERS = { gcp: GCP, azure: AZURE };
const RECEIPT = 'keyferry-request.json';

/** Builds the zip and writes the values file for every cloud, and is the provider for those that run on OpenTofu. */
export default class KeyferryPlugin {
  /** @type {any} */ #serverless;
  /** @type {import('./request.js').Options} */ #options;
  /** @type {Output} */ #output;

  /**
   * @param {any} serverless
   * @param {import('./request.js').Options} options
   * @param {Output} output
   */
  constructor(serverless, options, output) {
    this.#serverless = serverless;
    this.#options = options;
    this.#output = output;
    /** @type {Record<string, () => unknown>} */
    const hooks = {
      initialize: () => this.#check(),
      'before:package:createDeploymentArtifacts': () => this.#package(),
    };
    if (serverless.service.provider.name === 'aws') {
      hooks['after:deploy:finalize'] = async () => this.#handOver(await deployedValues(serverless.getProvider('aws')));
      hooks['after:info:info'] = async () => this.#show(await deployedValues(serverless.getProvider('aws')));
    } else {
      serverless.configSchemaHandler.defineProvider(TOFU_PROVIDER, { provider: { properties: {} } });
      serverless.setProvider(TOFU_PROVIDER, this);
      const region = { options: { region: { usage: 'Region of the service', shortcut: 'r', type: 'string' } } };
      this.commands = { package: region, deploy: region, info: region, remove: region };
      hooks['package:cleanup'] = () => rm(join(this.#root, '.serverless'), { recursive: true, force: true });
      hooks['deploy:deploy'] = async () => this.#handOver(await this.#tofu.deploy(this.#packageFolder));
      hooks['info:info'] = async () => this.#show(await this.#tofu.values());
      hooks['remove:remove'] = () => this.#tofu.remove();
    }
    this.hooks = Object.fromEntries(Object.entries(hooks).map(([name, hook]) => [name, () => this.#plainly(hook)]));
  }

  /** @returns {string} */
  get #root() {
    return this.#serverless.serviceDir;
  }

  /** @returns {string} */
  get #packageFolder() {
    return resolve(this.#root, this.#options.package ?? '.serverless');
  }

  /** @returns {import('./request.js').Request} */
  get #request() {
    return readRequest(this.#options, this.#serverless.configurationInput.params);
  }

  /** @returns {Stack} */
  get #tofu() {
    const request = this.#request;
    return tofuStack(request, DRIVERS[/** @type {'gcp' | 'azure'} */ (request.cloud)], this.#root);
  }

  /**
   * @param {() => unknown} hook
   * @returns {Promise<void>}
   */
  async #plainly(hook) {
    try {
      await hook();
    } catch (error) {
      throw error instanceof Refusal ? new this.#serverless.classes.Error(error.message, 'KEYFERRY_REFUSAL') : error;
    }
  }

  /** Names all that is missing at once, before anything is built or created. */
  async #check() {
    const request = this.#request;
    const { cloud, missing } = request;
    const command = this.#serverless.processedInput.commands.join(' ');
    if (command === 'package' && cloud === 'aws' && missing.length > 0) {
      this.#output.log.notice(`Without ${missing.join(' and ')}, this package can be looked at but not deployed.`);
    }
    if (command === 'deploy function') throw new Refusal('The functions share one zip. Use `serverless deploy`.');
    if (!['deploy', 'info', 'remove'].includes(command)) return;
    const isDeploy = command === 'deploy';
    const programs = cloud === 'aws' ? [] : ['tofu', ...(isDeploy ? DRIVERS[cloud].programs : [])];
    const lines = [...missingLines(request, isDeploy ? missing : ['state']), ...missingProgramLines(programs)];
    if (lines.length > 0) throw new Refusal(lines.join('\n'));

    if (!isDeploy || !this.#options.package) return;
    const receipt = await readFile(join(this.#packageFolder, RECEIPT), 'utf8').catch(() => undefined);
    if (receipt !== this.#receipt) {
      throw new Refusal(
        `${this.#options.package} was not packaged for this cloud, stage and parameters. Package it again.`,
      );
    }
  }

  /**
   * What a package depends on. A CloudFormation template has the parameters in it; a module gets them at deploy.
   * @returns {string}
   */
  get #receipt() {
    const { cloud, stage, parameters } = this.#request;
    return JSON.stringify(cloud === 'aws' ? { cloud, stage, parameters } : { cloud });
  }

  async #package() {
    const { cloud } = this.#request;
    // The built-in provider moves its folder to the one of --package by itself.
    const folder = cloud === 'aws' ? join(this.#root, '.serverless') : this.#packageFolder;
    await mkdir(folder, { recursive: true });
    await writeFile(join(folder, ZIP), await functionZip(cloud));
    await writeFile(join(folder, RECEIPT), this.#receipt);
    if (cloud !== 'aws') await copyModule(join(this.#root, 'infra'), folder, cloud);
  }

  /** @param {object} values */
  async #handOver(values) {
    const file = await writeValuesFile(this.#root, this.#request, values);
    await completeChart();
    this.#output.log.notice(
      `\nWrote ${file}. Now install the cluster's half:\n  helm upgrade --install keyferry infra/chart -n keyferry-system --create-namespace --reset-then-reuse-values -f ${file}`,
    );
  }

  /** @param {object | undefined} values */
  #show(values) {
    if (!values) throw new Refusal('The last deploy did not finish. Deploy again, or remove the stack.');
    this.#output.writeText(`# The chart's values\n${valuesText(values)}`);
  }
}
