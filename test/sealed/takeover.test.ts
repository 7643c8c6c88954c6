import { expect, onTestFinished, test } from 'vitest';
import { KMS_CRDS, SEALED_CRD } from '../../scripts/local-cluster/operator.ts';
import { DEPLOYMENT, refTo } from '../../shared/cluster/resources.ts';
import { DIGEST_KEY } from '../../shared/engine/system-objects.ts';
import { KEYS, mark, Seals, type SealOptions } from '../support/seals.ts';
import { VALUES, World } from '../support/world.ts';

const world = new World({ crds: [SEALED_CRD, ...KMS_CRDS] });
const seals = new Seals(world);
const EDITED = { ...VALUES, USER: 'hand edit', MORE: 'by hand' };

/** An object and its Secret as the old controller leaves them. */
async function inherit(stringData: object, options: SealOptions = {}, { hasStatus = true, metadata = {} } = {}) {
  await seals.apply(options);
  const {
    apiVersion,
    kind,
    metadata: { uid },
  } = await seals.get();
  const ownerReferences = [{ apiVersion, kind, name: 'app', uid, controller: true }];
  await world.put(world.secretRef(), { metadata: { ownerReferences, ...metadata }, stringData });
  const status = {
    observedGeneration: 1,
    conditions: [{ type: 'Synced', status: 'True', lastTransitionTime: '2020-01-01T00:00:00Z' }],
  };
  if (hasStatus) await world.patch(seals.ref(), { status }, '/status');
}

test('an equal Secret keeps its uid, data, owner and random output, and no event is made', async () => {
  await inherit({ ...VALUES, hash: 'in use' }, { template: { data: { hash: '{{ bcrypt .PASSWORD }}' } } });
  const {
    data,
    metadata: { uid, ownerReferences },
  } = await seals.secret();
  await world.tick();
  const after = await seals.secret();
  expect([after.data, after.metadata.uid, after.metadata.ownerReferences]).toEqual([data, uid, ownerReferences]);
  expect(await seals.synced()).toMatchObject({ reason: 'Synced', lastTransitionTime: '2020-01-01T00:00:00Z' });
  expect(await seals.events()).toEqual([]);
  await world.patch(world.secretRef(), { stringData: EDITED });
  await seals.look();
  expect((await world.data()).USER).toBe(VALUES.USER);
});

test.each([
  ['a refresh', () => world.annotate(seals.ref(), { 'keyferry.dev/refresh': 'now' })],
  ['a change of the object', () => seals.apply()],
])('a Secret that differs is kept and reported, until %s', async (_, release) => {
  await inherit(EDITED);
  await world.tick();
  await world.delete(DIGEST_KEY);
  world.nowMs += 600_000;
  await world.tick({ all: true });
  expect([await world.data(), world.errors.length]).toEqual([EDITED, 1]);
  expect(await seals.synced()).toMatchObject({
    reason: 'DiffersAtTakeover',
    message: expect.stringContaining('in "MORE", "USER",'),
  });
  await release();
  await seals.look();
  expect([await world.data(), (await seals.get()).status.conditions.length]).toEqual([VALUES, 1]);
});

test('it is still kept when its key comes only later', async () => {
  await inherit(EDITED, { key: KEYS[1] });
  await world.tick();
  expect((await seals.synced()).reason).toBe('NoKey');
  await seals.addKey('late', KEYS[1]);
  await world.tick();
  expect([(await seals.synced()).reason, await world.data()]).toEqual(['DiffersAtTakeover', EDITED]);
});

test.each([
  ['wrote no status', {}],
  ['disowned it', { ownerReferences: [], annotations: mark('skip-set-owner-references') }],
])('and when the old controller %s', async (_, metadata) => {
  await inherit(EDITED, {}, { hasStatus: false, metadata });
  await world.tick();
  await seals.addKey('another', KEYS[1]);
  await world.tick();
  expect([(await seals.synced()).reason, await world.data()]).toEqual(['DiffersAtTakeover', EDITED]);
});

test('a key that an older controller took from its template is kept too', async () => {
  await inherit({ ...VALUES, USER: 'rendered' }, { template: { data: { USER: 'rendered' } } });
  await world.tick();
  expect([(await seals.synced()).reason, (await world.data()).USER]).toEqual(['DiffersAtTakeover', 'rendered']);
});

test('a change that the old controller had not yet synced is applied', async () => {
  await inherit(VALUES);
  await seals.sync({ values: { USER: 'second' } });
  expect(await world.data()).toEqual({ USER: 'second' });
});

test("in patch mode others' keys are no difference", async () => {
  await inherit({ ...VALUES, THEIRS: 'kept' }, {}, { metadata: { annotations: mark('patch') } });
  await world.tick();
  expect([(await seals.synced()).status, await world.data()]).toEqual(['True', { ...VALUES, THEIRS: 'kept' }]);
});

test.each([{ 'app.kubernetes.io/name': 'sealed-secrets' }, { name: 'sealed-secrets-controller' }])(
  'while a Deployment with %j has replicas, its objects and keys are left alone, and other kinds are not',
  async (labels) => {
    const controller = refTo(DEPLOYMENT, world.namespace, 'controller');
    const template = { metadata: { labels }, spec: { containers: [{ name: 'controller', image: 'controller' }] } };
    await world.put(controller, { metadata: { labels }, spec: { selector: { matchLabels: labels }, template } });
    onTestFinished(async () => {
      await world.delete(controller);
    });
    await Promise.all([seals.apply(), world.apply('kms'), seals.settings({ keyRenewPeriod: '1h' })]);
    const stateOf = async () => (await world.engine.fleet()).rows.find(({ name }) => name === 'app');
    await expect.poll(stateOf).toMatchObject({ state: 'LeftAlone', message: expect.stringContaining('/controller)') });
    await world.tick();
    expect([await world.data(), (await seals.keySecrets()).length, await world.data('kms')]).toEqual([
      undefined,
      1,
      VALUES,
    ]);

    await world.patch(controller, { spec: { replicas: 0 } });
    await expect.poll(stateOf).toMatchObject({ state: 'Pending' });
    await world.tick();
    expect([await world.data(), (await seals.keySecrets()).length]).toEqual([VALUES, 2]);
  },
);

test('a KMSSecret and a SealedSecret do not fight over one Secret', async () => {
  await seals.sync({ values: { USER: 'sealed' } });
  await world.sync();
  await world.sync('kms');
  await world.annotate(world.secretRef('kms'), mark('managed'));
  await seals.sync({}, 'kms');
  expect([(await world.ready()).reason, (await seals.synced('kms')).reason]).toEqual([
    'TargetConflict',
    'TargetConflict',
  ]);
});
