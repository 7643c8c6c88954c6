import { kubernetesTime } from '../../base/time.ts';
import { healthOf } from '../../engine/conditions.ts';
import type { Health, Outcome } from '../../engine/kind.ts';
import { recordOf } from './record.ts';
import type { Provider, ProviderStatus } from './spec.ts';

const COMPLETE = 'Complete';
const SYNCED = 'The ConfigMap and any Secrets are in step with App Configuration.';

/** The schema has no field for a reason, so that leads the message. No time moves unless something has changed. */
export function providerStatus(object: Provider, outcome: Outcome, nowMs: number): ProviderStatus {
  const { status: old = {} } = object;
  const { loaded } = recordOf(object);
  const { ready, reason, message: cause } = healthOf(outcome);
  const lastSyncTime = loaded?.syncedAt ?? old.lastSyncTime;
  const failed = lastSyncTime ? 'UpdateFailed' : 'Failed';
  const phase = ready ? COMPLETE : outcome.type === 'synced' ? 'Pending' : reason === 'InvalidSpec' ? 'Failed' : failed;
  const message = ready ? SYNCED : `${reason}: ${cause}`;
  const isSame = old.phase === phase && old.message === message && old.lastSyncTime === lastSyncTime;
  const refreshStatus = { ...old.refreshStatus, ...loaded?.refreshed };
  return {
    phase,
    message,
    lastReconcileTime: (isSame && old.lastReconcileTime) || kubernetesTime(nowMs),
    ...(lastSyncTime && { lastSyncTime }),
    ...(Object.keys(refreshStatus).length > 0 && { refreshStatus }),
  };
}

export function providerHealth(object: Provider): Health | undefined {
  const { phase, message = '' } = object.status ?? {};
  if (phase === COMPLETE) {
    return recordOf(object).loaded?.generation === object.metadata.generation
      ? { ready: true, reason: 'Synced', message }
      : undefined;
  }
  const [, reason, cause = ''] = /^(\w+): (.*)$/s.exec(message) ?? [];
  return reason === undefined ? undefined : { ready: false, reason, message: cause };
}
