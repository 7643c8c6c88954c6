import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { logged } from '../../../scripts/local-cluster/operator.ts';
import { until } from '../../../scripts/local-cluster/processes.ts';
import { DAY_MS } from '../../../shared/base/time.ts';
import { refTo, SECRET, SERVICE_ACCOUNT } from '../../../shared/cluster/resources.ts';
import { runPod, type Placement } from '../../stand-ins/kubelet.ts';
import { keySecret, newKeys } from '../../stand-ins/sealer.ts';
import { startFunction } from '../../support/functions.ts';
import { CHART, helm } from '../../support/helm.ts';
import { kubeseal, plainSecret } from '../../support/kubeseal.ts';
import { stopAfterTest, succeed } from '../../support/processes.ts';
import { World } from '../../support/world.ts';

const RELEASE = ['keyferry', CHART, '-n', 'keyferry-system'];
const DATA = { password: btoa('planted') };
const SERVICE = '/api/v1/namespaces/kube-system/services/sealed-secrets-controller';

/** The names and labels of a release of upstream's chart with the name that kubeseal expects. */
const OLD_RELEASE = `
{apiVersion: v1, kind: Service, metadata: {name: sealed-secrets-controller}, spec: {selector: {old: old}, ports: [{name: http, port: 8080}]}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: secrets-unsealer}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: sealed-secrets-controller-key-admin}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: sealed-secrets-controller-service-proxier}}`;

const world: World = new World({
  clouds: true,
  async installer() {
    const old = join(world.plane.folder, 'old-chart');
    mkdirSync(join(old, 'templates'), { recursive: true });
    writeFileSync(join(old, 'Chart.yaml'), '{apiVersion: v2, name: sealed-secrets, version: 0.1.0}');
    writeFileSync(join(old, 'templates', 'all.yaml'), OLD_RELEASE);
    await succeed(helm(world.plane, ['install', 'sealed-secrets', old, '-n', 'kube-system']));
    await succeed(helm(world.plane, ['install', ...RELEASE, '--create-namespace']));
    world.plane.startControllers('deployment', 'replicaset', 'endpoint', 'endpointslice', 'serviceaccount');
    return { function: world.plane.adminKubeconfig, forwarder: '', standalone: '' };
  },
});

const get = (path: string) => world.admin.request<any>('GET', path);
const upgrade = (values: object) =>
  succeed(helm(world.plane, ['upgrade', ...RELEASE, '--reset-values', '--force-conflicts'], values));

/** Runs a Deployment's pod, and reports its node and address as a scheduler and a kubelet would. */
async function startPod(name: string, placement: Placement & { namespace: string }, env = {}) {
  const child = await runPod(world.plane, name, env, placement);
  stopAfterTest(child);
  const pods = `/api/v1/namespaces/${placement.namespace}/pods`;
  const pod = await until(`the pod of ${name}`, async () =>
    (await get(pods)).items.find(({ metadata }: any) => new RegExp(`^${name}-\\w+-\\w+$`).test(metadata.name)),
  );
  await world.admin.apply({ apiVersion: 'v1', kind: 'Node', metadata: { name: 'node' } });
  await world.admin.request('POST', `${pods}/${pod.metadata.name}/binding`, {
    metadata: { name: pod.metadata.name },
    target: { name: 'node' },
  });
  const status = {
    phase: 'Running',
    podIP: placement.ip,
    podIPs: [{ ip: placement.ip }],
    conditions: [{ type: 'Ready', status: 'True' }],
  };
  await world.admin.request('PATCH', `${pods}/${pod.metadata.name}/status`, { status }, 'application/merge-patch+json');
  return child;
}

const addressBehind = (namespace: string, name: string) =>
  until(`an address behind ${name}`, () =>
    get(`/api/v1/namespaces/${namespace}/endpoints/${name}`).then(
      ({ subsets }) => subsets?.[0].addresses?.[0].ip,
      () => undefined,
    ),
  );

/** A user whom no role names. */
async function anyUser() {
  await world.put(refTo(SERVICE_ACCOUNT, world.namespace, 'user'), {});
  return world.plane.writeKubeconfig('user', await world.admin.serviceAccountToken(world.namespace, 'user'));
}

test(
  'after the handover of the Service, every habit works with default flags, through a cloud function',
  { timeout: 120_000 },
  async () => {
    await upgrade(world.sky.gcp.values);
    expect((await get(SERVICE)).spec.selector).toEqual({ old: 'old' });
    const [oldKey] = await newKeys(1);
    const old = await keySecret(oldKey!, Date.now() - 31 * DAY_MS);
    await world.put(refTo(SECRET, 'kube-system', 'sealed-secrets-keyold'), old);
    await succeed(helm(world.plane, ['uninstall', 'sealed-secrets', '-n', 'kube-system']));
    await upgrade(world.sky.gcp.values);

    const platform = await startFunction(world.sky, 'gcp');
    const identity = { ...world.sky.internet.env, GCE_METADATA_HOST: world.sky.gcp.podMetadataHost };
    const forwarder = await startPod('keyferry-forwarder', { namespace: 'keyferry-system', ip: '10.99.0.2' }, identity);
    await logged(forwarder, 'Watching.');
    const hosts = {
      'keyferry-kubeseal.keyferry-system.svc': await addressBehind('keyferry-system', 'keyferry-kubeseal'),
    };
    await startPod('keyferry-kubeseal-hop', { namespace: 'kube-system', ip: '10.99.0.3', hosts });
    expect(await addressBehind('kube-system', 'sealed-secrets-controller')).toBe('10.99.0.3');
    const user = await anyUser();
    const fetchCertificate = async () => (await kubeseal(['--fetch-cert'], '', user)).stdout;
    await expect.poll(fetchCertificate).toBe(old.stringData['tls.crt']);

    const { stdout: sealed } = await kubeseal([], plainSecret(world.namespace, 'app', DATA), user);
    await world.admin.apply(JSON.parse(sealed));
    await expect.poll(async () => (await world.get(world.secretRef()))?.data).toEqual(DATA);
    expect(await kubeseal(['--validate'], sealed.replace('"app"', '"other"'), user)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('unable to decrypt sealed secret: other'),
    });

    // The tick renews the key under the chart's roles and policies.
    expect(await platform.tick()).toBe(true);
    await expect.poll(fetchCertificate, { interval: 500 }).not.toBe(old.stringData['tls.crt']);
    const { stdout: rotated } = await kubeseal(['--re-encrypt'], sealed, user);
    const { items } = await get('/api/v1/namespaces/kube-system/secrets?labelSelector=keyferry.dev/kept');
    const keyFile = join(world.plane.folder, 'new-key.pem');
    writeFileSync(keyFile, atob(items[0].data['tls.key']));
    const recover = (input: string) => kubeseal(['--recovery-unseal', '--recovery-private-key', keyFile], input);
    expect([JSON.parse((await recover(rotated)).stdout).data, (await recover(sealed)).code]).toEqual([DATA, 1]);

    // More documents than one burst allows, so that kubeseal has to wait.
    expect(await kubeseal(['--validate'], rotated.repeat(24), user)).toMatchObject({ code: 0, stderr: '' });
    expect(forwarder.stderr.filter((line) => line.includes('"level":"error"'))).toEqual([]);
  },
);

test("in keyferry's own namespace the Service needs no hop, and only the listed subjects may call it", async () => {
  const flags = ['--controller-namespace', 'keyferry-system', '--controller-name', 'sealing', '--fetch-cert'];
  const user = await anyUser();
  const values = {
    mode: 'standalone',
    image: 'keyferry',
    'kubeseal.namespace': 'keyferry-system',
    'kubeseal.serviceName': 'sealing',
  };
  await upgrade({ ...values, 'roleSubjects.serviceProxier': [] });
  expect((await get('/apis/apps/v1/deployments')).items.map(({ metadata }: any) => metadata.name)).toEqual([
    'keyferry',
  ]);
  await logged(await startPod('keyferry', { namespace: 'keyferry-system', ip: '10.99.0.4' }), 'Watching.');
  expect((await kubeseal(flags, '', user)).stderr).toContain('forbidden');
  await upgrade({
    ...values,
    'roleSubjects.serviceProxier': [{ kind: 'ServiceAccount', name: 'user', namespace: world.namespace }],
  });
  await expect.poll(async () => (await kubeseal(flags, '', user)).stdout).toContain('BEGIN CERTIFICATE');
});
