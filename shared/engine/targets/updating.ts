import { valuesOf, type DataObject } from '../../cluster/objects.ts';
import { checkStillWanted, Overtaken, StaleRead, type Attempt } from '../attempt.ts';
import type { Earlier, Render, Write } from '../effects.ts';
import type { Look } from '../look.ts';
import { difference, type TargetWrite } from './difference.ts';
import type { LiveTarget } from './live-target.ts';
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
    const { target } = effect;
    const live = writable.get(target);
    const { data, marks } = await render(effect, async () => live && earlierOutput(attempt, effect, live));
    differences.push(difference(author, target, live, encodePayload(target.ref, data), marks.byKey));
  }
  await apply(attempt, differences);
}

/** Labels and annotations can follow without the source. */
export function updateMetadata(attempt: Attempt, { author, writable }: Look): Promise<void> {
  return apply(
    attempt,
    [...writable].map(([target, live]) => difference(author, target, live, undefined)),
  );
}

async function earlierOutput(
  { pass, kind }: Attempt,
  effect: Write,
  { metadata, stamp }: LiveTarget,
): Promise<Earlier | undefined> {
  // What an adopted target holds was not made by this template.
  if (!stamp && !kind.predecessor.madeTarget(metadata)) return undefined;
  const object = await pass.cluster.get<DataObject>(effect.target.ref);
  if (object?.metadata.resourceVersion !== metadata.resourceVersion) throw new Overtaken();
  const values = valuesOf(object);
  return stamp
    ? { values, marks: { key: stamp.key, byKey: stamp.rendered ?? {} } }
    : { values, marks: undefined, isOutdated: effect.isOutdated?.(metadata) };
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
