import { isDeepStrictEqual } from 'node:util';
import { errorFields, Failure } from '../base/failure.ts';
import { SECOND_MS, within } from '../base/time.ts';
import { hasStatus } from '../cluster/api-error.ts';
import type { CustomObject, KubeObject } from '../cluster/objects.ts';
import { describe, keyOf, type Ref } from '../cluster/resources.ts';
import { FAILING, isMarked, PAUSED, REFRESH } from '../wire/markers.ts';
import { readFailureMark } from './failure-mark.ts';
import { GuardedContext } from './kind-context.ts';
import type { Effect, Kind, Outcome, Plan, Target } from './kind.ts';
import { namespaceState } from './namespace-state.ts';
import { Stopped, type Pass } from './pass.ts';
import { checkTarget } from './settings/grants.ts';
import type { Sightings } from './sightings.ts';
import { difference, type Author, type TargetWrite } from './targets/difference.ts';
import { isCurrent, type LiveTarget } from './targets/live-target.ts';
import { checkClaim } from './targets/ownership.ts';
import { encodePayload } from './targets/payload.ts';
import { writeTargets } from './targets/writer.ts';

export interface Attempt {
  pass: Pass;
  kind: Kind;
  ref: Ref;
  object: CustomObject;
  isDue: boolean;
  sightings: Sightings;
  onFetch(): void;
  onTargetWritten(write: TargetWrite, stored: KubeObject): void;
}

/** `situation` is what a failure mark records. No verdict at all means: still failing, and not yet due. */
export interface Verdict {
  outcome: Outcome;
  situation: string | undefined;
}

/** An update, or a report of failure, was about to rest on a read that is too old. */
export class StaleRead extends Error {}

/** The object has been changed, paused or deleted since it was read. */
export class Overtaken extends Error {}

/** What a look finds out, from the cluster alone. */
interface Look {
  plan: Plan;
  author: Author;
  /** The targets that are not paused, with what is there now. */
  writable: Map<Target, LiveTarget | undefined>;
  success: Outcome;
  situation(): string;
}

const FETCH_LIMIT_MS = 30 * SECOND_MS;

/** Brings one object's targets in step, and calls its source only if a look cannot settle it. */
export async function sync(attempt: Attempt): Promise<Verdict | undefined> {
  const { pass, kind, object } = attempt;
  let look: Look | undefined;
  let askedSource = false;
  try {
    look = await lookAt(attempt);
    const { plan, author, writable, success } = look;

    const nowMs = pass.runtime.clock();
    const mark = readFailureMark(object, nowMs);
    if (mark && !attempt.isDue && mark.situation === look.situation() && kind.health(object)?.ready === false) {
      return undefined;
    }
    const isSettled =
      !attempt.isDue &&
      object.metadata.annotations?.[FAILING] === undefined &&
      [...writable.values()].every((live) => isCurrent(live, author.inputsDigest)) &&
      isDeepStrictEqual(kind.status(object, success, nowMs), object.status);
    if (isSettled) {
      // Labels and annotations can follow without the source.
      askedSource = true;
      await apply(
        attempt,
        [...writable].map(([target, live]) => difference(author, target, live, undefined)),
      );
    } else {
      if (pass.lanes.backlog(plan.lane) >= pass.mostWaiting) throw new Stopped();
      await pass.lanes.run(plan.lane, async () => {
        await pass.checkRunning();
        attempt.onFetch();
        askedSource = true;
        const effects = await within(FETCH_LIMIT_MS, plan.fetch(), (): Effect[] => {
          askedSource = false;
          throw new Failure('Unreachable', `${plan.lane} took over ${FETCH_LIMIT_MS / SECOND_MS} s. Check its load.`);
        });
        const writes = effects
          .filter(({ target }) => writable.has(target))
          .map(({ target, data }) => difference(author, target, writable.get(target), encodePayload(target.ref, data)));
        await apply(attempt, writes);
      });
    }
    return { outcome: success, situation: undefined };
  } catch (error) {
    if ([Stopped, StaleRead, Overtaken].some((type) => error instanceof type) || hasStatus(error, 409)) throw error;
    const failure = asFailure(attempt, error);
    // Another pass may have succeeded since an older shared read failed.
    const isNew = kind.health(object)?.message !== failure.message;
    if (isNew && attempt.sightings.isFirstAttempt && attempt.sightings.hasOlderRead) throw new StaleRead();
    const situation = look?.situation() ?? pass.key.digest('refusal', keyOf(attempt.ref), failure.message);
    return { outcome: { type: 'failed', failure, askedSource }, situation };
  }
}

async function lookAt({ pass, kind, ref, object, sightings }: Attempt): Promise<Look> {
  const context = new GuardedContext(pass, kind, ref.namespace, sightings);
  const plan = await kind.prepare(object, context);
  const named = new Set(context.inputs.keys());
  for (const target of plan.targets) {
    checkTarget(pass.settings, ref.namespace, target);
    if (named.has(keyOf(target.ref))) {
      throw new Failure('InvalidSpec', `${describe(target.ref)} is named twice. A target can be nothing else as well.`);
    }
    named.add(keyOf(target.ref));
  }

  const claim = { kind, owner: ref, kinds: pass.runtime.kinds, get: (rival: Ref) => pass.cluster.get(rival) };
  const likelyAbsent = object.status === undefined && plan.targets.length === 1;
  const writable = new Map<Target, LiveTarget | undefined>();
  const pausedTargets: Ref[] = [];
  for (const target of plan.targets) {
    const live = await sightings.target(target.ref, likelyAbsent);
    if (isMarked(live?.metadata, PAUSED) || (await namespaceState(sightings.get, target.ref.namespace)) === 'paused') {
      pausedTargets.push(target.ref);
    } else {
      if (live) await checkClaim(claim, target, live);
      writable.set(target, live);
    }
  }

  const inputs = [...context.inputs].toSorted(([a], [b]) => (a < b ? -1 : 1));
  const inputsDigest = pass.key.digest(
    'inputs',
    keyOf(ref),
    object.spec,
    object.metadata.annotations?.[REFRESH],
    inputs,
  );
  return {
    plan,
    author: { key: pass.key, owner: ref, ownerUid: object.metadata.uid, inputsDigest },
    writable,
    success: { type: 'synced', targets: plan.targets.map((target) => target.ref), pausedTargets },
    situation: () =>
      pass.key.digest(
        'situation',
        inputsDigest,
        [...writable.values()].map((live) => live?.metadata.resourceVersion),
      ),
  };
}

async function apply(attempt: Attempt, differences: (TargetWrite | undefined)[]): Promise<void> {
  const { pass, object, sightings } = attempt;
  const writes = differences.filter((write) => write !== undefined);
  if (writes.length === 0) return;
  // The first targets of a new object replace nothing, so any read will do for them.
  const replacesNothing = object.status === undefined && writes.every((write) => write.resourceVersion === undefined);
  if (!replacesNothing && !sightings.isFitForUpdate) throw new StaleRead();
  await pass.checkRunning();
  const namespaces = new Set([attempt.ref.namespace, ...writes.map(({ ref }) => ref.namespace)]);
  const changes = [sightings.hasChangedWhileWaiting(), ...[...namespaces].map((name) => pass.isNamespaceBraked(name))];
  if ((await Promise.all(changes)).includes(true)) throw new Overtaken();
  await writeTargets(pass.cluster, writes, (write, stored) => attempt.onTargetWritten(write, stored));
}

function asFailure({ pass, ref }: Attempt, error: unknown): Failure {
  if (error instanceof Failure) return error;
  const fields = errorFields(error);
  if (pass.isNews(fields.stack ?? ''))
    pass.runtime.log('warn', `A fault in keyferry stopped ${describe(ref)}.`, fields);
  return new Failure(fields.reason, 'keyferry met a fault of its own. Its log has the stack; please report it.');
}
