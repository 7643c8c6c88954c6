import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { ROOT } from '../../scripts/local-cluster/operator.ts';
import { runToEnd } from '../support/processes.ts';

// The API server will not proxy to loopback. So the pods get other addresses, in a network that reaches nothing else.
const ISOLATED = ['--map-root-user', '--net', 'sh', '-c'];
const NETWORK = 'ip link set lo up && ip address add 10.99.0.1/24 dev lo';
const isPermitted = spawnSync('unshare', [...ISOLATED, NETWORK]).status === 0;

test.skipIf(!isPermitted)(
  "the real kubeseal works through the real API server's service proxy",
  { timeout: 240_000 },
  async () => {
    const { code, stdout, stderr } = await runToEnd(
      'unshare',
      [...ISOLATED, `${NETWORK} && exec vitest run --mode isolated`],
      {},
      ROOT,
    );
    expect(code === 0 ? 'passed' : stdout + stderr).toBe('passed');
  },
);
