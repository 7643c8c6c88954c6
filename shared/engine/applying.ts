import { hasStatus } from '../cluster/api-error.ts';
import { describe, keyOf, type Ref } from '../cluster/resources.ts';
import { isMarked, KEPT, OWNER, PAUSED } from '../wire/markers.ts';
import { checkStillWanted, Overtaken, StaleRead, type Attempt } from './attempt.ts';
import type { Effect, Remember, Render } from './effects.ts';
import { LedgerWriter } from './ledger-writer.ts';
import { readLedger, type LedgerEntries } from './ledger.ts';
import type { Look } from './look.ts';
import { applyPush } from './pushing.ts';
import { logFields } from './report.ts';
import { createOnce } from './targets/keeping.ts';
import { checkFit, differences, write } from './targets/updating.ts';

/** Performs what a fetch has returned. Nothing is written until every target is known to be ours and has been rendered. */
export async function applyEffects(attempt: Attempt, look: Look, effects: Effect[], render: Render): Promise<void> {
  const only = <T extends Effect['type']>(type: T): Extract<Effect, { type: T }>[] =>
    effects.filter((effect): effect is Extract<Effect, { type: T }> => effect.type === type);
  if (only('keep').length > 0) {
    await checkStillWanted(attempt, []);
    for (const { target, data } of only('keep')) await createOnce(attempt, target, data);
    throw new Overtaken();
  }

  await Promise.all(only('write').map(({ target }) => look.admit(target)));
  const writes = await differences(attempt, look, only('write'), render);
  if (only('prune').length > 0 && !attempt.sightings.isFitForUpdate) throw new StaleRead();
  await checkFit(attempt, writes);

  const ledger = new LedgerWriter(attempt);
  const [memory] = only('remember');
  const entries =
    memory &&
    entriesAfter(
      attempt,
      look,
      memory,
      only('write').map(({ target }) => keyOf(target.ref)),
    );
  // A ledger that is too large throws here, before any target is written.
  if (entries) ledger.differs(entries);
  if (memory?.recordBefore !== undefined) await ledger.write({ record: memory.recordBefore });
  await write(attempt, writes);
  for (const { ref } of only('prune')) await prune(attempt, ref);
  if (entries && ledger.differs(entries)) await ledger.write(entries);
  for (const push of only('push')) await applyPush(attempt, push, look.author.inputsDigest);
}

/** The source will not report the same change again, so the ledger says which paused targets have missed it. */
function entriesAfter(
  { object }: Attempt,
  { author, success }: Look,
  { record }: Remember,
  written: string[],
): LedgerEntries {
  const missed = new Set([...written, ...(readLedger(object)?.owed ?? [])]);
  const owed = success.pausedTargets.map(keyOf).filter((key) => missed.has(key));
  return { inputs: author.inputsDigest, owed: owed.length > 0 ? owed : undefined, record };
}

async function prune({ pass, ref: owner }: Attempt, ref: Ref): Promise<void> {
  const { metadata } = (await pass.cluster.get(ref)) ?? {};
  if (metadata?.annotations?.[OWNER] !== keyOf(owner) || metadata.labels?.[KEPT] || isMarked(metadata, PAUSED)) return;
  await pass.checkRunning();
  try {
    await pass.cluster.delete(ref, metadata);
    pass.runtime.log('info', `Deleted ${describe(ref)}.`, logFields(owner));
  } catch (error) {
    if (!hasStatus(error, 404)) throw error;
  }
}
