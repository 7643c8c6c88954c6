import { beforeEach, expect, test } from 'vitest';
import { DIGEST_KEY } from '../../shared/engine/system-objects.ts';
import { FOLDER, VALUES, World } from '../support/world.ts';

const world = new World();
const version = async () => (await world.get(world.secretRef())).metadata.annotations['kms.hanzo.ai/version'];

beforeEach(async () => {
  const managedKubeConfigMapReferences = [{ configMapName: 'app', configMapNamespace: world.namespace }];
  await world.sync('app', {
    metadata: { labels: { team: 'a' } },
    target: { creationPolicy: 'Owner' },
    spec: { managedKubeConfigMapReferences },
  });
  world.forgetTraffic();
});

test('after a cold start, an event and a tick write nothing and call no source', async () => {
  world.restart();
  await world.look();
  await world.tick();
  expect([world.proxy.writes(), world.kms.calls]).toEqual([[], []]);
});

test('a fetch that brings the same values writes nothing', async () => {
  world.nowMs += 3_600_000;
  await world.due();
  await world.tick({ all: true });
  expect(world.kms.count('read')).toBe(4);
  expect(world.proxy.writes()).toEqual([]);
});

test('an object that fails just as before writes nothing', async () => {
  await world.sync('broken', { scope: { keys: ['NOPE'] } });
  await world.sync('invalid', { spec: { resyncInterval: -1 } });
  world.forgetTraffic();
  world.restart();
  await world.look('broken');
  await world.look('invalid');
  await world.tick();
  expect(world.kms.calls).toEqual([]);
  world.nowMs += 3_600_000;
  await world.due('broken');
  await world.tick();
  expect(world.kms.count('read')).toBe(2);
  expect([world.proxy.writes(), world.errors]).toEqual([[], []]);
});

test('the version, which restarts workloads, moves with the data and with nothing else', async () => {
  const first = await version();
  await world.sync('app', { scope: { keys: ['PASSWORD', 'USER'] } });
  await world.annotate(world.ref(), { 'keyferry.dev/refresh': 'now' });
  await world.look();
  await world.patch(world.secretRef(), { stringData: { USER: 'edited by hand' } });
  await world.look();
  expect([await world.data(), await version()]).toEqual([VALUES, first]);
  world.kms.put(FOLDER, { USER: 'rotated' });
  await world.due();
  expect(await version()).not.toBe(first);
});

test('losing the digest key costs a fetch and a new stamp, and changes no data or version', async () => {
  const before = await world.get(world.secretRef());
  await world.delete(DIGEST_KEY);
  await world.tick();
  const after = await world.get(world.secretRef());
  expect(after.metadata.annotations['keyferry.dev/stamp']).not.toBe(before.metadata.annotations['keyferry.dev/stamp']);
  expect([after.data, await version()]).toEqual([before.data, before.metadata.annotations['kms.hanzo.ai/version']]);
  world.forgetTraffic();
  await world.tick();
  expect([world.proxy.writes(), world.kms.calls]).toEqual([[], []]);
});
