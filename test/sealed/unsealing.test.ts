import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { SEALED_CRD } from '../../scripts/local-cluster/operator.ts';
import { DIGEST_KEY } from '../../shared/engine/system-objects.ts';
import { sealValue } from '../stand-ins/sealer.ts';
import { countDecryptions, KEYS, mark, Seals } from '../support/seals.ts';
import { hasStock, specWithoutDescriptions, STOCK_SEALED_CRD } from '../support/stock.ts';
import { eventFor, VALUES, World } from '../support/world.ts';

// Without upstream's CRD at hand they run on ours, which one test holds equal to it.
const world = new World({ crds: [hasStock ? STOCK_SEALED_CRD : SEALED_CRD] });
const seals = new Seals(world);
const THEIRS = { metadata: { labels: { theirs: 'label' } }, stringData: { THEIRS: 'kept', USER: 'old' } };
const annotated = (annotations: object) => ({ ...THEIRS, metadata: { ...THEIRS.metadata, annotations } });

test.skipIf(!hasStock)('our CRD differs from the stock one only in its descriptions', () => {
  expect(specWithoutDescriptions(SEALED_CRD)).toEqual(specWithoutDescriptions(STOCK_SEALED_CRD));
});

test("the Secret gets the template's shape, an owner, one event and a Synced condition", async () => {
  const metadata = {
    name: 'ignored',
    namespace: 'ignored',
    creationTimestamp: null,
    labels: { 'app.kubernetes.io/instance': 'shop' },
    annotations: {
      note: 'kept',
      'kubectl.kubernetes.io/last-applied-configuration': 'planted',
      'keyferry.dev/paused': 'true',
    },
    finalizers: ['example.com/theirs'],
  };
  await seals.sync({
    metadata: { labels: { outer: 'label' } },
    template: { metadata, type: 'example.com/custom', immutable: true },
  });
  const [secret, object] = [await seals.secret(), await seals.get()];
  expect([await world.data(), secret.type, secret.immutable, secret.metadata.finalizers]).toEqual([
    VALUES,
    'example.com/custom',
    true,
    metadata.finalizers,
  ]);
  expect(secret.metadata.labels).toEqual({ ...metadata.labels, 'keyferry.dev/managed': 'true' });
  expect(Object.keys(secret.metadata.annotations)).toEqual(['keyferry.dev/owner', 'keyferry.dev/stamp', 'note']);
  const {
    apiVersion,
    kind,
    metadata: { uid },
  } = object;
  expect(secret.metadata.ownerReferences).toEqual([{ apiVersion, kind, name: 'app', uid, controller: true }]);
  const time = expect.stringMatching(/Z$/);
  expect(object.status).toEqual({
    observedGeneration: 1,
    conditions: [{ type: 'Synced', status: 'True', reason: 'Synced', lastUpdateTime: time, lastTransitionTime: time }],
  });
  expect(await seals.events()).toEqual(['Normal Unsealed']);
});

test('any bytes arrive as they were sealed, also from base64 in lines, and with a key for each value', async () => {
  await seals.addKey('second', KEYS[1]);
  const samples = await fc.sample(fc.uint8Array({ maxLength: 3000, size: 'max' }), { seed: 5, numRuns: 30 });
  const values = [Buffer.of(), ...samples.map((bytes) => Buffer.from(bytes))];
  const sealed = values.map((value, index) => [
    `k${index}`,
    sealValue(KEYS[index % 2]!, `${world.namespace}/app`, value).replace(/.{64}/g, '$&\r\n'),
  ]);
  await seals.sync({ spec: { encryptedData: Object.fromEntries(sealed) } });
  expect((await seals.secret()).data).toEqual(
    Object.fromEntries(values.map((value, index) => [`k${index}`, value.toString('base64')])),
  );
});

test('an object with no values gives an empty Secret', async () => {
  await seals.sync({ values: {}, template: { metadata: null, data: null } });
  expect(await world.data()).toEqual({});
});

describe('scopes', () => {
  const SCOPES = ['strict', 'namespace-wide', 'cluster-wide'];
  const labelOf = (scope: string) =>
    ({ strict: undefined, 'namespace-wide': world.namespace, 'cluster-wide': '' })[scope];

  test.each(SCOPES)('a value sealed as %s opens in that scope alone, and a wrong one is named', async (sealedAs) => {
    for (const scope of SCOPES) {
      const options = { label: labelOf(sealedAs), template: { metadata: { annotations: mark(sealedAs) } } };
      await seals.sync({ ...options, metadata: { annotations: scope === 'strict' ? {} : mark(scope) } }, scope);
      const wrong = {
        reason: 'WrongScope',
        message: expect.stringContaining(`"USER"). It was sealed as ${sealedAs}, and the object is ${scope}`),
      };
      expect(await seals.synced(scope)).toMatchObject(scope === sealedAs ? { status: 'True' } : wrong);
      expect(await world.data(scope)).toEqual(scope === sealedAs ? VALUES : undefined);
    }
  });

  test('cluster-wide wins over namespace-wide, and a corrected annotation cures at once', async () => {
    await seals.sync({ label: '', metadata: { annotations: mark('namespace-wide') } });
    await world.annotate(seals.ref(), mark('cluster-wide'));
    await seals.look();
    expect(await world.data()).toEqual(VALUES);
    expect((await seals.get()).metadata.labels).toBeUndefined();
  });

  test('a value copied from another name or namespace does not open, and a rename is named as the cause', async () => {
    await seals.sync({
      label: `${world.namespace}/old`,
      template: { metadata: { name: 'old', namespace: world.namespace } },
    });
    await seals.sync({ label: 'elsewhere', metadata: { annotations: mark('namespace-wide') } }, 'wide');
    expect([await seals.synced(), await seals.synced('wide')]).toMatchObject([
      { reason: 'NoKey', message: expect.stringContaining(`sealed for "${world.namespace}/old"`) },
      { reason: 'NoKey', message: expect.stringContaining('for another namespace') },
    ]);
  });
});

test.each([
  ['a space', (text: string) => text.replace(/^.{8}/, '$& '), 'not standard, padded base64'],
  ['lost its last character', (text: string) => text.slice(0, -1), 'not standard, padded base64'],
  ['lost its second half', (text: string) => text.slice(0, 200), 'shorter than its header says'],
  ['lost its last bytes', (text: string) => text.slice(0, -4), 'cut short or altered'],
  ['no content', () => '', 'shorter than its header says'],
  ['plain base64', () => btoa(VALUES.PASSWORD), 'not the output of kubeseal'],
  [
    'another key',
    () => sealValue(KEYS[1], `${world.namespace}/app`, 'x'),
    'a key that is not in namespace kube-system',
  ],
])(
  'a value that has %s fails the object with its name and cause, and leaves the Secret alone',
  async (_, spoil, cause) => {
    await seals.sync();
    const before = await seals.secret();
    const { encryptedData } = seals.manifest({ values: { USER: 'second', PASSWORD: 'planted-second' } }).spec;
    await seals.sync({ spec: { encryptedData: { ...encryptedData, PASSWORD: spoil(encryptedData.PASSWORD!) } } });
    const { status, message } = await seals.synced();
    expect([status, message.match(/"[A-Z]+"/g), await seals.secret()]).toEqual(['False', ['"PASSWORD"'], before]);
    expect(message).toContain(cause);
    expect([await seals.events(), world.errors.length]).toEqual([['Normal Unsealed', 'Warning ErrUnsealFailed'], 1]);
  },
);

test('a new fault under the same generation replaces the message', async () => {
  await world.put(world.secretRef(), THEIRS);
  await seals.sync({ key: KEYS[1] });
  expect([(await seals.synced()).reason, await seals.events()]).toEqual(['TargetNotOurs', ['Warning ErrUpdateFailed']]);
  await world.annotate(world.secretRef(), mark('managed'));
  await seals.look();
  expect((await seals.synced()).reason).toBe('NoKey');
});

describe('template.data', () => {
  test('sees the values and the text of the other templates, and the values stay', async () => {
    const data = {
      url: '{{ .USER }}:{{ index . "PASSWORD" | upper }}@{{ .host }}{{ index . "nope" }}',
      host: 'db',
      echo: '{{ .url }}',
    };
    await seals.sync({ template: { data } });
    expect(await world.data()).toEqual({
      ...VALUES,
      url: 'planted-user:PLANTED-PASSWORD@db',
      host: 'db',
      echo: data.url,
    });
  });

  test('loses to a value of its key, with one warning', async () => {
    await seals.sync({ template: { data: { USER: '{{ fail "not run" }}' } } });
    await seals.sync({ template: { data: { USER: 'template' } } });
    expect([await world.data(), await seals.events()]).toEqual([
      VALUES,
      ['Normal Unsealed', 'Warning TemplateIgnored'],
    ]);
    expect(await seals.synced()).toMatchObject({ status: 'True', message: expect.stringContaining('"USER"') });
  });

  test('fails with a position and no value', async () => {
    await seals.sync({ template: { data: { leak: '{{ fail .PASSWORD }}' } } });
    expect((await seals.synced()).message).toMatch(/key "leak" fails at line 1/);
    expect(JSON.stringify([await seals.get(), await world.events(), world.logs])).not.toContain(VALUES.PASSWORD);
  });

  test('keeps its random output when the values are sealed anew', async () => {
    const template = { data: { salt: '{{ .USER }}{{ randAlpha 20 }}' } };
    await seals.sync({ template });
    const first = await world.data();
    await seals.sync({ template });
    expect([await world.data(), await seals.events()]).toEqual([first, ['Normal Unsealed']]);
  });
});

describe('the deprecated spec.data', () => {
  const whole = (secret: object) => ({
    values: {},
    spec: { data: sealValue(KEYS[0], `${world.namespace}/app`, JSON.stringify(secret)) },
  });

  test('holds the whole Secret, whose shape outlasts later looks', async () => {
    const metadata = { name: 'other', namespace: 'kube-system', labels: { inner: 'label' } };
    await seals.sync({
      ...whole({ metadata, type: 'example.com/old', data: { a: btoa('1') }, stringData: { b: '2' } }),
      template: { type: 'ignored' },
    });
    world.forgetTraffic();
    await world.tick({ all: true });
    expect([await world.data(), world.proxy.writes()]).toEqual([{ a: '1', b: '2' }, []]);
    expect(await seals.secret()).toMatchObject({ type: 'example.com/old', metadata: { labels: metadata.labels } });
  });

  test.each([
    [() => ({ ...whole({}), values: VALUES }), 'InvalidSpec'],
    [() => whole(['planted']), 'InvalidCiphertext'],
    [() => whole({ type: 'kubernetes.io/service-account-token' }), 'NotGranted'],
  ])('is refused where it is ambiguous, is no Secret, or needs a grant (%#)', async (options, reason) => {
    await seals.sync(options());
    expect([(await seals.synced()).reason, await seals.secret()]).toEqual([reason, undefined]);
  });
});

describe('repair', () => {
  test('an edit, an added key and a deletion are undone, and a dropped key or label goes', async () => {
    await seals.sync({ values: { ...VALUES, OLD: 'x' }, template: { metadata: { labels: { old: 'label' } } } });
    await seals.sync();
    for (const disturb of [
      () => world.patch(world.secretRef(), { stringData: { USER: 'edit', MORE: 'x' } }),
      () => world.delete(world.secretRef()),
    ]) {
      expect([await world.data(), (await seals.secret()).metadata.labels.old]).toEqual([VALUES, undefined]);
      await disturb();
      expect((await world.send(eventFor(world.secretRef()))).affected).toMatchObject([
        { kind: 'SealedSecret', name: 'app' },
      ]);
      await seals.look();
    }
    expect(await world.data()).toEqual(VALUES);
  });

  test('an immutable Secret is reported and never deleted, and is made again once you delete it', async () => {
    await seals.sync({ template: { immutable: true } });
    await seals.sync({ values: { USER: 'second' }, template: { immutable: true } });
    expect([(await seals.synced()).reason, await world.data()]).toEqual(['TargetImmutable', VALUES]);
    await world.delete(world.secretRef());
    await seals.look();
    expect(await world.data()).toEqual({ USER: 'second' });
  });

  test('a refusal by the API server is tried again when it is due', async () => {
    world.proxy.intercept = ({ method, url }, response) =>
      method === 'POST' && url.endsWith(`${world.namespace}/secrets`) && response.writeHead(403).end('{}');
    await seals.sync();
    world.proxy.intercept = undefined;
    world.nowMs += 60_000;
    await world.tick();
    expect(await world.data()).toEqual(VALUES);
  });
});

describe('decrypting', () => {
  test('happens once: not after a cold start, for --all, a new key or a standing failure', async () => {
    await seals.sync();
    await seals.addKey('second', KEYS[1]);
    await seals.sync({ key: KEYS[2] }, 'waiting');
    const decryptions = countDecryptions();
    world.forgetTraffic();
    for (const all of [false, true]) {
      world.restart();
      world.nowMs += 600_000;
      await seals.look();
      await world.tick({ all });
    }
    expect([decryptions(), world.proxy.writes()]).toEqual([0, []]);
  });

  test('tries the key of the previous value first, and an update tries nothing twice', async () => {
    for (const index of [1, 2, 3]) await seals.addKey(`key-${index}`, KEYS[index]!);
    const decryptions = countDecryptions();
    await seals.sync({ values: { a: '1', b: '2', c: '3' } });
    expect(decryptions()).toBe(4 + 1 + 1);
    await seals.sync({ values: { a: '4' } });
    expect([decryptions(), await world.data()]).toEqual([7, { a: '4' }]);
  });

  test('after the loss of the digest key changes no data', async () => {
    await seals.sync({ template: { data: { salt: '{{ uuidv4 }}' } } });
    const before = await world.data();
    await world.delete(DIGEST_KEY);
    await world.tick();
    expect([await world.data(), await seals.events()]).toEqual([before, ['Normal Unsealed']]);
  });
});

describe('an existing Secret', () => {
  test('is refused, and with the managed annotation is replaced and owned', async () => {
    const controller = { apiVersion: 'v1', kind: 'ConfigMap', name: 'former', uid: '1', controller: true };
    await world.put(world.secretRef(), { ...THEIRS, metadata: { ...THEIRS.metadata, ownerReferences: [controller] } });
    await seals.sync();
    expect([(await seals.synced()).reason, await world.data()]).toEqual(['TargetNotOurs', THEIRS.stringData]);
    expect((await seals.synced()).message).toContain('sealedsecrets.bitnami.com/managed');
    await world.annotate(world.secretRef(), mark('managed'));
    await seals.look();
    expect(await world.data()).toEqual(VALUES);
    expect((await seals.secret()).metadata).toMatchObject({
      labels: THEIRS.metadata.labels,
      ownerReferences: [{ kind: 'SealedSecret' }],
    });
  });

  test('with the patch annotation is merged into: it keeps its type and owners, and loses nothing', async () => {
    await world.put(world.secretRef(), { ...annotated(mark('patch')), type: 'example.com/theirs' });
    await seals.sync({ template: { metadata: { labels: { ours: 'label' } } } });
    await seals.sync({ values: { USER: 'second' } });
    expect(await world.data()).toEqual({ ...VALUES, THEIRS: 'kept', USER: 'second' });
    const { type, metadata } = await seals.secret();
    expect([type, metadata.ownerReferences, metadata.labels.ours]).toEqual(['example.com/theirs', undefined, 'label']);
  });

  test("in patch mode our keys are repaired, and others' changes cost nothing", async () => {
    await world.put(world.secretRef(), annotated(mark('patch')));
    await seals.sync();
    await world.patch(world.secretRef(), { stringData: { THEIRS: 'changed', MORE: 'new' } });
    const decryptions = countDecryptions();
    world.restart();
    world.forgetTraffic();
    await world.tick();
    expect([decryptions(), world.proxy.writes()]).toEqual([0, []]);
    await world.patch(world.secretRef(), { data: { USER: null } });
    await world.tick();
    expect(await world.data()).toEqual({ ...VALUES, THEIRS: 'changed', MORE: 'new' });
  });

  test('that loses the patch annotation is not ours to replace, until it is managed', async () => {
    await world.put(world.secretRef(), annotated(mark('patch')));
    await seals.sync();
    await world.annotate(world.secretRef(), { 'sealedsecrets.bitnami.com/patch': null });
    await seals.look();
    expect([(await seals.synced()).reason, (await world.data()).THEIRS]).toEqual(['TargetNotOurs', 'kept']);
    await world.annotate(world.secretRef(), mark('managed'));
    await seals.look();
    expect(await world.data()).toEqual(VALUES);
  });

  test('with both annotations is merged into and owned', async () => {
    await world.put(world.secretRef(), annotated({ ...mark('patch'), ...mark('managed') }));
    await seals.sync();
    expect([await world.data(), (await seals.secret()).metadata.ownerReferences.length]).toEqual([
      { ...VALUES, THEIRS: 'kept' },
      1,
    ]);
  });

  test.each([true, false])(
    'of ours is merged into once it has the patch annotation (from its template: %s)',
    async (fromTemplate) => {
      const template = { metadata: { annotations: fromTemplate ? mark('patch') : {} } };
      await seals.sync({ template });
      await world.patch(world.secretRef(), annotated(mark('patch')));
      await seals.look();
      expect([await world.data(), (await seals.secret()).metadata.ownerReferences.length]).toEqual([
        { ...VALUES, THEIRS: 'kept' },
        1,
      ]);
    },
  );

  test('keeps what others added when its template gains the patch annotation along with new values', async () => {
    await seals.sync();
    await seals.sync({ template: { metadata: { annotations: mark('patch') } } });
    await world.patch(world.secretRef(), { stringData: { THEIRS: 'kept' } });
    await seals.look();
    expect(await world.data()).toEqual({ ...VALUES, THEIRS: 'kept' });
  });
});

test('skip-set-owner-references alone gives a Secret with no owner, which stays in step', async () => {
  const template = { metadata: { annotations: mark('skip-set-owner-references') } };
  await seals.sync({ template });
  await seals.sync({ values: { USER: 'second' }, template });
  expect([await world.data(), (await seals.secret()).metadata.ownerReferences]).toEqual([
    { USER: 'second' },
    undefined,
  ]);
});

test('after a restore with a new uid, the owner reference is mended and the data stays', async () => {
  const manifest = seals.manifest({ template: { data: { salt: '{{ uuidv4 }}' } } });
  await world.admin.apply(manifest);
  await seals.look();
  const before = await world.data();
  await world.delete(seals.ref());
  await world.admin.apply(manifest);
  await seals.look();
  expect([await world.data(), (await seals.secret()).metadata.ownerReferences[0].uid]).toEqual([
    before,
    (await seals.get()).metadata.uid,
  ]);
});
