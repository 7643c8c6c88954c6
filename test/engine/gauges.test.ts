import { expect, test } from 'vitest';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../shared/base/time.ts';
import { TICK_LEASE } from '../../shared/engine/system-objects.ts';
import { selfSigned } from '../stand-ins/certificates.ts';
import { FOLDER, World } from '../support/world.ts';

const world = new World();
const LATE = { scope: { keys: ['LATE'] } };

async function gauges(afterMs = 0, options = {}) {
  world.nowMs += afterMs;
  await world.tick(options);
  return world.logs.findLast(({ message }) => message === 'Tick finished.')!;
}

async function syncCertificate(name: string, livedMs: number, leftMs: number) {
  const { cert, key } = await selfSigned([name], world.nowMs - livedMs, world.nowMs + leftMs);
  world.kms.put({ ...FOLDER, path: name }, { 'tls.crt': cert, 'tls.key': key });
  await world.sync(name, {
    scope: { secretsPath: name, keys: ['tls.crt', 'tls.key'] },
    target: { secretType: 'kubernetes.io/tls' },
  });
}

test('the most overdue object is the one that has failed longest, until it is cured', async () => {
  await world.sync('fine');
  expect(await gauges()).toMatchObject({ failing: 0, overdueSeconds: 0, mostOverdue: undefined });
  await world.sync('first', LATE);
  world.nowMs += 10 * MINUTE_MS;
  await world.sync('second', LATE);
  expect(await gauges(5 * MINUTE_MS)).toMatchObject({
    failing: 2,
    overdueSeconds: 900,
    mostOverdue: `KMSSecret ${world.namespace}/first`,
  });
  world.kms.put(FOLDER, { LATE: 'here' });
  expect(await gauges(10 * MINUTE_MS)).toMatchObject({ failing: 0, overdueSeconds: 0 });
});

test('an object that goes to the queue is overdue since it first fell due', async () => {
  await world.sync('app', { spec: { resyncInterval: 60 } });
  await gauges();
  const { queued, overdueSeconds } = await gauges(HOUR_MS, { withinMs: 0 });
  // Its moment lay somewhere in the minute after the first tick.
  expect([queued, Math.abs(overdueSeconds - 3571) <= 30]).toEqual([1, true]);
});

test('a certificate is expiring in the last tenth of its life, or the last 14 days if that is less', async () => {
  expect(await gauges()).toMatchObject({ expiring: 0, expiresInSeconds: undefined });
  await syncCertificate('hours', 20 * HOUR_MS, 4 * HOUR_MS);
  await syncCertificate('years', 3000 * DAY_MS, 15 * DAY_MS);
  expect(await gauges()).toMatchObject({
    expiring: 0,
    expiresInSeconds: 4 * 3600,
    nearestExpiry: `Secret ${world.namespace}/hours`,
  });
  expect(await gauges(2 * HOUR_MS)).toMatchObject({ expiring: 1 });
  expect(await gauges(DAY_MS)).toMatchObject({ expiring: 2, expiresInSeconds: -22 * 3600 });
});

test('a certificate that no object wants any more, or that is no certificate, is not waited for', async () => {
  await syncCertificate('deleted', DAY_MS, 1000);
  await syncCertificate('dropped', DAY_MS, 1000);
  expect(await gauges()).toMatchObject({ expiring: 2 });
  await world.delete(world.ref('deleted'));
  world.kms.put(FOLDER, { 'tls.crt': 'not PEM' });
  await world.sync('dropped', { scope: { keys: ['tls.crt'] }, target: { secretName: 'other' } });
  expect(await gauges()).toMatchObject({ synced: 1, expiring: 0, nearestExpiry: undefined });
});

test("the forwarder's silence counts from its last heartbeat, or from the first tick", async () => {
  await gauges();
  expect((await gauges(10 * MINUTE_MS)).forwarderSilentSeconds).toBeGreaterThanOrEqual(600);
  await world.engine.heartbeat();
  world.restart();
  expect(await gauges(2 * MINUTE_MS)).toMatchObject({ forwarderSilentSeconds: 120 });
});

test('a heartbeat writes nothing while paused, or from a run for one namespace', async () => {
  await world.newEngine(world.namespace).heartbeat();
  await world.settings({ paused: true });
  await world.engine.heartbeat();
  expect(await world.get(TICK_LEASE)).toBeUndefined();
});

test('a standing failure is logged again after 1, 2 and 4 hours, by whichever instance ticks then', async () => {
  await world.sync('app', LATE);
  world.forgetTraffic();
  const remindedAt = [];
  for (let minutes = 20; minutes <= 300; minutes += 20) {
    world.restart();
    world.logs = [];
    await gauges(minutes === 20 ? 21 * MINUTE_MS : 20 * MINUTE_MS);
    if (world.logs.some(({ level, reason, name }) => [level, reason, name].join() === 'warn,ValueMissing,app'))
      remindedAt.push(minutes);
    expect(world.errors).toEqual([]);
  }
  expect([remindedAt, world.proxy.writes()]).toEqual([[60, 120, 240], []]);
});

test('objects whose status cannot be written share one log entry a tick', async () => {
  world.proxy.intercept = ({ url }, response) => url.endsWith('/status') && response.writeHead(403).end('{}');
  for (const name of ['a', 'b', 'c']) await world.apply(name);
  expect([(await gauges()).failing, world.errors.length]).toEqual([3, 1]);
});
