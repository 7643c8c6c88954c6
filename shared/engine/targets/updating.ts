import { valuesOf, type DataObject } from '../../cluster/objects.ts';
import { checkStillWanted, Overtaken, StaleRead, type Attempt } from '../attempt.ts';
import type { Earlier, Render, Write } from '../effects.ts';
import type { Look } from '../look.ts';
import { checkTarget } from '../settings/grants.ts';
import { difference, type Author, type TargetWrite } from './difference.ts';
import { checkSameAsFound } from './inheriting.ts';
import { narrowed, summarise, type LiveTarget } from './live-target.ts';
import { checkType } from './ownership.ts';
import { encodePayload } from './payload.ts';
import { writeTargets } from './writer.ts';

/** Renders every target, and only then writes those that differ. */
export async function updateData(
  attempt: Attempt,
  { author, writable }: Look,
  effects: Write[],
  render: Render,
): Promise<void> {
  const differences = [];
  for (const effect of effects.filter(({ target }) => writable.has(target))) {
    differences.push(await differenceOf(attempt, author, effect, writable.get(effect.target), render));
  }
  await apply(attempt, differences);
}

/** Labels and annotations can follow without the source. */
export function updateMetadata(attempt: Attempt, { author, writable }: Look): Promise<void> {
  return apply(
    attempt,
    [...writable].map(([target, live]) => (target.isSketch ? undefined : difference(author, target, live, undefined))),
  );
}

async function differenceOf(
  { pass, ref: owner }: Attempt,
  author: Author,
  effect: Write,
  live: LiveTarget | undefined,
  render: Render,
): Promise<TargetWrite | undefined> {
  const { completed, means } = effect;
  const target = completed ?? effect.target;
  const { ref, merges } = target;
  if (completed) checkTarget(pass.settings, owner.namespace, target);
  if (completed && live) checkType(target, live);

  let whole: DataObject | undefined;
  const readWhole = async ({ metadata }: LiveTarget): Promise<DataObject> => {
    whole ??= await pass.cluster.get<DataObject>(ref);
    if (whole?.metadata.resourceVersion !== metadata.resourceVersion) throw new Overtaken();
    return whole;
  };
  const { data, marks } = await render(effect, async () => live && earlierOutput(effect, live, readWhole));
  const keys = merges ? [...data.keys()].toSorted() : undefined;
  const isGuarded = effect.keepsInherited && !live?.stamp;
  if (live && isGuarded) checkSameAsFound(ref, valuesOf(narrowed(await readWhole(live), keys)), data);
  // The summary covers the keys that were ours, and the comparison those that are to be.
  const compared =
    live && (keys ?? live.stamp?.keys) ? summarise(pass.key, ref, await readWhole(live), { keys }) : live;
  return difference(author, target, compared, encodePayload(ref, data), { rendered: marks.byKey, keys, means });
}

async function earlierOutput(
  effect: Write,
  live: LiveTarget,
  readWhole: (live: LiveTarget) => Promise<DataObject>,
): Promise<Earlier | undefined> {
  const { stamp, metadata } = live;
  const inherited = stamp ? undefined : effect.inherited?.(metadata);
  // What an adopted target holds was not made by this template.
  if (!stamp && !inherited) return undefined;
  const marks = stamp && { key: stamp.key, byKey: stamp.rendered ?? {} };
  return { values: valuesOf(await readWhole(live)), marks, isOutdated: inherited === 'outdated' };
}

async function apply(attempt: Attempt, differences: (TargetWrite | undefined)[]): Promise<void> {
  const { pass, object, sightings } = attempt;
  const writes = differences.filter((write) => write !== undefined);
  if (writes.length === 0) return;
  // The first targets of a new object replace nothing, so any read will do for them.
  const replacesNothing = object.status === undefined && writes.every((write) => write.resourceVersion === undefined);
  if (!replacesNothing && !sightings.isFitForUpdate) throw new StaleRead();
  await checkStillWanted(
    attempt,
    writes.map(({ ref }) => ref),
  );
  await writeTargets(pass.cluster, writes, (write, stored) => attempt.onTargetWritten(write, stored));
}
