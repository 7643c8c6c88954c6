import { Failure } from '../../base/failure.ts';
import { CONFIG_MAP, refTo, SECRET, type Ref } from '../../cluster/resources.ts';
import type { ConditionedObject } from '../../engine/conditions.ts';

export interface SecretReference {
  secretName: string;
  secretNamespace: string;
}

/** The methods that we have, with upstream's names for them. Of several that are set, the first is used. */
export const LOGIN_METHODS = {
  universalAuth: 'UNIVERSAL_MACHINE_IDENTITY',
  awsIamAuth: 'AWS_IAM_MACHINE_IDENTITY',
  azureAuth: 'AZURE_MACHINE_IDENTITY',
  gcpIdTokenAuth: 'GCP_ID_TOKEN_MACHINE_IDENTITY',
  gcpIamAuth: 'GCP_IAM_MACHINE_IDENTITY',
} as const;

type LoginMethod = keyof typeof LOGIN_METHODS;

/** The fields of all methods; the CRD admits for each only its own. */
interface LoginFields {
  secretsScope: { projectSlug: string; envSlug: string; secretsPath: string; keys: string[] };
  credentialsRef?: SecretReference;
  identityId?: string;
  resource?: string;
  serviceAccountKeyFilePath?: string;
}

export type Login = LoginFields & { method: LoginMethod };

interface TargetOptions {
  creationPolicy?: string;
  secretType?: string;
  template?: object;
}

export interface KmsSecretSpec {
  hostAPI?: string;
  resyncInterval?: number;
  tls?: { caRef?: SecretReference & { key: string } };
  authentication?: Partial<Record<LoginMethod, LoginFields>> & Record<string, unknown>;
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

export function chosenLogin({ spec }: KmsSecret): Login | undefined {
  const method = (Object.keys(LOGIN_METHODS) as LoginMethod[]).find((name) => isSet(spec?.authentication?.[name]));
  const fields = method && spec?.authentication?.[method];
  return method && fields && { ...fields, method };
}

/** The login methods that are set and not used. */
export function otherLogins(object: KmsSecret): string[] {
  const { spec = {} } = object;
  const chosen = chosenLogin(object)?.method;
  const methods = Object.entries({ ...spec.authentication, tokenSecretReference: spec.tokenSecretReference });
  return methods.filter(([name, value]) => name !== chosen && isSet(value)).map(([name]) => name);
}

/** Refuses a spec that is incomplete, or that uses a field this version would get wrong. */
export function checkSpec(object: KmsSecret): Login {
  const { spec = {} } = object;
  const targets = declaredTargets(object);
  const login = chosenLogin(object);
  const unsupported = [
    ...(login ? [] : otherLogins(object)),
    ...(targets.some(({ template }) => template) ? ['template'] : []),
    ...(['mnemonicSecretRef', 'servicePath'] as const).filter((field) => isSet(spec[field])),
  ];
  if (unsupported.length > 0) {
    const message = `This version of keyferry does not support ${unsupported.join(', ')} yet. Use plain keys, and universalAuth or a cloud identity.`;
    throw new Failure('Unsupported', message);
  }
  if (!login) throw invalid('No login is set. Add authentication.universalAuth.');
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
