import { isDeepStrictEqual } from 'node:util';
import { refTo, SECRET } from '../../shared/cluster/resources.ts';
import { KMS_PUSH_SECRET } from '../../shared/kinds/kms-push-secret/spec.ts';
import { KEYS, valuesAt } from './contents.ts';
import { countedResync } from './counting.ts';
import { printCount } from './figures.ts';
import type { Member, Rig } from './rig.ts';

const SHAPE = { objects: 1000, namespaces: 20 };
const ENVIRONMENT = 'pushed';

async function createPush(rig: Rig, { ref: { namespace, name }, path }: Member): Promise<void> {
  const { client } = rig.plane.admin;
  await client.create(refTo(SECRET, namespace, name), { stringData: valuesAt(path) });
  const spec = {
    hostAPI: rig.kms.url,
    authentication: { universalAuth: { credentialsRef: { secretName: 'login', secretNamespace: namespace } } },
    destination: { projectId: 'acme', environmentSlug: ENVIRONMENT, secretsPath: path },
    push: { secret: { secretName: name, secretNamespace: namespace } },
  };
  await client.create(refTo(KMS_PUSH_SECRET, namespace, name), { spec });
}

export async function pushes(rig: Rig): Promise<void> {
  console.log(`${SHAPE.objects} pushes of ${KEYS.length} values each, every run from a cold start`);
  const members = await rig.prepare(SHAPE);
  await Promise.all(members.map((member) => createPush(rig, member)));
  for (const [title, flags, writes] of [
    ['new', [], SHAPE.objects * KEYS.length],
    ['unchanged, resync --all', ['--all'], 0],
    ['unchanged and not due', [], 0],
  ] as const) {
    const traffic = await countedResync(rig, ...flags);
    const cluster = `${traffic.requests} API requests of which ${traffic.writes} writes`;
    const detail = `${rig.kms.count('read')} remote reads, ${cluster}, ${traffic.elapsedMs.toFixed(0)} ms`;
    printCount(`${title}: remote writes`, rig.kms.count('write'), writes, detail);
  }
  for (const { path } of members) {
    const stored = rig.kms.valuesIn({ project: 'acme', environment: ENVIRONMENT, path }) ?? [];
    if (!isDeepStrictEqual(Object.fromEntries(stored), valuesAt(path))) throw new Error(`${path} is wrong in the KMS.`);
  }
}
