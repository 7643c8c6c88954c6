import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { refTo, SECRET } from '../../shared/cluster/resources.ts';
import { Child } from '../local-cluster/processes.ts';
import { printRatio } from './figures.ts';
import type { Mode, Rig } from './rig.ts';

function residentMb({ pid }: Child): number {
  return Number(execFileSync('ps', ['-o', 'rss=', '-p', String(pid)], { encoding: 'utf8' })) / 1024;
}

/** The largest resident size of the watching process, sampled from its start until a while after `meanwhile`. */
function peakMb(rig: Rig, mode: Mode, meanwhile: () => Promise<unknown> = async () => {}): Promise<number> {
  return rig.whileRunning(mode, async (processes) => {
    const watcher = processes.at(-1) as Child;
    let peak = 0;
    const sampler = setInterval(() => (peak = Math.max(peak, residentMb(watcher))), 200);
    await meanwhile();
    await sleep(5000);
    clearInterval(sampler);
    return peak;
  });
}

async function addUnrelated(rig: Rig, from: number, to: number): Promise<void> {
  const data = { blob: randomBytes(100_000).toString('base64') };
  const names = Array.from({ length: to - from }, (_, index) => `unrelated-${from + index}`);
  await pLimit(8).map(names, (name) => rig.plane.admin.client.create(refTo(SECRET, 'default', name), { data }));
}

export async function memory(rig: Rig): Promise<void> {
  console.log('Peak resident memory, against a bare Node process');
  const bare = new Child(process.execPath, ['-e', 'setInterval(() => {}, 1000)']);
  await sleep(1000);
  const bareMb = residentMb(bare);
  await bare.stop();
  const forwarder = async (title: string, meanwhile?: () => Promise<unknown>): Promise<void> => {
    const megabytes = await peakMb(rig, 'serve + forward', meanwhile);
    printRatio(
      `forwarder, ${title}`,
      [megabytes / bareMb],
      1.6,
      `${megabytes.toFixed(1)} MB, bare ${bareMb.toFixed(1)} MB`,
    );
  };

  const members = await rig.prepare({ objects: 10, namespaces: 1 });
  await Promise.all(members.map((member) => rig.create(member)));
  await addUnrelated(rig, 0, 10);
  await forwarder('10 unrelated Secrets');
  const runFewMb = await peakMb(rig, 'run');
  await forwarder('while 5000 are created', () => addUnrelated(rig, 10, 5000));
  await forwarder('5000 unrelated Secrets');
  const runManyMb = await peakMb(rig, 'run');
  printRatio(
    'run, 5000 unrelated Secrets against 10',
    [runManyMb / runFewMb],
    1.05,
    `${runManyMb.toFixed(1)} MB, ${runFewMb.toFixed(1)} MB`,
  );
  const fleet = await rig.prepare({ objects: 2000, namespaces: 1 });
  await forwarder('while 2000 objects are applied', () => Promise.all(fleet.map((member) => rig.create(member))));
}
