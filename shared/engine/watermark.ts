import { MINUTE_MS } from '../base/time.ts';
import { hasStatus } from '../cluster/api-error.ts';
import type { ClusterClient } from '../cluster/client.ts';
import type { Lease } from '../cluster/objects.ts';
import { TICK_LEASE } from './system-objects.ts';

const COVERED_UNTIL = 'keyferry.dev/covered-until';
// A mark further ahead comes from a broken clock, and would hold back every object until that time.
const TOLERATED_SKEW_MS = 5 * MINUTE_MS;

export function wholeMinute(epochMs: number): number {
  return Math.floor(epochMs / MINUTE_MS) * MINUTE_MS;
}

/** The time up to which ticks have handled every due object. */
export async function readWatermark(cluster: ClusterClient, nowMs: number): Promise<number | undefined> {
  return watermarkOf(await cluster.get<Lease>(TICK_LEASE), nowMs);
}

/** A compare-and-swap that only moves forward, so overlapping ticks need no lock. */
export async function advanceWatermark(cluster: ClusterClient, toMs: number, nowMs: number): Promise<void> {
  const fields = {
    metadata: { annotations: { [COVERED_UNTIL]: new Date(toMs).toISOString() } },
    // Lease times have six decimals.
    spec: { renewTime: new Date(nowMs).toISOString().replace('Z', '000Z') },
  };
  for (let conflicts = 0; ; conflicts++) {
    const lease = await cluster.get<Lease>(TICK_LEASE);
    if ((watermarkOf(lease, nowMs) ?? 0) >= toMs) return;
    try {
      await (lease
        ? cluster.patch(TICK_LEASE, lease.metadata.resourceVersion, fields)
        : cluster.create(TICK_LEASE, fields));
      return;
    } catch (error) {
      if (!hasStatus(error, 409) || conflicts === 5) throw error;
    }
  }
}

function watermarkOf(lease: Lease | undefined, nowMs: number): number | undefined {
  const untilMs = Date.parse(lease?.metadata.annotations?.[COVERED_UNTIL] ?? '');
  return untilMs < nowMs + TOLERATED_SKEW_MS ? untilMs : undefined;
}
