import { isDeepStrictEqual } from 'node:util';
import { Failure } from '../../base/failure.ts';
import { kubernetesTime } from '../../base/time.ts';
import { valuesOf } from '../../cluster/objects.ts';
import { CONFIG_MAP, describe, isObjectName, refTo, SECRET } from '../../cluster/resources.ts';
import type { Effect, Write } from '../../engine/effects.ts';
import type { KindContext, Occasion } from '../../engine/kind.ts';
import type { Azure } from '../../sources/azure/azure.ts';
import { STORE_HOSTS } from '../../sources/azure/clouds.ts';
import type { AccessKey } from '../../sources/azure/login.ts';
import { documentOf, flagsIn, flagsOf, readDocument, withFlags } from './documents.ts';
import { asFile, layOut, type LaidOut } from './layouts.ts';
import { loginFor } from './logins.ts';
import { readNews, type News } from './reading.ts';
import { recordOf, type Loaded, type ProviderRecord } from './record.ts';
import { Resolver, type Resolved } from './references.ts';
import { PARTS, refreshMsOf, type Part, type Provider } from './spec.ts';
import type { Targets } from './targets.ts';

export interface Situation {
  azure: Azure;
  object: Provider;
  endpoint: URL;
  key: AccessKey | undefined;
  targets: Targets;
  context: KindContext;
  occasion: Occasion;
  nowMs: number;
}

const ASK_FOR_SELECTORS =
  'The old controller took keys of every label when there were no selectors. Add configuration.selectors for those that you want.';

/** Asks what is due, and gives the writes for what has changed. A stale provider is loaded whole. */
export async function refresh(situation: Situation): Promise<Effect[]> {
  const { object, occasion } = situation;
  const loaded = occasion.isStale ? undefined : recordOf(object).loaded;
  const due = PARTS.filter((part) => {
    const intervalMs = refreshMsOf(object, part);
    return intervalMs !== undefined && (occasion.isUp(intervalMs) || Object.hasOwn(occasion.notes, part));
  });
  if (!loaded) occasion.beforeCostlyWork();
  const news = !loaded || due.some((part) => part !== 'secret') ? await askStore(situation, loaded, due) : {};
  const secrets = await resolveSecrets(situation, loaded, due, news);
  const hasNews = news.keyValues !== undefined || news.flags !== undefined;
  if (!hasNews && isDeepStrictEqual(secrets.references, loaded?.references)) return [];

  const configMap: Write[] = hasNews
    ? [{ type: 'write', target: situation.targets.configMap, ...(await configMapData(situation, news)) }]
    : [];
  const keepsInherited = object.spec?.configuration?.selectors?.length ? undefined : ASK_FOR_SELECTORS;
  // Only for a target that the old controller filled; one that is handed to us is to be overwritten.
  const isTakeover = object.status?.lastSyncTime !== undefined && !recordOf(object).loaded;
  const writes = [...configMap, ...secrets.writes].map((write) => (isTakeover ? { ...write, keepsInherited } : write));
  return [...writes, ...bookkeeping(situation, loadedAfter(situation, loaded, news, secrets))];
}

function askStore(
  { azure, object, endpoint, key, context, occasion }: Situation,
  loaded: Loaded | undefined,
  due: Part[],
): Promise<News> {
  const { replicaDiscoveryEnabled: discovers = true, loadBalancingEnabled: balances = false, auth } = object.spec ?? {};
  const syncTokens = Object.values(occasion.notes).filter((note) => /^[!-~]+;sn=\d+$/.test(note));
  return azure.replicas.onAny({ endpoint, discovers, balances, once: context.oncePerPass }, async (url) => {
    const remote = context.connect(url, STORE_HOSTS);
    // A grant for the store covers its replicas.
    const login = key ?? (await loginFor(object, auth, endpoint, endpoint.origin, context));
    return readNews(object, azure.store({ remote, login, syncTokens, once: context.once }), loaded, due, occasion);
  });
}

/** The vault's timer goes by the references of the last load, so that it releases none before the sentinel does. */
async function resolveSecrets(
  { azure, object, targets, context, occasion }: Situation,
  loaded: Loaded | undefined,
  due: Part[],
  { keyValues }: News,
): Promise<Resolved> {
  const resolver = new Resolver(azure, object, targets, context);
  if (keyValues) return resolver.all(keyValues.references);
  const before = loaded?.references ?? [];
  if (!due.includes('secret')) return { references: before, writes: [] };
  // A listing may lag behind an announcement.
  const now = await resolver.check(before, !Object.hasOwn(occasion.notes, 'secret'));
  if (!isDeepStrictEqual(now, before)) occasion.beforeCostlyWork();
  return resolver.changed(before, now);
}

/** Key-values and flags share a file and refresh apart, so the part that has not been read is taken from there. */
async function configMapData(
  { object, endpoint, targets, context }: Situation,
  { keyValues, flags }: News,
): Promise<LaidOut> {
  const { configMapData: layout = {} } = object.spec?.target ?? {};
  if (!object.spec?.featureFlag) return layOut(keyValues?.entries ?? [], layout);
  const { ref } = targets.configMap;
  const live = keyValues && flags ? undefined : await context.reader.get(ref);
  const present = readDocument(live && valuesOf(live).get(layout.key ?? ''), layout);
  const document = keyValues ? documentOf(keyValues.entries, layout) : present;
  const section = flags ? flagsOf(flags.flags, endpoint) : present && flagsIn(present);
  if (!document || !section)
    throw new Failure('InvalidTarget', `${describe(ref)} has lost a part of its file. Unpause or delete it.`);
  return asFile(withFlags(document, section), layout);
}

function loadedAfter(
  { object, endpoint, nowMs }: Situation,
  loaded: Loaded | undefined,
  { keyValues, flags }: News,
  { references, writes }: Resolved,
): Loaded {
  const now = kubernetesTime(nowMs);
  return {
    generation: object.metadata.generation,
    host: endpoint.host,
    syncedAt: loaded && !keyValues && !flags && writes.length === 0 ? loaded.syncedAt : now,
    refreshed: {
      ...recordOf(object).loaded?.refreshed,
      ...(loaded && keyValues && { lastKeyValueRefreshTime: now }),
      ...(loaded && flags && { lastFeatureFlagRefreshTime: now }),
      ...(!keyValues && writes.length > 0 && { lastKeyVaultReferenceRefreshTime: now }),
    },
    sentinels: keyValues?.sentinels ?? loaded?.sentinels ?? [],
    pages: keyValues?.pages ?? loaded?.pages ?? [],
    flagPages: flags?.pages ?? loaded?.flagPages ?? [],
    references,
  };
}

/** Prunes what is no longer wanted. A new name is noted before it is written, so that a crash leaves no orphan. */
function bookkeeping({ object, targets: { configMap, opaque } }: Situation, loaded: Loaded): Effect[] {
  const before = recordOf(object);
  const tlsNames = loaded.references.filter(({ tls }) => tls).map(({ key }) => key);
  const record: ProviderRecord = {
    configMaps: [configMap.ref.name],
    secrets: opaque ? [opaque.ref.name, ...tlsNames] : [],
    loaded,
  };
  const unwanted = (field: 'configMaps' | 'secrets'): string[] =>
    before[field].filter((name) => isObjectName(name) && !record[field].includes(name));
  const union = (field: 'configMaps' | 'secrets'): string[] => [...record[field], ...unwanted(field)];
  const { namespace = '' } = object.metadata;
  const hasNewName = tlsNames.some((name) => !before.secrets.includes(name));
  return [
    ...unwanted('configMaps').map((name): Effect => ({ type: 'prune', ref: refTo(CONFIG_MAP, namespace, name) })),
    ...unwanted('secrets').map((name): Effect => ({ type: 'prune', ref: refTo(SECRET, namespace, name) })),
    {
      type: 'remember',
      record,
      recordBefore: hasNewName ? { ...before, configMaps: union('configMaps'), secrets: union('secrets') } : undefined,
    },
  ];
}
