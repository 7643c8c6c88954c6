import { describe, onTestFinished } from 'vitest';
import { keyferry, logged } from '../../scripts/local-cluster/operator.ts';
import { CLOUDS } from '../../shared/base/identity.ts';
import { fetchAnswer, jsonLines, stopAll } from '../stand-ins/platforms/platform.ts';
import { cloudContract, hostContract } from '../support/contract.ts';
import { World } from '../support/world.ts';

const world = new World({ clouds: true });

describe.each(CLOUDS)('the %s zip', (cloud) => {
  cloudContract(world, cloud);
});

describe('the local host', () => {
  hostContract(world, async () => {
    // Its own tick comes at each whole minute, and must not fall into the test.
    const secondsLeft = 60 - new Date().getSeconds();
    if (secondsLeft < 8) await new Promise((resolve) => setTimeout(resolve, secondsLeft * 1000 + 200));
    const token = 'a-token-for-the-contract';
    const access = ['--kubeconfig', world.accounts.function];
    const serve = keyferry(['serve', '--listen', '127.0.0.1:0', ...access], { KEYFERRY_TOKEN: token });
    const processes = new Map([['serve', serve]]);
    onTestFinished(() => stopAll(processes));
    const { url } = await logged(serve, 'Serving the function.');
    return {
      processes,
      call: (call) =>
        fetchAnswer(String(url), { ...call, headers: { ...call.headers, authorization: `Bearer ${token}` } }),
      async tick() {
        processes.set('tick', keyferry(['resync', ...access]));
        return (await processes.get('tick')!.exited) !== 2;
      },
      logs: () =>
        jsonLines([...processes.values()].flatMap(({ stderr }) => stderr)).map((entry: any) => ({
          ...entry,
          shownAs: entry.level,
        })),
      stop: () => stopAll(processes),
    };
  });
});
