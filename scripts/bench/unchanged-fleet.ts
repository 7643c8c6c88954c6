import { KEYS } from './contents.ts';
import { countedResync } from './counting.ts';
import { printCount } from './figures.ts';
import type { Rig } from './rig.ts';

const SHAPE = { objects: 2000, namespaces: 20, folders: 500 };

export async function unchangedFleet(rig: Rig): Promise<void> {
  console.log(`${SHAPE.objects} unchanged objects that share ${SHAPE.folders * KEYS.length} values, from a cold start`);
  const members = await rig.prepare(SHAPE);
  await Promise.all(members.map((member) => rig.create(member)));
  await rig.resync();

  const { elapsedMs, requests, writes } = await countedResync(rig, '--all');
  printCount('resync --all: writes, the Lease aside', writes, 0);
  printCount('resync --all: logins', rig.kms.count('login'), 1);
  printCount('resync --all: reads', rig.kms.count('read'), SHAPE.folders * KEYS.length);
  console.log(`  It took ${elapsedMs.toFixed(0)} ms and ${requests} API requests.`);
  await rig.verify(members);
}
