import { readyCondition, withConditions, type ConditionUpdate } from '../../engine/conditions.ts';
import type { Outcome } from '../../engine/kind.ts';
import { LoginFailure } from '../../sources/kms/replies.ts';
import { chosenLogin, LOGIN_METHODS, otherLogins, type KmsSecret } from './spec.ts';

const AUTHENTICATED = 'kms.hanzo.ai/LoadedKMSToken';
const SYNCED = 'kms.hanzo.ai/ReadyToSyncSecrets';

/** Upstream's two conditions with its reasons, and `Ready` with ours. */
export function kmsSecretStatus(object: KmsSecret, outcome: Outcome, nowMs: number): KmsSecret['status'] {
  const ready = readyCondition(outcome);
  const synced = { ...ready, type: SYNCED, reason: ready.status === 'True' ? 'OK' : 'Error' };
  return { conditions: withConditions(object, [authenticated(object, outcome), synced, ready], nowMs) };
}

function authenticated(object: KmsSecret, outcome: Outcome): ConditionUpdate {
  const type = AUTHENTICATED;
  if (outcome.type === 'failed' && outcome.failure instanceof LoginFailure) {
    return { type, status: 'False', reason: 'Error', message: outcome.failure.message };
  }
  if (outcome.type === 'failed' && !outcome.askedSource) {
    return { type, status: 'Unknown', reason: 'NotChecked', message: 'Another fault comes first; see Ready.' };
  }
  const ignored = otherLogins(object);
  const note = ignored.length > 0 ? ` Not used: ${ignored.join(', ')}.` : '';
  const strategy = LOGIN_METHODS[chosenLogin(object)?.method ?? 'universalAuth'];
  return { type, status: 'True', reason: 'OK', message: `Logged in with ${strategy}.${note}` };
}
