import type { TokenCredential } from '@azure/identity';
import { Failure } from '../../base/failure.ts';
import { fieldsOf, parseJson } from '../../base/json.ts';
import { quote } from '../../base/text.ts';
import { MINUTE_MS, SECOND_MS, type Clock } from '../../base/time.ts';
import { ExpiringCache } from '../../http/expiring.ts';
import type { Remote } from '../../http/outbound.ts';
import type { Reply } from '../../http/transport.ts';
import { sharingKey, type AppLogin, type AzureLogin } from './login.ts';
import { unexpected, type SdkTransport } from './sdk-transport.ts';

const REFUSAL_STANDS_MS = 5 * SECOND_MS;
const RENEW_EARLY_MS = 5 * MINUTE_MS;

interface Entry {
  outcome: string | Failure;
  untilMs: number;
}

/** Tokens, each shared by all who have the same login and ask for the same resource. */
export class Entra {
  readonly #clock: Clock;
  readonly #transport: SdkTransport;
  readonly #tokens: ExpiringCache<Entry>;

  constructor(clock: Clock, transport: SdkTransport) {
    this.#clock = clock;
    this.#transport = transport;
    this.#tokens = new ExpiringCache(clock);
  }

  async token(login: AzureLogin, resource: string): Promise<string> {
    if (login.type === 'own') return login.identity.accessToken(resource, login.clientId);
    const { outcome } = await this.#tokens.get(sharingKey(login) + resource, () => this.#logIn(login, resource));
    if (outcome instanceof Failure) throw outcome;
    return outcome;
  }

  /** For an SDK. It gives tokens for this resource alone, whatever a server's challenge asks for. */
  credential(login: AzureLogin, resource: string): TokenCredential {
    // One that seems to have expired makes the SDK ask each time, and leave the keeping to us.
    return { getToken: async () => ({ token: await this.token(login, resource), expiresOnTimestamp: 0 }) };
  }

  forget(login: AzureLogin, resource: string): void {
    this.#tokens.expire(sharingKey(login) + resource);
  }

  async #logIn(login: AppLogin, resource: string): Promise<Entry> {
    const { authority, tenantId, clientId, proof } = login;
    const { ClientAssertionCredential, ClientSecretCredential } = await import('./identity-sdk.ts');
    // The SDK rewords every fault, so we keep what caused it.
    let cause: unknown;
    const watched: Remote = {
      ...authority,
      request: (request) => authority.request(request).catch((error: unknown) => Promise.reject((cause = error))),
    };
    let lastReply: Reply | undefined;
    const options = {
      ...this.#transport.optionsFor(watched, {}, (reply) => (lastReply = reply)),
      authorityHost: authority.origin,
      disableInstanceDiscovery: true,
    };
    const assertion = 'secret' in proof ? '' : await proof.assertion();
    try {
      const credential =
        'secret' in proof
          ? new ClientSecretCredential(tenantId, clientId, proof.secret, options)
          : new ClientAssertionCredential(tenantId, clientId, async () => assertion, options);
      const { token, expiresOnTimestamp } = await credential.getToken(`${resource}/.default`);
      const lifetimeMs = expiresOnTimestamp - Date.now();
      return { outcome: token, untilMs: this.#clock() + Math.max(lifetimeMs - RENEW_EARLY_MS, lifetimeMs / 2) };
    } catch {
      return {
        outcome: cause instanceof Failure ? cause : refusal(login, lastReply),
        untilMs: this.#clock() + REFUSAL_STANDS_MS,
      };
    }
  }
}

function refusal({ authority, clientId, proof }: AppLogin, reply: Reply | undefined): Failure {
  if (!reply || ![400, 401, 403].includes(reply.status))
    return unexpected(authority, { statusCode: reply?.status ?? 503 });
  const code =
    /AADSTS\d+/.exec(String(fieldsOf(parseJson(reply.body)).error_description))?.[0] ?? `HTTP ${reply.status}`;
  const remedy =
    'secret' in proof
      ? 'Check its tenant and client secret.'
      : "Check that it has a federated credential for this cluster's issuer and this ServiceAccount.";
  return new Failure('LoginRejected', `Entra rejected the login as ${quote(clientId)} (${code}). ${remedy}`);
}
