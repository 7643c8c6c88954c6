import { ApiProxy } from '../../test/support/api-proxy.ts';
import { printCount, timeMs } from './figures.ts';
import { KEYS, type Rig } from './rig.ts';

const SHAPE = { objects: 2000, namespaces: 20, folders: 500 };

export async function unchangedFleet(rig: Rig): Promise<void> {
  console.log(`${SHAPE.objects} unchanged objects that share ${SHAPE.folders * KEYS.length} values, from a cold start`);
  const proxy = await ApiProxy.start(rig.plane);
  const token = await rig.plane.admin.serviceAccountToken('keyferry-system', 'keyferry-function');
  const kubeconfig = await rig.plane.writeKubeconfig('counted', token, proxy.url);
  const resync = async (...flags: string[]): Promise<void> => {
    rig.kms.calls = [];
    proxy.requests = [];
    await rig.resync(flags, kubeconfig);
  };
  const members = await rig.prepare(SHAPE);
  await Promise.all(members.map((member) => rig.create(member)));
  await resync();

  const elapsedMs = await timeMs(() => resync('--all'));
  printCount('resync --all: writes, the Lease aside', proxy.writes().length, 0);
  printCount('resync --all: logins', rig.kms.count('login'), 1);
  printCount('resync --all: reads', rig.kms.count('read'), SHAPE.folders * KEYS.length);
  console.log(`  It took ${elapsedMs.toFixed(0)} ms and ${proxy.requests.length} API requests.`);
  await rig.verify(members);
  await proxy.stop();
}
