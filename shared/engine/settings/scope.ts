import { matchesAny } from '../../base/text.ts';
import {
  isNamespaceName,
  isObjectName,
  isResource,
  refTo,
  type ObjectId,
  type Ref,
  type Resource,
  type Selection,
} from '../../cluster/resources.ts';
import type { Kind } from '../kind.ts';
import type { Settings } from './schema.ts';

/** The kinds and namespaces that the settings, and a `--namespace` flag, leave to us. */
export class Scope {
  readonly kinds: Kind[];
  readonly #namespaces: Settings['namespaces'];
  readonly #only: string | undefined;

  constructor(kinds: Kind[], settings: Settings, onlyNamespace: string | undefined) {
    this.kinds = kinds.filter(({ resource }) => settings.kinds?.includes(resource.kind) ?? true);
    this.#namespaces = settings.namespaces;
    this.#only = onlyNamespace;
  }

  covers(namespace: string): boolean {
    const { include, exclude } = this.#namespaces;
    if (!isNamespaceName(namespace) || (this.#only ?? namespace) !== namespace) return false;
    return matchesAny(include, namespace) && !matchesAny(exclude, namespace);
  }

  /** The namespaces by name, or undefined when a wildcard calls for cluster-wide requests. */
  get namespaces(): string[] | undefined {
    const names = this.#only === undefined ? this.#namespaces.include : [this.#only];
    if (names.some((name) => name.includes('*'))) return undefined;
    return [...new Set(names)].filter((name) => this.covers(name));
  }

  /** What to list or watch. A cluster-wide selection also holds objects that `covers` turns down. */
  selections(resource: Resource): Selection[] {
    return this.namespaces?.map((namespace) => ({ resource, namespace })) ?? [{ resource }];
  }

  /** The kind and address of an object that is ours to reconcile. */
  resolve(id: ObjectId): { kind: Kind; ref: Ref } | undefined {
    if (!this.covers(id.namespace) || !isObjectName(id.name)) return undefined;
    const kind = this.kinds.find(({ resource }) => isResource(resource, id));
    return kind && { kind, ref: refTo(kind.resource, id.namespace, id.name) };
  }
}
