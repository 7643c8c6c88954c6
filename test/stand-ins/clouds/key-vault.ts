import { randomBytes } from 'node:crypto';
import type { Answer } from '../kms.ts';
import { TENANT, type AzureStandIn } from './azure.ts';
import { bearerOf } from './cloud.ts';
import type { Request } from './internet.ts';

interface Version {
  id: string;
  value: string | null;
  contentType?: string;
  attributes: { enabled: boolean; created: number; updated: number };
}

const PAGE_ITEMS = 25;
const RESOURCE = 'https://vault.azure.net';
const refusal = (status: number, code: string, inner?: string): Answer => [
  status,
  {
    error: {
      code,
      message: `Request ${randomBytes(4).toString('hex')} was refused.`,
      ...(inner && { innererror: { code: inner } }),
    },
  },
];

/** Our own imitation of a Key Vault's routes for reading secrets, with its challenge. */
export class VaultStandIn {
  /** The object ids that may read. */
  readonly readers = new Set<string>();
  mayList = true;
  /** What the challenge asks a token for. */
  challengedResource = RESOURCE;
  readonly #azure: AzureStandIn;
  readonly #secrets = new Map<string, Version[]>();

  constructor(azure: AzureStandIn) {
    this.#azure = azure;
  }

  /** Adds a version, by default one that is an hour old. */
  set(name: string, value: string | null, contentType?: string, createdMs?: number): Version {
    const versions = this.#secrets.get(name.toLowerCase()) ?? [];
    const created = Math.floor((createdMs ?? Date.now() - 3_600_000) / 1000) + (createdMs ? 0 : versions.length);
    const version = {
      id: randomBytes(16).toString('hex'),
      value,
      contentType,
      attributes: { enabled: true, created, updated: created },
    };
    this.#secrets.set(name.toLowerCase(), [...versions, version]);
    return version;
  }

  readonly serve = async (request: Request): Promise<Answer> => {
    const { url } = request;
    const holder = await this.#azure.holderOf(bearerOf(request), RESOURCE).catch(() => undefined);
    if (holder === undefined) {
      const challenge = `Bearer authorization="https://login.microsoftonline.com/${TENANT}", resource="${this.challengedResource}"`;
      return [401, refusal(401, 'Unauthorized')[1], { 'www-authenticate': challenge }];
    }
    const [, route, name, wanted] = url.pathname.split('/');
    if (route !== 'secrets' || !url.searchParams.has('api-version')) return refusal(400, 'BadParameter');
    if (!this.readers.has(holder) || (!name && !this.mayList)) return refusal(403, 'Forbidden', 'ForbiddenByRbac');
    if (!name) return this.#list(url);
    const version = this.#secrets.get(name.toLowerCase())?.findLast(({ id }) => id === (wanted || id));
    if (!version) return refusal(404, 'SecretNotFound');
    if (!version.attributes.enabled) return refusal(403, 'Forbidden', 'SecretDisabled');
    return [200, { ...version, id: `${url.origin}/secrets/${name}/${version.id}` }];
  };

  #list({ origin, searchParams }: URL): Answer {
    const start = Number(searchParams.get('$skiptoken'));
    const value = [...this.#secrets].slice(start, start + PAGE_ITEMS).map(([name, versions]) => {
      const { contentType, attributes } = versions.at(-1)!;
      return { id: `${origin}/secrets/${name}`, contentType, attributes };
    });
    const next = `${origin}:443/secrets?api-version=${searchParams.get('api-version')}&$skiptoken=${start + PAGE_ITEMS}`;
    return [200, { value, nextLink: start + PAGE_ITEMS < this.#secrets.size ? next : null }];
  }
}
