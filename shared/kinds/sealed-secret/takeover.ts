import type { Metadata } from '../../cluster/objects.ts';
import type { Write } from '../../engine/effects.ts';
import { isMarked, REFRESH } from '../../wire/markers.ts';
import { MANAGED, PATCH, SKIP_OWNER, type SealedSecret } from './spec.ts';
import { isInherited, syncedOf } from './status.ts';
import { isControlled } from './target.ts';

/** A Secret without an owner shows by the last annotation that it was made from a template. */
export function isHandedOver(secret: Metadata): boolean {
  return isUpstreams(secret) || isMarked(secret, SKIP_OWNER);
}

/** How far a Secret without our stamp is to be trusted. */
export function inheritance(
  object: SealedSecret,
  live: Metadata | undefined,
): Pick<Write, 'inherited' | 'keepsInherited'> {
  if (!live) return {};
  const { metadata, status } = object;
  // The old controller can be told to write no status, and it disowns a Secret that it made without an owner.
  const isCurrent =
    isInherited(object) ||
    (status === undefined && (live.ownerReferences ?? []).some(({ uid }) => uid === metadata.uid)) ||
    (!syncedOf(object)?.reason && !isUpstreams(live) && isMarked(live, SKIP_OWNER));
  return {
    inherited: () => (isCurrent ? 'current' : isControlled(live) ? 'outdated' : undefined),
    keepsInherited:
      isCurrent && metadata.annotations?.[REFRESH] === undefined
        ? `To overwrite it, change the object or annotate it with ${REFRESH}=now.`
        : undefined,
  };
}

/** Whether the old controller would write it. */
function isUpstreams(secret: Metadata): boolean {
  return isControlled(secret) || isMarked(secret, MANAGED) || isMarked(secret, PATCH);
}
