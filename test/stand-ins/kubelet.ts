import { mkdir, mkdtemp, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { ControlPlane } from '../../scripts/local-cluster/control-plane.ts';
import { ROOT } from '../../scripts/local-cluster/operator.ts';
import { Child } from '../../scripts/local-cluster/processes.ts';

export interface Placement {
  namespace?: string;
  /** The pod's own address. Without one, its ports are free ones on loopback. */
  ip?: string;
  /** Addresses by host name, in place of the cluster's DNS. */
  hosts?: Record<string, string>;
}

/** What the Dockerfile starts, with this checkout in place of the image's folder. */
async function entrypoint(): Promise<string[]> {
  const dockerfile = await readFile(join(ROOT, 'Dockerfile'), 'utf8');
  return JSON.parse(/^ENTRYPOINT (.*)/m.exec(dockerfile)![1]!.replace(/^WORKDIR (.*)/m.exec(dockerfile)![1]!, ROOT));
}

/**
 * The control plane has no node. This runs a Deployment's container as a process: with its command, variables and
 * volumes, and its ServiceAccount's token. Mount paths are moved into a folder.
 */
export async function runPod(
  plane: ControlPlane,
  name: string,
  env: NodeJS.ProcessEnv,
  { namespace = 'keyferry-system', ip, hosts = {} }: Placement = {},
): Promise<Child> {
  const get = (path: string) => plane.admin.request<any>('GET', path.replace('~', `namespaces/${namespace}`));
  const { spec } = await get(`/apis/apps/v1/~/deployments/${name}`);
  if (spec.replicas !== 1) throw new Error(`The Deployment has ${spec.replicas} replicas.`);
  const { containers, volumes = [], serviceAccountName } = spec.template.spec;
  const {
    command = await entrypoint(),
    args = [],
    env: variables = [],
    envFrom = [],
    volumeMounts = [],
  } = containers[0];
  const root = await mkdtemp(join(plane.folder, 'pod-'));
  const moved = (text: string): string =>
    volumeMounts.reduce((result: string, { mountPath }: any) => result.replaceAll(mountPath, root + mountPath), text);
  const tokenFor = (audience?: string) => plane.admin.serviceAccountToken(namespace, serviceAccountName, audience);

  const filesOf = async ({
    configMap,
    secret,
    serviceAccountToken: token,
  }: any): Promise<[string, string | Buffer][]> => {
    if (token) return [[token.path, await tokenFor(token.audience)]];
    const object = await get(configMap ? `/api/v1/~/configmaps/${configMap.name}` : `/api/v1/~/secrets/${secret.name}`);
    const [texts = {}, encoded = {}] = configMap ? [object.data, object.binaryData] : [{}, object.data];
    return [
      ...Object.entries<string>(texts).map(([key, text]): [string, string] => [key, moved(text)]),
      ...Object.entries<string>(encoded).map(([key, text]): [string, Buffer] => [key, Buffer.from(text, 'base64')]),
    ];
  };
  for (const { name: volumeName, mountPath } of volumeMounts) {
    const volume = volumes.find((candidate: any) => candidate.name === volumeName);
    await mkdir(root + mountPath, { recursive: true });
    for (const source of volume.projected?.sources ?? [volume]) {
      for (const [file, content] of await filesOf(source)) await writeFile(join(root + mountPath, file), content);
    }
  }

  const fromSecrets = (await Promise.all(envFrom.map(({ secretRef }: any) => filesOf({ secret: secretRef })))).flat();
  const words = [...command.slice(1), ...args].map((word) =>
    moved(word).replace(/=:(\d+)$/, ip ? `=${ip}:$1` : '=127.0.0.1:0'),
  );
  return new Child(
    process.execPath,
    words,
    {
      ...env,
      ...Object.fromEntries(fromSecrets.map(([key, value]) => [key, String(value)])),
      ...Object.fromEntries(
        variables.map(({ name: key, value, valueFrom }: any) => [
          key,
          valueFrom?.fieldRef.fieldPath === 'status.podIP' ? ip : (hosts[value] ?? moved(value)),
        ]),
      ),
      KUBECONFIG: serviceAccountName
        ? await plane.writeKubeconfig(`pod-${serviceAccountName}`, await tokenFor())
        : '/dev/null',
    },
    root,
  );
}
