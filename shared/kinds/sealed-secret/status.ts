import { isDeepStrictEqual } from 'node:util';
import { quoteAll } from '../../base/text.ts';
import { kubernetesTime } from '../../base/time.ts';
import { healthOf } from '../../engine/conditions.ts';
import type { Health, Notice, Outcome } from '../../engine/kind.ts';
import { DIFFERS_AT_TAKEOVER } from '../../engine/targets/inheriting.ts';
import { shadowedKeys, type SealedCondition, type SealedSecret } from './spec.ts';

/** Faults of the sealed values, which another try cannot cure. */
export const UNSEAL_FAULTS = [
  'InvalidSpec',
  'InvalidCiphertext',
  'NoKey',
  'KeyRetired',
  'WrongScope',
  'TooManyKeys',
  'TemplateError',
  'TemplateOverLimit',
];

/** While a takeover is not through, this condition remembers what the old controller's status had said. */
const INHERITED: SealedCondition = {
  type: 'Inherited',
  status: 'True',
  message: 'The old controller made the Secret from this spec.',
};

/** Whether the present spec is one that the old controller has synced, and we have not. It sets no reason. */
export function isInherited({ metadata, status }: SealedSecret): boolean {
  return (
    status?.observedGeneration === metadata.generation &&
    (status?.conditions ?? []).some(
      ({ type, status: value, reason }) => [INHERITED.type, 'Synced'].includes(type) && value === 'True' && !reason,
    )
  );
}

/** `Synced` comes first, since the printer columns take the first condition. */
export function sealedStatus(object: SealedSecret, outcome: Outcome, nowMs: number): SealedSecret['status'] {
  const { generation: observedGeneration } = object.metadata;
  const { conditions = [] } = object.status ?? {};
  const { ready, reason, message: fault } = healthOf(outcome);
  const message = ready ? shadowWarning(object) : fault;
  const now = kubernetesTime(nowMs);
  const { lastUpdateTime = now, lastTransitionTime = now, ...old } = syncedOf(object) ?? { status: '' };
  const synced = { type: 'Synced', status: ready ? 'True' : 'False', reason, ...(message && { message }) };
  const isSame = isDeepStrictEqual(old, synced) && object.status?.observedGeneration === observedGeneration;
  return {
    observedGeneration,
    conditions: [
      {
        ...synced,
        lastUpdateTime: isSame ? lastUpdateTime : now,
        lastTransitionTime: old.status === synced.status ? lastTransitionTime : now,
      },
      ...(!ready && (reason === DIFFERS_AT_TAKEOVER || isInherited(object)) ? [INHERITED] : []),
      ...conditions.filter(({ type }) => type !== 'Synced' && type !== INHERITED.type),
    ],
  };
}

export function sealedHealth(object: SealedSecret): Health | undefined {
  const synced = object.status?.observedGeneration === object.metadata.generation ? syncedOf(object) : undefined;
  return (
    synced && { ready: synced.status === 'True', reason: synced.reason ?? '', message: synced.message ?? 'Unsealed.' }
  );
}

/** Upstream's three event reasons. */
export function sealedEvents(object: SealedSecret, outcome: Outcome, changedData: boolean): Notice[] {
  if (outcome.type === 'failed') {
    const { reason, message } = outcome.failure;
    return UNSEAL_FAULTS.includes(reason)
      ? [{ type: 'Warning', reason: 'ErrUnsealFailed', message: `Failed to unseal: ${message}` }]
      : [{ type: 'Warning', reason: 'ErrUpdateFailed', message }];
  }
  const notices: Notice[] = changedData
    ? [{ type: 'Normal', reason: 'Unsealed', message: 'SealedSecret unsealed successfully' }]
    : [];
  const warning = shadowWarning(object);
  const isNews = warning && warning !== syncedOf(object)?.message;
  return isNews ? [...notices, { type: 'Warning', reason: 'TemplateIgnored', message: warning }] : notices;
}

export function syncedOf({ status }: SealedSecret): SealedCondition | undefined {
  return status?.conditions?.find(({ type }) => type === 'Synced');
}

function shadowWarning(object: SealedSecret): string | undefined {
  const keys = shadowedKeys(object);
  return keys.length > 0
    ? `The sealed value wins over the template of ${quoteAll(keys)}. Rename one of them.`
    : undefined;
}
