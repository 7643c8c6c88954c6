import type { Cloud } from '../../../shared/base/identity.ts';
import { AzureFunctions } from './azure-functions.ts';
import { CloudRun } from './cloud-run.ts';
import { Lambda } from './lambda.ts';
import type { Platform } from './platform.ts';

export type Launch = (folder: string, env: NodeJS.ProcessEnv) => Platform;

export const PLATFORMS: Record<Cloud, Launch> = {
  aws: (folder, env) => new Lambda(folder, env),
  gcp: (folder, env) => new CloudRun(folder, env),
  azure: (folder, env) => new AzureFunctions(folder, env),
};
