import { Failure } from '../base/failure.ts';
import { quote } from '../base/text.ts';
import { hasStatus } from '../cluster/api-error.ts';
import type { ClusterClient } from '../cluster/client.ts';
import type { DataObject } from '../cluster/objects.ts';
import { describe, isObjectName, type Ref, type Resource } from '../cluster/resources.ts';
import { mnemonicRefs, phraseIn, servicePathOf } from '../kinds/kms-common/mnemonic.ts';
import { deriveNodeId } from '../kinds/kms-common/node-id.ts';
import type { KmsObject } from '../kinds/kms-common/spec.ts';
import { KMS_PUSH_SECRET } from '../kinds/kms-push-secret/spec.ts';
import { KMS_SECRET } from '../kinds/kms-secret/spec.ts';

export interface ServiceIdentity {
  nodeId: string;
  /** Set if the mnemonic is still where the old operator put it. */
  formerly: Ref | undefined;
}

/** That of the KMSSecret with this name, or else of the KMSPushSecret. `KIND/NAME` chooses. */
export async function serviceIdentity(
  cluster: ClusterClient,
  wanted: string,
  namespace: string | undefined,
): Promise<ServiceIdentity> {
  const object = await findObject(cluster, wanted, namespace);
  const { ref, formerly } = mnemonicRefs(object);
  for (const candidate of formerly ? [ref, formerly] : [ref]) {
    const secret = await cluster.get<DataObject>(candidate);
    if (!secret) continue;
    const nodeId = deriveNodeId(await phraseIn(candidate, secret), servicePathOf(object));
    return { nodeId, formerly: candidate === ref ? undefined : formerly };
  }
  throw new Failure(
    'NoMnemonic',
    `${describe(ref)} does not exist. keyferry makes it for each KMSSecret, and for a KMSPushSecret with servicePath or mnemonicSecretRef, unless kms.mnemonics is false or it may not look in namespace hanzo.`,
  );
}

async function findObject(cluster: ClusterClient, wanted: string, namespace: string | undefined): Promise<KmsObject> {
  const name = wanted.slice(wanted.indexOf('/') + 1);
  const prefix = wanted.slice(0, -name.length - 1).toLowerCase();
  const resources = [KMS_SECRET, KMS_PUSH_SECRET].filter(
    ({ kind, plural }) => name === wanted || [kind.toLowerCase(), plural].includes(prefix),
  );
  for (const resource of isObjectName(name) ? resources : []) {
    const [object, ...more] = await named(cluster, resource, name, namespace);
    if (object && more.length === 0) return object;
    if (!object) continue;
    const places = [object, ...more].map(({ metadata }) => metadata.namespace).join(', ');
    throw new Failure(
      'Ambiguous',
      `There is a ${resource.kind} ${name} in each of ${places}. Choose one with --namespace.`,
    );
  }
  throw new Failure(
    'NotFound',
    `There is no KMSSecret or KMSPushSecret ${quote(wanted)}${namespace ? ` in ${namespace}` : ''}.`,
  );
}

async function named(
  cluster: ClusterClient,
  resource: Resource,
  name: string,
  namespace: string | undefined,
): Promise<KmsObject[]> {
  const objects: KmsObject[] = [];
  try {
    for await (const page of cluster.pages<KmsObject>({ resource, namespace, name })) objects.push(...page);
  } catch (error) {
    if (!hasStatus(error, 404)) throw error;
  }
  return objects;
}
