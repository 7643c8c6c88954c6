import { readyCondition, withConditions } from '../../engine/conditions.ts';
import type { Outcome } from '../../engine/kind.ts';
import { loginCondition, syncCondition } from '../kms-common/conditions.ts';
import type { KmsSecret } from './spec.ts';

/** Upstream's two conditions with its reasons, and `Ready` with ours. */
export function kmsSecretStatus(object: KmsSecret, outcome: Outcome, nowMs: number): KmsSecret['status'] {
  const ready = readyCondition(outcome);
  const synced = syncCondition('kms.hanzo.ai/ReadyToSyncSecrets', ready, outcome);
  return {
    conditions: withConditions(
      object,
      [loginCondition('kms.hanzo.ai/LoadedKMSToken', object, outcome), synced, ready],
      nowMs,
    ),
  };
}
