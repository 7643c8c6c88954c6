import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, test } from 'vitest';
import { manifestsIn } from '../../scripts/local-cluster/admin.ts';
import { keyferry, logged, SEALED_CRD } from '../../scripts/local-cluster/operator.ts';
import { kubeseal, plainSecret } from '../support/kubeseal.ts';
import { stopAfterTest } from '../support/processes.ts';
import { World } from '../support/world.ts';

const world = new World({ crds: [SEALED_CRD] });
const DATA = { text: btoa('planted\r\n'), binary: Buffer.from([0, 0xff, 0xc3]).toString('base64'), empty: '' };
let url: string;

// The one key is the one that `keyferry run` makes.
beforeEach(async () => {
  const run = keyferry(['run', '--kubeconfig', world.accounts.standalone, '--kubeseal-listen', '127.0.0.1:0']);
  stopAfterTest(run);
  url = String((await logged(run, 'Serving kubeseal.')).url);
  await logged(run, 'Watching.');
});

const seal = (words: string[], input: object | string) => kubeseal(['--cert', `${url}/v1/cert.pem`, ...words], input);
const arrival = (name: string) => expect.poll(async () => (await world.get(world.secretRef(name)))?.data);

test.each([
  ['strict', 'app', 'json'],
  ['namespace-wide', 'renamed', 'yaml'],
  ['cluster-wide', 'renamed', 'yaml'],
])('we open what it seals as %s, and it opens what we re-encrypt', async (scope, name, format) => {
  const fields = { type: 'example.com/custom', metadata: { labels: { team: 'shop' } } };
  const home = scope === 'cluster-wide' ? 'elsewhere' : world.namespace;
  const [sealed] = manifestsIn(
    (await seal(['--scope', scope, '-o', format], plainSecret(home, 'app', DATA, fields))).stdout,
  );
  const moved = { ...sealed!, metadata: { ...sealed!.metadata, namespace: world.namespace, name } };
  await world.admin.apply(moved);
  await arrival(name).toEqual(DATA);
  expect(await world.get(world.secretRef(name))).toMatchObject(fields);

  const rotated = await (await fetch(`${url}/v1/rotate`, { method: 'POST', body: JSON.stringify(moved) })).text();
  const backup = join(world.plane.folder, 'keys.json');
  const keys = await world.admin.request<any>(
    'GET',
    '/api/v1/namespaces/kube-system/secrets?labelSelector=sealedsecrets.bitnami.com/sealed-secrets-key',
  );
  const items = keys.items.map((item: object) => ({ apiVersion: 'v1', kind: 'Secret', ...item }));
  writeFileSync(backup, JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
  const recovered = await kubeseal(['--recovery-unseal', '--recovery-private-key', backup], rotated);
  expect(JSON.parse(rotated).spec.encryptedData.text).not.toBe((moved as any).spec.encryptedData.text);
  expect({ ...JSON.parse(recovered.stdout).data, empty: '' }).toEqual(DATA);
});

test('values from --raw and --merge-into open too', async () => {
  const file = join(world.plane.folder, 'sealed.json');
  writeFileSync(file, (await seal([], plainSecret(world.namespace, 'app', DATA))).stdout);
  await seal(['--merge-into', file], plainSecret(world.namespace, 'app', { merged: btoa('later') }));
  const raw = await seal(['--raw', '--namespace', world.namespace, '--name', 'app'], 'raw value');
  const sealed = JSON.parse(readFileSync(file, 'utf8'));
  await world.admin.apply({ ...sealed, spec: { encryptedData: { ...sealed.spec.encryptedData, raw: raw.stdout } } });
  await arrival('app').toEqual({ ...DATA, merged: btoa('later'), raw: btoa('raw value') });
});
