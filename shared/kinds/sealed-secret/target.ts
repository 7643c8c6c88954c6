import { isControlledBy, type Metadata } from '../../cluster/objects.ts';
import { refTo, SECRET, type Ref } from '../../cluster/resources.ts';
import type { Target } from '../../engine/effects.ts';
import { isMarked } from '../../wire/markers.ts';
import { MANAGED, PATCH, SEALED_SECRET, SKIP_OWNER, type Sealed, type SealedSecret, type Shape } from './spec.ts';

// It would hold the plaintext of the Secret that was sealed.
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

export function targetRef({ metadata: { namespace = '', name = '' } }: Sealed): Ref {
  return refTo(SECRET, namespace, name);
}

/** Whether the SealedSecret of its own name controls it. */
export function isControlled(secret: Metadata): boolean {
  return isControlledBy(secret, refTo(SEALED_SECRET, secret.namespace ?? '', secret.name));
}

/** `managed` and `patch` count on the Secret that is there, and on the template only until then. */
export function targetOf(object: SealedSecret, shape: Shape, live: Metadata | undefined): Target {
  const { labels = {}, annotations = {}, finalizers } = shape.metadata ?? {};
  const merges = isMarked(live ?? { annotations }, PATCH);
  const keepsOwners = live !== undefined && merges && !isMarked(live, MANAGED);
  return {
    ref: targetRef(object),
    secretType: shape.type || (merges ? undefined : 'Opaque'),
    owned: keepsOwners ? isControlled(live) : !isMarked(object.spec?.template?.metadata ?? undefined, SKIP_OWNER),
    labels,
    annotations: Object.fromEntries(Object.entries(annotations).filter(([key]) => key !== LAST_APPLIED)),
    merges,
    initial: { immutable: shape.immutable, finalizers },
  };
}
