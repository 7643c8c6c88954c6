import { Failure } from '../base/failure.ts';
import { describe, keyOf, type Ref } from '../cluster/resources.ts';
import { isMarked, PAUSED, REFRESH } from '../wire/markers.ts';
import type { Attempt } from './attempt.ts';
import type { Target } from './effects.ts';
import { GuardedContext } from './kind-context.ts';
import type { Outcome, Plan } from './kind.ts';
import { namespaceState } from './namespace-state.ts';
import { checkTarget } from './settings/grants.ts';
import type { Author } from './targets/difference.ts';
import type { LiveTarget } from './targets/live-target.ts';
import { checkClaim } from './targets/ownership.ts';

/** What a look finds out, from the cluster alone. */
export interface Look {
  plan: Plan;
  author: Author;
  /** The targets that are not paused, with what is there now. */
  writable: Map<Target, LiveTarget | undefined>;
  success: Outcome;
  /** A digest of all that the outcome depends on, with `more` from outside the look. */
  situation(...more: string[]): string;
}

export async function lookAt({ pass, kind, ref, object, sightings }: Attempt): Promise<Look> {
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
  const writable = new Map<Target, LiveTarget | undefined>();
  const pausedTargets: Ref[] = [];
  for (const target of plan.targets) {
    const live = await sightings.target(target.ref, plan.targets.length === 1);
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
    ...(plan.local ? [plan.local.inputs] : []),
  );
  return {
    plan,
    author: { key: pass.key, owner: ref, ownerUid: object.metadata.uid, inputsDigest },
    writable,
    success: { type: 'synced', targets: plan.targets.map((target) => target.ref), pausedTargets },
    situation: (...more) =>
      pass.key.digest(
        'situation',
        inputsDigest,
        [...writable.values()].map((live) => live?.metadata.resourceVersion),
        ...(plan.local?.means ?? []),
        ...more,
      ),
  };
}
