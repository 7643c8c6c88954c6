import { SECOND_MS } from '../base/time.ts';
import type { ClusterClient } from '../cluster/client.ts';
import type { Lease } from '../cluster/objects.ts';
import { describe, LEASE, refTo } from '../cluster/resources.ts';
import type { Kind } from './kind.ts';

/** Says so if the controller that this kind replaces holds its leader Lease, in any namespace. */
export async function runningPredecessor(
  cluster: ClusterClient,
  kind: Kind,
  nowMs: number,
): Promise<string | undefined> {
  const { name, leaseName } = kind.predecessor;
  for await (const leases of cluster.pages<Lease>({ resource: LEASE, name: leaseName }, { cached: true })) {
    const held = leases.find((lease) => isHeld(lease, nowMs));
    if (!held) continue;
    const lease = describe(refTo(LEASE, held.metadata.namespace ?? '', leaseName));
    return `The ${name} is still running (it holds ${lease}), so ${kind.resource.kind} objects are left alone. Scale it to zero to hand them over.`;
  }
  return undefined;
}

function isHeld({ spec }: Lease, nowMs: number): boolean {
  if (!spec?.holderIdentity || !spec.renewTime) return false;
  return Date.parse(spec.renewTime) + (spec.leaseDurationSeconds ?? 0) * SECOND_MS > nowMs;
}
