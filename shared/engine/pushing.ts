import pMap from 'p-map';
import { Failure } from '../base/failure.ts';
import { kubernetesTime, MINUTE_MS, SECOND_MS } from '../base/time.ts';
import { describe } from '../cluster/resources.ts';
import { LEDGER } from '../wire/markers.ts';
import { checkStillWanted, StaleRead, type Attempt } from './attempt.ts';
import type { Push, RemoteChange } from './effects.ts';
import { hasFinalizer } from './finalizer.ts';
import { formatLedger, readLedger, type Ledger } from './ledger.ts';
import { logFields, recordEvent } from './report.ts';

const CHANGES_AT_ONCE = 4;
// No change starts after the first of these, so all have ended by the second.
const START_WITHIN_MS = 25 * SECOND_MS;
const BUSY_MS = MINUTE_MS;
const DONE = { create: 'Created', update: 'Updated', delete: 'Deleted' };

/** Whether the object's ledger says that exactly these inputs have been pushed. */
export function isPushed({ kind, object }: Attempt, inputsDigest: string): boolean {
  return readLedger(object)?.inputs === inputsDigest && (!kind.finalizer || hasFinalizer(kind, object));
}

/**
 * Most servers have no compare-and-set, so a slow pass could put an old value over a new one and then die.
 * So a pass says in the ledger that it is writing, and until its time is up no other marks the object as done:
 * a later look compares once more.
 */
export async function applyPush(attempt: Attempt, push: Push, inputsDigest: string): Promise<void> {
  const { pass, kind, ref, object, sightings } = attempt;
  const { clock, log } = pass.runtime;
  const beganMs = clock();
  const { busyUntil } = readLedger(object) ?? {};
  const busyForMs = Date.parse(busyUntil ?? '') - beganMs;
  const othersUntil = busyForMs > 0 && busyForMs < 2 * BUSY_MS ? busyUntil : undefined;

  let isChecked = false;
  const store = async (ledger: Omit<Ledger, 'v' | 'owner'>): Promise<void> => {
    const { metadata } = attempt.object;
    const text = formatLedger(object, ledger);
    const lacksFinalizer = kind.finalizer !== undefined && !hasFinalizer(kind, attempt.object);
    if (text === metadata.annotations?.[LEDGER] && !lacksFinalizer && (isChecked || push.changes.length === 0)) return;
    if (!isChecked && !sightings.isFitForUpdate) throw new StaleRead();
    await (isChecked ? pass.checkRunning() : checkStillWanted(attempt, []));
    isChecked = true;
    const finalizers = lacksFinalizer ? [...(metadata.finalizers ?? []), kind.finalizer] : undefined;
    const stored = await pass.cluster.patch(ref, metadata.resourceVersion, {
      metadata: { annotations: { [LEDGER]: text }, finalizers },
    });
    attempt.object = { ...object, metadata: stored.metadata };
  };

  const left = new Map<RemoteChange, Failure | undefined>(push.changes.map((change) => [change, undefined]));
  const perform = async (change: RemoteChange): Promise<void> => {
    await pass.checkRunning();
    try {
      if (clock() - beganMs > START_WITHIN_MS)
        throw new Failure('Unreachable', 'The server is too slow for so many values. The next try goes on.');
      await change.perform();
      left.delete(change);
      log('info', `${DONE[change.action]} ${change.subject}.`, logFields(ref));
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      left.set(change, error);
    }
  };

  if (left.size > 0) await store({ busyUntil: kubernetesTime(beganMs + BUSY_MS), record: push.recordBefore });
  const writes = push.changes.filter(({ action }) => action !== 'delete');
  await pMap(writes, perform, { concurrency: CHANGES_AT_ONCE });
  if (!writes.some((change) => left.has(change)))
    await pMap([...left.keys()], perform, { concurrency: CHANGES_AT_ONCE });

  const { record, failure } = push.conclude(left);
  await store({ inputs: failure || othersUntil ? undefined : inputsDigest, busyUntil: othersUntil, record });
  if (push.abandons) {
    log('warn', `${describe(ref)}: ${push.abandons}`, { ...logFields(ref), reason: 'LeftBehind' });
    await recordEvent(attempt, { type: 'Warning', reason: 'LeftBehind', message: push.abandons });
  }
  if (failure) throw failure;
}
