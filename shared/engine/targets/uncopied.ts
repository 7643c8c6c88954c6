import { matchesAny } from '../../base/text.ts';

// A target with a tool's tracking mark would be pruned by that tool, as it is in no repository.
const NEVER_COPIED = [
  'kubectl.kubernetes.io/*',
  'app.kubernetes.io/instance',
  'app.kubernetes.io/managed-by',
  'applyset.kubernetes.io/*',
  'argocd.argoproj.io/hook*',
  'argocd.argoproj.io/installation-id',
  'argocd.argoproj.io/instance',
  'argocd.argoproj.io/sync-wave',
  'argocd.argoproj.io/tracking-id',
  'config.k8s.io/*',
  'config.kubernetes.io/*',
  'configmanagement.gke.io/*',
  'configsync.gke.io/*',
  'helm.sh/*',
  'helm.toolkit.fluxcd.io/*',
  'kapp.k14s.io/*',
  'kustomize.toolkit.fluxcd.io/*',
  'meta.helm.sh/*',
  'objectset.rio.cattle.io/*',
];

/** The labels or annotations that may pass from an object to its target. */
export function withoutTracking(entries: Record<string, string>): Record<string, string> {
  return without(NEVER_COPIED, entries);
}

/** No object can set our own marks on its target. */
export function withoutOurs(entries: Record<string, string>): Record<string, string> {
  return without(['keyferry.dev/*'], entries);
}

function without(patterns: string[], entries: Record<string, string>): Record<string, string> {
  return Object.fromEntries(Object.entries(entries).filter(([key]) => !matchesAny(patterns, key)));
}
