import type { ClusterClient } from '../cluster/client.ts';
import type { KubeObject } from '../cluster/objects.ts';
import { NAMESPACE, refTo } from '../cluster/resources.ts';
import { isMarked, PAUSED } from '../wire/markers.ts';
import type { Once } from '../http/once.ts';
import type { SharedReads } from './shared-reads.ts';

export type NamespaceState = 'active' | 'paused' | 'terminating';

export function namespaceState(cluster: ClusterClient, once: Once, name: string): Promise<NamespaceState> {
  return once(readKey(name), () => readNamespaceState(cluster, name));
}

export async function readNamespaceState(cluster: ClusterClient, name: string): Promise<NamespaceState> {
  return stateOf(await cluster.get(refTo(NAMESPACE, '', name)));
}

/** One list in place of a request for each namespace. */
export async function listNamespaceStates(cluster: ClusterClient, reads: SharedReads): Promise<void> {
  const startedAt = reads.now();
  for await (const page of cluster.pages({ resource: NAMESPACE }, { metadataOnly: true })) {
    for (const namespace of page) reads.seed(readKey(namespace.metadata.name), startedAt, stateOf(namespace));
  }
}

function readKey(name: string): string {
  return `namespace ${name}`;
}

function stateOf(namespace: KubeObject | undefined): NamespaceState {
  if (namespace?.metadata.deletionTimestamp) return 'terminating';
  return isMarked(namespace?.metadata, PAUSED) ? 'paused' : 'active';
}
