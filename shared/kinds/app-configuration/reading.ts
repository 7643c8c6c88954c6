import { isDeepStrictEqual } from 'node:util';
import type { Occasion } from '../../engine/kind.ts';
import type { Setting, Store } from '../../sources/azure/store.ts';
import type { Loaded } from './record.ts';
import { selectFlags, selectKeyValues, type KeyValues } from './selection.ts';
import { isFilter, sourcesOf } from './selectors.ts';
import { sentinelsOf, type Part, type Provider } from './spec.ts';

/** The parts of the store that were read anew. */
export interface News {
  keyValues?: KeyValues & Pick<Loaded, 'sentinels'>;
  flags?: { flags: Setting[]; pages: string[][] };
}

/** With nothing loaded it reads all, and otherwise those of the due parts that have changed. */
export async function readNews(
  object: Provider,
  store: Store,
  loaded: Loaded | undefined,
  due: Part[],
  occasion: Occasion,
): Promise<News> {
  const isPolled = !loaded || due.includes('configuration');
  // Before the data, so that a change in between is seen the next time.
  const sentinels = isPolled ? await readSentinels(object, store, loaded?.sentinels ?? []) : [];
  const hasKeyValues =
    !loaded ||
    (isPolled &&
      (sentinels.length > 0
        ? !isDeepStrictEqual(sentinels, loaded.sentinels)
        : await havePagesChanged(object, 'configuration', store, loaded.pages)));
  const hasFlags = loaded
    ? due.includes('featureFlag') && (await havePagesChanged(object, 'featureFlag', store, loaded.flagPages))
    : object.spec?.featureFlag !== undefined;
  if (hasKeyValues || hasFlags) occasion.beforeCostlyWork();
  return {
    keyValues: hasKeyValues ? { ...(await selectKeyValues(object, store)), sentinels } : undefined,
    flags: hasFlags ? await selectFlags(object, store) : undefined,
  };
}

/** A sentinel that has been deleted keeps its last etag, and so releases nothing. */
function readSentinels(object: Provider, store: Store, known: Loaded['sentinels']): Promise<Loaded['sentinels']> {
  return Promise.all(
    sentinelsOf(object).map(
      async ({ key, label }, index) =>
        (await store.etagOf(key, label, known[index] ?? undefined)) ?? known[index] ?? null,
    ),
  );
}

async function havePagesChanged(
  object: Provider,
  part: 'configuration' | 'featureFlag',
  store: Store,
  pages: string[][],
): Promise<boolean> {
  for (const [index, filter] of sourcesOf(object, part).filter(isFilter).entries()) {
    if (await store.hasChanged(filter, pages[index] ?? [])) return true;
  }
  return false;
}
