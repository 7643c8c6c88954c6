import { describe, expect, test } from 'vitest';
import { DIGEST_KEY } from '../../shared/engine/system-objects.ts';
import { eventFor, FOLDER, VALUES, World } from '../support/world.ts';

const world = new World();
const VERSION = 'kms.hanzo.ai/version';
const syncWith = (data: Record<string, string>, includeAllSecrets = false) =>
  world.sync('app', { target: { template: { data, includeAllSecrets } } });
const version = async () => (await world.get(world.secretRef())).metadata.annotations[VERSION];

test('a template gives only its own keys, or with includeAllSecrets wins over the others', async () => {
  const data = {
    DSN: 'pg://{{ .USER.Value }}:{{ .PASSWORD.Value | urlquery }}@db{{ .USER.SecretPath }}',
    USER: 'fixed',
  };
  const rendered = { DSN: 'pg://planted-user:planted-password@db/app', USER: 'fixed' };
  await syncWith(data);
  const first = await version();
  expect(await world.data()).toEqual(rendered);
  await syncWith(data, true);
  expect(await world.data()).toEqual({ ...VALUES, ...rendered });
  expect(await version()).not.toBe(first);
  await world.sync('app', { target: { template: {} } });
  expect(await world.data()).toEqual({});
});

test('each target has its own template, and bytes pass through to a Secret and a ConfigMap', async () => {
  const bytes = Buffer.from([0, 0xff, 0xc3, 0x28]).toString('base64');
  world.kms.put(FOLDER, { 'RAW.b64': bytes, TEXT: bytes });
  const data = { text: '{{ len .RAW.Value }}', raw: '{{ decodeBase64ToBytes .TEXT.Value }}' };
  await world.sync('app', {
    scope: { keys: ['RAW.b64', 'TEXT'] },
    target: { template: { data: { raw: '{{ .RAW.Value | printf "%s" }}' } } },
    spec: {
      managedKubeConfigMapReferences: [
        { configMapName: 'app', configMapNamespace: world.namespace, template: { data } },
      ],
    },
  });
  expect((await world.get(world.secretRef())).data).toEqual({ raw: bytes });
  expect(await world.get(world.configMapRef())).toMatchObject({ data: { text: '4' }, binaryData: { raw: bytes } });
});

test("a fault in the last target's template changes no target, and gives the key and position", async () => {
  const targets = (source: string) => ({
    spec: {
      managedKubeSecretReferences: [
        { secretName: 'app', secretNamespace: world.namespace },
        { secretName: 'last', secretNamespace: world.namespace, template: { data: { url: source } } },
      ],
    },
  });
  await world.sync('app', targets('{{ .USER.Value }}'));
  world.kms.put(FOLDER, { USER: 'rotated' });
  await world.sync('app', targets('first line\n  {{ .TYPO.Value }}'));
  expect(await world.ready()).toMatchObject({
    reason: 'TemplateError',
    message: expect.stringMatching(/key "url" fails at line 2, column \d+: .*"TYPO"/),
  });
  expect([await world.data(), await world.data('last')]).toEqual([VALUES, { url: VALUES.USER }]);
});

test('a template that changes the dot does not change what the next one sees', async () => {
  await syncWith({ a: '{{ $_ := unset . "USER" }}{{ $_ := set . "PASSWORD" 1 }}', b: '{{ .USER.Value }} {{ len . }}' });
  expect((await world.data()).b).toBe(`${VALUES.USER} 2`);
});

describe('random output', () => {
  const DATA = {
    plain: '{{ .USER.Value }}',
    salt: '{{ randAlphaNum 32 }}',
    hash: '{{ .PASSWORD.Value }} {{ now.Unix }}',
  };

  test('is kept through resyncs, a refresh, other edits and a new digest key, with no new version', async () => {
    await syncWith(DATA);
    const first = [await world.data(), await version()];
    for (const disturb of [
      () => world.annotate(world.ref(), { 'keyferry.dev/refresh': 'now' }),
      () => world.apply('app', { target: { template: { data: DATA }, creationPolicy: 'Owner' } }),
      () => world.delete(DIGEST_KEY),
    ]) {
      await disturb();
      world.nowMs += 60_000;
      world.restart();
      await world.tick({ all: true });
      expect([await world.data(), await version()]).toEqual(first);
    }
    world.forgetTraffic();
    await world.tick({ all: true });
    expect(world.proxy.writes()).toEqual([]);
  });

  test('is made again when its own text or a key that it reads changes, and only then', async () => {
    await syncWith(DATA);
    const changesAfter = async (change: () => unknown) => {
      const before = await world.data();
      world.nowMs += 60_000;
      await change();
      await world.due();
      return Object.entries(await world.data()).flatMap(([key, value]) => (value === before[key] ? [] : [key]));
    };
    expect(await changesAfter(() => world.kms.put(FOLDER, { USER: 'rotated' }))).toEqual(['plain']);
    expect(await changesAfter(() => world.kms.put(FOLDER, { PASSWORD: 'rotated' }))).toEqual(['hash']);
    expect(await changesAfter(() => syncWith({ ...DATA, salt: '{{ randAlphaNum 33 }}' }))).toEqual(['salt']);
    expect(await changesAfter(() => world.patch(world.secretRef(), { stringData: { salt: 'edit' } }))).toEqual([
      'salt',
    ]);
    expect((await world.data()).salt).toHaveLength(33);
  });

  test.each([
    ['two', 'in use'],
    ['rotated', expect.stringMatching(/^\$2a\$/)],
  ])("is the old operator's at a takeover, unless its checksum shows that a value is new (%s)", async (B, hash) => {
    const found = { salt: 'in use', hash: 'in use' };
    const annotations = { [VERSION]: 'W/"secrets-41-8D2FC05D"' };
    await world.put(world.secretRef(), { metadata: { annotations }, stringData: found });
    world.kms.put(FOLDER, { A: '1', B });
    const data = { salt: DATA.salt, hash: '{{ bcrypt .B.Value }}' };
    await world.sync('app', { scope: { keys: ['A', 'B'] }, target: { template: { data } } });
    expect(await world.data()).toEqual({ ...found, hash });
  });

  test('is never what an adopted Secret held', async () => {
    const found = { plain: VALUES.USER, salt: 'in use', hash: 'in use' };
    await world.put(world.secretRef('adopted'), {
      metadata: { annotations: { 'keyferry.dev/adopt': 'true' } },
      stringData: found,
    });
    await world.sync('adopted', { target: { template: { data: DATA } } });
    expect((await world.data('adopted')).salt).toHaveLength(32);
  });

  test('follows a change that another key shows while the digest key is lost', async () => {
    await syncWith({ hash: DATA.hash }, true);
    await world.delete(DIGEST_KEY);
    world.kms.put(FOLDER, { PASSWORD: 'rotated' });
    await world.tick();
    await world.tick({ all: true });
    expect((await world.data()).hash).toMatch(/^rotated /);
  });
});

test('an ordinary object waits neither for a runaway nor for more slow templates than its source has places', async () => {
  await world.settings({ kms: { mnemonics: false } });
  const looping = (name: string, rounds: number) =>
    world.apply(name, { target: { template: { data: { loop: `{{ range ${rounds} }}{{ end }}` } } } });
  const slow = Array.from({ length: 130 }, (_, index) => `slow-${index}`);
  await Promise.all([looping('runaway', 2 ** 53), ...slow.map((name) => looping(name, 100_000)), looping('app', 1)]);
  await world.send(...['runaway', ...slow, 'app'].map((name) => eventFor(world.ref(name))));
  const created = world.logs.filter(({ message }) => message.startsWith('Created')).map(({ name }) => name);
  expect([created.length, (await world.ready('runaway')).reason]).toEqual([131, 'TemplateOverLimit']);
  expect(created.indexOf('app')).toBeLessThan(50);
});
