import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect, type AddressInfo } from 'node:net';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { keyferry } from '../../scripts/local-cluster/operator.ts';
import { ClusterClient } from '../../shared/cluster/client.ts';
import { connectionFor, World } from '../support/world.ts';

const world = new World();
const newClient = (timeoutMs?: number, kubeconfig = world.accounts.function) =>
  new ClusterClient(connectionFor(kubeconfig), { concurrency: 4, timeoutMs });

function variantOfKubeconfig(change: (config: any) => void): string {
  const config = JSON.parse(readFileSync(world.accounts.function, 'utf8'));
  change(config);
  const file = join(world.plane.folder, `${world.namespace}.kubeconfig`);
  writeFileSync(file, JSON.stringify(config));
  return file;
}

test('many requests share a few connections', async () => {
  const [client, before] = [newClient(), world.proxy.connections];
  await Promise.all(Array.from({ length: 100 }, () => client.get(world.secretRef('login'))));
  expect(world.proxy.connections - before).toBeLessThanOrEqual(4);
});

test('a kept connection that the server drops is replaced unnoticed', async () => {
  const client = newClient();
  await client.get(world.secretRef('login'));
  world.proxy.intercept = (_, response) => world.proxy.requests.length === 2 && response.destroy();
  expect(await client.get(world.secretRef('login'))).toBeDefined();
});

test('Retry-After is waited for, unless it lies beyond the deadline', async () => {
  const times: number[] = [];
  world.proxy.intercept = (_, response) =>
    times.push(performance.now()) === 1 && response.writeHead(429, { 'retry-after': '1' }).end();
  expect(await newClient().get(world.secretRef('login'))).toBeDefined();
  expect(times[1] - times[0]).toBeGreaterThan(990);
  world.proxy.intercept = (_, response) => response.writeHead(429, { 'retry-after': '600' }).end();
  await expect(newClient().get(world.secretRef('login'))).rejects.toThrow('HTTP 429');
});

test('a reply that never ends hits the deadline', async () => {
  world.proxy.intercept = (_, response) => response.writeHead(200).write('{');
  await expect(newClient(300).get(world.secretRef('login'))).rejects.toThrow('did not answer within 0.3 s');
});

test('a credential plugin runs once for many requests', async () => {
  const calls = join(world.plane.folder, 'plugin-calls');
  const kubeconfig = variantOfKubeconfig(({ users: [entry] }) => {
    const script = `echo call >> ${calls}; echo '${JSON.stringify({ status: { token: entry.user.token } })}'`;
    entry.user = { exec: { command: 'sh', args: ['-c', script] } };
  });
  const client = newClient(undefined, kubeconfig);
  await Promise.all(Array.from({ length: 20 }, () => client.get(world.secretRef('login'))));
  expect(readFileSync(calls, 'utf8')).toBe('call\n');
});

test("the built command goes through the kubeconfig's proxy-url", async () => {
  const tunnels: unknown[] = [];
  const proxy = createServer().on('connect', ({ url }, socket) => {
    tunnels.push(url);
    const upstream = connect(Number(new URL(world.proxy.url).port), '127.0.0.1', () =>
      socket.write('HTTP/1.1 200 OK\r\n\r\n'),
    );
    for (const end of [socket, upstream]) end.on('error', () => {});
    socket.pipe(upstream).pipe(socket);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  const kubeconfig = variantOfKubeconfig(
    ({ clusters: [{ cluster }] }) =>
      (cluster['proxy-url'] = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`),
  );
  const status = keyferry(['status', '--kubeconfig', kubeconfig]);
  expect([await status.exited, status.stderr]).toEqual([0, []]);
  expect(tunnels).toContain(new URL(world.proxy.url).host);
  proxy.close();
});
