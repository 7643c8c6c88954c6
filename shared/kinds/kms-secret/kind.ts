import { matchesAny } from '../../base/text.ts';
import { SECOND_MS } from '../../base/time.ts';
import { CONFIG_MAP, SECRET } from '../../cluster/resources.ts';
import { healthFromReady } from '../../engine/conditions.ts';
import type { Kind, Target } from '../../engine/kind.ts';
import { parseFolder } from '../../sources/kms/address.ts';
import type { KmsSource } from '../../sources/kms/source.ts';
import { checkKeys, project } from './keys.ts';
import { KMS_CONFIG, resolveServer } from './server.ts';
import { KMS_SETTINGS } from './settings.ts';
import { checkSpec, declaredTargets, secretRef, type KmsSecret } from './spec.ts';
import { kmsSecretStatus } from './status.ts';

const VERSION_ANNOTATION = 'kms.hanzo.ai/version';
const SYSTEM_ANNOTATIONS = ['kubernetes.io/*', 'k8s.io/*'];
const DEFAULT_INTERVAL_SECONDS = 60;

export function kmsSecretKind(source: KmsSource): Kind<KmsSecret> {
  return {
    resource: { apiVersion: 'kms.hanzo.ai/v1', kind: 'KMSSecret', plural: 'kmssecrets' },
    related: [SECRET, CONFIG_MAP],
    sharedInputs: [KMS_CONFIG],
    settings: KMS_SETTINGS,
    predecessor: {
      name: 'Hanzo KMS operator',
      leaseName: 'cf2b8c44.lux.network',
      madeTarget: ({ annotations }) => annotations?.[VERSION_ANNOTATION] !== undefined,
    },

    references(object) {
      const { authentication, tls } = object.spec ?? {};
      const inputs = [authentication?.universalAuth?.credentialsRef, tls?.caRef];
      return {
        inputs: inputs.flatMap((reference) => secretRef(object, reference) ?? []),
        targets: declaredTargets(object).map(({ ref }) => ref),
      };
    },

    intervalMs: ({ spec }) => (Math.max(0, spec?.resyncInterval ?? 0) || DEFAULT_INTERVAL_SECONDS) * SECOND_MS,

    async prepare(object, context) {
      const login = checkSpec(object);
      const { projectSlug, envSlug, secretsPath, keys } = login.secretsScope;
      const folder = parseFolder(projectSlug, envSlug, secretsPath);
      const names = checkKeys(keys);
      const server = await resolveServer(object, login, context);
      const { checkProjectSlug: checkProject } = context.settings(KMS_SETTINGS);
      const targets = targetsOf(object);
      return {
        targets,
        lane: server.remote.origin,
        async fetch() {
          const data = project(await source.read({ ...server, folder, names, checkProject, once: context.once }));
          return targets.map((target) => ({ type: 'write', target, data }));
        },
      };
    },

    status: kmsSecretStatus,
    health: healthFromReady,
  };
}

function targetsOf(object: KmsSecret): Target[] {
  const { labels = {}, annotations = {} } = object.metadata;
  const copied = Object.entries(annotations).filter(([key]) => !matchesAny(SYSTEM_ANNOTATIONS, key));
  return declaredTargets(object).map(({ ref, secretType, creationPolicy }) => ({
    ref,
    secretType,
    owned: creationPolicy === 'Owner',
    labels,
    annotations: Object.fromEntries(copied),
    versionAnnotation: VERSION_ANNOTATION,
  }));
}
