import type { ConditionUpdate } from '../../engine/conditions.ts';
import { KeepsakeFailure } from '../../engine/effects.ts';
import type { Outcome } from '../../engine/kind.ts';
import { LoginFailure } from '../../sources/kms/replies.ts';
import { LOGIN_METHODS, loginsOf } from './logins.ts';
import type { KmsObject } from './spec.ts';

/** `Ready` under one of upstream's names, and with its reasons. As there, a mnemonic's fault does not count. */
export function syncCondition(type: string, ready: ConditionUpdate, outcome: Outcome): ConditionUpdate {
  const isSynced = ready.status === 'True' || (outcome.type === 'failed' && outcome.failure instanceof KeepsakeFailure);
  return { type, status: isSynced ? 'True' : 'False', reason: isSynced ? 'OK' : 'Error', message: ready.message };
}

export function loginCondition(type: string, object: KmsObject, outcome: Outcome): ConditionUpdate {
  if (outcome.type === 'failed' && outcome.failure instanceof LoginFailure) {
    return { type, status: 'False', reason: 'Error', message: outcome.failure.message };
  }
  const [used, ...others] = loginsOf(object).map(({ method }) => method);
  if (!used || (outcome.type === 'failed' && !outcome.askedSource)) {
    return { type, status: 'Unknown', reason: 'NotChecked', message: 'Another fault comes first; see Ready.' };
  }
  const ignored = others.filter((method) => LOGIN_METHODS[method] !== LOGIN_METHODS[used]);
  const note = ignored.length > 0 ? ` Not used: ${ignored.join(', ')}.` : '';
  return { type, status: 'True', reason: 'OK', message: `Logged in with ${LOGIN_METHODS[used]}.${note}` };
}
