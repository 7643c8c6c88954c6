import type { ClusterClient } from '../cluster/client.ts';
import { refOf, type KubeObject } from '../cluster/objects.ts';
import { keyOf, NAMESPACE, refTo, type Ref } from '../cluster/resources.ts';
import { isMarked, PAUSED } from '../wire/markers.ts';
import type { SharedReads } from './shared-reads.ts';

export async function namespaceState(
  get: (ref: Ref) => Promise<KubeObject | undefined>,
  name: string,
): Promise<'active' | 'paused' | 'terminating'> {
  const namespace = await get(refTo(NAMESPACE, '', name));
  if (isMarked(namespace?.metadata, PAUSED)) return 'paused';
  return namespace?.metadata.deletionTimestamp ? 'terminating' : 'active';
}

/** One list in place of a request for each namespace. */
export async function listNamespaces(cluster: ClusterClient, reads: SharedReads): Promise<void> {
  const startedAt = reads.now();
  for await (const page of cluster.pages({ resource: NAMESPACE }, { metadataOnly: true })) {
    for (const namespace of page) reads.seed(keyOf(refOf(NAMESPACE, namespace)), startedAt, namespace);
  }
}
