import { setTimeout as sleep } from 'node:timers/promises';
import pLimit, { type LimitFunction } from 'p-limit';
import { parseJson } from '../base/json.ts';
import { SECOND_MS } from '../base/time.ts';
import { exchange, isSuccess, retryAfterMs, unreachable } from '../http/transport.ts';
import { ApiError, hasStatus } from './api-error.ts';
import { requestOptions, type Connection } from './connection.ts';
import type { KubeObject } from './objects.ts';
import { collectionPath, describe, objectPath, selectionPath, type Ref, type Selection } from './resources.ts';

export interface ClientOptions {
  concurrency: number;
  /** For one request, with the waits that the server asks for. */
  timeoutMs?: number;
}

/** The top-level fields of an object, or of a patch to one. */
export type Fields = { metadata?: object } & Record<string, unknown>;

export interface WriteOptions {
  /** Validate and admit, but store nothing. */
  dryRun?: boolean;
}

export interface ListOptions {
  metadataOnly?: boolean;
  /** Accept the API server's cache, which may lag a moment and comes as one page. */
  cached?: boolean;
}

interface List<T> {
  metadata: { resourceVersion: string; continue?: string };
  items: T[] | null;
}

interface ApiRequest {
  action: string;
  method: string;
  path: string;
  accept?: string;
  body?: object;
}

export function acceptMetadata(as: 'PartialObjectMetadata' | 'PartialObjectMetadataList'): string {
  return `application/json;as=${as};g=meta.k8s.io;v=v1`;
}

const MAX_REPLY_BYTES = 256 * 1024 * 1024;
const MAX_RETRIES = 10;
// Objects range from 1 KB to over 1 MB, so each page is sized from the one before.
const PAGE = { firstItems: 100, mostItems: 500, bytes: 4 * 1024 * 1024 };

/** Raw JSON to and from the API server, so that fields we do not know survive. */
export class ClusterClient {
  readonly #connection: Connection;
  readonly #limit: LimitFunction;
  readonly #timeoutMs: number;

  constructor(connection: Connection, { concurrency, timeoutMs = 20 * SECOND_MS }: ClientOptions) {
    this.#connection = connection;
    this.#limit = pLimit(concurrency);
    this.#timeoutMs = timeoutMs;
  }

  /** Undefined only when the server says that there is no such object. */
  async get<T extends KubeObject>(ref: Ref): Promise<T | undefined> {
    try {
      return await this.#object<T>({ action: `get ${describe(ref)}`, method: 'GET', path: objectPath(ref) });
    } catch (error) {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    }
  }

  create<T extends KubeObject>(ref: Ref, fields: Fields, options: WriteOptions = {}): Promise<T> {
    const { apiVersion, kind, namespace, name } = ref;
    return this.#object<T>({
      action: `create ${describe(ref)}`,
      method: 'POST',
      path: collectionPath(ref, namespace) + writeQuery(options),
      body: { apiVersion, kind, ...fields, metadata: { name, ...fields.metadata } },
    });
  }

  /** A merge patch that applies only if the object is still at `resourceVersion`. */
  patch<T extends KubeObject>(
    ref: Ref,
    resourceVersion: string,
    fields: Fields,
    options: WriteOptions & { subresource?: 'status' } = {},
  ): Promise<T> {
    const { subresource } = options;
    return this.#object<T>({
      action: `patch ${subresource ? `the ${subresource} of ` : ''}${describe(ref)}`,
      method: 'PATCH',
      path: objectPath(ref) + (subresource ? `/${subresource}` : '') + writeQuery(options),
      body: { ...fields, metadata: { ...fields.metadata, resourceVersion } },
    });
  }

  async *pages<T extends KubeObject>(selection: Selection, options: ListOptions = {}): AsyncGenerator<T[]> {
    let query: Record<string, string> = options.cached ? { resourceVersion: '0' } : { limit: `${PAGE.firstItems}` };
    for (;;) {
      const { value, bytes } = await this.#send<List<T>>(listRequest(selection, query, options));
      const items = value.items ?? [];
      yield items.map(withoutManagedFields);
      if (!value.metadata.continue) return;
      const fitting = Math.ceil((PAGE.bytes * (items.length + 1)) / bytes);
      query = { limit: `${Math.min(PAGE.mostItems, fitting)}`, continue: value.metadata.continue };
    }
  }

  /** The version from which a watch sees every later change. */
  async currentVersion(selection: Selection): Promise<string> {
    const { value } = await this.#send<List<KubeObject>>(
      listRequest(selection, { limit: '1' }, { metadataOnly: true }),
    );
    return value.metadata.resourceVersion;
  }

  async #object<T extends KubeObject>(request: ApiRequest): Promise<T> {
    return withoutManagedFields((await this.#send<T>(request)).value);
  }

  #send<T>({
    action,
    method,
    path,
    accept = 'application/json',
    body,
  }: ApiRequest): Promise<{ value: T; bytes: number }> {
    const headers: Record<string, string> = { accept };
    if (body) headers['content-type'] = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json';
    // Waiting keeps its slot, so a server that sheds load gets less of it.
    return this.#limit(async () => {
      const deadlineMs = Date.now() + this.#timeoutMs;
      for (let retries = 0; ; retries++) {
        const options = await requestOptions(this.#connection, method, path, headers);
        const limits = { timeoutMs: this.#timeoutMs, maxBytes: MAX_REPLY_BYTES };
        const reply = await exchange(options, body && JSON.stringify(body), limits);
        if (isSuccess(reply)) {
          const value = parseJson(reply.body);
          if (value === undefined) throw unreachable(options, 'does not answer like a Kubernetes API server');
          return { value: value as T, bytes: reply.body.length };
        }
        const waitMs = reply.status === 429 || reply.status >= 500 ? retryAfterMs(reply) : undefined;
        if (waitMs === undefined || retries === MAX_RETRIES || Date.now() + waitMs > deadlineMs) {
          throw new ApiError(action, reply.status, reply.body);
        }
        await sleep(waitMs);
      }
    });
  }
}

function listRequest(selection: Selection, query: Record<string, string>, options: ListOptions): ApiRequest {
  return {
    action: `list ${selection.resource.plural}${selection.namespace ? ` in ${selection.namespace}` : ''}`,
    method: 'GET',
    path: selectionPath(selection, query),
    accept: options.metadataOnly ? acceptMetadata('PartialObjectMetadataList') : undefined,
  };
}

function writeQuery({ dryRun }: WriteOptions): string {
  return dryRun ? '?dryRun=All' : '';
}

// They are often the larger half of an object, and we only ever patch.
function withoutManagedFields<T extends KubeObject>(object: T): T {
  object.metadata.managedFields = undefined;
  return object;
}
