import { CONFIG_MAP, isObjectName, refTo, SECRET, type Resource } from '../../cluster/resources.ts';
import type { Target } from '../../engine/effects.ts';
import { withoutTracking } from '../../engine/targets/uncopied.ts';
import { recordOf } from './record.ts';
import type { Provider } from './spec.ts';

export const TLS_TYPE = 'kubernetes.io/tls';

export interface Targets {
  configMap: Target;
  opaque: Target | undefined;
  tls: (name: string) => Target;
}

export function targetsOf({ metadata, spec }: Provider, nowMs: number): Targets {
  const target = (resource: Resource, name: string, secretType?: string): Target => ({
    ref: refTo(resource, metadata.namespace ?? '', name),
    secretType,
    owned: true,
    blockOwnerDeletion: true,
    labels: withoutTracking(metadata.labels ?? {}),
    annotations: withoutTracking(metadata.annotations ?? {}),
    versionAnnotation: 'azconfig.io/LastReconcileTime',
    // As Go prints a time.
    nextVersion: new Date(nowMs)
      .toISOString()
      .replace('T', ' ')
      .replace(/\.?0*Z$/, ' +0000 UTC'),
  });
  return {
    configMap: target(CONFIG_MAP, spec?.target?.configMapName ?? ''),
    opaque: spec?.secret && target(SECRET, spec.secret.target.secretName, 'Opaque'),
    tls: (name) => target(SECRET, name, TLS_TYPE),
  };
}

/** Those of the last load. */
export function tlsTargets(object: Provider, { opaque, tls }: Targets): Target[] {
  const references = opaque ? (recordOf(object).loaded?.references ?? []) : [];
  return references
    .filter((reference) => reference.tls && isObjectName(reference.key) && reference.key !== opaque?.ref.name)
    .map(({ key }) => tls(key));
}
