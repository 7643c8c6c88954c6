import type { CustomObject, Metadata } from '../../cluster/objects.ts';
import type { Resource } from '../../cluster/resources.ts';
import { isMarked } from '../../wire/markers.ts';

export const SEALED_SECRET: Resource = {
  apiVersion: 'bitnami.com/v1alpha1',
  kind: 'SealedSecret',
  plural: 'sealedsecrets',
};

const PREFIX = 'sealedsecrets.bitnami.com/';
export const KEY_LABEL = `${PREFIX}sealed-secrets-key`;
export const MANAGED = `${PREFIX}managed`;
export const PATCH = `${PREFIX}patch`;
export const SKIP_OWNER = `${PREFIX}skip-set-owner-references`;

/** All of a Secret but its data. */
export interface Shape {
  metadata?: Partial<Pick<Metadata, 'name' | 'namespace' | 'labels' | 'annotations' | 'finalizers'>> | null;
  type?: string;
  immutable?: boolean;
}

export interface SealedSpec {
  encryptedData?: Record<string, string>;
  template?: Shape & { data?: Record<string, string> | null };
  /** Deprecated: a whole Secret in one ciphertext. */
  data?: string;
}

export interface SealedCondition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  lastUpdateTime?: string;
  lastTransitionTime?: string;
}

export type SealedSecret = CustomObject<SealedSpec, { observedGeneration?: number; conditions?: SealedCondition[] }>;

/** What decides whether values open, in an object that need not be stored. */
export interface Sealed {
  metadata: Partial<Pick<Metadata, 'name' | 'namespace' | 'annotations'>>;
  spec?: SealedSpec;
}

export const SCOPES = ['cluster-wide', 'namespace-wide', 'strict'] as const;
export type SealingScope = (typeof SCOPES)[number];

export function annotationOf(scope: SealingScope): string {
  return PREFIX + scope;
}

/** The copy of the annotation in the template does not count. */
export function scopeOf({ metadata }: Sealed): SealingScope {
  return SCOPES.find((scope) => isMarked(metadata, annotationOf(scope))) ?? 'strict';
}

/** The OAEP label, which ties a value to where it may be opened. */
export function labelOf(sealed: Sealed, scope = scopeOf(sealed)): string {
  const { namespace = '', name = '' } = sealed.metadata;
  return { 'cluster-wide': '', 'namespace-wide': namespace, strict: `${namespace}/${name}` }[scope];
}

/** The keys that have both a sealed value and a template. The value wins. */
export function shadowedKeys({ spec: { encryptedData = {}, template } = {} }: Sealed): string[] {
  return Object.keys(template?.data ?? {}).filter((key) => Object.hasOwn(encryptedData, key));
}
