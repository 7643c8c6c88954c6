import { createHash, type KeyObject } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { DAY_MS, SECOND_MS, within } from '../../shared/base/time.ts';
import { collectionPath, refTo, SECRET } from '../../shared/cluster/resources.ts';
import { SEALED_SECRET } from '../../shared/kinds/sealed-secret/spec.ts';
import { keySecret, newKeys, sealValue } from '../../test/stand-ins/sealer.ts';
import { manifestsIn } from '../local-cluster/admin.ts';
import { keyferry, SEALED_CRD } from '../local-cluster/operator.ts';
import type { Child } from '../local-cluster/processes.ts';
import { valuesAt } from './contents.ts';
import { countedResync } from './counting.ts';
import { printCount, printGain, timeMs } from './figures.ts';
import { MODES, type Member, type Rig } from './rig.ts';
import { LIMITS_LIFTED, sealedPeer } from './sealed-peer.ts';

const SHAPE = { objects: 1000, namespaces: 20 };
const MOST_KEYS = 37;
// With its default limits the controller would need over ten minutes, at a steady pace.
const PEER_CUT_OFF_MS = 45 * SECOND_MS;

/** Each object is sealed with one of the keys, all about equally often, as after years of monthly renewal. */
async function createSealed(rig: Rig, keys: KeyObject[], { ref: { namespace, name }, path }: Member): Promise<void> {
  const key = keys[createHash('sha256').update(name).digest().readUInt32BE() % keys.length] ?? '';
  const values = Object.entries(valuesAt(path)).map(([each, value]) => [
    each,
    sealValue(key, `${namespace}/${name}`, value),
  ]);
  const spec = { encryptedData: Object.fromEntries(values) as object, template: { type: 'Opaque' } };
  await rig.plane.admin.client.create(refTo(SEALED_SECRET, namespace, name), { spec });
}

/** Objects a second, from the start of the processes until a watch has seen each status, or until the cut-off. */
async function rate(
  rig: Rig,
  keys: KeyObject[],
  start: () => Promise<Child[]>,
  cutOffMs = Infinity,
  after?: () => Promise<void>,
): Promise<number> {
  const members = await rig.prepare(SHAPE);
  await Promise.all(members.map((member) => createSealed(rig, keys, member)));
  const done = new Set<string>();
  const { promise: allDone, resolve } = Promise.withResolvers<void>();
  const stop = await rig.observe(
    SEALED_SECRET,
    ({ metadata }) => done.add(metadata.name).size === members.length && resolve(),
  );
  let processes: Child[] = [];
  const elapsedMs = await timeMs(async () => {
    processes = await start();
    await within(cutOffMs, allDone, () => {});
  });
  stop();
  await Promise.all(processes.map((child) => child.stop()));
  await rig.verify(members.filter(({ ref }) => done.has(ref.name)));
  await after?.();
  for (const namespace of new Set(members.map(({ ref }) => ref.namespace))) {
    await rig.plane.admin.request('DELETE', collectionPath(SEALED_SECRET, namespace));
  }
  await rig.remove(members);
  return (done.size * SECOND_MS) / elapsedMs;
}

async function unchanged(rig: Rig): Promise<void> {
  const { elapsedMs, requests, writes } = await countedResync(rig, '--all');
  printCount('then resync --all from cold: writes', writes, 0, `${requests} API requests, ${elapsedMs.toFixed(0)} ms`);
}

export async function sealed(rig: Rig): Promise<void> {
  const program = process.env.SEALED_SECRETS_CONTROLLER;
  if (!program) console.log('Set SEALED_SECRETS_CONTROLLER to the path of the real controller, to compare with it.');
  const peer = program ? await sealedPeer(rig.plane, program) : undefined;
  await rig.plane.admin.apply(...manifestsIn(await readFile(SEALED_CRD, 'utf8')));
  const all = await newKeys(MOST_KEYS, 'rsa-4096');

  for (const keys of [all.slice(0, 1), all]) {
    console.log(
      `${SHAPE.objects} new SealedSecrets of 3 values, with ${keys.length} RSA-4096 keys, there at the start`,
    );
    for (const [index, key] of keys.entries()) {
      const fields = await keySecret(key, Date.now() - index * 30 * DAY_MS);
      const { apiVersion, kind } = SECRET;
      await rig.plane.admin.apply({
        apiVersion,
        kind,
        ...fields,
        metadata: { ...fields.metadata, namespace: 'kube-system', name: `key-${index}` },
      });
    }
    const peerRate = async (flags: string[]): Promise<number | undefined> =>
      peer && rate(rig, keys, async () => [peer(flags)], PEER_CUT_OFF_MS);
    const [byDefault, lifted] = [await peerRate([]), await peerRate(LIMITS_LIFTED)];
    const starts = [
      ['resync', async () => [keyferry(['resync', '--kubeconfig', rig.accounts.function])]],
      ...MODES.map((mode) => [mode, () => rig.start(mode)] as const),
    ] as const;
    for (const [name, start] of starts) {
      const ours = await rate(rig, keys, start, Infinity, name === 'resync' ? () => unchanged(rig) : undefined);
      console.log(`  ${name}: ${ours.toFixed(1)} objects a second`);
      if (byDefault)
        printGain(
          "  against the controller's defaults",
          ours / byDefault,
          'as fast',
          10,
          `${byDefault.toFixed(1)} a second`,
        );
      if (lifted)
        printGain('  against it with its limits lifted', ours / lifted, 'as fast', 2, `${lifted.toFixed(1)} a second`);
    }
  }
}
