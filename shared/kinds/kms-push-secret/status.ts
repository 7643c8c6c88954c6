import { quoteAll } from '../../base/text.ts';
import { readyCondition, withConditions, type ConditionUpdate } from '../../engine/conditions.ts';
import type { Outcome } from '../../engine/kind.ts';
import { loginCondition, syncCondition } from '../kms-common/conditions.ts';
import { describeFaults, PushFailure } from './faults.ts';
import { managedNames, recordOf } from './record.ts';
import type { PushSecret } from './spec.ts';

/** Upstream's conditions, but with `Reconcile` true when all is well; and `Ready`. */
export function pushStatus(object: PushSecret, outcome: Outcome, nowMs: number): PushSecret['status'] {
  const names = managedNames(object);
  const ready = readyCondition(outcome);
  if (outcome.type === 'synced') ready.message = summary(object, names);
  else if (object.metadata.deletionTimestamp)
    ready.message += ' To let the object go and leave its values, remove its deletionPolicy.';
  const faults = outcome.type === 'failed' && outcome.failure instanceof PushFailure ? outcome.failure.faults : [];
  const failedTo = ['Create', 'Update', 'Delete', 'Replace'].map((verb): ConditionUpdate => {
    const type = `kms.hanzo.ai/FailedTo${verb}Secrets`;
    const message = describeFaults(faults.filter(({ action }) => action === verb.toLowerCase()));
    return message
      ? { type, status: 'True', reason: 'Error', message }
      : { type, status: 'False', reason: 'OK', message: 'None failed.' };
  });
  const conditions = [
    syncCondition('kms.hanzo.ai/Reconcile', ready, outcome),
    loginCondition('kms.hanzo.ai/Authenticated', object, outcome),
    ...failedTo,
    ready,
  ];
  return {
    conditions: withConditions(object, conditions, nowMs),
    managedSecrets: Object.fromEntries(names.map((name) => [name, name])),
  };
}

function summary(object: PushSecret, names: string[]): string {
  const skipped = recordOf(object)?.skipped;
  const note = skipped ? ` Left as found, since updatePolicy is not Replace: ${quoteAll(skipped)}.` : '';
  return `Pushed ${names.length} value${names.length === 1 ? '' : 's'}.${note}`;
}
