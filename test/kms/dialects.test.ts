import { beforeEach, describe, expect, test } from 'vitest';
import { FOLDER, LOGIN, VALUES, World } from '../support/world.ts';

const world = new World();

describe.each(['hanzo-cloud', 'lux', 'hanzo-kms', 'infisical'] as const)('on a %s server', (dialect) => {
  beforeEach(() => world.useKms(dialect));

  test.each(['', '/', '/api', '/api// '])(
    'syncs the listed keys and no others, with hostAPI ending in "%s"',
    async (ending) => {
      world.kms.put(FOLDER, { OTHER: 'not listed' });
      await world.sync('app', { spec: { hostAPI: world.kms.url + ending } });
      expect(await world.data()).toEqual(VALUES);
      expect(await world.conditions()).toMatchObject({
        authenticated: { status: 'True', reason: 'OK', message: expect.stringContaining('UNIVERSAL_MACHINE_IDENTITY') },
        synced: { status: 'True', reason: 'OK' },
        ready: { status: 'True', observedGeneration: 1 },
      });
    },
  );

  test('a bad credential is Authenticated=False', async () => {
    await world.patch(world.secretRef('login'), { stringData: { clientSecret: 'wrong' } });
    await world.sync();
    expect(await world.conditions()).toMatchObject({
      authenticated: { status: 'False', reason: 'Error' },
      synced: { status: 'False', reason: 'Error' },
      ready: { reason: 'LoginRejected' },
    });
    expect(await world.data()).toBeUndefined();
  });

  test('missing values are Authenticated=True and Synced=False, and are all named', async () => {
    await world.sync('app', { scope: { keys: ['USER', 'NOPE', 'NADA'] } });
    expect(await world.conditions()).toMatchObject({
      authenticated: { status: 'True' },
      synced: { status: 'False', message: expect.stringContaining('no "NOPE", "NADA" in "/app"') },
      ready: { reason: 'ValueMissing' },
    });
  });

  test('a folder that does not exist names the values that were wanted from it', async () => {
    await world.sync('app', { scope: { secretsPath: '/nowhere' } });
    expect((await world.ready()).message).toContain('no "USER", "PASSWORD" in "/nowhere"');
  });

  test('a value that the credential may not read is denied, not missing', async () => {
    world.kms.addIdentity({
      clientId: 'narrow',
      clientSecret: LOGIN.clientSecret,
      project: 'acme',
      denied: ['PASSWORD'],
    });
    await world.patch(world.secretRef('login'), { stringData: { clientId: 'narrow' } });
    await world.sync();
    expect(await world.ready()).toMatchObject({
      reason: 'AccessDenied',
      message: expect.stringContaining('"PASSWORD"'),
    });
    expect(await world.data()).toBeUndefined();
    expect(world.kms.count('login')).toBe(1);
  });

  test('keeps a token, and renews it before its own expiry whatever expiresIn says', async () => {
    world.kms.tokenLifetimeSeconds = 600;
    await world.sync();
    world.nowMs += 500_000;
    await world.due();
    expect(world.kms.count('login')).toBe(1);
    world.nowMs += 101_000;
    world.forgetTraffic();
    await world.due();
    expect(world.kms.calls.find(({ purpose }) => purpose !== 'probe')?.purpose).toBe('login');
  });

  test('logs in again, once for all objects, when the token is revoked', async () => {
    for (const name of ['a', 'b', 'c']) await world.sync(name);
    world.nowMs += 120_000;
    world.kms.revokeTokens();
    world.kms.put(FOLDER, { PASSWORD: 'rotated' });
    world.forgetTraffic();
    expect((await world.tick({ all: true })).counts).toMatchObject({ synced: 3, written: 3 });
    expect(world.kms.count('login')).toBe(1);
  });
});

describe('the project', () => {
  test('hanzo-kms is only ever read by organisation, and says why the root cannot be read', async () => {
    await world.useKms('hanzo-kms');
    await world.sync('app');
    await world.sync('root', { scope: { secretsPath: '/' } });
    const reads = world.kms.calls.filter(({ purpose }) => purpose === 'read').map(({ path }) => path);
    expect(reads.toSorted()).toEqual(['/v1/kms/orgs/acme/secrets/app/PASSWORD', '/v1/kms/orgs/acme/secrets/app/USER']);
    expect((await world.ready('root')).message).toContain('Set secretsPath to a folder');
  });

  test("hanzo-cloud would read the credential's own values for a wrong slug, so that is refused unless the settings say not to", async () => {
    await world.useKms('hanzo-cloud');
    await world.sync('app', { scope: { projectSlug: 'someone-else' } });
    expect(await world.conditions()).toMatchObject({
      authenticated: { status: 'True' },
      ready: { reason: 'WrongProject' },
    });
    expect(await world.data()).toBeUndefined();
    await world.settings({ kms: { checkProjectSlug: false } });
    await world.due();
    expect(await world.data()).toEqual(VALUES);
  });
});

describe('finding the dialect', () => {
  test('a server with hidden health routes gets no credentials until the settings name its dialect', async () => {
    world.kms.tamper = ({ purpose }) => (purpose === 'probe' ? [404, 'blocked by the gateway'] : undefined);
    await world.sync();
    expect(await world.ready()).toMatchObject({
      reason: 'UnknownServer',
      message: expect.stringContaining('kms.dialects'),
    });
    expect(world.kms.count('login')).toBe(0);
    await world.settings({ kms: { dialects: { [world.kms.url]: 'lux' } } });
    await world.due();
    expect(await world.data()).toEqual(VALUES);
  });

  test('a missing route is not reported as a missing value', async () => {
    await world.useKms('hanzo-kms');
    await world.settings({ kms: { dialects: { [world.kms.url]: 'lux' } } });
    await world.sync();
    expect((await world.ready()).reason).toBe('UnexpectedReply');
  });

  test('a hanzo-cloud server that reports itself unready is still recognised', async () => {
    await world.useKms('hanzo-cloud');
    world.kms.tamper = ({ purpose }) => (purpose === 'probe' ? [503, { service: 'kms', ready: false }] : undefined);
    await world.sync();
    expect(await world.data()).toEqual(VALUES);
  });
});

test('on Infisical the folder wins over its imports, and the first import over the second', async () => {
  await world.useKms('infisical');
  const [first, second] = [
    { ...FOLDER, path: 'first' },
    { ...FOLDER, path: 'second' },
  ];
  world.kms.put(first, { USER: 'imported', A: 'first' });
  world.kms.put(second, { A: 'second', B: 'second' });
  world.kms.imports.set('app', [first, second]);
  await world.sync('app', { scope: { keys: ['USER', 'A', 'B'] } });
  expect(await world.data()).toEqual({ USER: VALUES.USER, A: 'first', B: 'second' });
  expect(world.kms.count('read')).toBe(1);
});

test('odd characters in a path or environment reach the server as themselves', async () => {
  const folder = { project: 'acme', environment: 'a&b=c d', path: 'é ?#%/a+b@c' };
  world.kms.put(folder, VALUES);
  await world.sync('app', { scope: { envSlug: folder.environment, secretsPath: ` /${folder.path}/ ` } });
  expect(await world.data()).toEqual(VALUES);
  expect(world.kms.calls.map(({ path }) => path)).toContain('/v1/kms/secrets/%C3%A9%20%3F%23%25/a+b@c/USER');
});

test('after a 429 on login, none is tried until Retry-After has passed', async () => {
  world.kms.tamper = ({ purpose }) => (purpose === 'login' ? [429, {}, { 'retry-after': '30' }] : undefined);
  await world.sync();
  expect((await world.ready()).reason).toBe('RateLimited');
  world.kms.tamper = undefined;
  world.nowMs += 29_000;
  await world.due();
  expect(world.kms.count('login')).toBe(1);
  world.nowMs += 2000;
  await world.due();
  expect(await world.data()).toEqual(VALUES);
});

test('a token is never lent to a namespace with another secret for the same client', async () => {
  await world.sync();
  const other = await world.addNamespace();
  await world.patch(world.secretRef('login', other), { stringData: { clientSecret: 'guessed' } });
  await world.apply('app', { namespace: other });
  await world.tick({ all: true });
  expect(await world.data('app', other)).toBeUndefined();
  expect((await world.ready('app', other)).reason).toBe('LoginRejected');
});
