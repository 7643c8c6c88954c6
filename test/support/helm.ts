import { join } from 'node:path';
import { loadAll } from 'js-yaml';
import type { ControlPlane } from '../../scripts/local-cluster/control-plane.ts';
import { ROOT } from '../../scripts/local-cluster/operator.ts';
import { runToEnd, succeed } from './processes.ts';

export const CHART = join(ROOT, 'infra', 'chart');

const asFlags = (values: object) =>
  Object.entries(values).flatMap(([key, value]) => ['--set-json', `${key}=${JSON.stringify(value)}`]);

export function helm(plane: ControlPlane | undefined, words: string[], values: object = {}) {
  return runToEnd('helm', [...words, ...asFlags(values)], { KUBECONFIG: plane?.adminKubeconfig ?? '/dev/null' });
}

export async function rendered(values: object = {}): Promise<any[]> {
  return loadAll(await succeed(helm(undefined, ['template', 'keyferry', CHART], values))).filter(Boolean);
}
