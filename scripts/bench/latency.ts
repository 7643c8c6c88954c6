import { setTimeout as sleep } from 'node:timers/promises';
import { refTo, SECRET } from '../../shared/cluster/resources.ts';
import { until } from '../local-cluster/processes.ts';
import { KEYS, valuesAt } from './contents.ts';
import { median, printRatio, timeMs } from './figures.ts';
import { MODES, type Member, type Mode, type Rig } from './rig.ts';

const WARM_UP = 50;
const SAMPLES = 100;
const SLOW_SOURCE_MS = 100;
const GAP_MS = 30;

/** One at a time: from sending the object until a watch sees its Secret. */
async function applyToSecretMs(rig: Rig, members: Member[]): Promise<number[]> {
  let awaited = { name: '', arrived() {} };
  const stop = await rig.observe(SECRET, ({ metadata }) => {
    if (`${metadata.namespace}/${metadata.name}` === awaited.name) awaited.arrived();
  });
  const samples: number[] = [];
  for (const member of members) {
    const arrival = new Promise<void>(
      (arrived) => (awaited = { name: `${member.ref.namespace}/${member.ref.name}`, arrived }),
    );
    samples.push(await timeMs(() => Promise.all([rig.create(member), arrival])));
    await sleep(GAP_MS);
  }
  stop();
  return samples;
}

async function singleWriteMs(rig: Rig, members: Member[]): Promise<number> {
  const samples: number[] = [];
  for (const { ref, path } of members) {
    const target = refTo(SECRET, ref.namespace, ref.name);
    samples.push(await timeMs(() => rig.plane.admin.client.create(target, { stringData: valuesAt(path) })));
    await sleep(GAP_MS);
  }
  return median(samples);
}

async function measure(rig: Rig, mode: Mode): Promise<void> {
  const batch = (objects: number): Promise<Member[]> => rig.prepare({ objects, namespaces: 1 });
  const [direct, warmUp, quiet, busy] = [
    await batch(SAMPLES),
    await batch(WARM_UP),
    await batch(SAMPLES),
    await batch(SAMPLES),
  ];
  const fleet = await rig.prepare({ objects: 2000, namespaces: 20, resyncInterval: 5 });
  const writeMs = await singleWriteMs(rig, direct);

  await rig.whileRunning(mode, async () => {
    await applyToSecretMs(rig, warmUp);
    const quietMs = median(await applyToSecretMs(rig, quiet));
    const detail = `${quietMs.toFixed(1)} ms, a single write ${writeMs.toFixed(1)} ms`;
    printRatio(`${mode}: against a single write`, [quietMs / writeMs], 10, detail);

    await Promise.all(fleet.map((member) => rig.create(member)));
    await until('the fleet', () =>
      rig.verify(fleet).then(
        () => true,
        () => sleep(1000),
      ),
    );
    // The same server, slow for the fleet's folders only.
    const slowPaths = `/${fleet[0]?.path.split('/')[0]}/`;
    rig.kms.tamper = async ({ path }) => (path.includes(slowPaths) ? sleep(SLOW_SOURCE_MS) : undefined);
    await sleep(5000);
    rig.kms.calls = [];
    const startMs = performance.now();
    const busyMs = median(await applyToSecretMs(rig, busy));
    const refreshes = rig.kms.count('read') / KEYS.length - busy.length;
    const rate = `${busyMs.toFixed(1)} ms, beside ${((1000 * refreshes) / (performance.now() - startMs)).toFixed(0)} refreshes a second`;
    printRatio(`${mode}: while 2000 refresh`, [busyMs / quietMs], 3, rate);
    rig.kms.tamper = undefined;
  });
  await rig.verify([...quiet, ...busy]);
  await rig.remove([...direct, ...warmUp, ...quiet, ...busy, ...fleet]);
}

export async function latency(rig: Rig): Promise<void> {
  console.log(`Apply to Secret, warm, median of ${SAMPLES}`);
  for (const mode of MODES) await measure(rig, mode);
}
