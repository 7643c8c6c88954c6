import { expect, test } from 'vitest';
import { NAMESPACE, refTo } from '../../shared/cluster/resources.ts';
import { TICK_LEASE } from '../../shared/engine/system-objects.ts';
import { FOLDER, VALUES, World } from '../support/world.ts';

const world = new World();
const marker = (on: boolean) => ({ 'keyferry.dev/paused': on ? 'true' : null });

const BRAKES: Record<string, (on: boolean) => Promise<unknown>> = {
  'the object': (on) => world.annotate(world.ref(), marker(on)),
  'the namespace': (on) => world.annotate(refTo(NAMESPACE, '', world.namespace), marker(on)),
  'the keyferry settings': (paused) => world.settings({ paused }),
};

test.each(Object.keys(BRAKES))('a brake on %s stops every write there, and status shows it', async (place) => {
  await world.sync();
  await BRAKES[place](true);
  await world.delete(world.secretRef());
  world.forgetTraffic();
  await world.due();
  await world.tick({ all: true });
  expect([world.proxy.writes().filter((write) => write.includes(world.namespace)), world.kms.calls]).toEqual([[], []]);
  expect((await world.engine.fleet()).rows).toMatchObject([
    { ready: false, state: 'Paused', message: expect.stringContaining(place) },
  ]);
  await BRAKES[place](false);
  await world.look();
  expect(await world.data()).toEqual(VALUES);
});

test('a paused target keeps a hand edit while the other targets go on', async () => {
  const managedKubeSecretReferences = ['held', 'free'].map((secretName) => ({ secretName, secretNamespace: '' }));
  await world.sync('app', { spec: { managedKubeSecretReferences } });
  const edited = await world.patch(world.secretRef('held'), {
    metadata: { annotations: marker(true) },
    stringData: { USER: 'hotfix' },
  });
  world.kms.put(FOLDER, { USER: 'rotated' });
  await world.due();
  expect((await world.get(world.secretRef('held'))).metadata.resourceVersion).toBe(edited.metadata.resourceVersion);
  expect((await world.data('free')).USER).toBe('rotated');
  expect((await world.engine.fleet()).rows).toMatchObject([
    { state: 'Paused', message: expect.stringContaining('/held') },
  ]);
  expect(world.errors).toEqual([]);
  await world.annotate(world.secretRef('held'), marker(false));
  await world.look();
  expect((await world.data('held')).USER).toBe('rotated');
});

test('a paused namespace is not written to from another', async () => {
  const other = await world.addNamespace();
  await world.annotate(refTo(NAMESPACE, '', other), marker(true));
  await world.settings({ grants: [{ from: ['*'], namespaces: [other] }] });
  await world.sync('app', { target: { secretNamespace: other } });
  expect([await world.data('app', other), (await world.ready()).reason]).toEqual([undefined, 'Paused']);
});

test.each(Object.keys(BRAKES))('a brake on %s stops a tick that is already waiting for its source', async (place) => {
  await world.sync();
  world.kms.put(FOLDER, { USER: 'rotated' });
  world.kms.tamper = async ({ path }) => {
    if (!path.endsWith('USER')) return;
    await BRAKES[place](true);
    world.nowMs += 5000;
  };
  await world.tick({ all: true });
  expect(await world.data()).toEqual(VALUES);
});

test('ticks that were paused are made up for', async () => {
  await world.sync('app', { spec: { resyncInterval: 3600 } });
  await world.tick();
  const lease = await world.get(TICK_LEASE);
  await world.settings({ paused: true });
  world.kms.put(FOLDER, { USER: 'rotated' });
  world.nowMs += 3_600_000;
  await world.tick();
  expect(await world.get(TICK_LEASE)).toEqual(lease);
  await world.settings({ paused: false });
  await world.tick();
  expect((await world.data()).USER).toBe('rotated');
});
