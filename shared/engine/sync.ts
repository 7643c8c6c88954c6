import { isDeepStrictEqual } from 'node:util';
import { errorFields, Failure } from '../base/failure.ts';
import { SECOND_MS, within } from '../base/time.ts';
import { hasStatus } from '../cluster/api-error.ts';
import { describe, keyOf } from '../cluster/resources.ts';
import { FAILING } from '../wire/markers.ts';
import { checkStillWanted, Overtaken, StaleRead, type Attempt } from './attempt.ts';
import { KeepsakeFailure, type Effect, type Target } from './effects.ts';
import { readFailureMark } from './failure-mark.ts';
import { isLeaving } from './finalizer.ts';
import { GuardedContext } from './kind-context.ts';
import type { Plan } from './kind.ts';
import { lookAt, type Look } from './look.ts';
import { Stopped } from './pass.ts';
import { applyPush, isPushed } from './pushing.ts';
import { rendererFor } from './rendering.ts';
import type { Verdict } from './report.ts';
import { createOnce, ensureKeepsake } from './targets/keeping.ts';
import { isCurrent, type LiveTarget } from './targets/live-target.ts';
import { updateData, updateMetadata } from './targets/updating.ts';

const FETCH_LIMIT_MS = 30 * SECOND_MS;

/** Brings one object in step, and calls its source only if a look cannot settle it. No verdict means: still failing, and not yet due. */
export async function sync(attempt: Attempt): Promise<Verdict | undefined> {
  const { pass, kind, object } = attempt;
  const keeping = keep(attempt);
  const progress = { askedSource: false };
  let look: Look | undefined;
  const situationOf = async (of: Look): Promise<string> => {
    const fault = await keeping;
    return fault instanceof Failure ? of.situation(fault.message) : of.situation();
  };
  try {
    look = await lookAt(attempt);
    const mark = readFailureMark(object, pass.runtime.clock());
    const { ready, reason = '' } = kind.health(object) ?? {};
    const isRetryDue = attempt.isDue && !look.plan.local?.lastingReasons.includes(reason);
    if (mark && !isRetryDue && ready === false && mark.situation === (await situationOf(look))) return undefined;
    if (isSettled(attempt, look)) {
      progress.askedSource = true;
      await updateMetadata(attempt, look);
    } else {
      await fetchAndApply(attempt, look, progress);
    }
    const fault = await keeping;
    if (fault) throw fault;
    return { outcome: look.success, situation: undefined };
  } catch (error) {
    await keeping;
    if ([Stopped, StaleRead, Overtaken].some((type) => error instanceof type) || hasStatus(error, 409)) throw error;
    const failure = asFailure(attempt, error);
    // Another pass may have succeeded since an older shared read failed.
    const isNew = kind.health(object)?.message !== failure.message;
    if (isNew && attempt.sightings.isFirstAttempt && attempt.sightings.hasOlderRead) throw new StaleRead();
    const situation = look ? await situationOf(look) : pass.key.digest('refusal', keyOf(attempt.ref), failure.message);
    return { outcome: { type: 'failed', failure, ...progress }, situation };
  }
}

/** Runs beside the sync, once for all attempts. It gives its error and does not throw it, so that the sync goes on. */
async function keep(attempt: Attempt): Promise<unknown> {
  const { pass, kind, ref, object, sightings } = attempt;
  const { uid, generation, deletionTimestamp } = object.metadata;
  try {
    const keepsake =
      !deletionTimestamp && kind.keepsake?.(object, new GuardedContext(pass, kind, ref.namespace, sightings));
    if (keepsake) await sightings.oncePer(`${uid} ${generation}`, () => ensureKeepsake(attempt, keepsake));
    return undefined;
  } catch (error) {
    return error instanceof Failure ? new KeepsakeFailure(error.reason, error.message) : error;
  }
}

function isSettled(attempt: Attempt, { plan, author, writable, success }: Look): boolean {
  const { pass, kind, object, isDue } = attempt;
  return (
    (!isDue || plan.local !== undefined) &&
    !isLeaving(kind, object) &&
    object.metadata.annotations?.[FAILING] === undefined &&
    [...writable].every(([target, live]) => isCurrent(live, author.inputsDigest) && isMadeAlike(plan, target, live)) &&
    (!plan.pushes || isPushed(attempt, author.inputsDigest)) &&
    isDeepStrictEqual(kind.status(object, success, pass.runtime.clock()), object.status)
  );
}

/** Whether it would be written in the same manner, and all that it was made with is still there. */
function isMadeAlike({ local }: Plan, { merges = false }: Target, live: LiveTarget | undefined): boolean {
  const { keys, means = [] } = live?.stamp ?? {};
  return merges === (keys !== undefined) && means.every((id) => local?.means.includes(id));
}

async function fetchAndApply(attempt: Attempt, look: Look, progress: { askedSource: boolean }): Promise<void> {
  const { pass, ref } = attempt;
  const { plan, author } = look;
  if (pass.lanes.backlog(plan.lane) >= pass.mostWaiting) throw new Stopped();
  await pass.lanes.run(plan.lane, async (leaveLane) => {
    await pass.checkRunning();
    attempt.onFetch();
    progress.askedSource = true;
    let waitsToRender = false;
    const render = rendererFor(pass, ref, () => {
      waitsToRender = true;
      leaveLane();
    });
    const effects = await within(FETCH_LIMIT_MS, plan.fetch(render), (): Effect[] => {
      // It is our own processor that is slow, and no fault of the object.
      if (waitsToRender || plan.local) throw new Stopped();
      progress.askedSource = false;
      throw new Failure('Unreachable', `${plan.lane} took over ${FETCH_LIMIT_MS / SECOND_MS} s. Check its load.`);
    });

    const keeps = effects.filter((effect) => effect.type === 'keep');
    if (keeps.length > 0) {
      await checkStillWanted(attempt, []);
      for (const { target, data } of keeps) await createOnce(attempt, target, data);
      throw new Overtaken();
    }
    await updateData(
      attempt,
      look,
      effects.filter((effect) => effect.type === 'write'),
      render,
    );
    for (const effect of effects) if (effect.type === 'push') await applyPush(attempt, effect, author.inputsDigest);
  });
}

function asFailure({ pass, ref }: Attempt, error: unknown): Failure {
  if (error instanceof Failure) return error;
  const fields = errorFields(error);
  if (pass.isNews(fields.stack ?? ''))
    pass.runtime.log('warn', `A fault in keyferry stopped ${describe(ref)}.`, fields);
  return new Failure(fields.reason, 'keyferry met a fault of its own. Its log has the stack; please report it.');
}
