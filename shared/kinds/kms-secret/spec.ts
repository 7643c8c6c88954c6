import { Failure } from '../../base/failure.ts';
import { CONFIG_MAP, refTo, SECRET, type Ref } from '../../cluster/resources.ts';
import type { ConditionedObject } from '../../engine/conditions.ts';

export interface SecretReference {
  secretName: string;
  secretNamespace: string;
}

export interface UniversalAuth {
  credentialsRef: SecretReference;
  secretsScope: { projectSlug: string; envSlug: string; secretsPath: string; keys: string[] };
}

interface TargetOptions {
  creationPolicy?: string;
  secretType?: string;
  template?: object;
}

export interface KmsSecretSpec {
  hostAPI?: string;
  resyncInterval?: number;
  tls?: { caRef?: SecretReference & { key: string } };
  authentication?: { universalAuth?: UniversalAuth } & Record<string, unknown>;
  tokenSecretReference?: SecretReference;
  managedSecretReference?: SecretReference & TargetOptions;
  managedKubeSecretReferences?: (SecretReference & TargetOptions)[];
  managedKubeConfigMapReferences?: ({ configMapName: string; configMapNamespace: string } & TargetOptions)[];
  mnemonicSecretRef?: SecretReference;
  servicePath?: string;
}

export type KmsSecret = ConditionedObject<KmsSecretSpec>;

/** Go clients store an unset block as one full of empty strings. */
function isSet(value: unknown): boolean {
  return typeof value === 'object' && value !== null ? Object.values(value).some(isSet) : Boolean(value);
}

export function secretRef({ metadata }: KmsSecret, reference: SecretReference | undefined): Ref | undefined {
  if (!reference?.secretName) return undefined;
  return refTo(SECRET, reference.secretNamespace || (metadata.namespace ?? ''), reference.secretName);
}

export function declaredTargets({ metadata, spec = {} }: KmsSecret): (TargetOptions & { ref: Ref })[] {
  const { namespace = '' } = metadata;
  const single = spec.managedSecretReference?.secretName ? [spec.managedSecretReference] : [];
  const secrets = [...single, ...(spec.managedKubeSecretReferences ?? [])].map((entry) => ({
    ...entry,
    secretType: entry.secretType || 'Opaque',
    ref: refTo(SECRET, entry.secretNamespace || namespace, entry.secretName),
  }));
  const configMaps = (spec.managedKubeConfigMapReferences ?? []).map((entry) => ({
    ...entry,
    ref: refTo(CONFIG_MAP, entry.configMapNamespace || namespace, entry.configMapName),
  }));
  return [...secrets, ...configMaps];
}

/** The login methods that are set, other than universalAuth. */
export function otherLogins({ spec = {} }: KmsSecret): string[] {
  const methods = Object.entries({ ...spec.authentication, tokenSecretReference: spec.tokenSecretReference });
  return methods.filter(([name, value]) => name !== 'universalAuth' && isSet(value)).map(([name]) => name);
}

/** Refuses a spec that is incomplete, or that uses a field this version would get wrong. */
export function checkSpec(object: KmsSecret): UniversalAuth {
  const { spec = {} } = object;
  const targets = declaredTargets(object);
  const login = spec.authentication?.universalAuth;
  const hasLogin = login !== undefined && isSet(login);
  const unsupported = [
    ...(hasLogin ? [] : otherLogins(object)),
    ...(targets.some(({ template }) => template) ? ['template'] : []),
    ...(['mnemonicSecretRef', 'servicePath'] as const).filter((field) => isSet(spec[field])),
  ];
  if (unsupported.length > 0) {
    const message = `This version of keyferry does not support ${unsupported.join(', ')} yet. Use universalAuth and plain keys.`;
    throw new Failure('Unsupported', message);
  }
  if (!hasLogin) throw invalid('No login is set. Add authentication.universalAuth.');
  if (targets.length === 0) throw invalid('No target is set. Add managedKubeSecretReferences.');
  if (spec.managedSecretReference?.secretName && spec.managedKubeSecretReferences?.length) {
    throw invalid('managedSecretReference and managedKubeSecretReferences are both set. Keep only the second.');
  }
  if ((spec.resyncInterval ?? 0) < 0) throw invalid('resyncInterval is negative. Give it in seconds, or 0 for 60.');
  return login;
}

export function invalid(message: string): Failure {
  return new Failure('InvalidSpec', message);
}
