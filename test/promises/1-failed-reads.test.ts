import { describe, expect, test } from 'vitest';
import type { KmsStandIn } from '../stand-ins/kms.ts';
import { FOLDER, VALUES, World } from '../support/world.ts';

const world = new World();

const FAULTS: [string, NonNullable<KmsStandIn['tamper']>][] = [
  ['500', () => [500, { message: 'store fault' }]],
  ['429', () => [429, {}]],
  ['401, even to a new token', () => [401, {}]],
  ['403', () => [403, {}]],
  ['404', () => [404, { message: 'not found' }]],
  ['200 with HTML', () => [200, '<html>Sign in</html>']],
  ['200 with no body', () => [200, '']],
  ['200 with an empty object', () => [200, {}]],
  ['200 with an empty list', () => [200, { secrets: [] }]],
  ['200 with a null value', () => [200, { value: null, secrets: [{ secretKey: 'PASSWORD', secretValue: null }] }]],
  ['over 4 MiB', () => [200, { value: 'x'.repeat(4 * 1024 * 1024) }]],
  [
    'half a body',
    (_, response) =>
      void response.writeHead(200, { 'content-length': 99 }).write('{"value":"ab', () => response.destroy()),
  ],
  ['a reset', (_, response) => void response.writeHead(200).destroy()],
];

describe.each(['lux', 'infisical'] as const)('on %s, one read that answers', (dialect) => {
  test.each(FAULTS)('%s changes no target, though the other value has rotated', async (_, fault) => {
    await world.useKms(dialect);
    await world.sync();
    const before = await world.get(world.secretRef());
    world.kms.put(FOLDER, { USER: 'rotated' });
    world.kms.tamper = (call, response) => (/PASSWORD$|raw$/.test(call.path) ? fault(call, response) : undefined);
    await world.due();
    expect(await world.get(world.secretRef())).toEqual(before);
    expect((await world.ready()).status).toBe('False');
    expect((await world.ready()).reason).not.toBe('InternalError');
  });
});

test('a target that the API server would refuse keeps the others from being written', async () => {
  const targets = [{ secretName: 'fine' }, { secretName: 'typed', secretType: 'kubernetes.io/tls' }];
  await world.sync('app', {
    spec: { managedKubeSecretReferences: targets.map((target) => ({ ...target, secretNamespace: world.namespace })) },
  });
  expect((await world.ready()).message).toContain('data[tls.crt], data[tls.key]');
  expect(await world.data('fine')).toBeUndefined();
});

test('a failed read of the cluster is not taken for an absent object', async () => {
  await world.sync();
  world.proxy.intercept = ({ url }, response) => url.includes('/secrets/login') && response.writeHead(500).end();
  await world.due();
  expect((await world.ready()).reason).toBe('ClusterError');
  expect(await world.data()).toEqual(VALUES);
});
