import { createPrivateKey, generateKeyPairSync, X509Certificate } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { SEALED_CRD } from '../../scripts/local-cluster/operator.ts';
import { DAY_MS } from '../../shared/base/time.ts';
import { NAMESPACE, refTo } from '../../shared/cluster/resources.ts';
import { KEY_LABEL, keySecret } from '../stand-ins/sealer.ts';
import { KEYS, Seals } from '../support/seals.ts';
import { eventFor, VALUES, World } from '../support/world.ts';

const world = new World({ crds: [SEALED_CRD] });
const seals = new Seals(world, 0);
const daysAgo = (days: number) => world.nowMs - days * DAY_MS;
const certificate = async (engine = world.engine) => (await engine.relay('/v1/cert.pem', Buffer.of())).body;
/** Which of the tests' keys is served; -1 for one that keyferry made. */
const served = async () => {
  const pem = new X509Certificate(await certificate());
  return KEYS.findIndex((key) => pem.checkPrivateKey(key));
};
const keysAfterTick = async () => (await world.tick(), (await seals.keySecrets()).length);
const relabel = (name: string, value: string | null) =>
  world.patch(seals.keyRef(name), { metadata: { labels: { [KEY_LABEL]: value } } });

describe('a new key', () => {
  test("is made by the first tick, in upstream's format", async () => {
    await world.settings({ sealedSecrets: { keyLabels: { backup: 'yes' }, keyAnnotations: { note: 'text' } } });
    expect([await keysAfterTick(), await keysAfterTick()]).toEqual([1, 1]);
    const [{ metadata, data }] = await seals.keySecrets();
    expect(metadata).toMatchObject({
      name: expect.stringMatching(/^sealed-secrets-key\w+$/),
      labels: { [KEY_LABEL]: 'active', 'keyferry.dev/kept': 'true', backup: 'yes' },
      annotations: { note: 'text' },
    });
    const [key, pem] = [atob(data['tls.key']), new X509Certificate(atob(data['tls.crt']))];
    expect(key).toMatch(/^-----BEGIN RSA PRIVATE KEY-----/);
    expect([pem.checkPrivateKey(createPrivateKey(key)), pem.verify(pem.publicKey)]).toEqual([true, true]);
    expect([pem.publicKey.asymmetricKeyDetails!.modulusLength, Date.parse(pem.validTo) - world.nowMs]).toEqual([
      4096,
      3650 * DAY_MS,
    ]);
    await seals.sync({ key: await certificate() });
    expect(await world.data()).toEqual(VALUES);
    expect(JSON.stringify(world.logs)).not.toContain('PRIVATE');
  });

  test.each([0, 1])('is one key, however many invocations race, after %i others', async (others) => {
    if (others) await seals.addKey('old', KEYS[0], daysAgo(31));
    const engines = Array.from({ length: 3 }, () => world.newEngine());
    const [certificates] = await Promise.all([
      Promise.all(engines.map(certificate)),
      ...engines.map((engine) => world.tick({ engine })),
    ]);
    expect([(await seals.keySecrets()).length, await served()]).toEqual([others + 1, -1]);
    const stored = (await seals.keySecrets()).map(({ data }) => atob(data['tls.crt']));
    expect(stored).toEqual(expect.arrayContaining(certificates));
  });

  test('comes every 30 days, and the old ones go on opening values', async () => {
    await seals.addKey('old', KEYS[0], daysAgo(29));
    const counts = [];
    for (const days of [0, 1, 29, 1]) {
      world.nowMs += days * DAY_MS;
      counts.push(await keysAfterTick());
    }
    await seals.sync();
    expect([counts, await world.data(), await served()]).toEqual([[1, 2, 2, 3], VALUES, -1]);
  });

  test('does not come with renewal off, until the certificate has expired', async () => {
    await seals.settings({ keyRenewPeriod: 0 });
    await seals.addKey('own', KEYS[0], daysAgo(400), daysAgo(-1));
    expect([await keysAfterTick(), await served()]).toEqual([1, 0]);
    world.nowMs += DAY_MS;
    expect([await keysAfterTick(), await served()]).toEqual([2, -1]);
  });

  test('comes once at the cutoff, and not before', async () => {
    await seals.addKey('old', KEYS[0], daysAgo(1));
    await seals.settings({ keyCutoffTime: new Date(daysAgo(-1)).toUTCString().replace('GMT', '+0000') });
    const before = await keysAfterTick();
    world.nowMs += DAY_MS;
    expect([before, await keysAfterTick(), await keysAfterTick()]).toEqual([1, 2, 2]);
  });

  test('follows a compromised or unlabelled one, whose name it would have had', async () => {
    for (const [index, label] of ['compromised', null].entries()) {
      await world.tick();
      const pem = await certificate();
      const current = (await seals.keySecrets()).find(({ data }) => atob(data['tls.crt']) === pem);
      await relabel(current.metadata.name, label);
      expect([await keysAfterTick(), (await certificate()) === pem]).toEqual([index + 2, false]);
    }
  });

  test('is not made under a brake, by a narrowed run, or with the kind off', async () => {
    await world.tick({ engine: world.newEngine(world.namespace) });
    await seals.settings({}, { kinds: ['KMSSecret'] });
    expect([await keysAfterTick(), (await world.engine.relay('/v1/cert.pem', Buffer.of())).status]).toEqual([0, 404]);
    await seals.settings({}, { paused: true });
    expect([await keysAfterTick(), await certificate()]).toEqual([0, expect.stringContaining('no valid sealing key')]);
    await world.annotate(refTo(NAMESPACE, '', world.namespace), { 'keyferry.dev/paused': 'true' });
    await seals.settings({ keyNamespace: world.namespace });
    await world.tick();
    expect(await seals.keySecrets(world.namespace)).toEqual([]);
  });

  test('that cannot be stored fails the tick, but the objects are served', async () => {
    await seals.addKey('old', KEYS[0], daysAgo(31));
    await seals.apply();
    world.proxy.intercept = ({ method, url }, response) =>
      method === 'POST' && url.includes('kube-system') && response.writeHead(403).end('{}');
    await expect(world.tick()).rejects.toThrow('create Secret kube-system/sealed-secrets-key');
    expect([await world.data(), await served()]).toEqual([VALUES, 0]);
  });
});

describe('the certificate that is served', () => {
  test('is the newest, and neither a future nor an expired one', async () => {
    await seals.addKey('a-older', KEYS[0], daysAgo(5));
    await seals.addKey('b-newest', KEYS[1], daysAgo(4));
    await seals.addKey('c-expired', KEYS[2], daysAgo(3), daysAgo(1));
    await seals.addKey('d-future', KEYS[3], daysAgo(-2));
    expect(await served()).toBe(1);
    for (const index of [2, 3]) await seals.sync({ key: KEYS[index] }, `by-${index}`);
    expect([await world.data('by-2'), await world.data('by-3')]).toEqual([VALUES, VALUES]);
    world.nowMs += 2 * DAY_MS;
    expect(await served()).toBe(3);
  });

  test('is never one of another key, and never has a private key beside it', async () => {
    const [own, other] = [await keySecret(KEYS[0], daysAgo(2)), await keySecret(KEYS[1], daysAgo(1))];
    const { 'tls.key': key, 'tls.crt': crt } = own.stringData;
    await world.put(seals.keyRef('bundle'), { ...own, stringData: { 'tls.key': key + crt, 'tls.crt': crt + key } });
    await world.put(seals.keyRef('mixed'), {
      ...other,
      stringData: { ...(await keySecret(KEYS[2], daysAgo(1))).stringData, 'tls.crt': other.stringData['tls.crt'] },
    });
    await world.tick();
    expect(await certificate()).toBe(crt);
    expect(world.logs).toContainEqual(
      expect.objectContaining({ level: 'warn', message: expect.stringMatching(/mixed: tls.crt/) }),
    );
  });
});

test('your own key may be PKCS#8, of another size and saved on Windows, or be the unlabelled legacy one', async () => {
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 3072 });
  const own = await keySecret(privateKey, daysAgo(1));
  const saved = (text: string) => `\uFEFF${text.replaceAll('\n', '\r\n')}\r\n`;
  const stringData = {
    'tls.key': saved(privateKey.export({ type: 'pkcs8', format: 'pem' }).toString()),
    'tls.crt': saved(own.stringData['tls.crt']),
  };
  await world.put(seals.keyRef('own'), { ...own, stringData });
  await world.put(seals.keyRef('sealed-secrets-key'), { ...(await keySecret(KEYS[0], daysAgo(2))), metadata: {} });
  await seals.sync({ key: privateKey }, 'own');
  await seals.sync();
  expect([await world.data('own'), await world.data(), await certificate()]).toEqual([
    VALUES,
    VALUES,
    own.stringData['tls.crt'],
  ]);
  await relabel('sealed-secrets-key', 'compromised');
  await seals.look();
  expect((await seals.synced()).reason).toBe('KeyRetired');
});

test('an unreadable key is named, and stops nothing else', async () => {
  const good = await keySecret(KEYS[0], daysAgo(1));
  const ec = generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({ type: 'pkcs8', format: 'pem' });
  await world.put(seals.keyRef('good'), good);
  for (const [name, key] of Object.entries({ cut: good.stringData['tls.key'].slice(0, 300), ec, empty: '' })) {
    await world.put(seals.keyRef(name), { ...good, stringData: { ...good.stringData, 'tls.key': key } });
  }
  await Promise.all([seals.apply(), seals.apply({ key: KEYS[1] }, 'waiting')]);
  await world.tick();
  expect([await world.data(), world.logs.filter(({ reason }) => reason === 'InvalidKey').length]).toEqual([VALUES, 3]);
  expect((await seals.synced('waiting')).message).toContain('cannot be read: "cut", "ec", "empty"');
});

test('a compromised key fails the objects that it sealed, keeps their Secrets, and has no second life in a copy', async () => {
  await Promise.all([
    seals.addKey('bad', KEYS[0]),
    seals.addKey('copy', KEYS[0]),
    seals.addKey('good', KEYS[1], daysAgo(1)),
  ]);
  await Promise.all([seals.sync(), seals.sync({ key: KEYS[1] }, 'other')]);
  await relabel('bad', 'compromised');
  await world.tick();
  expect(await seals.synced()).toMatchObject({
    reason: 'KeyRetired',
    message: expect.stringContaining('kube-system/bad'),
  });
  expect([await world.data(), (await seals.synced('other')).status, await served()]).toEqual([VALUES, 'True', 1]);
});

test('a key that arrives later names the waiting objects, and cures them, also when it comes as a SealedSecret', async () => {
  await seals.addKey('first', KEYS[0]);
  await Promise.all([seals.sync({}, 'fine'), seals.sync({ key: KEYS[1] }), seals.sync({ key: KEYS[2] }, 'last')]);
  const waiting = async (ref: any) => (await world.send(eventFor(ref))).affected.map(({ name }) => name).toSorted();
  await seals.addKey('late', KEYS[1]);
  await expect.poll(() => waiting(seals.keyRef('late'))).toEqual(['app', 'last']);
  await seals.look();
  expect([await world.data(), await seals.events()]).toEqual([VALUES, expect.arrayContaining(['Normal Recovered'])]);

  const { stringData: values, ...template } = await keySecret(KEYS[2], daysAgo(1));
  await seals.apply(
    { values, template, label: 'kube-system/shared', metadata: { namespace: 'kube-system' } },
    'shared',
  );
  expect(await waiting({ ...seals.ref('shared'), namespace: 'kube-system' })).toContain('last');
  await seals.look('last');
  expect(await world.data('last')).toEqual(VALUES);
});

test('a key that is newer than the pass is found before a failure is reported', async () => {
  await seals.addKey('first', KEYS[0]);
  await seals.apply({ key: KEYS[1] });
  let lists = 0;
  world.proxy.intercept = async ({ url }) => {
    if (url.includes('kube-system/secrets?') && ++lists === 2) await seals.addKey('second', KEYS[1]);
  };
  await seals.look();
  expect([await world.data(), world.errors]).toEqual([VALUES, []]);
});

test('the keys may be in another namespace and have another prefix', async () => {
  const keyNamespace = await world.addNamespace();
  await seals.settings({ keyNamespace, keyPrefix: 'own-key' }, { namespaces: { include: [world.namespace] } });
  await seals.sync({ key: await certificate() });
  expect([await world.data(), await seals.keySecrets(keyNamespace)]).toMatchObject([
    VALUES,
    [{ metadata: { name: expect.stringMatching(/^own-key/) } }],
  ]);
});

test.each([
  [{ keyRenewPeriod: '30' }, 'keyRenewPeriod'],
  [{ keyCutoffTime: '2030-01-31 12:00' }, 'with its zone'],
  [{ keySize: 1024 }, 'keySize'],
  [{ keyNamespace: '../x' }, 'keyNamespace'],
])('the setting %j is refused', async (section, named) => {
  await seals.settings(section);
  await expect(world.tick()).rejects.toThrow(named);
});
