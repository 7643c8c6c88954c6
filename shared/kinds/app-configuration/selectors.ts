import type { Filter } from '../../sources/azure/store.ts';
import { FLAG_PREFIX, NO_LABEL, type Provider } from './spec.ts';

export type Source = Filter | { snapshotName: string };

/** What one part reads, in order. Equal selectors count once, at the place of the last. */
export function sourcesOf({ spec = {} }: Provider, part: 'configuration' | 'featureFlag'): Source[] {
  const given = spec[part]?.selectors ?? [];
  const sources = (given.length > 0 || part === 'featureFlag' ? given : [{ keyFilter: '*' }]).map(
    ({ keyFilter = '', labelFilter, tagFilters = [], snapshotName }): Source =>
      snapshotName
        ? { snapshotName }
        : {
            keyFilter:
              part === 'featureFlag'
                ? alternatives(keyFilter)
                    .map((each) => FLAG_PREFIX + each)
                    .join()
                : keyFilter,
            labelFilter: labelFilter || NO_LABEL,
            tagFilters: [...new Set(tagFilters)].toSorted(),
          },
  );
  return [...new Map(sources.toReversed().map((source) => [JSON.stringify(source), source])).values()].toReversed();
}

export function isFilter(source: Source): source is Filter {
  return 'keyFilter' in source;
}

/** Whether a key-value with this key and label could be selected. Its tags are not known. */
export function mayMatch({ keyFilter, labelFilter }: Filter, key: string, label: string): boolean {
  const fits = (pattern: string): boolean =>
    pattern.replace(/\\./gs, '').endsWith('*') && pattern.endsWith('*')
      ? key.startsWith(unescaped(pattern.slice(0, -1)))
      : key === unescaped(pattern);
  return unescaped(labelFilter) === (label || NO_LABEL) && alternatives(keyFilter).some(fits);
}

function alternatives(keyFilter: string): string[] {
  return keyFilter.match(/(?:\\.|[^,])+/gs) ?? [];
}

function unescaped(pattern: string): string {
  return pattern.replace(/\\(.)/gs, '$1');
}
