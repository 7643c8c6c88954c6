import { SecretClient, type SecretProperties } from '@azure/keyvault-secrets';
import { LRUCache } from 'lru-cache';
import pLimit, { type LimitFunction } from 'p-limit';
import { Failure } from '../../base/failure.ts';
import { fieldsOf } from '../../base/json.ts';
import { quote } from '../../base/text.ts';
import { SECOND_MS } from '../../base/time.ts';
import type { Once } from '../../http/once.ts';
import type { Remote } from '../../http/outbound.ts';
import type { Entra } from './entra.ts';
import { sharingKey, type AzureLogin } from './login.ts';
import { statusOf, unexpected, type SdkTransport } from './sdk-transport.ts';

const READS_AT_ONCE = 16;

export interface VaultAccess {
  remote: Remote;
  login: AzureLogin;
  resource: string;
  once: Once;
}

export interface VaultSecret {
  value: string | undefined;
  contentType: string;
  version: string;
  /** What a listing shows while it stays as it is. Undefined if it is so new that the next change could show the same. */
  mark: string | undefined;
}

interface Connection {
  client: SecretClient;
  limit: LimitFunction;
}

/** Key Vault. A client is kept, since each new one costs a request for the vault's challenge. */
export class Vaults {
  readonly #entra: Entra;
  readonly #transport: SdkTransport;
  readonly #connections = new LRUCache<string, Connection>({ max: 200 });

  constructor(entra: Entra, transport: SdkTransport) {
    this.#entra = entra;
    this.#transport = transport;
  }

  secret(access: VaultAccess, name: string, version: string | undefined): Promise<VaultSecret> {
    return this.#read(access, [name, version], async (client) => {
      let answeredMs = 0;
      const onResponse = ({ headers }: { headers: { get(name: string): string | undefined } }): void => {
        answeredMs = Date.parse(headers.get('date') ?? '');
      };
      try {
        const { value, properties } = await client.getSecret(name, { version, onResponse });
        // The vault counts whole seconds.
        const isSettled = answeredMs - Number(properties.updatedOn) > 2 * SECOND_MS;
        return {
          value: value ?? undefined,
          contentType: properties.contentType ?? '',
          version: properties.version ?? '',
          mark: isSettled ? markOf(properties) : undefined,
        };
      } catch (error) {
        throw this.#failureOf(access, name, error);
      }
    });
  }

  /** The marks of the enabled secrets on the first pages, by their names in lower case. None if we may not list. */
  marks(access: VaultAccess, mostPages: number): Promise<Map<string, string>> {
    return this.#read(access, [mostPages], async (client) => {
      const marks = new Map<string, string>();
      let pages = 0;
      try {
        for await (const page of client.listPropertiesOfSecrets().byPage()) {
          for (const properties of page)
            if (properties.enabled) marks.set(properties.name.toLowerCase(), markOf(properties));
          if (++pages === mostPages) break;
        }
      } catch (error) {
        if (![401, 403].includes(statusOf(error) ?? 0)) throw unexpected(access.remote, error);
      }
      return marks;
    });
  }

  #read<T>(
    { remote, login, resource, once }: VaultAccess,
    subject: unknown[],
    read: (client: SecretClient) => Promise<T>,
  ): Promise<T> {
    const key = JSON.stringify([remote.origin, sharingKey(login)]);
    return once(key + JSON.stringify(subject), () => {
      const connection = this.#connections.get(key) ?? this.#connect(remote, login, resource);
      this.#connections.set(key, connection);
      return connection.limit(() => read(connection.client));
    });
  }

  #connect(remote: Remote, login: AzureLogin, resource: string): Connection {
    // One request fetches the challenge, and the others wait for that.
    const limit = pLimit(1);
    const options = this.#transport.optionsFor(remote, {}, ({ status }) => {
      if (status !== 401) limit.concurrency = READS_AT_ONCE;
    });
    // The credential ignores the resource that a challenge names, so there is nothing to verify.
    const client = new SecretClient(remote.origin, this.#entra.credential(login, resource), {
      ...options,
      disableChallengeResourceVerification: true,
    });
    return { client, limit };
  }

  #failureOf({ remote, login, resource }: VaultAccess, name: string, error: unknown): Failure {
    const secret = `The secret ${quote(name)} of ${remote.origin}`;
    switch (statusOf(error)) {
      case 401:
        this.#entra.forget(login, resource);
        return new Failure(
          'LoginRejected',
          `${remote.origin} rejected the token. Check that it is of the vault's tenant.`,
        );
      case 403:
        return /SecretDisabled/.test(JSON.stringify(fieldsOf(error).details ?? {}))
          ? new Failure('AccessDenied', `${secret} is disabled. Enable it.`)
          : new Failure(
              'AccessDenied',
              `${secret} may not be read. Give the identity the role Key Vault Secrets User, and check the vault's network rules.`,
            );
      case 404:
        return new Failure(
          'ValueMissing',
          `${secret} does not exist, or not in that version. Add it, or correct the reference.`,
        );
      default:
        return unexpected(remote, error);
    }
  }
}

function markOf({ createdOn, updatedOn }: SecretProperties): string {
  return [createdOn, updatedOn].map((time) => (Number(time) / SECOND_MS).toString(36)).join('.');
}
