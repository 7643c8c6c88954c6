import { writeFileSync } from 'node:fs';
import { request } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { ROOT } from '../../scripts/local-cluster/operator.ts';
import { Child, freePorts } from '../../scripts/local-cluster/processes.ts';
import type { AzureFunctions } from '../stand-ins/platforms/azure-functions.ts';
import { startFunction } from '../support/functions.ts';
import { stopAfterTest } from '../support/processes.ts';
import { VALUES, World } from '../support/world.ts';

const world = new World({ clouds: true });

test("what a tick leaves over goes through Azurite's queue under the function's own token, and is then synced", async () => {
  const { internet, azure } = world.sky;
  const [port] = await freePorts(1);
  const key = join(internet.folder, 'key.pem');
  writeFileSync(key, internet.tls.key);
  const azurite = new Child(
    join(ROOT, '.tools', 'emulators', 'node_modules', '.bin', 'azurite-queue'),
    [
      '--queueHost',
      '127.0.0.1',
      '--queuePort',
      String(port),
      '--oauth',
      'basic',
      '--cert',
      internet.env.NODE_EXTRA_CA_CERTS!,
      '--key',
      key,
      '--inMemoryPersistence',
      '--disableTelemetry',
      '--skipApiVersionCheck',
    ],
    internet.env,
    internet.folder,
  );
  stopAfterTest(azurite);
  await azurite.until('Azurite', () => azurite.stdout.some((line) => line.includes('successfully')));

  const origin = `https://127.0.0.1:${port}/devstoreaccount1`;
  const authorization = `Bearer ${await azure.tokenFor('host', 'https://storage.azure.com')}`;
  const storage = (method: string, path: string) =>
    new Promise<string>((resolve) => {
      const options = { method, ca: internet.tls.cert, headers: { authorization, 'x-ms-version': '2025-01-05' } };
      request(origin + path, options, (response) => resolve(text(response))).end();
    });

  const host = (await startFunction(world.sky, 'azure', {
    KEYFERRY_QUEUE: `${origin}/keyferry-work`,
  })) as AzureFunctions;
  const { queueName } = (await host.trigger('queueTrigger')).binding;
  const names = Array.from({ length: 130 }, (_, index) => String(index).padEnd(253, 'x'));
  await Promise.all(names.map((name) => world.apply(name)));
  world.refuseWrites();
  expect(await host.tick()).toBe(false);
  await expect.poll(() => host.logs().at(-1)?.cause).toContain('QueueNotFound');

  await storage('PUT', `/${queueName}`);
  expect(await host.tick()).toBe(true);
  world.proxy.intercept = undefined;
  const messages = [
    ...(await storage('GET', `/${queueName}/messages?numofmessages=32`)).matchAll(/<MessageText>([^<]+)/g),
  ];
  expect(await Promise.all(messages.map(([, encoded]) => host.deliver(atob(encoded!))))).toEqual([true, true]);
  expect(await Promise.all(names.map((name) => world.data(name)))).toEqual(names.map(() => VALUES));
});
