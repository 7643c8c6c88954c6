import pMap from 'p-map';
import { Failure } from '../../base/failure.ts';
import type { Write } from '../../engine/effects.ts';
import type { KindContext } from '../../engine/kind.ts';
import type { Azure } from '../../sources/azure/azure.ts';
import { cloudOf, PUBLIC_CLOUD, VAULT_HOSTS } from '../../sources/azure/clouds.ts';
import type { VaultAccess, VaultSecret } from '../../sources/azure/vault.ts';
import { layOut } from './layouts.ts';
import { loginFor } from './logins.ts';
import { addressOf, type Reference } from './record.ts';
import { blaming } from './selection.ts';
import type { Provider } from './spec.ts';
import type { Targets } from './targets.ts';
import { tlsData } from './tls.ts';

const READS_AT_ONCE = 16;
/** A listing may take one request for every so many secrets that it could save us from reading. */
const SECRETS_PER_LISTED_PAGE = 8;

export interface Resolved {
  references: Reference[];
  writes: Write[];
}

/** One provider's Key Vault references, and the Secrets that they give. */
export class Resolver {
  readonly #azure: Azure;
  readonly #object: Provider;
  readonly #targets: Targets;
  readonly #context: KindContext;
  readonly #accesses = new Map<string, Promise<VaultAccess>>();

  constructor(azure: Azure, object: Provider, targets: Targets, context: KindContext) {
    this.#azure = azure;
    this.#object = object;
    this.#targets = targets;
    this.#context = context;
  }

  /** The Opaque Secret, even if it is empty, and each TLS Secret. */
  all(references: Reference[]): Promise<Resolved> {
    return this.#resolve(references, references, true);
  }

  /** The references as they now are, which takes no read of a pinned one, or of one that a listing shows unchanged. */
  async check(references: Reference[], trustsListing: boolean): Promise<Reference[]> {
    const open = references.filter((reference) => !addressOf(reference).pinned);
    const marks = new Map<string, Map<string, string>>();
    for (const host of new Set(open.map((reference) => addressOf(reference).host))) {
      const marked = open.filter((reference) => reference.mark && addressOf(reference).host === host);
      const mostPages = trustsListing ? Math.floor(marked.length / SECRETS_PER_LISTED_PAGE) : 0;
      if (mostPages > 0) marks.set(host, await (await this.#azure.vaults()).marks(await this.#access(host), mostPages));
    }
    const doubtful = open.filter((reference) => {
      const { host, name } = addressOf(reference);
      return !reference.mark || marks.get(host)?.get(name.toLowerCase()) !== reference.mark;
    });
    const secrets = await this.#read(doubtful);
    // To fill in a mark alone would be a write when nothing has changed.
    return references.map((reference) => {
      const secret = secrets.get(reference);
      return secret && (reference.mark || secret.version !== reference.version)
        ? withSecret(reference, secret)
        : reference;
    });
  }

  /** Only the Secrets that a new version bears on. The Opaque Secret is made from all its references, the pinned ones too. */
  changed(before: Reference[], now: Reference[]): Promise<Resolved> {
    const renewed = new Set(now.filter((reference, index) => reference.version !== before[index]?.version));
    const hasOpaque = [...renewed].some(({ tls }) => !tls);
    return this.#resolve(
      now,
      now.filter((reference) => (reference.tls ? renewed.has(reference) : hasOpaque)),
      hasOpaque,
    );
  }

  async #resolve(references: Reference[], wanted: Reference[], hasOpaque: boolean): Promise<Resolved> {
    const { opaque, tls } = this.#targets;
    const secrets = await this.#read(wanted);
    const writes: Write[] = [];
    const entries = [];
    for (const [{ key, from = key, tls: isTls }, secret] of secrets) {
      if (isTls) writes.push({ type: 'write', target: tls(key), ...(await tlsData(secret).catch(blaming(from))) });
      else if (secret.value !== undefined) entries.push({ key, from, value: secret.value, isJson: false });
    }
    if (opaque && hasOpaque)
      writes.unshift({
        type: 'write',
        target: opaque,
        ...layOut(entries, this.#object.spec?.secret?.target.secretData),
      });
    return { writes, references: references.map((reference) => withSecret(reference, secrets.get(reference))) };
  }

  /** Of several faults, that of the first reference is reported, so that the message stays the same. */
  async #read(references: Reference[]): Promise<Map<Reference, VaultSecret>> {
    let hasFailed = false;
    const read = async (reference: Reference): Promise<VaultSecret> => {
      const { host, name, pinned } = addressOf(reference);
      const access = await this.#access(host);
      checkNotOurOwn(access, reference);
      return (await this.#azure.vaults()).secret(access, name, pinned);
    };
    const outcomes = await pMap(
      references,
      async (reference) => {
        const [outcome] = hasFailed
          ? []
          : await Promise.allSettled([read(reference).catch(blaming(reference.from ?? reference.key))]);
        hasFailed ||= outcome?.status === 'rejected';
        return { reference, outcome };
      },
      { concurrency: READS_AT_ONCE },
    );
    const secrets = new Map<Reference, VaultSecret>();
    for (const { reference, outcome } of outcomes) {
      if (outcome?.status !== 'fulfilled') throw outcome?.reason;
      secrets.set(reference, outcome.value);
    }
    return secrets;
  }

  #access(host: string): Promise<VaultAccess> {
    const open = async (): Promise<VaultAccess> => {
      const url = new URL(`https://${host}`);
      const remote = this.#context.connect(url, VAULT_HOSTS);
      const { vaultResource: resource } = cloudOf(url) ?? PUBLIC_CLOUD;
      const { auth } = this.#object.spec?.secret ?? {};
      const own = auth?.keyVaults?.findLast(({ uri }) => new URL(uri).host === url.host);
      return {
        remote,
        resource,
        login: await loginFor(this.#object, own ?? auth, url, resource, this.#context),
        once: this.#context.once,
      };
    };
    const access = this.#accesses.get(host) ?? open();
    this.#accesses.set(host, access);
    return access;
  }
}

function withSecret(reference: Reference, secret: VaultSecret | undefined): Reference {
  return !secret || addressOf(reference).pinned
    ? reference
    : { ...reference, version: secret.version, mark: secret.mark };
}

function checkNotOurOwn({ login, remote }: VaultAccess, reference: Reference): void {
  const own = login.type === 'own' ? URL.parse(login.identity.ownSecret ?? '') : null;
  if (
    own?.origin === remote.origin &&
    own.pathname.split('/')[2]?.toLowerCase() === addressOf(reference).name.toLowerCase()
  ) {
    throw new Failure(
      'NotGranted',
      "That secret is keyferry's own way into the cluster, which no grant opens. Refer to another.",
    );
  }
}
